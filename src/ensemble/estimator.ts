// The three kinds of fitted model in an ensemble, with one interface for prediction and serialization.
import * as v from "valibot";
import type { Forest } from "../boosting/forest.js";
import { predictForest, predictForestRow } from "../boosting/predict.js";
import { deserializeForest, serializeForest } from "../boosting/serialization.js";
import { integerSchema } from "../core/options.js";
import type { IndexRange } from "../core/range.js";
import { createCorruptDataError, numberArraySchema, serializeNumbers } from "../core/serialization.js";
import type { Floats } from "../data/column.js";
import { Network } from "../neural/index.js";

export const ESTIMATOR_KINDS = ["trees", "network", "linear"] as const;
export type EstimatorKind = (typeof ESTIMATOR_KINDS)[number];

/** Feature columns of equal length. Estimators match them by index. */
export type FeatureColumns = readonly Floats[];

export type Estimator = (
  | { kind: "trees"; forest: Forest }
  /** Predicts the output with index `output`, or else the mean of all outputs. */
  | { kind: "network"; network: Network; output?: number }
  /** `fills[j]` replaces a non-finite value of feature j. */
  | { kind: "linear"; coefficients: Float64Array; intercept: number; fills?: Float64Array }
) & {
  /** Predictions for rows `start` onward of the training `features`, from the executor that fitted it. Never saved. */
  predictions?: { features: FeatureColumns; start: number; values: Float64Array };
};

export function toColumnMatrix(columns: FeatureColumns) {
  return { layout: "columns", rows: columns[0].length, cols: columns.length, columns } as const;
}

/** Keys the columns by index, for public functions that take a record of columns. */
export function toColumnRecord(columns: FeatureColumns): Record<number, Floats> {
  return Object.fromEntries(columns.entries());
}

export function sliceColumns<C extends Floats>(columns: readonly C[], { start, end }: IndexRange): C[] {
  return columns.map((column) => column.subarray(start, end) as C);
}

/** Predicts the rows of `range`, or all rows. Each is independent of the others. The result must not be modified. */
export function predictEstimator(estimator: Estimator, features: FeatureColumns, range?: IndexRange): Float64Array {
  if (range) {
    const { predictions } = estimator;
    const offset = predictions?.features === features ? range.start - predictions.start : -1;
    const endOffset = offset + range.end - range.start;
    if (offset >= 0 && endOffset <= predictions!.values.length) return predictions!.values.subarray(offset, endOffset);
    return predictEstimator(estimator, sliceColumns(features, range));
  }
  const rowCount = features[0].length;
  if (estimator.kind === "trees") return predictForest(estimator.forest, toColumnMatrix(features));
  if (estimator.kind === "network") {
    return reduceOutputs(estimator.network.predict(toColumnRecord(features)), rowCount, estimator.output);
  }
  const { intercept, coefficients, fills } = estimator;
  const predictions = new Float64Array(rowCount).fill(intercept);
  coefficients.forEach((coefficient, j) => coefficient === 0 || addScaledValues(predictions, coefficient, features[j]));
  // Only rows with a missing feature are computed again.
  for (let row = 0; fills && row < rowCount; row++) {
    if (Number.isFinite(predictions[row])) continue;
    let prediction = intercept;
    for (let j = 0; j < coefficients.length; j++)
      prediction += coefficients[j] * (Number.isFinite(features[j][row]) ? features[j][row] : fills[j]);
    predictions[row] = prediction;
  }
  return predictions;
}

/** Predicts one row, bit-identically to `predictEstimator`. */
export function predictEstimatorRow(estimator: Estimator, row: Float64Array): number {
  if (estimator.kind === "trees") return predictForestRow(estimator.forest, row) as number;
  if (estimator.kind === "linear") {
    const columns = Array.from(row, (value) => Float64Array.of(value));
    return predictEstimator(estimator, columns)[0];
  }
  const outputs = estimator.network.predictRow(row);
  return typeof outputs === "number" ? outputs : reduceOutputs(outputs, 1, estimator.output)[0];
}

export function addScaledValues(totals: Float64Array, scale: number, values: Floats): void {
  for (let i = 0; i < totals.length; i++) totals[i] += scale * values[i];
}

/** Selects the output with `outputIndex` from each row of row-major `values`, or averages the row. */
function reduceOutputs(values: Float64Array, rowCount: number, outputIndex?: number): Float64Array {
  if (values.length === rowCount) return values;
  const outputCount = values.length / rowCount;
  const means = new Float64Array(rowCount);
  if (outputIndex !== undefined) return means.map((_, i) => values[i * outputCount + outputIndex]);
  for (let i = 0; i < rowCount; i++) {
    for (let k = 0; k < outputCount; k++) means[i] += values[i * outputCount + k];
    means[i] /= outputCount;
  }
  return means;
}

export function serializeEstimator({ predictions: _predictions, ...estimator }: Estimator): object {
  if (estimator.kind === "trees") return { ...estimator, forest: serializeForest(estimator.forest) };
  if (estimator.kind === "network") return { ...estimator, network: estimator.network.toJSON() };
  const { coefficients, fills } = estimator;
  return {
    ...estimator,
    coefficients: serializeNumbers(coefficients),
    ...(fills && { fills: serializeNumbers(fills) }),
  };
}

/** The schema that inverts `serializeEstimator`, within a saved `kind` that has `featureCount` features. */
export function estimatorSchema(kind: string, featureCount: number) {
  const network = v.pipe(
    v.unknown(),
    v.transform((saved) => Network.fromJSON(saved)),
  );
  const linearEntries = {
    coefficients: numberArraySchema(),
    intercept: v.number(),
    fills: v.optional(numberArraySchema()),
  };
  return v.pipe(
    v.variant("kind", [
      v.strictObject({ kind: v.literal("trees"), forest: v.pipe(v.unknown(), v.transform(deserializeForest)) }),
      v.strictObject({ kind: v.literal("network"), network, output: v.optional(integerSchema(0)) }),
      v.strictObject({ kind: v.literal("linear"), ...linearEntries }),
    ]),
    v.transform((estimator): Estimator => {
      if (hasShape(estimator, featureCount)) return estimator;
      throw createCorruptDataError(kind, `a member does not take its ${featureCount} features`);
    }),
  );
}

/** Whether the estimator maps `featureCount` features to one prediction. */
function hasShape(estimator: Estimator, featureCount: number): boolean {
  if (estimator.kind === "trees")
    return estimator.forest.features === featureCount && estimator.forest.base.length === 1;
  if (estimator.kind === "network") {
    return estimator.network.features === featureCount && (estimator.output ?? 0) < estimator.network.outputs;
  }
  return estimator.coefficients.length === featureCount && (estimator.fills?.length ?? featureCount) === featureCount;
}
