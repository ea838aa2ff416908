import * as fc from "fast-check";
import { auc, correlation, logLoss, qlike, rmse, rmspe } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { log } from "../../dist/core/math.js";
import { Random } from "../../dist/core/random.js";
import { estimateCorrelation } from "../../dist/metrics/interval.js";
import { assertClose, assertThrows } from "../support/assert.js";

const rows = fc.array(fc.tuple(fc.integer({ min: 1, max: 9 }), fc.nat(1), fc.nat(3)), { minLength: 1, maxLength: 40 });
const toColumns = (list) => [list.map(([p]) => p / 10), list.map(([, y]) => y), list.map(([, , w]) => w)];

test("the metrics match hand-computed values", () => {
  assertClose(correlation([1, 2, 3], [1, 3, 2]), 0.5);
  assertClose(rmse([1, 2], [4, 6]), Math.sqrt(12.5));
  assertClose(rmspe([1, 6], [2, 4]), 0.5);
  assertClose(logLoss([0.8, 0.4], [1, 0]), -(Math.log(0.8) + Math.log(0.6)) / 2);
});

test("correlation is 0 against a constant, ignores an offset and skips missing labels", () => {
  assert.is(correlation([0.1, 0.1, 0.1], [1, 3, 2], [0.3, 0.7, 1.1]), 0);
  assertClose(correlation([1e12 + 1, 1e12 + 2, 1e12 + 3, NaN], [1e-9, 3e-9, 2e-9, NaN]), 0.5);
  assertClose(correlation([1, NaN, 3], [1, 3, 2]), NaN);
  assertThrows(() => correlation([1, 2], [1]), "LENGTH_MISMATCH", /labels has 1 values/);
});

test("a weight counts like that many copies of the row", async () => {
  const property = fc.property(rows, (list) => {
    fc.pre(list.some((row) => row[2]));
    const [p, y] = toColumns(list.flatMap((row) => Array(row[2]).fill(row)));
    for (const metric of [correlation, rmse, logLoss, auc]) {
      assertClose(metric(...toColumns(list)), metric(p, y), { absolute: 1e-12, label: metric.name });
    }
  });
  await fc.assert(property, { seed: 1 });
});

test("each metric matches a plain loop, at lengths around the lanes and the chunk", () => {
  const losses = new Map([
    [rmse, [(p, y) => (p - y) ** 2, Math.sqrt]],
    [rmspe, [(p, y) => (p / y - 1) ** 2, Math.sqrt]],
    [qlike, [(p, y) => (y / p) ** 2 - 2 * Math.log(y / p) - 1, Number]],
    [logLoss, [(p, y) => -y * Math.log(p) - (1 - y) * Math.log(1 - p), Number]],
  ]);
  const random = new Random(5);
  const createColumn = (length, nanIndex) =>
    Array.from({ length }, (_, i) => (i % 7 === nanIndex ? NaN : random.nextUniform()));
  for (const length of [2, 3, 4, 1023, 1024, 1025, 2049]) {
    const p = Float32Array.from(createColumn(length));
    const y = createColumn(length, 5);
    for (const w of [undefined, createColumn(length, 4).map((weight) => weight || 0)]) {
      const scored = [...y.keys()].filter((i) => y[i] > 0);
      const sumTerms = (term) => scored.reduce((sum, i) => sum + (w?.[i] ?? 1) * term(p[i], y[i]), 0);
      const computeMean = (term) => sumTerms(term) / sumTerms(() => 1);
      for (const [metric, [loss, transformMean]] of losses) {
        assertClose(metric(p, y, w), transformMean(computeMean(loss)), { label: `${metric.name} of ${length}` });
      }
      const [p0, y0] = [computeMean((a) => a), computeMean((_, b) => b)];
      const deviationProduct = Math.sqrt(computeMean((a) => (a - p0) ** 2) * computeMean((_, b) => (b - y0) ** 2));
      assertClose(correlation(p, y, w), computeMean((a, b) => (a - p0) * (b - y0)) / deviationProduct, {
        absolute: 1e-13,
      });
    }
  }
});

test("log loss takes binary and fractional labels in one call", () => {
  const p = [0.9, 0.2, 0.6, 0.3, 0.7, 0.4, 0.8];
  const y = [1, 0, 1, 0.25, 0.5, 0, 0];
  const losses = p.map((probability, i) => -y[i] * Math.log(probability) - (1 - y[i]) * Math.log(1 - probability));
  assertClose(logLoss(p, y), losses.reduce((sum, loss) => sum + loss) / p.length);
});

test("a call neither modifies its arrays nor affects the next call", () => {
  const long = Object.freeze(Array.from({ length: 50 }, (_, i) => 1000 + i));
  assert.is(rmse(long, long, long), 0);
  assert.is(rmse([3, 3, 3], [1, 5, 1], [1, 1, 1]), 2);
  assert.is(rmse([3, 3, 3], [1, undefined, 5]), 2);
  assert.throws(() => rmse([3, "3"], [1, 5]), /predictions\[1\] must be a number/);
});

test("a NaN prediction makes a score NaN unless its row is skipped, and a zero volatility has infinite QLIKE", () => {
  for (const metric of [rmse, rmspe, qlike, logLoss, auc]) {
    assertClose(metric([0.5, NaN, 0.2], [1, 1, 0]), NaN, { label: metric.name });
    assert.is(metric([0.5, NaN, NaN, 0.2], [1, 1, NaN, 0], [1, 0, 1, 1]), metric([0.5, 0.2], [1, 0]), metric.name);
  }
  assert.equal([qlike([0], [1]), qlike([1], [0])], [Infinity, Infinity]);
  assertClose(logLoss([0, 1], [1, 1]), -Math.log(Number.EPSILON) / 2);
});

test("invalid weights and inputs with nothing to score are errors", () => {
  for (const metric of [correlation, rmse, rmspe, qlike, logLoss, auc]) {
    for (const weight of [-0.1, -2, -Infinity, NaN, Infinity]) {
      const error = assertThrows(() => metric([0.2, 0.7], [0, 1], [2, weight]), "INVALID_VALUE", /weights\[1\]/);
      assert.equal([error.details.argument, error.details.row], ["weights", 1]);
    }
    assertThrows(() => metric([], []), "INSUFFICIENT_DATA", metric.name);
    assertThrows(() => metric([0.2, 0.7], [NaN, 1], [1, 0]), "INSUFFICIENT_DATA", metric.name);
  }
  assert.is(rmse([1, 3], [0, NaN], [2, NaN]), 1);
});

test("probabilities out of range and swapped arguments are errors", () => {
  for (const value of [2, -1e-9, Infinity]) {
    assertThrows(() => logLoss([value, 0.5], [1, 0]), "INVALID_VALUE", /predictions\[0\].*from 0 to 1/);
    for (const metric of [logLoss, auc])
      assertThrows(() => metric([0.5, 0.5], [1, value]), "INVALID_VALUE", /labels\[1\]/);
  }
  for (const metric of [logLoss, auc]) {
    assertThrows(
      () => metric([1, 0, 1], [0.9, 0.2, 0.6]),
      "INVALID_VALUE",
      /labels\[0\] is 0.9.*\(predictions, labels\)/,
    );
  }
  assert.is(auc([-3, 7], [false, true]), 1);
});

test("rmse and correlation neither overflow nor underflow", () => {
  for (const scale of [1e300, 1e160, 1e-170, 1e-300]) {
    const applyScale = (values) => values.map((value) => value * scale);
    assertClose(rmse(applyScale([1, 2, 9]), applyScale([4, 6, NaN])), scale * Math.sqrt(12.5));
    assertClose(correlation(applyScale([1, 2, 3]), [1, 3, 2]), 0.5);
    assertClose(correlation([1, 2, 3, 9], applyScale([1, 3, 2, 5]), [1, 1, 1, 0]), 0.5);
  }
  assert.is(rmse([Infinity, 1], [1, 1]), Infinity);
});

test("AUC is the fraction of correctly ordered pairs", async () => {
  const property = fc.property(rows, (list) => {
    const [p, y] = toColumns(list);
    const pairs = p.flatMap((a, i) => (y[i] ? p.filter((_, j) => !y[j]).map((b) => (Math.sign(a - b) + 1) / 2) : []));
    assertClose(auc(p, y), pairs.reduce((sum, pair) => sum + pair, 0) / pairs.length);
  });
  await fc.assert(property, { seed: 2 });
});

test("the portable logarithm agrees with Math.log", async () => {
  const assertLogMatches = (x) => assertClose(log(x), Math.log(x), { tolerance: 1e-15 });
  await fc.assert(fc.property(fc.oneof(fc.double(), fc.double({ min: 0.5, max: 2 })), assertLogMatches), {
    seed: 3,
    numRuns: 2000,
  });
});

test("the interval covers zero about 95% of the time on unrelated, autocorrelated series", () => {
  const random = new Random(4);
  const simulateAutoregression = (length, level = 0) =>
    Float64Array.from({ length }, () => (level = 0.9 * level + random.nextNormal()));
  const edges = Array.from({ length: 11 }, (_, k) => k * 100);
  let covered = 0;
  for (let trial = 0; trial < 200; trial++) {
    const { low, high } = estimateCorrelation(
      simulateAutoregression(1000),
      simulateAutoregression(1000),
      undefined,
      edges,
    );
    covered += low < 0 && high > 0;
  }
  assert.ok(covered >= 180 && covered <= 198, `${covered} of 200`);
});

test.run();
