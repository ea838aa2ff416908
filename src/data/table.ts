import { QuantwasmError } from "../core/errors.js";
import { type ArrowVector, checkLength, type Column, isColumn } from "./column.js";
import { formatTruncatedList, formatValue } from "../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../core/limits.js";

/** The subset of an Arrow `Table` that is used. */
export interface ArrowTable {
  readonly schema: { readonly fields: readonly { readonly name: string }[] };
  getChildAt(index: number): ArrowVector | null;
}

/** A column of numbers or of text. */
export type TableColumn = Column | readonly (string | null | undefined)[];

/**
 * An object with a `Value` for each name. TypeScript gives an `interface` no index signature, so the second member
 * admits any object except an array, a function, a collection or a promise, and its values are checked at run time.
 */
export type NamedValues<Value> =
  | Readonly<Record<string, Value>>
  | (object & { [Symbol.iterator]?: never; [Symbol.toStringTag]?: never; [Symbol.hasInstance]?: never });

/** An array with an object for each row. Every key is a column, and is a missing value in a row that lacks it. */
export type RowObjects = readonly NamedValues<number | bigint | boolean | string | Date | null | undefined>[];

/** A record of named columns, an array of row objects, or an Arrow table. */
export type TableInput = NamedValues<TableColumn> | RowObjects | ArrowTable;

/** Columns of equal length, by name and in order. They are converted only when used. */
export type Table = ReadonlyMap<string, TableColumn>;

export function isArrowTable(value: unknown): value is ArrowTable {
  return typeof (value as Partial<ArrowTable> | null | undefined)?.getChildAt === "function";
}

function isRowObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !isColumn(value) && !(value instanceof Date);
}

/** Whether `value` is an array whose first item is a row object. */
export function isRowObjects(value: unknown): boolean {
  return Array.isArray(value) && isRowObject(value[0]);
}

function transposeRowObjects(rows: readonly unknown[], name: string): Table {
  const columns = new Map<string, unknown[]>();
  const createColumn = () => Array<unknown>(rows.length).fill(null);
  for (let row = 0; row < rows.length; row++) {
    const cells = rows[row];
    if (!isRowObject(cells)) {
      const message = `${name}[${row}] must be an object, as ${name}[0] is, not ${formatValue(cells)}.`;
      throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: name, row });
    }
    for (const key of Object.keys(cells)) columns.getOrInsertComputed(key, createColumn)[row] = cells[key];
    checkLimit(columns.size * rows.length, INPUT_LIMITS.tableCells, name, "cells");
  }
  return columns as Table;
}

export function toTable(input: TableInput, name: string): Table {
  if (isRowObjects(input)) return transposeRowObjects(input as unknown[], name);
  if (typeof input !== "object" || input === null || isColumn(input)) {
    const message = `${name} must be a record of columns, an array of row objects or an Arrow table, not ${formatValue(input)}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: name });
  }
  const entries = isArrowTable(input)
    ? input.schema.fields.map((field, i) => [field.name, input.getChildAt(i)] as const)
    : Object.entries(input);
  const table = new Map<string, TableColumn>();
  for (const [key, column] of entries) {
    const details = { argument: name, column: key };
    if (!isColumn(column))
      throw new QuantwasmError(
        "INVALID_ARGUMENT",
        `${name}.${key} must be a column, not ${formatValue(column)}.`,
        details,
      );
    if (table.has(key))
      throw new QuantwasmError("AMBIGUOUS_COLUMN", `${name} has two columns named ${formatValue(key)}.`, details);
    if (table.size) checkLength(column, getRowCount(table), `${name}.${key}`);
    table.set(key, column);
  }
  return table;
}

export function getRowCount(table: Table): number {
  return table.values().next().value?.length ?? 0;
}

/** Returns the column named exactly `key`, or throws `MISSING_COLUMN`. `name` is the argument that holds `table`. */
export function requireColumn(table: Table, key: string, name: string): TableColumn {
  const column = table.get(key);
  if (column) return column;
  const message = `${name} has no column ${formatValue(key)}. Its columns are: ${formatTruncatedList([...table.keys()])}.`;
  throw new QuantwasmError("MISSING_COLUMN", message, { argument: name, column: key });
}
