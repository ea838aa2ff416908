import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { lowerBound } from "../core/math.js";
import { integerSchema, parseOptions } from "../core/options.js";
import { checkLength, type Column, isArrowVector, isNumeric, toFloat64 } from "../data/column.js";
import { ARROW_TIMESTAMP, readTimes, type TimeColumn } from "../data/time.js";
import { createIndexFold, divideLastHalf, type IndexFold } from "./splits.js";

/** Either `labelEnds` or `horizon` is required. */
export interface WalkForwardOptions {
  /** The number of equal test spans that cover the last half of the distinct times. Default 4. */
  folds?: number;
  /** The time at which each test span starts, instead of `folds`. The last span runs to the end. */
  boundaries?: TimeColumn;
  /** For each row, the last time that its label reads. */
  labelEnds?: TimeColumn;
  /** The number of distinct times after its own that each label reads. With 0, a label is known at its row's time. */
  horizon?: number;
  /** Makes the folds slide: each trains on at most this many distinct times, the latest after purging. Default: all. */
  trainWindow?: number;
}

type Time = number | bigint;

/** Unrounded times. `unit` is 0 for seconds, 1 for ms, 2 for µs and 3 for ns, as in Arrow; undefined if unknown. */
interface ExactTimes {
  name: string;
  values: Time[];
  unit?: number;
  /** Whether the type of the column states `unit`. */
  isTyped: boolean;
}

const NANOSECONDS_PER_UNIT = [1e9, 1e6, 1e3, 1];

/**
 * Creates expanding or sliding walk-forward folds. Rows that share a time stay together, and a training row is purged if its label
 * reaches the test span.
 * @param times Each row's time, in ascending order. It may differ in type and unit from `labelEnds` and `boundaries`.
 * @param options The extent of the labels, the test spans and the training window.
 * @returns Each fold's training and test rows, as indices.
 * @throws {QuantwasmError} `MISSING_OPTION` without `labelEnds` or `horizon`; `INVALID_TIME` for a missing or unordered
 * time, or a label that ends before its time; `AMBIGUOUS_VALUE` for an unknown unit; `INSUFFICIENT_DATA` for an empty fold.
 */
export function walkForward(times: TimeColumn, options: WalkForwardOptions): IndexFold[] {
  const column = v.optional(v.custom<TimeColumn>(() => true));
  const schema = v.strictObject({
    folds: v.optional(integerSchema(1, 100_000), 4),
    boundaries: column,
    labelEnds: column,
    horizon: v.optional(integerSchema(0)),
    trainWindow: v.optional(integerSchema(1)),
  });
  const {
    folds,
    boundaries,
    labelEnds,
    horizon = 0,
    trainWindow = Infinity,
  } = parseOptions(schema, options, "walkForward");
  if (!labelEnds === (options?.horizon === undefined)) {
    const message =
      "walkForward needs exactly one of `labelEnds` and `horizon`, to purge labels that reach a test span.";
    throw new QuantwasmError(labelEnds ? "INVALID_OPTION" : "MISSING_OPTION", message, { option: "horizon" });
  }
  const columns = [
    readExactTimes(times, "times"),
    labelEnds && readExactTimes(labelEnds, "labelEnds"),
    boundaries && readExactTimes(boundaries, "boundaries"),
  ];
  const [starts = [], ends = starts, firstTimes] = convertToCommonUnit(columns);
  checkLength(ends, starts.length, "labelEnds");
  const groupOffsets: number[] = [];
  starts.forEach((time, row) => {
    if (time < starts[row - 1] || ends[row] < time) {
      const detail =
        ends[row] < time ? `labelEnds[${row}] is before times[${row}]` : `times[${row}] is before times[${row - 1}]`;
      throw new QuantwasmError("INVALID_TIME", `walkForward: ${detail}.`, { row });
    }
    if (row === 0 || time > starts[row - 1]) groupOffsets.push(row);
  });
  const rows = new Int32Array(ends.length).map((_, row) => row);
  const testStarts =
    firstTimes?.map((time) => lowerBound(starts, time)) ??
    divideLastHalf({ start: 0, end: groupOffsets.length }, folds)
      .slice(0, -1)
      .map((group) => groupOffsets[group]);
  return testStarts.map((start, k) => {
    const test = rows.slice(start, testStarts[k + 1]);
    const trainEnd = groupOffsets[lowerBound(groupOffsets, start) - horizon] ?? 0;
    const isKnown = (row: number) => ends[row] < starts[start];
    const lastRow = rows.subarray(0, trainEnd).findLastIndex(isKnown);
    const trainStart = groupOffsets[lowerBound(groupOffsets, lastRow + 1) - trainWindow] ?? 0;
    return createIndexFold(rows.subarray(trainStart, trainEnd).filter(isKnown), test, k);
  });
}

/** Returns the columns' values: unchanged if their units are equal, and otherwise in nanoseconds. `times` is first. */
function convertToCommonUnit(columns: (ExactTimes | undefined)[]): (Time[] | undefined)[] {
  const { values, unit, isTyped } = columns[0]!;
  // Plain numbers that start outside the range of Unix times are counters, and so are the numbers given with them.
  const isCounter = inferUnit(values[0]) !== unit && columns.every((column) => !column?.isTyped);
  if (isCounter || columns.every((column) => !column || column.unit === unit))
    return columns.map((column) => column?.values);
  return columns.map((column) => {
    const columnUnit = column?.unit ?? (isTyped && inferUnit(values.at(-1)!) === undefined ? unit : undefined);
    if (!column || columnUnit !== undefined) return column?.values.map((time) => toNanoseconds(time, columnUnit!));
    const message = `walkForward: the unit of ${column.name} is unknown, since its values are not Unix times from 1973 to 2286. Use one type for all times.`;
    throw new QuantwasmError("AMBIGUOUS_VALUE", message, { argument: column.name });
  });
}

/** Infers a Unix time's unit from its magnitude. The ranges are disjoint from 1973 to 2286. */
function inferUnit(time: Time): number | undefined {
  const unit = NANOSECONDS_PER_UNIT.findIndex((scale) => time >= 1e17 / scale && time < 1e19 / scale);
  return unit < 0 ? undefined : unit;
}

/** A fraction is rounded to the microsecond, which is the resolution of a Unix time in a double. */
function toNanoseconds(time: Time, unit: number): Time {
  const scale = NANOSECONDS_PER_UNIT[unit];
  if (typeof time === "bigint") return time * BigInt(scale);
  if (!Number.isFinite(time)) return time;
  return BigInt(Math.trunc(time)) * BigInt(scale) + BigInt(1000 * Math.round(((time % 1) * scale) / 1000));
}

function readExactTimes(column: TimeColumn, name: string): ExactTimes {
  const vector = isArrowVector(column) ? column : undefined;
  const isTyped = vector
    ? !isNumeric(vector)
    : Array.isArray(column) && column.some((cell) => cell instanceof Date || typeof cell === "string");
  const chunks = vector?.data ?? [{ values: column, length: column?.length, nullCount: 0 }];
  const { typeId, unit: arrowUnit } = (vector?.type ?? {}) as { typeId?: number; unit?: number };
  const hasBigints = chunks.every(
    ({ values, nullCount }) => !nullCount && typeof (values as Time[] | undefined)?.[0] === "bigint",
  );
  const values: Time[] = hasBigints
    ? chunks.flatMap(({ values, length }) => Array.from(values as bigint[]).slice(0, length))
    : Array.from(isTyped ? readTimes(column, name) : toFloat64(column as Column, name));
  const row = values.findIndex((time) => typeof time !== "bigint" && (typeof time !== "number" || Number.isNaN(time)));
  if (row >= 0)
    throw new QuantwasmError("INVALID_TIME", `walkForward: ${name}[${row}] is missing.`, { argument: name, row });
  // Both `readTimes` and a 64-bit Arrow date give milliseconds.
  const typedUnit = hasBigints && typeId === ARROW_TIMESTAMP ? arrowUnit : 1;
  const unit = isTyped ? typedUnit : inferUnit(values.findLast((time) => time < Infinity) ?? NaN);
  return { name, values, isTyped, unit };
}
