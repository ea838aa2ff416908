// The competition's score: the total profit times an annualized t-statistic of the daily profits.
import { clamp } from "../../core/math.js";
import { divideRange, type IndexRange } from "../../core/range.js";
import { type Column, type Floats, toFloats } from "../../data/column.js";
import { blockBootstrap, type Estimate } from "../../metrics/interval.js";
import type { Trades } from "./dataset.js";
import { validateCells } from "./trade-table.js";

export interface UtilityScore {
  /** `profit` times `t`, with `t` clamped to 0 to 6. */
  utility: number;
  /** The sum of weight × return over the trades taken. */
  profit: number;
  /** Σp / √Σp² × √(250 / dates), where p is each date's profit. It is 0 if every p is 0. */
  t: number;
}

const TRADING_DAYS = 250;
const MAX_T = 6;
/** The minimum length of a bootstrap block, in multiples of the overlap. */
const HORIZONS_PER_BLOCK = 3;

/**
 * Computes the utility of a series of daily profits.
 * @param dailyProfits Each date's profit, with 0 for a date without a trade.
 * @returns The utility and the total profit, in the unit of `dailyProfits`, and the statistic `t`.
 * @throws {QuantwasmError} `INVALID_VALUE` if a profit is not finite.
 */
export function utility(dailyProfits: Column): UtilityScore {
  const profits = toFloats(dailyProfits, "dailyProfits");
  const sums = sumProfits(profits);
  if (!Number.isFinite(sums[0])) validateCells(profits, "dailyProfits", "finite", Number.isFinite);
  return computeUtility(sums);
}

/** Returns the sum, the sum of squares and the count. */
function sumProfits(profits: Floats): number[] {
  let total = 0;
  let squares = 0;
  for (let i = 0; i < profits.length; i++) {
    total += profits[i];
    squares += profits[i] * profits[i];
  }
  return [total, squares, profits.length];
}

function computeUtility([profit, squares, dateCount]: readonly number[]): UtilityScore {
  const t = squares > 0 ? (profit / Math.sqrt(squares)) * Math.sqrt(TRADING_DAYS / dateCount) : 0;
  return { utility: clamp(t, 0, MAX_T) * profit + 0, profit, t };
}

/** Sums the profit of each of `dates`. `actions` starts at the first row of `dates`. */
export function computeDailyProfits(trades: Trades, dates: IndexRange, actions: ArrayLike<number>): Float64Array {
  const { groupOffsets, tradeWeights, returns } = trades;
  return new Float64Array(dates.end - dates.start).map((_, d) => {
    let profit = 0;
    for (let row = groupOffsets[dates.start + d]; row < groupOffsets[dates.start + d + 1]; row++) {
      if (actions[row - groupOffsets[dates.start]]) profit += tradeWeights[row] * returns[0][row];
    }
    return profit;
  });
}

/**
 * Estimates the score `key` with its 95% block-bootstrap interval, which is NaN with fewer than two blocks. `horizon` is
 * the known or measured overlap, and `gap` is an upper bound on it.
 */
export function estimateScore(profits: Float64Array, key: keyof UtilityScore, gap: number, horizon: number): Estimate {
  const length = Math.max(HORIZONS_PER_BLOCK * (horizon - 1), clamp(gap, 1, Math.floor(Math.sqrt(profits.length))));
  const edges = divideRange({ start: 0, end: profits.length }, Math.max(1, Math.floor(profits.length / length)));
  const blocks = edges.slice(1).map((end, k) => sumProfits(profits.subarray(edges[k], end)));
  const { value, low, high } = blockBootstrap(blocks, (sums) => computeUtility(sums)[key]);
  // The bootstrap omits the covariance of adjacent blocks, which is (horizon - 1) / (3 × length) of the variance.
  const widening = (high - value) * (1 / Math.sqrt(1 - Math.max(0, horizon - 1) / (3 * length)) - 1);
  return { value, low: low - widening, high: high + widening };
}

/** Estimates the profit of `profits` beyond that of `baseline` on the same dates. */
export function estimateGain(profits: Float64Array, baseline: Float64Array, gap: number, horizon: number): Estimate {
  const differences = profits.map((profit, d) => profit - baseline[d]);
  return estimateScore(differences, "profit", gap, horizon);
}
