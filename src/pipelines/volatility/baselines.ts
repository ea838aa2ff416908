// The reference forecasts that a model is compared with.
import { sum } from "../../core/math.js";
import { gather } from "../../data/column.js";
import { toColumnRecord } from "../../ensemble/estimator.js";
import { lstsq } from "../../linalg/index.js";
import { rollingMean } from "../../rolling/index.js";
import { computeStockMeans, getMainMeasure, listCells, mapStockSeries } from "./buckets/grid.js";
import type { LabelledBuckets } from "./buckets/targets.js";

/** The daily, weekly and monthly windows of Corsi's HAR model, applied in buckets. */
const HAR_WINDOWS = [1, 5, 22];
/** The lower bound of a HAR forecast, as a fraction of the stock's mean target. */
const MIN_HAR_FORECAST = 0.01;

/** Fits on the buckets `train`, and returns a function that forecasts cells. */
export type Baseline = (train: Int32Array) => (cells: Int32Array) => Float64Array;

/** Multiplies a baseline by the factor that makes its mean over the training cells equal the mean target. */
export function calibrateBaseline(data: LabelledBuckets, fitBaseline: Baseline): Baseline {
  return (train) => {
    const predictCells = fitBaseline(train);
    const labelled = listCells(data, (cell) => data.target[cell] > 0, train);
    const calibration = sum(gather(data.target, labelled)) / sum(predictCells(labelled));
    return (cells) => predictCells(cells).map((forecast) => calibration * forecast);
  };
}

/** Computes each stock's mean target over `train`. A stock that has none gets the mean of the others' means. */
function computeMeanTargets({ target, stocks }: LabelledBuckets, train: Int32Array): Float32Array {
  const means = computeStockMeans(new Float32Array(target), stocks.length, train);
  const validMeans = means.filter((mean) => mean > 0);
  return means.map((mean) => (mean > 0 ? mean : sum(validMeans) / validMeans.length));
}

/** Forecasts the input bucket's volatility, or where that is zero or missing, the stock's mean target. */
export function createPersistenceBaseline(data: LabelledBuckets): Baseline {
  const volatility = data.readMeasure(getMainMeasure(data.layout));
  return (train) => {
    const means = computeMeanTargets(data, train);
    return (cells) => Float64Array.from(cells, (cell) => volatility[cell] || means[cell % means.length]);
  };
}

/**
 * The HAR regression on trailing means of volatility. `order` lists the buckets by time. It is pooled over stocks, each
 * divided by its mean target, and weighted to minimize RMSPE, as the model is.
 */
export function createHarBaseline(data: LabelledBuckets, order: Int32Array): Baseline {
  const stockCount = data.stocks.length;
  const volatility = data.readMeasure(getMainMeasure(data.layout));
  const trailingMeans = HAR_WINDOWS.map((window) =>
    mapStockSeries(volatility, stockCount, order, (series) => rollingMean(series, { window, minPeriods: 1 })),
  );
  return (train) => {
    const means = computeMeanTargets(data, train);
    const gatherRatios = (grid: ArrayLike<number>, cells: Int32Array) =>
      Float64Array.from(cells, (cell) => (Number.isNaN(grid[cell]) ? 1 : grid[cell] / means[cell % stockCount]));
    const gatherInputs = (cells: Int32Array) => toColumnRecord(trailingMeans.map((grid) => gatherRatios(grid, cells)));
    const labelled = listCells(data, (cell) => data.target[cell] > 0, train);
    const y = gatherRatios(data.target, labelled);
    const fit = lstsq(gatherInputs(labelled), y, { intercept: true, weights: y.map((value) => 1 / (value * value)) });
    return (cells) =>
      fit
        .predict(gatherInputs(cells))
        .map((ratio, row) => Math.max(MIN_HAR_FORECAST, ratio) * means[cells[row] % stockCount]);
  };
}
