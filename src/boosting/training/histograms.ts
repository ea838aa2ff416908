// The leaves' histograms and the split search. Gradients and hessians are quantized to integers, so that their sums
// do not depend on row order or thread count; all values in this file are in those units.
import * as wasm from "#wasm/boosting";
import { sum } from "../../core/math.js";
import type { BinnedRows } from "./binned.js";
import { type FeatureBins, getBinCount } from "./bins.js";
import type { AppliedSplit, Partition } from "./partition.js";
import type { TrainingWorkspace } from "./workspace.js";

/** A leaf of the tree that is being grown. */
export interface Leaf {
  index: number;
  depth: number;
  isSplittable: boolean;
  /** Bounds on the leaf's value from monotone constraints. */
  lower: number;
  upper: number;
  gradient: number;
  hessian: number;
  rowCount: number;
  /** The best split, if any has a gain, and for a categorical feature the bins that go left. */
  split?: wasm.BestSplit;
  leftCategories?: Uint16Array;
}

export type Regularization = Pick<wasm.SplitSearch, "l1" | "l2" | "minHessian" | "minMeanHessians" | "minRows">;

/** Jobs below these sizes, in histogram updates and in bins, run on one thread. */
const MIN_PARALLEL_UPDATES = 20_000;
const MIN_PARALLEL_BINS = 2000;

/** The bits of a bin's second word that hold the hessian. The remaining bits hold the row count. */
export function getHessianBits(rowCount: number): number {
  return Math.min(51, 32 + Math.clz32(rowCount));
}

/** The size of one leaf's histogram in bins, rounded up to whole cache lines. */
export function getHistogramSize(features: readonly FeatureBins[]): number {
  return Math.ceil(sum(features.map(getBinCount)) / 4) * 4;
}

export class Histograms {
  private readonly histogramBytes: number;
  private readonly histograms: number;
  private readonly builder: number;
  private readonly search: number;
  private readonly searchPartCount: number;
  private readonly searchFeatures: wasm.SearchFeature[];
  /** Two BestSplit structs for each part of a search. */
  private readonly bestSplits: number;
  private featureCount = 0;

  /** @param keepsAllLeaves Whether unsplittable leaves need histograms too, as they do for `updateRoot`. */
  constructor(
    private readonly workspace: TrainingWorkspace,
    private readonly binned: BinnedRows,
    private readonly partition: Partition,
    readonly monotoneConstraints: Int8Array,
    private readonly keepsAllLeaves: boolean,
  ) {
    const { features, isWide, matrix } = binned;
    let end = 0;
    this.searchFeatures = features.map((feature, index) => {
      const offset = end;
      end += getBinCount(feature) * wasm.BIN_BYTES;
      const kind = feature.categories ? wasm.CATEGORICAL : monotoneConstraints[index];
      return { index, binCount: getBinCount(feature), offset, kind };
    });
    const size = getHistogramSize(features);
    this.histogramBytes = size * wasm.BIN_BYTES;
    this.histograms = workspace.allocate(partition.maxLeaves * this.histogramBytes);
    this.searchPartCount = size < MIN_PARALLEL_BINS ? 1 : Math.min(workspace.threads, features.length);
    const allocateSplit = () => ({ leftBins: workspace.allocate(2 * wasm.MAX_BINS) });
    const bestSplits = Array.from({ length: 2 * this.searchPartCount }, allocateSplit);
    this.bestSplits = workspace.copyInStructs(wasm.BestSplitLayout, bestSplits);
    const sumsBytes = workspace.kernels.getHistogramScratchBytes(features.length, isWide);
    const sums = workspace.allocateZeroed(partition.stripeCount * sumsBytes);
    const shared = { hessianBits: getHessianBits(matrix.rows), isWide, sums, sumsBytes, splits: this.bestSplits };
    const scratch = workspace.allocate(this.searchPartCount * wasm.SEARCH_SCRATCH_BYTES);
    this.builder = workspace.copyInStruct(wasm.HistogramBuilderLayout, { ...binned, ...shared });
    this.search = workspace.copyInStruct(wasm.SplitSearchLayout, { ...shared, scratch });
  }

  /** Restricts the search to the ascending `featureIndices`, until the workspace's current scope ends. */
  selectFeatures(featureIndices: readonly number[]): void {
    const { workspace } = this;
    const selected = featureIndices.map((j) => this.searchFeatures[j]);
    const passList = planPasses(featureIndices);
    const passes = workspace.copyInStructs(wasm.FeaturePassLayout, passList);
    const features = workspace.copyInStructs(wasm.SearchFeatureLayout, selected);
    this.featureCount = selected.length;
    workspace.writeStruct(wasm.HistogramBuilderLayout, this.builder, { passes, passCount: passList.length });
    workspace.writeStruct(wasm.SplitSearchLayout, this.search, { features, featureCount: selected.length });
  }

  /** Returns leaf 0 with its sums and best split. If `isBuilt`, `updateRoot` has already computed its histogram. */
  searchRoot(gradients: Partial<wasm.HistogramBuilder>, regularization: Regularization, isBuilt: boolean): Leaf {
    const { workspace, builder, partition } = this;
    workspace.writeStruct(wasm.HistogramBuilderLayout, builder, gradients);
    workspace.writeStruct(wasm.SplitSearchLayout, this.search, regularization);
    if (!isBuilt) workspace.runParallel("buildRootHistogram", partition.stripeCount, builder, partition.address);
    const root = { index: 0, depth: 0, isSplittable: true, lower: -Infinity, upper: Infinity } as Leaf;
    this.searchLeaves(isBuilt ? 0 : partition.stripeCount, root);
    const { gradient, hessian, rowCount } = workspace.readStruct(wasm.readBestSplit, this.bestSplits);
    return { ...root, gradient, hessian, rowCount };
  }

  /** Moves the rows of `small` out of `large`, then computes both leaves' histograms and best splits. */
  applySplit(split: AppliedSplit, small: Leaf, large: Leaf): void {
    const { workspace, builder, partition } = this;
    if (!(small.isSplittable || large.isSplittable || this.keepsAllLeaves)) return partition.applySplit(split);
    const updateCount = small.rowCount * this.featureCount + large.rowCount / 8;
    const parts = updateCount < MIN_PARALLEL_UPDATES ? 1 : partition.stripeCount;
    const address = partition.writeSplit(split);
    workspace.runParallel("splitAndBuildHistogram", parts, parts, builder, partition.address, address);
    this.searchLeaves(parts, small, large);
  }

  /** Computes the next root's histogram from the leaves'. `steps` is the address of each leaf's f64 step. */
  updateRoot(leafCount: number, steps: number): void {
    const { workspace, searchPartCount: parts, histograms, histogramBytes } = this;
    const hessianBits = getHessianBits(this.binned.matrix.rows);
    workspace.runParallel(
      "updateRootHistogram",
      parts,
      parts,
      histograms,
      histogramBytes,
      leafCount,
      steps,
      hessianBits,
    );
  }

  private searchLeaves(builderCount: number, small: Leaf, large?: Leaf): void {
    const { workspace, bestSplits, histogramBytes, histograms } = this;
    const parts = Math.min(this.searchPartCount, this.featureCount);
    const largeSplits = bestSplits + wasm.BestSplitLayout.size;
    workspace.kernels.resetBestSplits(bestSplits, parts, small.isSplittable, small.lower, small.upper);
    if (large) workspace.kernels.resetBestSplits(largeSplits, parts, large.isSplittable, large.lower, large.upper);
    const smallHistogram = histograms + small.index * histogramBytes;
    const largeHistogram = large ? histograms + large.index * histogramBytes : 0;
    workspace.runParallel("searchSplits", parts, parts, this.search, builderCount, smallHistogram, largeHistogram);
    this.readBestSplit(small, bestSplits, parts);
    if (large) this.readBestSplit(large, largeSplits, parts);
  }

  /** Sets `leaf.split` to the best of the parts' splits. A tie goes to the lower part, and so the lower feature. */
  private readBestSplit(leaf: Leaf, address: number, partCount: number): void {
    for (let part = 0; part < partCount; part++) {
      const split = this.workspace.readStruct(wasm.readBestSplit, address + 2 * part * wasm.BestSplitLayout.size);
      if (split.feature >= 0 && (!leaf.split || split.gain > leaf.split.gain)) leaf.split = split;
    }
    if (!leaf.split || !this.binned.features[leaf.split.feature].categories) return;
    leaf.leftCategories = this.workspace.copyOut(Uint16Array, leaf.split.leftBins, leaf.split.lastBin + 1);
  }
}

/** Divides each run of consecutive `featureIndices` into passes of nearly equal width. */
function planPasses(featureIndices: readonly number[]): wasm.FeaturePass[] {
  const passes = [];
  for (let start = 0, end = 1; start < featureIndices.length; end++) {
    if (featureIndices[end] === featureIndices[end - 1] + 1) continue;
    for (let remaining = Math.ceil((end - start) / wasm.MAX_PASS_WIDTH); remaining > 0; remaining--) {
      const width = Math.ceil((end - start) / remaining);
      passes.push({ firstFeature: featureIndices[start], width });
      start += width;
    }
  }
  return passes;
}
