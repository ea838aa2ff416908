// Shared kernel source: see src/core/shared-kernel.ts.
//
// The update steps of the exponentially weighted statistics.
import {
  add,
  type Doubles,
  horner,
  type Int,
  type Lanes,
  mul,
  selectIfLess,
  splat,
  sub,
} from "../../core/shared-kernel.js";
import { ALPHA, BIAS_DIVISOR, BLOCK_DECAY, BLOCK_INDEX, BLOCK_LENGTH, BLOCK_START_MEAN } from "./exponential-state.js";
import { BLOCK_SUM, COMOMENT, COUNT, DDOF, GAP_DECAY, HALFLIFE, MEAN, MEAN_Y } from "./exponential-state.js";
import { MIN_PERIODS, NORMALIZED, SEED_COUNT, TIME, WEIGHT } from "./exponential-state.js";

/** A pair with |x| + |y| of at least this is treated as missing, since an overflowed product would never decay. */
const MAX_PAIR_MAGNITUDE: number = 1e153;

/** Returns 1 - 2^(-halflives / 16) for `halflives` below 1, by the Taylor series of 1 - e^-y. */
// @inline
export function computeSixteenthDecay<T extends Lanes>(halflives: T): T {
  const y = mul<T>(halflives, splat<T>(Math.LN2 / 16));
  const yy = mul<T>(y, y);
  const odd = horner<T>(1, yy, horner<T>(1.0 / 6, yy, horner<T>(1.0 / 120, yy, splat<T>(1.0 / 5040))));
  const even = horner<T>(0.5, yy, horner<T>(1.0 / 24, yy, horner<T>(1.0 / 720, yy, splat<T>(1.0 / 40320))));
  return sub<T>(mul<T>(y, odd), mul<T>(yy, even));
}

/** Returns 1 - (1 - fraction)^16. */
// @inline
export function compoundDecay16<T extends Lanes>(fraction: T): T {
  return compoundDecay2<T>(compoundDecay2<T>(compoundDecay2<T>(compoundDecay2<T>(fraction))));
}

// @inline
function compoundDecay2<T extends Lanes>(fraction: T): T {
  return mul<T>(fraction, sub<T>(splat<T>(2), fraction));
}

/** Returns 1 - 2^-halflives, the fraction by which a weight decays, with the same bits in every engine. */
// @inline
export function computeDecayFraction(halflives: number): number {
  if (halflives > 54) return 1;
  let remaining: number = 1;
  for (; halflives >= 1; halflives -= 1) remaining *= 0.5;
  return 1 - remaining + remaining * compoundDecay16<number>(computeSixteenthDecay<number>(halflives));
}

/** Moves `mean` toward `value` by `alpha`. An equal value leaves it unchanged, so a constant has no rounding drift. */
// @inline
export function interpolateMean(mean: number, value: number, alpha: number): number {
  return value === mean ? mean : (1 - alpha) * mean + alpha * value;
}

/** Whether the next value's relative weight is exactly ALPHA. */
// @inline
function isSteadyState(state: Doubles): boolean {
  return state[WEIGHT] === 1 && state[HALFLIFE] === 0;
}

/** Adds the weight of a value that COUNT already includes, and returns its fraction of the total weight. */
function updateWeight(state: Doubles, time: number): number {
  const isTimed = state[HALFLIFE] > 0;
  const isNormalized = state[NORMALIZED] === 1;
  const alpha = isTimed ? computeDecayFraction((time - state[TIME]) * (1 / state[HALFLIFE])) : state[ALPHA];
  const newWeight: number = isTimed && isNormalized ? 1 : alpha;
  state[TIME] = time;
  if (state[COUNT] <= state[SEED_COUNT]) {
    if (state[COUNT] === state[SEED_COUNT]) state[WEIGHT] = isNormalized ? newWeight : 1;
    return 1 / state[COUNT];
  }
  if (!isNormalized && state[WEIGHT] === 1) return alpha;
  const total = state[WEIGHT] * (1 - alpha) + newWeight;
  state[WEIGHT] = isNormalized && (isTimed || total !== state[WEIGHT]) ? total : 1;
  return newWeight / total;
}

/**
 * Advances the average by one value and returns it. In the steady state, each mean is the decayed mean before its
 * block plus the block's partial sum, which shortens a kernel's dependency chain to one step per block.
 */
// @inline
export function stepAverage(state: Doubles, value: number, time: number): number {
  if (value - value !== 0) {
    state[WEIGHT] *= state[GAP_DECAY];
  } else {
    // The counters share `add` with the mean. With a `+` of their own, V8 converts them to integers and back.
    state[COUNT] = add<number>(state[COUNT], 1);
    const mean = state[MEAN];
    const alpha = state[ALPHA];
    const index = state[BLOCK_INDEX];
    if (!isSteadyState(state)) {
      state[MEAN] = interpolateMean(mean, value, updateWeight(state, time));
      state[BLOCK_INDEX] = 0;
    } else if (index > 0 || value !== mean) {
      if (index === 0) state[BLOCK_START_MEAN] = mean;
      const decay = index === 0 ? 1 - alpha : state[BLOCK_DECAY] * (1 - alpha);
      const partialSum = index === 0 ? alpha * value : state[BLOCK_SUM] * (1 - alpha) + alpha * value;
      state[BLOCK_DECAY] = decay;
      state[BLOCK_SUM] = partialSum;
      state[MEAN] = add<number>(decay * state[BLOCK_START_MEAN], partialSum);
      state[BLOCK_INDEX] = index === BLOCK_LENGTH - 1 ? 0 : add<number>(index, 1);
    }
  }
  // V8 would box the result if NaN were read only in a branch that is never taken.
  return selectIfLess<number>(state[COUNT], state[MIN_PERIODS], NaN, state[MEAN]);
}

/** Advances the covariance by `count` pairs, and writes it, or its square root if `isRoot`, after each. */
// @inline
export function stepCovariance(
  state: Doubles,
  xs: Doubles,
  ys: Doubles,
  times: Doubles,
  count: Int,
  isRoot: boolean,
  out: Doubles,
): void {
  for (let i = 0; i < count;) {
    const isPresent = isUsablePair(xs[i], ys[i]);
    const isSteady = isSteadyState(state) && state[COUNT] >= state[MIN_PERIODS];
    let alpha: number = 0;
    if (isPresent) {
      state[COUNT] += 1;
      alpha = isSteady ? state[ALPHA] : updateWeight(state, times[i]);
    } else {
      state[WEIGHT] *= state[GAP_DECAY];
    }
    const decay = 1 - alpha;
    const decaySquared = decay * decay;
    const gain = decay * alpha;
    const twiceGain = 2 * gain;
    const isUnbiased = state[DDOF] === 1;
    const first = i;
    const limit = isPresent && isSteady ? count : i + 1;
    let meanX = state[MEAN];
    let meanY = state[MEAN_Y];
    let comoment = state[COMOMENT];
    let biasDivisor = state[BIAS_DIVISOR];
    let x: number = isPresent ? xs[i] : meanX;
    let y: number = isPresent ? ys[i] : meanY;
    // A run of pairs with the same alpha. A missing pair is a run of length 1 with alpha 0.
    do {
      const dx = x - meanX;
      const dy = y - meanY;
      meanX += alpha * dx;
      meanY += alpha * dy;
      comoment = decay * comoment + gain * dx * dy;
      biasDivisor = decaySquared * biasDivisor + twiceGain;
      const covariance = isUnbiased ? comoment / biasDivisor : comoment;
      out[i++] = isRoot ? Math.sqrt(covariance) : covariance;
    } while (i < limit && isUsablePair((x = xs[i]), (y = ys[i])));
    state[COUNT] += i - first - 1;
    if (state[COUNT] < state[MIN_PERIODS]) out[first] = NaN;
    state[MEAN] = meanX;
    state[MEAN_Y] = meanY;
    state[COMOMENT] = comoment;
    state[BIAS_DIVISOR] = biasDivisor;
  }
}

// @inline
function isUsablePair(x: number, y: number): boolean {
  return Math.abs(x) + Math.abs(y) < MAX_PAIR_MAGNITUDE;
}
