import * as v from "valibot";
import { type Column, isColumn } from "../../data/column.js";
import type { NamedValues } from "../../data/table.js";
import { QuantwasmError } from "../../core/errors.js";
import {
  fractionSchema,
  functionSchema,
  integerSchema,
  nonNegativeSchema,
  numberSchema,
  parseOptions,
  positiveSchema,
  seedSchema,
  threadCountSchema,
} from "../../core/options.js";
import type { BoosterInput } from "../feature-names.js";
import type { Forest } from "../forest.js";

const OBJECTIVES = ["squared", "absolute", "huber", "quantile", "logistic", "multiclass"] as const;
const METRICS = ["rmse", "rmspe", "mae", "pinball", "logLoss", "auc", "correlation"] as const;
export type ObjectiveName = (typeof OBJECTIVES)[number];
export type MetricName = (typeof METRICS)[number];

/**
 * The first and second derivatives of a loss with respect to each row's score. Hessians must not be negative, and are
 * 1 if left out. Row weights are applied afterwards.
 */
export type GradientFunction = (scores: Float64Array, labels: Float64Array) => { gradient: Column; hessian?: Column };

/** Rows that are scored after every round and never trained on. */
export interface ValidationSet {
  X: BoosterInput;
  y: Column;
  weights?: Column;
}

export interface TrainingProgress {
  /** The rounds done so far, from 1. */
  round: number;
  rounds: number;
  /** The metric on each validation set. */
  values: number[];
}

export interface TrainingHistory {
  metric: MetricName;
  /** For each validation set, the metric after each round. */
  values: number[][];
  /** The round with the best metric on the first validation set or, without a set, the last round. */
  bestRound: number;
}

/** The options that determine the bins. */
export interface BinOptions {
  /** The most bins for a feature, from 2 to 1,024, besides one for missing values. Default 255. */
  maxBins?: number;
  /** Columns, by index or name, whose values are category codes: integers from 0. Text needs no listing. */
  categorical?: readonly (number | string)[];
  /** The thread count, which does not affect the model. Default 1. */
  threads?: number;
}

/** The options of one fit on rows that are already binned. */
export interface FitOptions {
  /** The loss to minimize. Default "squared". */
  objective?: ObjectiveName | GradientFunction;
  /** For the "quantile" objective: ascending levels between 0 and 1, one output each. Default [0.5]. */
  quantiles?: readonly number[];
  /** For the "huber" objective: where the loss turns linear. Default 1.345 robust deviations of the labels. */
  huberDelta?: number;
  /** Boosting rounds; each adds one tree for each output. Default 100. */
  trees?: number;
  /** The most leaves in a tree, from 2 to 4,096. Default 31. */
  leaves?: number;
  /** Multiplies every leaf value. Default 0.1. */
  learningRate?: number;
  /** The minimum number of rows in a leaf. Default 20. */
  minLeafRows?: number;
  /**
   * The minimum sum of weighted hessians in a leaf. Default 0.001 times the mean hessian of the first round; a
   * classifier also requires `minLeafRows` times the mean hessian of the leaf's parent.
   */
  minLeafHessian?: number;
  /** The maximum number of splits from the root to a leaf. Default no limit. */
  maxDepth?: number;
  /** Split the leaf that gains most ("leaf", the default), or finish each level first ("depth"). */
  growth?: "leaf" | "depth";
  /** L1 penalty on leaf values. Default 0. */
  l1?: number;
  /** L2 penalty on leaf values. Default 0. */
  l2?: number;
  /** Each row's probability of being used in a round. Default 1. */
  rowSample?: number;
  /** The fraction of the columns that each tree can use. Default 1. */
  columnSample?: number;
  /** 1 where predictions may only rise with a feature, -1 only fall, else 0: one for each column, or by name. */
  monotone?: readonly number[] | NamedValues<number>;
  /** One non-negative weight per row. */
  weights?: Column;
  /** The starting score, before the link, for all outputs or for each. Default the best constant. */
  baseScore?: number | readonly number[];
  validation?: ValidationSet | readonly ValidationSet[];
  /** The metric of the `validation` sets. The default depends on `objective`. */
  metric?: MetricName;
  /** Stop after this many rounds with no gain on the first validation set, and keep only the rounds up to the best. */
  earlyStopping?: number;
  /** Called after every round. Returning false stops training. */
  onProgress?: (progress: TrainingProgress) => unknown;
  /** A model to continue training. It is not modified. */
  from?: { readonly forest: Forest };
  /** Seeds row and column sampling. Default 1. */
  seed?: number;
}

export interface BoosterOptions extends BinOptions, FitOptions {}

function boosterOptionsSchema() {
  const isObject = (value: unknown) => typeof value === "object" && value !== null;
  // Checked by structure, because a Booster that was cloned to another thread has no prototype.
  const isBooster = (value: unknown) => ArrayBuffer.isView((value as FitOptions["from"])?.forest?.base);
  const isListOrRecord = (value: unknown) => isObject(value) && !(value instanceof Map);
  const column = v.custom<Column>(isColumn, "an array, a typed array or an Arrow vector");
  const level = numberSchema("between 0 and 1", (value) => value > 0 && value < 1);
  const set = v.strictObject({
    X: v.custom<BoosterInput>(isObject, "a matrix"),
    y: column,
    weights: v.optional(column),
  });
  const setOrList = v.lazy((input) => (Array.isArray(input) ? v.array(set) : set));
  const objectiveList = `one of ${OBJECTIVES.join(", ")}, or a function`;
  const isObjective = (value: unknown) => typeof value === "function" || OBJECTIVES.includes(value as ObjectiveName);
  const columnKey = v.union([integerSchema(0), v.string()], "a column's index or name");
  return v.strictObject({
    maxBins: v.optional(integerSchema(2, 1024), 255),
    categorical: v.optional(v.array(columnKey, "a list of column indexes or names"), []),
    threads: v.optional(threadCountSchema, 1),
    objective: v.optional(v.custom<ObjectiveName | GradientFunction>(isObjective, objectiveList), "squared"),
    quantiles: v.optional(v.array(level, "a list of levels")),
    huberDelta: v.optional(positiveSchema),
    trees: v.optional(integerSchema(0, 1_000_000), 100),
    leaves: v.optional(integerSchema(2, 4096), 31),
    learningRate: v.optional(positiveSchema, 0.1),
    minLeafRows: v.optional(integerSchema(1), 20),
    minLeafHessian: v.optional(nonNegativeSchema),
    maxDepth: v.optional(integerSchema(1), Number.MAX_SAFE_INTEGER),
    growth: v.optional(v.picklist(["leaf", "depth"]), "leaf"),
    l1: v.optional(nonNegativeSchema, 0),
    l2: v.optional(nonNegativeSchema, 0),
    rowSample: v.optional(fractionSchema, 1),
    columnSample: v.optional(fractionSchema, 1),
    monotone: v.optional(v.custom<FitOptions["monotone"]>(isListOrRecord, "a list or a record of -1, 0 or 1")),
    weights: v.optional(column),
    baseScore: v.optional(v.union([numberSchema(), v.array(numberSchema())], "a finite number or a list of them")),
    validation: v.optional(setOrList, []),
    metric: v.optional(v.picklist(METRICS)),
    earlyStopping: v.optional(integerSchema(1)),
    onProgress: v.optional(functionSchema<(progress: TrainingProgress) => unknown>()),
    from: v.optional(v.custom<{ forest: Forest }>(isBooster, "a Booster (Booster.fromJSON opens a saved one)")),
    seed: v.optional(seedSchema, 1),
  });
}

export type ResolvedFitOptions = v.InferOutput<ReturnType<typeof boosterOptionsSchema>>;

export function parseBoosterOptions(options?: BoosterOptions): ResolvedFitOptions {
  return parseOptions(boosterOptionsSchema(), options, "Booster.train");
}

/** `problem` completes a sentence whose subject is `option`. */
export function createOptionError(option: string, problem: string): QuantwasmError {
  return new QuantwasmError("INVALID_OPTION", `Booster.train: \`${option}\` ${problem}.`, { option });
}
