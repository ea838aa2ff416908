// A task as a BullMQ job. Everything that a worker reads from a job is validated here, or by the fit itself.
import * as v from "valibot";
import manifest from "../../../package.json" with { type: "json" };
import { QuantwasmError } from "../../core/errors.js";
import { formatValue } from "../../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../../core/limits.js";
import { formatIssue, fractionSchema, integerSchema } from "../../core/options.js";
import { ESTIMATOR_KINDS } from "../../ensemble/estimator.js";
import type { TrainingColumns } from "../../ensemble/fit-task.js";

export const VERSION: string = manifest.version;

export const JOB_NAME = "fit";
export const expirySecondsSchema = integerSchema(10, 30 * 86_400);
const MAX_TASK_VALUES = 10_000_000_000;

const hashSchema = v.pipe(v.string(), v.regex(/^[\da-f]{32}$/, "a hash"));
const columnSchema = v.strictObject({ hash: hashSchema, width: v.picklist([4, 8]) });
const columnsSchema = v.pipe(v.array(columnSchema), v.nonEmpty("at least one column"));
const rangeSchema = v.strictObject({ start: integerSchema(0), end: integerSchema(0) });
const taskSchema = v.strictObject({
  kind: v.picklist(ESTIMATOR_KINDS),
  options: v.record(v.string(), v.unknown()),
  rowCount: integerSchema(1, INPUT_LIMITS.rows),
  columns: v.strictObject({ features: columnsSchema, labels: columnsSchema, weights: v.optional(columnSchema) }),
  train: rangeSchema,
  validation: v.optional(rangeSchema),
  predict: v.optional(rangeSchema),
  unweightedValidation: v.optional(v.boolean()),
  fillMissing: v.optional(v.boolean()),
  standardize: v.optional(v.boolean()),
  sample: v.optional(v.strictObject({ fraction: fractionSchema, seed: integerSchema(0) })),
});
const jobSchema = v.strictObject({
  version: v.string(),
  runId: hashSchema,
  taskId: hashSchema,
  title: v.string(),
  expirySeconds: expirySecondsSchema,
  task: v.pipe(
    taskSchema,
    v.check(
      ({ train, validation = train, predict = train, rowCount }) =>
        [train, validation, predict].every(({ start, end }) => start <= end && end <= rowCount),
      "a task whose ranges lie within its rows",
    ),
  ),
});

/** Identifies a column by the hash of its bytes and the size of one value. */
export type ColumnReference = v.InferOutput<typeof columnSchema>;
/** `task` has references in place of its columns, and `taskId` is its hash. */
export type JobData = v.InferOutput<typeof jobSchema>;

export function listColumns<Column>({ features, labels, weights }: TrainingColumns<Column>): Column[] {
  return [...features, ...labels, ...(weights ? [weights] : [])];
}

export function parseJob(jobName: string, data: unknown): JobData {
  const { version } = Object(data) as Partial<JobData>;
  if (typeof version === "string" && version !== VERSION) {
    const message = `The task is from quantwasm ${version} and this worker has ${VERSION}, whose results could differ. Install the same version everywhere.`;
    throw new QuantwasmError("UNSUPPORTED_VERSION", message, { version });
  }
  if (jobName !== JOB_NAME) {
    throw new QuantwasmError("QUEUE_FAILURE", `A worker runs only fits, not a job named ${formatValue(jobName)}.`);
  }
  const job = v.safeParse(jobSchema, data, { abortEarly: true });
  if (!job.success)
    throw new QuantwasmError("QUEUE_FAILURE", `This is not a quantwasm task: ${formatIssue(job.issues[0])}.`);
  const { rowCount, columns } = job.output.task;
  checkLimit(rowCount * columns.features.length, MAX_TASK_VALUES, "The task", "feature values");
  return job.output;
}
