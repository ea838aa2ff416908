import * as v from "valibot";
import { type Abortable, trainInBackground } from "../background/client.js";
import { type Column } from "../data/column.js";
import { formatValue } from "../core/format.js";
import type { Row } from "../data/model-input.js";
import { parseOptions } from "../core/options.js";
import { defineMigration, deserialize, serialize, type Serialized } from "../core/serialization.js";
import { QuantwasmError } from "../core/errors.js";
import { computeContributions } from "./contributions.js";
import { type BoosterInput, type BoosterRow, findInputKeys, toFeatureMatrix } from "./feature-names.js";
import type { Forest, Link } from "./forest.js";
import { parseLightGBM } from "./formats/from-lightgbm.js";
import { parseXGBoost } from "./formats/from-xgboost.js";
import type { ImportOptions } from "./formats/import.js";
import { toLightGBM } from "./formats/to-lightgbm.js";
import { computeImportance, type ImportanceKind } from "./importance.js";
import { predictForest, predictForestRow, getPredictionWidth } from "./predict.js";
import { deserializeForest, type SerializedForest, serializeForest } from "./serialization.js";
import { encodeRow } from "./text-categories.js";
import {
  type BoosterOptions,
  type GradientFunction,
  type ObjectiveName,
  trainForest,
  type TrainingHistory,
} from "./training/index.js";

/** Version 2 adds the optional `textCategories`. */
const FORMAT = /* @__PURE__ */ (() => ({
  kind: "booster",
  migrations: [defineMigration(v.looseObject({}), (body) => body)],
}))();

/** The Shapley values of a batch. Each array has the layout of `predict`: row-major, rows × outputs. */
export interface NamedContributions {
  /** Each feature's contribution to the raw score. */
  features: Record<string, Float64Array>;
  /** The model's mean raw score. With the contributions, it sums to the raw prediction. */
  base: Float64Array;
}

/** What `predictRow` returns for a model that is trained with `objective` and `quantiles`. */
export type BoosterOutput<Objective, Levels> = Objective extends "multiclass"
  ? Float64Array
  : Objective extends "quantile"
    ? Levels extends readonly [number]
      ? number
      : Levels extends readonly [number, number, ...number[]]
        ? Float64Array
        : number | Float64Array
    : number;

export interface PredictOptions {
  /** Return the raw score, before the link: log-odds instead of a probability. Default false. */
  raw?: boolean;
}

/**
 * Gradient-boosted trees. Named columns are matched to the features by name, and other inputs by position.
 *
 * @typeParam Output What `predictRow` returns: a number for one output, and an array for several. `train` infers it.
 * For a loaded model, state it as in `Booster.fromJSON<number>(saved)`.
 */
export class Booster<Output extends number | Float64Array = number | Float64Array> {
  constructor(
    /** The trees. They must not be modified. */
    readonly forest: Forest,
    /** The validation metrics of each round. Undefined for a loaded or imported model. */
    readonly history?: TrainingHistory,
  ) {}

  /**
   * Trains a model.
   *
   * @param X The features, one row per example. NaN and null are missing values. A column of text is categorical.
   * @param y One finite label per row of `X`.
   * @param options The objective, tree size, regularization, sampling and validation options.
   * @returns The model, with its `history`.
   * @throws `UNKNOWN_OPTION`, `INVALID_OPTION`, `MISSING_COLUMN`, `LENGTH_MISMATCH`, `INVALID_VALUE` (a label, weight
   * or category code), `INSUFFICIENT_DATA`, `OUT_OF_MEMORY`, or `NUMERICAL_FAILURE` on overflow.
   */
  static train<
    Objective extends ObjectiveName | GradientFunction = "squared",
    const Levels extends BoosterOptions["quantiles"] = [0.5],
  >(
    X: BoosterInput,
    y: Column,
    options?: BoosterOptions & { objective?: Objective | GradientFunction; quantiles?: Levels },
  ): Booster<BoosterOutput<Objective, Levels>> {
    const { forest, history } = trainForest(X, y, options);
    return new Booster(forest, history);
  }

  /**
   * Runs `train` on another thread, with the same result.
   *
   * @param X The features, which are copied to the thread.
   * @param y One finite label per row of `X`.
   * @param options Those of `train`, and an abort `signal`. `objective` cannot be a function.
   * @returns The model, with its `history`.
   * @throws The errors of `train`, `UNSUPPORTED_RUNTIME` where there are no threads, or the signal's reason.
   */
  static async trainAsync<
    Objective extends ObjectiveName | GradientFunction = "squared",
    const Levels extends BoosterOptions["quantiles"] = [0.5],
  >(
    X: BoosterInput,
    y: Column,
    options?: Abortable<BoosterOptions> & { objective?: Objective | GradientFunction; quantiles?: Levels },
  ): Promise<Booster<BoosterOutput<Objective, Levels>>> {
    const { saved, details } = await trainInBackground<TrainingHistory>("Booster", [X, y], options);
    return new Booster(Booster.fromJSON(saved).forest, details);
  }

  /**
   * Loads a saved model.
   *
   * @param saved The result of `toJSON`, parsed or as text.
   * @returns The model, without a `history`.
   * @throws `CORRUPT_DATA`, `UNSUPPORTED_VERSION`, or `UNSUPPORTED_FORMAT` for another kind of file.
   */
  static fromJSON<Output extends number | Float64Array = number | Float64Array>(saved: unknown): Booster<Output> {
    return new Booster(deserializeForest(deserialize(saved, FORMAT, v.object({ forest: v.unknown() })).forest));
  }

  /**
   * Imports a LightGBM model.
   *
   * @param text The text that LightGBM's `save_model` or `model_to_string` writes.
   * @param options `categoryCodes`, for a model that was trained on numeric pandas categories.
   * @returns A model with the same predictions.
   * @throws `UNSUPPORTED_FORMAT`, `CORRUPT_DATA`, or `MISSING_OPTION` if `categoryCodes` is needed.
   */
  static fromLightGBM<Output extends number | Float64Array = number | Float64Array>(
    text: string,
    options?: ImportOptions,
  ): Booster<Output> {
    return new Booster(parseLightGBM(text, options));
  }

  /**
   * Imports an XGBoost model.
   *
   * @param json The JSON that XGBoost's `save_model` writes, as text or parsed.
   * @param options `categoryCodes`, for a model that was trained on numeric pandas categories.
   * @returns A model with the same predictions, to single precision.
   * @throws `UNSUPPORTED_FORMAT`, `CORRUPT_DATA`, or `MISSING_OPTION` if `categoryCodes` is needed.
   */
  static fromXGBoost<Output extends number | Float64Array = number | Float64Array>(
    json: string | object,
    options?: ImportOptions,
  ): Booster<Output> {
    return new Booster(parseXGBoost(json, options));
  }

  /** The number of features. */
  get features(): number {
    return this.forest.features;
  }

  /** The features' names, if the model was trained on named columns. */
  get names(): readonly string[] | undefined {
    return this.forest.names;
  }

  /** The categories of each text feature, in the order of their codes, by feature name or else by index. */
  get categories(): Record<string, string[]> {
    const entries = [...(this.forest.textCategories ?? [])];
    return Object.fromEntries(entries.map(([index, codes]) => [this.names?.[index] ?? index, [...codes.keys()]]));
  }

  /** The number of predicted values per row: 1, or the number of classes or quantiles. */
  get outputs(): number {
    return getPredictionWidth(this.forest);
  }

  /**
   * Predicts a batch of rows.
   *
   * @param X The features. NaN and null are missing values.
   * @param options `raw`, to omit the link.
   * @returns Row-major predictions, rows × `outputs`.
   * @throws `MISSING_COLUMN`, `AMBIGUOUS_COLUMN`, `LENGTH_MISMATCH`, `INVALID_VALUE` or `LIMIT_EXCEEDED`.
   */
  predict(X: BoosterInput, options?: PredictOptions): Float64Array {
    return predictForest(this.forest, toFeatureMatrix(X, "X", this.forest), getLink(this.forest, options, "predict"));
  }

  /**
   * Predicts one row, bit-identically to `predict`.
   *
   * @param row An array in feature order, or a record by feature name.
   * @param options `raw`, to omit the link.
   * @returns A number, or an array if there are several `outputs`.
   * @throws `MISSING_COLUMN`, `AMBIGUOUS_COLUMN`, `LENGTH_MISMATCH` or `INVALID_VALUE`.
   */
  predictRow(row: BoosterRow, options?: PredictOptions): Output {
    const link = getLink(this.forest, options, "predictRow");
    const { textCategories } = this.forest;
    const keys = findInputKeys(row, this.names);
    const encoded = textCategories ? encodeRow(row, textCategories, keys) : row;
    return predictForestRow(this.forest, encoded as Row, link, keys) as Output;
  }

  /**
   * Computes Shapley values by path-dependent TreeSHAP.
   *
   * @param X The features, as for `predict`.
   * @returns Row-major rows × outputs × (`features` + 1), in units of the raw score. The last value of each group is
   * the model's mean score, and the group sums to the raw prediction.
   * @throws The errors of `predict`, or `LIMIT_EXCEEDED` if a path splits on more than 256 features.
   */
  contributions(X: BoosterInput): Float64Array {
    return computeContributions(this.forest, toFeatureMatrix(X, "X", this.forest));
  }

  /**
   * Computes `contributions` as a column for each feature.
   *
   * @param X The features, as for `predict`.
   * @returns The columns by feature name, or by index if the model has no `names`, and the mean score.
   * @throws The errors of `contributions`.
   */
  getContributionsByName(X: BoosterInput): NamedContributions {
    const values = this.contributions(X);
    const width = this.features + 1;
    const copyColumn = (index: number) =>
      new Float64Array(values.length / width).map((_, i) => values[i * width + index]);
    const entries = Array.from({ length: this.features }, (_, index) => [
      this.names?.[index] ?? index,
      copyColumn(index),
    ]);
    return { features: Object.fromEntries(entries), base: copyColumn(this.features) };
  }

  /**
   * Computes `importance` as a record.
   *
   * @param kind As for `importance`.
   * @returns The values by feature name, the largest first, or by index if the model has no `names`.
   * @throws `INVALID_ARGUMENT` for an unknown `kind`.
   */
  getImportanceByName(kind?: ImportanceKind): Record<string, number> {
    const entries = Array.from(this.importance(kind), (value, index) => [this.names?.[index] ?? index, value] as const);
    return Object.fromEntries(entries.sort((a, b) => b[1] - a[1]));
  }

  /**
   * Computes feature importance.
   *
   * @param kind "gain" (the default) sums the gain of each feature's splits, and "count" counts them.
   * @returns One value per feature.
   * @throws `INVALID_ARGUMENT` for another `kind`.
   */
  importance(kind: ImportanceKind = "gain"): Float64Array {
    if (kind === "gain" || kind === "count") return computeImportance(this.forest, kind);
    const message = `importance takes "gain" or "count", not ${formatValue(kind)}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "kind" });
  }

  /** Returns plain JSON with everything that a prediction needs. `JSON.stringify` calls it. */
  toJSON(): Serialized<{ forest: SerializedForest }> {
    return serialize(FORMAT, { forest: serializeForest(this.forest) });
  }

  /**
   * Exports the model.
   *
   * @returns Text for LightGBM's `Booster(model_str=...)`, which gives the same predictions.
   * @throws `UNSUPPORTED_FORMAT` if LightGBM cannot represent the model.
   */
  toLightGBM(): string {
    return toLightGBM(this.forest);
  }
}

const predictSchema = /* @__PURE__ */ (() => v.strictObject({ raw: v.optional(v.boolean()) }))();

function getLink(forest: Forest, options: PredictOptions | undefined, callerName: string): Link {
  return options !== undefined && parseOptions(predictSchema, options, callerName).raw ? "identity" : forest.link;
}
