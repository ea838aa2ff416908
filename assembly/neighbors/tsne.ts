// Exact t-SNE in one dimension.
import { EUCLIDEAN, computeDistances, TILE_POINTS, getPointAddress } from "./distance";

const ENTROPY_TOLERANCE: f64 = 1e-5;
const MAX_NEWTON_STEPS = 100;
/** A weight below e^-MAX_EXPONENT is set to 0, which also keeps subnormals out of the gradient. */
const MAX_EXPONENT: f64 = 30;
const MIN_GAIN: f64 = 0.01;

/** Standard deviation of the default initial positions, and minimum range of the positions. */
const INITIAL_SCALE: f64 = 1e-4;


@unmanaged
class TsneState {
  count: i32;
  dims: i32;
  /** `count` rounded up to whole tiles: the length of each f32 array, and of each row of `affinities`. */
  stride: i32;
  /** The points as rows and as tiles. */
  rows: usize;
  tiles: usize;
  affinities: usize;
  /** Scratch for `stride` f64 values. */
  distances: usize;
  positions: usize;
  attractions: usize;
  repulsions: usize;
  /** An f64 (velocity, gain) pair for each point. */
  motion: usize;
}

/** Writes row `i` of the affinities: a normalised Gaussian kernel, with the bandwidth that gives `perplexity`. */
export function computeAffinities(stateAddress: usize, i: i32, perplexity: f64): void {
  const tsne = changetype<TsneState>(stateAddress);
  const count = tsne.count;
  const dims = tsne.dims;
  const rows = tsne.rows;
  const tiles = tsne.tiles;
  const distances = tsne.distances;
  const out = tsne.affinities + ((<usize>i * tsne.stride) << 2);
  for (let first = 0; first < count; first += TILE_POINTS) {
    computeDistances(
      EUCLIDEAN,
      getPointAddress(rows, i, dims),
      getPointAddress(tiles, first, dims),
      dims,
      distances + (first << 3),
    );
  }
  store<f64>(distances + (i << 3), Infinity);
  let nearest: f64 = Infinity;
  let total: f64 = 0;
  for (let j = 0; j < count; j++) {
    const distance = load<f64>(distances + (j << 3));
    nearest = min(nearest, distance);
    if (j != i) total += distance;
  }

  // Bracketed Newton's method on the logarithm of the precision.
  const targetEntropy = Math.log(perplexity);
  const meanExcess = total / (count - 1) - nearest;
  let precision = meanExcess > 0 ? 8 / meanExcess : 1;
  let low: f64 = 0;
  let high: f64 = Infinity;
  let sum: f64 = 0;
  for (let step = 0; step < MAX_NEWTON_STEPS; step++) {
    let first: f64 = 0;
    let second: f64 = 0;
    sum = 0;
    for (let j = 0; j < count; j++) {
      const x = precision * (load<f64>(distances + (j << 3)) - nearest);
      let weight: f64 = 0;
      if (x < MAX_EXPONENT) {
        weight = Mathf.exp(<f32>-x);
        sum += weight;
        first += weight * x;
        second += weight * x * x;
      }
      store<f32>(out + (j << 2), <f32>weight);
    }
    const mean = first / sum;
    const excess = Math.log(sum) + mean - targetEntropy;
    const variance = second / sum - mean * mean;
    // Zero variance means that only tied nearest points have weight, and no bandwidth lowers the entropy.
    if (abs(excess) < ENTROPY_TOLERANCE || (excess > 0 && !(variance > 0))) break;
    if (excess > 0) low = precision;
    else high = precision;
    const next = precision * Math.exp(max<f64>(-2, min<f64>(2, excess / max(variance, 1e-300))));
    precision = next > low && next < high ? next : (low + high) / 2;
  }
  for (let j = 0; j < count; j++) store<f32>(out + (j << 2), <f32>(load<f32>(out + (j << 2)) / sum));
}

/** Overwrites the lower triangle with the joint probabilities, which sum to 1 over ordered pairs. */
export function symmetrizeAffinities(stateAddress: usize): void {
  const tsne = changetype<TsneState>(stateAddress);
  const count = tsne.count;
  const stride = tsne.stride;
  const matrix = tsne.affinities;
  for (let i = 0; i < count; i++) {
    for (let j = 0; j < i; j++) {
      const lower = matrix + ((<usize>i * stride + j) << 2);
      store<f32>(lower, (load<f32>(lower) + load<f32>(matrix + ((<usize>j * stride + i) << 2))) / (2 * <f32>count));
    }
  }
}


@inline
function sumLanes(v: v128): f32 {
  return f32x4.extract_lane(v, 0) + f32x4.extract_lane(v, 1) + (f32x4.extract_lane(v, 2) + f32x4.extract_lane(v, 3));
}

/**
 * Sums each point's attraction and unnormalised repulsion, visiting each pair once. Returns the normalising constant.
 */
function computeForces(tsne: TsneState): f64 {
  const count = tsne.count;
  const stride = tsne.stride;
  const affinities = tsne.affinities;
  const positions = tsne.positions;
  const attractions = tsne.attractions;
  const repulsions = tsne.repulsions;
  const one = f32x4.splat(1);
  let normalizer: f64 = 0;
  memory.fill(attractions, 0, stride << 2);
  memory.fill(repulsions, 0, stride << 2);
  for (let i = 1; i < count; i++) {
    const row = affinities + ((<usize>i * stride) << 2);
    const end = <usize>(i << 2);
    const position = v128.load32_splat(positions + end);
    let attractionSum = f32x4.splat(0);
    let repulsionSum = attractionSum;
    let weights = attractionSum;
    let numerator = one;
    for (let offset: usize = 0; offset < end; offset += 16) {
      if (offset + 16 > end) numerator = v128.and(one, i32x4.lt_s(i32x4(0, 1, 2, 3), i32x4.splat(i & 3)));
      const difference = f32x4.sub(position, v128.load(positions + offset));
      const weight = f32x4.div(numerator, f32x4.add(one, f32x4.mul(difference, difference)));
      const force = f32x4.mul(weight, difference);
      const attraction = f32x4.mul(force, v128.load(row + offset));
      const repulsion = f32x4.mul(force, weight);
      weights = f32x4.add(weights, weight);
      attractionSum = f32x4.add(attractionSum, attraction);
      repulsionSum = f32x4.add(repulsionSum, repulsion);
      v128.store(attractions + offset, f32x4.sub(v128.load(attractions + offset), attraction));
      v128.store(repulsions + offset, f32x4.sub(v128.load(repulsions + offset), repulsion));
    }
    store<f32>(attractions + end, sumLanes(attractionSum));
    store<f32>(repulsions + end, sumLanes(repulsionSum));
    normalizer += 2 * <f64>sumLanes(weights);
  }
  return normalizer;
}

/** Sets every velocity to 0 and every gain to 1. */
export function resetMotion(stateAddress: usize): void {
  const tsne = changetype<TsneState>(stateAddress);
  for (let i = 0; i < tsne.count; i++) v128.store(tsne.motion + (i << 4), f64x2(0, 1));
}

/** Runs one step of gradient descent, with momentum and an adaptive gain for each point. */
export function runDescentStep(stateAddress: usize, exaggeration: f64, momentum: f64, learningRate: f64): void {
  const tsne = changetype<TsneState>(stateAddress);
  const count = tsne.count;
  const positions = tsne.positions;
  const attractions = tsne.attractions;
  const repulsions = tsne.repulsions;
  const normalizer = computeForces(tsne);
  let motion = tsne.motion;
  for (let offset: usize = 0; offset < <usize>(count << 2); offset += 4, motion += 16) {
    const gradient = 4 * (exaggeration * load<f32>(attractions + offset) - load<f32>(repulsions + offset) / normalizer);
    const previousVelocity = load<f64>(motion);
    const gain = max(
      previousVelocity * gradient < 0 ? load<f64>(motion, 8) + 0.2 : load<f64>(motion, 8) * 0.8,
      MIN_GAIN,
    );
    const velocity = momentum * previousVelocity - learningRate * gain * gradient;
    store<f64>(motion, velocity);
    store<f64>(motion, gain, 8);
    store<f32>(positions + offset, <f32>(load<f32>(positions + offset) + velocity));
  }
  rescaleIfCollapsed(positions, tsne.motion, count);
}

/**
 * Strong attraction can shrink the range of `positions` until f32 cannot separate the points. At that scale the forces
 * are linear in the distances, so scaling positions and velocities together does not change the dynamics.
 */
function rescaleIfCollapsed(positions: usize, motion: usize, count: i32): void {
  let low: f64 = Infinity;
  let high: f64 = -Infinity;
  let velocitySum: f64 = 0;
  for (let i = 0; i < count; i++) {
    const position = <f64>load<f32>(positions + (i << 2));
    low = min(low, position);
    high = max(high, position);
    velocitySum += load<f64>(motion + (i << 4));
  }
  if (!(high > low && high - low < INITIAL_SCALE)) return;
  const factor = INITIAL_SCALE / (high - low);
  for (let i = 0; i < count; i++, positions += 4, motion += 16) {
    store<f32>(positions, <f32>((<f64>load<f32>(positions) - (low + high) / 2) * factor));
    store<f64>(motion, (load<f64>(motion) - velocitySum / count) * factor);
  }
}

/**
 * Runs one power iteration on the centred rows, so that the f64 `scores` converge to the first principal component with
 * a standard deviation of INITIAL_SCALE, and copies them to the positions. `direction` is scratch for `dims` values.
 */
export function runPowerIteration(stateAddress: usize, scores: usize, direction: usize): void {
  const tsne = changetype<TsneState>(stateAddress);
  const count = tsne.count;
  const dims = tsne.dims;
  const rowBytes = (<usize>dims) << 3;
  memory.fill(direction, 0, rowBytes);
  for (let i = 0, row = tsne.rows; i < count; i++, row += rowBytes) {
    const score = v128.load64_splat(scores + (i << 3));
    for (let offset: usize = 0; offset < rowBytes; offset += 16) {
      const term = f64x2.mul(score, v128.load(row + offset));
      v128.store(direction + offset, f64x2.add(v128.load(direction + offset), term));
    }
  }
  let squares: f64 = 0;
  for (let i = 0, row = tsne.rows; i < count; i++, row += rowBytes) {
    let score: f64 = 0;
    for (let offset: usize = 0; offset < rowBytes; offset += 8)
      score += load<f64>(direction + offset) * load<f64>(row + offset);
    store<f64>(scores + (i << 3), score);
    squares += score * score;
  }
  const std = sqrt(squares / count);
  for (let i = 0; i < count; i++) {
    const score = std > 0 ? (INITIAL_SCALE * load<f64>(scores + (i << 3))) / std : 0;
    store<f64>(scores + (i << 3), score);
    store<f32>(tsne.positions + (i << 2), <f32>score);
  }
}
