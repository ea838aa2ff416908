import { pluralize } from "../../core/format.js";
import { concatenate, gather } from "../../data/column.js";
import { computeRmspe } from "../../metrics/metrics.js";
import { rejectUnusedOption } from "../../training/options.js";
import { type Pipeline, SEARCH_FOLD_COUNT } from "../../training/pipeline.js";
import { toBuckets, type VolatilityInput } from "./buckets/data.js";
import { listCells } from "./buckets/grid.js";
import { labelBuckets, type LabelledBuckets } from "./buckets/targets.js";
import { buildDataset, fitFold, type FoldFit, type VolatilityDataset } from "./dataset.js";
import { measureDrift } from "./drift.js";
import { evaluateFolds, METRIC, type VolatilityEvaluation } from "./evaluate.js";
import { buildFolds, buildRandomFolds } from "./folds.js";
import { Forecaster } from "./forecaster.js";
import { PRESETS } from "./presets/index.js";
import { deserializeForecaster, FORMAT, serializeForecaster } from "./serialization.js";
import { createVolatilityOptionEntries, type ResolvedVolatilityOptions } from "./settings.js";

export const volatilityPipeline: Pipeline<
  VolatilityInput,
  ResolvedVolatilityOptions,
  VolatilityDataset,
  FoldFit,
  Forecaster,
  VolatilityEvaluation
> = {
  name: "volatility",
  modelName: "VolatilityModel",
  metric: METRIC,
  presets: PRESETS,
  createOptionEntries: createVolatilityOptionEntries,
  validateOptions: (options) =>
    rejectUnusedOption(options, "modelsPerKind", options.preset === "published", '`preset: "published"`'),
  buildDataset: (input, options) => buildDataset(readLabelledBuckets(input, options), options),
  fit: fitFold,
  *assembleModel(dataset, { seed }, foldFits, final) {
    const { data, settings, order, buckets } = dataset;
    const evaluation = evaluateFolds(dataset, foldFits, final);
    if (order !== "unknown") evaluation.drift = yield* measureDrift(data, buckets, seed);
    const state = new Forecaster(settings, final.reference, final.ensemble, final.calibration, data.calendar);
    return { state, evaluation };
  },
  searchable: { datasetOptions: [], fitOptions: [] },
  splitForSearch(input, options) {
    const data = readLabelledBuckets(input, options);
    const outer = buildFolds(data, options);
    // Random folds would score every bucket, so half are reserved for the ranking and only the others are scored.
    const half = outer.buckets.length >> 1;
    const folds = outer.order === "unknown" ? buildRandomFolds(outer.buckets, options.folds, half) : outer;
    const ranked = outer.order === "unknown" ? outer.buckets.subarray(0, half) : outer.folds[0].train;
    const isKnown = outer.order === "known";
    const order = isKnown || outer.order === "unknown" ? undefined : gather(data.ids, ranked);
    const selected = isKnown ? Int32Array.from(data.ids.keys()).subarray(0, ranked.at(-1)! + 1) : ranked.toSorted();
    return {
      description: `the ${pluralize(ranked.length, "bucket")} that no fold scores`,
      buildRankingDataset() {
        const rankingOptions = { ...options, folds: SEARCH_FOLD_COUNT, order, risingStock: undefined };
        const dataset = buildDataset(selectBuckets(data, selected), rankingOptions);
        // All candidates share each fold's features.
        const foldRows = new Map(dataset.folds.map((fold) => [fold, dataset.getFoldRows(fold)]));
        return { ...dataset, sequential: false, getFoldRows: (fold) => foldRows.get(fold)! };
      },
      buildFinalDataset: (winner) => buildDataset(data, winner, folds),
    };
  },
  scoreCandidate({ data }, _options, foldFits) {
    const targets = foldFits.map(({ cells }) => gather(data.target, cells));
    return [computeRmspe(concatenate(foldFits.map(({ blend }) => blend)), concatenate(targets))];
  },
  format: FORMAT,
  serializeState: serializeForecaster,
  deserializeState: deserializeForecaster,
};

function readLabelledBuckets(input: VolatilityInput, { bucket, targets, ordered }: ResolvedVolatilityOptions) {
  return labelBuckets(toBuckets(input, bucket, true), targets, ordered);
}

/** Returns a view of the buckets at the ascending `indices`. */
function selectBuckets(data: LabelledBuckets, indices: Int32Array): LabelledBuckets {
  const cells = listCells(data, () => true, indices);
  return {
    ...data,
    ids: gather(data.ids, indices),
    lastSeconds: gather(data.lastSeconds, indices),
    present: Uint8Array.from(cells, (cell) => data.present[cell]),
    target: gather(data.target, cells),
    readMeasure: (name) => gather(data.readMeasure(name), cells),
  };
}
