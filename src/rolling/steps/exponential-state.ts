// Shared kernel source: see src/core/shared-kernel.ts.
//
// Indices into the array of doubles that holds the parameters and state of an exponentially weighted statistic.
import type { Int } from "../../core/shared-kernel.js";

export const ALPHA: Int = 0;
/** A half-life in time, or 0 if weights decay by ALPHA at each value. */
export const HALFLIFE: Int = 1;
/** The number of initial values whose mean is the seed. */
export const SEED_COUNT: Int = 2;
/** 1 if the seed has the weight of a single value. */
export const NORMALIZED: Int = 3;
/** The factor that a missing value applies to WEIGHT. */
export const GAP_DECAY: Int = 4;
export const MIN_PERIODS: Int = 5;
export const DDOF: Int = 6;

/** The first cell of the mutable state: the number of values seen. */
export const COUNT: Int = 7;
/** The total weight of past values: 0 during the seed, and 1 in the steady state. */
export const WEIGHT: Int = 8;
export const TIME: Int = 9;
export const MEAN: Int = 10;
// An average's current block: the index within it, the mean before it, that mean's weight, and the block's partial sum.
export const BLOCK_INDEX: Int = 11;
export const BLOCK_START_MEAN: Int = 12;
export const BLOCK_DECAY: Int = 13;
export const BLOCK_SUM: Int = 14;
// A covariance uses those cells for its second mean, its comoment, and 1 minus the sum of squared weights.
export const MEAN_Y: Int = 12;
export const COMOMENT: Int = 13;
export const BIAS_DIVISOR: Int = 14;
export const STATE_LENGTH: Int = 15;

export const BLOCK_LENGTH: Int = 4;
