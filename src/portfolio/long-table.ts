// Matches a table with a row for each time and asset to a panel's time steps and assets.
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { lowerBound } from "../core/math.js";
import { formatSuggestion } from "../core/options.js";
import { checkLength, type Column, toFloat64 } from "../data/column.js";
import { snapToGrid } from "../data/interval.js";
import { getAssetKey, toAssetName, type Panel } from "../data/panel.js";
import {
  type ArrowTable,
  isArrowTable,
  isRowObjects,
  requireColumn,
  type RowObjects,
  type Table,
  type TableColumn,
  toTable,
} from "../data/table.js";
import { formatTime, readTimes, type TimeColumn } from "../data/time.js";

/** Expected returns over the horizon, by the open time of the bar at whose close each was made. NaN is no forecast. */
export type ForecastTable =
  { readonly time: TimeColumn; readonly asset: TableColumn; readonly prediction: Column } | RowObjects | ArrowTable;

/** Orders: each row sets one asset's signed fraction of the equity, decided at the close of the bar that opens at `time`. */
export type PositionTable =
  { readonly time: TimeColumn; readonly asset: TableColumn; readonly weight: Column } | RowObjects | ArrowTable;

/** Orders in time order. An asset keeps its position until its next row. */
export interface Positions {
  time: Float64Array;
  asset: string[];
  weight: Float64Array;
}

/** The rows of time step t are `offsets[t]` to `offsets[t + 1] - 1`. */
export interface AlignedRows {
  offsets: Int32Array;
  assetIndices: Uint16Array;
  values: Float64Array;
}

/**
 * Sorts the rows of `input` by time step.
 * @param argument The table's name in error messages.
 * @throws {QuantwasmError} `UNKNOWN_ASSET`, `INVALID_TIME`, `INVALID_VALUE` or `AMBIGUOUS_VALUE`.
 */
export function alignRows(
  panel: Panel,
  input: ForecastTable | PositionTable,
  argument: string,
  valueName: string,
  allowsNaN: boolean,
): AlignedRows {
  const table =
    isArrowTable(input) || isRowObjects(input)
      ? toTable(input, argument)
      : (new Map(Object.entries(input ?? {})) as Table);
  const times = readTimes(requireColumn(table, "time", argument), `${argument}.time`);
  const values = toFloat64(requireColumn(table, valueName, argument) as Column, `${argument}.${valueName}`);
  const assetColumn = requireColumn(table, "asset", argument);
  const names: unknown[] = Array.isArray(assetColumn) ? assetColumn : Array.from(assetColumn as Iterable<unknown>);
  checkLength(values, times.length, `${argument}.${valueName}`);
  checkLength(names, times.length, `${argument}.asset`);
  const createRowError = (code: QuantwasmError["code"], row: number, reason: string) =>
    new QuantwasmError(code, `${argument}, row ${row}: ${reason}`, {
      argument,
      row,
      asset: toAssetName(names[row]),
      time: times[row],
    });

  const findStep = (row: number) => {
    const time = snapToGrid(times[row], panel.interval);
    const step = lowerBound(panel.times, time);
    if (panel.times[step] === time) return step;
    throw createRowError(
      "INVALID_TIME",
      row,
      Number.isNaN(time) ? "the time is missing." : `no bar opens at ${formatTime(time)}.`,
    );
  };
  const indicesByKey = new Map(panel.assets.map((name, index) => [getAssetKey(name), index]));
  const findAsset = (row: number) => {
    const name = toAssetName(names[row]);
    const asset = indicesByKey.get(getAssetKey(name));
    if (asset !== undefined) return asset;
    throw createRowError(
      "UNKNOWN_ASSET",
      row,
      `${formatValue(name)} has no bars. ${formatSuggestion(name, panel.assets)}`,
    );
  };
  const invalidRow = findInvalidRow(values, allowsNaN);
  if (invalidRow >= 0) {
    const reason = `the ${valueName} of ${formatValue(toAssetName(names[invalidRow]))} must be a finite number, not ${values[invalidRow]}.`;
    throw createRowError("INVALID_VALUE", invalidRow, reason);
  }
  const assetIndices = encodeAssets(names, panel.assets.length, findAsset);
  const { offsets, runs, isStrictlySorted } = groupByStep(times, assetIndices, panel.times, findStep);
  if (isStrictlySorted) return { offsets, assetIndices, values };
  const sorted = sortByStep({ offsets, assetIndices, values }, runs);
  rejectConflictingRows(panel, sorted, argument);
  return sorted;
}

function findInvalidRow(values: Float64Array, allowsNaN: boolean): number {
  for (let row = 0; row < values.length; row++) {
    const magnitude = Math.abs(values[row]);
    if (!(magnitude < Infinity) && (magnitude === Infinity || !allowsNaN)) return row;
  }
  return -1;
}

/** Returns each row's asset index. `findAsset` is called once for each distinct name. */
function encodeAssets(names: readonly unknown[], assetCount: number, findAsset: (row: number) => number): Uint16Array {
  const assetIndices = new Uint16Array(names.length);
  const indicesByName = new Map<unknown, number>();
  // An asset is usually followed by the same one as last time, which spares a hash lookup.
  const nextNames = Array.from<unknown, unknown>({ length: assetCount }, () => Symbol());
  const nextAssets = new Uint16Array(assetCount);
  for (let row = 0, asset = 0; row < names.length; row++) {
    const name = names[row];
    if (name !== nextNames[asset]) {
      nextNames[asset] = name;
      nextAssets[asset] = indicesByName.get(name) ?? indicesByName.getOrInsert(name, findAsset(row));
    }
    assetIndices[row] = asset = nextAssets[asset];
  }
  return assetIndices;
}

/**
 * Counts the rows of each time step. `runs` has the step and the end row of each run of rows with one time, and
 * `isStrictlySorted` is whether the rows ascend by step and then asset, so that none is a duplicate.
 */
function groupByStep(
  times: Float64Array,
  assetIndices: Uint16Array,
  stepTimes: Float64Array,
  findStep: (row: number) => number,
) {
  const offsets = new Int32Array(stepTimes.length + 1);
  const runs: number[] = [];
  let isStrictlySorted = true;
  for (let start = 0, end = 1, lastStep = -1; start < times.length; start = end++) {
    const time = times[start];
    for (; end < times.length && times[end] === time; end++) {
      if (assetIndices[end] <= assetIndices[end - 1]) isStrictlySorted = false;
    }
    const step = stepTimes[lastStep + 1] === time ? lastStep + 1 : findStep(start);
    if (step <= lastStep) isStrictlySorted = false;
    lastStep = step;
    offsets[step + 1] += end - start;
    runs.push(step, end);
  }
  for (let step = 0; step < stepTimes.length; step++) offsets[step + 1] += offsets[step];
  return { offsets, runs, isStrictlySorted };
}

/** Counting sort. */
function sortByStep({ offsets, assetIndices, values }: AlignedRows, runs: readonly number[]): AlignedRows {
  const sorted = { offsets, assetIndices: new Uint16Array(values.length), values: new Float64Array(values.length) };
  const nextRows = offsets.slice();
  for (let k = 0, row = 0; k < runs.length; k += 2) {
    for (const step = runs[k]; row < runs[k + 1]; row++) {
      sorted.assetIndices[nextRows[step]] = assetIndices[row];
      sorted.values[nextRows[step]++] = values[row];
    }
  }
  return sorted;
}

function rejectConflictingRows(
  { assets, times }: Panel,
  { offsets, assetIndices, values }: AlignedRows,
  argument: string,
): void {
  const lastRows = new Int32Array(assets.length).fill(-1);
  for (let step = 0, row = 0; step < times.length; step++) {
    for (; row < offsets[step + 1]; row++) {
      const lastRow = lastRows[assetIndices[row]];
      lastRows[assetIndices[row]] = row;
      if (lastRow < offsets[step] || Object.is(values[lastRow] + 0, values[row] + 0)) continue;
      const asset = assets[assetIndices[row]];
      const message = `${argument} has two values for ${formatValue(asset)} at ${formatTime(times[step])}: ${values[lastRow]} and ${values[row]}.`;
      throw new QuantwasmError("AMBIGUOUS_VALUE", message, { argument, asset, time: times[step] });
    }
  }
}
