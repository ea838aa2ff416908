// Recovers the time order of shuffled buckets from their prices, which are close for buckets that are close in time.
import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { log, lowerBound, sum } from "../../core/math.js";
import { formatSuggestion, parseOptions } from "../../core/options.js";
import { type Column, gather, toFloat64 } from "../../data/column.js";
import { getAssetKey } from "../../data/panel.js";
import { projectOntoTreeDiameter } from "../../neighbors/spanning-tree.js";
import { tsne1d } from "../../neighbors/tsne.js";
import { type PresetName, presetSchema } from "../../training/options.js";
import { toBuckets, type VolatilityInput } from "./buckets/data.js";
import { type Buckets, computeStockMeans, type BucketGrid, toRowMatrix } from "./buckets/grid.js";
import { computeMarketMean } from "./features/cross-section.js";
import { fillByStock, isRescaled, readOriginalPrice, scaleColumns } from "./features/prices.js";

export interface OrderOptions {
  /** "published" runs t-SNE on the scaled prices, which can join periods that have similar prices. */
  preset?: PresetName;
  /** A stock whose price rose, which determines the direction of the order. */
  risingStock?: string;
}

/** The published t-SNE runs: a high perplexity for the global order, then a low one for the local order. */
const PUBLISHED_TSNE = { global: { perplexity: 400, iterations: 2000 }, local: { perplexity: 50, iterations: 2000 } };
const DEFAULT_TSNE = { perplexity: 30, iterations: 400 };
const INITIAL_EMBEDDING_SCALE = 20;
/** The minimum fraction of buckets in which a stock has a price, relative to the stock that has the most. */
const MIN_COVERAGE = 0.99;
/** Amazon, in Optiver's data. */
const DEFAULT_RISING_STOCK = "61";
/** The fraction of the buckets at each end of the order whose prices are compared. */
const END_FRACTION = 0.05;
const EMBEDDINGS = { default: embedRelativePrices, published: embedScaledPrices };

/** Returns the bucket indices by time. Without `risingStock`, prices rise for stock 61, or else for all stocks' sum. */
export function recoverOrder(buckets: Buckets, { preset = "default", risingStock }: OrderOptions): Int32Array {
  const { stocks, ids } = buckets;
  const rising = stocks.findIndex((name) => getAssetKey(name) === getAssetKey(risingStock ?? DEFAULT_RISING_STOCK));
  if (rising < 0 && risingStock !== undefined) {
    const message = `\`risingStock\` names "${risingStock}", which has no data. ${formatSuggestion(risingStock, stocks)}`;
    throw new QuantwasmError("UNKNOWN_ASSET", message, { option: "risingStock", asset: risingStock });
  }
  const prices = readOriginalPrice(buckets, isRescaled(buckets));
  const embedding = EMBEDDINGS[preset](prices, stocks.length);
  const order = Int32Array.from(ids.keys()).sort((a, b) => embedding[a] - embedding[b]);
  const scaled = scaleColumns(prices, stocks.length);
  const getLevel = (bucket: number) => {
    const row = scaled.subarray(bucket * stocks.length, (bucket + 1) * stocks.length);
    return rising < 0 ? sum(row) : row[rising];
  };
  const endCount = Math.ceil(END_FRACTION * ids.length);
  const firstLevel = sum(Array.from(order.subarray(0, endCount), getLevel));
  return sum(Array.from(order.subarray(-endCount), getLevel)) < firstLevel ? order.reverse() : order;
}

function embedScaledPrices(prices: BucketGrid, stockCount: number): Float64Array {
  const points = toRowMatrix(scaleColumns(prices, stockCount), stockCount);
  return tsne1d(points, { ...PUBLISHED_TSNE.local, start: tsne1d(points, PUBLISHED_TSNE.global) });
}

/**
 * Correlated prices return to earlier levels together, so the market mean is only one coordinate, beside each stock's
 * log price relative to it. t-SNE is initialized from the minimum spanning tree. Stocks with gaps are excluded, since a
 * listing or delisting would split the embedding.
 */
function embedRelativePrices(prices: BucketGrid, totalStockCount: number): Float64Array {
  const hasPrice = prices.map((price) => Number(price > 0));
  const coverage = computeStockMeans(hasPrice, totalStockCount);
  const minCoverage = MIN_COVERAGE * Math.max(...coverage);
  const stockCount = coverage.filter((fraction) => fraction >= minCoverage).length;
  const included = prices.filter((_, cell) => coverage[cell % totalStockCount] >= minCoverage);
  const logPrices = fillByStock(included.map(log), stockCount);
  const market = computeMarketMean(logPrices, stockCount);
  const cols = stockCount + 1;
  const relative = new Float32Array((logPrices.length / stockCount) * cols).map((_, i) => {
    const offset = Math.floor(i / cols) * stockCount;
    return i % cols < stockCount ? logPrices[offset + (i % cols)] - market[offset] : market[offset];
  });
  const points = scaleColumns(relative, cols);
  const start = projectOntoTreeDiameter(points, cols).map((position) => INITIAL_EMBEDDING_SCALE * position);
  return tsne1d(toRowMatrix(points, cols), { ...DEFAULT_TSNE, start });
}

/**
 * Recovers the time order of shuffled buckets, by one-dimensional t-SNE of their prices.
 * @param input A book or trades with `time_id` and `seconds_in_bucket`.
 * @returns The `time_id`s, earliest first.
 * @throws {QuantwasmError} `UNKNOWN_ASSET` if `options.risingStock` has no data.
 */
export function recoverTimeOrder(input: VolatilityInput, options?: OrderOptions): Float64Array {
  const schema = v.strictObject({ preset: presetSchema(), risingStock: v.optional(v.string()) });
  const resolved = parseOptions(schema, options, "recoverTimeOrder");
  const buckets = toBuckets(input);
  return gather(buckets.ids, recoverOrder(buckets, resolved));
}

/** Converts the ids in `order`, which must list every bucket once, to bucket indices. Other ids are ignored. */
export function readOrder({ ids }: Buckets, order: Column): Int32Array {
  const listed = toFloat64(order, "order").filter((id) => ids[lowerBound(ids, id)] === id);
  const sorted = listed.toSorted();
  const repeatedId = sorted.find((id, k) => id === sorted[k - 1]);
  const invalidId = repeatedId ?? ids.find((id, k) => id !== sorted[k]);
  if (invalidId === undefined) return Int32Array.from(listed, (id) => lowerBound(ids, id));
  const message = `\`order\` must list every time_id once, but it ${repeatedId === undefined ? "lacks" : "repeats"} ${invalidId}.`;
  throw new QuantwasmError("INVALID_OPTION", message, { option: "order" });
}
