import * as v from "valibot";
import { integerSchema, parseOptions, numberSchema, seedSchema } from "../../core/options.js";
import { Random } from "../../core/random.js";

export interface MarketOptions {
  /** Default 8. */
  assets?: number;
  /** Default 20,000. */
  bars?: number;
  /** A bar's length in milliseconds. Default one minute. */
  interval?: number;
  /** The strength of the planted signal, from 0 (a random walk) to 1. Default 0.5. */
  signal?: number;
  /** A second signal, from 0 to 1: how much of an asset's own news is repeated over the next few bars. Default 0. */
  momentum?: number;
  /** Whether assets drop out for a while, one starts late and one stops early. Default true. */
  gaps?: boolean;
  seed?: number;
}

const START = Date.UTC(2024, 0, 1);
const VOLATILITY = 0.001;
/** The fraction of a mispricing that is corrected each bar. */
const CORRECTION = 0.03;
/** The fraction of the news still to be repeated that is repeated each bar. */
const REPETITION = 0.15;
const OUTAGE_PROBABILITY = 0.0001;
const MAX_OUTAGE_BARS = 30;

/**
 * A simulated market, as a wide table: `time`, then each asset's closes (NaN where it has no bar). Prices follow a
 * common factor and noise of their own. The predictable signal is a fraction of that noise which is a mean-reverting mispricing.
 */
export function simulateMarket(options?: MarketOptions): Record<string, Float64Array> {
  const strengthSchema = numberSchema("from 0 to 1", (value) => value >= 0 && value <= 1);
  const schema = v.strictObject({
    assets: v.optional(integerSchema(1, 1000), 8),
    bars: v.optional(integerSchema(1, 20_000_000), 20_000),
    interval: v.optional(integerSchema(1), 60_000),
    signal: v.optional(strengthSchema, 0.5),
    momentum: v.optional(strengthSchema, 0),
    gaps: v.optional(v.boolean(), true),
    seed: v.optional(seedSchema, 1),
  });
  const { assets, bars, interval, signal, momentum, gaps, seed } = parseOptions(schema, options, "simulateMarket");
  const random = new Random(seed);
  const market = new Float64Array(bars).map(() => VOLATILITY * random.nextNormal());
  const table: Record<string, Float64Array> = { time: market.map((_, step) => START + step * interval) };
  for (let asset = 0; asset < assets; asset++) {
    const beta = 0.7 + 0.6 * random.nextUniform();
    const noise = VOLATILITY * (0.5 + random.nextUniform());
    let value = 10 + 90 * random.nextUniform();
    let mispricing = 0;
    let drift = 0;
    const closes = market.map((move) => {
      const news = noise * Math.sqrt(1 - signal) * random.nextNormal();
      value *= 1 + beta * move + news + drift;
      drift += REPETITION * (momentum * news - drift);
      mispricing = (1 - CORRECTION) * mispricing + noise * Math.sqrt(signal) * random.nextNormal();
      return value * (1 + mispricing);
    });
    // The first asset always trades, so that no interval is skipped altogether.
    if (gaps && asset > 0) insertGaps(closes, asset, random);
    table[`SIM${String(asset + 1).padStart(String(assets).length, "0")}`] = closes;
  }
  return table;
}

function insertGaps(closes: Float64Array, asset: number, random: Random): void {
  const tenth = Math.floor(closes.length / 10);
  if (asset === 1) closes.fill(NaN, 0, tenth);
  if (asset === 2) closes.fill(NaN, closes.length - tenth);
  for (let step = 0; step < closes.length; step++) {
    if (random.nextUniform() < OUTAGE_PROBABILITY)
      closes.fill(NaN, step, step + 1 + random.nextInteger(MAX_OUTAGE_BARS));
  }
}
