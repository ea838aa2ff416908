import type { IndexRange } from "../core/range.js";
import type { Floats } from "../data/column.js";
import { blockBootstrap, estimateCorrelation } from "../metrics/interval.js";
import { computeCorrelation, computeCorrelationFromMoments, computeMoments } from "../metrics/metrics.js";
import type { Scorer } from "./evaluation.js";

/** Scores by weighted Pearson correlation. Block k of the bootstrap is the rows `edges[k]` to `edges[k + 1] - 1`. */
export function createCorrelationScorer(
  target: Float64Array,
  weights: Floats | undefined,
  foldRows: readonly IndexRange[],
  edges: readonly number[],
): Scorer<Float64Array, { correlation: number }> {
  return {
    computeScores(forecast, foldIndex) {
      const { start, end } = foldIndex === undefined ? { start: 0, end: target.length } : foldRows[foldIndex];
      const [predictions, labels] = [forecast, target].map((column) => column.subarray(start, end));
      return { correlation: end > start ? computeCorrelation(predictions, labels, weights?.subarray(start, end)) : 0 };
    },
    estimateMetric: (forecast) => estimateCorrelation(forecast, target, weights, edges),
    estimateGain(forecast, baseline) {
      const blocks = edges
        .slice(1)
        .map((end, k) =>
          [forecast, baseline].flatMap((column) => computeMoments(column, target, weights, 0, 0, edges[k], end)),
        );
      return blockBootstrap(
        blocks,
        (sums) => computeCorrelationFromMoments(sums) - computeCorrelationFromMoments(sums.slice(sums.length / 2)),
      );
    },
  };
}
