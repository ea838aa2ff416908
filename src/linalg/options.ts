// Validation of the options, rows and saved states that all regressions share.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { belowOneSchema, nonNegativeSchema } from "../core/options.js";
import { checkLength, type Column, type Floats, parseWeights } from "../data/column.js";
import type { Matrix } from "../data/matrix.js";

export interface RegressionOptions {
  /** Whether to fit an intercept, which is excluded from the penalty and from the minimum norm. Default false. */
  intercept?: boolean;
  /** Adds `ridge` times the squared norm of the coefficients to the weighted sum of squares. Default 0. */
  ridge?: number;
  /** A column is dependent if its residual on the others is below this fraction of its norm. Default: rounding error. */
  tolerance?: number;
}

export type ResolvedRegressionOptions = Required<RegressionOptions>;

export type RegressionRows = { readonly x: Matrix; readonly y: Matrix; readonly weights?: Floats };

/** The schema of `RegressionOptions`, extended by `entries`. */
export function regressionSchema<Entries extends v.ObjectEntries>(entries: Entries) {
  return v.strictObject({
    intercept: v.optional(v.boolean("true or false"), false),
    ridge: v.optional(nonNegativeSchema, 0),
    tolerance: v.optional(belowOneSchema, 0),
    ...entries,
  });
}

/** Validates `weights`, and that `x`, `y` and `weights` have equal row counts. */
export function readRegressionRows(x: Matrix, y: Matrix, weights?: Column): RegressionRows {
  checkLength({ length: y.rows }, x.rows, "y");
  if (y.rows && !y.cols) throw new QuantwasmError("INSUFFICIENT_DATA", "y has no columns.", { argument: "y" });
  return { x, y, weights: weights === undefined ? undefined : parseWeights(weights, "weights", x.rows) };
}

/** Whether the saved values `state` are a valid factor state of `length` values. */
export function isFactorState(state: Float64Array, length: number): boolean {
  return state.length === length && state.every(Number.isFinite) && state[0] >= 0;
}
