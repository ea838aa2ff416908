// Copies chosen rows of a matrix or table, in the form that the caller gave it.
import { type Column, type Floats, gather, isArrowVector, isNumeric, toFloats } from "./column.js";
import { isRowMajor, type RowMajor, toMatrix, toRowMajor } from "./matrix.js";
import { type ArrowTable, getRowCount, type TableColumn, type TableInput, toTable } from "./table.js";

/** Some rows of a column. A typed array or a numeric Arrow vector gives a float array, and any other an array. */
export type ColumnSubset<Input> = Input extends readonly (infer Cell)[]
  ? Cell[]
  : Input extends Floats
    ? Input extends Float32Array
      ? Float32Array
      : Float64Array
    : Input extends ArrayBufferView
      ? Float64Array
      : TableColumn;

/** Some rows of a matrix or table, in the same form. An Arrow table gives a record of columns. */
export type RowSubset<Input> = Input extends readonly (infer Row)[]
  ? Row[]
  : Input extends RowMajor
    ? RowMajor
    : Input extends ArrowTable
      ? Record<string, TableColumn>
      : { [Name in keyof Input]: ColumnSubset<Input[Name]> };

const gatherItems = <Item>(items: readonly Item[], rows: Int32Array) => Array.from(rows, (row) => items[row]);

/** Validates the shape of `input`, and returns its row count and a function that copies the given rows. */
export function createRowSelector<Input>(input: Input, name: string) {
  type Selector = { rowCount: number; selectRows: (rows: Int32Array) => RowSubset<Input> };
  if (Array.isArray(input))
    return { rowCount: input.length, selectRows: (rows) => gatherItems(input, rows) } as Selector;
  if (isRowMajor(input)) {
    const { data, rows: rowCount, cols } = toRowMajor(toMatrix(input, name));
    const selectRows = (rows: Int32Array) => {
      const subset = new (data instanceof Float32Array ? Float32Array : Float64Array)(rows.length * cols);
      rows.forEach((row, i) => subset.set(data.subarray(row * cols, (row + 1) * cols), i * cols));
      return { data: subset, rows: rows.length, cols };
    };
    return { rowCount, selectRows } as unknown as Selector;
  }
  const table = toTable(input as TableInput, name);
  const columns = Array.from(table, ([key, column]) => {
    const hasNumbers = isArrowVector(column) ? isNumeric(column) : !Array.isArray(column);
    return [key, hasNumbers ? toFloats(column as Column, `${name}.${key}`) : [...(column as unknown[])]] as const;
  });
  const selectRows = (rows: Int32Array) =>
    Object.fromEntries(
      columns.map(([key, column]) => [key, Array.isArray(column) ? gatherItems(column, rows) : gather(column, rows)]),
    );
  return { rowCount: getRowCount(table), selectRows } as Selector;
}
