// The default ensemble. docs/volatility.md says how its hyperparameters were chosen.
import { clamp } from "../../../core/math.js";
import type { FitTask } from "../../../ensemble/fit-task.js";
import type { NetworkOptions } from "../../../neural/index.js";
import { createBatchPlan } from "../../../training/plan.js";
import { divideLastHalf } from "../../../training/splits.js";
import { defaultFeatureSet } from "../features/default.js";
import type { ModelName } from "../settings.js";
import { CNN_OPTIONS, createNetworkTask, createTask, type EnsembleContext, type Preset } from "./tasks.js";

const TREES = { leaves: 15, learningRate: 0.1, columnSample: 0.3, maxBins: 63, l2: 50 };
const EARLY_STOPPING = { trees: 1000, earlyStopping: 15, metric: "rmspe" };
const MLP: NetworkOptions = {
  hidden: [48, 24],
  activation: "swish",
  epochs: 8,
  learningRate: 0.004,
  clipNorm: 1,
  schedule: { type: "oneCycle", warmup: 0.15 },
};
/** Errors are correlated within a bucket, so weight decay is `scale` over the squared count of buckets, not of rows. */
const WEIGHT_DECAY = { scale: 12_000, min: 1e-4, max: 0.1 };
const EMBEDDING_SIZE = 4;
const RIDGE = 100;

export const defaultPreset: Preset = {
  models: ["trees", "network", "linear"],
  blendWeights: { trees: 1, network: 1, cnn: 1, linear: 1 },
  featureSet: defaultFeatureSet,
  looksAhead: false,
  defaultObjective: "unbiased",
  validationFraction: 0.15,
  minOutput: 0.05,
  divideTestRange: divideLastHalf,
  fitComponent: (context, name) => createBatchPlan([createDefaultTask(context, name)]),
};

function createDefaultTask(context: EnsembleContext, name: ModelName): FitTask {
  const { seed, trees } = context.options;
  const bucketCount = context.train.end;
  const rowCount = context.dataset.groupOffsets[bucketCount];
  if (name === "linear") return createTask(context, name, { ridge: RIDGE });
  if (name === "cnn")
    return createNetworkTask(context, name, EMBEDDING_SIZE, { ...CNN_OPTIONS, earlyStopping: 10 }, true);
  if (name === "trees") {
    const options = { ...TREES, minLeafRows: clamp(rowCount >> 7, 10, 1000), seed };
    return createTask(context, name, { ...options, ...(trees ? { trees } : EARLY_STOPPING) }, !trees);
  }
  const weightDecay = clamp(WEIGHT_DECAY.scale / (bucketCount * bucketCount), WEIGHT_DECAY.min, WEIGHT_DECAY.max);
  const batchSize = clamp(rowCount >> 7, 16, 512);
  return createNetworkTask(context, name, EMBEDDING_SIZE, { ...MLP, weightDecay, batchSize });
}
