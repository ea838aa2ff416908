// The measures that the default features are computed from, as multiples of each stock's training mean.
import { log } from "../../../core/math.js";
import { type Buckets, getMainMeasure, type BucketGrid, type Layout, listSources } from "../buckets/grid.js";
import { computeMarketMean, fillGaps } from "./cross-section.js";
import { readMeanPrice } from "./prices.js";

/** Measures in the units of volatility, which are divided by the initial estimate. Others measure activity. */
const PRICE_MEASURES = ["return.rv.0", "return.rv.1", "return.rv.2", "return.rv.3", "sparse", "path", "jump", "range"];
const QUOTE_MEASURES = ["wap2_return.rv.0", "wap2_return.rv.2", "bid_price1_return.rv.0", "ask_price1_return.rv.0"];
const VOLATILITY_MEASURES = {
  book: [...PRICE_MEASURES, ...QUOTE_MEASURES, "price_spread.mean.0", "price_spread.mean.3"],
  trades: PRICE_MEASURES,
  bars: PRICE_MEASURES,
};
const ACTIVITY_MEASURES = {
  book: ["count.2", "total_volume.mean.0", "total_volume.mean.3", "volume_imbalance.mean.0"],
  trades: ["count.2", "count.3", "size.sum.0", "size.sum.2", "order_count.sum.0", "order_count.sum.2"],
  bars: [],
};

/** Added to a ratio before its logarithm is taken, so that a ratio of 0 stays finite. */
const LOG_OFFSET = 0.05;
export const MAX_RATIO = 1e6;

export function listMeasures(layout: Layout) {
  const sources = listSources(layout);
  const isAvailable = (name: string) => {
    const field = /^trades\.(size|order_count)/.exec(name)?.[0];
    return !field || layout.fields.includes(field);
  };
  const volatility = sources.flatMap((source) => VOLATILITY_MEASURES[source].map((name) => `${source}.${name}`));
  const activity = sources.flatMap((source) =>
    ["moves", "count.0", ...ACTIVITY_MEASURES[source]].map((name) => `${source}.${name}`),
  );
  return { volatility: [...volatility, "tick"], activity: activity.filter(isAvailable) };
}

/** Reads a measure with 0 for an empty window, and NaN only where a stock is absent. "tick" is relative to the price. */
export function readFilledMeasure(buckets: Buckets, name: string): BucketGrid {
  const { layout, present, readMeasure } = buckets;
  const values = readMeasure(name === "tick" ? getMainMeasure(layout, name) : name);
  if (name === "tick") readMeanPrice(buckets).forEach((price, cell) => (values[cell] /= price));
  for (let cell = 0; cell < values.length; cell++) if (present[cell] && !(values[cell] > 0)) values[cell] = 0;
  return values;
}

/** Reads a measure divided by `stockMeans`. An absent stock gets the mean ratio of the others. */
export function readRatio(buckets: Buckets, name: string, stockMeans: Float32Array): BucketGrid {
  const values = readFilledMeasure(buckets, name);
  for (let cell = 0; cell < values.length; cell++) {
    const mean = stockMeans[cell % stockMeans.length];
    values[cell] = mean > 0 ? Math.min(MAX_RATIO, values[cell] / mean) : NaN;
  }
  const market = computeMarketMean(values, stockMeans.length, 1);
  return fillGaps(values, (cell) => market[cell]);
}

export function computeLogRatio(ratios: BucketGrid): BucketGrid {
  const out = new Float32Array(ratios.length);
  for (let cell = 0; cell < out.length; cell++) out[cell] = log(ratios[cell] + LOG_OFFSET);
  return out;
}
