// The out-of-fold evaluation that every pipeline reports. A pipeline supplies its scores and adds its own fields.
import type { IndexRange } from "../core/range.js";
import { computeFeatureImportance, type Ensemble, type FeatureImportance } from "../ensemble/ensemble.js";
import type { NamedLearningCurve } from "../ensemble/fit-task.js";
import type { Estimate } from "../metrics/interval.js";

/** A pipeline's primary metric, which also ranks search candidates. */
export interface Metric<Key extends string = string> {
  /** The field that holds it in an evaluation, and in each fold, baseline and member of one. */
  key: Key;
  /** Its name in text, such as "RMSPE". */
  name: string;
  lowerIsBetter?: boolean;
}

/** The first and last time, date or bucket of a fold's training and test rows, where they have an order. */
export interface FoldBounds {
  train?: [first: number, last: number];
  test?: [first: number, last: number];
}

/** Scores on rows that their models were not fitted on. `Scores` holds the metric and any secondary scores. */
export type Evaluation<Scores = unknown, FoldDetails = FoldBounds> = Scores & {
  scoredRows: number;
  /** The 95% interval of the metric, pooled over the folds. */
  interval: [low: number, high: number];
  /** Reference forecasts on the same rows. `gain` is the model's improvement on one, with its 95% interval. */
  baselines: (Scores & { name: string; gain: Estimate })[];
  /** A fold's `baselines` are the metric of each baseline, in the same order. */
  folds: (Scores & FoldDetails & { scoredRows: number; baselines: number[] })[];
  /** Each ensemble component's own scores, and its weight in the final model's blend. */
  members: (Scores & { name: string; share: number })[];
  importance: FeatureImportance;
  curves: NamedLearningCurve[];
  /** A sentence that says what is forecast. */
  meaning: string;
  /** A sentence that says what the scores show. */
  verdict: string;
  notes: string[];
};

/** Scores a `Forecast`, which has a value for each scored row, fold by fold. */
export interface Scorer<Forecast, Scores> {
  /** Scores the rows of one fold, or else all rows. */
  computeScores(forecast: Forecast, foldIndex?: number): Scores;
  /** Estimates the metric with its interval. */
  estimateMetric(forecast: Forecast): Estimate;
  /** Estimates the improvement of `forecast` on `baseline`, which is positive where `forecast` is better. */
  estimateGain(forecast: Forecast, baseline: Forecast): Estimate;
}

export interface EvaluationInput<Forecast, Scores, FoldDetails> {
  scorer: Scorer<Forecast, Scores>;
  /** The out-of-fold forecast of the blend, of each component by name, and of each baseline by name. */
  blend: Forecast;
  components: ReadonlyMap<string, Forecast>;
  baselines: ReadonlyMap<string, Forecast>;
  folds: readonly (FoldDetails & { scoredRows: number })[];
  final: { ensemble: Ensemble; curves: NamedLearningCurve[] };
  featureNames: readonly string[];
}

/** Computes every field of an evaluation except its sentences. */
export function buildEvaluation<Key extends string, Forecast, Scores extends Record<Key, number>, FoldDetails>(
  { key }: Metric<Key>,
  { scorer, blend, components, baselines, folds, final, featureNames }: EvaluationInput<Forecast, Scores, FoldDetails>,
) {
  const { low, high } = scorer.estimateMetric(blend);
  return {
    scoredRows: folds.reduce((total, fold) => total + fold.scoredRows, 0),
    ...scorer.computeScores(blend),
    interval: [low, high] as [low: number, high: number],
    baselines: Array.from(baselines, ([name, baseline]) => ({
      name,
      ...scorer.computeScores(baseline),
      gain: scorer.estimateGain(blend, baseline),
    })),
    folds: folds.map((fold, k) => ({
      ...fold,
      ...scorer.computeScores(blend, k),
      baselines: Array.from(baselines.values(), (baseline): number => scorer.computeScores(baseline, k)[key]),
    })),
    members: final.ensemble.map(({ name, share }) => ({ name, ...scorer.computeScores(components.get(name)!), share })),
    importance: computeFeatureImportance(final.ensemble, featureNames),
    curves: final.curves,
  };
}

/** Concatenates the folds' forecasts. `predictFold` passes each component's forecast for one fold to `onComponent`. */
export function predictOutOfFold(
  foldRows: readonly IndexRange[],
  predictFold: (foldIndex: number, onComponent: (name: string, forecast: Float64Array) => void) => Float64Array,
): { blend: Float64Array; components: Map<string, Float64Array> } {
  const blend = new Float64Array(foldRows.reduce((total, { start, end }) => total + end - start, 0));
  const components = new Map<string, Float64Array>();
  let offset = 0;
  foldRows.forEach(({ start, end }, k) => {
    const forecast = predictFold(k, (name, values) =>
      components.getOrInsertComputed(name, () => new Float64Array(blend.length)).set(values, offset),
    );
    blend.set(forecast, offset);
    offset += end - start;
  });
  return { blend, components };
}
