// Accumulates the Gram matrix of the loaded blocks, in 3 × 3 tiles. Blocks are added by compensated summation, so the
// rounding error does not grow with the row count.
import { Factor } from "./factor";
import { getBlockColumn, PITCH } from "./householder";
import { addProduct, clearValues, computeSumError, getAddress, getValue, setValue, sumLanes } from "./vector";

const TILE_WIDTH = 3;
/** A tile is 9 sums in row-major order and one unused value, followed by their compensation terms. */
const TILE_SUMS = 10;
const TILE_BYTES: usize = 2 * 8 * TILE_SUMS;
/** The number of tile rows whose block columns stay in the L2 cache together. */
const GROUP_TILES = 16;

function countTiles(columnCount: i32): i32 {
  return (columnCount + TILE_WIDTH - 1) / TILE_WIDTH;
}

export function getGramBytes(factorAddress: usize): f64 {
  const factor = changetype<Factor>(factorAddress);
  return <f64>TILE_BYTES * <f64>(countTiles(factor.columns) + 1) * <f64>countTiles(factor.width);
}

/** Products of two different targets are not needed, so the targets' diagonal tiles share the last tile row. */
function getTile(gram: usize, factor: Factor, i: i32, j: i32): usize {
  return gram + TILE_BYTES * <usize>(min(i, countTiles(factor.columns)) * countTiles(factor.width) + j);
}

/** Returns the dot product of columns `i` ≤ `j`, which must not be two different targets. */
export function getGramEntry(gram: usize, factor: Factor, i: i32, j: i32): f64 {
  const tile = getTile(gram, factor, i / TILE_WIDTH, j / TILE_WIDTH);
  const index = (i % TILE_WIDTH) * TILE_WIDTH + (j % TILE_WIDTH);
  return getValue(tile, index) + getValue(tile, TILE_SUMS + index);
}

/** Adds the products of the first `count` rows of `block` to `gram`. */
export function addBlockProducts(gram: usize, factor: Factor, block: usize, count: i32): void {
  const rowTiles = countTiles(factor.columns);
  const columnTiles = countTiles(factor.width);
  const rows = (count + 1) & ~1;
  if (count < rows) for (let j = 0; j < factor.width; j++) setValue(getBlockColumn(block, j), count, 0);
  for (let j = factor.width; j < TILE_WIDTH * columnTiles; j++) clearValues(getBlockColumn(block, j), rows);
  for (let first = 0; first < rowTiles; first += GROUP_TILES) {
    const end = min(first + GROUP_TILES, rowTiles);
    for (let j = first; j < columnTiles; j++)
      for (let i = first; i < min(end, j + 1); i++) addTileProducts(getTile(gram, factor, i, j), block, i, j, rows);
  }
  for (let j = rowTiles; j < columnTiles; j++) addTileProducts(getTile(gram, factor, j, j), block, j, j, rows);
}

function addTileProducts(tile: usize, block: usize, i: i32, j: i32, rows: i32): void {
  let left = getBlockColumn(block, TILE_WIDTH * i);
  let right = getBlockColumn(block, TILE_WIDTH * j);
  const end = getAddress(left, rows);
  let s0 = f64x2.splat(0),
    s1 = s0,
    s2 = s0,
    s3 = s0,
    s4 = s0,
    s5 = s0,
    s6 = s0,
    s7 = s0,
    s8 = s0;
  do {
    const b0 = v128.load(right),
      b1 = v128.load(right, PITCH),
      b2 = v128.load(right, 2 * PITCH);
    let a = v128.load(left);
    s0 = addProduct(s0, a, b0);
    s1 = addProduct(s1, a, b1);
    s2 = addProduct(s2, a, b2);
    a = v128.load(left, PITCH);
    s3 = addProduct(s3, a, b0);
    s4 = addProduct(s4, a, b1);
    s5 = addProduct(s5, a, b2);
    a = v128.load(left, 2 * PITCH);
    s6 = addProduct(s6, a, b0);
    s7 = addProduct(s7, a, b1);
    s8 = addProduct(s8, a, b2);
    left += 16;
    right += 16;
  } while (left < end);
  addCompensated(tile, sumLanes(s0, s1));
  addCompensated(tile + 16, sumLanes(s2, s3));
  addCompensated(tile + 32, sumLanes(s4, s5));
  addCompensated(tile + 48, sumLanes(s6, s7));
  addCompensated(tile + 64, sumLanes(s8, s8));
}


@inline
function addCompensated(address: usize, terms: v128): void {
  const sums = v128.load(address);
  v128.store(address, f64x2.add(sums, terms));
  v128.store(address, f64x2.add(v128.load(address, 8 * TILE_SUMS), computeSumError(sums, terms)), 8 * TILE_SUMS);
}
