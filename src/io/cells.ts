// Parses one file's cells as numbers, times and text, and infers the file's decimal mark and date order.
import { type ErrorCode, QuantwasmError } from "../core/errors.js";
import { formatValue, type RowLocator } from "../core/format.js";
import { type Floats, gather } from "../data/column.js";
import { createInvalidTimeError, createIsoParser, formatTime, readTimes, type TimeUnit } from "../data/time.js";
import { gatherCells, type PlainColumn, type RawChunk } from "./chunk.js";
import type { DateOrder } from "./dates.js";
import { type DecimalMark, inferDecimalMark, isMissing, isNumber, parseNumber, parsePlainNumber } from "./numbers.js";

/**
 * - "price" is a number that may not be a percentage or a boolean.
 * - "optionalNumber" never fails the file: a cell that is not a number is NaN, and `errors` reports the first.
 * - "auto" becomes "number" or "text", by the column's first values. "autoTime" may also become "time".
 */
export type ColumnType = "number" | "price" | "optionalNumber" | "time" | "text" | "auto" | "autoTime";
export type ColumnValues = Floats | string[];

export interface ParsedColumns {
  readonly columns: Map<string, ColumnValues>;
  /** For each "optionalNumber" column that is not valid as prices, the error that the type "price" would throw. */
  readonly errors: ReadonlyMap<string, QuantwasmError>;
}

export interface CellOptions {
  /** The decimal mark. By default it is inferred from the file's numbers. */
  decimal?: DecimalMark;
  /** Whether 01/02/2025 has its day or its month first. By default it is inferred from the file's dates. */
  dateOrder?: DateOrder;
  /** The unit of numeric times. By default it is inferred from their magnitude. */
  timeUnit?: TimeUnit;
}

/** A column is numeric if at most this fraction of its first cells, or one cell, is not a number. */
const MAX_NON_NUMBER_FRACTION = 0.1;
const TYPE_SAMPLE_SIZE = 1000;
const DAY_AND_MONTH = /^\s*(\d\d?)[/-](\d\d?)[/-]\d/;
const DATE_LIKE = /\d[-/.]\d\d?[-/.]\d|[a-z]{3}.*\d\d/i;
const ROUNDED_BY_SPREADSHEET = /^\d([.,]\d{1,5})?E\+\d\d$/;

const isBlank = (cell: unknown) => cell === null || cell === undefined || (typeof cell === "string" && isMissing(cell));
const findFirstValue = (cells: readonly unknown[]) => cells.find((cell) => !isBlank(cell));

export class CellParser {
  #types: ColumnType[];
  /** The inferred type of each "optionalNumber" column, so that the cells of a text column are not parsed. */
  #optionalTypes: ColumnType[] = [];
  #parseIso = createIsoParser();
  #decimal?: DecimalMark;
  #dateOrder?: DateOrder;
  #dateParsers?: Record<DateOrder, (text: string) => number>;

  constructor(
    private readonly names: readonly string[],
    types: ReadonlyMap<string, ColumnType>,
    private readonly options: CellOptions,
  ) {
    this.#types = names.map((name) => types.get(name)!);
    this.#decimal = options.decimal;
    this.#dateOrder = options.dateOrder;
  }

  /** Infers what is still unknown from a chunk. Returns whether it showed the decimal mark or the date order. */
  inferFormats({ columns, csv }: RawChunk): boolean {
    const previousFormats = `${this.#decimal}${this.#dateOrder}`;
    this.#decimal ??= csv ? inferDecimalMark(csv.rows, csv.delimiter) : ".";
    for (const [k, raw] of columns.entries()) {
      const column = "codes" in raw ? raw.labels : raw;
      this.#types[k] = inferColumnType(column, this.#types[k]);
      if (this.#types[k] === "time" && Array.isArray(column)) this.#dateOrder ??= inferDateOrder(column);
      if (this.#types[k] !== "optionalNumber") continue;
      this.#optionalTypes[k] = inferColumnType(column, this.#optionalTypes[k] ?? "auto");
    }
    return previousFormats !== `${this.#decimal}${this.#dateOrder}`;
  }

  /** Unless `isFinal`, an ambiguous cell throws AMBIGUOUS_VALUE in an "optionalNumber" column too. */
  async parseChunk({ columns: rawColumns, locateRow }: RawChunk, isFinal: boolean): Promise<ParsedColumns> {
    const columns = new Map<string, ColumnValues>();
    const errors = new Map<string, QuantwasmError>();
    for (const [k, raw] of rawColumns.entries()) {
      const onError = (error: QuantwasmError) => {
        if (error.code === "AMBIGUOUS_VALUE" && !isFinal) throw error;
        errors.set(this.names[k], error);
      };
      if ("codes" in raw) {
        const locateLabel = (code: number) => locateRow(Math.max(0, raw.codes.indexOf(code)));
        const labels = await this.#parseColumn(raw.labels, k, locateLabel, onError);
        columns.set(this.names[k], Array.isArray(labels) ? gatherCells(labels, raw.codes) : gather(labels, raw.codes));
      } else {
        columns.set(this.names[k], await this.#parseColumn(raw, k, locateRow, onError));
      }
    }
    return { columns, errors };
  }

  /** `onError` receives the first error of an "optionalNumber" column. */
  #parseColumn(column: PlainColumn, index: number, locateRow: RowLocator, onError: (error: QuantwasmError) => void) {
    const type = this.#types[index];
    const name = this.names[index];
    if (type === "text") return toTexts(column, name, locateRow);
    if ("times" in column) return column.times;
    if (type === "time") return this.#parseTimes(column, name, locateRow);
    if (!Array.isArray(column)) return column as Floats;
    if (type !== "optionalNumber") return this.#parseNumbers(column, name, locateRow, type);
    try {
      return this.#parseNumbers(column, name, locateRow, "price");
    } catch (error) {
      onError(error as QuantwasmError);
      if (this.#optionalTypes[index] === "text") return new Float64Array(column.length).fill(NaN);
      return this.#parseNumbers(column, name, locateRow, type);
    }
  }

  #parseNumbers(cells: readonly unknown[], name: string, locateRow: RowLocator, type: ColumnType): Float64Array {
    const numbers = new Float64Array(cells.length);
    const decimal = this.#decimal;
    for (let row = 0; row < cells.length; row++) {
      const cell = cells[row];
      const plain = typeof cell === "string" ? parsePlainNumber(cell, decimal) : typeof cell === "number" ? cell : NaN;
      numbers[row] = plain;
      if (!Number.isNaN(plain) || cell === "" || typeof cell === "number" || isBlank(cell)) continue;

      const text = typeof cell === "object" ? "" : String(cell as string);
      const number = type === "price" && /%|true|false/i.test(text) ? undefined : parseNumber(text, decimal ?? ".");
      const alternative = decimal ? number : (parseNumber(text, ",") ?? number);
      if (number !== undefined && number === alternative) numbers[row] = number;
      else if (type === "optionalNumber") continue;
      else if (number === undefined) {
        const hasOtherMark = decimal && parseNumber(text, decimal) === undefined && isNumber(text);
        const context = hasOtherMark ? ` in a file with a decimal ${decimal === "," ? "comma" : "point"}` : "";
        throw createCellError("INVALID_VALUE", locateRow(row), name, cell, `is not a number${context}.`);
      } else {
        const problem = `may be ${number} or ${alternative}, and no other number tells which. Give the decimal mark with`;
        throw createCellError("AMBIGUOUS_VALUE", locateRow(row), name, cell, problem, "decimal");
      }
    }
    return numbers;
  }

  async #parseTimes(column: Floats | readonly unknown[], name: string, locateRow: RowLocator): Promise<Float64Array> {
    const options = { unit: this.options.timeUnit, locateRow, strict: true };
    if (!Array.isArray(column)) return readTimes(column as Floats, name, options);
    const first = findFirstValue(column);
    if (typeof first === "string" && ROUNDED_BY_SPREADSHEET.test(first)) {
      const problem =
        "is a time that a spreadsheet has rounded. Use the original file, or format the column as whole numbers.";
      throw createCellError("INVALID_TIME", locateRow(column.indexOf(first)), name, first, problem);
    }
    if (typeof first !== "string" || isNumber(first)) {
      return readTimes(this.#parseNumbers(column, name, locateRow, "number"), name, options);
    }
    const times = new Float64Array(column.length);
    for (let row = 0; row < times.length; row++) {
      const cell: unknown = column[row];
      times[row] = typeof cell === "string" ? this.#parseIso(cell) : NaN;
      if (!Number.isNaN(times[row]) || isBlank(cell)) continue;
      this.#dateParsers ??= (await import("./dates.js")).createDateParsers();
      const text = typeof cell === "string" ? cell.trim() : "";
      times[row] = this.#dateParsers[this.#dateOrder ?? "dmy"](text);
      if (Number.isNaN(times[row])) throw createInvalidTimeError(locateRow(row), cell);
      if (this.#dateOrder || times[row] === this.#dateParsers.mdy(text)) continue;
      const problem = "may have its day or its month first, and no other date tells which. Say dmy or mdy with";
      throw createCellError("AMBIGUOUS_VALUE", locateRow(row), name, cell, problem, "dateOrder");
    }
    return times;
  }
}

/** `problem` continues a sentence whose subject is the cell. If `option` is given, its name ends the message. */
function createCellError(
  code: ErrorCode,
  location: string,
  column: string,
  cell: unknown,
  problem: string,
  option = "",
) {
  const subject = `${location}: ${formatValue(cell)}${code === "AMBIGUOUS_VALUE" ? "" : ` in column ${formatValue(column)}`}`;
  const message = `${subject} ${problem}${option && ` \`${option}\`.`}`;
  return new QuantwasmError(code, message, { location, column, ...(option && { option }) });
}

/** Resolves "auto" or "autoTime", unless `column` has no values. Returns any other `type` unchanged. */
function inferColumnType(column: PlainColumn, type: ColumnType): ColumnType {
  if (type !== "auto" && type !== "autoTime") return type;
  if (!Array.isArray(column)) return "number";
  const values = column.values().filter((cell) => !isBlank(cell));
  const sample: unknown[] = values.take(TYPE_SAMPLE_SIZE).toArray();
  if (!sample.length) return type;
  const nonNumbers = sample.filter((cell) => (typeof cell === "string" ? !isNumber(cell) : typeof cell === "object"));
  if (nonNumbers.length <= Math.min(sample.length / 2, Math.max(1, MAX_NON_NUMBER_FRACTION * sample.length))) {
    return "number";
  }
  const [first] = nonNumbers;
  return type === "autoTime" && typeof first === "string" && DATE_LIKE.test(first.slice(0, 64)) ? "time" : "text";
}

function inferDateOrder(cells: readonly unknown[]): DateOrder | undefined {
  const first = findFirstValue(cells);
  if (typeof first !== "string" || !DAY_AND_MONTH.test(first)) return undefined;
  for (const cell of cells) {
    const match = typeof cell === "string" && DAY_AND_MONTH.exec(cell);
    if (match && Math.max(+match[1], +match[2]) > 12) return +match[1] > 12 ? "dmy" : "mdy";
  }
  return undefined;
}

function toTexts(column: PlainColumn, name: string, locateRow: RowLocator): string[] {
  if ("times" in column) return Array.from(column.times, (time) => (Number.isNaN(time) ? "" : formatTime(time)));
  // Equal cells are interned, which saves memory when a few symbols fill millions of rows.
  const textsByCell = new Map<unknown, string>();
  const texts = Array<string>(column.length);
  for (let row = 0; row < column.length; row++) {
    const cell = column[row];
    let text = row && cell === column[row - 1] ? texts[row - 1] : textsByCell.get(cell);
    if (text === undefined) {
      try {
        textsByCell.set(cell, (text = formatCell(cell)));
      } catch {
        throw createCellError("LIMIT_EXCEEDED", locateRow(row), name, cell, "is nested too deeply to read.");
      }
      if (typeof cell === "string" && cell.includes("\uFFFD")) {
        const problem = "is not UTF-8. Save the file as UTF-8, or name its encoding, such as windows-1252, with";
        throw createCellError("MISSING_OPTION", locateRow(row), name, cell, problem, "encoding");
      }
    }
    texts[row] = text;
  }
  return texts;
}

const utf8Decoder = /* @__PURE__ */ new TextDecoder();

/** Binary values are decoded as UTF-8, and nested values become JSON. */
function formatCell(cell: unknown): string {
  if (cell === null || cell === undefined || Number.isNaN(cell)) return "";
  if (typeof cell !== "object") return String(cell as string).trim();
  if (cell instanceof Uint8Array) return utf8Decoder.decode(cell).trim();
  return JSON.stringify(cell, (_, value: unknown) => (typeof value === "bigint" ? Number(value) : value));
}
