// One run's fits on the queue. BullMQ distributes and retries the jobs, and detects dead workers.
//
// Runs, tasks and columns are content-addressed, a run by its first batch. A restarted run therefore finds the results
// of the earlier attempt, and every submission is idempotent.
import { setTimeout as sleep } from "node:timers/promises";
import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { QuantwasmError } from "../../core/errors.js";
import { pluralize } from "../../core/format.js";
import type { Floats } from "../../data/column.js";
import { estimateCost, type FitResult, type FitTask, mapColumns } from "../../ensemble/fit-task.js";
import type { RunOptions } from "../options.js";
import type { Executor } from "../plan.js";
import { deserializeFitResult, validateJsonOptions } from "../threads/transfer.js";
import type { Address } from "./address.js";
import { ignoreError, raceSignal } from "./connection.js";
import { type ColumnReference, JOB_NAME, type JobData, listColumns, VERSION } from "./messages.js";
import { computeHash, createRunStores, getPredictionsName } from "./store.js";
import { TICK_MS } from "./watchdog.js";

/** A coordinator's connection and options. */
export interface Session {
  address: Address;
  client: Redis;
  queue: Queue;
  patienceSeconds: number;
  expirySeconds: number;
  onNote: (note: string) => void;
}

type Submission = Pick<JobData, "taskId" | "task"> & { source: FitTask };

const MAX_ATTEMPTS = 3;
/** Data that is not removed within this time is left to expire. */
const CLEANUP_TIMEOUT_MS = 3000;

export class QueueExecutor implements Executor {
  private readonly references = new WeakMap<Floats, ColumnReference>();
  /** The current batch's unfinished tasks, by id. */
  private readonly pending = new Map<string, Submission>();
  /** Its subscription also shows a duplicate of this run, started elsewhere, that the stores are in use. */
  private readonly subscriber: Redis;
  private runId: string | undefined;
  private wakeUp = ignoreError;

  constructor(
    private readonly session: Session,
    private readonly signal: AbortSignal,
    private readonly onProgress: RunOptions["onProgress"],
  ) {
    this.subscriber = session.client.duplicate().on("error", ignoreError);
    this.subscriber.on("message", () => this.wakeUp());
  }

  runTasks(tasks: FitTask[]): Promise<FitResult[]> {
    return raceSignal(this.runBatch(tasks), this.signal);
  }

  /** Removes the run from the server unless a duplicate needs it. An unfinished run leaves its results to expire. */
  async close(isFinished: boolean): Promise<void> {
    const removeRun = async () => {
      const { channel, columns, results } = this.stores;
      await this.subscriber.unsubscribe(channel);
      const [, duplicateCount] = await this.session.client.pubsub("NUMSUB", channel);
      if (duplicateCount) return;
      await this.removeJobs(["wait", "failed"]);
      await columns.removeAllBlobs();
      if (isFinished) await results.removeAllBlobs();
    };
    if (this.runId) await Promise.race([removeRun().catch(ignoreError), sleep(CLEANUP_TIMEOUT_MS, 0, { ref: false })]);
    this.subscriber.disconnect();
  }

  private get stores() {
    return createRunStores(this.session.client, this.runId!, this.session.expirySeconds);
  }

  private async runBatch(tasks: FitTask[]): Promise<FitResult[]> {
    const { pending } = this;
    const batch = tasks.map((task) => this.createSubmission(task));
    this.runId ??= computeHash([VERSION, ...batch.map(({ taskId }) => taskId)].join());
    for (const submission of batch) pending.set(submission.taskId, submission);
    const total = pending.size;
    const results = new Map<string, FitResult>();
    await this.subscriber.subscribe(this.stores.channel);
    await this.collectResults(results);
    if (results.size) this.session.onNote(`Reusing ${pluralize(results.size, "finished fit")} of ${total}.`);
    await this.removeJobs(["failed"]);

    for (let reconciledAt = -Infinity; pending.size;) {
      this.signal.throwIfAborted();
      const notification = new Promise<void>((resolve) => (this.wakeUp = resolve));
      if (performance.now() - reconciledAt >= TICK_MS) {
        await this.reconcileJobs(results);
        reconciledAt = performance.now();
      } else await this.collectResults(results);
      const stage = `${results.size} of ${pluralize(total, "fit")} done on the queue`;
      this.onProgress?.({ stage, fraction: results.size / total });
      using _timer = setTimeout(this.wakeUp, TICK_MS);
      if (pending.size) await notification;
    }
    return batch.map(({ taskId }) => results.get(taskId)!);
  }

  private createSubmission(source: FitTask): Submission {
    validateJsonOptions(source);
    const { title: _title, columns, ...fields } = source;
    const references = mapColumns(columns, (column) => this.getReference(column));
    const task = { ...fields, rowCount: columns.labels[0].length, columns: references };
    return { taskId: computeHash(JSON.stringify(task)), task, source };
  }

  private getReference(column: Floats): ColumnReference {
    const width = column instanceof Float32Array ? 4 : 8;
    return this.references.getOrInsertComputed(column, () => ({ hash: computeHash(canonicalizeNaNs(column)), width }));
  }

  private getJobId(taskId: string): string {
    return `${this.runId}-${taskId}`;
  }

  private async listJobs(states: ("wait" | "active" | "failed")[]): Promise<Set<string>> {
    const jobIds = await this.session.queue.getRanges(states, 0, -1);
    return new Set(jobIds.filter((jobId) => jobId.startsWith(this.runId!)));
  }

  private async removeJobs(states: ("wait" | "failed")[]): Promise<void> {
    await Promise.all(Array.from(await this.listJobs(states), (jobId) => this.session.queue.remove(jobId)));
  }

  /** Moves the tasks whose results are stored from `pending` to `results`. */
  private async collectResults(results: Map<string, FitResult>): Promise<void> {
    const store = this.stores.results;
    const downloadResult = async (taskId: string) => {
      const { source } = this.pending.get(taskId)!;
      const count = source.predict ? source.predict.end - source.predict.start : 0;
      try {
        const text = Buffer.from(await store.getBlob(taskId)).toString();
        const predictions = count
          ? new Float64Array(await store.getBlob(getPredictionsName(taskId), 8 * count))
          : undefined;
        results.set(taskId, deserializeFitResult(text, source, predictions));
      } catch (error) {
        // A corrupt result would otherwise fail every later attempt at the run.
        await store.removeAllBlobs();
        throw error;
      }
      this.pending.delete(taskId);
    };
    await Promise.all(Array.from(await store.findStoredNames([...this.pending.keys()]), downloadResult));
  }

  /** Submits every task with neither a job nor a result: all at first, and later those that a restarted server lost. */
  private async reconcileJobs(results: Map<string, FitResult>): Promise<void> {
    // A result is stored before its job is removed, so jobs must be listed before results are collected.
    const liveJobs = await this.listJobs(["wait", "active"]);
    const failedJobs = await this.listJobs(["failed"]);
    await Promise.all([
      this.collectResults(results),
      this.stores.columns.renewExpiry(),
      this.stores.results.renewExpiry(),
    ]);
    const submissions = [...this.pending.values()];
    const failed = submissions.find(({ taskId }) => failedJobs.has(this.getJobId(taskId)));
    if (failed) {
      const reason =
        (await this.session.queue.getJob(this.getJobId(failed.taskId)))?.failedReason ?? "its job was removed";
      const explanation = reason.includes("stalled")
        ? `every worker that took it died or timed out (${reason})`
        : reason;
      throw new QuantwasmError("QUEUE_FAILURE", `The fit of ${failed.source.title} failed: ${explanation}.`);
    }
    await this.uploadColumns(submissions.flatMap(({ source }) => listColumns(source.columns)));
    await this.submitJobs(submissions.filter(({ taskId }) => !liveJobs.has(this.getJobId(taskId))));
  }

  private async submitJobs(submissions: Submission[]): Promise<void> {
    const { queue, expirySeconds } = this.session;
    // Longest-processing-time-first scheduling lets the workers finish at nearly the same time.
    const jobs = submissions
      .toSorted((a, b) => estimateCost(b.source) - estimateCost(a.source))
      .map(({ taskId, task, source: { title } }) => ({
        name: JOB_NAME,
        data: { version: VERSION, runId: this.runId, taskId, title, expirySeconds, task },
        opts: {
          jobId: this.getJobId(taskId),
          attempts: MAX_ATTEMPTS,
          removeOnComplete: true,
          removeOnFail: { age: expirySeconds },
        },
      }));
    if (jobs.length) await queue.addBulk(jobs);
  }

  private async uploadColumns(columns: Floats[]): Promise<void> {
    const missing = new Map(columns.map((column) => [this.getReference(column).hash, column]));
    for (const hash of await this.stores.columns.findStoredNames([...missing.keys()])) missing.delete(hash);
    for (const [hash, column] of missing) {
      this.signal.throwIfAborted();
      await this.stores.columns.putBlob(hash, column, hash);
    }
  }
}

/**
 * Gives every NaN in `column` the same bits, in place. The sign of a computed NaN depends on the engine's compiler tier,
 * and would give a restarted run other task ids.
 */
function canonicalizeNaNs(column: Floats): Floats {
  for (let row = 0; row < column.length; row++) if (Number.isNaN(column[row])) column.fill(NaN, row, row + 1);
  return column;
}
