// Converts the text of categorical features to the codes that trees split on.
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { isArrowVector, isNumeric } from "../data/column.js";

/** The code of each category of one feature. Codes count from 0, in the map's order. */
export type CategoryCodes = ReadonlyMap<string, number>;

/** The features whose values are text, by feature index. */
export type TextCategories = ReadonlyMap<number, CategoryCodes>;

/** Matches the start of a number or a date, such as "1,234.5", "-$3" or "2024-01-31". */
const NUMERIC_TEXT = /^\s*[-+]?\p{Sc}?\.?\d/u;

/** The readers give "" for missing text. */
const isMissing = (cell: unknown) => cell === null || cell === undefined || cell === "" || Number.isNaN(cell);

/** Whether the first value of `column` that is not missing is text. */
export function isTextColumn(column: Iterable<unknown>): boolean {
  if (ArrayBuffer.isView(column) || (isArrowVector(column) && isNumeric(column))) return false;
  for (const cell of column) if (!isMissing(cell)) return typeof cell === "string";
  return false;
}

/** Returns `known`, followed by the other categories of `column` in sorted order, so that row order has no effect. */
export function collectCategories(column: Iterable<unknown>, known?: CategoryCodes): CategoryCodes {
  const names = [...new Set(column)].filter((cell): cell is string => typeof cell === "string" && cell !== "");
  return createCategoryCodes([...(known?.keys() ?? []), ...names.sort()]);
}

export function createCategoryCodes(names: readonly string[]): CategoryCodes {
  return new Map(Array.from(new Set(names), (name, code) => [name, code]));
}

/** Throws if most categories look like numbers or dates, which are more likely unparsed values than categories. */
export function rejectNumericText(codes: CategoryCodes, column: string | number): void {
  const numeric = [...codes.keys()].filter((name) => NUMERIC_TEXT.test(name));
  if (2 * numeric.length <= codes.size) return;
  const message = `Column ${formatValue(column)} of X has numbers or dates as text, such as ${formatValue(numeric[0])}. Convert them to numbers, or list the column in \`categorical\`.`;
  throw new QuantwasmError("INVALID_VALUE", message, { argument: "X", column });
}

/** Returns NaN for a missing value, and for an unseen category a code that no split lists. `column` is for errors. */
export function encodeCategory(cell: unknown, codes: CategoryCodes, column: string | number): number {
  if (isMissing(cell)) return NaN;
  if (typeof cell === "string") return codes.get(cell) ?? codes.size;
  const message = `Column ${formatValue(column)} has text categories, so its values must be text or null, not ${formatValue(cell)}.`;
  throw new QuantwasmError("INVALID_VALUE", message, { column });
}

/** Returns a copy of `row` with codes in place of text. `keys` are the features' keys if `row` is a record. */
export function encodeRow<R>(row: R, categories: TextCategories, keys?: readonly string[]): R {
  if (typeof row !== "object" || row === null) return row;
  const isRecord = !(Symbol.iterator in row);
  const copy = (isRecord ? { ...row } : Array.from(row as Iterable<unknown>)) as Record<string | number, unknown>;
  // A class instance may hold a feature in a getter, which spreading omits.
  if (isRecord) for (const key of keys ?? []) if (key in row) copy[key] = row[key as keyof R];
  for (const [index, codes] of categories) {
    const key = (isRecord ? keys?.[index] : undefined) ?? index;
    if (key in copy) copy[key] = encodeCategory(copy[key], codes, key);
  }
  return copy as R;
}
