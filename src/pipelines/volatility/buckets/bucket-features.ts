import * as v from "valibot";
import { parseOptions } from "../../../core/options.js";
import { gather } from "../../../data/column.js";
import { listMeasureNames } from "../../../microstructure/sources.js";
import { bucketLengthSchema, toBuckets, type VolatilityInput } from "./data.js";
import { type Buckets, type Layout, listCells, listSources } from "./grid.js";

/** The keys of rows that are sorted by bucket and then by stock. */
export interface BucketKeys {
  stock: string[];
  /** The bucket's `time_id`, or with timestamps its start in milliseconds. */
  timeId: Float64Array;
  /** With timestamps: the time at which the bucket is complete, in milliseconds. Join other data on this. */
  availableAt?: Float64Array;
}

/** Returns a bucket's end, or the close of its last bar if that is later. `lastSecond` is its last row's offset. */
export function getAvailableTime({ bucket, interval, fields }: Layout, id: number, lastSecond: number): number {
  return id + Math.max(1000 * bucket, fields.length === 1 ? Math.round(1000 * lastSecond) + interval : 0);
}

export function getBucketKeys({ layout, stocks, ids, lastSeconds }: Buckets, cells: Int32Array): BucketKeys {
  const buckets = cells.map((cell) => cell / stocks.length);
  const availableTimes = ids.map((id, k) => getAvailableTime(layout, id, lastSeconds[k]));
  return {
    stock: Array.from(cells, (cell) => stocks[cell % stocks.length]),
    timeId: gather(ids, buckets),
    ...(layout.timed && { availableAt: gather(availableTimes, buckets) }),
  };
}

/**
 * Computes realized volatility, weighted average prices, spreads, volumes and counts over four windows of each bucket,
 * and the tick size.
 * @param input A book, trades or bars.
 * @param options `bucket` is the bucket length, in seconds or as "10m".
 * @returns A row for each stock and bucket that has data, and a column for each measure, such as `book.return.rv.0`.
 * An empty window gives NaN.
 * @throws {QuantwasmError} The codes of `VolatilityData`'s methods, or `INSUFFICIENT_DATA` if no row has a price.
 */
export function bucketFeatures(input: VolatilityInput, options?: { bucket?: number | string }) {
  const { bucket } = parseOptions(v.strictObject({ bucket: bucketLengthSchema() }), options, "bucketFeatures");
  const buckets = toBuckets(input, bucket);
  const cells = listCells(buckets, (cell) => buckets.present[cell]);
  const names = listSources(buckets.layout).flatMap(listMeasureNames);
  const features = Object.fromEntries(names.map((name) => [name, gather(buckets.readMeasure(name), cells)]));
  return { ...getBucketKeys(buckets, cells), features, notes: buckets.notes };
}
