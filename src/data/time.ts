// Numeric, Arrow and ISO 8601 times. Nothing here depends on the machine's time zone or loads a date library.
import { QuantwasmError } from "../core/errors.js";
import { formatValue, type RowLocator } from "../core/format.js";
import { INPUT_LIMITS } from "../core/limits.js";
import { type ArrowVector, getStoredNumbers, isArrowVector, isNumeric, toFloat64 } from "./column.js";
import type { TableColumn } from "./table.js";

/** One day in milliseconds. */
export const DAY = 86_400_000;
/** The first four are in the order of Arrow's TimeUnit. */
export const TIME_UNITS = ["s", "ms", "us", "ns", "excel"] as const;
export type TimeUnit = (typeof TIME_UNITS)[number];

/** Arrow timestamps or dates, `Date`s, Unix times or ISO 8601 text. */
export type TimeColumn = TableColumn | readonly (Date | string | number | null)[];

export interface TimeOptions {
  /** The unit of plain numbers. By default it is inferred from their magnitude. */
  unit?: TimeUnit;
  locateRow?: RowLocator;
  /** Rejects numbers that are too small for their unit to be inferred, instead of reading them as milliseconds. */
  strict?: boolean;
}

const ARROW_DATE = 8;
export const ARROW_TIMESTAMP = 10;
const EXCEL_DAYS_TO_1970 = 25_569;

// From 1973 to 2286, the ranges of Unix times in different units do not overlap.
const MIN_SECONDS = 1e8;
const MAX_SECONDS = 1e10;
const MIN_MILLISECONDS = 1e11;
const MIN_MICROSECONDS = 1e14;
const MIN_NANOSECONDS = 1e17;

/**
 * Converts `column` to milliseconds since 1970 UTC, with microsecond precision and NaN for missing values. The result
 * may share memory with `column`.
 */
export function readTimes(column: TimeColumn, name: string, options: TimeOptions = {}): Float64Array {
  const locateRow = options.locateRow ?? ((row) => `${name}[${row}]`);
  if (isArrowVector(column)) {
    const { typeId } = column.type;
    if (typeId === ARROW_TIMESTAMP || typeId === ARROW_DATE) return convertArrowTimes(column, name);
    if (!isNumeric(column)) column = Array.from(column) as TimeColumn;
  }
  if (!Array.isArray(column)) return convertEpochs(toFloat64(column as Float64Array, name), options, locateRow);

  const epochs = new Float64Array(column.length).fill(NaN);
  const parseIso = createIsoParser();
  let dates: Float64Array | undefined;
  for (let row = 0; row < column.length; row++) {
    const cell: unknown = column[row];
    if (typeof cell === "number" || typeof cell === "bigint") epochs[row] = Number(cell);
    else if (typeof cell === "string" && /^-?\d+(\.\d+)?$/.test(cell)) epochs[row] = Number(cell);
    else if (cell !== null && cell !== undefined && cell !== "") {
      dates ??= new Float64Array(column.length).fill(NaN);
      dates[row] = cell instanceof Date ? cell.getTime() : typeof cell === "string" ? parseIso(cell) : NaN;
      if (Number.isNaN(dates[row])) throw createInvalidTimeError(locateRow(row), cell);
    }
  }
  const times = convertEpochs(epochs, options, locateRow);
  return dates?.map((date, row) => (Number.isNaN(date) ? times[row] : date)) ?? times;
}

export function createInvalidTimeError(location: string, cell: unknown): QuantwasmError {
  const advice = "Use Unix time, or ISO 8601 such as 2025-03-14T09:30:00Z.";
  return new QuantwasmError("INVALID_TIME", `${location}: ${formatValue(cell)} is not a time. ${advice}`, { location });
}

function convertArrowTimes(vector: ArrowVector, name: string): Float64Array {
  const { typeId, unit } = vector.type as { typeId: number; unit: number };
  // The values are stored as integers, so this is a copy. A date's `unit` is 0 for days, or 1 for milliseconds.
  const times = getStoredNumbers(vector, name) as Float64Array;
  if (typeId === ARROW_DATE) return unit ? times : times.map((days) => days * DAY);
  return convertToMilliseconds(times, TIME_UNITS[unit], times);
}

export function toMilliseconds(count: number, unit: TimeUnit): number {
  if (unit === "ms") return count;
  if (unit === "s") return Math.round(count * 1e6) / 1000;
  if (unit === "us") return count / 1000;
  if (unit === "excel") return Math.round((count - EXCEL_DAYS_TO_1970) * 86_400) * 1000;
  // After 2043, doubles are 512 ns apart, and rounding to microseconds could move a whole millisecond.
  const milliseconds = Math.round(count / 1e6);
  return milliseconds * 1e6 === count ? milliseconds : Math.round(count / 1000) / 1000;
}

function convertToMilliseconds(counts: Float64Array, unit: TimeUnit, output?: Float64Array): Float64Array {
  if (unit === "ms") return counts;
  output ??= new Float64Array(counts.length);
  for (let row = 0; row < counts.length; row++) output[row] = toMilliseconds(counts[row], unit);
  return output;
}

/** Without `unit`, each number's unit is inferred alone, since exchanges have changed unit in the middle of a history. */
function convertEpochs(epochs: Float64Array, { unit, strict }: TimeOptions, locateRow: RowLocator): Float64Array {
  if (unit) return convertToMilliseconds(epochs, unit);
  let validCount = 0;
  let millisecondCount = 0;
  let nearZeroCount = 0;
  let hasEarlyMilliseconds = false;
  for (let row = 0; row < epochs.length; row++) {
    const magnitude = Math.abs(epochs[row]);
    if (magnitude >= 0) validCount++;
    if (magnitude < MIN_SECONDS) nearZeroCount++;
    else if (magnitude >= MIN_MILLISECONDS && magnitude < MIN_MICROSECONDS) millisecondCount++;
    else if (magnitude >= MAX_SECONDS && magnitude < MIN_MILLISECONDS) hasEarlyMilliseconds = true;
  }
  if (millisecondCount === validCount) return epochs;
  const isAllNearZero = nearZeroCount === validCount;
  if (isAllNearZero && epochs.every((count) => Number.isNaN(count) || !Number.isNaN(parseDateDigits(count)))) {
    return epochs.map(parseDateDigits);
  }
  if (nearZeroCount && strict) {
    const row = epochs.findIndex((count) => Math.abs(count) < MIN_SECONDS);
    throw new QuantwasmError(
      "INVALID_TIME",
      `${locateRow(row)}: as a Unix time, ${epochs[row]} is in or near 1970. Correct that row, or give the unit ` +
        `with \`timeUnit\`: s, ms, us, ns, or excel for a spreadsheet's day numbers.`,
      { location: locateRow(row), option: "timeUnit" },
    );
  }
  const smallUnit = hasEarlyMilliseconds || nearZeroCount > 1 || isAllNearZero ? "ms" : "s";
  return epochs.map((count) => {
    const magnitude = Math.abs(count);
    if (magnitude < MIN_MICROSECONDS) return toMilliseconds(count, magnitude < MIN_MILLISECONDS ? smallUnit : "ms");
    return toMilliseconds(count, magnitude < MIN_NANOSECONDS ? "us" : "ns");
  });
}

/** Parses a number such as 20250314 as a date. Returns NaN if it is not one. */
function parseDateDigits(digits: number): number {
  const time = parseIsoDate(String(digits).replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3"));
  return isTimeInRange(time) ? time : NaN;
}

const MIN_TIME = /* @__PURE__ */ Date.UTC(INPUT_LIMITS.firstYear, 0);
const END_TIME = /* @__PURE__ */ Date.UTC(INPUT_LIMITS.lastYear + 1, 0);

export function isTimeInRange(time: number): boolean {
  return time >= MIN_TIME && time < END_TIME;
}

const ISO_DATE_LENGTH = 10;
/** Enough for every minute of a day, at two UTC offsets. */
const MAX_CACHED_TIMES_OF_DAY = 3000;
const TIME_OF_DAY =
  /^(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s?(?:([AP])M)? ?(?:Z|UTC|GMT)?(?:([+-])([01]\d)(?::?([0-5]\d))?)?$/i;

/**
 * Returns a parser of ISO 8601 text, which returns NaN for any other text. A time without an offset is UTC, where
 * `Date.parse` would use the machine's zone. Rows repeat their date and their time of day, so both are cached.
 */
export function createIsoParser(): (text: string) => number {
  const timesOfDay = new Map([["", 0]]);
  let date = "";
  let midnight = NaN;
  return (text) => {
    if (text.slice(0, ISO_DATE_LENGTH) !== date) midnight = parseIsoDate((date = text.slice(0, ISO_DATE_LENGTH)));
    if (Number.isNaN(midnight)) return NaN;
    const suffix = text.slice(ISO_DATE_LENGTH);
    let timeOfDay = timesOfDay.get(suffix);
    if (timeOfDay === undefined) {
      timeOfDay = /^[T ]/.test(suffix) ? parseTimeOfDay(suffix.slice(1)) : NaN;
      if (timesOfDay.size < MAX_CACHED_TIMES_OF_DAY) timesOfDay.set(suffix, timeOfDay);
    }
    return midnight + timeOfDay;
  };
}

/** `Date.parse` reads YYYY-MM-DD as UTC, but V8 rolls a day such as February 30 over into the next month. */
function parseIsoDate(text: string): number {
  const time = /^[1-9]\d{3}-\d\d-\d\d$/.test(text) ? Date.parse(text) : NaN;
  return new Date(time).getUTCDate() === +text.slice(8) ? time : NaN;
}

/** Parses a time of day, such as 9:30 PM or 21:30:00+01:00, as milliseconds from midnight UTC, or else returns NaN. */
export function parseTimeOfDay(text: string): number {
  const match = TIME_OF_DAY.exec(text);
  if (!match) return NaN;
  const [, hours, minutes, seconds = "0", meridiem, sign, offsetHours = 0, offsetMinutes = 0] = match;
  const second = +seconds.replace(",", ".");
  if (+hours > (meridiem ? 12 : 23) || +minutes > 59 || second >= 60) return NaN;
  const hour = meridiem ? (+hours % 12) + (meridiem.toUpperCase() === "P" ? 12 : 0) : +hours;
  const offset = (sign === "-" ? -1 : 1) * (60 * +offsetHours + +offsetMinutes);
  return (60 * hour + +minutes - offset) * 60_000 + toMilliseconds(second, "s");
}

/** Formats milliseconds from midnight as 09:30:00.000000, and NaN as "". */
export function formatTimeOfDay(time: number): string {
  if (Number.isNaN(time)) return "";
  return new Date(time).toISOString().slice(11, 17) + ((time % 60_000) / 1000).toFixed(6).padStart(9, "0");
}

export function formatTime(time: number): string {
  return new Date(time).toISOString().replace(".000Z", "Z");
}
