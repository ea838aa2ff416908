// "#threads" in browsers. A page may not block, and a worker that does block cannot start workers of its own. So
// training runs in a worker, and the page starts that worker's kernel threads.
import { QuantwasmError } from "../core/errors.js";
import type { Assignment } from "./fork-join.js";

/** A new worker's first message. A training worker requests a kernel thread by posting an `assignment` to the page. */
export type WorkerMessage = { request: unknown } | { assignment: Assignment };

/** "quantwasm/browser" sets `startWorker`, so that only its users bundle the worker. A training worker sets the other. */
export const host: { startWorker?: () => Worker; postToMainThread?: (workerMessage: WorkerMessage) => void } = {};

export function canStartThreads(): boolean {
  return host.postToMainThread !== undefined && crossOriginIsolated;
}

export function startKernelThread(assignment: Assignment): void {
  host.postToMainThread?.({ assignment });
}

/** Starts a worker that serves a `trainAsync` request, and returns the function that terminates it and its threads. */
export function startTrainingThread(
  request: unknown,
  onMessage: (message: unknown) => void,
  onError: (error: Error) => void,
): () => void {
  const { startWorker } = host;
  if (!startWorker) {
    throw new QuantwasmError(
      "UNSUPPORTED_RUNTIME",
      'Before training in the background in a page, call useWorkers() from "quantwasm/browser".',
    );
  }
  const workers: Worker[] = [];
  const spawnWorker = (workerMessage: WorkerMessage) => {
    const worker = startWorker();
    workers.push(worker);
    worker.onmessage = ({ data }) => ("assignment" in data ? spawnWorker(data) : onMessage(data));
    worker.onerror = ({ message }) => onError(createWorkerError(message));
    worker.postMessage(workerMessage);
  };
  const terminateWorkers = () => workers.forEach((worker) => worker.terminate());
  try {
    spawnWorker({ request });
  } catch (error) {
    terminateWorkers();
    throw error;
  }
  return terminateWorkers;
}

/** A browser provides no `message` for a script that it could not fetch. */
function createWorkerError(message: string | undefined): Error {
  if (message) return new Error(`The training worker failed: ${message}`);
  return new QuantwasmError(
    "UNSUPPORTED_RUNTIME",
    'The training worker did not load. Bundle "quantwasm/worker" as quantwasm-worker.js beside the script that calls ' +
      "useWorkers(), and let the content security policy allow it (worker-src 'self').",
  );
}
