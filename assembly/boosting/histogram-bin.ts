// A histogram bin is two 64-bit integers, so sums are exact and independent of order. The first is the gradient, below
// 2^51 in magnitude. The second packs the hessian in its low `hessianBits` bits and the row count above them. A leaf's
// histogram is cumulative: entry b of a feature sums bins 0 to b.
import { assertAligned, assertInBounds } from "../common/assert";
import { keepInRegister } from "../common/register";
import { getPartStart } from "./sizes";

export const BIN_BYTES: usize = 16;
/** Bytes of the root histogram that stay in the L1 cache while all leaves are added to them. */
const TILE_BYTES: usize = 16384;

/** 1.5 · 2^52. Adding it to a smaller double leaves that value, rounded to an integer, in the low bits. */
const ROUNDING_CONSTANT: f64 = 6755399441055744;


@inline
export function splatRoundingConstant(): v128 {
  return f64x2.splat(ROUNDING_CONSTANT);
}


@inline
export function selectLowLanes(a: v128, b: v128): v128 {
  return v128.shuffle<i64>(a, b, 0, 2);
}


@inline
export function selectHighLanes(a: v128, b: v128): v128 {
  return v128.shuffle<i64>(a, b, 1, 3);
}


@inline
export function getHessianMask(hessianBits: usize): i64 {
  return ((<i64>1) << hessianBits) - 1;
}

/**
 * Computes the next tree's root histogram from this tree's leaf histograms, overwriting leaf 0. Under squared error,
 * adding `steps[leaf]` to a leaf's scores adds step × hessian to each bin's gradient, so no row is read.
 */
export function updateRootHistogram(
  part: usize,
  _thread: usize,
  partCount: usize,
  histograms: usize,
  histogramBytes: usize,
  leafCount: usize,
  steps: usize,
  hessianBits: usize,
): void {
  assertAligned(histogramBytes, 2 * BIN_BYTES);
  assertInBounds(histograms, histogramBytes * leafCount);
  const start = histograms + (getPartStart((<usize>histogramBytes) >> 5, part, partCount) << 5);
  const end = histograms + (getPartStart((<usize>histogramBytes) >> 5, part + 1, partCount) << 5);
  for (let tile = start; tile < end; tile += TILE_BYTES) {
    const length = min(TILE_BYTES, end - tile);
    for (let leaf: usize = 0; leaf < leafCount; leaf++) {
      addLeafToRoot(tile, tile + leaf * histogramBytes, length, load<f64>(steps + (leaf << 3)), hessianBits);
    }
  }
}

function addLeafToRoot(root: usize, histogram: usize, length: usize, step: f64, hessianBits: usize): void {
  // The root's first bin is the scratch space of `keepInRegister`, and is restored afterwards.
  const first = v128.load(root);
  const steps = keepInRegister(f64x2.splat(step), root);
  const mask = keepInRegister(i64x2.splat(getHessianMask(hessianBits)), root);
  const roundingConstants = keepInRegister(splatRoundingConstant(), root);
  const zero = keepInRegister(i64x2.splat(0), root);
  v128.store(root, first);
  const accumulates = histogram != root;
  for (const end = histogram + length; histogram < end; histogram += 2 * BIN_BYTES, root += 2 * BIN_BYTES) {
    let a = v128.load(histogram);
    let b = v128.load(histogram, BIN_BYTES);
    const hessians = f64x2.sub(i64x2.add(v128.and(selectHighLanes(a, b), mask), roundingConstants), roundingConstants);
    const changes = i64x2.sub(f64x2.add(f64x2.mul(hessians, steps), roundingConstants), roundingConstants);
    if (accumulates) {
      a = i64x2.add(a, v128.load(root));
      b = i64x2.add(b, v128.load(root, BIN_BYTES));
    }
    v128.store(root, i64x2.add(a, selectLowLanes(changes, zero)));
    v128.store(root, i64x2.add(b, selectHighLanes(changes, zero)), BIN_BYTES);
  }
}
