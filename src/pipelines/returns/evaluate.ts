import { QuantwasmError } from "../../core/errors.js";
import { formatCount, formatTruncatedList } from "../../core/format.js";
import { clamp, sum } from "../../core/math.js";
import { gather } from "../../data/column.js";
import { getRowAssets, getRowTimes, type Panel, slicePanel } from "../../data/panel.js";
import { type Finding, selectRows } from "../../data/quality/index.js";
import { computePermutationImportance } from "../../ensemble/ensemble.js";
import type { Estimate } from "../../metrics/interval.js";
import { createCorrelationScorer } from "../../training/correlation-scorer.js";
import { buildEvaluation, type Evaluation, type FoldBounds } from "../../training/evaluation.js";
import type { ReturnsDataset } from "./dataset.js";
import { countMarketAssets } from "./expressions.js";
import { getBootstrapEdges } from "./folds.js";
import { sampleWarmFeatures } from "./forecast.js";
import { createIcEstimator, estimateFeatureIcs, type InformationCoefficients } from "./information-coefficient.js";
import type { ResolvedReturnsOptions } from "./options.js";
import { BASELINE_NAME, computeBaseline, predictFolds } from "./out-of-fold.js";
import type { ReturnsForecasts } from "./predict.js";
import type { ReturnsFit } from "./presets/preset.js";
import type { ReturnsSettings } from "./settings.js";

const STALE_VERDICT = "Every asset has stale closes, so this result is no evidence that the forecasts work.";
const IMPORTANCE_ROWS = 1000;

export const CORRELATION = { key: "correlation", name: "correlation" } as const;

/** The weighted correlation of forecast and outcome, on rows after everything that their models were fitted on. */
export interface ReturnsEvaluation
  extends
    Evaluation<{ correlation: number }, Required<FoldBounds> & InformationCoefficients & { baseline: number }>,
    InformationCoefficients {
  rows: number;
  assets: number;
  /** The correlation of the 60-bar reversal rule on the same rows, with its interval. */
  baseline: Estimate;
  /** Each feature's own information coefficient over the scored spans, in descending order of magnitude. */
  features: { feature: string; ic: Estimate }[];
  /** The faults that the data-quality step found in the bars. `notes` describes them. */
  findings: Finding[];
  /** Every scored row. */
  predictions: ReturnsForecasts & { target: Float64Array };
  /** Those rows' weights, unless they are all equal. */
  weights?: Float32Array;
  /**
   * What a backtest needs: the bars, and a forecast for each from `firstStep` on, in their order (NaN where the asset
   * was not warm). Unlike the scored rows, these do not depend on which outcomes turned out to be known.
   */
  backtest: { bars: Panel; firstStep: number; forecasts: Float32Array };
}

export function evaluateReturns(
  dataset: ReturnsDataset,
  options: ResolvedReturnsOptions,
  foldFits: readonly ReturnsFit[],
  final: ReturnsFit,
): ReturnsEvaluation {
  const { panel, settings, folds } = dataset;
  const { times } = panel;
  const firstStep = folds[0].test.start;
  const { firstRow, blend, components } = predictFolds(dataset, foldFits, options.threads);
  const testBars = {
    ...slicePanel(panel, firstStep, times.length),
    fields: { prediction: blend, target: dataset.target.subarray(firstRow) },
  };
  const isScored = (row: number) =>
    !Number.isNaN(blend[row] + testBars.fields.target[row]) && settings.market[testBars.assetIndices[row]] > 0;
  const { panel: scored, sourceRows } = selectRows(testBars, isScored);
  if (!sourceRows.length) {
    const message =
      "No bar in the scored spans has both a forecast and a known outcome. The prices are constant, or the bars too sparse for this `horizon` and `window`.";
    throw new QuantwasmError("INSUFFICIENT_DATA", message);
  }
  const { prediction, target } = scored.fields as typeof testBars.fields;
  const baseline = gather(computeBaseline(dataset).subarray(firstRow), sourceRows);
  const weights = dataset.panelWeights && gather(dataset.panelWeights.subarray(firstRow), sourceRows);
  const scoredSteps = { start: 0, end: scored.times.length };
  const foldSteps = folds.map(({ test }) => ({ start: test.start - firstStep, end: test.end - firstStep }));
  const foldRows = foldSteps.map(({ start, end }) => ({
    start: scored.rowOffsets[start],
    end: scored.rowOffsets[end],
  }));
  const edges = getBootstrapEdges(scoredSteps, settings).map((step) => scored.rowOffsets[step]);
  const pooledScorer = createCorrelationScorer(target, weights, foldRows, edges);
  const estimateMetric = (forecast: Float64Array) =>
    applyMinimumIntervalWidth(
      pooledScorer.estimateMetric(forecast),
      target.length / settings.horizon / computeDesignEffect(forecast, target, scored.rowOffsets),
    );
  const estimateIcs = createIcEstimator(scored, settings, options.threads);
  const featureNames = settings.expressions.features.map(([name]) => name);
  const [ensemble] = final.families;
  const evaluation = buildEvaluation(CORRELATION, {
    scorer: { ...pooledScorer, estimateMetric },
    blend: prediction,
    components: new Map(Array.from(components, ([name, column]) => [name, gather(column, sourceRows)])),
    baselines: new Map([[BASELINE_NAME, baseline]]),
    folds: folds.map(({ train, test }, k) => ({
      train: [times[train.start], times[train.end - 1]] as [number, number],
      test: [times[test.start], times[test.end - 1]] as [number, number],
      scoredRows: foldRows[k].end - foldRows[k].start,
      baseline: pooledScorer.computeScores(baseline, k).correlation,
      ...estimateIcs(foldSteps[k]),
    })),
    final: { ensemble, curves: final.curves },
    featureNames,
  });
  return {
    rows: panel.assetIndices.length,
    assets: settings.assets.length,
    ...evaluation,
    ...estimateIcs(scoredSteps),
    baseline: estimateMetric(baseline),
    importance: computePermutationImportance(
      ensemble,
      sampleWarmFeatures(dataset, dataset.finalRange, IMPORTANCE_ROWS),
      featureNames,
    ),
    features: estimateFeatureIcs(dataset, { start: firstStep, end: times.length }),
    meaning: describeForecast(settings),
    verdict: dataset.isAllStale ? STALE_VERDICT : formatVerdict(evaluation.interval),
    findings: dataset.findings,
    notes: [...panel.notes, ...describeUnusedInput(dataset), ...describeMissingBeta(settings, firstStep)],
    predictions: { time: getRowTimes(scored), asset: getRowAssets(scored), prediction, target },
    weights,
    backtest: { bars: panel, firstStep, forecasts: new Float32Array(blend) },
  };
}

export function describeForecast(settings: ReturnsSettings): string {
  const { preset, target, horizon, delay, logReturns } = settings;
  const start = ["the bar's own close", "the next bar's close"][delay] ?? `the close ${delay} bars later`;
  const quantity = `${logReturns ? "log return" : "return"} over ${horizon} bars, starting at ${start}`;
  const subject =
    preset === "published" ? "A forecast is a score, not to scale, for the" : "A forecast is the expected";
  if (countMarketAssets(settings) === 1)
    return `${subject} plain ${quantity}: with one asset there is no market to subtract.`;
  if (target === "raw") return `${subject} plain ${quantity}.`;
  return `${subject} ${quantity}, net of the market${preset === "published" ? " (after a gap in an asset's bars, its plain return)" : ""}.`;
}

/**
 * On a short history the bootstrap underestimates the variance of a score that is high by chance. So an interval is at
 * least as wide as for `outcomeCount` independent outcomes.
 */
function applyMinimumIntervalWidth({ value, low, high }: Estimate, outcomeCount: number): Estimate {
  const margin = 1.96 / Math.sqrt(outcomeCount);
  return { value, low: clamp(value - margin, -1, low), high: clamp(value + margin, high, 1) };
}

/**
 * Returns Kish's design effect: the number of rows of one time step that count as one independent outcome, since the
 * assets' forecasts and outcomes are correlated.
 */
function computeDesignEffect(forecast: Float64Array, target: Float64Array, rowOffsets: Int32Array): number {
  let pairCount = 0;
  for (let step = 1; step < rowOffsets.length; step++) {
    const assetCount = rowOffsets[step] - rowOffsets[step - 1];
    pairCount += assetCount * (assetCount - 1);
  }
  // Each result is the intraclass correlation times `pairCount / target.length`.
  const [forecastTerm, targetTerm] = [forecast, target].map((values) => {
    const mean = sum(values) / values.length;
    let rowSquares = 0;
    let stepSquares = 0;
    for (let step = 1, row = 0; step < rowOffsets.length; step++) {
      let stepSum = 0;
      for (; row < rowOffsets[step]; row++) {
        const deviation = values[row] - mean;
        stepSum += deviation;
        rowSquares += deviation * deviation;
      }
      stepSquares += stepSum * stepSum;
    }
    return stepSquares / rowSquares - 1;
  });
  return 1 + Math.max(0, pairCount && ((forecastTerm * targetTerm * target.length) / pairCount || 0));
}

function formatVerdict([low, high]: number[]): string {
  if (low > 0) return "The forecasts did better than chance on bars that they were not fitted on.";
  if (high < 0) return "The forecasts did worse than chance on bars that they were not fitted on.";
  return "This result cannot be told from zero: it is no evidence that the forecasts work.";
}

function describeMissingBeta({ preset, target, betaWindow }: ReturnsSettings, firstScoredStep: number): string[] {
  if (preset !== "published" || target === "raw" || firstScoredStep + 1 >= betaWindow) return [];
  return [`Until bar ${formatCount(betaWindow)} the published target has no beta, so it is the plain return.`];
}

/** Names the fields that no feature reads, the features without a value, and the assets that never became warm. */
function describeUnusedInput({ panel, program, settings, features, scale, rows }: ReturnsDataset): string[] {
  const unusedFields = (panel.availableFields ?? Object.keys(panel.fields)).filter(
    (field) => !program.fields.has(field),
  );
  const emptyFeatures = program.names.filter((_, j) => features[j]?.every(Number.isNaN));
  const isWarm = new Uint8Array(settings.assets.length);
  for (let row = 0; row < scale.length; row++)
    if (scale[row] >= 0) isWarm[panel.assetIndices[rows ? rows[row] : row]] = 1;
  const coldAssets = settings.assets.filter((_, asset) => !isWarm[asset]);
  return [
    unusedFields.length &&
      `No feature reads these columns: ${formatTruncatedList(unusedFields)}. To use one, name it in an expression of \`features\`.`,
    emptyFeatures.length && `These features are missing in every row: ${formatTruncatedList(emptyFeatures)}.`,
    coldAssets.length &&
      `These assets have fewer than the ${formatCount(settings.warmup)} bars that warm the features, and were not trained on: ${formatTruncatedList(coldAssets)}.`,
  ].filter((note) => typeof note === "string");
}
