import type { TextCategories } from "./text-categories.js";

/** Split flag: NaN goes to the left child. */
export const MISSING_GOES_LEFT = 1;
/** Zero counts as missing too, as in LightGBM's `zero_as_missing`. */
export const ZERO_IS_MISSING = 2;
/** A category is read after rounding to single precision, and is never negative, as in XGBoost. */
export const SINGLE_PRECISION = 4;
export const ALL_FLAGS = 7;

/**
 * One tree, with splits in the order that they were made, so a parent comes before its children. A child is a
 * split's index, or `~leaf` (negative) for a leaf. A tree with no splits has one leaf.
 */
export interface Tree {
  feature: Int32Array;
  /** A value goes left when it is at most this. Unused by a categorical split. */
  threshold: Float64Array;
  flags: Uint8Array;
  /** For each categorical split, by its index: the categories that go left, ascending. */
  categories: Map<number, number[]>;
  left: Int32Array;
  right: Int32Array;
  gain: Float64Array;
  leafValue: Float64Array;
  /** The training rows (or, from XGBoost, the hessian sum) in each leaf. Contributions weight the branches by it. */
  leafCover: Float64Array;
}

/**
 * The transforms from raw scores to predictions. "sorted" prevents quantile crossing. Those after it occur only in
 * imported models: "square" preserves the sign, "step" is 1 above zero, and "argmax" is the index of the largest
 * output.
 */
export const LINKS = [
  "identity",
  "logistic",
  "softmax",
  "sorted",
  "exp",
  "softplus",
  "square",
  "step",
  "argmax",
] as const;
export type Link = (typeof LINKS)[number];

/** A trained or imported model. Tree t adds to output `t % base.length`. */
export interface Forest {
  features: number;
  names?: readonly string[];
  textCategories?: TextCategories;
  /** Each output's starting score. */
  base: Float64Array;
  link: Link;
  /** Multiplies the score before the logistic link, like LightGBM's `sigmoid`. */
  steepness?: number;
  trees: Tree[];
}

/** For each split, the sum of `leafValues` over the leaves below it. */
export function sumSubtrees({ left, right }: Tree, leafValues: ArrayLike<number>): Float64Array {
  const sums = new Float64Array(left.length);
  const getSum = (node: number) => (node < 0 ? leafValues[~node] : sums[node]);
  for (let i = left.length - 1; i >= 0; i--) sums[i] = getSum(left[i]) + getSum(right[i]);
  return sums;
}
