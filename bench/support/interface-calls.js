// The inputs and the calls that bench/interfaces.js crosses with each interface.
import * as library from "quantwasm";
import { Random } from "../../dist/core/random.js";
import { fillColumn, SPAN, WINDOW } from "./plain-loops.js";

/** The exports, to be looked up by name. */
const q = { ...library };

/** `transformValue(value, uniform)` transforms each simulated value, given a uniform random number. */
export const INPUTS = [
  { name: "100,000 rows", rows: 100_000, cols: 5, isLarge: true },
  { name: "10,000 rows", rows: 10_000, cols: 17 },
  { name: "500 rows", rows: 500, cols: 7 },
  { name: "501 rows, width 1", rows: 501, cols: 1 },
  {
    name: "30% NaN",
    rows: 5003,
    cols: 13,
    gaps: true,
    transformValue: (value, uniform) => (uniform < 0.3 ? NaN : value),
  },
  { name: "constant", rows: 5003, cols: 3, singular: true, transformValue: () => 1.5 },
  { name: "3 distinct values", rows: 5003, cols: 9, transformValue: (_, uniform) => 1 + Math.floor(3 * uniform) },
  { name: "one row", rows: 1, cols: 7, singular: true },
];

/** Returns Float64Arrays, and the row-major X. `p`, `target` and `time` are never transformed. */
export function simulateInput({ rows, cols, transformValue = (value) => value }) {
  const random = new Random(rows);
  const createColumn = (length, next) => fillColumn(length, () => transformValue(next(), random.nextUniform()));
  const createRandomWalk = (price = 100) => createColumn(rows, () => (price *= 1 + 0.001 * random.nextNormal()));
  const x = createRandomWalk();
  const y = createRandomWalk();
  const p = fillColumn(rows, () => 0.01 + 0.98 * random.nextUniform());
  const data = createColumn(rows * cols, () => random.nextNormal());
  return {
    x,
    y,
    p,
    high: x.map((price, i) => Math.max(price, y[i]) * 1.001),
    low: x.map((price, i) => Math.min(price, y[i]) / 1.001),
    label: x.map((price, i) => (Number.isNaN(price) ? NaN : Number(random.nextUniform() < p[i]))),
    target: fillColumn(rows, (i) => (data[i * cols] || 0) + random.nextNormal()),
    time: fillColumn(rows, (i) => i >> 2),
    X: { data, rows, cols },
  };
}

/** Describes a statistic of the columns `inputs`, or of bars, and the stream class of the same name. */
function describeStatistic(name, options, inputs, runLoop) {
  const isBars = inputs.includes("high");
  const Stream = q[name[0].toUpperCase() + name.slice(1)];
  return {
    name,
    floor: options.window ? 4 : 1,
    prepareCalls: (data) => ({
      runLoop,
      runLibrary({ x, y, high, low }) {
        if (isBars) return q[name]({ high, low, open: y, close: x }, options);
        return inputs.length === 2 ? q[name](x, y, options) : q[name](x, options);
      },
      runStream(stream = new Stream(options)) {
        const { x, y, high, low } = data;
        if (isBars)
          return fillColumn(x.length, (i) => stream.push({ high: high[i], low: low[i], open: y[i], close: x[i] }));
        return fillColumn(x.length, inputs.length === 2 ? (i) => stream.push(x[i], y[i]) : (i) => stream.push(x[i]));
      },
    }),
  };
}

const describeUnivariate = (name, runLoop, options = WINDOW) =>
  describeStatistic(name, options, ["x"], (loops, { x }) => runLoop(loops, x));
const describeVariance = (name, finish) => describeUnivariate(name, (loops, x) => loops.computeMoments(x, x, finish));
const describeBivariate = (name, finish) =>
  describeStatistic(name, WINDOW, ["x", "y"], (loops, { x, y }) => loops.computeMoments(x, y, finish));
const describeRangeEstimator = (name, term) =>
  describeStatistic(name, WINDOW, ["high"], (loops, data) =>
    loops.computeSums(
      fillColumn(data.x.length, (i) => term(data, i)),
      (sum, n) => Math.sqrt(sum / n),
    ),
  );
const computeSquaredLogRatio = (a, b) => Math.log(a / b) ** 2;

const describeMetric = (name, labels, runLoop = `compute${name[0].toUpperCase()}${name.slice(1)}`, option) => ({
  name,
  prepareCalls: () => ({
    runLibrary: (input) => q[name](input.p, input[labels]),
    runLoop: (loops, data) => loops[runLoop](data.p, data[labels], option),
  }),
});

const mapRows = ({ data, rows, cols }, computeValue) =>
  fillColumn(rows, (i) => computeValue(data.subarray(i * cols, (i + 1) * cols), i));
const sliceFirstRows = ({ data, rows, cols }, maxRows) => ({
  data: data.slice(0, maxRows * cols),
  rows: Math.min(rows, maxRows),
  cols,
});
const isRegular = ({ gaps, singular }) => !gaps && !singular;
const isSmall = ({ isLarge }) => !isLarge;

/** `train(X, y)` returns a model fitted on the first rows, and a function that creates its reference loop. */
const describePredictor = (name, train, overrides) => ({
  name,
  ...overrides,
  prepareCalls({ X, target }) {
    const [model, createLoop] = train(sliceFirstRows(X, 2000), target.subarray(0, 2000));
    const predictors = new Map();
    return {
      runLibrary: (input) => model.predict(input.X),
      runLoop: (loops, data) => predictors.getOrInsertComputed(loops, createLoop)(data.X),
      runStream: () => mapRows(X, (row) => model.predictRow(row)),
    };
  },
});
const createBoosterTrainer = (options) => (X, y) => {
  const booster = q.Booster.train(X, y, options);
  return [booster, (loops) => loops.createTreePredictor(booster)];
};
const describeSolver = (name, fit) => ({
  name,
  acceptsInput: isRegular,
  prepareCalls: () => ({
    runLibrary: (input) => fit(input.X, input.target).coefficients,
    runLoop: (loops, { X, target }) => loops.solveNormalEquations(X, target),
  }),
});
/** Describes a call that has no reference loop. */
const describeCall = (name, runLibrary, acceptsInput = isSmall) => ({
  name,
  acceptsInput,
  prepareCalls: () => ({ runLibrary }),
});

/**
 * `prepareCalls(data)` returns `runLibrary(input)`, where `input` is the data in one of the input types, and where they exist
 * `runLoop(loops, data)` and `runStream()`, which return the same numbers. `loops` is a copy of plain-loops.js.
 * `acceptsInput(input)` is false for the inputs that a call or its loop rejects.
 */
export const CALLS = [
  describeUnivariate("rollingSum", (loops, x) => loops.computeSums(x, (sum) => sum)),
  describeUnivariate("rollingMean", (loops, x) => loops.computeSums(x, (sum, n) => sum / n)),
  describeVariance("rollingVar", (n, xx) => xx / (n - 1)),
  describeVariance("rollingStd", (n, xx) => Math.sqrt(xx / (n - 1))),
  describeVariance("rollingZScore", (n, xx, _yy, _xy, deviation) => deviation / Math.sqrt(xx / (n - 1))),
  describeUnivariate("rollingMin", (loops, x) => loops.computeExtrema(x, -1)),
  describeUnivariate("rollingMax", (loops, x) => loops.computeExtrema(x, 1)),
  describeUnivariate("rollingMedian", (loops, x) => loops.computeQuantiles(x, 0.5)),
  describeUnivariate("rollingQuantile", (loops, x) => loops.computeQuantiles(x, 0.9), { ...WINDOW, quantile: 0.9 }),
  describeUnivariate("rollingRank", (loops, x) => loops.computeRanks(x)),
  describeBivariate("rollingCov", (n, _xx, _yy, xy) => xy / (n - 1)),
  describeBivariate("rollingCorr", (_, xx, yy, xy) => xy / Math.sqrt(xx * yy)),
  describeBivariate("rollingBeta", (_, _xx, yy, xy) => xy / yy),
  describeUnivariate("realizedVolatility", (loops, x) =>
    loops.computeSums(
      fillColumn(x.length, (i) => (i ? computeSquaredLogRatio(x[i], x[i - 1]) : NaN)),
      Math.sqrt,
    ),
  ),
  describeRangeEstimator(
    "parkinsonVolatility",
    ({ high, low }, i) => computeSquaredLogRatio(high[i], low[i]) / (4 * Math.LN2),
  ),
  describeRangeEstimator(
    "garmanKlassVolatility",
    ({ high, low, x, y }, i) =>
      computeSquaredLogRatio(high[i], low[i]) / 2 - (2 * Math.LN2 - 1) * computeSquaredLogRatio(x[i], y[i]),
  ),
  describeUnivariate("ema", (loops, x) => loops.computeEma(x), { span: SPAN }),
  describeUnivariate("ewVar", (loops, x) => loops.computeEwCovariance(x, x, false), { span: SPAN }),
  describeUnivariate("ewStd", (loops, x) => loops.computeEwCovariance(x, x, true), { span: SPAN }),
  describeStatistic("ewCov", { span: SPAN }, ["x", "y"], (loops, { x, y }) => loops.computeEwCovariance(x, y, false)),
  describeUnivariate("returns", (loops, x) => loops.computeReturns(x), {}),
  {
    name: "crossMean",
    prepareCalls: ({ X }, stream = new q.CrossMean()) => ({
      runLibrary: (input) => q.crossMean(input.X),
      runLoop: (loops, data) => loops.computeRowMeans(data.X),
      runStream: () => mapRows(X, (row) => stream.push(row)),
    }),
  },
  {
    name: "crossRank",
    prepareCalls: () => ({
      runLibrary: (input) => q.crossRank(input.X).data,
      runLoop: (loops, { X }) => loops.computeRowRanks(X),
    }),
  },
  describeMetric("rmse", "x", "computeRootMeanSquare", false),
  describeMetric("rmspe", "x", "computeRootMeanSquare", true),
  describeMetric("qlike", "x"),
  describeMetric("correlation", "x"),
  describeMetric("logLoss", "label"),
  describeMetric("auc", "label"),
  {
    name: "utility",
    prepareCalls: () => ({
      runLibrary: (input) => q.utility(input.target).utility,
      runLoop: (loops, { target }) => loops.computeUtility(target),
    }),
  },
  describeSolver("lstsq", q.lstsq),
  describeSolver("LeastSquares", (X, y) => new q.LeastSquares().add(X, y).solve()),
  describePredictor(
    "LinearFit.predict",
    (X, y) => {
      const fit = q.lstsq(X, y);
      return [fit, (loops) => (rows) => loops.computeProducts(rows, fit.coefficients)];
    },
    { acceptsInput: ({ gaps }) => !gaps },
  ),
  describePredictor("Booster.predict", createBoosterTrainer({ trees: 10 })),
  describePredictor("Booster.predict, deep trees", createBoosterTrainer({ trees: 3, leaves: 1000, minLeafRows: 1 })),
  describePredictor("Network.predict", (X, y) => {
    const network = q.Network.train(X, y, { hidden: [19], activation: "relu", epochs: 1 });
    return [network, (loops) => loops.createNetworkPredictor(network, 19)];
  }),
  {
    name: "nearestNeighbors",
    acceptsInput: ({ gaps }) => !gaps,
    prepareCalls({ X }) {
      const queries = sliceFirstRows(X, 20);
      queries.data = queries.data.map((value) => value + 0.25);
      return {
        runLibrary: (input) => q.nearestNeighbors(input.X, { k: 1, queries }).distances,
        runLoop: (loops, data) => loops.computeNearestDistances(data.X, queries),
      };
    },
  },
  describeCall("rollingLstsq", ({ X, target }) => q.rollingLstsq(X, target, { window: 60 })),
  describeCall("ewLstsq", ({ X, target }) => q.ewLstsq(X, target, { halflife: 20 })),
  describeCall("Booster.train, 10 trees", ({ X, target }) => q.Booster.train(X, target, { trees: 10 })),
  describeCall("Network.train, an epoch", ({ X, target }) => q.Network.train(X, target, { hidden: [19], epochs: 1 })),
  describeCall(
    "tsne1d, 250 steps",
    ({ X }) => q.tsne1d(X, { iterations: 250 }),
    ({ rows }) => rows === 500,
  ),
  describeCall(
    "walkForward",
    ({ time }) => q.walkForward(time, { horizon: 0 }),
    ({ rows }) => rows > 1,
  ),
];
