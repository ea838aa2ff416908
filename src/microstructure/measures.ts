import type { Floats } from "../data/column.js";
import { instancePool } from "./instance-pool.js";
import {
  FIELDS,
  listMeasureNames,
  listSeries,
  PATH_STATISTICS,
  type MarketDataKind,
  STATISTICS,
  WINDOWS,
} from "./sources.js";

/** One stock's rows from one source. */
export interface Events {
  /** Each row's bucket: its `time_id`, or its start in milliseconds. */
  bucket: Floats;
  /** Seconds since the start of the bucket. */
  second: Floats;
  /** A column for each of the source's FIELDS, or undefined for one that is absent. */
  fields: (Floats | undefined)[];
}

/** The measures of one stock: measure m of bucket `ids[i]` is `values[m * ids.length + i]`. */
export interface Measures {
  ids: Float64Array;
  values: Float32Array;
  /** The `second` of each bucket's last row. */
  lastSeconds: Float64Array;
}

/** Rows per kernel call, chosen so that every derived series stays in cache. */
const CHUNK_ROWS = 2048;
const BOOK_PRICE_COLUMNS = 4;
const HASH_TABLE_BYTES = 2048;

/** Computes `listMeasureNames(source)` for each bucket of `events`, which must be sorted by time. */
export function measureBuckets(source: MarketDataKind, events: Events, bucketSeconds: number): Measures {
  const { ids, offsets, maxRowCount } = findWindowOffsets(events, bucketSeconds);
  const fields = FIELDS[source];
  const series = listSeries(source);
  const measureCount = listMeasureNames(source).length;
  const isBook = source === "book";
  const capacity = Math.max(CHUNK_ROWS, maxRowCount);
  // An odd number of cache lines, so that columns map to different cache sets.
  const stride = 64 * (Math.ceil((capacity + 1) / 8) | 1);
  const outStride = 4 * ids.length;
  const masks = series.map(([, , names]) => names.reduce((mask, name) => mask | (1 << STATISTICS.indexOf(name)), 0));

  return instancePool.run((workspace) => {
    const { kernels } = workspace;
    const columns = workspace.allocate(stride * fields.length * (isBook ? 2 : 1));
    const returns = workspace.allocate(stride);
    const scratch = workspace.allocate(HASH_TABLE_BYTES + BOOK_PRICE_COLUMNS * stride);
    const chunkOffsets = workspace.allocate(4 * (4 * capacity + 1));
    const out = workspace.allocate(outStride * measureCount);
    const fieldViews = fields.map(({ defaultValue = 0 }, k) =>
      workspace.createView(Float64Array, columns + k * stride, capacity).fill(defaultValue),
    );
    const offsetView = workspace.createView(Int32Array, chunkOffsets, 4 * capacity + 1);

    for (let first = 0, last = 0; first < ids.length; first = last) {
      const start = offsets[4 * first];
      while (last < ids.length && offsets[4 * last + 4] - start <= capacity) last++;
      const count = last - first;
      const end = offsets[4 * last];
      for (let k = 0; k <= 4 * count; k++) offsetView[k] = offsets[4 * first + k] - start;
      events.fields.forEach((field, k) => field && fieldViews[k].set(field.subarray(start, end)));
      if (isBook) kernels.computeQuoteSeries(columns, end - start, stride, columns + fields.length * stride);

      let windowOut = out + 4 * first;
      const tickOut = windowOut + outStride * (measureCount - 1);
      const pathOut = tickOut - outStride * PATH_STATISTICS.length;
      series.forEach(([, column, statistics], k) => {
        const levels = columns + column * stride;
        const values = statistics.includes("rv") ? returns : levels;
        if (values === returns) kernels.computeLogReturns(levels, chunkOffsets, count, returns);
        if (k === 0) kernels.computePathStatistics(returns, chunkOffsets, count, pathOut, outStride);
        kernels.computeWindowStatistics(values, chunkOffsets, count, masks[k], windowOut, outStride);
        windowOut += outStride * WINDOWS.length * statistics.length;
      });
      const priceCount = isBook ? BOOK_PRICE_COLUMNS : 1;
      kernels.estimateTickSizes(columns, priceCount, stride, chunkOffsets, count, isBook, scratch, tickOut);
    }
    const lastSeconds = ids.map((_, k) => events.second[offsets[4 * k + 4] - 1]);
    return { ids, lastSeconds, values: workspace.copyOut(Float32Array, out, ids.length * measureCount) };
  });
}

/** `offsets` holds the first row of each window of each bucket, and then the row count. */
function findWindowOffsets({ bucket, second }: Events, bucketSeconds: number) {
  const ids: number[] = [];
  const offsets: number[] = [];
  let maxRowCount = 0;
  for (let row = 0; row < bucket.length;) {
    const id = bucket[row];
    const start = row;
    ids.push(id);
    for (let w = 1; w <= WINDOWS.length; w++) {
      const endSecond = w < WINDOWS.length ? (w * bucketSeconds) / WINDOWS.length : Infinity;
      offsets.push(row);
      while (row < bucket.length && bucket[row] === id && second[row] < endSecond) row++;
    }
    maxRowCount = Math.max(maxRowCount, row - start);
  }
  offsets.push(bucket.length);
  return { ids: Float64Array.from(ids), offsets, maxRowCount };
}
