// Kernels whose state is a few variables per asset. A missing input gives NaN and leaves the state unchanged.
import { stepCovariance } from "../../src/rolling/steps/exponential";
import { ALPHA, COUNT, DDOF, GAP_DECAY, HALFLIFE, MIN_PERIODS } from "../../src/rolling/steps/exponential-state";
import { NORMALIZED, SEED_COUNT } from "../../src/rolling/steps/exponential-state";
import { Doubles } from "../common/shared-kernel";
import { updateAverage } from "../rolling/exponential";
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

/** Calls `Recurrence.updateSegment` with each segment's variables, inputs `a` and `b`, and target. */
function registerRecurrence<Recurrence>(): u32 {
  return registerKernel((instruction, tile) => {
    const a = tile.getAddress(instruction.a);
    const b = tile.getAddress(instruction.b);
    const target = tile.getAddress(instruction.target);
    for (let address = tile.firstSegment; address < tile.endSegment; address += offsetof<Segment>()) {
      const segment = changetype<Segment>(address);
      const frame = getFrame(instruction, segment);
      const variables = getVariables(instruction, segment);
      const count = toIndex(frame.end - frame.start);
      const out = tile.getValues(target, segment);
      changetype<Recurrence>(0).updateSegment(
        instruction,
        variables,
        tile.getValues(a, segment),
        tile.getValues(b, segment),
        count,
        out,
      );
    }
  });
}

/** Updates an exponential average or standard deviation with alpha `parameter`, seeded by the mean of `length` values. */
@inline function updateExponential(
  instruction: Instruction,
  state: Doubles,
  xs: Doubles,
  count: i32,
  isAverage: bool,
  out: Doubles,
): void {
  state[ALPHA] = instruction.parameter;
  state[SEED_COUNT] = state[MIN_PERIODS] = instruction.length;
  state[HALFLIFE] = state[NORMALIZED] = 0;
  state[GAP_DECAY] = state[DDOF] = 1;
  const expectedCount = state[COUNT] + count;
  // Without a half-life in time, the times have no effect. `xs` stands in for them.
  if (isAverage) updateAverage(state, changetype<usize>(xs), changetype<usize>(xs), count, changetype<usize>(out));
  else stepCovariance(state, xs, xs, xs, count, true, out);
  if (state[COUNT] != expectedCount) for (let i = 0; i < count; i++) if (!isFinite(xs[i])) out[i] = NaN;
}

class ExponentialAverage {

  @inline updateSegment(
    instruction: Instruction,
    state: Doubles,
    xs: Doubles,
    _: Doubles,
    count: i32,
    out: Doubles,
  ): void {
    updateExponential(instruction, state, xs, count, true, out);
  }
}
export const exponentialAverage = registerRecurrence<ExponentialAverage>();

class ExponentialStd {

  @inline updateSegment(
    instruction: Instruction,
    state: Doubles,
    xs: Doubles,
    _: Doubles,
    count: i32,
    out: Doubles,
  ): void {
    updateExponential(instruction, state, xs, count, false, out);
  }
}
export const exponentialStd = registerRecurrence<ExponentialStd>();

/** The running sum of `xs`, which restarts when `keys` changes. The variables are the sum and the last key. */
class CumulativeSum {

  @inline updateSegment(
    _: Instruction,
    variables: Doubles,
    xs: Doubles,
    keys: Doubles,
    count: i32,
    out: Doubles,
  ): void {
    let sum = variables[0];
    let key = variables[1];
    for (let i = 0; i < count; i++) {
      if (keys[i] != key) {
        key = keys[i];
        sum = 0;
      }
      const x = xs[i];
      if (x - x == 0) out[i] = sum += x;
      else out[i] = NaN;
    }
    variables[0] = sum;
    variables[1] = key;
  }
}
export const cumulativeSum = registerRecurrence<CumulativeSum>();

/** Replaces the first `length` values that are not missing by NaN. The variable counts them. */
class SkipFirst {

  @inline updateSegment(
    instruction: Instruction,
    variables: Doubles,
    xs: Doubles,
    _: Doubles,
    count: i32,
    out: Doubles,
  ): void {
    copyDoubles(changetype<usize>(out), changetype<usize>(xs), count);
    for (let i = 0; i < count && variables[0] < instruction.length; i++) {
      variables[0] += f64(xs[i] == xs[i]);
      out[i] = NaN;
    }
  }
}
export const skipFirst = registerRecurrence<SkipFirst>();
