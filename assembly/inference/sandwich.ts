// The diagonal of the sandwich covariance. Row i's influence on the coefficients is (X'WX)⁻¹ x w e, where w is its
// weight and e its residual. With Bartlett's kernel, a coefficient's variance is the sum of the squared sums of every
// `lags + 1` consecutive influences, divided by `lags + 1`. So the cost does not depend on `lags`.
import { Factor } from "../linalg/factor";
import { axpy, getAddress, getValue, setValue } from "../linalg/vector";

/** Pointers are to f64 arrays. A block has one column for each coefficient, the intercept first. */
@unmanaged
export class Sandwich {
  factor: usize;
  /** The column-major block of rows. The caller writes the features, and `solveBlock` overwrites them. */
  block: usize;
  /** The number of values from one column of `block` to the next. */
  stride: i32;
  /** The weight of each row of the block. */
  weights: usize;
  /** Scratch for one value for each row of the block. */
  scales: usize;
  /** Each squared residual is divided by (1 - leverage) to this power: 1 for HC2, 2 for HC3, and otherwise 0. */
  leveragePower: i32;
  lags: i32;


  @inline getColumn(j: i32): usize {
    return getAddress(this.block, j * this.stride);
  }
}

// An accumulator is the f64 state of one coefficient of one target. A ring buffer of `lags + 1` influences follows.
/** The unit of the influences, which keeps their squares in range. The caller sets it. */
const UNIT = 0;
const WINDOW_SUM = 1;
const SUM_OF_SQUARES = 2;
const RING = 3;

/** Below this, 1 - leverage and the residual are both rounding error, so their ratio is undefined. */
const MIN_LEVERAGE_COMPLEMENT = 1e-12;

function scaleValues(x: usize, scale: f64, count: i32): void {
  const factor = f64x2.splat(scale);
  for (const end = getAddress(x, count); x < end; x += 16) v128.store(x, f64x2.mul(v128.load(x), factor));
}

/** Replaces each of `count` rows x with (X'WX)⁻¹ x by two triangular solves, and computes the scale of its residual. */
export function solveBlock(address: usize, count: i32): void {
  const sandwich = changetype<Sandwich>(address);
  const factor = changetype<Factor>(sandwich.factor);
  const columns = factor.columns;
  const scales = sandwich.scales;
  memory.fill(scales, 0, (<usize>count) << 3);
  for (let j = 0; j < columns; j++) {
    const column = sandwich.getColumn(j);
    if (j < factor.interceptCount) for (let i = 0; i < count; i++) setValue(column, i, 1);
    else for (let i = 0; i < count; i++) setValue(column, i, getValue(column, i) - getValue(factor.origin, j));
    for (let k = 0; k < j; k++) axpy(column, -getValue(factor.getRow(k), j), sandwich.getColumn(k), count);
    scaleValues(column, 1 / getValue(factor.getRow(j), j), count);
    if (!sandwich.leveragePower) continue;
    for (let i = 0; i < count; i++)
      setValue(scales, i, getValue(scales, i) + getValue(column, i) * getValue(column, i));
  }
  for (let i = 0; i < count; i++) {
    const weight = getValue(sandwich.weights, i);
    let complement = weight > 0 ? 1 - weight * getValue(scales, i) : 1;
    if (complement < MIN_LEVERAGE_COMPLEMENT) complement = NaN;
    setValue(scales, i, weight / (sandwich.leveragePower == 1 ? sqrt(complement) : complement));
  }
  for (let j = columns - 1; j >= 0; j--) {
    const column = sandwich.getColumn(j);
    for (let k = j + 1; k < columns; k++) {
      const entry = j < factor.interceptCount ? factor.getUnshiftedHead(k) : getValue(factor.getRow(j), k);
      axpy(column, -entry, sandwich.getColumn(k), count);
    }
    scaleValues(column, 1 / getValue(factor.getRow(j), j), count);
  }
}

/** Adds the influences of the solved block, whose first row has index `start`, on coefficient `j` to `accumulator`. */
export function addInfluences(
  address: usize,
  accumulator: usize,
  j: i32,
  residuals: usize,
  start: i32,
  count: i32,
): void {
  const sandwich = changetype<Sandwich>(address);
  const column = sandwich.getColumn(j);
  const scales = sandwich.scales;
  const lags = sandwich.lags;
  const inverseUnit = 1 / getValue(accumulator, UNIT);
  let windowSum = getValue(accumulator, WINDOW_SUM);
  let squares = getValue(accumulator, SUM_OF_SQUARES);
  for (let i = 0, slot = start % (lags + 1); i < count; i++, slot = slot == lags ? 0 : slot + 1) {
    const scale = getValue(scales, i);
    const influence = scale == 0 ? 0 : getValue(column, i) * scale * getValue(residuals, i) * inverseUnit;
    windowSum += influence - getValue(accumulator, RING + slot);
    setValue(accumulator, RING + slot, influence);
    squares += windowSum * windowSum;
  }
  setValue(accumulator, WINDOW_SUM, windowSum);
  setValue(accumulator, SUM_OF_SQUARES, squares);
}

/** Adds the windows that extend past the last of `rowCount` rows, and returns the standard error. */
export function finishStandardError(accumulator: usize, lags: i32, rowCount: i32): f64 {
  let windowSum = getValue(accumulator, WINDOW_SUM);
  let squares = getValue(accumulator, SUM_OF_SQUARES);
  for (let i = 0; i < lags; i++) {
    windowSum -= getValue(accumulator, RING + ((rowCount + i) % (lags + 1)));
    squares += windowSum * windowSum;
  }
  return getValue(accumulator, UNIT) * sqrt(squares / <f64>(lags + 1));
}

export function getAccumulatorBytes(lags: i32): f64 {
  return 8.0 * <f64>(RING + lags + 1);
}
