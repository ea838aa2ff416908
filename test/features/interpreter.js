// A plain interpreter of feature expressions, which rescans every window. It shares no code with the engine.
import jsep from "jsep";

const DAY = 86_400_000;
const sumValues = (values) => values.reduce((total, value) => total + value, 0);
const computeMean = (values) =>
  values.every((value) => value === values[0]) ? values[0] : sumValues(values) / values.length;
const subtractMean = (values, mean = computeMean(values)) => values.map((value) => value - mean);
const computeMoment = (values, order) => sumValues(subtractMean(values).map((value) => value ** order)) / values.length;
const divideOrNaN = (a, b) => (b === 0 ? NaN : a / b);
const isPresent = (value) => !Number.isNaN(value);
const listIndices = (values) => values.map((_, index) => index);

function computeCovariance(a, b, ddof = 1) {
  const deviations = subtractMean(b);
  return divideOrNaN(sumValues(subtractMean(a).map((value, i) => value * deviations[i])), a.length - ddof);
}

const computeStd = (a, ddof) => Math.sqrt(computeCovariance(a, a, ddof));
const computeBeta = (y, x) => divideOrNaN(computeCovariance(y, x), computeCovariance(x, x));
const computeCorrelation = (y, x) => divideOrNaN(computeCovariance(y, x), computeStd(y) * computeStd(x));

function computeQuantile(values, level) {
  const sorted = values.toSorted((a, b) => a - b);
  const position = level * (values.length - 1);
  const lower = sorted[Math.floor(position)];
  return lower + (position % 1) * (sorted[Math.ceil(position)] - lower);
}

function computeRank(values, own) {
  const tieCount = values.filter((value) => value === own).length;
  return isPresent(own) ? values.filter((value) => value < own).length + (tieCount + 1) / 2 : NaN;
}

function computeSkew(a, n = a.length) {
  return n < 3
    ? NaN
    : (Math.sqrt(n * (n - 1)) / (n - 2)) * divideOrNaN(computeMoment(a, 3), computeMoment(a, 2) ** 1.5);
}

function computeKurtosis(a, n = a.length) {
  const ratio = divideOrNaN(computeMoment(a, 4), computeMoment(a, 2) ** 2);
  return n < 4 ? NaN : ((n - 1) / ((n - 2) * (n - 3))) * ((n + 1) * ratio - 3 * (n - 1));
}

/** Calls `reduce` with the present values of each window of `columns`, and the newest value of the first column. */
function scanWindows(columns, n, minPeriods, reduce) {
  return columns[0].map((newest, end) => {
    const rows = [];
    for (let i = Math.max(0, end - n + 1); i <= end; i++)
      if (columns.every((column) => isPresent(column[i]))) rows.push(i);
    return rows.length < (minPeriods ?? n)
      ? NaN
      : reduce(...columns.map((column) => rows.map((i) => column[i])), newest);
  });
}

/** Calls `reduce` with all present values so far and their weights. The first `seedLength` weigh the same. */
function scanWeighted(x, alpha, seedLength, reduce) {
  const values = [];
  let weights = [];
  return x.map((value) => {
    if (!Number.isFinite(value)) return NaN;
    values.push(value);
    weights =
      values.length <= seedLength
        ? values.map(() => 1 / values.length)
        : [...weights.map((w) => w * (1 - alpha)), alpha];
    return values.length < seedLength ? NaN : reduce(values, weights);
  });
}

function computeWeightedMean(values, weights) {
  if (values.length && values.every((value) => value === values[0])) return values[0];
  return sumValues(values.map((value, i) => value * weights[i])) / sumValues(weights);
}

function computeWeightedStd(values, weights) {
  const squares = subtractMean(values, computeWeightedMean(values, weights)).map((value) => value * value);
  const correction = 1 - sumValues(weights.map((weight) => (weight / sumValues(weights)) ** 2));
  return Math.sqrt(divideOrNaN(computeWeightedMean(squares, weights), correction));
}

const defineComparison = (compare) => (a, b) => (isPresent(a) && isPresent(b) ? Number(compare(a, b)) : NaN);

/** Functions of one bar's numbers. */
const ELEMENTWISE = {
  "+": (a, b = 0) => a + b,
  "-": (a, b) => (b === undefined ? -a : a - b),
  "*": (a, b) => a * b,
  "/": divideOrNaN,
  "**": (a, b) => (isPresent(a) && !(a === 0 && b < 0) ? a ** b : NaN),
  "<": defineComparison((a, b) => a < b),
  "<=": defineComparison((a, b) => a <= b),
  ">": defineComparison((a, b) => a > b),
  ">=": defineComparison((a, b) => a >= b),
  "==": defineComparison((a, b) => a === b),
  "!=": defineComparison((a, b) => a !== b),
  "&&": defineComparison((a, b) => a !== 0 && b !== 0),
  "||": defineComparison((a, b) => a !== 0 || b !== 0),
  "!": (a) => (isPresent(a) ? Number(a === 0) : NaN),
  "?": (test, a, b) => (isPresent(test) ? (test ? a : b) : NaN),
  abs: Math.abs,
  sign: Math.sign,
  floor: Math.floor,
  sqrt: Math.sqrt,
  log: (a) => (a > 0 ? Math.log(a) : NaN),
  exp: Math.exp,
  tanh: Math.tanh,
  greatest: Math.max,
  least: Math.min,
  clip: (a, lower, upper) => Math.min(Math.max(a, lower), upper),
  fillMissing: (a, b = 0) => (isPresent(a) ? a : b),
  isMissing: (a) => Number(!isPresent(a)),
  divideOrZero: (a, b) => (b === 0 && isPresent(a) ? 0 : a / b),
};

const defineWindow = (reduce) => (x, n, minPeriods, ddof) =>
  scanWindows([x], n, minPeriods, (a, newest) => reduce(a, newest, ddof));
const definePairWindow = (reduce) => (y, x, n, minPeriods, ddof) =>
  scanWindows([y, x], n, minPeriods, (a, b) => reduce(a, b, ddof));
const defineLag =
  (combine) =>
  (x, periods = 1) =>
    x.map((value, i) => combine(value, x[i - periods] ?? NaN));

/** Functions of one asset's series, followed by constants. */
const TIME_SERIES = {
  lag: defineLag((_, old) => old),
  diff: defineLag((value, old) => value - old),
  returns: defineLag((value, old) => divideOrNaN(value - old, old)),
  oldest: (x, n) => x.map((_, i) => x[Math.max(0, i - n + 1)]),
  count: (x, n) => x.map((_, i) => x.slice(Math.max(0, i - n + 1), i + 1).filter(isPresent).length),
  sum: defineWindow(sumValues),
  mean: defineWindow(computeMean),
  wma: defineWindow((a) =>
    computeWeightedMean(
      a,
      a.map((_, i) => i + 1),
    ),
  ),
  variance: defineWindow((a, _, ddof) => computeCovariance(a, a, ddof)),
  std: defineWindow((a, _, ddof) => computeStd(a, ddof)),
  zscore: defineWindow((a, newest, ddof) => divideOrNaN(newest - computeMean(a), computeStd(a, ddof))),
  skew: defineWindow((a) => computeSkew(a)),
  kurtosis: defineWindow((a) => computeKurtosis(a)),
  meanDeviation: defineWindow((a) => computeMean(subtractMean(a).map(Math.abs))),
  min: defineWindow((a) => Math.min(...a)),
  max: defineWindow((a) => Math.max(...a)),
  argmin: defineWindow((a) => a.indexOf(Math.min(...a)) + 1),
  argmax: defineWindow((a) => a.indexOf(Math.max(...a)) + 1),
  median: defineWindow((a) => computeQuantile(a, 0.5)),
  quantile: (x, n, level, minPeriods) => scanWindows([x], n, minPeriods, (a) => computeQuantile(a, level)),
  rank: defineWindow(computeRank),
  slope: defineWindow((a) => computeBeta(a, listIndices(a))),
  rsquared: defineWindow((a) => computeCorrelation(a, listIndices(a)) ** 2),
  residual: defineWindow((a) => subtractMean(a).at(-1) - (computeBeta(a, listIndices(a)) * (a.length - 1)) / 2),
  cov: definePairWindow(computeCovariance),
  corr: definePairWindow(computeCorrelation),
  beta: definePairWindow(computeBeta),
  ema: (x, n, seedLength = n) => scanWeighted(x, 2 / (n + 1), seedLength, computeWeightedMean),
  wilder: (x, n) => scanWeighted(x, 1 / n, n, computeWeightedMean),
  ewStd: (x, n) => scanWeighted(x, 2 / (n + 1), n, computeWeightedStd),
  cumulativeSum: (x) => x.map((value, i) => (isPresent(value) ? sumValues(x.slice(0, i + 1).filter(isPresent)) : NaN)),
};
const PAIRED = ["cov", "corr", "beta"];

/** Functions of the present values of one time, their weights and the asset's own value. */
const CROSS_SECTIONAL = {
  crossMean: computeWeightedMean,
  crossStd: computeWeightedStd,
  crossZscore: (a, weights, own) => divideOrNaN(own - computeWeightedMean(a, weights), computeWeightedStd(a, weights)),
  crossCount: (a) => a.length,
  crossRank: (a, _, own) => computeRank(a, own),
  crossPercentile: (a, _, own) => (computeRank(a, own) - 0.5) / a.length,
};

const TIME = {
  hourOfDay: (date) => date.getUTCHours(),
  minuteOfDay: (date) => 60 * date.getUTCHours() + date.getUTCMinutes(),
  dayOfWeek: (date) => date.getUTCDay(),
};

/** Applies `transform` to the row indices of each group, and scatters the values that it returns. */
function mapGroups(bars, getKey, transform) {
  const results = [];
  for (const rows of Map.groupBy(bars.keys(), (row) => getKey(bars[row])).values()) {
    transform(rows).forEach((value, i) => (results[rows[i]] = value));
  }
  return results;
}

const getAsset = (bar) => bar.asset;
const getTime = (bar) => bar.time;

function evaluateTimeframe(hours, node, bars, interval) {
  const length = hours * 3_600_000;
  return mapGroups(bars, getAsset, (rows) => {
    const buckets = Map.groupBy(
      rows.map((row) => bars[row]),
      ({ time }) => Math.floor(time / length) * length,
    );
    const longBars = Array.from(buckets, ([time, group]) => ({
      time,
      open: group[0].open,
      high: Math.max(...group.map((bar) => bar.high)),
      low: Math.min(...group.map((bar) => bar.low)),
      close: group.at(-1).close,
      volume: sumValues(group.map((bar) => bar.volume)),
      signal: group.map((bar) => bar.signal).findLast(isPresent) ?? NaN,
    }));
    const values = evaluateNode(node, longBars, length);
    return rows.map(
      (row) => values[longBars.findLastIndex(({ time }) => time + length <= bars[row].time + interval)] ?? NaN,
    );
  });
}

function evaluateCall(name, nodes, bars, interval) {
  if (name === "timeframe") return evaluateTimeframe(parseInt(nodes[0].value), nodes[1], bars, interval);
  const columns = nodes.map((node) => evaluateNode(node, bars, interval));
  const [x, y] = columns;
  if (name in ELEMENTWISE) return bars.map((_, row) => ELEMENTWISE[name](...columns.map((column) => column[row])));
  if (name in TIME) return bars.map(({ time }) => TIME[name](new Date(time)));
  if (name === "isAsset") return bars.map(({ asset }) => Number(asset === x[0]));
  if (name === "asset")
    return bars.map(({ time }) => y[bars.findIndex((bar) => bar.time === time && bar.asset === x[0])] ?? NaN);
  if (name === "sessionSum") {
    return mapGroups(
      bars,
      (bar) => `${bar.asset} ${Math.floor(bar.time / DAY)}`,
      (rows) => TIME_SERIES.cumulativeSum(rows.map((row) => x[row])),
    );
  }
  if (name === "crossCumulativeMean") {
    const means = evaluateCall("crossMean", nodes, bars, interval);
    let total = 0;
    return bars.map(
      ({ time }, row) => (total += time !== bars[row - 1]?.time && isPresent(means[row]) ? means[row] : 0),
    );
  }
  if (name in CROSS_SECTIONAL) {
    return mapGroups(bars, getTime, (rows) => {
      const present = rows.filter((row) => isPresent(x[row]) && (y?.[row] ?? 1) > 0);
      return rows.map((row) =>
        CROSS_SECTIONAL[name](
          present.map((i) => x[i]),
          present.map((i) => y?.[i] ?? 1),
          x[row],
        ),
      );
    });
  }
  const seriesCount = PAIRED.includes(name) ? 2 : 1;
  return mapGroups(bars, getAsset, (rows) =>
    TIME_SERIES[name](...columns.map((column, k) => (k < seriesCount ? rows.map((row) => column[row]) : column[0]))),
  );
}

function evaluateNode(node, bars, interval) {
  if (node.type === "Literal") return bars.map(() => node.value);
  if (node.type === "Identifier") return bars.map((bar) => bar[node.name]);
  if (node.type === "CallExpression") return evaluateCall(node.callee.name, node.arguments, bars, interval);
  const operands = [node.argument, node.left, node.right, node.test, node.consequent, node.alternate].filter(Boolean);
  return evaluateCall(node.operator ?? "?", operands, bars, interval);
}

/** Evaluates `text` on `bars`, which are `{ time, asset, ...fields }` in time order. Timeframes must be in hours. */
export function interpretExpression(text, bars, interval) {
  return evaluateNode(jsep(text), bars, interval);
}
