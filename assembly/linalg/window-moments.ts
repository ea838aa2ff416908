// Rolling regression from the sums of products of a window's rows, by the sweep operator, with vector lanes across
// windows. A window that is not well-conditioned is left to the QR factors of moving.ts.
//
// A row is [1, x - origin, y - origin], or zeros if it is missing. The origin is the first row of the current block,
// which is in every window that ends in that block. The moments are the upper triangle of the rows' Gram matrix, with
// each row of the triangle padded to an even length.
import { getOutputStride, isComplete, MovingRegression, UNSOLVED, writeMissingFit } from "./moving";
import { addProduct, clearValues, copyValues, getAddress, getValue, setValue } from "./vector";

/** The number of windows that are solved together. A series is one value for each of them. */
const TILE_ROWS = 32;
const SERIES_BYTES: usize = 8 * TILE_ROWS;
/** The limit on the variance inflation factor of a shifted column, by which rounding errors are amplified. */
const MAX_INFLATION: f64 = 64;
/** A residual sum of squares is a difference, which is too inexact below this fraction of the target's. */
const MIN_RESIDUAL_FRACTION = 1e-6;
/** No product of two moments in this range underflows or overflows. */
const MIN_SQUARES = 1e-100;
const MAX_SQUARES = 1e100;
/** A column that varies by this fraction of its offset is above the rounding error that decides the rank. */
const MIN_RELATIVE_SPREAD = 1e-14;

/** Returns the index of the product of values `i` ≤ `j` of a row of `size` values. */
@inline
function getMomentIndex(size: i32, i: i32, j: i32): i32 {
  return i * size - ((i * (i - 1)) >> 1) + ((i + (size & 1)) >> 1) + j - i;
}

export function countMoments(features: i32): i32 {
  return getMomentIndex(features + 2, features + 2, features + 2);
}

/** The scratch is the shifted rows, a series for each moment, a series for each column's threshold, and three more. */
export function getTileBytes(features: i32): i32 {
  return <i32>SERIES_BYTES * (getRowStride(features) + countMoments(features) + features + 5);
}

/** Includes a zero after the last value, which pads the moments. */
@inline
function getRowStride(features: i32): i32 {
  return features + 3;
}

/** Writes the moments of the rows after each of the `count` rows at `rows` to `suffixes`. */
export function writeSuffixMoments(address: usize, rows: usize, count: i32, suffixes: usize): void {
  const regression = changetype<MovingRegression>(address);
  const features = regression.features;
  const size = features + 2;
  const momentBytes = getAddress(0, countMoments(features));
  const rowBytes = getAddress(0, getRowStride(features));
  clearValues(suffixes + <usize>(count - 1) * momentBytes, countMoments(features));
  for (let end = count; end > 1; end -= TILE_ROWS) {
    const start = max(1, end - TILE_ROWS);
    shiftRows(regression, getAddress(rows, start * (features + 1)), end - start);
    const lastRow = regression.tile + <usize>(end - start - 1) * rowBytes;
    let moment = suffixes + <usize>(end - 1) * momentBytes;
    for (let i = 0; i < size; i++) {
      for (let j = i; j < size; j += 2, moment += 16) {
        let sums = v128.load(moment);
        let left = getAddress(lastRow, i);
        let right = getAddress(lastRow, j);
        const stop = moment - <usize>(end - start) * momentBytes;
        for (let output = moment; output != stop; left -= rowBytes, right -= rowBytes) {
          sums = addProduct(sums, v128.load64_splat(left), v128.load(right));
          v128.store((output -= momentBytes), sums);
        }
      }
    }
  }
}

/** Starts a block whose first row is at `row`. */
export function resetMoments(address: usize, row: usize): void {
  const regression = changetype<MovingRegression>(address);
  const width = regression.features + 1;
  clearValues(regression.moments, countMoments(regression.features) + width);
  if (regression.factor.interceptCount && isComplete(row, width)) copyValues(getOrigin(regression), row, width);
}

/**
 * Adds `count` rows to the moments. Fit i is that of the moments after row i plus entry i of `suffixes`, which is
 * followed by one unused entry. Returns the number of fits whose rank is UNSOLVED.
 */
export function updateMoments(address: usize, rows: usize, count: i32, suffixes: usize, output: usize): i32 {
  const regression = changetype<MovingRegression>(address);
  const features = regression.features;
  let unsolvedCount = 0;
  for (let start = 0; start < count; start += TILE_ROWS) {
    const tileRows = min(TILE_ROWS, count - start);
    shiftRows(regression, getAddress(rows, start * (features + 1)), tileRows);
    sumWindows(regression, getAddress(suffixes, start * countMoments(features)), tileRows);
    unsolvedCount += solveWindows(regression, tileRows, getAddress(output, start), getOutputStride(count));
  }
  return unsolvedCount;
}


@inline
function getOrigin(regression: MovingRegression): usize {
  return getAddress(regression.moments, countMoments(regression.features));
}

/** Writes `count` shifted rows to the tile, and a row of zeros after an odd count. */
function shiftRows(regression: MovingRegression, row: usize, count: i32): void {
  const width = regression.features + 1;
  const stride = getRowStride(regression.features);
  const origin = getOrigin(regression);
  const bytes = getAddress(0, width);
  let shifted = regression.tile;
  for (let t = 0; t < count; t++, row += bytes, shifted = getAddress(shifted, stride)) {
    let magnitude: f64 = 0;
    for (let offset: usize = 0; offset < bytes; offset += 8) {
      const value = load<f64>(row + offset);
      magnitude += abs(value);
      store<f64>(shifted + offset, value - load<f64>(origin + offset), 8);
    }
    store<f64>(shifted, 1);
    store<f64>(shifted + bytes, 0, 8);
    if (!(magnitude < MAX_SQUARES) && !isComplete(row, width)) clearValues(shifted, stride);
  }
  if (count & 1) clearValues(shifted, stride);
}

/** Writes the series of each moment for the `count` rows of the tile. */
function sumWindows(regression: MovingRegression, suffixes: usize, count: i32): void {
  const features = regression.features;
  const size = features + 2;
  const momentBytes = getAddress(0, countMoments(features));
  const rowBytes = getAddress(0, getRowStride(features));
  const tile = regression.tile;
  let series = tile + <usize>TILE_ROWS * rowBytes;
  let moment = regression.moments;
  for (let i = 0; i < size; i++) {
    for (let j = i; j < size; j += 2, moment += 16, suffixes += 16, series += 2 * SERIES_BYTES) {
      let sums = v128.load(moment);
      let left = getAddress(tile, i);
      let right = getAddress(tile, j);
      let suffix = suffixes;
      for (let output = series, end = getAddress(series, count); output < end; output += 16) {
        sums = addProduct(sums, v128.load64_splat(left), v128.load(right));
        const first = f64x2.add(sums, v128.load(suffix));
        sums = addProduct(sums, v128.load64_splat(left + rowBytes), v128.load(right + rowBytes));
        const second = f64x2.add(sums, v128.load(suffix + momentBytes));
        v128.store(output, f64x2.shuffle(first, second, 0, 2));
        v128.store(output, f64x2.shuffle(first, second, 1, 3), SERIES_BYTES);
        left += 2 * rowBytes;
        right += 2 * rowBytes;
        suffix += 2 * momentBytes;
      }
      v128.store(moment, sums);
    }
  }
}

/** Returns the series of the product of values `i` and `j`, in either order. */
@inline
function getSeries(matrix: usize, size: i32, i: i32, j: i32): usize {
  return matrix + SERIES_BYTES * <usize>getMomentIndex(size, min(i, j), max(i, j));
}

/** Solves the `count` windows of the tile, and returns the number that are unsolved. */
function solveWindows(regression: MovingRegression, count: i32, output: usize, outputStride: i32): i32 {
  const features = regression.features;
  const size = features + 2;
  const target = size - 1;
  const hasIntercept = regression.factor.interceptCount;
  const bytes = getAddress(0, count);
  const origin = getOrigin(regression);
  const matrix = regression.tile + SERIES_BYTES * <usize>getRowStride(features);
  const thresholds = matrix + SERIES_BYTES * <usize>countMoments(features);
  const isSolvable = thresholds + SERIES_BYTES * <usize>size;
  const targetSquares = isSolvable + SERIES_BYTES;
  const multipliers = targetSquares + SERIES_BYTES;
  const residualSquares = getSeries(matrix, size, target, target);
  const zero = f64x2.splat(0);
  const one = f64x2.splat(1);
  const ridge = f64x2.splat(regression.sqrtRidge * regression.sqrtRidge);

  // A column's residual sum of squares on the others must exceed its threshold. Column 0 has the row count instead.
  const fraction = f64x2.splat(max(1 / MAX_INFLATION, 4 * regression.tolerance * regression.tolerance));
  const minPeriods = f64x2.splat(regression.minPeriods);
  for (let t: usize = 0; t < bytes; t += 16) {
    v128.store(thresholds + t, v128.load(matrix + t));
    v128.store(isSolvable + t, f64x2.ge(v128.load(matrix + t), minPeriods));
  }
  for (let j = 1; j < size; j++) {
    const diagonal = getSeries(matrix, size, j, j);
    const threshold = thresholds + SERIES_BYTES * <usize>j;
    const penalty = j < target ? ridge : zero;
    const minSpread = MIN_RELATIVE_SPREAD * getValue(origin, j - 1);
    const minVariance = f64x2.splat(max(MIN_SQUARES, minSpread * minSpread));
    for (let t: usize = 0; t < bytes; t += 16) {
      const squares = f64x2.add(v128.load(diagonal + t), penalty);
      v128.store(diagonal + t, squares);
      v128.store(threshold + t, addProduct(f64x2.mul(squares, fraction), minVariance, v128.load(matrix + t)));
      restrictMask(isSolvable + t, f64x2.lt(squares, f64x2.splat(MAX_SQUARES)));
    }
  }

  // Only the slopes' inverse is needed, so the intercept is eliminated rather than swept.
  for (let k = hasIntercept ? 0 : 1; k <= target; k++) {
    if (k == 1) copyValues(targetSquares, residualSquares, (count + 1) & ~1);
    if (k == target) break;
    const pivot = getSeries(matrix, size, k, k);
    for (let t: usize = 0; t < bytes; t += 16) {
      restrictMask(isSolvable + t, f64x2.gt(v128.load(pivot + t), zero));
      v128.store(pivot + t, f64x2.div(f64x2.splat(-1), v128.load(pivot + t)));
    }
    for (let i = 1; i < size; i++) {
      if (i == k) continue;
      const entry = getSeries(matrix, size, i, k);
      const diagonal = getSeries(matrix, size, i, i);
      for (let t: usize = 0; t < bytes; t += 16) {
        const value = v128.load(entry + t);
        const multiplier = f64x2.mul(value, v128.load(pivot + t));
        v128.store(multipliers + t, multiplier);
        v128.store(diagonal + t, addProduct(v128.load(diagonal + t), multiplier, value));
        v128.store(entry + t, f64x2.neg(multiplier));
      }
      for (let j = i + 1; j < size; j++) {
        if (j == k) continue;
        const source = getSeries(matrix, size, j, k);
        const updated = diagonal + SERIES_BYTES * <usize>(j - i);
        for (let t: usize = 0; t < bytes; t += 16)
          v128.store(
            updated + t,
            addProduct(v128.load(updated + t), v128.load(multipliers + t), v128.load(source + t)),
          );
      }
    }
  }

  // Row 0 now holds the shifted means, the diagonal the negated inverse, and the last column the slopes.
  const intercepts = getAddress(output, features * outputStride);
  const ranks = getAddress(intercepts, outputStride);
  const r2 = getAddress(ranks, outputStride);
  const targetThreshold = thresholds + SERIES_BYTES * <usize>target;
  const targetMean = getSeries(matrix, size, 0, target);
  const targetOrigin = v128.load64_splat(getAddress(origin, features));
  for (let t: usize = 0; t < bytes; t += 16) {
    const total = v128.load(targetSquares + t);
    const hasResiduals = f64x2.gt(v128.load(residualSquares + t), f64x2.mul(total, f64x2.splat(MIN_RESIDUAL_FRACTION)));
    restrictMask(isSolvable + t, v128.and(hasResiduals, f64x2.gt(total, v128.load(targetThreshold + t))));
    v128.store(intercepts + t, f64x2.add(targetOrigin, v128.load(targetMean + t)));
  }
  for (let j = 1; j < target; j++) {
    const inverse = getSeries(matrix, size, j, j);
    const slopes = getSeries(matrix, size, j, target);
    const means = getSeries(matrix, size, 0, j);
    const threshold = thresholds + SERIES_BYTES * <usize>j;
    const coefficients = getAddress(output, (j - 1) * outputStride);
    const shift = v128.load64_splat(getAddress(origin, j - 1));
    for (let t: usize = 0; t < bytes; t += 16) {
      const slope = v128.load(slopes + t);
      const inflation = f64x2.mul(v128.load(inverse + t), v128.load(threshold + t));
      restrictMask(isSolvable + t, f64x2.gt(inflation, f64x2.splat(-1)));
      v128.store(coefficients + t, slope);
      const mean = f64x2.add(shift, v128.load(means + t));
      v128.store(intercepts + t, f64x2.sub(v128.load(intercepts + t), f64x2.mul(slope, mean)));
      const penalty = f64x2.mul(ridge, f64x2.mul(slope, slope));
      v128.store(residualSquares + t, f64x2.sub(v128.load(residualSquares + t), penalty));
    }
  }
  let isAllSolved = f64x2.eq(zero, zero);
  for (let t: usize = 0; t < bytes; t += 16) {
    const unexplained = f64x2.div(v128.load(residualSquares + t), v128.load(targetSquares + t));
    v128.store(r2 + t, f64x2.sub(one, f64x2.pmax(unexplained, zero)));
    v128.store(ranks + t, f64x2.splat(features));
    if (!hasIntercept) v128.store(intercepts + t, zero);
    isAllSolved = v128.and(isAllSolved, v128.load(isSolvable + t));
  }
  if (i64x2.all_true(isAllSolved)) return 0;

  let unsolvedCount = 0;
  for (let t = 0; t < count; t++) {
    if (load<i64>(getAddress(isSolvable, t))) continue;
    if (getValue(thresholds, t) < regression.minPeriods) writeMissingFit(features, getAddress(output, t), outputStride);
    else {
      setValue(ranks, t, UNSOLVED);
      unsolvedCount++;
    }
  }
  return unsolvedCount;
}

/** Clears the lanes of the mask at `address` in which `condition` is false. */
@inline
function restrictMask(address: usize, condition: v128): void {
  v128.store(address, v128.and(v128.load(address), condition));
}
