import { fileURLToPath } from "node:url";
import { Booster, createKFoldSplits, crossValidate, logLoss, lstsq, rmse } from "quantwasm";
import { createRandomProblem } from "../linalg/support.js";
import { assertClose } from "../support/assert.js";
import { runPython } from "../support/python.js";
import { test } from "../support/uvu.js";

const { X, y } = createRandomProblem(403, 3);
const rows = X.map(([size], i) => ({ sector: ["tech", "banks", "énergie", null][i % 4], size, venue: `V${i % 3}` }));
const classes = rows.map(({ size }, i) => ((i % 4) + (i % 3) + Number(size > 1)) % 3);
const booster = Booster.train(rows, classes, { objective: "multiclass", trees: 5 });
const request = { X, y, rows, classes, model: booster.toLightGBM() };
const expected = runPython(fileURLToPath(new URL("oracles/cross_validation.py", import.meta.url)), request);

test("k-fold scores and predictions match scikit-learn", () => {
  const fit = (X, y) => lstsq(X, y, { intercept: true });
  const { foldScores, predictions } = crossValidate(X, y, { folds: createKFoldSplits(y.length), fit, metric: rmse });
  assertClose(foldScores, expected.foldScores);
  assertClose(predictions, expected.predictions, { absolute: 1e-12 });
});

test("LightGBM predicts exported text categories as we do, and logLoss matches scikit-learn", () => {
  assertClose(booster.predict(rows), expected.probabilities);
  assertClose(logLoss(booster.predict(rows), classes), expected.logLoss);
});

test.run();
