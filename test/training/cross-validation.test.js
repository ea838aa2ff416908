import { tableFromArrays } from "apache-arrow";
import * as fc from "fast-check";
import { Booster, correlation, createKFoldSplits, crossValidate, logLoss, lstsq, Network } from "quantwasm";
import { ReturnsModel, rmse, searchGrid, walkForward } from "quantwasm";
import * as assert from "uvu/assert";
import { createRandomProblem, transposeMatrix } from "../linalg/support.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";

const { X, y, weights } = createRandomProblem(203, 2);
const folds = createKFoldSplits(y.length, { folds: 3 });
const pickRows = (values, rows) => Array.from(rows, (row) => values[row]);
const createRange = (length, start = 0) => Array.from({ length }, (_, i) => start + i);
const listRows = (splits) => splits.map(({ train, test }) => [[...train], [...test]]);
const fitLinear = (X, y, { weights }) => lstsq(X, y, { intercept: true, weights });

test("k-fold splits are consecutive blocks, the longer first, purged by `gap`", () => {
  assert.equal(listRows(createKFoldSplits(7, { folds: 3, gap: 1 })), [
    [
      [4, 5, 6],
      [0, 1, 2],
    ],
    [
      [0, 1, 6],
      [3, 4],
    ],
    [
      [0, 1, 2, 3],
      [5, 6],
    ],
  ]);
  assertThrows(() => createKFoldSplits(3), "INSUFFICIENT_DATA", /Fold 4 has no rows to test/);
  assertThrows(() => createKFoldSplits([1, 2]), "INVALID_ARGUMENT", /rowCount/);
  assertThrows(() => createKFoldSplits(9, { shuffle: true, gap: 1 }), "INVALID_OPTION", /gap/);
  assertThrows(() => createKFoldSplits(9, { seed: 1 }), "INVALID_OPTION", /shuffle/);
  assertThrows(() => createKFoldSplits(1e9), "LIMIT_EXCEEDED");
});

test("k-fold splits test each row once, and train on the others", async () => {
  const sortRows = (rows) => rows.toSorted((a, b) => a - b);
  const property = fc.property(
    fc.integer({ min: 9, max: 60 }),
    fc.integer({ min: 2, max: 9 }),
    fc.boolean(),
    (rowCount, folds, shuffle) => {
      const splits = listRows(createKFoldSplits(rowCount, { folds, shuffle }));
      assert.equal(sortRows(splits.flatMap(([, test]) => test)), createRange(rowCount));
      for (const split of splits) assert.equal(sortRows(split.flat()), createRange(rowCount));
    },
  );
  await fc.assert(property, { seed: 1 });
  const shuffleRows = (seed) => listRows(createKFoldSplits(50, { shuffle: true, seed }));
  assert.equal(shuffleRows(2), shuffleRows(2));
  assert.not.equal(shuffleRows(2), shuffleRows(3));
});

test("sliding folds train on the last `trainWindow` times that remain after purging", () => {
  const times = createRange(24).map((row) => row >> 1);
  for (const purging of [{ horizon: 2 }, { labelEnds: times.map((time) => time + 2) }]) {
    assert.equal(listRows(walkForward(times, { ...purging, folds: 2, trainWindow: 3 })), [
      [createRange(6, 2), createRange(6, 12)],
      [createRange(6, 8), createRange(6, 18)],
    ]);
    assert.equal(walkForward(times, { ...purging, trainWindow: 99 }), walkForward(times, purging));
  }
});

test("crossValidate equals a loop over the folds, with weights and in every layout", () => {
  const expected = folds.map(({ train, test }) =>
    fitLinear(pickRows(X, train), pickRows(y, train), { weights: pickRows(weights, train) }).predict(pickRows(X, test)),
  );
  const pooled = expected.flatMap((values) => [...values]);
  const [a, b] = transposeMatrix(X);
  const layouts = [X, X.map(([a, b]) => ({ a, b })), { a, b: Float64Array.from(b) }, tableFromArrays({ a, b })];
  for (const input of [...layouts, { data: X.flat(), rows: y.length, cols: 2 }]) {
    const { score, foldScores, predictions } = crossValidate(input, y, {
      folds,
      weights,
      fit: fitLinear,
      metric: rmse,
    });
    assertClose(predictions, pooled, { absolute: 1e-12 });
    assertClose(score, rmse(pooled, y, weights));
    assertClose(
      foldScores,
      folds.map(({ test }, k) => rmse(expected[k], pickRows(y, test), pickRows(weights, test))),
    );
  }
});

test("a row's prediction does not depend on its label, and a NaN label is predicted but not fitted", () => {
  const options = { folds: walkForward(createRange(203), { horizon: 1 }), fit: fitLinear, metric: correlation };
  const labels = y.with(3, NaN);
  const { predictions } = crossValidate(X, labels, options);
  assert.equal(
    [...predictions].map(Number.isNaN),
    createRange(203).map((row) => row < 101),
  );
  assertSameBits(crossValidate(X, labels.with(202, NaN).with(201, 1e6), options).predictions, predictions);
});

test("several classes, several outputs and text categories are cross-validated", () => {
  const sector = y.map((_, row) => ["a", "b", "c"][row % 3]);
  const classes = y.map((_, row) => row % 3);
  const shuffled = createKFoldSplits(y.length, { shuffle: true });
  const fitClasses = (X, y) => Booster.train(X, y, { objective: "multiclass", trees: 30 });
  const result = crossValidate(tableFromArrays({ sector }), classes, {
    folds: shuffled,
    fit: fitClasses,
    metric: logLoss,
  });
  assertClose(result.score, logLoss(result.predictions, classes));
  assert.ok(result.score < 0.1, `log loss is ${result.score}`);

  const fitNetwork = (X, y) => Network.train(X, y, { hidden: [4], epochs: 2 });
  const { score, predictions } = crossValidate(X, X, { folds: shuffled, weights, fit: fitNetwork, metric: rmse });
  assertClose(
    score,
    rmse(
      predictions,
      X.flat(),
      weights.flatMap((weight) => [weight, weight]),
    ),
  );
});

test("folds that leak, and a fit that gives no usable model, are errors", () => {
  const createCall = (options) => () => crossValidate(X, y, { folds, fit: fitLinear, metric: rmse, ...options });
  assertThrows(createCall({ folds: [{ train: [0, 1], test: [1] }] }), "INVALID_OPTION", /trains and tests on row 1/);
  assertThrows(createCall({ folds: [folds[0], folds[0]] }), "INVALID_OPTION", /fold 2 tests row 0, as fold 1/);
  assertThrows(createCall({ folds: [{ train: [0], test: [203] }] }), "INVALID_OPTION", /index 203/);
  assertThrows(createCall({ folds: 5 }), "INVALID_OPTION", /list of \{ train, test \}/);
  assertThrows(createCall({ metric: undefined }), "MISSING_OPTION", /metric/);
  assertThrows(createCall({ metric: () => "1" }), "INVALID_OPTION", /must return a number/);
  assertThrows(createCall({ fit: async () => 1 }), "INVALID_OPTION", /fold 1: fit must synchronously return a model/);
  assertThrows(createCall({ fit: () => ({ predict: () => [1] }) }), "LENGTH_MISMATCH", /predict has 1 values/);
  assertThrows(() => crossValidate(X, [1], { folds, fit: fitLinear, metric: rmse }), "LENGTH_MISMATCH");
});

test("searchGrid ranks by the cross-validated score, and trains the winner on all rows", () => {
  const searches = [
    { kind: Booster, grid: { leaves: [2, 4], learningRate: [0.01, 0.3] }, options: { trees: 10, leaves: 31 } },
    { kind: Network, grid: { hidden: [[2], [8, 4]], learningRate: [1e-5, 0.02] }, options: { epochs: 3 } },
  ];
  for (const { kind, grid, options } of searches) {
    for (const metric of [rmse, correlation]) {
      const { model, ranking } = searchGrid(kind, X, y, { grid, options, folds, metric, weights });
      const createFit =
        (candidate) =>
        (X, y, { weights }) =>
          kind.train(X, y, { ...options, ...candidate, weights });
      assert.is(ranking.length, 4);
      ranking.forEach(({ options: candidate, ...scores }, k) => {
        const { score, foldScores } = crossValidate(X, y, { folds, metric, weights, fit: createFit(candidate) });
        assert.equal(scores, { score, foldScores });
        if (k) assert.ok(metric === rmse ? ranking[k - 1].score <= score : ranking[k - 1].score >= score);
      });
      assertSameBits(model.predict(X), createFit(ranking[0].options)(X, y, { weights }).predict(X));
    }
  }
});

test("searchGrid validates every candidate before it fits, and needs a custom metric's direction", () => {
  const grid = { trees: [1, 20] };
  const createCall = (options) => () => searchGrid(Booster, X, y, { grid, folds, metric: rmse, ...options });
  const metric = (predictions, labels) => rmse(predictions, labels);
  assertThrows(createCall({ metric }), "MISSING_OPTION", /lowerIsBetter/);
  assert.equal(createCall({ metric, lowerIsBetter: false })().ranking[0].options, { trees: 1 });
  assertThrows(createCall({ metric: () => NaN, lowerIsBetter: true }), "INSUFFICIENT_DATA", /No candidate/);
  const options = { onProgress: () => assert.unreachable("a fit started") };
  assertThrows(createCall({ grid: { leaves: [4, 1] }, options }), "INVALID_OPTION", /The grid gives leaves=1/);
  assertThrows(createCall({ grid: { leafs: [4] } }), "UNKNOWN_OPTION", /"leaves"/);
  assertThrows(createCall({ options: { weights } }), "INVALID_OPTION", /beside folds/);
  assertThrows(() => searchGrid(ReturnsModel, X, y, {}), "INVALID_ARGUMENT", /searchSettings/);
});

test.run();
