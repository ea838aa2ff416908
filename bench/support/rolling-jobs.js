// The simulated inputs and the batch calls that bench/rolling.js times. bench/peers/rolling.py has the same keys.
import * as q from "quantwasm";
import { Random } from "../../dist/core/random.js";

const ROWS = 1_000_000;
export const settings = { window: 60, wide: 3750, span: 21, duration: 60_000 };
const { window, wide, span, duration } = settings;

const random = new Random(1);
function simulateRandomWalk(length) {
  let price = 100;
  return Float64Array.from({ length }, () => (price *= 1 + 0.001 * random.nextNormal()));
}

const close = simulateRandomWalk(ROWS);
const open = close.map((_, i) => close[Math.max(0, i - 1)]);
let time = 1.7e12;
export const columns = {
  close,
  open,
  high: close.map((price, i) => Math.max(price, open[i]) * (1 + 0.001 * random.nextUniform())),
  low: close.map((price, i) => Math.min(price, open[i]) * (1 - 0.001 * random.nextUniform())),
  other: simulateRandomWalk(ROWS),
  gappy: close.map((price) => (random.nextUniform() < 0.01 ? NaN : price)),
  times: close.map(() => (time += 1 + Math.floor(2000 * random.nextUniform()))),
};
export const long = simulateRandomWalk(1_300_000);
export const panel = Array.from({ length: 14 }, () => simulateRandomWalk(100_000));

const { other, gappy, times } = columns;
const assets = Object.fromEntries(panel.map((column, j) => [`a${j}`, column]));
const [out, longOut, panelOut] = [ROWS, long.length, panel[0].length].map((length) => new Float64Array(length));
const ranksOut = new Float64Array(panel.length * panelOut.length);
const ORDER = { floor: 1 };

/** `extras` holds the floor, if that is not 2, the goal, and `computeReference`, which computes the result at a row. */
const defineJob = (work, call, extras = {}) => ({ work, call, ...extras });

// The references work on differences from the newest value, which are exact, so that they have little rounding error.
const computeSum = (values) => values.reduce((sum, value) => sum + value);
const getDifferences = (column, row) => column.subarray(row + 1 - window, row + 1).map((value) => value - column[row]);
const computeMean = (row) => close[row] + computeSum(getDifferences(close, row)) / window;

function computeCovariance(row, a, b) {
  const [x, y] = [a, b].map((column) =>
    getDifferences(column, row).map((value, _, all) => value - computeSum(all) / window),
  );
  return computeSum(x.map((value, i) => value * y[i])) / (window - 1);
}

const computeStd = (row, column = close) => Math.sqrt(computeCovariance(row, column, column));

/** Sums over the lags whose weights are above rounding error. */
function computeEma(row) {
  const alpha = 2 / (span + 1);
  const terms = Array.from(
    { length: 20 * span },
    (_, lag) => alpha * (1 - alpha) ** lag * (long[row - lag] - long[row]),
  );
  return long[row] + computeSum(terms);
}

export const jobs = {
  ema: defineJob("EMA, 1.3M values", () => q.ema(long, { span, out: longOut }), {
    floor: 1.7,
    goal: 3,
    computeReference: computeEma,
  }),
  mean: defineJob("Mean", () => q.rollingMean(close, { window, out }), {
    floor: 0.75,
    goal: 1.2,
    computeReference: computeMean,
  }),
  std: defineJob("Deviation", () => q.rollingStd(close, { window, out }), {
    floor: 1.2,
    goal: 2,
    computeReference: (row) => computeStd(row),
  }),
  corr: defineJob("Correlation", () => q.rollingCorr(close, other, { window, out }), {
    floor: 1.2,
    goal: 2,
    computeReference: (row) => computeCovariance(row, close, other) / computeStd(row) / computeStd(row, other),
  }),
  sum: defineJob("Sum", () => q.rollingSum(close, { window, out })),
  var: defineJob("Variance", () => q.rollingVar(close, { window, out })),
  zScore: defineJob("Z-score", () => q.rollingZScore(close, { window, out })),
  min: defineJob("Minimum", () => q.rollingMin(close, { window, out })),
  max: defineJob("Maximum", () => q.rollingMax(close, { window, out })),
  median: defineJob("Median", () => q.rollingMedian(close, { window, out }), ORDER),
  quantile: defineJob("Quantile 0.9", () => q.rollingQuantile(close, { window, quantile: 0.9, out }), ORDER),
  rank: defineJob("Rank", () => q.rollingRank(close, { window, out }), ORDER),
  cov: defineJob("Covariance", () => q.rollingCov(close, other, { window, out })),
  beta: defineJob("Beta, window 3,750", () => q.rollingBeta(close, other, { window: wide, out })),
  "wide std": defineJob("Deviation, window 3,750", () => q.rollingStd(close, { window: wide, out })),
  "wide median": defineJob("Median, window 3,750", () => q.rollingMedian(close, { window: wide, out }), ORDER),
  "wide rank": defineJob("Rank, window 3,750", () => q.rollingRank(close, { window: wide, out }), ORDER),
  "gappy mean": defineJob("Mean, 1% NaN", () => q.rollingMean(gappy, { window, minPeriods: 1, out })),
  "gappy std": defineJob("Deviation, 1% NaN", () => q.rollingStd(gappy, { window, minPeriods: 1, out })),
  "timed mean": defineJob("Mean of a minute of ticks", () => q.rollingMean(close, { duration, times, out })),
  "timed std": defineJob("Deviation of a minute of ticks", () => q.rollingStd(close, { duration, times, out })),
  "timed ema": defineJob("EMA of ticks, half-life a minute", () =>
    q.ema(close, { halflifeDuration: duration, times, out }),
  ),
  ewVar: defineJob("Exponentially weighted variance", () => q.ewVar(close, { span, out })),
  ewStd: defineJob("Exponentially weighted deviation", () => q.ewStd(close, { span, out })),
  ewCov: defineJob("Exponentially weighted covariance", () => q.ewCov(close, other, { span, out })),
  returns: defineJob("Returns", () => q.returns(close, { out })),
  "log returns": defineJob("Log returns", () => q.returns(close, { log: true, out })),
  realized: defineJob("Realized volatility", () => q.realizedVolatility(close, { window, out })),
  parkinson: defineJob("Parkinson volatility", () => q.parkinsonVolatility(columns, { window, out })),
  garmanKlass: defineJob("Garman-Klass volatility", () => q.garmanKlassVolatility(columns, { window, out })),
  crossMean: defineJob("Mean across 14 assets, 100,000 times", () => q.crossMean(assets, { out: panelOut })),
  crossRank: defineJob(
    "Rank across 14 assets, 100,000 times",
    () => q.crossRank(assets, { out: ranksOut }).data,
    ORDER,
  ),
};
