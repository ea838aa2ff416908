// Finds the best threshold in a cumulative histogram.
//
// With λ added to each child's hessian, T their sum and D = G_left - H_left · G / T, the gain is T · D² / (H_left ·
// H_right) minus a constant. This form has no cancellation when the gradients have a large mean.
import { keepInRegister } from "../common/register";
import { BIN_BYTES, selectLowLanes, getHessianMask, splatRoundingConstant, selectHighLanes } from "./histogram-bin";
import {
  CATEGORICAL,
  SearchFeature,
  getGradient,
  getHessian,
  storeTotals,
  getRowCount,
  SplitSearch,
  BestSplit,
} from "./search";


@inline
function meetsLeafMinimums(packed: i64, minPacked: u64, mask: i64, minHessian: i64): bool {
  return <u64>packed >= minPacked && (packed & mask) >= minHessian;
}

/**
 * Evaluates each bin from `first` to `last` as the last bin of the left child, which excludes bin 0 if `skipsMissing`.
 * Returns whether `best` was updated.
 */
export function scanThresholds(
  search: SplitSearch,
  feature: SearchFeature,
  histogram: usize,
  first: usize,
  last: usize,
  skipsMissing: bool,
  totalBin: usize,
  best: BestSplit,
  scratch: usize,
): bool {
  const skipped = skipsMissing ? v128.load(histogram) : i64x2.splat(0);
  const total = v128.load(totalBin);
  const mask = getHessianMask(search.hessianBits);
  const minPacked = search.minRows << search.hessianBits;
  const meanHessian = getHessian(search, total) / max(getRowCount(search, total), 1);
  const minHessian = <i64>max(search.minHessian, search.minMeanHessians * meanHessian);
  const before = i64x2.extract_lane(skipped, 1);
  const after = i64x2.extract_lane(total, 1) + before;
  let start = histogram + first * BIN_BYTES;
  let end = histogram + (last + 1) * BIN_BYTES;
  for (let step: usize = 8 * BIN_BYTES; step >= BIN_BYTES; step >>= 3) {
    while (
      start + step <= end &&
      !meetsLeafMinimums(load<i64>(start + step - 8) - before, minPacked, mask, minHessian)
    ) {
      start += step;
    }
    while (start + step <= end && !meetsLeafMinimums(after - load<i64>(end - step, 8), minPacked, mask, minHessian))
      end -= step;
  }
  if (start == end) return false;

  // `computeGainRatios` can write one entry before `ratios`.
  let ratios = scratch + 8;
  const l2 = search.l2;
  const gradient = getGradient(total);
  const hessian = getHessian(search, total);
  const totalHessian = hessian + 2 * l2;
  const penalty = (gradient / totalHessian) * gradient * (l2 / (hessian + l2));
  const isConstrained = search.l1 > 0 || best.lower > -Infinity || best.upper < Infinity || abs(feature.kind) == 1;
  const parentReduction = isConstrained ? computeGainReduction(search, best, gradient, hessian) : 0;
  const mean = gradient / totalHessian;
  const maxRatio = computeGainRatios(start, end, skipped, mask, l2, mean, totalHessian, ratios);
  if (!(maxRatio * totalHessian - penalty + parentReduction > best.gain)) return false;

  let bestBin: usize = 0;
  const skipCount: usize = isConstrained || maxRatio == 0 ? 0 : findMaxRatioBlock(ratios, maxRatio);
  ratios += skipCount << 3;
  for (let at = start + skipCount * BIN_BYTES; at < end; at += BIN_BYTES, ratios += 8) {
    const ratio = load<f64>(ratios);
    if (!isConstrained && ratio < maxRatio) continue;
    let gain = ratio * totalHessian - penalty + parentReduction;
    if (!(gain > best.gain)) continue;
    const left = i64x2.sub(v128.load(at), skipped);
    if (isConstrained) gain -= computeConstraintCost(search, feature.kind, best, left, i64x2.sub(total, left));
    // Each row's gradient was rounded to an integer, so a contrast below the row count can be rounding error.
    const contrast = getGradient(left) - (getHessian(search, left) + l2) * mean;
    if (!(gain > best.gain && abs(contrast) > getRowCount(search, total))) continue;
    best.gain = gain;
    bestBin = at;
    if (!isConstrained) break;
  }
  if (!bestBin) return false;

  const left = i64x2.sub(v128.load(bestBin), skipped);
  storeTotals(search, best, total);
  best.feature = <f64>feature.index;
  best.lastBin = <f64>((findGapMidpoint(bestBin, histogram + first * BIN_BYTES, end) - histogram) / BIN_BYTES);
  best.leftGradient = getGradient(left);
  best.leftHessian = getHessian(search, left);
  best.leftRowCount = getRowCount(search, left);
  return true;
}

/** Index of the first ratio that is at least `maxRatio`, rounded down to a multiple of 8. */
function findMaxRatioBlock(ratios: usize, maxRatio: f64): usize {
  const limit = f64x2.splat(maxRatio);
  let at = ratios;
  for (; ; at += 64) {
    const first = v128.and(f64x2.lt(v128.load(at), limit), f64x2.lt(v128.load(at, 16), limit));
    const second = v128.and(f64x2.lt(v128.load(at, 32), limit), f64x2.lt(v128.load(at, 48), limit));
    if (i64x2.bitmask(v128.and(first, second)) != 3) break;
  }
  return (at - ratios) >> 3;
}

/** Writes D² / (H_left · H_right) for each bin to `out`, and returns the maximum. */
function computeGainRatios(
  start: usize,
  end: usize,
  skipped: v128,
  mask: i64,
  l2: f64,
  mean: f64,
  totalHessian: f64,
  out: usize,
): f64 {
  const masks = keepInRegister(i64x2.splat(mask), out);
  // Adding the rounding constant's bits converts an integer to a double. The same addition subtracts `skipped`.
  const gradientShift = keepInRegister(i64x2.sub(splatRoundingConstant(), selectLowLanes(skipped, skipped)), out);
  const hessianShift = keepInRegister(
    i64x2.sub(splatRoundingConstant(), v128.and(selectHighLanes(skipped, skipped), masks)),
    out,
  );
  const roundingConstants = keepInRegister(splatRoundingConstant(), out);
  const l2s = keepInRegister(f64x2.splat(l2), out);
  const means = keepInRegister(f64x2.splat(mean), out);
  const totalHessians = keepInRegister(f64x2.splat(totalHessian), out);
  let maxRatio = f64x2.splat(0);
  // Pairs are aligned to `end`, so with an odd count the first bin is paired with itself.
  let a = v128.load(start);
  const odd = (end - start) & BIN_BYTES;
  out -= odd >> 1;
  for (let at = start + BIN_BYTES - odd; at < end; at += 2 * BIN_BYTES, out += 16) {
    const b = v128.load(at);
    const gradients = f64x2.sub(i64x2.add(selectLowLanes(a, b), gradientShift), roundingConstants);
    const hessians = f64x2.add(
      f64x2.sub(i64x2.add(v128.and(selectHighLanes(a, b), masks), hessianShift), roundingConstants),
      l2s,
    );
    const contrasts = f64x2.sub(gradients, f64x2.mul(hessians, means));
    const squares = f64x2.mul(contrasts, contrasts);
    const ratios = f64x2.div(squares, f64x2.mul(hessians, f64x2.sub(totalHessians, hessians)));
    v128.store(out, ratios);
    maxRatio = f64x2.pmax(maxRatio, ratios);
    a = v128.load(at, BIN_BYTES);
  }
  return max(f64x2.extract_lane(maxRatio, 0), f64x2.extract_lane(maxRatio, 1));
}

/** Returns the middle of the run of empty bins around `bin`. All their thresholds split the training rows equally. */
function findGapMidpoint(bin: usize, start: usize, end: usize): usize {
  const packed = load<i64>(bin, 8);
  let low = bin;
  let high = bin;
  while (low > start && load<i64>(low - 8) == packed) low -= BIN_BYTES;
  while (high + BIN_BYTES < end && load<i64>(high + BIN_BYTES, 8) == packed) high += BIN_BYTES;
  return low + ((high - low) / (2 * BIN_BYTES)) * BIN_BYTES;
}

function computeLeafValue(search: SplitSearch, leaf: BestSplit, gradient: f64, hessian: f64): f64 {
  const value = -copysign(max(abs(gradient) - search.l1, 0), gradient) / (hessian + search.l2);
  return min(max(value, leaf.lower), leaf.upper);
}

/** The reduction in a leaf's gain that is caused by the L1 penalty and the bounds of `leaf`. */
function computeGainReduction(search: SplitSearch, leaf: BestSplit, gradient: f64, hessian: f64): f64 {
  const value = computeLeafValue(search, leaf, gradient, hessian);
  const deviation = value + gradient / (hessian + search.l2);
  return (hessian + search.l2) * deviation * deviation + 2 * search.l1 * abs(value);
}

function computeConstraintCost(search: SplitSearch, kind: i32, leaf: BestSplit, left: v128, right: v128): f64 {
  const leftValue = computeLeafValue(search, leaf, getGradient(left), getHessian(search, left));
  const difference = computeLeafValue(search, leaf, getGradient(right), getHessian(search, right)) - leftValue;
  if (difference == 0 || (kind != CATEGORICAL && difference * kind < 0)) return Infinity;
  return (
    computeGainReduction(search, leaf, getGradient(left), getHessian(search, left)) +
    computeGainReduction(search, leaf, getGradient(right), getHessian(search, right))
  );
}
