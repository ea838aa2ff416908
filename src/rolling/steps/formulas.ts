// Shared kernel source: see src/core/shared-kernel.ts.
//
// The formulas that differ between window statistics. T is a number, or a vector of two windows.
import { add, div, IN_KERNEL, type Int, type Lanes, max, min, mul } from "../../core/shared-kernel.js";
import { selectIfLess, splat, sqrt, sub } from "../../core/shared-kernel.js";
import { BETA, CENTERED, COVARIANCE, EXTREMUM, FIRST_ARGMAX, KURTOSIS, MEAN, MIN } from "./statistics.js";
import { NORM, ROOT_MEAN, SKEW, STD, VARIANCE } from "./statistics.js";

/** Returns the value to subtract before summing. It is 0 for an infinite pivot, so that an infinite mean is not NaN. */
// @inline
export function getCenter(statistic: Int, pivot: number): number {
  return (statistic & CENTERED) !== 0 && pivot - pivot === 0 ? pivot : 0;
}

/** Returns the identity element of `combineTotals`. */
// @inline
export function getIdentity(statistic: Int): number {
  return (statistic & EXTREMUM) === 0 ? 0 : statistic === MIN ? Infinity : -Infinity;
}

// @inline
export function combineTotals<T extends Lanes>(statistic: Int, a: T, b: T): T {
  if ((statistic & EXTREMUM) === 0) return add<T>(a, b);
  if (IN_KERNEL) return statistic === MIN ? min<T>(a, b) : max<T>(a, b);
  // V8 boxes a running total that might reach a call, even one that is never made.
  return (statistic === MIN ? b < a : a < b) ? b : a;
}

/** Returns the position of the greater of two maxima, with the statistic's rule for ties. */
// @inline
export function selectArgmax<T extends Lanes>(statistic: Int, older: T, olderIndex: T, newer: T, newerIndex: T): T {
  if (statistic === FIRST_ARGMAX) return selectIfLess<T>(older, newer, newerIndex, olderIndex);
  return selectIfLess<T>(newer, older, olderIndex, newerIndex);
}

/** Returns the factor or divisor of a moment that depends only on the count `n`. */
// @inline
export function computeNormalizer<T extends Lanes>(statistic: Int, n: T, ddof: T): T {
  const divisor = mul<T>(n, sub<T>(n, ddof));
  // A reciprocal, because the square root already saturates the divider.
  if (statistic === STD) return div<T>(splat<T>(1), divisor);
  if (statistic === SKEW) return div<T>(sqrt<T>(divisor), sub<T>(n, splat<T>(2)));
  if (statistic !== KURTOSIS) return divisor;
  return div<T>(sub<T>(n, ddof), mul<T>(sub<T>(n, splat<T>(2)), sub<T>(n, splat<T>(3))));
}

/** Returns n² times the population covariance, from the sums of two deviations and of their products. */
// @inline
function computeComoment<T extends Lanes>(n: T, x: T, y: T, xy: T): T {
  return sub<T>(mul<T>(n, xy), mul<T>(x, y));
}

/** Computes a statistic of two cells. */
// @inline
export function finalizeTotal<T extends Lanes>(statistic: Int, n: T, x: T, centerX: T): T {
  if (statistic === MEAN) return add<T>(centerX, div<T>(x, n));
  if (statistic === NORM) return sqrt<T>(x);
  return statistic === ROOT_MEAN ? sqrt<T>(div<T>(x, n)) : x;
}

/** Computes VARIANCE, STD or Z_SCORE. `newest` is the newest value's deviation from the center. */
// @inline
export function finalizeVariance<T extends Lanes>(statistic: Int, n: T, x: T, xx: T, newest: T, normalizer: T): T {
  const moment = computeComoment<T>(n, x, x, xx);
  if (statistic === STD) return sqrt<T>(mul<T>(moment, normalizer));
  const variance = div<T>(moment, normalizer);
  return statistic === VARIANCE ? variance : div<T>(sub<T>(newest, div<T>(x, n)), sqrt<T>(variance));
}

/** Computes the bias-corrected SKEW or excess KURTOSIS from the sums `s1` to `s4` of the first four powers. */
// @inline
export function finalizeShape<T extends Lanes>(statistic: Int, n: T, s1: T, s2: T, s3: T, s4: T, normalizer: T): T {
  // mk is the k-th central moment times n^k.
  const m2 = computeComoment<T>(n, s1, s1, s2);
  const square = mul<T>(s1, s1);
  const cube = mul<T>(mul<T>(n, n), s3);
  const m3 = sub<T>(cube, mul<T>(s1, add<T>(mul<T>(splat<T>(3), m2), square)));
  if (statistic === SKEW) return div<T>(mul<T>(normalizer, m3), mul<T>(m2, sqrt<T>(m2)));
  const shift = add<T>(mul<T>(splat<T>(4), m3), mul<T>(s1, add<T>(mul<T>(splat<T>(6), m2), square)));
  const m4 = sub<T>(mul<T>(mul<T>(n, n), mul<T>(n, s4)), mul<T>(s1, shift));
  const ratio = div<T>(mul<T>(add<T>(n, splat<T>(1)), m4), mul<T>(m2, m2));
  return mul<T>(normalizer, sub<T>(ratio, mul<T>(splat<T>(3), sub<T>(n, splat<T>(1)))));
}

/** Computes COVARIANCE, BETA or CORRELATION. */
// @inline
export function finalizePair<T extends Lanes>(statistic: Int, n: T, x: T, xx: T, y: T, yy: T, xy: T, normalizer: T): T {
  const comoment = computeComoment<T>(n, x, y, xy);
  if (statistic === COVARIANCE) return div<T>(comoment, normalizer);
  const momentY = computeComoment<T>(n, y, y, yy);
  const beta = div<T>(comoment, momentY);
  if (statistic === BETA) return beta;
  // This form has no product or quotient of two variances, which could overflow, and gives corr(x, x) = 1 exactly.
  const correlation = mul<T>(beta, div<T>(sqrt<T>(momentY), sqrt<T>(computeComoment<T>(n, x, x, xx))));
  return max<T>(min<T>(correlation, splat<T>(1)), splat<T>(-1));
}
