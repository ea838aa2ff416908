import { QuantwasmError } from "../core/errors.js";
import type { Floats } from "../data/column.js";
import { copyRows, type Matrix } from "../data/matrix.js";

const BLOCK_VALUES = 16_384;

let blockBuffer: Float64Array | undefined;

/** Calls `visitBlock` for consecutive blocks of rows `start` to `end - 1`. `values` is column-major. */
export function forEachBlock(
  matrix: Matrix,
  start: number,
  end: number,
  visitBlock: (values: Float64Array, firstRow: number, rowCount: number) => void,
): void {
  const blockRows = Math.max(16, Math.floor(BLOCK_VALUES / matrix.cols));
  const length = Math.max(BLOCK_VALUES, blockRows * matrix.cols);
  if (!blockBuffer || blockBuffer.length < length) blockBuffer = new Float64Array(length);
  for (let firstRow = start; firstRow < end; firstRow += blockRows) {
    const rowCount = Math.min(blockRows, end - firstRow);
    copyRows(matrix, firstRow, firstRow + rowCount, blockBuffer, 1, rowCount);
    visitBlock(blockBuffer, firstRow, rowCount);
  }
}

/**
 * Returns the unweighted mean, population standard deviation and range of each column's finite values, in the rows of
 * nonzero weight. Values are shifted by the column's first one (`pivot`) to avoid cancellation.
 */
export function computeColumnStatistics(matrix: Matrix, name: string, weights?: Floats) {
  const totals = Array.from({ length: matrix.cols }, () => ({
    count: 0,
    min: Infinity,
    max: -Infinity,
    pivot: 0,
    sum: 0,
    squares: 0,
  }));
  forEachBlock(matrix, 0, matrix.rows, (values, firstRow, rowCount) => {
    for (let j = 0; j < matrix.cols; j++) {
      let { count, min, max, pivot, sum, squares } = totals[j];
      for (let i = 0; i < rowCount; i++) {
        const value = values[j * rowCount + i];
        if (!Number.isFinite(value) || weights?.[firstRow + i] === 0) continue;
        if (count++ === 0) pivot = value;
        sum += value - pivot;
        squares += (value - pivot) * (value - pivot);
        if (value < min) min = value;
        if (value > max) max = value;
      }
      totals[j] = { count, min, max, pivot, sum, squares };
    }
  });
  return totals.map(({ count, min, max, pivot, sum, squares }, column) => {
    const std = count && Math.sqrt(Math.max(0, squares - (sum / count) * sum) / count);
    if (Number.isFinite(std)) return { mean: count && pivot + sum / count, std, min, max };
    const message = `The variance of column ${column} of ${name} overflows double precision. Rescale the column.`;
    throw new QuantwasmError("INVALID_VALUE", message, { argument: name, column });
  });
}
