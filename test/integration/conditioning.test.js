// Accuracy by condition number, against exact solutions. This file also prints the table in docs/least-squares.md.
import { fileURLToPath } from "node:url";
import { LeastSquares, lstsq } from "quantwasm";
import * as assert from "uvu/assert";
import { runPython } from "../support/python.js";
import { test } from "../support/uvu.js";

const SHAPE = { rows: 2000, cols: 8 };
/** Dense below 10, where `lstsq` changes from Cholesky QR to Householder QR. */
const CONDITIONS = [1, 3, 6, 10, 20, 1e2, 1e4, 1e6, 1e8, 1e10, 1e12, 1e14];
const NOISE_LEVELS = [1e-6, 0.3, 10];
const SEEDS = [1, 2, 3];
/** Above this, the smallest singular value is within the rounding error that decides the rank. */
const MAX_FULL_RANK_CONDITION = 1e12;

/** Returns the negated logarithm of the relative error in the Euclidean norm. */
function countCorrectDigits(actual, exact) {
  const error = Math.hypot(...exact.map((value, j) => actual[j] - value)) / Math.hypot(...exact);
  return Math.min(16, -Math.log10(error));
}

const problems = CONDITIONS.flatMap((condition) =>
  NOISE_LEVELS.flatMap((noise) => SEEDS.map((seed) => ({ ...SHAPE, condition, noise, seed }))),
);
const references = runPython(fileURLToPath(new URL("oracles/conditioning.py", import.meta.url)), { problems });
const table = {};

for (const condition of CONDITIONS) {
  test(`at condition number ${condition}, the fit is as accurate as LAPACK's, with the rank of Householder QR`, () => {
    const cases = references.filter((_, i) => problems[i].condition === condition);
    const digits = cases.map(({ data, y, exact, drivers, lapackErrors }) => {
      const X = { ...SHAPE, data };
      const fit = lstsq(X, y);
      // `LeastSquares` always uses Householder QR.
      const householder = new LeastSquares().add(X, y).solve();
      assert.is(fit.rank, householder.rank);
      assert.is(fit.rank === SHAPE.cols, condition <= MAX_FULL_RANK_CONDITION);
      const countCoefficientDigits = (coefficients) => countCorrectDigits(coefficients, exact.coefficients);
      return {
        coefficients: countCoefficientDigits(fit.coefficients),
        householder: countCoefficientDigits(householder.coefficients),
        LAPACK: drivers.map(countCoefficientDigits),
        errors: countCorrectDigits(fit.standardErrors, exact.standardErrors),
        householderErrors: countCorrectDigits(householder.standardErrors, exact.standardErrors),
        lapackErrors: countCorrectDigits(lapackErrors, exact.standardErrors),
      };
    });
    if (condition > MAX_FULL_RANK_CONDITION) return;
    const computeMean = (getValue) => digits.reduce((sum, row) => sum + getValue(row), 0) / digits.length;
    const means = Object.fromEntries(Object.keys(digits[0]).map((key) => [key, computeMean((row) => row[key])]));
    means.LAPACK = Math.max(...digits[0].LAPACK.map((_, driver) => computeMean((row) => row.LAPACK[driver])));
    table[condition] = Object.fromEntries(Object.entries(means).map(([key, mean]) => [key, Number(mean.toFixed(1))]));
    assert.ok(means.coefficients > Math.max(means.LAPACK, means.householder) - 0.5, JSON.stringify(means));
    assert.ok(means.errors > Math.max(means.lapackErrors, means.householderErrors) - 0.5, JSON.stringify(means));
  });
}

test.after(() => {
  console.log("\nMean correct digits, by condition number");
  console.table(table);
});
test.run();
