// Structs of the split search. Gradients and hessians are in the histogram's integer units.
import { getHessianMask } from "./histogram-bin";
import { MAX_BINS } from "./sizes";

/** The `kind` of a categorical feature. For other features, `kind` is the monotone constraint: -1, 0 or 1. */
export const CATEGORICAL: i32 = 2;

export const BIN_CAPACITY: usize = MAX_BINS + 7;
export const SEARCH_SCRATCH_BYTES: usize = BIN_CAPACITY * (8 + 8 + 16);

/**
 * The best split of a leaf among the features searched so far, and the leaf's totals. `feature` is -1 if there is
 * none.
 */
@unmanaged
export class BestSplit {
  gain: f64;
  feature: f64;
  firstBin: f64;
  lastBin: f64;
  leftGradient: f64;
  leftHessian: f64;
  leftRowCount: f64;
  gradient: f64;
  hessian: f64;
  rowCount: f64;
  /** Bounds on the leaf's value from monotone constraints. */
  lower: f64;
  upper: f64;
  /** For a categorical split, the `lastBin + 1` u16 bins that go left. Has space for MAX_BINS. */
  leftBins: usize;
  /** Pads the struct to two cache lines, so that threads do not write to the same line. */
  padding: v128;
}


@unmanaged
export class SearchFeature {
  index: usize;
  binCount: usize;
  /** Byte offset of the feature's bins in a leaf's histogram. */
  offset: usize;
  kind: i32;
}


@unmanaged
export class SplitSearch {
  l1: f64;
  l2: f64;
  minHessian: f64;
  /** A child's hessian must also reach this multiple of its parent's mean hessian per row. */
  minMeanHessians: f64;
  minRows: i64;
  hessianBits: usize;
  features: usize;
  featureCount: usize;
  isWide: bool;
  sums: usize;
  sumsBytes: usize;
  scratch: usize;
  /** Two BestSplits per part: the small child's, then the large child's. */
  splits: usize;
}

/** Resets a leaf's BestSplit in each of `partCount` parts. The search skips a leaf unless `isSplittable`. */
export function resetBestSplits(splits: usize, partCount: usize, isSplittable: bool, lower: f64, upper: f64): void {
  for (let i: usize = 0; i < partCount; i++) {
    const split = changetype<BestSplit>(splits + 2 * i * offsetof<BestSplit>());
    split.gain = isSplittable ? 0 : Infinity;
    split.feature = -1;
    split.lower = lower;
    split.upper = upper;
  }
}


@inline
export function getGradient(sums: v128): f64 {
  return <f64>i64x2.extract_lane(sums, 0);
}


@inline
export function getHessian(search: SplitSearch, sums: v128): f64 {
  return <f64>(i64x2.extract_lane(sums, 1) & getHessianMask(search.hessianBits));
}


@inline
export function getRowCount(search: SplitSearch, sums: v128): f64 {
  return <f64>(i64x2.extract_lane(sums, 1) >>> search.hessianBits);
}


@inline
export function storeTotals(search: SplitSearch, split: BestSplit, total: v128): void {
  split.gradient = getGradient(total);
  split.hessian = getHessian(search, total);
  split.rowCount = getRowCount(search, total);
}
