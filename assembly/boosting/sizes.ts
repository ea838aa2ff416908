/** Rows per part of a kernel that visits every row. Per-row arrays are padded to a multiple of 64 rows. */
export const CHUNK_ROWS: usize = 16384;

/** Bin 0 holds missing values, and up to 1,024 bins follow. */
export const MAX_BINS: usize = 1025;

/** Index of the first item of `part`, when `count` items are divided evenly into `partCount` parts. */
@inline
export function getPartStart(count: usize, part: usize, partCount: usize): usize {
  return <usize>((<u64>count * part) / partCount);
}
