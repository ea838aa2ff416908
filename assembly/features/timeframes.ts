// Kernels that convert between an asset's bars and the longer bars of a timeframe. The longer bars that a segment
// completes are packed from the segment's first position on, so every other kernel runs on them unchanged.
import { Frame, getFrame, getVariables, registerKernel, Segment, toIndex } from "./instruction";

// The flags of a source bar: it starts a longer bar, it completes the previous one, it completes its own.
const STARTS = 1;
const COMPLETES_PREVIOUS = 2;
const COMPLETES_OWN = 4;

export const AGGREGATE_FIRST = 0;
export const AGGREGATE_LAST = 1;
export const AGGREGATE_SUM = 2;
export const AGGREGATE_MAX = 3;
export const AGGREGATE_MIN = 4;

/**
 * Computes each source bar's flags from its bucket `a` and from `b`, which is 1 if the bar ends that bucket. The
 * variables are the timeframe's `Frame`, the last bucket, and whether it is incomplete.
 */
export const flagBuckets = registerKernel((instruction, tile) => {
  for (let address = tile.firstSegment; address < tile.endSegment; address += offsetof<Segment>()) {
    const segment = changetype<Segment>(address);
    const buckets = tile.getValues(tile.getAddress(instruction.a), segment);
    const endsBucket = tile.getValues(tile.getAddress(instruction.b), segment);
    const out = tile.getValues(tile.getAddress(instruction.target), segment);
    const variables = getVariables(instruction, segment);
    let bucket = variables[2];
    let isIncomplete = variables[3] == 1;
    let completedCount = 0;
    for (let i = 0; i < segment.length; i++) {
      const completesPrevious = isIncomplete && buckets[i] != bucket;
      const starts = completesPrevious || !isIncomplete;
      bucket = buckets[i];
      isIncomplete = endsBucket[i] == 0;
      completedCount += i32(completesPrevious) + i32(!isIncomplete);
      const flags: i32 =
        (starts ? STARTS : 0) | (completesPrevious ? COMPLETES_PREVIOUS : 0) | (isIncomplete ? 0 : COMPLETES_OWN);
      out[i] = flags;
    }
    const frame = changetype<Frame>(variables);
    frame.start = frame.end;
    frame.end += completedCount;
    variables[2] = bucket;
    variables[3] = f64(isIncomplete);
  }
});

/** Aggregates `a` by the flags `b` and the method `parameter`, as `resampleBars` does. The variable is the aggregate. */
export const aggregateBars = registerKernel((instruction, tile) => {
  const method = toIndex(instruction.parameter);
  for (let address = tile.firstSegment; address < tile.endSegment; address += offsetof<Segment>()) {
    const segment = changetype<Segment>(address);
    const xs = tile.getValues(tile.getAddress(instruction.a), segment);
    const flags = tile.getValues(tile.getAddress(instruction.b), segment);
    const out = tile.getValues(tile.getAddress(instruction.target), segment);
    const variables = getVariables(instruction, segment);
    let aggregate = variables[0];
    for (let i = 0, count = 0; i < segment.length; i++) {
      const x = xs[i];
      const flag = toIndex(flags[i]);
      if (flag & COMPLETES_PREVIOUS) out[count++] = aggregate;
      if (flag & STARTS || (method == AGGREGATE_LAST && x == x)) aggregate = x;
      else if (method == AGGREGATE_SUM) aggregate += x;
      else if (method == AGGREGATE_MAX) aggregate = max(aggregate, x);
      else if (method == AGGREGATE_MIN) aggregate = min(aggregate, x);
      if (flag & COMPLETES_OWN) out[count++] = aggregate;
    }
    variables[0] = aggregate;
  }
});

/** Gives each source bar, with flags `b`, the value of `a` at the last complete longer bar. The variable is that value. */
export const holdLastValue = registerKernel((instruction, tile) => {
  for (let address = tile.firstSegment; address < tile.endSegment; address += offsetof<Segment>()) {
    const segment = changetype<Segment>(address);
    const xs = tile.getValues(tile.getAddress(instruction.a), segment);
    const flags = tile.getValues(tile.getAddress(instruction.b), segment);
    const out = tile.getValues(tile.getAddress(instruction.target), segment);
    const variables = getVariables(instruction, segment);
    let value = getFrame(instruction, segment).start == 0 ? NaN : variables[0];
    for (let i = 0, count = 0; i < segment.length; i++) {
      const flag = toIndex(flags[i]);
      if (flag & COMPLETES_PREVIOUS) value = xs[count++];
      if (flag & COMPLETES_OWN) value = xs[count++];
      out[i] = value;
    }
    variables[0] = value;
  }
});
