// Evaluates all split conditions on one column for a block of rows, giving a row mask per condition.
import { keepInRegister } from "../common/register";
import { Column, findBin, findCells, findKeys, MISSING_KEY, SLOT } from "./bins";

/** Bytes per row mask. Row r is bit r / 32 of byte r % 32. */
export const MASK_BYTES: u32 = 32;

/** Byte offsets of two bin masks of a column. A condition is the XOR of a run of terms. */
@unmanaged
class Term {
  first: u32;
  second: u32;
  endsRun: u32;
}

// @ts-ignore: decorator
@inline
export function storeMask(at: u32, low: v128, high: v128): void {
  v128.store(at, low);
  v128.store(at, high, 16);
}

/**
 * Writes the column's condition masks at `out` and returns their end address. `bins` receives a mask of the rows in or
 * above each bin from 1, then the mask of missing rows, then an empty mask. `cells` is scratch space of 4 bytes per
 * row.
 */
export function findConditions(
  column: Column,
  values: u32,
  strideBytes: u32,
  rowCount: u32,
  cells: u32,
  bins: u32,
  out: u32,
): u32 {
  if (column.slots) markBins(column, values, strideBytes, rowCount, cells, bins);
  else compareThresholds(column, values, strideBytes, rowCount, cells, bins);
  return combineBins(column, bins, out);
}

/**
 * Sets each row's bit in its bin's mask by table lookup, then accumulates the masks. Also writes the mask before
 * `bins`.
 */
function markBins(column: Column, values: u32, strideBytes: u32, rowCount: u32, cells: u32, bins: u32): void {
  findCells(column, values, strideBytes, (rowCount + 7) & ~7, cells);
  const unresolved = bins - MASK_BYTES;
  const slots = column.slots;
  memory.fill(unresolved, 0, (column.thresholdCount + 4) * MASK_BYTES);
  for (let row: u32 = 0, at = cells; row < rowCount; row += 8, at += 32) {
    const bytes = unresolved + (row % MASK_BYTES);
    const bit = 1 << (row / MASK_BYTES);
    setRowBit(bytes, bit, slots, load<u32>(at, 0));
    setRowBit(bytes + 1, bit, slots, load<u32>(at, 4));
    setRowBit(bytes + 2, bit, slots, load<u32>(at, 8));
    setRowBit(bytes + 3, bit, slots, load<u32>(at, 12));
    setRowBit(bytes + 4, bit, slots, load<u32>(at, 16));
    setRowBit(bytes + 5, bit, slots, load<u32>(at, 20));
    setRowBit(bytes + 6, bit, slots, load<u32>(at, 24));
    setRowBit(bytes + 7, bit, slots, load<u32>(at, 28));
  }
  for (let word: u32 = 0; word < MASK_BYTES; word += 8) {
    for (let remaining = load<u64>(unresolved + word); remaining; remaining &= remaining - 1) {
      const bitIndex = <u32>ctz(remaining);
      const byte = word + (bitIndex >> 3);
      const row = (bitIndex & 7) * MASK_BYTES + byte;
      const at =
        bins +
        byte +
        MASK_BYTES * findBin(column, load<f64>(values + row * strideBytes), load<u32>(cells + (row << 2)));
      store<u8>(at, (<u32>load<u8>(at)) | (1 << (bitIndex & 7)));
    }
  }
  let low = i32x4.splat(0);
  let high = low;
  for (let at = bins + column.thresholdCount * MASK_BYTES; at > bins; at -= MASK_BYTES) {
    low = v128.or(low, v128.load(at));
    high = v128.or(high, v128.load(at, 16));
    storeMask(at, low, high);
  }
}

// @ts-ignore: decorator
@inline
function setRowBit(byte: u32, bit: i32, slots: u32, cell: u32): void {
  const at = byte + (MASK_BYTES / SLOT) * load<u16>(slots + (cell << 1));
  store<u8>(at, bit | load<u8>(at));
}

/** Compares every row with every threshold, which is faster than the table when there are few thresholds. */
function compareThresholds(column: Column, values: u32, strideBytes: u32, rowCount: u32, keys: u32, bins: u32): void {
  const end = keys + 2 * ((rowCount + MASK_BYTES - 1) & -MASK_BYTES);
  findKeys(column, values, strideBytes, rowCount, keys);
  const count = column.thresholdCount;
  const missing = bins + (count + 1) * MASK_BYTES;
  storeMask(missing + MASK_BYTES, i32x4.splat(0), i32x4.splat(0));
  markKeysAboveThreshold(keys, end, MISSING_KEY, missing);
  storeMask(missing, v128.not(v128.load(missing)), v128.not(v128.load(missing, 16)));
  for (let index: u32 = 0; index < count; index++) {
    const thresholdKey = load<i16>(column.firstThresholds + (index << 1));
    const mask = bins + (index + 1) * MASK_BYTES;
    if (!markKeysAboveThreshold(keys, end, thresholdKey, mask)) continue;
    const threshold = load<f64>(column.thresholds + (index << 3));
    const key = i16x8.splat(thresholdKey);
    for (let first: u32 = 0; first < rowCount; first += 16) {
      const at = keys + 2 * first;
      const equal = i8x16.narrow_i16x8_s(i16x8.eq(v128.load(at), key), i16x8.eq(v128.load(at, 16), key));
      for (let remaining = i8x16.bitmask(equal); remaining; remaining &= remaining - 1) {
        const row = first + ctz(remaining);
        if (row >= rowCount) break;
        const above = <u32>(load<f64>(values + row * strideBytes) > threshold);
        store<u8>(
          mask + (row % MASK_BYTES),
          (<u32>load<u8>(mask + (row % MASK_BYTES))) | (above << (row / MASK_BYTES)),
        );
      }
    }
  }
}

/**
 * Writes the mask of rows whose key exceeds `thresholdKey`. Returns whether any key equals it and needs an exact
 * comparison.
 */
function markKeysAboveThreshold(keys: u32, end: u32, thresholdKey: i16, mask: u32): bool {
  const key = keepInRegister(i16x8.splat(thresholdKey), mask);
  const zero = keepInRegister(i32x4.splat(0), mask);
  let low = zero;
  let high = zero;
  let minDistance = i8x16.eq(zero, zero);
  const unfilled = 8 - (end - keys) / (2 * MASK_BYTES);
  do {
    const first = i8x16.narrow_i16x8_s(
      i16x8.sub_sat_s(v128.load(keys), key),
      i16x8.sub_sat_s(v128.load(keys, 16), key),
    );
    const second = i8x16.narrow_i16x8_s(
      i16x8.sub_sat_s(v128.load(keys, 32), key),
      i16x8.sub_sat_s(v128.load(keys, 48), key),
    );
    // The rounding average shifts each byte right by one bit and inserts the comparison as the top bit.
    low = i8x16.avgr_u(low, i8x16.gt_s(first, zero));
    high = i8x16.avgr_u(high, i8x16.gt_s(second, zero));
    minDistance = i8x16.min_u(minDistance, i8x16.min_u(first, second));
  } while ((keys += 2 * MASK_BYTES) < end);
  storeMask(mask, i32x4.shr_u(low, unfilled), i32x4.shr_u(high, unfilled));
  return !i8x16.all_true(minDistance);
}

function combineBins(column: Column, bins: u32, out: u32): u32 {
  for (let at = column.terms, end = column.termsEnd; at < end; out += MASK_BYTES) {
    let low = i32x4.splat(0);
    let high = low;
    let term: Term;
    do {
      term = changetype<Term>(at);
      const first = bins + term.first;
      const second = bins + term.second;
      low = v128.xor(low, v128.xor(v128.load(first), v128.load(second)));
      high = v128.xor(high, v128.xor(v128.load(first, 16), v128.load(second, 16)));
      at += offsetof<Term>();
    } while (!term.endsRun);
    storeMask(out, low, high);
  }
  return out;
}
