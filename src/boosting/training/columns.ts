// Resolves the options that refer to columns of X.
import { QuantwasmError } from "../../core/errors.js";
import { formatValue } from "../../core/format.js";
import { formatSuggestion } from "../../core/options.js";
import type { Matrix } from "../../data/matrix.js";
import type { BinnedRows } from "./binned.js";
import { createOptionError, type ResolvedFitOptions } from "./options.js";

/** The index of `column`, an index or name that was given in `option`. */
export function findColumnIndex({ names, cols }: Matrix, column: number | string, option: string): number {
  const index = typeof column === "number" ? column : (names?.indexOf(column) ?? -1);
  if (index >= 0 && index < cols) return index;
  const prefix = `names column ${formatValue(column)}`;
  if (typeof column === "number") throw createOptionError(option, `${prefix}, but X has only ${cols} columns`);
  if (!names) throw createOptionError(option, `${prefix}, but the columns of X have no names`);
  const message = `\`${option}\` ${prefix}, which X does not have. ${formatSuggestion(column, names)}`;
  throw new QuantwasmError("MISSING_COLUMN", message, { option, column });
}

export function formatColumn({ names }: Matrix, index: number): string {
  return `column ${formatValue(names?.[index] ?? index)}`;
}

/** Each column's monotone constraint: -1, 0 or 1. */
export function resolveMonotoneConstraints({ matrix, features }: BinnedRows, options: ResolvedFitOptions): Int8Array {
  const { monotone = {}, objective } = options;
  const createError = (problem: string) => createOptionError("monotone", problem);
  const constraints = new Int8Array(matrix.cols);
  const list = Array.isArray(monotone) || ArrayBuffer.isView(monotone) ? Array.from(monotone as number[]) : undefined;
  if (list && list.length !== matrix.cols) throw createError(`has ${list.length} values for ${matrix.cols} columns`);
  for (const [key, value] of list?.entries() ?? Object.entries(monotone)) {
    const index = findColumnIndex(matrix, key, "monotone");
    const column = formatColumn(matrix, index);
    if (![-1, 0, 1].includes(value)) throw createError(`must be -1, 0 or 1 for ${column}, not ${formatValue(value)}`);
    if (value && features[index].categories) throw createError(`cannot apply to ${column}, which is categorical`);
    if (value && objective === "multiclass") throw createError("cannot apply to class probabilities, which sum to 1");
    constraints[index] = value;
  }
  return constraints;
}
