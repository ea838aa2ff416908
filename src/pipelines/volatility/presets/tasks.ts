// The fit tasks of both presets. Each network passes the stock index, which is the last feature, through an embedding.
import type { IndexRange } from "../../../core/range.js";
import type { FitResult, FitTask } from "../../../ensemble/fit-task.js";
import type { Layer, NetworkOptions } from "../../../neural/index.js";
import { createHiddenLayers } from "../../../neural/options.js";
import { createFitTask, type Dataset, type FitContext } from "../../../training/dataset.js";
import type { Plan } from "../../../training/plan.js";
import type { Fold } from "../../../training/splits.js";
import type { FeatureSet } from "../features/feature-set.js";
import type { ModelName, VolatilityObjective, ResolvedVolatilityOptions } from "../settings.js";

/** Ranges count buckets. The dataset's weights make squared error equal squared percentage error. */
export interface EnsembleContext extends FitContext<Dataset, ResolvedVolatilityOptions, unknown> {
  train: IndexRange;
  /** `train`, split for early stopping. */
  inner: Fold;
}

export interface Preset {
  models: readonly ModelName[];
  blendWeights: Record<ModelName, number>;
  featureSet: FeatureSet;
  /** Whether features read later buckets. They are then computed once for all folds, and the model has no stream. */
  looksAhead: boolean;
  /** The `order` of shuffled buckets, if none is given. */
  defaultOrder?: "recover";
  /** The `objective`, if none is given and the targets are derived from the input. */
  defaultObjective: VolatilityObjective;
  /** The last fraction of the training buckets, on which members stop early. */
  validationFraction: number;
  /** The lower bound of the ensemble's output, before it is multiplied by the feature set's scale. */
  minOutput: number;
  /** Returns the edges of the folds' test ranges. */
  divideTestRange(range: IndexRange, foldCount: number): number[];
  /** Fits the estimators that one component averages. The first result supplies its learning curve. */
  fitComponent(context: EnsembleContext, name: ModelName): Plan<FitResult[]>;
}

const CNN_LAYERS: readonly Layer[] = [
  { type: "batchNorm" },
  { type: "dense", units: 1024, weightNorm: true },
  { type: "relu" },
  { type: "reshape", channels: 128 },
  { type: "batchNorm" },
  { type: "conv", channels: 384, kernel: 5, padding: 2, bias: false, weightNorm: true },
  { type: "relu" },
  { type: "averagePool", size: 2 },
  { type: "batchNorm" },
  { type: "conv", channels: 384, kernel: 3, padding: 1, weightNorm: true },
  { type: "relu" },
  { type: "maxPool", size: 4, stride: 2, padding: 1 },
  { type: "flatten" },
  { type: "batchNorm" },
  { type: "dense", units: 1, weightNorm: true },
];

export const CNN_OPTIONS: NetworkOptions = {
  batchSize: 1280,
  epochs: 50,
  weightDecay: 6.5e-6,
  learningRate: 0.00038,
  schedule: { type: "plateau", factor: 0.3, patience: 8 },
  clipNorm: 1.5,
  conventions: "pytorch",
};

/** Creates a task on all training buckets, or with `stopsEarly` on `context.inner`. */
export function createTask(context: EnsembleContext, name: ModelName, options: object, stopsEarly = false): FitTask {
  const { train, test } = stopsEarly ? context.inner : { train: context.train, test: undefined };
  const task = createFitTask(context, name === "cnn" ? "network" : name, options, train, test);
  return { ...task, title: `${context.title}, ${name}`, unweightedValidation: true };
}

/** `members.network` may change the MLP's shape, or replace either network with a `graph`. */
export function createNetworkTask(
  context: EnsembleContext,
  name: "network" | "cnn",
  embeddingSize: number,
  presetOptions: NetworkOptions,
  stopsEarly = false,
): FitTask {
  const task = createTask(context, name, { loss: "rmspe", seed: context.options.seed, ...presetOptions }, stopsEarly);
  const { hidden, activation, batchNorm, dropout, ...options } = task.options as NetworkOptions;
  const mlpLayers: Layer[] = [
    ...createHiddenLayers({ hidden, activation, batchNorm, dropout }),
    { type: "dense", units: 1 },
  ];
  const graph: Layer[] = [
    { type: "embedding", name: "stock", column: task.columns.features.length - 1, size: embeddingSize },
    { type: "concat", from: ["input", "stock"] },
    ...(name === "cnn" ? CNN_LAYERS : mlpLayers),
  ];
  // The loss is already the percentage error, so rows are unweighted.
  return { ...task, options: { graph, ...options }, columns: { ...task.columns, weights: undefined } };
}
