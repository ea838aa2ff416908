// Scores any estimator on rows that it was not fitted on.
import * as v from "valibot";
import type { BoosterInput } from "../boosting/feature-names.js";
import { addErrorContext, QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { functionSchema, parseOptions } from "../core/options.js";
import { checkLength, type Column, concatenate, gather, isColumn, parseWeights, toFloat64 } from "../data/column.js";
import { isSingleTarget, type MatrixInput, type RowMajor, toRowMajor, toTargetMatrix } from "../data/matrix.js";
import { createRowSelector, type RowSubset } from "../data/row-subset.js";
import { createIndexFold, type IndexFold } from "./splits.js";

/** Scores `predictions` against `labels`, as `rmse` does. Both are row-major where a row has several. */
export type MetricFunction = (predictions: Float64Array, labels: Float64Array, weights?: Float64Array) => number;

/** The labels that `fit` receives: a column for a column, and otherwise a row-major matrix. */
export type LabelSubset<Labels> = Labels extends Column ? Float64Array : RowMajor;

export interface ScoringOptions {
  /** Each fold's row indices, as `walkForward` and `createKFoldSplits` return them. No row may be tested twice. */
  folds: readonly { readonly train: ArrayLike<number>; readonly test: ArrayLike<number> }[];
  /** Such as `rmse`, `correlation` or `logLoss`. */
  metric: MetricFunction;
  /** One non-negative weight for each row of `X`, for both fitting and scoring. */
  weights?: Column;
}

export interface CrossValidationOptions<Features = MatrixInput, Labels = Column> extends ScoringOptions {
  /**
   * Fits a model on one fold's training rows. `X` has the form that was passed to `crossValidate`, and `weights` are
   * those of its rows. The model's `predict` returns a value for each row, or several in row-major order.
   */
  fit: (
    X: RowSubset<Features>,
    y: LabelSubset<Labels>,
    context: { foldIndex: number; weights?: Float64Array },
  ) => { predict(X: RowSubset<Features>): Column };
}

export interface CrossValidationResult {
  /** The metric over the test rows of all folds together. */
  score: number;
  /** The metric of each fold. */
  foldScores: number[];
  /** The out-of-fold predictions, in the row order of `X`, rows × outputs. NaN for a row that no fold tests. */
  predictions: Float64Array;
}

export function createScoringEntries() {
  const indices = v.custom<Column>(isColumn, "a list of row indices");
  const folds = v.array(v.object({ train: indices, test: indices }), "a list of { train, test }");
  return {
    folds: v.pipe(folds, v.nonEmpty("at least one fold")),
    metric: functionSchema<MetricFunction>(),
    weights: v.optional(v.custom<Column>(isColumn, "a column")),
  };
}

/**
 * Fits a model on each fold's training rows, and scores its predictions of the test rows.
 * @param X The features, as a matrix or table.
 * @param y The labels: a column, or a matrix for several outputs. A row with a NaN label is predicted, but not fitted.
 * @param options The folds, the function that fits a model, the metric and any weights.
 * @returns The pooled score, each fold's score, and the out-of-fold predictions.
 * @throws {QuantwasmError} `MISSING_OPTION`; `INVALID_OPTION` for a fold that trains on its test rows, or a `fit` that
 * returns no model; `LENGTH_MISMATCH`; `INSUFFICIENT_DATA` for an empty fold; and the errors of `fit` and `metric`.
 */
export function crossValidate<Features extends BoosterInput, Labels extends Column | MatrixInput>(
  X: Features,
  y: Labels,
  options: CrossValidationOptions<NoInfer<Features>, NoInfer<Labels>>,
): CrossValidationResult {
  const schema = v.strictObject({ ...createScoringEntries(), fit: functionSchema<typeof options.fit>() });
  const { fit, ...scoring } = parseOptions(schema, options, "crossValidate");
  return new CrossValidator(X, y, scoring as ScoringOptions).evaluateFit(fit);
}

/** Validated data and folds, on which any number of estimators can be evaluated. */
export class CrossValidator<Features, Labels> {
  private readonly rowCount: number;
  private readonly selectFeatures: (rows: Int32Array) => RowSubset<Features>;
  private readonly selectLabels: (rows: Int32Array) => { data: Float64Array; rows: number; cols: number };
  private readonly isSingleLabel: boolean;
  /** 0 for a row with a NaN label, and otherwise 1. */
  private readonly isLabelled: Uint8Array;
  private readonly weights?: Float64Array;
  private readonly folds: IndexFold[];
  private readonly metric: MetricFunction;

  constructor(X: Features, y: Labels, { folds, metric, weights }: ScoringOptions) {
    const { rowCount, selectRows } = createRowSelector(X, "X");
    const labels = toRowMajor(toTargetMatrix(y as Column, "y"));
    checkLength({ length: labels.rows }, rowCount, "y");
    const data = toFloat64(labels.data, "y");
    this.rowCount = rowCount;
    this.selectFeatures = selectRows;
    this.selectLabels = createRowSelector({ ...labels, data }, "y").selectRows as typeof this.selectLabels;
    this.isSingleLabel = isSingleTarget(y as Column);
    this.isLabelled = new Uint8Array(rowCount).fill(1);
    for (let i = 0; i < data.length; i++) if (Number.isNaN(data[i])) this.isLabelled[Math.floor(i / labels.cols)] = 0;
    this.weights =
      weights && toFloat64(parseWeights(weights, "weights", rowCount, labels.cols === 1 ? data : undefined), "weights");
    this.folds = parseFolds(folds, rowCount);
    this.metric = metric;
  }

  /** Copies the labelled rows among `rows`, which default to all. */
  selectTrainingRows(rows: Int32Array = new Int32Array(this.rowCount).map((_, row) => row)) {
    const labelled = rows.filter((row) => this.isLabelled[row]);
    const labels = this.selectLabels(labelled);
    const y = (this.isSingleLabel ? labels.data : labels) as LabelSubset<Labels>;
    return { X: this.selectFeatures(labelled), y, weights: this.weights && gather(this.weights, labelled) };
  }

  evaluateFit(fit: CrossValidationOptions<Features, Labels>["fit"]): CrossValidationResult {
    const foldPredictions: Float64Array[] = [];
    let width = 0;
    const foldScores = this.folds.map(({ train, test }, foldIndex) => {
      try {
        const { X, y, weights } = this.selectTrainingRows(train);
        const model = fit(X, y, { foldIndex, weights });
        if (typeof model?.predict !== "function") {
          const message = `\`fit\` must synchronously return a model with a predict method, not ${formatValue(model)}.`;
          throw new QuantwasmError("INVALID_OPTION", message, { option: "fit" });
        }
        const values = toFloat64(model.predict(this.selectFeatures(test)), "The result of predict").slice();
        width ||= Math.max(1, Math.floor(values.length / test.length));
        checkLength(values, test.length * width, "The result of predict");
        foldPredictions.push(values);
        return this.computeScore(values.slice(), test);
      } catch (error) {
        throw addErrorContext(`In fold ${foldIndex + 1}:`, error);
      }
    });
    const testRows = Int32Array.from(concatenate(this.folds.map(({ test }) => test)));
    const pooled = concatenate(foldPredictions);
    const predictions = new Float64Array(this.rowCount * width).fill(NaN);
    pooled.forEach((value, i) => (predictions[testRows[Math.floor(i / width)] * width + (i % width)] = value));
    return { score: this.computeScore(pooled, testRows), foldScores, predictions };
  }

  /** Applies the metric to the `predictions` of `rows`. Each label has the weight of its row. */
  private computeScore(predictions: Float64Array, rows: Int32Array): number {
    const { data, cols } = this.selectLabels(rows);
    const score = this.metric(
      predictions,
      data,
      this.weights && data.map((_, i) => this.weights![rows[Math.floor(i / cols)]]),
    );
    if (typeof score === "number") return score;
    const message = `\`metric\` must return a number, not ${formatValue(score)}.`;
    throw new QuantwasmError("INVALID_OPTION", message, { option: "metric" });
  }
}

/** Validates that every index is a row, that no row is tested twice, and that no fold trains on its test rows. */
function parseFolds(folds: ScoringOptions["folds"], rowCount: number): IndexFold[] {
  const testingFolds = new Int32Array(rowCount).fill(-1);
  return folds.map((fold, k) => {
    const createError = (row: number, problem: string) =>
      new QuantwasmError("INVALID_OPTION", `\`folds\`: fold ${k + 1} ${problem}.`, {
        option: "folds",
        fold: k + 1,
        row,
      });
    const [train, test] = [fold.train, fold.test].map((indices) =>
      Int32Array.from(toFloat64(indices, "folds"), (row) => {
        if (Number.isInteger(row) && row >= 0 && row < rowCount) return row;
        throw createError(row, `has the index ${row}, but X has ${rowCount} rows`);
      }),
    );
    for (const row of test) {
      if (testingFolds[row] >= 0) throw createError(row, `tests row ${row}, as fold ${testingFolds[row] + 1} does`);
      testingFolds[row] = k;
    }
    const leakedRow = train.find((row) => testingFolds[row] === k);
    if (leakedRow !== undefined) throw createError(leakedRow, `both trains and tests on row ${leakedRow}`);
    return createIndexFold(train, test, k);
  });
}
