// Bins values for bitmask prediction. A value's bin is the count of thresholds below it. Values are mapped to grid
// cells so narrow that few contain a threshold, so a table lookup gives most bins without a comparison.
import { assertInBounds } from "../common/assert";
import { keepInRegister } from "../common/register";

/** Scale of a slot table entry. Slot 0 marks a cell that contains a threshold, and slot b + 1 stands for bin b. */
export const SLOT: u32 = 4;

/** The ascending thresholds of one feature, with their lookup tables. NaN's bin follows the last numeric bin. */
@unmanaged
export class Column {
  centre: f64;
  scale: f64;
  feature: u32;
  thresholds: u32;
  thresholdCount: u32;
  /** The u16 slot of each cell, then that of NaN. 0 for a column with few thresholds, which uses keys instead. */
  slots: u32;
  /**
   * For every fourth cell, the address of the first threshold in or after it. If `slots` is 0, each threshold's key.
   */
  firstThresholds: u32;
  cellCount: u32;
  centreCell: i32;
  cellShift: i32;
  /** Array of Term. */
  terms: u32;
  termsEnd: u32;
}

/**
 * Writes each value's cell, four at a time. The cell index is the leading bits of the f32 1 + |distance|, so cells
 * widen logarithmically away from `centre` and heavy tails do not put many thresholds in one cell. Only speed depends
 * on this: any non-decreasing mapping gives the same bins.
 */
export function findCells(column: Column, values: u32, strideBytes: u32, count: u32, cells: u32): void {
  const centre = keepInRegister(f64x2.splat(column.centre), cells);
  const scale = keepInRegister(f64x2.splat(column.scale), cells);
  const centreCell = keepInRegister(i32x4.splat(column.centreCell), cells);
  const lastCell = keepInRegister(i32x4.splat(column.cellCount - 1), cells);
  const one = keepInRegister(f32x4.splat(1), cells);
  const magnitude = keepInRegister(i32x4.splat(i32.MAX_VALUE), cells);
  const shift = column.cellShift;
  for (const end = cells + (count << 2); cells < end; cells += 16, values += strideBytes << 2) {
    const distance = loadDistances(values, strideBytes, centre, scale);
    const cellOffset = i32x4.shr_u(i32x4.sub(f32x4.add(v128.and(distance, magnitude), one), one), shift);
    const cell = i32x4.add(v128.xor(cellOffset, i32x4.shr_s(distance, 31)), centreCell);
    const missing = f32x4.ne(distance, distance);
    const clamped = i32x4.min_u(v128.or(i32x4.max_s(cell, i32x4.splat(0)), missing), lastCell);
    v128.store(cells, i32x4.sub(clamped, missing));
  }
}

/** 1.5 · 2^23. Adding it to a smaller f32 leaves that value, rounded to an integer, in the low bits. */
const ROUNDING_CONSTANT: f32 = 12582912;
export const MISSING_KEY = i16.MIN_VALUE;

/** Writes each value's key, eight at a time: its scaled distance from `centre`, rounded and saturated to i16. */
export function findKeys(column: Column, values: u32, strideBytes: u32, count: u32, keys: u32): void {
  const centre = keepInRegister(f64x2.splat(column.centre), keys);
  const scale = keepInRegister(f64x2.splat(column.scale), keys);
  const roundingConstant = keepInRegister(f32x4.splat(ROUNDING_CONSTANT), keys);
  const lowest = keepInRegister(f32x4.splat(ROUNDING_CONSTANT + MISSING_KEY + 1), keys);
  for (const end = keys + (count << 1); keys < end; keys += 16, values += strideBytes << 3) {
    const first = roundDistances(loadDistances(values, strideBytes, centre, scale), roundingConstant, lowest);
    const second = roundDistances(
      loadDistances(values + (strideBytes << 2), strideBytes, centre, scale),
      roundingConstant,
      lowest,
    );
    v128.store(keys, i16x8.narrow_i32x4_s(first, second));
  }
}

/** Rounds `distance` to an integer. Only NaN gives a result below `lowest`. */
// @ts-ignore: decorator
@inline
function roundDistances(distance: v128, roundingConstant: v128, lowest: v128): v128 {
  return i32x4.sub(
    v128.and(i32x4.max_s(f32x4.add(distance, roundingConstant), lowest), f32x4.eq(distance, distance)),
    roundingConstant,
  );
}

// @ts-ignore: decorator
@inline
function loadDistances(values: u32, strideBytes: u32, centre: v128, scale: v128): v128 {
  const low = loadDistancePair(values, strideBytes, centre, scale);
  return v128.shuffle<u64>(low, loadDistancePair(values + (strideBytes << 1), strideBytes, centre, scale), 0, 2);
}

// @ts-ignore: decorator
@inline
function loadDistancePair(values: u32, strideBytes: u32, centre: v128, scale: v128): v128 {
  const pair = v128.load64_lane(values + strideBytes, v128.load64_zero(values), 1);
  return f32x4.demote_f64x2_zero(f64x2.mul(f64x2.sub(pair, centre), scale));
}

/**
 * Fills the lookup tables of `column`. `cells` is scratch space of 4 bytes per threshold, rounded up to
 * 16.
 */
export function buildColumnIndex(column: Column, cells: u32): void {
  assertInBounds(column.thresholds, column.thresholdCount << 3);
  if (!column.slots) return findKeys(column, column.thresholds, 8, column.thresholdCount, column.firstThresholds);
  findCells(column, column.thresholds, 8, column.thresholdCount, cells);
  for (let cell: u32 = 0, index: u32 = 0; cell <= column.cellCount; cell++) {
    if (cell % 4 == 0) store<u32>(column.firstThresholds + cell, column.thresholds + (index << 3));
    const first = index;
    while (index < column.thresholdCount && load<u32>(cells + (index << 2)) == cell) index++;
    const slot = SLOT * (index + (cell < column.cellCount ? 1 : 2));
    store<u16>(column.slots + (cell << 1), index == first && slot <= u16.MAX_VALUE ? slot : 0);
  }
}

/** Finds the bin of a value whose slot is 0. */
// @ts-ignore: decorator
@inline
export function findBin(column: Column, value: f64, cell: u32): u32 {
  if (cell == column.cellCount) return column.thresholdCount + 1;
  const entry = column.firstThresholds + (cell & ~3);
  const first = load<u32>(entry);
  const last = load<u32>(entry, 4);
  // A cell usually contains one threshold, which needs no loop.
  const address =
    last - first == 8 ? first + ((<u32>(value > load<f64>(first))) << 3) : searchThresholds(value, first, last);
  return (address - column.thresholds) >> 3;
}

/** Lower bound: the address of the first threshold from `low` to `high` that is at least `value`, or else `high`. */
// @ts-ignore: decorator
@inline
export function searchThresholds(value: f64, low: u32, high: u32): u32 {
  for (let count = ((high - low) >> 3) + 1; count > 1;) {
    const half = count >> 1;
    low += (half << 3) & -(<u32>(value > load<f64>(low + (half << 3) - 8)));
    count -= half;
  }
  return low;
}
