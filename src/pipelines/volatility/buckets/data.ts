import * as v from "valibot";
import { QuantwasmError } from "../../../core/errors.js";
import { formatValue, pluralize } from "../../../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../../../core/limits.js";
import { sum } from "../../../core/math.js";
import { parseOptions } from "../../../core/options.js";
import type { BarsInput } from "../../../data/bars.js";
import { formatInterval, parseInterval } from "../../../data/interval.js";
import { getAssetKey } from "../../../data/panel.js";
import { cleanBars, describeFindings, filterBars, inferCalendar } from "../../../data/quality/index.js";
import type { TableInput } from "../../../data/table.js";
import type { Events } from "../../../microstructure/measures.js";
import type { MarketDataKind } from "../../../microstructure/sources.js";
import { alignBuckets, type MeasuredInput, measureTicks, mergeBars } from "./cleaning.js";
import { concatenateEvents, selectEvents, selectPricedEvents, sortEvents, splitBoundaryBuckets } from "./events.js";
import { type Buckets, formatBucket, type Layout, listSources, MAX_CELLS, sortIds } from "./grid.js";
import {
  MAX_BUCKET_SECONDS,
  parseBars,
  type ParsedTable,
  parseTables,
  parseTicks,
  type TableOptions,
  type VolatilityTables,
} from "./reading.js";

export type VolatilityInput = VolatilityTables | VolatilityData;

const MIN_BARS_PER_BUCKET = 4;

/** A bucket length, in seconds or as "10m". The output is in seconds. */
export function bucketLengthSchema() {
  const toSeconds = (value: unknown) => (typeof value === "string" ? parseInterval(value) / 1000 : (value as number));
  const isLength = (value: unknown) =>
    Number.isInteger(toSeconds(value)) && toSeconds(value) > 0 && toSeconds(value) <= MAX_BUCKET_SECONDS;
  return v.optional(
    v.pipe(v.custom(isLength, "whole seconds up to a year, or a length such as 10m"), v.transform(toSeconds)),
  );
}

/** One stock's data from one source, with an element in `measures` and `boundaries` for each table. */
interface StockChunks {
  source: MarketDataKind;
  stock: string;
  measures: ReturnType<typeof measureTicks>[];
  /** The rows of each table's first and last bucket, or all of its bars. They are measured after the last table. */
  boundaries: Events[];
}

/**
 * Accumulates market data one table at a time. A table of quotes or trades is reduced to its buckets' measures, so
 * those rows are never in memory together. A table that is rejected changes nothing.
 */
export class VolatilityData {
  private layout: ParsedTable["layout"];
  private readonly chunks = new Map<string, StockChunks>();
  private readonly notes: string[] = [];
  private skippedCount = 0;
  private crossedCount = 0;

  /** @param options `bucket` is the bucket length, in seconds or as "10m". By default the first table determines it. */
  constructor(options?: { bucket?: number | string }) {
    const { bucket } = parseOptions(v.strictObject({ bucket: bucketLengthSchema() }), options, "VolatilityData");
    this.layout = { fields: [], bucket };
  }

  /**
   * Adds the top one or two levels of an order book.
   * @throws {QuantwasmError} `MISSING_COLUMN`, `INVALID_PRICE`, `INVALID_VALUE`, `INVALID_TIME` or `DUPLICATE_ASSET`.
   */
  addBook(table: TableInput, options?: TableOptions): this {
    return this.addTable(parseTicks("book", table, this.layout.bucket, options));
  }

  /** Adds trades. It throws as `addBook` does. */
  addTrades(table: TableInput, options?: TableOptions): this {
    return this.addTable(parseTicks("trades", table, this.layout.bucket, options));
  }

  /**
   * Adds the closes of bars.
   * @throws {QuantwasmError} `INTERVAL_MISMATCH` if earlier bars had another interval, or `INVALID_OPTION` if a bucket
   * holds fewer than 4 bars.
   */
  addBars(bars: BarsInput): this {
    const table = parseBars(bars, this.layout);
    const { bucket = 0, interval: actual = NaN } = table.layout;
    // `actual` is NaN for a single bar time.
    const interval = this.layout.interval || actual;
    if (actual && actual !== interval) {
      const message = `Expected bars of ${formatInterval(interval)}, not ${formatInterval(actual)}.`;
      throw new QuantwasmError("INTERVAL_MISMATCH", message, { expected: interval, actual });
    }
    if (1000 * bucket < MIN_BARS_PER_BUCKET * actual) {
      const message = `A bucket of ${formatInterval(1000 * bucket)} holds fewer than ${MIN_BARS_PER_BUCKET} bars of ${formatInterval(actual)}. Increase \`bucket\`.`;
      throw new QuantwasmError("INVALID_OPTION", message, { option: "bucket" });
    }
    return this.addTable({ ...table, layout: { ...table.layout, interval } });
  }

  /** @internal */
  collectMeasures(): MeasuredInput {
    const emptyMessage = "There are no prices. Give a book, trades or bars in which some row has one.";
    if (!this.chunks.size) throw new QuantwasmError("INSUFFICIENT_DATA", emptyMessage);
    const { bucket, timed, fields, interval = 0 } = this.layout;
    const layout: Layout = { bucket: bucket!, timed: timed!, fields: fields.toSorted(), interval };
    const spellings = new Map([...this.chunks.values()].reverse().map(({ stock }) => [getAssetKey(stock), stock]));
    const getSortKey = (name: string) => (/^\d+$/.test(name) ? name.padStart(20, "0") : name);
    const stocks = [...spellings.values()].sort((a, b) => (getSortKey(a) < getSortKey(b) ? -1 : 1));
    const bars: MeasuredInput["bars"] = [];
    const ticks = [...this.chunks.values()].flatMap(({ source, stock, measures, boundaries }) => {
      const events = sortEvents(concatenateEvents(boundaries));
      if (source === "bars") bars.push({ stock, events });
      const parts = source === "bars" ? [] : [...measures, measureTicks(source, events, layout.bucket)];
      const duplicateId = sortIds(parts).find((id, k, ids) => id === ids[k - 1]);
      if (duplicateId === undefined) return parts.map((part) => ({ ...part, source, stock }));
      const message = `Two tables of ${source} overlap: both have ${stock} in ${formatBucket(layout, duplicateId)}. Give each row once, and split tables by stock or by time.`;
      throw new QuantwasmError("DUPLICATE_BAR", message, { asset: stock, time: duplicateId });
    });

    const notes = [...this.notes];
    if (this.skippedCount)
      notes.push(`Skipped ${pluralize(this.skippedCount, "row")} with no price, or with no size at the best quotes.`);
    if (this.crossedCount)
      notes.push(`Kept ${pluralize(this.crossedCount, "crossed quote")} (bid above ask), with a negative spread.`);
    return { layout, stocks, ticks, bars, notes };
  }

  private addTable({ source, tableName, layout, stocks, notes = [] }: ParsedTable): this {
    const earlierFields = this.layout.fields.filter((field) => field.startsWith(source));
    const fields = earlierFields.length ? this.layout.fields : [...this.layout.fields, ...layout.fields];
    if (stocks.length && earlierFields.length && earlierFields.join() !== layout.fields.join()) {
      const message = `${tableName} has the columns ${layout.fields.join(", ")}, and earlier tables ${earlierFields.join(", ")}.`;
      throw new QuantwasmError("MISSING_COLUMN", message, { expected: earlierFields, actual: layout.fields });
    }
    if (stocks.length && (this.layout.timed ?? layout.timed) !== layout.timed) {
      const message = `Tables with timestamps cannot be mixed with tables that have a time_id, as ${tableName} would.`;
      throw new QuantwasmError("INVALID_TIME", message, { location: tableName });
    }
    const earlier = [...this.chunks.values()].filter((chunks) => chunks.source === source);
    const spellings = new Map(earlier.map(({ stock }) => [getAssetKey(stock), stock]));
    for (const [stock] of stocks) {
      const spelling = spellings.getOrInsert(getAssetKey(stock), stock);
      if (spelling === stock) continue;
      const message = `The stocks ${formatValue(spelling)} and ${formatValue(stock)} differ only in case or separators. Rename one, or use one spelling.`;
      throw new QuantwasmError("DUPLICATE_ASSET", message, { asset: stock });
    }
    checkLimit(spellings.size, INPUT_LIMITS.assets, "The data", "stocks");

    let cellCount = sum(earlier.flatMap(({ measures }) => measures.map(({ ids }) => ids.length)));
    const added = stocks.map(([stock, getEvents]) => {
      const { events, ...counts } = selectPricedEvents(getEvents(), source);
      const { boundary, interior } =
        source === "bars" ? { boundary: events, interior: selectEvents(events, []) } : splitBoundaryBuckets(events);
      const measures = measureTicks(source, interior, layout.bucket!);
      checkLimit((cellCount += measures.ids.length), MAX_CELLS, "The data", "pairs of bucket and stock");
      return { stock, boundary, measures, ...counts };
    });

    this.layout = { ...this.layout, ...layout, fields };
    for (const { stock, boundary, measures, crossedCount, skippedCount } of added) {
      this.crossedCount += crossedCount;
      this.skippedCount += skippedCount;
      if (!boundary.bucket.length) continue;
      const chunks = this.chunks.getOrInsert(`${source}.${getAssetKey(stock)}`, {
        source,
        stock,
        measures: [],
        boundaries: [],
      });
      chunks.measures.push(measures);
      chunks.boundaries.push(boundary);
    }
    this.notes.push(...notes);
    return this;
  }
}

/** Measures the input's ticks. The input determines the bucket length and bar interval that are not given. */
export function measureInput(input: VolatilityInput, bucketSeconds?: number, interval?: number): MeasuredInput {
  // A VolatilityData that was cloned to another thread has its fields but not its prototype.
  const isAccumulated = (input as { chunks?: unknown } | null)?.chunks instanceof Map;
  const { book, trades, bars } = isAccumulated ? {} : parseTables(input);
  const data = isAccumulated ? (input as VolatilityData) : new VolatilityData({ bucket: bucketSeconds });
  if (!isAccumulated) data["layout"].interval = interval;
  if (bars !== undefined) data.addBars(bars);
  if (book !== undefined) data.addBook(book);
  if (trades !== undefined) data.addTrades(trades);
  const measured = VolatilityData.prototype.collectMeasures.call(data);
  const actual = measured.layout.bucket;
  if ((bucketSeconds ?? actual) === actual) return measured;
  const message = `The data has buckets of ${actual} s, not ${bucketSeconds} s. Pass that \`bucket\` to VolatilityData.`;
  throw new QuantwasmError("INTERVAL_MISMATCH", message, { expected: bucketSeconds, actual });
}

/** Measures the input's buckets. With `excludesFaultyStocks`, as for training, stale and shifted bars are dropped. */
export function toBuckets(input: VolatilityInput, bucketSeconds?: number, excludesFaultyStocks = false): Buckets {
  const measured = measureInput(input, bucketSeconds);
  const bars = mergeBars(measured);
  if (!measured.bars.length) return alignBuckets(measured, bars, []);
  if (excludesFaultyStocks) {
    const { panel, calendar } = cleanBars(bars);
    const stocks = listSources(measured.layout)[0] === "bars" ? [...panel.assets] : measured.stocks;
    return alignBuckets({ ...measured, stocks }, panel, panel.notes, calendar);
  }
  const calendar = inferCalendar(bars);
  const { panel, findings } = filterBars(bars, calendar);
  return alignBuckets(measured, panel, describeFindings(findings), calendar);
}
