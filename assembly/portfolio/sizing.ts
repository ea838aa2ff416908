// Mean-variance position sizing with a no-trade band. docs/positions.md states the rule.
import { Doubles, Ints } from "../common/shared-kernel";
import {
  computeNormalizer,
  Covariance,
  getObservationCount,
  getRowAddress,
  sumCrossProducts,
  updateCovariance,
} from "./covariance";

export const NEUTRAL: i32 = 0;
export const LONG_ONLY: i32 = 1;
export const DIRECTIONAL: i32 = 2;
/** Directional while only one asset has had a forecast, and neutral afterwards. */
export const NEUTRAL_IF_SEVERAL: i32 = 3;

/** The number of returns that an asset needs before it is traded. */
const MIN_OBSERVATIONS: f64 = 20;
/** A return is winsorized at this many standard deviations, so that one bad tick does not inflate the risk for long. */
const MAX_RETURN_Z_SCORE: f64 = 10;
/** An asset's variance counts as at least this fraction of the squared mean deviation, so that a pegged price gets no huge aim. */
const MIN_VARIANCE_FRACTION: f64 = 1.0 / 16;
/** The predicted variance of the portfolio is held below this multiple of the target variance. */
const MAX_VARIANCE_RATIO: f64 = 4;
/** Forecasts are clipped here, so that no sum of their squares overflows. */
const MAX_FORECAST: f64 = 1e6;
const MAX_SOLVER_ITERATIONS = 100;
const NET_TOLERANCE: f64 = 1e-13;

/** What the sizer remembers of one asset. Every field is f64, so the array of structs is saved as numbers. */
@unmanaged
export class AssetState {
  lastClose: f64;
  weight: f64;
  /** The weight that a fee of 0 and a risk aversion of 1 would give. Its risk calibrates the risk aversion. */
  frictionlessWeight: f64;
  forecast: f64;
  /** 1 from the first forecast on, and 0 before. */
  hasHadForecast: f64;
  /** The number of time steps for which `forecast` is still valid. */
  remainingSteps: f64;
  absentSteps: f64;
  /** The standard deviation of one bar's return, if the caller supplied one, or else 0. */
  volatility: f64;
}

/** Exponentially weighted sums over the time steps that had forecasts. */
@unmanaged
export class Calibration {
  weightSum: f64;
  varianceSum: f64;
  exposureSum: f64;
  /** The first bar's time, and the number of time steps since. They give the number of bars per year. */
  firstTime: f64;
  stepCount: f64;
}


@unmanaged
export class Sizer {
  mode: i32;
  horizon: f64;
  /** The fee plus slippage, as a fraction of the traded value. */
  cost: f64;
  /** The target variance of the portfolio's return per millisecond. */
  targetVarianceRate: f64;
  maxLeverage: f64;
  maxWeight: f64;
  /** After this many time steps without a bar, an asset's position is closed. */
  maxAbsentSteps: f64;
  covariance: Covariance;
  calibration: Calibration;
  assets: usize;
  /** Five arrays of `capacity` + 1 values. */
  scratch: usize;
  capacity: i32;
}

/** Bars in compressed sparse row layout. Assets are numbered in order of their first bar. */
@unmanaged
export class SizerInput {
  stepCount: i32;
  times: Doubles;
  rowOffsets: Ints;
  assetIndices: Ints;
  closes: Doubles;
  /** NaN where a bar has no forecast. */
  forecasts: Doubles;
  /** Null, or NaN where past returns decide. */
  volatilities: Doubles;
  /** Receives the step, asset and weight of each order. */
  orders: Doubles;
}

// @ts-ignore: decorator
@inline
function getAsset(sizer: Sizer, i: i32): AssetState {
  return changetype<AssetState>(sizer.assets + offsetof<AssetState>() * i);
}

// @ts-ignore: decorator
@inline
function getScratch(sizer: Sizer, index: i32): Doubles {
  return changetype<Doubles>(sizer.scratch + ((<usize>((sizer.capacity + 1) * index)) << 3));
}

/** Advances the sizer over the input's time steps, and returns the number of orders. */
export function sizePositions(sizerAddress: usize, inputAddress: usize): i32 {
  const sizer = changetype<Sizer>(sizerAddress);
  const input = changetype<SizerInput>(inputAddress);
  const weights = getScratch(sizer, 0);
  let orderCount = 0;
  for (let step = 0; step < input.stepCount; step++) {
    observeBars(sizer, input, step);
    const calibration = sizer.calibration;
    if (calibration.stepCount == 0) calibration.firstTime = input.times[step];
    const meanInterval = (input.times[step] - calibration.firstTime) / calibration.stepCount;
    calibration.stepCount += 1;
    chooseWeights(sizer, sizer.targetVarianceRate * meanInterval, weights);
    for (let i = 0; i < sizer.covariance.assetCount; i++) {
      const asset = getAsset(sizer, i);
      if (weights[i] == asset.weight || !isFinite(weights[i])) continue;
      asset.weight = weights[i];
      input.orders[3 * orderCount] = step;
      input.orders[3 * orderCount + 1] = i;
      input.orders[3 * orderCount + 2] = weights[i] + 0;
      orderCount++;
    }
  }
  return orderCount;
}

/** Updates the covariance matrix and each asset's forecast from one time step's bars. */
function observeBars(sizer: Sizer, input: SizerInput, step: i32): void {
  const covariance = sizer.covariance;
  const returns = getScratch(sizer, 0);
  for (let row = input.rowOffsets[step]; row < input.rowOffsets[step + 1]; row++) {
    covariance.assetCount = max(covariance.assetCount, input.assetIndices[row] + 1);
  }
  for (let i = 0; i < covariance.assetCount; i++) {
    const asset = getAsset(sizer, i);
    returns[i] = NaN;
    asset.absentSteps += 1;
    asset.remainingSteps = max(0, asset.remainingSteps - 1);
  }
  for (let row = input.rowOffsets[step]; row < input.rowOffsets[step + 1]; row++) {
    const i = input.assetIndices[row];
    const asset = getAsset(sizer, i);
    const limit = MAX_RETURN_Z_SCORE * computePastDeviation(covariance, i);
    const change = input.closes[row] / asset.lastClose - 1;
    returns[i] = limit > 0 ? max(-limit, min(limit, change)) : change;
    asset.lastClose = input.closes[row];
    asset.absentSteps = 0;
    asset.volatility = input.volatilities && input.volatilities[row] > 0 ? input.volatilities[row] : 0;
    if (isNaN(input.forecasts[row])) continue;
    asset.forecast = max(-MAX_FORECAST, min(MAX_FORECAST, input.forecasts[row]));
    asset.hasHadForecast = 1;
    asset.remainingSteps = sizer.horizon;
  }
  updateCovariance(changetype<usize>(covariance), changetype<usize>(returns), 1);
}

/** The standard deviation of asset i's past returns, or NaN if it has too few. */
// @ts-ignore: decorator
@inline
function computePastDeviation(covariance: Covariance, i: i32): f64 {
  if (getObservationCount(covariance, i) < MIN_OBSERVATIONS) return NaN;
  return sqrt(changetype<Doubles>(getRowAddress(covariance, i))[i]) * computeNormalizer(covariance, i);
}

function chooseWeights(sizer: Sizer, targetVariance: f64, weights: Doubles): void {
  const assetCount = sizer.covariance.assetCount;
  let forecastAssetCount: f64 = 0;
  for (let i = 0; i < assetCount; i++) forecastAssetCount += getAsset(sizer, i).hasHadForecast;
  const mode = sizer.mode == NEUTRAL_IF_SEVERAL ? (forecastAssetCount > 1 ? NEUTRAL : DIRECTIONAL) : sizer.mode;
  const deviations = getScratch(sizer, 1);
  const gains = getScratch(sizer, 2);
  computeInverseVariances(sizer, deviations, gains);
  const scale = calibrateScale(sizer, mode, targetVariance, deviations, gains);
  for (let i = 0; i < assetCount; i++) gains[i] *= scale;

  // In a neutral book every forecast is lowered by a common shift, the Lagrange multiplier of the constraint.
  let net = applyBands(sizer, mode, gains, 0, weights);
  if (mode == NEUTRAL && abs(net) > NET_TOLERANCE) net = solveNeutralShift(sizer, gains, net, weights);
  let longs: f64 = 0;
  let shorts: f64 = 0;
  for (let i = 0; i < assetCount; i++) {
    longs += max(0, weights[i]);
    shorts -= min(0, weights[i]);
  }
  // If too few assets can trade, the larger side is reduced instead. Then both are reduced to the leverage limit.
  const isUnbalanced = mode == NEUTRAL && abs(net) > NET_TOLERANCE;
  const exposure = isUnbalanced ? 2 * min(longs, shorts) : longs + shorts;
  if (!isUnbalanced && exposure <= sizer.maxLeverage * (1 + NET_TOLERANCE)) return;
  const factor = exposure > sizer.maxLeverage ? sizer.maxLeverage / exposure : 1;
  for (let i = 0; i < assetCount; i++) {
    if (weights[i] != 0)
      weights[i] *= isUnbalanced ? (factor * exposure) / (2 * (weights[i] > 0 ? longs : shorts)) : factor;
  }
}

/** Writes each asset's standard deviation per bar, and 1 over its variance over the horizon. Both are 0 if it has no forecast. */
function computeInverseVariances(sizer: Sizer, deviations: Doubles, inverseVariances: Doubles): void {
  const assetCount = sizer.covariance.assetCount;
  let deviationSum: f64 = 0;
  let count: f64 = 0;
  for (let i = 0; i < assetCount; i++) {
    const asset = getAsset(sizer, i);
    const pastDeviation = computePastDeviation(sizer.covariance, i);
    const isActive = asset.remainingSteps > 0 && asset.absentSteps <= sizer.maxAbsentSteps && pastDeviation > 0;
    deviations[i] = !isActive ? 0 : asset.volatility > 0 ? asset.volatility : pastDeviation;
    deviationSum += deviations[i];
    count += f64(isActive);
  }
  const minVariance = (MIN_VARIANCE_FRACTION * deviationSum * deviationSum) / (count * count);
  for (let i = 0; i < assetCount; i++) {
    const variance = max(minVariance, deviations[i] * deviations[i]);
    inverseVariances[i] = deviations[i] > 0 ? 1 / (sizer.horizon * variance) : 0;
  }
}

/** Returns 1 over the risk aversion at which trading without costs would meet the volatility and leverage targets. */
function calibrateScale(
  sizer: Sizer,
  mode: i32,
  targetVariance: f64,
  deviations: Doubles,
  inverseVariances: Doubles,
): f64 {
  const covariance = sizer.covariance;
  let forecastSum: f64 = 0;
  let inverseVarianceSum: f64 = 0;
  for (let i = 0; i < covariance.assetCount; i++) {
    forecastSum += inverseVariances[i] * getAsset(sizer, i).forecast;
    inverseVarianceSum += inverseVariances[i];
  }
  const shift = mode == NEUTRAL && inverseVarianceSum > 0 ? forecastSum / inverseVarianceSum : 0;
  const exposures = getScratch(sizer, 3);
  let variance: f64 = 0;
  let exposure: f64 = 0;
  for (let i = 0; i < covariance.assetCount; i++) {
    const asset = getAsset(sizer, i);
    const aim = max(mode == LONG_ONLY ? 0 : -Infinity, inverseVariances[i] * (asset.forecast - shift));
    const weight =
      deviations[i] > 0 ? asset.frictionlessWeight + getTradeRate(sizer) * (aim - asset.frictionlessWeight) : 0;
    const risk = weight * deviations[i];
    asset.frictionlessWeight = weight;
    // Dividing by the root of the diagonal element turns the comoments into correlations.
    exposures[i] = weight == 0 ? 0 : risk / sqrt(changetype<Doubles>(getRowAddress(covariance, i))[i]);
    variance += risk * risk;
    exposure += abs(weight);
  }
  if (exposure == 0) return 0;
  variance +=
    (1 - covariance.shrinkage) * sumCrossProducts(covariance, exposures, changetype<usize>(getScratch(sizer, 4)));
  const calibration = sizer.calibration;
  const decay = 1 - covariance.alpha;
  calibration.weightSum = decay * calibration.weightSum + 1;
  calibration.varianceSum = decay * calibration.varianceSum + variance;
  calibration.exposureSum = decay * calibration.exposureSum + exposure;
  const typicalVariance = max(calibration.varianceSum / calibration.weightSum, variance / MAX_VARIANCE_RATIO);
  return min(
    sqrt(targetVariance / typicalVariance),
    (sizer.maxLeverage * calibration.weightSum) / calibration.exposureSum,
  );
}

// @ts-ignore: decorator
@inline
function getTradeRate(sizer: Sizer): f64 {
  return 2 / (sizer.horizon + 1);
}

/** Moves each weight toward the nearer edge of its band, for forecasts less `shift`. Returns the sum of the weights. */
function applyBands(sizer: Sizer, mode: i32, gains: Doubles, shift: f64, weights: Doubles): f64 {
  const tradeRate = getTradeRate(sizer);
  const minWeight = mode == LONG_ONLY ? 0 : -sizer.maxWeight;
  let net: f64 = 0;
  for (let i = 0; i < sizer.covariance.assetCount; i++) {
    const asset = getAsset(sizer, i);
    let weight = asset.weight;
    if (asset.absentSteps > sizer.maxAbsentSteps || (asset.absentSteps == 0 && gains[i] == 0)) weight = 0;
    else if (asset.absentSteps == 0) {
      const forecast = asset.forecast - shift;
      const edge = max(gains[i] * (forecast - sizer.cost), min(gains[i] * (forecast + sizer.cost), weight));
      weight = max(minWeight, min(sizer.maxWeight, weight + tradeRate * (edge - weight)));
    }
    weights[i] = weight;
    net += weight;
  }
  return net;
}

/** Finds the shift at which the weights sum to 0 by the Illinois method, and returns their sum at the last shift tried. */
function solveNeutralShift(sizer: Sizer, gains: Doubles, initialNet: f64, weights: Doubles): f64 {
  let gainSum: f64 = 0;
  for (let i = 0; i < sizer.covariance.assetCount; i++) gainSum += gains[i];
  if (gainSum == 0) return initialNet;
  // The net weight is a decreasing, piecewise linear function of the shift, with at most this slope.
  let a: f64 = 0;
  let netA = initialNet;
  let b = initialNet / (gainSum * getTradeRate(sizer));
  let netB = applyBands(sizer, NEUTRAL, gains, b, weights);
  for (let iteration = 0; iteration < MAX_SOLVER_ITERATIONS && abs(netB) > NET_TOLERANCE; iteration++) {
    const isBracketed = netA * netB < 0;
    const c = isBracketed ? (a * netB - b * netA) / (netB - netA) : 4 * b;
    const netC = applyBands(sizer, NEUTRAL, gains, c, weights);
    if (isBracketed && netC * netB > 0) netA /= 2;
    else {
      a = b;
      netA = netB;
    }
    b = c;
    netB = netC;
  }
  return netB;
}
