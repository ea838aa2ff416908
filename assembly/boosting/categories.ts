// Split search on a categorical feature.
import { BIN_BYTES } from "./histogram-bin";
import { scanThresholds } from "./scan";
import { BIN_CAPACITY, SearchFeature, getGradient, getHessian, getRowCount, SplitSearch, BestSplit } from "./search";

/**
 * Smoothing: each category is ranked as if it had this many extra rows of zero gradient. Categories with fewer rows
 * than this (or than `minRows`) are not ranked.
 */
const CATEGORY_PRIOR_ROWS: f64 = 10;


@inline
function loadBinSums(histogram: usize, bin: usize): v128 {
  const sums = v128.load(histogram + bin * BIN_BYTES);
  return bin ? i64x2.sub(sums, v128.load(histogram + (bin - 1) * BIN_BYTES)) : sums;
}

/**
 * Sorts the categories by mean gradient and evaluates each prefix and suffix as the left child. Unranked categories
 * always go right, as does the last bin, which holds all infrequent categories.
 */
export function searchCategories(
  search: SplitSearch,
  feature: SearchFeature,
  histogram: usize,
  best: BestSplit,
  scratch: usize,
): void {
  const ranking = scratch + BIN_CAPACITY * 8;
  const ranked = ranking + BIN_CAPACITY * 8;
  const totalBin = histogram + (feature.binCount - 1) * BIN_BYTES;
  const total = v128.load(totalBin);
  const prior = (CATEGORY_PRIOR_ROWS * getHessian(search, total)) / getRowCount(search, total) + search.l2;
  const minRows = min(CATEGORY_PRIOR_ROWS, <f64>search.minRows);
  let count: usize = 0;
  for (let bin: usize = 0; bin < feature.binCount - 1; bin++) {
    const sums = loadBinSums(histogram, bin);
    if (getRowCount(search, sums) < minRows) continue;
    const key = <f32>(getGradient(sums) / (getHessian(search, sums) + prior));
    let at = ranking + (count++ << 3);
    for (; at > ranking && load<f32>(at - 8) > key; at -= 8) store<u64>(at, load<u64>(at - 8));
    store<f32>(at, key);
    store<usize>(at, bin, 4);
  }
  if (count == 0) return;
  for (let step: i32 = 8; step >= -8; step -= 16) {
    const first = step > 0 ? ranking : ranking + ((count - 1) << 3);
    let sum = i64x2.splat(0);
    for (let i: usize = 0; i < count; i++) {
      sum = i64x2.add(sum, loadBinSums(histogram, load<usize>(first + i * step, 4)));
      v128.store(ranked + i * BIN_BYTES, sum);
    }
    if (!scanThresholds(search, feature, ranked, 0, (count - 1) >> 1, false, totalBin, best, scratch)) continue;
    for (let i: usize = 0; i <= <usize>best.lastBin; i++) {
      store<u16>(best.leftBins + (i << 1), load<usize>(first + i * step, 4));
    }
  }
}
