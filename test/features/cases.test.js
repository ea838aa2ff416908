import { computeFeatures, ema, getAlpha158Expressions, resampleBars, rollingCorr, rollingStd } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { computeFeatureColumns } from "../../dist/features/batch.js";
import { compileFeatures } from "../../dist/features/compiler.js";
import { assertClose, assertSameBits } from "../support/assert.js";
import { createPanel, createSeriesPanel, HOUR, simulateBars, START } from "./support.js";

const BARS = {
  high: [11, 12, 14, 13, 17, 16, 15, 18, 19, 17],
  low: [9, 10, 11, 10, 14, 13, 12, 14, 16, 15],
  close: [10, 11, 13, 11, 16, 14, 13, 17, 18, 16],
};

const computeFeature = (text, columns, interval) =>
  computeFeatures(createSeriesPanel(columns, interval), { text }).features.text;
const prependNaNs = (count, values) => [...Array(count).fill(NaN), ...values];

test("RSI is 0 on constant prices", () => {
  assertSameBits(computeFeature("rsi(close, 3)", { close: Array(6).fill(7) }), prependNaNs(3, [0, 0, 0]));
});

test("ATR and ADX use Wilder's smoothing", () => {
  const expected = [8 / 3, 34 / 9, 95 / 27, 271 / 81, 947 / 243, 2623 / 729, 7433 / 2187];
  assertClose(computeFeature("atr(3)", BARS), prependNaNs(3, expected));
  const adx = [51.11111111, 37.20797721, 43.32383666, 50.40859509, 42.32597768];
  assertClose(computeFeature("adx(3)", BARS), prependNaNs(5, adx), { tolerance: 1e-9 });
});

test("Bollinger bands use the population deviation", () => {
  const columns = { close: [10, 12, 14, 20] };
  assertClose(computeFeature("bollingerUpper(close, 4, 2)", columns).at(-1), 14 + 2 * Math.sqrt(14));
  assertClose(computeFeature("bollingerLower(close, 4, 2)", columns).at(-1), 14 - 2 * Math.sqrt(14));
});

test("the session VWAP restarts at midnight UTC", () => {
  const close = [10, 12, 20, 22];
  const columns = { close, high: close, low: close, volume: [1, 3, 2, 2] };
  assertClose(computeFeature("sessionVwap()", columns, 12 * HOUR), [10, 11.5, 20, 21]);
});

test("a longer bar is visible only from the bar that completes it", () => {
  const values = computeFeature("timeframe('1h', close)", { close: [1, 2, 3, 4, 5, 6, 7, 8] }, HOUR / 4);
  assertSameBits(values, prependNaNs(3, [4, 4, 4, 4, 8]));
});

test("timeframe computes on the bars of resampleBars, for weeks and months too", () => {
  const bars = simulateBars(2, 1, 400).map((bar, day) => ({ ...bar, time: START + 24 * HOUR * day }));
  const panel = createPanel(bars, 24 * HOUR);
  const text = "atr(3) * volume + open + signal";
  for (const interval of ["3d", "1w", "1mo"]) {
    const expected = computeFeatures(resampleBars(panel, interval), { text }).features.text;
    const held = computeFeatures(panel, { text: `timeframe('${interval}', ${text})` }).features.text;
    assertSameBits([...new Set(held)], [...new Set(expected)], interval);
  }
});

test("the range estimators and the truncated EMA follow their formulas", () => {
  const columns = { ...BARS, open: [10, ...BARS.close.slice(0, -1)] };
  const computeMeanSquare = (a, b) => (Math.log(a[8] / b[8]) ** 2 + Math.log(a[9] / b[9]) ** 2) / 2;
  const range = computeMeanSquare(BARS.high, BARS.low);
  const body = computeMeanSquare(BARS.close, columns.open);
  assertClose(computeFeature("parkinson(2)", columns)[9], Math.sqrt(range / (4 * Math.LN2)));
  assertClose(computeFeature("garmanKlass(2)", columns)[9], Math.sqrt(range / 2 - (2 * Math.LN2 - 1) * body));
  const restarted = [3, 4, 5, 6, 7, 8, 9].map((end) => ema(BARS.close.slice(end - 3, end + 1), { span: 4 })[3]);
  assertClose(computeFeature("truncatedEma(close, 4)", columns).slice(3), restarted);
});

test("window statistics have the bits of the rolling functions", () => {
  const panel = createPanel(simulateBars(3, 1, 9000, 0.01));
  const { close, signal } = panel.fields;
  const expressions = { std: "std(signal, 30, 5)", corr: "corr(close, signal, 7)", ema: "ema(close, 9)" };
  const { features } = computeFeatures(panel, expressions);
  assertSameBits(features.std, rollingStd(signal, { window: 30, minPeriods: 5 }));
  assertSameBits(features.corr, rollingCorr(close, signal, { window: 7 }));
  assertSameBits(features.ema, ema(close, { span: 9, seed: "mean" }));
});

test("no window statistic keeps a trace of a spike, an infinity or a NaN that has left", () => {
  const names = ["skew", "kurtosis", "argmax", "argmin", "slope", "rsquared", "residual", "wma", "meanDeviation"];
  const expressions = Object.fromEntries(names.map((name) => [name, `${name}(x, 9)`]));
  const x = simulateBars(4, 1, 100).map(({ signal }) => 100 + signal);
  const expected = computeFeatures(createSeriesPanel({ x }), expressions).features;
  for (const outlier of [7e12, 1e300, Infinity, -Infinity, NaN]) {
    for (let index = 30; index < 48; index++) {
      const { features } = computeFeatures(createSeriesPanel({ x: x.with(index, outlier) }), expressions);
      for (const name of names) {
        assertClose(features[name].slice(index + 9), expected[name].slice(index + 9), { absolute: 1e-11, label: name });
      }
    }
  }
});

test("a constant window has exact results at any price level", () => {
  const expected = {
    std: 0,
    slope: 0,
    residual: 0,
    meanDeviation: 0,
    argmax: 1,
    skew: NaN,
    kurtosis: NaN,
    rsquared: NaN,
  };
  for (const level of [3.1e-8, 100.1, 7e12]) {
    const x = [1.04, 0.98, 1.02, ...Array(40).fill(1)].map((value) => value * level);
    for (const [name, value] of Object.entries(expected)) {
      assertSameBits(computeFeature(`${name}(x, 5)`, { x }).slice(7), Array(36).fill(value), name);
    }
  }
  const bars = simulateBars(1, 7, 3).map((bar) => ({ ...bar, close: 100.1 }));
  const { features } = computeFeatures(createPanel(bars), { std: "crossStd(close, volume)", z: "crossZscore(close)" });
  assertSameBits(features.std, Array(21).fill(0));
  assertSameBits(features.z, Array(21).fill(NaN));
});

test("log, exp and tanh are accurate over their whole range", () => {
  const x = [5e-324, 1e-310, 1e-300, 1e-17, 1e-5, 0.3, 1, 1 + 1e-9, 2, 19, 50, 700, 710, 1e300, Infinity, NaN];
  const signed = [...x, ...x.map((value) => -value), 0];
  const references = { log: (value) => (value > 0 ? Math.log(value) : NaN), exp: Math.exp, tanh: Math.tanh };
  for (const [name, reference] of Object.entries(references)) {
    const tolerance = name === "exp" ? 2e-13 : 2e-15;
    assertClose(computeFeature(`${name}(x)`, { x: signed }), signed.map(reference), {
      tolerance,
      absolute: 1e-322,
      label: name,
    });
  }
});

test("a power follows JavaScript's, except that a zero denominator or a missing base gives NaN", () => {
  const bases = [0, 1, -1, 2.5, -2.5, 1e-30, Infinity, NaN];
  for (const exponent of [0, 1, 7, -2, -3, 0.5, 1.7, -0.3, NaN]) {
    const expected = bases.map((x) => (Number.isNaN(x) || (x === 0 && exponent < 0) ? NaN : x ** exponent));
    const columns = { x: bases, y: bases.map(() => exponent) };
    for (const text of [`x ** ${exponent}`, "x ** y"]) {
      assertClose(computeFeature(text, columns), expected, { tolerance: 1e-13, label: `${text}, ${exponent}` });
    }
  }
});

test("rows are ordered by time and then asset, from any shape of bars", () => {
  const candles = {
    ETH: [
      [START + HOUR, 1, 1, 1, 30, 1],
      [START + 2 * HOUR, 1, 1, 1, 33, 1],
    ],
    BTC: [
      [START, 1, 1, 1, 10, 1],
      [START + HOUR, 1, 1, 1, 11, 1],
    ],
  };
  const { time, asset, features } = computeFeatures(candles, { relative: "close / asset('btc', close)" });
  assertSameBits(time, [START, START + HOUR, START + HOUR, START + 2 * HOUR]);
  assert.equal(asset, ["BTC", "BTC", "ETH", "ETH"]);
  assertClose(features.relative, [1, 1, 30 / 11, NaN]);
});

test("an external series is seen from the close at which it is known", () => {
  const external = { rate: { time: [START + 2 * HOUR, START + 3.5 * HOUR], value: [5, 6], maxAge: "1h" } };
  const { features } = computeFeatures(createSeriesPanel(BARS), { rate: "rate" }, { external });
  assertSameBits(features.rate.slice(0, 6), [NaN, 5, 5, 6, NaN, NaN]);
});

test("any name can be a feature's or a field's", () => {
  const panel = createSeriesPanel({ "Taker Buy": [1, 2], constructor: [3, 4] });
  const { features } = computeFeatures(panel, JSON.parse(`{ "__proto__": "field('Taker Buy') + constructor" }`));
  assertSameBits(Object.values(features)[0], [4, 6]);
});

test("3,000 assets with separate spans and a long window need little memory", () => {
  const createBars = (_, index) =>
    [0, 1, 2].map((k) => ({ time: START + (3 * index + k) * HOUR, asset: `A${index}`, close: 1 + k }));
  const panel = createPanel(Array.from({ length: 3000 }, createBars).flat());
  // A state of the window's length for each asset would exceed the 4 GiB of WebAssembly.
  const { features } = computeFeatures(panel, { mean: "mean(close, 1000000, 1)" });
  assert.ok(features.mean.every((value, row) => value === 1 + (row % 3) / 2));
});

test("selected rows, definitions and asset fields give the values of the plain expressions", () => {
  const bars = simulateBars(5, 20, 3000, 0.02).map((bar) => ({ ...bar, weight: Number(bar.asset.slice(1)) % 3 }));
  const panel = createPanel(bars);
  const expected = computeFeatures(panel, { x: "mean(returns(close) - crossMean(returns(close), weight), 5)" }).features
    .x;
  const definitions = { change: "returns(close)", excess: "change - crossMean(change, marketWeight)" };
  const assetFields = { marketWeight: (asset) => Number(asset.slice(1)) % 3 };
  const program = compileFeatures({ x: "mean(excess, 5)" }, { definitions, assetFields });
  assert.equal([[...program.fields.keys()], program.warmup], [["close"], 6]);
  for (const rows of [[], [0], [...bars.keys()].filter((row) => row % 7 === 3 && row < 30_000)]) {
    const [column] = computeFeatureColumns(program, panel, { dtype: "float64", rows: Int32Array.from(rows) });
    assertSameBits(
      column,
      rows.map((row) => expected[row]),
    );
  }
});

test("Alpha158 has 158 features, shares their subexpressions, and is warm after 61 bars", () => {
  const { names, warmup, stages } = compileFeatures(getAlpha158Expressions());
  assert.equal([names.length, warmup], [158, 61]);
  assert.is(stages.flat().filter(({ operator }) => operator.kernel === "windowMax").length, 5);
});

test.run();
