// Weighted quickselect on pairs of f64 value and weight.
import { assertInBounds } from "../common/assert";

const PAIR_BYTES: usize = 16;

/**
 * Returns the value at which the cumulative weight of `count` pairs exceeds `rank`, or the midpoint of two adjacent
 * values if it equals `rank` between them. Reorders `pairs`.
 */
export function selectWeightedQuantile(pairs: usize, count: usize, rank: f64): f64 {
  assertInBounds(pairs, count * PAIR_BYTES);
  let start = pairs;
  let end = pairs + count * PAIR_BYTES;
  let pivot: f64 = 0;
  for (let seed: u64 = 1; start < end; seed = (seed * 16807) % 2147483647) {
    pivot = load<f64>(start + (<usize>seed % ((end - start) / PAIR_BYTES)) * PAIR_BYTES);
    const equalStart = partitionPairs(start, end, pivot, false);
    let weightBelow: f64 = 0;
    for (let at = start; at < equalStart; at += PAIR_BYTES) weightBelow += load<f64>(at, 8);
    if (weightBelow > rank) {
      end = equalStart;
      continue;
    }
    if (weightBelow == rank && equalStart > start) {
      let previous: f64 = -Infinity;
      for (let at = start; at < equalStart; at += PAIR_BYTES) previous = max(previous, load<f64>(at));
      return previous / 2 + pivot / 2;
    }
    start = partitionPairs(equalStart, end, pivot, true);
    for (let at = equalStart; at < start; at += PAIR_BYTES) weightBelow += load<f64>(at, 8);
    if (weightBelow > rank) break;
    if (weightBelow == rank && start < end) {
      let next: f64 = Infinity;
      for (let at = start; at < end; at += PAIR_BYTES) next = min(next, load<f64>(at));
      return pivot / 2 + next / 2;
    }
    rank -= weightBelow;
  }
  return pivot;
}

/** Branchless Lomuto partition: moves values below `pivot` (or equal, if `isInclusive`) first, and returns their end. */
@inline
function partitionPairs(start: usize, end: usize, pivot: f64, isInclusive: bool): usize {
  let boundary = start;
  for (let at = start; at < end; at += PAIR_BYTES) {
    const value = load<f64>(at);
    const pair = v128.load(at);
    v128.store(at, v128.load(boundary));
    v128.store(boundary, pair);
    boundary += PAIR_BYTES * <usize>(isInclusive ? value <= pivot : value < pivot);
  }
  return boundary;
}
