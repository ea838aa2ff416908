import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { integerSchema, positiveSchema } from "../../core/options.js";
import { type Column, isColumn } from "../../data/column.js";
import type { ExternalSeries } from "../../data/external.js";
import { formatInterval, parseInterval } from "../../data/interval.js";
import { compileFeatures } from "../../features/compiler.js";
import { externalSchema } from "../../features/compute.js";
import { type EnsembleOptions, type PipelineOptions, rejectUnusedOption } from "../../training/options.js";
import type { NamedValues } from "../../data/table.js";

/** A number of bars, or a length such as "4h". */
export type Duration = number | string;

export interface ReturnsModelOptions extends EnsembleOptions {
  /** What is forecast: the return net of the market (the default), or the plain return. */
  target?: "net" | "raw";
  /** The length of the forecast return. Default 15 bars. */
  horizon?: Duration;
  /** The number of closes from a forecast to the start of its return. With 0 it starts at the bar's own close. Default 1. */
  delay?: number;
  /** Your own features, as expression text by name. They are added to the preset's. */
  features?: NamedValues<string>;
  /** With false, the model has only your `features`. Default true. */
  defaultFeatures?: boolean;
  /** Series that are not part of the bars, by the field name that `features` use. */
  external?: NamedValues<ExternalSeries>;
  /** The fields that the default features may read, besides the close. Default: all that the bars have. */
  fields?: readonly string[];
  /** The longest feature window, in bars. Default: 48 horizons and at least 250, or less for a short history. */
  window?: number;
  /** The number of bars over which the label's beta is measured. Default: `window`, or 3,750 in the published preset. */
  betaWindow?: number;
  /** Forecasts log returns instead of simple ones. */
  logReturns?: boolean;
  /** Each asset's weight in the market, in training and in the score. Default: the source's weights, or else 1. */
  weights?: NamedValues<number>;
  /** Assets that are trained on and forecast, but neither scored nor counted in the market. */
  extraAssets?: readonly string[];
  /** The number of networks and of tree models in each family of the published preset, instead of 7 and 8, 1 and 3. */
  modelsPerKind?: number;
  /** The number of equal folds over the last half of the bars. Default 4. */
  folds?: number;
  /** The time at which each fold starts, in milliseconds, instead of `folds`. */
  boundaries?: Column;
  /** Starts a new fold after each period of this length, instead of `folds`, as a bot that retrains would. */
  refitEvery?: Duration;
  /** Fits each fold and the final model on only this much of the latest history. Default: all of it. */
  trainWindow?: Duration;
  /** The age at which a training row has half the weight of the latest. Default: all rows have the same weight. */
  recencyHalflife?: Duration;
}

export type ResolvedReturnsOptions = PipelineOptions<typeof createReturnsOptionEntries>;

export const MAX_HORIZON = 100_000;
export const MAX_DELAY = 1000;
export const MAX_FOLDS = 1000;
export const MIN_WINDOW = 16;
export const MAX_WINDOW = 1_000_000;

export function durationSchema(maxBars = Number.MAX_SAFE_INTEGER) {
  const length = v.custom<string>((value) => typeof value === "string" && parseInterval(value) > 0);
  const limit = maxBars < Number.MAX_SAFE_INTEGER ? ` up to ${maxBars}` : "";
  return v.union(
    [integerSchema(1, maxBars), length],
    `a positive integer number of bars${limit}, or a length such as "4h"`,
  );
}

function recordSchema<Value>(valueSchema: v.GenericSchema<Value>, requirement: string) {
  // v.record would drop a key such as "constructor".
  const isValid = (value: unknown) =>
    typeof value === "object" &&
    value !== null &&
    !Array.isArray(value) &&
    Object.values(value).every((item) => v.is(valueSchema, item));
  return v.optional(v.custom<Record<string, Value>>(isValid, requirement));
}

export function createReturnsOptionEntries() {
  return {
    target: v.optional(v.picklist(["net", "raw"]), "net"),
    horizon: v.optional(durationSchema(MAX_HORIZON), 15),
    delay: v.optional(integerSchema(0, MAX_DELAY), 1),
    features: recordSchema(v.string(), 'a record of expression text by name, such as { rsi: "rsi(close, 14)" }'),
    defaultFeatures: v.optional(v.boolean(), true),
    external: externalSchema(),
    fields: v.optional(v.array(v.string())),
    window: v.optional(integerSchema(MIN_WINDOW, MAX_WINDOW)),
    betaWindow: v.optional(integerSchema(2, MAX_WINDOW)),
    logReturns: v.optional(v.boolean(), false),
    weights: recordSchema(positiveSchema, "a record with a positive number for each asset"),
    extraAssets: v.optional(v.array(v.string()), []),
    modelsPerKind: v.optional(integerSchema(1, 100)),
    folds: v.optional(integerSchema(1, MAX_FOLDS)),
    boundaries: v.optional(v.custom<Column>((value) => isColumn(value) && value.length > 0, "a list of times")),
    refitEvery: v.optional(durationSchema()),
    trainWindow: v.optional(durationSchema()),
    recencyHalflife: v.optional(durationSchema()),
  };
}

export function validateReturnsOptions(options: ResolvedReturnsOptions): void {
  const { preset, models, trees, features = {}, defaultFeatures, boundaries, refitEvery } = options;
  const hasReplicas = models.includes("network") || (models.includes("trees") && !trees);
  rejectUnusedOption(
    options,
    "modelsPerKind",
    preset === "published" && hasReplicas,
    '`preset: "published"` and either networks or early-stopped trees',
  );
  rejectUnusedOption(
    options,
    "fields",
    preset === "default" && defaultFeatures,
    "the default features of the default `preset`",
  );
  if (refitEvery !== undefined && (boundaries ?? options.folds) !== undefined) {
    throw new QuantwasmError(
      "INVALID_OPTION",
      "`refitEvery` sets the folds, so it cannot be used with `folds` or `boundaries`.",
      { option: "refitEvery" },
    );
  }
  if (!Object.keys(features).length) {
    if (defaultFeatures) return;
    throw new QuantwasmError(
      "MISSING_OPTION",
      "`features` must have at least one feature, since the default features are disabled.",
      { option: "features" },
    );
  }
  const { names, warmups } = compileFeatures(features);
  const feature = names[warmups.indexOf(Infinity)] ?? names.find((name) => name.startsWith("$"));
  if (feature === undefined) return;
  const reason = feature.startsWith("$")
    ? "has a name that starts with $, which is reserved"
    : "depends on where the data starts, so it would differ live. Take its change over a window, such as diff(obv(), 20)";
  throw new QuantwasmError("INVALID_EXPRESSION", `The feature "${feature}" ${reason}.`, { feature });
}

/**
 * Converts the `duration` of `option` to a number of bars of length `interval`.
 * @throws {QuantwasmError} `INVALID_OPTION` if it is not a whole number of bars.
 */
export function toBarCount(duration: Duration, interval: number, option: string): number {
  const barCount = typeof duration === "number" ? duration : parseInterval(duration) / interval;
  if (Number.isInteger(barCount) && barCount >= 1 && barCount <= MAX_HORIZON) return barCount;
  const message = `\`${option}\` must be from 1 to ${MAX_HORIZON} whole bars of ${formatInterval(interval)}, not "${duration}".`;
  throw new QuantwasmError("INVALID_OPTION", message, { option, interval });
}
