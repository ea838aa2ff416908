// The default features. Each is a log ratio, and the ensemble predicts the ratio of the target to an initial estimate,
// so that one model serves every stock and level of volatility.
import { clamp, log } from "../../../core/math.js";
import { DAY } from "../../../data/time.js";
import { createSparseCellTest } from "../buckets/coverage.js";
import {
  type Buckets,
  computeStockMeans,
  getMainMeasure,
  type BucketGrid,
  listCells,
  selectBucketRows,
} from "../buckets/grid.js";
import type { VolatilitySettings } from "../settings.js";
import { appendMarketMean, broadcastToStocks, computeMarketMean, subtractGrids } from "./cross-section.js";
import type { Feature, FeatureSet, Reference } from "./feature-set.js";
import { AVERAGE_LENGTHS, createHistory, updateAverages } from "./history.js";
import { computeLogRatio, listMeasures, readFilledMeasure, readRatio } from "./measures.js";
import { type Basis, computeTriangleWave, createNeighborFeaturizer, listBases } from "./neighbors.js";
import { readOriginalPrice } from "./prices.js";

/** Candidate neighbors are an evenly spaced sample of at most this size, so that training time is linear in the data. */
const MAX_CANDIDATES = { buckets: 4096, cells: 2 ** 20 };
/** The initial estimate shrinks a bucket's volatility toward its moving averages, or without an order the market's. */
const ORDERED_WEIGHTS = { current: 0.45, fast: 0.35, slow: 0.2 };
const SHUFFLED_WEIGHTS = { current: 0.6, market: 0.4 };
const MIN_INITIAL_ESTIMATE = 0.02;
const MAX_STANDARDIZED_RETURN = 5;
const CALENDAR_PERIODS = { hour: DAY / 24, halfDay: DAY / 2, day: DAY, week: 7 * DAY };

export const defaultFeatureSet: FeatureSet = {
  listReferenceNames(settings) {
    const { volatility, activity } = listMeasures(settings.layout);
    return { grids: [...listBases(settings), "surprise"], typical: [...volatility, ...activity, "target"] };
  },

  fitReference(data, settings, train) {
    const stockCount = data.stocks.length;
    const target = new Float32Array(data.target);
    const computeMeans = (name: string) =>
      computeStockMeans(name === "target" ? target : readFilledMeasure(data, name), stockCount, train);
    const typical = Object.fromEntries(
      this.listReferenceNames(settings).typical.map((name) => [name, computeMeans(name)]),
    );
    const { bases, level } = computeInitialEstimate(maskSparseCells(data, typical), settings, typical);
    const logTarget = computeLogRatio(target.map((value, cell) => value / typical.target[cell % stockCount]));
    const size = Math.min(train.length, MAX_CANDIDATES.buckets, Math.ceil(MAX_CANDIDATES.cells / stockCount));
    const sorted = train.toSorted();
    const candidates = Array.from({ length: size }, (_, k) => sorted[Math.floor((k * train.length) / size)]);
    const grids: Feature[] = [...bases, ["surprise", subtractGrids(logTarget, level)]];
    return {
      ids: Float64Array.from(candidates, (bucket) => data.ids[bucket]),
      grids: Object.fromEntries(grids.map(([name, grid]) => [name, selectBucketRows(grid, stockCount, candidates)])),
      typical,
    };
  },

  createFeaturizer(settings, reference, getTimeIndex) {
    const { layout } = settings;
    const stockCount = settings.stocks.length;
    const { typical } = reference;
    const names = listMeasures(layout);
    const computeNeighborFeatures = createNeighborFeaturizer(settings, reference, getTimeIndex);

    return (unmasked, history) => {
      // A model of format version 1, which has no `objective`, was fitted on unmasked cells.
      const buckets = settings.objective ? maskSparseCells(unmasked, typical) : unmasked;
      const { bases, averages, estimate, level } = computeInitialEstimate(buckets, settings, typical, history);

      function* generateRatios(): Generator<Feature> {
        yield ["level", level];
        for (const name of [...names.volatility, ...names.activity]) {
          const values = computeLogRatio(readRatio(buckets, name, typical[name]));
          yield [name, names.activity.includes(name) ? values : subtractGrids(values, level)];
        }
        for (const name of [getMainMeasure(layout, "return.sum.0"), getMainMeasure(layout, "return.sum.2")]) {
          const means = typical[names.volatility[0]];
          const scores = buckets
            .readMeasure(name)
            .map((sum, cell) => sum / (estimate[cell] * means[cell % stockCount]));
          yield [name, scores.map((score) => clamp(score, -MAX_STANDARDIZED_RETURN, MAX_STANDARDIZED_RETURN) || 0)];
        }
      }

      function* generateFeatures(): Generator<Feature> {
        for (const [name, values] of generateRatios()) yield* appendMarketMean(name, values, stockCount);
        for (const name of [names.volatility[0], names.activity[0]]) {
          const logMeans = typical[name].map((mean) => (mean > 0 ? log(mean) : 0));
          yield [`usual.${name}`, level.map((_, cell) => logMeans[cell % stockCount])];
        }
        yield ["empty", Float32Array.from(buckets.present, (isPresent) => 1 - isPresent)];
        for (const [m, grids] of averages.entries()) {
          for (const [k, average] of grids.entries()) {
            const values = subtractGrids(computeLogRatio(average), m ? bases.get("activity")! : level);
            const name = `${m ? "activity" : "volatility"}.average.${AVERAGE_LENGTHS[k]}`;
            yield* appendMarketMean(name, values, stockCount);
          }
        }
        yield* computeNeighborFeatures(buckets.ids, bases, level);
        if (layout.timed) yield* generateCalendarFeatures(buckets);
      }
      const scale = estimate.map((value, cell) => value * typical.target[cell % stockCount]);
      return { features: generateFeatures(), scale };
    };
  },
};

/** Marks mostly empty cells as absent, since their low volatility comes from missing bars. */
function maskSparseCells(buckets: Buckets, typical: Reference["typical"]): Buckets {
  const isSparse = createSparseCellTest(buckets);
  const meanCounts = typical[getMainMeasure(buckets.layout, "count.0")];
  const cells = listCells(buckets, (cell) => isSparse(cell, meanCounts[cell % meanCounts.length]));
  const fillCells = <Values extends BucketGrid | Uint8Array>(values: Values, value: number) => {
    for (const cell of cells) values[cell] = value;
    return values;
  };
  return {
    ...buckets,
    present: fillCells(buckets.present.slice(), 0),
    readMeasure: (name) => fillCells(buckets.readMeasure(name), NaN),
  };
}

/** `estimate` is each target's initial estimate as a multiple of the stock's mean target, and `level` is its log. */
function computeInitialEstimate(
  buckets: Buckets,
  settings: VolatilitySettings,
  typical: Reference["typical"],
  history = createHistory(buckets.stocks.length),
) {
  const names = listMeasures(settings.layout);
  const [volatility, activity] = [names.volatility[0], names.activity[0]].map((name) =>
    readRatio(buckets, name, typical[name]),
  );
  const market = computeMarketMean(volatility, buckets.stocks.length);
  const averages = settings.ordered ? updateAverages(history, [volatility, activity], buckets.present) : [];
  const [, fast, , slow] = averages[0] ?? [];
  const estimate = volatility.map((current, cell) => {
    const weightedSum = settings.ordered
      ? ORDERED_WEIGHTS.current * current + ORDERED_WEIGHTS.fast * fast[cell] + ORDERED_WEIGHTS.slow * slow[cell]
      : SHUFFLED_WEIGHTS.current * current + SHUFFLED_WEIGHTS.market * market[cell];
    return Math.max(MIN_INITIAL_ESTIMATE, weightedSum);
  });
  const computeBasis = (name: Basis) =>
    name === "price"
      ? readOriginalPrice(buckets, settings.rescaled).map(log)
      : computeLogRatio(name === "volatility" ? volatility : activity);
  const bases = new Map(listBases(settings).map((name) => [name, computeBasis(name)]));
  return { bases, averages, estimate, level: computeLogRatio(estimate) };
}

/** Encodes each bucket's phase in the hour, half day, day and week (UTC) as two triangle waves in quadrature. */
function* generateCalendarFeatures({ ids, stocks, layout }: Buckets): Generator<Feature> {
  for (const [name, period] of Object.entries(CALENDAR_PERIODS)) {
    if (period <= 1000 * layout.bucket) continue;
    for (const quarter of [0, 1]) {
      const waves = ids.map((id) => computeTriangleWave((id % period) / period + quarter / 4));
      yield [`clock.${name}.${quarter}`, broadcastToStocks(waves, stocks.length)];
    }
  }
}
