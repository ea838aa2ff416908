// Loads the rows that are staged in a Regression into its factor.
import { Factor } from "./factor";
import { BLOCK_ROWS, getBlockColumn, updateWithBlock } from "./householder";
import { Regression } from "./regression";
import { reflectColumn } from "./pivoting";
import { areFinite, getAddress, clearValues, copyValues, getValue, setValue } from "./vector";

/**
 * Copies `count` ≤ BLOCK_ROWS staged rows into the block, shifted and weighted. Only `isFirstPass` rows are counted.
 */
export function loadBlock(address: usize, count: i32, isColumnMajor: bool, isFirstPass: bool): void {
  const regression = changetype<Regression>(address);
  const originRow = prepareWeights(regression.factor, regression.weights, count, isFirstPass);
  copyToBlock(regression, count, isColumnMajor, originRow);
}

/** The second step of `loadBlock`. `originRow` is the index of the row that becomes the origin, or -1. */
export function copyToBlock(regression: Regression, count: i32, isColumnMajor: bool, originRow: i32): void {
  const factor = regression.factor;
  const x = regression.x;
  const y = regression.y;
  const weights = regression.weights;
  const rowStep = isColumnMajor ? 1 : regression.features;
  const colStep = isColumnMajor ? count : 1;
  const block = regression.block;
  assert(count <= BLOCK_ROWS, "count exceeds BLOCK_ROWS");
  const interceptCount = factor.interceptCount;
  const columns = factor.columns;
  if (interceptCount) copyValues(getBlockColumn(block, 0), weights, count);
  for (let j = interceptCount; j < factor.width; j++) {
    const source = j < columns ? getAddress(x, (j - interceptCount) * colStep) : getAddress(y, (j - columns) * count);
    const step = j < columns ? rowStep : 1;
    if (originRow >= 0) moveOrigin(factor, j, getValue(source, originRow * step));
    loadColumn(getBlockColumn(block, j), source, getAddress(0, step), getValue(factor.origin, j), weights, count);
  }
}

/** Adds `count` staged rows. Returns false, leaving the factor invalid, if a value is not finite. */
export function addRows(address: usize, count: i32, isColumnMajor: bool): bool {
  const regression = changetype<Regression>(address);
  const factor = regression.factor;
  if (regression.isWide) return storeRows(address, count, isColumnMajor);
  loadBlock(address, count, isColumnMajor, true);
  updateWithBlock(factor, regression.block, count);
  // A reflection propagates NaN and infinity to every later column, so checking the residual row is sufficient.
  return areFinite(factor.getRow(factor.height), factor.width);
}

/**
 * Stores all rows of a wide problem in its empty factor, untriangularised. With a ridge, the last `count` columns are
 * `sqrtRidge` times the identity, which makes the minimum-norm solution the ridge solution.
 */
function storeRows(address: usize, count: i32, isColumnMajor: bool): bool {
  const regression = changetype<Regression>(address);
  const factor = regression.factor;
  const x = regression.x;
  const y = regression.y;
  const weights = regression.weights;
  const rowStep = isColumnMajor ? 1 : regression.features;
  const colStep = isColumnMajor ? count : 1;
  const sqrtRidge = regression.sqrtRidge;
  const interceptCount = factor.interceptCount;
  const inputColumns = factor.columns - (sqrtRidge ? count : 0);
  const originRow = prepareWeights(factor, weights, count, true);
  const origin = factor.origin;
  if (originRow >= 0) {
    for (let j = 1; j < inputColumns; j++) setValue(origin, j, getValue(x, originRow * rowStep + (j - 1) * colStep));
    for (let t = 0; t < factor.targets; t++) setValue(origin, factor.columns + t, getValue(y, originRow + t * count));
  }
  for (let i = 0; i < count; i++) {
    const row = factor.getRow(i);
    const root = getValue(weights, i);
    if (interceptCount) setValue(row, 0, root);
    for (let j = interceptCount; j < inputColumns; j++)
      setValue(row, j, root * (getValue(x, i * rowStep + (j - interceptCount) * colStep) - getValue(origin, j)));
    if (sqrtRidge) setValue(row, inputColumns + i, sqrtRidge);
    for (let j = factor.columns; j < factor.width; j++) {
      setValue(row, j, root * (getValue(y, i + (j - factor.columns) * count) - getValue(origin, j)));
    }
  }
  if (originRow >= 0) reflectColumn(factor.getRow(0), factor.stride, count, factor.width, regression.scratch);
  return areFinite(factor.getRow(0), count * factor.stride);
}

/** Adds the ridge penalty on every coefficient but the intercept, as the rows of `root` times the identity. */
export function addRidge(factor: Factor, root: f64, block: usize): void {
  for (let start = factor.interceptCount; start < factor.columns; start += BLOCK_ROWS) {
    const count = min(BLOCK_ROWS, factor.columns - start);
    for (let j = 0; j < factor.width; j++) clearValues(getBlockColumn(block, j), count);
    for (let i = 0; i < count; i++) setValue(getBlockColumn(block, start + i), i, root);
    updateWithBlock(factor, block, count);
  }
}

/** Counts the rows and replaces `weights` by their square roots. Returns the index of the new origin row, or -1. */
function prepareWeights(factor: Factor, weights: usize, count: i32, isFirstPass: bool): i32 {
  let originRow = -1;
  let largestWeight = factor.maxWeight;
  // Leading weights of 1 need no square root, and only the first can become the origin.
  let ones = 0;
  while (ones + 1 < count && i64x2.all_true(f64x2.eq(v128.load(getAddress(weights, ones)), f64x2.splat(1)))) ones += 2;
  if (ones && largestWeight < 1) {
    largestWeight = 1;
    originRow = 0;
  }
  let rows = ones;
  for (let i = ones; i < count; i++) {
    const weight = getValue(weights, i);
    rows += <i32>(weight > 0);
    if (weight != 1) setValue(weights, i, sqrt(weight));
    if (weight > largestWeight) {
      largestWeight = weight;
      originRow = i;
    }
  }
  if (isFirstPass) factor.rows += rows;
  factor.maxWeight = largestWeight;
  return factor.interceptCount ? originRow : -1;
}

/** Sets column `j` of the origin to `to`. Only row 0 of the triangle depends on it. */
@inline
export function moveOrigin(factor: Factor, j: i32, to: f64): void {
  const first = factor.getRow(0);
  setValue(first, j, getValue(first, j) + getValue(first, 0) * (getValue(factor.origin, j) - to));
  setValue(factor.origin, j, to);
}

/** Processes pairs of rows, so an odd `count` reads and writes one extra row. */
function loadColumn(column: usize, source: usize, step: usize, origin: f64, roots: usize, count: i32): void {
  const shift = f64x2.splat(origin);
  for (const end = getAddress(column, count); column < end; column += 16, roots += 16, source += 2 * step) {
    const pair = v128.load64_lane(source + step, v128.load64_zero(source), 1);
    v128.store(column, f64x2.mul(f64x2.sub(pair, shift), v128.load(roots)));
  }
}
