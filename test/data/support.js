// Simulated whole bars, and assertions on a panel's fields.
import { Random } from "../../dist/core/random.js";
import { assertSameBits } from "../support/assert.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const START = Date.UTC(2025, 2, 3);
export const ROLES = ["open", "high", "low", "close", "volume"];

/** Returns `count` bars of a random walk. `gap` is the deviation of the move from a close to the next open, in bar deviations. */
export function simulateBars(count, { seed = 1, interval = MINUTE, price = 120, volatility = 0.01, gap = 0 } = {}) {
  const random = new Random(seed);
  const roundPrice = (value) => Number(value.toPrecision(7));
  return Array.from({ length: count }, (_, index) => {
    price *= 1 + gap * volatility * random.nextNormal();
    const path = [price];
    for (let step = 0; step < 16; step++) path.push((price *= 1 + (volatility / 4) * random.nextNormal()));
    const [open, high, low, close] = [path[0], Math.max(...path), Math.min(...path), price].map(roundPrice);
    const volume = roundPrice(900 * Math.exp(random.nextNormal()));
    return {
      time: START + index * interval,
      open,
      high,
      low,
      close,
      volume,
      quote: roundPrice((volume * (open + close)) / 2),
    };
  });
}

export const selectColumn = (bars, key) => bars.map((bar) => bar[key]);
export const toRows = (bars, keys) => bars.map((bar) => keys.map((key) => bar[key]));
export const toColumns = (bars, keys = ["time", ...ROLES]) =>
  Object.fromEntries(keys.map((key) => [key, selectColumn(bars, key)]));
export const createCsvFile = (name, rows) => new File([rows.map((row) => `${row.join(",")}\n`).join("")], name);

/** Asserts that the one asset of `panel` has the times of `bars`, and their values for each of `fields`. */
export function assertFields(panel, bars, fields = ROLES) {
  assertSameBits(panel.times, selectColumn(bars, "time"), "times");
  for (const field of fields) assertSameBits(panel.fields[field] ?? [], selectColumn(bars, field), field);
}
