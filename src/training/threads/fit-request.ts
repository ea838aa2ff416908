// The worker's side of a FitThread.
import { type CloneableError, toCloneableError } from "../../core/errors.js";
import { predictEstimator } from "../../ensemble/estimator.js";
import type { FitTask } from "../../ensemble/fit-task.js";
import { runFitTasks } from "../../ensemble/fitting.js";
import { serializeFitResult } from "./transfer.js";

export interface FitRequest {
  task: FitTask;
  threads: number;
}

export interface FitResponse {
  serializedResult: string;
  /** For the task's `predict` rows. */
  predictions?: Float64Array;
}

export function handleFitRequest({ task, threads }: FitRequest): FitResponse | CloneableError {
  try {
    const [result] = runFitTasks([task], threads);
    const predictions = task.predict && predictEstimator(result.estimator, task.columns.features, task.predict);
    return { serializedResult: serializeFitResult(result), predictions };
  } catch (error) {
    return toCloneableError(error);
  }
}
