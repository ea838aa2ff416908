// Validates the caller's `members` options before any data is read, whether or not the ensemble has that kind.
import { type BoosterOptions, parseBoosterOptions } from "../boosting/training/options.js";
import { addErrorContext, QuantwasmError } from "../core/errors.js";
import { parseOptions } from "../core/options.js";
import { type RegressionOptions, regressionSchema } from "../linalg/options.js";
import { type NetworkOptions, parseNetworkOptions } from "../neural/options.js";
import type { EstimatorKind } from "./estimator.js";

/** Options that refer to rows or to the run, which the pipeline supplies. */
const RESERVED_OPTIONS = ["weights", "validation", "from", "threads", "onProgress"] as const;
/** Stands in for the validation rows that a pipeline may supply. */
const VALIDATION_PLACEHOLDER = { X: [[0]], y: [0] };

/** The options of `Booster.train`, `Network.train` and `lstsq` that a caller may set for each kind of member. */
export interface MemberOptions {
  readonly trees?: Omit<BoosterOptions, (typeof RESERVED_OPTIONS)[number]>;
  readonly network?: Omit<NetworkOptions, (typeof RESERVED_OPTIONS)[number]>;
  readonly linear?: RegressionOptions;
}

export function validateEstimatorOptions(kind: EstimatorKind, options?: Readonly<Record<string, unknown>>): void {
  if (!options) return;
  const createError = (key: string, reason: string) =>
    new QuantwasmError("INVALID_OPTION", `\`members.${kind}.${key}\` ${reason}.`, { option: `members.${kind}.${key}` });
  const reservedKey = RESERVED_OPTIONS.find((key) => options[key] !== undefined);
  if (reservedKey) throw createError(reservedKey, "cannot be set, because the pipeline supplies it");
  if (Array.isArray(options.quantiles) && options.quantiles.length > 1) {
    throw createError("quantiles", "must have one level, because a member gives one forecast for each row");
  }
  if (options.objective === "multiclass")
    throw createError("objective", "must give one forecast for each row, unlike multiclass");
  try {
    if (kind === "trees") parseBoosterOptions({ ...options, validation: VALIDATION_PLACEHOLDER });
    else if (kind === "network") parseNetworkOptions({ ...options, validation: VALIDATION_PLACEHOLDER });
    else parseOptions(regressionSchema({}), options, "lstsq");
  } catch (error) {
    throw addErrorContext(`In \`members.${kind}\`:`, error);
  }
}
