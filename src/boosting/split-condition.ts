// The single definition of how a split routes a value. Numeric, zero-as-missing and categorical splits all reduce to
// lists of thresholds.
import { MISSING_GOES_LEFT, SINGLE_PRECISION, type Tree, ZERO_IS_MISSING } from "./forest.js";

/** LightGBM reads any value of at most this magnitude as zero. */
export const ZERO_BAND = 1.0000000180025095e-35;

export interface SplitCondition {
  feature: number;
  /** Ascending. A value goes to the second child when it exceeds an odd number of them. */
  thresholds: number[];
  children: [even: number, odd: number];
  /** The index in `children` that NaN goes to. */
  missingSide: 0 | 1;
}

export function getSplitConditions(tree: Tree): SplitCondition[] {
  return Array.from(tree.feature, (feature, split): SplitCondition => {
    const flags = tree.flags[split];
    const missingGoesLeft = (flags & MISSING_GOES_LEFT) !== 0;
    const categories = tree.categories.get(split);
    if (categories) {
      const thresholds = getCategoryThresholds(categories, (flags & SINGLE_PRECISION) !== 0);
      return {
        feature,
        thresholds,
        children: [tree.right[split], tree.left[split]],
        missingSide: missingGoesLeft ? 1 : 0,
      };
    }
    const threshold = tree.threshold[split];
    const thresholds = flags & ZERO_IS_MISSING ? getZeroBandThresholds(threshold, missingGoesLeft) : [threshold];
    return {
      feature,
      thresholds,
      children: [tree.left[split], tree.right[split]],
      missingSide: missingGoesLeft ? 0 : 1,
    };
  });
}

/** The distinct thresholds of all `conditions`, ascending. */
export function mergeThresholds(conditions: readonly SplitCondition[]): Float64Array {
  const distinct = new Set<number>();
  for (const { thresholds } of conditions) for (const value of thresholds) distinct.add(value);
  return Float64Array.from(distinct).sort();
}

function getZeroBandThresholds(threshold: number, zeroGoesLeft: boolean): number[] {
  const low = getNextDown(-ZERO_BAND);
  if (zeroGoesLeft) return threshold < low ? [threshold, low, ZERO_BAND] : [Math.max(threshold, ZERO_BAND)];
  return threshold > ZERO_BAND ? [low, ZERO_BAND, threshold] : [Math.min(threshold, low)];
}

/** The boundaries of each run of `categories`. A value belongs to the category that it truncates to. */
function getCategoryThresholds(categories: readonly number[], isFloat32: boolean): number[] {
  const getStart = isFloat32 ? getFloat32Threshold : (category: number) => (category ? getNextDown(category) : -1);
  const thresholds: number[] = [];
  for (const category of categories) {
    const start = getStart(category);
    if (thresholds.at(-1) === start) thresholds.pop();
    else thresholds.push(start);
    thresholds.push(getStart(category + 1));
  }
  return thresholds;
}

const bytes = /* @__PURE__ */ new DataView(/* @__PURE__ */ new ArrayBuffer(8));

/** The largest double below `value`, or NaN for -Infinity. */
export function getNextDown(value: number): number {
  if (value === 0) return -Number.MIN_VALUE;
  bytes.setFloat64(0, value);
  bytes.setBigUint64(0, bytes.getBigUint64(0) + (value > 0 ? -1n : 1n));
  return bytes.getFloat64(0);
}

/** The largest double that is still less than `limit` when both are rounded to single precision. */
export function getFloat32Threshold(limit: number): number {
  const upper = Math.fround(limit);
  bytes.setFloat32(0, upper || -0);
  bytes.setUint32(0, bytes.getUint32(0) + (upper > 0 ? -1 : 1));
  // Rounding treats an infinity as the next power of two.
  const clampInfinity = (value: number) => Math.max(-(2 ** 128), Math.min(value, 2 ** 128));
  const middle = (clampInfinity(bytes.getFloat32(0)) + clampInfinity(upper)) / 2;
  return Math.fround(middle) < upper ? middle : getNextDown(middle);
}
