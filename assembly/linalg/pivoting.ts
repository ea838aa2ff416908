// Householder QR with column pivoting, on a row-major matrix.
import { addProduct, getAddress, axpy, clearValues, copyValues, getValue, computeNorm, setValue } from "./vector";

/** Applies the Householder reflection that zeroes column 0 below row 0. `sums` is scratch for one row. */
export function reflectColumn(a: usize, stride: i32, rows: i32, width: i32, sums: usize): void {
  const beta = -copysign(computeNorm(a, rows, stride), getValue(a, 0));
  const head = getValue(a, 0) - beta;
  const tau = -head / beta;
  const rest = width - 1;
  copyValues(sums, getAddress(a, 1), rest);
  for (let i = 1, row = getAddress(a, stride); i < rows; i++, row = getAddress(row, stride)) {
    if (getValue(row, 0) != 0) axpy(sums, getValue(row, 0) / head, getAddress(row, 1), rest);
  }
  setValue(a, 0, beta);
  axpy(getAddress(a, 1), -tau, sums, rest);
  for (let i = 1, row = getAddress(a, stride); i < rows; i++, row = getAddress(row, stride)) {
    if (getValue(row, 0) != 0) axpy(getAddress(row, 1), (-tau * getValue(row, 0)) / head, sums, rest);
    setValue(row, 0, 0);
  }
}

/**
 * Triangularises the first `n` of `width` columns, pivoting on the largest norm, until no remaining norm exceeds 1 or
 * `maxRank` is reached. Returns the rank, and permutes `order` with the columns. `sums` is scratch for `width + 1`
 * values.
 */
export function computePivotedQr(
  a: usize,
  rows: i32,
  n: i32,
  width: i32,
  maxRank: i32,
  order: usize,
  sums: usize,
): i32 {
  for (let k = 0; k < maxRank; k++) {
    const diagonal = getAddress(a, k * width + k);
    const pivot = k + findPivotColumn(diagonal, width, rows - k, n - k, sums);
    if (!(getValue(sums, pivot - k) > 1)) return k;
    swapValues(order, k, pivot);
    for (let i = 0; i < rows; i++) swapValues(getAddress(a, i * width), k, pivot);
    reflectColumn(diagonal, width, rows - k, width - k, sums);
  }
  return maxRank;
}

/**
 * Writes each column's sum of squares to `sums`, and returns the index of the largest. They are recomputed because
 * downdating loses the small ones to cancellation.
 */
function findPivotColumn(a: usize, stride: i32, rows: i32, n: i32, sums: usize): i32 {
  clearValues(sums, n + 1);
  for (let i = 0; i < rows; i++, a = getAddress(a, stride)) {
    for (let j = 0; j < n; j += 2) {
      const pair = v128.load(getAddress(a, j));
      v128.store(getAddress(sums, j), addProduct(v128.load(getAddress(sums, j)), pair, pair));
    }
  }
  let pivot = 0;
  for (let j = 1; j < n; j++) if (getValue(sums, j) > getValue(sums, pivot)) pivot = j;
  return pivot;
}


@inline
export function swapValues(x: usize, i: i32, j: i32): void {
  const value = getValue(x, i);
  setValue(x, i, getValue(x, j));
  setValue(x, j, value);
}
