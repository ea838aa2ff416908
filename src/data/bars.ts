// Converts bars in memory, in any supported shape, to a panel.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { createRowLocator, formatValue, type RowLocator } from "../core/format.js";
import { parseOptions } from "../core/options.js";
import { BarCollector, createInvalidCloseError } from "./bar-collector.js";
import { type BarColumnType, type ColumnOptions, planColumns } from "./bar-columns.js";
import { buildPanel } from "./build-panel.js";
import { type Column, type Floats, isArrowVector, isColumn, isNumeric, toFloats } from "./column.js";
import { createIntervalSchema } from "./interval.js";
import { defineDenseClose, type DensePanel, type Panel } from "./panel.js";
import { resamplePanel } from "./resample.js";
import {
  type ArrowTable,
  isArrowTable,
  isRowObjects,
  type NamedValues,
  type RowObjects,
  type Table,
  type TableColumn,
  type TableInput,
  toTable,
} from "./table.js";
import { readTimes, TIME_UNITS, type TimeColumn, type TimeUnit } from "./time.js";
import { validatePanel } from "./validate-panel.js";

/** ccxt's `[time in ms, open, high, low, close, volume]` rows. Values may be strings. */
export type Candles = readonly (readonly (number | string | null | undefined)[])[];

export type BarsTable = NamedValues<TimeColumn> | RowObjects | ArrowTable;

/** A panel, a long or wide table, candles or a table for each symbol, or one asset's candles. */
export type BarsInput = Panel | DensePanel | BarsTable | NamedValues<Candles | BarsTable> | Candles;

export interface BarsOptions extends ColumnOptions {
  /** The bar length to read, in milliseconds or as "5m", "1h", "1d". Bars of other lengths are excluded. */
  interval?: number | string;
  /** The bar length to aggregate to, as `resampleBars` does. */
  resample?: number | string;
  /** The unit of numeric times. By default it is inferred from their magnitude. */
  timeUnit?: TimeUnit;
}

export const DEFAULT_ASSET_NAME = "asset";
const MIN_CANDLE_LENGTH = 5;

export function getBarsOptionEntries() {
  return {
    timeColumn: v.optional(v.string()),
    symbolColumn: v.optional(v.string()),
    closeColumn: v.optional(v.string()),
    fields: v.optional(v.array(v.string())),
    interval: v.optional(createIntervalSchema()),
    resample: v.optional(createIntervalSchema()),
    timeUnit: v.optional(v.picklist(TIME_UNITS)),
  };
}

/** Validates `input` and converts it to a panel. Of `options`, only `resample` applies if `input` is a panel. */
export function toPanel(input: BarsInput, options?: BarsOptions): Panel {
  const settings = parseOptions(v.strictObject(getBarsOptionEntries()), options, "toPanel");
  if (typeof input !== "object" || input === null) {
    const message = `bars must be a table, ccxt candles or candles by symbol, not ${formatValue(input)}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "bars" });
  }
  if ("assets" in input && "times" in input && "interval" in input) {
    const panel = validatePanel(input as Panel);
    return settings.resample ? resamplePanel(panel, settings.resample) : panel;
  }

  const bars = new BarCollector(settings.fields);
  const addTable = (part: unknown, asset: string, source: string) => {
    const hasNames = !Array.isArray(part) || isRowObjects(part);
    const table = hasNames ? toTable(part as TableInput, source) : transposeCandles(part, source);
    const firstRow = Array.from(
      table.values(),
      (column) => (column as Iterable<unknown>)[Symbol.iterator]().next().value,
    );
    // The column options describe tables with names, and a candle always starts with its time.
    const plan = planColumns(
      { names: [...table.keys()], hasNames, firstRow },
      source,
      hasNames ? settings : { timeColumn: "1" },
    );
    const locateRow = createRowLocator(`${source}, row`, 0);
    const columns = new Map<string, Floats | readonly unknown[]>();
    for (const [name, type] of plan.types) {
      const column = table.get(name)!;
      columns.set(
        name,
        type === "time"
          ? readTimes(column, name, { unit: settings.timeUnit, locateRow })
          : convertColumn(column, name, type, locateRow),
      );
    }
    bars.addTable(plan, [{ columns, locateRow }], asset);
  };
  if (isBySymbol(input)) for (const [symbol, part] of Object.entries(input)) addTable(part, symbol, `bars.${symbol}`);
  else addTable(input, DEFAULT_ASSET_NAME, "bars");
  return buildPanel(bars, settings).panel;
}

/**
 * Aggregates bars to a longer interval. Each result is labelled by its open time. It has the first open, the highest
 * high, the lowest low, the sum of each volume or count, and the last value of any other field. An asset's last bar is
 * omitted if it is incomplete.
 *
 * @param bars Bars in any shape that a model accepts.
 * @param interval The new bar length, in milliseconds or as "4h", "1d", "1w", "1mo". Weeks start on Monday, in UTC.
 * @returns A panel, which every function that takes bars accepts.
 * @throws `INTERVAL_MISMATCH` if `interval` is not a multiple of the bars' own; `INSUFFICIENT_DATA` if no bar is complete.
 */
export function resampleBars(bars: BarsInput, interval: number | string): Panel & DensePanel {
  const options = parseOptions(v.strictObject({ interval: createIntervalSchema() }), { interval }, "resampleBars");
  return defineDenseClose(toPanel(bars, { resample: options.interval }));
}

function isBySymbol(input: object): boolean {
  if (isColumn(input) || isArrowTable(input)) return false;
  const parts: unknown[] = Object.values(input);
  if (parts.length && parts.every((part) => Array.isArray(part) && !part.length)) return true;
  return parts.some((part) =>
    Array.isArray(part) ? Array.isArray(part[0]) || isRowObjects(part) : typeof part === "object" && !isColumn(part),
  );
}

function transposeCandles(candles: readonly unknown[], source: string): Table {
  const row = candles.findIndex((candle) => !Array.isArray(candle) || candle.length < MIN_CANDLE_LENGTH);
  if (row >= 0) {
    const location = `${source}, row ${row}`;
    throw new QuantwasmError("INVALID_ARGUMENT", `${location}: a candle must be [time, open, high, low, close, …].`, {
      location,
    });
  }
  const rows = candles as number[][];
  const length = rows[0]?.length ?? MIN_CANDLE_LENGTH;
  return new Map(Array.from({ length }, (_, index) => [`column_${index + 1}`, rows.map((candle) => candle[index])]));
}

/** Exchanges send numbers as text, so decimal strings are parsed. */
function convertColumn(
  column: TableColumn,
  name: string,
  type: BarColumnType,
  locateRow: RowLocator,
): Floats | readonly unknown[] {
  if (type !== "text" && (isArrowVector(column) ? isNumeric(column) : !Array.isArray(column)))
    return toFloats(column as Column, name);
  const cells: readonly unknown[] = Array.isArray(column) ? column : Array.from(column as Iterable<unknown>);
  if (type === "text") return cells;
  const values = new Float64Array(cells.length);
  let hasNumber = false;
  for (let row = 0; row < values.length; row++) {
    const cell = cells[row];
    const isNumber =
      typeof cell === "number" ||
      typeof cell === "bigint" ||
      (typeof cell === "string" && /^[\d.e+-]+$/i.test(cell) && !Number.isNaN(+cell));
    const isFlag = type !== "price" && (typeof cell === "boolean" || cell === "true" || cell === "false");
    values[row] = isNumber ? Number(cell) : isFlag ? Number(String(cell) === "true") : NaN;
    hasNumber ||= isNumber;
    if (isNumber || isFlag || cell === null || cell === undefined || cell === "" || type === "optionalNumber") continue;
    if (type === "auto" && !hasNumber && !cells.some((other) => typeof other === "number")) return cells;
    throw createInvalidCloseError(locateRow(row), name, cell);
  }
  return values;
}
