// Formatting of values for error messages and notes.

const MAX_STRING_LENGTH = 40;
const MAX_LIST_ITEM_LENGTH = 200;

/** Returns the source location of a row index, such as "prices.csv, line 7". */
export type RowLocator = (row: number) => string;

/** Defined outside the readers, so that the closure does not retain a file's text. */
export function createRowLocator(prefix: string, firstNumber: number, offsets?: readonly number[]): RowLocator {
  return (row) => `${prefix} ${firstNumber + (offsets?.[row] ?? row)}`;
}

/** Formats an integer with thousands separators: 1,020,856. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** Formats a value of unknown type. Strings are quoted and truncated. */
export function formatValue(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(truncateText(value, MAX_STRING_LENGTH));
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  return Array.isArray(value) ? "an array" : "an object";
}

/** Formats a count with its noun: "1 bar", "1,200 bars". */
export function pluralize(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Joins the first `maxCount` names with commas. */
export function formatTruncatedList(names: readonly string[], maxCount = 12): string {
  const shownNames = names.slice(0, maxCount).map((name) => truncateText(name, MAX_LIST_ITEM_LENGTH));
  return shownNames.join(", ") + (names.length > maxCount ? ", …" : "");
}

export function truncateText(text: string, maxLength: number): string {
  return text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;
}
