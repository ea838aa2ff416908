// The rows that a stream buffers until their bucket is finished.
import * as v from "valibot";
import { integerSchema } from "../../core/options.js";
import { numberArraySchema, serializeNumbers } from "../../core/serialization.js";
import { isColumn } from "../../data/column.js";

import { isArrowTable, type TableInput } from "../../data/table.js";

import { FIELDS, type MarketDataKind, SOURCES } from "../../microstructure/sources.js";
import { type MeasuredInput, measureTicks } from "./buckets/cleaning.js";
import { selectPricedEvents } from "./buckets/events.js";
import { listSources } from "./buckets/grid.js";
import { isValidValue, parseBars, parseTables, parseTicks } from "./buckets/reading.js";
import { type Forecaster, validateLayout } from "./forecaster.js";
import type { VolatilitySettings } from "./settings.js";

/** One quote, trade or bar. `stock` indexes the model's stocks, and `values` has an element for each of FIELDS. */
export interface Tick {
  source: MarketDataKind;
  stock: number;
  second: number;
  values: ArrayLike<number>;
}

/** Returns the priced rows of the model's stocks, grouped by ascending bucket id, their bar times, and other stocks. */
export function readTicks(input: unknown, { settings, findStock }: Forecaster) {
  const { layout } = settings;
  const tables = parseTables(input);

  const ticksByBucket = new Map<number, Tick[]>();
  const unknownStocks: string[] = [];
  const barTimes = new Set<number>();
  for (const source of SOURCES.filter((name) => tables[name] !== undefined)) {
    const table = toTableInput(tables[source]);
    const parsed = source === "bars" ? parseBars(table, layout) : parseTicks(source, table, layout.bucket);
    if (!parsed.stocks.length) continue;

    const fields = layout.fields.filter((field) => field.startsWith(source));
    const expected = fields.length ? { ...layout, fields } : layout;
    validateLayout(parsed.layout, expected);
    for (const [name, getEvents] of parsed.stocks) {
      const stock = findStock(name);
      if (stock < 0) unknownStocks.push(name);
      if (stock < 0) continue;
      const { events } = selectPricedEvents(getEvents(), source);
      events.bucket.forEach((id, row) => {
        const values = events.fields.map((field, k) => field?.[row] ?? FIELDS[source][k].defaultValue!);
        if (source === "bars") barTimes.add(id + Math.round(1000 * events.second[row]));
        ticksByBucket.getOrInsert(id, []).push({ source, stock, second: events.second[row], values });
      });
    }
  }
  return {
    buckets: [...ticksByBucket].sort(([a], [b]) => a - b),
    barTimes: Float64Array.from(barTimes).sort(),
    unknownStocks,
  };
}

/** Converts one row, or `{ time, close: { BTC: 97000.5 } }`, to a table. Any other input is returned unchanged. */
function toTableInput(input: unknown): TableInput {
  const isScalar = (value: unknown) => typeof value !== "object" || value === null || value instanceof Date;
  if (isScalar(input) || isColumn(input) || isArrowTable(input)) return input as TableInput;
  const entries = Object.entries(input as object);
  const { time, close } = input as { time?: unknown; close?: object };
  if (entries.length === 2 && time !== undefined && isScalar(time) && !isScalar(close)) {
    const symbol = Object.keys(close!);
    return { time: symbol.map(() => time), symbol, close: Object.values(close!) } as TableInput;
  }
  const isRow = entries.every(([, value]) => isScalar(value));
  return (isRow ? Object.fromEntries(entries.map(([name, value]) => [name, [value]])) : input) as TableInput;
}

/** A stock with no bar in this last fraction of a bucket is taken to be delisted or halted. */
const HALT_FRACTION = 0.25;

export class OpenBucket {
  /** A bar's key is its stock and time, so a repeated bar replaces the earlier one. Other keys are sequence numbers. */
  private readonly ticks = new Map<string | number, Tick>();
  /** The `second` of each stock's latest bar. */
  private readonly barSeconds = new Map<number, number>();

  constructor(
    readonly id: number,
    private readonly settings: VolatilitySettings,
  ) {}

  addTicks(ticks: readonly Tick[]): this {
    for (const tick of ticks) {
      const { source, stock, second } = tick;
      this.ticks.set(source === "bars" ? `${stock} ${second}` : this.ticks.size, tick);
      if (source === "bars") this.barSeconds.set(stock, Math.max(second, this.barSeconds.get(stock) ?? 0));
    }
    return this;
  }

  /** The open time of the latest bar, if there is one. */
  get lastBarTime(): number | undefined {
    return this.barSeconds.size ? this.id + Math.round(1000 * Math.max(...this.barSeconds.values())) : undefined;
  }

  /**
   * Whether the model takes only bars, and every active stock has the bucket's last bar. A stock is active if it has a
   * recent bar, or if `isAwaited` holds for it.
   */
  isComplete(isAwaited: (stock: number, hasBars: boolean) => boolean): boolean {
    const { layout, stocks } = this.settings;
    const lastSecond = Math.max(...this.barSeconds.values());
    if (listSources(layout)[0] !== "bars" || lastSecond + layout.interval / 1000 < layout.bucket) return false;
    return stocks.every((_, stock) => {
      const lag = lastSecond - (this.barSeconds.get(stock) ?? -Infinity);
      return lag === 0 || (lag > HALT_FRACTION * layout.bucket && !isAwaited(stock, lag < Infinity));
    });
  }

  measureRows(): Omit<MeasuredInput, "layout" | "stocks"> {
    const { layout, stocks } = this.settings;
    const input: ReturnType<OpenBucket["measureRows"]> = { ticks: [], bars: [], notes: [] };
    for (const ticks of Map.groupBy(this.ticks.values(), ({ source, stock }) => source + stock).values()) {
      const { source, stock } = ticks.sort((a, b) => a.second - b.second)[0];
      const fields = FIELDS[source].map((_, k) => Float64Array.from(ticks, ({ values }) => values[k]));
      const second = Float64Array.from(ticks, (tick) => tick.second);
      const events = { bucket: second.map(() => this.id), second, fields };
      if (source === "bars") input.bars.push({ stock: stocks[stock], events });
      else input.ticks.push({ ...measureTicks(source, events, layout.bucket), source, stock: stocks[stock] });
    }
    return input;
  }

  toJSON() {
    const ticks = Array.from(this.ticks.values(), (tick) => ({ ...tick, values: serializeNumbers(tick.values) }));
    return { id: this.id, ticks };
  }
}

/** The schema that inverts `OpenBucket.toJSON`. */
export function openBucketSchema(settings: VolatilitySettings, idSchema: v.GenericSchema<number>) {
  const tick = v.strictObject({
    source: v.picklist(listSources(settings.layout)),
    stock: integerSchema(0, settings.stocks.length - 1),
    second: v.pipe(v.number(), v.minValue(0), v.ltValue(settings.layout.bucket)),
    values: numberArraySchema(),
  });
  const isValidTick = ({ source, values }: v.InferOutput<typeof tick>) =>
    values.length === FIELDS[source].length &&
    FIELDS[source].every(
      (field, k) => isValidValue(field, values[k]) && (field.defaultValue !== undefined || values[k] >= 0),
    );
  const ticks = v.pipe(
    v.array(v.pipe(tick, v.check(isValidTick, "a row of the model's columns"))),
    v.nonEmpty("at least one row"),
  );
  return v.pipe(
    v.strictObject({ id: idSchema, ticks }),
    v.transform((saved) => new OpenBucket(saved.id, settings).addTicks(saved.ticks)),
  );
}
