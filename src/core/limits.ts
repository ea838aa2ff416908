import { QuantwasmError } from "./errors.js";
import { formatCount } from "./format.js";

/** The limits on input. docs/limits.md says what each one counts. */
export const INPUT_LIMITS = {
  files: 100_000,
  rows: 200_000_000,
  columns: 20_000,
  tableCells: 1_000_000_000,
  assets: 10_000,
  panelCells: 250_000_000,
  firstYear: 1800,
  lastYear: 2199,
  skippedRows: 10_000_000,
  lineCharacters: 4_000_000,
  jsonCharacters: 64_000_000,
  undecidedCells: 10_000_000,
  expansion: 200,
  expansionFreeBytes: 64_000_000,
  modelBytes: 256_000_000,
} as const;

/** Throws LIMIT_EXCEEDED, as "`subject` has more than `limit` `unit`", unless `count` is at most `limit`. */
export function checkLimit(count: number, limit: number, subject: string, unit: string): void {
  if (count <= limit) return;
  const message = `${subject} has more than ${formatCount(limit)} ${unit}, which is the limit.`;
  throw new QuantwasmError("LIMIT_EXCEEDED", message, { limit, actual: Math.ceil(count) });
}

/** Allocates an array whose `length` depends on the input, and throws OUT_OF_MEMORY if the allocation fails. */
export function allocateArray<T>(type: new (length: number) => T, length: number): T {
  try {
    return new type(length);
  } catch (cause) {
    const message = `There is not enough memory for ${formatCount(length)} values.`;
    throw new QuantwasmError("OUT_OF_MEMORY", message, { actual: length }, { cause });
  }
}
