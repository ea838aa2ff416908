// Price levels, by which buckets that are close in time are found.
import { type Buckets, computeStockMeans, getMainMeasure, type BucketGrid, listSources } from "../buckets/grid.js";
import { fillGaps } from "./cross-section.js";

/** The tick size that rescaled prices are assumed to have had. */
const ORIGINAL_TICK = 0.01;
/** Prices count as rescaled if at least `fraction` of the buckets' means are within `tolerance` of 1. */
const RESCALED = { tolerance: 0.2, fraction: 0.99 };

export function readMeanPrice({ layout, readMeasure }: Buckets): BucketGrid {
  return readMeasure(getMainMeasure(layout, listSources(layout)[0] === "book" ? "wap1.mean.0" : "price.mean.0"));
}

/** Whether each bucket's prices were divided by its first, as Optiver's were. */
export function isRescaled(buckets: Buckets): boolean {
  const prices = readMeanPrice(buckets).filter((price) => price > 0);
  const nearOneCount = prices.filter((price) => Math.abs(price - 1) < RESCALED.tolerance).length;
  return !buckets.layout.timed && nearOneCount >= RESCALED.fraction * prices.length;
}

export function readOriginalPrice(buckets: Buckets, rescaled: boolean): BucketGrid {
  if (!rescaled) return readMeanPrice(buckets);
  return buckets.readMeasure(getMainMeasure(buckets.layout, "tick")).map((tick) => ORIGINAL_TICK / tick);
}

/** Replaces NaN with the stock's mean, or with 0 for a stock that has no value. */
export function fillByStock(grid: BucketGrid, stockCount: number): BucketGrid {
  const means = computeStockMeans(grid, stockCount);
  return fillGaps(grid, (cell) => means[cell % stockCount] || 0);
}

/** Fills gaps and applies min-max scaling to each column. A constant column becomes 0. */
export function scaleColumns(grid: BucketGrid, cols: number): BucketGrid {
  const values = fillByStock(grid, cols);
  const min = new Float64Array(cols).fill(Infinity);
  const max = new Float64Array(cols).fill(-Infinity);
  values.forEach((value, cell) => {
    min[cell % cols] = Math.min(min[cell % cols], value);
    max[cell % cols] = Math.max(max[cell % cols], value);
  });
  return values.map((value, cell) => (value - min[cell % cols]) / (max[cell % cols] - min[cell % cols]) || 0);
}
