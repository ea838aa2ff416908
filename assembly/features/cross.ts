// Kernels across the assets of each time. `a` holds the values and `b` the weights.
//
// Moments are accumulated span by span, with consecutive time steps in the lanes. So each step's sums run over its
// assets in ascending order, whatever the block.
import { Doubles, Ints } from "../common/shared-kernel";
import { rankValues } from "../rolling/cross";
import { getAddress } from "../rolling/sums";
import { Block, Instruction, isConstant, registerKernel, Segment, Span, Tile } from "./instruction";

// Arrays in the scratch, with one element per time step of the tile.
const WEIGHT: usize = 0;
const SUM: usize = 1;
const SQUARES: usize = 2;
/** The sum of the products of all pairs of weights, which is exactly 0 for one value. */
const PAIR_WEIGHT: usize = 3;
/** The first value of a step. Deviations are taken from it, so that equal values give exactly 0. */
const PIVOT: usize = 4;

/** Fills the block's `spans` from its `positions`. `scratch` holds one integer per position. */
export function buildSpans(blockAddress: usize, segmentCount: i32, stepCount: i32, scratch: usize): void {
  const block = changetype<Block>(blockAddress);
  const positions = block.positions;
  const steps = changetype<Ints>(scratch);
  for (let step = 0, row = 0; step < stepCount; step++) {
    for (const end = block.rowOffsets[step + 1]; row < end; row++) steps[positions[row]] = step;
  }
  let address = block.spans;
  for (let k = 0; k < segmentCount; k++) {
    const segment = changetype<Segment>(block.segments + <usize>k * offsetof<Segment>());
    for (
      let position = segment.position, end = position + segment.length;
      position < end;
      address += offsetof<Span>()
    ) {
      const span = changetype<Span>(address);
      const shift = steps[position] - position;
      span.position = position;
      span.step = steps[position];
      while (position < end && steps[position] - position == shift) position++;
      span.length = position - span.position;
    }
  }
  block.spansEnd = address;
}


@inline function getArrayBytes(tile: Tile): usize {
  return (<usize>(tile.end - tile.start + 1)) << 3;
}


@inline function getArray(tile: Tile, index: usize): Doubles {
  return changetype<Doubles>(tile.scratch + index * getArrayBytes(tile));
}


@inline function addToElements(address: usize, values: v128): void {
  v128.store(address, f64x2.add(v128.load(address), values));
}

/**
 * Calls the method of `Pass` for each pair of consecutive bars of an asset in the tile. It receives the address of
 * their steps in the first array. For an unpaired bar, the second weight is 0 and the second result is discarded.
 */
function forEachPair<Pass>(instruction: Instruction, tile: Tile): void {
  const pass = changetype<Pass>(0);
  const arrayBytes = getArrayBytes(tile);
  const valueMask: usize = isConstant(instruction.a) ? 0 : -1;
  const weightMask: usize = isConstant(instruction.b) ? 0 : -1;
  const values = tile.getAddress(instruction.a);
  const weights = tile.getAddress(instruction.b);
  const target = tile.getAddress(instruction.target);
  for (
    let address = tile.block.spans, spansEnd = tile.block.spansEnd;
    address < spansEnd;
    address += offsetof<Span>()
  ) {
    const span = changetype<Span>(address);
    const firstStep = max(span.step, tile.start);
    let offset = (<usize>(span.position + firstStep - span.step)) << 3;
    let element = tile.scratch + ((<usize>(firstStep - tile.start)) << 3);
    for (
      let count = min(span.step + span.length, tile.end) - firstStep;
      count > 0;
      count -= 2, offset += 16, element += 16
    ) {
      const x = v128.load(values + (offset & valueMask));
      if (isDefined(pass.accumulatePair)) {
        const weight = weights + (offset & weightMask);
        pass.accumulatePair(x, count > 1 ? v128.load(weight) : v128.load64_zero(weight), element, arrayBytes);
      } else if (count > 1) v128.store(target + offset, pass.getResults(x, element, arrayBytes));
      else v128.store64_lane(target + offset, pass.getResults(x, element, arrayBytes), 0);
    }
  }
}

class SumPass {

  @inline accumulatePair(x: v128, weight: v128, element: usize, arrayBytes: usize): void {
    const product = f64x2.mul(x, weight);
    const isPresent = f64x2.eq(product, product);
    addToElements(element, v128.and(weight, isPresent));
    addToElements(element + SUM * arrayBytes, v128.and(product, isPresent));
  }
}

class VariancePass {

  @inline accumulatePair(x: v128, anyWeight: v128, element: usize, arrayBytes: usize): void {
    const zero = f64x2.splat(0);
    const isPresent = v128.and(f64x2.eq(x, x), f64x2.gt(f64x2.abs(anyWeight), zero));
    const weight = v128.and(anyWeight, isPresent);
    const total = v128.load(element);
    const pivot = v128.bitselect(x, v128.load(element + PIVOT * arrayBytes), f64x2.eq(total, zero));
    const deviation = v128.and(f64x2.sub(x, pivot), isPresent);
    const product = f64x2.mul(deviation, weight);
    v128.store(element, f64x2.add(total, weight));
    v128.store(element + PIVOT * arrayBytes, pivot);
    addToElements(element + SUM * arrayBytes, product);
    addToElements(element + SQUARES * arrayBytes, f64x2.mul(product, deviation));
    addToElements(element + PAIR_WEIGHT * arrayBytes, f64x2.mul(total, weight));
  }
}

/** Gives every bar its step's element of the first array. */
class BroadcastPass {

  @inline getResults(_: v128, element: usize, _arrayBytes: usize): v128 {
    return v128.load(element);
  }
}

/** The first array holds the reciprocal of the standard deviation, and SUM the mean deviation from the pivot. */
class StandardizePass {

  @inline getResults(x: v128, element: usize, arrayBytes: usize): v128 {
    const deviation = f64x2.sub(x, v128.load(element + PIVOT * arrayBytes));
    return f64x2.mul(f64x2.sub(deviation, v128.load(element + SUM * arrayBytes)), v128.load(element));
  }
}

/** Writes each step's weighted mean to the first array, and returns that. */
function computeMeans(instruction: Instruction, tile: Tile): Doubles {
  memory.fill(tile.scratch, 0, 2 * getArrayBytes(tile));
  forEachPair<SumPass>(instruction, tile);
  const results = getArray(tile, WEIGHT);
  for (let i = 0; i < tile.end - tile.start; i++) results[i] = getArray(tile, SUM)[i] / results[i];
  return results;
}

/** Writes each step's sample standard deviation, with reliability weights, to the first array, and returns that. */
function computeDeviations(instruction: Instruction, tile: Tile): Doubles {
  memory.fill(tile.scratch, 0, 5 * getArrayBytes(tile));
  forEachPair<VariancePass>(instruction, tile);
  const results = getArray(tile, WEIGHT);
  const sums = getArray(tile, SUM);
  for (let i = 0; i < tile.end - tile.start; i++) {
    const moment = results[i] * getArray(tile, SQUARES)[i] - sums[i] * sums[i];
    sums[i] = sums[i] / results[i];
    results[i] = sqrt((moment < 0 ? 0 : moment) / (2 * getArray(tile, PAIR_WEIGHT)[i]));
  }
  return results;
}

export const crossCount = registerKernel((instruction, tile) => {
  memory.fill(tile.scratch, 0, 2 * getArrayBytes(tile));
  forEachPair<SumPass>(instruction, tile);
  forEachPair<BroadcastPass>(instruction, tile);
});

export const crossMean = registerKernel((instruction, tile) => {
  computeMeans(instruction, tile);
  forEachPair<BroadcastPass>(instruction, tile);
});

/** The running sum of the means, which is a variable of the global state. A time with no finite mean adds 0. */
export const crossCumulativeMean = registerKernel((instruction, tile) => {
  const results = computeMeans(instruction, tile);
  const variables = changetype<Doubles>(tile.block.globalState + instruction.variables);
  for (let i = 0; i < tile.end - tile.start; i++) {
    if (isFinite(results[i])) variables[0] += results[i];
    results[i] = variables[0];
  }
  forEachPair<BroadcastPass>(instruction, tile);
});

export const crossStd = registerKernel((instruction, tile) => {
  computeDeviations(instruction, tile);
  forEachPair<BroadcastPass>(instruction, tile);
});

export const crossZscore = registerKernel((instruction, tile) => {
  const results = computeDeviations(instruction, tile);
  for (let i = 0; i < tile.end - tile.start; i++) results[i] = results[i] > 0 ? 1 / results[i] : NaN;
  forEachPair<StandardizePass>(instruction, tile);
});

/** Each value's rank from 1; or, if `parameter` is 1, (rank - 1/2) / count. */
export const crossRank = registerKernel((instruction, tile) => {
  const block = tile.block;
  const positions = block.positions;
  const target = changetype<Doubles>(tile.getAddress(instruction.target));
  const values = changetype<Doubles>(tile.scratch);
  const column = changetype<Doubles>(tile.getAddress(instruction.a));
  const positionMask = isConstant(instruction.a) ? 0 : -1;
  for (let step = tile.start; step < tile.end; step++) {
    const firstRow = block.rowOffsets[step];
    const count = block.rowOffsets[step + 1] - firstRow;
    const ranks = changetype<Doubles>(getAddress(values, count + 4));
    let presentCount = 0;
    for (let j = 0; j < count; j++) {
      const value = column[positions[firstRow + j] & positionMask];
      values[j] = value;
      presentCount += i32(value == value);
    }
    rankValues(values, count, ranks, getAddress(ranks, count + 4));
    if (instruction.parameter == 1) {
      const divisor = f64x2.splat(presentCount);
      for (let j = 0; j < count; j += 2) {
        const address = getAddress(ranks, j);
        v128.store(address, f64x2.div(f64x2.sub(v128.load(address), f64x2.splat(0.5)), divisor));
      }
    }
    for (let j = 0; j < count; j++) target[positions[firstRow + j]] = ranks[j];
  }
});
