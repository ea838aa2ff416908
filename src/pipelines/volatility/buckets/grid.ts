// Measured buckets, and the bucket-by-stock matrices that features are computed from.
import { checkLimit } from "../../../core/limits.js";
import { lowerBound } from "../../../core/math.js";
import { concatenate, gather } from "../../../data/column.js";
import { getAssetKey } from "../../../data/panel.js";
import type { Calendar } from "../../../data/quality/index.js";
import { formatTime } from "../../../data/time.js";
import type { Measures } from "../../../microstructure/measures.js";
import { listMeasureNames, type MarketDataKind, SOURCES } from "../../../microstructure/sources.js";
import { crossMean } from "../../../rolling/index.js";

/** The maximum of buckets times stocks. */
export const MAX_CELLS = 10_000_000;

/** The kind of input that a model takes. */
export interface Layout {
  /** The bucket length in seconds. */
  bucket: number;
  /** Whether rows have timestamps, rather than a `time_id` and `seconds_in_bucket`. */
  timed: boolean;
  /** The columns that are read, such as `trades.size`. */
  fields: string[];
  /** The bar length in milliseconds, or 0 without bars. */
  interval: number;
}

export interface StockMeasures extends Measures {
  source: MarketDataKind;
  stock: string;
}

/** A value for each bucket and stock, at the cell `bucket * stockCount + stock`. A missing value is NaN. */
export type BucketGrid = Float32Array;

export interface Buckets {
  layout: Layout;
  stocks: string[];
  /** Ascending: each `time_id`, or each bucket's start in milliseconds. */
  ids: Float64Array;
  /** The seconds from each bucket's start to its last row. */
  lastSeconds: Float64Array;
  /** The calendar of the bars, if there are any. */
  calendar?: Calendar;
  /** 1 for each cell that has a row in any source. */
  present: Uint8Array;
  notes: string[];
  /** Returns a new grid of one of `listMeasureNames`. */
  readMeasure: (name: string) => BucketGrid;
}

/** Aligns measures by bucket and by `stocks`. Those of other stocks are dropped. */
export function createBuckets(
  layout: Layout,
  stocks: string[],
  measures: readonly StockMeasures[],
  notes: string[] = [],
): Buckets {
  const findStock = createStockFinder(stocks);
  const parts = measures.filter(({ stock }) => findStock(stock) >= 0);
  const ids = sortIds(parts).filter((id, k, all) => id !== all[k - 1]);
  const lastSeconds = new Float64Array(ids.length);
  const partCells = parts.map((part) => {
    const stock = findStock(part.stock);
    return Int32Array.from(part.ids, (id, k) => {
      const bucket = lowerBound(ids, id);
      lastSeconds[bucket] = Math.max(lastSeconds[bucket], part.lastSeconds[k]);
      return bucket * stocks.length + stock;
    });
  });
  checkLimit(ids.length * stocks.length, MAX_CELLS, "The data", "pairs of bucket and stock");
  const present = new Uint8Array(ids.length * stocks.length);
  for (const cells of partCells) for (const cell of cells) present[cell] = 1;
  const columnNames = new Map(listSources(layout).map((source) => [source, listMeasureNames(source)]));
  const readMeasure = (name: string) => {
    const [source, names] = [...columnNames].find(([prefix]) => name.startsWith(prefix))!;
    const column = names.indexOf(name);
    const grid = new Float32Array(present.length).fill(NaN);
    partCells.forEach((cells, k) => {
      const { values } = parts[k];
      if (parts[k].source !== source) return;
      for (let i = 0, from = column * cells.length; i < cells.length; i++) grid[cells[i]] = values[from++];
    });
    return grid;
  };
  return { layout, stocks, ids, lastSeconds, present, notes, readMeasure };
}

/** Returns a function that finds a name in `stocks`, ignoring case and separators, or returns -1. */
export function createStockFinder(stocks: readonly string[]): (name: string) => number {
  const indices = new Map(stocks.map((name, index) => [getAssetKey(name), index]));
  return (name) => indices.get(getAssetKey(name)) ?? -1;
}

export const sortIds = (parts: readonly Measures[]) => concatenate(parts.map(({ ids }) => ids)).sort();

export function listSources({ fields }: Pick<Layout, "fields">): MarketDataKind[] {
  return SOURCES.filter((source) => fields.some((field) => field.startsWith(source)));
}

/** Returns the name of a measure of the source whose volatility is forecast. */
export const getMainMeasure = (layout: Layout, measure = "return.rv.0") => `${listSources(layout)[0]}.${measure}`;

export function formatBucket({ timed }: Layout, id: number): string {
  return timed ? `the bucket at ${formatTime(id)}` : `time_id ${id}`;
}

/** Lists the cells of `buckets` that satisfy `predicate`, bucket by bucket. The default is every bucket. */
export function listCells(
  { stocks, ids }: Buckets,
  predicate: (cell: number) => unknown,
  buckets: Iterable<number> = ids.keys(),
): Int32Array {
  const cells = new Int32Array(ids.length * stocks.length);
  let count = 0;
  for (const bucket of buckets) {
    for (let cell = bucket * stocks.length; cell < (bucket + 1) * stocks.length; cell++)
      if (predicate(cell)) cells[count++] = cell;
  }
  return cells.slice(0, count);
}

/** Applies `transform` to each stock's time series. `order` lists the bucket indices by time. */
export function mapStockSeries(
  grid: BucketGrid,
  stockCount: number,
  order: Int32Array,
  transform: (series: BucketGrid) => Float64Array,
): BucketGrid {
  const result = new Float32Array(grid.length);
  for (let stock = 0; stock < stockCount; stock++) {
    const cells = order.map((bucket) => bucket * stockCount + stock);
    transform(gather(grid, cells)).forEach((value, k) => (result[cells[k]] = value));
  }
  return result;
}

/** Returns the grid's rows at the indices `buckets`. */
export function selectBucketRows(grid: BucketGrid, stockCount: number, buckets: ArrayLike<number>): BucketGrid {
  const rows = Array.from(buckets, (bucket) => grid.subarray(bucket * stockCount, (bucket + 1) * stockCount));
  return new Float32Array(concatenate(rows));
}

/** Computes each stock's mean over `buckets`, or over all buckets. NaN is skipped. */
export function computeStockMeans(grid: BucketGrid, stockCount: number, buckets?: Int32Array): Float32Array {
  const rows = buckets ? selectBucketRows(grid, stockCount, buckets) : grid;
  return new Float32Array(crossMean(toRowMatrix(transposeGrid(rows, stockCount), rows.length / stockCount)));
}

export const toRowMatrix = (grid: BucketGrid, cols: number) =>
  ({ layout: "flat", data: grid, rows: grid.length / cols, cols }) as const;

export function transposeGrid(grid: BucketGrid, columnCount: number): BucketGrid {
  const rowCount = grid.length / columnCount;
  const transposed = new Float32Array(grid.length);
  for (let i = 0; i < rowCount; i++)
    for (let j = 0; j < columnCount; j++) transposed[j * rowCount + i] = grid[i * columnCount + j];
  return transposed;
}
