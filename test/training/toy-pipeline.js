// A complete pipeline: it forecasts a table's column `y` from its other columns, with rows in time order.
import * as v from "valibot";
import { integerSchema } from "../../dist/core/options.js";
import { divideRange } from "../../dist/core/range.js";
import { deserializeField } from "../../dist/core/serialization.js";
import {
  createAverageComponent,
  ensembleSchema,
  predictEnsemble,
  serializeEnsemble,
} from "../../dist/ensemble/ensemble.js";
import { collectCurves } from "../../dist/ensemble/fit-task.js";
import { createCorrelationScorer } from "../../dist/training/correlation-scorer.js";
import { createFitTask } from "../../dist/training/dataset.js";
import { buildEvaluation, predictOutOfFold } from "../../dist/training/evaluation.js";
import { PipelineModel } from "../../dist/training/model.js";
import { SEARCH_FOLD_COUNT } from "../../dist/training/pipeline.js";
import { createExpandingFolds, divideLastHalf } from "../../dist/training/splits.js";

const METRIC = { key: "correlation", name: "correlation" };
const FORMAT = { kind: "toy model" };
const PRESETS = {
  default: { models: ["trees", "linear"], estimators: { trees: { leaves: 7 }, linear: { ridge: 1 } } },
  published: { models: ["linear"], estimators: {} },
};

function buildDataset({ y, ...columns }, { folds, gap }, rowCount = y.length) {
  const toFloats = (column) => Float64Array.from(column).subarray(0, rowCount);
  return {
    featureNames: Object.keys(columns),
    features: Object.values(columns).map(toFloats),
    labels: [toFloats(y)],
    groupOffsets: divideRange({ start: 0, end: rowCount }, rowCount),
    folds: createExpandingFolds(divideLastHalf({ start: 0, end: rowCount }, folds), gap),
  };
}

function* fitEnsemble(context) {
  const { dataset, options, fold } = context;
  const train = fold?.train ?? { start: 0, end: dataset.labels[0].length };
  const results = yield options.models.map((kind) =>
    createFitTask(context, kind, PRESETS[options.preset].estimators[kind] ?? {}, train),
  );
  const ensemble = results.map(({ estimator }) =>
    createAverageComponent(estimator.kind, [estimator], 1 / results.length),
  );
  return { ensemble, curves: collectCurves(results) };
}

function evaluateFolds({ features, featureNames, labels, folds }, foldFits, final) {
  const testRanges = folds.map(({ test }) => test);
  const first = testRanges[0].start;
  const target = labels[0].subarray(first);
  const foldRows = testRanges.map(({ start, end }) => ({ start: start - first, end: end - first }));
  const evaluation = buildEvaluation(METRIC, {
    ...predictOutOfFold(testRanges, (k, onComponent) =>
      predictEnsemble(foldFits[k].ensemble, features, onComponent, testRanges[k]),
    ),
    scorer: createCorrelationScorer(target, undefined, foldRows, divideRange({ start: 0, end: target.length }, 20)),
    baselines: new Map([["the previous value", labels[0].subarray(first - 1, -1)]]),
    folds: testRanges.map(({ start, end }) => ({ scoredRows: end - start })),
    final,
    featureNames,
  });
  const verdict = evaluation.interval[0] > 0 ? "The forecasts beat chance." : "The forecasts show no skill.";
  return { ...evaluation, meaning: "A forecast is the expected y.", verdict, notes: [] };
}

export class ToyModel extends PipelineModel {
  static pipeline = {
    name: "toy",
    modelName: "ToyModel",
    metric: METRIC,
    presets: PRESETS,
    createOptionEntries: () => ({ folds: v.optional(integerSchema(1), 3), gap: v.optional(integerSchema(0), 1) }),
    buildDataset,
    fit: fitEnsemble,
    assembleModel: (dataset, { preset }, foldFits, final) => ({
      state: { settings: { preset, features: dataset.featureNames }, ensemble: final.ensemble },
      evaluation: evaluateFolds(dataset, foldFits, final),
    }),
    searchable: { datasetOptions: [], fitOptions: [] },
    splitForSearch: (table) => ({
      description: "the first half of the rows",
      buildRankingDataset: (options) =>
        buildDataset(table, { ...options, folds: SEARCH_FOLD_COUNT }, table.y.length >> 1),
    }),
    scoreCandidate: (dataset, _options, foldFits) => [evaluateFolds(dataset, foldFits, foldFits.at(-1)).correlation],
    format: FORMAT,
    serializeState: ({ settings, ensemble }) => ({ settings, ensemble: serializeEnsemble(ensemble) }),
    deserializeState: ({ settings, ensemble }) => ({
      settings,
      ensemble: deserializeField(
        ensemble,
        FORMAT.kind,
        "members",
        ensembleSchema(FORMAT.kind, settings.features.length),
      ),
    }),
  };

  predict(table) {
    const features = this.settings.features.map((name) => Float64Array.from(table[name]));
    return predictEnsemble(this.state.ensemble, features);
  }
}
