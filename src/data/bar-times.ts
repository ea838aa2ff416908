// Aligns each asset's open times to a grid, and determines the panel's interval.
import { QuantwasmError } from "../core/errors.js";
import { pluralize } from "../core/format.js";
import { sum } from "../core/math.js";
import {
  formatInterval,
  getBucketStart,
  HOUR,
  measureSpacing,
  MINUTE,
  MONTH,
  snapToGrid,
  type Spacing,
} from "./interval.js";
import { DAY } from "./time.js";

/** One asset's bars in time order, including duplicates. */
export interface AssetSeries {
  readonly asset: string;
  times: Float64Array;
  /** Each bar's row number in the collector. */
  sourceRows: Int32Array;
  spacing: Spacing;
}

/** Updates each element of `series` in place, and returns a note for each kind of change. */
export function alignTimes(series: readonly AssetSeries[], requestedInterval?: number): string[] {
  // A local day has 23 hours when daylight saving time starts.
  const intervals = series.map(({ spacing }) => spacing.interval).filter(Boolean);
  const isDaily = requestedInterval
    ? requestedInterval >= DAY
    : intervals.length > 0 &&
      intervals.every((interval) => interval >= DAY - HOUR && (interval + HOUR) % DAY <= 2 * HOUR);
  const counts = [
    convertCloseTimes,
    (item: AssetSeries) => snapTimes(item, isDaily ? DAY : MINUTE),
    removeLiveQuote,
  ].map((align) => sum(series.map(align)));
  const notes = [
    `Moved ${pluralize(counts[0], "bar")} from the close time to the open time.`,
    `Moved ${pluralize(counts[1], "bar")} ${isDaily ? "from local midnight to midnight UTC of the same date" : "that opened under 30 seconds late to the start of the minute"}.`,
    `Left out ${pluralize(counts[2], "last row")} off the time grid, as a live quote and not a bar.`,
  ];
  return notes.filter((_, index) => counts[index]);
}

function replaceTimes(series: AssetSeries, times: Float64Array, spacing = measureSpacing(times)): void {
  Object.assign(series, { times, spacing, sourceRows: series.sourceRows.subarray(0, times.length) });
}

/** Converts times that all end in :59.999 to open times. Returns the number of changed times. */
function convertCloseTimes(series: AssetSeries): number {
  const {
    times,
    spacing: { interval },
  } = series;
  if (interval % MINUTE !== 0 || !times.every((time) => time % MINUTE >= MINUTE - 1)) return 0;
  replaceTimes(
    series,
    times.map((time) => (interval === MONTH ? getBucketStart(time, MONTH) : Math.floor(time) + 1 - interval)),
  );
  return times.length;
}

/** Applies `snapToGrid`, unless the series consists of ticks or bars under a minute. Returns the number of changed times. */
function snapTimes(series: AssetSeries, unit: number): number {
  const { times } = series;
  let index = 0;
  while (index < times.length && Number.isInteger(times[index] / unit)) index++;
  if (index === times.length || (series.spacing.isRegular && series.spacing.interval < MINUTE / 2)) return 0;
  const snappedTimes = times.slice();
  let changedCount = 0;
  for (; index < times.length; index++) {
    const time = snapToGrid(times[index], unit);
    // A bar keeps its time if snapping would merge it with, or move it past, a different bar.
    if (times[index] === times[index - 1]) snappedTimes[index] = snappedTimes[index - 1];
    else if (!(time <= snappedTimes[index - 1] || (time >= times[index + 1] && times[index + 1] > times[index])))
      snappedTimes[index] = time;
    if (snappedTimes[index] !== times[index]) changedCount++;
  }
  const spacing = measureSpacing(snappedTimes);
  if (unit === MINUTE && (!spacing.isRegular || spacing.interval % MINUTE !== 0)) return 0;
  replaceTimes(series, snappedTimes, spacing);
  return changedCount;
}

/** Removes the last row of a regular series if no earlier bar has its phase within the interval. Returns 1 if it did. */
function removeLiveQuote(series: AssetSeries): number {
  const {
    times,
    spacing: { interval, isRegular },
  } = series;
  const lastTime = times.at(-1)!;
  const gap = lastTime - times.at(-2)!;
  const remainder = gap % interval;
  // A change of daylight saving time shifts daily bars by an hour, and a holiday delays a weekly bar by a day.
  const isShifted = interval >= DAY && [HOUR, interval - HOUR, DAY].includes(remainder) && gap > interval / 2;
  const isOnGrid =
    interval === MONTH
      ? gap >= 27 * DAY
      : isShifted || times.findIndex((time) => (lastTime - time) % interval === 0) < times.length - 1;
  if (!isRegular || !remainder || isOnGrid) return 0;
  replaceTimes(series, times.subarray(0, -1));
  return 1;
}

/** Returns the panel's interval, given the `spacing` of the union of all times. */
export function chooseInterval(series: readonly AssetSeries[], spacing: Spacing, requestedInterval?: number): number {
  const regularSeries = series.filter((item) => item.spacing.isRegular);
  const interval = regularSeries[0]?.spacing.interval;
  const other = regularSeries.find((item) => item.spacing.interval !== interval);
  if (other) throw createMixedIntervalsError(regularSeries[0].asset, interval, other.asset, other.spacing.interval);
  if (spacing.interval < interval && regularSeries.length === series.length) {
    throw new QuantwasmError(
      "INTERVAL_MISMATCH",
      `Every asset has ${formatInterval(interval)} bars, but they open at different times, ` +
        `${formatInterval(spacing.interval)} apart. Give them all in one time zone.`,
      { expected: interval, actual: spacing.interval },
    );
  }
  if (requestedInterval === undefined || requestedInterval === spacing.interval) return spacing.interval;
  // Irregular gaps do not determine the interval, so any divisor of the shortest gap is accepted.
  if (!spacing.isRegular && !(spacing.interval % requestedInterval > 0)) return requestedInterval;
  throw new QuantwasmError(
    "INTERVAL_MISMATCH",
    `The bars are ${formatInterval(spacing.interval)} apart, not ${formatInterval(requestedInterval)}. ` +
      "`interval` chooses among bars and does not resample them.",
    { option: "interval", expected: requestedInterval, actual: spacing.interval },
  );
}

export function createMixedIntervalsError(firstName: string, expected: number, secondName: string, actual: number) {
  return new QuantwasmError(
    "INTERVAL_MISMATCH",
    `The intervals are mixed: ${firstName} has ${formatInterval(expected)} bars and ${secondName} has ` +
      `${formatInterval(actual)} bars. Choose one with \`interval\`.`,
    { option: "interval", expected, actual },
  );
}
