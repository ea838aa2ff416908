import type { IndexRange } from "../core/range.js";
import type { EstimatorKind } from "../ensemble/estimator.js";
import type { FitTask, TrainingColumns } from "../ensemble/fit-task.js";
import type { ResolvedOptions } from "./options.js";

/** Training rows in time order, in groups that a split never divides: the rows of one bar time, date or bucket. */
export interface Dataset extends TrainingColumns {
  /** Group g is the rows `groupOffsets[g]` to `groupOffsets[g + 1] - 1`. */
  groupOffsets: ArrayLike<number>;
}

/** The inputs of one ensemble's fit: a fold's, or the final model's. */
export interface FitContext<Data, Options, Fold> {
  /** "fold 1", or "final model". */
  title: string;
  dataset: Data;
  options: Options;
  /** Undefined for the final model. */
  fold?: Fold;
}

/** Converts a range of groups to the range of their rows. */
export function getRowRange({ groupOffsets }: Pick<Dataset, "groupOffsets">, { start, end }: IndexRange): IndexRange {
  return { start: groupOffsets[start], end: groupOffsets[end] };
}

/** Creates a task on ranges of groups, with the caller's `members[kind]` merged over `presetOptions`. */
export function createFitTask(
  { title, dataset, options }: FitContext<Dataset, Pick<ResolvedOptions, "members">, unknown>,
  kind: EstimatorKind,
  presetOptions: object,
  train: IndexRange,
  validation?: IndexRange,
): FitTask {
  return {
    title: `${title}, ${kind}`,
    kind,
    options: { ...presetOptions, ...options.members[kind] },
    columns: { features: dataset.features, labels: dataset.labels, weights: dataset.weights },
    train: getRowRange(dataset, train),
    validation: validation && getRowRange(dataset, validation),
  };
}
