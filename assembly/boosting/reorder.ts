// Counting sort of rows within cache-sized windows. Each part is one window of at least 2^KEY_BITS rows.
import { assertInBounds } from "../common/assert";

export const KEY_BITS: usize = 16;


@unmanaged
class RowOrder {
  rowCount: usize;
  windowRows: usize;
  /** For each row, as u32, the index within its window of the row that moves there. */
  order: usize;
  /** `scratchBytes` per thread: one window of the widest array, plus 8 bytes per row. */
  scratch: usize;
  scratchBytes: usize;
}

/** One bit of the sort key: bit 15 of the product of `multiplier` and the row's bin in `column`. */
@unmanaged
class KeyBit {
  column: usize;
  multiplier: usize;
  isWide: bool;
}

/** Writes the window's row indices to `order`, sorted by the key that the KEY_BITS structs at `keyBits` define. */
export function computeRowOrder(window: usize, thread: usize, address: usize, keyBits: usize): void {
  const rowOrder = changetype<RowOrder>(address);
  const windowRows = rowOrder.windowRows;
  const order = rowOrder.order;
  assert(windowRows >= 1 << KEY_BITS, "windowRows is below 2^KEY_BITS");
  assertInBounds(order, rowOrder.rowCount << 2);
  const first = window * windowRows;
  const count = min(windowRows, rowOrder.rowCount - first);
  const keys = rowOrder.scratch + thread * rowOrder.scratchBytes;
  const counters = keys + 2 * windowRows;
  const countersEnd = counters + (4 << KEY_BITS);
  memory.fill(keys, 0, countersEnd - keys);
  for (let bit: usize = 0; bit < KEY_BITS; bit++) {
    const keyBit = changetype<KeyBit>(keyBits + bit * offsetof<KeyBit>());
    const isWide = keyBit.isWide;
    const bins = keyBit.column + (first << (<usize>isWide));
    const multiplier = i16x8.splat(<i16>keyBit.multiplier);
    for (let i: usize = 0; i < count; i += 8) {
      const binVector = isWide ? v128.load(bins + (i << 1)) : v128.load8x8_u(bins + i);
      const bits = i16x8.shr_u(i16x8.mul(binVector, multiplier), 15);
      v128.store(keys + (i << 1), v128.or(i16x8.shl(v128.load(keys + (i << 1)), 1), bits));
    }
  }
  for (let i: usize = 0; i < count; i++) incrementCounter(counters, keys, i);
  for (let counter = counters, start = first; counter < countersEnd; counter += 4) {
    const bucketSize = load<usize>(counter);
    store<usize>(counter, start);
    start += bucketSize;
  }
  for (let i: usize = 0; i < count; i++) store<u32>(order + (incrementCounter(counters, keys, i) << 2), i);
}


@inline
function incrementCounter(counters: usize, keys: usize, row: usize): usize {
  const counter = counters + ((<usize>load<u16>(keys + (row << 1))) << 2);
  const index = load<usize>(counter);
  store<usize>(counter, index + 1);
  return index;
}

/** Applies `order` to one window of `array`, which has `itemBytes` bytes per row. */
export function permuteRows(window: usize, thread: usize, address: usize, array: usize, itemBytes: usize): void {
  const rowOrder = changetype<RowOrder>(address);
  const windowRows = rowOrder.windowRows;
  let order = rowOrder.order;
  assert(windowRows * (itemBytes + 8) <= rowOrder.scratchBytes, "scratchBytes is too small for itemBytes");
  assertInBounds(array, rowOrder.rowCount * itemBytes);
  const first = window * windowRows;
  const items = array + first * itemBytes;
  const sorted = rowOrder.scratch + thread * rowOrder.scratchBytes;
  const end = order + (min(rowOrder.rowCount, first + windowRows) << 2);
  let target = sorted;
  for (order += first << 2; order < end; order += 4, target += itemBytes) {
    // Bytes copied past the end of an item are overwritten by the next item.
    const source = items + load<usize>(order) * itemBytes;
    store<u64>(target, load<u64>(source));
    for (let offset: usize = 8; offset < itemBytes; offset += 16)
      v128.store(target + offset, v128.load(source + offset));
  }
  memory.copy(items, sorted, target - sorted);
}
