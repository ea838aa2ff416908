// The figures, verdict and charts of a backtest. The returns report includes them, and `returns backtest` shows them alone.
import { formatTruncatedList, pluralize } from "../core/format.js";
import { formatInterval } from "../data/interval.js";
import { backtestStrategy, type Strategy, type StrategyBacktest } from "../portfolio/strategy.js";
import {
  BASIS_POINT_DEFINITION,
  createFixedFormatter,
  createSignificantFormatter,
  formatBasisPoints,
  formatConfidenceInterval,
  formatPercent,
  formatRate,
  formatTimeRange,
  getStatus,
} from "./format.js";
import type { Report, Section } from "./model.js";
import * as section from "./sections.js";

/** With a smaller fraction of the forecasts above their cost, the verdict calls them too small to trade. */
const MIN_TRADABLE_FRACTION = 0.05;
const CURVE_FEES = [0, 0.0001, 0.0002, 0.0005, 0.001, 0.002];
const OUTCOMES = { good: "made money", bad: "lost money", unclear: "made no clear gain or loss" };

/** @param mayClaimProfit False if the forecasts failed another test of skill, which makes a gain's status "unclear". */
export function describeBacktest({ options }: Strategy, result: StrategyBacktest, mayClaimProfit = true) {
  const { netReturn, sharpe, sharpeInterval, maxDrawdown, turnover, exposure, breakEvenFee, tradableFraction } = result;
  const estimate = { value: sharpe, low: sharpeInterval[0], high: sharpeInterval[1] };
  const sharpeStatus = result.ruinTime === undefined ? getStatus(estimate) : "bad";
  const status = sharpeStatus === "good" && !mayClaimProfit ? "unclear" : sharpeStatus;
  const cost = `a ${formatRate(options.fee)} fee${options.slippage ? ` and ${formatRate(options.slippage)} of slippage` : ""}`;
  const outcome = turnover
    ? `the backtest ${result.ruinTime === undefined ? OUTCOMES[status] : "lost all its equity"}`
    : "the backtest traded nothing";
  const isTooSmall = tradableFraction < MIN_TRADABLE_FRACTION;
  const formatRatio = createFixedFormatter(2);
  const figures: Report["figures"] = [
    {
      label: `Return after a ${formatRate(options.fee)} fee`,
      value: formatPercent(netReturn, 2),
      detail: `the largest drawdown is ${formatPercent(maxDrawdown, 2)}`,
      status,
    },
    {
      label: "Sharpe ratio",
      value: formatRatio(turnover ? sharpe : NaN),
      detail: turnover ? formatConfidenceInterval(estimate, formatRatio) : "nothing was traded",
    },
    {
      label: "Break-even fee",
      // The ratio of a few orders' gain to their value is noise.
      value: isTooSmall ? "n/a" : breakEvenFee > 0 ? formatRate(breakEvenFee) : "None",
      detail: `for orders of ${createSignificantFormatter(3)(turnover)} times the equity, with ${formatPercent(exposure.gross)} invested on average`,
    },
  ];
  const verdict = isTooSmall
    ? `The forecasts are too small to trade: ${tradableFraction ? `only ${formatRate(tradableFraction, 2)}` : "none"} of them exceed ${cost}, and ${outcome}.`
    : `After ${cost}, ${outcome}.`;
  return { status, verdict, figures } satisfies Partial<Report>;
}

export function createBacktestSections(strategy: Strategy, result: StrategyBacktest): Section[] {
  const { time, equity, costs, turnover } = result;
  if (!turnover) return [createFeeSection(strategy, result)];
  const firstStep = findFirstStep(strategy);
  const steps = section.sampleIndices(time.length - firstStep).map((index) => firstStep + index);
  const x = section.createAxis(
    section.UTC_AXIS,
    steps.map((step) => time[step]),
  );
  // Each point is the deepest drawdown since the previous point, so that sampling cannot hide the maximum.
  let peak = 1;
  const drawdowns = steps.map((end, k) => {
    let drawdown = 0;
    for (let step = k ? steps[k - 1] + 1 : end; step <= end; step++) {
      peak = Math.max(peak, equity[step]);
      drawdown = Math.min(drawdown, equity[step] / peak - 1);
    }
    return 100 * drawdown;
  });
  const netReturns = steps.map((step) => 100 * (equity[step] - 1));
  return [
    {
      title: "Equity",
      text:
        `The gain on the initial equity, after costs. ` +
        `Fees took ${formatRate(costs.fee)} of the initial equity, slippage ${formatRate(costs.slippage)} and funding ${formatRate(costs.funding)}.`,
      wide: true,
      blocks: [{ x, unit: "%", fromZero: true, series: [{ name: "After costs", role: "net", values: netReturns }] }],
      footnote: describeRules(strategy),
    },
    {
      title: "Drawdown",
      text: "The loss from the highest equity so far.",
      blocks: [{ x, unit: "%", fromZero: true, series: [{ name: "Drawdown", role: "loss", values: drawdowns }] }],
    },
    createFeeSection(strategy, result),
  ];
}

function createFeeSection(strategy: Strategy, result: StrategyBacktest): Section {
  const { options, isUnscaled } = strategy;
  const fees = [...new Set([...CURVE_FEES, options.fee])].sort((a, b) => a - b);
  const values = fees.map(
    (fee) =>
      100 * (fee === options.fee ? result : backtestStrategy({ ...strategy, options: { ...options, fee } })).netReturn,
  );
  const selected = values.map((value, k) => (fees[k] === options.fee ? value : NaN));
  return {
    title: "Return against the fee",
    text:
      `Each point is a backtest ${isUnscaled ? "of the same orders" : "with positions sized for that fee, so a higher fee trades less"}. ` +
      `This report uses a fee of ${formatRate(options.fee)} (${formatBasisPoints(options.fee)}) on each purchase and sale. ${BASIS_POINT_DEFINITION}`,
    blocks: [
      {
        x: { label: "Fee", unit: "%", values: fees.map((fee) => 100 * fee) },
        unit: "%",
        fromZero: true,
        series: [
          { name: "Net return", role: "net", values },
          { name: "This report", role: "baseline", shape: "dots", values: selected },
        ],
      },
    ],
  };
}

function describeRules({ options, delay, isUnscaled }: Strategy): string {
  const band = isUnscaled
    ? "These forecasts are scores, which cannot be compared with a fee, so all of them are traded"
    : "A forecast that is smaller than its cost is not traded";
  return (
    `Positions are scaled by risk, toward an annual volatility of ${formatRate(options.volatilityTarget)} with at most ${formatRate(options.maxLeverage)} of the equity invested. ${band}. ` +
    `An order is filled ${delay ? `${pluralize(delay, "close")} after its forecast` : "at its forecast's own close"}, unless that bar is locked or has no volume. ` +
    `Positions earn plain price returns. ${options.slippage ? "Borrowing is" : "The spread, price impact and borrowing are"} not modelled, so expect real trading to earn less.`
  );
}

/** Returns the time step of the first forecast, or 0 if there is none. */
function findFirstStep({ bars, forecasts }: Strategy): number {
  const firstRow = forecasts.findIndex((forecast) => !Number.isNaN(forecast));
  return Math.max(0, bars.rowOffsets.findIndex((offset) => offset > firstRow) - 1);
}

/** The report of `returns backtest`. Without `hasCharts` it is a summary for text. */
export function buildBacktestReport(strategy: Strategy, result: StrategyBacktest, hasCharts: boolean): Report {
  const { assets, times, interval, notes } = strategy.bars;
  const description = describeBacktest(strategy, result);
  const [netReturn, sharpe] = description.figures;
  const profits = Object.entries(result.profitByAsset).map(([key, score]) => ({ key, score }));
  const profitFormat = { name: "Profit", format: (profit: number) => formatPercent(profit, 2) };
  return {
    title: "Backtest",
    facts: `${pluralize(assets.length, "asset")} (${formatTruncatedList(assets)}), traded on ${formatInterval(interval)} bars ${formatTimeRange(times[findFirstStep(strategy)], times.at(-1)!)}.`,
    headline: !result.turnover
      ? "The forecasts led to no trades."
      : `The forecasts returned ${netReturn.value} after costs, with a Sharpe ratio of ${sharpe.value} (${sharpe.detail}).`,
    meaning: `Each forecast is taken as the expected return over ${pluralize(strategy.options.horizon, "bar")}. The result is a test only if they were made without these outcomes.`,
    ...description,
    sections: hasCharts
      ? [
          ...createBacktestSections(strategy, result),
          result.turnover > 0 && section.createRankingSection("Asset", profits, profitFormat),
        ]
      : [],
    notes,
  };
}
