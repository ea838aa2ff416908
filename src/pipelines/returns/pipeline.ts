import { pluralize } from "../../core/format.js";
import { lowerBound } from "../../core/math.js";
import { type BarsInput, toPanel } from "../../data/bars.js";
import { slicePanel } from "../../data/panel.js";
import { cleanBars } from "../../data/quality/index.js";
import { computeCorrelation } from "../../metrics/metrics.js";
import { type Pipeline, SEARCH_FOLD_COUNT, type SearchScore } from "../../training/pipeline.js";
import { buildFolds, buildReturnsDataset, readTrainingBars, type ReturnsDataset } from "./dataset.js";
import { CORRELATION, evaluateReturns, type ReturnsEvaluation } from "./evaluate.js";
import { createReturnsOptionEntries, type ResolvedReturnsOptions, validateReturnsOptions } from "./options.js";
import { predictFolds } from "./out-of-fold.js";
import { PRESETS } from "./presets/index.js";
import type { ReturnsFit } from "./presets/preset.js";
import { deserializeState, MODEL_FORMAT, type ReturnsState, serializeState } from "./saved.js";

export const returnsPipeline: Pipeline<
  BarsInput,
  ResolvedReturnsOptions,
  ReturnsDataset,
  ReturnsFit,
  ReturnsState,
  ReturnsEvaluation
> = {
  name: "returns",
  modelName: "ReturnsModel",
  metric: CORRELATION,
  presets: PRESETS,
  createOptionEntries: createReturnsOptionEntries,
  validateOptions: validateReturnsOptions,
  normalizeInput: (bars) => toPanel(bars),
  buildDataset: (bars, options) => buildReturnsDataset(cleanBars(readTrainingBars(bars, options)), options),
  fit: (context) =>
    PRESETS[context.options.preset].fit({ ...context, train: context.fold?.train ?? context.dataset.finalRange }),
  assembleModel(dataset, options, foldFits, finalFit) {
    const fits = applyPresetCalibration(dataset, [...foldFits, finalFit], options);
    const state = { settings: dataset.settings, families: fits.at(-1)!.families, program: dataset.program };
    return { state, evaluation: evaluateReturns(dataset, options, fits.slice(0, -1), fits.at(-1)!) };
  },
  searchable: { datasetOptions: ["window", "trainWindow"], fitOptions: ["recencyHalflife"] },
  splitForSearch(bars, options) {
    const panel = readTrainingBars(bars, options);
    const cleaned = cleanBars(panel);
    // Labels are computed from these bars alone, so none overlaps the first scored bar.
    const end = lowerBound(panel.times, cleaned.panel.times[buildFolds(cleaned, options).folds[0].test.start]);
    const head = cleanBars(slicePanel(panel, 0, end));
    return {
      description: `the ${pluralize(end, "bar")} before the first scored span`,
      buildRankingDataset: (candidate) =>
        buildReturnsDataset(head, {
          ...candidate,
          folds: SEARCH_FOLD_COUNT,
          boundaries: undefined,
          refitEvery: undefined,
        }),
    };
  },
  scoreCandidate,
  format: MODEL_FORMAT,
  serializeState,
  deserializeState,
};

function applyPresetCalibration(
  dataset: ReturnsDataset,
  fits: ReturnsFit[],
  options: ResolvedReturnsOptions,
): ReturnsFit[] {
  return PRESETS[dataset.settings.preset].calibrate?.(dataset, fits, options) ?? fits;
}

/** Every candidate is scored on the same rows, so one whose window is not yet full forecasts zero. */
function scoreCandidate(dataset: ReturnsDataset, options: ResolvedReturnsOptions, foldFits: ReturnsFit[]): SearchScore {
  const { settings, panel, panelWeights } = dataset;
  const { firstRow, blend } = predictFolds(
    dataset,
    applyPresetCalibration(dataset, foldFits, options),
    options.threads,
  );
  const target = dataset.target
    .subarray(firstRow)
    .map((value, i) => (settings.market[panel.assetIndices[firstRow + i]] ? value : NaN));
  return [
    computeCorrelation(
      blend.map((value) => value || 0),
      target,
      panelWeights?.subarray(firstRow),
    ),
  ];
}
