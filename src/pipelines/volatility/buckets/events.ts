// Selection, concatenation and sorting of one stock's rows.
import { lowerBound } from "../../../core/math.js";
import { concatenate, type Floats, gather } from "../../../data/column.js";
import type { Panel } from "../../../data/panel.js";
import type { Events } from "../../../microstructure/measures.js";
import type { MarketDataKind } from "../../../microstructure/sources.js";

/** Assigns times to buckets of `bucketSeconds`, counted from 1970. */
export function assignBuckets(times: Float64Array, bucketSeconds: number): Pick<Events, "bucket" | "second"> {
  const length = 1000 * bucketSeconds;
  const bucket = new Float64Array(times.length);
  const second = new Float64Array(times.length);
  for (let row = 0; row < times.length; row++) {
    bucket[row] = Math.floor(times[row] / length) * length;
    second[row] = (times[row] - bucket[row]) / 1000;
  }
  return { bucket, second };
}

/** Returns each asset of `panel` with a function that builds its events. */
export function splitPanel(
  { assets, times, rowOffsets, assetIndices, fields }: Panel,
  bucketSeconds: number,
): [stock: string, getEvents: () => Events][] {
  const counts = new Int32Array(assets.length);
  for (let row = 0; row < assetIndices.length; row++) counts[assetIndices[row]]++;
  const series = Array.from(counts, (count) => ({ times: new Float64Array(count), close: new Float64Array(count) }));
  counts.fill(0);
  for (let step = 0, row = 0; step < times.length; step++) {
    for (; row < rowOffsets[step + 1]; row++) {
      const asset = assetIndices[row];
      series[asset].times[counts[asset]] = times[step];
      series[asset].close[counts[asset]++] = fields.close[row];
    }
  }
  return series.map(({ times, close }, k) => [
    assets[k],
    () => ({ ...assignBuckets(times, bucketSeconds), fields: [close] }),
  ]);
}

function mapEvents({ bucket, second, fields }: Events, transform: (column: Floats) => Floats): Events {
  return {
    bucket: transform(bucket),
    second: transform(second),
    fields: fields.map((field) => field && transform(field)),
  };
}

export function selectEvents(events: Events, rows: ArrayLike<number>): Events {
  const indices = new Int32Array(rows);
  // Tables are usually sorted by stock, so a stock's rows are contiguous and need no copy.
  const start = indices[0] ?? 0;
  if (indices.every((row, k) => row === start + k))
    return mapEvents(events, (column) => column.subarray(start, start + indices.length));
  return mapEvents(events, (column) => gather(column, indices));
}

export function concatenateEvents(chunks: readonly Events[]): Events {
  const joinColumn = (getColumn: (chunk: Events) => Floats) => concatenate(chunks.map(getColumn));
  const fields = chunks[0].fields.map((field, k) => field && joinColumn((chunk) => chunk.fields[k]!));
  return { bucket: joinColumn((chunk) => chunk.bucket), second: joinColumn((chunk) => chunk.second), fields };
}

const listRows = ({ bucket }: Events) => new Int32Array(bucket.length).map((_, row) => row);

/** Drops the rows without a price or without size at the best quotes, and counts those and the crossed quotes. */
export function selectPricedEvents(events: Events, source: MarketDataKind) {
  const [bid, ask = bid, , , bidSize = bid, askSize = bid] =
    source === "book" ? events.fields : events.fields.slice(0, 1);
  const isPriced = (row: number) => bid![row] + ask![row] > 0 && bidSize![row] + askSize![row] > 0;
  let crossedCount = 0;
  let skippedCount = 0;
  for (let row = 0; row < bid!.length; row++) {
    if (!isPriced(row)) skippedCount++;
    else if (bid![row] > ask![row]) crossedCount++;
  }
  const priced = skippedCount ? selectEvents(events, listRows(events).filter(isPriced)) : events;
  return { events: sortEvents(priced), crossedCount, skippedCount };
}

/** Sorts by time. Rows with equal times keep their order, or reverse it if the table is in descending order. */
export function sortEvents(events: Events): Events {
  const { bucket, second } = events;
  const compareRows = (a: number, b: number) => bucket[a] - bucket[b] || second[a] - second[b];
  let hasAscent = false;
  let hasDescent = false;
  for (let row = 1; row < bucket.length; row++) {
    const step = compareRows(row, row - 1);
    hasAscent ||= step > 0;
    hasDescent ||= step < 0;
  }
  if (!hasDescent) return events;
  // Array.prototype.sort merges runs that are already sorted, which a typed array's sort does not.
  const rows = Array.from(listRows(events));
  return selectEvents(events, hasAscent ? rows.sort(compareRows) : rows.reverse());
}

/** Splits sorted events into a copy of the first and last bucket, which another table may continue, and the rest. */
export function splitBoundaryBuckets(events: Events): { boundary: Events; interior: Events } {
  const { bucket } = events;
  const start = lowerBound(bucket, bucket[0] + 1);
  const end = Math.max(start, lowerBound(bucket, bucket.at(-1)!));
  return {
    boundary: mapEvents(events, (column) => concatenate([column.subarray(0, start), column.subarray(end)])),
    interior: mapEvents(events, (column) => column.subarray(start, end)),
  };
}
