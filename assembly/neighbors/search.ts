// Exact k-nearest-neighbour search. Each query has a max-heap of 16-byte (distance, index) entries. `bounds` copies
// each heap's top distance, so that a few vector comparisons reject a whole tile.
import { assertAligned, assertInBounds } from "../common/assert";
import { EUCLIDEAN, computeDistances, TILE_POINTS, getPointAddress } from "./distance";


@unmanaged
class NeighborSearch {
  metric: i32;
  dims: i32;
  k: i32;
  /** The points as tiles, and the queries as rows. */
  tiles: usize;
  queries: usize;
  /** One i32 for each query: it is compared with the points below that index. */
  candidateCounts: usize;
  /** Whether the queries are the points, so that each distance updates the heaps of both. */
  isSymmetric: bool;
  heaps: usize;
  bounds: usize;
  /** Scratch for one tile's distances. */
  tileDistances: usize;
  /** The results: `k` i32 and `k` f64 values for each query. */
  indices: usize;
  distances: usize;
}

export function clearHeaps(searchAddress: usize, queryCount: i32): void {
  const search = changetype<NeighborSearch>(searchAddress);
  const bounds = search.bounds;
  const k = search.k;
  let heaps = search.heaps;
  assertAligned(search.dims, 4);
  assertInBounds(heaps, (<usize>queryCount * <usize>k) << 4);
  for (let q = 0; q < queryCount; q++) {
    store<f64>(bounds + ((<usize>q) << 3), Infinity);
    for (let i = 0; i < k; i++, heaps += 16) v128.store(heaps, f64x2(Infinity, -1));
  }
}

/**
 * Compares queries `start` to `end - 1` with their candidate points. Tiles are visited in reverse, because in
 * time-ordered data the latest rows tend to be nearest, which tightens the bounds early.
 */
export function searchQueries(searchAddress: usize, start: i32, end: i32): void {
  const search = changetype<NeighborSearch>(searchAddress);
  const metric = search.metric;
  const dims = search.dims;
  const k = search.k;
  const tiles = search.tiles;
  const queries = search.queries;
  const candidateCounts = search.candidateCounts;
  const isSymmetric = search.isSymmetric;
  const heaps = search.heaps;
  const bounds = search.bounds;
  const tileDistances = search.tileDistances;
  let maxLimit = 0;
  for (let q = start; q < end; q++) maxLimit = max(maxLimit, load<i32>(candidateCounts + ((<usize>q) << 2)));
  for (let first = (maxLimit - 1) & -TILE_POINTS; first >= 0; first -= TILE_POINTS) {
    for (let q = start; q < end; q++) {
      const count = load<i32>(candidateCounts + ((<usize>q) << 2)) - first;
      if (count <= 0) continue;
      computeDistances(
        metric,
        getPointAddress(queries, q, dims),
        getPointAddress(tiles, first, dims),
        dims,
        tileDistances,
      );
      const valid = (1 << min(count, TILE_POINTS)) - 1;
      for (
        let hits = findCandidates(tileDistances, bounds + ((<usize>q) << 3), false) & valid;
        hits;
        hits &= hits - 1
      ) {
        const lane = ctz(hits);
        insertNeighbor(heaps, bounds, k, q, load<f64>(tileDistances + (lane << 3)), first + lane);
      }
      if (!isSymmetric) continue;
      for (
        let hits = findCandidates(tileDistances, bounds + ((<usize>first) << 3), true) & valid;
        hits;
        hits &= hits - 1
      ) {
        const lane = ctz(hits);
        insertNeighbor(heaps, bounds, k, first + lane, load<f64>(tileDistances + (lane << 3)), q);
      }
    }
  }
}

/**
 * Returns a bit mask of the 8 distances that are at most their bound: `bounds[i]` if `isPerPoint`, else `bounds[0]`.
 */
@inline
function findCandidates(tileDistances: usize, bounds: usize, isPerPoint: bool): i32 {
  const bound = v128.load64_splat(bounds);
  return (
    i64x2.bitmask(f64x2.le(v128.load(tileDistances), isPerPoint ? v128.load(bounds) : bound)) |
    (i64x2.bitmask(f64x2.le(v128.load(tileDistances, 16), isPerPoint ? v128.load(bounds, 16) : bound)) << 2) |
    (i64x2.bitmask(f64x2.le(v128.load(tileDistances, 32), isPerPoint ? v128.load(bounds, 32) : bound)) << 4) |
    (i64x2.bitmask(f64x2.le(v128.load(tileDistances, 48), isPerPoint ? v128.load(bounds, 48) : bound)) << 6)
  );
}

/**
 * Returns 1 if `entry` has a larger distance, or an equal distance and a larger index. Non-negative doubles compare as
 * their bits do.
 */
@inline
function isFarther(entry: usize, distance: i64, index: i64): usize {
  return <usize>(load<i64>(entry) + <i64>(load<i64>(entry, 8) > index) > distance);
}

function insertNeighbor(heaps: usize, bounds: usize, k: i32, query: i32, distance: f64, index: i32): void {
  const heap = heaps + ((<usize>query * <usize>k) << 4);
  const distanceBits = reinterpret<i64>(distance);
  const indexBits = reinterpret<i64>(<f64>index);
  if (!isFarther(heap, distanceBits, indexBits)) return;
  replaceHeapRoot(heap, (<usize>k) << 4, distanceBits, indexBits);
  store<f64>(bounds + ((<usize>query) << 3), load<f64>(heap));
}


@inline
function replaceHeapRoot(heap: usize, bytes: usize, distance: i64, index: i64): void {
  let offset: usize = 0;
  for (let child: usize = 16; child < bytes; child = (offset << 1) + 16) {
    const left = heap + child;
    child += (isFarther(left + 16, load<i64>(left), load<i64>(left, 8)) & (<usize>(child + 16 < bytes))) << 4;
    if (!isFarther(heap + child, distance, index)) break;
    v128.store(heap + offset, v128.load(heap + child));
    offset = child;
  }
  store<i64>(heap + offset, distance);
  store<i64>(heap + offset, index, 8);
}

/** Heap-sorts queries `start` to `end - 1` into their rows of `indices` and `distances`, nearest first. */
export function sortHeaps(searchAddress: usize, start: i32, end: i32): void {
  const search = changetype<NeighborSearch>(searchAddress);
  const metric = search.metric;
  const k = search.k;
  const heaps = search.heaps;
  const indices = search.indices;
  const distances = search.distances;
  for (let q = start; q < end; q++) {
    const row = <usize>q * <usize>k;
    const heap = heaps + (row << 4);
    for (let i = k - 1; i >= 0; i--) {
      const distance = load<f64>(heap);
      store<f64>(distances + ((row + i) << 3), metric == EUCLIDEAN ? sqrt(distance) : distance);
      store<i32>(indices + ((row + i) << 2), <i32>load<f64>(heap, 8));
      const last = heap + (i << 4);
      replaceHeapRoot(heap, i << 4, load<i64>(last), load<i64>(last, 8));
    }
  }
}
