import { Booster } from "quantwasm";
import { test } from "../../support/uvu.js";
import * as assert from "uvu/assert";
import { runWithBinnedRows } from "../../../dist/boosting/training/index.js";
import { toMatrix } from "../../../dist/data/matrix.js";
import { auc, correlation, logLoss, rmse, rmspe } from "../../../dist/metrics/index.js";
import { assertClose, assertThrows, assertSameBits } from "../../support/assert.js";
import { computeNonlinearLabel, computeMean, toJsonText, simulateRows } from "./support.js";

const [{ X, y }, holdout] = [1, 2].map((seed) => simulateRows(1500, 3, computeNonlinearLabel, { seed, missing: 0.05 }));
const toNamedColumns = (rows) =>
  Object.fromEntries(["a", "b", "c"].map((name, j) => [name, rows.map((row) => row[j])]));
const toClasses = (labels, count) => labels.map((label) => Math.min(count - 1, Math.floor(Math.abs(label))));

test("each recorded metric is that of the model's own predictions", () => {
  const weights = holdout.y.map((_, i) => i % 3);
  const createWeightedMetric = (loss) => (p, labels) =>
    computeMean(labels.map((label, i) => weights[i] * loss(p, label, i)));
  const computePinball = (error, level) => Math.max(error * level, error * (level - 1));
  const cases = [
    [{}, rmse],
    [{ metric: "rmspe" }, rmspe],
    [{ metric: "correlation" }, correlation],
    [{ objective: "absolute" }, createWeightedMetric((p, label, i) => Math.abs(p[i] - label))],
    [
      { objective: "quantile", quantiles: [0.4, 0.5] },
      createWeightedMetric(
        (p, label, i) => (computePinball(label - p[2 * i], 0.4) + computePinball(label - p[2 * i + 1], 0.5)) / 2,
      ),
    ],
    [{ objective: "logistic" }, logLoss, 2],
    [{ objective: "logistic", metric: "auc" }, auc, 2],
    [{ objective: "multiclass" }, createWeightedMetric((p, label, i) => -Math.log(p[3 * i + label])), 3],
  ];
  for (const [options, metric, count] of cases) {
    const [labels, holdoutLabels] = [y, holdout.y].map((values) => (count ? toClasses(values, count) : values));
    const validation = [
      { X: holdout.X, y: holdoutLabels, weights },
      { X, y: labels },
    ];
    const booster = Booster.train(X, labels, Object.assign({ trees: 8, validation }, options));
    assert.equal(
      booster.history.values.map((values) => values.length),
      [8, 8],
    );
    assertClose(booster.history.values[0][7], metric(booster.predict(holdout.X), holdoutLabels, weights));
  }
});

test("early stopping keeps the best round, and validation rows change no tree", () => {
  for (const [metric, best] of [
    ["rmse", Math.min],
    ["correlation", Math.max],
  ]) {
    const booster = Booster.train(X, y, { learningRate: 0.5, validation: holdout, metric, earlyStopping: 5 });
    const {
      values: [values],
      bestRound,
    } = booster.history;
    assert.is(values.length, bestRound + 5);
    assert.is(values[bestRound - 1], best(...values));
    assert.is(toJsonText(booster), toJsonText(Booster.train(X, y, { learningRate: 0.5, trees: bestRound })));
  }
});

test("onProgress can stop training, train another model meanwhile, or throw", () => {
  const expected = toJsonText(Booster.train(X, y, { trees: 3 }));
  const onProgress = ({ round, rounds }) =>
    Booster.train(holdout.X, holdout.y, { trees: 1 }) && rounds === 100 && round < 3;
  assert.is(toJsonText(Booster.train(X, y, { onProgress })), expected);
  assert.throws(() => Booster.train(X, y, { onProgress: () => JSON.parse("mine") }), /mine/);
  assert.is(toJsonText(Booster.train(X, y, { trees: 3 })), expected);
});

test("continued training equals uninterrupted training, and matches columns by name", () => {
  for (const [objective, labels] of [
    ["squared", y],
    ["multiclass", toClasses(y, 3)],
  ]) {
    const from = Booster.train(toNamedColumns(X), labels, { objective, trees: 4 });
    const before = toJsonText(from);
    const { a, b, c } = toNamedColumns(X);
    const continued = Booster.train({ c, b, a }, labels, { objective, trees: 4, from });
    assertClose(continued.predict(X), Booster.train(X, labels, { objective, trees: 8 }).predict(X), {
      absolute: 1e-10,
    });
    assert.is(toJsonText(from), before);
  }
});

test("continued training keeps a model's categorical columns, and adopts the names of X", () => {
  const coded = X.map(([a, b], i) => [a, b, i % 9]);
  const labels = y.map((label, i) => label + ((i % 9) % 2));
  const from = Booster.train(coded, labels, { trees: 3, categorical: [2] });
  const { a, b, c } = toNamedColumns(coded);
  const booster = Booster.train({ a, b, c }, labels, { trees: 3, from, validation: { X: { c, b, a }, y: labels } });
  const expected = Booster.train(coded, labels, { trees: 6, categorical: [2] }).predict(coded);
  assertClose(booster.predict({ b, c, a }), expected, { absolute: 1e-10 });
  assertClose(booster.history.values[0][2], rmse(expected, labels));
});

test("fits that share bins equal separate fits, and a NaN label excludes its row", () => {
  const sparseLabels = Float32Array.from(y, (label, i) => (i % 5 ? label : NaN));
  const [first, partial, again] = runWithBinnedRows(toMatrix(X, "X"), { maxBins: 512 }, (fit) =>
    [y, sparseLabels, y].map((labels) => new Booster(fit(labels, { trees: 5 }).forest).predict(X)),
  );
  const options = { trees: 5, maxBins: 512 };
  assertSameBits(first, Booster.train(X, y, options).predict(X));
  assertSameBits(again, first);
  const weights = sparseLabels.map((label) => (Number.isNaN(label) ? 0 : 1));
  assertClose(partial, Booster.train(X, Float32Array.from(y), { ...options, weights }).predict(X), { absolute: 1e-10 });
});

test("row reordering in a large fit does not change the model", () => {
  const rows = 270_001;
  const createSawtooth = (step) => Float32Array.from({ length: rows }, (_, i) => (i * step) % 1);
  const columns = Object.fromEntries(
    [2, 3, 5, 6, 7, 10, 11, 13, 14].map((n) => [`x${n}`, createSawtooth(Math.sqrt(n))]),
  );
  const labels = columns.x2.map((a, i) => Math.floor(a + columns.x3[i] + columns.x14[i]));
  const cases = [
    [255, { trees: 15, leaves: 8, weights: columns.x5 }],
    [300, { trees: 7, leaves: 8, objective: "multiclass" }],
  ];
  for (const [maxBins, options] of cases) {
    const { forest } = runWithBinnedRows(toMatrix(columns, "X"), { maxBins }, (fit) => fit(labels, options));
    assert.is(
      toJsonText(Booster.train(columns, labels, { ...options, maxBins, threads: 2 })),
      toJsonText(new Booster(forest)),
    );
  }
});

test("row reordering does not change the model when rows span several cache lines", () => {
  const rows = 24_001;
  const cols = 90;
  const matrix = { data: Float32Array.from({ length: rows * cols }, (_, i) => Math.sin(i * i)), rows, cols };
  const labels = Array.from({ length: rows }, (_, i) => matrix.data[i * cols] + matrix.data[(i + 1) * cols - 1]);
  const options = { trees: 15, leaves: 6 };
  const { forest } = runWithBinnedRows(toMatrix(matrix, "X"), { maxBins: 300 }, (fit) => fit(labels, options));
  assert.is(
    toJsonText(Booster.train(matrix, labels, { ...options, maxBins: 300, threads: 2 })),
    toJsonText(new Booster(forest)),
  );
});

test("invalid options and data are rejected with their cause, and training still works afterwards", () => {
  const from = Booster.train(X, y, { trees: 1 });
  const cases = [
    [{ learningrate: 1 }, /Did you mean "learningRate"/, "UNKNOWN_OPTION"],
    [{ maxBins: 2000 }, /maxBins must be an integer from 2 to 1024/],
    [{ objective: "l2" }, /objective must be one of squared/],
    [{ objective: "logistic" }, /y\[\d+\] is .*from 0 to 1/, "INVALID_VALUE"],
    [{ objective: "multiclass" }, /classes must be integers/, "INVALID_VALUE"],
    [{ objective: "quantile", quantiles: [0.9, 0.1] }, /ascending/],
    [{ quantiles: [0.5] }, /needs objective "quantile"/],
    [{ objective: () => ({ gradient: y.with(4, NaN) }) }, /gradient of NaN for row 4/],
    [{ objective: () => ({ gradient: y, hessian: y.map(() => -1) }) }, /hessian of -1/],
    [{ objective: () => y }, /must return \{ gradient, hessian \}/],
    [{ weights: y.map(() => -1) }, /weights\[0\] is -1/, "INVALID_VALUE"],
    [{ weights: y.map(() => 0) }, /no row with a label and a weight/, "INSUFFICIENT_DATA"],
    [{ weights: [1] }, /weights has 1 values/, "LENGTH_MISMATCH"],
    [{ categorical: [0] }, /Categorical column 0 holds/, "INVALID_VALUE"],
    [{ categorical: ["a"] }, /have no names/],
    [{ monotone: [1] }, /monotone has 1 values for 3 columns/],
    [{ monotone: [2, 0, 0] }, /must be -1, 0 or 1/],
    [{ earlyStopping: 3 }, /earlyStopping needs a validation set/],
    [{ metric: "mae" }, /metric needs a validation set/],
    [{ metric: "mae", validation: [] }, /metric needs a validation set/],
    [{ validation: { X: [[1]], y: [1] } }, /validation.X has 1 columns/, "LENGTH_MISMATCH"],
    [{ validation: holdout, metric: "logLoss" }, /does not apply/],
    [{ validation: { X, y: y.with(2, 0) }, metric: "rmspe" }, /validation.y\[2\] is 0/, "INVALID_VALUE"],
    [{ validation: { X, y: y.map(() => 1) }, metric: "auc" }, /needs both classes/, "INSUFFICIENT_DATA"],
    [{ from, objective: "quantile", quantiles: [0.1, 0.9] }, /objective that it was trained with/],
    [{ from: new Booster({ ...from.forest, steepness: 2 }) }, /sigmoid 2/],
    [{ from: from.toJSON() }, /from must be a Booster/],
    [{ monotone: new Map([["a", 1]]) }, /monotone must be a list or a record/],
    [{ learningRate: 1e6 }, /overflowed/, "NUMERICAL_FAILURE"],
  ];
  for (const [options, message, code = "INVALID_OPTION"] of cases)
    assertThrows(() => Booster.train(X, y, options), code, message);
  assertThrows(() => Booster.train(X, y.with(7, NaN)), "INVALID_VALUE", /y\[7\] is NaN/);
  assertThrows(() => Booster.train([], []), "INSUFFICIENT_DATA", /at least one of each/);
  assertThrows(() => Booster.train([[1], ["2"]], [1, 2]), "INVALID_VALUE", /Row 1, column 0/);
  assertThrows(
    () => Booster.train(toNamedColumns(X), y, { monotone: { aa: 1 } }),
    "MISSING_COLUMN",
    /Did you mean "a"/,
  );
  assert.is(toJsonText(Booster.train(X, y, { trees: 1 })), toJsonText(from));
});

test("a job over the memory limit is rejected before it starts, with its size", () => {
  const column = new Float32Array(50_000_000);
  const columns = Object.fromEntries(Array.from({ length: 50 }, (_, j) => [`x${j}`, column]));
  const startTraining = () => runWithBinnedRows(toMatrix(columns, "X"), {}, () => assert.unreachable());
  assertThrows(startTraining, "OUT_OF_MEMORY", /50,000,000 rows × 50 columns needs 5,\d+ MiB/);
});

test.run();
