import { existsSync } from "node:fs";
import { computeFeatures, FeatureStream, getAlpha158Expressions } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { createLiveBar, createPanel, groupByTime, nameByIndex, simulateBars } from "../test/features/support.js";
import { getDataPath } from "../test/support/environment.js";
import { measureMedianMs, measureOnce, runPythonPeer } from "./support/measure.js";

const alpha158 = getAlpha158Expressions();

export const title = "Features";
export const method = `One thread, from a panel in memory to newly allocated columns, with validation and copies included. \
Alpha158 is float32 on real bars, where the operating system's page faults for the 632 bytes of each row take about a \
third of our time. Indicators are float64 on 100 simulated assets of 10,000 bars; TA-Lib is called once per asset, on \
columns that are already split. A live bar is one \`push\` of simulated bars, divided by the number of assets, and \
includes building the result objects.`;

const getColumns = ({ assetIndices, fields: { open, high, low, close, volume } }) => ({
  symbol: Int32Array.from(assetIndices),
  open,
  high,
  low,
  close,
  volume,
});

function timeAlpha158(panel, features = alpha158) {
  return measureMedianMs(() => computeFeatures(panel, features, { dtype: "float32" }));
}

function* timeLiveBars() {
  for (const assetCount of [1, 16, 100, 400]) {
    const bars = groupByTime(simulateBars(1, assetCount, 200 + 60_000 / assetCount)).map(createLiveBar);
    const stream = new FeatureStream(alpha158);
    const pushBars = (part) => part.forEach((bar) => stream.push(bar));
    const timedBars = bars.splice(bars.length >> 1);
    pushBars(bars);
    const ours = measureOnce(() => pushBars(timedBars)).ms / timedBars.length / assetCount;
    yield { work: `One live bar of Alpha158 per asset, ${assetCount} in all`, ours, peers: {} };
  }
}

function* timeIndicators() {
  const panel = createPanel(simulateBars(1, 100, 10_000));
  const peer = runPythonPeer("features.py", { work: "indicators", columns: getColumns(panel) });
  const expressions = Object.keys(peer?.ms ?? {});
  for (const text of expressions) {
    const computeIndicator = () => computeFeatures(panel, { text }).features.text;
    const actual = computeIndicator().at(-1);
    if (!(Math.abs(actual - peer.last[text]) < 1e-6))
      throw new Error(`${text} is ${actual}, and ${peer.last[text]} in TA-Lib.`);
    yield {
      work: text,
      ours: measureMedianMs(computeIndicator),
      peers: { "TA-Lib": peer.ms[text] },
      floor: 1,
      goal: 2,
    };
  }
  if (!peer) return;
  const peers = { "TA-Lib": Object.values(peer.ms).reduce((total, ms) => total + ms) };
  yield {
    work: "All of those in one call",
    ours: measureMedianMs(() => computeFeatures(panel, nameByIndex(expressions))),
    peers,
  };
}

async function* timePanels() {
  for (const name of ["crypto-1m", "crypto-1h", "us-1d", "china-1d"]) {
    const path = getDataPath("panels", `${name}.parquet`);
    if (!existsSync(path)) continue;
    const panel = await readBars(await openFiles(path));
    const peer = runPythonPeer("features.py", { work: "alpha158", columns: getColumns(panel) });
    const work = `Alpha158, ${name}: ${panel.assetIndices.length.toLocaleString("en")} bars of ${panel.assets.length} assets`;
    yield { work, ours: timeAlpha158(panel), peers: peer ? { Polars: peer.ms } : {}, floor: 15, goal: 30 };
  }
}

/** Ten times the bars, the assets or the features, each against the same base. */
function* timeScaling() {
  const basePanel = createPanel(simulateBars(1, 10, 10_000));
  const baseMs = timeAlpha158(basePanel);
  const scaledCopies = Array.from({ length: 10 }, (_, k) =>
    Object.values(alpha158).map((text) =>
      text
        .replaceAll("typicalPrice()", "(high + low + close) / 3")
        .replace(/\b(open|high|low|close|volume)\b/g, `($1 + ${k})`),
    ),
  );
  yield { work: "Alpha158, 10 simulated assets of 10,000 bars", ours: baseMs, peers: {} };
  for (const [work, timeCase] of Object.entries({
    "One asset of 100,000 bars": () => timeAlpha158(createPanel(simulateBars(1, 1, 100_000))),
    "Ten times the bars": () => timeAlpha158(createPanel(simulateBars(1, 10, 100_000))),
    "Ten times the assets": () => timeAlpha158(createPanel(simulateBars(1, 100, 10_000))),
    "Ten times the features": () => timeAlpha158(basePanel, nameByIndex(scaledCopies.flat())),
  })) {
    const ours = timeCase();
    yield { work, ours, peers: {}, note: `${(ours / baseMs).toFixed(1)} times the base` };
  }
}

export default async function* () {
  yield* timeLiveBars();
  yield* timeIndicators();
  yield* timePanels();
  yield* timeScaling();
}
