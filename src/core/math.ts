import { logFromMantissa, SQRT_HALF_HIGH_WORD, MIN_NORMAL } from "./logarithm.js";

const bits = /* @__PURE__ */ new DataView(/* @__PURE__ */ new ArrayBuffer(8));
const TWO_TO_64 = 18446744073709551616;

/**
 * The natural logarithm, within a few units in the last place. Unlike `Math.log` it uses only exact operations, so
 * every JavaScript engine gives the same bits.
 */
export function log(x: number): number {
  if (!(x > 0 && x < Infinity)) return Math.log(x);
  if (x < MIN_NORMAL) return log(x * TWO_TO_64) - 64 * Math.LN2;
  bits.setFloat64(0, x);
  const high = bits.getInt32(0);
  const exponent = (high - SQRT_HALF_HIGH_WORD) >> 20;
  bits.setInt32(0, high - (exponent << 20));
  return logFromMantissa(bits.getFloat64(0), exponent);
}

/** The index of the first of `sorted` that is not below `value`, or the length if all are. */
export function lowerBound<T extends number | bigint>(sorted: ArrayLike<T>, value: T): number {
  let low = 0;
  // Branchless, because the comparison is unpredictable for unordered queries.
  for (let size = sorted.length; size > 0; size >>= 1) {
    low += -Number(sorted[low + (size >> 1)] < value) & ((size + 1) >> 1);
  }
  return low;
}

export function sum(values: ArrayLike<number>): number {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}

export function clamp(value: number, low: number, high: number): number {
  return value < low ? low : value > high ? high : value;
}

export const roundUp = (value: number, multiple: number) => Math.ceil(value / multiple) * multiple;
