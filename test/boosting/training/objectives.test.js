import { Booster } from "quantwasm";
import { test } from "../../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose } from "../../support/assert.js";
import { computeNonlinearLabel, computeMean, computeRmse, simulateRows } from "./support.js";

test("absolute error and quantiles put each leaf at its rows' quantile", () => {
  const X = [0, 0, 0, 0, 0, 1, 1, 1, 1].map((x) => [x]);
  const y = [1, 2, 3, 4, 5, 100, 200, 300, 1e9];
  const stump = { trees: 1, learningRate: 1, minLeafRows: 1, baseScore: 50 };
  assertClose(Booster.train(X, y, { ...stump, objective: "absolute" }).predict([[0], [1]]), [3, 250]);
  const quantiles = Booster.train(X, y, { ...stump, objective: "quantile", quantiles: [0.1, 0.7] });
  assertClose(quantiles.predict([[0], [1]]), [1, 4, 100, 300]);
});

test("quantiles have their nominal coverage on held-out rows and never cross", () => {
  const computeLabel = ([a, b], random) => a + (1 + Math.abs(b)) * random.nextNormal();
  const [train, holdout] = [1, 2].map((seed) => simulateRows(6000, 2, computeLabel, { seed }));
  const quantiles = [0.1, 0.5, 0.51, 0.9];
  const p = Booster.train(train.X, train.y, { objective: "quantile", quantiles, trees: 50, leaves: 8 }).predict(
    holdout.X,
  );
  const covered = quantiles.map((_, k) => computeMean(holdout.y.map((y, i) => Number(y <= p[4 * i + k]))));
  assertClose(covered, quantiles, { absolute: 0.025 });
  assert.ok(p.every((value, i) => i % 4 === 0 || value >= p[i - 1]));
});

test("the robust losses are insensitive to outlier labels", () => {
  const { X, y } = simulateRows(4000, 3, computeNonlinearLabel);
  const contaminated = y.map((label, i) => (i % 50 ? label : 1e15));
  for (const objective of ["huber", "absolute"]) {
    assert.ok(computeRmse(Booster.train(X, contaminated, { objective }).predict(X), y) < 0.45, objective);
  }
});

test("every loss fits a group of labels that is far from the median", () => {
  const { X, y } = simulateRows(
    2000,
    3,
    (row, random) => computeNonlinearLabel(row, random) + (row[0] > 0.6 ? 1000 : 0),
  );
  for (const objective of ["squared", "absolute", "huber"]) {
    assert.ok(computeRmse(Booster.train(X, y, { objective }).predict(X), y) < 50, objective);
  }
});

test("a rare class does not make the steps overshoot", () => {
  // Half of the first 20 rows are positive, and none of the rest.
  const X = Array.from({ length: 20_000 }, (_, i) => [Number(i < 20)]);
  const y = X.map((_, i) => Number(i < 10));
  for (const objective of ["logistic", "multiclass"]) {
    assertClose(
      Booster.train(X, y, { objective, trees: 60 })
        .predict([[1]])
        .at(-1),
      0.5,
      { absolute: 0.01 },
    );
  }
});

test("logistic and multiclass probabilities converge to each group's class frequencies", () => {
  const X = Array.from({ length: 200 }, (_, i) => [i < 100 ? 0 : 1]);
  const y = X.map((_, i) => (i < 10 ? 0 : i < 40 ? 1 : i < 100 ? 2 : i < 180 ? 0 : i < 195 ? 1 : 2));
  const trainAndPredict = (labels, options) =>
    Booster.train(X, labels, { learningRate: 0.5, ...options }).predict([[0], [1]]);
  assertClose(trainAndPredict(y, { objective: "multiclass" }), [0.1, 0.3, 0.6, 0.8, 0.15, 0.05], { tolerance: 1e-4 });
  assertClose(
    trainAndPredict(
      y.map((label) => label === 0),
      { objective: "logistic" },
    ),
    [0.1, 0.8],
    { tolerance: 1e-4 },
  );
  assertClose(trainAndPredict(y, { objective: "multiclass", trees: 0 }).subarray(3), [0.45, 0.225, 0.325]);
});

test("separable classes and a single class stay finite", () => {
  const { X, y } = simulateRows(500, 1, ([a]) => Number(a > 0));
  for (const objective of ["logistic", "multiclass"]) {
    for (const labels of [y, y.map(() => 0), y.map(() => 1)]) {
      const booster = Booster.train(X, labels, { objective, trees: 300, learningRate: 1 });
      const p = booster.predict(X);
      const misclassified = labels.filter((label, i) => !(Math.abs(p[(i + 1) * booster.outputs - 1] - label) < 0.01));
      assert.ok(misclassified.length <= 2, `${objective}: ${misclassified.length} misclassified`);
    }
  }
});

test("a gradient function gives what the built-in loss does, at any scale", () => {
  const { X, y } = simulateRows(1000, 3, computeNonlinearLabel);
  const common = { trees: 10, leaves: 5, baseScore: 0, weights: X.map((_, i) => i % 3) };
  const expected = Booster.train(X, y, { ...common, objective: "huber", huberDelta: 0.5 }).predict(X);
  for (const scale of [1, 1e-60]) {
    const objective = (scores, labels) => {
      const hessian = scores.map((score, i) => scale * Math.min(1, 0.5 / Math.abs(score - labels[i])));
      return { gradient: scores.map((score, i) => hessian[i] * (score - labels[i])), hessian };
    };
    assertClose(Booster.train(X, y, { ...common, objective }).predict(X), expected, { absolute: 1e-6 });
  }
  const computeResiduals = (scores, labels) => ({ gradient: scores.map((score, i) => score - labels[i]) });
  const squared = Booster.train(X, y, common).predict(X);
  assertClose(Booster.train(X, y, { ...common, objective: computeResiduals }).predict(X), squared, { absolute: 1e-6 });
});

test.run();
