// The default preset: the published estimators, sized to the data. Early stopping, the blend weights and the threshold
// are chosen on the last dates of each training range.
//
// A row's weight is its absolute return, so the fitted probability is E[gain] / E[|return|]. It exceeds 0.5 exactly
// where the expected return exceeds 0, for any distribution of wins and losses.
import { QuantwasmError } from "../../../core/errors.js";
import { pluralize } from "../../../core/format.js";
import { clamp, sum } from "../../../core/math.js";
import type { IndexRange } from "../../../core/range.js";
import type { Floats } from "../../../data/column.js";
import { createAverageComponent, predictComponent, predictEnsemble } from "../../../ensemble/ensemble.js";
import { type EstimatorKind, sliceColumns, toColumnRecord } from "../../../ensemble/estimator.js";
import { applyBestIteration, collectCurves, type FitResult, replicateWithSeeds } from "../../../ensemble/fit-task.js";
import { lstsq } from "../../../linalg/index.js";
import { createFitTask, getRowRange } from "../../../training/dataset.js";
import { createBatchPlan, type Plan, runConcurrently } from "../../../training/plan.js";
import { createExpandingFolds, createValidationFold, divideLastHalf } from "../../../training/splits.js";
import type { ActionsDataset, ActionsFitContext, ActionsPreset, PolicyFit } from "../dataset.js";
import { chooseAction, toProbability } from "../policy.js";
import { computeDailyProfits, estimateGain, utility } from "../utility.js";
import { addAutoencoder } from "./autoencoder.js";

const VALIDATION_FRACTION = 0.2;
/** The minimum number of rows with a nonzero return in any fit. */
const MIN_ROWS = 20;
/** The ridge penalty that shrinks the blend weights toward equal ones. */
const BLEND_RIDGE = 10;
/** The first is the default. */
const THRESHOLDS = [0.5, 0.45, 0.47, 0.49, 0.51, 0.52, 0.53, 0.55, 0.6];
const TREES = { objective: "logistic", learningRate: 0.1, maxBins: 63, l2: 20 };
const NETWORK = { learningRate: 0.005, weightDecay: 0.001, earlyStopping: 8 };
const AUTOENCODER = { noise: 0.035, rates: [0.1], dropouts: { code: 0, auxiliary: 0, joined: 0 } };

export const DEFAULT_PRESET: ActionsPreset = {
  models: ["network", "trees"],
  fill: "none",
  folds: 3,
  minTrainDates: 4,
  // The published gap of 31 is a sixteenth of the competition's dates.
  getMinGap: (dateCount) => clamp(Math.floor(dateCount / 16), 1, 31),
  getMinDateCount: (foldCount, gap) => 2 * Math.max(foldCount, gap + 4),
  createFolds: (history, foldCount, gap) =>
    createExpandingFolds(divideLastHalf(history, foldCount), gap, history.start),
  fit: fitPolicy,
};

function* fitPolicy(context: ActionsFitContext): Plan<PolicyFit> {
  const { dataset, options, fold } = context;
  const train = fold?.train ?? dataset.history;
  // No scored date is in this split, so its gap may be limited to half of the dates before the validation range.
  const maxGap = (createValidationFold(train, VALIDATION_FRACTION, 0).train.end - train.start) >> 1;
  const inner = createValidationFold(train, VALIDATION_FRACTION, Math.min(dataset.gap, maxGap));
  const weights = computeRowWeights(context, inner.train);
  const tasks = options.models.map((kind) => createTask(context, kind, train, weights));
  const validationRows = getRowRange(dataset, inner.test);
  const validationFits = yield tasks.map((task) => ({
    ...task,
    train: getRowRange(dataset, inner.train),
    validation: task.options.earlyStopping === undefined ? undefined : validationRows,
  }));

  const [label, weight, ...features] = sliceColumns([dataset.labels[0], weights, ...dataset.features], validationRows);
  const forecasts = validationFits.map((result) => predictComponent(createComponent([result]), features));
  const blendWeights = fitBlendWeights(forecasts, label, weight);
  const earlyStoppingEnsemble = validationFits.map((result, k) => createComponent([result], blendWeights[k]));
  const { threshold = chooseThreshold(dataset, inner.test, predictEnsemble(earlyStoppingEnsemble, features)) } =
    options;

  const refitTasks = tasks.map((task, k) =>
    replicateWithSeeds(applyBestIteration(task, validationFits[k]), options.modelsPerKind ?? 1),
  );
  const refits = yield* runConcurrently(refitTasks.map(createBatchPlan));
  // A refit can miss a pattern that the validation fit found, so a fit that was stopped early stays in the average.
  const ensemble = validationFits.map((result, k) =>
    createComponent(result.curve ? [result, ...refits[k]] : refits[k], blendWeights[k]),
  );
  return { ensemble, threshold, curves: collectCurves(validationFits) };
}

/** A network predicts only the scored return: its other outputs are auxiliary targets. */
function createComponent(results: readonly FitResult[], weight?: number) {
  const estimators = results.map(({ estimator }) =>
    estimator.kind === "network" ? { ...estimator, output: 0 } : estimator,
  );
  return createAverageComponent(estimators[0].kind, estimators, weight);
}

/** Returns the absolute scored returns, scaled to a mean of 1 over `dates`. */
function computeRowWeights({ title, dataset }: ActionsFitContext, dates: IndexRange): Float64Array {
  const { start, end } = getRowRange(dataset, dates);
  const magnitudes = new Float64Array(dataset.returns[0]).map(Math.abs);
  const nonzero = magnitudes.subarray(start, end).filter((magnitude) => magnitude > 0);
  if (nonzero.length < MIN_ROWS) {
    const message = `The training dates of ${title} have ${pluralize(nonzero.length, "row")} with a return other than 0, and at least ${MIN_ROWS} are needed.`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { expected: MIN_ROWS, actual: nonzero.length });
  }
  const mean = sum(nonzero) / (end - start);
  return magnitudes.map((magnitude) => magnitude / mean);
}

function createTask(context: ActionsFitContext, kind: EstimatorKind, train: IndexRange, weights: Float64Array) {
  const { dataset, options } = context;
  const { start, end } = getRowRange(dataset, train);
  const rowCount = end - start;
  const featureCount = dataset.features.length;
  const estimatorOptions = {
    linear: {},
    trees: {
      ...TREES,
      ...(options.trees === undefined ? { trees: 500, earlyStopping: 50 } : { trees: options.trees }),
      leaves: rowCount < 20_000 ? 15 : 31,
      columnSample: featureCount < 8 ? 1 : 0.7,
      seed: options.seed,
    },
    network: {
      ...NETWORK,
      batchSize: clamp(16 * Math.round(rowCount / 1600), 64, 1024),
      epochs: clamp(Math.round(2_000_000 / rowCount), 8, 60),
      seed: options.seed,
    },
  }[kind];
  const labels = { network: dataset.labels, trees: [dataset.treeLabel], linear: [dataset.labels[0]] }[kind];
  const task = createFitTask({ ...context, dataset: { ...dataset, labels, weights } }, kind, estimatorOptions, train);
  if (kind !== "network") return { ...task, fillMissing: true };
  const width = rowCount < 500_000 ? 64 : 128;
  const codeWidth = clamp(8 * Math.ceil(featureCount / 16), 8, width / 4);
  return addAutoencoder(task, { ...AUTOENCODER, codeWidth, widths: [width, width / 2] });
}

/** Fits non-negative weights that sum to 1, by ridge regression on the deviations from the mean forecast. */
function fitBlendWeights(forecasts: Float64Array[], label: Floats, weights: Floats): number[] {
  const mean = forecasts[0].map((_, i) => forecasts.reduce((total, column) => total + column[i], 0) / forecasts.length);
  const subtractMean = (column: Floats) => mean.map((value, i) => column[i] - value);
  const fit = lstsq(toColumnRecord(forecasts.map(subtractMean)), subtractMean(label), { weights, ridge: BLEND_RIDGE });
  const clipped = Array.from(fit.coefficients, (coefficient) => Math.max(0, 1 / forecasts.length + coefficient));
  return clipped.map((weight) => weight / sum(clipped));
}

/** Returns the threshold with the highest utility on `dates` if its profit significantly exceeds the default's. */
function chooseThreshold(dataset: ActionsDataset, dates: IndexRange, blend: Float64Array): number {
  const profits = THRESHOLDS.map((threshold) => {
    const actions = blend.map((value) => chooseAction(threshold, toProbability(value)));
    return computeDailyProfits(dataset, dates, actions);
  });
  const utilities = profits.map((daily) => utility(daily).utility);
  const best = utilities.indexOf(Math.max(...utilities));
  return THRESHOLDS[
    best > 0 && estimateGain(profits[best], profits[0], dataset.gap, dataset.horizon).low > 0 ? best : 0
  ];
}
