// A pipeline never fits an estimator itself. It is a generator that yields batches of independent tasks and receives
// their results, so one definition runs on this thread, on a thread pool or on a queue.
import type { FitResult, FitTask } from "../ensemble/fit-task.js";

export type Plan<T> = Generator<FitTask[], T, FitResult[]>;

/** Runs a batch of tasks, and returns their results in the same order. */
export interface Executor<Results = FitResult[] | Promise<FitResult[]>> {
  runTasks(tasks: FitTask[]): Results;
}

export function runPlan<T>(plan: Plan<T>, executor: Executor<FitResult[]>): T {
  let step = plan.next();
  while (!step.done) step = plan.next(executor.runTasks(step.value));
  return step.value;
}

export async function runPlanAsync<T>(plan: Plan<T>, executor: Executor): Promise<T> {
  let step = plan.next();
  while (!step.done) step = plan.next(await executor.runTasks(step.value));
  return step.value;
}

/** Creates the plan that fits one batch. */
export function* createBatchPlan(tasks: FitTask[]): Plan<FitResult[]> {
  return yield tasks;
}

/** Returns the plan with each of its batches replaced by the plan that `mapBatch` makes of it. */
export function* mapBatches<T>(plan: Plan<T>, mapBatch: (tasks: FitTask[]) => Plan<FitResult[]>): Plan<T> {
  let step = plan.next();
  while (!step.done) step = plan.next(yield* mapBatch(step.value));
  return step.value;
}

/** Advances plans in lockstep, so that their tasks share batches. */
export function* runConcurrently<T>(plans: readonly Plan<T>[]): Plan<T[]> {
  let steps = plans.map((plan) => plan.next());
  while (steps.some((step) => !step.done)) {
    const results = [...(yield steps.flatMap((step) => (step.done ? [] : step.value)))];
    steps = steps.map((step, k) => (step.done ? step : plans[k].next(results.splice(0, step.value.length))));
  }
  return steps.map((step) => step.value as T);
}

/** Completes each plan before the next starts, so that only one holds its data in memory. */
export function* runSequentially<T>(plans: readonly Plan<T>[]): Plan<T[]> {
  const results: T[] = [];
  for (const plan of plans) results.push(yield* plan);
  return results;
}
