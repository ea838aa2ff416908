// Functions of price ratios. A return takes the new price `a` and the old price `b`. A range estimator of one bar's
// variance takes its high, low, close and open as `a` to `d`.
import { computeRelativeDifference, computeSmallLog, isSmall } from "../common/log-ratio";

export const SIMPLE_RETURN = 0;
export const LOG_RETURN = 1;
export const PARKINSON = 2;
export const GARMAN_KLASS = 3;

/** Returns ln(a / b) for any prices, in both lanes. */
@inline function computeLogRatio(a: f64, b: f64): v128 {
  const u = computeRelativeDifference(f64x2.splat(a), f64x2.splat(b));
  return v128.any_true(isSmall(u)) ? computeSmallLog(u) : f64x2.splat(Math.log(a / b));
}


@inline function scaleSquare(factor: f64, value: v128): v128 {
  return f64x2.mul(f64x2.splat(factor), f64x2.mul(value, value));
}

/** Computes `formula` from ln(a / b) and ln(c / d). */
@inline function combineLogs(formula: i32, first: v128, second: v128): v128 {
  if (formula == LOG_RETURN) return first;
  if (formula == PARKINSON) return scaleSquare(1 / (4 * Math.LN2), first);
  return f64x2.sub(scaleSquare(0.5, first), scaleSquare(2 * Math.LN2 - 1, second));
}

/** Computes `formula` for one set of prices. */
export function computeRatio(formula: i32, a: f64, b: f64, c: f64, d: f64): f64 {
  if (a != a || b != b) return NaN;
  if (formula == SIMPLE_RETURN) return (a - b) / b;
  const first = computeLogRatio(a, b);
  return f64x2.extract_lane(combineLogs(formula, first, formula == GARMAN_KLASS ? computeLogRatio(c, d) : first), 0);
}


@inline function loadRelativeDifference(address: usize, newOffset: usize, oldOffset: usize): v128 {
  return computeRelativeDifference(v128.load(address + newOffset), v128.load(address + oldOffset));
}


@inline function computeLogRatios(
  formula: i32,
  a: usize,
  bOffset: usize,
  cOffset: usize,
  dOffset: usize,
  end: usize,
): void {
  while (a < end) {
    // Divisions run one iteration ahead. The loop has no calls, so that its constants stay in registers.
    let first = loadRelativeDifference(a, 0, bOffset);
    let second = formula == GARMAN_KLASS ? loadRelativeDifference(a, cOffset, dOffset) : first;
    for (; a < end; a += 16) {
      const nextFirst = loadRelativeDifference(a + 16, 0, bOffset);
      const nextSecond = formula == GARMAN_KLASS ? loadRelativeDifference(a + 16, cOffset, dOffset) : nextFirst;
      if (i64x2.bitmask(formula == GARMAN_KLASS ? v128.and(isSmall(first), isSmall(second)) : isSmall(first)) != 3)
        break;
      v128.store(a + bOffset, combineLogs(formula, computeSmallLog(first), computeSmallLog(second)));
      first = nextFirst;
      second = nextSecond;
    }
    for (const stop = min(end, a + 16); a < stop; a += 8) {
      const b = a + bOffset;
      store<f64>(b, computeRatio(formula, load<f64>(a), load<f64>(b), load<f64>(a + cOffset), load<f64>(a + dOffset)));
    }
  }
}

/** `computeRatio` over columns. The results overwrite `b`, which may be `a` shifted back. An odd `count` writes one more. */
export function computeRatios(formula: i32, a: usize, b: usize, c: usize, d: usize, count: i32): void {
  const end = a + ((<usize>count) << 3);
  if (formula == LOG_RETURN) computeLogRatios(LOG_RETURN, a, b - a, 0, 0, end);
  else if (formula == PARKINSON) computeLogRatios(PARKINSON, a, b - a, 0, 0, end);
  else if (formula == GARMAN_KLASS) computeLogRatios(GARMAN_KLASS, a, b - a, c - a, d - a, end);
  else for (; a < end; a += 16, b += 16) v128.store(b, f64x2.div(f64x2.sub(v128.load(a), v128.load(b)), v128.load(b)));
}
