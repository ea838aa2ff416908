// A weighted sum of named components. `share`, `members` and `member` are also the keys in saved models.
import * as v from "valibot";
import { computeImportance } from "../boosting/importance.js";
import { sum } from "../core/math.js";
import { numberSchema } from "../core/options.js";
import type { IndexRange } from "../core/range.js";
import { gather } from "../data/column.js";
import { computeMeans, computeMoments } from "../metrics/metrics.js";
import {
  addScaledValues,
  type Estimator,
  estimatorSchema,
  type FeatureColumns,
  predictEstimator,
  predictEstimatorRow,
  serializeEstimator,
} from "./estimator.js";

/** Estimators that are scored as one. The prediction is `offset` plus the sum of each estimator's times its `scale`. */
export interface EnsembleComponent {
  name: string;
  /** The blend weight. */
  share: number;
  offset: number;
  members: { scale: number; member: Estimator }[];
}

export type Ensemble = readonly EnsembleComponent[];

/** Each feature's fraction of the total importance, in descending order. */
export type FeatureImportance = { feature: string; share: number }[];

/** Creates the component that predicts the arithmetic mean of `estimators`. */
export function createAverageComponent(name: string, estimators: readonly Estimator[], weight = 1): EnsembleComponent {
  const members = estimators.map((member) => ({ scale: 1 / estimators.length, member }));
  return { name, share: weight, offset: 0, members };
}

/** Creates the component, with blend weight `weight`, that predicts the arithmetic mean of `components`. */
export function averageComponents(components: EnsembleComponent[], weight: number): EnsembleComponent {
  const count = components.length;
  return {
    name: components[0].name,
    share: weight,
    offset: components.reduce((total, { offset }) => total + offset, 0) / count,
    members: components.flatMap(({ members }) =>
      members.map(({ scale, member }) => ({ scale: scale / count, member })),
    ),
  };
}

/** Shifts and scales a component to mean 0 and standard deviation 1 over `range`. A constant component becomes 0. */
export function standardizeComponent(component: EnsembleComponent, features: FeatureColumns, range?: IndexRange) {
  const predictions = predictComponent(component, features, range);
  const [mean] = computeMeans(predictions, predictions);
  const [count, , , sumOfSquares] = computeMoments(predictions, predictions, undefined, mean, mean);
  const factor = sumOfSquares > 0 ? Math.sqrt(count / sumOfSquares) : 0;
  const members = component.members.map(({ scale, member }) => ({ scale: scale * factor, member }));
  return { ...component, offset: (component.offset - mean) * factor + 0, members };
}

/** Predicts the rows of `range`, or all rows. */
export function predictComponent({ offset, members }: EnsembleComponent, features: FeatureColumns, range?: IndexRange) {
  const predictions = new Float64Array(range ? range.end - range.start : features[0].length).fill(offset);
  for (const { scale, member } of members)
    addScaledValues(predictions, scale, predictEstimator(member, features, range));
  return predictions;
}

/** Predicts the rows of `range`, or all rows. `onComponent` receives each component's unweighted predictions. */
export function predictEnsemble(
  ensemble: Ensemble,
  features: FeatureColumns,
  onComponent?: (name: string, predictions: Float64Array) => void,
  range?: IndexRange,
): Float64Array {
  const blend = new Float64Array(range ? range.end - range.start : features[0].length);
  for (const component of ensemble) {
    const predictions = predictComponent(component, features, range);
    onComponent?.(component.name, predictions);
    addScaledValues(blend, component.share, predictions);
  }
  return blend;
}

/** Predicts one row, bit-identically to `predictEnsemble`. */
export function predictEnsembleRow(ensemble: Ensemble, row: Float64Array): number {
  let blend = 0;
  for (const { share, offset, members } of ensemble) {
    let prediction = offset;
    for (const { scale, member } of members) prediction += scale * predictEstimatorRow(member, row);
    blend += share * prediction;
  }
  return blend;
}

/** Sums the split gain of the ensemble's trees by feature. The result is empty if it has no trees. */
export function computeFeatureImportance(ensemble: Ensemble, featureNames: readonly string[]): FeatureImportance {
  const gains = new Float64Array(featureNames.length);
  for (const { member } of ensemble.flatMap((component) => component.members)) {
    if (member.kind === "trees") addScaledValues(gains, 1, computeImportance(member.forest, "gain"));
  }
  return rankFeatures(gains, featureNames);
}

/** Measures, for each of `features`, the mean squared change of the blend when that column is rotated by half its rows. */
export function computePermutationImportance(
  ensemble: Ensemble,
  features: FeatureColumns,
  featureNames: readonly string[],
): FeatureImportance {
  const rowCount = features[0].length;
  if (!rowCount) return [];
  const rows = new Int32Array(rowCount).map((_, row) => (row + (rowCount >> 1)) % rowCount);
  const blend = predictEnsemble(ensemble, features);
  const changes = Float64Array.from(features, (column, j) => {
    const differences = predictEnsemble(ensemble, features.with(j, gather(column, rows)));
    addScaledValues(differences, -1, blend);
    return computeMoments(differences, differences, undefined)[3];
  });
  return rankFeatures(changes, featureNames);
}

function rankFeatures(values: Float64Array, featureNames: readonly string[]): FeatureImportance {
  const total = sum(values);
  if (!(total > 0)) return [];
  return featureNames.map((feature, j) => ({ feature, share: values[j] / total })).sort((a, b) => b.share - a.share);
}

export function serializeEnsemble(ensemble: Ensemble): object[] {
  return ensemble.map((component) => ({
    ...component,
    members: component.members.map(({ scale, member }) => ({ scale, member: serializeEstimator(member) })),
  }));
}

/** The schema that inverts `serializeEnsemble`, within a saved `kind` that has `featureCount` features. */
export function ensembleSchema(kind: string, featureCount: number) {
  const members = v.array(v.strictObject({ scale: numberSchema(), member: estimatorSchema(kind, featureCount) }));
  return v.array(v.strictObject({ name: v.string(), share: numberSchema(), offset: numberSchema(), members }));
}
