import * as fc from "fast-check";
import { Booster } from "quantwasm";
import { test } from "../../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../../dist/core/random.js";
import { assertClose, assertSameBits } from "../../support/assert.js";
import {
  computeNonlinearLabel,
  getLeafDepths,
  computeMean,
  trainReference,
  computeRmse,
  toJsonText,
  simulateRows,
} from "./support.js";

const STUMP = { trees: 1, leaves: 2, learningRate: 1, minLeafRows: 1 };
const toColumnMatrix = (values) => Array.from(values, (value) => [value]);
const DERIVATIVES = {
  squared: (score, label) => [score - label, 1],
  logistic(score, label) {
    const p = 1 / (1 + Math.exp(-score));
    return [p - label, p * (1 - p)];
  },
};

test("a stump on four rows matches the hand calculation", () => {
  const booster = Booster.train(toColumnMatrix([1, 2, 3, 4]), [1, 3, 10, 14], STUMP);
  assertClose(booster.predict(toColumnMatrix([0, 2.5, 2.51, 9])), [2, 2, 12, 12]);
  assertClose(booster.importance(), [100]);
});

function assertMatchesReference({ rows, cols, levels, missing, weighted, objective, seed, ...settings }) {
  const random = new Random(seed);
  const drawCell = () => (random.nextUniform() < missing ? NaN : random.nextInteger(levels));
  const X = Array.from({ length: rows }, () => Array.from({ length: cols }, drawCell));
  const y = X.map((row) => ((row[0] || 0) + (row.at(-1) || 0)) / (4 * levels) + random.nextUniform() / 2);
  const weights = weighted ? y.map(() => 1 + random.nextInteger(40) / 8) : undefined;
  const options = { trees: 3, leaves: 6, learningRate: 0.5, baseScore: 0.25, weights, ...settings };
  const booster = Booster.train(X, y, { ...options, objective, maxBins: 1024, minLeafHessian: 0 });
  const absolute = objective === "squared" ? 1e-11 : 1e-5;
  assertClose(booster.predict(X, { raw: true }), trainReference(X, y, DERIVATIVES[objective], options), { absolute });
}

test("trees match an exhaustive search, around every lane, word and pass width", async () => {
  const cases = fc.record({
    rows: fc.constantFrom(1, 2, 7, 63, 64, 65, 129, 500),
    cols: fc.integer({ min: 1, max: 19 }),
    levels: fc.constantFrom(2, 5, 40, 1000),
    missing: fc.constantFrom(0, 0.2),
    weighted: fc.boolean(),
    objective: fc.constantFrom("squared", "squared", "logistic"),
    minLeafRows: fc.constantFrom(1, 9),
    l1: fc.constantFrom(0, 0, 0.3),
    l2: fc.constantFrom(0, 2.5),
    seed: fc.nat(),
  });
  await fc.assert(fc.property(cases, assertMatchesReference), { seed: 1, numRuns: 70, endOnFailure: true });
});

test("trees match an exhaustive search across blocks, chunks and cache lines", () => {
  const common = { missing: 0.1, objective: "squared", minLeafRows: 20, l1: 0, l2: 0, seed: 3 };
  assertMatchesReference({ ...common, rows: 17_000, cols: 2, levels: 1024, weighted: true });
  assertMatchesReference({ ...common, rows: 2500, cols: 3, levels: 255, weighted: false, trees: 25 });
  assertMatchesReference({ ...common, rows: 600, cols: 70, levels: 500, weighted: false });
});

test("the model is the same on every run and at every thread count, and ties go to the earlier feature", () => {
  for (const [rows, maxBins] of [
    [2000, 255],
    [40_000, 1000],
  ]) {
    const X = Array.from({ length: rows }, (_, i) => [0, 1, 2, 0].map((j) => ((i * (j + 3) * 7919) % 1009) / 1009));
    const y = X.map(([a, b, c]) => a - 2 * b * c);
    const variants = [
      { rowSample: 0.7, seed: 7 },
      { weights: X.map(([, b]) => b + 0.1), l1: 0.1, monotone: [0, -1, 0, 0] },
      {
        labels: y.map((label) => Number(label > 0)),
        objective: "logistic",
        validation: { X, y: y.map((_, i) => i % 2) },
      },
    ];
    for (const { labels = y, ...options } of variants) {
      const [first, ...others] = [1, 1, 2, 3].map((threads) => {
        return Booster.train(X, labels, { ...options, trees: rows > 2000 ? 6 : 30, maxBins, threads });
      });
      for (const other of others) assert.equal([toJsonText(other), other.history], [toJsonText(first), first.history]);
      assert.is(first.importance("count")[3], 0);
    }
  }
});

test("every layout of the same numbers gives the same trees", () => {
  const { X: doubles, y } = simulateRows(9000, 3, computeNonlinearLabel, { missing: 0.05 });
  const X = doubles.map((row) => row.map(Math.fround));
  const trainAndPredict = (input) => Booster.train(input, y, { trees: 3 }).predict(X);
  const expected = trainAndPredict(X);
  for (const Type of [Float32Array, Float64Array]) {
    assertSameBits(trainAndPredict({ data: Type.from(X.flat()), rows: 9000, cols: 3 }), expected);
    assertSameBits(
      trainAndPredict(Object.fromEntries(["a", "b", "c"].map((name, j) => [name, Type.from(X, (r) => r[j])]))),
      expected,
    );
  }
});

test("extreme and adjacent values each get a bin, and the saved thresholds route them as training did", () => {
  const adjacent = [1, 1 + Number.EPSILON, 1760000000000, 1760000000001];
  const extreme = [-Infinity, -Number.MAX_VALUE, -5e-324, 0, 5e-324, Number.MAX_VALUE, Infinity, NaN];
  for (const values of [adjacent, extreme, [...adjacent, ...extreme], [Infinity, NaN], [-Infinity, NaN], [7, NaN]]) {
    const y = values.map((_, i) => (i * 7) % 13);
    const booster = Booster.fromJSON(toJsonText(Booster.train(toColumnMatrix(values), y, { ...STUMP, leaves: 31 })));
    assertClose(booster.predict(toColumnMatrix(values)), y, { absolute: 1e-12 });
  }
});

test("bins have about equal frequency, apart from one very frequent value", () => {
  const x = Array.from({ length: 4000 }, (_, i) => (i % 2 ? 0 : (i - 1999) ** 3));
  const y = x.map(Math.cbrt);
  const [{ leafCover }] = Booster.train(toColumnMatrix(x), y, { ...STUMP, leaves: 64, maxBins: 21 }).forest.trees;
  assertClose(leafCover.toSorted(), [...Array(20).fill(100), 2000], { tolerance: 0.05 });
});

test("without missing values in training, NaN goes to the larger child", () => {
  assertClose(Booster.train(toColumnMatrix([1, 2, 3]), [5, 5, 8], STUMP).predict([[NaN]]), [5]);
  assertClose(Booster.train(toColumnMatrix([1, 2, 3]), [5, 8, 8], STUMP).predict([[NaN]]), [8]);
});

test("constant labels and constant columns give a constant", () => {
  const { X, y } = simulateRows(300, 3, computeNonlinearLabel);
  for (const objective of ["squared", "absolute", "huber"]) {
    assertSameBits(Booster.train(X, Array(300).fill(0.1), { objective }).predict(X), Array(300).fill(0.1));
  }
  assertClose(Booster.train(Array(300).fill([1, NaN]), y).predict([[0, 0]]), [computeMean(y)]);
});

test("very large penalties leave only the base score", () => {
  const { X, y } = simulateRows(300, 3, computeNonlinearLabel);
  for (const name of ["l1", "l2", "minLeafHessian"]) {
    assertClose(Booster.train(X, y, { [name]: 1e300, trees: 3 }).predict([X[0]]), [computeMean(y)], { label: name });
  }
});

test("rescaling the labels or the weights rescales only the predictions", () => {
  const { X, y } = simulateRows(3000, 3, computeNonlinearLabel);
  const weights = X.map(([a]) => 1 + Math.round(a * a));
  for (const objective of ["squared", "absolute", "huber", "quantile"]) {
    const trainAndPredict = (labels, w) =>
      Booster.train(X, labels, { objective, weights: w, trees: 10, leaves: 7 }).predict(X);
    const expected = trainAndPredict(y, weights);
    for (const scale of [2 ** -400, 2 ** 400]) {
      assertSameBits(
        trainAndPredict(
          y.map((label) => label * scale),
          weights,
        ).map((p) => p / scale),
        expected,
        objective,
      );
      assertSameBits(
        trainAndPredict(
          y,
          weights.map((w) => w * scale),
        ),
        expected,
        objective,
      );
    }
    assertClose(
      trainAndPredict(
        y.map((label) => label * 1e-9),
        weights,
      ).map((p) => p * 1e9),
      expected,
      { absolute: 1e-8 },
    );
  }
});

test("an outlier in the labels leaves the other rows fitted", () => {
  const { X, y } = simulateRows(20_000, 3, computeNonlinearLabel);
  const options = { minLeafRows: 1, learningRate: 0.5, trees: 80 };
  const clean = computeRmse(Booster.train(X, y, options).predict(X), y);
  for (const outlier of [1e6, 1e12]) {
    const flagged = X.map((row) => [...row, 0]);
    const booster = Booster.train([...flagged, [0, 0, 0, 1]], [...y, outlier], options);
    assertClose(computeRmse(booster.predict(flagged), y), clean, { tolerance: 0.05 });
  }
});

test("an outlier in the weights leaves the other rows fitted", () => {
  const { X, y } = simulateRows(1000, 3, computeNonlinearLabel);
  for (const objective of ["squared", "absolute", "huber", "logistic"]) {
    const labels = objective === "logistic" ? y.map((label) => Number(label > 0.7)) : y;
    const computeError = (weights) => computeRmse(Booster.train(X, labels, { objective, weights }).predict(X), labels);
    for (const heavy of [1e6, 1e12]) {
      assert.ok(
        computeError(y.map((_, i) => (i === 5 ? heavy : 1))) < 0.1 + 1.3 * computeError(),
        `${objective}, ${heavy}`,
      );
    }
  }
});

test("weights act as repeating or dropping rows", () => {
  const { X: values, y } = simulateRows(400, 3, computeNonlinearLabel);
  const X = values.map((row) => row.map(Math.round));
  const weights = y.map((_, i) => i % 4);
  const repeatByWeight = (list) => list.flatMap((item, i) => Array(weights[i]).fill(item));
  for (const objective of ["squared", "absolute", "huber"]) {
    const options = { objective, trees: 3, leaves: 4, minLeafRows: 1 };
    const corrupted = y.map((label, i) => (weights[i] ? label : 1e200));
    const expected = Booster.train(repeatByWeight(X), repeatByWeight(y), options).predict(repeatByWeight(X));
    assertClose(Booster.train(X, corrupted, { ...options, weights }).predict(repeatByWeight(X)), expected, {
      absolute: 1e-7,
    });
  }
});

test("trees respect minLeafRows, minLeafHessian, maxDepth and leaves", () => {
  const { X, y } = simulateRows(3000, 3, computeNonlinearLabel);
  const trainTrees = (options, labels = y) => Booster.train(X, labels, { trees: 5, ...options }).forest.trees;
  const getMinLeafRows = (forest) => Math.min(...forest.flatMap((tree) => [...tree.leafCover]));
  const weights = X.map(([a]) => Math.exp(3 * a));
  assert.is(
    getMinLeafRows(
      trainTrees(
        { minLeafRows: 50, minLeafHessian: 0, weights, objective: "logistic" },
        y.map((v) => Number(v > 1)),
      ),
    ),
    50,
  );
  assert.is(getMinLeafRows(trainTrees({ minLeafRows: 1, minLeafHessian: 25, weights: y.map(() => 0.5) })), 50);
  assert.is(Math.max(...trainTrees({ maxDepth: 3 }).flatMap((tree) => getLeafDepths(tree))), 3);
  assert.equal(
    getLeafDepths(trainTrees({ growth: "depth", leaves: 16, minLeafRows: 1, maxBins: 16 })[0]),
    Array(16).fill(4),
  );
  assert.is(trainTrees({ leaves: 600, minLeafRows: 1 })[0].leafValue.length, 600);
});

test("sampling uses the requested fractions, depends on the seed and still scores every row", () => {
  const { X, y } = simulateRows(8000, 10, computeNonlinearLabel);
  const options = { rowSample: 0.3, columnSample: 0.4 };
  const booster = Booster.train(X, y, { ...options, trees: 150 });
  for (const { feature, leafCover } of booster.forest.trees) {
    assert.ok(new Set(feature).size <= 4);
    assertClose(computeMean(leafCover) * leafCover.length, 2400, { tolerance: 0.08 });
  }
  assert.ok(computeRmse(booster.predict(X), y) < 0.6);
  assert.is.not(...[1, 2].map((seed) => toJsonText(Booster.train(X, y, { ...options, trees: 2, seed }))));
});

test("monotone constraints hold everywhere, for every kind of leaf", () => {
  const { X, y } = simulateRows(3000, 3, ([a, b, c]) => a + Math.sin(4 * a) - b * (1 + c), { missing: 0.05 });
  const steps = Array.from({ length: 60 }, (_, i) => i / 10 - 3);
  for (const objective of ["squared", "absolute"]) {
    const booster = Booster.train(X, y, { objective, trees: 30, monotone: [1, -1, 0] });
    for (const [a, b, c] of X.slice(0, 40)) {
      const rising = booster.predict(steps.map((x) => [x, b, c]));
      const falling = booster.predict(steps.map((x) => [a, x, c]));
      assert.ok(rising.every((p, i) => !(p < rising[i - 1])) && falling.every((p, i) => !(p > falling[i - 1])));
      assert.ok(rising[59] > rising[0] + 1);
    }
  }
});

test("one categorical split separates any set of categories, with missing as one of them", () => {
  const codes = [0, 3, 4, 17, 900, 2 ** 31 - 1, NaN];
  for (const chosen of [[3, 900], [0, 17, NaN], [NaN], [0, 3, 4, 17, 900]]) {
    const venue = Array.from({ length: 700 }, (_, i) => codes[i % 7]);
    const y = venue.map((code) => Number(chosen.includes(code)));
    const booster = Booster.fromJSON(toJsonText(Booster.train({ venue }, y, { ...STUMP, categorical: ["venue"] })));
    assertClose(booster.predict({ venue }), y, { absolute: 1e-12 });
  }
});

test("infrequent categories are routed like unseen ones, in training and in prediction", () => {
  const { X, y } = simulateRows(4000, 2, ([a, b]) => (Math.round(30 * Math.abs(a)) % 3) + b, { missing: 0.05 });
  for (const row of X) row[0] = Math.round(30 * Math.abs(row[0]));
  const booster = Booster.train(X, y, { trees: 20, maxBins: 32, categorical: [0], validation: { X, y } });
  assertClose(booster.history.values[0].at(-1), computeRmse(booster.predict(X), y));
  assert.is(booster.predictRow([85, 0]), booster.predictRow([5000, 0]));
});

test.run();
