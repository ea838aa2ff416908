import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { allocateArray, checkLimit, INPUT_LIMITS } from "../core/limits.js";
import { parseOptions } from "../core/options.js";
import { findColumn, isTimeName } from "../data/column-names.js";
import type { Floats } from "../data/column.js";
import type { ColumnType, ColumnValues } from "./cells.js";
import { concatenateArrays, type Header } from "./chunk.js";
import { parsePartitions } from "./names.js";
import { Notes } from "./notes.js";
import { type Chunk, type FormatOptions, getFormatOptionEntries, readFile } from "./read-file.js";
import type { Source } from "./source.js";
import { iterateDataFiles } from "./unpack.js";

/**
 * Columns by name. Missing numbers are NaN, missing text is "", and times are milliseconds since 1970 UTC.
 *
 * @typeParam Text The names of the text columns. The compiler cannot see a file, so it takes every other column for
 * numbers. With `string`, any column may be either.
 */
export type Columns<Text extends string = string> = string extends Text
  ? Record<string, Floats | string[]>
  : Record<string, Floats> & Record<Text, string[]>;

export interface ReadTableOptions<Text extends string = string> extends FormatOptions {
  /** The columns to read: names, which must exist and match ignoring case, or a predicate on names. Default all. */
  columns?: readonly string[] | ((name: string) => boolean);
  /** Columns to keep as text even if they look like numbers. Only these have the type `string[]` in the result. */
  text?: readonly Text[];
  /**
   * The time column, or a function that selects it from a file's column names. Its text is parsed as dates whatever
   * its name, and `timeUnit` converts its numbers to milliseconds.
   */
  timeColumn?: string | ((names: readonly string[]) => string | undefined);
  /** Called with one sentence for each kind of file, line or column that was skipped. */
  onNote?: (note: string) => void;
}

export type Sources = Source | Iterable<Source>;

/** `readTables` splits a file outside `key=value` directories after this many cells. */
const MAX_CELLS_PER_TABLE = 2 ** 25;

/** Bounds the memory that a wrong `capacityHint` can reserve. */
const MAX_GROWTH_FACTOR = 64;

/**
 * Reads files with the same columns, in any order, into one table.
 *
 * @param sources Files in any format of docs/formats.md.
 * @param options The columns to read, and how the files write numbers, dates and text.
 * @returns The columns by name. A float32 column stays float32.
 * @throws MISSING_COLUMN, INVALID_VALUE, AMBIGUOUS_VALUE, CORRUPT_DATA, UNSUPPORTED_FORMAT or LIMIT_EXCEEDED.
 */
export async function readTable<Text extends string = never>(
  sources: Sources,
  options?: ReadTableOptions<Text>,
): Promise<Columns<Text>> {
  const table = new TableBuilder();
  for await (const { file, chunk } of readChunks(sources, options, "readTable")) {
    const checkCellCount = (rowCount: number, subject: string) =>
      checkLimit(
        rowCount * chunk.columns.size,
        INPUT_LIMITS.tableCells,
        `At the rate of its first ${subject}`,
        "cells",
      );
    checkCellCount(chunk.estimatedRowCount, `rows, ${file}`);
    checkCellCount(chunk.estimatedTotalRowCount, "files, the input");
    table.appendChunk(chunk, file);
  }
  return table.buildColumns() as Columns<Text>;
}

/**
 * Reads files as a sequence of tables, so that they need not fit in memory together.
 *
 * @param sources Files in any format of docs/formats.md.
 * @param options As for `readTable`.
 * @returns A table for each `key=value` directory and for each other file. A very large file gives several.
 * @throws The errors of `readTable`.
 */
export async function* readTables<Text extends string = never>(
  sources: Sources,
  options?: ReadTableOptions<Text>,
): AsyncGenerator<Columns<Text>> {
  for await (const { table } of readNamedTables(sources, options)) yield table as Columns<Text>;
}

/** As `readTables`, with the name of the file that each table starts in. */
export async function* readNamedTables(sources: Sources, options?: ReadTableOptions) {
  let table = new TableBuilder();
  let currentKey: string | number | undefined;
  for await (const { file, fileIndex, chunk } of readChunks(sources, options, "readTables")) {
    const partition = [...parsePartitions(file)].join("/");
    const key = partition || fileIndex;
    if (table.cellCount && (key !== currentKey || (!partition && table.cellCount >= MAX_CELLS_PER_TABLE))) {
      yield { table: table.buildColumns(), file: table.firstFile! };
      table = new TableBuilder();
    }
    currentKey = key;
    table.appendChunk(chunk, file);
  }
  yield { table: table.buildColumns(), file: table.firstFile! };
}

async function* readChunks(sources: Sources, inputOptions: unknown, callerName: "readTable" | "readTables") {
  const schema = v.strictObject({
    ...getFormatOptionEntries(),
    columns: v.optional(v.union([v.array(v.string()), v.function()])),
    text: v.optional(v.array(v.string()), []),
    timeColumn: v.optional(v.union([v.string(), v.function()])),
    onNote: v.optional(v.function()),
  });
  const options = { ...parseOptions(schema, inputOptions, callerName), isStreamed: callerName === "readTables" };
  const { columns, text, timeColumn, timeUnit, onNote } = options;
  const notes = new Notes();
  const columnNotes = new Set<string>();
  let fileIndex = 0;
  let hasRows = false;
  for await (const file of iterateDataFiles(sources, notes)) {
    if (file.isListed && file.isOwnOutput) {
      notes.skipFile(file.name, "written by quantwasm");
      continue;
    }
    // Pairs of a column's name in the result and in the file.
    let namePairs: (readonly [string, string])[] = [];
    const chooseColumns = ({ names, unsupportedTypes }: Header) => {
      const isRequested = (name: string, index: number) => {
        if (typeof columns === "function") return columns(name);
        const type = unsupportedTypes?.[index];
        if (type) columnNotes.add(`Skipped column ${formatValue(name)}, which has the unsupported type ${type}.`);
        return !type;
      };
      namePairs = Array.isArray(columns)
        ? columns.map((name) => [name, findColumn(names, name, file.name)])
        : names.filter(isRequested).map((name) => [name, name]);
      const time = typeof timeColumn === "string" ? findColumn(names, timeColumn, file.name) : timeColumn?.(names);
      const getType = (name: string): ColumnType =>
        name === time && timeUnit ? "time" : name === time || isTimeName(name) ? "autoTime" : "auto";
      return new Map(namePairs.map(([alias, name]) => [name, text.includes(alias) ? "text" : getType(name)]));
    };
    fileIndex++;
    for await (const chunk of readFile(file, chooseColumns, options, notes)) {
      const renamed = new Map(namePairs.map(([alias, name]) => [alias, chunk.columns.get(name)!]));
      hasRows = true;
      yield { file: file.name, fileIndex, chunk: { ...chunk, columns: renamed } };
    }
  }
  const sentences = [...notes.formatNotes(), ...columnNotes];
  if (!hasRows) throw new QuantwasmError("INSUFFICIENT_DATA", ["There are no rows to read.", ...sentences].join(" "));
  for (const note of sentences) onNote?.(note);
}

class TableBuilder {
  firstFile?: string;
  /** A buffer of numbers with spare capacity, or the chunks of a text column. */
  #columns = new Map<string, Floats | string[][]>();
  #rowCount = 0;

  get cellCount(): number {
    return this.#rowCount * this.#columns.size;
  }

  appendChunk({ rowCount, columns, capacityHint }: Chunk, file: string): void {
    checkLimit(this.#rowCount + rowCount, INPUT_LIMITS.rows, "The table", "rows");
    checkLimit((this.#rowCount + rowCount) * columns.size, INPUT_LIMITS.tableCells, "The table", "cells");
    for (const column of this.firstFile ? new Set(columns.keys()).symmetricDifference(this.#columns) : []) {
      const [present, absent] = columns.has(column) ? [file, this.firstFile] : [this.firstFile, file];
      const message = `${present} has a column ${formatValue(column)}, but ${absent} does not.`;
      throw new QuantwasmError("MISSING_COLUMN", message, { location: absent, column });
    }
    this.firstFile ??= file;
    for (const [name, values] of columns) this.#columns.set(name, this.#appendColumn(name, values, file, capacityHint));
    this.#rowCount += rowCount;
  }

  #appendColumn(name: string, values: ColumnValues, file: string, capacityHint: number): Floats | string[][] {
    const existing = this.#columns.get(name);
    if (!existing) return Array.isArray(values) ? [values] : values;
    if (!Array.isArray(existing) && !Array.isArray(values)) {
      return appendNumbers(existing, this.#rowCount, values, capacityHint);
    }
    // A column without any value has been read as numbers, and may still become text.
    const toEmptyTexts = (numbers: Floats) => {
      if (numbers.every(Number.isNaN)) return Array<string>(numbers.length).fill("");
      const message = `Column ${formatValue(name)} is text in one of ${this.firstFile} and ${file}, and numbers in the other.`;
      throw new QuantwasmError("INVALID_VALUE", message, { location: file, column: name });
    };
    const chunks = Array.isArray(existing) ? existing : [toEmptyTexts(existing.subarray(0, this.#rowCount))];
    chunks.push(Array.isArray(values) ? values : toEmptyTexts(values));
    return chunks;
  }

  buildColumns(): Columns {
    const buildColumn = (column: Floats | string[][]) =>
      Array.isArray(column) ? concatenateArrays(column) : column.subarray(0, this.#rowCount);
    return Object.fromEntries([...this.#columns].map(([name, column]) => [name, buildColumn(column)]));
  }
}

/** Appends `values` after `length` elements of `buffer`. Capacity that is never written takes no physical memory. */
function appendNumbers(buffer: Floats, length: number, values: Floats, capacityHint: number): Floats {
  const type = buffer instanceof Float32Array && values instanceof Float32Array ? Float32Array : Float64Array;
  let result = buffer;
  if (length + values.length > buffer.length || !(buffer instanceof type)) {
    const hint = Math.min(capacityHint, MAX_GROWTH_FACTOR * length);
    result = allocateArray<Floats>(type, Math.max(2 * length, length + values.length, hint));
    result.set(buffer.subarray(0, length));
  }
  result.set(values, length);
  return result;
}
