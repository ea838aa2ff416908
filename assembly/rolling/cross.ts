// Statistics across the rows of a matrix. The value in row i and column j is at index `i * rowStride + j * colStride`.
import { Doubles, Ints } from "../common/shared-kernel";
import { rankFourValues } from "./order";
import { getAddress, loadLanes } from "./sums";

/** The most values that are ranked by comparing all pairs instead of by a bucket sort. */
const MAX_COUNTED_VALUES = 80;
/** The deepest recursion of the bucket sort. A bucket at this depth is ranked by comparing all pairs. */
const MAX_DEPTH = 8;
/** `rankValues` needs this much scratch for each of `count + 8` values. `computeRowRanks` needs 8 bytes more. */
export const RANK_SCRATCH_BYTES_PER_VALUE = 24 + 4 * MAX_DEPTH;
/** Adding 2^52 leaves a non-negative double's nearest integer in its low bits. */
const ROUNDING_BIAS = 4503599627370496.0;

/** Writes each row's weighted mean, excluding NaN. Rows are paired, so an odd `rowCount` accesses one extra row. */
export function computeRowMeans(
  matrix: usize,
  rowCount: i32,
  colCount: i32,
  rowStride: i32,
  colStride: i32,
  weights: usize,
  out: usize,
): void {
  const rowBytes = (<usize>rowStride) << 3;
  for (let i = 0; i < rowCount; i += 2) {
    let sum = f64x2.splat(0);
    let totalWeight = f64x2.splat(0);
    let address = matrix + <usize>i * rowBytes;
    for (let j = 0; j < colCount; j++, address += (<usize>colStride) << 3) {
      const values = rowStride == 1 ? v128.load(address) : loadLanes(address, rowBytes);
      const weight = v128.load64_splat(weights + ((<usize>j) << 3));
      const product = f64x2.mul(values, weight);
      const isPresent = f64x2.eq(product, product);
      sum = f64x2.add(sum, v128.and(product, isPresent));
      totalWeight = f64x2.add(totalWeight, v128.and(weight, isPresent));
    }
    v128.store(out + ((<usize>i) << 3), f64x2.div(sum, totalWeight));
  }
}

/** Writes each value's rank within its row to `out` in row-major order, and up to three doubles past the end. */
export function computeRowRanks(
  matrix: usize,
  rowCount: i32,
  colCount: i32,
  rowStride: i32,
  colStride: i32,
  out: usize,
  scratch: usize,
): void {
  const rowBytes = (<usize>colCount) << 3;
  const colBytes = (<usize>colStride) << 3;
  for (let i = 0; i < rowCount; i++, matrix += (<usize>rowStride) << 3, out += rowBytes) {
    for (let j: usize = 0, address = matrix; j < rowBytes; j += 16, address += 2 * colBytes) {
      v128.store(scratch + j, loadLanes(address, j + 8 < rowBytes ? colBytes : 0));
    }
    rankValues(changetype<Doubles>(scratch), colCount, changetype<Doubles>(out), scratch + rowBytes + 8);
  }
}

/** Writes the 1-based rank of each of `count` values, with mean ranks for ties and NaN for NaN. May write three more. */
@inline export function rankValues(values: Doubles, count: i32, out: Doubles, scratch: usize): void {
  if (count > MAX_COUNTED_VALUES) return rankByBucketSort(values, count, out, scratch);
  for (let j = 0; j < count; j += 4) {
    rankFourValues(
      getAddress(values, j),
      getAddress(values, 0),
      getAddress(values, count),
      false,
      0,
      getAddress(out, j),
    );
  }
}

function rankByBucketSort(values: Doubles, count: i32, out: Doubles, scratch: usize): void {
  // Two buffers of values and of their indices, `capacity` elements apart, and then the bucket offsets.
  const capacity = count + 8;
  const keys = changetype<Doubles>(scratch);
  const indices = changetype<Ints>(getAddress(keys, 2 * capacity));
  let presentCount = 0;
  for (let j = 0; j < count; j++) {
    const value = values[j];
    out[j] = keys[presentCount] = value;
    indices[presentCount] = j;
    presentCount += i32(value == value);
  }
  rankRange(keys, indices, 0, capacity, 0, presentCount, out, changetype<Ints>(getAddress(keys, 3 * capacity)), 0);
}

/**
 * Ranks the elements `start` to `end - 1` of the buffer at offset `source`, which exceed all earlier elements. It
 * distributes them into equal-width buckets in the buffer at `target`, and compares only within adjacent buckets.
 */
function rankRange(
  keys: Doubles,
  indices: Ints,
  source: i32,
  target: i32,
  start: i32,
  end: i32,
  out: Doubles,
  offsets: Ints,
  depth: i32,
): void {
  const count = end - start;
  let lows = f64x2.splat(keys[source + end - 1]);
  let highs = lows;
  for (let j = source + start; j < source + end - 1; j += 2) {
    const pair = v128.load(getAddress(keys, j));
    lows = f64x2.pmin(lows, pair);
    highs = f64x2.pmax(highs, pair);
  }
  const low = min(f64x2.extract_lane(lows, 0), f64x2.extract_lane(lows, 1));
  const high = max(f64x2.extract_lane(highs, 0), f64x2.extract_lane(highs, 1));
  if (!(low < high)) {
    for (let j = start; j < end; j++) out[indices[source + j]] = 0.5 * (start + end + 1);
    return;
  }
  const scale = (count - 1) / (high - low);
  // With an infinite or a subnormal range, all elements go in bucket 0.
  const isSplit = scale > 0 && scale < Infinity;
  memory.fill(changetype<usize>(offsets), 0, (<usize>(count + 2)) << 2);
  for (let j = source + start; j < source + end; j++) offsets[getBucket(keys[j], low, scale, isSplit) + 2] += 1;
  for (let bucket = 1, total = start; bucket <= count + 1; bucket++) offsets[bucket] = total += offsets[bucket];
  offsets[0] = start;
  for (let j = source + start; j < source + end; j++) {
    const key = keys[j];
    const next = getBucket(key, low, scale, isSplit) + 1;
    const position = offsets[next];
    offsets[next] = position + 1;
    keys[target + position] = key;
    indices[target + position] = indices[j];
  }
  // Bucket b now spans offsets[b] to offsets[b + 1] - 1.
  const ranks = changetype<Doubles>(getAddress(keys, source + start));
  for (let j = start; j < end;) {
    const bucket = getBucket(keys[target + j], low, scale, isSplit);
    const first = offsets[bucket];
    if (offsets[bucket + 1] - first > MAX_COUNTED_VALUES && isSplit && depth < MAX_DEPTH - 1) {
      j = offsets[bucket + 1];
      const childOffsets = changetype<Ints>(changetype<usize>(offsets) + ((<usize>(count + 2)) << 2));
      rankRange(keys, indices, target, source, first, j, out, childOffsets, depth + 1);
      continue;
    }
    const stop = min(j + 4, end);
    const last = offsets[getBucket(keys[target + stop - 1], low, scale, isSplit) + 1];
    const address = getAddress(keys, target + j);
    rankFourValues(
      address,
      getAddress(keys, target + first),
      getAddress(keys, target + last),
      false,
      first,
      changetype<usize>(ranks),
    );
    for (let k = j; k < stop; k++) out[indices[target + k]] = ranks[k - j];
    j = stop;
  }
}


@inline function getBucket(key: f64, low: f64, scale: f64, isSplit: bool): i32 {
  return isSplit ? <i32>reinterpret<i64>((key - low) * scale + ROUNDING_BIAS) : 0;
}
