// Mahalanobis distance is the Euclidean distance between rows multiplied by the inverse of the covariance's Cholesky
// factor. The rows are centred. They and the square matrix have `dims` columns, a multiple of 4.
import { getPointAddress } from "./distance";

/** Writes the column means to the zeroed `means`. Values are shifted by row 0, so a constant column's mean is exact. */
export function computeColumnMeans(rows: usize, count: i32, dims: i32, means: usize): void {
  const rowBytes = (<usize>dims) << 3;
  for (let row = rows; row < getPointAddress(rows, count, dims); row += rowBytes) {
    for (let offset: usize = 0; offset < rowBytes; offset += 16) {
      const shifted = f64x2.sub(v128.load(row + offset), v128.load(rows + offset));
      v128.store(means + offset, f64x2.add(v128.load(means + offset), shifted));
    }
  }
  for (let offset: usize = 0; offset < rowBytes; offset += 8) {
    store<f64>(means + offset, load<f64>(rows + offset) + load<f64>(means + offset) / count);
  }
}

export function subtractMeans(rows: usize, count: i32, dims: i32, means: usize): void {
  const rowBytes = (<usize>dims) << 3;
  for (let row = rows; row < getPointAddress(rows, count, dims); row += rowBytes) {
    for (let offset: usize = 0; offset < rowBytes; offset += 16) {
      v128.store(row + offset, f64x2.sub(v128.load(row + offset), v128.load(means + offset)));
    }
  }
}

/** Adds the rows' outer products to the lower triangle of `matrix`. */
export function addCovariance(rows: usize, count: i32, dims: i32, matrix: usize): void {
  for (let i = 0; i < count; i++) {
    const row = getPointAddress(rows, i, dims);
    for (let j = 0; j < dims; j++) {
      const value = v128.load64_splat(row + (j << 3));
      const sums = getPointAddress(matrix, j, dims);
      for (let offset: usize = 0; offset <= <usize>(j << 3); offset += 16) {
        v128.store(sums + offset, f64x2.add(v128.load(sums + offset), f64x2.mul(value, v128.load(row + offset))));
      }
    }
  }
}

/**
 * Converts the sums of `addCovariance` to the Cholesky factor of the covariance, with each variance multiplied by 1 +
 * `ridge`.
 */
export function factorCovariance(matrix: usize, dims: i32, degreesOfFreedom: f64, ridge: f64): void {
  for (let j = 0; j < dims; j++) {
    const row = getPointAddress(matrix, j, dims);
    for (let offset = row; offset <= row + (j << 3); offset += 8)
      store<f64>(offset, load<f64>(offset) / degreesOfFreedom);
    const variance = load<f64>(row + (j << 3));
    forwardSubstitute(matrix, dims, row, j);
    store<f64>(
      row + (j << 3),
      variance > 0 ? sqrt(max(variance * (1 + ridge) - computeDot(row, row, j), variance * ridge)) : 1,
    );
  }
}

export function whitenRows(rows: usize, count: i32, dims: i32, factor: usize): void {
  for (let i = 0; i < count; i++) forwardSubstitute(factor, dims, getPointAddress(rows, i, dims), dims);
}

/** Forward substitution over the first `count` values of `row`, in place. */
function forwardSubstitute(factor: usize, dims: i32, row: usize, count: i32): void {
  for (let j = 0; j < count; j++) {
    const factorRow = getPointAddress(factor, j, dims);
    store<f64>(
      row + (j << 3),
      (load<f64>(row + (j << 3)) - computeDot(factorRow, row, j)) / load<f64>(factorRow + (j << 3)),
    );
  }
}

function computeDot(a: usize, b: usize, count: i32): f64 {
  let sums = f64x2.splat(0);
  for (; count > 1; count -= 2, a += 16, b += 16) sums = f64x2.add(sums, f64x2.mul(v128.load(a), v128.load(b)));
  return f64x2.extract_lane(sums, 0) + f64x2.extract_lane(sums, 1) + (count ? load<f64>(a) * load<f64>(b) : 0);
}
