// The recurring closures of a market, and the validation of bar times against them in every bar stream.
import * as v from "valibot";
import { type ErrorCode, QuantwasmError } from "../../core/errors.js";
import { formatValue, pluralize } from "../../core/format.js";
import { nonNegativeSchema, parseOptions, positiveSchema } from "../../core/options.js";
import { formatInterval, MINUTE, snapToGrid } from "../interval.js";
import { DAY, formatTime, isTimeInRange } from "../time.js";

/** A gap is the difference of two consecutive bars' open times. All values are in milliseconds. */
export interface Closure {
  /** The UTC time of day of the first bar after the closure. */
  reopenTime: number;
  minGap: number;
  maxGap: number;
}

/** The gaps between bars that are not outages. It is plain JSON. */
export interface Calendar {
  interval: number;
  closures: readonly Closure[];
  /** The longest gap that is accepted at any time of day. It exceeds `interval` only in a thinly traded market. */
  maxIdleGap: number;
}

const HOUR = 60 * MINUTE;
const WEEK = 7 * DAY;
/** Daylight saving moves a session, and changes the length of a gap, by this much. */
const CLOCK_CHANGE = HOUR;
const MIN_CLOSURE_GAP = 10 * MINUTE;
/** A market with a closure of at least this length also has holidays. */
const OVERNIGHT_GAP = 8 * HOUR;
/** Thursday to Tuesday, as at Easter. */
const HOLIDAY_GAP = 5 * DAY;
/** A closure recurs if it ends at the same time in at least this fraction of the days, or of the weeks. */
const MIN_DAILY_FRACTION = 0.25;
const MIN_WEEKLY_FRACTION = 0.3;
/** A market is thinly traded if at least this many bars, and this fraction of all, follow a gap that is no closure. */
const MIN_IDLE_GAPS = 20;
const MIN_IDLE_FRACTION = 0.02;

export function calendarSchema() {
  const closure = v.strictObject({ reopenTime: nonNegativeSchema, minGap: positiveSchema, maxGap: positiveSchema });
  return v.strictObject({ interval: positiveSchema, closures: v.array(closure), maxIdleGap: positiveSchema });
}

const modulo = (value: number, period: number) => value - period * Math.floor(value / period);

/** Whether `gap` is one bar of length `interval`. Days vary with daylight saving, and months by up to 3 days. */
export function isSingleInterval(gap: number, interval: number): boolean {
  const tolerance = interval >= 28 * DAY ? 3 * DAY + CLOCK_CHANGE : interval >= DAY ? CLOCK_CHANGE : 0;
  return Math.abs(gap - interval) <= tolerance;
}

/** Infers the calendar of ascending bar `times`. A gap that does not recur is an outage, and is not recorded. */
export function inferCalendar({ times, interval }: { times: Float64Array; interval: number }): Calendar {
  const gaps: { end: number; length: number }[] = [];
  for (let step = 1; step < times.length; step++) {
    const length = times[step] - times[step - 1];
    if (length > interval && !isSingleInterval(length, interval)) gaps.push({ end: times[step], length });
  }
  const longGaps = gaps.filter(({ length }) => length >= MIN_CLOSURE_GAP);
  const findRecurringGaps = (period: number, minFraction: number) => {
    const minCount = Math.max(2, (minFraction * (times.at(-1)! - times[0])) / period);
    const groups = Map.groupBy(interval < period ? longGaps : [], ({ end }) => modulo(end, period));
    return [...groups.values()].filter((group) => group.length >= minCount).flat();
  };
  const recurringGaps = [
    ...findRecurringGaps(DAY, MIN_DAILY_FRACTION),
    ...findRecurringGaps(WEEK, MIN_WEEKLY_FRACTION),
  ];

  // The second-longest gap bounds the holidays, so that a single outage does not.
  const secondLongestGap = longGaps.map(({ length }) => length).sort((a, b) => b - a)[1];
  const holidayGap = secondLongestGap > HOLIDAY_GAP + CLOCK_CHANGE ? 1.25 * secondLongestGap : HOLIDAY_GAP;
  const closures = Array.from(
    Map.groupBy(recurringGaps, ({ end }) => modulo(end, DAY)),
    ([reopenTime, group]) => {
      const lengths = Float64Array.from(group, ({ length }) => length).sort();
      const medianGap = lengths[lengths.length >> 1];
      const hasHolidays = lengths[Math.floor(0.9 * (lengths.length - 1))] >= OVERNIGHT_GAP;
      const minGap = Math.min(OVERNIGHT_GAP, lengths[Math.floor(0.1 * lengths.length)]);
      return { reopenTime, minGap, maxGap: hasHolidays ? holidayGap : medianGap };
    },
  );

  const calendar = { interval, closures, maxIdleGap: interval };
  const idleGaps = gaps.filter(({ end, length }) => !isExpectedGap(calendar, end - length, end));
  const idleLengths = Float64Array.from(idleGaps, ({ length }) => length).sort();
  if (idleLengths.length >= Math.max(MIN_IDLE_GAPS, MIN_IDLE_FRACTION * times.length)) {
    // A closure that ends with idle time is among these gaps, so the quantile is low and the margin wide.
    calendar.maxIdleGap = 10 * idleLengths[Math.floor(0.9 * idleLengths.length)];
  }
  return calendar;
}

/** Whether no bar is missing between consecutive bars at `previousTime` and `time`. */
export function isExpectedGap(
  { interval, closures, maxIdleGap }: Calendar,
  previousTime: number,
  time: number,
): boolean {
  const gap = time - previousTime;
  if (isSingleInterval(gap, interval)) return true;
  if (gap <= maxIdleGap) return isOnGrid(gap, interval);
  return closures.some(({ reopenTime, minGap, maxGap }) => {
    if (gap < Math.max(minGap - CLOCK_CHANGE, minGap / 2) || gap > maxGap + CLOCK_CHANGE) return false;
    return [0, CLOCK_CHANGE, -CLOCK_CHANGE].some(
      (shift) => modulo(time - reopenTime + shift, DAY) <= maxIdleGap - interval,
    );
  });
}

/** Whether `gap` is a positive multiple of `interval`. */
function isOnGrid(gap: number, interval: number): boolean {
  const barCount = Math.round(gap / interval);
  // Calendar months differ from `interval` by up to 3 days each.
  if (interval >= 28 * DAY) return barCount > 0 && Math.abs(gap - barCount * interval) <= barCount * 3 * DAY;
  return barCount > 0 && isSingleInterval(gap - (barCount - 1) * interval, interval);
}

/** Returns a lower bound on the number of bars that are missing between bars at `previousTime` and `time`. */
export function countMissingBars(calendar: Calendar, previousTime: number, time: number): number {
  if (isExpectedGap(calendar, previousTime, time)) return 0;
  const closedTime = calendar.closures.reduce((longest, { maxGap }) => Math.max(longest, maxGap), calendar.interval);
  return Math.max(0, Math.round((time - previousTime - closedTime) / calendar.interval));
}

/**
 * Returns a pushed bar's open `time` on the grid of `interval`.
 * @throws {QuantwasmError} `INVALID_TIME` if `time` is not a time in milliseconds.
 */
export function parseBarTime(time: unknown, interval: number): number {
  if (typeof time === "number" && isTimeInRange(time)) return snapToGrid(time, interval);
  throw new QuantwasmError("INVALID_TIME", `A bar's time must be its open in milliseconds, not ${formatValue(time)}.`);
}

/** Validates the `options` of a stream call that errors name as `callerName`, and returns their `allowGap`. */
export function parseAllowGap(options: { allowGap?: boolean } | undefined, callerName: string): boolean | undefined {
  return options && parseOptions(v.strictObject({ allowGap: v.optional(v.boolean()) }), options, callerName).allowGap;
}

/**
 * Validates that a bar at `time` may follow one at `previousTime`. Both are results of `parseBarTime`.
 * @param allowGap Accepts missing bars.
 * @throws {QuantwasmError} `DUPLICATE_BAR`, `LATE_BAR`, `INTERVAL_MISMATCH` or `BAR_GAP`.
 */
export function validateBarTime(calendar: Calendar, previousTime: number, time: number, allowGap = false): void {
  if (isExpectedGap(calendar, previousTime, time)) return;
  const { interval } = calendar;
  const gap = time - previousTime;
  const createError = (code: ErrorCode, reason: string) =>
    new QuantwasmError(code, `The bar at ${formatTime(time)} ${reason}.`, { time, previousTime, interval });
  if (gap === 0) throw createError("DUPLICATE_BAR", "was already pushed. Use revise to correct it");
  if (gap < 0) throw createError("LATE_BAR", `is late: the stream is at ${formatTime(previousTime)}`);
  // Sessions need not be a multiple of `interval` apart, so with closures only a whole minute is required.
  const isAligned = isOnGrid(gap, interval) || (calendar.closures.length > 0 && gap > interval && gap % MINUTE === 0);
  if (!isAligned) {
    const reason = `comes ${formatInterval(gap)} after the last, but the model takes a bar every ${formatInterval(interval)}`;
    throw createError("INTERVAL_MISMATCH", reason);
  }
  if (allowGap) return;
  throw createError(
    "BAR_GAP",
    `skips ${pluralize(Math.round(gap / interval) - 1, "interval")} of ${formatInterval(interval)}. Backfill the bars from ` +
      `${formatTime(previousTime + interval)} to ${formatTime(time - interval)} first, or push with \`allowGap\``,
  );
}

/**
 * Validates the `time` of a stream's next bar, or of a revision of its last, which was at `lastTime`.
 * @param calendar Undefined if any later time may follow.
 * @throws {QuantwasmError} `LATE_BAR` or `INVALID_STATE` for a revision of another bar, and those of `validateBarTime`.
 */
export function validateStreamTime(
  calendar: Calendar | undefined,
  isRevision: boolean,
  lastTime: number | null,
  time: number,
  allowGap = false,
): void {
  if (isRevision && time !== lastTime) {
    const message = `Only the last bar pushed can be revised, and the one at ${formatTime(time)} is not it.`;
    throw new QuantwasmError(time < lastTime! ? "LATE_BAR" : "INVALID_STATE", message, {
      time,
      previousTime: lastTime ?? undefined,
    });
  }
  if (isRevision || lastTime === null || (!calendar && time > lastTime)) return;
  validateBarTime(calendar ?? { interval: NaN, closures: [], maxIdleGap: 0 }, lastTime, time, allowGap);
}
