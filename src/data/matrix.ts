import { QuantwasmError } from "../core/errors.js";
import { checkLength, type Column, type Floats, isColumn, toFloats, toNumber } from "./column.js";
import { formatValue, pluralize } from "../core/format.js";
import { requireColumn, getRowCount, isRowObjects, type TableInput, toTable } from "./table.js";

export interface RowMajor {
  readonly data: Column;
  readonly rows: number;
  readonly cols: number;
}

/** An array of rows, a row-major `{ data, rows, cols }`, or a table of named columns. */
export type MatrixInput = readonly Column[] | RowMajor | TableInput;

/** A matrix in the caller's original layout, so that it is copied only once, to its destination. */
export type Matrix = { readonly rows: number; readonly cols: number; readonly names?: readonly string[] } & (
  | { readonly layout: "flat"; readonly data: Floats }
  | { readonly layout: "rows"; readonly list: readonly ArrayLike<unknown>[] }
  | { readonly layout: "columns"; readonly columns: readonly Floats[] }
);

/**
 * Validates the shape of `input`. If it has named columns, `names` selects and orders them; otherwise columns are
 * matched by position.
 */
export function toMatrix(input: MatrixInput, name: string, names?: readonly string[]): Matrix {
  if (Array.isArray(input) && !isRowObjects(input)) return fromRows(input as Column[], name);
  if (typeof input !== "object" || input === null || (isColumn(input) && !Array.isArray(input))) {
    const message = `${name} must be an array of rows, { data, rows, cols }, a record of columns or an Arrow table.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: name });
  }
  if (isRowMajor(input)) return fromRowMajor(input, name);
  const table = toTable(input as TableInput, name);
  names ??= [...table.keys()];
  const columns = names.map((key) => toFloats(requireColumn(table, key, name) as Column, `${name}.${key}`));
  return { layout: "columns", rows: getRowCount(table), cols: names.length, names, columns };
}

export function isRowMajor(input: unknown): input is RowMajor {
  return typeof (input as Partial<RowMajor> | null | undefined)?.rows === "number";
}

/** Whether `y` is one column of targets. So is a value of neither type, which `toFloats` then rejects. */
export function isSingleTarget(y: Column | MatrixInput): y is Column {
  return Array.isArray(y) ? !isColumn(y[0]) && !isRowObjects(y) : typeof y !== "object" || y === null || isColumn(y);
}

/** As `toMatrix`, but a single column is also accepted. */
export function toTargetMatrix(y: Column | MatrixInput, name: string, names?: readonly string[]): Matrix {
  if (!isSingleTarget(y)) return toMatrix(y, name, names);
  const data = toFloats(y, name);
  return { layout: "flat", rows: data.length, cols: 1, data };
}

/** Throws LENGTH_MISMATCH if the matrix has rows, but not `expected` columns. */
export function checkColumnCount({ rows, cols }: Matrix, expected: number, name: string): void {
  if (!rows || cols === expected) return;
  const message = `${name} has ${pluralize(cols, "column")}, expected ${expected}.`;
  throw new QuantwasmError("LENGTH_MISMATCH", message, { argument: name, expected, actual: cols });
}

function fromRowMajor({ data, rows, cols }: RowMajor, name: string): Matrix {
  if (![rows, cols].every((size) => Number.isInteger(size) && size >= 0)) {
    const message = `${name}.rows and ${name}.cols must be whole numbers, not ${rows} and ${formatValue(cols)}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: name });
  }
  const values = toFloats(data, `${name}.data`);
  checkLength(values, rows * cols, `${name}.data`);
  return { layout: "flat", rows, cols, data: values };
}

function fromRows(rows: readonly Column[], name: string): Matrix {
  const cols = rows[0]?.length ?? 0;
  let list = rows as ArrayLike<unknown>[];
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i];
    if ((Array.isArray(row) || row instanceof Float64Array) && row.length === cols) continue;
    if (list === rows) list = list.slice();
    checkLength((list[i] = toFloats(row, `${name}[${i}]`)), cols, `${name}[${i}]`);
  }
  return { layout: "rows", rows: rows.length, cols, list };
}

/** Returns rows `start` to `end - 1`, without copying values. */
export function sliceRows(matrix: Matrix, start: number, end: number): Matrix {
  const rows = end - start;
  if (matrix.layout === "rows") return { ...matrix, rows, list: matrix.list.slice(start, end) };
  if (matrix.layout === "columns")
    return { ...matrix, rows, columns: matrix.columns.map((c) => c.subarray(start, end)) };
  return { ...matrix, rows, data: matrix.data.subarray(start * matrix.cols, end * matrix.cols) };
}

/** From this column count, `set` copies a typed row faster than a loop. */
const MIN_BLOCK_COPY_COLUMNS = 16;

/**
 * Copies rows `start` to `end - 1`, with row i, column j at `output[(i - start) * rowStride + j * columnStride]`.
 * Strides that match the matrix's layout make it a block copy.
 */
export function copyRows(
  matrix: Matrix,
  start: number,
  end: number,
  output: Floats,
  rowStride = matrix.cols,
  columnStride = 1,
) {
  const { cols } = matrix;
  if (matrix.layout === "columns") {
    for (let j = 0; j < cols; j++) {
      const column = matrix.columns[j];
      if (rowStride === 1) output.set(column.subarray(start, end), j * columnStride);
      else for (let i = start, index = j * columnStride; i < end; i++, index += rowStride) output[index] = column[i];
    }
  } else if (matrix.layout === "rows") {
    for (let i = start, offset = 0; i < end; i++, offset += rowStride) {
      const row = matrix.list[i];
      if (Array.isArray(row)) copyPlainRow(row, i, output, offset, columnStride);
      else if (columnStride === 1 && cols >= MIN_BLOCK_COPY_COLUMNS) output.set(row as Floats, offset);
      else for (let j = 0; j < cols; j++) output[offset + j * columnStride] = row[j] as number;
    }
  } else if (rowStride === cols && columnStride === 1) {
    output.set(matrix.data.subarray(start * cols, end * cols));
  } else {
    const { data } = matrix;
    for (let i = start, source = start * cols; i < end; i++) {
      for (let j = 0, index = (i - start) * rowStride; j < cols; j++, index += columnStride)
        output[index] = data[source++];
    }
  }
}

/** A separate function, so that its element loads stay monomorphic. `rowIndex` is for errors. */
function copyPlainRow(row: unknown[], rowIndex: number, output: Floats, offset: number, stride: number): void {
  for (let j = 0; j < row.length; j++) {
    const value = row[j] ?? NaN;
    output[offset + j * stride] = typeof value === "number" ? value : toNumber(value, `Row ${rowIndex}, column ${j}`);
  }
}

/** Returns `matrix` in row-major layout, which `toMatrix` also accepts. */
export function toRowMajor(matrix: Matrix): { data: Floats; rows: number; cols: number } {
  const { rows, cols } = matrix;
  if (matrix.layout === "flat") return { data: matrix.data, rows, cols };
  const data = new Float64Array(rows * cols);
  copyRows(matrix, 0, rows, data);
  return { data, rows, cols };
}
