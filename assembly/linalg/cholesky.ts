// Cholesky QR: the factor is computed from the Gram matrix, in half the operations of Householder QR. Its error grows
// with the square of the condition number, so it is used only if an estimate of that is small.
import { Factor } from "./factor";
import { addBlockProducts, getGramEntry } from "./gram";
import { getBlockColumn } from "./householder";
import { copyToBlock, loadBlock } from "./load-rows";
import { Regression } from "./regression";
import { addScaledRows, computeDot, computeNorm, divideValues, getAddress, getValue, setValue } from "./vector";
import { MAX_SAFE_SQUARES, MIN_SAFE_SQUARES } from "./vector";

/** The limit on the norm of the inverse Gram matrix of unit columns, by which rounding errors are amplified. */
const MAX_AMPLIFICATION: f64 = 32;
/** The limit for a sample of the rows, whose estimate is biased upward. */
const MAX_SAMPLE_AMPLIFICATION: f64 = 8 * MAX_AMPLIFICATION;
/** A residual sum of squares is a difference. Below this fraction of the target's, it is recomputed from the rows. */
const MIN_RESIDUAL_FRACTION: f64 = 1.0 / 16;
const POWER_ITERATIONS = 4;

/** Adds `count` staged rows to `gram`, which starts as zeros. The origin is the weighted mean of the first block. */
export function addGramRows(address: usize, gram: usize, count: i32, isColumnMajor: bool): void {
  const regression = changetype<Regression>(address);
  const factor = regression.factor;
  const block = regression.block;
  const isFirstBlock = factor.maxWeight == 0;
  // No row's weight exceeds this, so `loadBlock` does not move the origin.
  factor.maxWeight = Infinity;
  loadBlock(address, count, isColumnMajor, true);
  if (isFirstBlock && factor.interceptCount && factor.rows) {
    const roots = getBlockColumn(block, 0);
    const totalWeight = computeDot(roots, roots, count);
    for (let j = 1; j < factor.width; j++)
      setValue(factor.origin, j, computeDot(roots, getBlockColumn(block, j), count) / totalWeight);
    copyToBlock(regression, count, isColumnMajor, -1);
  }
  addBlockProducts(gram, factor, block, count);
}

/**
 * Writes the Cholesky factor of `gram` to the regression's factor. Returns false, leaving it invalid, if the columns are
 * ill-conditioned, or if a sum of squares is not finite or may have underflowed. `isSample` relaxes the first test.
 */
export function factorGram(address: usize, gram: usize, isSample: bool): bool {
  const regression = changetype<Regression>(address);
  const factor = regression.factor;
  const limit = isSample ? MAX_SAMPLE_AMPLIFICATION : MAX_AMPLIFICATION;
  const n = factor.columns;
  const stride = factor.stride;
  const multipliers = regression.scratch;
  const norms = regression.inverseNorms;
  for (let i = 0; i < factor.width; i++) {
    const squares = getGramEntry(gram, factor, i, i);
    if (!(squares > MIN_SAFE_SQUARES && squares < MAX_SAFE_SQUARES)) return false;
    const column = getAddress(factor.getRow(0), i);
    const above = min(i, n);
    const diagonal = getAddress(column, above * stride);
    const length = i < n ? factor.width - i : 1;
    for (let k = 0; k < above; k++) setValue(multipliers, k, -getValue(column, k * stride));
    for (let j = 0; j < length; j++) setValue(diagonal, j, getGramEntry(gram, factor, i, i + j));
    addScaledRows(diagonal, multipliers, column, stride, above, length);
    const pivot = getValue(diagonal, 0);
    const root = sqrt(max<f64>(0, pivot));
    if (i < n) {
      if (!(pivot * limit > squares)) return false;
      divideValues(diagonal, root, length);
      setValue(norms, i, sqrt(squares));
    }
    setValue(diagonal, 0, root);
  }
  return estimateAmplification(factor, norms, multipliers) < limit;
}

/** Whether the residual norm of a target has lost digits to cancellation in `factorGram`. */
export function needsResidualNorms(address: usize, gram: usize): bool {
  const factor = changetype<Regression>(address).factor;
  for (let j = factor.columns; j < factor.width; j++) {
    const residual = getValue(factor.getRow(factor.columns), j);
    if (residual * residual < MIN_RESIDUAL_FRACTION * getGramEntry(gram, factor, j, j)) return true;
  }
  return false;
}

/** Estimates the norm of the inverse Gram matrix of the columns divided by `norms`, by inverse iteration on `x`. */
function estimateAmplification(factor: Factor, norms: usize, x: usize): f64 {
  const n = factor.columns;
  // A pseudo-random start is not orthogonal to a structured dependence, such as two equal columns.
  for (let j = 0, seed = 1; j < n; j++) setValue(x, j, <f64>(seed = seed * 1664525 + 1013904223));
  for (let iteration = 0; iteration < POWER_ITERATIONS; iteration++) {
    divideValues(x, computeNorm(x, n), n);
    for (let j = 0; j < n; j++) setValue(x, j, getValue(x, j) * getValue(norms, j));
    factor.forwardSubstitute(x, 1);
    factor.backSubstitute(x, 0);
    for (let j = 0; j < n; j++) setValue(x, j, getValue(x, j) * getValue(norms, j));
  }
  return computeNorm(x, n);
}
