// Finds the best split of each new leaf, one feature at a time while that feature's bins are in cache.
import { assertInBounds } from "../common/assert";
import { keepInRegister } from "../common/register";
import { searchCategories } from "./categories";
import { BIN_BYTES } from "./histogram-bin";
import { BLOCK_BYTES, getFeatureBytes } from "./histogram";
import { scanThresholds } from "./scan";
import {
  CATEGORICAL,
  SearchFeature,
  storeTotals,
  getRowCount,
  SplitSearch,
  SEARCH_SCRATCH_BYTES,
  BestSplit,
} from "./search";
import { getPartStart } from "./sizes";

/**
 * For one part of the features: merges the scratch sums of `builderCount` builders into the histogram at `small`,
 * subtracts that from the parent's at `large` (histogram subtraction), and searches both. For a root `large` is 0, and
 * `builderCount` is 0 if its histogram is already complete.
 */
export function searchSplits(
  part: usize,
  _thread: usize,
  partCount: usize,
  address: usize,
  builderCount: usize,
  small: usize,
  large: usize,
): void {
  const search = changetype<SplitSearch>(address);
  const scratch = search.scratch + part * SEARCH_SCRATCH_BYTES;
  const splits = search.splits + 2 * part * offsetof<BestSplit>();
  for (
    let i = getPartStart(search.featureCount, part, partCount);
    i < getPartStart(search.featureCount, part + 1, partCount);
    i++
  ) {
    const feature = changetype<SearchFeature>(search.features + i * offsetof<SearchFeature>());
    const sums = search.sums + BLOCK_BYTES + feature.index * getFeatureBytes(search.isWide);
    const bytes = feature.binCount * BIN_BYTES;
    assertInBounds(small + feature.offset, bytes);
    for (let other: usize = 1; other < builderCount; other++) mergeSums(sums, sums + other * search.sumsBytes, bytes);
    if (builderCount)
      storeCumulativeSums(sums, bytes, small + feature.offset, large ? large + feature.offset : scratch);
    searchFeature(search, feature, small + feature.offset, changetype<BestSplit>(splits), scratch);
    if (large)
      searchFeature(
        search,
        feature,
        large + feature.offset,
        changetype<BestSplit>(splits + offsetof<BestSplit>()),
        scratch,
      );
  }
}

function mergeSums(sums: usize, others: usize, bytes: usize): void {
  for (const end = sums + bytes; sums < end; sums += BIN_BYTES, others += BIN_BYTES) {
    v128.store(sums, i64x2.add(v128.load(sums), v128.load(others)));
    v128.store(others, i64x2.splat(0));
  }
}

function storeCumulativeSums(sums: usize, bytes: usize, small: usize, large: usize): void {
  const zero = keepInRegister(i64x2.splat(0), small);
  let total = zero;
  for (const end = sums + bytes; sums < end; sums += BIN_BYTES, small += BIN_BYTES, large += BIN_BYTES) {
    total = i64x2.add(total, v128.load(sums));
    v128.store(sums, zero);
    v128.store(small, total);
    v128.store(large, i64x2.sub(v128.load(large), total));
  }
}

function searchFeature(
  search: SplitSearch,
  feature: SearchFeature,
  histogram: usize,
  best: BestSplit,
  scratch: usize,
): void {
  const last = feature.binCount - 1;
  const totalBin = histogram + last * BIN_BYTES;
  if (best.feature < 0) storeTotals(search, best, v128.load(totalBin));
  if (best.gain == Infinity) return;
  if (feature.kind == CATEGORICAL) return searchCategories(search, feature, histogram, best, scratch);
  const missing = v128.load(histogram);
  if (scanThresholds(search, feature, histogram, 1, last, true, totalBin, best, scratch)) {
    // If the leaf has no missing values, they are assigned to the larger child.
    best.firstBin = getRowCount(search, missing) == 0 && 2 * best.leftRowCount > best.rowCount ? 0 : 1;
  }
  if (getRowCount(search, missing) == 0) return;
  if (scanThresholds(search, feature, histogram, 1, last, false, totalBin, best, scratch)) best.firstBin = 0;
}
