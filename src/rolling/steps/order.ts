// Shared kernel source: see src/core/shared-kernel.ts.
//
// Order statistics. A quantile keeps the window in two indexed heaps that meet at it, and a rank in a sorted array.
import { copyWithin, type Doubles, type Int, type Ints, min, toInt } from "../../core/shared-kernel.js";
import { RANK } from "./statistics.js";
import { findStart, Window } from "./window.js";

// Both are 4-ary min-heaps, so the low one stores negated values. Their nodes alternate in `cells`: the low root is 2,
// the high root is 3, and a node's parity is its side. Unused children of the last parent hold Infinity.
const LOW: Int = 0;
const HIGH: Int = 1;
const ROOT: Int = 2;
/** The nodes before the roots, plus the unused children after the last node. */
export const SPARE_NODES: Int = 10;

// @inline
function storeNode(cells: Doubles, links: Ints, slotCount: Int, mask: Int, node: Int, key: number, index: Int): void {
  cells[node] = key;
  links[node] = index;
  links[slotCount + (index & mask)] = node;
}

/** Puts `key`, for the value at `index`, in the vacant `node`, and sifts it up or down to restore the heap order. */
function siftNode(w: Window, node: Int, key: number, index: Int): void {
  const cells = w.cells;
  const links = w.links;
  const slotCount = w.slotCount;
  const indexMask = w.indexMask;
  const side = node & 1;
  const last = 2 * (side === LOW ? w.lowCount : w.highCount) + side;
  while (node > ROOT + side) {
    const parent = (((node + 4) >> 3) << 1) + side;
    if (cells[parent] <= key) break;
    storeNode(cells, links, slotCount, indexMask, node, cells[parent], links[parent]);
    node = parent;
  }
  for (let firstChild = 4 * (node - side - 1) + side; firstChild <= last; firstChild = 4 * (node - side - 1) + side) {
    const a = cells[firstChild];
    const b = cells[firstChild + 2];
    const c = cells[firstChild + 4];
    const d = cells[firstChild + 6];
    const leftMin = min<number>(a, b);
    const rightMin = min<number>(c, d);
    const childKey = min<number>(leftMin, rightMin);
    if (childKey >= key) break;
    // Arithmetic instead of branches, which would be mispredicted half the time.
    const left = b < a ? 1 : 0;
    const right = d < c ? 1 : 0;
    const child = firstChild + 2 * left + ((rightMin < leftMin ? -1 : 0) & (4 + 2 * (right - left)));
    storeNode(cells, links, slotCount, indexMask, node, childKey, links[child]);
    node = child;
  }
  storeNode(cells, links, slotCount, indexMask, node, key, index);
}

function insertNode(w: Window, side: Int, index: Int): void {
  const node = side === LOW ? 2 * ++w.lowCount : 2 * ++w.highCount + HIGH;
  for (let unused = node + 2; unused <= node + 6; unused += 2) w.cells[unused] = Infinity;
  siftNode(w, node, side === LOW ? -w.x[index] : w.x[index], index);
}

function removeNode(w: Window, node: Int): void {
  const last = (node & 1) === LOW ? 2 * w.lowCount-- : 2 * w.highCount-- + HIGH;
  const key = w.cells[last];
  w.cells[last] = Infinity;
  if (node !== last) siftNode(w, node, key, w.links[last]);
}

/** Reuses `node` for the value at `index`. Both heaps must be non-empty, and keep their sizes. */
function replaceNode(w: Window, node: Int, index: Int): void {
  const key = (node & 1) === LOW ? -w.x[index] : w.x[index];
  const oppositeRoot = ROOT + 1 - (node & 1);
  if (-key <= w.cells[oppositeRoot]) {
    siftNode(w, node, key, index);
  } else {
    siftNode(w, node, -w.cells[oppositeRoot], w.links[oppositeRoot]);
    siftNode(w, oppositeRoot, -key, index);
  }
}

/** Rebalances the heaps until their roots bracket the quantile, and interpolates between them. */
// @inline
function computeQuantile(w: Window): number {
  const position = w.parameter * (w.lowCount + w.highCount - 1);
  const lowerRank = toInt(position);
  while (w.lowCount !== lowerRank + 1) {
    const side = w.lowCount > lowerRank ? LOW : HIGH;
    const index = w.links[ROOT + side];
    removeNode(w, ROOT + side);
    insertNode(w, 1 - side, index);
  }
  // Subtracting from 0 never gives -0. Which of 0 and -0 is the root depends on the insertion order.
  const lower = 0 - w.cells[ROOT + LOW];
  const fraction = position - lowerRank;
  if (fraction === 0) return lower;
  const upper = w.cells[ROOT + HIGH];
  const difference = upper - lower;
  return difference < Infinity ? lower + fraction * difference : (1 - fraction) * lower + fraction * upper;
}

/** Returns the lower bound of `value` in the sorted array, or its upper bound, by branchless binary search. */
// @inline
function findBound(w: Window, value: number, isUpper: boolean): Int {
  const sorted = w.cells;
  let base = 0;
  for (let size = w.lowCount; size > 0; size >>= 1) {
    const probe = sorted[base + (size >> 1)];
    base += (isUpper ? probe <= value : probe < value) ? (size + 1) >> 1 : 0;
  }
  return base;
}

/** Returns the 1-based rank of a `value` of the sorted array. Ties get their mean rank. */
// @inline
function computeRank(w: Window, value: number): number {
  if (value !== value) return NaN;
  const firstRank = findBound(w, value, false) + 1;
  const isTied = firstRank < w.lowCount && w.cells[firstRank] === value;
  return 0.5 * (firstRank + (isTied ? findBound(w, value, true) : firstRank));
}

// @inline
function insertValue(statistic: Int, w: Window, index: Int): void {
  const value = w.x[index];
  if (value !== value) return;
  if (statistic === RANK) {
    const position = findBound(w, value, true);
    copyWithin(w.cells, position + 1, position, w.lowCount++);
    w.cells[position] = value;
  } else {
    const isHigh = w.lowCount > 0 ? -value < w.cells[ROOT + LOW] : w.highCount > 0 && value > w.cells[ROOT + HIGH];
    insertNode(w, isHigh ? HIGH : LOW, index);
  }
}

// @inline
export function removeValue(statistic: Int, w: Window, index: Int): void {
  const value = w.x[index];
  if (value !== value) return;
  if (statistic === RANK) {
    const end = findBound(w, value, true);
    copyWithin(w.cells, end - 1, end, w.lowCount--);
  } else {
    removeNode(w, w.links[w.slotCount + (index & w.indexMask)]);
  }
}

/** Removes one value and inserts another, faster than the two operations. Neither may be missing. */
// @inline
function replaceValue(statistic: Int, w: Window, oldIndex: Int, newIndex: Int): void {
  if (statistic === RANK) {
    const from = findBound(w, w.x[oldIndex], false);
    const to = findBound(w, w.x[newIndex], false);
    if (from < to) copyWithin(w.cells, from, from + 1, to);
    else copyWithin(w.cells, to + 1, to, from);
    w.cells[from < to ? to - 1 : to] = w.x[newIndex];
  } else {
    replaceNode(w, w.links[w.slotCount + (oldIndex & w.indexMask)], newIndex);
  }
}

/** The same as `slideSums`, for QUANTILE or RANK. `w.slotCount` must be twice the number of values, plus SPARE_NODES. */
// @inline
export function slideOrder(statistic: Int, w: Window, from: Int, to: Int, out: Doubles): void {
  const xs = w.x;
  let start = w.start;
  if (w.cacheEnd < 0) {
    w.lowCount = w.highCount = 0;
    w.cacheStart = from;
  }
  let oldest = w.cacheStart;
  while (oldest > start) insertValue(statistic, w, --oldest);
  for (let i = from; i < to; i++) {
    start = findStart(w, start, i);
    const canReplace = oldest < start && (statistic === RANK || (w.lowCount > 0 && w.highCount > 0));
    if (canReplace && xs[oldest] === xs[oldest] && xs[i] === xs[i]) replaceValue(statistic, w, oldest++, i);
    else insertValue(statistic, w, i);
    while (oldest < start) removeValue(statistic, w, oldest++);
    if (w.lowCount + w.highCount < w.minPeriods) out[i - from] = NaN;
    else out[i - from] = statistic === RANK ? computeRank(w, xs[i]) : computeQuantile(w);
  }
  w.start = w.cacheStart = start;
  w.cacheEnd = to;
}
