// Fused batch norm, activation, dropout and noise, applied one channel at a time while it is in the L1 cache.
import { Batch, fillPadding, getPaddedBytes } from "./batch";
import { advanceCounters, computeNormalAngle, computeNormalRadius, computeQuarterSine } from "./random";
import { createCounters, hashCounters } from "./random";
import { computeNegativeExp, multiplyAdd, sumLanes } from "./vector-math";

export const IDENTITY = 0;
export const RELU = 1;
export const SIGMOID = 2;
export const SWISH = 3;


@unmanaged
export class PointwiseLayer {
  channels: usize;
  length: usize;
  channelsPerPart: usize;
  activation: i32;
  dropoutRate: f64;
  noiseStd: f32;
  /** Combined with the batch's seed, so that layers draw independent random numbers. */
  salt: u32;
  /** Address of a tensor in which the forward pass stores the derivatives of activation and dropout. */
  derivatives: usize;
  /** Address of (gamma, beta) for each channel, or 0 without batch norm. */
  normParameters: usize;
  normGradient: usize;
  /** Addresses of (mean, variance) for each channel. */
  batchMoments: usize;
  movingMoments: usize;
  normEpsilon: f32;
  /** Whether the moving variance divides by n - 1 instead of n. */
  usesSampleVariance: bool;
}

/**
 * Computes y = f((x - mean) * scale + shift), and stores f' unless `derivatives` is 0. It writes whole vectors, and `y`
 * must differ from `x`.
 */
export function applyActivation(
  activation: i32,
  x: usize,
  y: usize,
  derivatives: usize,
  bytes: usize,
  mean: f32,
  scale: f32,
  shift: f32,
): void {
  if (activation == SWISH) applyActivationInline(SWISH, x, y, derivatives, bytes, mean, scale, shift);
  else if (activation == SIGMOID) applyActivationInline(SIGMOID, x, y, derivatives, bytes, mean, scale, shift);
  else if (activation == RELU) applyActivationInline(RELU, x, y, derivatives, bytes, mean, scale, shift);
  else applyActivationInline(IDENTITY, x, y, derivatives, bytes, mean, scale, shift);
}


@inline
function applyActivationInline(
  activation: i32,
  x: usize,
  y: usize,
  derivatives: usize,
  bytes: usize,
  mean: f32,
  scale: f32,
  shift: f32,
): void {
  const means = f32x4.splat(mean);
  const scales = f32x4.splat(scale);
  const shifts = f32x4.splat(shift);
  const one = f32x4.splat(1);
  let offset: usize = 0;
  if (activation == SIGMOID || activation == SWISH) {
    // A separate loop, because two short dependency chains pipeline better than one long chain.
    do {
      v128.store(y + offset, computeNegativeExp(multiplyAdd(f32x4.sub(v128.load(x + offset), means), scales, shifts)));
      offset += 16;
    } while (offset < bytes);
    offset = 0;
  }
  do {
    const z = multiplyAdd(f32x4.sub(v128.load(x + offset), means), scales, shifts);
    let value = z;
    let derivative = one;
    if (activation == RELU) {
      value = f32x4.pmax(z, f32x4.splat(0));
      derivative = v128.and(one, f32x4.gt(z, f32x4.splat(0)));
    } else if (activation != IDENTITY) {
      const s = f32x4.div(one, f32x4.add(one, v128.load(y + offset)));
      value = activation == SWISH ? f32x4.mul(z, s) : s;
      derivative = f32x4.mul(value, f32x4.sub(one, s));
      if (activation == SWISH) derivative = f32x4.add(derivative, s);
    }
    v128.store(y + offset, value);
    if (derivatives) v128.store(derivatives + offset, derivative);
    offset += 16;
  } while (offset < bytes);
}

/** Stores a channel's mean and population variance. Values are shifted by the first one to avoid cancellation. */
function computeChannelMoments(x: usize, length: usize, rows: usize, pitch: usize, moments: usize): void {
  const pivot = load<f32>(x);
  const pivots = f32x4.splat(pivot);
  let sum = f32x4.splat(0);
  let squares = sum;
  for (let i: usize = 0; i < length; i++, x += pitch) {
    fillPadding(x, rows, pivot);
    for (let offset = x, end = x + getPaddedBytes(rows); offset < end; offset += 32) {
      const a = f32x4.sub(v128.load(offset), pivots);
      const b = f32x4.sub(v128.load(offset, 16), pivots);
      sum = f32x4.add(sum, f32x4.add(a, b));
      squares = f32x4.add(squares, multiplyAdd(a, a, f32x4.mul(b, b)));
    }
  }
  const count = <f32>(length * rows);
  const mean = sumLanes(sum) / count;
  store<f32>(moments, pivot + mean);
  store<f32>(moments, max<f32>(0, sumLanes(squares) / count - mean * mean), 4);
}

/** Each 16-bit half of a random value masks one element. */
function applyDropout(y: usize, derivatives: usize, bytes: usize, rate: f64, counter: v128): void {
  const threshold = i32x4.splat(<i32>(rate * 4294967296.0 - 2147483648.0));
  const scale = f32x4.splat(<f32>(1 / (1 - rate)));
  let offset: usize = 0;
  do {
    const bits = hashCounters(counter);
    applyMask(y + offset, derivatives + offset, v128.and(scale, i32x4.gt_s(bits, threshold)));
    applyMask(y + offset + 16, derivatives + offset + 16, v128.and(scale, i32x4.gt_s(i32x4.shl(bits, 16), threshold)));
    counter = advanceCounters(counter);
    offset += 32;
  } while (offset < bytes);
}


@inline
function applyMask(y: usize, derivatives: usize, mask: v128): void {
  v128.store(y, f32x4.mul(v128.load(y), mask));
  v128.store(derivatives, f32x4.mul(v128.load(derivatives), mask));
}

function addNoise(y: usize, bytes: usize, std: f32, counter: v128): void {
  const stds = f32x4.splat(std);
  const end = y + bytes;
  do {
    const bits = hashCounters(counter);
    const radius = f32x4.mul(computeNormalRadius(bits), stds);
    const angle = computeNormalAngle(bits);
    const cosine = v128.xor(computeQuarterSine(f32x4.sub(f32x4.splat(1), f32x4.abs(angle))), i32x4.shl(bits, 31));
    v128.store(y, multiplyAdd(radius, computeQuarterSine(angle), v128.load(y)));
    v128.store(y, multiplyAdd(radius, cosine, v128.load(y, 16)), 16);
    counter = advanceCounters(counter);
    y += 32;
  } while (y < end);
}


@inline
function updateMovingAverage(average: usize, value: f32, alpha: f32): void {
  store<f32>(average, load<f32>(average) * (1 - alpha) + value * alpha);
}

/** The training forward pass for the channels of `part`. It also updates the moving statistics. */
export function forwardPointwise(
  part: usize,
  thread: usize,
  layerAddress: usize,
  batchAddress: usize,
  x: usize,
  y: usize,
): void {
  const layer = changetype<PointwiseLayer>(layerAddress);
  const batch = changetype<Batch>(batchAddress);
  const rows = batch.rows;
  const pitch = batch.pitch;
  const bytes = getPaddedBytes(rows);
  const length = layer.length;
  const derivatives = layer.derivatives;
  const norm = layer.normParameters;
  const moments = layer.batchMoments;
  const count = <f64>(rows * length);
  const varianceCorrection = <f32>(layer.usesSampleVariance && count > 1 ? count / (count - 1) : 1);
  const seed = batch.seed ^ layer.salt;
  const endChannel = min(layer.channels, (part + 1) * layer.channelsPerPart);
  for (let channel = part * layer.channelsPerPart; channel < endChannel; channel++) {
    let mean: f32 = 0,
      scale: f32 = 1,
      shift: f32 = 0;
    if (norm) {
      const pair = channel << 3;
      computeChannelMoments(x + channel * length * pitch, length, rows, pitch, moments + pair);
      const variance = load<f32>(moments + pair, 4);
      mean = load<f32>(moments + pair);
      scale = load<f32>(norm + pair) / sqrt(variance + layer.normEpsilon);
      shift = load<f32>(norm + pair, 4);
      updateMovingAverage(layer.movingMoments + pair, mean, batch.movingAlpha);
      updateMovingAverage(layer.movingMoments + pair + 4, variance * varianceCorrection, batch.movingAlpha);
    }
    for (let feature = channel * length; feature < (channel + 1) * length; feature++) {
      const offset = feature * pitch;
      applyActivation(layer.activation, x + offset, y + offset, derivatives + offset, bytes, mean, scale, shift);
      if (layer.dropoutRate > 0)
        applyDropout(
          y + offset,
          derivatives + offset,
          bytes,
          layer.dropoutRate,
          createCounters(seed, 2 * <u32>feature),
        );
      if (layer.noiseStd > 0) addNoise(y + offset, bytes, layer.noiseStd, createCounters(seed, 2 * <u32>feature + 1));
    }
  }
}

/** Converts the output gradient `d` in place to the input gradient, and stores the gradients of gamma and beta. */
export function backwardPointwise(
  part: usize,
  thread: usize,
  layerAddress: usize,
  batchAddress: usize,
  x: usize,
  d: usize,
): void {
  const layer = changetype<PointwiseLayer>(layerAddress);
  const batch = changetype<Batch>(batchAddress);
  const rows = batch.rows;
  const pitch = batch.pitch;
  const bytes = getPaddedBytes(rows);
  const length = layer.length;
  const derivatives = layer.derivatives;
  const norm = layer.normParameters;
  const moments = layer.batchMoments;
  const endChannel = min(layer.channels, (part + 1) * layer.channelsPerPart);
  for (let channel = part * layer.channelsPerPart; channel < endChannel; channel++) {
    const first = channel * length * pitch;
    const last = first + length * pitch;
    const pair = channel << 3;
    if (!norm) {
      for (let offset = first; offset < last; offset += 16)
        v128.store(d + offset, f32x4.mul(v128.load(d + offset), v128.load(derivatives + offset)));
      continue;
    }
    const means = v128.load32_splat(moments + pair);
    let sum = f32x4.splat(0);
    let products = sum;
    for (let feature = first; feature < last; feature += pitch) {
      for (let offset = feature; offset < feature + bytes; offset += 16) {
        const g = f32x4.mul(v128.load(d + offset), v128.load(derivatives + offset));
        sum = f32x4.add(sum, g);
        products = multiplyAdd(g, f32x4.sub(v128.load(x + offset), means), products);
      }
    }
    const inverseStd: f32 = 1 / sqrt(load<f32>(moments + pair, 4) + layer.normEpsilon);
    const gammaGradient = sumLanes(products) * inverseStd;
    const betaGradient = sumLanes(sum);
    store<f32>(layer.normGradient + pair, gammaGradient);
    store<f32>(layer.normGradient + pair, betaGradient, 4);

    const count = <f32>(length * rows);
    const scale = f32x4.splat(load<f32>(norm + pair) * inverseStd);
    const slope = f32x4.splat((gammaGradient * inverseStd) / count);
    const intercept = f32x4.splat(betaGradient / count);
    for (let feature = first; feature < last; feature += pitch) {
      for (let offset = feature; offset < feature + bytes; offset += 16) {
        const g = f32x4.mul(v128.load(d + offset), v128.load(derivatives + offset));
        const projection = multiplyAdd(f32x4.sub(v128.load(x + offset), means), slope, intercept);
        v128.store(d + offset, f32x4.mul(f32x4.sub(g, projection), scale));
      }
      fillPadding(d + feature, rows, 0);
    }
  }
}
