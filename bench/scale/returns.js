import { join } from "node:path";
import { ReturnsModel, simulateMarket } from "quantwasm";
import { writeTable } from "quantwasm/files";
import { formatCount } from "../../dist/core/format.js";
import { CLI, createTempDirectory } from "../../test/support/cli.js";
import { timeProcess } from "../support/measure.js";

const FULL_BARS = 1_760_000;
const PRESETS = { published: ["--preset", "published", "--models", "trees", "--trees", "100"], default: [] };
const LIVE_STEPS = 5_000_000;

export const title = "The returns job at the competition's size";
export const method = `\`quantwasm returns train market.arrow --threads 2\`, timed once from start to exit, on a simulated \
market of 14 assets with gaps, at a tenth of the size and at full size. The published rows add \
\`${PRESETS.published.join(" ")}\`. The limit on memory is 8,192 MiB.`;

export default async function* () {
  for (const bars of [FULL_BARS / 10, FULL_BARS]) {
    const file = join(createTempDirectory(), "market.arrow");
    const { time, ...closes } = simulateMarket({ assets: 14, bars, signal: 0.2 });
    await writeTable(file, { time: { times: time }, ...closes });
    for (const [preset, flags] of Object.entries(PRESETS)) {
      const { ms, peakMiB, stdout } = timeProcess(process.execPath, [
        CLI,
        "returns",
        "train",
        file,
        "--threads",
        "2",
        "--json",
        ...flags,
      ]);
      yield {
        work: `${formatCount(JSON.parse(stdout).rows)} rows, ${preset}`,
        ours: ms,
        note: `peak ${formatCount(peakMiB)} MiB`,
      };
    }
  }
  yield measureLongStream();
}

function measureLongStream() {
  const { time, SIM1, SIM2 } = simulateMarket({ assets: 2, gaps: false });
  const stream = ReturnsModel.train({ time, SIM1, SIM2 }, { models: ["linear"] }).stream();
  const residentMiB = [];
  const start = performance.now();
  for (let step = 0; step < LIVE_STEPS; step++) {
    stream.push({ time: step * 60_000, close: { SIM1: SIM1[step % time.length], SIM2: SIM2[step % time.length] } });
    if ((step + 1) % (LIVE_STEPS / 5) === 0) residentMiB.push(Math.round(process.memoryUsage.rss() / 2 ** 20));
  }
  const note = `resident MiB after each fifth: ${residentMiB.join(", ")}`;
  return {
    work: `One stream, ${formatCount(2 * LIVE_STEPS)} bars of 2 assets, linear members`,
    ours: performance.now() - start,
    note,
  };
}
