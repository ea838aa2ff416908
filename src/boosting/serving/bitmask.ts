// Compiles a forest for assembly/forest/bitmask.ts.
import * as wasm from "#wasm/forest";
import { lowerBound } from "../../core/math.js";
import { type Forest, sumSubtrees, type Tree } from "../forest.js";
import { getSplitConditions, mergeThresholds, type SplitCondition } from "../split-condition.js";
import type { CompiledForest, ForestWorkspace } from "./model-cache.js";

/** Leaf indices have 16 bits. */
const MAX_LEAVES = 2 ** 16;
const CELLS_PER_THRESHOLD = 32;
/** Up to this many thresholds are compared by 16-bit keys, unless any three span fewer than MIN_KEY_SPAN keys. */
const MAX_KEYED_THRESHOLDS = 32;
const MIN_KEY_SPAN = 8;
const MAX_THRESHOLD_KEY = 32_000;
/** Thresholds more than 2^MAX_OCTAVES widths of the densest interval from the centre share the outermost cells. */
const MAX_OCTAVES = 12;
/** The cost of one split for a block of rows, in traversal steps. */
const SPLIT_COST = 3;
const MANTISSA_BITS = 23;

/** The row count from which bitmask prediction, which evaluates every split once per block, beats traversal. */
export function computeBreakEvenRows({ trees }: Forest): number {
  let leafCount = 0;
  let stepCount = 1;
  for (const { leafValue } of trees) {
    if (leafValue.length > MAX_LEAVES) return Infinity;
    leafCount += leafValue.length;
    stepCount += 33 - Math.clz32(leafValue.length);
  }
  const rowCount = (SPLIT_COST * leafCount) / stepCount;
  return rowCount > wasm.BLOCK_ROWS ? Infinity : rowCount;
}

export function compileBitmaskModel({ base, trees }: Forest, workspace: ForestWorkspace): CompiledForest {
  const conditions = trees.map(getSplitConditions);
  const maskIndices = new Map<SplitCondition, number>();
  const maxLeaves = trees.reduce((max, tree) => Math.max(max, tree.leafValue.length), 0);
  let maskCount = maxLeaves + 1;
  let conditionCount = 0;
  const byFeature = [...Map.groupBy(conditions.flat(), ({ feature }) => feature)].sort(([a], [b]) => a - b);
  const columns = byFeature.map(([feature, group]) => {
    const thresholds = mergeThresholds(group);
    const terms: wasm.Term[] = [];
    const indexByKey = new Map<number | string, number>();
    // Sorted by term count, so that the kernel's loop over the terms is predictable.
    for (const condition of group.sort((a, b) => a.thresholds.length - b.thresholds.length)) {
      const masks = getMaskOffsets(condition, thresholds);
      const key = masks.length === 2 ? (masks[0] * (thresholds.length + 3) + masks[1]) / wasm.MASK_BYTES : masks.join();
      if (!indexByKey.has(key)) {
        indexByKey.set(key, conditionCount++);
        for (let i = 0; i < masks.length; i += 2) {
          terms.push({ first: masks[i], second: masks[i + 1], endsRun: Number(i + 2 === masks.length) });
        }
      }
      maskIndices.set(condition, indexByKey.get(key)!);
    }
    maskCount = Math.max(maskCount, thresholds.length + 3);
    return compileColumn(workspace, feature, thresholds, terms);
  });
  const treeOrder = [...trees.keys()].sort((a, b) => (a % base.length) - (b % base.length));
  const compiledTrees = treeOrder.map((t) => compileTree(workspace, trees[t], conditions[t], maskIndices));
  const address = workspace.copyInStruct(wasm.BitmaskModelLayout, {
    columns: workspace.copyInStructs(wasm.ColumnLayout, columns),
    columnCount: columns.length,
    trees: workspace.copyInStructs(wasm.BitmaskTreeLayout, compiledTrees),
    roundCount: trees.length / base.length,
    outputCount: base.length,
    base: workspace.copyIn(base),
    isWide: maxLeaves > 256,
    maskCount,
  });
  const scratchBytes = wasm.BITMASK_SCRATCH_BYTES + wasm.MASK_BYTES * (maskCount + conditionCount);
  workspace.runInScope(() => workspace.kernels.buildColumnIndexes(address, workspace.allocate(4 * maskCount)));
  return { address, blockRows: wasm.BLOCK_ROWS, scratchBytes, rowBytes: 0 };
}

/** Byte offsets of the column's bin masks whose XOR is `condition`, padded to pairs with the empty mask. */
function getMaskOffsets(condition: SplitCondition, thresholds: Float64Array): number[] {
  const bins = condition.thresholds.map((threshold) => lowerBound(thresholds, threshold) + 1);
  if (condition.missingSide) bins.push(thresholds.length + 1);
  while (bins.length % 2 || !bins.length) bins.push(thresholds.length + 2);
  return bins.map((bin) => wasm.MASK_BYTES * bin);
}

function compileColumn(workspace: ForestWorkspace, feature: number, thresholds: Float64Array, termList: wasm.Term[]) {
  const finiteThresholds = thresholds.filter(Number.isFinite);
  const keys = planKeys(finiteThresholds);
  const cells = planCells(finiteThresholds);
  const thresholdCount = thresholds.length;
  const terms = workspace.copyInStructs(wasm.TermLayout, termList);
  const termsEnd = terms + wasm.TermLayout.size * termList.length;
  const slots = keys ? 0 : workspace.allocate(2 * (cells.cellCount + 1));
  const firstThresholds = workspace.allocate(keys ? 2 * (thresholdCount + 8) : cells.cellCount + 4);
  const tables = { thresholds: workspace.copyIn(thresholds), thresholdCount, slots, firstThresholds };
  return { ...cells, ...keys, ...tables, feature, terms, termsEnd };
}

/** Spaces 16-bit keys evenly from the first threshold to the last. Undefined if they are too many or too close. */
function planKeys(thresholds: Float64Array) {
  const halfMin = (thresholds[0] ?? 0) / 2;
  const halfMax = (thresholds.at(-1) ?? 0) / 2;
  const scale = Math.min(MAX_THRESHOLD_KEY / Math.abs(halfMax - halfMin), Number.MAX_VALUE);
  const isTooDense = thresholds.some((value, i) => i > 1 && (value - thresholds[i - 2]) * scale < MIN_KEY_SPAN);
  return thresholds.length > MAX_KEYED_THRESHOLDS || isTooDense ? undefined : { centre: halfMin + halfMax, scale };
}

/** Centres the cells on the densest quarter of `thresholds`, with equally many cells in each octave around it. */
function planCells(thresholds: Float64Array) {
  const quarter = Math.max(2, thresholds.length >> 2);
  let centre = thresholds[0] ?? 0;
  let width = thresholds.length === 2 ? thresholds[1] - centre : Infinity;
  for (let i = quarter; i < thresholds.length; i++) {
    if (!(thresholds[i] - thresholds[i - quarter] < width)) continue;
    width = thresholds[i] - thresholds[i - quarter];
    centre = thresholds[i] - width / 2;
  }
  const scale = 1 / width > 0 && 1 / width < Infinity ? 1 / width : 1;
  const countOctaves = (threshold = centre) =>
    Math.min(32 - Math.clz32(Math.min(1 + Math.abs(threshold - centre) * scale, 2 ** 30)), MAX_OCTAVES);
  const octavesBelow = countOctaves(thresholds[0]);
  const octaves = octavesBelow + countOctaves(thresholds.at(-1));
  const bits = Math.min(32 - Math.clz32(2 + (CELLS_PER_THRESHOLD * thresholds.length) / octaves), MANTISSA_BITS);
  const cellShift = MANTISSA_BITS - bits;
  return { centre, scale, cellCount: octaves << bits, centreCell: octavesBelow << bits, cellShift };
}

/** Numbers the leaves left to right. Splits are in breadth-first order, so consecutive ones are rarely dependent. */
function compileTree(
  workspace: ForestWorkspace,
  tree: Tree,
  conditions: SplitCondition[],
  maskIndices: Map<SplitCondition, number>,
): wasm.BitmaskTree {
  const leafCount = conditions.length + 1;
  const leafCounts = sumSubtrees(tree, new Uint8Array(leafCount).fill(1));
  const getMaskBytes = (node: number) => wasm.MASK_BYTES * (node < 0 ? 1 : leafCounts[node]);
  const values = new Float64Array(leafCount);
  const splits: wasm.BitmaskSplit[] = [];
  const queue = [{ node: conditions.length ? 0 : ~0, firstBoundary: 0 }];
  for (const { node, firstBoundary } of queue) {
    if (node < 0) {
      values[firstBoundary / wasm.MASK_BYTES] = tree.leafValue[~node];
      continue;
    }
    const { children } = conditions[node];
    const condition = wasm.MASK_BYTES * maskIndices.get(conditions[node])!;
    const boundary = firstBoundary + getMaskBytes(children[0]);
    splits.push({ condition, firstBoundary, lastBoundary: firstBoundary + getMaskBytes(node), boundary });
    queue.push({ node: children[0], firstBoundary }, { node: children[1], firstBoundary: boundary });
  }
  const address = workspace.copyInStructs(wasm.BitmaskSplitLayout, splits);
  return { splits: address, leafCount, values: workspace.copyIn(values) };
}
