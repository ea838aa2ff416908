// In LightGBM, NaN always goes right at a categorical split. In a Tree it can also go left.
import { MISSING_GOES_LEFT, type Tree } from "../forest.js";

/** A node of the rewritten tree. */
interface RewrittenNode {
  /** The node of the original tree. */
  node: number;
  /** For each feature that an ancestor tests for NaN, whether the value is NaN. */
  isMissing: ReadonlyMap<number, boolean>;
  /** Whether it duplicates another node. A duplicate has zero gain and cover. */
  isCopy: boolean;
}

/**
 * Returns a tree with the same predictions in which no categorical split sends NaN left. Each such split is preceded
 * by a test for NaN, whose right branch is a copy of the subtree that NaN reached. Undefined if over `maxSplits`.
 */
export function insertMissingSplits(tree: Tree, maxSplits: number): Tree | undefined {
  const sendsNaNLeft = (split: number) => (tree.flags[split] & MISSING_GOES_LEFT) !== 0;
  if (![...tree.categories.keys()].some(sendsNaNLeft)) return tree;
  const splits: RewrittenNode[] = [];
  const leaves: RewrittenNode[] = [];
  const addNode = (node: number, isMissing: RewrittenNode["isMissing"], isCopy: boolean) => {
    while (node >= 0 && isMissing.get(tree.feature[node])) node = (sendsNaNLeft(node) ? tree.left : tree.right)[node];
    return node < 0 ? ~(leaves.push({ node, isMissing, isCopy }) - 1) : splits.push({ node, isMissing, isCopy }) - 1;
  };
  const isNaNTest = ({ node, isMissing }: RewrittenNode) =>
    tree.categories.has(node) && sendsNaNLeft(node) && !isMissing.has(tree.feature[node]);
  const categories: Tree["categories"] = new Map();
  const left: number[] = [];
  const right: number[] = [];
  addNode(0, new Map(), false);
  for (const [i, split] of splits.entries()) {
    if (i >= maxSplits) return undefined;
    const { node, isMissing, isCopy } = split;
    if (isNaNTest(split)) {
      left[i] = addNode(node, new Map(isMissing).set(tree.feature[node], false), isCopy);
      right[i] = addNode(node, new Map(isMissing).set(tree.feature[node], true), true);
    } else {
      left[i] = addNode(tree.left[node], isMissing, isCopy);
      right[i] = addNode(tree.right[node], isMissing, isCopy);
      if (tree.categories.has(node)) categories.set(i, tree.categories.get(node)!);
    }
  }
  return {
    feature: Int32Array.from(splits, ({ node }) => tree.feature[node]),
    threshold: Float64Array.from(splits, (split) => (isNaNTest(split) ? Infinity : tree.threshold[split.node])),
    flags: Uint8Array.from(splits, ({ node }) => (tree.categories.has(node) ? 0 : tree.flags[node])),
    categories,
    left: new Int32Array(left),
    right: new Int32Array(right),
    gain: Float64Array.from(splits, (split) => (split.isCopy || isNaNTest(split) ? 0 : tree.gain[split.node])),
    leafValue: Float64Array.from(leaves, ({ node }) => tree.leafValue[~node]),
    leafCover: Float64Array.from(leaves, ({ node, isCopy }) => (isCopy ? 0 : tree.leafCover[~node])),
  };
}
