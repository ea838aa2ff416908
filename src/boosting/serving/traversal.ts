// Compiles a forest for assembly/forest/traversal.ts.
import * as wasm from "#wasm/forest";
import { QuantwasmError } from "../../core/errors.js";
import { lowerBound, sum } from "../../core/math.js";
import { type Forest, sumSubtrees, type Tree } from "../forest.js";
import { getSplitConditions, mergeThresholds, type SplitCondition } from "../split-condition.js";
import type { CompiledForest, ForestWorkspace } from "./model-cache.js";

/** The records of one block of rows should fit in the cache. */
const BLOCK_BYTES = 2 ** 18;
const MAX_SIDE_BITS_BYTES = 2 ** 28;

/** A split that a single comparison cannot decide, and the address of its node. */
type BinnedSplit = SplitCondition & { address: number };

export function compileTraversalModel({ features, base, trees }: Forest, workspace: ForestWorkspace): CompiledForest {
  // Byte offsets of the sections of a row's record.
  const highKeys = 16 * Math.ceil(features / 2);
  const leaves = 2 * highKeys + 8;
  const bins = leaves + 8 * Math.ceil(trees.length / 2);
  const binnedSplits: BinnedSplit[] = [];
  const roots = Uint32Array.from(trees, (tree) => compileTree(workspace, tree, highKeys, binnedSplits));
  const lookupList = compileLookups(workspace, binnedSplits, bins);
  const lookups = workspace.copyInStructs(wasm.BinLookupLayout, lookupList);
  const recordBytes = bins + 8 * lookupList.length + 8;
  const record = { featureCount: features, highKeys, leaves, recordBytes, lookups };
  const address = workspace.copyInStruct(wasm.TraversalModelLayout, {
    ...record,
    lookupsEnd: lookups + wasm.BinLookupLayout.size * lookupList.length,
    roots: workspace.copyIn(roots),
    treeCount: trees.length,
    outputCount: base.length,
    base: workspace.copyIn(base),
    steps: Math.round(sum(trees.map(computeMeanDepth)) / trees.length),
  });
  const blockRows = Math.min(wasm.MAX_TRAVERSAL_ROWS, Math.ceil(BLOCK_BYTES / recordBytes));
  return { address, blockRows, scratchBytes: wasm.TRAVERSAL_SCRATCH_BYTES, rowBytes: recordBytes };
}

/** Writes the nodes in breadth-first order and returns the root's address. Appends to `binnedSplits`. */
function compileTree(workspace: ForestWorkspace, tree: Tree, highKeys: number, binnedSplits: BinnedSplit[]): number {
  const conditions = getSplitConditions(tree);
  const nodeBytes = wasm.NodeLayout.size;
  // The root is at an odd index, so that no pair of siblings straddles a cache line.
  const root = workspace.allocate(nodeBytes * (2 * conditions.length + 2)) + nodeBytes;
  const queue = [conditions.length ? 0 : ~0];
  for (let i = 0, address = root; i < queue.length; i++, address += nodeBytes) {
    const condition = queue[i] < 0 ? undefined : conditions[queue[i]];
    workspace.writeStruct(wasm.NodeLayout, address, {
      // Adding 0 converts -0 to 0.
      threshold: condition ? condition.thresholds[0] + 0 : tree.leafValue[~queue[i]],
      input: condition ? condition.missingSide * highKeys + 8 * condition.feature : 2 * highKeys,
      firstChild: condition ? root + nodeBytes * queue.length : address,
    });
    if (condition) queue.push(...condition.children);
    if (condition && condition.thresholds.length !== 1) binnedSplits.push({ ...condition, address });
  }
  workspace.kernels.encodeThresholds(root, queue.length);
  return root;
}

/** The cover-weighted mean leaf depth. If all covers are 0, the leaves have equal weight. */
function computeMeanDepth(tree: Tree): number {
  const weights = tree.leafCover.map((cover) => Math.min(cover, 1e30) + 1e-30);
  const covers = sumSubtrees(tree, weights);
  return covers.length ? sum(covers) / covers[0] : 0;
}

/** Converts the nodes of `splits` to BinnedNodes, and returns a lookup for each of their features. */
function compileLookups(workspace: ForestWorkspace, splits: BinnedSplit[], bins: number): wasm.BinLookup[] {
  let totalBytes = 0;
  const byFeature = Map.groupBy(splits, ({ feature }) => feature);
  return Array.from(byFeature, ([feature, group], k) => {
    const merged = mergeThresholds(group);
    const wordCount = Math.ceil((merged.length + 2) / 32);
    if ((totalBytes += 4 * wordCount * group.length) > MAX_SIDE_BITS_BYTES) {
      const message = `The model's categorical splits need more than ${MAX_SIDE_BITS_BYTES / 2 ** 20} MiB.`;
      throw new QuantwasmError("LIMIT_EXCEEDED", message, { limit: MAX_SIDE_BITS_BYTES });
    }
    const bin = bins + 8 * k;
    const thresholds = workspace.copyIn(merged);
    let sideBits = workspace.allocateZeroed(4 * wordCount * group.length);
    for (const split of group) {
      writeSideBits(split, merged, workspace.createView(Uint32Array, sideBits, wordCount));
      const node = { sideBits, marker: wasm.BINNED_NODE_MARKER, input: bin };
      workspace.writeStruct(wasm.BinnedNodeLayout, split.address, node);
      sideBits += 4 * wordCount;
    }
    return { value: 8 * feature, thresholds, thresholdsEnd: thresholds + merged.byteLength, bin };
  });
}

/** Sets the bit of each bin of `merged` that goes to the second child. NaN's bin is the last. */
function writeSideBits({ thresholds, missingSide }: SplitCondition, merged: Float64Array, bits: Uint32Array): void {
  const transitions = thresholds.map((threshold) => lowerBound(merged, threshold) + 1);
  if (thresholds.length % 2 !== missingSide) transitions.push(merged.length + 1);
  for (const bin of transitions) bits[bin >> 5] ^= -1 << bin;
  for (let i = 1; i < bits.length; i++) bits[i] ^= bits[i - 1] >> 31;
}
