import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { parseOptions } from "../core/options.js";
import { type Column, isColumn } from "../data/column.js";
import { isSingleTarget, type Matrix, type MatrixInput, toMatrix, toTargetMatrix } from "../data/matrix.js";
import { applyRobustErrors, type CovarianceOptions, createCovarianceEntries } from "./inference.js";
import { validateCovarianceOptions } from "./inference.js";
import { LinearFit, type LinearSolution } from "./linear-fit.js";
import { readRegressionRows, type RegressionOptions, type RegressionRows, regressionSchema } from "./options.js";
import { runWithSolver } from "./solver.js";

export interface LstsqOptions extends RegressionOptions, CovarianceOptions {
  /** One weight for each row, zero or positive. A weight of 2 is equivalent to repeating the row. */
  weights?: Column;
}

const optionsSchema = /* @__PURE__ */ (() =>
  regressionSchema({ weights: v.optional(v.custom<Column>(isColumn, "a column")), ...createCovarianceEntries() }))();

/**
 * Solves least squares by Householder QR, or by Cholesky QR if the problem is large and well-conditioned.
 * @param X The features, of any shape and rank.
 * @param y The target, with one value for each row, or a matrix with one column for each target.
 * @param options The intercept, weights, ridge penalty, rank tolerance and kind of standard errors.
 * @returns The minimum-norm fit, or one for each column if `y` is a matrix.
 * @throws {QuantwasmError} `INVALID_VALUE` for a non-finite value or a negative weight; `INSUFFICIENT_DATA` without a
 * row of positive weight; `NUMERICAL_FAILURE` on overflow; `LENGTH_MISMATCH`, `LIMIT_EXCEEDED`, `INVALID_OPTION`
 * or `MISSING_OPTION`.
 */
export function lstsq(X: MatrixInput, y: Column, options?: LstsqOptions): LinearFit;
export function lstsq(X: MatrixInput, y: MatrixInput, options?: LstsqOptions): LinearFit[];
export function lstsq(X: MatrixInput, y: Column | MatrixInput, options?: LstsqOptions): LinearFit | LinearFit[] {
  const resolved = parseOptions(optionsSchema, options, "lstsq");
  const rows = readRegressionRows(toMatrix(X, "X"), toTargetMatrix(y, "y"), resolved.weights);
  validateCovarianceOptions(resolved, rows.x.rows);
  const solutions = applyRobustErrors(solveRows(rows, resolved), rows, resolved);
  const fits = solutions.map((solution) => new LinearFit(solution, rows.x.names, resolved.covariance));
  return isSingleTarget(y) ? fits[0] : fits;
}

/** `lstsq` for validated matrices and options. Returns one solution for each column of `y`. */
export function solveLeastSquares(
  x: Matrix,
  y: Matrix,
  options: RegressionOptions,
  weights?: Column,
): LinearSolution[] {
  return solveRows(readRegressionRows(x, y, weights), options);
}

function solveRows(rows: RegressionRows, options: RegressionOptions): LinearSolution[] {
  const { intercept = false, ridge = 0, tolerance = 0 } = options;
  const { x, y } = rows;
  if (x.rows === 0) throw new QuantwasmError("INSUFFICIENT_DATA", "X has no rows.", { argument: "X" });
  const shape = { features: x.cols, targets: y.cols, isWide: x.rows < x.cols };
  return runWithSolver({ intercept, ridge, tolerance }, shape, x.rows, (solver) => solver.solveRows(rows));
}
