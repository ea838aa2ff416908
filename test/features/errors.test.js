import { computeFeatures, FeatureStream, getAlpha158Expressions } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertSameBits, assertThrows } from "../support/assert.js";
import { fuzz, mutateText } from "../support/fuzz.js";
import { createPanel, generateExpression, nameByIndex, pickRandom, simulateBars } from "./support.js";

const panel = createPanel(simulateBars(1, 2, 30, 0.05));
const computeFeature = (text) => computeFeatures(panel, { alpha: text }).features.alpha;

test("a mistake names its feature, its position and a correction", () => {
  for (const [text, position, pattern, code = "INVALID_EXPRESSION"] of [
    ["1 + maen(close, 3)", 4, /no function "maen". Did you mean "mean"/],
    ["RSI(close, 3)", 0, /Did you mean "rsi"/],
    ["cross_rank(close)", 0, /Did you mean "crossRank"/],
    ["_lag(close, 1)", 0, /no function "_lag"/],
    ["close / clsoe", 8, /no field "clsoe". Did you mean "close"/, "MISSING_COLUMN"],
    ["asset('A00', close)", 0, /no asset "A00". Did you mean "A000"/, "UNKNOWN_ASSET"],
    ["lag(close, -1)", 11, /no feature can read the future, not -1/],
    ["returns(close, 1 - 3)", 0, /no feature can read the future, not -2/],
    ["mean(close)", 0, /cannot take 1 argument. Its signature is mean\(x, n, minPeriods = n\)/],
    ["atr(close, 14)", 0, /cannot take 2 arguments. Its signature is atr\(n\)/],
    ["mean(close, 2.5)", 12, /n must be an integer from 1 to 1,000,000, not 2.5/],
    ["mean(close, 1000001)", 12, /n must be an integer from 1 to 1,000,000/],
    ["mean(close, 3, 4)", 15, /minPeriods must be an integer from 1 to n, not 4/],
    ["max(open, close)", 10, /not a series. To compare two values, use least\(x, y\) or greatest/],
    ["max(diff(close), 0)", 17, /greatest/],
    ["quantile(close, 5, 80)", 19, /level must be a number from 0 to 1/],
    ["macd(close, 26, 12)", 16, /slow must be an integer from fast/],
    ["mean('close', 3)", 5, /name without quotes/],
    ["asset(BTC, close)", 6, /name must be text in quotes/],
    ["close ^ 2", 8, /Use \*\* for a power/],
    ["-close ** 2", 0, /ambiguous/],
    ["close[1]", 0, /write lag\(x, 1\)/],
    ["close; open", 0, /expected one expression/],
    ["Math.log(close)", 0, /expected one expression/],
    ["mean(close 3)", 11, /Expected an operator or a comma/],
    ["mean(close, 3", 13, /Expected \), but the text ends here/],
    ["close +", 7, /Expected expression after \+/],
    [" ", 0, /is empty/],
    ["timeframe('daily', close)", 0, /a length such as '4h'/],
    ["timeframe('90m', close)", 0, /not a multiple of the bars' interval, 1h/, "INTERVAL_MISMATCH"],
    ["timeframe('1d', crossRank(close))", 16, /cannot be inside timeframe/],
    ["timeframe('1d', timeframe('4h', close))", 16, /cannot be inside timeframe/],
  ]) {
    const error = assertThrows(() => computeFeature(text), code, pattern);
    assert.equal(error.details, { feature: "alpha", position }, text);
    assert.match(error.message, `Feature "alpha", character ${position + 1}: `);
  }
});

test("invalid features and options are rejected", () => {
  for (const features of [undefined, "rsi(close, 14)", ["close"], {}, { alpha: 3 }]) {
    assertThrows(() => computeFeatures(panel, features), "INVALID_ARGUMENT", /a record of expression text by name/);
  }
  assertThrows(() => computeFeatures(panel, { x: "close" }, { dtype: "int8" }), "INVALID_OPTION", /dtype/);
  assertThrows(() => computeFeatures(panel, { x: "close" }, { thread: 2 }), "UNKNOWN_OPTION", /"threads"/);
});

test("text past a limit is rejected, and text within the limits runs", () => {
  const nestCalls = (depth) => `${"abs(".repeat(depth)}close${")".repeat(depth)}`;
  const sumTerms = (count, offset = 0) => Array.from({ length: count }, (_, k) => `open*${k + offset}`).join("+");
  assertSameBits(computeFeature(nestCalls(199)), panel.fields.close);
  assertSameBits(
    computeFeature(Array(3000).fill("close").join("+")),
    panel.fields.close.map((close) => 3000 * close),
  );
  const deepTexts = [
    nestCalls(202),
    "(".repeat(19_000),
    "-".repeat(19_000),
    "1?1:".repeat(4000),
    `${"2**".repeat(6000)}2`,
    "[".repeat(9000),
  ];
  for (const text of deepTexts) assertThrows(() => computeFeature(text), "LIMIT_EXCEEDED", /200 levels of nesting/);
  assertThrows(() => computeFeature(" ".repeat(20_001)), "LIMIT_EXCEEDED", /20,000 characters/);
  const manyNodes = Array.from({ length: 20 }, (_, k) => sumTerms(1000, 1000 * k));
  assertThrows(() => computeFeatures(panel, nameByIndex(manyNodes)), "LIMIT_EXCEEDED", /50,000 nodes/);
  assertThrows(
    () => computeFeatures(panel, nameByIndex(Array(5001).fill("close"))),
    "LIMIT_EXCEEDED",
    /5,000 features/,
  );
});

test("mutated text runs with the same bits in batch and stream, or throws a QuantwasmError", () => {
  const samples = Object.values(getAlpha158Expressions());
  const mutateExpression = (sample, random) =>
    mutateText(pickRandom([sample, generateExpression(random, 3)], random), random);
  const compareForms = (text) => {
    const expected = computeFeature(text);
    assertSameBits(new FeatureStream({ text }).pushAll(panel).features.text, expected, text);
  };
  const { accepted, rejected } = fuzz(samples, mutateExpression, compareForms, 1000);
  assert.ok(accepted > 50 && rejected > 50, `${accepted} accepted, ${rejected} rejected`);
});

test.run();
