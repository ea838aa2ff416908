// Shared kernel source: see src/core/shared-kernel.ts.
import { add, div, horner, type Int, type Lanes, mul, splat, sub } from "../core/shared-kernel.js";

/** The high word of √½. A double's high word minus this has the `exponent` for `logFromMantissa` in its top 12 bits. */
export const SQRT_HALF_HIGH_WORD: Int = 0x3fe6a09e;
export const MIN_NORMAL: number = 2.2250738585072014e-308;

/** ln(m · 2^exponent) for m between √½ and √2, where ln m = 2 atanh((m - 1) / (m + 1)). */
// @inline
export function logFromMantissa<T extends Lanes>(m: T, exponent: T): T {
  const s = div<T>(sub<T>(m, splat<T>(1)), add<T>(m, splat<T>(1)));
  const z = mul<T>(s, s);
  const last = horner<T>(1.0 / 15, z, horner<T>(1.0 / 17, z, horner<T>(1.0 / 19, z, splat<T>(1.0 / 21))));
  const middle = horner<T>(1.0 / 9, z, horner<T>(1.0 / 11, z, horner<T>(1.0 / 13, z, last)));
  const series = horner<T>(1.0 / 3, z, horner<T>(1.0 / 5, z, horner<T>(1.0 / 7, z, middle)));
  const twice = add<T>(s, s);
  return add<T>(mul<T>(exponent, splat<T>(Math.LN2)), add<T>(twice, mul<T>(mul<T>(twice, z), series)));
}
