import { QuantwasmError } from "../../core/errors.js";
import { pluralize } from "../../core/format.js";
import { divideRange } from "../../core/range.js";
import { concatenate, gather } from "../../data/column.js";
import { formatInterval } from "../../data/interval.js";
import { blockBootstrap, type Estimate } from "../../metrics/interval.js";
import { computeQlike, computeRmspe } from "../../metrics/metrics.js";
import { buildEvaluation, type Evaluation, type FoldBounds, type Metric } from "../../training/evaluation.js";
import { calibrateBaseline, createHarBaseline, createPersistenceBaseline } from "./baselines.js";
import { getBucketKeys } from "./buckets/bucket-features.js";
import { listCells, listSources } from "./buckets/grid.js";
import type { FoldFit, VolatilityDataset } from "./dataset.js";
import type { Drift } from "./drift.js";
import type { Folds } from "./folds.js";
import type { VolatilityForecasts } from "./forecaster.js";
import { PRESETS } from "./presets/index.js";
import type { VolatilitySettings } from "./settings.js";

export type VolatilityScores = { rmspe: number; qlike: number };

/** Out-of-fold scores on whole buckets. Lower is better. The baselines are "last bucket" and, with an order, "HAR". */
export interface VolatilityEvaluation extends Evaluation<
  VolatilityScores,
  FoldBounds & { trainBuckets: number; testBuckets: number }
> {
  /** The count of pairs of stock and bucket that have a target. */
  rows: number;
  stocks: number;
  buckets: number;
  /** The origin of the buckets' time order. If it is unknown, folds are random. */
  order: Folds["order"];
  /** Whether a `timeId` is a time in milliseconds. */
  timed: boolean;
  /** Whether features read later buckets, as the published preset's do. */
  lookAhead: boolean;
  /** Adversarial validation, if there is an order. */
  drift?: Drift;
  /** Every scored row, fold by fold. */
  predictions: VolatilityForecasts & { target: Float64Array };
}

export const METRIC: Metric<"rmspe"> = { key: "rmspe", name: "RMSPE", lowerIsBetter: true };
/** The bootstrap's block count. Errors are autocorrelated, so blocks of ordered buckets must be long. */
const BLOCK_COUNTS = { ordered: 20, shuffled: 100 };
const PRICE_NAMES = { book: "the weighted average price", trades: "trade prices", bars: "the closes" };
const ORDER_NOTES: Partial<Record<Folds["order"], string>> = {
  unknown:
    "The time order is unknown, so folds are random buckets and some training buckets are later than scored ones. Expect a worse score on a later period.",
  recovered: "The folds follow a time order recovered from prices, which may be partly wrong or reversed.",
};

export function evaluateFolds(
  dataset: VolatilityDataset,
  fits: readonly FoldFit[],
  final: FoldFit,
): VolatilityEvaluation {
  const { data, settings, order } = dataset;
  const poolFolds = (getColumn: (fit: FoldFit) => ArrayLike<number>) => concatenate(fits.map(getColumn));
  const cells = new Int32Array(poolFolds((fit) => fit.cells));
  if (!cells.length)
    throw new QuantwasmError(
      "INSUFFICIENT_DATA",
      "No stock has targets in both the training and test buckets of a fold.",
    );
  const keys = getBucketKeys(data, cells);
  const target = gather(data.target, cells);
  const prediction = poolFolds((fit) => fit.blend);
  const blockEdges = divideIntoBlocks(keys.timeId, order === "unknown" ? BLOCK_COUNTS.shuffled : BLOCK_COUNTS.ordered);
  const foldEdges = [0];
  for (const fit of fits) foldEdges.push(foldEdges.at(-1)! + fit.cells.length);

  const baselines = new Map([["last bucket", createPersistenceBaseline(data)]]);
  if (order === "known") baselines.set("HAR", createHarBaseline(data, Int32Array.from(data.ids.keys())));
  if (order === "given") baselines.set("HAR", createHarBaseline(data, dataset.buckets));
  const getBounds = (buckets: Int32Array): [number, number] => [data.ids[buckets[0]], data.ids[buckets.at(-1)!]];
  const evaluation = buildEvaluation(METRIC, {
    scorer: {
      computeScores(forecast: Float64Array, k?: number) {
        const [predicted, actual] = [forecast, target].map((column) =>
          k === undefined ? column : column.subarray(foldEdges[k], foldEdges[k + 1]),
        );
        return { rmspe: computeRmspe(predicted, actual), qlike: computeQlike(predicted, actual) };
      },
      estimateMetric: (forecast) => estimateRmspe(target, blockEdges, forecast),
      estimateGain: (forecast, baseline) => estimateRmspe(target, blockEdges, baseline, forecast),
    },
    blend: prediction,
    components: new Map(final.ensemble.map(({ name }) => [name, poolFolds((fit) => fit.components.get(name)!)])),
    baselines: new Map(
      baselines.entries().map(([name, baseline]) => {
        const fitBaseline = settings.objective === "unbiased" ? calibrateBaseline(data, baseline) : baseline;
        return [name, poolFolds((fit) => fitBaseline(fit.train)(fit.cells))];
      }),
    ),
    folds: fits.map(({ train, test, cells: { length } }) => ({
      ...(order !== "unknown" && { train: getBounds(train), test: getBounds(test) }),
      trainBuckets: train.length,
      testBuckets: test.length,
      scoredRows: length,
    })),
    final,
    featureNames: final.featureNames,
  });
  const countTargets = (buckets?: Iterable<number>) => listCells(data, (cell) => data.target[cell] > 0, buckets).length;
  const unscoredCount = countTargets(poolFolds((fit) => fit.test)) - cells.length;
  const unscoredNote = `Did not score ${pluralize(unscoredCount, "target")} of stocks that had none in the fold's training buckets.`;
  const lookAhead = PRESETS[settings.preset].looksAhead;
  return {
    rows: countTargets(),
    stocks: data.stocks.length,
    buckets: data.ids.length,
    ...evaluation,
    order,
    timed: settings.layout.timed,
    lookAhead,
    meaning: describeForecast(settings),
    verdict: formatVerdict(evaluation.baselines, lookAhead, order),
    notes: [...data.notes, unscoredCount ? unscoredNote : undefined, ORDER_NOTES[order]].filter(
      (note) => note !== undefined,
    ),
    predictions: { ...keys, prediction, target },
  };
}

/** Returns the row edges of at most `blockCount` blocks of whole buckets. */
function divideIntoBlocks(timeId: Float64Array, blockCount: number): number[] {
  const starts = [...timeId.keys()].filter((row) => timeId[row] !== timeId[row - 1]);
  const edges = divideRange({ start: 0, end: starts.length }, Math.min(blockCount, starts.length));
  return edges.map((k) => starts[k] ?? timeId.length);
}

/** Estimates the RMSPE of the first forecast, minus that of the second if there is one. */
function estimateRmspe(target: Float64Array, edges: readonly number[], ...forecasts: Float64Array[]): Estimate {
  const blocks = edges.slice(1).map((end, k) => {
    const errors = forecasts.map((forecast) =>
      computeRmspe(forecast.subarray(edges[k], end), target.subarray(edges[k], end)),
    );
    return [end - edges[k], ...errors.map((error) => error * error * (end - edges[k]))];
  });
  return blockBootstrap(blocks, ([rows, first, second = 0]) => Math.sqrt(first / rows) - Math.sqrt(second / rows));
}

export function describeForecast({ layout, objective }: VolatilitySettings): string {
  const level =
    objective === "unbiased"
      ? "It is scaled to the mean outcome."
      : "It minimizes RMSPE, so it is below the mean outcome.";
  return `A forecast is the target that follows a bucket of ${formatInterval(1000 * layout.bucket)}: unless other targets were given, the next bucket's realized volatility of ${PRICE_NAMES[listSources(layout)[0]]}, not annualised. ${level}`;
}

function formatVerdict(
  baselines: VolatilityEvaluation["baselines"],
  lookAhead: boolean,
  order: Folds["order"],
): string {
  if (lookAhead)
    return "This score looks ahead: its features average over later buckets, so no live forecast can be expected to match it.";
  const better = baselines.filter(({ gain }) => gain.high < 0);
  const unbeaten = baselines.filter(({ gain }) => !(gain.low > 0));
  const comparison = better.length ? "did worse than" : unbeaten.length ? "cannot be told from" : "beat";
  const compared = [better, unbeaten, baselines].find(({ length }) => length)!;
  const names = compared.map(({ name }) => (name === "HAR" ? "the HAR regression" : "the last bucket repeated"));
  const scope =
    order === "unknown" ? " Those buckets are from the training period, so this is no test of a later one." : "";
  return `By RMSPE, the forecasts ${comparison} ${names.join(" and ")} on buckets that they were not fitted on.${scope}`;
}
