// One fit on each thread of this machine. Small fits gain little from dividing one fit's loops among threads.
import { pluralize } from "../../core/format.js";
import { allocateArray } from "../../core/limits.js";
import type { Floats } from "../../data/column.js";
import { estimateCost, type FitResult, type FitTask, mapColumns } from "../../ensemble/fit-task.js";
import { createLocalExecutor } from "../local-executor.js";
import { getPipeline, type ModelClass } from "../model.js";
import { parsePipelineOptions, type RunOptions } from "../options.js";
import { type Executor, runPlanAsync } from "../plan.js";
import type { Grid } from "../search/grid.js";
import { planSearch, type SearchResult } from "../search/search.js";
import { FitThread } from "./fit-thread.js";
import { deserializeFitResult, validateJsonOptions } from "./transfer.js";

/** The maximum number of feature values in concurrent fits. Larger fits run sequentially, which bounds memory. */
const MAX_CONCURRENT_VALUES = 400_000_000;

/** The same as `searchSettings`, bit for bit, with up to `options.threads` concurrent fits. It needs no server. */
export async function searchOnThreads<Input, Options, Model>(
  kind: ModelClass<Input, Options, Model>,
  input: NoInfer<Input>,
  grid: Grid,
  options?: NoInfer<Options>,
): Promise<SearchResult<Model>> {
  await using executor = new ThreadExecutor(parsePipelineOptions(getPipeline(kind), options));
  return await runPlanAsync(planSearch(kind, input, grid, options), executor);
}

class ThreadExecutor implements Executor {
  private readonly fitThreads: FitThread[] = [];
  private readonly sharedColumns = new WeakMap<Floats, Floats>();

  constructor(private readonly options: RunOptions) {}

  async runTasks(tasks: FitTask[]): Promise<FitResult[]> {
    const { threads = 1, onProgress } = this.options;
    tasks.forEach(validateJsonOptions);
    const maxValues = tasks.reduce(
      (max, { columns }) => Math.max(max, columns.features.length * columns.labels[0].length),
      0,
    );
    const concurrency = Math.min(threads, tasks.length, Math.floor(MAX_CONCURRENT_VALUES / maxValues));
    if (concurrency < 2) return createLocalExecutor(this.options).runTasks(tasks);

    const pending = [...tasks.keys()].sort((a, b) => estimateCost(tasks[a]) - estimateCost(tasks[b]));
    const results: FitResult[] = [];
    let doneCount = 0;
    const runPendingTasks = async (_: unknown, threadIndex: number) => {
      const thread = (this.fitThreads[threadIndex] ??= new FitThread());
      for (let k = pending.pop(); k !== undefined; k = pending.pop()) {
        const columns = mapColumns(tasks[k].columns, (column) =>
          this.sharedColumns.getOrInsertComputed(column, copyToSharedMemory),
        );
        const request = { task: { ...tasks[k], columns }, threads: Math.floor(threads / concurrency) };
        const { serializedResult, predictions } = await thread.runFit(request);
        results[k] = deserializeFitResult(serializedResult, tasks[k], predictions);
        doneCount++;
        onProgress?.({
          stage: `${doneCount} of ${pluralize(tasks.length, "fit")} done`,
          fraction: doneCount / tasks.length,
        });
      }
    };
    await Promise.all(Array.from({ length: concurrency }, runPendingTasks)).finally(() => (pending.length = 0));
    return results;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.fitThreads.map((thread) => thread.terminate()));
  }
}

function copyToSharedMemory(column: Floats): Floats {
  const buffer = allocateArray(SharedArrayBuffer, column.byteLength);
  const copy = column instanceof Float32Array ? new Float32Array(buffer) : new Float64Array(buffer);
  copy.set(column);
  return copy;
}
