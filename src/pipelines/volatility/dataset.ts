// Each fold's features and ensemble. Features are fitted on the fold's training buckets.
import { QuantwasmError } from "../../core/errors.js";
import { checkLimit, INPUT_LIMITS } from "../../core/limits.js";
import type { IndexRange } from "../../core/range.js";
import { sum } from "../../core/math.js";
import { gather } from "../../data/column.js";
import { createAverageComponent } from "../../ensemble/ensemble.js";

import { collectCurves } from "../../ensemble/fit-task.js";
import { type FitContext, getRowRange } from "../../training/dataset.js";
import { runConcurrently } from "../../training/plan.js";
import { createValidationFold } from "../../training/splits.js";
import { listCells } from "./buckets/grid.js";
import type { LabelledBuckets } from "./buckets/targets.js";
import { gatherColumns } from "./features/feature-set.js";
import { isRescaled } from "./features/prices.js";
import { type BucketFold, buildFolds, type Folds } from "./folds.js";
import { predictRows } from "./forecaster.js";
import { PRESETS } from "./presets/index.js";
import type { ResolvedVolatilityOptions, VolatilitySettings } from "./settings.js";

export type VolatilityDataset = ReturnType<typeof buildDataset>;
export type FoldFit = ReturnType<typeof fitFold> extends Generator<unknown, infer Result> ? Result : never;

/** Up to this many cells, all folds' features are in memory together, so that their fits can run concurrently. */
const MAX_CONCURRENT_CELLS = 150_000;
const MAX_PUBLISHED_FEATURES = 600;
/** The published neighbor search is quadratic in the bucket count. */
export const MAX_PUBLISHED_BUCKETS = 16_384;

export function buildDataset(data: LabelledBuckets, options: ResolvedVolatilityOptions, givenFolds?: Folds) {
  const { layout, stocks, ids, target } = data;
  const { looksAhead, defaultObjective } = PRESETS[options.preset];
  if (looksAhead) {
    checkLimit(ids.length, MAX_PUBLISHED_BUCKETS, "The data", "buckets for the published preset");
    checkLimit(target.length * MAX_PUBLISHED_FEATURES, INPUT_LIMITS.tableCells, "The data", "published feature values");
  }
  const settings: VolatilitySettings = {
    preset: options.preset,
    layout,
    stocks,
    ordered: layout.timed || options.ordered,
    rescaled: isRescaled(data),
    objective: options.objective ?? (options.targets ? "rmspe" : defaultObjective),
    ...(!looksAhead && options.order && { walkForward: true }),
  };
  const folds = givenFolds ?? buildFolds(data, options);

  // Features that look ahead are the same in every fold, whose buckets are a prefix of `folds.buckets`.
  const sharedRows = looksAhead
    ? buildFoldRows(data, settings, { train: folds.buckets, test: new Int32Array() })
    : undefined;
  const getFoldRows = (fold: BucketFold) => sharedRows ?? buildFoldRows(data, settings, fold);
  return { ...folds, data, settings, getFoldRows, sequential: !looksAhead && target.length > MAX_CONCURRENT_CELLS };
}

/** Builds the `Dataset` of the labelled cells of `train` and then `test`, with one group per bucket. */
function buildFoldRows(data: LabelledBuckets, settings: VolatilitySettings, { train, test }: BucketFold) {
  const stockCount = data.stocks.length;
  const { featureSet } = PRESETS[settings.preset];
  const buckets = [...train, ...test];
  // With `walkForward`, `buckets` is in time order.
  const timeIndices = new Map(buckets.map((bucket, index) => [data.ids[bucket], index]));
  const getTimeIndex = settings.walkForward ? (id: number) => timeIndices.get(id) ?? 0 : undefined;
  const reference = featureSet.fitReference(data, settings, train);
  const featurized = featureSet.createFeaturizer(settings, reference, getTimeIndex)(data);
  const cells = listCells(data, (cell) => data.target[cell] * featurized.scale[cell] > 0, buckets);
  const columns = gatherColumns(featurized.features, cells, stockCount);
  const scale = gather(featurized.scale, cells);
  const labels = gather(data.target, cells).map((target, row) => target / scale[row]);
  const groupOffsets = new Int32Array(buckets.length + 1);
  buckets.forEach((bucket, k) => {
    let row = groupOffsets[k];
    while (Math.floor(cells[row] / stockCount) === bucket) row++;
    groupOffsets[k + 1] = row;
  });
  const weights = labels.map((label) => 1 / (label * label));
  const dataset = { features: [...columns.values()], labels: [labels], weights, groupOffsets };
  return { dataset, reference, featureNames: [...columns.keys()], buckets, cells, scale };
}

/** Fits a fold's ensemble and predicts its test cells, so that its features can be released. */
export function* fitFold(context: FitContext<VolatilityDataset, ResolvedVolatilityOptions, BucketFold>) {
  const { data, settings, getFoldRows } = context.dataset;
  const { models } = context.options;
  const fold = context.fold ?? { train: context.dataset.buckets, test: new Int32Array() };
  const preset = PRESETS[settings.preset];
  const { dataset, reference, featureNames, buckets, cells, scale } = getFoldRows(fold);
  const train = { start: 0, end: fold.train.length };
  const inner = createValidationFold(train, preset.validationFraction, Number(settings.ordered && train.end > 2));
  if (!inner.train.end) {
    const message = `There are too few buckets to fit on for ${context.title}. Decrease \`folds\`.`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { option: "folds" });
  }
  const results = yield* runConcurrently(
    models.map((name) => preset.fitComponent({ ...context, dataset, train, inner }, name)),
  );
  const totalWeight = models.reduce((total, name) => total + preset.blendWeights[name], 0);
  const ensemble = models.map((name, k) => {
    const estimators = results[k].map(({ estimator }) => estimator);
    return createAverageComponent(name, estimators, preset.blendWeights[name] / totalWeight);
  });
  const firstResults = results.map(([first]) => first);

  const predictRange = (rows: IndexRange, calibration: number, components?: Map<string, Float64Array>) =>
    predictRows({ settings, ensemble, calibration }, dataset.features, scale, rows, components);
  const trainRows = getRowRange(dataset, train);
  const targetSum = sum(gather(data.target, cells.subarray(0, trainRows.end)));
  const forecastSum = settings.objective === "unbiased" ? sum(predictRange(trainRows, 1)) : 0;
  const calibration = forecastSum > 0 ? targetSum / forecastSum : 1;
  const start = Math.max(0, buckets.indexOf(fold.test[0]));
  const rows = getRowRange(dataset, { start, end: start + fold.test.length });
  const components = new Map<string, Float64Array>();
  const blend = predictRange(rows, calibration, components);
  const curves = collectCurves(firstResults, models);
  const testCells = cells.slice(rows.start, rows.end);
  return { ...fold, ensemble, calibration, curves, reference, featureNames, cells: testCells, blend, components };
}
