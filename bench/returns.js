import { existsSync } from "node:fs";
import { ReturnsModel, simulateMarket } from "quantwasm";
import { CLI } from "../test/support/cli.js";
import { getDataPath, PYTHON } from "../test/support/environment.js";
import { measureMedianMs, getPeerPath, runPythonPeer, timeProcess } from "./support/measure.js";

const PANEL_HORIZONS = { "crypto-1m": 15, "crypto-1h": 24, "us-1d": 5, "china-1d": 5 };
const DIRECTORIES = ["2021-spot", "2023-perp", "2026-perp", "2026-klines"];
const PUBLISHED = ["--preset", "published", "--models", "trees", "--trees", "100"];
const versions = runPythonPeer("versions.py", ["pandas", "lightgbm"]);

export const title = "The whole returns job";
export const method = `Each side is one process on one thread, timed once from start to exit: reading real 1-minute bars, \
features, labels, four folds and the final fit. The peer is \`bench/peers/crypto_returns.py\` (${versions?.join(", ")}), \
the published recipe with 100 trees. It fits both families in every fold; we skip a fold's Zero family when none of that \
fold's rows would use it, which leaves six fits of ten on every directory but 2023-perp. The default preset is set beside \
qlib's Alpha158 and LightGBM recipe on four panels. That is the same task but other work: see [returns](returns.md). Streams run on simulated bars.`;

function runJob(command, args) {
  const { ms, peakMiB, stdout } = timeProcess(command, args);
  return { ms, peakMiB, ...JSON.parse(stdout) };
}

const runTraining = (bars, flags) =>
  runJob(process.execPath, [CLI, "returns", "train", bars, "--threads", "1", "--json", ...flags]);

function formatNote(ours, peer, scoreName, getScore) {
  const formatPair = (getValue) => getValue(ours) + (peer ? ` (peer ${getValue(peer)})` : "");
  return `peak MiB ${formatPair((run) => run.peakMiB)}; ${scoreName} ${formatPair((run) => getScore(run).toFixed(4))}`;
}

export default async function* () {
  for (const directory of DIRECTORIES.filter((name) => existsSync(getDataPath("bars", name)))) {
    const bars = getDataPath("bars", directory);
    const peer = versions && runJob(PYTHON, [getPeerPath("crypto_returns.py"), bars]);
    const ours = runTraining(bars, PUBLISHED);
    if (peer && ours.scoredRows !== peer.scoredRows) throw new Error(`${directory}: the scored rows differ`);
    const note = formatNote(ours, peer, "correlation", (run) => run.correlation);
    yield {
      work: `${directory}, published`,
      ours: ours.ms,
      peers: { "pandas + LightGBM": peer?.ms },
      note,
      floor: 5,
      goal: 10,
    };
  }
  for (const [name, horizon] of Object.entries(PANEL_HORIZONS)) {
    const panel = getDataPath("panels", `${name}.parquet`);
    if (!existsSync(panel)) continue;
    const peer = versions && runJob(PYTHON, [getDataPath("..", "reference", "alpha158.py"), panel, String(horizon)]);
    const ours = runTraining(panel, ["--horizon", String(horizon)]);
    const note = formatNote(ours, peer, "IC", (run) => run.ic.value ?? run.ic);
    yield {
      work: `${name}, default`,
      ours: ours.ms,
      peers: { "Alpha158 + LightGBM": peer?.ms },
      note,
      floor: 5,
      goal: 10,
    };
  }

  const { time, ...closes } = simulateMarket({ assets: 14, gaps: false });
  for (const [preset, options] of Object.entries({
    default: {},
    published: { preset: "published", models: ["trees"], trees: 100 },
  })) {
    const stream = ReturnsModel.train({ time, ...closes }, options).stream();
    const prices = Array.from(time, (_, step) =>
      Object.fromEntries(Object.keys(closes).map((name) => [name, closes[name][step]])),
    );
    let step = 0;
    const pushMany = () => {
      for (const end = step + 1000; step < end; step++)
        stream.push({ time: step * 60_000, close: prices[step % prices.length] });
    };
    yield { work: `One live bar of 14 assets, ${preset}`, ours: measureMedianMs(pushMany, { runs: 10 }) / 1000 };
  }
}
