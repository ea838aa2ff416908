// Simulated bars and random expressions for the tests of features.
import { Random } from "../../dist/core/random.js";

export const HOUR = 3_600_000;
export const START = Date.UTC(2024, 0, 1);
const FIELDS = ["open", "high", "low", "close", "volume", "signal"];

/**
 * Simulates hourly bars as `{ time, asset, ...fields }` in panel order. Prices are on a grid, so they tie, and have
 * constant runs. With a positive `gapRate`, assets have separate spans and gaps, and `signal` has missing values.
 */
export function simulateBars(seed, assetCount, stepCount, gapRate = 0) {
  const random = new Random(seed);
  const bars = [];
  for (let index = 0; index < assetCount; index++) {
    const asset = `A${String(index).padStart(3, "0")}`;
    const drawMargin = () => (gapRate && index ? random.nextInteger(stepCount >> 1) : 0);
    const end = stepCount - drawMargin();
    let close = 100;
    let constantCount = 0;
    for (let step = drawMargin(); step < end; step++) {
      if (random.nextUniform() < gapRate) step += random.nextInteger(4) ? 1 : random.nextInteger(30);
      if (random.nextUniform() < 0.01) constantCount = random.nextInteger(15);
      const drawMove = () => (constantCount > 0 ? 0 : Math.round(4 * random.nextNormal()) / 4);
      const open = close;
      close = Math.max(1, close + drawMove());
      const high = Math.max(open, close) + Math.abs(drawMove());
      const low = Math.max(0.5, Math.min(open, close) - Math.abs(drawMove()));
      const volume = constantCount-- > 0 ? 0 : 1 + random.nextInteger(50);
      const signal = random.nextUniform() < gapRate ? NaN : random.nextNormal();
      bars.push({ time: START + step * HOUR, asset, open, high, low, close, volume, signal });
    }
  }
  return bars.sort((a, b) => a.time - b.time);
}

/** Converts bars in panel order to a panel. */
export function createPanel(bars, interval = HOUR) {
  const assets = [...new Set(bars.map(({ asset }) => asset))].sort();
  const steps = [...Map.groupBy(bars.keys(), (row) => bars[row].time)];
  const fields = Object.keys(bars[0]).filter((key) => key !== "time" && key !== "asset");
  return {
    assets,
    times: Float64Array.from(steps, ([time]) => time),
    interval,
    rowOffsets: Int32Array.from([...steps.map(([, rows]) => rows[0]), bars.length]),
    assetIndices: Uint16Array.from(bars, ({ asset }) => assets.indexOf(asset)),
    fields: Object.fromEntries(fields.map((field) => [field, Float64Array.from(bars, (bar) => bar[field])])),
    notes: [],
  };
}

/** Creates the panel of one asset from `columns` of equal length. */
export function createSeriesPanel(columns, interval = HOUR) {
  const createBar = (_, row) => ({
    time: START + row * interval,
    asset: "A",
    close: 1,
    ...Object.fromEntries(Object.entries(columns).map(([field, values]) => [field, values[row]])),
  });
  return createPanel(Array.from(Object.values(columns)[0], createBar), interval);
}

export const groupByTime = (bars) => [...Map.groupBy(bars, ({ time }) => time).values()];

/** Converts the bars of one time to the argument of `FeatureStream.push`. */
export function createLiveBar(bars) {
  const createRecord = (field) => [field, Object.fromEntries(bars.map((bar) => [bar.asset, bar[field]]))];
  return { time: bars[0].time, ...Object.fromEntries(FIELDS.map(createRecord)) };
}

/** In a template, X is a subexpression, N a window, and M a count up to that window. */
export const TEMPLATES = {
  elementwise: [
    "(X + X)",
    "(X - X)",
    "(X * X)",
    "(X / X)",
    "(X / 3)",
    "(-X)",
    "(X ** 3)",
    "(abs(X) ** 0.3)",
    "(X < X)",
    "(X <= X)",
    "(X > 100)",
    "(X >= X)",
    "(X == X)",
    "(X != X)",
    "(X && X)",
    "(X || X)",
    "(!X)",
    "(X ? X : X)",
    "abs(X)",
    "sign(X)",
    "floor(X)",
    "sqrt(X)",
    "log(X)",
    "exp(tanh(X))",
    "clip(X, -1, 101)",
    "greatest(X, X)",
    "least(X, X, 99)",
    "fillMissing(X, X)",
    "isMissing(X)",
    "divideOrZero(X, X)",
    "hourOfDay()",
    "minuteOfDay()",
    "dayOfWeek()",
  ],
  timeSeries: [
    "lag(X, N)",
    "lag(X, 0)",
    "diff(X)",
    "returns(X, N)",
    "oldest(X, N)",
    "count(X, N)",
    "sum(X, N)",
    "sum(X, N, M)",
    "mean(X, N)",
    "mean(X, N, M)",
    "wma(X, N)",
    "variance(X, N, M, 0)",
    "std(X, N)",
    "std(X, N, M)",
    "zscore(X, N)",
    "skew(X, N)",
    "skew(X, N, M)",
    "kurtosis(X, N)",
    "kurtosis(X, N, M)",
    "meanDeviation(X, N)",
    "min(X, N)",
    "max(X, N)",
    "max(X, N, M)",
    "argmin(X, N)",
    "argmax(X, N)",
    "median(X, N)",
    "median(X, N, M)",
    "quantile(X, N, 0.8)",
    "quantile(X, N, 0.1)",
    "quantile(X, N, 1)",
    "rank(X, N)",
    "rank(X, N, M)",
    "slope(X, N)",
    "rsquared(X, N)",
    "residual(X, N)",
    "cov(X, X, N)",
    "corr(X, X, N)",
    "corr(X, X, N, M)",
    "beta(X, X, N, M)",
    "ema(X, N)",
    "ema(X, N, M)",
    "wilder(X, N)",
    "ewStd(X, N)",
    "cumulativeSum(X)",
    "sessionSum(X)",
  ],
  crossAsset: [
    "crossMean(X)",
    "crossMean(X, volume)",
    "crossStd(X)",
    "crossStd(X, volume)",
    "crossZscore(X)",
    "crossCount(X)",
    "crossRank(X)",
    "crossPercentile(X)",
    "crossCumulativeMean(X)",
    "asset('A000', X)",
    "isAsset('A000')",
    "timeframe('4h', X)",
    "timeframe('1h', X)",
    "timeframe('24h', X)",
  ],
  indicators: [
    "rsi(X, N)",
    "macdSignal(X, 3, 8, N)",
    "bollingerUpper(X, N, 2)",
    "atr(N)",
    "adx(N)",
    "plusDi(N)",
    "stochasticK(N)",
    "cci(N)",
    "mfi(N)",
    "aroonUp(N)",
    "aroonDown(N)",
    "obv()",
    "sessionVwap()",
    "garmanKlass(N)",
    "truncatedEma(X, N)",
  ],
};
export const WINDOWS = [1, 2, 3, 4, 5, 8, 17, 40];

export const pickRandom = (items, random) => items[random.nextInteger(items.length)];

/** Fills in `template` with random constants, and with the result of `createOperand` for each X. */
export function fillTemplate(template, random, createOperand, windows = WINDOWS) {
  const window = pickRandom(windows, random);
  const fillers = { X: createOperand, N: () => window, M: () => 1 + random.nextInteger(window) };
  return template.replace(/\b[XNM]\b/g, (symbol) => fillers[symbol]());
}

/** Generates an expression of up to `depth` levels from the `groups` of TEMPLATES. */
export function generateExpression(random, depth, groups = Object.keys(TEMPLATES), windows = WINDOWS) {
  if (depth === 0 || random.nextInteger(8) === 0) return random.nextInteger(12) ? pickRandom(FIELDS, random) : "2";
  const template = pickRandom(TEMPLATES[pickRandom(groups, random)], random);
  const innerGroups = template.startsWith("timeframe") ? groups.filter((group) => group !== "crossAsset") : groups;
  return fillTemplate(template, random, () => generateExpression(random, depth - 1, innerGroups, windows), windows);
}

/** Converts a list of expressions to features that are named by their indices. */
export const nameByIndex = (expressions) => Object.fromEntries(expressions.entries());
