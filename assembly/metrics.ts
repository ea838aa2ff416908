// Weighted sums over predictions and labels, two rows at a time. A row with a NaN label or a weight of 0 is skipped.
// A negative weight, or a probability or cross-entropy label outside 0 to 1, makes the result NaN.
//
// The three columns start at `p` and are `strideBytes` apart. `byteCount` is their length, a multiple of 16. Each
// element of `sums` is a two-lane accumulator.
import { MIN_NORMAL } from "../src/core/logarithm";
import { ABSOLUTE, MIN_PROBABILITY, QLIKE, SQUARED_RELATIVE } from "../src/metrics/losses";
import { computeNormalLog } from "./common/logarithm";

/** The sums of 1, p, y, p², y² and py, with `p0` and `y0` subtracted first. */
export function sumMoments(p: usize, strideBytes: usize, byteCount: usize, sums: usize, p0: f64, y0: f64): void {
  const pivotP = f64x2.splat(p0);
  const pivotY = f64x2.splat(y0);
  let sw = v128.load(sums),
    sp = v128.load(sums, 16),
    sy = v128.load(sums, 32),
    spp = v128.load(sums, 48),
    syy = v128.load(sums, 64),
    spy = v128.load(sums, 80);
  for (const end = p + byteCount; p < end; p += 16) {
    const y = f64x2.sub(v128.load(p + strideBytes), pivotY);
    const mask = computeScoredMask(y, v128.load(p + 2 * strideBytes));
    const w = v128.and(v128.load(p + 2 * strideBytes), mask);
    const dp = v128.and(f64x2.sub(v128.load(p), pivotP), mask);
    const dy = v128.and(y, mask);
    const wp = f64x2.mul(w, dp);
    const wy = f64x2.mul(w, dy);
    sw = f64x2.add(sw, v128.or(w, computeNegativeMask(w)));
    sp = f64x2.add(sp, wp);
    sy = f64x2.add(sy, wy);
    spp = f64x2.add(spp, f64x2.mul(wp, dp));
    syy = f64x2.add(syy, f64x2.mul(wy, dy));
    spy = f64x2.add(spy, f64x2.mul(wp, dy));
  }
  v128.store(sums, sw);
  v128.store(sums, sp, 16);
  v128.store(sums, sy, 32);
  v128.store(sums, spp, 48);
  v128.store(sums, syy, 64);
  v128.store(sums, spy, 80);
}

/** The sums of 1 and of a loss. Logarithmic losses have a separate loop, so that the other loop needs fewer registers. */
export function sumLoss(p: usize, strideBytes: usize, byteCount: usize, sums: usize, loss: i32): void {
  if (loss < QLIKE) addLosses(false, p, strideBytes, byteCount, sums, loss);
  else addLosses(true, p, strideBytes, byteCount, sums, loss);
}


@inline function addLosses(
  isLogarithmic: bool,
  p: usize,
  strideBytes: usize,
  byteCount: usize,
  sums: usize,
  loss: i32,
): void {
  let weightSum = v128.load(sums);
  let sum = v128.load(sums, 16);
  for (const end = p + byteCount; p < end; p += 16) {
    const y = v128.load(p + strideBytes);
    const w = v128.load(p + 2 * strideBytes);
    const mask = computeScoredMask(y, w);
    const value = isLogarithmic
      ? computeLogarithmicLoss(loss, v128.load(p), y)
      : computeErrorLoss(loss, v128.load(p), y);
    weightSum = f64x2.add(weightSum, v128.and(v128.or(w, computeNegativeMask(w)), mask));
    sum = f64x2.add(sum, v128.and(f64x2.mul(w, value), mask));
  }
  v128.store(sums, weightSum);
  v128.store(sums, sum, 16);
}

/** A lane of the result is NaN (all bits set) where `x` is negative, and otherwise 0. */
@inline function computeNegativeMask(x: v128): v128 {
  return f64x2.lt(x, f64x2.splat(0));
}


@inline function computeScoredMask(y: v128, w: v128): v128 {
  return v128.and(f64x2.eq(y, y), f64x2.ne(w, f64x2.splat(0)));
}


@inline function computeErrorLoss(loss: i32, p: v128, y: v128): v128 {
  let error = f64x2.sub(p, y);
  if (loss == SQUARED_RELATIVE) error = f64x2.sub(f64x2.div(p, y), f64x2.splat(1));
  return loss == ABSOLUTE ? f64x2.abs(error) : f64x2.mul(error, error);
}


@inline function computeLogarithmicLoss(loss: i32, p: v128, y: v128): v128 {
  const one = f64x2.splat(1);
  if (loss == QLIKE) {
    const ratio = f64x2.abs(f64x2.div(y, p));
    const logRatio = computeNormalLog(ratio);
    const value = f64x2.sub(f64x2.sub(f64x2.mul(ratio, ratio), f64x2.add(logRatio, logRatio)), one);
    return v128.bitselect(f64x2.splat(Infinity), value, f64x2.lt(ratio, f64x2.splat(MIN_NORMAL)));
  }
  // p - p propagates a NaN prediction, which the logarithm would turn into a finite value.
  const complement = f64x2.sub(one, p);
  const nanOrZero = v128.or(f64x2.sub(p, p), computeNegativeMask(f64x2.mul(p, complement)));
  // Labels of 0 and 1 need only one of the two logarithms.
  if (!v128.any_true(f64x2.gt(f64x2.abs(f64x2.mul(y, f64x2.sub(one, y))), f64x2.splat(0)))) {
    return f64x2.sub(nanOrZero, computeLogLikelihood(v128.bitselect(p, complement, f64x2.eq(y, one)), one));
  }
  return f64x2.sub(
    v128.or(nanOrZero, computeNegativeMask(f64x2.mul(y, f64x2.sub(one, y)))),
    f64x2.add(computeLogLikelihood(p, y), computeLogLikelihood(complement, f64x2.sub(one, y))),
  );
}


@inline function computeLogLikelihood(p: v128, label: v128): v128 {
  return f64x2.mul(f64x2.pmax(label, f64x2.splat(0)), computeNormalLog(f64x2.pmax(p, f64x2.splat(MIN_PROBABILITY))));
}

/**
 * Writes to `out` the Pearson correlation of the doubles `x` and `y` within each group of rows, skipping those with a
 * NaN. `offsets` has `groupCount + 1` row indices. A group gets NaN if it has fewer than `minRows` rows or is constant.
 */
export function correlateGroups(x: usize, y: usize, offsets: usize, groupCount: i32, minRows: i32, out: usize): void {
  for (let group = 0; group < groupCount; group++) {
    const end = <usize>(8 * load<i32>(offsets + 4 * group, 4));
    let pivots = f64x2.splat(0),
      sums = f64x2.splat(0),
      squares = f64x2.splat(0),
      products: f64 = 0,
      count = 0;
    for (let offset = <usize>(8 * load<i32>(offsets + 4 * group)); offset < end; offset += 8) {
      const pair = f64x2(load<f64>(x + offset), load<f64>(y + offset));
      if (!i64x2.all_true(f64x2.eq(pair, pair))) continue;
      if (count++ == 0) pivots = pair;
      const deviations = f64x2.sub(pair, pivots);
      sums = f64x2.add(sums, deviations);
      squares = f64x2.add(squares, f64x2.mul(deviations, deviations));
      products += f64x2.extract_lane(deviations, 0) * f64x2.extract_lane(deviations, 1);
    }
    const variances = f64x2.sub(squares, f64x2.div(f64x2.mul(sums, sums), f64x2.splat(count)));
    const covariance = products - (f64x2.extract_lane(sums, 0) * f64x2.extract_lane(sums, 1)) / count;
    const denominator = sqrt(f64x2.extract_lane(variances, 0) * f64x2.extract_lane(variances, 1));
    store<f64>(out + 8 * group, count >= minRows && denominator > 0 ? covariance / denominator : NaN);
  }
}
