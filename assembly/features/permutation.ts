// The permutation between a block's rows, which are time-major, and its positions, which are asset-major.
//
// Where four adjacent assets have bars at four consecutive times, it is a 4 × 4 transposition. A quad lists that
// matrix's four first positions and then its four first rows. Every other bar is a pair of a position and a row.
import { Ints } from "../common/shared-kernel";
import { Block } from "./instruction";

/**
 * Fills the block's `positions`, `quads` and `pairs`.
 *
 * @param assetIndices Each row's asset, as 16-bit integers.
 * @param cursors Each asset's first position. They are overwritten.
 */
export function buildPermutation(
  blockAddress: usize,
  assetIndices: usize,
  stepCount: i32,
  cursorsAddress: usize,
): void {
  const block = changetype<Block>(blockAddress);
  const cursors = changetype<Ints>(cursorsAddress);
  const positions = block.positions;
  const rowOffsets = block.rowOffsets;
  for (let row = 0, rowCount = rowOffsets[stepCount]; row < rowCount; row++) {
    const asset = load<u16>(assetIndices + ((<usize>row) << 1));
    positions[row] = cursors[asset];
    cursors[asset] = cursors[asset] + 1;
  }
  let quad = block.quads;
  let pair = block.pairs;
  for (let step = 0; step < stepCount; step += 4) {
    // The next row of each of four steps, and the end of its rows. A step past the last has none.
    let rows = i32x4(
      rowOffsets[step],
      rowOffsets[min(step + 1, stepCount)],
      rowOffsets[min(step + 2, stepCount)],
      rowOffsets[min(step + 3, stepCount)],
    );
    const ends = i32x4.replace_lane(v128.shuffle<i32>(rows, rows, 1, 2, 3, 3), 3, rowOffsets[min(step + 4, stepCount)]);
    while (v128.any_true(i32x4.lt_s(rows, ends))) {
      const first = loadPositions(positions, i32x4.extract_lane(rows, 0));
      let isQuad = i32x4.le_s(i32x4.add(rows, i32x4.splat(4)), ends);
      isQuad = v128.and(
        isQuad,
        i32x4.eq(loadPositions(positions, i32x4.extract_lane(rows, 1)), i32x4.add(first, i32x4.splat(1))),
      );
      isQuad = v128.and(
        isQuad,
        i32x4.eq(loadPositions(positions, i32x4.extract_lane(rows, 2)), i32x4.add(first, i32x4.splat(2))),
      );
      isQuad = v128.and(
        isQuad,
        i32x4.eq(loadPositions(positions, i32x4.extract_lane(rows, 3)), i32x4.add(first, i32x4.splat(3))),
      );
      if (i32x4.all_true(isQuad)) {
        v128.store(quad, first);
        v128.store(quad, rows, 16);
        quad += 32;
        rows = i32x4.add(rows, i32x4.splat(4));
        continue;
      }
      // Positions ascend with the asset, so taking the smallest realigns the four steps.
      const heads = changetype<Ints>(pair);
      v128.store(pair, v128.bitselect(rows, i32x4.splat(-1), i32x4.lt_s(rows, ends)));
      let row = -1;
      for (let k = 0; k < 4; k++)
        if (heads[k] >= 0 && (row < 0 || positions[heads[k]] < positions[row])) row = heads[k];
      rows = i32x4.sub(rows, i32x4.eq(v128.load(pair), i32x4.splat(row)));
      heads[0] = positions[row];
      heads[1] = row;
      pair += 8;
    }
  }
  block.quadsEnd = quad;
  block.pairsEnd = pair;
}


@inline function loadPositions(positions: Ints, row: i32): v128 {
  return v128.load(changetype<usize>(positions) + ((<usize>row) << 2));
}

/** Copies a column from position order to row order if `toRows`, and otherwise back. */
export function permuteColumn(blockAddress: usize, source: usize, target: usize, toRows: bool, isFloat32: bool): void {
  if (isFloat32) permuteValues<f32>(changetype<Block>(blockAddress), source, target, toRows);
  else permuteValues<f64>(changetype<Block>(blockAddress), source, target, toRows);
}


@inline function getElement<T>(column: usize, indices: usize, k: usize): usize {
  return column + (load<u32>(indices + (k << 2)) << alignof<T>());
}

function permuteValues<T>(block: Block, source: usize, target: usize, toRows: bool): void {
  const sourceOffset: usize = toRows ? 0 : 4;
  const targetOffset: usize = toRows ? 4 : 0;
  // Loading the next output column in order prefetches it, which is faster than the cache misses of its strided reads.
  let prefetchAddress = toRows ? source + block.outputBytes : source;
  let prefetchedBits = 0;
  for (let quad = block.quads, end = block.quadsEnd; quad < end; quad += 32) {
    prefetchedBits |= load<i32>(prefetchAddress);
    prefetchAddress += 16 * sizeof<T>();
    const from = quad + 4 * sourceOffset;
    const to = quad + 4 * targetOffset;
    const a = getElement<T>(source, from, 0);
    const b = getElement<T>(source, from, 1);
    const c = getElement<T>(source, from, 2);
    const d = getElement<T>(source, from, 3);
    if (sizeof<T>() == 4) {
      const abLow = v128.shuffle<f32>(v128.load(a), v128.load(b), 0, 4, 1, 5);
      const abHigh = v128.shuffle<f32>(v128.load(a), v128.load(b), 2, 6, 3, 7);
      const cdLow = v128.shuffle<f32>(v128.load(c), v128.load(d), 0, 4, 1, 5);
      const cdHigh = v128.shuffle<f32>(v128.load(c), v128.load(d), 2, 6, 3, 7);
      storeTransposedPairs(abLow, cdLow, getElement<T>(target, to, 0), getElement<T>(target, to, 1));
      storeTransposedPairs(abHigh, cdHigh, getElement<T>(target, to, 2), getElement<T>(target, to, 3));
    } else {
      for (let half: usize = 0; half < 2; half++) {
        const first = getElement<T>(target, to, 2 * half);
        const second = getElement<T>(target, to, 2 * half + 1);
        storeTransposedPairs(v128.load(a + 16 * half), v128.load(b + 16 * half), first, second);
        storeTransposedPairs(v128.load(c + 16 * half), v128.load(d + 16 * half), first + 16, second + 16);
      }
    }
  }
  store<i32>(block.pairsEnd, prefetchedBits);
  for (let pair = block.pairs, end = block.pairsEnd; pair < end; pair += 8) {
    store<T>(getElement<T>(target, pair + targetOffset, 0), load<T>(getElement<T>(source, pair + sourceOffset, 0)));
  }
}

/** Stores the low halves of `a` and `b` at `first`, and their high halves at `second`. */
@inline function storeTransposedPairs(a: v128, b: v128, first: usize, second: usize): void {
  v128.store(first, v128.shuffle<f64>(a, b, 0, 2));
  v128.store(second, v128.shuffle<f64>(a, b, 1, 3));
}
