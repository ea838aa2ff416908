// One step of iterative refinement for a full-rank factor. QR's error has a term proportional to the residual norm and
// the squared condition number. Solving R'R step = X' residuals, accumulated in double-double, removes it. The
// regression's `scratch` holds the high and low parts of those sums for each target and column, and must start as
// zeros.
import { getBlockColumn, PITCH } from "./householder";
import { loadBlock } from "./load-rows";
import { Regression } from "./regression";
import { computeIntercept, computeCenteredNorm, computeShiftedIntercept } from "./solve";
import { addProduct, addScaledRows, areFinite, axpy, computeNorm, computeSumError } from "./vector";
import { divideValues, getAddress, getValue, hypot, setValue } from "./vector";

/** Refinement needs a second pass over the rows, so it runs only if that term could cost four digits. */
const MAX_ERROR_AMPLIFICATION = 1e4;
/** Dekker's 2^27 + 1, which splits a double into halves whose products are exact. */
const SPLITTER = 134217729.0;

export function needsRefinement(address: usize): bool {
  const regression = changetype<Regression>(address);
  const factor = regression.factor;
  const fits = regression.fits;
  const n = factor.columns;
  let condition: f64 = 0;
  for (let j = factor.interceptCount; j < n; j++)
    condition = max(condition, getValue(regression.inverseNorms, j) * computeCenteredNorm(factor, j));
  for (let t = 0; t < factor.targets; t++) {
    const fit = getAddress(fits, t * (n + 2));
    if (condition * condition * (getValue(fit, n) / getValue(fit, n + 1)) > MAX_ERROR_AMPLIFICATION) return true;
  }
  return false;
}

/** Replaces `count` rows of `target` in the block by the residuals of its fit, and returns their address. */
function computeResiduals(regression: Regression, target: i32, count: i32): usize {
  const factor = regression.factor;
  const n = factor.columns;
  const fit = getAddress(regression.fits, target * (n + 2));
  // The work factor is otherwise used only with a ridge.
  const multipliers = changetype<usize>(regression.workFactor);
  for (let j = 0; j < n; j++) setValue(multipliers, j, -getValue(fit, j));
  if (factor.interceptCount) setValue(multipliers, 0, -computeShiftedIntercept(factor, n + target, getAddress(fit, 1)));
  const residuals = getBlockColumn(regression.block, n + target);
  addScaledRows(residuals, multipliers, getBlockColumn(regression.block, 0), <i32>(PITCH >> 3), n, count);
  return residuals;
}

/** Adds the residuals of `count` staged rows to each fit's residual norm, or replaces it if `isFirstBlock`. */
export function addResidualNorms(address: usize, count: i32, isColumnMajor: bool, isFirstBlock: bool): void {
  const regression = changetype<Regression>(address);
  const n = regression.factor.columns;
  loadBlock(address, count, isColumnMajor, false);
  for (let t = 0; t < regression.factor.targets; t++) {
    const fit = getAddress(regression.fits, t * (n + 2));
    const norm = computeNorm(computeResiduals(regression, t, count), count);
    setValue(fit, n, isFirstBlock ? norm : hypot(getValue(fit, n), norm));
  }
}

/** Accumulates X' residuals over `count` staged rows. The residuals are divided by their norm. */
export function addResiduals(address: usize, count: i32, isColumnMajor: bool): void {
  const regression = changetype<Regression>(address);
  const factor = regression.factor;
  const fits = regression.fits;
  const block = regression.block;
  const sums = regression.scratch;
  loadBlock(address, count, isColumnMajor, false);
  const n = factor.columns;
  for (let j = 0; j < factor.width; j++) setValue(getBlockColumn(block, j), count, 0);
  for (let t = 0; t < factor.targets; t++) {
    const fit = getAddress(fits, t * (n + 2));
    const residuals = computeResiduals(regression, t, count);
    divideValues(residuals, getValue(fit, n), count);
    for (let j = 0; j < n; j++)
      addExactDot(getAddress(sums, 2 * (t * n + j)), getBlockColumn(block, j), residuals, count);
  }
}

/**
 * Updates the fits and overwrites the sums. A target whose residuals are zero, or whose sums overflowed, is unchanged.
 */
export function applyRefinement(address: usize): void {
  const regression = changetype<Regression>(address);
  const factor = regression.factor;
  const fits = regression.fits;
  const sums = regression.scratch;
  const n = factor.columns;
  for (let t = 0; t < factor.targets; t++) {
    const fit = getAddress(fits, t * (n + 2));
    const step = getAddress(sums, 2 * t * n);
    for (let j = 0; j < n; j++) setValue(step, j, getValue(step, 2 * j) + getValue(step, 2 * j + 1));
    factor.forwardSubstitute(step, getValue(fit, n));
    factor.backSubstitute(step, 0);
    if (!areFinite(step, n)) continue;
    if (factor.interceptCount) setValue(fit, 0, computeShiftedIntercept(factor, n + t, getAddress(fit, 1)));
    axpy(fit, 1, step, n);
    if (factor.interceptCount) setValue(fit, 0, computeIntercept(factor, n + t, getAddress(fit, 1), getValue(fit, 0)));
  }
}

/** Adds the dot product of `x` and `y` to the double-double at `sum`. An odd `count` must be followed by a zero. */
function addExactDot(sum: usize, x: usize, y: usize, count: i32): void {
  let high = v128.load64_zero(sum);
  let low = v128.load64_zero(sum, 8);
  for (const end = getAddress(x, count); x < end; x += 16, y += 16) {
    const a = v128.load(x);
    const b = v128.load(y);
    const product = f64x2.mul(a, b);
    low = f64x2.add(low, f64x2.add(computeProductError(a, b, product), computeSumError(high, product)));
    high = f64x2.add(high, product);
  }
  const swapped = f64x2.shuffle(high, high, 1, 0);
  low = f64x2.add(f64x2.add(low, f64x2.shuffle(low, low, 1, 0)), computeSumError(high, swapped));
  v128.store(sum, f64x2.shuffle(f64x2.add(high, swapped), low, 0, 2));
}

/** Returns the rounding error of `product` = a * b (Dekker's TwoProduct). */
@inline
function computeProductError(a: v128, b: v128, product: v128): v128 {
  const aHigh = getHighHalf(a);
  const bHigh = getHighHalf(b);
  const aLow = f64x2.sub(a, aHigh);
  const bLow = f64x2.sub(b, bHigh);
  const highs = f64x2.sub(f64x2.mul(aHigh, bHigh), product);
  return addProduct(addProduct(addProduct(highs, aHigh, bLow), aLow, bHigh), aLow, bLow);
}


@inline
function getHighHalf(a: v128): v128 {
  const scaled = f64x2.mul(a, f64x2.splat(SPLITTER));
  return f64x2.sub(scaled, f64x2.sub(scaled, a));
}
