// nyanp's features: 581 from a book and trades, and a missing-value flag for each volatility, which the networks need.
// Neighbors are drawn from all buckets, later ones included.
import { log, lowerBound, sum } from "../../../core/math.js";
import { concatenate } from "../../../data/column.js";
import { AGGREGATES, aggregateNeighbors, type NeighborLists } from "../../../microstructure/neighbor-aggregates.js";
import { listMeasureNames, WINDOWS } from "../../../microstructure/sources.js";
import { nearestNeighbors } from "../../../neighbors/index.js";
import {
  type Buckets,
  getMainMeasure,
  type BucketGrid,
  type Layout,
  listSources,
  selectBucketRows,
  toRowMatrix,
  transposeGrid,
} from "../buckets/grid.js";
import type { VolatilitySettings } from "../settings.js";
import { aggregateStocks, rankInBucket } from "./cross-section.js";
import type { Feature, FeatureSet, Reference } from "./feature-set.js";
import { fillByStock, readOriginalPrice, scaleColumns } from "./prices.js";

const BASE_MEASURES = /^book\..*\.\d$|^(trades|bars)\.(return\.rv|count|size\.sum|order_count\.mean)\.\d$/;
const RANKED_MEASURES = /total_volume|order_count/;
const LOG_FEATURES = /size\.sum|volume_imbalance/;
const STOCK_NEIGHBOR_COUNTS = [10, 20, 40];
const BUCKET_NEIGHBOR_COUNTS = [2, 3, 5, 10, 20, 40];
const MAX_NEIGHBORS = 40;
const BUCKET_SEARCHES = [
  { table: "price", metric: "canberra", includesSelf: false },
  { table: "price", metric: "mahalanobis", includesSelf: true },
  { table: "volatility", metric: "manhattan", includesSelf: true },
  { table: "size", metric: "mahalanobis", includesSelf: true },
  { table: "size", metric: "canberra", includesSelf: true },
] as const;

export const publishedFeatureSet: FeatureSet = {
  listReferenceNames: ({ layout }) => ({ grids: Object.keys(getTableMeasures(layout)), typical: [] }),
  fitReference: (data, settings) => ({
    ids: data.ids,
    grids: Object.fromEntries(readTables(data, settings)),
    typical: {},
  }),
  createFeaturizer: (settings, reference) => (buckets) => ({
    features: generateFeatures(buckets, settings, reference).map(([name, values]): Feature => [
      name,
      LOG_FEATURES.test(name) ? values.map((value) => log(1 + value)) : values,
    ]),
    scale: new Float32Array(buckets.present.length).fill(1),
  }),
};

/** Maps each table that neighbors are found by or averaged over to its measure, if the layout has it. */
function getTableMeasures(layout: Layout): Record<string, string> {
  const { fields } = layout;
  return {
    price: "price",
    volatility: getMainMeasure(layout),
    ...(fields.includes("trades.size") && { size: "trades.size.sum.0", "trades.size.sum.0": "trades.size.sum.0" }),
    ...(fields.includes("book.bid_price1") && { size: "book.total_volume.sum.0", "book.count.0": "book.count.0" }),
    ...(fields.includes("trades.price") && { "trades.count.0": "trades.count.0", "trades.count.1": "trades.count.1" }),
  };
}

function readTables(buckets: Buckets, { layout, rescaled }: VolatilitySettings): Feature[] {
  const readTable = (measure: string) =>
    measure === "price" ? readOriginalPrice(buckets, rescaled) : buckets.readMeasure(measure);
  return Object.entries(getTableMeasures(layout)).map(([name, measure]) => [name, readTable(measure)]);
}

function* generateFeatures(buckets: Buckets, settings: VolatilitySettings, reference: Reference): Generator<Feature> {
  const { ids, readMeasure } = buckets;
  const stockCount = settings.stocks.length;
  const sources = listSources(settings.layout);
  for (const name of sources.flatMap(listMeasureNames).filter((each) => BASE_MEASURES.test(each))) {
    yield [name, RANKED_MEASURES.test(name) ? rankInBucket(readMeasure(name), stockCount) : readMeasure(name)];
  }
  const trainingOnly = [...reference.ids.keys()].filter(
    (k) => ids[lowerBound(ids, reference.ids[k])] !== reference.ids[k],
  );
  const tables = readTables(buckets, settings).map(([name, grid]): Feature => [
    name,
    new Float32Array(concatenate([grid, selectBucketRows(reference.grids[name], stockCount, trainingOnly)])),
  ]);
  for (const [name, values] of generateNeighborFeatures(new Map(tables), stockCount))
    yield [name, values.subarray(0, buckets.present.length)];
  for (const source of sources) {
    for (const w of WINDOWS)
      yield [`${source}.missing.${w}`, readMeasure(`${source}.return.rv.${w}`).map((rv) => Number(Number.isNaN(rv)))];
  }
}

function* generateNeighborFeatures(tables: Map<string, BucketGrid>, stockCount: number): Generator<Feature> {
  for (const name of ["trades.tau.0", "trades.tau.1", "book.tau.0"]) {
    const tau = tables.get(name.replace("tau", "count"))?.map((count) => Math.sqrt(1 / count));
    if (!tau) continue;
    tables.set(name, name === "trades.tau.0" ? rankInBucket(tau, stockCount) : tau);
    yield [name, tables.get(name)!];
  }
  const price = tables.get("price")!;
  const rawVolatility = tables.get("volatility")!;
  const volatility = fillByStock(rawVolatility, stockCount);
  const bucketCount = price.length / stockCount;
  const fillTables = (...names: string[]) =>
    names.filter((name) => tables.has(name)).map((name): Feature => [name, fillByStock(tables.get(name)!, stockCount)]);
  const bucketAveraged = fillTables("trades.count.0", "book.count.0", "trades.size.sum.0", "trades.tau.0");
  const stockAveraged = [...bucketAveraged, ...fillTables("trades.tau.1", "book.tau.0")];

  for (const table of ["price", "volatility"]) {
    const points = scaleColumns(transposeGrid(scaleColumns(tables.get(table)!, stockCount), stockCount), bucketCount);
    const lists = nearestNeighbors(toRowMatrix(points, bucketCount), { k: MAX_NEIGHBORS, metric: "manhattan" });
    for (const n of STOCK_NEIGHBOR_COUNTS) {
      const prefix = `stocks.${table}.${n}`;
      yield* nameAggregates(`${prefix}.volatility`, aggregateStocks(volatility, lists, n - 1, true));
      for (const [name, values] of stockAveraged) {
        const feature: Feature = [`${prefix}.${name}`, aggregateStocks(values, lists, n - 1)[0]];
        if (table === "volatility" && n === 20 && /tau\.1|size/.test(name)) bucketAveraged.push(feature);
        yield feature;
      }
    }
  }

  for (const { table, metric, includesSelf } of BUCKET_SEARCHES.filter((search) => tables.has(search.table))) {
    const points = toRowMatrix(scaleColumns(tables.get(table)!, stockCount), stockCount);
    const neighbors = nearestNeighbors(points, { k: MAX_NEIGHBORS, metric });
    const lists = includesSelf ? prependSelf(neighbors) : neighbors;
    for (const n of BUCKET_NEIGHBOR_COUNTS) {
      const prefix = `buckets.${table}.${metric}.${n}`;
      const aggregateGrid = (values: BucketGrid, includesSpread = false) =>
        aggregateNeighbors(values, stockCount, lists, includesSelf ? n : n - 1, includesSpread);
      const aggregates = aggregateGrid(volatility, true);
      yield* nameAggregates(`${prefix}.volatility`, aggregates);
      if (n > 2) for (const [name, values] of bucketAveraged) yield [`${prefix}.${name}`, aggregateGrid(values)[0]];
      if (table !== "price") continue;
      if (includesSelf) yield [`${prefix}.volatility.rank`, rankInBucket(aggregates[0], stockCount)];
      else yield* nameAggregates(`${prefix}.volatility.ratio`, divideByEach(rawVolatility, aggregates)).slice(1, 3);
      if (includesSelf || n === 2) continue;
      const priceRatios = divideByEach(price, aggregateGrid(fillByStock(price, stockCount), true));
      yield* nameAggregates(`${prefix}.price.ratio`, priceRatios).slice(0, 3);
    }
  }
  if (!tables.has("size")) return;
  const sizeRanks = rankInBucket(tables.get("size")!, stockCount);
  for (const width of [3, 10])
    yield [`by_size.${width}.volatility`, smoothBySize(rawVolatility, sizeRanks, stockCount, width)];
}

const nameAggregates = (prefix: string, aggregates: BucketGrid[]) =>
  aggregates.map((grid, k): Feature => [`${prefix}.${AGGREGATES[k]}`, grid]);

const divideByEach = (numerator: BucketGrid, denominators: BucketGrid[]) =>
  denominators.map((grid) => grid.map((value, cell) => (value > 0 ? numerator[cell] / value : NaN)));

function prependSelf({ k, indices }: NeighborLists): NeighborLists {
  return { k, indices: indices.map((_, i) => (i % k ? indices[i - 1] : i / k)) };
}

/** Computes each stock's centered rolling mean of `volatility`, over its buckets sorted by `sizeRanks`. */
function smoothBySize(volatility: BucketGrid, sizeRanks: BucketGrid, stockCount: number, width: number): BucketGrid {
  const out = new Float32Array(volatility.length);
  for (let stock = 0; stock < stockCount; stock++) {
    const cells = Array.from({ length: out.length / stockCount }, (_, bucket) => bucket * stockCount + stock);
    cells.sort((a, b) => (sizeRanks[a] || stockCount + 1) - (sizeRanks[b] || stockCount + 1));
    const sorted = cells.map((cell) => volatility[cell]);
    cells.forEach((cell, i) => {
      const window = sorted.slice(Math.max(0, i - (width >> 1)), i + ((width + 1) >> 1)).filter((value) => value >= 0);
      out[cell] = sum(window) / window.length;
    });
  }
  return out;
}
