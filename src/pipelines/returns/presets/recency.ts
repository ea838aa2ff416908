import { sum } from "../../../core/math.js";
import type { IndexRange } from "../../../core/range.js";
import { parseInterval } from "../../../data/interval.js";
import { computeDecayFraction } from "../../../rolling/steps/exponential.js";
import type { ReturnsDataset } from "../dataset.js";
import type { Duration } from "../options.js";

/** Older rows keep the weight of this age, so that a range always has a row of positive weight. */
const MAX_HALFLIVES = 40;

/** Returns `dataset` with weights that halve with each `halflife` of age, and that keep their sum over `train`. */
export function applyRecencyWeights(
  dataset: ReturnsDataset,
  train: IndexRange,
  halflife: Duration | undefined,
): ReturnsDataset {
  if (halflife === undefined) return dataset;
  const {
    groupOffsets,
    panel: { times },
  } = dataset;
  const lastStep = train.end - 1;
  const factors = new Float64Array(dataset.scale.length);
  const halflifeMs = typeof halflife === "string" ? parseInterval(halflife) : NaN;
  for (let step = train.start; step <= lastStep; step++) {
    const halflives =
      typeof halflife === "number" ? (lastStep - step) / halflife : (times[lastStep] - times[step]) / halflifeMs;
    factors.fill(
      1 - computeDecayFraction(Math.min(halflives, MAX_HALFLIVES)),
      groupOffsets[step],
      groupOffsets[step + 1],
    );
  }
  const meanFactor = sum(factors) / (groupOffsets[train.end] - groupOffsets[train.start]) || 1;
  return {
    ...dataset,
    weights: new Float32Array(factors.map((factor, row) => (factor / meanFactor) * (dataset.weights?.[row] ?? 1))),
  };
}
