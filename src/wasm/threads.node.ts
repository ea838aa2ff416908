// "#threads" in Node, Deno and Bun.
import { Worker } from "node:worker_threads";
import { script as kernelScript } from "#assets/kernel-script";
import { script as trainingScript } from "#training-script";
import type { Assignment } from "./fork-join.js";

export function canStartThreads(): boolean {
  return true;
}

/**
 * `script` is source text, since a server's bundle has none of this package's files. The parent's `execArgv` is omitted
 * because some flags, such as --input-type, change how that text is evaluated.
 */
function startWorker(script: string, workerData: unknown): Worker {
  return new Worker(script, { eval: true, workerData, execArgv: [] });
}

/** Starts a thread that serves one `trainAsync` `request` or, without one, the fit requests that are posted to it. */
export function startTrainingWorker(request?: unknown): Worker {
  return startWorker(trainingScript, request);
}

export function startKernelThread(assignment: Assignment): void {
  const worker = startWorker(kernelScript, assignment);
  worker.on("error", (error: Error) => process.emitWarning(`A quantwasm thread did not start: ${error.message}`));
  worker.unref();
}

/** Starts a thread that serves a `trainAsync` request, and returns the function that terminates it. */
export function startTrainingThread(
  request: unknown,
  onMessage: (message: unknown) => void,
  onError: (error: Error) => void,
): () => void {
  const worker = startTrainingWorker(request);
  worker.on("message", onMessage).on("error", onError);
  return () => void worker.terminate();
}
