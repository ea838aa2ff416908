import * as q from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertThrows } from "../support/assert.js";

const x = [1, 2, 3];

test("invalid options and columns are rejected by name", () => {
  for (const [call, code, pattern] of [
    [() => q.rollingMean(x), "INVALID_OPTION", /rollingMean: give either window .* or duration/],
    [() => q.rollingMean(x, 3), "INVALID_ARGUMENT", /takes its options as an object, not 3/],
    [() => q.rollingMean(x, { window: 2, duration: 2 }), "INVALID_OPTION", /give either/],
    [() => q.rollingMean(x, { widow: 2 }), "UNKNOWN_OPTION", /no option "widow". Did you mean "window"/],
    [() => q.rollingMean(x, { window: 2, toString: 1 }), "UNKNOWN_OPTION", /no option "toString"/],
    [() => q.rollingMean(x, { window: 2, ddof: 0 }), "UNKNOWN_OPTION", /no option "ddof"/],
    [
      () => q.rollingMean(x, { window: 2.5 }),
      "INVALID_OPTION",
      /window must be an integer from 1 to 10000000, not 2.5/,
    ],
    [() => q.rollingMean(x, { window: "2" }), "INVALID_OPTION", /window must be .*, not "2"/],
    [
      () => q.rollingMean(x, { window: 2, minPeriods: 3 }),
      "INVALID_OPTION",
      /minPeriods must be at most the window, 2, not 3/,
    ],
    [() => q.rollingMean(x, { window: 2, out: [0, 0, 0] }), "INVALID_OPTION", /out must be a Float64Array/],
    [() => q.rollingMean(x, { window: 2, out: new Float64Array(2) }), "LENGTH_MISMATCH", /out has 2 values, where 3/],
    [() => q.rollingMean([1, "2"], { window: 2 }), "INVALID_VALUE", /x\[1\] must be a number or null/],
    [() => q.rollingMean(x, { duration: 2 }), "MISSING_OPTION", /times is missing/],
    [() => q.rollingMean(x, { window: 2, times: x }), "INVALID_OPTION", /times was given, but/],
    [() => q.rollingMean(x, { duration: 2, times: [1, 3, 2] }), "INVALID_TIME", /times\[2\] is 2, earlier than/],
    [() => q.rollingMean(x, { duration: 2, times: [1, NaN, 2] }), "INVALID_TIME", /times\[1\] must be a finite number/],
    [
      () => q.rollingMean(x, { duration: 2, times: [1, 2, Infinity] }),
      "INVALID_TIME",
      /times\[2\] must be a finite number/,
    ],
    [() => q.rollingQuantile(x, { window: 2 }), "MISSING_OPTION", /quantile is missing/],
    [() => q.rollingQuantile(x, { window: 2, quantile: 90 }), "INVALID_OPTION", /quantile must be from 0 to 1, not 90/],
    [() => q.rollingBeta(x, [1, 2], { window: 2 }), "LENGTH_MISMATCH", /x has 2 values, where 3/],
    [() => q.crossRank([x], { pct: true }), "UNKNOWN_OPTION", /crossRank has no option "pct"/],
    [() => q.crossRank([x], { out: new Float64Array(2) }), "LENGTH_MISMATCH", /out has 2 values, where 3/],
    [() => q.ema(x, {}), "INVALID_OPTION", /exactly one of span, alpha/],
    [() => q.ema(x, { span: 2, alpha: 0.5 }), "INVALID_OPTION", /exactly one of span, alpha/],
    [() => q.ema(x, { alpha: 0 }), "INVALID_OPTION", /alpha must be above 0/],
    [() => q.ema(x, { alpha: 0.5, seed: "mean" }), "INVALID_OPTION", /needs a span/],
    [() => q.ema(x, { span: 2, seed: "sma" }), "INVALID_OPTION", /seed must be "first" or "mean" or "normalized"/],
    [() => q.parkinsonVolatility({ high: x }, { window: 2 }), "MISSING_COLUMN", /bars has no column "low"/],
    [
      () => new q.GarmanKlassVolatility({ window: 2 }).push({ high: 2, low: 1 }),
      "MISSING_COLUMN",
      /bar.close is missing/,
    ],
    [() => new q.Ema({ span: 2, out: new Float64Array(3) }), "UNKNOWN_OPTION", /Ema has no option "out"/],
    [() => new q.Ema({ span: 2 }).revise(1), "INVALID_STATE", /nothing to revise/],
    [() => new q.RollingSum({ window: 2 }).pushAll(x, [0, 0, 0]), "INVALID_OPTION", /out must be a Float64Array/],
  ]) {
    assertThrows(call, code, pattern);
  }
});

test("a time out of order or missing is detected at any index", () => {
  for (let length = 2; length < 12; length++) {
    for (let index = 1; index < length; index++) {
      for (const invalidTime of [index - 1.5, NaN]) {
        const times = Float64Array.from({ length }, (_, i) => (i === index ? invalidTime : i));
        assertThrows(
          () => q.rollingSum(times, { duration: 2, times }),
          "INVALID_TIME",
          new RegExp(`times\\[${index}\\]`),
        );
      }
    }
  }
});

test("a rejected value or time leaves a stream unchanged", () => {
  const stream = new q.RollingSum({ duration: 10 });
  stream.pushAll([1, 2], { times: [100, 105] });
  const before = JSON.stringify(stream);
  assertThrows(() => stream.push("4", 106), "INVALID_VALUE", /value must be a number/);
  assertThrows(() => stream.push(4), "INVALID_TIME", /time must be a finite number/);
  assertThrows(() => stream.push(4, 104), "INVALID_TIME", /time is 104, earlier/);
  assertThrows(() => stream.pushAll([4, 8], { times: [200, 199] }), "INVALID_TIME", /times\[1\] is 199/);
  assertThrows(() => stream.pushAll([4], { times: [200], out: new Float64Array(2) }), "LENGTH_MISMATCH", /out has 2/);
  assert.is(JSON.stringify(stream), before);
  assert.is(stream.push(4, 110), 6);
});

test.run();
