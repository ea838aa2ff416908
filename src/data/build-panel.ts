// Sorts collected bars into a panel.
import { QuantwasmError } from "../core/errors.js";
import { formatTruncatedList, pluralize } from "../core/format.js";
import { allocateArray } from "../core/limits.js";
import { lowerBound } from "../core/math.js";
import type { BarChunk, BarCollector } from "./bar-collector.js";
import { type AssetSeries, alignTimes, chooseInterval } from "./bar-times.js";
import { type Floats, gather } from "./column.js";
import { measureSpacing, MINUTE } from "./interval.js";
import type { Panel } from "./panel.js";
import { resamplePanel } from "./resample.js";
import { DAY, formatTime } from "./time.js";

/** Up to `maxFraction` of the times, and `maxCount`, are outliers if both gap thresholds separate them from the rest. */
const TIME_OUTLIER = { minGap: 366 * DAY, minGapIntervals: 100, maxFraction: 0.01, maxCount: 100 };

/** The spacing that separates ticks with equal timestamps, in milliseconds. */
const TICK_SPACING = 2 ** -10;
const MIN_TICK_COUNT = 20;

type RowLayout = ReturnType<typeof assignRows>;
type ConflictHandler = (sourceRow: number, values: number[]) => void;

export interface BuildOptions {
  /** Assets with another interval are excluded. */
  readonly interval?: number;
  readonly resample?: number;
  /** The interval that the file names declare. It applies if the times do not determine one. */
  readonly declaredInterval?: number;
}

/** Consumes the fields of `bars`. */
export function buildPanel(bars: BarCollector, options: BuildOptions): { panel: Panel; duplicates: number } {
  const { interval: requestedInterval, resample, declaredInterval } = options;
  const notes = bars.formatNotes();
  let series = groupByAsset(bars);
  const excludeAssets = (excluded: AssetSeries[], reason: string) => {
    const names = excluded.map(({ asset }) => asset);
    if (names.length)
      notes.push(`Left out ${pluralize(names.length, "asset")} with ${reason}: ${formatTruncatedList(names)}.`);
    series = series.filter((item) => !excluded.includes(item));
  };
  excludeAssets(
    series.filter(({ times }) => !times.length),
    "no bars",
  );
  if (!series.length)
    throw new QuantwasmError("INSUFFICIENT_DATA", "There are no bars: the input has no rows with a close.");
  const areTicks = bars.hasSinglePrices && !requestedInterval && series.some(isTickSeries);
  if (areTicks && !resample) {
    const message = `${bars.locateRow(0)}: the rows are trades or quotes at irregular times, not bars. Aggregate them with \`resample\`, such as 1m.`;
    throw new QuantwasmError("MISSING_OPTION", message, { option: "resample" });
  }
  if (areTicks)
    for (const { times } of series)
      for (let i = 1; i < times.length; i++) times[i] = Math.max(times[i], times[i - 1] + TICK_SPACING);
  else notes.push(...alignTimes(series, requestedInterval ?? declaredInterval));
  const mismatched = series.filter(({ spacing }) => spacing.isRegular && spacing.interval !== requestedInterval);
  if (requestedInterval && mismatched.length < series.length) excludeAssets(mismatched, "bars of another interval");

  const times = computeUnion(series.map((item) => item.times));
  const spacing = measureSpacing(times);
  validateTimeOutliers(bars, series, times, spacing.interval);
  const layout = assignRows(series, times, bars.rowCount);
  const { rowOffsets, assetIndices, targetRows, duplicates } = layout;
  const rejectConflict: ConflictHandler = (row, closes) => {
    throw createConflictError(bars, series, [targetRows.indexOf(targetRows[row]), row], closes);
  };
  const availableFields = [...bars.availableFields];
  const fields = Object.fromEntries(
    availableFields
      .filter((name) => bars.isRequested(name))
      .map((name) => [name, scatterField(bars.chunks, name, layout, name === "close" ? rejectConflict : undefined)]),
  );
  if (duplicates) notes.push(`Merged ${pluralize(duplicates, "exact duplicate")}.`);
  const assets = series.map(({ asset }) => asset);
  const interval = areTicks
    ? TICK_SPACING
    : chooseInterval(series, spacing, requestedInterval) || (declaredInterval ?? NaN);
  if (areTicks) for (const name of ["open", "high", "low"]) if (bars.isRequested(name)) fields[name] = fields.close;
  const panel = {
    assets,
    times,
    interval,
    rowOffsets,
    assetIndices,
    fields,
    availableFields: [...new Set([...availableFields, ...Object.keys(fields)])],
    notes,
  };
  return { panel: resample ? resamplePanel(panel, resample) : panel, duplicates };
}

/** Returns whether the gaps are irregular and under a minute, or are at most a second with a tenth of the times repeated. */
function isTickSeries({ times, spacing }: AssetSeries): boolean {
  return (
    (!spacing.isRegular && times.length > MIN_TICK_COUNT && spacing.interval < MINUTE) ||
    (spacing.interval <= 1000 && new Set(times.subarray(0, 1000)).size < 0.9 * Math.min(1000, times.length))
  );
}

/** Returns each asset's bars in time order, by a counting sort on the asset. The assets are sorted by name. */
function groupByAsset({ assets, barCounts, chunks }: BarCollector): AssetSeries[] {
  const timesByAsset = assets.map((_, code) => allocateArray(Float64Array, barCounts[code]));
  const rowsByAsset = assets.map((_, code) => allocateArray(Int32Array, barCounts[code]));
  const lengths = new Int32Array(assets.length);
  for (const chunk of chunks) {
    const { times, assetCodes, firstRow } = chunk;
    const close = chunk.fields.get("close")!;
    for (let row = 0; row < times.length; row++) {
      if (!(close[row] > 0)) continue;
      const code = typeof assetCodes === "number" ? assetCodes : assetCodes[row];
      timesByAsset[code][lengths[code]] = times[row];
      rowsByAsset[code][lengths[code]++] = firstRow + row;
    }
    chunk.times = new Float64Array();
  }
  const series = assets.map((asset, code) => {
    const { times, sourceRows } = sortByTime(timesByAsset[code], rowsByAsset[code]);
    return { asset, times, sourceRows, spacing: measureSpacing(times) };
  });
  return series.sort((a, b) => (a.asset < b.asset ? -1 : 1));
}

function sortByTime(times: Float64Array, sourceRows: Int32Array) {
  let sortedCount = 1;
  while (sortedCount < times.length && times[sortedCount - 1] <= times[sortedCount]) sortedCount++;
  if (sortedCount >= times.length) return { times, sourceRows };
  const order = sourceRows.map((_, index) => index).sort((a, b) => times[a] - times[b]);
  return { times: gather(times, order), sourceRows: order.map((index) => sourceRows[index]) };
}

/** Returns the distinct values of ascending `arrays`, by a merge sort. */
function computeUnion(arrays: readonly Float64Array[]): Float64Array {
  const middle = arrays.length >> 1;
  const [left, right = new Float64Array()] =
    arrays.length > 2 ? [arrays.slice(0, middle), arrays.slice(middle)].map(computeUnion) : arrays;
  return mergeDistinctTimes(left, right);
}

function mergeDistinctTimes(left: Float64Array, right: Float64Array): Float64Array {
  const merged = new Float64Array(left.length + right.length);
  let count = 0;
  for (let i = 0, j = 0; i < left.length || j < right.length;) {
    const leftTime = i < left.length ? left[i] : Infinity;
    const rightTime = j < right.length ? right[j] : Infinity;
    const time = leftTime < rightTime ? leftTime : rightTime;
    if (leftTime === time) i++;
    if (rightTime === time) j++;
    if (!count || time !== merged[count - 1]) merged[count++] = time;
  }
  return count === merged.length ? merged : merged.slice(0, count);
}

/** Computes the CSR indices and `targetRows`: the panel row of each source row, or -1. Duplicates share a panel row. */
function assignRows(series: readonly AssetSeries[], times: Float64Array, sourceRowCount: number) {
  const targetRows = allocateArray(Int32Array, sourceRowCount).fill(-1);
  const rowOffsets = new Int32Array(times.length + 1);
  let duplicates = 0;
  // The first pass stores each bar's time step in `targetRows`, and the second replaces it with the row.
  for (const { times: assetTimes, sourceRows } of series) {
    for (let i = 0, step = -1; i < assetTimes.length; i++) {
      if (i && assetTimes[i] === assetTimes[i - 1]) duplicates++;
      else {
        step = times[step + 1] === assetTimes[i] ? step + 1 : lowerBound(times, assetTimes[i]);
        rowOffsets[step + 1]++;
      }
      targetRows[sourceRows[i]] = step;
    }
  }
  for (let step = 0; step < times.length; step++) rowOffsets[step + 1] += rowOffsets[step];
  const nextRows = rowOffsets.slice();
  const assetIndices = new Uint16Array(rowOffsets[times.length]);
  for (const [asset, { sourceRows }] of series.entries()) {
    for (let i = 0, previousStep = -1; i < sourceRows.length; i++) {
      const step = targetRows[sourceRows[i]];
      if (step !== previousStep) assetIndices[nextRows[step]++] = asset;
      targetRows[sourceRows[i]] = nextRows[step] - 1;
      previousStep = step;
    }
  }
  let orderedCount = 0;
  while (orderedCount < sourceRowCount && targetRows[orderedCount] === orderedCount) orderedCount++;
  return { rowOffsets, assetIndices, targetRows, duplicates, isSourceOrder: orderedCount === sourceRowCount };
}

/** Moves field `name` from the chunks to panel order. `onConflict` is called if duplicate bars have different values. */
function scatterField(
  chunks: readonly BarChunk[],
  name: string,
  layout: RowLayout,
  onConflict?: ConflictHandler,
): Floats {
  const isFloat64 = chunks.some(({ fields }) => fields.get(name) instanceof Float64Array);
  const output = allocateArray<Floats>(isFloat64 ? Float64Array : Float32Array, layout.assetIndices.length);
  if (layout.duplicates || !chunks.every(({ fields }) => fields.has(name))) output.fill(NaN);
  for (const { fields, firstRow } of chunks) {
    const values = fields.get(name);
    if (!values) continue;
    fields.delete(name);
    const targetRows = layout.targetRows.subarray(firstRow, firstRow + values.length);
    if (layout.isSourceOrder) output.set(values, firstRow);
    else if (!layout.duplicates) scatterValues(values, targetRows, output);
    else {
      // Duplicates merge to the maximum (the minimum for `low`), which is a bar's later snapshot in any input order.
      for (let row = 0; row < values.length; row++) {
        if (targetRows[row] < 0) continue;
        const previous = output[targetRows[row]];
        if (previous > 0 && previous !== values[row]) onConflict?.(firstRow + row, [previous, values[row]]);
        if (Number.isNaN(previous) || (name === "low" ? values[row] < previous : values[row] > previous))
          output[targetRows[row]] = values[row];
      }
    }
  }
  return output;
}

function scatterValues(values: Floats, targetRows: Int32Array, output: Floats): void {
  for (let row = 0; row < values.length; row++) if (targetRows[row] >= 0) output[targetRows[row]] = values[row];
}

function createConflictError(bars: BarCollector, series: readonly AssetSeries[], rows: number[], closes: number[]) {
  const { asset, times, sourceRows } = series.find((item) => item.sourceRows.includes(rows[0]))!;
  const time = times[sourceRows.indexOf(rows[0])];
  const [first, second] = rows.map((row) => bars.locateRow(row));
  return new QuantwasmError(
    "DUPLICATE_BAR",
    `${asset} has two different closes at ${formatTime(time)}: ${closes[0]} (${first}) and ${closes[1]} (${second}). ` +
      "If they are different assets, name the column that distinguishes them with `symbolColumn`.",
    { asset, time, location: second },
  );
}

function validateTimeOutliers(
  bars: BarCollector,
  series: readonly AssetSeries[],
  times: Float64Array,
  interval: number,
): void {
  const { minGap, minGapIntervals, maxFraction, maxCount } = TIME_OUTLIER;
  const last = times.length - 1;
  for (let k = 0; k < Math.min(maxCount, Math.ceil(maxFraction * times.length), last); k++) {
    for (const [time, neighbor] of [
      [times[k], times[k + 1]],
      [times[last - k], times[last - k - 1]],
    ]) {
      if (Math.abs(neighbor - time) <= Math.max(minGap, minGapIntervals * interval)) continue;
      const { asset, times: assetTimes, sourceRows } = series.find((item) => item.times.includes(time))!;
      const location = bars.locateRow(sourceRows[assetTimes.indexOf(time)]);
      throw new QuantwasmError(
        "INVALID_TIME",
        `${location}: the time ${formatTime(time)} is far from the other bars, the nearest of which is ` +
          `at ${formatTime(neighbor)}. Correct or remove that row.`,
        { asset, time, location },
      );
    }
  }
}
