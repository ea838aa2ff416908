// A tensor is feature-major: the rows of one feature are contiguous f32 values. Vectors run along the rows, so no
// feature count needs padding, and no sum depends on how a call is partitioned.

/** Row counts are padded to a multiple of this. Padding rows have finite values and zero gradients. */
export const TILE_ROWS: usize = 8;
/** Values per part of an element-wise kernel, which is a few microseconds of work. */
export const VALUES_PER_PART: usize = 8192;

/** The state that all layers share while they process one batch of rows. */
@unmanaged
export class Batch {
  rows: usize;
  /** Byte stride between the features of a tensor. */
  pitch: usize;
  /** Address of `scratchBytes` bytes for each thread. */
  scratch: usize;
  scratchBytes: usize;
  /** Seed of dropout and noise. */
  seed: u32;
  /** Weight of this batch in batch norm's moving statistics. */
  movingAlpha: f32;


  @inline getScratch(thread: usize): usize {
    return this.scratch + thread * this.scratchBytes;
  }
}

/** Initialises a Batch, whose scratch starts one cache line after `batchAddress`. */
export function initBatch(batchAddress: usize, rows: usize, pitch: usize, scratchBytes: usize): void {
  const batch = changetype<Batch>(batchAddress);
  batch.rows = rows;
  batch.pitch = pitch;
  batch.scratch = batchAddress + 64;
  batch.scratchBytes = scratchBytes;
}


@inline
export function getPaddedBytes(rows: usize): usize {
  return ((rows + TILE_ROWS - 1) & ~(TILE_ROWS - 1)) << 2;
}

/** Sets the padding rows of the feature at address `feature` to `value`. */
export function fillPadding(feature: usize, rows: usize, value: f32): void {
  for (let offset = rows << 2; offset < getPaddedBytes(rows); offset += 4) store<f32>(feature + offset, value);
}
