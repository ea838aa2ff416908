// Moving regressions: one fit after each row. A row is its features and then its target. The output is a series for
// each coefficient, the intercept, the rank and R², all NaN below `minPeriods` rows.
import { Factor } from "./factor";
import { addFactor, addPenalty, addRow } from "./givens";
import { Regression } from "./regression";
import { computeR2, solveFactor } from "./solve";
import { copyValues, getAddress, getValue, setValue } from "./vector";

/** A value of this magnitude counts as missing, so that no sum of rows overflows. */
const MAX_VALUE = 1e300;
/** A long gap can decay the total weight to zero. Below this total, the fit is NaN. */
const MIN_TOTAL_WEIGHT = 1e-200;

/** The rank of a fit that `updateWithSuffixes` must compute. */
export const UNSOLVED = -1;

/** `inverseNorms`, which has room for `columns + 4` values, is also the scratch row of the Givens rotations. */
@unmanaged
export class MovingRegression extends Regression {
  minPeriods: f64;
  /** For window-moments.ts: the moments of the current block's rows followed by its origin, and scratch. */
  moments: usize;
  tile: usize;
}

/** Returns the distance between output series, which are written in pairs. */
export function getOutputStride(count: i32): i32 {
  return (count + 1) & ~1;
}

/**
 * Adds `count` rows, and multiplies older weights by `decay` at each complete row, or at every row if `decaysOverGaps`.
 * Returns `completeCount` plus the number of complete rows.
 */
export function updateWithDecay(
  address: usize,
  rows: usize,
  count: i32,
  output: usize,
  completeCount: f64,
  decay: f64,
  decaysOverGaps: bool,
): f64 {
  const regression = changetype<MovingRegression>(address);
  const factor = regression.factor;
  const width = regression.features + 1;
  for (let i = 0; i < count; i++) {
    const row = getAddress(rows, i * width);
    const hasAllValues = isComplete(row, width);
    if (hasAllValues || decaysOverGaps) applyDecay(factor, decay);
    if (hasAllValues) {
      addRow(factor, row, regression.inverseNorms);
      completeCount++;
    }
    writeFit(
      regression,
      factor,
      factor.rows < MIN_TOTAL_WEIGHT ? 0 : completeCount,
      getAddress(output, i),
      getOutputStride(count),
    );
  }
  return completeCount;
}

/** Adds `count` rows without solving. */
export function addCompleteRows(address: usize, rows: usize, count: i32): void {
  const regression = changetype<MovingRegression>(address);
  const width = regression.features + 1;
  for (let i = 0; i < count; i++) {
    const row = getAddress(rows, i * width);
    if (isComplete(row, width)) addRow(regression.factor, row, regression.inverseNorms);
  }
}

/** Adds `count` rows. If fit i is UNSOLVED, it becomes that of the factor after row i, merged with `suffixes[i]`. */
export function updateWithSuffixes(address: usize, rows: usize, count: i32, suffixes: usize, output: usize): void {
  const regression = changetype<MovingRegression>(address);
  const factor = regression.factor;
  const work = regression.inverseNorms;
  const width = regression.features + 1;
  const bytes = factor.bytes;
  const stride = getOutputStride(count);
  for (let i = 0; i < count; i++) {
    addCompleteRows(address, getAddress(rows, i * width), 1);
    if (getValue(output, width * stride + i) != UNSOLVED) continue;
    const suffix = changetype<Factor>(suffixes + <usize>i * bytes);
    let merged = suffix.rows ? suffix : factor;
    if (suffix.rows && factor.rows) addFactor((merged = copyFactor(regression.workFactor, factor)), suffix, work);
    writeFit(regression, merged, merged.rows, getAddress(output, i), stride);
  }
}

/** Adds `count` rows in reverse order. Factor i of `suffixes` receives the factor before row i is added. */
export function writeSuffixFactors(address: usize, rows: usize, count: i32, suffixes: usize): void {
  const regression = changetype<MovingRegression>(address);
  const factor = regression.factor;
  const width = regression.features + 1;
  const bytes = factor.bytes;
  for (let i = count - 1; i >= 0; i--) {
    copyFactor(changetype<Factor>(suffixes + <usize>i * bytes), factor);
    addCompleteRows(address, getAddress(rows, i * width), 1);
  }
}

export function writeMissingFit(features: i32, output: usize, stride: i32): void {
  for (let j = 0; j < features + 3; j++) setValue(output, j * stride, NaN);
}

function writeFit(regression: MovingRegression, factor: Factor, rowCount: f64, output: usize, stride: i32): void {
  const features = regression.features;
  if (rowCount < regression.minPeriods) {
    writeMissingFit(features, output, stride);
    return;
  }
  const sqrtRidge = regression.sqrtRidge;
  const interceptCount = factor.interceptCount;
  if (sqrtRidge) addPenalty((factor = copyFactor(regression.workFactor, factor)), sqrtRidge, regression.inverseNorms);
  const maxRank = sqrtRidge ? factor.columns : <i32>min(<f64>factor.columns, rowCount) - interceptCount;
  const rank = solveFactor(regression, factor, maxRank);
  for (let j = 0; j < features; j++) setValue(output, j * stride, getValue(regression.fits, interceptCount + j));
  setValue(output, features * stride, interceptCount ? getValue(regression.fits, 0) : 0);
  setValue(output, (features + 1) * stride, rank);
  setValue(output, (features + 2) * stride, computeR2(changetype<usize>(regression), 0));
}

/** Multiplies the weight of every added row, and `factor.rows`, by `decay`. */
function applyDecay(factor: Factor, decay: f64): void {
  const root = f64x2.splat(sqrt(decay));
  factor.rows *= decay;
  factor.maxWeight *= decay;
  for (let address = factor.getRow(0), end = factor.getRow(factor.width); address < end; address += 16) {
    const pair = f64x2.mul(v128.load(address), root);
    // Subnormals are flushed to zero, because the smallest one can round back to itself and never decay.
    v128.store(address, v128.andnot(pair, f64x2.lt(f64x2.abs(pair), f64x2.splat(f64.MIN_NORMAL_VALUE))));
  }
}


@inline
export function isComplete(row: usize, width: i32): bool {
  let result = true;
  for (let j = 0; j < width; j++) if (!(abs(getValue(row, j)) < MAX_VALUE)) result = false;
  return result;
}

/** Copies `source`, except the padding after its last row, and returns `destination`. */
function copyFactor(destination: Factor, source: Factor): Factor {
  const start = changetype<usize>(source);
  copyValues(changetype<usize>(destination), start, <i32>((source.getRow(source.width) - start) >> 3));
  return destination;
}
