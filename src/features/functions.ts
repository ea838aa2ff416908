// Every function of the expression language: its signature, and a primitive operator or an equivalent expression.
// Names that start with an underscore are available only to these definitions.
//
// A parameter's name gives its type: see PARAMETER_RULES in compiler.ts. In a primitive, `n` becomes the instruction's
// `length`, and `ddof`, `level` or `alpha` its `parameter`.
import * as statistics from "../rolling/steps/statistics.js";
import { defineElementwise, defineExponential, defineLag, defineWindow, type Operator } from "./operators.js";

export type Definition = Operator | string;

const toBoolean = (isTrue: boolean, a: number, b: number) =>
  Number.isNaN(a) || Number.isNaN(b) ? NaN : Number(isTrue);

/** The function that each operator of the syntax stands for, or an expression of its operands `x` and `y`. */
export const BINARY_OPERATORS: Readonly<Record<string, string>> = {
  "+": "_add(x, y)",
  "-": "_subtract(x, y)",
  "*": "_multiply(x, y)",
  "/": "_divide(x, y)",
  "**": "_power(x, y)",
  "<": "_less(x, y)",
  "<=": "_lessOrEqual(x, y)",
  ">": "y < x",
  ">=": "y <= x",
  "==": "_equal(x, y)",
  "===": "x == y",
  "!=": "!(x == y)",
  "!==": "x != y",
  "&&": "!greatest(!x, !y)",
  "||": "!least(!x, !y)",
};
export const UNARY_OPERATORS: Readonly<Record<string, string>> = { "-": "(0 - 1) * x", "+": "x", "!": "x == 0" };

export const FUNCTIONS: Readonly<Record<string, Definition>> = {
  // Element-wise
  "_add(x, y)": defineElementwise("add", (a, b) => a + b),
  "_subtract(x, y)": defineElementwise("subtract", (a, b) => a - b),
  "_multiply(x, y)": defineElementwise("multiply", (a, b) => a * b),
  "_divide(x, y)": defineElementwise("divide", (a, b) => (b === 0 ? NaN : a / b)),
  "_power(x, y)": defineElementwise("power"),
  "_less(x, y)": defineElementwise("less", (a, b) => toBoolean(a < b, a, b)),
  "_lessOrEqual(x, y)": defineElementwise("lessOrEqual", (a, b) => toBoolean(a <= b, a, b)),
  "_equal(x, y)": defineElementwise("equal", (a, b) => toBoolean(a === b, a, b)),
  "_choose(x, y, z)": defineElementwise("choose"),
  "divideOrZero(x, y)": defineElementwise("divideOrZero"),
  "abs(x)": defineElementwise("absolute"),
  "sign(x)": defineElementwise("sign"),
  "floor(x)": defineElementwise("roundDown", Math.floor),
  "sqrt(x)": defineElementwise("squareRoot", Math.sqrt),
  "log(x)": defineElementwise("logarithm"),
  "exp(x)": defineElementwise("exponential"),
  "tanh(x)": defineElementwise("tanh"),
  "greatest(x, y, ...)": defineElementwise("greatest", Math.max),
  "least(x, y, ...)": defineElementwise("least", Math.min),
  "clip(x, lower, upper)": defineElementwise("clip"),
  "fillMissing(x, y = 0)": defineElementwise("fillMissing"),
  "isMissing(x)": "fillMissing(x != x, 1)",

  // Over an asset's own bars
  "_lag(x, n)": defineLag(0),
  "_lagOrFirst(x, n)": defineLag(1),
  "lag(x, periods = 1)": "periods ? _lag(x, periods) : x",
  "oldest(x, n)": "n > 1 ? _lagOrFirst(x, n - 1) : x",
  "diff(x, periods = 1)": "x - lag(x, periods)",
  "returns(x, periods = 1)": "diff(x, periods) / lag(x, periods)",
  "sum(x, n, minPeriods = n)": defineWindow("windowSum", statistics.SUM),
  "count(x, n)": "sum(!isMissing(x), n, 1)",
  "mean(x, n, minPeriods = n)": defineWindow("windowMean", statistics.MEAN, "equivariant"),
  "wma(x, n)": "n > 1 ? mean(x, n) + slope(x, n) * ((n - 1) / 6) : x",
  "variance(x, n, minPeriods = n, ddof = 1)": defineWindow("windowVariance", statistics.VARIANCE, "invariant"),
  "std(x, n, minPeriods = n, ddof = 1)": defineWindow("windowStd", statistics.STD, "invariant"),
  "zscore(x, n, minPeriods = n, ddof = 1)": defineWindow("windowZScore", statistics.Z_SCORE, "invariant"),
  "skew(x, n, minPeriods = n)": defineWindow("windowSkew", statistics.SKEW, "invariant", { minCount: 3, parameter: 1 }),
  "kurtosis(x, n, minPeriods = n)": defineWindow("windowKurtosis", statistics.KURTOSIS, "invariant", {
    minCount: 4,
    parameter: 1,
  }),
  "_meanDeviation(x, y, center, n)": {
    kernel: "meanDeviation",
    kind: "window",
    shift: "invariant",
    getLookback: (n) => n - 1,
  },
  "meanDeviation(x, n)": "_meanDeviation(x, x, mean(x, n), n)",
  "min(x, n, minPeriods = n)": defineWindow("windowMin", statistics.MIN, "equivariant"),
  "max(x, n, minPeriods = n)": defineWindow("windowMax", statistics.MAX, "equivariant"),
  "argmax(x, n)": defineWindow("windowFirstArgmax", statistics.FIRST_ARGMAX, "invariant"),
  "_lastArgmax(x, n)": defineWindow("windowLastArgmax", statistics.LAST_ARGMAX, "invariant"),
  "argmin(x, n)": "argmax(-x, n)",
  "quantile(x, n, level, minPeriods = n)": defineWindow("windowQuantile", statistics.QUANTILE, "equivariant"),
  "median(x, n, minPeriods = n)": "quantile(x, n, 0.5, minPeriods)",
  "rank(x, n, minPeriods = n)": defineWindow("windowRank", statistics.RANK, "invariant"),
  "cov(y, x, n, minPeriods = n, ddof = 1)": defineWindow("windowCovariance", statistics.COVARIANCE, "invariant"),
  "corr(y, x, n, minPeriods = n)": defineWindow("windowCorrelation", statistics.CORRELATION, "invariant"),
  "beta(y, x, n, minPeriods = n)": defineWindow("windowBeta", statistics.BETA, "invariant"),
  "slope(x, n)": "beta(x, cumulativeSum(1), n)",
  "rsquared(x, n)": "least((slope(x, n) / std(x, n)) ** 2 * (n * (n + 1) / 12), 1)",
  "residual(x, n)": "x - mean(x, n) - slope(x, n) * ((n - 1) / 2)",
  "_ema(x, alpha, n)": defineExponential("exponentialAverage", "equivariant"),
  "_ewStd(x, alpha, n)": defineExponential("exponentialStd", "invariant"),
  "ema(x, n, seedLength = n)": "_ema(x, 2 / (n + 1), seedLength)",
  "wilder(x, n)": "_ema(x, 1 / n, n)",
  "ewStd(x, n)": "_ewStd(x, 2 / (n + 1), n)",
  "truncatedEma(x, n)": "_withWindow(ema(x, n, 1) + (1 - 2 / (n + 1)) ** (n - 1) * oldest(x - ema(x, n, 1), n), x, n)",
  "_skipFirst(x, n)": {
    kernel: "skipFirst",
    kind: "recurrence",
    shift: "equivariant",
    variableCount: 1,
    getLookback: (n) => n,
  },
  "_sumByKey(x, key)": { kernel: "cumulativeSum", kind: "recurrence", variableCount: 2 },
  "_cumulativeSum(x, key)": { kernel: "cumulativeSum", kind: "recurrence", variableCount: 2, isCumulative: true },
  "cumulativeSum(x)": "_cumulativeSum(x, 0)",
  "sessionSum(x)": "_withWindow(_sumByKey(x, _day()), x, _barsPerDay())",

  // Across the assets of one time
  "crossMean(x, weight = 1)": { kernel: "crossMean", kind: "cross" },
  "crossStd(x, weight = 1)": { kernel: "crossStd", kind: "cross" },
  "crossZscore(x, weight = 1)": { kernel: "crossZscore", kind: "cross" },
  "crossCount(x, weight = 1)": { kernel: "crossCount", kind: "cross" },
  "crossRank(x)": { kernel: "crossRank", kind: "cross" },
  "crossPercentile(x)": { kernel: "crossRank", kind: "cross", parameter: 1 },
  "crossCumulativeMean(x, weight = 1)": {
    kernel: "crossCumulativeMean",
    kind: "cross",
    variableCount: 1,
    isCumulative: true,
  },
  "asset(name, x)": "crossMean(x, isAsset(name))",

  // Indicators
  "typicalPrice()": "(high + low + close) / 3",
  "trueRange()": "greatest(high, lag(close)) - least(low, lag(close))",
  "rsi(x, n)": "100 * divideOrZero(wilder(greatest(diff(x), 0), n), wilder(abs(diff(x)), n))",
  "macd(x, fast, slow)": "ema(slow > fast ? _skipFirst(x, slow - fast) : x, fast) - ema(x, slow)",
  "macdSignal(x, fast, slow, n)": "ema(macd(x, fast, slow), n)",
  "bollingerUpper(x, n, k)": "mean(x, n) + k * std(x, n, n, 0)",
  "bollingerLower(x, n, k)": "mean(x, n) - k * std(x, n, n, 0)",
  "atr(n)": "wilder(trueRange(), n)",
  // TA-Lib's sums start from n - 1 values, which is the same as a first value of 0 whose result is not reported.
  "_directionalMove(x, y)": "(x > y) * greatest(x, 0)",
  "_plusDm()": "_directionalMove(high - oldest(high, 2), oldest(low, 2) - low)",
  "_minusDm()": "_directionalMove(oldest(low, 2) - low, high - oldest(high, 2))",
  "_percentRatio(x, y)": "100 * _skipFirst(divideOrZero(x, y), 1)",
  "_directionalIndicator(x, n)": "_percentRatio(wilder(x, n), wilder(fillMissing(trueRange(), x), n))",
  "_directionalIndex(x, y)": "_percentRatio(abs(x - y), x + y)",
  "plusDi(n)": "_directionalIndicator(_plusDm(), n)",
  "minusDi(n)": "_directionalIndicator(_minusDm(), n)",
  "adx(n)": "wilder(_directionalIndex(wilder(_plusDm(), n), wilder(_minusDm(), n)), n)",
  "stochasticK(n)": "100 * divideOrZero(close - min(low, n), max(high, n) - min(low, n))",
  "williamsR(n)": "100 * divideOrZero(close - max(high, n), max(high, n) - min(low, n))",
  "cci(n)": "divideOrZero(typicalPrice() - mean(typicalPrice(), n), 0.015 * meanDeviation(typicalPrice(), n))",
  "_moneyFlow()": "sign(diff(typicalPrice())) * typicalPrice() * volume",
  "mfi(n)": "100 * divideOrZero(sum(greatest(_moneyFlow(), 0), n), sum(abs(_moneyFlow()), n))",
  "aroonUp(n)": "(_lastArgmax(high, n + 1) - 1) * 100 / n",
  "aroonDown(n)": "(_lastArgmax(-low, n + 1) - 1) * 100 / n",
  "obv()": "cumulativeSum(fillMissing(sign(diff(close)), 1) * volume)",
  "sessionVwap()": "sessionSum(typicalPrice() * volume) / sessionSum(volume)",
  "parkinson(n)": `sqrt(mean(log(high / low) ** 2, n) * ${1 / (4 * Math.LN2)})`,
  "garmanKlass(n)": `sqrt(mean(0.5 * log(high / low) ** 2 - ${2 * Math.LN2 - 1} * log(close / open) ** 2, n))`,
};
