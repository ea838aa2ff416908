// Faults that are common in other libraries, each on a small input with a known answer, in batch and streaming form.
import { Float64, vectorFromArray } from "apache-arrow";
import * as library from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertSameBits } from "../support/assert.js";

/** The exports, to be looked up by name. */
const q = { ...library };

/** Returns the batch results of the statistic `name`, after asserting that its stream gives the same bits. */
function computeBothForms(name, options, ...columns) {
  const results = q[name](...columns, options);
  const stream = new q[name[0].toUpperCase() + name.slice(1)](options);
  assertSameBits(
    Array.from(results, (_, i) => stream.push(...columns.map((column) => column[i]))),
    results,
  );
  return results;
}

test("a huge value leaves no rounding error after it exits the window", () => {
  const variances = computeBothForms("rollingVar", { window: 3 }, [12.5, 7e12, 12.25, 12.75, 13.5, 12, 12.5]);
  assertClose(variances.slice(-3), [19 / 48, 9 / 16, 7 / 12]);
});

test("a constant window has a variance of exactly 0, and its own value as its mean", () => {
  for (const name of ["rollingVar", "rollingStd"]) {
    assertSameBits(
      computeBothForms(name, { window: 4 }, [104.37, 98.11, 101.9, 100.1, 100.1, 100.1, 100.1, 100.1]).slice(-2),
      [0, 0],
    );
  }
  for (let window = 2; window < 30; window++) {
    const x = Array.from({ length: 200 }, (_, i) => (i < 37 ? 90 + 1 / (i + 1) : 100.1));
    const collectResults = (name) => new Set(computeBothForms(name, { window }, x).slice(36 + window));
    assert.equal(
      [...collectResults("rollingStd"), ...collectResults("rollingMean"), ...collectResults("rollingZScore")],
      [0, 100.1, NaN],
    );
  }
});

test("a constant series has itself as its average and a deviation of 0", () => {
  const x = Array(100).fill(100.1);
  for (const seed of ["first", "mean", "normalized"]) {
    assertSameBits(computeBothForms("ema", { span: 21, seed }, x).slice(20), x.slice(20));
    assertSameBits(computeBothForms("ewStd", { span: 21, seed }, x).slice(20), Array(80).fill(0));
  }
});

test("tiny and huge prices keep their deviation", () => {
  const x = [3.1e-8, 3.4e-8, 2.9e-8, 3.3e-8, 3.0e-8];
  const expected = [NaN, NaN, NaN, 2.217355782608344e-9, 2.380476142847616e-9];
  for (const scale of [1, 1e8, 1e-100, 1e100]) {
    const scaled = x.map((value) => value * scale);
    assertClose(
      computeBothForms("rollingStd", { window: 4 }, scaled),
      expected.map((value) => value * scale),
    );
    assertSameBits(computeBothForms("rollingCorr", { window: 4 }, scaled, scaled).slice(3), [1, 1]);
  }
});

test("a NaN affects only its own windows", () => {
  const x = [20, 22, 27, NaN, 24, 30, 21, 27];
  assertClose(computeBothForms("rollingMean", { window: 3 }, x), [NaN, NaN, 23, NaN, NaN, NaN, 25, 26]);
  assertClose(computeBothForms("rollingVar", { window: 3 }, x), [NaN, NaN, 13, NaN, NaN, NaN, 21, 21]);
  assertClose(computeBothForms("rollingMean", { window: 3, minPeriods: 2 }, x), [NaN, 21, 23, 24.5, 25.5, 27, 25, 26]);
});

test("an infinity affects only its own windows", () => {
  const x = [1, 3, Infinity, 5, -Infinity, 2, 4, 9];
  assertClose(computeBothForms("rollingMean", { window: 3 }, x), [
    NaN,
    NaN,
    Infinity,
    Infinity,
    NaN,
    -Infinity,
    -Infinity,
    5,
  ]);
  assertClose(computeBothForms("rollingVar", { window: 3 }, x), [...Array(7).fill(NaN), 13]);
  assertClose(computeBothForms("rollingMedian", { window: 2 }, x), [
    NaN,
    2,
    Infinity,
    Infinity,
    -Infinity,
    -Infinity,
    3,
    6.5,
  ]);
  assertClose(computeBothForms("ema", { alpha: 0.5 }, x), [1, 2, 2, 3.5, 3.5, 2.75, 3.375, 6.1875]);
});

test("correlation and beta against a constant are NaN, never infinite", () => {
  const asset = [0.013, -0.021, 0.008, 0.017, -0.004];
  const market = Array(5).fill(0.07);
  const computeFullWindows = (name, y, x) => computeBothForms(name, { window: 3 }, y, x).slice(2);
  assertSameBits(computeFullWindows("rollingCov", asset, market), [0, 0, 0]);
  assertSameBits(computeFullWindows("rollingCorr", asset, market), [NaN, NaN, NaN]);
  assertSameBits(computeFullWindows("rollingCorr", market, asset), [NaN, NaN, NaN]);
  assertSameBits(computeFullWindows("rollingBeta", asset, market), [NaN, NaN, NaN]);
  assertSameBits(computeFullWindows("rollingBeta", market, asset), [0, 0, 0]);
});

test("each way to seed an average gives its own answer", () => {
  const x = [40, 44, 39, 47, 52, 46];
  assertClose(computeBothForms("ema", { span: 3 }, x), [40, 42, 40.5, 43.75, 47.875, 46.9375]);
  assertClose(computeBothForms("ema", { span: 3, seed: "mean" }, x), [NaN, NaN, 41, 44, 48, 47]);
  assertClose(computeBothForms("ema", { span: 3, seed: "normalized" }, x), [
    40,
    128 / 3,
    284 / 7,
    44,
    1492 / 31,
    988 / 21,
  ]);
});

test("each rule for gaps gives its own answer", () => {
  const x = [16, NaN, NaN, 32, 8];
  assertClose(computeBothForms("ema", { alpha: 0.25 }, x), [16, 16, 16, 20, 17]);
  assertClose(computeBothForms("ema", { alpha: 0.25, gaps: "decay" }, x), [16, 16, 16, 944 / 43, 794 / 43]);
});

test("an average is the same in one call, one value at a time and in chunks", () => {
  const x = [64, 72, 56, 80, 48, 96, 60, 68, 76];
  const expected = [64, 66, 63.5, 67.625, 62.71875, 71.0390625, 68.279296875, 68.20947265625, 70.1571044921875];
  assertSameBits(computeBothForms("ema", { span: 7 }, x), expected);
  const stream = new q.Ema({ span: 7 });
  assertSameBits(
    [x.slice(0, 2), x.slice(2, 6), x.slice(6)].flatMap((chunk) => [...stream.pushAll(chunk)]),
    expected,
  );
});

test("a span of 1 gives the series itself", () => {
  const x = Array.from({ length: 50 }, (_, i) => (i % 7 === 3 ? 7e12 : 1 / (i + 1)));
  assertSameBits(computeBothForms("ema", { span: 1 }, x), x);
});

test("log returns are accurate for moves of any size", () => {
  const moves = [1e-15, 1e-9, 1e-3, 0.05, 0.0618, 0.0619, 0.5, 1e6, -1e-9, -0.058, -0.059, -0.75];
  const prices = moves.flatMap((move) => [64, 64 * (1 + move)]);
  const expected = moves.map((move) => Math.log1p(1 + move - 1));
  assertClose(
    computeBothForms("returns", { log: true }, prices).filter((_, i) => i % 2),
    expected,
    { tolerance: 2e-15 },
  );
});

test("the nulls of a sliced Arrow vector are NaN, and its buffers are unchanged", () => {
  const vector = vectorFromArray([1, null, 3, 4, null, 6, 8, 10, 12, null, 14, 16], new Float64());
  const copyBuffers = () => [vector.data[0].values, vector.data[0].nullBitmap].map((buffer) => [...buffer]);
  const before = copyBuffers();
  assertSameBits(q.rollingSum(vector.slice(3, 11), { window: 1 }), [4, NaN, 6, 8, 10, 12, NaN, 14]);
  const means = [NaN, NaN, NaN, 7, 9, 11, NaN, NaN];
  assertSameBits(q.rollingMean(vector.slice(3, 11), { window: 2 }), means);
  assertSameBits(new q.RollingMean({ window: 2 }).pushAll(vector.slice(3, 11)), means);
  assert.equal(copyBuffers(), before);
});

test("nanosecond times stay distinct", () => {
  const times = BigInt64Array.of(1760000000000000001n, 1760000000000000002n, 1760000000000000101n);
  assertSameBits(q.rollingSum([1, 2, 4], { duration: 100, times }), [1, 3, 6]);
  const stream = new q.RollingSum({ duration: 100 });
  stream.pushAll([1, 2], { times: times.subarray(0, 2) });
  assert.is(q.RollingSum.fromJSON(JSON.stringify(stream)).push(4, times[2]), 6);
});

test("growing memory detaches neither results nor streams", () => {
  const earlierResult = q.rollingMean([1, 3, 5], { window: 2 });
  const stream = new q.RollingMean({ window: 2 });
  stream.pushAll([1, 3, 5]);
  // A wide window, since a narrow one goes through a small buffer and grows nothing.
  assert.is(q.rollingMean(new Float64Array(2_000_000).fill(3), { window: 500_000 }).at(-1), 3);
  assertSameBits(earlierResult, [NaN, 2, 4]);
  assert.is(stream.push(9), 7);
});

test.run();
