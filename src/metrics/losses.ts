// Shared kernel source: see src/core/shared-kernel.ts.
import type { Int } from "../core/shared-kernel.js";

// The losses that a kernel sums.
export const SQUARED: Int = 0;
export const SQUARED_RELATIVE: Int = 1;
export const ABSOLUTE: Int = 2;
export const QLIKE: Int = 3;
export const CROSS_ENTROPY: Int = 4;

/** Probabilities are clamped to at least this, so that the cross-entropy is finite. */
export const MIN_PROBABILITY: number = 2.220446049250313e-16;
