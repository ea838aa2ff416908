// Aggregates a panel's bars to a longer interval.
import { QuantwasmError } from "../core/errors.js";
import { pluralize } from "../core/format.js";
import type { Floats } from "./column.js";
import { formatInterval, getBucketStart, getCloseTime, MONTH } from "./interval.js";
import { mapFields, type Panel } from "./panel.js";
import { DAY } from "./time.js";

export const SUMMED_FIELD = /volume|^vol(ccy.*)?$|trades|^count$|turnover|^amount$|^dividends$/i;

/** Implements `resampleBars`. A source bar belongs to the bucket in which it closes, so no bucket holds later prices. */
export function resamplePanel(panel: Panel, interval: number): Panel {
  const { assets, times, rowOffsets, assetIndices } = panel;
  if (interval === panel.interval) return panel;
  if ((interval === MONTH ? DAY : interval) % panel.interval !== 0) {
    const actual = panel.interval ? formatInterval(panel.interval) : "unknown";
    const message = `Cannot resample to ${formatInterval(interval)}, which is not a multiple of the bars' interval (${actual}).`;
    throw new QuantwasmError("INTERVAL_MISMATCH", message, {
      option: "resample",
      expected: panel.interval,
      actual: interval,
    });
  }
  const closeTimes = times.map((time) => getCloseTime(time, panel.interval));
  const buckets = closeTimes.map((time) => getBucketStart(time - Math.min(1, panel.interval / 2), interval));
  const lastCloseTimes = new Float64Array(assets.length);
  for (let step = 0, row = 0; step < times.length; step++) {
    for (; row < rowOffsets[step + 1]; row++) lastCloseTimes[assetIndices[row]] = closeTimes[step];
  }

  const targetRows = new Int32Array(assetIndices.length);
  const rowsByAsset = new Int32Array(assets.length);
  const output = { times: [] as number[], rowOffsets: [0], assetIndices: [] as number[] };
  for (let start = 0, end = 0; start < times.length; start = end) {
    while (buckets[end] === buckets[start]) end++;
    const bucketEnd = getCloseTime(buckets[start], interval);
    for (const asset of Uint16Array.from(new Set(assetIndices.subarray(rowOffsets[start], rowOffsets[end]))).sort()) {
      rowsByAsset[asset] = lastCloseTimes[asset] < bucketEnd ? -1 : output.assetIndices.push(asset) - 1;
    }
    for (let row = rowOffsets[start]; row < rowOffsets[end]; row++) targetRows[row] = rowsByAsset[assetIndices[row]];
    if (output.assetIndices.length === output.rowOffsets.at(-1)) continue;
    output.times.push(buckets[start]);
    output.rowOffsets.push(output.assetIndices.length);
  }
  if (!output.times.length) {
    throw new QuantwasmError("INSUFFICIENT_DATA", `The bars do not complete one ${formatInterval(interval)} bar.`, {
      option: "resample",
    });
  }
  const keptAssets = [...new Set(output.assetIndices)].sort((a, b) => a - b);
  keptAssets.forEach((asset, index) => (rowsByAsset[asset] = index));
  const incompleteCount = lastCloseTimes.filter((time) => getBucketStart(time, interval) !== time).length;
  const omission = incompleteCount
    ? `, and left out the incomplete last bar of ${pluralize(incompleteCount, "asset")}`
    : "";
  const aggregateColumn = (values: Floats, name: string) =>
    aggregateField(values, name, targetRows, output.assetIndices.length);
  return {
    ...panel,
    assets: keptAssets.map((asset) => assets[asset]),
    ...(panel.weights && { weights: Float64Array.from(keptAssets, (asset) => panel.weights![asset]) }),
    times: Float64Array.from(output.times),
    interval,
    rowOffsets: Int32Array.from(output.rowOffsets),
    assetIndices: Uint16Array.from(output.assetIndices, (asset) => rowsByAsset[asset]),
    fields: mapFields(panel, aggregateColumn),
    notes: [...panel.notes, `Resampled to ${formatInterval(interval)} bars${omission}.`],
  };
}

/** A NaN makes a sum, a high or a low NaN. Sums are float64, whatever the type of `values`. */
function aggregateField(values: Floats, name: string, targetRows: Int32Array, rowCount: number): Floats {
  const isSum = SUMMED_FIELD.test(name);
  const output = new (isSum || values instanceof Float64Array ? Float64Array : Float32Array)(rowCount);
  const isStarted = new Uint8Array(rowCount);
  for (let row = 0; row < values.length; row++) {
    const target = targetRows[row];
    const value = values[row];
    if (target < 0) continue;
    if (!isStarted[target]) output[target] = value;
    else if (isSum) output[target] += value;
    else if (name === "high") output[target] = Math.max(output[target], value);
    else if (name === "low") output[target] = Math.min(output[target], value);
    else if (name !== "open" && !Number.isNaN(value)) output[target] = value;
    isStarted[target] = 1;
  }
  return output;
}
