import { QuantwasmError } from "../core/errors.js";
import { checkLength, type Column, toFloat64 } from "../data/column.js";
import type { BatchOptions } from "./options.js";
import { TimestampValidator } from "./timestamp-validator.js";

/** Values per kernel call: few enough to stay in the cache between the copy in and the copy out. */
export const CHUNK_LENGTH = 4096;

/** The fewest values for which a kernel call is faster than pushing them one at a time. */
export const MIN_KERNEL_LENGTH = 16;

/** The placeholder for a column that a statistic does not read. */
export const EMPTY_COLUMN: Float64Array = /* @__PURE__ */ new Float64Array(0);

/** The state of one statistic. Arguments are already validated; `y` and `time` are ignored where they do not apply. */
export interface Accumulator {
  readonly isTimed: boolean;
  /** Whether nothing has been pushed. */
  readonly isEmpty: boolean;
  push(x: number, y: number, time: number): number;
  preview(x: number, y: number, time: number): number;
  /** Replaces the last value, keeping its time. */
  revise(x: number, y: number): number;
  /** Pushes whole columns. `out` may be one of them. If `isFinal`, the state need not be updated. */
  pushAll(x: Float64Array, y: Float64Array, times: Float64Array, out: Float64Array, isFinal: boolean): void;
  serializeState(): number[];
  /** Inverts `serializeState`, given the `latest` time. Returns false if `state` is invalid. */
  restoreState(state: Float64Array, latest: number): boolean;
}

/** One or two inputs, each after its argument name. */
export type NamedInputs<Input = Column> = [name: string, x: Input, name?: string, y?: Input];

/** Validates columns and pushes them. A stream passes its `validator`; without one, the state is discarded. */
export function pushColumns(
  accumulator: Accumulator,
  [xName, xColumn, yName, yColumn]: NamedInputs,
  { times, out }: BatchOptions,
  validator?: TimestampValidator,
): Float64Array {
  const x = toFloat64(xColumn, xName);
  const y = yName ? toFloat64(yColumn!, yName) : EMPTY_COLUMN;
  if (yName) checkLength(y, x.length, yName);
  // An array was just copied into `x`, so the results can overwrite that.
  out ??= Array.isArray(xColumn) ? x : new Float64Array(x.length);
  checkLength(out, x.length, "out");
  if (accumulator.isTimed !== (times !== undefined)) {
    const message = accumulator.isTimed
      ? "`times` is missing: a window or half-life in time needs the time of each value."
      : "`times` was given, but the window or half-life counts values. Use `duration` or `halflifeDuration` for one in time.";
    throw new QuantwasmError(accumulator.isTimed ? "MISSING_OPTION" : "INVALID_OPTION", message, { option: "times" });
  }
  const elapsed = times === undefined ? y : (validator ?? new TimestampValidator()).advanceTimes(times, x.length);
  accumulator.pushAll(copyIfAliased(x, out), copyIfAliased(y, out), copyIfAliased(elapsed, out), out, !validator);
  return out;
}

/** Returns `column`, or a copy if `out` overlaps it at another offset and so could overwrite unread values. */
export function copyIfAliased(column: Float64Array, out: Float64Array): Float64Array {
  return out.byteOffset !== column.byteOffset && areOverlapping(out, column) ? column.slice() : column;
}

/** Whether two arrays share memory. Buffers are compared last, since reading a short array's `buffer` is slow. */
export function areOverlapping(a: Float64Array, b: Float64Array): boolean {
  const shift = b.byteOffset - a.byteOffset;
  return shift < a.byteLength && -shift < b.byteLength && a.buffer === b.buffer;
}
