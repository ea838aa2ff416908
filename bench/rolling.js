import { readFileSync } from "node:fs";
import * as q from "quantwasm";
import { importOptionalPeer, measureMedianMs, runPythonPeer } from "./support/measure.js";
import { formatErrors } from "./support/page.js";
import { RingBufferMean, ScalarEma } from "./support/plain-streams.js";
import { columns, jobs, long, panel, settings } from "./support/rolling-jobs.js";

const { window, span } = settings;
const SAMPLED = [5000, 77_777, 99_999];
const SHORT_WINDOW = 20;
let loopCount = 0;

const timePython = () => runPythonPeer("rolling.py", { ...settings, columns, long, panel, sampled: SAMPLED });
let python = timePython();
const PACKAGES = ["@ixjb94/indicators", "technicalindicators", "trading-signals"];
const [ixjb, technical, signals] = await Promise.all(PACKAGES.map(importOptionalPeer));
const { dependencies } = JSON.parse(readFileSync(new URL("peers/package.json", import.meta.url), "utf8"));
const versions = [
  ...Object.entries(python?.versions ?? {}),
  ...PACKAGES.filter((_, i) => [ixjb, technical, signals][i]).map((name) => [name, dependencies[name]]),
];

export const rounds = 3;
export const title = "Rolling statistics";
export const method = `Simulated prices: 1M values, a window of ${window} and a span of ${span} unless stated, on one \
thread. Ours writes into \`out\`, with the copies to and from WebAssembly included; packages allocate their results. \
Each peer's answers are checked against ours on clean data. Errors are relative, against a direct computation of three windows. The JavaScript peers are timed even where a spike or a NaN \
would corrupt their answers. Peers: ${versions.map((version) => version.join(" ")).join(", ") || "none installed"}.`;

const measureMs = (work) => measureMedianMs(work, { budgetMs: 120 });

function checkAgreement(peer, theirs, ours) {
  if (!(Math.abs(theirs - ours) <= 1e-5 * Math.abs(ours))) throw new Error(`${peer} gives ${theirs}, and we ${ours}.`);
}

function* compareWithPython() {
  python ??= timePython();
  for (const [key, { work, call, computeReference, ...targets }] of Object.entries(jobs)) {
    const ours = call();
    const peers = {};
    const samples = { ours: SAMPLED.map((row) => ours[row]) };
    for (const [peer, { ms, sample }] of Object.entries(python?.jobs[key] ?? {})) {
      sample.forEach((value, i) => checkAgreement(`${key}: ${peer}`, value, samples.ours[i]));
      peers[peer] = ms;
      samples[peer] = sample;
    }
    const note = computeReference && formatErrors(SAMPLED.map(computeReference), samples);
    yield { work, ours: measureMs(call), peers, floor: 2, note, ...targets };
  }
  python = undefined;
}

/** Times `ours` and each installed peer. Each call returns its last result, and does the work `count` times. */
function createComparison(work, floor, ours, calls, count = 1) {
  const peers = {};
  for (const [peer, call] of Object.entries(calls)) {
    if (!call) continue;
    checkAgreement(`${work}: ${peer}`, call(), ours());
    peers[peer] = measureMs(call) / count;
  }
  return { work, ours: measureMs(ours) / count, peers, floor };
}

function* compareWithPackages() {
  const typed = columns.close.subarray(0, 100_000);
  const values = Array.from(typed);
  const out = new Float64Array(values.length);
  const sync = ixjb && new ixjb.IndicatorsSync();
  for (const [work, ours, own, Other] of [
    ["EMA", () => q.ema(typed, { span: window, out }), "ema", "EMA"],
    ["Sum", () => q.rollingSum(typed, { window, out }), "sum", "Sum"],
    ["Mean", () => q.rollingMean(typed, { window, out }), "sma", "SMA"],
    ["Deviation", () => q.rollingStd(typed, { window, ddof: 0, out }), "stddev", "SD"],
    ["Maximum", () => q.rollingMax(typed, { window, out }), "max", "Highest"],
    ["Returns", () => q.returns(typed, { periods: window, out }), "roc"],
  ]) {
    yield createComparison(`${work}, 100,000 values, beside packages`, 2, () => ours().at(-1), {
      "@ixjb94/indicators": sync && (() => sync[own](values, window).at(-1)),
      technicalindicators:
        technical && Other && (() => technical.default[Other].calculate({ period: window, values }).at(-1)),
    });
  }
}

function* comparePushes() {
  const values = columns.close.subarray(0, 20_000);
  const period = SHORT_WINDOW;
  // Each side gets its own compiled loop, as in a program that uses only that side.
  const createPushLoop = (stream, method) =>
    // oxlint-disable-next-line typescript/no-implied-eval -- Separately compiled code gets its own type feedback.
    new Function(
      "stream",
      "values",
      `// ${stream.constructor.name} ${loopCount++}
      let total = 0;
      for (let i = 0; i < values.length; i++) total += stream.${method}(values[i]);
      return total;`,
    ).bind(undefined, stream, values);
  for (const [work, stream, Technical, Signal, plain] of [
    ["EMA", new q.Ema({ span: period }), "EMA", "EMA", new ScalarEma(period)],
    ["mean", new q.RollingMean({ window: period }), "SMA", "SMA", new RingBufferMean(period)],
    ["deviation", new q.RollingStd({ window: period, ddof: 0 }), "SD"],
    ["maximum", new q.RollingMax({ window: period }), "Highest"],
  ]) {
    const first = technical && new technical.default[Technical]({ period, values: [] });
    const second = signals && Signal && new signals[Signal](period);
    const ours = createPushLoop(stream, "push");
    const calls = {
      technicalindicators: first && createPushLoop(first, "nextValue"),
      "trading-signals": second && createPushLoop(second, "add"),
      "plain class": plain && createPushLoop(plain, "push"),
    };
    // The first pass fills the windows, so its total is NaN.
    for (const call of [ours, ...Object.values(calls)]) call?.();
    const row = createComparison(`One push, ${work} of ${period}`, 1, ours, calls, values.length);
    yield plain ? { ...row, floor: 0.3, goal: 0.7, note: "The plain class cannot revise, or recover from a NaN" } : row;
  }
}

export default async function* () {
  yield* compareWithPython();
  yield* compareWithPackages();
  yield* comparePushes();
}
