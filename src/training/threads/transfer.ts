// A task's options and its result as JSON, for another thread or machine.
import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { formatValue } from "../../core/format.js";
import { integerSchema, numberSchema } from "../../core/options.js";
import { deserialize, numberArraySchema, serialize, serializeNumbers } from "../../core/serialization.js";
import { estimatorSchema, serializeEstimator } from "../../ensemble/estimator.js";
import { attachPredictions, type FitResult, type FitTask } from "../../ensemble/fit-task.js";

const FORMAT = { kind: "fit" };

/** Throws unless a task's options survive `JSON.stringify` unchanged. */
export function validateJsonOptions({ kind, options }: Pick<FitTask, "kind" | "options">): void {
  const validateJson = (value: unknown, option: string): void => {
    if (Array.isArray(value) || (value && Object.getPrototypeOf(value) === Object.prototype)) {
      for (const [key, item] of Object.entries(value)) validateJson(item, `${option}.${key}`);
    } else if (!v.is(v.nullish(v.union([v.string(), v.boolean(), numberSchema()])), value)) {
      const message = `\`${option}\` is ${formatValue(value)}, and only plain JSON can be sent to a worker.`;
      throw new QuantwasmError("INVALID_OPTION", message, { option });
    }
  };
  validateJson(options, `members.${kind}`);
}

export function serializeFitResult({ estimator, curve }: FitResult): string {
  const serializedCurve = curve && { ...curve, values: serializeNumbers(curve.values) };
  return JSON.stringify(serialize(FORMAT, { estimator: serializeEstimator(estimator), curve: serializedCurve }));
}

/** Inverts `serializeFitResult`. `predictions` are for the task's `predict` rows. */
export function deserializeFitResult(text: string, task: FitTask, predictions?: Float64Array): FitResult {
  const schema = v.strictObject({
    estimator: estimatorSchema(FORMAT.kind, task.columns.features.length),
    curve: v.optional(v.strictObject({ metric: v.string(), values: numberArraySchema(), best: integerSchema(0) })),
  });
  const { estimator, curve } = deserialize(text, FORMAT, schema);
  return attachPredictions({ estimator, curve: curve && { ...curve, values: [...curve.values] } }, task, predictions);
}
