import { logLoss } from "quantwasm";
import { assertClose, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";

const rows = [
  [0.7, 0.2, 0.1],
  [0.1, 0.3, 0.6],
  [0.25, 0.5, 0.25],
];

test("logLoss of several classes is the mean negative logarithm of the true class's probability", () => {
  for (const predictions of [rows, rows.flat(), { data: rows.flat(), rows: 3, cols: 3 }]) {
    assertClose(logLoss(predictions, [0, 2, 0]), -Math.log(0.7 * 0.6 * 0.25) / 3);
    assertClose(logLoss(predictions, [1, NaN, 1], [3, 1, 1]), -(3 * Math.log(0.2) + Math.log(0.5)) / 4);
  }
  assertClose(logLoss([0.8, 0.2, 0.4, 0.6], [1, 0]), logLoss([0.2, 0.6], [1, 0]));
  assertClose(logLoss([NaN, NaN, 0.4, 0.6], [1, 0]), NaN);
});

test("logLoss rejects labels that are not classes, and rows that are not distributions", () => {
  assertThrows(() => logLoss(rows, [0, 3, 0]), "INVALID_VALUE", /labels\[1\] is 3.*from 0 to 2/);
  assertThrows(() => logLoss(rows, [0, 0.5, 0]), "INVALID_VALUE", /class index/);
  assertThrows(() => logLoss([0.9, 0.8, 0.3, 0.1], [1, 0]), "INVALID_VALUE", /row 0 sum to 1.7/);
  assertThrows(() => logLoss([1.5, -0.5], [0]), "INVALID_VALUE", /from 0 to 1/);
  assertThrows(() => logLoss(rows, [0]), "LENGTH_MISMATCH");
});

test.run();
