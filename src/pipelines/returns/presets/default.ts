// The default ensemble: heavily regularized estimators on a broad set of features, with nothing stopped early. Every
// fold's blend comes from the out-of-fold results before it: see calibration.ts.
import { clamp } from "../../../core/math.js";
import type { IndexRange } from "../../../core/range.js";
import {
  averageComponents,
  createAverageComponent,
  type Ensemble,
  standardizeComponent,
} from "../../../ensemble/ensemble.js";
import { type Estimator, ESTIMATOR_KINDS, type EstimatorKind } from "../../../ensemble/estimator.js";
import type { FitTask } from "../../../ensemble/fit-task.js";
import { createFitTask, getRowRange } from "../../../training/dataset.js";
import { type Plan, runConcurrently } from "../../../training/plan.js";
import { createValidationFold } from "../../../training/splits.js";
import { sampleWarmFeatures } from "../forecast.js";
import { getPurgeGap } from "../folds.js";
import { calibrateFits } from "./calibration.js";
import { computeDefaultTargets, createDefaultExpressions, TREND_FEATURE } from "./default-features.js";
import type { ReturnsFit, ReturnsFitContext, ReturnsPreset } from "./preset.js";
import { applyRecencyWeights } from "./recency.js";

/** The first fold has no earlier fold, so this last fraction of its training range calibrates it. */
const VALIDATION_FRACTION = 0.3;
/** The longest window is this many horizons and at least `bars`, unless that exceeds `maxFraction` of the history. */
const WINDOW = { horizons: 48, bars: 250, maxFraction: 1 / 8 };
/** Consecutive labels overlap almost entirely, so `perHorizon` time steps in each horizon carry their information. */
const SAMPLE = { perHorizon: 6, minRows: 100_000, maxRows: 500_000 };
const MAX_FIT_ROWS = { trees: 80_000, network: 200_000, linear: 120_000 };
/** The number of consecutive fits whose trees, and whose networks, are averaged. */
const AVERAGED_FIT_COUNT = 3;
const MAX_STANDARDIZATION_ROWS = 20_000;
/** Prior standard deviations, in units of the label's: of a standardized coefficient, and of a leaf's mean. */
const PRIOR_DEVIATIONS = { linear: 0.004, rule: 0.03, trees: 0.02 };
const TREES = { trees: 64, leaves: 31, learningRate: 0.12, maxBins: 31, columnSample: 0.25 };
const NETWORK = { hidden: [32, 16], activation: "swish", batchSize: 512, epochs: 2, learningRate: 0.001 };

export const DEFAULT_PRESET: ReturnsPreset = {
  models: ["trees", "network", "linear"],
  needsMarket: true,
  needsWarmup: true,
  isCalibrated: true,
  minTrainingFraction: 1 - VALIDATION_FRACTION,
  chooseWindow: (horizon, stepCount) =>
    Math.min(
      Math.max(WINDOW.bars, WINDOW.horizons * horizon),
      Math.floor(WINDOW.maxFraction * (stepCount - 10 * horizon)),
    ),
  chooseSampleFraction: (horizon, rowCount) =>
    clamp((rowCount * SAMPLE.perHorizon) / horizon, SAMPLE.minRows, SAMPLE.maxRows) / rowCount,
  createExpressions: createDefaultExpressions,
  computeTargets: computeDefaultTargets,
  fit: fitDefault,
  // An earlier fit would bring back the old rows that these options remove.
  calibrate: (dataset, fits, { trainWindow, recencyHalflife }) =>
    calibrateFits(dataset, (trainWindow ?? recencyHalflife) ? fits : averageFits(fits)),
};

function* fitDefault(context: ReturnsFitContext): Plan<ReturnsFit> {
  const { dataset, train, fold } = context;
  const plan = fitEnsemble(context, train, fold?.test);
  if (fold !== dataset.folds[0]) return { families: [yield* plan], curves: [] };
  const firstLabelledRow = dataset.labels[0].findIndex((label) => !Number.isNaN(label));
  const start = Math.max(
    train.start,
    dataset.groupOffsets.findIndex((offset) => offset > firstLabelledRow),
  );
  const inner = createValidationFold({ start, end: train.end }, VALIDATION_FRACTION, getPurgeGap(dataset.settings));
  if (inner.train.end === start) return { families: [yield* plan], curves: [] };
  const innerPlan = fitEnsemble(
    { ...context, title: "validation" },
    { start: start - 1, end: inner.train.end },
    inner.test,
  );
  const [ensemble, validationEnsemble] = yield* runConcurrently([plan, innerPlan]);
  return { families: [ensemble], curves: [], validation: { ensemble: validationEnsemble, steps: inner.test } };
}

/** Averages each fit's trees and network with those of the fits before it, which have other samples and seeds. */
function averageFits(fits: readonly ReturnsFit[]): ReturnsFit[] {
  const ensembles = fits.flatMap(({ families, validation }) =>
    validation ? [validation.ensemble, families[0]] : [families[0]],
  );
  return fits.map((fit) => {
    const [ensemble] = fit.families;
    const latestEnsembles = ensembles.slice(0, ensembles.indexOf(ensemble) + 1).slice(-AVERAGED_FIT_COUNT);
    const averaged = ensemble.map((component, k) =>
      component.members[0].member.kind === "linear"
        ? component
        : averageComponents(
            latestEnsembles.map((latest) => latest[k]),
            1,
          ),
    );
    return { ...fit, families: [averaged] };
  });
}

/** Returns the components with mean 0 and standard deviation 1, and without blend weights. */
function* fitEnsemble(foldContext: ReturnsFitContext, train: IndexRange, test?: IndexRange): Plan<Ensemble> {
  const { options } = foldContext;
  const dataset = applyRecencyWeights(foldContext.dataset, train, options.recencyHalflife);
  const context = { ...foldContext, dataset };
  const { features, settings } = dataset;
  const tasks = options.models.map((kind) => createSampledTask(context, kind, train, test));
  // The rule is a regression on the few features that are expected to matter: the trend, and the user's own.
  const ruleIndices = [...settings.expressions.features.entries()]
    .filter(
      ([, [name]]) =>
        name === TREND_FEATURE ||
        Object.keys(options.features ?? {}).some((key) => name === key || name.startsWith(`${key} (`)),
    )
    .map(([index]) => index);
  const hasRule = options.models.includes("linear") && ruleIndices.length < features.length;
  if (hasRule) {
    const ruleContext = { ...context, dataset: { ...dataset, features: ruleIndices.map((index) => features[index]) } };
    const task = createSampledTask(ruleContext, "linear", train);
    tasks.push({
      ...task,
      title: `${context.title}, rule`,
      options: { ridge: computePenalty(context, 1, PRIOR_DEVIATIONS.rule) },
    });
  }
  const components = (yield tasks).map(({ estimator }, k) =>
    k < options.models.length
      ? createAverageComponent(estimator.kind, [estimator])
      : createAverageComponent("rule", [scatterCoefficients(estimator, ruleIndices, features.length)]),
  );
  const sample = sampleWarmFeatures(dataset, train, MAX_STANDARDIZATION_ROWS);
  return components.map((component) => standardizeComponent(component, sample));
}

/** A Gaussian prior is a penalty of its inverse variance, times the number of sampled rows that share one outcome. */
function computePenalty({ dataset }: ReturnsFitContext, sampleFraction: number, priorDeviation: number): number {
  const stepFraction = dataset.scale.length / dataset.target.length;
  return Math.max(1, dataset.settings.horizon * stepFraction * sampleFraction) / (priorDeviation * priorDeviation);
}

function createSampledTask(
  context: ReturnsFitContext,
  kind: EstimatorKind,
  train: IndexRange,
  test?: IndexRange,
): FitTask {
  const { dataset, options } = context;
  const { trees = TREES.trees } = options;
  const seed = (options.seed + ESTIMATOR_KINDS.length * train.end + ESTIMATOR_KINDS.indexOf(kind)) >>> 0;
  const { start, end } = getRowRange(dataset, train);
  const fraction = Math.min(1, MAX_FIT_ROWS[kind] / (end - start));
  const presetOptions = {
    trees: {
      ...TREES,
      trees,
      seed,
      l2: computePenalty(context, fraction, PRIOR_DEVIATIONS.trees),
      minLeafRows: clamp(Math.round((fraction * (end - start)) / 300), 20, 1000),
    },
    network: { ...NETWORK, seed },
    linear: { ridge: computePenalty(context, fraction, PRIOR_DEVIATIONS.linear) },
  };
  return {
    ...createFitTask(context, kind, presetOptions[kind], train),
    sample: { fraction, seed },
    fillMissing: true,
    standardize: true,
    // Linear predictions are faster to compute than to transfer.
    predict: test && kind !== "linear" ? getRowRange(dataset, test) : undefined,
  };
}

/** Converts a linear estimator of the features at `indices` to one of all `featureCount` features. */
function scatterCoefficients(estimator: Estimator, indices: readonly number[], featureCount: number): Estimator {
  if (estimator.kind !== "linear") return estimator;
  const scatterValues = (values: Float64Array) =>
    new Float64Array(featureCount).map((_, j) => values[indices.indexOf(j)] ?? 0);
  return { ...estimator, coefficients: scatterValues(estimator.coefficients), fills: scatterValues(estimator.fills!) };
}
