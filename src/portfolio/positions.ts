import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { parseOptions } from "../core/options.js";
import { type BarsInput, toPanel } from "../data/bars.js";
import { concatenate } from "../data/column.js";
import { joinExternal } from "../data/external.js";
import type { Panel } from "../data/panel.js";
import type { VolatilityForecasts } from "../pipelines/volatility/index.js";
import { alignRows, type ForecastTable, type Positions } from "./long-table.js";
import {
  advanceSizer,
  createPositionEntries,
  createSizerState,
  type PositionOptions,
  type SizerOptions,
} from "./sizer.js";

export interface BatchPositionOptions extends PositionOptions {
  /** A `VolatilityModel`'s forecasts. From its `availableAt`, each replaces the volatility of the asset's past returns. */
  volatility?: VolatilityForecasts;
}

/** A volatility forecast expires after this many of its buckets. */
const MAX_VOLATILITY_AGE = 3;

/**
 * Turns return forecasts into target weights, scaled by risk, with a no-trade band from the costs. An order depends
 * only on its own bar and earlier ones, and has the same bits as from a `PositionStream`.
 * @param forecasts Expected returns, such as `model.predict(bars)` or `model.evaluation.predictions`.
 * @returns A row wherever an asset's target changes.
 * @throws {QuantwasmError} `UNKNOWN_ASSET` or `INVALID_TIME` for a forecast that matches no asset or no time of `bars`.
 */
export function computePositions(bars: BarsInput, forecasts: ForecastTable, options: BatchPositionOptions): Positions {
  const schema = v.strictObject({ ...createPositionEntries(), volatility: v.optional(v.any()) });
  const { volatility, ...sizerOptions } = parseOptions(schema, options, "computePositions");
  const panel = toPanel(bars, { fields: [] });
  const rowForecasts = alignForecasts(panel, forecasts);
  return sizePanel(panel, rowForecasts, sizerOptions, volatility && joinVolatility(panel, volatility));
}

/** Returns a forecast or NaN for each row of `panel`. A forecast for an absent bar is ignored. */
export function alignForecasts(panel: Panel, forecasts: ForecastTable): Float64Array {
  const { offsets, assetIndices, values } = alignRows(panel, forecasts, "forecasts", "prediction", true);
  const rowForecasts = new Float64Array(panel.assetIndices.length);
  const latest = new Float64Array(panel.assets.length).fill(NaN);
  for (let step = 0, row = 0; step < panel.times.length; step++) {
    for (let k = offsets[step]; k < offsets[step + 1]; k++) latest[assetIndices[k]] = values[k];
    for (; row < panel.rowOffsets[step + 1]; row++) rowForecasts[row] = latest[panel.assetIndices[row]];
    for (let k = offsets[step]; k < offsets[step + 1]; k++) latest[assetIndices[k]] = NaN;
  }
  return rowForecasts;
}

/** `forecasts` and `volatilities` have a value or NaN for each row of `panel`. */
export function sizePanel(
  panel: Panel,
  forecasts: Float64Array,
  options: SizerOptions,
  volatilities?: Float64Array,
): Positions {
  const { assets, times, rowOffsets } = panel;
  const names: string[] = [];
  const arrivalIndices = new Int32Array(assets.length).fill(-1);
  const assetIndices = new Int32Array(panel.assetIndices).map((asset) => {
    if (arrivalIndices[asset] < 0) arrivalIndices[asset] = names.push(assets[asset]) - 1;
    return arrivalIndices[asset];
  });
  const timeBlocks: Float64Array[] = [];
  const weightBlocks: Float64Array[] = [];
  const asset: string[] = [];
  const bars = { times, rowOffsets, assetIndices, closes: panel.fields.close, forecasts, volatilities };
  advanceSizer(createSizerState(), options, bars, names.length, (orders, firstStep) => {
    const time = new Float64Array(orders.length / 3);
    const weight = new Float64Array(time.length);
    for (let k = 0; k < time.length; k++) {
      time[k] = times[firstStep + orders[3 * k]];
      asset.push(names[orders[3 * k + 1]]);
      weight[k] = orders[3 * k + 2];
    }
    timeBlocks.push(time);
    weightBlocks.push(weight);
  });
  return { time: concatenate(timeBlocks), asset, weight: concatenate(weightBlocks) };
}

/** Returns each bar's forecast standard deviation of one bar's return, as known at its close. */
function joinVolatility(panel: Panel, { stock, timeId, availableAt, prediction }: VolatilityForecasts): Float64Array {
  if (!availableAt || !timeId) {
    const message =
      "`volatility` must be the forecasts of a VolatilityModel on timestamped data, which have availableAt.";
    throw new QuantwasmError("INVALID_OPTION", message, { option: "volatility" });
  }
  // A bucket that ends at a market's close may be available early, so the longest delay is the bucket's length.
  const bucketLength = availableAt.reduce((longest, time, row) => Math.max(longest, time - timeId[row]), 1);
  const series = { time: availableAt, asset: stock, value: prediction, maxAge: MAX_VOLATILITY_AGE * bucketLength };
  const factor = Math.sqrt(panel.interval / bucketLength);
  return Float64Array.from(joinExternal(panel, { volatility: series }).fields.volatility, (value) => value * factor);
}
