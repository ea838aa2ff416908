// The minimum-norm solution of a rank-deficient problem. The rank is determined with each column divided by its noise
// floor, so it is scale-invariant, but the norm is minimised in the input's units. The solution set is stored as a
// tableau [K | b], meaning basic + K free = b, with one row for each basic coefficient.
import { Factor, getFactorBytes, initFactor } from "./factor";
import { BLOCK_ROWS, getBlockBytes, getBlockColumn, updateWithBlock } from "./householder";
import { computePivotedQr, swapValues } from "./pivoting";
import { getAddress, axpy, clearValues, copyValues, divideValues, getValue, computeNorm, setValue } from "./vector";

/** Columns are exchanged until no entry of K is above this, which keeps I + K K' well conditioned. */
const MAX_TABLEAU_ENTRY = 4;
const EXCHANGES_PER_ROW = 8;

export function getMinimumNormBytes(factor: Factor): f64 {
  const basic = min(factor.height, factor.columns);
  const tableau = 8.0 * <f64>(factor.height + 3) * <f64>factor.stride;
  return tableau + getFactorBytes(basic, factor.targets, basic) + getBlockBytes(basic + factor.targets);
}

/**
 * Writes each target's coefficients and residual norm to `fits`, in the layout of `solveFactor`, and returns the rank.
 * `noiseFloors` holds, for each column, the norm below which a component of it is rounding error.
 */
export function solveMinimumNorm(
  factor: Factor,
  noiseFloors: usize,
  maxRank: i32,
  fits: usize,
  fitLength: i32,
  scratch: usize,
): i32 {
  const interceptCount = factor.interceptCount;
  const n = factor.columns - interceptCount;
  const width = factor.width - interceptCount;
  const rows = factor.height + 1 - interceptCount;
  const order = scratch;
  const vector = getAddress(order, factor.stride);
  const a = getAddress(vector, factor.stride);
  for (let j = 0; j < n; j++) setValue(order, j, <f64>(interceptCount + j));
  for (let i = 0; i < rows; i++) {
    const row = getAddress(a, i * width);
    copyValues(row, getAddress(factor.getRow(interceptCount + i), interceptCount), width);
    for (let j = 0; j < n; j++)
      setValue(
        row,
        j,
        getValue(noiseFloors, interceptCount + j) > 0
          ? getValue(row, j) / getValue(noiseFloors, interceptCount + j)
          : 0,
      );
  }

  const rank = computePivotedQr(a, rows, n, width, min(maxRank, min(n, rows - 1)), order, vector);
  for (let j = 0; j < n; j++) setValue(vector, j, getValue(noiseFloors, <i32>getValue(order, j)));
  buildTableau(a, rank, n, width, vector);
  for (let remaining = EXCHANGES_PER_ROW * rank; remaining > 0 && exchangeLargest(a, rank, n, width, order);)
    remaining--;

  const normFactor = changetype<Factor>(getAddress(a, (factor.height + 1) * factor.stride));
  factorMinimumNormSystem(normFactor, a, rank, n, width);
  for (let t = 0; t < factor.targets; t++) {
    const fit = getAddress(fits, t * fitLength);
    setValue(fit, factor.columns, computeNorm(getAddress(a, rank * width + n + t), rows - rank, width));
    clearValues(vector, n);
    normFactor.solveTriangle(t, vector);
    for (let i = 0; i < rank; i++)
      axpy(getAddress(vector, rank), getValue(vector, i), getAddress(a, i * width + rank), n - rank);
    for (let j = 0; j < n; j++) setValue(fit, <i32>getValue(order, j), getValue(vector, j));
  }
  return rank;
}

/** Converts [R11 R12 | c], whose columns were divided by `scales`, to [R11 K | b] in the input's units. */
function buildTableau(a: usize, rank: i32, n: i32, width: i32, scales: usize): void {
  for (let i = rank - 1; i >= 0; i--) {
    const row = getAddress(a, i * width);
    for (let k = i + 1; k < rank; k++)
      axpy(getAddress(row, rank), -getValue(row, k), getAddress(a, k * width + rank), width - rank);
    // Entries at noise level are zeroed, because unscaling would amplify them if the basic column has a far smaller
    // scale.
    for (let j = rank; j < n; j++) if (abs(getValue(row, j)) <= 1) setValue(row, j, 0);
    divideValues(getAddress(row, rank), getValue(row, i), width - rank);
  }
  for (let i = 0; i < rank; i++) {
    const row = getAddress(a, i * width);
    divideValues(getAddress(row, rank), getValue(scales, i), width - rank);
    for (let j = rank; j < n; j++) setValue(row, j, getValue(row, j) * getValue(scales, j));
  }
}

/** Pivots on the largest entry of K. Returns false if no entry exceeds MAX_TABLEAU_ENTRY. */
function exchangeLargest(a: usize, rank: i32, n: i32, width: i32, order: usize): bool {
  let largest: f64 = MAX_TABLEAU_ENTRY;
  let basic = -1;
  let free = -1;
  for (let i = 0; i < rank; i++) {
    for (let j = rank; j < n; j++) {
      const size = abs(getValue(a, i * width + j));
      if (!(size > largest)) continue;
      largest = size;
      basic = i;
      free = j;
    }
  }
  if (basic < 0) return false;

  const pivotRow = getAddress(a, basic * width);
  const pivot = getValue(pivotRow, free);
  setValue(pivotRow, free, 1);
  divideValues(getAddress(pivotRow, rank), pivot, width - rank);
  for (let i = 0; i < rank; i++) {
    if (i == basic) continue;
    const row = getAddress(a, i * width);
    const multiple = getValue(row, free);
    setValue(row, free, 0);
    axpy(getAddress(row, rank), -multiple, getAddress(pivotRow, rank), width - rank);
  }
  swapValues(order, basic, free);
  return true;
}

/** Factors [I; K'] basic = [b; 0]. The minimum-norm solution is its least-squares solution, with free = K' basic. */
function factorMinimumNormSystem(normFactor: Factor, a: usize, rank: i32, n: i32, width: i32): void {
  const targets = width - n;
  const block = changetype<usize>(normFactor) + <usize>getFactorBytes(rank, targets, rank);
  initFactor(changetype<usize>(normFactor), 0, rank, targets, rank);
  for (let i = 0; i < rank; i++) {
    setValue(normFactor.getRow(i), i, 1);
    copyValues(getAddress(normFactor.getRow(i), rank), getAddress(a, i * width + n), targets);
  }
  for (let start = rank; start < n; start += BLOCK_ROWS) {
    const count = min(BLOCK_ROWS, n - start);
    for (let i = 0; i < rank; i++) copyValues(getBlockColumn(block, i), getAddress(a, i * width + start), count);
    for (let t = 0; t < targets; t++) clearValues(getBlockColumn(block, rank + t), count);
    updateWithBlock(normFactor, block, count);
  }
}
