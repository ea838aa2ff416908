// The information coefficient (IC): the correlation with the outcome across the assets of one time, averaged over time.
import { lowerBound } from "../../core/math.js";
import { divideRange, type IndexRange } from "../../core/range.js";
import { computeFeatureColumns } from "../../features/batch.js";
import type { Bars } from "../../features/block-buffers.js";
import { compileFeatures } from "../../features/compiler.js";
import { blockBootstrap, type Estimate } from "../../metrics/interval.js";
import { computeGroupCorrelations } from "../../metrics/metrics.js";
import type { ReturnsDataset } from "./dataset.js";
import { countMarketAssets, MIN_CROSS_SECTION } from "./expressions.js";
import { getBootstrapEdges } from "./folds.js";
import type { ReturnsSettings } from "./settings.js";

/** Both are undefined if the market has fewer than 5 assets. */
export interface InformationCoefficients {
  /** The mean over time of the Pearson correlation of forecast and outcome across assets, with its 95% interval. */
  ic?: Estimate;
  /** The same for their ranks. */
  rankIc?: Estimate;
}

/** Returns the function that estimates the coefficients over a range of the time steps of `scored`. */
export function createIcEstimator(
  scored: Bars,
  settings: ReturnsSettings,
  threads?: number,
): (steps: IndexRange) => InformationCoefficients {
  if (countMarketAssets(settings) < MIN_CROSS_SECTION) return () => ({});
  const { fields, rowOffsets } = scored;
  const program = compileFeatures({ prediction: "crossRank(prediction)", target: "crossRank(target)" });
  const [predictionRanks, targetRanks] = computeFeatureColumns(program, scored, { dtype: "float32", threads });
  const [correlations] = computeGroupCorrelations([fields.prediction], fields.target, rowOffsets, MIN_CROSS_SECTION);
  const [rankCorrelations] = computeGroupCorrelations([predictionRanks], targetRanks, rowOffsets, MIN_CROSS_SECTION);
  return (steps) => {
    const edges = getBootstrapEdges(steps, settings);
    return { ic: estimateMean(correlations, edges), rankIc: estimateMean(rankCorrelations, edges) };
  };
}

/**
 * Estimates each feature's own coefficient on the sampled rows of the scored `steps`, in descending order of magnitude.
 * With fewer than 5 assets, each correlation is over a block of time instead.
 */
export function estimateFeatureIcs(dataset: ReturnsDataset, steps: IndexRange): { feature: string; ic: Estimate }[] {
  const { settings, features, groupOffsets, rows, panel, target, scale } = dataset;
  const firstRow = groupOffsets[steps.start];
  const outcomes = new Float64Array(scale.length - firstRow).map((_, i) => {
    const row = rows ? rows[firstRow + i] : firstRow + i;
    return settings.market[panel.assetIndices[row]] && scale[firstRow + i] >= 0 ? target[row] : NaN;
  });
  const blockOffsets = Int32Array.from(getBootstrapEdges(steps, settings), (step) => groupOffsets[step] - firstRow);
  // A correlation within a short block of a persistent feature is biased, so few assets get few long blocks.
  const offsets =
    countMarketAssets(settings) < MIN_CROSS_SECTION
      ? Int32Array.from(divideRange({ start: 0, end: outcomes.length }, 4))
      : groupOffsets
          .subarray(steps.start)
          .map((row) => row - firstRow)
          .filter((row, k, all) => row !== all[k - 1]);
  const edges = Array.from(blockOffsets, (row) => lowerBound(offsets, row));
  const correlations = computeGroupCorrelations(
    features.map((column) => column.subarray(firstRow)),
    outcomes,
    offsets,
    MIN_CROSS_SECTION,
  );
  return settings.expressions.features
    .map(([feature], j) => ({ feature, ic: estimateMean(correlations[j], edges) }))
    .sort((a, b) => Math.abs(b.ic.value) - Math.abs(a.ic.value));
}

/** Estimates the mean of the `values` that are not NaN, by a bootstrap over the blocks between `edges`. */
function estimateMean(values: Float64Array, edges: readonly number[]): Estimate {
  const blocks = edges.slice(1).map((end, k) => {
    const sums = [0, 0];
    for (let index = edges[k]; index < end; index++) {
      if (Number.isNaN(values[index])) continue;
      sums[0]++;
      sums[1] += values[index];
    }
    return sums;
  });
  return blockBootstrap(
    blocks.filter(([count]) => count > 0),
    ([count, total]) => (count ? total / count : 0),
  );
}
