// Kernels over trailing windows. They read a history, which holds an input's recent values in each asset's state.
import { BETA, CELL_COUNT_MASK, CORRELATION, COVARIANCE, FIRST_ARGMAX } from "../../src/rolling/steps/statistics";
import { KURTOSIS, LAST_ARGMAX, MAX, MEAN, MIN, QUANTILE, RANK, SKEW } from "../../src/rolling/steps/statistics";
import { STD, SUM, VARIANCE, Z_SCORE } from "../../src/rolling/steps/statistics";
import { canStep, isMissing, stepSums } from "../../src/rolling/steps/sums";
import { Window } from "../../src/rolling/steps/window";
import { Doubles, Ints } from "../common/shared-kernel";
import { slideQuantile, slideRank } from "../rolling/order";
import { getAddress } from "../rolling/sums";
import { slideBeta, slideCorrelation, slideCovariance, slideFirstArgmax, slideKurtosis } from "../rolling/windows";
import { slideLastArgmax, slideMax, slideMean, slideMin, slideSkew, slideStd } from "../rolling/windows";
import { slideSum, slideVariance, slideZScore } from "../rolling/windows";
import {
  copyDoubles,
  getFrame,
  getVariables,
  Instruction,
  registerKernel,
  Segment,
  Tile,
  toIndex,
} from "./instruction";

/** The shortest window for which `slideWholeRuns` is faster than the scalar path for partial runs. */
const MIN_ALIGNED_LENGTH = 4;
/** The most windows in a segment for which `slideWholeRuns` saves more than its copy costs. */
const MAX_ALIGNED_WINDOWS = 100;

/** A history is the index of its first value, as a double, and then the values. Returns them, indexed by bar. */
@inline function getHistory(segment: Segment, offset: usize): Doubles {
  const address = segment.state + offset;
  return changetype<Doubles>(address + 8 - ((<usize>toIndex(load<f64>(address))) << 3));
}

/**
 * Appends the operand `a` to the history at `cache`, followed by the zeros that `slideWholeRuns` reads. When the history
 * is full, all but its last `length` values are dropped.
 */
export const appendHistory = registerKernel((instruction, tile) => {
  const input = tile.getAddress(instruction.a);
  for (let address = tile.firstSegment; address < tile.endSegment; address += offsetof<Segment>()) {
    const segment = changetype<Segment>(address);
    const from = toIndex(getFrame(instruction, segment).start);
    const to = toIndex(getFrame(instruction, segment).end);
    const history = segment.state + instruction.cache;
    let first = from == 0 ? 0 : toIndex(load<f64>(history));
    if (to - first > instruction.capacity) {
      const droppedCount = from - instruction.length - first;
      copyDoubles(history + 8, history + 8 + ((<usize>droppedCount) << 3), instruction.length);
      first += droppedCount;
    }
    store<f64>(history, first);
    copyDoubles(
      history + 8 + ((<usize>(from - first)) << 3),
      changetype<usize>(tile.getValues(input, segment)),
      to - from,
    );
    if (to - from >= MIN_ALIGNED_LENGTH)
      memory.fill(history + 8 + ((<usize>(to - first)) << 3), 0, (<usize>min(instruction.length, to - from)) << 4);
  }
});

/** The value `length` bars earlier. Before there is one: NaN, or the first value if `parameter` is 1. */
export const lag = registerKernel((instruction, tile) => {
  const target = tile.getAddress(instruction.target);
  const length = instruction.length;
  for (let address = tile.firstSegment; address < tile.endSegment; address += offsetof<Segment>()) {
    const segment = changetype<Segment>(address);
    const from = toIndex(getFrame(instruction, segment).start);
    const to = toIndex(getFrame(instruction, segment).end);
    const xs = getHistory(segment, instruction.a);
    const out = tile.getValues(target, segment);
    let i = from;
    for (; i < min(length, to); i++) out[i - from] = instruction.parameter == 1 ? xs[0] : NaN;
    copyDoubles(getAddress(out, i - from), getAddress(xs, i - length), to - i);
  }
});

/** The mean absolute deviation of each full window from the operand `c`, for four windows at a time. */
export const meanDeviation = registerKernel((instruction, tile) => {
  const target = tile.getAddress(instruction.target);
  const centers = tile.getAddress(instruction.c);
  const length = instruction.length;
  for (let address = tile.firstSegment; address < tile.endSegment; address += offsetof<Segment>()) {
    const segment = changetype<Segment>(address);
    const from = toIndex(getFrame(instruction, segment).start);
    const to = toIndex(getFrame(instruction, segment).end);
    const xs = getHistory(segment, instruction.a);
    const out = tile.getValues(target, segment);
    let i = from;
    for (; i < min(length - 1, to); i++) out[i - from] = NaN;
    for (; i < to; i += 4) {
      const center = getAddress(tile.getValues(centers, segment), i - from);
      const firstCenters = v128.load(center);
      const secondCenters = v128.load(center, 16);
      let first = f64x2.splat(0);
      let second = first;
      for (let value = getAddress(xs, i + 1 - length), last = getAddress(xs, i); value <= last; value += 8) {
        first = f64x2.add(first, f64x2.abs(f64x2.sub(v128.load(value), firstCenters)));
        second = f64x2.add(second, f64x2.abs(f64x2.sub(v128.load(value, 16), secondCenters)));
      }
      v128.store(getAddress(out, i - from), f64x2.div(first, f64x2.splat(length)));
      v128.store(getAddress(out, i - from), f64x2.div(second, f64x2.splat(length)), 16);
    }
  }
});

type WindowKernel = (window: usize, from: i32, to: i32, out: usize, scratch: usize) => void;

/**
 * Runs the rolling `kernel` of `statistic` on each segment. The instruction's one variable is the pivot, and its cache
 * is a `Window` followed by that window's cells. A preview or revision resets only variables, so the cache is validated.
 */
@inline function slideSegments(statistic: i32, kernel: WindowKernel, instruction: Instruction, tile: Tile): void {
  const hasSums = (statistic & CELL_COUNT_MASK) != 0;
  const target = tile.getAddress(instruction.target);
  for (let address = tile.firstSegment; address < tile.endSegment; address += offsetof<Segment>()) {
    const segment = changetype<Segment>(address);
    const from = toIndex(getFrame(instruction, segment).start);
    const to = toIndex(getFrame(instruction, segment).end);
    const variables = getVariables(instruction, segment);
    const pivot = toIndex(variables[0]);
    const w = changetype<Window>(segment.state + instruction.cache);
    const out = tile.getValues(target, segment);
    // Sums stay valid when the newest value is removed. A heap does not.
    if (from > 0 && w.pivot == pivot && <u32>(w.cacheEnd - from) <= u32(hasSums)) w.cacheEnd = from;
    else resetWindow(w, instruction, from, pivot);
    w.x = getHistory(segment, instruction.a);
    w.y = getHistory(segment, instruction.b);
    const start = max(w.start, to - instruction.length);
    if (hasSums && to - from == 1 && canStep(statistic, w, start, from)) out[0] = stepSums(statistic, w, start, from);
    else if (hasSums) slideWholeRuns(statistic, kernel.index, w, from, to, out, tile.scratch);
    else call_indirect<void>(kernel.index, w, from, to, out, tile.scratch);
    variables[0] = w.pivot;
  }
}

/**
 * Calls `kernel` on the range from `from` to `to - 1`, extended to whole pairs of runs, which take its SIMD path. The
 * extra results depend on values outside the history, and are discarded. `scratch` holds 16 * (to - from) doubles.
 */
function slideWholeRuns(
  statistic: i32,
  kernel: u32,
  w: Window,
  from: i32,
  to: i32,
  out: Doubles,
  scratch: usize,
): void {
  const length = w.length;
  const count = to - from;
  if (
    length < MIN_ALIGNED_LENGTH ||
    length > min(from, count) ||
    count > MAX_ALIGNED_WINDOWS * length ||
    isMissing(statistic, w, to - 1)
  )
    return call_indirect<void>(kernel, w, from, to, out, scratch);
  const run = length - 1;
  let start = from;
  if (w.pivot > from - length && !isMissing(statistic, w, w.pivot)) {
    // With an expired pivot at `start`, the kernel selects the current one again.
    start = w.pivot + 1;
    w.pivot -= run;
  }
  const end = to + 2 * run - 1 - ((to - start - 1) % (2 * run));
  call_indirect<void>(kernel, w, start, end, scratch, scratch + ((<usize>count) << 5));
  copyDoubles(changetype<usize>(out), scratch + ((<usize>(from - start)) << 3), count);
  // No value is missing from `to - 1` on, so the pivots there are `run` apart.
  while (w.pivot >= to - 1) w.pivot -= run;
  w.cacheEnd = -1;
}

function resetWindow(w: Window, instruction: Instruction, from: i32, pivot: i32): void {
  const capacity = instruction.capacity;
  w.length = instruction.length;
  w.minPeriods = instruction.minPeriods;
  w.parameter = instruction.parameter;
  w.start = max(0, from - instruction.length);
  w.pivot = max(-1, min(pivot, from - 1));
  w.cacheEnd = -1;
  w.slotCount = capacity;
  w.cells = changetype<Doubles>((changetype<usize>(w) + offsetof<Window>() + 7) & ~7);
  // The largest power of two up to `capacity`, which exceeds the length of a heap's window.
  w.indexMask = (1 << (31 - clz(capacity))) - 1;
  w.links = changetype<Ints>(getAddress(w.cells, capacity));
}

export const windowSum = registerKernel((i, tile) => slideSegments(SUM, slideSum, i, tile));
export const windowMean = registerKernel((i, tile) => slideSegments(MEAN, slideMean, i, tile));
export const windowVariance = registerKernel((i, tile) => slideSegments(VARIANCE, slideVariance, i, tile));
export const windowStd = registerKernel((i, tile) => slideSegments(STD, slideStd, i, tile));
export const windowZScore = registerKernel((i, tile) => slideSegments(Z_SCORE, slideZScore, i, tile));
export const windowSkew = registerKernel((i, tile) => slideSegments(SKEW, slideSkew, i, tile));
export const windowKurtosis = registerKernel((i, tile) => slideSegments(KURTOSIS, slideKurtosis, i, tile));
export const windowMin = registerKernel((i, tile) => slideSegments(MIN, slideMin, i, tile));
export const windowMax = registerKernel((i, tile) => slideSegments(MAX, slideMax, i, tile));
export const windowFirstArgmax = registerKernel((i, tile) => slideSegments(FIRST_ARGMAX, slideFirstArgmax, i, tile));
export const windowLastArgmax = registerKernel((i, tile) => slideSegments(LAST_ARGMAX, slideLastArgmax, i, tile));
export const windowCovariance = registerKernel((i, tile) => slideSegments(COVARIANCE, slideCovariance, i, tile));
export const windowCorrelation = registerKernel((i, tile) => slideSegments(CORRELATION, slideCorrelation, i, tile));
export const windowBeta = registerKernel((i, tile) => slideSegments(BETA, slideBeta, i, tile));
export const windowQuantile = registerKernel((i, tile) => slideSegments(QUANTILE, slideQuantile, i, tile));
export const windowRank = registerKernel((i, tile) => slideSegments(RANK, slideRank, i, tile));
