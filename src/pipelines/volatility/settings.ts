import * as v from "valibot";
import { type Column, isColumn } from "../../data/column.js";
import { integerSchema } from "../../core/options.js";
import type { TableInput } from "../../data/table.js";
import { ESTIMATOR_KINDS } from "../../ensemble/estimator.js";
import { type EnsembleOptions, modelsSchema, type PipelineOptions } from "../../training/options.js";
import { bucketLengthSchema } from "./buckets/data.js";
import type { Layout } from "./buckets/grid.js";

const MODEL_NAMES = [...ESTIMATOR_KINDS, "cnn"] as const;
export type ModelName = (typeof MODEL_NAMES)[number];

export const OBJECTIVES = ["unbiased", "rmspe"] as const;
export type VolatilityObjective = (typeof OBJECTIVES)[number];

export interface VolatilityOptions extends Omit<EnsembleOptions, "models"> {
  /** The ensemble's members. "network" is the MLP. `members.network` overrides the options of both it and "cnn". */
  models?: readonly ModelName[];
  /** `stock_id`, `time_id` and `target`. Ordered buckets need none: each is labelled by the next. */
  targets?: TableInput;
  /**
   * "unbiased" forecasts have the mean of the targets. "rmspe" forecasts minimize that metric, and are 10 to 20% lower.
   * The default is "rmspe" with `targets` or the published preset, and otherwise "unbiased".
   */
  objective?: VolatilityObjective;
  /** A bucket's length, in seconds or as "10m". By default it is inferred from the data. */
  bucket?: number | string;
  /** Each `time_id` is later than every smaller one. Timestamped data is always ordered. Default false. */
  ordered?: boolean;
  /** For shuffled buckets: the `time_id`s in time order, or "recover" to infer it. Folds and neighbors then follow it. */
  order?: Column | "recover";
  /** A stock whose price rose, which determines the direction of a recovered order. */
  risingStock?: string;
  /** How many folds are scored. Default 4. */
  folds?: number;
  /** How many tree models and runs of each network the published preset's final model has, instead of 5 and 10. */
  modelsPerKind?: number;
}

/** The inputs that a model takes, and the parameters of its features. */
export interface VolatilitySettings {
  preset: "default" | "published";
  layout: Layout;
  stocks: string[];
  /** Whether the ids increase with time. */
  ordered: boolean;
  /** Whether prices were rescaled in each bucket, so that the original price is inferred from the tick size. */
  rescaled: boolean;
  /** Whether shuffled buckets were trained on in a given or recovered order, so as to forecast later ones. */
  walkForward?: boolean;
  /** Undefined in a model that was saved before this option existed, which minimizes RMSPE. */
  objective?: VolatilityObjective;
}

export function createVolatilityOptionEntries() {
  return {
    models: modelsSchema(MODEL_NAMES),
    targets: v.optional(v.custom<TableInput>(() => true)),
    objective: v.optional(v.picklist(OBJECTIVES)),
    bucket: bucketLengthSchema(),
    ordered: v.optional(v.boolean(), false),
    order: v.optional(
      v.custom<Column | "recover">(
        (value) => value === "recover" || isColumn(value),
        'a list of time ids, or "recover"',
      ),
    ),
    risingStock: v.optional(v.string()),
    folds: v.optional(integerSchema(2, 9), 4),
    modelsPerKind: v.optional(integerSchema(1, 100)),
  };
}

export type ResolvedVolatilityOptions = PipelineOptions<typeof createVolatilityOptionEntries, ModelName>;
