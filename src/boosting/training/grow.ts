// Grows one tree on the current gradients. Sums and values are in the histograms' integer units.
import { clamp } from "../../core/math.js";
import { MISSING_GOES_LEFT, type Tree } from "../forest.js";
import type { FeatureBins } from "./bins.js";
import type { Histograms, Leaf, Regularization } from "./histograms.js";
import type { ResolvedFitOptions } from "./options.js";
import type { AppliedSplit } from "./partition.js";

/** A tree in terms of bins. Split i creates leaf i + 1. */
export interface GrownTree {
  splits: AppliedSplit[];
  leaves: Leaf[];
}

/** The regularized Newton step of a leaf, clamped to its bounds. */
export function computeLeafValue({ gradient, hessian, lower, upper }: Leaf, { l1, l2 }: Regularization): number {
  return hessian + l2 > 0 ? clamp((clamp(gradient, -l1, l1) - gradient) / (hessian + l2), lower, upper) : 0;
}

/** Splits `root`, whose best split is known, until there are `options.leaves` leaves or no split has a gain. */
export function growTree(
  root: Leaf,
  histograms: Histograms,
  regularization: Regularization,
  { leaves: maxLeaves, maxDepth, growth }: ResolvedFitOptions,
): GrownTree {
  const leaves = [root];
  const splits: AppliedSplit[] = [];
  // The splittable leaves in ascending order of priority.
  const queue = root.split ? [root] : [];
  const hasPriority = (a: Leaf, b: Leaf) =>
    growth === "depth" && a.depth !== b.depth ? a.depth < b.depth : a.split!.gain > b.split!.gain;
  const enqueueLeaf = (leaf: Leaf) => {
    if (leaf.split) queue.splice(queue.findLastIndex((other) => hasPriority(leaf, other)) + 1, 0, leaf);
  };
  const createChild = ({ index, lower, upper, depth }: Leaf, gradient: number, hessian: number, rowCount: number) => {
    const isSplittable =
      depth + 1 < maxDepth && leaves.length + 1 < maxLeaves && rowCount >= 2 * regularization.minRows;
    return { index, isSplittable, lower, upper, gradient, hessian, rowCount, depth: depth + 1, split: undefined };
  };

  for (let parent; leaves.length < maxLeaves && (parent = queue.pop());) {
    const { gradient, hessian, rowCount, leftCategories } = parent;
    const { gain, feature, firstBin, lastBin, leftGradient, leftHessian, leftRowCount } = parent.split!;
    const left = createChild(parent, leftGradient, leftHessian, leftRowCount);
    const right = createChild(parent, gradient - leftGradient, hessian - leftHessian, rowCount - leftRowCount);
    const constraint = histograms.monotoneConstraints[feature];
    if (constraint) {
      const midpoint = (computeLeafValue(left, regularization) + computeLeafValue(right, regularization)) / 2;
      (constraint > 0 ? left : right).upper = (constraint > 0 ? right : left).lower = midpoint;
    }
    const movesLeft = left.rowCount <= right.rowCount;
    const small = movesLeft ? left : right;
    const large = movesLeft ? right : left;
    const leaf = parent.index;
    const newLeaf = (small.index = leaves.push(small) - 1);
    leaves[leaf] = large;
    const movedRows = small.rowCount;
    splits.push({ gain, feature, firstBin, lastBin, leftCategories, leaf, newLeaf, movesLeft, movedRows });
    histograms.applySplit(splits[newLeaf - 1], small, large);
    enqueueLeaf(left);
    enqueueLeaf(right);
  }
  return { splits, leaves };
}

/** Clamps leaf `values` that were computed after growth to the bounds that `growTree` applies to Newton steps. */
export function enforceMonotonicity(values: Float64Array, { splits, leaves }: GrownTree, constraints: Int8Array) {
  // Merging the leaves in reverse split order gives the mean value of both children of each split.
  const subtrees = leaves.map(({ rowCount }, leaf) => ({ rowCount, sum: rowCount * values[leaf] }));
  const midpoints = new Float64Array(splits.length);
  for (let node = splits.length - 1; node >= 0; node--) {
    const kept = subtrees[splits[node].leaf];
    const moved = subtrees[node + 1];
    midpoints[node] = (kept.sum / kept.rowCount + moved.sum / moved.rowCount) / 2;
    kept.sum += moved.sum;
    kept.rowCount += moved.rowCount;
  }
  const bounds = [{ lower: -Infinity, upper: Infinity }];
  splits.forEach(({ feature, leaf, movesLeft }, node) => {
    const kept = bounds[leaf];
    const moved = (bounds[node + 1] = { ...kept });
    const [low, high] = constraints[feature] > 0 === movesLeft ? [moved, kept] : [kept, moved];
    if (constraints[feature]) low.upper = high.lower = clamp(midpoints[node], kept.lower, kept.upper);
  });
  return values.map((value, leaf) => clamp(value, bounds[leaf].lower, bounds[leaf].upper));
}

/** Converts bins to thresholds and category codes. `gainUnit` converts a split's gain to the units of the loss. */
export function toTree(grown: GrownTree, features: readonly FeatureBins[], leafValue: Float64Array, gainUnit: number) {
  const count = grown.splits.length;
  const tree: Tree = {
    feature: new Int32Array(count),
    threshold: new Float64Array(count),
    flags: new Uint8Array(count),
    categories: new Map(),
    left: new Int32Array(count),
    right: new Int32Array(count),
    gain: new Float64Array(count),
    leafValue,
    leafCover: new Float64Array(grown.leaves.map((leaf) => leaf.rowCount)),
  };
  // For each leaf index, the root of the subtree that the splits after `node` made of that leaf.
  const subtrees = grown.leaves.map((_, leaf) => ~leaf);
  for (let node = count - 1; node >= 0; node--) {
    const { leaf, newLeaf, movesLeft, feature, firstBin, lastBin, leftCategories, gain } = grown.splits[node];
    const { edges, categories } = features[feature];
    tree.feature[node] = feature;
    tree.gain[node] = gain * gainUnit;
    tree.left[node] = subtrees[movesLeft ? newLeaf : leaf];
    tree.right[node] = subtrees[movesLeft ? leaf : newLeaf];
    subtrees[leaf] = node;
    if (leftCategories ? leftCategories.includes(0) : firstBin === 0) tree.flags[node] = MISSING_GOES_LEFT;
    const codes = leftCategories && Int32Array.from(leftCategories.filter(Boolean), (bin) => categories![bin - 1]);
    if (codes) tree.categories.set(node, [...codes.sort()]);
    else tree.threshold[node] = lastBin > edges.length ? Infinity : edges[lastBin - 1];
  }
  return tree;
}
