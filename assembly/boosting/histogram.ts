// Builds a leaf's histogram, one block of rows and a few features at a time so that the bins stay in cache. Sums go to
// scratch space with a fixed stride per feature, so each feature's address is a constant offset.
import { assertInBounds } from "../common/assert";
import { keepInRegister } from "../common/register";
import { BIN_BYTES, splatRoundingConstant } from "./histogram-bin";
import { ENTRY_BYTES, RowList, getRowList, Partition, PartitionSplit, splitStripe } from "./partition";
import { getPartStart } from "./sizes";

const BLOCK_ROWS: usize = 1024;
/** A block can exceed BLOCK_ROWS by the rows of one list entry. */
const BLOCK_CAPACITY: usize = BLOCK_ROWS + 80;
export const BLOCK_BYTES: usize = BLOCK_CAPACITY * (BIN_BYTES + 4);
const CACHE_LINE: usize = 64;

// The extra cache line maps the same bin of different features to different cache sets.
const NARROW_FEATURE_BYTES: usize = 256 * 16 + CACHE_LINE;
const WIDE_FEATURE_BYTES: usize = 1024 * 16 + CACHE_LINE;


@inline
export function getFeatureBytes(isWide: bool): usize {
  return isWide ? WIDE_FEATURE_BYTES : NARROW_FEATURE_BYTES;
}

export function getHistogramScratchBytes(featureCount: usize, isWide: bool): f64 {
  return <f64>BLOCK_BYTES + <f64>featureCount * <f64>getFeatureBytes(isWide);
}

/** The most features that `accumulatePass` accumulates at once. */
export const MAX_PASS_WIDTH: usize = 17;

/** A run of adjacent features that are accumulated in one pass over a block of rows. */
@unmanaged
class FeaturePass {
  firstFeature: usize;
  width: usize;
}


@unmanaged
class HistogramBuilder {
  gradientScale: f64;
  hessianScale: f64;
  hessianBits: usize;
  /**
   * 8 bytes per row: an f64 residual if `isResidual` (its hessian is its weight or 1), else an f32 gradient and
   * hessian.
   */
  gradients: usize;
  isResidual: bool;
  weights: usize;
  byRow: usize;
  rowBytes: usize;
  /** Array of FeaturePass. */
  passes: usize;
  passCount: usize;
  sums: usize;
  sumsBytes: usize;
}

/** Builds the histogram of leaf 0 of `stripe` in that stripe's scratch space. */
export function buildRootHistogram(stripe: usize, _thread: usize, builder: usize, partition: usize): void {
  const rows = changetype<Partition>(partition);
  accumulateList(changetype<HistogramBuilder>(builder), rows, getRowList(rows, stripe, 0), 0, stripe);
}

/** Applies a split and builds the new leaf's histogram. Each part has its own stripes and scratch space. */
export function splitAndBuildHistogram(
  part: usize,
  _thread: usize,
  partCount: usize,
  builder: usize,
  partition: usize,
  splitAddress: usize,
): void {
  const rows = changetype<Partition>(partition);
  const split = changetype<PartitionSplit>(splitAddress);
  for (
    let stripe = getPartStart(rows.stripeCount, part, partCount);
    stripe < getPartStart(rows.stripeCount, part + 1, partCount);
    stripe++
  ) {
    accumulateList(changetype<HistogramBuilder>(builder), rows, splitStripe(rows, stripe, split), split.newLeaf, part);
  }
}

function accumulateList(
  builder: HistogramBuilder,
  partition: Partition,
  list: RowList,
  leaf: usize,
  part: usize,
): void {
  const increments = builder.sums + part * builder.sumsBytes;
  assertInBounds(increments, builder.sumsBytes);
  const rows = increments + BLOCK_CAPACITY * BIN_BYTES;
  let entry = list.start;
  const last = list.end;
  while (entry < last) {
    let end = rows;
    do end = listRows(load<u64>(entry), load<usize>(entry, 8), end);
    while ((entry += ENTRY_BYTES) < last && end < rows + BLOCK_ROWS * 4);
    quantizeGradients(builder, rows, end, increments, partition.leafOfRow, leaf);
    mapRows(rows, end, builder.rowBytes, builder.byRow);
    if (partition.isWide) accumulateBlock<u16>(builder, rows, end, increments);
    else accumulateBlock<u8>(builder, rows, end, increments);
  }
}

/** Writes the row indices of `mask`, four at a time: the surplus stores cost less than a mispredicted branch. */
@inline
function listRows(mask: u64, first: usize, at: usize): usize {
  const end = at + ((<usize>popcnt(mask)) << 2);
  if (mask == u64.MAX_VALUE) {
    for (let rows = i32x4.add(i32x4.splat(<i32>first), i32x4(0, 1, 2, 3)); at < end; at += 16) {
      v128.store(at, rows);
      rows = i32x4.add(rows, i32x4.splat(4));
    }
    return end;
  }
  do {
    store<usize>(at, first + <usize>ctz(mask));
    store<usize>(at, first + <usize>ctz((mask &= mask - 1)), 4);
    store<usize>(at, first + <usize>ctz((mask &= mask - 1)), 8);
    store<usize>(at, first + <usize>ctz((mask &= mask - 1)), 12);
    mask &= mask - 1;
    at += 16;
  } while (at < end);
  return end;
}

/** Quantizes each row's gradient and hessian to the bin format, and stores `leaf` in `leafOfRow` unless it is 0. */
function quantizeGradients(
  builder: HistogramBuilder,
  rows: usize,
  end: usize,
  increment: usize,
  leafOfRow: usize,
  leaf: usize,
): void {
  const scales = f64x2(builder.gradientScale, builder.hessianScale);
  const roundingConstants = keepInRegister(splatRoundingConstant(), increment);
  // Subtracting 2^hessianBits less than the rounding constant sets the row count to 1.
  const bias = keepInRegister(i64x2.sub(roundingConstants, i64x2(0, (<i64>1) << builder.hessianBits)), increment);
  const ones = keepInRegister(f64x2.splat(1), increment);
  const gradients = builder.gradients;
  const isResidual = builder.isResidual;
  const weights = builder.weights;
  do {
    const row = load<usize>(rows);
    const at = gradients + (row << 3);
    let pair: v128;
    if (!isResidual) pair = f64x2.promote_low_f32x4(v128.load64_zero(at));
    else {
      pair = v128.load64_lane(at, ones, 0);
      if (weights) pair = f64x2.mul(pair, f64x2.promote_low_f32x4(v128.load32_splat(weights + (row << 2))));
    }
    v128.store(increment, i64x2.sub(f64x2.add(f64x2.mul(pair, scales), roundingConstants), bias));
    if (leaf) store<u16>(leafOfRow + (row << 1), leaf);
    increment += BIN_BYTES;
  } while ((rows += 4) < end);
}

/** Replaces each entry of `rows` by entry × `factor` + `shift`, which maps a row index to the address of its bins. */
function mapRows(rows: usize, end: usize, factor: usize, shift: usize): void {
  const factors = keepInRegister(i32x4.splat(<i32>factor), end);
  const shifts = keepInRegister(i32x4.splat(<i32>shift), end);
  do v128.store(rows, i32x4.add(i32x4.mul(v128.load(rows), factors), shifts));
  while ((rows += 16) < end);
}

/**
 * Loads offsets `first` and `second` of each row, in a loop short enough for the cache misses to overlap. WebAssembly
 * has no prefetch instruction.
 */
function prefetchRows(rows: usize, end: usize, first: usize, second: usize): void {
  let checksum: usize = 0;
  do checksum |= load<u8>(load<usize>(rows) + first) | load<u8>(load<usize>(rows) + second);
  while ((rows += 4) < end);
  store<usize>(end, checksum);
}

function accumulateBlock<Bin>(builder: HistogramBuilder, rows: usize, end: usize, increments: usize): void {
  const rowBytes = builder.rowBytes;
  let prefetchedBytes = CACHE_LINE;
  let shifted: usize = 0;
  // The hardware prefetcher handles contiguous rows.
  const isScattered = load<usize>(end - 4) - load<usize>(rows) > ((end - rows) >> 2) * rowBytes;
  if (isScattered || rowBytes > CACHE_LINE) prefetchRows(rows, end, 0, min(rowBytes, CACHE_LINE) - 1);
  for (
    let pass = builder.passes, last = pass + builder.passCount * offsetof<FeaturePass>();
    pass < last;
    pass += offsetof<FeaturePass>()
  ) {
    const feature = changetype<FeaturePass>(pass).firstFeature;
    const width = changetype<FeaturePass>(pass).width;
    assert(width >= 1 && width <= MAX_PASS_WIDTH, "width must be from 1 to MAX_PASS_WIDTH");
    const offset = feature * sizeof<Bin>();
    if (offset > shifted) mapRows(rows, end, 1, offset - shifted);
    shifted = offset;
    if (offset + width * sizeof<Bin>() > prefetchedBytes) {
      const first = min(max(prefetchedBytes, offset) + CACHE_LINE, rowBytes);
      prefetchedBytes = min(first + CACHE_LINE, rowBytes);
      prefetchRows(rows, end, first - 1 - offset, prefetchedBytes - 1 - offset);
    }
    accumulatePass<Bin>(
      rows,
      end,
      increments,
      width,
      increments + BLOCK_BYTES + feature * getFeatureBytes(sizeof<Bin>() == 2),
    );
  }
}


@inline
function getBinAddress(sums: usize, bin: usize): usize {
  return sums + (bin << 4);
}

/**
 * Accumulates `width` adjacent features. The loop is bound by loads and stores, so bins are read two at a time. The
 * cases fall through, and are unrolled because only constant offsets are folded into the instructions.
 */
function accumulatePass<Bin>(rows: usize, end: usize, increments: usize, width: usize, sums: usize): void {
  const BIN = sizeof<Bin>();
  const STRIDE = BIN == 2 ? WIDE_FEATURE_BYTES : NARROW_FEATURE_BYTES;
  // As in `keepInRegister`: V8 would recompute these for every row.
  store<usize>(end, (width - 1) * BIN);
  store<usize>(end, sums + (width - 1) * STRIDE, 4);
  const lastBin = load<usize>(end);
  const lastSums = load<usize>(end, 4);
  do {
    const bins = load<usize>(rows);
    const increment = v128.load(increments);
    let binPair: usize, at: usize;
    if (width & 1)
      v128.store((at = getBinAddress(lastSums, load<Bin>(bins + lastBin))), i64x2.add(v128.load(at), increment));
    switch ((<u32>width) >> 1) {
      case 8:
        binPair = BIN == 2 ? load<usize>(bins, 28) : <usize>load<u16>(bins, 14);
        v128.store(
          (at = getBinAddress(sums, <Bin>binPair)),
          i64x2.add(v128.load(at, 14 * STRIDE), increment),
          14 * STRIDE,
        );
        v128.store(
          (at = getBinAddress(sums, binPair >> (8 * BIN))),
          i64x2.add(v128.load(at, 15 * STRIDE), increment),
          15 * STRIDE,
        );
      case 7:
        binPair = BIN == 2 ? load<usize>(bins, 24) : <usize>load<u16>(bins, 12);
        v128.store(
          (at = getBinAddress(sums, <Bin>binPair)),
          i64x2.add(v128.load(at, 12 * STRIDE), increment),
          12 * STRIDE,
        );
        v128.store(
          (at = getBinAddress(sums, binPair >> (8 * BIN))),
          i64x2.add(v128.load(at, 13 * STRIDE), increment),
          13 * STRIDE,
        );
      case 6:
        binPair = BIN == 2 ? load<usize>(bins, 20) : <usize>load<u16>(bins, 10);
        v128.store(
          (at = getBinAddress(sums, <Bin>binPair)),
          i64x2.add(v128.load(at, 10 * STRIDE), increment),
          10 * STRIDE,
        );
        v128.store(
          (at = getBinAddress(sums, binPair >> (8 * BIN))),
          i64x2.add(v128.load(at, 11 * STRIDE), increment),
          11 * STRIDE,
        );
      case 5:
        binPair = BIN == 2 ? load<usize>(bins, 16) : <usize>load<u16>(bins, 8);
        v128.store(
          (at = getBinAddress(sums, <Bin>binPair)),
          i64x2.add(v128.load(at, 8 * STRIDE), increment),
          8 * STRIDE,
        );
        v128.store(
          (at = getBinAddress(sums, binPair >> (8 * BIN))),
          i64x2.add(v128.load(at, 9 * STRIDE), increment),
          9 * STRIDE,
        );
      case 4:
        binPair = BIN == 2 ? load<usize>(bins, 12) : <usize>load<u16>(bins, 6);
        v128.store(
          (at = getBinAddress(sums, <Bin>binPair)),
          i64x2.add(v128.load(at, 6 * STRIDE), increment),
          6 * STRIDE,
        );
        v128.store(
          (at = getBinAddress(sums, binPair >> (8 * BIN))),
          i64x2.add(v128.load(at, 7 * STRIDE), increment),
          7 * STRIDE,
        );
      case 3:
        binPair = BIN == 2 ? load<usize>(bins, 8) : <usize>load<u16>(bins, 4);
        v128.store(
          (at = getBinAddress(sums, <Bin>binPair)),
          i64x2.add(v128.load(at, 4 * STRIDE), increment),
          4 * STRIDE,
        );
        v128.store(
          (at = getBinAddress(sums, binPair >> (8 * BIN))),
          i64x2.add(v128.load(at, 5 * STRIDE), increment),
          5 * STRIDE,
        );
      case 2:
        binPair = BIN == 2 ? load<usize>(bins, 4) : <usize>load<u16>(bins, 2);
        v128.store(
          (at = getBinAddress(sums, <Bin>binPair)),
          i64x2.add(v128.load(at, 2 * STRIDE), increment),
          2 * STRIDE,
        );
        v128.store(
          (at = getBinAddress(sums, binPair >> (8 * BIN))),
          i64x2.add(v128.load(at, 3 * STRIDE), increment),
          3 * STRIDE,
        );
      case 1:
        binPair = BIN == 2 ? load<usize>(bins, 0) : <usize>load<u16>(bins, 0);
        v128.store(
          (at = getBinAddress(sums, <Bin>binPair)),
          i64x2.add(v128.load(at, 0 * STRIDE), increment),
          0 * STRIDE,
        );
        v128.store(
          (at = getBinAddress(sums, binPair >> (8 * BIN))),
          i64x2.add(v128.load(at, 1 * STRIDE), increment),
          1 * STRIDE,
        );
    }
    increments += BIN_BYTES;
  } while ((rows += 4) < end);
}
