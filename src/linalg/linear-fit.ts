import * as v from "valibot";
import { integerSchema } from "../core/options.js";
import { createCorruptDataError, defineMigration, deserialize, numberArraySchema } from "../core/serialization.js";
import { serialize, type Serialized, serializeNumbers } from "../core/serialization.js";
import { checkLength, type Column, toFloats } from "../data/column.js";
import { type MatrixInput, toMatrix } from "../data/matrix.js";
import { copyRow, type Row } from "../data/model-input.js";
import { computePValue, COVARIANCE_TYPES, type CovarianceType } from "./inference.js";
import { predictMatrix, predictOneRow } from "./predict.js";

const FORMAT = /* @__PURE__ */ (() => ({
  kind: "linear-fit",
  migrations: [defineMigration(v.looseObject({}), (body) => ({ ...body, covariance: "classical" }))],
}))();

/** The numeric fields of a `LinearFit`. */
export type LinearSolution = Pick<
  LinearFit,
  "coefficients" | "intercept" | "rank" | "rows" | "r2" | "residualStd" | "standardErrors" | "interceptError"
>;

/** Reused by `predictRow`, because allocating a row takes longer than predicting it. */
let rowBuffer = /* @__PURE__ */ new Float64Array(0);

/** A solved regression. */
export class LinearFit {
  /** One for each column of X. Below full rank, this is the minimum-norm solution. */
  declare readonly coefficients: Float64Array;
  /** 0 unless the `intercept` option was set. */
  declare readonly intercept: number;
  /** The number of columns of X that are independent of each other and of the intercept. A ridge makes it full. */
  declare readonly rank: number;
  /** The number of rows with a positive weight. */
  declare readonly rows: number;
  /** The explained fraction of y's weighted sum of squares, which is centred only with an intercept. */
  declare readonly r2: number;
  /** The residual standard deviation at weight 1. NaN with a ridge, or without residual degrees of freedom. */
  declare readonly residualStd: number;
  /** The coefficients' standard errors, by `covariance`. NaN where `residualStd` is, and below full rank. */
  declare readonly standardErrors: Float64Array;
  /** The intercept's standard error. */
  declare readonly interceptError: number;

  /** Fits come from `lstsq`, `LeastSquares` and `LinearFit.fromJSON`. */
  constructor(
    solution: LinearSolution,
    /** The column names, if X had any. `predict` then matches named columns by name. */
    readonly names?: readonly string[],
    /** The estimator of `standardErrors` and `interceptError`. */
    readonly covariance: CovarianceType = "classical",
  ) {
    Object.assign(this, solution);
  }

  /** Each coefficient divided by its standard error. */
  get tValues(): Float64Array {
    return this.coefficients.map((coefficient, j) => coefficient / this.standardErrors[j]);
  }

  /** The two-sided p values of `tValues`: from Student's t with classical errors, and otherwise from the normal. */
  get pValues(): Float64Array {
    return this.tValues.map((t) => this.computePValue(t));
  }

  /** The intercept divided by its standard error. NaN without an intercept. */
  get interceptTValue(): number {
    return this.intercept / this.interceptError;
  }

  /** The two-sided p value of `interceptTValue`. */
  get interceptPValue(): number {
    return this.computePValue(this.interceptTValue);
  }

  private computePValue(t: number): number {
    // Wherever `t` is defined, `interceptError` is NaN only if no intercept was fitted.
    const degreesOfFreedom = this.rows - this.rank - Number(!Number.isNaN(this.interceptError));
    return computePValue(t, this.covariance === "classical" ? degreesOfFreedom : Infinity);
  }

  /**
   * Computes residuals, for the fitted rows or any others.
   * @param X The features, as for `predict`.
   * @param y The target of each row.
   * @returns `y` minus the prediction, not weighted.
   * @throws {QuantwasmError} `MISSING_COLUMN` or `LENGTH_MISMATCH`.
   */
  computeResiduals(X: MatrixInput, y: Column): Float64Array {
    const predictions = this.predict(X);
    const targets = toFloats(y, "y");
    checkLength(targets, predictions.length, "y");
    return predictions.map((prediction, row) => targets[row] - prediction);
  }

  /**
   * Predicts each row of `X`.
   * @returns One value for each row, which is NaN if the row has a missing value.
   * @throws {QuantwasmError} `MISSING_COLUMN` or `LENGTH_MISMATCH` if `X` does not have the fit's columns.
   */
  predict(X: MatrixInput): Float64Array {
    return predictMatrix(this, toMatrix(X, "X", this.names));
  }

  /**
   * Predicts one row, bit-identically to `predict`.
   * @param row The features, in the order of `coefficients` or as a record by name.
   * @throws {QuantwasmError} `MISSING_COLUMN` or `LENGTH_MISMATCH` if `row` does not have the fit's columns.
   */
  predictRow(row: Row): number {
    const features = this.coefficients.length;
    if (rowBuffer.length < features) rowBuffer = new Float64Array(features);
    copyRow({ features, names: this.names }, row, rowBuffer, 0);
    return predictOneRow(this, rowBuffer, 0);
  }

  /** Returns the fit as plain JSON, for `fromJSON`. */
  toJSON(): Serialized {
    const { names, rank, rows, covariance } = this;
    return serialize(FORMAT, {
      names: names && [...names],
      rank,
      rows,
      covariance,
      coefficients: serializeNumbers([this.intercept, ...this.coefficients]),
      errors: serializeNumbers([this.interceptError, ...this.standardErrors]),
      quality: serializeNumbers([this.r2, this.residualStd]),
    });
  }

  /**
   * Loads a saved fit.
   * @param saved The result of `toJSON`, parsed or as text.
   * @throws {QuantwasmError} `UNSUPPORTED_FORMAT`, `UNSUPPORTED_VERSION` or `CORRUPT_DATA`.
   */
  static fromJSON(saved: unknown): LinearFit {
    const schema = v.strictObject({
      names: v.optional(v.array(v.string())),
      rank: integerSchema(0),
      rows: integerSchema(1),
      covariance: v.picklist(COVARIANCE_TYPES),
      coefficients: numberArraySchema(),
      errors: numberArraySchema(),
      quality: numberArraySchema(),
    });
    const { names, rank, rows, covariance, coefficients, errors, quality } = deserialize(saved, FORMAT, schema);
    const features = coefficients.length - 1;
    const hasEqualLengths = errors.length === features + 1 && (names?.length ?? features) === features;
    if (!hasEqualLengths || features < rank || quality.length !== 2) {
      throw createCorruptDataError(FORMAT.kind, "its arrays differ in length");
    }
    const [r2, residualStd] = quality;
    const slopes = { coefficients: coefficients.slice(1), standardErrors: errors.slice(1) };
    const intercept = { intercept: coefficients[0], interceptError: errors[0] };
    return new LinearFit({ ...slopes, ...intercept, rank, rows, r2, residualStd }, names, covariance);
  }
}
