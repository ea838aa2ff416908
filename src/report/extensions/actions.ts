import { formatCount, formatTruncatedList, pluralize } from "../../core/format.js";
import type { ActionsEvaluation, TrainedActionsModel } from "../../pipelines/actions/index.js";
import type { Accumulator } from "../accumulator.js";
import type { ReportExtension } from "../evaluation.js";
import {
  createFixedFormatter,
  createSignificantFormatter,
  formatConfidenceInterval,
  formatPercent,
  getStatus,
} from "../format.js";
import type { Section } from "../model.js";
import * as section from "../sections.js";

export function extendActionsReport({ evaluation }: TrainedActionsModel): ReportExtension {
  const { predictions, columns, optimistic, missing, stoppingAuc } = evaluation;
  const format = createSignificantFormatter(4);
  const formatAuc = createFixedFormatter(4);
  const timeAxis = evaluation.calendar ? section.UTC_AXIS : { label: "Day", format: (day: number) => `day ${day}` };
  const profit = { value: evaluation.profit, low: evaluation.profitInterval[0], high: evaluation.profitInterval[1] };
  const status = getStatus(profit);
  const outcomes = { prediction: predictions.probability, target: predictions.return, weights: predictions.weight };
  return {
    format,
    timeAxis,
    isOptimistic: optimistic,
    facts:
      `${pluralize(evaluation.rows, "row")} on ${pluralize(evaluation.dates, "date")}, with a horizon of ${pluralize(evaluation.horizon, "date")}, a gap of ${pluralize(evaluation.gap, "date")} ` +
      `before each fold and ${pluralize(columns.features.length, "feature")} (${formatTruncatedList(columns.features, 6)})`,
    status: status === "good" && (optimistic || getStatus(evaluation.gain) !== "good") ? "unclear" : status,
    figures: [
      {
        label: "Profit before costs",
        value: format(profit.value),
        detail: formatConfidenceInterval(profit, format),
        status,
      },
      {
        label: "Trades taken",
        value: formatPercent(evaluation.taken, 0),
        detail: `on ${pluralize(evaluation.scoredDates, "date")}`,
      },
      { label: "AUC", value: formatAuc(evaluation.auc), detail: "0.5 is chance" },
      ...(stoppingAuc === undefined
        ? []
        : [{ label: "Stopping AUC", value: formatAuc(stoppingAuc), detail: "weighted as published" }]),
    ],
    createSections: () => [
      createProfitSection(evaluation, timeAxis),
      section.createRollingSection(predictions.date, timeAxis, createProfitAccumulator(predictions), {
        name: "Profit per trade offered",
        format,
      }),
      section.createDecilesSection(outcomes, { outcome: "return", forecast: "probability", toScale: false }),
      {
        title: "Gaps in the data",
        text: `Values are missing for ${formatCount(missing.length)} of ${pluralize(columns.features.length, "feature")}.`,
        blocks: section.createFractionTable(missing, "Missing"),
      },
    ],
  };
}

function createProfitSection({ daily }: ActionsEvaluation, timeAxis: section.TimeAxis): Section {
  const dates = section.sampleIndices(daily.date.length).map((index) => daily.date[index]);
  return {
    title: "Profit before costs",
    text: "The running total of weight × return over the trades taken, on the scored dates.",
    wide: true,
    blocks: [
      {
        x: section.createAxis(timeAxis, dates),
        series: [
          { name: "The decisions", role: "model", values: section.sampleCumulativeSum(daily.profit) },
          { name: "Taking every trade", role: "baseline", values: section.sampleCumulativeSum(daily.takeEverything) },
        ],
      },
    ],
  };
}

function createProfitAccumulator({ action, weight, return: outcome }: ActionsEvaluation["predictions"]): Accumulator {
  const sumRows = (start: number, end: number) => {
    let profit = 0;
    for (let row = start; row < end; row++) profit += action[row] * weight[row] * outcome[row];
    return [end - start, profit];
  };
  return { sumRows, computeScore: ([count, profit]) => profit / count };
}
