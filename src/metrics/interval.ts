import type { Floats } from "../data/column.js";
import { Random } from "../core/random.js";
import { computeCorrelationFromMoments, computeMeans, computeMoments } from "./metrics.js";

/** A score with its 95% interval. */
export interface Estimate {
  value: number;
  low: number;
  high: number;
}

const RESAMPLE_COUNT = 1000;

/**
 * A block bootstrap. Each block of dependent rows is given as a few sums, and `computeStatistic` turns the sums of all
 * blocks into the score. The interval is the score plus or minus Student's t times the resampled deviation, which
 * keeps its coverage with few blocks, where percentiles lose it. One block gives no interval: both ends are NaN.
 */
export function blockBootstrap(
  blocks: readonly (readonly number[])[],
  computeStatistic: (sums: readonly number[]) => number,
): Estimate {
  const count = blocks.length;
  const computeScore = (chooseBlock: (draw: number) => number) => {
    const sums = Array.from(blocks[0] ?? [], () => 0);
    for (let draw = 0; draw < count; draw++) {
      const block = blocks[chooseBlock(draw)];
      for (let k = 0; k < sums.length; k++) sums[k] += block[k];
    }
    return computeStatistic(sums);
  };
  const value = computeScore((draw) => draw);
  if (count < 2) return { value, low: NaN, high: NaN };
  const random = new Random(count);
  let squares = 0;
  for (let i = 0; i < RESAMPLE_COUNT; i++) {
    const error = computeScore(() => random.nextInteger(count)) - value;
    squares += error * error;
  }
  const margin = getStudentQuantile975(count - 1) * Math.sqrt(((squares / RESAMPLE_COUNT) * count) / (count - 1));
  return { value, low: value - margin, high: value + margin };
}

/** The 97.5th percentile of Student's t: tabulated for 1 and 2 degrees of freedom, then its Cornish-Fisher series. */
function getStudentQuantile975(degreesOfFreedom: number): number {
  if (degreesOfFreedom <= 2) return degreesOfFreedom === 1 ? 12.706 : 4.303;
  return (
    1.96 +
    (2.3723 + (2.8225 + (2.5558 + 1.5895 / degreesOfFreedom) / degreesOfFreedom) / degreesOfFreedom) / degreesOfFreedom
  );
}

/** Weighted correlation with its interval. Block k is rows `edges[k]` to `edges[k + 1] - 1`. */
export function estimateCorrelation(p: Floats, y: Floats, w: Floats | undefined, edges: readonly number[]): Estimate {
  const [p0, y0] = computeMeans(p, y, w);
  const blocks = edges.slice(1).map((end, k) => computeMoments(p, y, w, p0, y0, edges[k], end));
  const { value, low, high } = blockBootstrap(
    blocks.filter(([weight]) => weight > 0),
    (sums) => (sums.length ? computeCorrelationFromMoments(sums) : 0),
  );
  return { value, low: low > -1 ? low : -1, high: high < 1 ? high : 1 };
}
