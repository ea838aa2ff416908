// Bitmask prediction of BLOCK_ROWS rows at once. A mask has one bit per row, so a split of any kind costs a few vector
// operations for the whole block.
import { assertInBounds } from "../common/assert";
import { buildColumnIndex, Column } from "./bins";
import { findConditions, MASK_BYTES, storeMask } from "./conditions";

export const BLOCK_ROWS: u32 = MASK_BYTES * 8;
/**
 * Trees whose leaf indices are computed before their values are added, so that the running scores stay in registers.
 */
const CHUNK_TREES: u32 = 16;
/** Bytes of one tree's leaf indices: the low byte of every row, then the high byte of every row. */
const LEAF_BYTES: u32 = 2 * BLOCK_ROWS;
const PLANE_BYTES: u32 = 1024;
export const BITMASK_SCRATCH_BYTES: u32 = CHUNK_TREES * LEAF_BYTES + PLANE_BYTES;


@unmanaged
class BitmaskModel {
  columns: u32;
  columnCount: u32;
  /** All the trees of the first output, then those of the second. */
  trees: u32;
  roundCount: u32;
  outputCount: u32;
  base: u32;
  /** Whether any tree has more than 256 leaves. */
  isWide: bool;
  /** The maximum mask count of any column's bins or any tree's boundaries. */
  maskCount: u32;
}


@unmanaged
class BitmaskTree {
  splits: u32;
  leafCount: u32;
  values: u32;
}

/**
 * Byte offsets of masks. Leaves are numbered left to right, so each split is the boundary between two adjacent leaves.
 */
@unmanaged
class BitmaskSplit {
  condition: u32;
  firstBoundary: u32;
  lastBoundary: u32;
  boundary: u32;
}

/** Fills the lookup tables of every column of the model at `address`. `scratch` needs 4 * `maskCount` bytes. */
export function buildColumnIndexes(address: u32, scratch: u32): void {
  const model = changetype<BitmaskModel>(address);
  for (let j: u32 = 0; j < model.columnCount; j++) {
    buildColumnIndex(changetype<Column>(model.columns + j * offsetof<Column>()), scratch);
  }
}

/**
 * Writes the row-major `scores` of up to BLOCK_ROWS rows. `x` and `scores` must be padded to a multiple of 8 rows.
 * `scratch` needs BITMASK_SCRATCH_BYTES, plus `maskCount` masks, plus a mask per condition.
 */
export function predictByBitmask(
  address: u32,
  x: u32,
  rowCount: u32,
  scores: u32,
  scratch: u32,
  rowBytes: u32,
  columnBytes: u32,
): void {
  const model = changetype<BitmaskModel>(address);
  const planes = scratch + CHUNK_TREES * LEAF_BYTES;
  const masks = planes + PLANE_BYTES;
  const conditions = masks + model.maskCount * MASK_BYTES;
  assert(rowCount <= BLOCK_ROWS, "rowCount exceeds BLOCK_ROWS");
  assertInBounds(scratch, conditions - scratch);
  assertInBounds(scores, ((rowCount + 7) & ~7) * (model.outputCount << 3));
  for (let j: u32 = 0, out = conditions; j < model.columnCount; j++) {
    const column = changetype<Column>(model.columns + j * offsetof<Column>());
    out = findConditions(column, x + column.feature * columnBytes, rowBytes, rowCount, scratch, masks, out);
  }
  const scoreBytes = model.outputCount << 3;
  for (let output: u32 = 0, trees = model.trees; output < scoreBytes; output += 8) {
    const base = load<f64>(model.base + output);
    for (let i: u32 = 0; i < rowCount; i++) store<f64>(scores + output + i * scoreBytes, base);
    for (let round: u32 = 0; round < model.roundCount; round += CHUNK_TREES) {
      const end = trees + min(CHUNK_TREES, model.roundCount - round) * offsetof<BitmaskTree>();
      for (let at = trees, leaves = scratch; at < end; at += offsetof<BitmaskTree>(), leaves += LEAF_BYTES) {
        const tree = changetype<BitmaskTree>(at);
        computeBoundaries(tree, conditions, masks);
        computeLeafIndices(masks, tree.leafCount, model.isWide ? 16 : 8, planes, leaves);
      }
      if (model.isWide) addLeafValues<u16>(trees, end, scratch, rowCount, scores + output, scoreBytes);
      else addLeafValues<u8>(trees, end, scratch, rowCount, scores + output, scoreBytes);
      trees = end;
    }
  }
}

/**
 * Computes boundary mask i, the rows that end in leaf i or later: those past the split's whole subtree, and those that
 * enter the subtree and meet its condition.
 */
function computeBoundaries(tree: BitmaskTree, conditions: u32, boundaries: u32): void {
  const leafCount = tree.leafCount;
  storeMask(boundaries, i32x4.splat(-1), i32x4.splat(-1));
  storeMask(boundaries + leafCount * MASK_BYTES, i32x4.splat(0), i32x4.splat(0));
  for (
    let at = tree.splits, end = at + (leafCount - 1) * offsetof<BitmaskSplit>();
    at < end;
    at += offsetof<BitmaskSplit>()
  ) {
    const split = changetype<BitmaskSplit>(at);
    const condition = conditions + split.condition;
    const first = boundaries + split.firstBoundary;
    const last = boundaries + split.lastBoundary;
    storeMask(
      boundaries + split.boundary,
      v128.or(v128.load(last), v128.and(v128.load(first), v128.load(condition))),
      v128.or(v128.load(last, 16), v128.and(v128.load(first, 16), v128.load(condition, 16))),
    );
  }
}

/**
 * Computes each row's leaf index. Its bit k is the parity of the boundaries at multiples of 2^k that the row has
 * passed.
 */
function computeLeafIndices(boundaries: u32, leafCount: u32, bits: i32, planes: u32, leaves: u32): void {
  const end = boundaries + leafCount * MASK_BYTES;
  let low = i32x4.splat(0);
  let high = low;
  for (let k = bits - 1; k >= 0; k--) {
    const stride = MASK_BYTES << k;
    for (let at = boundaries + stride; at < end; at += stride << 1) {
      low = v128.xor(low, v128.load(at));
      high = v128.xor(high, v128.load(at, 16));
    }
    storeMask(planes + k * MASK_BYTES, low, high);
  }
  for (let at: u32 = 0; at < MASK_BYTES * bits; at += BLOCK_ROWS) {
    transposeBits(planes + at, leaves + at);
    transposeBits(planes + at + 16, leaves + at + 16);
  }
}

/**
 * 8 × 8 bit transpose of eight vectors, MASK_BYTES apart: bit j of a byte in vector k becomes bit k of that byte in
 * vector j.
 */
function transposeBits(from: u32, to: u32): void {
  const nibbles = i8x16.splat(0x0f);
  const pairs = i8x16.splat(0x33);
  const singles = i8x16.splat(0x55);
  const a0 = v128.load(from),
    a1 = v128.load(from, MASK_BYTES),
    a2 = v128.load(from, 2 * MASK_BYTES),
    a3 = v128.load(from, 3 * MASK_BYTES);
  const a4 = v128.load(from, 4 * MASK_BYTES),
    a5 = v128.load(from, 5 * MASK_BYTES),
    a6 = v128.load(from, 6 * MASK_BYTES),
    a7 = v128.load(from, 7 * MASK_BYTES);
  const s0 = computeSwapDelta(a0, a4, 4, nibbles),
    s1 = computeSwapDelta(a1, a5, 4, nibbles);
  const s2 = computeSwapDelta(a2, a6, 4, nibbles),
    s3 = computeSwapDelta(a3, a7, 4, nibbles);
  transposeFourVectors(
    applySwapDelta(a0, s0, 4),
    applySwapDelta(a1, s1, 4),
    applySwapDelta(a2, s2, 4),
    applySwapDelta(a3, s3, 4),
    pairs,
    singles,
    to,
  );
  transposeFourVectors(
    v128.xor(a4, s0),
    v128.xor(a5, s1),
    v128.xor(a6, s2),
    v128.xor(a7, s3),
    pairs,
    singles,
    to + 4 * MASK_BYTES,
  );
}

// @ts-ignore: decorator
@inline
function transposeFourVectors(a: v128, b: v128, c: v128, d: v128, pairs: v128, singles: v128, to: u32): void {
  const first = computeSwapDelta(a, c, 2, pairs);
  const second = computeSwapDelta(b, d, 2, pairs);
  transposeTwoVectors(applySwapDelta(a, first, 2), applySwapDelta(b, second, 2), singles, to);
  transposeTwoVectors(v128.xor(c, first), v128.xor(d, second), singles, to + 2 * MASK_BYTES);
}

// @ts-ignore: decorator
@inline
function transposeTwoVectors(a: v128, b: v128, singles: v128, to: u32): void {
  const delta = computeSwapDelta(a, b, 1, singles);
  v128.store(to, applySwapDelta(a, delta, 1));
  v128.store(to, v128.xor(b, delta), MASK_BYTES);
}

/** The bits that change when the upper fields of `a` swap with the lower fields of `b`. */
// @ts-ignore: decorator
@inline
function computeSwapDelta(a: v128, b: v128, shift: i32, lowerFields: v128): v128 {
  return v128.and(v128.xor(i32x4.shr_u(a, shift), b), lowerFields);
}

// @ts-ignore: decorator
@inline
function applySwapDelta(a: v128, delta: v128, shift: i32): v128 {
  return v128.xor(a, i32x4.shl(delta, shift));
}

/** Sums leaf values in tree order, as `predictByTraversal` does, so that both kernels are bit-identical. */
function addLeafValues<Leaf>(trees: u32, end: u32, leaves: u32, rowCount: u32, scores: u32, strideBytes: u32): void {
  for (const last = leaves + rowCount; leaves < last; leaves += 8, scores += strideBytes << 3) {
    let a = loadPair(scores, scores + strideBytes);
    let b = loadPair(scores + 2 * strideBytes, scores + 3 * strideBytes);
    let c = loadPair(scores + 4 * strideBytes, scores + 5 * strideBytes);
    let d = loadPair(scores + 6 * strideBytes, scores + 7 * strideBytes);
    for (let tree = trees, at = leaves; tree < end; tree += offsetof<BitmaskTree>(), at += LEAF_BYTES) {
      const values = changetype<BitmaskTree>(tree).values;
      a = f64x2.add(a, loadLeafPair<Leaf>(values, load<u8>(at, 0), load<u8>(at, 1), at + BLOCK_ROWS + 0));
      b = f64x2.add(b, loadLeafPair<Leaf>(values, load<u8>(at, 2), load<u8>(at, 3), at + BLOCK_ROWS + 2));
      c = f64x2.add(c, loadLeafPair<Leaf>(values, load<u8>(at, 4), load<u8>(at, 5), at + BLOCK_ROWS + 4));
      d = f64x2.add(d, loadLeafPair<Leaf>(values, load<u8>(at, 6), load<u8>(at, 7), at + BLOCK_ROWS + 6));
    }
    storePair(scores, strideBytes, a);
    storePair(scores + 2 * strideBytes, strideBytes, b);
    storePair(scores + 4 * strideBytes, strideBytes, c);
    storePair(scores + 6 * strideBytes, strideBytes, d);
  }
}

// @ts-ignore: decorator
@inline
function loadLeafPair<Leaf>(values: u32, first: u32, second: u32, highBytes: u32): v128 {
  if (sizeof<Leaf>() > 1) {
    first |= (<u32>load<u8>(highBytes)) << 8;
    second |= (<u32>load<u8>(highBytes, 1)) << 8;
  }
  return loadPair(values + (first << 3), values + (second << 3));
}

// @ts-ignore: decorator
@inline
function loadPair(first: u32, second: u32): v128 {
  return v128.load64_lane(second, v128.load64_zero(first), 1);
}

// @ts-ignore: decorator
@inline
function storePair(at: u32, strideBytes: u32, pair: v128): void {
  v128.store64_lane(at, pair, 0);
  v128.store64_lane(at + strideBytes, pair, 1);
}
