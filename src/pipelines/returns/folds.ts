// The walk-forward folds, in time steps.
import { QuantwasmError } from "../../core/errors.js";
import { formatCount } from "../../core/format.js";
import { checkLimit } from "../../core/limits.js";
import { clamp, lowerBound } from "../../core/math.js";
import { divideRange, type IndexRange } from "../../core/range.js";
import { toFloat64 } from "../../data/column.js";
import { parseInterval } from "../../data/interval.js";
import { createExpandingFolds, divideLastHalf, type Fold } from "../../training/splits.js";
import { type Duration, MAX_FOLDS, type ResolvedReturnsOptions } from "./options.js";
import type { ReturnsPreset } from "./presets/preset.js";
import type { ReturnsSettings } from "./settings.js";

const DEFAULT_FOLD_COUNT = 4;
/** The minimum number of labelled time steps in any fit. */
const MIN_TRAINING_STEPS = 20;
const MAX_BOOTSTRAP_BLOCKS = 60;

/** The number of time steps between a fit's last row and its first test row, which its labels reach into. */
export const getPurgeGap = ({ horizon, delay }: ReturnsSettings) => horizon + delay;

/** Returns the edges of a bootstrap's blocks of `steps`. Each is at least two labels long, so that few labels span two. */
export function getBootstrapEdges(steps: IndexRange, { horizon }: Pick<ReturnsSettings, "horizon">): number[] {
  return divideRange(
    steps,
    clamp(Math.floor((steps.end - steps.start) / (2 * (horizon + 1))), 1, MAX_BOOTSTRAP_BLOCKS),
  );
}

/** Returns the first time step that is `duration` after `step`, or before it if `sign` is -1. */
export function offsetStep(times: Float64Array, step: number, duration: Duration, sign: 1 | -1): number {
  if (typeof duration === "number") return step + sign * duration;
  return lowerBound(times, times[Math.min(step, times.length - 1)] + sign * parseInterval(duration));
}

/** Returns the folds, and the final model's training range. */
export function createFolds(
  times: Float64Array,
  history: IndexRange,
  settings: ReturnsSettings,
  options: ResolvedReturnsOptions,
  preset: ReturnsPreset,
) {
  const { start, end } = history;
  const { folds: foldCount = DEFAULT_FOLD_COUNT, boundaries, refitEvery, trainWindow } = options;
  const gap = getPurgeGap(settings);
  const warmup = preset.needsWarmup ? settings.warmup : 0;
  const minFittedSteps = Math.ceil((MIN_TRAINING_STEPS + gap) / preset.minTrainingFraction);
  const minTrainingSteps = warmup + minFittedSteps + gap;
  const requireSteps = (actual: number, location: string, expected: number) => {
    if (actual >= expected) return;
    const isRestricted = end - start < times.length;
    const message =
      `There are ${formatCount(actual)} bars ${location}${isRestricted ? " in which two assets trade" : ""}, and at least ${formatCount(expected)} are needed. ` +
      `Give more history, or a shorter \`horizon\` or \`window\`${isRestricted ? ', or the `target` "raw"' : ""}.`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { actual, expected });
  };
  if (!boundaries) requireSteps(end - start, "of history", 2 * Math.max(minTrainingSteps, gap + foldCount));
  const edges = boundaries
    ? Array.from(toFloat64(boundaries, "boundaries"), (time) => lowerBound(times, time))
    : divideLastHalf(history, refitEvery ? 1 : foldCount).slice(0, -1);
  for (let step = edges[0]; refitEvery && (step = offsetStep(times, step, refitEvery, 1)) < end;) {
    checkLimit(edges.push(step), MAX_FOLDS, "The schedule of `refitEvery`", "fits");
  }
  edges.push(times.length);
  const emptyFold = edges.findIndex((edge, k) => edge <= edges[k - 1]);
  if (emptyFold > 0) {
    const message = `Boundary ${emptyFold} starts a fold with no bars. \`boundaries\` must ascend, within the data.`;
    throw new QuantwasmError("INVALID_OPTION", message, { option: "boundaries" });
  }
  requireSteps(Math.max(0, edges[0] - start), "before the first boundary", minTrainingSteps);

  const limitRange = (range: IndexRange): IndexRange => {
    if (!trainWindow) return range;
    const windowStart = Math.max(start, offsetStep(times, range.end, trainWindow, -1));
    requireSteps(range.end - windowStart, "in `trainWindow`", minFittedSteps);
    return { start: windowStart, end: range.end };
  };
  const folds: Fold[] = createExpandingFolds(edges, gap, start).map(({ train, test }) => ({
    train: limitRange(train),
    test,
  }));
  return { folds, finalRange: limitRange(history) };
}
