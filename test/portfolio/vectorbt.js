// Inputs for the comparison with vectorbt, which the integration test and the benchmark share.
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { Random } from "../../dist/core/random.js";
import { toDenseField } from "../../dist/data/panel.js";
import { getDataPath } from "../support/environment.js";

export const PANEL_NAMES = ["crypto-1m", "crypto-1h", "us-1d", "china-1d"];

/** Reads a real panel without its funding, which vectorbt does not model. */
export async function readPanel(name) {
  return readBars(await openFiles(getDataPath("panels", `${name}.parquet`)), { fields: ["high", "low", "volume"] });
}

/**
 * Returns random long and short orders at `density` of all times and assets, as `positions` and as a `request` for
 * bench/peers/backtest.py. They leave half the equity in cash, since vectorbt does not borrow, and omit assets that are
 * delisted, which it does not close.
 */
export function createRandomOrders(panel, density) {
  const { assets, times, rowOffsets, assetIndices } = panel;
  const random = new Random(1);
  const survivors = assetIndices.subarray(rowOffsets[times.length - 1]);
  const weights = new Float64Array(times.length * assets.length).fill(NaN);
  const time = [];
  const asset = [];
  const weight = [];
  for (let step = 0; step < times.length; step++) {
    for (const index of survivors) {
      if (random.nextUniform() >= density) continue;
      weights[step * assets.length + index] = (random.nextUniform() - 0.5) / assets.length;
      time.push(times[step]);
      asset.push(assets[index]);
      weight.push(weights[step * assets.length + index]);
    }
  }
  const fields = ["close", "high", "low", "volume"].map((name) => [name, toDenseField(panel, name)]);
  return {
    positions: { time: new Float64Array(time), asset, weight: new Float64Array(weight) },
    request: { ...Object.fromEntries(fields), weights, assetCount: assets.length },
  };
}
