// Rolling and exponentially weighted regression. The batch calls push their rows through the streams.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import {
  fractionSchema,
  integerSchema,
  numberSchema,
  parseOptions,
  positiveSchema,
  type RequireOne,
} from "../core/options.js";
import type { Column } from "../data/column.js";
import type { MatrixInput } from "../data/matrix.js";
import { computeDecayFraction } from "../rolling/steps/exponential.js";
import { type RegressionOptions, regressionSchema } from "./options.js";
import { type MovingFits, RegressionStream } from "./stream.js";
import { createExponentialWindow, createRollingWindow } from "./window-state.js";

export interface RollingLstsqOptions extends RegressionOptions {
  /** The number of rows in each fit, including the current row. */
  window: number;
  /** The minimum number of complete rows in the window. Default `window`. */
  minPeriods?: number;
}

/** Give exactly one of `span`, `alpha` and `halflife`. The newest row has weight 1. */
export type EwLstsqOptions = RequireOne<EwLstsqFields, "span" | "alpha" | "halflife">;

export interface EwLstsqFields extends RegressionOptions {
  /** Sets alpha to 2 / (span + 1). */
  span?: number;
  /** Each row multiplies the older weights by 1 - alpha. */
  alpha?: number;
  /** The number of rows over which a weight halves. */
  halflife?: number;
  /**
   * `"skip"` (the default) ignores a row with a missing value. With `"decay"`, older weights also decay at that row.
   */
  gaps?: "skip" | "decay";
  /** The minimum number of complete rows. Default: the number of coefficients, including the intercept. */
  minPeriods?: number;
}

/** The stream form of `rollingLstsq`, with bit-identical results. */
export class RollingLstsq extends RegressionStream {
  static override readonly kind = "RollingLstsq";

  /** @throws {QuantwasmError} `MISSING_OPTION`, `INVALID_OPTION` or `UNKNOWN_OPTION`. */
  constructor(options: RollingLstsqOptions) {
    const schema = regressionSchema({ window: integerSchema(1), minPeriods: v.optional(integerSchema(1)) });
    const resolved = parseOptions(schema, options, "A rolling regression");
    const { window, minPeriods = window } = resolved;
    if (minPeriods > window) {
      const message = `\`minPeriods\` is ${minPeriods}, but must be at most \`window\`, which is ${window}.`;
      throw new QuantwasmError("INVALID_OPTION", message, { option: "minPeriods", limit: window, actual: minPeriods });
    }
    super({ ...resolved, minPeriods }, createRollingWindow(window));
  }
}

/** The stream form of `ewLstsq`, with bit-identical results. */
export class EwLstsq extends RegressionStream {
  static override readonly kind = "EwLstsq";

  /** @throws {QuantwasmError} `MISSING_OPTION`, `INVALID_OPTION` or `UNKNOWN_OPTION`. */
  constructor(options: EwLstsqOptions) {
    const schema = regressionSchema({
      span: v.optional(numberSchema("a number of at least 1", (span) => span >= 1)),
      alpha: v.optional(fractionSchema),
      halflife: v.optional(positiveSchema),
      gaps: v.optional(v.picklist(["skip", "decay"]), "skip"),
      minPeriods: v.optional(integerSchema(1)),
    });
    const resolved = parseOptions(schema, options, "An exponentially weighted regression");
    const { span, alpha, halflife, gaps } = resolved;
    const count = [span, alpha, halflife].filter(Boolean).length;
    const message = "Give exactly one of `span`, `alpha` and `halflife`.";
    if (count !== 1) throw new QuantwasmError(count ? "INVALID_OPTION" : "MISSING_OPTION", message, { option: "span" });
    const decay = 1 - (alpha ?? (span ? 2 / (span + 1) : computeDecayFraction(1 / halflife!)));
    super(resolved, createExponentialWindow(decay, gaps === "decay"));
  }
}

/**
 * Computes, at each row, the `lstsq` fit of the last `window` rows. The cost per row does not depend on `window`.
 * @param X The features, with rows in time order. A row with a non-finite value is missing.
 * @param y The target, with one value for each row.
 * @param options `window` in rows, `minPeriods`, and the intercept, ridge penalty and rank tolerance.
 * @returns Series whose entry i is the fit that includes row i.
 * @throws {QuantwasmError} `MISSING_OPTION`, `INVALID_OPTION`, `LENGTH_MISMATCH` or `LIMIT_EXCEEDED`.
 */
export function rollingLstsq(X: MatrixInput, y: Column, options: RollingLstsqOptions): MovingFits {
  return new RollingLstsq(options).pushAll(X, y);
}

/**
 * Computes, at each row, the `lstsq` fit of all rows so far, with exponentially decaying weights.
 * @param X The features, with rows in time order. A row with a non-finite value is missing.
 * @param y The target, with one value for each row.
 * @param options One of `span`, `alpha` and `halflife`, in rows; `gaps`, `minPeriods` and the options of a regression.
 * @returns Series whose entry i is the fit that includes row i.
 * @throws {QuantwasmError} `MISSING_OPTION`, `INVALID_OPTION`, `LENGTH_MISMATCH` or `LIMIT_EXCEEDED`.
 */
export function ewLstsq(X: MatrixInput, y: Column, options: EwLstsqOptions): MovingFits {
  return new EwLstsq(options).pushAll(X, y);
}
