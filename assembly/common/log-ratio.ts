// The logarithm of a ratio of two prices that are close together.

/** The largest relative difference for which `computeSmallLog` is accurate to about one ulp. */
const MAX_SERIES_ARGUMENT = 0.06;


@inline function multiplyAdd(a: v128, b: v128, c: f64): v128 {
  return f64x2.add(f64x2.mul(a, b), f64x2.splat(c));
}

/** Returns the difference over the mean, which keeps the digits that rounding a / b would lose. */
@inline export function computeRelativeDifference(a: v128, b: v128): v128 {
  const difference = f64x2.sub(a, b);
  return f64x2.div(difference, f64x2.add(b, f64x2.mul(difference, f64x2.splat(0.5))));
}


@inline export function isSmall(u: v128): v128 {
  return f64x2.lt(f64x2.mul(u, u), f64x2.splat(MAX_SERIES_ARGUMENT * MAX_SERIES_ARGUMENT));
}

/** Returns ln(a / b) = 2 atanh(u / 2) for a small relative difference `u`. */
@inline export function computeSmallLog(u: v128): v128 {
  const uu = f64x2.mul(u, u);
  const lowTerms = multiplyAdd(uu, f64x2.splat(1.0 / 80), 1.0 / 12);
  const highTerms = multiplyAdd(uu, f64x2.splat(1.0 / 2304), 1.0 / 448);
  const series = f64x2.add(lowTerms, f64x2.mul(f64x2.mul(uu, uu), highTerms));
  return f64x2.add(u, f64x2.mul(f64x2.mul(u, uu), series));
}
