// Kernels that visit every row, one chunk of CHUNK_ROWS rows per part.
import { assertAligned, assertInBounds } from "../common/assert";
import { CHUNK_ROWS } from "./sizes";

/** The per-row arrays of a fit. `scores` and `gradients` hold `rowCount` entries for each output in turn. */
@unmanaged
class RowArrays {
  /** Padded to a multiple of 64. */
  rowCount: usize;
  outputCount: usize;
  /** f64 scores, or residuals (score - label) if `labels` is 0. */
  scores: usize;
  /** Pairs of f32 gradient and hessian. Equal to `scores` under squared error, whose gradients are the residuals. */
  gradients: usize;
  /** f32, or 0 if absent. */
  labels: usize;
  weights: usize;
}


@inline
function toRowArrays(address: usize): RowArrays {
  const arrays = changetype<RowArrays>(address);
  assertAligned(arrays.rowCount, 64);
  assertInBounds(arrays.scores, 8 * arrays.rowCount * arrays.outputCount);
  assertInBounds(arrays.gradients, 8 * arrays.rowCount * arrays.outputCount);
  return arrays;
}

/** Adds `values[leafOfRow[row]]` to each row's score, and resets `leafOfRow` to 0. */
export function addLeafValues(
  chunk: usize,
  _thread: usize,
  rowCount: usize,
  scores: usize,
  leafOfRow: usize,
  values: usize,
): void {
  assertAligned(rowCount, 8);
  assertInBounds(scores, rowCount << 3);
  const zero = i64x2.splat(0);
  for (let row = chunk * CHUNK_ROWS, end = min(rowCount, row + CHUNK_ROWS); row < end; row += 8) {
    const leaves = leafOfRow + (row << 1);
    const at = scores + (row << 3);
    v128.store(at, f64x2.add(v128.load(at), gatherPair(values, load<u16>(leaves), load<u16>(leaves, 2))));
    v128.store(at, f64x2.add(v128.load(at, 16), gatherPair(values, load<u16>(leaves, 4), load<u16>(leaves, 6))), 16);
    v128.store(at, f64x2.add(v128.load(at, 32), gatherPair(values, load<u16>(leaves, 8), load<u16>(leaves, 10))), 32);
    v128.store(at, f64x2.add(v128.load(at, 48), gatherPair(values, load<u16>(leaves, 12), load<u16>(leaves, 14))), 48);
    v128.store(leaves, zero);
  }
}


@inline
function gatherPair(values: usize, first: usize, second: usize): v128 {
  return v128.load64_lane(values + (second << 3), v128.load64_zero(values + (first << 3)), 1);
}

/** Writes the chunk's sums of absolute gradients and of hessians for `output` to `out`, as two doubles. */
export function sumGradients(chunk: usize, _thread: usize, address: usize, output: usize, out: usize): void {
  const arrays = toRowArrays(address);
  const rowCount = arrays.rowCount;
  const weights = arrays.weights;
  const gradients = arrays.gradients + 8 * rowCount * output;
  const isResidual = arrays.gradients == arrays.scores;
  let first = f64x2.splat(0);
  let second = f64x2.splat(0);
  for (let row = chunk * CHUNK_ROWS, end = min(rowCount, row + CHUNK_ROWS); row < end; row += 2) {
    const pair = v128.load(gradients + (row << 3));
    if (isResidual) {
      const weight = weights ? f64x2.promote_low_f32x4(v128.load64_zero(weights + (row << 2))) : f64x2.splat(1);
      const magnitude = f64x2.mul(f64x2.abs(pair), weight);
      first = f64x2.add(first, v128.shuffle<f64>(magnitude, weight, 0, 2));
      second = f64x2.add(second, v128.shuffle<f64>(magnitude, weight, 1, 3));
    } else {
      const magnitudes = f32x4.abs(pair);
      first = f64x2.add(first, f64x2.promote_low_f32x4(magnitudes));
      second = f64x2.add(second, f64x2.promote_low_f32x4(v128.shuffle<f64>(magnitudes, magnitudes, 1, 1)));
    }
  }
  v128.store(out + (chunk << 4), f64x2.add(first, second));
}


@inline
function demoteToFloat32(low: v128, high: v128): v128 {
  return v128.shuffle<f64>(f32x4.demote_f64x2_zero(low), f32x4.demote_f64x2_zero(high), 0, 2);
}


@inline
function loadScores(at: usize): v128 {
  return demoteToFloat32(v128.load(at), v128.load(at, 16));
}


@inline
function storePairs(pairs: usize, weights: usize, row: usize, gradients: v128, hessians: v128): void {
  if (weights) {
    const weight = v128.load(weights + (row << 2));
    gradients = f32x4.mul(gradients, weight);
    hessians = f32x4.mul(hessians, weight);
  }
  v128.store(pairs + (row << 3), v128.shuffle<f32>(gradients, hessians, 0, 4, 1, 5));
  v128.store(pairs + (row << 3), v128.shuffle<f32>(gradients, hessians, 2, 6, 3, 7), 16);
}

/**
 * Sets each gradient of `output` to `slope` × residual, clamped to [`low`, `high`]. Hessians are 1 or, if `isDamped`
 * (for bounds of ±1), the ratio of the clamped to the unclamped gradient. That gives an iteratively reweighted least
 * squares step, which cannot overshoot.
 */
export function computeClippedGradients(
  chunk: usize,
  _thread: usize,
  address: usize,
  output: usize,
  slope: f64,
  low: f32,
  high: f32,
  isDamped: bool,
): void {
  const arrays = toRowArrays(address);
  const rowCount = arrays.rowCount;
  const weights = arrays.weights;
  const residuals = arrays.scores + 8 * rowCount * output;
  const pairs = arrays.gradients + 8 * rowCount * output;
  const slopes = f64x2.splat(slope);
  const one = f32x4.splat(1);
  for (let row = chunk * CHUNK_ROWS, end = min(rowCount, row + CHUNK_ROWS); row < end; row += 4) {
    const at = residuals + (row << 3);
    const scaled = demoteToFloat32(f64x2.mul(v128.load(at), slopes), f64x2.mul(v128.load(at, 16), slopes));
    const gradients = f32x4.pmin(f32x4.splat(high), f32x4.pmax(f32x4.splat(low), scaled));
    const hessians = isDamped ? f32x4.div(one, f32x4.pmax(one, f32x4.abs(scaled))) : one;
    storePairs(pairs, weights, row, gradients, hessians);
  }
}

/**
 * Constants of `exp`, in memory because V8 loads a vector faster than it constructs one. In order: the input bounds
 * that avoid overflow and subnormals, log2(e), the rounding constant, and the polynomial coefficients.
 */
const EXP_CONSTANTS = memory.data<f32>([
  40,
  -40,
  Mathf.LOG2E,
  12582912,
  0.00958285,
  0.05590642,
  0.24024099,
  0.69312419,
  1,
]);

/** e^x to about 3e-6, as 2^n times a polynomial in the remainder. */
@inline
function exp(x: v128): v128 {
  const clamped = f32x4.pmin(v128.load32_splat(EXP_CONSTANTS), f32x4.pmax(v128.load32_splat(EXP_CONSTANTS, 4), x));
  const power = f32x4.mul(clamped, v128.load32_splat(EXP_CONSTANTS, 8));
  const roundingConstant = v128.load32_splat(EXP_CONSTANTS, 12);
  const rounded = f32x4.add(power, roundingConstant);
  const r = f32x4.sub(power, f32x4.sub(rounded, roundingConstant));
  let sum = f32x4.add(f32x4.mul(r, v128.load32_splat(EXP_CONSTANTS, 16)), v128.load32_splat(EXP_CONSTANTS, 20));
  sum = f32x4.add(f32x4.mul(r, sum), v128.load32_splat(EXP_CONSTANTS, 24));
  sum = f32x4.add(f32x4.mul(r, sum), v128.load32_splat(EXP_CONSTANTS, 28));
  sum = f32x4.add(f32x4.mul(r, sum), v128.load32_splat(EXP_CONSTANTS, 32));
  return i32x4.add(sum, i32x4.shl(rounded, 23));
}

export function computeLogisticGradients(chunk: usize, _thread: usize, address: usize): void {
  const arrays = toRowArrays(address);
  const rowCount = arrays.rowCount;
  const weights = arrays.weights;
  const scores = arrays.scores;
  const labels = arrays.labels;
  const pairs = arrays.gradients;
  const one = f32x4.splat(1);
  for (let row = chunk * CHUNK_ROWS, end = min(rowCount, row + CHUNK_ROWS); row < end; row += 4) {
    // Both probabilities are computed directly, because 1 - p loses all precision when p is near 1.
    const odds = exp(loadScores(scores + (row << 3)));
    const negativeProbability = f32x4.div(one, f32x4.add(one, odds));
    const positiveProbability = f32x4.mul(odds, negativeProbability);
    const label = v128.load(labels + (row << 2));
    const gradients = f32x4.sub(
      f32x4.mul(positiveProbability, f32x4.sub(one, label)),
      f32x4.mul(negativeProbability, label),
    );
    storePairs(pairs, weights, row, gradients, f32x4.mul(positiveProbability, negativeProbability));
  }
}

/** Computes the cross-entropy gradients of all K classes. Hessians are scaled by K / (K - 1) (Friedman, 2001). */
export function computeSoftmaxGradients(chunk: usize, _thread: usize, address: usize): void {
  const arrays = toRowArrays(address);
  const rowCount = arrays.rowCount;
  const weights = arrays.weights;
  const scores = arrays.scores;
  const labels = arrays.labels;
  const pairs = arrays.gradients;
  const classCount = arrays.outputCount;
  const classBytes = rowCount << 3;
  const one = f32x4.splat(1);
  const factor = f32x4.splat(<f32>classCount / <f32>(classCount - 1));
  for (let row = chunk * CHUNK_ROWS, end = min(rowCount, row + CHUNK_ROWS); row < end; row += 4) {
    const last = classCount * classBytes;
    let maxScore = f32x4.splat(-Infinity);
    for (let at = row << 3; at < last; at += classBytes) maxScore = f32x4.pmax(maxScore, loadScores(scores + at));
    let sum = f32x4.splat(0);
    for (let at = row << 3; at < last; at += classBytes) {
      const odds = exp(f32x4.sub(loadScores(scores + at), maxScore));
      v128.store(pairs + at, odds);
      sum = f32x4.add(sum, odds);
    }
    const label = v128.load(labels + (row << 2));
    for (let k: usize = 0; k < classCount; k++) {
      const out = pairs + k * classBytes;
      const p = f32x4.div(v128.load(out + (row << 3)), sum);
      const gradients = f32x4.sub(p, v128.and(one, f32x4.eq(label, f32x4.splat(<f32>k))));
      storePairs(out, weights, row, gradients, f32x4.mul(factor, f32x4.mul(p, f32x4.sub(one, p))));
    }
  }
}
