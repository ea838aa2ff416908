import { formatCount, formatTruncatedList, pluralize } from "../../core/format.js";
import type { TrainedVolatilityModel, VolatilityEvaluation } from "../../pipelines/volatility/index.js";
import { createRmsAccumulator } from "../accumulator.js";
import type { ReportExtension } from "../evaluation.js";
import { BASIS_POINT_DEFINITION, createFixedFormatter } from "../format.js";
import { createGapsSection } from "../gaps.js";
import type { Section } from "../model.js";
import * as section from "../sections.js";

export function extendVolatilityReport({ evaluation, stocks }: TrainedVolatilityModel): ReportExtension {
  const { predictions, baselines, drift } = evaluation;
  const format = createFixedFormatter(4);
  const qlikeBaselines = baselines.map(({ name, qlike }) => `${format(qlike)} for ${name}`).join(", ");
  const driftFeatures = drift?.importance.slice(0, 3).map(({ feature }) => feature) ?? [];
  return {
    timeAxis: evaluation.timed ? section.UTC_AXIS : createBucketAxis("Bucket"),
    isOptimistic: evaluation.lookAhead,
    facts: `${pluralize(evaluation.rows, "target")} of ${pluralize(stocks.length, "stock")} (${formatTruncatedList(stocks)}) in ${pluralize(evaluation.buckets, "bucket")}`,
    figures: [
      { label: "QLIKE", value: format(evaluation.qlike), detail: qlikeBaselines },
      ...(driftFeatures.length
        ? [{ label: "Drift AUC", value: format(drift!.auc), detail: `mostly ${driftFeatures.join(", ")}` }]
        : []),
    ],
    createSections(metric) {
      const accumulator = createRmsAccumulator((row) => predictions.prediction[row] / predictions.target[row] - 1);
      const { times, timeAxis } = getScoredTimes(evaluation);
      return [
        evaluation.order !== "unknown" && section.createRollingSection(times, timeAxis, accumulator, metric),
        {
          footnote: BASIS_POINT_DEFINITION,
          ...section.createDecilesSection(predictions, {
            outcome: "volatility",
            toScale: true,
            unit: " bp",
          }),
        },
        section.createGroupsSection("Stock", predictions.stock, accumulator, metric),
        createMissingBucketsSection(predictions.stock, times, timeAxis),
        drift && {
          title: "Drift",
          text: "The measures by which trees distinguish earlier buckets from later ones. An AUC of 0.5 means no change.",
          blocks: section.createFractionTable(drift.importance, "Gain"),
        },
      ];
    },
  };
}

const createBucketAxis = (label: string): section.TimeAxis => ({
  label,
  format: (index) => `bucket ${formatCount(index)}`,
});

/** Each scored row's time. A `timeId` that is not a time need not ascend, so those buckets are numbered in row order. */
function getScoredTimes({ timed, predictions: { timeId } }: VolatilityEvaluation) {
  if (timed) return { times: timeId, timeAxis: section.UTC_AXIS };
  let index = 0;
  return {
    times: timeId.map((id, row) => (id === timeId[row - 1] ? index : ++index)),
    timeAxis: createBucketAxis("Scored bucket"),
  };
}

function createMissingBucketsSection(
  stock: readonly string[],
  rowTimes: Float64Array,
  timeAxis: section.TimeAxis,
): Section {
  const names = [...new Set(stock)];
  const columns = new Map(names.map((name, k) => [name, k]));
  const times = rowTimes.filter((time, row) => time !== rowTimes[row - 1]);
  const scored = new Uint8Array(times.length * names.length);
  for (let row = 0, step = 0; row < stock.length; row++) {
    if (rowTimes[row] !== times[step]) step++;
    scored[step * names.length + columns.get(stock[row])!] = 1;
  }
  const isMissing = (step: number, name: number) => !scored[step * names.length + name];
  const remark = "A gap is a scored bucket in which a stock has no data or no target.";
  return createGapsSection({ noun: "Stock", names, times, isMissing }, timeAxis, remark);
}
