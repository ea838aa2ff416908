// Converts one table of quotes, trades or bars to each stock's events.
import * as v from "valibot";
import { parseOptions } from "../../../core/options.js";
import { guessTimeColumn } from "../../../data/column-names.js";
import { type BarsInput, DEFAULT_ASSET_NAME, toPanel } from "../../../data/bars.js";
import { measureSpacing, parseInterval, snapToGrid } from "../../../data/interval.js";

import type { Panel } from "../../../data/panel.js";
import { getRowCount, type TableInput } from "../../../data/table.js";
import { DAY, TIME_UNITS, type TimeUnit } from "../../../data/time.js";
import type { Events } from "../../../microstructure/measures.js";
import { type Field, FIELDS, type MarketDataKind } from "../../../microstructure/sources.js";
import { assignBuckets, selectEvents, splitPanel } from "./events.js";
import type { Layout } from "./grid.js";
import { findAlias, TableReader } from "./table-reader.js";

/** Market data in memory. A table may hold one stock or many. */
export interface VolatilityTables {
  /** `bid_price1`, `ask_price1`, `bid_size1`, `ask_size1`, and optionally the same for level 2. */
  book?: TableInput;
  /** `price`, and optionally `size` and `order_count`. */
  trades?: TableInput;
  bars?: BarsInput;
}

export interface TableOptions {
  /** The stock of a table without a `stock_id` or symbol column. Default "asset". */
  stock?: string;
  /** The table's name in error messages. */
  name?: string;
  /** The unit of numeric timestamps. By default it is inferred from their magnitude. */
  timeUnit?: TimeUnit;
}

export interface ParsedTable {
  source: MarketDataKind;
  tableName: string;
  /** A table with no rows determines only `fields`. */
  layout: Partial<Layout> & Pick<Layout, "fields">;
  /** A function that builds each stock's events, so that only one stock's copy is in memory at a time. */
  stocks: [stock: string, getEvents: () => Events][];
  notes?: readonly string[];
}

export const MAX_BUCKET_SECONDS = 366 * 86_400;
const TIMESTAMP_ALIASES = ["timestamp", "transaction_time", "transact_time"];
const DEFAULT_TICK_BUCKET_SECONDS = 600;
/** The default bucket for bars is the first of these lengths that holds DEFAULT_BARS_PER_BUCKET of them. */
const BAR_BUCKET_LENGTHS = ["1m", "5m", "10m", "30m", "1h", "2h", "6h", "12h", "1d", "1w", "4w", "26w"];
const DEFAULT_BARS_PER_BUCKET = 20;
/** Fewer bar times than this cannot distinguish a longer interval from missing bars. */
export const MIN_TIMES_FOR_INTERVAL = 4;
/** The range that keeps measures finite in single precision. */
const MIN_PRICE = 1e-24;
const MAX_VALUE = 1e24;

export function parseTables(input: unknown): VolatilityTables {
  const table = v.optional(v.any());
  return parseOptions(v.strictObject({ book: table, trades: table, bars: table }), input, "The market data");
}

/** NaN, which marks a missing value, is valid. */
export function isValidValue({ kind }: Field, value: number): boolean {
  return !(value < (kind === "price" ? MIN_PRICE : 0) || value > MAX_VALUE);
}

/** Without `bucket`, the bucket length follows from the bars. With `interval`, late open times are rounded to its grid. */
export function parseBars(bars: BarsInput, { bucket, interval: knownInterval }: Partial<Layout>): ParsedTable {
  let panel: Panel = toPanel(bars, { fields: [] });
  if (knownInterval) {
    const times = panel.times.map((time) => snapToGrid(time, knownInterval));
    const isMeasurable = new Set(times.subarray(0, 2 * MIN_TIMES_FOR_INTERVAL)).size >= MIN_TIMES_FOR_INTERVAL;
    panel = { ...panel, times, interval: isMeasurable ? measureSpacing(times).interval : knownInterval };
  }
  const { interval, notes } = panel;
  const length = BAR_BUCKET_LENGTHS.map(parseInterval).find((each) => each >= DEFAULT_BARS_PER_BUCKET * interval);
  bucket ??= (length ?? 364 * DAY) / 1000;
  const layout = { bucket, timed: true, interval, fields: ["bars.close"] };
  return { source: "bars", tableName: "bars", layout, stocks: splitPanel(panel, bucket), notes };
}

/** Without `bucketSeconds`, the bucket length is the default for timestamps, or is inferred from `seconds_in_bucket`. */
export function parseTicks(
  source: MarketDataKind,
  input: TableInput,
  bucketSeconds?: number,
  options?: TableOptions,
): ParsedTable {
  const schema = v.strictObject({
    stock: v.optional(v.pipe(v.string(), v.nonEmpty("a name")), DEFAULT_ASSET_NAME),
    name: v.optional(v.string(), source),
    timeUnit: v.optional(v.picklist(TIME_UNITS)),
  });
  const { stock, name: tableName, timeUnit } = parseOptions(schema, options, "VolatilityData");
  const reader = new TableReader(input, tableName);
  const columns = FIELDS[source].map((field) => readField(reader, field));
  const fields = FIELDS[source].flatMap((field, k) => (columns[k] ? [`${source}.${field.names[0]}`] : []));
  if (!getRowCount(reader.table)) return { source, tableName, layout: { fields }, stocks: [] };
  const timed = !findAlias(reader.names, "seconds_in_bucket");
  const { length, ...keys } = timed
    ? readTimestamps(reader, bucketSeconds, timeUnit)
    : readBucketKeys(reader, bucketSeconds);
  const events = { ...keys, fields: columns };
  const stocks: ParsedTable["stocks"] = Array.from(reader.groupRowsByStock(stock), ([name, rows]) => [
    name,
    () => (rows ? selectEvents(events, rows) : events),
  ]);
  return { source, tableName, layout: { bucket: length, timed, fields }, stocks };
}

/** Returns the timestamp column among `names`, or undefined for a table that has `seconds_in_bucket`. */
export function findTimestampColumn(names: readonly string[]): string | undefined {
  if (findAlias(names, "seconds_in_bucket")) return undefined;
  return findAlias(names, ...TIMESTAMP_ALIASES) ?? guessTimeColumn(names, "The table");
}

function readField(reader: TableReader, field: Field) {
  const name = findAlias(reader.names, ...field.names);
  if (!name && field.defaultValue !== undefined) return undefined;
  const isPrice = field.kind === "price";
  const requirement = `${isPrice ? "" : "zero or "}a positive number up to ${MAX_VALUE}, or missing`;
  const code = isPrice ? "INVALID_PRICE" : "INVALID_VALUE";
  const column = reader.requireColumn(field.names.slice(0, 1), name);
  const values = reader.readFloats(column);
  // `readNumbers` would call a closure for every value, which is the largest cost of reading a book.
  for (let row = 0; row < values.length; row++)
    if (!isValidValue(field, values[row])) throw reader.createValueError(row, column, requirement, values[row], code);
  return values;
}

function readTimestamps(reader: TableReader, length = DEFAULT_TICK_BUCKET_SECONDS, unit?: TimeUnit) {
  if (findAlias(reader.names, "time_id")) reader.requireColumn(["seconds_in_bucket", "timestamp"]);
  return { length, ...assignBuckets(reader.readTimes(TIMESTAMP_ALIASES, unit), length) };
}

function readBucketKeys(reader: TableReader, bucketSeconds?: number) {
  const bucket = reader.readTimeIds();
  const limit = bucketSeconds ?? MAX_BUCKET_SECONDS;
  const requirement = `from 0 to below the bucket's length of ${limit} s, which \`bucket\` sets`;
  const second = reader.readNumbers("seconds_in_bucket", requirement, (value) => value >= 0 && value < limit);
  let maxSecond = 0;
  if (!bucketSeconds)
    for (let row = 0; row < second.length; row++) if (second[row] > maxSecond) maxSecond = second[row];
  return { length: bucketSeconds ?? 60 * (Math.floor(maxSecond / 60) + 1), bucket, second };
}
