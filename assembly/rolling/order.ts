// SIMD paths of `slideOrder` for short windows that count values. Order statistics are exact, so the bits are the same.
import { slideOrder } from "../../src/rolling/steps/order";
import { QUANTILE, RANK } from "../../src/rolling/steps/statistics";
import { Window } from "../../src/rolling/steps/window";
import { Doubles } from "../common/shared-kernel";
import { areFinite, getAddress, loadLanes, storeLanes } from "./sums";

/** The longest window for either path. Beyond it, a sorted array is faster than counting comparisons. */
const MAX_LENGTH = 200;
/** The longest top-k list that is faster than two heaps. */
const MAX_LIST_LENGTH = 32;
export const QUANTILE_SCRATCH_BYTES = 16 * MAX_LIST_LENGTH * (MAX_LENGTH + 1);

/**
 * Writes `base` plus the ranks of the four values at `values` among the doubles at `start` up to `end`. If `isSliding`,
 * that range moves by one element for each value. A NaN compares false, so it is not counted.
 */
@inline export function rankFourValues(
  values: usize,
  start: usize,
  end: usize,
  isSliding: bool,
  base: i32,
  out: usize,
): void {
  const first = v128.load(values);
  const second = v128.load(values, 16);
  // Twice the mean rank is 1 + count(<) + count(<=).
  let firstDoubled = i64x2.splat(2 * base + 1);
  let secondDoubled = firstDoubled;
  do {
    const a = isSliding ? v128.load(start) : v128.load64_splat(start);
    const b = isSliding ? v128.load(start, 16) : a;
    firstDoubled = i64x2.sub(firstDoubled, i64x2.add(f64x2.lt(a, first), f64x2.le(a, first)));
    secondDoubled = i64x2.sub(secondDoubled, i64x2.add(f64x2.lt(b, second), f64x2.le(b, second)));
  } while ((start += 8) < end);
  v128.store(out, convertRanks(firstDoubled, first));
  v128.store(out, convertRanks(secondDoubled, second), 16);
}


@inline function convertRanks(doubled: v128, values: v128): v128 {
  const ranks = f64x2.mul(f64x2.convert_low_i32x4_s(v128.shuffle<i32>(doubled, doubled, 0, 2, 0, 2)), f64x2.splat(0.5));
  return v128.bitselect(ranks, values, f64x2.eq(values, values));
}

/** Writes the ranks of the values `from` to `to - 1`. It may read and write three doubles past the end. */
export function slideRank(window: usize, from: i32, to: i32, out: usize, _scratch: usize): void {
  const w = changetype<Window>(window);
  const xs = w.x;
  const length = w.length;
  const firstCounted = length > 0 && length <= MAX_LENGTH ? min(to, max(from, length - 1)) : to;
  if (from < firstCounted) slideOrder(RANK, w, from, firstCounted, changetype<Doubles>(out));
  if (firstCounted == to) return;
  for (let i = firstCounted; i < to; i += 4) {
    const address = getAddress(xs, i);
    rankFourValues(address, getAddress(xs, i + 1 - length), address + 8, true, 0, out + ((<usize>(i - from)) << 3));
  }
  w.start = to - length;
  w.cacheEnd = -1;
  if (areFinite(xs, firstCounted + 1 - length, to)) return;
  let presentCount = 0;
  for (let i = firstCounted + 1 - length; i < to; i++) {
    presentCount += i32(xs[i] == xs[i]);
    if (i < firstCounted) continue;
    if (presentCount < <i32>w.minPeriods) changetype<Doubles>(out)[i - from] = NaN;
    presentCount -= i32(xs[i + 1 - length] == xs[i + 1 - length]);
  }
}

/** Writes the quantiles of the windows that end at `from` to `to - 1`. `scratch` has QUANTILE_SCRATCH_BYTES. */
export function slideQuantile(window: usize, from: i32, to: i32, out: usize, scratch: usize): void {
  const w = changetype<Window>(window);
  const length = w.length;
  const firstFull = max(from, length - 1);
  const lowerRank = <i32>(w.parameter * (length - 1));
  const usesLists =
    to - firstFull >= length &&
    lowerRank < length - 1 &&
    min(lowerRank + 2, length - lowerRank) <= MAX_LIST_LENGTH &&
    length > 1 &&
    length <= MAX_LENGTH &&
    areFinite(w.x, firstFull + 1 - length, to);
  if (!usesLists || from < firstFull)
    slideOrder(QUANTILE, w, from, usesLists ? firstFull : to, changetype<Doubles>(out));
  if (!usesLists) return;
  selectQuantiles(w, firstFull, to, out + ((<usize>(firstFull - from)) << 3), scratch);
  w.start = to - length;
  w.cacheEnd = -1;
}

/**
 * The van Herk algorithm on sorted lists of the k smallest values, with one block of `w.length` results per lane. The
 * two values that bracket the quantile are the largest of the k smallest in a suffix list and a prefix list together.
 * For an upper quantile the values are negated.
 */
function selectQuantiles(w: Window, from: i32, to: i32, out: usize, scratch: usize): void {
  const length = w.length;
  const position = w.parameter * (length - 1);
  const lowerRank = <i32>position;
  const fraction = f64x2.splat(position - lowerRank);
  const isUpper = length - lowerRank < lowerRank + 2;
  const sign = f64x2.splat(isUpper ? -0.0 : 0.0);
  const listBytes = (<usize>(isUpper ? length - lowerRank : lowerRank + 2)) << 4;
  const blockBytes = (<usize>length) << 3;
  // The prefix list, then the lists of the suffixes of 0 to length - 1 values.
  const suffixLists = scratch + listBytes;
  for (let next = from; next < to; next += 2 * length) {
    // The last blocks overlap earlier ones instead of passing `to`.
    const i = min(next, to - length);
    const laneBytes = (<usize>min(length, to - length - i)) << 3;
    const first = getAddress(w.x, i);
    for (let cell = scratch; cell < suffixLists + listBytes; cell += 16) v128.store(cell, f64x2.splat(Infinity));
    let suffix = suffixLists;
    for (let address = first - 8; address != first - blockBytes; address -= 8) {
      let carry = v128.xor(loadLanes(address, laneBytes), sign);
      const end = suffix + listBytes;
      do {
        const element = v128.load(suffix);
        v128.store(suffix + listBytes, f64x2.pmin(element, carry));
        carry = f64x2.pmax(element, carry);
      } while ((suffix += 16) < end);
    }
    suffix += listBytes;
    for (let offset: usize = 0; offset < blockBytes; offset += 8) {
      let carry = v128.xor(loadLanes(first + offset, laneBytes), sign);
      let largest = f64x2.splat(-Infinity);
      let secondLargest = largest;
      let cell = scratch;
      do {
        const element = v128.load(cell);
        const inserted = f64x2.pmin(element, carry);
        v128.store(cell, inserted);
        carry = f64x2.pmax(element, carry);
        // The first step of a bitonic merge keeps the k smallest of both lists.
        const kept = f64x2.pmin(inserted, v128.load((suffix -= 16)));
        secondLargest = f64x2.pmax(secondLargest, f64x2.pmin(largest, kept));
        largest = f64x2.pmax(largest, kept);
      } while ((cell += 16) < suffixLists);
      // Adding 0 turns -0 into 0.
      const lower = f64x2.add(v128.xor(isUpper ? largest : secondLargest, sign), f64x2.splat(0));
      const result = f64x2.add(lower, f64x2.mul(fraction, f64x2.sub(largest, secondLargest)));
      storeLanes(out + ((<usize>(i - from)) << 3) + offset, laneBytes, result);
    }
  }
}
