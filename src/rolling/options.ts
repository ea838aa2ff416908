import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { integerSchema, numberSchema, type RequireOne } from "../core/options.js";
import type { Column } from "../data/column.js";
import type { Time } from "./timestamp-validator.js";

export const MAX_WINDOW = 10_000_000;

/** The options of a batch call that its stream does not have. */
export interface BatchOptions {
  /** Each value's time, in order, for a window or half-life in time. Numbers or bigints, in any one unit. */
  times?: Column;
  /** The array that receives the results. It may be the input. */
  out?: Float64Array;
}

/** Give either `window` or `duration`. A window trails, and includes the current value. */
export type WindowOptions = RequireOne<WindowFields, "window" | "duration">;

export interface WindowFields {
  /** The window's length in values. */
  window?: number;
  /** The window's length in the unit of the times. A value exactly this old is excluded. */
  duration?: Time;
  /** The fewest non-NaN values for which a window gives a result. Default: `window`, or 1 with `duration`. */
  minPeriods?: number;
}

export type VarianceOptions = WindowOptions & {
  /** The sum of squares is divided by the count minus this. Default 1. */
  ddof?: number;
};

export type QuantileOptions = WindowOptions & {
  /** From 0 to 1. Between two values, the quantile is interpolated linearly. */
  quantile: number;
};

/** The option schemas of a stream and of its batch call. */
export type OptionSchemas = Readonly<Record<"stream" | "batch", v.StrictObjectSchema<v.ObjectEntries, undefined>>>;

export function outSchema() {
  return v.optional(v.custom<Float64Array>((value) => value instanceof Float64Array, "a Float64Array"));
}

export function durationSchema() {
  const isDuration = (value: unknown) => (typeof value === "bigint" || Number.isFinite(value)) && (value as number) > 0;
  return v.optional(v.custom<Time>(isDuration, "a positive number"));
}

export function createOptionSchemas(entries: v.ObjectEntries): OptionSchemas {
  const batchEntries = { ...entries, times: v.optional(v.unknown()), out: outSchema() };
  return { stream: v.strictObject(entries), batch: v.strictObject(batchEntries) };
}

function createWindowSchemas(getExtraEntries: () => v.ObjectEntries = () => ({})): OptionSchemas {
  return createOptionSchemas({
    window: v.optional(integerSchema(1, MAX_WINDOW)),
    duration: durationSchema(),
    minPeriods: v.optional(integerSchema(1)),
    ...getExtraEntries(),
  });
}

export const windowSchemas = /* @__PURE__ */ createWindowSchemas();
export const varianceSchemas = /* @__PURE__ */ createWindowSchemas(() => ({ ddof: v.optional(integerSchema(0), 1) }));
export const quantileSchemas = /* @__PURE__ */ createWindowSchemas(() => ({
  quantile: numberSchema("from 0 to 1", (level) => level >= 0 && level <= 1),
}));

/** Creates the error for an `option` that conflicts with the others. */
export function createConflictError(callerName: string, option: string, reason: string): QuantwasmError {
  return new QuantwasmError("INVALID_OPTION", `${callerName}: ${reason}.`, { option });
}
