// Accumulates and validates bars from any number of tables, in any order.
import { QuantwasmError } from "../core/errors.js";
import { formatTruncatedList, formatValue, pluralize, type RowLocator } from "../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../core/limits.js";
import { type ColumnPlan, parseClockCell } from "./bar-columns.js";
import { assignRoles, type ColumnRoles } from "./bar-roles.js";
import { drawSample, type TableChunk } from "./bar-sample.js";
import type { Floats } from "./column.js";
import { getAssetKey, toAssetName } from "./panel.js";
import { createInvalidTimeError, DAY, isTimeInRange } from "./time.js";

/** The columns that were chosen in one table. */
export interface BarColumns {
  readonly time: string;
  /** The time of day, if `time` holds only the date. */
  readonly clock?: string;
  readonly symbol?: string;
  /** One column, or one for each asset if `wide`. */
  readonly closes: readonly string[];
  readonly wide: boolean;
  /** The assets of a wide table, if they are not the names of its columns. */
  readonly tickers?: readonly string[];
  /** The column of each field. */
  readonly fields: Readonly<Record<string, string>>;
}

/** Consecutive rows of one table. A row whose close is NaN is not a bar. */
export interface BarChunk {
  times: Float64Array;
  readonly fields: Map<string, Floats>;
  /** An index into the collector's `assets`, for all rows or for each row. */
  readonly assetCodes: number | Uint16Array;
  /** The number of rows in all earlier chunks. */
  readonly firstRow: number;
  readonly locateRow: RowLocator;
}

export class BarCollector {
  readonly assets: string[] = [];
  readonly barCounts: number[] = [];
  readonly chunks: BarChunk[] = [];
  /** All fields of the tables, including those that were not requested. */
  readonly availableFields = new Set(["close"]);
  rowCount = 0;
  /** Whether every table has a single price per row, as trades and quotes do. */
  hasSinglePrices = true;
  #missingCount = 0;
  #formingCount = 0;
  #excludedColumns = new Map<string, Set<string>>();
  #codesBySymbol = new Map<unknown, number>();
  #namesByKey = new Map<string, string>();

  constructor(private readonly requestedFields?: readonly string[]) {}

  /** Adds one table. `defaultAsset` names its bars if it has neither a symbol column nor a column for each asset. */
  addTable(plan: ColumnPlan, chunks: readonly TableChunk[], defaultAsset: string): BarColumns {
    const times = readChunkTimes(plan, chunks);
    const { sample, symbol } = drawSample(plan, chunks, times);
    const roles = assignRoles({ ...plan, symbol }, sample);
    const { closes, wide, excluded } = roles;
    const fields = new Map(roles.fields);
    // A flag column is a confirmation only if most bars are confirmed.
    const flags = sample.columns.get(fields.get("confirm")!);
    const isFlag = flags?.every((flag) => !(flag < 0 || flag > 1)) && flags.includes(1);
    const confirm = isFlag ? fields.get("confirm") : undefined;
    fields.delete("confirm");
    for (const field of fields.keys()) this.availableFields.add(field);
    for (const name of excluded?.names ?? []) this.#excludedColumns.getOrInsert(excluded!.reason, new Set()).add(name);
    this.hasSinglePrices &&= Boolean(roles.hasSinglePrice);

    for (const [index, { columns, locateRow }] of chunks.entries()) {
      for (const name of closes) {
        let close = columns.get(name) as Floats;
        checkLimit(this.rowCount + close.length, INPUT_LIMITS.rows, "The input", "bars");
        this.#missingCount += validateBars(times[index], close, name, locateRow);
        if (roles.ask !== undefined)
          close = computeMidPrices(close, columns.get(roles.ask) as Floats, roles.ask, times[index], locateRow);
        if (confirm !== undefined) close = this.#removeFormingBars(close, columns.get(confirm) as Floats);
        const symbols = symbol === undefined ? (wide ? name : defaultAsset) : (columns.get(symbol) as unknown[]);
        const assetCodes = this.#encodeAssets(symbols, close, locateRow);
        const chunkFields = this.#selectFields(fields, columns, close);
        this.chunks.push({ times: times[index], fields: chunkFields, assetCodes, firstRow: this.rowCount, locateRow });
        this.rowCount += close.length;
      }
    }
    return { time: plan.time, clock: plan.clock, symbol, closes, wide, fields: Object.fromEntries(fields) };
  }

  isRequested(field: string): boolean {
    return field === "close" || (this.requestedFields?.includes(field) ?? true);
  }

  locateRow(row: number): string {
    const { firstRow, locateRow } = this.chunks.findLast((chunk) => chunk.firstRow <= row)!;
    return locateRow(row - firstRow);
  }

  formatNotes(): string[] {
    const notes = [...this.#excludedColumns].map(
      ([reason, names]) =>
        `Left out ${pluralize(names.size, "column")}, since ${reason}: ${formatTruncatedList([...names])}.`,
    );
    if (this.#missingCount) notes.push(`Took ${pluralize(this.#missingCount, "missing close")} as absent bars.`);
    if (this.#formingCount) notes.push(`Left out ${pluralize(this.#formingCount, "bar")} marked as still forming.`);
    return notes;
  }

  /** Returns the requested fields. If `close` is adjusted, open, high and low are scaled by the same factor. */
  #selectFields(fields: ColumnRoles["fields"], columns: TableChunk["columns"], close: Floats): Map<string, Floats> {
    const unadjusted = columns.get(fields.get("unadjusted_close")!) as Floats | undefined;
    const selected = new Map<string, Floats>();
    for (const [field, name] of fields) {
      const values = columns.get(name) as Floats | undefined;
      if (!values || !this.isRequested(field)) continue;
      const isScaled = unadjusted && ["open", "high", "low"].includes(field);
      selected.set(field, isScaled ? values.map((value, row) => close[row] * (value / unadjusted[row])) : values);
    }
    return selected.set("close", close);
  }

  #removeFormingBars(close: Floats, flags: Floats): Floats {
    this.#formingCount += flags.filter((flag) => flag === 0).length;
    return close.map((value, row) => (flags[row] === 0 ? NaN : value));
  }

  #encodeAssets(symbols: string | readonly unknown[], close: Floats, locateRow: RowLocator): number | Uint16Array {
    if (typeof symbols === "string") {
      const code = this.#registerAsset(symbols, locateRow(0));
      let barCount = 0;
      for (let row = 0; row < close.length; row++) if (close[row] > 0) barCount++;
      this.barCounts[code] += barCount;
      return code;
    }
    const codes = new Uint16Array(symbols.length);
    for (let row = 0; row < codes.length; row++) {
      if (!(close[row] > 0)) continue;
      codes[row] = this.#codesBySymbol.get(symbols[row]) ?? this.#registerAsset(symbols[row], locateRow(row));
      this.barCounts[codes[row]]++;
    }
    return codes;
  }

  #registerAsset(symbol: unknown, location: string): number {
    const asset = toAssetName(symbol);
    if (!asset)
      throw new QuantwasmError("INVALID_VALUE", `${location}: the symbol must be a name, not ${formatValue(symbol)}.`, {
        location,
      });
    const existing = this.#namesByKey.getOrInsert(getAssetKey(asset), asset);
    if (existing !== asset) {
      const message =
        `${location}: the assets ${formatValue(existing)} and ${formatValue(asset)} collide, since names match ignoring ` +
        "case and separators. Rename one, or spell them alike if they are the same asset.";
      throw new QuantwasmError("DUPLICATE_ASSET", message, { asset, location });
    }
    const code = this.#codesBySymbol.getOrInsertComputed(asset, () => this.assets.push(asset) - 1);
    checkLimit(this.assets.length, INPUT_LIMITS.assets, "The input", "assets");
    this.barCounts[code] ??= 0;
    this.#codesBySymbol.set(symbol, code);
    return code;
  }
}

/** Returns each chunk's times, with the time of day from `plan.clock` added to those that are at midnight. */
function readChunkTimes({ time, clock }: ColumnPlan, chunks: readonly TableChunk[]): Float64Array[] {
  if (clock === undefined) return chunks.map(({ columns }) => columns.get(time) as Float64Array);
  const getClocks = ({ columns }: TableChunk) => columns.get(clock) as unknown[];
  // Bare digits are hours and minutes, as in 0930, unless some have seconds, as in 93000.
  const isShort = (cell: unknown) => /^\d{0,4}$/.test(cell as string) && Number(cell) < 2400;
  const suffix =
    chunks.every((chunk) => getClocks(chunk).every(isShort)) &&
    chunks.some((chunk) => getClocks(chunk).some((cell) => String(cell).length > 2))
      ? "00"
      : "";
  return chunks.map((chunk) =>
    (chunk.columns.get(time) as Float64Array).map((date, row) => {
      if (date % DAY !== 0) return date;
      const cell = getClocks(chunk)[row];
      const timeOfDay = parseClockCell(suffix && cell !== "" ? `${cell as string}${suffix}` : cell);
      if (Number.isNaN(timeOfDay)) throw createInvalidTimeError(chunk.locateRow(row), cell);
      return date + timeOfDay;
    }),
  );
}

function computeMidPrices(
  bids: Floats,
  asks: Floats,
  column: string,
  times: Float64Array,
  locateRow: RowLocator,
): Floats {
  validateBars(times, asks, column, locateRow);
  return new Float64Array(bids).map((bid, row) => (bid + asks[row]) / 2);
}

/** Returns the number of missing closes. */
function validateBars(times: Float64Array, closes: Floats, column: string, locateRow: RowLocator): number {
  let missingCount = 0;
  for (let row = 0; row < closes.length; row++) {
    const close = closes[row];
    if (Number.isNaN(close)) missingCount++;
    else if (close <= 0 || close === Infinity) throw createInvalidCloseError(locateRow(row), column, close);
    else if (!isTimeInRange(times[row])) {
      const { firstYear, lastYear } = INPUT_LIMITS;
      const cause = Number.isNaN(times[row])
        ? "the bar has a close but no time."
        : `the time is outside the years ${firstYear} to ${lastYear}. Correct it, or give the numbers' unit with \`timeUnit\`.`;
      throw new QuantwasmError("INVALID_TIME", `${locateRow(row)}: ${cause}`, { location: locateRow(row) });
    }
  }
  return missingCount;
}

export function createInvalidCloseError(location: string, column: string, cell: unknown): QuantwasmError {
  const message = `${location}: a close must be a positive number, but column ${formatValue(column)} has ${formatValue(cell)}.`;
  return new QuantwasmError("INVALID_PRICE", message, { column, location });
}
