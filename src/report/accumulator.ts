// Scores of subsets of the scored rows. Rows are reduced to additive sufficient statistics, so a chart takes one pass.
import type { Floats } from "../data/column.js";
import { computeCorrelationFromMoments, computeMeans, computeMoments } from "../metrics/metrics.js";

/** Forecasts with their targets. */
export interface Outcomes {
  prediction: Floats;
  target: Floats;
  weights?: Floats;
}

export interface Accumulator {
  /** The sums of rows `start` to `end - 1`. */
  sumRows: (start: number, end: number) => number[];
  computeScore: (sums: readonly number[]) => number;
}

export function createCorrelationAccumulator({ prediction, target, weights }: Outcomes): Accumulator {
  const [p0, y0] = computeMeans(prediction, target, weights);
  return {
    sumRows: (start, end) => computeMoments(prediction, target, weights, p0, y0, start, end),
    computeScore: computeCorrelationFromMoments,
  };
}

/** The root mean square of `getError(row)`. */
export function createRmsAccumulator(getError: (row: number) => number): Accumulator {
  const sumRows = (start: number, end: number) => {
    let squares = 0;
    for (let row = start; row < end; row++) squares += getError(row) ** 2;
    return [end - start, squares];
  };
  return { sumRows, computeScore: ([count, squares]) => Math.sqrt(squares / count) };
}

export function addSums(total: number[], sums: readonly number[]): number[] {
  for (let k = 0; k < sums.length; k++) total[k] = (total[k] ?? 0) + sums[k];
  return total;
}

/** The sums of each key's rows, in the order in which the keys first appear. */
export function sumByKey<Key>(keys: ArrayLike<Key>, sumRows: Accumulator["sumRows"]): Map<Key, number[]> {
  const totals = new Map<Key, number[]>();
  const createEmptySums = (): number[] => [];
  for (let start = 0, end = 1; start < keys.length; start = end++) {
    while (end < keys.length && keys[end] === keys[start]) end++;
    addSums(totals.getOrInsertComputed(keys[start], createEmptySums), sumRows(start, end));
  }
  return totals;
}
