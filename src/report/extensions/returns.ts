import * as v from "valibot";
import { formatCount, formatTruncatedList, pluralize } from "../../core/format.js";
import { formatInterval } from "../../data/interval.js";
import { type Panel, toDenseField } from "../../data/panel.js";
import type { TrainedReturnsModel } from "../../pipelines/returns/index.js";
import { MAX_COVARIANCE_ASSETS } from "../../portfolio/covariance.js";
import { createPositionEntries } from "../../portfolio/sizer.js";
import { backtestStrategy, type Strategy } from "../../portfolio/strategy.js";
import { createCorrelationAccumulator } from "../accumulator.js";
import { createBacktestSections, describeBacktest } from "../backtest.js";
import type { ReportExtension } from "../evaluation.js";
import { formatTimeRange, formatTimestamp, getStatus } from "../format.js";
import { createGapsSection } from "../gaps.js";
import { createIcFigures, createIcSections } from "../information-coefficient.js";
import type { Section } from "../model.js";
import * as section from "../sections.js";

export function extendReturnsReport(model: TrainedReturnsModel, fee?: number): ReportExtension {
  const { evaluation, settings } = model;
  const { predictions, correlation, interval } = evaluation;
  const { bars } = evaluation.backtest;
  const status = getStatus({ value: correlation, low: interval[0], high: interval[1] });
  const backtest = fee === undefined ? undefined : backtestModel(model, fee, status === "good");
  return {
    facts:
      `${pluralize(evaluation.rows, "bar")} (${formatInterval(settings.interval)}) of ${pluralize(evaluation.assets, "asset")} ` +
      `(${formatTruncatedList(settings.assets)}), ${formatTimeRange(bars.times[0], bars.times.at(-1)!)}`,
    verdict: backtest && `${evaluation.verdict} ${backtest.verdict}`,
    status: status === "good" && backtest?.status !== "good" ? "unclear" : status,
    figures: [...createIcFigures(evaluation), ...(backtest?.figures ?? [])],
    summarySections: createIcSections(evaluation),
    importance: {
      text: "How much the saved model's forecasts change when one feature is permuted, as a fraction of the total. It shows what the model uses, not what works.",
      heading: "Importance",
    },
    createSections(metric) {
      const outcomes = { ...predictions, weights: evaluation.weights };
      const accumulator = createCorrelationAccumulator(outcomes);
      const outcome = settings.target === "net" ? "net return" : "return";
      return [
        ...(backtest?.sections ?? []),
        section.createRollingSection(predictions.time, section.UTC_AXIS, accumulator, metric),
        section.createDecilesSection(outcomes, { outcome, toScale: settings.preset === "default", unit: "%" }),
        section.createGroupsSection("Asset", predictions.asset, accumulator, metric),
        createMissingBarsSection(bars),
      ];
    },
  };
}

function backtestModel(model: TrainedReturnsModel, fee: number, hasSkill: boolean) {
  if (model.assets.length > MAX_COVARIANCE_ASSETS) {
    const verdict = `There is no backtest, since positions are limited to ${formatCount(MAX_COVARIANCE_ASSETS)} assets.`;
    return { status: "unclear", verdict, figures: [], sections: [] };
  }
  const strategy = createStrategy(model, fee);
  const result = backtestStrategy(strategy);
  return { ...describeBacktest(strategy, result, hasSkill), sections: createBacktestSections(strategy, result) };
}

/** Trades the out-of-fold forecasts with the default options. Extra assets are not traded. */
function createStrategy({ evaluation, settings }: TrainedReturnsModel, fee: number): Strategy {
  const { bars, firstStep, forecasts: foldForecasts } = evaluation.backtest;
  const { horizon, market, preset } = settings;
  const firstRow = bars.rowOffsets[firstStep];
  const forecasts = new Float64Array(bars.assetIndices.length).map((_, row) =>
    row >= firstRow && market[bars.assetIndices[row]] > 0 ? foldForecasts[row - firstRow] : NaN,
  );
  const options = v.parse(v.object(createPositionEntries()), { horizon, fee });
  return { bars, forecasts, options, delay: settings.delay, isUnscaled: preset === "published" };
}

function createMissingBarsSection(panel: Panel): Section {
  const { assets, times, interval: length } = panel;
  const close = toDenseField(panel, "close");
  const isMissing = (step: number, asset: number) => Number.isNaN(close[step * assets.length + asset]);
  let pauseCount = 0;
  let longest = 1;
  for (let step = 1; step < times.length; step++) {
    const gap = times[step] - times[step - 1];
    if (Math.round(gap / length) > 1) pauseCount++;
    if (gap > times[longest] - times[longest - 1]) longest = step;
  }
  const paused = pauseCount
    ? `All assets pause together ${pluralize(pauseCount, "time")}, the longest from ${formatTimestamp(times[longest - 1])} to ${formatTimestamp(times[longest])}.`
    : "No interval is skipped by all of them.";
  return createGapsSection({ noun: "Asset", names: assets, times, isMissing }, section.UTC_AXIS, paused);
}
