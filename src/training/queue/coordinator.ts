// The process that trains: it computes features, blends and scores, and sends every fit to the workers.
import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { integerSchema, parseOptions } from "../../core/options.js";
import type { Abortable } from "../../background/client.js";
import { getPipeline, type ModelClass, planTraining } from "../model.js";
import { parsePipelineOptions, type RunOptions } from "../options.js";
import { type Plan, runPlanAsync } from "../plan.js";
import type { Grid } from "../search/grid.js";
import { planSearch, type SearchResult } from "../search/search.js";
import { parseAddress } from "./address.js";
import {
  connectClient,
  createServerError,
  ignoreError,
  loadPeers,
  type NoteOption,
  noteSchema,
  QUEUE_NAME,
  raceSignal,
} from "./connection.js";
import { QueueExecutor } from "./executor.js";
import { expirySecondsSchema } from "./messages.js";
import { requireWorker, startWatchdog } from "./watchdog.js";

export interface QueueOptions extends NoteOption {
  /** The timeout after losing the server or its last worker, in seconds. Default 120. */
  patienceSeconds?: number;
  /** How long the server keeps the data and results of an interrupted run, in seconds. Default 86,400. */
  expirySeconds?: number;
}

/** A connection to a queue. Its results are bit-identical to local ones, and several runs may be active at once. */
export interface FitQueue {
  /** The same as `kind.train(input, options)`, for `ReturnsModel`, `ActionsModel` or `VolatilityModel`. */
  train<Input, Options, Model>(
    kind: ModelClass<Input, Options, Model>,
    input: NoInfer<Input>,
    options?: Abortable<NoInfer<Options>>,
  ): Promise<Model>;
  /** The same as `searchSettings`. */
  search<Input, Options, Model>(
    kind: ModelClass<Input, Options, Model>,
    input: NoInfer<Input>,
    grid: Grid,
    options?: Abortable<NoInfer<Options>>,
  ): Promise<SearchResult<Model>>;
  /** Aborts every active run, and disconnects. */
  close(): Promise<void>;
}

/**
 * Connects to a queue as its coordinator.
 * @param url `redis://[user[:password]@]host[:port][/database]`, or `rediss://` for TLS.
 * @throws {QuantwasmError} `QUEUE_FAILURE` within seconds if there is no server, no permission or no worker.
 */
export async function connectQueue(url: string, options?: QueueOptions): Promise<FitQueue> {
  const schema = v.strictObject({
    patienceSeconds: v.optional(integerSchema(2), 120),
    expirySeconds: v.optional(expirySecondsSchema, 86_400),
    onNote: noteSchema,
  });
  const queueOptions = parseOptions(schema, options, "connectQueue");
  const address = parseAddress(url);
  const client = await connectClient(address);
  const queue = new (loadPeers().bullmq.Queue)(QUEUE_NAME, { connection: client }).on("error", ignoreError);
  const session = { ...queueOptions, address, client, queue };
  const closeController = new AbortController();
  const activeOperations = new Set<Promise<unknown>>();

  /** Runs `operation` with a signal that `callerSignal`, `close` or the watchdog aborts. */
  async function superviseOperation<T>(operation: (signal: AbortSignal) => Promise<T>, callerSignal?: AbortSignal) {
    const timeoutController = new AbortController();
    const signal = AbortSignal.any([closeController.signal, timeoutController.signal, callerSignal ?? []].flat());
    signal.throwIfAborted();
    using _watchdog = startWatchdog(session, timeoutController);
    const promise = operation(signal);
    activeOperations.add(promise);
    try {
      return await promise;
    } catch (error) {
      throw (error as Error | undefined)?.name === "ReplyError" ? createServerError(error, address) : error;
    } finally {
      activeOperations.delete(promise);
    }
  }

  function runOnQueue<T>(plan: Plan<T>, { onProgress }: RunOptions, callerSignal?: AbortSignal): Promise<T> {
    return superviseOperation(async (signal) => {
      const executor = new QueueExecutor(session, signal, onProgress);
      let result: T | undefined;
      try {
        return (result = await runPlanAsync(plan, executor));
      } finally {
        await executor.close(result !== undefined);
      }
    }, callerSignal);
  }

  const fitQueue: FitQueue = {
    async train(kind, input, { signal, ...inputOptions } = {} as never) {
      const pipeline = getPipeline(kind);
      const trainOptions = parsePipelineOptions(pipeline, inputOptions);
      const plan = planTraining(kind, pipeline.buildDataset(input, trainOptions), trainOptions);
      return runOnQueue(plan, trainOptions, signal) as Promise<never>;
    },
    async search(kind, input, grid, { signal, ...inputOptions } = {} as never) {
      const trainOptions = parsePipelineOptions(getPipeline(kind), inputOptions);
      return runOnQueue(planSearch(kind, input, grid, inputOptions), trainOptions, signal);
    },
    async close() {
      closeController.abort(new QuantwasmError("INVALID_STATE", "The queue was closed."));
      await Promise.allSettled(activeOperations);
      // The BullMQ queue uses this client and has no connection of its own.
      client.disconnect();
    },
  };
  try {
    await superviseOperation((signal) => raceSignal(requireWorker(session), signal));
    return fitQueue;
  } catch (error) {
    await fitQueue.close();
    throw error;
  }
}
