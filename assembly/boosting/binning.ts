// Feature binning. A number's bin is 1 plus the count of edges below it, and NaN's bin is 0.
import { assertAligned, assertInBounds } from "../common/assert";
import { getPartStart } from "./sizes";

const DIGIT_BITS: u64 = 8;
const DIGITS: usize = 8;
const DIGIT_MASK: u64 = 255;
const COUNTER_BYTES: usize = 1024;
export const SORT_COUNTER_BYTES: usize = DIGITS * COUNTER_BYTES;

/**
 * Radix-sorts `count` doubles in place, drops NaN and returns the remaining count. `scratch` needs `8 * count +
 * SORT_COUNTER_BYTES` bytes. Digits that are zero in every value, such as the low ones of f32 data, are skipped.
 */
export function sortSample(values: usize, count: usize, scratch: usize): usize {
  assertInBounds(values, count << 3);
  assertInBounds(scratch, SORT_COUNTER_BYTES + (count << 3));
  const counters = scratch;
  memory.fill(counters, 0, SORT_COUNTER_BYTES);
  let bytes: usize = 0;
  for (let i: usize = 0; i < count; i++) {
    const value = load<f64>(values + (i << 3));
    if (isNaN(value)) continue;
    const bits = reinterpret<i64>(value);
    store<u64>(values + bytes, bits ^ ((bits >> 63) | i64.MIN_VALUE));
    bytes += 8;
  }
  let nonzeroBits: u64 = 0;
  for (let at: usize = 0; at < bytes; at += 8) {
    const key = load<i64>(values + at);
    nonzeroBits |= key ^ (~key >> 63);
  }
  let source = values;
  let target = scratch + SORT_COUNTER_BYTES;
  for (let digit: usize = 0; digit < DIGITS; digit++) {
    // A digit that is zero in every magnitude depends only on the sign, which the last digit sorts.
    if (digit < DIGITS - 1 && ((nonzeroBits >> (<u64>digit * DIGIT_BITS)) & DIGIT_MASK) == 0) continue;
    sortByDigit(source, target, bytes, digit, counters + digit * COUNTER_BYTES);
    const sorted = target;
    target = source;
    source = sorted;
  }
  for (let at: usize = 0; at < bytes; at += 8) {
    const key = load<i64>(source + at);
    store<u64>(values + at, key ^ ((~key >> 63) | i64.MIN_VALUE));
  }
  return <usize>(bytes >> 3);
}

function sortByDigit(source: usize, target: usize, bytes: usize, digit: usize, counters: usize): void {
  for (let at = source + digit, end = at + bytes; at < end; at += 8) {
    const counter = counters + ((<usize>load<u8>(at)) << 2);
    store<usize>(counter, load<usize>(counter) + 8);
  }
  for (let counter = counters; counter < counters + COUNTER_BYTES; counter += 4) {
    const size = load<usize>(counter);
    store<usize>(counter, target);
    target += size;
  }
  for (let at = source; at < source + bytes; at += 8) {
    const counter = counters + ((<usize>load<u8>(at + digit)) << 2);
    const position = load<usize>(counter);
    store<u64>(position, load<u64>(at));
    store<usize>(counter, position + 8);
  }
}


@inline
function getRunLength(sorted: usize, start: usize, count: usize): usize {
  const value = load<f64>(sorted + (start << 3));
  let end = start + 1;
  while (end < count && load<f64>(sorted + (end << 3)) == value) end++;
  return end - start;
}

/**
 * Writes the `edges` of at most `maxBins` equal-frequency bins and returns the edge count. A value that is frequent
 * enough to fill a bin gets its own bin, as does every value if there are at most `maxBins` distinct ones.
 */
export function chooseEdges(sorted: usize, count: usize, maxBins: usize, edges: usize): usize {
  const frequentCount = count / maxBins + 1;
  let distinct: usize = 0;
  let remainingRows = count;
  let remainingBins = maxBins;
  for (let i: usize = 0; i < count; distinct++) {
    const run = getRunLength(sorted, i, count);
    i += run;
    if (run < frequentCount) continue;
    remainingRows -= run;
    remainingBins--;
  }
  let edgeCount: usize = 0;
  let binRows: usize = 0;
  let previous: usize = 0;
  for (let i: usize = 0; i < count && edgeCount + 1 < maxBins; distinct--) {
    const run = getRunLength(sorted, i, count);
    const isFull = binRows * remainingBins >= remainingRows;
    if (i > 0 && (isFull || max(run, previous) >= frequentCount || distinct < maxBins - edgeCount)) {
      const below = load<f64>(sorted + ((i - 1) << 3));
      const above = load<f64>(sorted + (i << 3));
      const middle = below / 2 + above / 2;
      store<f64>(edges + (edgeCount++ << 3), middle >= below && middle < above ? middle : below);
      remainingRows -= binRows;
      if (binRows && remainingBins > 1) remainingBins--;
      binRows = 0;
    }
    if (run < frequentCount) binRows += run;
    previous = run;
    i += run;
  }
  return edgeCount;
}

/** Maps values to bins: a uniform grid gives the first candidate edge, and a short binary search follows. */
@unmanaged
class Binner {
  low: f64;
  slope: f64;
  lastCell: f64;
  /** First step of the binary search, in bytes. */
  step: usize;
  edges: usize;
  grid: usize;
}

/** A block of raw values, and the addresses that receive the bins of its first row. */
@unmanaged
class BinningBlock {
  binners: usize;
  featureCount: usize;
  values: usize;
  isFloat32: bool;
  /** Strides of `values`, in bytes. */
  rowStride: usize;
  featureStride: usize;
  /** Must be even. */
  rowCount: usize;
  isWide: bool;
  byColumn: usize;
  columnBytes: usize;
  byRow: usize;
  /** 0 discards the row-major bins: every row overwrites the first. */
  rowBytes: usize;
}


@inline
function computeGridCells(values: v128, low: v128, slope: v128, lastCell: v128): v128 {
  const position = f64x2.pmin(lastCell, f64x2.pmax(f64x2.splat(0), f64x2.mul(f64x2.sub(values, low), slope)));
  // Adding 2^52 rounds each lane to an integer in its low 32 bits.
  return f64x2.add(position, f64x2.splat(4503599627370496));
}

/**
 * Initializes the Binner at `address`. `edges` holds `count` edges, then `count + 2` infinities. `grid` has space for
 * `cellCount` u16 values.
 */
export function initBinner(address: usize, edges: usize, count: usize, grid: usize, cellCount: usize): void {
  const binner = changetype<Binner>(address);
  const low = load<f64>(edges + (load<f64>(edges) == -Infinity ? 8 : 0));
  const slope = <f64>(cellCount - 1) / (load<f64>(edges + ((max(count, 1) - 1) << 3)) - low);
  binner.low = low;
  binner.slope = isFinite(slope) ? slope : 0;
  binner.lastCell = <f64>(cellCount - 1);
  binner.edges = edges;
  binner.grid = grid;
  let maxEdgesPerCell: usize = 1;
  for (let cell: usize = 0, edge: usize = 0; cell < cellCount; cell++) {
    const first = edge;
    store<u16>(grid + (cell << 1), first << 3);
    for (; edge < count; edge++) {
      const value = v128.load64_splat(edges + (edge << 3));
      const edgeCell = computeGridCells(
        value,
        f64x2.splat(low),
        f64x2.splat(binner.slope),
        f64x2.splat(binner.lastCell),
      );
      if (<usize>i32x4.extract_lane(edgeCell, 0) > cell) break;
    }
    maxEdgesPerCell = max(maxEdgesPerCell, edge - first);
  }
  binner.step = 8 << (31 - clz(maxEdgesPerCell));
}


@inline
function loadValue(at: usize, isFloat32: bool): f64 {
  return isFloat32 ? <f64>load<f32>(at) : load<f64>(at);
}


@inline
function storeBin<Bin>(column: usize, row: usize, value: f64, edgeOffset: usize): void {
  const bin = ((edgeOffset >> 3) + 1) & -(<usize>(value == value));
  store<Bin>(column, bin);
  store<Bin>(row, bin);
}

function binColumn<Bin>(
  binner: Binner,
  values: usize,
  strideBytes: usize,
  isFloat32: bool,
  count: usize,
  column: usize,
  row: usize,
  rowBytes: usize,
): void {
  const low = f64x2.splat(binner.low);
  const slope = f64x2.splat(binner.slope);
  const lastCell = f64x2.splat(binner.lastCell);
  const edges = binner.edges;
  const grid = binner.grid;
  const firstStep = binner.step;
  for (const end = column + count * sizeof<Bin>(); column < end; column += 2 * sizeof<Bin>()) {
    const a = loadValue(values, isFloat32);
    const b = loadValue(values + strideBytes, isFloat32);
    const cells = computeGridCells(f64x2(a, b), low, slope, lastCell);
    let edgeA = edges + <usize>load<u16>(grid + (i32x4.extract_lane(cells, 0) << 1));
    let edgeB = edges + <usize>load<u16>(grid + (i32x4.extract_lane(cells, 2) << 1));
    for (let step = firstStep; step > 8; step >>= 1) {
      edgeA += step & -(<usize>(a > load<f64>(edgeA + step - 8)));
      edgeB += step & -(<usize>(b > load<f64>(edgeB + step - 8)));
    }
    storeBin<Bin>(column, row, a, edgeA - edges + ((<usize>(a > load<f64>(edgeA))) << 3));
    storeBin<Bin>(column + sizeof<Bin>(), row + rowBytes, b, edgeB - edges + ((<usize>(b > load<f64>(edgeB))) << 3));
    values += strideBytes << 1;
    row += rowBytes << 1;
  }
}

/** Bins one part of the block's rows, and stores the bins both by column and by row. */
export function binBlock(part: usize, _thread: usize, partCount: usize, address: usize): void {
  const block = changetype<BinningBlock>(address);
  const rowStride = block.rowStride;
  const rowBytes = block.rowBytes;
  const binShift = <usize>block.isWide;
  assertAligned(block.rowCount, 2);
  assertInBounds(block.byColumn, (block.featureCount - 1) * block.columnBytes + (block.rowCount << binShift));
  assertInBounds(block.byRow, block.rowCount * rowBytes);
  const first = getPartStart(block.rowCount >> 1, part, partCount) << 1;
  const count = (getPartStart(block.rowCount >> 1, part + 1, partCount) << 1) - first;
  for (let j: usize = 0; j < block.featureCount; j++) {
    const binner = changetype<Binner>(block.binners + j * offsetof<Binner>());
    const values = block.values + first * rowStride + j * block.featureStride;
    const column = block.byColumn + j * block.columnBytes + (first << binShift);
    const row = block.byRow + first * rowBytes + (j << binShift);
    if (block.isWide) binColumn<u16>(binner, values, rowStride, block.isFloat32, count, column, row, rowBytes);
    else binColumn<u8>(binner, values, rowStride, block.isFloat32, count, column, row, rowBytes);
  }
}
