// The options and the state of position sizing, and the one call of its kernel for batch and stream.
import * as v from "valibot";
import {
  AssetStateLayout,
  CalibrationLayout,
  COVARIANCE_TILE_LENGTH,
  DIRECTIONAL,
  LONG_ONLY,
  NEUTRAL,
  NEUTRAL_IF_SEVERAL,
  SizerInputLayout,
  SizerLayout,
} from "#wasm/portfolio";
import { integerSchema, positiveSchema } from "../core/options.js";
import type { Floats } from "../data/column.js";
import { YEAR } from "../data/interval.js";
import { type CostOptions, createCostEntries } from "./costs.js";
import {
  copyInCovariance,
  copyOutCovariance,
  countAssets,
  type CovarianceState,
  createCovarianceState,
} from "./covariance.js";
import { copyInPaddedArray, instancePool } from "./workspace.js";

export interface PositionOptions extends CostOptions {
  /** The number of bars that a forecast return spans. A forecast that is not renewed expires after as many. */
  horizon: number;
  /**
   * `"neutral"` holds as much long as short, `"longOnly"` holds no short position, and `"directional"` has neither
   * constraint. Default: neutral, or directional while only one asset has had a forecast.
   */
  mode?: "neutral" | "longOnly" | "directional";
  /** The annual volatility of the portfolio that would be held without costs. Default 0.1. */
  volatilityTarget?: number;
  /** The limit on the sum of the absolute weights. Default 1. */
  maxLeverage?: number;
  /** The limit on each asset's absolute weight. Default 0.25. */
  maxWeight?: number;
  /** The number of bars over which a past return's weight in the risk halves. Default: 20 horizons, and at least 100. */
  riskHalflife?: number;
}

export type SizerOptions = v.InferOutput<v.StrictObjectSchema<ReturnType<typeof createPositionEntries>, undefined>>;

/** Assets are numbered in the order of their first bars, and by name among those of one time. */
export interface SizerState extends CovarianceState {
  /** The kernel's `AssetState` of each asset, and its `Calibration`. */
  assetStates: Float64Array;
  calibration: Float64Array;
}

/** Bars in compressed sparse row layout, with a forecast or NaN for each. */
export interface SizerBars {
  times: Float64Array;
  rowOffsets: Int32Array;
  assetIndices: Int32Array;
  closes: Floats;
  forecasts: Float64Array;
  volatilities?: Float64Array;
}

const RISK_SHRINKAGE = 0.1;
const MIN_ABSENT_STEPS = 10;
/** The most assets × time steps in one kernel call. */
const BLOCK_CELLS = 2 ** 16;

export function createPositionEntries() {
  return {
    ...createCostEntries(),
    horizon: integerSchema(1),
    mode: v.optional(v.picklist(["neutral", "longOnly", "directional"])),
    volatilityTarget: v.optional(positiveSchema, 0.1),
    maxLeverage: v.optional(positiveSchema, 1),
    maxWeight: v.optional(positiveSchema, 0.25),
    riskHalflife: v.optional(positiveSchema),
  };
}

export function createSizerState(): SizerState {
  return {
    ...createCovarianceState(),
    assetStates: new Float64Array(),
    calibration: new Float64Array(CalibrationLayout.size / 8),
  };
}

/**
 * Returns the state after `bars`, which have `assetCount` assets in all.
 * @param onOrders Receives the time step, asset and weight of each order, with steps counted from `firstStep`.
 */
export function advanceSizer(
  state: SizerState,
  options: SizerOptions,
  bars: SizerBars,
  assetCount: number,
  onOrders: (orders: Float64Array, firstStep: number) => void,
): SizerState {
  const { horizon, mode, volatilityTarget, riskHalflife = Math.max(100, 20 * horizon) } = options;
  const stateLength = (assetCount * AssetStateLayout.size) / 8;
  return instancePool.run((workspace) => {
    const riskOptions = { halflife: riskHalflife, shrinkage: RISK_SHRINKAGE, seed: "normalized" } as const;
    const covariance = copyInCovariance(workspace, state, riskOptions, countAssets(state), assetCount);
    const assets = copyInPaddedArray(workspace, state.assetStates, stateLength);
    const calibration = workspace.copyIn(state.calibration);
    const sizer = workspace.copyInStruct(SizerLayout, {
      mode: mode ? { neutral: NEUTRAL, longOnly: LONG_ONLY, directional: DIRECTIONAL }[mode] : NEUTRAL_IF_SEVERAL,
      horizon,
      cost: options.fee + options.slippage,
      targetVarianceRate: (volatilityTarget * volatilityTarget) / YEAR,
      maxLeverage: options.maxLeverage,
      maxWeight: options.maxWeight,
      maxAbsentSteps: Math.max(MIN_ABSENT_STEPS, horizon),
      covariance,
      calibration,
      assets,
      scratch: workspace.allocate(8 * (5 * (assetCount + 1) + COVARIANCE_TILE_LENGTH)),
      capacity: assetCount,
    });
    const blockSteps = Math.ceil(BLOCK_CELLS / (assetCount + 1));
    for (let start = 0; start < bars.times.length; start += blockSteps) {
      const end = Math.min(bars.times.length, start + blockSteps);
      const firstRow = bars.rowOffsets[start];
      const endRow = bars.rowOffsets[end];
      workspace.runInScope(() => {
        const orders = workspace.allocate(8 * 3 * assetCount * (end - start));
        const input = workspace.copyInStruct(SizerInputLayout, {
          stepCount: end - start,
          times: workspace.copyIn(bars.times.subarray(start, end)),
          rowOffsets: workspace.copyIn(bars.rowOffsets.subarray(start, end + 1).map((row) => row - firstRow)),
          assetIndices: workspace.copyIn(bars.assetIndices.subarray(firstRow, endRow)),
          closes: workspace.copyIn(new Float64Array(bars.closes.subarray(firstRow, endRow))),
          forecasts: workspace.copyIn(bars.forecasts.subarray(firstRow, endRow)),
          volatilities: bars.volatilities ? workspace.copyIn(bars.volatilities.subarray(firstRow, endRow)) : 0,
          orders,
        });
        onOrders(workspace.copyOut(Float64Array, orders, 3 * workspace.kernels.sizePositions(sizer, input)), start);
      });
    }
    return {
      ...copyOutCovariance(workspace, covariance),
      assetStates: workspace.copyOut(Float64Array, assets, stateLength),
      calibration: workspace.copyOut(Float64Array, calibration, state.calibration.length),
    };
  });
}
