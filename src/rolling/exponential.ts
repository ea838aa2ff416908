// Exponentially weighted statistics: the batch calls and their streams.
import * as v from "valibot";
import {
  fractionSchema,
  integerSchema,
  numberSchema,
  parseOptions,
  positiveSchema,
  type RequireOne,
} from "../core/options.js";
import type { NamedInputs } from "./accumulator.js";
import { computeBatch, type SeriesInput, type SeriesResult } from "./batch.js";
import { type ExponentialStatistic, ExponentialWindow } from "./exponential-window.js";
import { type BatchOptions, createConflictError, createOptionSchemas } from "./options.js";
import { durationSchema, type OptionSchemas } from "./options.js";
import { computeDecayFraction } from "./steps/exponential.js";
import { PairStream, SeriesStream, type Value } from "./stream.js";
import type { Time } from "./timestamp-validator.js";

/** Give exactly one of `span`, `alpha`, `halflife` and `halflifeDuration`. */
export type DecayOptions = RequireOne<DecayFields, "span" | "alpha" | "halflife" | "halflifeDuration">;

export interface DecayFields {
  /** Sets alpha to 2 / (span + 1). */
  span?: number;
  /** The weight of the newest value, above 0 and at most 1. */
  alpha?: number;
  /** The number of values over which a weight halves. */
  halflife?: number;
  /** The time over which a weight halves, in the unit of the times. */
  halflifeDuration?: Time;
  /**
   * The initial state: the `"first"` value (the default), the `"mean"` of the first `span` values as in TA-Lib, or
   * `"normalized"` weights, as in pandas with `adjust=True`.
   */
  seed?: "first" | "mean" | "normalized";
  /** Whether to `"skip"` a value that is not finite (the default), or let old weights `"decay"` across it. */
  gaps?: "skip" | "decay";
  /** The number of values before the first result. Default 1. */
  minPeriods?: number;
}

export type DecayVarianceOptions = DecayOptions & {
  /** 1 (the default) corrects for bias, as pandas does; 0 does not. */
  ddof?: 0 | 1;
};

function createDecaySchemas(hasDdof: boolean): OptionSchemas {
  return createOptionSchemas({
    span: v.optional(numberSchema("a number of at least 1", (span) => span >= 1)),
    alpha: v.optional(fractionSchema),
    halflife: v.optional(positiveSchema),
    halflifeDuration: durationSchema(),
    seed: v.optional(v.picklist(["first", "mean", "normalized"])),
    gaps: v.optional(v.picklist(["skip", "decay"])),
    minPeriods: v.optional(integerSchema(1)),
    ...(hasDdof && { ddof: v.optional(v.picklist([0, 1])) }),
  });
}

const averageSchemas = /* @__PURE__ */ createDecaySchemas(false);
const decayVarianceSchemas = /* @__PURE__ */ createDecaySchemas(true);

function createExponentialWindow(
  statistic: ExponentialStatistic,
  form: keyof OptionSchemas,
  options: unknown,
  callerName: string,
) {
  const schemas = statistic === "mean" ? averageSchemas : decayVarianceSchemas;
  const parsed: DecayFields & Pick<DecayVarianceOptions, "ddof"> = parseOptions(schemas[form], options, callerName);
  const { span = 0, halflife = 0, seed, gaps, minPeriods = 1, ddof = 1 } = parsed;
  const halflifeDuration = Number(parsed.halflifeDuration ?? 0);
  let { alpha = 0 } = parsed;
  if (Math.sign(span) + Math.sign(alpha) + Math.sign(halflife) + Math.sign(halflifeDuration) !== 1) {
    const reason = "give exactly one of `span`, `alpha`, `halflife` and `halflifeDuration`";
    throw createConflictError(callerName, "span", reason);
  }
  if (seed === "mean" && (span === 0 || !Number.isInteger(span))) {
    const reason = '`seed` "mean" averages the first `span` values, so it needs a `span` that is an integer';
    throw createConflictError(callerName, "seed", reason);
  }
  if (halflifeDuration > 0 && gaps === "skip") {
    const reason = '`gaps` cannot be "skip" with `halflifeDuration`, since time passes during a gap';
    throw createConflictError(callerName, "gaps", reason);
  }
  if (span > 0) alpha = 2 / (span + 1);
  if (halflife > 0) alpha = computeDecayFraction(1 / halflife);
  const seedCount = seed === "mean" ? span : 1;
  const gapDecay = gaps === "decay" ? 1 - alpha : 1;
  const normalized = Number(seed === "normalized");
  const minCount = Math.max(minPeriods, seedCount);
  return new ExponentialWindow(statistic, [alpha, halflifeDuration, seedCount, normalized, gapDecay, minCount, ddof]);
}

function computeExponential<Input>(
  statistic: ExponentialStatistic,
  inputs: NamedInputs<SeriesInput>,
  options: BatchOptions,
  callerName: string,
) {
  return computeBatch<Input>(() => createExponentialWindow(statistic, "batch", options, callerName), inputs, options);
}

/**
 * Computes the exponential moving average of `x`. By default it starts from the first value.
 * @returns One result per value, in the shape of the first input. A non-finite value repeats the last result.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function ema<X extends SeriesInput>(x: X, options: DecayOptions & BatchOptions): SeriesResult<X> {
  return computeExponential<X>("mean", ["x", x], options, "ema");
}

/**
 * Computes the exponentially weighted variance of `x`.
 * @returns One result per value, in the shape of the first input. A non-finite value repeats the last result.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function ewVar<X extends SeriesInput>(x: X, options: DecayVarianceOptions & BatchOptions): SeriesResult<X> {
  return computeExponential<X>("variance", ["x", x], options, "ewVar");
}

/**
 * Computes the exponentially weighted standard deviation of `x`.
 * @returns One result per value, in the shape of the first input. A non-finite value repeats the last result.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function ewStd<X extends SeriesInput>(x: X, options: DecayVarianceOptions & BatchOptions): SeriesResult<X> {
  return computeExponential<X>("std", ["x", x], options, "ewStd");
}

/**
 * Computes the exponentially weighted covariance of `y` and `x`.
 * @returns One result per value, in the shape of the first input. A non-finite value repeats the last result.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function ewCov<Y extends SeriesInput>(
  y: Y,
  x: SeriesInput,
  options: DecayVarianceOptions & BatchOptions,
): SeriesResult<Y> {
  return computeExponential<Y>("covariance", ["y", y, "x", x], options, "ewCov");
}

/** `ema` as a stream. */
export class Ema extends SeriesStream {
  static override readonly kind = "Ema";
  constructor(options: DecayOptions) {
    super(createExponentialWindow("mean", "stream", options, new.target.kind), options);
  }

  override push(value: Value, time?: Time): number {
    const window = this.accumulator as ExponentialWindow;
    // The unary plus keeps the result unboxed.
    return typeof value === "number" && !window.isTimed ? window.pushValue(value) : +super.push(value, time);
  }
}

/** `ewVar` as a stream. */
export class EwVar extends SeriesStream {
  static override readonly kind = "EwVar";
  constructor(options: DecayVarianceOptions) {
    super(createExponentialWindow("variance", "stream", options, new.target.kind), options);
  }
}

/** `ewStd` as a stream. */
export class EwStd extends SeriesStream {
  static override readonly kind = "EwStd";
  constructor(options: DecayVarianceOptions) {
    super(createExponentialWindow("std", "stream", options, new.target.kind), options);
  }
}

/** `ewCov` as a stream. */
export class EwCov extends PairStream {
  static override readonly kind = "EwCov";
  constructor(options: DecayVarianceOptions) {
    super(createExponentialWindow("covariance", "stream", options, new.target.kind), options);
  }
}
