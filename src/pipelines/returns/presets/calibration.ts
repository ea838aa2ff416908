// Sets an ensemble's blend weights and the size of its forecasts from the out-of-fold results that precede it.
import { sum } from "../../../core/math.js";
import { divideRange } from "../../../core/range.js";
import { gather } from "../../../data/column.js";
import { type Ensemble, predictComponent } from "../../../ensemble/ensemble.js";
import { addScaledValues, toColumnMatrix } from "../../../ensemble/estimator.js";
import { solveLeastSquares } from "../../../linalg/lstsq.js";
import { estimateCorrelation } from "../../../metrics/interval.js";
import { computeMoments } from "../../../metrics/metrics.js";
import { getRowRange } from "../../../training/dataset.js";
import type { ReturnsDataset } from "../dataset.js";
import { getPurgeGap } from "../folds.js";
import type { ReturnsFit } from "./preset.js";

/** Each component's forecasts of labelled rows that it was not fitted on, in time order. */
interface OutOfFoldSet {
  forecasts: Float64Array[];
  labels: Float64Array;
  weights: Float64Array;
  /** The number of rows that share one outcome. */
  overlap: number;
}

/** The scale of the prior on the blend's correlation with the label: a half Student's t with 3 degrees of freedom. */
const PRIOR_CORRELATION = 0.03;
/** The prior standard deviation of one component's regression coefficient around an equal blend. */
const PRIOR_WEIGHT_DEVIATION = 0.003;
/** Squared z-score that a component's correlation must exceed before that prior is widened. */
const SIGNIFICANCE_Z_SQUARED = 4;
/** The outcomes of different assets are never quite independent. */
const MIN_DESIGN_EFFECT = 1.5;
const BOOTSTRAP_BLOCKS = 30;
const GRID_POINTS = 200;

export function calibrateFits(dataset: ReturnsDataset, fits: readonly ReturnsFit[]): ReturnsFit[] {
  const { folds, settings, features, labels, weights, groupOffsets } = dataset;
  const scored = [
    fits[0].validation ?? [],
    folds.map(({ test }, k) => ({ ensemble: fits[k].families[0], steps: test })),
  ].flat();
  const firstRow = groupOffsets[scored[0].steps.start];
  const forecasts = fits[0].families[0].map(() => new Float64Array(labels[0].length - firstRow).fill(NaN));
  for (const { ensemble, steps } of scored) {
    const rows = getRowRange(dataset, steps);
    ensemble.forEach((component, k) =>
      forecasts[k].set(predictComponent(component, features, rows), rows.start - firstRow),
    );
  }
  const overlap = Math.max(1, (settings.horizon * labels[0].length) / dataset.target.length);
  return fits.map((fit, k) => {
    // The labels of the last steps before a fold are not yet known at its start.
    const endRow = k < folds.length ? groupOffsets[folds[k].test.start - getPurgeGap(settings)] : labels[0].length;
    const rows = new Int32Array(Math.max(0, endRow - firstRow))
      .map((_, row) => row)
      .filter((row) => !Number.isNaN(labels[0][firstRow + row] + forecasts[0][row]));
    const outOfFold = {
      forecasts: forecasts.map((column) => gather(column, rows)),
      labels: gather(labels[0].subarray(firstRow), rows),
      weights: weights
        ? new Float64Array(gather(weights.subarray(firstRow), rows))
        : new Float64Array(rows.length).fill(1),
      overlap,
    };
    return { families: [calibrateEnsemble(fit.families[0], outOfFold)], curves: fit.curves };
  });
}

/** Returns the ensemble with blend weights that sum to 1, and scaled so that its output is the expected label. */
function calibrateEnsemble(ensemble: Ensemble, outOfFold: OutOfFoldSet): Ensemble {
  const { forecasts, labels, weights } = outOfFold;
  const blendWeights = labels.length ? estimateBlendWeights(outOfFold) : ensemble.map(() => 1 / ensemble.length);
  const blend = new Float64Array(labels.length);
  forecasts.forEach((column, k) => addScaledValues(blend, blendWeights[k], column));
  const [, , , blendSquares, labelSquares] = computeMoments(blend, labels, weights, 0, 0);
  const { value, standardError } = measureCorrelation(blend, outOfFold);
  const factor =
    blendSquares > 0
      ? computePosteriorMean(value, standardError) * Math.sqrt(labelSquares / blendSquares)
      : PRIOR_CORRELATION;
  return ensemble.map(({ name, offset, members }, k) => ({
    name,
    share: blendWeights[k],
    offset: factor * offset,
    members: members.map(({ scale, member }) => ({ scale: factor * scale, member })),
  }));
}

/** The standard error is from a block bootstrap, with a lower bound from the number of outcomes that do not overlap. */
function measureCorrelation(forecast: Float64Array, { labels, weights, overlap }: OutOfFoldSet) {
  const { value, low, high } = estimateCorrelation(
    forecast,
    labels,
    weights,
    divideRange({ start: 0, end: labels.length }, BOOTSTRAP_BLOCKS),
  );
  return { value, standardError: Math.max((high - low) / 4, Math.sqrt((MIN_DESIGN_EFFECT * overlap) / labels.length)) };
}

/** Bayesian ridge regression around an equal blend, with negative weights set to 0. */
function estimateBlendWeights(outOfFold: OutOfFoldSet): number[] {
  const { forecasts, labels, weights } = outOfFold;
  const estimates = forecasts.map((forecast) => measureCorrelation(forecast, outOfFold));
  const excesses = estimates.map(
    ({ value, standardError }) =>
      (value > 0 ? value * value : 0) - SIGNIFICANCE_Z_SQUARED * standardError * standardError,
  );
  const priorVariance = Math.max(PRIOR_WEIGHT_DEVIATION * PRIOR_WEIGHT_DEVIATION, ...excesses);
  const priorMean = PRIOR_CORRELATION / forecasts.length;
  const residuals = labels.slice();
  for (const forecast of forecasts) addScaledValues(residuals, -priorMean, forecast);
  const standardError = Math.max(...estimates.map((estimate) => estimate.standardError));
  const ridge = (sum(weights) * standardError * standardError) / priorVariance;
  const [{ coefficients }] = solveLeastSquares(
    toColumnMatrix(forecasts),
    toColumnMatrix([residuals]),
    { intercept: true, ridge },
    weights,
  );
  const posterior = Array.from(coefficients, (coefficient) => Math.max(0, priorMean + coefficient));
  // Where the data rejects every component, the prior keeps the blend equal.
  const padding = Math.max(0, PRIOR_CORRELATION - sum(posterior)) / forecasts.length;
  return posterior.map((weight) => (weight + padding) / (sum(posterior) + padding * forecasts.length));
}

/** Integrates the posterior of a non-negative correlation. The likelihood is Student's t with 31 degrees of freedom. */
function computePosteriorMean(observed: number, standardError: number): number {
  const maxCorrelation = Math.min(1, Math.max(0, observed) + 6 * standardError);
  let total = 0;
  let weightedTotal = 0;
  for (let point = 0.5; point < GRID_POINTS; point++) {
    const correlation = (maxCorrelation * point) / GRID_POINTS;
    const z = (observed - correlation) / standardError;
    let inverseLikelihood = 1 + (z * z) / 31;
    for (let k = 0; k < 4; k++) inverseLikelihood *= inverseLikelihood;
    const inversePriorRoot = 1 + (correlation * correlation) / (3 * PRIOR_CORRELATION * PRIOR_CORRELATION);
    const density = 1 / (inverseLikelihood * inversePriorRoot * inversePriorRoot);
    total += density;
    weightedTotal += density * correlation;
  }
  return weightedTotal / total;
}
