// Every rolling statistic behind one interface, with a reference implementation that follows its definition.
import * as library from "quantwasm";
import { Random } from "../../dist/core/random.js";

/** The exports, to be looked up by name. */
const q = { ...library };

const computeSum = (values) => values.reduce((total, value) => total + value, 0);
const computeMean = (values) => computeSum(values) / values.length;
const isConstant = (values) => values.every((value) => value === values[0] && Number.isFinite(value));
const computeDeviations = (values, center = isConstant(values) ? values[0] : computeMean(values)) =>
  values.map((v) => v - center);

function computeCovariance(a, b, ddof = 1) {
  const da = computeDeviations(a);
  const db = computeDeviations(b);
  return a.length > ddof ? computeSum(da.map((value, i) => value * db[i])) / (a.length - ddof) : NaN;
}

function computeQuantile(values, level) {
  const sorted = values.toSorted((a, b) => (a < b ? -1 : a > b ? 1 : 0));
  const position = level * (values.length - 1);
  const below = Math.floor(position);
  const fraction = position % 1;
  return fraction === 0 ? sorted[below] : (1 - fraction) * sorted[below] + fraction * sorted[below + 1];
}

export function computeRank(values, own) {
  if (Number.isNaN(own)) return NaN;
  return values.filter((value) => value < own).length + (values.filter((value) => value === own).length + 1) / 2;
}

/** Applies `reduce` to the present values of each window, one list for each column. */
function rescanWindows(columns, { window, duration, minPeriods = window ?? 1 }, times, reduce) {
  return Array.from(columns[0], (_, i) => {
    const rows = [];
    for (let j = i; j >= 0 && (window ? i - j < window : times[i] - times[j] < duration); j--) {
      if (!columns.some((column) => Number.isNaN(column[j]))) rows.push(j);
    }
    return rows.length < minPeriods ? NaN : reduce(...columns.map((column) => rows.map((j) => column[j])), i);
  });
}

/** Applies `reduce` to all values so far and their explicit weights, which add up to 1. */
function applyWeights(columns, options, times, reduce) {
  const { span, halflife, halflifeDuration, seed, gaps, minPeriods = 1 } = options;
  const alpha = options.alpha ?? (span ? 2 / (span + 1) : 1 - 0.5 ** (1 / halflife));
  const seedCount = seed === "mean" ? span : 1;
  const rows = [];
  let weights = [];
  return Array.from(columns[0], (_, i) => {
    if (columns.every((column) => Number.isFinite(column[i]))) {
      const steps = gaps === "decay" ? i - rows.at(-1) : 1;
      const decay = halflifeDuration
        ? 0.5 ** ((times[i] - times[rows.at(-1)]) / halflifeDuration)
        : (1 - alpha) ** steps;
      const newWeight = seed === "normalized" ? 1 : computeSum(weights) * (halflifeDuration ? 1 - decay : alpha);
      weights = rows.length < seedCount ? [...weights, 1] : [...weights.map((weight) => weight * decay), newWeight];
      if (seed !== "normalized" && rows.length >= seedCount) weights = normalizeWeights(weights);
      rows.push(i);
    }
    if (rows.length < Math.max(minPeriods, seedCount)) return NaN;
    return reduce(normalizeWeights(weights), ...columns.map((column) => rows.map((j) => column[j])));
  });
}

const normalizeWeights = (weights, total = computeSum(weights)) => weights.map((weight) => weight / total);
const computeDot = (weights, values) => computeSum(values.map((value, i) => value * weights[i]));

function computeWeightedCovariance(weights, a, b, ddof = 1) {
  const [da, db] = [a, b].map((values) =>
    computeDeviations(values, isConstant(values) ? values[0] : computeDot(weights, values)),
  );
  const biased = computeDot(
    weights,
    da.map((value, i) => value * db[i]),
  );
  return ddof === 0 ? biased : biased / (1 - computeDot(weights, weights));
}

const computeReturns = (prices, periods, log) =>
  Array.from(prices, (price, i) => (log ? Math.log(price / prices[i - periods]) : price / prices[i - periods] - 1));
const computeSquaredLogs = (a, b) => a.map((value, i) => Math.log(value / b[i]) ** 2);

function defineStatistic(name, family, inputs, reference) {
  const packBars = (values) => [Object.fromEntries(inputs.map((input, i) => [input, values[i]]))];
  const packArguments = inputs.includes("high") ? packBars : (values) => values;
  const getColumns = (data) => inputs.map((input) => data[input]);
  const getTimes = (data, options) => (options.duration || options.halflifeDuration ? data.times : undefined);
  return {
    name,
    family,
    Stream: q[name[0].toUpperCase() + name.slice(1)],
    getTimes,
    /** The arguments of `push` for row i, and of `pushAll` for a range of rows. */
    getRow: (data, i) => packArguments(getColumns(data).map((column) => column[i])),
    getRows: (data, start, end) => packArguments(getColumns(data).map((column) => column.subarray(start, end))),
    computeBatch: (data, options) =>
      q[name](...packArguments(getColumns(data)), { ...options, times: getTimes(data, options) }),
    computeReference: (data, options) => reference(getColumns(data), options, data.times),
  };
}

const defineWindowed = (name, family, reduce, inputs = ["x"]) =>
  defineStatistic(name, family, inputs, (columns, options, times) =>
    rescanWindows(columns, options, times, reduce(options, columns[0])),
  );
const defineWeighted = (name, family, reduce, inputs = ["x"]) =>
  defineStatistic(name, family, inputs, (columns, options, times) =>
    applyWeights(columns, options, times, reduce(options)),
  );
const computeRootMean = (terms, options, times) =>
  rescanWindows([terms], options, times, (a) => Math.sqrt(computeMean(a)));
const PAIR = ["x", "y"];

export const statistics = [
  defineWindowed("rollingSum", "window", () => computeSum),
  defineWindowed("rollingMean", "window", () => computeMean),
  defineWindowed(
    "rollingVar",
    "variance",
    ({ ddof }) =>
      (a) =>
        computeCovariance(a, a, ddof),
  ),
  defineWindowed(
    "rollingStd",
    "variance",
    ({ ddof }) =>
      (a) =>
        Math.sqrt(computeCovariance(a, a, ddof)),
  ),
  defineWindowed(
    "rollingZScore",
    "variance",
    ({ ddof }, x) =>
      (a, i) =>
        Number.isNaN(x[i]) ? NaN : computeDeviations(a)[0] / Math.sqrt(computeCovariance(a, a, ddof)),
  ),
  defineWindowed("rollingMin", "window", () => (a) => Math.min(...a)),
  defineWindowed("rollingMax", "window", () => (a) => Math.max(...a)),
  defineWindowed("rollingMedian", "window", () => (a) => computeQuantile(a, 0.5)),
  defineWindowed("rollingQuantile", "quantile", (options) => (a) => computeQuantile(a, options.quantile)),
  defineWindowed("rollingRank", "window", (_, x) => (a, i) => computeRank(a, x[i])),
  defineWindowed(
    "rollingCov",
    "variance",
    ({ ddof }) =>
      (a, b) =>
        computeCovariance(a, b, ddof),
    PAIR,
  ),
  defineWindowed(
    "rollingCorr",
    "window",
    () => (a, b) => computeCovariance(a, b) / Math.sqrt(computeCovariance(a, a) * computeCovariance(b, b)),
    PAIR,
  ),
  defineWindowed("rollingBeta", "window", () => (a, b) => computeCovariance(a, b) / computeCovariance(b, b), PAIR),
  defineWeighted("ema", "decay", () => computeDot),
  defineWeighted(
    "ewVar",
    "decayVariance",
    ({ ddof }) =>
      (w, a) =>
        computeWeightedCovariance(w, a, a, ddof),
  ),
  defineWeighted(
    "ewStd",
    "decayVariance",
    ({ ddof }) =>
      (w, a) =>
        Math.sqrt(computeWeightedCovariance(w, a, a, ddof)),
  ),
  defineWeighted(
    "ewCov",
    "decayVariance",
    ({ ddof }) =>
      (w, a, b) =>
        computeWeightedCovariance(w, a, b, ddof),
    PAIR,
  ),
  defineStatistic("returns", "lag", ["x"], ([x], { periods = 1, log }) => computeReturns(x, periods, log)),
  defineStatistic("realizedVolatility", "window", ["x"], ([x], options, times) =>
    rescanWindows([computeReturns(x, 1, true)], options, times, (a) => Math.sqrt(computeDot(a, a))),
  ),
  defineStatistic("parkinsonVolatility", "window", ["high", "low"], ([high, low], options, times) =>
    computeRootMean(
      computeSquaredLogs(high, low).map((range) => range / (4 * Math.LN2)),
      options,
      times,
    ),
  ),
  defineStatistic(
    "garmanKlassVolatility",
    "window",
    ["high", "low", "close", "open"],
    ([high, low, close, open], options, times) => {
      const bodies = computeSquaredLogs(close, open);
      return computeRootMean(
        computeSquaredLogs(high, low).map((range, i) => range / 2 - (2 * Math.LN2 - 1) * bodies[i]),
        options,
        times,
      );
    },
  ),
];

/** One set of options for each family. */
export const typicalOptions = {
  window: { window: 5 },
  variance: { window: 5 },
  quantile: { window: 5, quantile: 0.3 },
  decay: { span: 5 },
  decayVariance: { span: 5 },
  lag: { periods: 2 },
};

/** Simulates prices with ties and irregular times. At `faultRate`, a constant run or one of `specialValues` starts. */
export function simulateSeries(seed, length, faultRate = 0, specialValues = [NaN]) {
  const random = new Random(seed);
  const createColumn = (next) => Float64Array.from({ length }, (_, i) => next(i));
  const simulatePrices = () => {
    let price = 100.1;
    let runLength = 0;
    let fill = 0;
    return createColumn(() => {
      price = 100.1 + Math.round(8 * (price - 100.1) + 16 * random.nextNormal()) / 10;
      if (runLength <= 0 && random.nextUniform() < faultRate) {
        runLength = random.nextInteger(4) ? 1 : random.nextInteger(40);
        fill = [price, ...specialValues, ...specialValues][random.nextInteger(1 + 2 * specialValues.length)];
      }
      return runLength-- > 0 ? fill : price;
    });
  };
  const x = simulatePrices();
  const y = simulatePrices();
  let time = 1.76e12;
  return {
    x,
    y,
    times: createColumn(() => (time += random.nextInteger(30) ? random.nextInteger(4) : random.nextInteger(200))),
    open: y,
    close: x,
    high: createColumn((i) => Math.max(x[i], y[i]) + random.nextUniform()),
    low: createColumn((i) => Math.min(x[i], y[i]) - random.nextUniform()),
  };
}
