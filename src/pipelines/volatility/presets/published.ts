// nyanp's ensemble. A fold fits one estimator of each kind, and the final model several.
import { clamp } from "../../../core/math.js";
import { divideRange } from "../../../core/range.js";
import { applyBestIteration, type FitResult, type FitTask, replicateWithSeeds } from "../../../ensemble/fit-task.js";
import type { NetworkOptions } from "../../../neural/index.js";
import { publishedFeatureSet } from "../features/published.js";
import { CNN_OPTIONS, createNetworkTask, createTask, type Preset } from "./tasks.js";

const TREES = { leaves: 128, l1: 5, l2: 5, columnSample: 0.3, learningRate: 0.02 };
const EARLY_STOPPING = { trees: 8000, earlyStopping: 200, metric: "rmspe" };
/** `minLeafRows` is the row count over this, up to the 1,000 that was published for 429,000 rows. */
const MIN_LEAF_DIVISOR = 250;
const MLP: NetworkOptions = {
  hidden: [256, 256],
  activation: "relu",
  batchNorm: true,
  batchSize: 512,
  epochs: 30,
  weightDecay: 1e-7,
  learningRate: 0.0055,
  schedule: { type: "oneCycle", warmup: 0.1, start: 1e-3, end: 1e-7 },
  clipNorm: 1.5,
  conventions: "pytorch",
};
const EMBEDDING_SIZE = 30;
const COUNTS = { treeModels: 5, networkRuns: 10, keptRuns: 3 };
/** The refit on all rows uses this multiple of the early-stopping fit's rounds. */
const REFIT_ROUND_FACTOR = 1.1;

export const publishedPreset: Preset = {
  models: ["trees", "cnn", "network"],
  // The linear member is our addition.
  blendWeights: { trees: 4, cnn: 4, network: 1, linear: 1 },
  featureSet: publishedFeatureSet,
  looksAhead: true,
  defaultObjective: "rmspe",
  defaultOrder: "recover",
  validationFraction: 0.1,
  minOutput: 0,
  divideTestRange: (range, foldCount) => divideRange(range, 10).slice(-foldCount - 1),
  *fitComponent(context, name) {
    const { seed, trees, modelsPerKind } = context.options;
    const replicateTask = (task: FitTask, count: number) =>
      replicateWithSeeds(task, context.fold ? 1 : (modelsPerKind ?? count));
    if (name === "linear") return yield [{ ...createTask(context, name, {}), fillMissing: true }];
    if (name !== "trees") {
      const task = createNetworkTask(context, name, EMBEDDING_SIZE, name === "cnn" ? CNN_OPTIONS : MLP, true);
      const runs = yield replicateTask(task, COUNTS.networkRuns);
      const getBestLoss = ({ curve }: FitResult) => curve?.values[curve.best - 1] ?? Infinity;
      return runs.toSorted((a, b) => getBestLoss(a) - getBestLoss(b) || 0).slice(0, COUNTS.keptRuns);
    }
    const rowCount = context.dataset.groupOffsets[context.train.end];
    const options = { ...TREES, minLeafRows: clamp(Math.round(rowCount / MIN_LEAF_DIVISOR), 5, 1000), seed };
    if (trees) return yield [createTask(context, name, { ...options, trees })];
    const [validationFit] = yield [createTask(context, name, { ...options, ...EARLY_STOPPING }, true)];
    const refit = applyBestIteration(createTask(context, name, options), validationFit, REFIT_ROUND_FACTOR);
    const results = yield replicateTask(refit, COUNTS.treeModels);
    return results.map((result) => ({ ...result, curve: validationFit.curve }));
  },
};
