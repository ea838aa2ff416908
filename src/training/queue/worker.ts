// A worker takes one job at a time, downloads the columns that it lacks, fits, and stores the result. It fits on a
// second thread, so that its main thread can renew the job's lock.
import { hostname } from "node:os";
import type { Redis } from "ioredis";
import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { pluralize } from "../../core/format.js";
import { integerSchema, parseOptions, threadCountSchema } from "../../core/options.js";
import { mapColumns } from "../../ensemble/fit-task.js";
import { FitThread } from "../threads/fit-thread.js";
import { formatAddress, parseAddress, redactError } from "./address.js";
import {
  connectClient,
  createServerError,
  ignoreError,
  loadPeers,
  type NoteOption,
  noteSchema,
  QUEUE_NAME,
} from "./connection.js";
import { type JobData, listColumns, parseJob, VERSION } from "./messages.js";
import { type BlobStore, createRunStores, getPredictionsName } from "./store.js";

export interface WorkerOptions extends NoteOption {
  /** Threads for each fit. Default 1. */
  threads?: number;
  /** The timeout after which an unresponsive worker's task goes to another, in seconds. Default 15. */
  lockSeconds?: number;
}

export interface QueueWorker {
  /** Finishes the current task, and disconnects. */
  close(): Promise<void>;
}

/** How many times a task may lose its worker before it fails. */
const MAX_STALLS = 2;
const EVICTION_INTERVAL_MS = 5000;

/**
 * Runs a queue's fits until it is closed.
 * @param url The server, as for `connectQueue`.
 * @throws {QuantwasmError} `QUEUE_FAILURE` if there is no server, or its user lacks a permission.
 */
export async function startWorker(url: string, options?: WorkerOptions): Promise<QueueWorker> {
  const schema = v.strictObject({
    threads: v.optional(threadCountSchema, 1),
    lockSeconds: v.optional(integerSchema(1, 3600), 15),
    onNote: noteSchema,
  });
  const { threads, lockSeconds, onNote } = parseOptions(schema, options, "startWorker");
  const address = parseAddress(url);
  const { Worker, UnrecoverableError } = loadPeers().bullmq;
  const client = await connectClient(address);
  const thread = new FitThread();
  const cache = new ColumnCache();

  async function runJob(job: JobData): Promise<void> {
    const { runId, taskId, title, expirySeconds, task } = job;
    const stores = createRunStores(client, runId, expirySeconds);
    if ((await stores.results.findStoredNames([taskId])).size) return;
    onNote(`Fitting ${title}.`);
    const columns = await cache.loadColumns(job, stores.columns, onNote);
    const { serializedResult, predictions } = await thread.runFit({ task: { ...task, title, columns }, threads });
    // A run removes its columns when it ends, and nothing would remove a later result.
    if (!(await stores.columns.hasBlobs())) return;
    if (predictions) await stores.results.putBlob(getPredictionsName(taskId), predictions);
    await stores.results.putBlob(taskId, Buffer.from(serializedResult));
    await client.publish(stores.channel, taskId);
  }

  async function processJob({ name, data }: { name: string; data: unknown }): Promise<void> {
    try {
      await runJob(parseJob(name, data));
    } catch (error) {
      const reason = `${redactError(error, address)} (worker ${process.pid} on ${hostname()})`;
      onNote(`A task failed: ${reason}.`);
      // A QuantwasmError is deterministic, so the job is not retried.
      throw error instanceof QuantwasmError ? new UnrecoverableError(reason) : new Error(reason);
    }
  }

  const worker = new Worker(QUEUE_NAME, processJob, {
    connection: client,
    autorun: false,
    lockDuration: 1000 * lockSeconds,
    stalledInterval: 500 * lockSeconds,
    maxStalledCount: MAX_STALLS,
  }).on("error", ignoreError);
  const evictionTimer = setInterval(
    () => void (client.status === "ready" && cache.evictEndedRuns().catch(ignoreError)),
    EVICTION_INTERVAL_MS,
  );
  const close = async () => {
    clearInterval(evictionTimer);
    await worker.close(client.status !== "ready").catch(ignoreError);
    client.disconnect();
    await thread.terminate();
  };
  try {
    await worker.waitUntilReady();
  } catch (error) {
    await close();
    throw createServerError(error, address);
  }
  worker.run().catch(ignoreError);
  onNote(`quantwasm ${VERSION} is waiting for tasks from ${formatAddress(address)}.`);
  reportOutages(client, onNote);
  return { close };
}

function reportOutages(client: Redis, onNote: (note: string) => void): void {
  client.once("reconnecting", () => {
    onNote("Lost the server. Trying again until it is back.");
    client.once("ready", () => {
      onNote("The server is back.");
      reportOutages(client, onNote);
    });
  });
}

/** Each run's columns by hash, downloaded once and kept for as long as the server keeps them. */
class ColumnCache {
  private readonly runs = new Map<string, { store: BlobStore; buffers: Map<string, SharedArrayBuffer> }>();

  async loadColumns({ runId, task }: JobData, store: BlobStore, onNote: (note: string) => void) {
    if (!this.runs.has(runId)) await this.evictEndedRuns();
    const { buffers } = this.runs.getOrInsert(runId, { store, buffers: new Map() });
    const cachedCount = buffers.size;
    for (const { hash, width } of listColumns(task.columns)) {
      if (!buffers.has(hash)) buffers.set(hash, await store.getBlob(hash, width * task.rowCount));
    }
    if (buffers.size > cachedCount) onNote(`Fetched ${pluralize(buffers.size - cachedCount, "column")}.`);
    return mapColumns(task.columns, ({ hash, width }) => {
      const values = width === 4 ? new Float32Array(buffers.get(hash)!) : new Float64Array(buffers.get(hash)!);
      if (values.length === task.rowCount) return values;
      throw new QuantwasmError("LENGTH_MISMATCH", "The task's columns differ in length.");
    });
  }

  async evictEndedRuns(): Promise<void> {
    for (const [runId, { store }] of this.runs) if (!(await store.hasBlobs())) this.runs.delete(runId);
  }
}
