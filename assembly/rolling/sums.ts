// The SIMD path of `slideSums` for windows that count values, with the same bits. A pivot serves a run of `length - 1`
// results, and the two lanes hold two consecutive runs.
import { combineTotals, computeNormalizer, finalizePair, finalizeShape } from "../../src/rolling/steps/formulas";
import {
  finalizeTotal,
  finalizeVariance,
  getCenter,
  getIdentity,
  selectArgmax,
} from "../../src/rolling/steps/formulas";
import { CELL_COUNT_MASK, CENTERED, EXTREMUM, INDEXED, NORM, PAIRED, XX, Y } from "../../src/rolling/steps/statistics";
import { isMissing, slideSums } from "../../src/rolling/steps/sums";
import { Window } from "../../src/rolling/steps/window";
import { Doubles } from "../common/shared-kernel";

/** Loads the doubles at `address` and `address + laneBytes`. */
@inline export function loadLanes(address: usize, laneBytes: usize): v128 {
  return v128.load64_lane(address + laneBytes, v128.load64_zero(address), 1);
}


@inline export function storeLanes(address: usize, laneBytes: usize, values: v128): void {
  v128.store64_lane(address, values, 0);
  v128.store64_lane(address + laneBytes, values, 1);
}


@inline export function getAddress(values: Doubles, index: i32): usize {
  return changetype<usize>(values) + ((<usize>index) << 3);
}

/** Whether the sum of magnitudes from `start` to `end - 1` is finite, so that no value is NaN or infinite. */
export function areFinite(values: Doubles, start: i32, end: i32): bool {
  let first = f64x2.splat(0);
  let second = first;
  let i = start;
  for (; i + 8 <= end; i += 8) {
    const address = getAddress(values, i);
    first = f64x2.add(first, f64x2.add(f64x2.abs(v128.load(address)), f64x2.abs(v128.load(address, 16))));
    second = f64x2.add(second, f64x2.add(f64x2.abs(v128.load(address, 32)), f64x2.abs(v128.load(address, 48))));
  }
  first = f64x2.add(first, second);
  let total = f64x2.extract_lane(first, 0) + f64x2.extract_lane(first, 1);
  for (; i < end; i++) total += abs(values[i]);
  return total < Infinity;
}

/**
 * Scans one run per lane, from the pivots at `xAddress` and `xAddress + laneBytes`. The backward scan stores suffix
 * sums from `slot` on. The forward scan combines each prefix sum with its suffix sum, and writes the result to `out`.
 * If `Count` is v128, each lane counts its values. If it is f64, every window is taken to be full, and a NaN propagates
 * through the sums. It is a type because Binaryen merges inlined copies that differ only in a constant argument.
 */
@inline function scanRuns<Count>(
  statistic: i32,
  isForward: bool,
  xAddress: usize,
  yOffset: usize,
  laneBytes: usize,
  runBytes: usize,
  centerX: v128,
  centerY: v128,
  count: v128,
  normalizer: v128,
  w: Window,
  out: usize,
  slot: usize,
  slotStep: isize,
): void {
  const countsMissing = isVector<Count>();
  const cellCount = statistic & CELL_COUNT_MASK;
  const zero = f64x2.splat(0);
  const length = count;
  // `n` and `lastCount` are negated 64-bit integers, since a true comparison is -1.
  let n = zero;
  let lastCount = i64x2.splat(1);
  let isTooFew = zero;
  let x = f64x2.splat(getIdentity(statistic));
  let xx = zero;
  let y = zero;
  let yy = zero;
  let xy = zero;
  let offset = f64x2.splat(isForward ? 1 : 0);

  let address = isForward ? xAddress + 8 : xAddress;
  const stop = isForward ? address + runBytes : address - runBytes;
  do {
    const value = loadLanes(address, laneBytes);
    let dx = statistic & CENTERED ? f64x2.sub(value, centerX) : value;
    let dy = statistic & PAIRED ? f64x2.sub(loadLanes(address + yOffset, laneBytes), centerY) : f64x2.mul(dx, dx);
    if (countsMissing) {
      const isPresent = statistic & PAIRED ? v128.and(f64x2.eq(dx, dx), f64x2.eq(dy, dy)) : f64x2.eq(dx, dx);
      if (!(statistic & EXTREMUM)) dx = v128.and(dx, isPresent);
      dy = v128.and(dy, isPresent);
      n = i64x2.add(n, isPresent);
    }
    if (!(statistic & INDEXED)) xx = f64x2.add(xx, f64x2.mul(dx, dx));
    else if (isForward) xx = selectArgmax<v128>(statistic, x, xx, dx, offset);
    else xx = selectArgmax<v128>(statistic, dx, offset, x, xx);
    x = combineTotals<v128>(statistic, x, statistic == NORM ? f64x2.mul(dx, dx) : dx);
    y = f64x2.add(y, dy);
    yy = f64x2.add(yy, f64x2.mul(dy, dy));
    xy = f64x2.add(xy, f64x2.mul(dx, dy));

    if (isForward) {
      if (countsMissing) {
        const windowCount = i64x2.add(v128.load(slot), n);
        if (v128.any_true(v128.xor(windowCount, lastCount))) {
          lastCount = windowCount;
          count = f64x2(<f64>-i64x2.extract_lane(windowCount, 0), <f64>-i64x2.extract_lane(windowCount, 1));
          normalizer = computeNormalizer<v128>(statistic, count, f64x2.splat(w.parameter));
          isTooFew = f64x2.lt(count, f64x2.splat(w.minPeriods));
        }
      }
      const suffixX = v128.load(slot, 16);
      const sumX = combineTotals<v128>(statistic, suffixX, x);
      let result: v128;
      if (statistic & INDEXED) {
        result = f64x2.add(
          selectArgmax<v128>(statistic, suffixX, v128.load(slot, 32), x, xx),
          f64x2.sub(length, offset),
        );
      } else if (cellCount <= XX) {
        result = finalizeTotal<v128>(statistic, count, sumX, centerX);
      } else if (cellCount <= Y) {
        const sumXX = f64x2.add(v128.load(slot, 32), xx);
        result = finalizeVariance<v128>(statistic, count, sumX, sumXX, f64x2.sub(value, centerX), normalizer);
      } else {
        const sumXX = f64x2.add(v128.load(slot, 32), xx);
        const sumY = f64x2.add(v128.load(slot, 48), y);
        const sumYY = f64x2.add(v128.load(slot, 64), yy);
        const sumXY = f64x2.add(v128.load(slot, 80), xy);
        if (statistic & PAIRED)
          result = finalizePair<v128>(statistic, count, sumX, sumXX, sumY, sumYY, sumXY, normalizer);
        else result = finalizeShape<v128>(statistic, count, sumX, sumXX, sumXY, sumYY, normalizer);
      }
      storeLanes(out, laneBytes, countsMissing ? v128.bitselect(f64x2.splat(NaN), result, isTooFew) : result);
      out += 8;
    } else {
      if (countsMissing) v128.store(slot, n);
      v128.store(slot, x, 16);
      if (cellCount > XX) v128.store(slot, xx, 32);
      if (cellCount > Y) {
        v128.store(slot, y, 48);
        v128.store(slot, yy, 64);
        v128.store(slot, xy, 80);
      }
    }
    offset = f64x2.add(offset, f64x2.splat(isForward ? 1 : -1));
    address = isForward ? address + 8 : address - 8;
    slot += slotStep;
  } while (address != stop);
}

/**
 * The forward scan of two runs of full windows, fused with the backward scan of the next two, so that their additions
 * overlap with the divisions. Each new suffix sum replaces the one just read, which reverses the order of the slots.
 */
@inline function scanFusedRuns(
  statistic: i32,
  xAddress: usize,
  runBytes: usize,
  center: v128,
  nextCenter: v128,
  count: v128,
  normalizer: v128,
  out: usize,
  slot: usize,
  slotStep: isize,
): void {
  const zero = f64x2.splat(0);
  let x = zero;
  let xx = zero;
  let nextX = zero;
  let nextXX = zero;
  const stop = xAddress + runBytes;
  let backward = stop + runBytes - 8;
  // The loop takes two steps at a time. The first backward step is the pivot's, whose deviation is 0.
  if (runBytes & 8) {
    const dx = f64x2.sub(loadLanes(xAddress + 8, runBytes), center);
    x = f64x2.add(x, dx);
    xx = f64x2.mul(dx, dx);
    storeLanes(out, runBytes, exchangeSuffix(statistic, slot, x, xx, dx, zero, zero, center, count, normalizer));
    xAddress += 8;
    out += 8;
    backward -= 8;
    slot += slotStep;
  }
  for (; xAddress != stop; xAddress += 16, out += 16, backward -= 16, slot += 2 * slotStep) {
    const low = v128.load(xAddress, 8);
    const high = v128.load(xAddress + runBytes, 8);
    const nextLow = v128.load(backward);
    const nextHigh = v128.load(backward + runBytes);
    let dx = f64x2.sub(f64x2.shuffle(low, high, 0, 2), center);
    let nextDx = f64x2.sub(f64x2.shuffle(nextLow, nextHigh, 1, 3), nextCenter);
    x = f64x2.add(x, dx);
    xx = f64x2.add(xx, f64x2.mul(dx, dx));
    nextX = f64x2.add(nextX, nextDx);
    nextXX = f64x2.add(nextXX, f64x2.mul(nextDx, nextDx));
    const first = exchangeSuffix(statistic, slot, x, xx, dx, nextX, nextXX, center, count, normalizer);
    dx = f64x2.sub(f64x2.shuffle(low, high, 1, 3), center);
    nextDx = f64x2.sub(f64x2.shuffle(nextLow, nextHigh, 0, 2), nextCenter);
    x = f64x2.add(x, dx);
    xx = f64x2.add(xx, f64x2.mul(dx, dx));
    nextX = f64x2.add(nextX, nextDx);
    nextXX = f64x2.add(nextXX, f64x2.mul(nextDx, nextDx));
    const second = exchangeSuffix(statistic, slot + slotStep, x, xx, dx, nextX, nextXX, center, count, normalizer);
    v128.store(out, f64x2.shuffle(first, second, 0, 2));
    v128.store(out + runBytes, f64x2.shuffle(first, second, 1, 3));
  }
}

/** Returns the statistic of the prefix sums `x` and `xx` with the suffix sums at `slot`, and replaces those. */
@inline function exchangeSuffix(
  statistic: i32,
  slot: usize,
  x: v128,
  xx: v128,
  newest: v128,
  nextX: v128,
  nextXX: v128,
  center: v128,
  count: v128,
  normalizer: v128,
): v128 {
  const sumX = f64x2.add(v128.load(slot, 16), x);
  v128.store(slot, nextX, 16);
  if ((statistic & CELL_COUNT_MASK) <= XX) return finalizeTotal<v128>(statistic, count, sumX, center);
  const sumXX = f64x2.add(v128.load(slot, 32), xx);
  v128.store(slot, nextXX, 32);
  return finalizeVariance<v128>(statistic, count, sumX, sumXX, newest, normalizer);
}


@inline function areLanesFinite(values: v128): bool {
  return i64x2.bitmask(f64x2.eq(f64x2.sub(values, values), f64x2.splat(0))) == 3;
}

/** Computes whole runs from index `i` on, until one would pass `to` or has a missing pivot. Returns the next index. */
@inline function slideRuns<Count>(statistic: i32, w: Window, i: i32, to: i32, out: usize, scratch: usize): i32 {
  const run = w.length - 1;
  const runBytes = (<usize>run) << 3;
  const xs = w.x;
  const yOffset = changetype<usize>(w.y) - changetype<usize>(xs);
  const count = f64x2.splat(w.length);
  const normalizer = computeNormalizer<v128>(statistic, count, f64x2.splat(w.parameter));
  const first = i;
  while (to - i >= run) {
    let address = getAddress(xs, i - 1);
    // An unpaired last run is computed in both lanes.
    let laneBytes = to - i >= 2 * run ? runBytes : 0;
    let centerX = loadLanes(address, laneBytes);
    let centerY = statistic & PAIRED ? loadLanes(address + yOffset, laneBytes) : centerX;
    if (!areLanesFinite(statistic & PAIRED ? f64x2.add(centerX, centerY) : centerX)) {
      if (isMissing(statistic, w, i - 1)) break;
      laneBytes = 0;
      centerX = f64x2.splat(getCenter(statistic, xs[i - 1]));
      centerY = f64x2.splat(getCenter(statistic, load<f64>(address + yOffset)));
    }
    let slotStep = (<isize>(statistic & CELL_COUNT_MASK)) << 4;
    let slot = scratch;
    const lastSlot = scratch + <usize>(run - 1) * slotStep;
    scanRuns<Count>(
      statistic,
      false,
      address,
      yOffset,
      laneBytes,
      runBytes,
      centerX,
      centerY,
      count,
      normalizer,
      w,
      out,
      lastSlot,
      -slotStep,
    );
    if (!isVector<Count>() && (statistic & CENTERED) != 0 && (statistic & CELL_COUNT_MASK) <= Y) {
      for (; laneBytes && to - i >= 4 * run; i += 2 * run, address += 2 * runBytes, out += 2 * runBytes) {
        const nextCenter = loadLanes(address + 2 * runBytes, runBytes);
        if (!areLanesFinite(nextCenter)) break;
        scanFusedRuns(statistic, address, runBytes, centerX, nextCenter, count, normalizer, out, slot, slotStep);
        centerX = nextCenter;
        slot = slot == scratch ? lastSlot : scratch;
        slotStep = -slotStep;
      }
    }
    scanRuns<Count>(
      statistic,
      true,
      address,
      yOffset,
      laneBytes,
      runBytes,
      centerX,
      centerY,
      count,
      normalizer,
      w,
      out,
      slot,
      slotStep,
    );
    out += runBytes + laneBytes;
    i += <i32>((runBytes + laneBytes) >> 3);
  }
  if (i > first) w.start = w.pivot = i - 1 - run;
  return i;
}

/**
 * Alternates between the SIMD path and `slideSums`, which advances the window to its next pivot. `scratch` holds
 * `min(w.length, to - from)` slots of 16-byte cells.
 */
@inline export function slideSumsInLanes(
  statistic: i32,
  window: usize,
  from: i32,
  to: i32,
  out: usize,
  scratch: usize,
): void {
  const w = changetype<Window>(window);
  const length = w.length;
  const hasRuns = length > 1 && to - from >= length;
  let countsMissing = true;
  if (hasRuns && length >= w.minPeriods) {
    const start = max(0, from - length + 1);
    const propagatesNaN = !(statistic & EXTREMUM) && length == w.minPeriods;
    countsMissing =
      !propagatesNaN && !(areFinite(w.x, start, to) && (!(statistic & PAIRED) || areFinite(w.y, start, to)));
  }
  for (let i = from, end = to; i < to; i = end) {
    if (hasRuns) {
      if (w.pivot <= i - length) {
        const runOut = out + ((<usize>(i - from)) << 3);
        if (countsMissing) i = slideRuns<v128>(statistic, w, i, to, runOut, scratch);
        else i = slideRuns<f64>(statistic, w, i, to, runOut, scratch);
      }
      end = min(to, max(i + 1, w.pivot + length));
    }
    slideSums(statistic, w, i, end, changetype<Doubles>(out + ((<usize>(i - from)) << 3)));
  }
}
