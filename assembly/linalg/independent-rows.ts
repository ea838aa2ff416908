// The minimum-norm solution of an underdetermined system A x = b of full row rank, without pivoting. With R from the QR
// factorisation of A', it is x = A' (R'R)⁻¹ b.
import { Factor, getFactorBytes, initFactor } from "./factor";
import { BLOCK_ROWS, getBlockColumn, updateWithBlock } from "./householder";
import { getAddress, axpy, clearValues, copyValues, computeDot, getValue, computeNorm, setValue } from "./vector";

/** Up to this condition number, one refinement pass reduces the residuals to rounding error. */
const MAX_CONDITION_NUMBER = 1e6;
const PASSES = 2;

/**
 * Has the same outputs and scratch size as `solveMinimumNorm`. Returns false, and writes no fit, unless full row rank
 * is certain.
 */
export function solveIndependentRows(
  factor: Factor,
  noiseFloors: usize,
  fits: usize,
  fitLength: i32,
  scratch: usize,
): bool {
  const interceptCount = factor.interceptCount;
  const m = factor.height - interceptCount;
  const n = factor.columns - interceptCount;
  if (m == 0) return false;
  const step = scratch;
  const z = getAddress(step, n);
  const inverse = getAddress(z, m);
  const transposed = changetype<Factor>(getAddress(scratch, (m + 2) * factor.stride));
  factorTransposed(transposed, factor);

  for (let i = 0; i < m; i++) setValue(z, i, computeNorm(transposed.getRow(i), m));
  const size = computeNorm(z, m);
  transposed.computeInverseNorms(z, inverse);
  // A's smallest singular value must exceed both this fraction of its largest and the norm of the rounding errors.
  const minSingularValue = max(
    size / MAX_CONDITION_NUMBER,
    sqrt(<f64>n) * computeNorm(getAddress(noiseFloors, interceptCount), n),
  );
  if (!(computeNorm(z, m) * minSingularValue < 1)) return false;

  for (let t = 0; t < factor.targets; t++) {
    const x = getAddress(fits, t * fitLength + interceptCount);
    clearValues(x, n + 1);
    for (let pass = 0; pass < PASSES; pass++) {
      for (let i = 0; i < m; i++)
        setValue(z, i, getValue(getSystemRow(factor, i), n + t) - computeDot(getSystemRow(factor, i), x, n));
      // Scaling by `size`, and dividing later, keeps `z` from underflowing or overflowing.
      transposed.forwardSubstitute(z, size);
      transposed.backSubstitute(z, 0);
      clearValues(step, n);
      for (let i = 0; i < m; i++) axpy(step, getValue(z, i), getSystemRow(factor, i), n);
      axpy(x, 1 / size, step, n);
    }
  }
  return true;
}

/** Returns the address of row `i` of [A | b]. */
@inline
function getSystemRow(factor: Factor, i: i32): usize {
  return getAddress(factor.getRow(factor.interceptCount + i), factor.interceptCount);
}

function factorTransposed(transposed: Factor, factor: Factor): void {
  const m = factor.height - factor.interceptCount;
  const n = factor.columns - factor.interceptCount;
  const block = changetype<usize>(transposed) + <usize>getFactorBytes(m, 0, m);
  initFactor(changetype<usize>(transposed), 0, m, 0, m);
  for (let start = 0; start < n; start += BLOCK_ROWS) {
    const count = min(BLOCK_ROWS, n - start);
    for (let i = 0; i < m; i++) copyValues(getBlockColumn(block, i), getAddress(getSystemRow(factor, i), start), count);
    updateWithBlock(transposed, block, count);
  }
}
