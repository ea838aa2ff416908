// The purged splitter. Indices count groups of rows: bar times, dates or buckets.
import { QuantwasmError } from "../core/errors.js";
import { divideRange, type IndexRange } from "../core/range.js";

/** A range to fit on, and a later one to score or validate on. */
export interface Fold {
  train: IndexRange;
  test: IndexRange;
}

/** The row indices to fit on, and those to score. */
export interface IndexFold {
  train: Int32Array;
  test: Int32Array;
}

/** Returns the fold with `foldIndex`, or throws `INSUFFICIENT_DATA` if `train` or `test` is empty. */
export function createIndexFold(train: Int32Array, test: Int32Array, foldIndex: number): IndexFold {
  if (train.length && test.length) return { train, test };
  const message = `Fold ${foldIndex + 1} has no rows to ${test.length ? "train" : "test"} on.`;
  throw new QuantwasmError("INSUFFICIENT_DATA", message, { fold: foldIndex + 1 });
}

/** Returns the edges of `foldCount` equal test ranges over the last half of a range. */
export function divideLastHalf({ start, end }: IndexRange, foldCount: number): number[] {
  return divideRange({ start: start + Math.floor((end - start) / 2), end }, foldCount);
}

/** Fold k tests on `edges[k]` to `edges[k + 1] - 1`. It trains from `start` up to that, less the last `gap` groups. */
export function createExpandingFolds(edges: readonly number[], gap: number, start = 0): Fold[] {
  return edges.slice(1).map((end, k) => ({
    train: { start, end: Math.max(start, edges[k] - gap) },
    test: { start: edges[k], end },
  }));
}

/** Holds out the last `fraction` of a training range for early stopping and blending, purged by `gap` groups. */
export function createValidationFold({ start, end }: IndexRange, fraction: number, gap: number): Fold {
  return createExpandingFolds([end - Math.ceil((end - start) * fraction), end], gap, start)[0];
}
