// Team Cats Trading's method: the mean of networks from the last two folds and of trees fitted on all dates.
import { pluralize } from "../../../core/format.js";
import { sum } from "../../../core/math.js";
import { createAverageComponent } from "../../../ensemble/ensemble.js";
import type { EstimatorKind } from "../../../ensemble/estimator.js";
import { collectCurves, type FitTask, replicateWithSeeds } from "../../../ensemble/fit-task.js";
import { createFitTask } from "../../../training/dataset.js";
import { createBatchPlan, type Plan, runConcurrently } from "../../../training/plan.js";
import { createExpandingFolds } from "../../../training/splits.js";
import type { ActionsFitContext, ActionsPreset, PolicyFit } from "../dataset.js";
import { addAutoencoder } from "./autoencoder.js";

const AUTOENCODER = {
  codeWidth: 96,
  noise: 0.035279,
  widths: [896, 448, 448, 256],
  rates: [0.492304, 0.320244, 0.271686, 0.437923],
  dropouts: { code: 0.038425, auxiliary: 0.424092, joined: 0.104315 },
};
const NETWORK = {
  conventions: "keras",
  scaleInputs: "none",
  scaleWeights: false,
  learningRate: 0.001,
  batchSize: 4096,
  epochs: 100,
  metric: "auc",
  earlyStopping: 10,
  minGain: 1e-4,
};
const TREES = {
  objective: "logistic",
  growth: "depth",
  maxDepth: 11,
  leaves: 2048,
  learningRate: 0.05,
  rowSample: 0.9,
  columnSample: 0.7,
  l1: 10,
  l2: 10,
  maxBins: 256,
  minLeafRows: 1,
  minLeafHessian: 1,
  baseScore: 0,
};
/** The number of optimizer steps that batch norm's moving statistics need to converge. */
const MIN_BATCH_NORM_STEPS = 500;
const NETWORK_FOLDS = 2;

export const PUBLISHED_PRESET: ActionsPreset = {
  models: ["network", "trees"],
  fill: "forward",
  folds: 5,
  minTrainDates: 1,
  // The competition's features had a different variance up to this day.
  after: 85,
  treeReturnKey: "resp3",
  getMinGap: () => 31,
  getMinDateCount: (foldCount, gap) => (foldCount + 1) * (gap + 1),
  createFolds({ start, end }, foldCount, gap) {
    const size = Math.floor((end - start) / (foldCount + 1));
    const edges = Array.from({ length: foldCount + 1 }, (_, k) => end - (foldCount - k) * size);
    return createExpandingFolds(edges, gap, start);
  },
  fit: fitPolicy,
  combineFits({ networkFolds = NETWORK_FOLDS }, foldFits, finalFit) {
    const ensemble = finalFit.ensemble.map((component, k) => {
      if (component.name !== "network") return component;
      const members = foldFits.slice(-networkFolds).flatMap((fit) => fit.ensemble[k].members);
      return createAverageComponent(
        "network",
        members.map(({ member }) => member),
        component.share,
      );
    });
    // Each fold has twice the weight of the previous one, except that the first two are equal.
    const stoppingAuc = foldFits
      .map((fit) => fit.stoppingAuc)
      .reduce((mean, auc) => (mean === undefined ? mean : (mean + auc!) / 2));
    return { ...foldFits.at(-1)!, ensemble, stoppingAuc };
  },
};

/** Without a fold it fits no networks, since `combineFits` takes those of the last folds. */
function* fitPolicy(context: ActionsFitContext): Plan<PolicyFit> {
  const { dataset, options, fold } = context;
  const { threshold = 0.51, modelsPerKind = 3, networkFolds = NETWORK_FOLDS, models } = options;
  const networkCount = !fold ? 0 : dataset.folds.slice(-networkFolds).includes(fold) ? modelsPerKind : 1;
  const tasks = models.map((kind) =>
    replicateWithSeeds(createTask(context, kind), kind === "network" ? networkCount : modelsPerKind),
  );
  const results = yield* runConcurrently(tasks.map(createBatchPlan));
  const estimators = results.map((fits) => fits.map(({ estimator }) => estimator));
  const ensemble = models.map((kind, k) => createAverageComponent(kind, estimators[k], 1 / models.length));
  const curves = collectCurves(results[models.indexOf("network")] ?? []);
  if (!curves.length) return { ensemble, threshold, curves };

  const stoppingAuc = sum(curves.map(({ values, best }) => values[best - 1])) / curves.length;
  const [{ train, options: networkOptions }] = tasks[models.indexOf("network")];
  const stepCount = Math.ceil((train.end - train.start) / (networkOptions.batchSize as number)) * curves[0].best;
  const note = `The published network is built for millions of rows. Here it was kept after ${pluralize(stepCount, "step")}, too few for its batch norms to converge. The default preset sizes itself to the data.`;
  return {
    ensemble,
    threshold,
    curves: [curves[0]],
    stoppingAuc,
    notes: stepCount < MIN_BATCH_NORM_STEPS ? [note] : [],
  };
}

function createTask(context: ActionsFitContext, kind: EstimatorKind): FitTask {
  const { dataset, options, fold } = context;
  const { seed, trees = 100 } = options;
  const train = fold?.train ?? dataset.history;
  if (kind === "linear") return { ...createFitTask(context, kind, {}, train), fillMissing: true };
  if (kind === "network") {
    const task = createFitTask(context, kind, { ...NETWORK, seed }, train, fold?.test);
    return addAutoencoder({ ...task, unweightedValidation: true }, AUTOENCODER);
  }
  // The trees are unweighted, and also train on the dates up to `after`.
  const task = createFitTask(context, kind, { ...TREES, trees, seed }, { start: 0, end: train.end });
  return { ...task, columns: { features: dataset.features, labels: [dataset.treeLabel] } };
}
