// Shared kernel source: see src/core/shared-kernel.ts.
//
// The descriptor of a window statistic is a bit field, so that a kernel can inline it as a constant. It holds an
// identifier (from bit 8), traits, and the number of cells in one slot of partial sums.
import type { Int } from "../../core/shared-kernel.js";

export const CELL_COUNT_MASK: Int = 7;
/** Combines values by minimum or maximum instead of addition. */
export const EXTREMUM: Int = 8;
/** Tracks the position of the extremum. */
export const INDEXED: Int = 16;
/** Sums deviations from the pivot's value. */
export const CENTERED: Int = 32;
/** Reads a second series. */
export const PAIRED: Int = 64;

export const MIN: Int = 0x100 | EXTREMUM | 2;
export const MAX: Int = 0x200 | EXTREMUM | 2;
export const FIRST_ARGMAX: Int = 0x300 | EXTREMUM | INDEXED | 3;
export const LAST_ARGMAX: Int = 0x400 | EXTREMUM | INDEXED | 3;
export const NORM: Int = 0x500 | 2;
export const ROOT_MEAN: Int = 0x600 | 2;
export const SUM: Int = 0x700 | 2;
export const MEAN: Int = 0x800 | CENTERED | 2;
export const VARIANCE: Int = 0x900 | CENTERED | 3;
export const STD: Int = 0xa00 | CENTERED | 3;
export const Z_SCORE: Int = 0xb00 | CENTERED | 3;
export const SKEW: Int = 0xc00 | CENTERED | 6;
export const KURTOSIS: Int = 0xd00 | CENTERED | 6;
export const COVARIANCE: Int = 0xe00 | CENTERED | PAIRED | 6;
export const CORRELATION: Int = 0xf00 | CENTERED | PAIRED | 6;
export const BETA: Int = 0x1000 | CENTERED | PAIRED | 6;
// Order statistics keep a heap or a sorted array instead of partial sums.
export const QUANTILE: Int = 0x1100;
export const RANK: Int = 0x1200;

// The cells of a slot: the count, then the sums of x, x², y, y² and xy. Unless the statistic is PAIRED, y is x², which
// gives the third and fourth moments. For an EXTREMUM, X is the extremum and XX its offset from the pivot.
export const X: Int = 1;
export const XX: Int = 2;
export const Y: Int = 3;
export const YY: Int = 4;
export const XY: Int = 5;
