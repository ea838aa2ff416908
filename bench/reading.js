// Reading each format and writing tables, against pandas.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Random } from "../dist/core/random.js";
import { readBars, readTable } from "../dist/io/index.js";
import { openFiles, writeTable } from "../dist/io/node/index.js";
import { createTempDirectory } from "../test/support/cli.js";
import { getDataPath } from "../test/support/environment.js";
import { runPythonPeer } from "./support/measure.js";

const ROW_COUNT = 300_000;
const WARMUP_RUNS = 2;
const RUNS = 7;
const NAMES = ["time", "open", "high", "low", "close", "volume"];
const FEATURE_COUNT = 158;
const FEATURE_ROW_COUNT = 20_000;

export const title = "Reading files";
export const method =
  "One asset's 300,000 simulated bars in six columns, and a real panel of 1.8 million bars in eight if it is present. " +
  "Every column is read, warm, with pandas on one thread. `readBars` also checks every bar and builds the panel. " +
  "Without Python, the formats that pandas writes for this benchmark are left out.";

/** Each format's title, file name, and minimum ratio to pandas. */
const FORMATS = {
  csv: ["CSV", "A.csv", 0.45],
  iso: ["CSV, ISO times", "iso.csv"],
  quoted: ["CSV, quoted", "quoted.csv"],
  gzip: ["CSV in gzip", "A.csv.gz"],
  zip: ["CSV in zip", "A.zip"],
  json: ["ccxt JSON", "A.json"],
  jsonl: ["JSON Lines", "A.jsonl"],
  feather: ["Feather, LZ4", "A.feather", 0.5],
  parquet: ["Parquet, Snappy", "A.parquet", 0.5],
  panelFeather: ["Panel as Feather, LZ4", "panel.feather", 0.5],
  panelParquet: ["Panel as Parquet, Zstandard", "panel.parquet", 0.5],
};

/** Returns the median time of an asynchronous call, in milliseconds. */
async function measureMedianMs(call) {
  const times = [];
  for (let run = 0; run < WARMUP_RUNS + RUNS; run++) {
    const start = performance.now();
    await call();
    times.push(performance.now() - start);
  }
  return times.slice(WARMUP_RUNS).sort((a, b) => a - b)[RUNS >> 1];
}

function simulateBars() {
  const random = new Random(1);
  let price = 40_000;
  return Array.from({ length: ROW_COUNT }, (_, i) => {
    const open = price;
    price += (random.nextInteger(2001) - 1000) / 100;
    const prices = [open, Math.max(open, price) + 3, Math.min(open, price) - 2, price];
    return [
      Date.UTC(2025, 0) + 60_000 * i,
      ...prices.map((value) => +value.toFixed(2)),
      random.nextInteger(1e6) / 1000,
    ];
  });
}

function writeTextFormats(directory) {
  const bars = simulateBars();
  const formatCsv = (rows) => `${[NAMES, ...rows].join("\n")}\n`;
  const contents = {
    csv: formatCsv(bars),
    iso: formatCsv(bars.map(([time, ...rest]) => [new Date(time).toISOString(), ...rest])),
    quoted: formatCsv(bars.map((bar) => bar.map((value) => `"${value}"`))),
    json: JSON.stringify(bars),
    jsonl: bars.map((bar) => JSON.stringify(Object.fromEntries(NAMES.map((name, k) => [name, bar[k]])))).join("\n"),
  };
  for (const [format, content] of Object.entries(contents)) writeFileSync(join(directory, FORMATS[format][1]), content);
}

export default async function* () {
  const directory = createTempDirectory();
  writeTextFormats(directory);
  const files = Object.fromEntries(Object.entries(FORMATS).map(([format, [, file]]) => [format, file]));
  const panel = getDataPath("panels", "crypto-1h.parquet");
  const python = runPythonPeer("reading.py", {
    directory,
    files,
    panel,
    featureShape: [FEATURE_ROW_COUNT, FEATURE_COUNT],
  });
  const getPeers = (job) => (python ? { [`pandas ${python.version}`]: python.results[job].ms } : {});

  for (const [format, [work, file, floor]] of Object.entries(FORMATS)) {
    if (!existsSync(join(directory, file))) continue;
    const sources = await openFiles(join(directory, file));
    const table = await readTable(sources);
    const closeSum = (table.close ?? table.column_5).reduce((sum, close) => sum + close, 0);
    const expectedSum = python?.results[format].closeSum ?? closeSum;
    assert.ok(Math.abs(closeSum / expectedSum - 1) < 1e-9, `${work}: the closes differ`);
    const peers = getPeers(format);
    yield { work, ours: await measureMedianMs(() => readTable(sources)), peers, floor, goal: 1 };
    if (floor) yield { work: `${work}, with readBars`, ours: await measureMedianMs(() => readBars(sources)), peers };
  }

  const { time, close } = await readTable(await openFiles(join(directory, files.csv)));
  const asset = { codes: new Uint8Array(ROW_COUNT), labels: ["BTC"] };
  const forecasts = { time: { times: time }, asset, prediction: close.map(Math.log) };
  const random = new Random(2);
  const createFeature = () =>
    Float32Array.from({ length: FEATURE_ROW_COUNT }, () => random.nextInteger(2 ** 30) / 2 ** 29 - 1);
  const features = Object.fromEntries(Array.from({ length: FEATURE_COUNT }, (_, k) => [`f${k}`, createFeature()]));
  for (const [job, work, file, table] of [
    ["writeForecasts", "Writing time, asset and prediction as CSV", "forecasts.csv", forecasts],
    ["writeFeaturesCsv", "Writing 20,000 × 158 float32 values as CSV", "features.csv", features],
    ["writeFeaturesArrow", "Writing 20,000 × 158 float32 values as Arrow", "features.arrow", features],
  ]) {
    const ours = await measureMedianMs(() => writeTable(join(directory, file), table));
    yield { work, ours, peers: getPeers(job), goal: 1 };
  }
}
