import { Factor } from "./factor";
import { solveIndependentRows } from "./independent-rows";
import { addRidge } from "./load-rows";
import { getMinimumNormBytes, solveMinimumNorm } from "./minimum-norm";
import { Regression } from "./regression";
import { getAddress, computeDot, getValue, hypot, computeNorm, setValue } from "./vector";

/**
 * Bounds on a column's relative rounding error: from the reflections, per square root of the size, and from storing it
 * in f64.
 */
const REFLECTION_ERROR = 16 * f64.EPSILON;
const STORAGE_ERROR = 2 * f64.EPSILON;

export function getSolveBytes(factorAddress: usize): f64 {
  const factor = changetype<Factor>(factorAddress);
  return 8.0 * <f64>factor.stride + getMinimumNormBytes(factor);
}

/**
 * Solves `factor` for every target, and returns the rank, which excludes the intercept and is at most `maxRank`. A
 * column is dependent if its residual on the others is below its rounding error, or `tolerance` times its centred norm.
 *
 * `regression.fits` receives `columns + 2` values for each target: the coefficients (intercept first), the residual norm
 * and the target's centred norm. `regression.inverseNorms` receives √diag((X'X)⁻¹), which is valid only at full rank.
 */
export function solveFactor(regression: Regression, factor: Factor, maxRank: i32): i32 {
  const fits = regression.fits;
  const epsilons: usize = regression.sqrtRidge ? 0 : regression.epsilons;
  const interceptCount = factor.interceptCount;
  const n = factor.columns;
  const noiseFloors = regression.scratch;
  const workspace = getAddress(noiseFloors, factor.stride);
  const reflectionError = REFLECTION_ERROR * (sqrt(factor.rows) + sqrt(<f64>n));
  for (let j = interceptCount; j < n; j++) {
    const centeredNorm = computeCenteredNorm(factor, j);
    const shifted = interceptCount ? hypot(centeredNorm, getValue(factor.getRow(0), j)) : centeredNorm;
    let error = reflectionError * shifted + STORAGE_ERROR * abs(factor.getUnshiftedHead(j));
    if (epsilons) error += 2 * getValue(epsilons, j - interceptCount) * hypot(centeredNorm, factor.getUnshiftedHead(j));
    setValue(noiseFloors, j, max(regression.tolerance * centeredNorm, error));
  }

  let rank = n - interceptCount;
  if (factor.height == n && rank <= maxRank && hasFullRank(factor, noiseFloors, regression.inverseNorms, workspace)) {
    for (let t = 0; t < factor.targets; t++) {
      factor.solveTriangle(t, getAddress(fits, t * (n + 2)));
      setValue(fits, t * (n + 2) + n, getValue(factor.getRow(n), n + t));
    }
  } else if (
    factor.height < n &&
    factor.height - interceptCount <= maxRank &&
    solveIndependentRows(factor, noiseFloors, fits, n + 2, workspace)
  ) {
    rank = factor.height - interceptCount;
  } else {
    rank = solveMinimumNorm(factor, noiseFloors, maxRank, fits, n + 2, workspace);
  }
  for (let t = 0; t < factor.targets; t++) {
    const fit = getAddress(fits, t * (n + 2));
    if (interceptCount)
      setValue(
        fit,
        0,
        computeIntercept(factor, n + t, getAddress(fit, 1), computeShiftedIntercept(factor, n + t, getAddress(fit, 1))),
      );
    setValue(fit, n + 1, computeCenteredNorm(factor, n + t));
  }
  return rank;
}

/** Solves for the rows that `addRows` has added, with the ridge penalty, and returns the rank. */
export function solveRegression(address: usize): i32 {
  const regression = changetype<Regression>(address);
  const factor = regression.factor;
  if (!regression.sqrtRidge) {
    return solveFactor(regression, factor, <i32>min(<f64>regression.features, factor.rows - factor.interceptCount));
  }
  if (regression.isWide) {
    solveFactor(regression, factor, factor.columns);
    return regression.features;
  }
  const penalized = regression.workFactor;
  memory.copy(changetype<usize>(penalized), changetype<usize>(factor), factor.bytes);
  addRidge(penalized, regression.sqrtRidge, regression.block);
  return solveFactor(regression, penalized, factor.columns);
}

/**
 * Returns R² of the last solution for `target`. The ridge penalty is part of the residual norm, and is subtracted. In a
 * wide problem the coefficients of the penalty columns hold the residuals instead, and are added.
 */
export function computeR2(address: usize, target: i32): f64 {
  const regression = changetype<Regression>(address);
  const n = regression.factor.columns;
  const fit = getAddress(regression.fits, target * (n + 2));
  const targetNorm = getValue(fit, n + 1);
  const relativeResidual = getValue(fit, n) / targetNorm;
  const first = regression.factor.interceptCount + (regression.isWide ? regression.features : 0);
  let unexplained = relativeResidual * relativeResidual;
  for (let j = first; regression.sqrtRidge > 0 && j < n; j++) {
    const term = (regression.sqrtRidge * getValue(fit, j)) / targetNorm;
    unexplained += regression.isWide ? term * term : -(term * term);
  }
  return 1 - max<f64>(0, unexplained);
}

/** Returns the norm of column `j`, centred on its mean if there is an intercept. */
export function computeCenteredNorm(factor: Factor, j: i32): f64 {
  const end = factor.height == factor.columns ? min(j, factor.height) : factor.height;
  return computeNorm(
    getAddress(factor.getRow(factor.interceptCount), j),
    end + 1 - factor.interceptCount,
    factor.stride,
  );
}

/** Returns the intercept for the columns shifted by the origin. */
export function computeShiftedIntercept(factor: Factor, target: i32, slopes: usize): f64 {
  const first = factor.getRow(0);
  return (getValue(first, target) - computeDot(getAddress(first, 1), slopes, factor.columns - 1)) / getValue(first, 0);
}

export function computeIntercept(factor: Factor, target: i32, slopes: usize, shiftedIntercept: f64): f64 {
  return (
    getValue(factor.origin, target) -
    computeDot(getAddress(factor.origin, 1), slopes, factor.columns - 1) +
    shiftedIntercept
  );
}

/** Tests for full rank without pivoting, from the row norms of R⁻¹, which also give the standard errors. */
function hasFullRank(factor: Factor, noiseFloors: usize, inverseNorms: usize, scratch: usize): bool {
  factor.computeInverseNorms(inverseNorms, scratch);
  for (let j = factor.interceptCount; j < factor.columns; j++)
    if (!(getValue(inverseNorms, j) * getValue(noiseFloors, j) < 1)) return false;
  return true;
}
