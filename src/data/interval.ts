// Bar intervals: parsing, formatting, measurement from the gaps between bars, and the time grid.
import * as v from "valibot";
import { DAY } from "./time.js";

export const MINUTE = 60_000;
export const HOUR = 3_600_000;
const WEEK = 7 * DAY;
/** The nominal length that stands for a calendar month. */
export const MONTH = 30 * DAY;
export const YEAR = 365.25 * DAY;
/** 1970-01-05, the first Monday of Unix time. */
const FIRST_MONDAY = 4 * DAY;
const UNITS = { mo: MONTH, w: WEEK, d: DAY, h: HOUR, m: MINUTE, s: 1000, ms: 1 };

/** Converts `text` such as "5m" or "1mo" to milliseconds. Returns NaN if it is not an interval. */
export function parseInterval(text: string): number {
  const match = /^([1-9]\d*)(ms|[mM]o|[smhdwHDW])$/.exec(text);
  return match ? +match[1] * UNITS[match[2].toLowerCase() as keyof typeof UNITS] : NaN;
}

export function formatInterval(interval: number): string {
  const isUnit = ([unit, length]: [string, number]) => (unit === "mo" ? interval === MONTH : interval % length === 0);
  const [unit, length] = Object.entries(UNITS).find(isUnit) ?? ["ms", 1];
  return `${interval / length}${unit}`;
}

/** Returns a schema that converts text such as "4h", or a positive number, to milliseconds. */
export function createIntervalSchema() {
  const toLength = (value: unknown) => (typeof value === "string" ? parseInterval(value) : (value as number));
  const isLength = (value: unknown) => Number.isFinite(toLength(value)) && toLength(value) > 0;
  return v.pipe(v.custom(isLength, "a length such as 1m, 4h or 1d"), v.transform(toLength));
}

/** Returns the open time of the bar of length `interval` that contains `time`. Weeks start on Monday, in UTC. */
export function getBucketStart(time: number, interval: number): number {
  if (interval === MONTH) return new Date(Math.floor(time / DAY) * DAY).setUTCDate(1);
  const origin = interval % WEEK ? 0 : FIRST_MONDAY;
  return origin + Math.floor((time - origin) / interval) * interval;
}

/** Returns the close time of the bar that opens at `time`. A monthly bar closes when its calendar month ends. */
export function getCloseTime(time: number, interval: number): number {
  return interval === MONTH ? getBucketStart(getBucketStart(time, MONTH) + 32 * DAY, MONTH) : time + interval;
}

/**
 * Returns the grid time of a bar stamped at `time`, or `time` itself if no rule applies. The rules have no state, so
 * batch and stream agree:
 * - Exchanges stamp bars late after a restart, so a time under 30 seconds past a minute is rounded down.
 * - For an `interval` of whole days, a local midnight becomes midnight UTC of the local date.
 */
export function snapToGrid(time: number, interval: number): number {
  const minute = Math.floor(time / MINUTE) * MINUTE;
  if (time - minute >= MINUTE / 2 || interval % MINUTE !== 0) return time;
  if (interval % DAY !== 0) return minute;
  const midnight = Math.floor(minute / DAY) * DAY;
  const hour = (minute - midnight) / HOUR;
  // 18:30 UTC is midnight in India. From 11:00 to 12:00 UTC, midnight belongs to two dates.
  if (!(Number.isInteger(hour) || hour === 18.5) || hour === 11 || hour === 12) return minute;
  return hour > 12 ? midnight + DAY : midnight;
}

/** A gap whose count is below this fraction of the modal gap's is attributed to a clock change or an exchange restart. */
const RARE_GAP_FRACTION = 0.1;
const MIN_REGULAR_GAPS = 8;
const MAX_DISTINCT_GAPS = 10_000;

export interface Spacing {
  /** The shortest gap that is not rare, or NaN if there is no gap. */
  readonly interval: number;
  /** Whether at least half of the gaps equal `interval`, so that it is the bar length and not a pause in trading. */
  readonly isRegular: boolean;
}

/** Measures the gaps between ascending `times`. Repeated times are ignored. */
export function measureSpacing(times: Float64Array): Spacing {
  const counts = countGaps(times);
  const totalCount = [...counts.values()].reduce((sum, count) => sum + count, 0);
  const modalCount = Math.max(...counts.values());
  const frequentGaps = [...counts.keys()].filter((gap) => counts.get(gap)! >= RARE_GAP_FRACTION * modalCount);
  const interval = frequentGaps.length ? Math.min(...frequentGaps) : NaN;
  // Months have 28 to 31 days, and their first trading days are 27 to 34 days apart. Four-week bars have one gap.
  const monthCount = [...counts].reduce(
    (sum, [gap, count]) => sum + (gap >= 27 * DAY && gap <= 35 * DAY ? count : 0),
    0,
  );
  if (
    interval >= 27 * DAY &&
    monthCount > (counts.get(4 * WEEK) ?? 0) + (counts.get(5 * WEEK) ?? 0) &&
    interval <= 31 * DAY + HOUR
  ) {
    return { interval: MONTH, isRegular: monthCount >= Math.max(MIN_REGULAR_GAPS, totalCount / 2) };
  }
  return { interval, isRegular: counts.get(interval)! >= Math.max(MIN_REGULAR_GAPS, totalCount / 2) };
}

/** Returns a histogram of the positive gaps. Each run of equal gaps costs one map update. */
function countGaps(times: Float64Array): Map<number, number> {
  const counts = new Map<number, number>();
  for (let start = 1, end = 1; start < times.length; start = end) {
    const gap = times[start] - times[start - 1];
    while (end < times.length && times[end] - times[end - 1] === gap) end++;
    const count = counts.get(gap) ?? 0;
    if (gap > 0 && (count || counts.size < MAX_DISTINCT_GAPS)) counts.set(gap, count + end - start);
  }
  return counts;
}
