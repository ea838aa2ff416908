// The sections that the pipelines share.
import { clamp, lowerBound } from "../core/math.js";
import { DAY } from "../data/time.js";
import { formatCount } from "../core/format.js";
import { divideRange } from "../core/range.js";
import { computeMoments } from "../metrics/metrics.js";
import { BASIS_POINTS, type NumberFormatter, formatTimestamp, formatPercent } from "./format.js";
import type { Axis, Mark, TableRow, Section, Series, Table } from "./model.js";
import { addSums, type Outcomes, sumByKey, type Accumulator } from "./accumulator.js";

/** How a metric is named and formatted. */
export interface MetricFormat {
  name: string;
  format: NumberFormatter;
  lowerIsBetter?: boolean;
  /** The unit of its plots, if `format` has one. */
  unit?: Unit;
}

type Unit = "%" | " bp";

const getScale = (unit?: Unit) => (unit ? { "%": 100, " bp": BASIS_POINTS }[unit] : 1);

/** A pipeline's unit of time: in milliseconds, or in numbered dates or buckets. */
export interface TimeAxis extends Omit<Axis, "values"> {
  format: NumberFormatter;
}

export const UTC_AXIS: TimeAxis = { label: "UTC", time: true, format: formatTimestamp };

export const MAX_TABLE_ROWS = 24;
const EXTREME_ROW_COUNT = 8;
const MAX_PLOT_POINTS = 400;
export const MAX_FEATURES = 12;
const ROLLING_STEPS = 200;
const ROLLING_WINDOWS = 10;
const DECILES = 10;

/** Returns evenly spaced indices below `count`, including the first and the last. */
export function sampleIndices(count: number): number[] {
  return count > MAX_PLOT_POINTS
    ? divideRange({ start: 0, end: count - 1 }, MAX_PLOT_POINTS)
    : [...Array(count).keys()];
}

/** Returns the cumulative sum of `amounts` at the indices of `sampleIndices`. */
export function sampleCumulativeSum(amounts: Float64Array): number[] {
  let total = 0;
  let next = 0;
  return sampleIndices(amounts.length).map((index) => {
    while (next <= index) total += amounts[next++];
    return total;
  });
}

export function createAxis({ label, time }: TimeAxis, values: number[]): Axis {
  return { label, time, values };
}

/** A table's track from one time to another. Over several days the ends are labelled by their dates alone. */
export function createTimeTrack(
  { time, format }: TimeAxis,
  first: number,
  last: number,
): Pick<Table, "domain" | "axis"> {
  const formatEnd = (end: number) => format(time && last - first > 3 * DAY ? Math.floor(end / DAY) * DAY : end);
  return { domain: [first, last], axis: [formatEnd(first), formatEnd(last)] };
}

export function createBar(value: number, role: Mark["role"] = value < 0 ? "loss" : "model"): Mark {
  return { role, from: 0, to: value };
}

export function createScoreRow(label: string, score: number, { format }: MetricFormat, role?: Mark["role"]): TableRow {
  return { label, cells: [format(score)], marks: [createBar(score, role)] };
}

/** The score of each asset, stock or cluster: all of a few, or the best and worst of many. */
export function createGroupsSection(
  noun: string,
  keys: ArrayLike<string | number>,
  accumulator: Accumulator,
  metric: MetricFormat,
): Section | undefined {
  const scores = Array.from(sumByKey(keys, accumulator.sumRows), ([key, sums]) => ({
    key,
    score: accumulator.computeScore(sums),
  }));
  return createRankingSection(noun, scores, metric);
}

/** Tabulates `scores`, which it sorts in place. */
export function createRankingSection(
  noun: string,
  scores: { key: string | number; score: number }[],
  metric: MetricFormat,
): Section | undefined {
  if (scores.length < 2) return undefined;
  scores.sort((a, b) => (metric.lowerIsBetter ? a.score - b.score : b.score - a.score));
  const median = (scores[(scores.length - 1) >> 1].score + scores[scores.length >> 1].score) / 2;
  const createRow = ({ key, score }: (typeof scores)[number]) => createScoreRow(String(key), score, metric);
  const between = { label: `${formatCount(scores.length - 2 * EXTREME_ROW_COUNT)} more…`, cells: [""] };
  const rows =
    scores.length > MAX_TABLE_ROWS
      ? [
          ...scores.slice(0, EXTREME_ROW_COUNT).map(createRow),
          between,
          ...scores.slice(-EXTREME_ROW_COUNT).map(createRow),
        ]
      : scores.map(createRow);
  return {
    title: `${metric.name} by ${noun.toLowerCase()}`,
    text: `The median of ${formatCount(scores.length)} is ${metric.format(median)}. Some of the spread is chance.`,
    blocks: [{ headings: [noun, metric.name], rows }],
  };
}

/** `times` has each row's time, ascending. */
export function createRollingSection(
  times: Float64Array,
  timeAxis: TimeAxis,
  accumulator: Accumulator,
  metric: MetricFormat,
): Section | undefined {
  const cuts = divideRange({ start: 0, end: times.length }, ROLLING_STEPS);
  const edges = [...new Set(cuts.map((row) => lowerBound(times, times[row] ?? Infinity)))];
  const steps = edges.slice(1).map((end, k) => accumulator.sumRows(edges[k], end));
  const length = Math.ceil(steps.length / ROLLING_WINDOWS);
  const ends = edges.slice(length).map((end) => times[end - 1]);
  if (ends.length < 2) return undefined;
  const scoreWindow = (window: number[][]) =>
    getScale(metric.unit) * accumulator.computeScore(window.reduce(addSums, []));
  const overall = scoreWindow(steps);
  const series: Series[] = [
    { name: "Rolling", role: "model", values: ends.map((_, k) => scoreWindow(steps.slice(k, k + length))) },
    { name: "Overall", role: "faint", values: ends.map(() => overall) },
  ];
  return {
    title: `${metric.name} over time`,
    text: `Over a trailing window of about ${formatPercent(length / steps.length, 0)} of the scored rows.${formatDirection(metric)}`,
    blocks: [{ x: createAxis(timeAxis, ends), unit: metric.unit, fromZero: !metric.lowerIsBetter, series }],
  };
}

export interface DecileOptions {
  /** What the outcome is, and what rows are ranked by. */
  outcome: string;
  forecast?: string;
  /** Whether forecasts are in the outcome's unit, so that their means can be drawn beside it. */
  toScale: boolean;
  unit?: Unit;
}

export function createDecilesSection({ prediction, target, weights }: Outcomes, options: DecileOptions): Section {
  const { outcome, forecast = "forecast", toScale, unit } = options;
  const scale = getScale(unit);
  const sorted = prediction.toSorted();
  const edges = divideRange({ start: 0, end: sorted.length }, DECILES).map((rank) => sorted[Math.max(0, rank - 1)]);
  const decile = new Uint8Array(sorted.length).map((_, row) => clamp(lowerBound(edges, prediction[row]), 1, DECILES));
  const sums = sumByKey(decile, (start, end) => computeMoments(prediction, target, weights, 0, 0, start, end));
  const deciles = Array.from({ length: DECILES }, (_, k) => k + 1);
  const computeDecileMeans = (term: number) =>
    deciles.map((k) => (sums.has(k) ? (scale * sums.get(k)![term]) / sums.get(k)![0] : NaN));
  const series: Series[] = [
    { name: `Mean ${outcome}`, role: "model", shape: "columns", values: computeDecileMeans(2) },
  ];
  if (toScale)
    series.push({ name: `Mean ${forecast}`, role: "baseline", shape: "dots", values: computeDecileMeans(1) });
  return {
    title: `Outcome by ${forecast} decile`,
    text:
      `The scored rows in tenths, from the lowest ${forecast} to the highest. Columns should rise to the right` +
      (toScale ? ", and end near their dots." : "."),
    blocks: [{ x: { label: "Decile", values: deciles }, unit, fromZero: true, series }],
  };
}

/** Tabulates the features with the largest fractions. The result is empty if all are 0. */
export function createFractionTable(
  fractions: readonly { feature: string; share: number }[],
  heading: string,
): Table[] {
  const largest = fractions.filter(({ share }) => share > 0).toSorted((a, b) => b.share - a.share);
  const rows = largest
    .slice(0, MAX_FEATURES)
    .map(({ feature, share }) => createScoreRow(feature, share, { name: heading, format: formatPercent }));
  return rows.length ? [{ headings: ["Feature", heading], rows }] : [];
}

export function formatDirection({ lowerIsBetter }: MetricFormat): string {
  return lowerIsBetter ? " Lower is better." : "";
}
