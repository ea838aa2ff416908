// Estimates samples from the labels of the same day, with the fallback rules.
import { sum } from "../../core/math.js";
import type { ComponentDays, Day, ClusterDay } from "./calendar.js";
import { predictConditionalMean } from "./conditional-mean.js";
import { CovarianceEstimator, type SecondMoments } from "./covariance.js";
import type { ClusterReturns } from "./input.js";
import { WEEK_DAYS } from "./link.js";
import { predictByRegression } from "./regression.js";
import { computeCoverage, iterateSegments, type SampleSplit } from "./segment.js";

/** The rules that can produce an estimate: the two estimators, then the fallbacks. */
export const RULE_DESCRIPTIONS = {
  covariance: "by the assets' covariance",
  regression: "by regression on membership",
  extreme: "the day's mean, because the result was extreme",
  unseen: "the day's mean, because no member was labelled",
  unlabelled: "zero, because the day has no label",
};
export type EstimateRule = keyof typeof RULE_DESCRIPTIONS;

export interface SampleEstimate {
  readonly sample: ClusterDay;
  readonly value: number;
  readonly rule: EstimateRule;
  readonly coverage: number;
  /** The estimates of the two baselines. */
  readonly dayMean: number;
  readonly published: number;
  /** The bootstrap block: one index for each week of each component. */
  readonly week: number;
}

/** An estimate whose magnitude exceeds this is replaced by the day's mean. */
const MAX_ESTIMATE = 0.1;
/** `labelMultiple` times the day's largest label raises `MAX_ESTIMATE`, so that the limit scales with the unit. */
const PRESETS = {
  default: { usesCovariance: true, labelMultiple: 3 },
  published: { usesCovariance: false, labelMultiple: 0 },
};

export const isLabelled = (sample: ClusterDay) => !Number.isNaN(sample.label);

/** Estimates the unlabelled samples from all labels, and the samples of `heldOutClusters` from the other labels. */
export function estimateSamples(
  calendar: ComponentDays,
  returns: ClusterReturns,
  heldOutClusters: ReadonlySet<number>,
  { preset, ridge }: { preset: keyof typeof PRESETS; ridge: number },
) {
  const { usesCovariance, labelMultiple } = PRESETS[preset];
  const imputed: SampleEstimate[] = [];
  const heldOut: SampleEstimate[] = [];
  const isUnlabelled = (sample: ClusterDay) => sample.isListed && !isLabelled(sample);
  const isHeldOut = (sample: ClusterDay) => isLabelled(sample) && heldOutClusters.has(sample.cluster);
  const isTraining = (sample: ClusterDay) => isLabelled(sample) && !isHeldOut(sample);
  let firstWeek = 0;
  for (const days of calendar) {
    const covariance = usesCovariance && returns.hours ? new CovarianceEstimator(days, returns) : undefined;
    for (const segment of iterateSegments(days)) {
      const splits = days
        .slice(segment.start, segment.end)
        .flatMap((day, k) => [
          { output: imputed, day: segment.start + k, ...splitSamples(day, isLabelled, isUnlabelled) },
          { output: heldOut, day: segment.start + k, ...splitSamples(day, isTraining, isHeldOut) },
        ])
        .filter(({ queries }) => queries.length);
      const regressed = predictByRegression(segment, splits, ridge);
      const estimateMoments = covariance?.bindSegment(segment);
      let moments: SecondMoments | undefined;
      splits.forEach((split, index) => {
        const { output, day, labels, queries } = split;
        if (day !== splits[index - 1]?.day) moments = estimateMoments?.(day);
        const conditioned = moments && labels.length ? predictConditionalMean(segment, moments, split) : undefined;
        const dayMean = labels.length ? sum(labels) / labels.length : 0;
        const limit = Math.max(MAX_ESTIMATE, labelMultiple * Math.max(0, ...labels.map(Math.abs)));
        const applyFallbacks = (rule: EstimateRule, value: number, maxValue: number) => {
          if (!labels.length) return { rule: "unlabelled" as const, value: 0 };
          if (rule === "unseen") return { rule, value: dayMean };
          return Math.abs(value) <= maxValue ? { rule, value } : { rule: "extreme" as const, value: dayMean };
        };
        computeCoverage(segment, split).forEach((coverage, k) => {
          const regressionRule = coverage ? "regression" : "unseen";
          const { rule, value } = applyFallbacks(
            conditioned ? "covariance" : regressionRule,
            (conditioned ?? regressed[index])[k],
            limit,
          );
          const published = applyFallbacks(regressionRule, regressed[index][k], MAX_ESTIMATE).value;
          const week = firstWeek + Math.floor(day / WEEK_DAYS);
          output.push({ sample: days[day].samples[queries[k]], value, rule, coverage, dayMean, published, week });
        });
      });
    }
    firstWeek += Math.ceil(days.length / WEEK_DAYS);
  }
  const compareSamples = ({ sample: a }: SampleEstimate, { sample: b }: SampleEstimate) =>
    a.cluster - b.cluster || a.time - b.time;
  return { imputed: imputed.sort(compareSamples), heldOut: heldOut.sort(compareSamples) };
}

function splitSamples({ samples }: Day, isObserved: typeof isLabelled, isQuery: typeof isLabelled): SampleSplit {
  const indices = samples.map((_, k) => k);
  const observed = indices.filter((k) => isObserved(samples[k]));
  return {
    observed,
    labels: observed.map((k) => samples[k].label),
    queries: indices.filter((k) => isQuery(samples[k])),
  };
}
