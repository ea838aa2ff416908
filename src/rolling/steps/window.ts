// Shared kernel source: see src/core/shared-kernel.ts.
import type { Doubles, Int, Ints } from "../../core/shared-kernel.js";

/** A trailing window over columns. `start` and `pivot` are its whole state: the cache can be rebuilt from the values. */
// @unmanaged
export class Window {
  x!: Doubles;
  y!: Doubles;
  times!: Doubles;
  /** The window's length in values, or 0 if it is `duration` long. */
  length: Int = 0;
  duration: number = 0;
  minPeriods: number = 0;
  /** The ddof of a variance, or the level of a quantile. */
  parameter: number = 0;

  /** Index of the oldest value that is still needed. */
  start: Int = 0;
  /** Index of the value from which partial sums extend in both directions. */
  pivot: Int = -1;

  /** The values subtracted from x and y in the cached sums. */
  centerX: number = 0;
  centerY: number = 0;
  /** The cache: `slotCount` partial sums, heap nodes or sorted values, for indices `cacheStart` to `cacheEnd - 1`. */
  cells!: Doubles;
  slotCount: Int = 0;
  cacheStart: Int = 0;
  /** -1 if the cache must be rebuilt. */
  cacheEnd: Int = -1;
  /** Each heap node's value index; then, at `slotCount + (index & indexMask)`, each value's heap node. */
  links!: Ints;
  indexMask: Int = -1;
  /** The sizes of the two heaps. A sorted array has `lowCount` values. */
  lowCount: Int = 0;
  highCount: Int = 0;
}

/** Returns the first index of the window that ends at `i`, given that it is at least `start`. */
// @inline
export function findStart(w: Window, start: Int, i: Int): Int {
  if (w.length > 0) return i - start >= w.length ? i - w.length + 1 : start;
  const times = w.times;
  const now = times[i];
  const duration = w.duration;
  // The number of expired values is unpredictable, so the first three are counted without branches.
  if (i - start > 3) {
    const two = (now - times[start] >= duration ? 1 : 0) + (now - times[start + 1] >= duration ? 1 : 0);
    start += two + (now - times[start + 2] >= duration ? 1 : 0);
  }
  while (now - times[start] >= duration) start++;
  return start;
}

/** Returns the first index from `i` on whose window excludes `index`, or `limit` if that is smaller. */
// @inline
export function findExpiry(w: Window, index: Int, i: Int, limit: Int): Int {
  if (w.length > 0) return limit - index > w.length ? index + w.length : limit;
  const times = w.times;
  while (i + 8 < limit && times[i + 8] - times[index] < w.duration) i += 8;
  while (i < limit && times[i] - times[index] < w.duration) i++;
  return i;
}
