import { compoundDecay16, computeSixteenthDecay, interpolateMean } from "../../src/rolling/steps/exponential";
import { stepAverage, stepCovariance } from "../../src/rolling/steps/exponential";
import { ALPHA, BLOCK_INDEX, BLOCK_LENGTH, COUNT, GAP_DECAY } from "../../src/rolling/steps/exponential-state";
import { HALFLIFE, MEAN, MIN_PERIODS, NORMALIZED, TIME, WEIGHT } from "../../src/rolling/steps/exponential-state";
import { Doubles, Ints } from "../common/shared-kernel";

/** The number of leading values from which the frequency of missing ones is estimated. */
const SAMPLE_LENGTH = 64;

/**
 * Replaces `count` values of x by their moving average, or else by their covariance with y or its square root.
 *
 * A skipped missing value repeats the last result, but interrupts a block. So frequent ones are compacted away first.
 */
export function updateExponential(
  stateAddress: usize,
  x: usize,
  y: usize,
  times: usize,
  count: i32,
  isAverage: bool,
  isRoot: bool,
): void {
  const state = changetype<Doubles>(stateAddress);
  const xs = changetype<Doubles>(x);
  const ys = changetype<Doubles>(y);
  const resultIndices = changetype<Ints>(times);
  let missingCount = 0;
  if (state[GAP_DECAY] == 1 && state[HALFLIFE] == 0) {
    for (let i = 0; i < min(count, SAMPLE_LENGTH); i++) missingCount += i32(!isFinite(xs[i] + ys[i]));
  }
  const keptCount = missingCount > 2 ? compactFinitePairs(xs, ys, resultIndices, count) : count;
  if (isAverage) updateAverage(state, x, times, keptCount, x);
  else stepCovariance(state, xs, ys, changetype<Doubles>(times), keptCount, isRoot, xs);
  if (keptCount < count) for (let i = count - 1; i > 0; i--) xs[i] = xs[resultIndices[i]];
}

/** Removes each non-finite pair but the first, records the index of each row's result, and returns the new count. */
@inline function compactFinitePairs(xs: Doubles, ys: Doubles, resultIndices: Ints, count: i32): i32 {
  let last = 0;
  for (let i = 1; i < count; i++) {
    const x = xs[i];
    const y = ys[i];
    xs[last + 1] = x;
    ys[last + 1] = y;
    last += i32(x - x == y - y);
    resultIndices[i] = last;
  }
  return last + 1;
}

/** Writes the moving average of `count` values to `out`, which may be `values`. A half-life in time overwrites `times`. */
@inline export function updateAverage(state: Doubles, values: usize, times: usize, count: i32, out: usize): void {
  for (let i = 0; i < count; i++) {
    const isAligned = state[BLOCK_INDEX] == 0 && count - i >= BLOCK_LENGTH;
    if (isAligned && state[WEIGHT] == 1 && state[COUNT] >= state[MIN_PERIODS]) {
      const offset = (<usize>i) << 3;
      if (state[HALFLIFE] == 0) i += averageBlocks(state, values + offset, count - i, out - values);
      else if (state[NORMALIZED] == 0)
        i += averageTimedPairs(state, values + offset, times + offset, count - i, out - values);
      if (i == count) break;
    }
    const result = stepAverage(state, changetype<Doubles>(values)[i], changetype<Doubles>(times)[i]);
    changetype<Doubles>(out)[i] = result;
  }
}

/** Computes whole blocks of `stepAverage`, up to the first with a non-finite value. Returns the number of values done. */
@inline function averageBlocks(state: Doubles, start: usize, count: i32, outOffset: usize): i32 {
  const alpha = state[ALPHA];
  const decay = 1 - alpha;
  const decay2 = decay * decay;
  const decay3 = decay2 * decay;
  const decay4 = decay3 * decay;
  const firstDecays = f64x2(decay, decay2);
  const end = start + ((<usize>count) << 3);
  let mean = state[MEAN];
  let address = start;
  while (address + (BLOCK_LENGTH << 3) <= end) {
    const first = load<f64>(address);
    const out = address + outOffset;
    if (first == mean) {
      store<f64>(out, mean);
      address += 8;
      continue;
    }
    const p0 = alpha * first;
    const p1 = p0 * decay + alpha * load<f64>(address, 8);
    const p2 = p1 * decay + alpha * load<f64>(address, 16);
    const p3 = p2 * decay + alpha * load<f64>(address, 24);
    if (p3 - p3 != 0) break;
    v128.store(out, f64x2.add(f64x2.mul(firstDecays, f64x2.splat(mean)), f64x2(p0, p1)));
    store<f64>(out, decay3 * mean + p2, 16);
    mean = decay4 * mean + p3;
    store<f64>(out, mean, 24);
    address += BLOCK_LENGTH << 3;
  }
  const doneCount = <i32>((address - start) >> 3);
  state[MEAN] = mean;
  state[COUNT] += doneCount;
  return doneCount;
}

/** The same as `averageBlocks`, for a half-life in time. Three passes convert `times` to alphas, in place. */
@inline function averageTimedPairs(state: Doubles, values: usize, times: usize, count: i32, outOffset: usize): i32 {
  const rate = f64x2.splat(1 / state[HALFLIFE]);
  let previous = f64x2.splat(state[TIME]);
  let bytes: usize = 0;
  for (const limit = (<usize>(count & -2)) << 3; bytes < limit; bytes += 16) {
    const now = v128.load(times + bytes);
    const halflives = f64x2.mul(f64x2.sub(now, v128.shuffle<f64>(previous, now, 1, 2)), rate);
    const pair = v128.load(values + bytes);
    // A non-finite value makes the sum NaN.
    if (i64x2.bitmask(f64x2.lt(f64x2.add(halflives, f64x2.sub(pair, pair)), f64x2.splat(1))) != 3) break;
    v128.store(times + bytes, halflives);
    previous = now;
  }
  const end = times + bytes;
  for (let address = times; address < end; address += 16)
    v128.store(address, computeSixteenthDecay<v128>(v128.load(address)));
  let mean = state[MEAN];
  // Software pipelining: the alphas are computed one iteration ahead of the mean.
  for (let alphas = compoundDecay16<v128>(v128.load(times)); times < end; times += 16, values += 16) {
    const nextAlphas = compoundDecay16<v128>(v128.load(times, 16));
    store<f64>(values + outOffset, (mean = interpolateMean(mean, load<f64>(values), f64x2.extract_lane(alphas, 0))));
    store<f64>(
      values + outOffset,
      (mean = interpolateMean(mean, load<f64>(values, 8), f64x2.extract_lane(alphas, 1))),
      8,
    );
    alphas = nextAlphas;
  }
  state[TIME] = f64x2.extract_lane(previous, 1);
  state[MEAN] = mean;
  state[COUNT] += <f64>(bytes >> 3);
  return <i32>(bytes >> 3);
}
