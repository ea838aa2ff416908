// Window statistics: the batch calls and their streams.
import type { NamedInputs } from "./accumulator.js";
import { computeBatch, type SeriesInput, type SeriesResult } from "./batch.js";
import * as descriptors from "./descriptors.js";
import { createWindow, type Descriptor } from "./descriptors.js";
import type { BatchOptions, QuantileOptions, VarianceOptions, WindowOptions } from "./options.js";
import type { MeanWindow } from "./rolling-window.js";
import { PairStream, SeriesStream, type Value } from "./stream.js";
import type { Time } from "./timestamp-validator.js";

function computeWindows<Input>(
  descriptor: Descriptor,
  inputs: NamedInputs<SeriesInput>,
  options: BatchOptions,
  callerName: string,
) {
  return computeBatch<Input>(() => createWindow(descriptor, "batch", options, callerName), inputs, options);
}

/**
 * Computes the sum of each trailing window of `x`.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingSum<X extends SeriesInput>(x: X, options: WindowOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.SUM, ["x", x], options, "rollingSum");
}

/**
 * Computes the mean of each trailing window of `x`.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingMean<X extends SeriesInput>(x: X, options: WindowOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.MEAN, ["x", x], options, "rollingMean");
}

/**
 * Computes the variance of each trailing window of `x`, which is exactly 0 for a constant one.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingVar<X extends SeriesInput>(x: X, options: VarianceOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.VARIANCE, ["x", x], options, "rollingVar");
}

/**
 * Computes the standard deviation of each trailing window of `x`, which is exactly 0 for a constant one.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingStd<X extends SeriesInput>(x: X, options: VarianceOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.STD, ["x", x], options, "rollingStd");
}

/**
 * Computes each value's deviation from its window's mean in standard deviations, or NaN for a constant window.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingZScore<X extends SeriesInput>(x: X, options: VarianceOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.Z_SCORE, ["x", x], options, "rollingZScore");
}

/**
 * Computes the minimum of each trailing window of `x`.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingMin<X extends SeriesInput>(x: X, options: WindowOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.MIN, ["x", x], options, "rollingMin");
}

/**
 * Computes the maximum of each trailing window of `x`.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingMax<X extends SeriesInput>(x: X, options: WindowOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.MAX, ["x", x], options, "rollingMax");
}

/**
 * Computes the median of each trailing window of `x`.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingMedian<X extends SeriesInput>(x: X, options: WindowOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.MEDIAN, ["x", x], options, "rollingMedian");
}

/**
 * Computes a quantile of each trailing window of `x`.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingQuantile<X extends SeriesInput>(x: X, options: QuantileOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.QUANTILE, ["x", x], options, "rollingQuantile");
}

/**
 * Computes each value's rank in its trailing window, from 1 for the minimum; ties get their mean rank.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingRank<X extends SeriesInput>(x: X, options: WindowOptions & BatchOptions): SeriesResult<X> {
  return computeWindows<X>(descriptors.RANK, ["x", x], options, "rollingRank");
}

/**
 * Computes the covariance of `y` and `x` in each trailing window.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingCov<Y extends SeriesInput>(
  y: Y,
  x: SeriesInput,
  options: VarianceOptions & BatchOptions,
): SeriesResult<Y> {
  return computeWindows<Y>(descriptors.COVARIANCE, ["y", y, "x", x], options, "rollingCov");
}

/**
 * Computes the correlation of `y` and `x` in each trailing window, or NaN if either is constant.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingCorr<Y extends SeriesInput>(
  y: Y,
  x: SeriesInput,
  options: WindowOptions & BatchOptions,
): SeriesResult<Y> {
  return computeWindows<Y>(descriptors.CORRELATION, ["y", y, "x", x], options, "rollingCorr");
}

/**
 * Computes the slope of `y` on `x` in each trailing window, cov(y, x) / var(x), or NaN if `x` is constant.
 * @returns One result per value, in the shape of the first input. It is NaN for fewer than `minPeriods` values.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function rollingBeta<Y extends SeriesInput>(
  y: Y,
  x: SeriesInput,
  options: WindowOptions & BatchOptions,
): SeriesResult<Y> {
  return computeWindows<Y>(descriptors.BETA, ["y", y, "x", x], options, "rollingBeta");
}

/** `rollingSum` as a stream. */
export class RollingSum extends SeriesStream {
  static override readonly kind = "RollingSum";
  constructor(options: WindowOptions) {
    super(createWindow(descriptors.SUM, "stream", options, new.target.kind), options);
  }
}

/** `rollingMean` as a stream. */
export class RollingMean extends SeriesStream {
  static override readonly kind = "RollingMean";
  constructor(options: WindowOptions) {
    super(createWindow(descriptors.MEAN, "stream", options, new.target.kind), options);
  }

  override push(value: Value, time?: Time): number {
    const window = this.accumulator as MeanWindow;
    // The unary plus keeps the result unboxed.
    return typeof value === "number" && !window.isTimed ? window.pushValue(value) : +super.push(value, time);
  }
}

/** `rollingVar` as a stream. */
export class RollingVar extends SeriesStream {
  static override readonly kind = "RollingVar";
  constructor(options: VarianceOptions) {
    super(createWindow(descriptors.VARIANCE, "stream", options, new.target.kind), options);
  }
}

/** `rollingStd` as a stream. */
export class RollingStd extends SeriesStream {
  static override readonly kind = "RollingStd";
  constructor(options: VarianceOptions) {
    super(createWindow(descriptors.STD, "stream", options, new.target.kind), options);
  }
}

/** `rollingZScore` as a stream. */
export class RollingZScore extends SeriesStream {
  static override readonly kind = "RollingZScore";
  constructor(options: VarianceOptions) {
    super(createWindow(descriptors.Z_SCORE, "stream", options, new.target.kind), options);
  }
}

/** `rollingMin` as a stream. */
export class RollingMin extends SeriesStream {
  static override readonly kind = "RollingMin";
  constructor(options: WindowOptions) {
    super(createWindow(descriptors.MIN, "stream", options, new.target.kind), options);
  }
}

/** `rollingMax` as a stream. */
export class RollingMax extends SeriesStream {
  static override readonly kind = "RollingMax";
  constructor(options: WindowOptions) {
    super(createWindow(descriptors.MAX, "stream", options, new.target.kind), options);
  }
}

/** `rollingMedian` as a stream. */
export class RollingMedian extends SeriesStream {
  static override readonly kind = "RollingMedian";
  constructor(options: WindowOptions) {
    super(createWindow(descriptors.MEDIAN, "stream", options, new.target.kind), options);
  }
}

/** `rollingQuantile` as a stream. */
export class RollingQuantile extends SeriesStream {
  static override readonly kind = "RollingQuantile";
  constructor(options: QuantileOptions) {
    super(createWindow(descriptors.QUANTILE, "stream", options, new.target.kind), options);
  }
}

/** `rollingRank` as a stream. */
export class RollingRank extends SeriesStream {
  static override readonly kind = "RollingRank";
  constructor(options: WindowOptions) {
    super(createWindow(descriptors.RANK, "stream", options, new.target.kind), options);
  }
}

/** `rollingCov` as a stream. */
export class RollingCov extends PairStream {
  static override readonly kind = "RollingCov";
  constructor(options: VarianceOptions) {
    super(createWindow(descriptors.COVARIANCE, "stream", options, new.target.kind), options);
  }
}

/** `rollingCorr` as a stream. */
export class RollingCorr extends PairStream {
  static override readonly kind = "RollingCorr";
  constructor(options: WindowOptions) {
    super(createWindow(descriptors.CORRELATION, "stream", options, new.target.kind), options);
  }
}

/** `rollingBeta` as a stream. */
export class RollingBeta extends PairStream {
  static override readonly kind = "RollingBeta";
  constructor(options: WindowOptions) {
    super(createWindow(descriptors.BETA, "stream", options, new.target.kind), options);
  }
}
