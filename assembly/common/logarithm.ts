import { logFromMantissa, SQRT_HALF_HIGH_WORD } from "../../src/core/logarithm";

/** Returns the logarithm of a positive, normal number. Any other input gives an arbitrary finite result. */
@inline export function computeNormalLog(x: v128): v128 {
  const exponent = i32x4.shr_s(i32x4.sub(x, i32x4(0, SQRT_HALF_HIGH_WORD, 0, SQRT_HALF_HIGH_WORD)), 20);
  const m = i32x4.sub(x, v128.and(i32x4.shl(exponent, 20), i32x4(0, -1, 0, -1)));
  return logFromMantissa<v128>(m, f64x2.convert_low_i32x4_s(v128.shuffle<i32>(exponent, exponent, 1, 3, 1, 3)));
}
