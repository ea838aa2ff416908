// The result of `fillClusters`, as plain data.
import { blockBootstrap, type Estimate } from "../../metrics/interval.js";
import type { ClusterDay } from "./calendar.js";
import type { EstimateRule, SampleEstimate } from "./estimate.js";
import type { Key, ClusterReturns } from "./input.js";
import { type LinkingSummary, type Links } from "./link.js";
import type { Naming } from "./naming.js";

/** Columns, sorted by cluster and then by day. */
export interface ClusterEstimates {
  cluster: Key[];
  /** From 0 to 20 for anonymous clusters; with dates, milliseconds since 1970 UTC. */
  day: Float64Array;
  estimate: Float64Array;
  rule: EstimateRule[];
  /** The fraction of the cluster's members that were in some labelled cluster that day. */
  coverage: Float64Array;
}

/** Scores on labelled clusters that were estimated without their labels. Intervals resample whole weeks. */
export interface ClusterValidation {
  clusters: number;
  samples: number;
  rmse: Estimate;
  mse: number;
  /** The RMSE of predicting 0, the day's mean, and the published method. */
  baselines: { zero: Estimate; dayMean: Estimate; published: Estimate };
  heldOut: ClusterEstimates & { label: Float64Array };
}

/** Columns with a row for each asset of each cluster: its recovered asset id and start week. */
export interface ClusterLinks {
  cluster: Key[];
  asset: Key[];
  id: number[];
  component: number[];
  week: number[];
  /** Empty where the asset was not named. */
  name: string[];
}

export interface ClustersResult {
  preset: "default" | "published";
  /** Whether the input gave dates and assets, so that nothing had to be linked. */
  dated: boolean;
  /** The count of labelled samples. */
  labelled: number;
  /** Every sample without a label. */
  estimates: ClusterEstimates;
  /** The count of estimates by rule. */
  rules: Record<EstimateRule, number>;
  /** Missing when fewer than two clusters have labels, or nothing is held out. */
  validation?: ClusterValidation;
  /** Quantiles of the labels and of the estimates (the held-out estimates, if every sample is labelled). */
  quantiles: { levels: number[]; labels: number[]; estimates: number[] };
  linking?: LinkingSummary;
  links?: ClusterLinks;
  naming?: Naming;
  /** Descriptions of skipped input. */
  notes: string[];
}

const QUANTILE_LEVELS = [0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999];

const extractColumn = (entries: readonly SampleEstimate[], getValue: (entry: SampleEstimate) => number) =>
  new Float64Array(entries.map(getValue));

export function toEstimates(entries: readonly SampleEstimate[], { cluster }: ClusterReturns): ClusterEstimates {
  return {
    cluster: entries.map(({ sample }) => cluster.keys[sample.cluster]),
    day: extractColumn(entries, ({ sample }) => sample.time),
    estimate: extractColumn(entries, ({ value }) => value),
    rule: entries.map(({ rule }) => rule),
    coverage: extractColumn(entries, ({ coverage }) => coverage),
  };
}

export function countRules(entries: readonly SampleEstimate[]): Record<EstimateRule, number> {
  const counts = { covariance: 0, regression: 0, extreme: 0, unseen: 0, unlabelled: 0 };
  for (const { rule } of entries) counts[rule]++;
  return counts;
}

export function toValidation(heldOut: readonly SampleEstimate[], returns: ClusterReturns): ClusterValidation {
  const estimateRmse = (getValue: (entry: SampleEstimate) => number): Estimate => {
    const weeks = new Map<number, number[]>();
    for (const entry of heldOut) {
      const sums = weeks.getOrInsertComputed(entry.week, () => [0, 0]);
      const error = getValue(entry) - entry.sample.label;
      sums[0] += error * error;
      sums[1]++;
    }
    const score = blockBootstrap([...weeks.values()], ([squares, count]) => Math.sqrt(squares / count));
    return { ...score, low: Math.max(0, score.low) };
  };
  const rmse = estimateRmse(({ value }) => value);
  return {
    clusters: new Set(heldOut.map(({ sample }) => sample.cluster)).size,
    samples: heldOut.length,
    rmse,
    mse: rmse.value * rmse.value,
    baselines: {
      zero: estimateRmse(() => 0),
      dayMean: estimateRmse((entry) => entry.dayMean),
      published: estimateRmse((entry) => entry.published),
    },
    heldOut: { ...toEstimates(heldOut, returns), label: extractColumn(heldOut, ({ sample }) => sample.label) },
  };
}

export function computeQuantileTable(labelled: readonly ClusterDay[], entries: readonly SampleEstimate[]) {
  const labels = computeQuantiles(labelled.map(({ label }) => label));
  return { levels: [...QUANTILE_LEVELS], labels, estimates: computeQuantiles(entries.map(({ value }) => value)) };
}

function computeQuantiles(values: readonly number[]): number[] {
  const sorted = new Float64Array(values).sort();
  return QUANTILE_LEVELS.map((level) => {
    const position = level * (sorted.length - 1);
    const lower = sorted[Math.floor(position)];
    return lower + (position % 1) * (sorted[Math.ceil(position)] - lower);
  });
}

export function toLinks(
  { chunks, asset, component, week }: Links,
  returns: ClusterReturns,
  naming?: Naming,
): ClusterLinks {
  const names = new Map(naming?.assets.map(({ id, name }) => [id, name]));
  return {
    cluster: chunks.map(({ cluster }) => returns.cluster.keys[cluster]),
    asset: chunks.map(({ member }) => returns.asset.keys[member]),
    id: [...asset],
    component: chunks.map(({ cluster }) => component[cluster]),
    week: chunks.map(({ cluster }) => week[cluster]),
    name: asset.map((id) => names.get(id) ?? ""),
  };
}
