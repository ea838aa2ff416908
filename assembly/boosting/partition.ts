// The assignment of rows to leaves. A leaf is a list of entries, each a 64-bit row mask and the index of its first
// row, so a split compares whole vectors of bins. The smaller child moves to a new list, and the larger keeps its
// parent's list and index. Rows are divided into stripes with separate lists, which threads process independently.
import { assertAligned, assertInBounds } from "../common/assert";
import { CHUNK_ROWS, getPartStart } from "./sizes";

export const ENTRY_BYTES: usize = 12;


@unmanaged
export class Partition {
  byColumn: usize;
  columnBytes: usize;
  isWide: bool;
  /** Bit mask of the rows in the root, `wordCount` 64-bit words long. */
  rowMask: usize;
  wordCount: usize;
  stripeCount: usize;
  leafCount: usize;
  lists: usize;
  /** Each row's leaf index, as u16. Rows that never move keep 0. */
  leafOfRow: usize;
}

/** A split of `leaf`. The left child's rows move to `newLeaf` if `movesLeft`, else the right child's. */
@unmanaged
export class PartitionSplit {
  leaf: usize;
  newLeaf: usize;
  feature: usize;
  /** Bins `firstBin` to `lastBin` go left, unless there is a `table`, with a byte for each bin that is 1 for left. */
  firstBin: usize;
  lastBin: usize;
  table: usize;
  movesLeft: bool;
}


@unmanaged
export class RowList {
  start: usize;
  end: usize;
}

/** Capacity of a stripe, which holds its first free address, a RowList per leaf, and the entries. */
export function getStripeBytes(wordCount: usize, stripeCount: usize, leafCount: usize): f64 {
  return Math.ceil((<f64>leafCount * (<f64>((wordCount / stripeCount + 2) * ENTRY_BYTES) + 8) + 8) / 64) * 64;
}


@inline
function getStripeAddress(partition: Partition, stripe: usize): usize {
  return (
    partition.lists + stripe * <usize>getStripeBytes(partition.wordCount, partition.stripeCount, partition.leafCount)
  );
}

export function getRowList(partition: Partition, stripe: usize, leaf: usize): RowList {
  return changetype<RowList>(getStripeAddress(partition, stripe) + 8 + (leaf << 3));
}

/** Writes a list entry and returns the address for the next one, which is unchanged if `mask` is 0. */
@inline
function appendEntry(address: usize, mask: u64, row: usize): usize {
  store<u64>(address, mask);
  store<usize>(address, row, 8);
  return address + <usize>(mask != 0) * ENTRY_BYTES;
}

/** Assigns the rows of `rowMask` in `stripe` to leaf 0. */
export function initRootPartition(stripe: usize, _thread: usize, address: usize): void {
  const partition = changetype<Partition>(address);
  const rowMask = partition.rowMask;
  assertInBounds(rowMask, partition.wordCount << 3);
  assertInBounds(partition.lists, getStripeAddress(partition, partition.stripeCount) - partition.lists);
  const root = getRowList(partition, stripe, 0);
  const last = getPartStart(partition.wordCount, stripe + 1, partition.stripeCount);
  let end = changetype<usize>(getRowList(partition, stripe, partition.leafCount));
  root.start = end;
  for (let word = getPartStart(partition.wordCount, stripe, partition.stripeCount); word < last; word++) {
    end = appendEntry(end, load<u64>(rowMask + (word << 3)), word << 6);
  }
  root.end = end;
  store<usize>(getStripeAddress(partition, stripe), end);
}

/** Returns a bit for each of 16 bins, set where bin + `shift` exceeds `last` as a signed integer. */
@inline
function compareBins<Bin>(bins: usize, offset: usize, shift: v128, last: v128): u64 {
  if (sizeof<Bin>() == 1) return <usize>i8x16.bitmask(i8x16.gt_s(i8x16.add(v128.load(bins + offset), shift), last));
  const low = i16x8.gt_s(i16x8.add(v128.load(bins + 2 * offset), shift), last);
  const high = i16x8.gt_s(i16x8.add(v128.load(bins + 2 * offset, 16), shift), last);
  return <usize>i8x16.bitmask(i8x16.narrow_i16x8_s(low, high));
}

function splitList<Bin>(column: usize, split: PartitionSplit, kept: RowList, moved: RowList): void {
  // The shift wraps bins below the first to the top, so that one comparison tests both ends of the range.
  const lowest: usize = 1 << (8 * <usize>sizeof<Bin>() - 1);
  const shift = v128.splat<Bin>(<Bin>(lowest - split.firstBin));
  const last = v128.splat<Bin>(<Bin>(lowest + split.lastBin - split.firstBin));
  const table = split.table;
  const flip = -(<u64>split.movesLeft);
  let keptEnd = kept.start;
  let movedEnd = moved.start;
  for (let entry = keptEnd, end = kept.end; entry < end; entry += ENTRY_BYTES) {
    const mask = load<u64>(entry);
    const row = load<usize>(entry, 8);
    const bins = column + row * sizeof<Bin>();
    let right: u64 = 0;
    if (table) {
      for (let rest = mask; rest; rest &= rest - 1) {
        const bit = ctz(rest);
        right |= (<u64>(load<u8>(table + <usize>load<Bin>(bins + <usize>bit * sizeof<Bin>())) ^ 1)) << bit;
      }
    } else {
      right = compareBins<Bin>(bins, 0, shift, last) | (compareBins<Bin>(bins, 16, shift, last) << 16);
      right |= (compareBins<Bin>(bins, 32, shift, last) << 32) | (compareBins<Bin>(bins, 48, shift, last) << 48);
    }
    const moving = mask & (right ^ flip);
    keptEnd = appendEntry(keptEnd, mask ^ moving, row);
    movedEnd = appendEntry(movedEnd, moving, row);
  }
  kept.end = keptEnd;
  moved.end = movedEnd;
}

/** Applies `split` to one stripe and returns the new leaf's list. */
export function splitStripe(partition: Partition, stripe: usize, split: PartitionSplit): RowList {
  assert(split.leaf < split.newLeaf && split.newLeaf < partition.leafCount, "expected leaf < newLeaf < leafCount");
  const free = getStripeAddress(partition, stripe);
  const kept = getRowList(partition, stripe, split.leaf);
  const moved = getRowList(partition, stripe, split.newLeaf);
  const column = partition.byColumn + split.feature * partition.columnBytes;
  moved.start = load<usize>(free);
  if (partition.isWide) splitList<u16>(column, split, kept, moved);
  else splitList<u8>(column, split, kept, moved);
  store<usize>(free, moved.end);
  return moved;
}

/** Applies a split and updates `leafOfRow`, without building a histogram. */
export function applySplit(stripe: usize, _thread: usize, address: usize, split: usize): void {
  const partition = changetype<Partition>(address);
  const moved = splitStripe(partition, stripe, changetype<PartitionSplit>(split));
  const leaf = changetype<PartitionSplit>(split).newLeaf;
  const leafOfRow = partition.leafOfRow;
  for (let entry = moved.start, end = moved.end; entry < end; entry += ENTRY_BYTES) {
    const leaves = leafOfRow + (load<usize>(entry, 8) << 1);
    for (let rest = load<u64>(entry); rest; rest &= rest - 1) store<u16>(leaves + ((<usize>ctz(rest)) << 1), leaf);
  }
}


@inline
function hashLanes(x: v128): v128 {
  x = i32x4.mul(v128.xor(x, i32x4.shr_u(x, 16)), i32x4.splat(0x21f0aaad));
  return i32x4.mul(v128.xor(x, i32x4.shr_u(x, 15)), i32x4.splat(0x735a2d97));
}

/**
 * Copies each bit of `rowMask` to `sampled` with probability `fraction`, else to `others`, by a hash of the row index
 * and `seed`.
 */
export function sampleRows(
  chunk: usize,
  _thread: usize,
  rowCount: usize,
  rowMask: usize,
  sampled: usize,
  others: usize,
  fraction: f64,
  seed: usize,
): void {
  assertAligned(rowCount, 64);
  const limit = i32x4.splat(<i32>(fraction * 4294967295 - 2147483648));
  const key = i32x4.splat(<i32>seed);
  for (let row = chunk * CHUNK_ROWS, end = min(rowCount, row + CHUNK_ROWS); row < end; row += 64) {
    let mask: u64 = 0;
    for (let bit: usize = 0; bit < 64; bit += 4) {
      const numbers = i32x4.mul(i32x4.add(i32x4.splat(<i32>(row + bit)), i32x4(0, 1, 2, 3)), i32x4.splat(0x61c88647));
      mask |= (<u64>i32x4.bitmask(i32x4.lt_s(hashLanes(i32x4.add(numbers, key)), limit))) << bit;
    }
    const present = load<u64>(rowMask + (row >> 3));
    store<u64>(sampled + (row >> 3), present & mask);
    store<u64>(others + (row >> 3), present & ~mask);
  }
}
