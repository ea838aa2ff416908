import { countTrainingRows, type FitResult } from "../ensemble/fit-task.js";
import { runFitTasks } from "../ensemble/fitting.js";
import type { RunOptions } from "./options.js";
import type { Executor } from "./plan.js";

/** Creates the executor that fits one task at a time on the calling thread. */
export function createLocalExecutor({ threads = 1, onProgress }: RunOptions): Executor<FitResult[]> {
  return {
    runTasks(tasks) {
      const rowOffsets = [0];
      for (const task of tasks) rowOffsets.push(rowOffsets.at(-1)! + countTrainingRows(task));
      return runFitTasks(tasks, threads, (index, fraction) =>
        onProgress?.({
          stage: `Fit ${index + 1} of ${tasks.length} (${tasks[index].title})`,
          fraction: (rowOffsets[index] + fraction * countTrainingRows(tasks[index])) / rowOffsets[tasks.length],
        }),
      );
    },
  };
}
