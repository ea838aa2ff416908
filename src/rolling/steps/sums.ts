// Shared kernel source: see src/core/shared-kernel.ts.
//
// The two-stacks sliding window algorithm, which never subtracts from a running sum. A window's total is a suffix sum
// back from a pivot inside the window plus a prefix sum after it. When the pivot expires, the newest value replaces it.
// So a total contains only values of its window, and deviations from the pivot are exactly 0 in a constant window.
import { type Doubles, IN_KERNEL, type Int } from "../../core/shared-kernel.js";
import { combineTotals, computeNormalizer, finalizePair, finalizeShape, finalizeTotal } from "./formulas.js";
import { finalizeVariance, getCenter, getIdentity, selectArgmax } from "./formulas.js";
import { CELL_COUNT_MASK, CENTERED, INDEXED, NORM, PAIRED, X, XX, XY, Y, YY } from "./statistics.js";
import { findExpiry, findStart, Window } from "./window.js";

// @inline
export function isMissing(statistic: Int, w: Window, i: Int): boolean {
  return w.x[i] !== w.x[i] || ((statistic & PAIRED) !== 0 && w.y[i] !== w.y[i]);
}

// @inline
function clearSlot(statistic: Int, cells: Doubles, slot: Int): void {
  cells[slot] = 0;
  cells[slot + X] = getIdentity(statistic);
  for (let cell = XX; cell < (statistic & CELL_COUNT_MASK); cell++) cells[slot + cell] = 0;
}

/** Adds the values from `from` up to but excluding `to` to the sums at `slot`, storing each result one slot further. */
// @inline
function accumulateSums(statistic: Int, w: Window, from: Int, to: Int, step: Int, slot: Int): void {
  const cellCount = statistic & CELL_COUNT_MASK;
  const xs = w.x;
  const ys = w.y;
  const cells = w.cells;
  const centerX = w.centerX;
  const centerY = w.centerY;
  let n = cells[slot];
  let x = cells[slot + X];
  let xx: number = cellCount > XX ? cells[slot + XX] : 0;
  let y: number = cellCount > Y ? cells[slot + Y] : 0;
  let yy: number = cellCount > Y ? cells[slot + YY] : 0;
  let xy: number = cellCount > Y ? cells[slot + XY] : 0;
  for (let i = from; i !== to; i += step) {
    const dx = (statistic & CENTERED) !== 0 ? xs[i] - centerX : xs[i];
    const dy: number = (statistic & PAIRED) !== 0 ? ys[i] - centerY : IN_KERNEL && cellCount > Y ? dx * dx : 0;
    if (dx === dx && dy === dy) {
      if (IN_KERNEL && (statistic & INDEXED) !== 0) {
        const offset: number = i - w.pivot;
        if (step > 0) xx = selectArgmax<number>(statistic, x, xx, dx, offset);
        else xx = selectArgmax<number>(statistic, dx, offset, x, xx);
      } else xx += dx * dx;
      n += 1;
      x = combineTotals<number>(statistic, x, statistic === NORM ? dx * dx : dx);
      y += dy;
      yy += dy * dy;
      xy += dx * dy;
    }
    slot += step * cellCount;
    cells[slot] = n;
    cells[slot + X] = x;
    if (cellCount > XX) cells[slot + XX] = xx;
    if (cellCount > Y) {
      cells[slot + Y] = y;
      cells[slot + YY] = yy;
      cells[slot + XY] = xy;
    }
  }
}

/** Computes the statistic of the window that ends at `i`, from the slots of its `suffix` and `prefix` sums. */
// @inline
function finalizeWindow(statistic: Int, w: Window, cells: Doubles, suffix: Int, prefix: Int, i: Int): number {
  const cellCount = statistic & CELL_COUNT_MASK;
  const n = cells[suffix] + cells[prefix];
  if (n < w.minPeriods) return NaN;
  if (IN_KERNEL && (statistic & INDEXED) !== 0) {
    const older = cells[suffix + X];
    const offset = selectArgmax<number>(statistic, older, cells[suffix + XX], cells[prefix + X], cells[prefix + XX]);
    return offset + (w.pivot + w.length - i);
  }
  const x = combineTotals<number>(statistic, cells[suffix + X], cells[prefix + X]);
  if (cellCount <= XX) return finalizeTotal<number>(statistic, n, x, w.centerX);
  const xx = cells[suffix + XX] + cells[prefix + XX];
  const normalizer = computeNormalizer<number>(statistic, n, w.parameter);
  if (cellCount <= Y) return finalizeVariance<number>(statistic, n, x, xx, w.x[i] - w.centerX, normalizer);
  const yy = cells[suffix + YY] + cells[prefix + YY];
  const xy = cells[suffix + XY] + cells[prefix + XY];
  if (IN_KERNEL && (statistic & PAIRED) === 0) return finalizeShape<number>(statistic, n, x, xx, xy, yy, normalizer);
  return finalizePair<number>(statistic, n, x, xx, cells[suffix + Y] + cells[prefix + Y], yy, xy, normalizer);
}

/**
 * Writes the statistic of the windows that end at `from` to `to - 1` to `out[0]` onward. Prefix sums fill the slots
 * from the first and suffix sums from the last, so `w.slotCount` must be 3 more than the values in the window and call.
 */
// @inline
export function slideSums(statistic: Int, w: Window, from: Int, to: Int, out: Doubles): void {
  const cells = w.cells;
  const cellCount = statistic & CELL_COUNT_MASK;
  const lastSlot = w.slotCount - 1;
  let start = w.start;
  let i = from;
  while (i < to) {
    start = findStart(w, start, i);
    let pivot = w.pivot;
    // Index i is the pivot only if all others are missing, so that revising its value keeps the suffix sums valid.
    if (pivot < start || pivot === i || isMissing(statistic, w, pivot)) {
      pivot = i - 1;
      while (pivot >= start && isMissing(statistic, w, pivot)) pivot--;
      if (pivot < start) {
        for (; i < to - 1 && isMissing(statistic, w, i); i++) out[i - from] = NaN;
        start = pivot = i;
      }
      w.start = start;
      w.pivot = pivot;
      w.cacheEnd = -1;
    }
    if (w.cacheEnd < 0) {
      w.centerX = getCenter(statistic, w.x[pivot]);
      if ((statistic & PAIRED) !== 0) w.centerY = getCenter(statistic, w.y[pivot]);
      clearSlot(statistic, cells, 0);
      clearSlot(statistic, cells, lastSlot * cellCount);
      accumulateSums(statistic, w, pivot, w.start - 1, -1, lastSlot * cellCount);
      w.cacheEnd = pivot + 1;
    }
    const end = findExpiry(w, pivot, i, to);
    accumulateSums(statistic, w, w.cacheEnd, end, 1, (w.cacheEnd - 1 - pivot) * cellCount);
    w.cacheEnd = end;
    for (; i < end; i++) {
      start = findStart(w, start, i);
      const suffix = (lastSlot - 1 - pivot + start) * cellCount;
      out[i - from] = finalizeWindow(statistic, w, cells, suffix, (i - pivot) * cellCount, i);
    }
  }
  w.start = start;
}

/** Whether `stepSums` applies to the window from `start` to `i`: the cache ends at `i`, and the pivot stays. */
// @inline
export function canStep(statistic: Int, w: Window, start: Int, i: Int): boolean {
  const pivot = w.pivot;
  return w.cacheEnd === i && pivot >= start && pivot !== i && !isMissing(statistic, w, pivot);
}

/** The fast path of `slideSums` for the single window from `start` to `i`. */
// @inline
export function stepSums(statistic: Int, w: Window, start: Int, i: Int): number {
  const cellCount = statistic & CELL_COUNT_MASK;
  const pivot = w.pivot;
  w.start = start;
  w.cacheEnd = i + 1;
  accumulateSums(statistic, w, i, i + 1, 1, (i - 1 - pivot) * cellCount);
  const suffix = (w.slotCount - 2 - pivot + start) * cellCount;
  return finalizeWindow(statistic, w, w.cells, suffix, (i - pivot) * cellCount, i);
}
