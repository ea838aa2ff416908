// The calling side of `trainAsync`. src/workers/serve.ts is the other.
import { startTrainingThread } from "#threads";
import { type CloneableError, fromCloneableError } from "../core/errors.js";
import type { Serialized } from "../core/serialization.js";
import { toCloneable } from "./cloneable.js";

/** The options of a `train` call, plus a signal that aborts it. */
export type Abortable<Options> = Options & { signal?: AbortSignal };

export interface TrainingRequest {
  /** The name of the class whose `train` is called. */
  className: string;
  args: unknown[];
  options: object;
  reportsProgress: boolean;
  /** Shared memory in which the caller answers each progress report. */
  reply?: Int32Array;
  /** The number of the progress report at which to stop, in a replay. */
  stopAt?: number;
}

export interface TrainingResult<Details = unknown> {
  saved: Serialized;
  /** The model's `evaluation` or `history`, which are not saved. */
  details: Details;
}

export type TrainingMessage = { progress: unknown } | CloneableError | TrainingResult;

export const REPLY = { pending: 0, proceed: 1, stop: 2 };

/** Calls `className.train(...args, options)` on a new thread. */
export async function trainInBackground<Details>(
  className: string,
  args: unknown[],
  abortableOptions: Abortable<{ onProgress?: (progress: never) => unknown }> | undefined,
): Promise<TrainingResult<Details>> {
  const { signal, onProgress, ...options } = abortableOptions ?? {};
  const reply = typeof SharedArrayBuffer === "function" ? new Int32Array(new SharedArrayBuffer(4)) : undefined;
  const runRequest = async (request: TrainingRequest): Promise<TrainingResult> => {
    signal?.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<TrainingResult | number>();
    const finished = new AbortController();
    signal?.addEventListener("abort", () => reject(signal.reason), { signal: finished.signal });
    let reportCount = 0;
    const handleMessage = (message: TrainingMessage) => {
      if ("saved" in message) return resolve(message);
      if ("error" in message) return reject(fromCloneableError(message));
      const shouldStop = onProgress?.(message.progress as never) === false;
      reportCount++;
      if (!reply) return shouldStop ? resolve(reportCount) : undefined;
      Atomics.store(reply, 0, shouldStop ? REPLY.stop : REPLY.proceed);
      Atomics.notify(reply, 0);
    };
    const terminate = startTrainingThread(
      request,
      (message) => void Promise.try(handleMessage, message as never).catch(reject),
      reject,
    );
    const result = await promise.finally(() => (finished.abort(), terminate()));
    // Without shared memory a busy worker cannot be told to stop, but training is deterministic and can be replayed.
    return typeof result === "number" ? runRequest({ ...request, stopAt: result }) : result;
  };
  const cloneableArgs = args.map((arg) => toCloneable(arg, "The data"));
  const request = { className, args: cloneableArgs, options: toCloneable(options, "options") as object };
  return (await runRequest({
    ...request,
    reportsProgress: onProgress !== undefined,
    reply,
  })) as TrainingResult<Details>;
}
