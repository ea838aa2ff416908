import { Random } from "../../dist/core/random.js";

export const DAY = 86_400_000;
export const START = Date.UTC(2024, 0, 1);

/**
 * Simulates daily bars as a long table, with a forecast for each that is the expected value of the next 5 returns.
 * With `isRagged`, assets list late, miss bars and delist.
 */
export function simulateBars({ assetCount = 8, stepCount = 300, signal = 0.002, seed = 1, isRagged = false } = {}) {
  const random = new Random(seed);
  const bars = { time: [], asset: [], close: [] };
  const prediction = [];
  const assets = Array.from({ length: assetCount }, (_, k) => ({
    name: `A${String(assetCount - k).padStart(2, "0")}`,
    price: 100,
    drift: 0,
    deviation: 0.01 + 0.01 * random.nextUniform(),
    start: isRagged && k % 3 === 1 ? random.nextInteger(stepCount / 2) : 0,
    end: isRagged && k % 3 === 2 ? stepCount - random.nextInteger(stepCount / 2) : stepCount,
  }));
  for (let step = 0; step < stepCount; step++) {
    const market = 0.01 * random.nextNormal();
    for (const [k, asset] of assets.entries()) {
      asset.price *= 1 + asset.drift + market + asset.deviation * random.nextNormal();
      asset.drift = 0.95 * asset.drift + 0.31 * signal * random.nextNormal();
      if (step < asset.start || step >= asset.end || (isRagged && k > 0 && random.nextUniform() < 0.05)) continue;
      bars.time.push(START + step * DAY);
      bars.asset.push(asset.name);
      bars.close.push(asset.price);
      prediction.push(4 * asset.drift);
    }
  }
  return { bars, forecasts: { time: bars.time, asset: bars.asset, prediction } };
}

/** Yields each time's `{ time, close, forecasts }`, as a stream takes it. */
export function* iterateSteps({ bars, forecasts }) {
  for (const [time, rows] of Map.groupBy(bars.time.keys(), (row) => bars.time[row])) {
    const toRecord = (column) => Object.fromEntries(rows.map((row) => [bars.asset[row], column[row]]));
    yield { time, close: toRecord(bars.close), forecasts: toRecord(forecasts.prediction) };
  }
}

/** Yields all target weights after each time's orders. */
export function* iterateBooks({ time, asset, weight }) {
  const book = new Map();
  for (let row = 0; row < time.length; row++) {
    book.set(asset[row], weight[row]);
    if (time[row + 1] !== time[row]) yield [...book.values()];
  }
}
