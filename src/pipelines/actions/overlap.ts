// Measures how long consecutive trades overlap. Returns that span h dates share increments with those of the previous
// h - 1 dates, so any daily sum of them with persistent weights is a moving average whose autocorrelation ends at lag h.
import { log, sum } from "../../core/math.js";
import type { IndexRange } from "../../core/range.js";
import type { Trades } from "./dataset.js";

/** Squared z-score that the lag-1 autocorrelation of a single series must exceed. */
const SIGNIFICANCE_Z_SQUARED = 4;
/** The autocorrelation falls linearly, and is extrapolated to 0 from this fraction, above its noisy tail. */
const CUTOFF_FRACTION = 0.25;
const MAX_LAG = 1000;

/**
 * Measures the overlap of the returns on `dates`. Besides each return's daily mean it tests the scored return weighted
 * by each feature, because long and short trades, or returns net of the market, cancel in the mean.
 */
export function measureReturnOverlap({ features, returns, groupOffsets }: Trades, dates: IndexRange): number {
  const computeDailyMeans = (values: ArrayLike<number>, weights?: ArrayLike<number>) =>
    new Float64Array(dates.end - dates.start).map((_, d) => {
      const start = groupOffsets[dates.start + d];
      const end = groupOffsets[dates.start + d + 1];
      let total = 0;
      for (let row = start; row < end; row++) {
        const term = values[row] * (weights ? weights[row] : 1);
        if (Number.isFinite(term)) total += term;
      }
      return total / (end - start);
    });
  return Math.max(
    measureOverlap(returns.map((column) => computeDailyMeans(column))),
    measureOverlap(features.map((column) => computeDailyMeans(returns[0], column))),
  );
}

/**
 * Returns the lag at which the pooled autocorrelation of the significantly autocorrelated `dailySeries` reaches 0,
 * or 0 if there is no such series.
 */
export function measureOverlap(dailySeries: readonly Float64Array[]): number {
  // The logarithm is the Bonferroni correction for testing several series.
  const threshold = Math.sqrt(SIGNIFICANCE_Z_SQUARED + 2 * log(dailySeries.length));
  const correlated = dailySeries.map(standardizeSeries).filter((series) => computeZScore(series) > threshold);
  if (!correlated.length) return 0;
  const computePooledAutocorrelation = (lag: number) =>
    sum(correlated.map((series) => computeAutocorrelation(series, lag)));
  const cutoff = CUTOFF_FRACTION * computePooledAutocorrelation(1);
  let lag = 2;
  while (lag < MAX_LAG && computePooledAutocorrelation(lag) > cutoff) lag++;
  return Math.ceil((lag - 1) / (1 - CUTOFF_FRACTION));
}

/** The heteroskedasticity-robust z-score of the lag-1 autocorrelation ρ. For a Gaussian series it is ρ√n. */
function computeZScore(standardized: Float64Array): number {
  const rho = computeAutocorrelation(standardized, 1);
  const squares = standardized.map((value) => value * value);
  return rho * Math.sqrt((1 + 2 * rho * rho) / computeAutocorrelation(squares, 1));
}

/** Centres `series` and scales it to unit norm. A constant series becomes NaN. */
function standardizeSeries(series: Float64Array): Float64Array {
  const mean = sum(series) / series.length;
  const centered = series.map((value) => value - mean);
  const norm = Math.sqrt(computeAutocorrelation(centered, 0));
  return centered.map((value) => value / norm);
}

function computeAutocorrelation(standardized: Float64Array, lag: number): number {
  let total = 0;
  for (let i = lag; i < standardized.length; i++) total += standardized[i] * standardized[i - lag];
  return total;
}
