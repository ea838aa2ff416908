import { sum } from "../../core/math.js";
import type { IndexRange } from "../../core/range.js";
import { predictEnsemble } from "../../ensemble/ensemble.js";
import type { Estimate } from "../../metrics/interval.js";
import { computeAuc } from "../../metrics/metrics.js";
import { getRowRange } from "../../training/dataset.js";
import { buildEvaluation, type Evaluation, type FoldBounds, predictOutOfFold } from "../../training/evaluation.js";
import type { ActionsColumns } from "./columns.js";
import type { ActionsDataset, PolicyFit } from "./dataset.js";
import type { ResolvedActionsOptions } from "./options.js";
import { measureOverlap, measureReturnOverlap } from "./overlap.js";
import { type ActionsDecisions, chooseAction, toProbability } from "./policy.js";
import { computeDailyProfits, estimateGain, estimateScore, utility, type UtilityScore } from "./utility.js";

/** The scores of the decisions on some dates. */
export interface ActionsScore extends UtilityScore {
  scoredDates: number;
  /** The fraction of trades taken. */
  taken: number;
  /** The AUC of the probability, for whether the scored return is positive. */
  auc: number;
  /** The scores of taking every trade on the same dates. */
  takeEverything: UtilityScore;
}

/** The scores on dates later than those that each fold's models were fitted on. */
export interface ActionsEvaluation extends Evaluation<
  ActionsScore,
  Required<FoldBounds> & {
    threshold: number;
    /** The networks' best validation AUC, if they were stopped early on the scored dates. */
    stoppingAuc?: number;
  }
> {
  rows: number;
  dates: number;
  /** Whether dates are UTC midnights in milliseconds, and not day numbers. */
  calendar: boolean;
  columns: ActionsColumns;
  /** The 95% interval of the profit. */
  profitInterval: [low: number, high: number];
  /** The profit beyond that of taking every trade. */
  gain: Estimate;
  /** Whether the networks were stopped early on the scored dates, as they are in the published preset. */
  optimistic: boolean;
  /** The published figure: the networks' best AUC over all horizons, with later folds weighted more. Optimistic. */
  stoppingAuc?: number;
  /** The final model's threshold. */
  threshold: number;
  /** The number of dates between each fold's training and test spans. */
  gap: number;
  /** The `horizon` option, or else the overlap measured in the returns, in dates. The intervals allow for it. */
  horizon: number;
  /** The features that have missing values, each with the fraction of rows. */
  missing: { feature: string; share: number }[];
  /** Each scored date's profit. */
  daily: { date: Float64Array; profit: Float64Array; takeEverything: Float64Array };
  /** Every scored row, in date order. */
  predictions: ActionsDecisions & { date: Float64Array; weight: Float64Array; return: Float64Array };
}

export const UTILITY = { key: "utility", name: "utility" } as const;
/** A higher AUC suggests that a feature leaks the outcome. */
const MAX_PLAUSIBLE_AUC = 0.6;

export function evaluateActions(
  dataset: ActionsDataset,
  options: ResolvedActionsOptions,
  foldFits: PolicyFit[],
  final: PolicyFit,
): ActionsEvaluation {
  const { folds, gap, dates, groupOffsets, summary } = dataset;
  const { columns } = dataset.settings;
  const scored = { start: folds[0].test.start, end: dates.length };
  const firstRow = groupOffsets[scored.start];
  const foldRows = folds.map(({ test }) => getRowRange(dataset, test));
  const forecasts = predictOutOfFold(foldRows, (k, onComponent) =>
    predictEnsemble(foldFits[k].ensemble, dataset.features, onComponent, foldRows[k]).map(toProbability),
  );
  const thresholds = new Float64Array(forecasts.blend.length);
  foldRows.forEach(({ start }, k) => thresholds.fill(foldFits[k].threshold, start - firstRow));
  const toDecisions = (probability: Float64Array) => {
    const action = new Uint8Array(probability.length).map((_, i) => chooseAction(thresholds[i], probability[i]));
    return { probability, action, profits: computeDailyProfits(dataset, scored, action) };
  };
  const blend = toDecisions(forecasts.blend);
  const baseline = toDecisions(thresholds.map(() => 1));
  const horizon =
    options.horizon ??
    Math.max(dataset.horizon, measureReturnOverlap(dataset, dataset.history), measureOverlap([blend.profits]));
  const getBounds = ({ start, end }: IndexRange): [number, number] => [dates[start], dates[end - 1]];
  const shared = buildEvaluation(UTILITY, {
    scorer: {
      computeScores({ probability, action, profits }, foldIndex): ActionsScore {
        const range = folds[foldIndex!]?.test ?? scored;
        const { start, end } = getRowRange(dataset, range);
        const scoreProfits = (daily: Float64Array) =>
          utility(daily.subarray(range.start - scored.start, range.end - scored.start));
        return {
          scoredDates: range.end - range.start,
          ...scoreProfits(profits),
          taken: sum(action.subarray(start - firstRow, end - firstRow)) / (end - start),
          auc: computeAuc(
            probability.subarray(start - firstRow, end - firstRow),
            dataset.labels[0].subarray(start, end),
          ),
          takeEverything: scoreProfits(baseline.profits),
        };
      },
      estimateMetric({ profits }) {
        const estimate = estimateScore(profits, "utility", gap, horizon);
        return { ...estimate, low: Math.max(0, estimate.low) };
      },
      estimateGain: (a, b) => estimateGain(a.profits, b.profits, gap, horizon),
    },
    blend,
    components: new Map(Array.from(forecasts.components, ([name, values]) => [name, toDecisions(values)])),
    baselines: new Map([["take everything", baseline]]),
    folds: foldFits.map(({ threshold, stoppingAuc }, k) => ({
      train: getBounds(folds[k].train),
      test: getBounds(folds[k].test),
      scoredRows: foldRows[k].end - foldRows[k].start,
      threshold,
      ...(stoppingAuc !== undefined && { stoppingAuc }),
    })),
    final,
    featureNames: columns.features,
  });
  const profit = estimateScore(blend.profits, "profit", gap, horizon);
  const [{ gain }] = shared.baselines;
  const optimistic = final.stoppingAuc !== undefined;
  const caveat = optimistic ? " The figures are optimistic: each network's epoch was chosen on the scored dates." : "";
  const notes = [...summary.notes, ...(final.notes ?? [])];
  if (shared.auc > MAX_PLAUSIBLE_AUC) {
    const detail = shared.importance.length
      ? ` The trees' most important feature is ${shared.importance[0].feature}.`
      : "";
    notes.push(
      `An AUC above ${MAX_PLAUSIBLE_AUC} is rare in real markets. Check that every feature is known before the trade.${detail}`,
    );
  }
  const date = new Float64Array(thresholds.length);
  for (let d = scored.start; d < scored.end; d++)
    date.fill(dates[d], groupOffsets[d] - firstRow, groupOffsets[d + 1] - firstRow);
  return {
    ...summary,
    dates: dates.length,
    columns: structuredClone(columns),
    ...shared,
    profitInterval: [profit.low, profit.high],
    gain,
    optimistic,
    ...(optimistic && { stoppingAuc: final.stoppingAuc }),
    meaning: `Utility is the profit times its steadiness from date to date. A trade earns its weight times ${columns.returns[0]}, before costs.`,
    verdict: formatVerdict(profit, gain) + caveat,
    threshold: final.threshold,
    gap,
    horizon,
    notes,
    daily: {
      date: Float64Array.from(dates.slice(scored.start)),
      profit: blend.profits,
      takeEverything: baseline.profits,
    },
    predictions: {
      row: dataset.sourceRows.slice(firstRow),
      probability: blend.probability,
      action: blend.action,
      date,
      weight: new Float64Array(dataset.tradeWeights.subarray(firstRow)),
      return: new Float64Array(dataset.returns[0].subarray(firstRow)),
    },
  };
}

function formatVerdict(profit: Estimate, gain: Estimate): string {
  const subject = "On dates that they were not fitted on, the decisions";
  if (Number.isNaN(profit.low))
    return "The trades overlap for so long that this profit cannot be told from zero. Give more dates.";
  if (profit.high < 0) return `${subject} lost money.`;
  if (profit.low <= 0) return "This profit cannot be told from zero: it is no evidence that the decisions work.";
  if (gain.low > 0) return `${subject} made a profit, and more than taking every trade.`;
  return `${subject} made a profit, but there is no evidence that they beat taking every trade.`;
}
