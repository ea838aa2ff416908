import * as v from "valibot";
import { HoldingLayout, readHolding, SimulationLayout } from "#wasm/portfolio";
import { clamp } from "../core/math.js";
import { integerSchema, parseOptions } from "../core/options.js";
import { divideRange } from "../core/range.js";
import { type BarsInput, toPanel } from "../data/bars.js";
import { YEAR } from "../data/interval.js";
import type { Panel } from "../data/panel.js";
import { blockBootstrap } from "../metrics/interval.js";
import { type CostOptions, createCostEntries } from "./costs.js";
import { type AlignedRows, alignRows, type PositionTable } from "./long-table.js";
import { instancePool } from "./workspace.js";

export interface BacktestOptions extends CostOptions {
  /** The number of closes from an order's decision to its fill. Default 1. */
  delay?: number;
}

/** Amounts are fractions of the initial equity. Ratios and means start at the first order. */
export interface BacktestResult {
  /** Each bar's open time, and the equity at its close. The initial equity is 1. */
  time: Float64Array;
  equity: Float64Array;
  netReturn: number;
  /** The mean over the standard deviation of the bars' returns, annualized by their calendar, and its 95% interval. */
  sharpe: number;
  sharpeInterval: [low: number, high: number];
  /** The annualized standard deviation of the bars' returns. */
  volatility: number;
  /** The largest loss from a peak, as a positive fraction of that peak. */
  maxDrawdown: number;
  /** The sum of all fills, each as a fraction of the equity at the time. */
  turnover: number;
  /** The means of the sum of the absolute weights, and of the signed weights. */
  exposure: { gross: number; net: number };
  /** Funding is negative where more was received than paid. */
  costs: { fee: number; slippage: number; funding: number };
  /** Each asset's gain less its costs. They sum to `netReturn`, unless the account was ruined. */
  profitByAsset: Record<string, number>;
  /** The fee at which the bars' returns would sum to 0, for the same orders. NaN if nothing was traded. */
  breakEvenFee: number;
  /** The open time of the bar in which the equity reached 0. It stays 0, and nothing more is traded. */
  ruinTime?: number;
}

/** The fields besides `close` that a backtest reads, where the bars have them. */
export const BACKTEST_FIELDS = ["high", "low", "volume", "funding"];

export const delaySchema = () => v.optional(integerSchema(0, 2 ** 30), 1);

const MAX_BOOTSTRAP_BLOCKS = 50;
const MIN_BLOCK_STEPS = 10;

/**
 * Simulates target weights on bars, with fees, slippage and funding. Units are held between fills, and equity compounds.
 * An order waits for a bar that has volume and is not locked, and a delisted asset is closed at its last price.
 * @param positions Orders from `computePositions`, or any others.
 * @throws {QuantwasmError} `UNKNOWN_ASSET`, `INVALID_TIME` or `INVALID_VALUE` for a row that matches no bars or has no weight.
 */
export function runBacktest(bars: BarsInput, positions: PositionTable, options?: BacktestOptions): BacktestResult {
  const schema = v.strictObject({ ...createCostEntries(), delay: delaySchema() });
  const { fee, slippage, delay } = parseOptions(schema, options, "runBacktest");
  const panel = toPanel(bars, { fields: BACKTEST_FIELDS });
  const orders = alignRows(panel, positions, "positions", "weight", false);
  const { ruinStep, profits, equity, tradedValue, fundingPaid, grossValue, netValue } = simulateOrders(
    panel,
    orders,
    fee + slippage,
    delay,
  );

  const { times } = panel;
  const firstStep = Math.max(0, orders.offsets.findIndex((offset) => offset > 0) - 1);
  const endStep = ruinStep < 0 ? times.length : ruinStep + 1;
  const totals = { traded: 0, funding: 0, turnover: 0, gross: 0, net: 0, returnBeforeFee: 0 };
  let peak = 1;
  let maxDrawdown = 0;
  const returns = new Float64Array(endStep - firstStep);
  for (let step = firstStep; step < endStep; step++) {
    const previousEquity = step ? equity[step - 1] : 1;
    returns[step - firstStep] = equity[step] / previousEquity - 1;
    peak = Math.max(peak, equity[step]);
    maxDrawdown = Math.max(maxDrawdown, 1 - equity[step] / peak);
    totals.traded += tradedValue[step];
    totals.funding += fundingPaid[step];
    totals.turnover += tradedValue[step] && tradedValue[step] / (equity[step] + (fee + slippage) * tradedValue[step]);
    totals.gross += grossValue[step] / (equity[step] || 1);
    totals.net += netValue[step] / (equity[step] || 1);
    totals.returnBeforeFee += (equity[step] + fee * tradedValue[step]) / previousEquity - 1;
  }
  // The first order's bar precedes every holding period. With no delay it pays a cost, which joins the next return.
  if (returns.length > 1) returns[1] = (1 + returns[0]) * (1 + returns[1]) - 1;
  return {
    time: times.slice(),
    equity,
    netReturn: equity[times.length - 1] - 1,
    ...estimateSharpe(returns.subarray(1), ((returns.length - 1) * YEAR) / (times[endStep - 1] - times[firstStep])),
    maxDrawdown,
    turnover: totals.turnover,
    exposure: { gross: totals.gross / returns.length, net: totals.net / returns.length },
    costs: { fee: fee * totals.traded, slippage: slippage * totals.traded, funding: totals.funding },
    profitByAsset: Object.fromEntries(panel.assets.map((name, asset) => [name, profits[asset]])),
    breakEvenFee: totals.turnover ? totals.returnBeforeFee / totals.turnover : NaN,
    ...(ruinStep >= 0 && { ruinTime: times[ruinStep] }),
  };
}

function simulateOrders(
  { assets, times, rowOffsets, assetIndices, fields }: Panel,
  orders: AlignedRows,
  cost: number,
  delay: number,
) {
  const columns = [fields.close, fields.high, fields.low, fields.volume, fields.funding];
  const isSinglePrecision = columns.every((column) => !(column instanceof Float64Array));
  return instancePool.run((workspace) => {
    const [closes, highs, lows, volumes, funding] = columns.map((column) => {
      if (!column) return 0;
      return workspace.copyIn(isSinglePrecision || column instanceof Float64Array ? column : new Float64Array(column));
    });
    const allocateOutput = () => workspace.allocateZeroed(8 * times.length);
    const outputs = {
      equity: allocateOutput(),
      tradedValue: allocateOutput(),
      fundingPaid: allocateOutput(),
      grossValue: allocateOutput(),
      netValue: allocateOutput(),
    };
    const holdings = workspace.allocateZeroed(HoldingLayout.size * assets.length);
    const simulation = workspace.copyInStruct(SimulationLayout, {
      ...outputs,
      stepCount: times.length,
      assetCount: assets.length,
      delay,
      cost,
      rowOffsets: workspace.copyIn(rowOffsets),
      assetIndices: workspace.copyIn(assetIndices),
      isSinglePrecision: Number(isSinglePrecision),
      closes,
      highs,
      lows,
      volumes,
      funding,
      orderOffsets: workspace.copyIn(orders.offsets),
      orderAssets: workspace.copyIn(orders.assetIndices),
      orderWeights: workspace.copyIn(orders.values),
      holdings,
    });
    const ruinStep = workspace.kernels.simulateOrders(simulation);
    const series = Object.entries(outputs).map(([name, address]) => [
      name,
      workspace.copyOut(Float64Array, address, times.length),
    ]);
    const profits = assets.map(
      (_, asset) => workspace.readStruct(readHolding, holdings + asset * HoldingLayout.size).profit,
    );
    return { ruinStep, profits, ...(Object.fromEntries(series) as Record<keyof typeof outputs, Float64Array>) };
  });
}

/** The interval is from a block bootstrap. Returns that never vary have a Sharpe ratio of 0. */
function estimateSharpe(
  returns: Float64Array,
  barsPerYear: number,
): Pick<BacktestResult, "sharpe" | "sharpeInterval" | "volatility"> {
  const sumReturns = (start: number, end: number) => {
    let total = 0;
    let sumOfSquares = 0;
    for (let step = start; step < end; step++) {
      total += returns[step];
      sumOfSquares += returns[step] * returns[step];
    }
    return [end - start, total, sumOfSquares];
  };
  const computeVolatility = ([count, total, sumOfSquares]: readonly number[]) =>
    Math.sqrt((barsPerYear * (sumOfSquares - (total * total) / count)) / (count - 1)) || 0;
  const edges = divideRange(
    { start: 0, end: returns.length },
    clamp(Math.floor(returns.length / MIN_BLOCK_STEPS), 1, MAX_BOOTSTRAP_BLOCKS),
  );
  const { value, low, high } = blockBootstrap(
    edges.slice(1).map((end, k) => sumReturns(edges[k], end)),
    (sums) => computeVolatility(sums) && (barsPerYear * sums[1]) / sums[0] / computeVolatility(sums),
  );
  return { sharpe: value, sharpeInterval: [low, high], volatility: computeVolatility(sumReturns(0, returns.length)) };
}
