// Element-wise operations on grids, and statistics across the stocks of each bucket.
import { aggregateNeighbors, type NeighborLists } from "../../../microstructure/neighbor-aggregates.js";
import { crossMean, crossRank } from "../../../rolling/index.js";
import { type BucketGrid, toRowMatrix, transposeGrid } from "../buckets/grid.js";
import type { Feature } from "./feature-set.js";

/** Applies `aggregateNeighbors` within each bucket. `lists` holds the neighbors of each stock. */
export function aggregateStocks(
  values: BucketGrid,
  lists: NeighborLists,
  neighborCount: number,
  includesSpread = false,
): BucketGrid[] {
  const stockCount = lists.indices.length / lists.k;
  const bucketCount = values.length / stockCount;
  const aggregates = aggregateNeighbors(
    transposeGrid(values, stockCount),
    bucketCount,
    lists,
    neighborCount,
    includesSpread,
  );
  return aggregates.map((grid) => transposeGrid(grid, bucketCount));
}

/** Repeats one value per bucket for every stock. */
export function broadcastToStocks(values: Float64Array, stockCount: number): BucketGrid {
  const grid = new Float32Array(values.length * stockCount);
  values.forEach((value, bucket) => grid.fill(value, bucket * stockCount, (bucket + 1) * stockCount));
  return grid;
}

/** Computes each bucket's mean over its stocks, or `defaultValue` if all are NaN, repeated for every stock. */
export function computeMarketMean(values: BucketGrid, stockCount: number, defaultValue = 0): BucketGrid {
  const means = crossMean(toRowMatrix(values, stockCount)).map((mean) => (Number.isNaN(mean) ? defaultValue : mean));
  return broadcastToStocks(means, stockCount);
}

/** Returns a feature, followed by its market mean if there is more than one stock. */
export function appendMarketMean(name: string, values: BucketGrid, stockCount: number): Feature[] {
  const feature: Feature = [name, values];
  return stockCount > 1 ? [feature, [`market.${name}`, computeMarketMean(values, stockCount)]] : [feature];
}

export function rankInBucket(values: BucketGrid, stockCount: number): BucketGrid {
  return new Float32Array(crossRank(toRowMatrix(values, stockCount)).data);
}

export function fillGaps(values: BucketGrid, getFillValue: (cell: number) => number = () => 0): BucketGrid {
  const out = values.slice();
  for (let cell = 0; cell < out.length; cell++) if (Number.isNaN(out[cell])) out[cell] = getFillValue(cell);
  return out;
}

export function subtractGrids(a: BucketGrid, b: BucketGrid): BucketGrid {
  const out = new Float32Array(a.length);
  for (let cell = 0; cell < out.length; cell++) out[cell] = a[cell] - b[cell];
  return out;
}
