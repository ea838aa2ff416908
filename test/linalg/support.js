// Scalar reference implementations of the regression kernels, and random problems.
import { Random } from "../../dist/core/random.js";

export const computeDot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
export const transposeMatrix = (rows) => rows[0].map((_, j) => rows.map((row) => row[j]));

/** Returns standard normal rows, a noisy linear target with an intercept of 3, and positive weights. */
export function createRandomProblem(rows, cols, seed = 1) {
  const random = new Random(seed);
  const drawNormals = (length) => Array.from({ length }, () => random.nextNormal());
  const slopes = drawNormals(cols);
  const X = Array.from({ length: rows }, () => drawNormals(cols));
  const y = X.map((row) => 3 + computeDot(row, slopes) + random.nextNormal());
  return { X, y, weights: y.map(() => 0.1 + random.nextUniform()) };
}

/** Gauss-Jordan elimination on a symmetric positive definite matrix. */
export function solveSystem(matrix, right) {
  const rows = matrix.map((row, i) => [...row, right[i]]);
  rows.forEach((pivot, k) => {
    for (const row of rows.filter((other) => other !== pivot)) {
      const multiple = row[k] / pivot[k];
      for (let j = k; j < row.length; j++) row[j] -= multiple * pivot[j];
    }
  });
  return rows.map((row, k) => row.at(-1) / row[k]);
}

/** Solves the normal equations, or their dual for a wide X. Accurate only for well-conditioned problems. */
export function computeReferenceFit(X, y, { intercept = false, ridge = 0, weights = y.map(() => 1) } = {}) {
  const total = weights.reduce((a, b) => a + b);
  const computeMean = (column) => (intercept ? computeDot(column, weights) / total : 0);
  const centerColumn = (column) => column.map((value, i) => (value - computeMean(column)) * Math.sqrt(weights[i]));
  const means = transposeMatrix(X).map(computeMean);
  const rows = X.map((row, i) => row.map((value, j) => (value - means[j]) * Math.sqrt(weights[i])));
  const columns = transposeMatrix(rows);
  const target = centerColumn(y);
  const computeGramMatrix = (vectors) =>
    vectors.map((a, i) => vectors.map((b, j) => computeDot(a, b) + (i === j ? ridge : 0)));
  let coefficients;
  if (ridge || X.length - intercept >= columns.length) {
    coefficients = solveSystem(
      computeGramMatrix(columns),
      columns.map((column) => computeDot(column, target)),
    );
  } else {
    // After centring, row 0 is a linear combination of the others.
    const skip = Number(intercept);
    const dual = solveSystem(computeGramMatrix(rows.slice(skip)), target.slice(skip));
    coefficients = columns.map((column) => computeDot(column.slice(skip), dual));
  }
  const residuals = rows.map((row, i) => target[i] - computeDot(row, coefficients));
  const squares = computeDot(residuals, residuals);
  return {
    coefficients,
    intercept: computeMean(y) - computeDot(means, coefficients),
    squares,
    r2: 1 - squares / computeDot(target, target),
  };
}
