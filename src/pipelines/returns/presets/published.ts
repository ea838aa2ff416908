// Tom Forbes's ensemble: for each family, networks and tree models from several folds, standardized and blended.
import {
  averageComponents,
  createAverageComponent,
  type Ensemble,
  standardizeComponent,
} from "../../../ensemble/ensemble.js";
import type { EstimatorKind } from "../../../ensemble/estimator.js";
import { collectCurves, type FitTask, type NamedLearningCurve } from "../../../ensemble/fit-task.js";
import type { NetworkOptions } from "../../../neural/index.js";
import { createFitTask, getRowRange } from "../../../training/dataset.js";
import { createBatchPlan, type Plan, runConcurrently } from "../../../training/plan.js";
import { createValidationFold, type Fold } from "../../../training/splits.js";
import { getPurgeGap } from "../folds.js";
import type { ResolvedReturnsOptions } from "../options.js";
import type { ReturnsFit, ReturnsFitContext, ReturnsPreset } from "./preset.js";
import { computePublishedTargets, createPublishedExpressions, PUBLISHED_WINDOW } from "./published-features.js";
import { applyRecencyWeights } from "./recency.js";

const TREES = { leaves: 31, learningRate: 0.05, minLeafRows: 20, maxBins: 512 };
const EARLY_STOPPING = { trees: 1000, metric: "correlation", earlyStopping: 50 };
/** Lucas Morin's network: the width of each block, and the standard deviation of the noise after it. */
const NETWORK_BLOCKS = [
  [256, 0.5],
  [64, 0.2],
  [16, 0.1],
  [4, 0.05],
];
const createNetworkOptions = (): NetworkOptions => ({
  graph: [
    { type: "batchNorm" },
    { type: "noise", deviation: 0.5 },
    ...NETWORK_BLOCKS.flatMap(
      ([units, deviation]) =>
        [{ type: "dense", units }, { type: "swish" }, { type: "batchNorm" }, { type: "noise", deviation }] as const,
    ),
    { type: "dense", units: 1 },
  ],
  loss: "correlation",
  conventions: "keras",
  scaleInputs: "minMax",
  learningRate: 5e-5,
  batchSize: 1024,
  epochs: 300,
  schedule: { type: "plateau", factor: 0.5, patience: 10 },
  earlyStopping: 25,
  minGain: 1e-5,
});

/** The number of models of each kind, and the kind's blend weight. The linear estimator is our addition. */
const BETA_BLEND = {
  network: { count: 7, weight: 0.65 },
  trees: { count: 8, weight: 0.35 },
  linear: { count: 1, weight: 0.35 },
};
const ZERO_BLEND = {
  network: { count: 1, weight: 0.5 },
  trees: { count: 3, weight: 0.5 },
  linear: { count: 1, weight: 0.5 },
};

/** The models' own folds end at equal distances over this last fraction of the training range. */
const STAGGER_FRACTION = 0.3;
/** The last fraction of a model's own fold, on which it stops early. */
const VALIDATION_FRACTION = 0.2;
const FAMILY_NAMES = ["Beta", "Zero"];

export const PUBLISHED_PRESET: ReturnsPreset = {
  models: ["trees", "network"],
  betaWindow: 3750,
  needsMarket: false,
  needsWarmup: false,
  isCalibrated: false,
  minTrainingFraction: (1 - VALIDATION_FRACTION) * (1 - STAGGER_FRACTION),
  chooseWindow: () => PUBLISHED_WINDOW,
  chooseSampleFraction: () => 1,
  createExpressions: (settings, _fields, userFeatures) => ({ ...createPublishedExpressions(settings), userFeatures }),
  computeTargets: computePublishedTargets,
  fit: fitPublished,
};

/** Whether the options request a single, unscaled tree model. */
const isSingleTreeModel = ({ models, trees }: ResolvedReturnsOptions) => trees !== undefined && models.length === 1;

/** A fold skips a family that forecasts none of its test rows. */
function* fitPublished(context: ReturnsFitContext): Plan<ReturnsFit> {
  const { title, options, train, fold } = context;
  const dataset = applyRecencyWeights(context.dataset, train, options.recencyHalflife);
  const { labels, family } = dataset;
  const testRows = fold && getRowRange(dataset, fold.test);
  const usedFamilies = [...labels.keys()].filter(
    (index) => !testRows || family.subarray(testRows.start, testRows.end).includes(index),
  );
  const fits = yield* runConcurrently(
    usedFamilies.map((index) => {
      const familyTitle = labels.length > 1 ? `${title}, ${FAMILY_NAMES[index]}` : title;
      const blend = labels.length > 1 && index === 0 ? BETA_BLEND : ZERO_BLEND;
      return fitFamily({ ...context, title: familyTitle, dataset: { ...dataset, labels: [labels[index]] } }, blend);
    }),
  );
  return {
    families: labels.map((_, index) => fits[usedFamilies.indexOf(index)]?.ensemble ?? []),
    curves: fits[0]?.curves ?? [],
  };
}

function* fitFamily(
  context: ReturnsFitContext,
  blend: typeof BETA_BLEND,
): Plan<{ ensemble: Ensemble; curves: NamedLearningCurve[] }> {
  const { dataset, options } = context;
  const kinds = options.models;
  const results = yield* runConcurrently(
    kinds.map((kind) => createBatchPlan(createTasks(context, kind, options.modelsPerKind ?? blend[kind].count))),
  );
  if (isSingleTreeModel(options))
    return { ensemble: [createAverageComponent("trees", [results[0][0].estimator])], curves: [] };

  const validationRows = getRowRange(dataset, createStaggeredFold(context, 0).test);
  const totalWeight = kinds.reduce((total, kind) => total + blend[kind].weight, 0);
  const ensemble = kinds.map((kind, k) => {
    const estimators = results[k].map(({ estimator }) => estimator);
    // The correlation loss leaves a network's scale free, so each is standardized alone. Trees are averaged first.
    const groups = kind === "network" ? estimators.map((estimator) => [estimator]) : [estimators];
    const components = groups.map((group) =>
      standardizeComponent(createAverageComponent(kind, group), dataset.features, validationRows),
    );
    return averageComponents(components, blend[kind].weight / totalWeight);
  });
  return { ensemble, curves: collectCurves(results.map(([first]) => first)) };
}

function createTasks(context: ReturnsFitContext, kind: EstimatorKind, count: number): FitTask[] {
  const { dataset, options, train, fold } = context;
  const { trees, seed } = options;
  if (kind === "linear")
    return [{ ...createFitTask(context, kind, {}, train), fillMissing: options.features !== undefined }];
  const firstPredicted = isSingleTreeModel(options) ? train.end : createStaggeredFold(context, 0).test.start;
  const predict = getRowRange(dataset, { start: firstPredicted, end: (fold?.test ?? train).end });
  if (kind === "trees" && trees !== undefined)
    return [{ ...createFitTask(context, kind, { ...TREES, trees, seed }, train), predict }];
  const estimatorOptions = kind === "trees" ? { ...TREES, ...EARLY_STOPPING } : createNetworkOptions();
  return Array.from({ length: count }, (_, k) => {
    const inner = createStaggeredFold(context, k / count);
    return {
      ...createFitTask(context, kind, { ...estimatorOptions, seed: (seed + k) >>> 0 }, inner.train, inner.test),
      predict,
    };
  });
}

/** `position` runs from 0, for the fold that ends with the training range, to 1. */
function createStaggeredFold({ train, dataset }: ReturnsFitContext, position: number): Fold {
  const end = train.end - Math.floor((train.end - train.start) * STAGGER_FRACTION * position);
  return createValidationFold({ start: train.start, end }, VALIDATION_FRACTION, getPurgeGap(dataset.settings));
}
