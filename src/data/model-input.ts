// Validates and copies the input of a prediction, for every kind of model.
import { QuantwasmError } from "../core/errors.js";
import { formatCount, formatValue } from "../core/format.js";
import { type Column, isColumn, toFloats, toNumber } from "./column.js";
import type { Matrix } from "./matrix.js";
import type { NamedValues } from "./table.js";

/** One row: its values in the order of the features, or by name. */
export type Row = Column | NamedValues<unknown>;

/** The columns that a model was trained on. */
export interface ModelInputShape {
  readonly features: number;
  readonly names?: readonly string[];
}

const MAX_RESULT_VALUES = 2 ** 29;

export function checkColumns(shape: ModelInputShape, { rows, cols }: Matrix): void {
  if (rows) checkFeatureCount(shape, cols, "X");
}

function checkFeatureCount({ features: expected }: ModelInputShape, actual: number, subject: string): void {
  if (actual === expected) return;
  const message = `The model takes ${expected} features, but ${subject} has ${actual}.`;
  throw new QuantwasmError("LENGTH_MISMATCH", message, { expected, actual });
}

export function allocateResult(rowCount: number, width: number): Float64Array {
  if (rowCount * width <= MAX_RESULT_VALUES) return new Float64Array(rowCount * width);
  const message = `${formatCount(rowCount)} rows of ${formatCount(width)} results are over the limit of ${formatCount(MAX_RESULT_VALUES)} values. Pass fewer rows at a time.`;
  throw new QuantwasmError("LIMIT_EXCEEDED", message, { limit: MAX_RESULT_VALUES, actual: rowCount * width });
}

/** Validates `row` and copies its values, in feature order, to `output` from index `offset`. */
export function copyRow(shape: ModelInputShape, row: Row, output: Float64Array, offset: number): void {
  const { features, names } = shape;
  if (isColumn(row)) {
    checkFeatureCount(shape, row.length, "the row");
    if (!Array.isArray(row)) return output.set(toFloats(row, "row"), offset);
    for (let j = 0; j < features; j++) {
      const value: unknown = row[j];
      output[offset + j] = typeof value === "number" ? value : toNumber(value, `row[${j}]`);
    }
    return;
  }
  if (typeof row !== "object" || row === null || !names) {
    const message =
      typeof row === "object" && row
        ? "The model's features have no names, so the row must be an array."
        : `row must be an array of numbers or a record of them, not ${formatValue(row)}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "row" });
  }
  for (let j = 0; j < features; j++) {
    const value = (row as Record<string, unknown>)[names[j]];
    if (typeof value !== "number" && !Object.hasOwn(row, names[j])) {
      const message = `The row has no ${formatValue(names[j])}. Give null for a missing value.`;
      throw new QuantwasmError("MISSING_COLUMN", message, { column: names[j] });
    }
    output[offset + j] = typeof value === "number" ? value : toNumber(value, `row.${names[j]}`);
  }
}
