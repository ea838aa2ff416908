// Sizing and simulation in one step, for the command line and the report.
import type { Panel } from "../data/panel.js";
import { type BacktestResult, runBacktest } from "./backtest.js";
import type { Positions } from "./long-table.js";
import { sizePanel } from "./positions.js";
import type { SizerOptions } from "./sizer.js";

/** Forecasts, and how to trade them. */
export interface Strategy {
  /** The bars after the data-quality step, so that a bad tick or a split is no profit. */
  bars: Panel;
  /** A forecast or NaN for each row of `bars`. */
  forecasts: Float64Array;
  options: SizerOptions;
  delay: number;
  /** Whether the forecasts are scores instead of expected returns. They cannot be compared with a cost, so they get no band. */
  isUnscaled?: boolean;
}

export interface StrategyBacktest extends BacktestResult {
  positions: Positions;
  /** The fraction of the forecasts whose absolute value exceeds the fee plus slippage. */
  tradableFraction: number;
}

/** Sizes positions for the strategy's costs, and simulates them with the same costs. */
export function backtestStrategy({ bars, forecasts, options, delay, isUnscaled }: Strategy): StrategyBacktest {
  const { fee, slippage } = options;
  const sizing = isUnscaled ? { ...options, fee: 0, slippage: 0 } : options;
  const positions = sizePanel(bars, forecasts, sizing);
  let forecastCount = 0;
  let tradableCount = 0;
  for (let row = 0; row < forecasts.length; row++) {
    forecastCount += +!Number.isNaN(forecasts[row]);
    tradableCount += +(Math.abs(forecasts[row]) > sizing.fee + sizing.slippage);
  }
  const tradableFraction = tradableCount / (forecastCount || 1);
  return { ...runBacktest(bars, positions, { fee, slippage, delay }), positions, tradableFraction };
}
