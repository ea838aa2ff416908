// The report on any pipeline's evaluation. An extension can add the figures and charts that are particular to one.
import { formatCount, pluralize } from "../core/format.js";
import type { NamedLearningCurve } from "../ensemble/fit-task.js";
import type { Evaluation } from "../training/evaluation.js";
import type { Pipeline } from "../training/pipeline.js";
import {
  createFixedFormatter,
  formatConfidenceInterval,
  formatTimeRange,
  getStatus,
  type NumberFormatter,
} from "./format.js";
import type { Mark, Plot, Report, Section, Status, TableRow } from "./model.js";
import * as section from "./sections.js";

export interface ReportExtension extends Partial<Pick<Report, "facts" | "figures" | "status" | "verdict">> {
  /** Formats the metric. Default: four decimals. */
  format?: NumberFormatter;
  /** The axis of the folds' bounds. Default: UTC. */
  timeAxis?: section.TimeAxis;
  /** Whether the score uses information that a live model would not have. */
  isOptimistic?: boolean;
  /** Sections that the text has too. They follow the scores by fold. */
  summarySections?: Report["sections"];
  /** The meaning of `evaluation.importance`. Default: the trees' gain. */
  importance?: { text: string; heading: string };
  /** Called only for a report with charts. They precede the shared sections. */
  createSections?(metric: section.MetricFormat): Report["sections"];
}

const GAIN_IMPORTANCE = {
  text: "The features with the largest fraction of the gain in the saved model's trees. Trees also split on noise.",
  heading: "Gain",
};

const capitalize = (text: string) => text[0].toUpperCase() + text.slice(1);

export function buildEvaluationReport(
  pipeline: Pipeline,
  evaluation: Evaluation,
  extension: ReportExtension,
  hasCharts: boolean,
): Report {
  const {
    format = createFixedFormatter(4),
    timeAxis = section.UTC_AXIS,
    isOptimistic,
    importance: importanceCaption = GAIN_IMPORTANCE,
  } = extension;
  const { key, name, lowerIsBetter } = pipeline.metric;
  const { baselines, members, importance, curves } = evaluation;
  const getScore = (scores: object) => (scores as Record<string, number>)[key];
  const metric = { name: capitalize(name), format, lowerIsBetter };
  const value = format(getScore(evaluation));
  const detail = formatConfidenceInterval({ low: evaluation.interval[0], high: evaluation.interval[1] }, format);
  const best = baselines.toSorted((a, b) => (getScore(b) - getScore(a)) * (lowerIsBetter ? -1 : 1)).at(0);
  const gains = baselines.map(({ gain }) => getStatus(gain));
  const gainStatus = (["bad", "unclear", "good"] as const).find((status) => gains.includes(status)) ?? "unclear";
  const status: Status = extension.status ?? (isOptimistic ? "unclear" : gainStatus);
  const memberRows = members.map((member): TableRow => {
    const row = section.createScoreRow(member.name, getScore(member), metric);
    return { ...row, cells: [...row.cells, createFixedFormatter(3)(member.share)] };
  });
  return {
    title: capitalize(pipeline.name),
    facts: `${extension.facts ? `${extension.facts}; ` : ""}${pluralize(evaluation.scoredRows, "row")} scored out of fold${formatScoredRange(evaluation, timeAxis)}.`,
    headline:
      `The forecasts' ${isOptimistic ? "optimistic " : ""}${name} is ${value} (${detail})` +
      `${best ? `, against ${format(getScore(best))} for the baseline, ${best.name}` : ""}.`,
    verdict: extension.verdict ?? evaluation.verdict,
    status,
    meaning: evaluation.meaning,
    figures: [
      { label: metric.name + (isOptimistic ? " (optimistic)" : ""), value, detail, status },
      ...baselines.map((baseline) => ({
        label: `${metric.name} of ${baseline.name}`,
        value: format(getScore(baseline)),
        detail: `the model gains ${format(baseline.gain.value)}, ${formatConfidenceInterval(baseline.gain, format)}`,
      })),
      ...(extension.figures ?? []),
    ],
    sections: [
      ...((hasCharts && extension.createSections?.(metric)) || []),
      createTimelineSection(evaluation, timeAxis),
      createFoldsSection(evaluation, getScore, metric, timeAxis),
      ...(extension.summarySections ?? []),
      {
        title: `${metric.name} by member`,
        text: `Each member's score alone, and its weight in the saved model's blend.${section.formatDirection(metric)}`,
        isSummary: true,
        blocks: [{ headings: ["Member", metric.name, "Weight"], rows: memberRows }],
      },
      importance.length > 0 && {
        title: "Feature importance",
        text: importanceCaption.text,
        blocks: section.createFractionTable(importance, importanceCaption.heading),
      },
      curves.length > 0 && {
        title: "Learning curves",
        text: "The metric that early stopping monitored, on rows held out from the fit.",
        wide: curves.length > 1,
        blocks: curves.map(createCurvePlot),
      },
    ],
    notes: evaluation.notes,
  };
}

/** Returns the range of the scored times, or "" if they are not dates. */
function formatScoredRange({ folds }: Evaluation, timeAxis: section.TimeAxis): string {
  const bounds = timeAxis.time ? folds.flatMap(({ test }) => test ?? []) : [];
  return bounds.length ? `, ${formatTimeRange(Math.min(...bounds), Math.max(...bounds))}` : "";
}

/** Undefined unless every fold trains on times before its test range. */
function createTimelineSection({ folds }: Evaluation, timeAxis: section.TimeAxis): Section | undefined {
  const bounds = folds.flatMap(({ train, test }) =>
    train && test && train[0] <= train[1] && train[1] < test[0] && test[0] <= test[1] ? [{ train, test }] : [],
  );
  if (bounds.length < folds.length) return undefined;
  const rows = bounds.slice(0, section.MAX_TABLE_ROWS).map(({ train, test }, k): TableRow => {
    const marks: Mark[] = [
      { role: "faint", from: train[0], to: train[1] },
      { role: "model", from: test[0], to: test[1] },
    ];
    return { label: String(k + 1), cells: [timeAxis.format(test[0])], marks };
  });
  const track = section.createTimeTrack(timeAxis, bounds[0].train[0], bounds.at(-1)!.test[1]);
  return {
    title: "Folds",
    text: "Each fold is scored with models fitted on earlier rows, less those whose outcomes could reach into it.",
    blocks: [{ headings: ["Fold", "Scored from"], rows, legend: { faint: "Fitted", model: "Scored" }, ...track }],
  };
}

function createFoldsSection(
  { folds, baselines }: Evaluation,
  getScore: (fold: object) => number,
  metric: section.MetricFormat,
  timeAxis: section.TimeAxis,
): Section {
  const sign = metric.lowerIsBetter ? -1 : 1;
  const winCount = folds.filter((fold) => fold.baselines.every((score) => sign * (getScore(fold) - score) > 0)).length;
  const rows = folds.slice(0, section.MAX_TABLE_ROWS).map((fold, k): TableRow => ({
    label: `${k + 1}${fold.test ? `  ${timeAxis.format(fold.test[0])}` : ""}`,
    cells: [formatCount(fold.scoredRows), ...[getScore(fold), ...fold.baselines].map(metric.format)],
    marks: [section.createBar(getScore(fold)), ...fold.baselines.map((from) => ({ role: "baseline" as const, from }))],
  }));
  const headings = ["Fold", "Rows", metric.name, ...baselines.map(({ name }) => capitalize(name))];
  return {
    title: `${metric.name} by fold`,
    text: `The model is ahead of every baseline in ${winCount} of ${pluralize(folds.length, "fold")}.${section.formatDirection(metric)}`,
    wide: true,
    isSummary: true,
    blocks: [{ headings, rows, legend: { model: "Model", baseline: "Baselines" } }],
  };
}

function createCurvePlot({ name, metric, values, best }: NamedLearningCurve): Plot {
  const bestIndex = best - 1;
  const indices = [...new Set([...section.sampleIndices(values.length), Math.max(0, bestIndex)])].sort((a, b) => a - b);
  return {
    x: { label: name.startsWith("trees") ? "Round" : "Epoch", values: indices.map((k) => k + 1) },
    series: [
      { name: `${name}: ${metric}`, role: "model", values: indices.map((k) => values[k]) },
      {
        name: "Kept",
        role: "baseline",
        shape: "dots",
        values: indices.map((k) => (k === bestIndex ? values[k] : NaN)),
      },
    ],
  };
}
