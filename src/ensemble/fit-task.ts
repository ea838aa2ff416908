// One estimator's fit as plain data, so that any thread or machine can run it.
import type { IndexRange } from "../core/range.js";
import type { Floats } from "../data/column.js";
import type { Estimator, EstimatorKind } from "./estimator.js";

/** Columns of equal length. A row whose first label is NaN is excluded from training. */
export interface TrainingColumns<Column = Floats> {
  features: readonly Column[];
  labels: readonly Column[];
  weights?: Column;
}

/** Tasks may share columns, which are never modified. Ranges are in rows. */
export interface FitTask {
  /** Identifies the task in progress reports and errors. */
  title: string;
  kind: EstimatorKind;
  /** JSON options for `Booster.train`, `Network.train` or `lstsq`, without the data. */
  options: Readonly<Record<string, unknown>>;
  columns: TrainingColumns;
  train: IndexRange;
  /** The rows that early stopping monitors. */
  validation?: IndexRange;
  /** Whether the validation metric ignores `columns.weights`. */
  unweightedValidation?: boolean;
  /** Whether a linear estimator imputes a missing value with its column's mean, as a network does. */
  fillMissing?: boolean;
  /** Whether a linear estimator's `ridge` applies to the coefficients of standardized columns. */
  standardize?: boolean;
  /** Uses a stratified sample of this `fraction` of the training and validation rows. */
  sample?: { fraction: number; seed: number };
  /** The rows that the plan will predict. An executor that fits in parallel predicts them too. No result depends on it. */
  predict?: IndexRange;
}

/** The validation metric after each round or epoch. `best` is the number of rounds or epochs that were kept. */
export interface LearningCurve {
  metric: string;
  values: number[];
  best: number;
}

export type NamedLearningCurve = LearningCurve & { name: string };

export interface FitResult {
  estimator: Estimator;
  curve?: LearningCurve;
}

export function mapColumns<From, To>(
  { features, labels, weights }: TrainingColumns<From>,
  convert: (column: From) => To,
) {
  return { features: features.map(convert), labels: labels.map(convert), weights: weights && convert(weights) };
}

export function countTrainingRows({ train, sample }: FitTask): number {
  return (train.end - train.start) * (sample?.fraction ?? 1);
}

/** Estimates a task's running time, in units of one boosting round over one value. */
export function estimateCost(task: FitTask): number {
  const { trees = 100, epochs = 10, earlyStopping = Infinity } = task.options as Record<string, number>;
  const maxIterations = 4 * earlyStopping;
  const passes = { linear: 10, trees: Math.min(trees, maxIterations), network: 15 * Math.min(epochs, maxIterations) };
  return countTrainingRows(task) * task.columns.features.length * passes[task.kind];
}

/** Returns `count` copies of a task with consecutive seeds, or only the task if it has no seed. */
export function replicateWithSeeds(task: FitTask, count: number): FitTask[] {
  const { seed } = task.options;
  if (typeof seed !== "number") return [task];
  return Array.from({ length: count }, (_, k) => ({ ...task, options: { ...task.options, seed: (seed + k) >>> 0 } }));
}

/** Returns the task with the number of rounds or epochs that an early-stopping fit kept, times `factor`. */
export function applyBestIteration(task: FitTask, { curve }: FitResult, factor = 1): FitTask {
  if (!curve) return task;
  const iterationCount = Math.max(1, Math.floor(factor * curve.best));
  return { ...task, options: { ...task.options, [task.kind === "trees" ? "trees" : "epochs"]: iterationCount } };
}

/** Returns the results' learning curves, named by `names[k]` or else by the estimator's kind. */
export function collectCurves(results: readonly FitResult[], names?: readonly string[]): NamedLearningCurve[] {
  return results.flatMap(({ estimator, curve }, k) =>
    curve ? [{ name: names?.[k] ?? estimator.kind, ...curve }] : [],
  );
}

/** Returns the result with `values` as its estimator's predictions for the task's `predict` rows. */
export function attachPredictions(result: FitResult, { columns, predict }: FitTask, values?: Float64Array): FitResult {
  if (!predict || !values) return result;
  const predictions = { features: columns.features, start: predict.start, values };
  return { ...result, estimator: { ...result.estimator, predictions } };
}
