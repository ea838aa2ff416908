import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { makeVector, Table } from "apache-arrow";
import { ReturnsModel, simulateMarket } from "quantwasm";
import { simulateTrades } from "../test/actions/support.js";
import { simulateClusters } from "../test/clusters/simulate.js";
import { assertClose } from "../test/support/assert.js";
import { CLI, createTempDirectory } from "../test/support/cli.js";
import { simulateStocks } from "../test/support/order-flow.js";
import { computeNextTargets, toCsv } from "../test/volatility/support.js";
import { CALLS, INPUTS, simulateInput } from "./support/interface-calls.js";
import { measureOnce, measureMedianMs, measureSides, timeProcess } from "./support/measure.js";
import { formatDuration, formatRatio } from "./support/page.js";

export const title = "Every interface, at its worst";
export const method =
  "Each call takes simulated arrays, typed arrays and Arrow, from 500 to 100,000 rows, with odd widths, NaNs, " +
  "constants and ties. A row shows the case with the worst ratio to a plain loop that gives the same numbers, each at " +
  "its best of three rounds. The loop reads the same arrays or typed arrays, but is passed typed arrays in place of " +
  "Arrow. It rescans each window of 60, and for least squares it solves the normal equations, which lose half the " +
  "digits. A call with no loop shows its slowest case for each value.";

/** Each is the first use of one WebAssembly module. */
const FIRST_CALLS = ["rollingStd", "lstsq", "nearestNeighbors", "Booster.train, 10 trees", "Network.train, an epoch"];
const [typedLoops, arrayLoops] = await Promise.all(
  ["typed", "arrays"].map((kind) => import(`./support/plain-loops.js?${kind}`)),
);

/** Returns, for each input type, the library's input, the module of reference loops, and the loops' input. */
function createInterfaces({ X, ...columns }) {
  const { data, rows, cols } = X;
  const mapColumns = (convert) =>
    Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, convert(column)]));
  const list = Array.from({ length: rows }, (_, i) => Array.from(data.subarray(i * cols, (i + 1) * cols)));
  const vectors = list[0].map((_, j) => [`x${j}`, makeVector(Float64Array.from(list, (row) => row[j]))]);
  const typed = { ...columns, X };
  const arrays = mapColumns((column) => Array.from(column));
  return {
    "typed arrays": [typed, typedLoops, typed],
    arrays: [{ ...arrays, X: list }, arrayLoops, { ...arrays, X: { list, rows, cols } }],
    Arrow: [{ ...mapColumns(makeVector), X: new Table(Object.fromEntries(vectors)) }, typedLoops, typed],
  };
}

/** Returns `{ ours, peers: { loop } }`, each the minimum of three short medians. */
function measureCallAndLoop(call, loop) {
  const createTimer = (timedCall) => () => measureMedianMs(timedCall, { budgetMs: 4, runs: 2 });
  return measureSides(createTimer(call), loop ? { loop: createTimer(loop) } : {}, 3);
}

async function measureCall({ name, floor = 1, acceptsInput = () => true, prepareCalls }, inputs) {
  const cases = [];
  const streamTimes = [];
  const notes = [];
  for (const { input, data, interfaces } of inputs.filter((entry) => acceptsInput(entry.input))) {
    const { runLibrary, runLoop, runStream } = prepareCalls(data);
    if (input.rows === 1) {
      notes.push(`one row ${formatDuration((await measureCallAndLoop(() => runLibrary(data))).ours)}`);
      continue;
    }
    const assertCloseResults = (result, expected, label) =>
      assertClose(result, expected, { tolerance: 1e-5, absolute: 1e-5, label: `${name}, ${label}` });
    for (const [kind, [libraryInput, loops, loopInput]] of Object.entries(interfaces)) {
      const label = `${input.name}, ${kind}`;
      if (runLoop) assertCloseResults(runLibrary(libraryInput), runLoop(loops, loopInput), label);
      const { ours, peers } = await measureCallAndLoop(
        () => runLibrary(libraryInput),
        runLoop && (() => runLoop(loops, loopInput)),
      );
      const loopMs = peers.loop;
      cases.push({ label, ours, loopMs, ratio: (loopMs ?? data.X.data.length) / ours });
    }
    if (!runStream || input.isLarge) continue;
    assertCloseResults(runStream(), runLibrary(data), "stream");
    streamTimes.push((await measureCallAndLoop(runStream)).ours / input.rows);
  }
  const [{ label, ours, loopMs }] = cases.sort((a, b) => a.ratio - b.ratio);
  if (streamTimes.length) notes.unshift(`row by row at worst ${formatDuration(Math.max(...streamTimes))}`);
  if (loopMs) {
    const typed = cases.find((result) => result.label.endsWith("typed arrays"));
    notes.unshift(
      `Median ${formatRatio(cases[cases.length >> 1].ratio)}`,
      `typed arrays at worst ${formatRatio(typed.ratio)}`,
    );
  }
  return { work: `${name}: ${label}`, ours, peers: { loop: loopMs }, floor: loopMs && floor, note: notes.join("; ") };
}

function* measureManyAssets() {
  for (const assets of [30, 300]) {
    const market = simulateMarket({ assets, bars: 1500, gaps: false });
    const { result: model, ms: trainingMs } = measureOnce(() => ReturnsModel.train(market, { window: 120, folds: 2 }));
    yield { work: `ReturnsModel.train, ${assets} assets × 1,500 bars`, ours: trainingMs };
    const bars = Array.from(market.time, (time, t) => ({
      time,
      close: Object.fromEntries(model.assets.map((name) => [name, market[name][t]])),
    }));
    const stream = model.stream();
    const { ms } = measureOnce(() => bars.forEach((bar) => stream.push(bar)));
    yield { work: `A bar of ${assets} assets`, ours: ms / bars.length };
  }
}

function* measureCommands() {
  const directory = createTempDirectory();
  const stocks = simulateStocks(2, { buckets: 30 });
  const files = {
    bars: simulateMarket({ assets: 2, bars: 1500, gaps: false }),
    trades: simulateTrades().table,
    book: stocks.book,
    targets: computeNextTargets(stocks),
    ...simulateClusters({ clusters: 16, weeks: 5 }),
  };
  for (const name of ["bars", "trades", "book", "targets", "returns", "labels"])
    writeFileSync(join(directory, `${name}.csv`), toCsv(files[name]));
  const TREES = "--models trees --trees 5 --folds 2 --threads 1";
  const lines = [
    "--version",
    "inspect bars.csv",
    "returns train bars.csv --window 120 --folds 2 --threads 1 --out returns.json",
    "returns predict returns.json bars.csv --out 1.csv",
    `actions train trades.csv ${TREES} --out actions.json`,
    "actions predict actions.json trades.csv --out 2.csv",
    `volatility train --book book.csv --targets targets.csv ${TREES} --out volatility.json`,
    "volatility predict volatility.json --book book.csv --out 3.csv",
    "clusters fill --returns returns.csv --labels labels.csv --out 4.csv",
  ];
  yield { work: "Node, doing nothing", ours: timeProcess(process.execPath, ["--eval", "0"]).ms };
  for (const line of lines) {
    const args = line.split(" ").map((word) => (word.includes(".") ? join(directory, word) : word));
    const { ms } = timeProcess(process.execPath, [CLI, ...args]);
    yield {
      work: `\`quantwasm ${/^\S+( [a-z]+(?= ))?/.exec(line)[0]}\``,
      ours: ms,
      note: "The whole process, on a tiny file",
    };
  }
}

export default async function* () {
  const inputs = INPUTS.map((input) => {
    const data = simulateInput(input);
    return { input, data, interfaces: createInterfaces(data) };
  });
  for (const call of CALLS) yield measureCall(call, inputs);
  yield* measureManyAssets();
  const script = fileURLToPath(new URL("./support/first-call.js", import.meta.url));
  for (const name of FIRST_CALLS) {
    const [ours, loop] = JSON.parse(timeProcess(process.execPath, [script, name]).stdout);
    yield { work: `${name}: first call in a process, 10,000 rows`, ours, peers: { loop } };
  }
  yield* measureCommands();
}
