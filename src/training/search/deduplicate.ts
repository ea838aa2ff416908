// Candidates that differ in one member request identical fits of the others.
import type { Floats } from "../../data/column.js";
import { predictEstimator } from "../../ensemble/estimator.js";
import { attachPredictions, type FitResult, type FitTask } from "../../ensemble/fit-task.js";
import type { Plan } from "../plan.js";

/** Fits and predicts equal tasks once, and orders tasks on the same rows consecutively so that trees share their bins. */
export function* fitDistinctTasks(tasks: FitTask[]): Plan<FitResult[]> {
  const ids = new Map<unknown, number>();
  const getId = (value: unknown) => ids.getOrInsert(value, ids.size);
  const contentIds = new Map<Floats, number>();
  const getContentId = (column: Floats) =>
    contentIds.getOrInsertComputed(column, () =>
      getId(contentIds.keys().find((other) => isEqual(column, other)) ?? column),
    );
  // JSON alone would not distinguish functions, or NaN from the infinities.
  const replaceNonJson = (_: string, value: unknown) =>
    typeof value === "function" || (typeof value === "number" && !Number.isFinite(value)) ? [getId(value)] : value;
  const keys = tasks.map(({ title: _title, kind, columns, train, ...rest }) => {
    const contents = [columns.labels.map(getContentId), columns.weights && getContentId(columns.weights)];
    return JSON.stringify([getId(columns.features), kind, train, rest.options.maxBins, contents, rest], replaceNonJson);
  });
  const distinctKeys = [...new Set(keys)].sort();
  const distinctTasks = distinctKeys.map((key) => tasks[keys.indexOf(key)]);
  const results = (yield distinctTasks).map((result, k) => {
    const task = distinctTasks[k];
    const isShared = keys.indexOf(distinctKeys[k]) !== keys.lastIndexOf(distinctKeys[k]);
    if (!isShared || !task.predict) return result;
    return attachPredictions(result, task, predictEstimator(result.estimator, task.columns.features, task.predict));
  });
  return keys.map((key) => results[distinctKeys.indexOf(key)]);
}

function isEqual(a: Floats, b: Floats): boolean {
  if (a.length !== b.length || a.BYTES_PER_ELEMENT !== b.BYTES_PER_ELEMENT) return false;
  for (let i = 0; i < a.length; i++) if (!Object.is(a[i], b[i])) return false;
  return true;
}
