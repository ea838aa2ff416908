import * as v from "valibot";
import type { Column } from "../data/column.js";
import type { MatrixInput } from "../data/matrix.js";
import { belowOneSchema, fractionSchema, functionSchema, integerSchema, nonNegativeSchema } from "../core/options.js";
import { numberSchema, parseOptions, positiveSchema, seedSchema, threadCountSchema } from "../core/options.js";
import { QuantwasmError } from "../core/errors.js";
import { type Activation, ACTIVATIONS, type Layer, layersSchema, type Loss, LOSSES, MAX_WIDTH } from "./layers.js";

export const METRICS = ["rmse", "logLoss", "correlation", "rmspe", "auc"] as const;
export type NetworkMetricName = (typeof METRICS)[number];

const MAX_BATCH_SIZE = 2 ** 20;
const MAX_HIDDEN_LAYERS = 200;

export type LearningRateSchedule =
  /** Multiplies the learning rate by `factor` (0.5) after each `patience` (10) epochs without improvement. */
  | { type: "plateau"; factor?: number; patience?: number }
  /**
   * Cosine annealing from `start` (0.04) times `learningRate` up to `learningRate` over the first `warmup` (0.3) of the
   * steps, and then down to `end` (0.000004) times it.
   */
  | { type: "oneCycle"; warmup?: number; start?: number; end?: number };

export interface NetworkProgress {
  /** Starts at 1. */
  epoch: number;
  epochs: number;
  loss: number;
  /** The validation metric, when there is validation data. */
  validation: number | undefined;
  learningRate: number;
}

/** The options of `Network.train`. All except `weights`, `validation` and `onProgress` are plain JSON. */
export interface NetworkOptions {
  /** The widths of the hidden layers. Default [128, 64]. */
  hidden?: readonly number[];
  /** Default "swish". */
  activation?: Activation;
  /** Batch norm between each hidden layer and its activation. Default false. */
  batchNorm?: boolean;
  /** The fraction of each hidden layer's units that is dropped in training. Default 0. */
  dropout?: number;
  /** Any graph of layers, in place of the four options above. */
  graph?: readonly Layer[];
  /** Default "squared". With "logistic", predictions are probabilities; with "correlation", scores with no unit. */
  loss?: Loss;
  /** For the logistic loss. Default 0. */
  labelSmoothing?: number;
  /** A weight for each row. */
  weights?: Column;
  /** Default 20. */
  epochs?: number;
  /** Default: a hundredth of the rows, from 16 to 1,024. */
  batchSize?: number;
  /** Adam's learning rate. Default 0.001. */
  learningRate?: number;
  /** Default: a constant rate. */
  schedule?: LearningRateSchedule;
  /** L2 regularisation: `weightDecay` times each parameter is added to its gradient. Default 0. */
  weightDecay?: number;
  /** The maximum Euclidean norm of the whole gradient. Default: no limit. */
  clipNorm?: number;
  /** Rows scored after each epoch. The weights of the best epoch are kept. */
  validation?: { X: MatrixInput; y: Column | MatrixInput; weights?: Column };
  /** The validation metric, with all outputs pooled. Default: the one that matches the loss. */
  metric?: NetworkMetricName;
  /** Stop after this many epochs without an improvement of `metric`. */
  earlyStopping?: number;
  /** The amount by which `metric` must exceed its best value to count as an improvement. Default 0. */
  minGain?: number;
  /** Fitted on the training rows and kept in the model. Default "standard". */
  scaleInputs?: "standard" | "minMax" | "none";
  /** Standardise the labels for training, and invert that for predictions. Default true. */
  scaleLabels?: boolean;
  /** Divide `weights` by their mean. Default true. */
  scaleWeights?: boolean;
  /** The library whose initialisation, batch norm, Adam and batch sizes are reproduced. Default "quantwasm". */
  conventions?: "quantwasm" | "keras" | "pytorch";
  /** The decay of batch norm's moving statistics at each step. Default 0.9, or 0.99 with "keras". */
  batchNormMomentum?: number;
  /** Reshuffle the rows each epoch. Default true. */
  shuffle?: boolean;
  /** Default 1. */
  seed?: number;
  /** Default 1. The result does not depend on it. */
  threads?: number;
  /** Called after each epoch. Return false to stop. */
  onProgress?: (progress: NetworkProgress) => unknown;
}

function optionsSchema() {
  const dataSchema = <T>() =>
    v.custom<T>((value) => typeof value === "object" && value !== null, "an array or a table");
  const weights = v.optional(dataSchema<Column>());
  const unitIntervalSchema = numberSchema("from 0 to 1", (value) => value >= 0 && value <= 1);
  const maxLayers = v.maxLength<number[], number, string>(MAX_HIDDEN_LAYERS, `at most ${MAX_HIDDEN_LAYERS} widths`);
  const scheduleSchema = v.variant("type", [
    v.strictObject({
      type: v.literal("plateau"),
      factor: v.optional(fractionSchema, 0.5),
      patience: v.optional(integerSchema(1), 10),
    }),
    v.strictObject({
      type: v.literal("oneCycle"),
      warmup: v.optional(belowOneSchema, 0.3),
      start: v.optional(fractionSchema, 0.04),
      end: v.optional(unitIntervalSchema, 4e-6),
    }),
  ]);
  return v.strictObject({
    hidden: v.optional(v.pipe(v.array(integerSchema(1, MAX_WIDTH)), maxLayers)),
    activation: v.optional(v.picklist(ACTIVATIONS)),
    batchNorm: v.optional(v.boolean()),
    dropout: v.optional(belowOneSchema),
    graph: v.optional(layersSchema()),
    loss: v.optional(v.picklist(LOSSES)),
    labelSmoothing: v.optional(belowOneSchema),
    weights,
    epochs: v.optional(integerSchema(1, 1_000_000), 20),
    batchSize: v.optional(integerSchema(1, MAX_BATCH_SIZE)),
    learningRate: v.optional(positiveSchema, 0.001),
    schedule: v.optional(scheduleSchema),
    weightDecay: v.optional(nonNegativeSchema, 0),
    clipNorm: v.optional(positiveSchema),
    validation: v.optional(
      v.strictObject({ X: dataSchema<MatrixInput>(), y: dataSchema<Column | MatrixInput>(), weights }),
    ),
    metric: v.optional(v.picklist(METRICS)),
    earlyStopping: v.optional(integerSchema(1)),
    minGain: v.optional(nonNegativeSchema),
    scaleInputs: v.optional(v.picklist(["standard", "minMax", "none"]), "standard"),
    scaleLabels: v.optional(v.boolean(), true),
    scaleWeights: v.optional(v.boolean(), true),
    conventions: v.optional(v.picklist(["quantwasm", "keras", "pytorch"]), "quantwasm"),
    batchNormMomentum: v.optional(belowOneSchema),
    shuffle: v.optional(v.boolean(), true),
    seed: v.optional(seedSchema, 1),
    threads: v.optional(threadCountSchema, 1),
    onProgress: v.optional(functionSchema<(progress: NetworkProgress) => unknown>()),
  });
}

export type ResolvedNetworkOptions = v.InferOutput<ReturnType<typeof optionsSchema>>;

export function createOptionError(option: string, reason: string): QuantwasmError {
  return new QuantwasmError("INVALID_OPTION", `Network.train: \`${option}\` ${reason}.`, { option });
}

/** Validates `input` without any data, rejects options that would have no effect, and applies the defaults. */
export function parseNetworkOptions(input: NetworkOptions | undefined): ResolvedNetworkOptions {
  const options = parseOptions(optionsSchema(), input, "Network.train");
  const { graph, validation, schedule } = options;
  const rejectOptions = (keys: (keyof ResolvedNetworkOptions)[], reason: string) => {
    for (const key of keys) if (options[key] !== undefined) throw createOptionError(key, reason);
  };
  const hasBatchNorm = options.batchNorm || graph?.some(({ type }) => type === "batchNorm");
  if (graph) rejectOptions(["hidden", "activation", "batchNorm", "dropout"], "cannot be given with `graph`");
  if (graph?.at(-1)?.type === "loss") rejectOptions(["loss", "labelSmoothing"], "cannot follow a loss in `graph`");
  if (!validation) rejectOptions(["earlyStopping", "metric", "minGain"], "needs validation rows");
  if (!validation && schedule?.type === "plateau") rejectOptions(["schedule"], '"plateau" needs validation rows');
  if (!hasBatchNorm) rejectOptions(["batchNormMomentum"], "has no effect without batch norm");
  return options;
}

/** Returns the hidden layers of a multilayer perceptron. */
export function createHiddenLayers(options: NetworkOptions): Layer[] {
  const { hidden = [128, 64], activation = "swish", batchNorm, dropout } = options;
  return hidden.flatMap((units): Layer[] => [
    { type: "dense", units },
    ...(batchNorm ? [{ type: "batchNorm" } as const] : []),
    { type: activation },
    ...(dropout ? [{ type: "dropout", rate: dropout } as const] : []),
  ]);
}

/** Returns the layers that `options` describe, ending in a loss. */
export function createLayers(options: ResolvedNetworkOptions, outputCount: number): readonly Layer[] {
  const { graph, loss = "squared", labelSmoothing } = options;
  const layers = graph ?? [...createHiddenLayers(options), { type: "dense", units: outputCount }];
  if (layers.at(-1)?.type === "loss") return layers;
  return [...layers, { type: "loss", loss, ...(labelSmoothing ? { labelSmoothing } : {}) }];
}

export type Conventions = ReturnType<typeof getConventions>;

/** Returns the constants and behaviours in which Keras, PyTorch and quantwasm differ. docs/networks.md lists them. */
export function getConventions({ conventions, batchNormMomentum }: ResolvedNetworkOptions) {
  const isKeras = conventions === "keras";
  return {
    initializer: conventions === "pytorch" ? "pytorch" : "glorot",
    normEpsilon: isKeras ? 1e-3 : 1e-5,
    momentum: batchNormMomentum ?? (isKeras ? 0.99 : 0.9),
    usesSampleVariance: !isKeras,
    /** Moving statistics start as a cumulative mean, so a short fit is not biased toward their initial values. */
    averagesFirstBatches: conventions === "quantwasm",
    /** Batch sizes differ by at most 1, because a very small last batch makes the final step noisy. */
    hasEqualBatches: conventions === "quantwasm",
    adam: { epsilon: isKeras ? 1e-7 : 1e-8, addsEpsilonBeforeCorrection: isKeras },
  } as const;
}
