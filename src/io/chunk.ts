// The interface between readFile and the reader of each format.
import type { RowLocator } from "../core/format.js";
import type { Floats } from "../data/column.js";

export interface Header {
  readonly names: readonly string[];
  /** False if the file has no column names, and `names` is column_1, column_2, … */
  readonly hasNames: boolean;
  /** The asset that the header names, if it names exactly one. */
  readonly asset?: string;
  /** The first row of a text file. Arrow and Parquet give `TIMESTAMP_SAMPLE`, `TIME_OF_DAY_SAMPLE` or undefined. */
  readonly firstRow?: readonly unknown[];
  /** By column index, the name of a data type that cannot be read. */
  readonly unsupportedTypes?: readonly (string | undefined)[];
}

export const TIMESTAMP_SAMPLE = "1970-01-01T00:00:00Z";
export const TIME_OF_DAY_SAMPLE = "00:00:00";

/** Returns the indices of the columns to read, or undefined to skip the file. */
export type ColumnSelector = (header: Header) => readonly number[] | undefined;

/** Numbers, typed timestamps in milliseconds, or unparsed cells. */
export type PlainColumn = Floats | { readonly times: Float64Array } | readonly unknown[];
/** Unparsed cells as indices into `labels`, so that each distinct cell is parsed once. */
export type DictionaryColumn = { readonly codes: Int32Array; readonly labels: readonly unknown[] };
export type RawColumn = PlainColumn | DictionaryColumn;

/** Consecutive rows of the selected columns. */
export interface RawChunk {
  readonly rowCount: number;
  readonly columns: readonly RawColumn[];
  readonly locateRow: RowLocator;
  /** The likely row count of the file, if its metadata gives one. It is used only to allocate memory. */
  readonly capacityHint?: number;
  /** For CSV, the rows with all their columns, since any cell may show the decimal mark. */
  readonly csv?: { readonly rows: readonly (readonly string[])[]; readonly delimiter: string };
}

export const getDefaultColumnName = (index: number) => `column_${index + 1}`;

/** Returns `values[codes[row]]` for each row. */
export function gatherCells<T>(values: ArrayLike<T>, codes: Int32Array): T[] {
  const cells = Array<T>(codes.length);
  for (let row = 0; row < codes.length; row++) cells[row] = values[codes[row]];
  return cells;
}

/** Faster than `flat`, and than `concat` once apache-arrow has defined `Symbol.isConcatSpreadable`. */
export function concatenateArrays<T>(arrays: readonly T[][]): T[] {
  if (arrays.length === 1) return arrays[0];
  const result = Array<T>(arrays.reduce((sum, array) => sum + array.length, 0));
  let offset = 0;
  for (const array of arrays) for (let i = 0; i < array.length; i++) result[offset++] = array[i];
  return result;
}
