import { QuantwasmError } from "../core/errors.js";
import { checkLength, isColumn } from "../data/column.js";
import { formatValue } from "../core/format.js";
import type { NamedValues } from "../data/table.js";

/** Numbers, text, repeated text as indices into `labels`, or milliseconds since 1970 UTC. */
export type OutputColumn =
  | ArrayLike<number>
  | readonly string[]
  | { readonly codes: ArrayLike<number>; readonly labels: readonly string[] }
  | { readonly times: ArrayLike<number> };

/** The columns to write, by name. */
export type OutputTable = NamedValues<OutputColumn>;

export type OutputColumns = Readonly<Record<string, OutputColumn>>;

export const isText = (column: OutputColumn): column is readonly string[] =>
  Array.isArray(column) && column.some((cell) => typeof cell === "string");

/** Validates `table`, and returns its row count. */
export function validateTable(table: OutputColumns): number {
  const createError = (message: string) => new QuantwasmError("INVALID_ARGUMENT", message, { argument: "table" });
  let rowCount: number | undefined;
  for (const [name, column] of Object.entries(table)) {
    const cells = Object(column).codes ?? Object(column).times ?? column;
    if (!isColumn(cells)) throw createError(`${name} must be a column, not ${formatValue(column)}.`);
    checkLength(cells, (rowCount ??= cells.length), name);
    for (let row = 0; "codes" in column && row < rowCount; row++) {
      if (column.labels[column.codes[row]] === undefined) throw createError(`${name}.codes[${row}] has no label.`);
    }
  }
  if (rowCount === undefined) throw createError("A table needs at least one column.");
  return rowCount;
}
