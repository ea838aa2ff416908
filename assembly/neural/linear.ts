// Dense and convolution layers. A convolution is one matrix product for each output position and kernel offset.
import { assertInBounds } from "../common/assert";
import { Batch, getPaddedBytes } from "./batch";
import { addOuterProducts, multiplyRow, multiplyStrip, packPanels } from "./matrix";
import { computeLinearCombination, computeDot, sumLanes } from "./vector-math";

/** Target size of one packed strip of input rows, which stays in the L1 cache. */
export const STRIP_BYTES: usize = 16384;
const MAX_STRIP_ROWS: usize = 128;
/** Output channels per part of `backwardLinearWeights`: one cache line of each row of the weight matrix. */
export const GRADIENT_CHANNELS_PER_PART: usize = 16;

/** A dense layer has a `length`, `inputLength` and `kernelSize` of 1. */
@unmanaged
export class LinearLayer {
  channels: usize;
  length: usize;
  inputChannels: usize;
  inputLength: usize;
  kernelSize: usize;
  padding: usize;
  /** Address of the kernelSize × inputChannels × channels weights. With weight norm, `packWeights` writes them. */
  weights: usize;
  bias: usize;
  /** Address of `getPackedBytes` bytes for each kernel offset. */
  panels: usize;

  // The remaining fields are for training.
  weightGradient: usize;
  /** 0 if the bias has no gradient. */
  biasGradient: usize;
  /** Address of `inputChannels` zeros if the input gradient is overwritten, or 0 if it is accumulated. */
  inputGradientBias: usize;
  /** With weight norm, weights = gain * direction / ‖direction‖. Without it, `gain` is 0. */
  gain: usize;
  gainGradient: usize;
  direction: usize;
  directionNorm: f64;


  @inline get weightCount(): usize {
    return this.kernelSize * this.inputChannels * this.channels;
  }


  @inline getPanels(kernelOffset: usize): usize {
    return this.panels + kernelOffset * getPackedBytes(this.channels, this.inputChannels);
  }
}

/** Returns the bytes that hold an m × k matrix, or its transpose, after `packPanels`. */
export function getPackedBytes(m: usize, k: usize): usize {
  return max(((m + 3) & ~3) * k, ((k + 3) & ~3) * m) << 2;
}


@inline
function getStripRows(inputChannels: usize): usize {
  return min(MAX_STRIP_ROWS, max(1, STRIP_BYTES / (64 * inputChannels)) << 4);
}

/** Returns the part count of a product whose input has `rows` rows and `inputChannels` channels. */
export function countStrips(rows: usize, inputChannels: usize): usize {
  const stripRows = getStripRows(inputChannels);
  return (rows + stripRows - 1) / stripRows;
}

/** Packs the weights for `forwardLinear`, after applying weight norm, or with `isTransposed` for `backwardLinearInput`. */
export function packWeights(layerAddress: usize, isTransposed: bool): void {
  const layer = changetype<LinearLayer>(layerAddress);
  const m = layer.channels;
  const k = layer.inputChannels;
  assertInBounds(layer.weights, layer.weightCount << 2);
  assertInBounds(layer.panels, layer.kernelSize * getPackedBytes(m, k));
  if (layer.gain && !isTransposed) {
    const direction = layer.direction;
    layer.directionNorm = sqrt(computeDot(direction, direction, layer.weightCount));
    const scale = <f64>load<f32>(layer.gain) / layer.directionNorm;
    computeLinearCombination(layer.weights, <f32>scale, direction, 0, direction, layer.weightCount);
  }
  for (let t: usize = 0; t < layer.kernelSize; t++) {
    const weights = layer.weights + ((t * k * m) << 2);
    if (isTransposed) packPanels(weights, m << 2, 4, k, m, layer.getPanels(t));
    else packPanels(weights, 4, m << 2, m, k, layer.getPanels(t));
  }
}

/** Computes strip `part` of `y`. A `batch.pitch` of 4 denotes one unpadded row, which gives the same bits. */
export function forwardLinear(
  part: usize,
  thread: usize,
  layerAddress: usize,
  batchAddress: usize,
  x: usize,
  y: usize,
): void {
  const layer = changetype<LinearLayer>(layerAddress);
  const batch = changetype<Batch>(batchAddress);
  const m = layer.channels;
  const k = layer.inputChannels;
  const pitch = batch.pitch;
  const xPitch = layer.inputLength * pitch;
  const yPitch = layer.length * pitch;
  const scratch = batch.getScratch(thread);
  const stripBytes = getStripRows(k) << 2;
  assert(k * stripBytes <= batch.scratchBytes, "a strip of x does not fit in scratchBytes");
  const start = part * stripBytes;
  const bytes = min(stripBytes, getPaddedBytes(batch.rows) - start);
  for (let position: usize = 0; position < layer.length; position++) {
    const output = y + position * pitch + start;
    let bias = layer.bias;
    for (let t: usize = 0; t < layer.kernelSize; t++) {
      // A position in the left padding wraps around, so one comparison skips both paddings.
      const inputPosition = position + t - layer.padding;
      if (inputPosition >= layer.inputLength) continue;
      const input = x + inputPosition * pitch + start;
      if (pitch == 4) multiplyRow(scratch, layer.getPanels(t), bias, m, k, input, xPitch, output, yPitch);
      else multiplyStrip(scratch, layer.getPanels(t), bias, m, k, input, xPitch, output, yPitch, bytes);
      bias = 0;
    }
  }
}

/** Computes strip `part` of the input gradient `dx` from the output gradient `dy`. */
export function backwardLinearInput(
  part: usize,
  thread: usize,
  layerAddress: usize,
  batchAddress: usize,
  dx: usize,
  dy: usize,
): void {
  const layer = changetype<LinearLayer>(layerAddress);
  const batch = changetype<Batch>(batchAddress);
  const m = layer.channels;
  const k = layer.inputChannels;
  const pitch = batch.pitch;
  const xPitch = layer.inputLength * pitch;
  const yPitch = layer.length * pitch;
  const scratch = batch.getScratch(thread);
  const bias = layer.inputGradientBias;
  const stripBytes = getStripRows(m) << 2;
  assert(m * stripBytes <= batch.scratchBytes, "a strip of dy does not fit in scratchBytes");
  const start = part * stripBytes;
  const bytes = min(stripBytes, getPaddedBytes(batch.rows) - start);
  for (let position: usize = 0; position < layer.length; position++) {
    const output = dy + position * pitch + start;
    for (let t: usize = 0; t < layer.kernelSize; t++) {
      const inputPosition = position + t - layer.padding;
      if (inputPosition >= layer.inputLength) continue;
      const input = dx + inputPosition * pitch + start;
      multiplyStrip(scratch, layer.getPanels(t), bias, k, m, output, yPitch, input, xPitch, bytes);
    }
  }
}

/** Adds to the weight gradient, and stores the bias gradient, for the output channels of `part`. */
export function backwardLinearWeights(
  part: usize,
  thread: usize,
  layerAddress: usize,
  batchAddress: usize,
  x: usize,
  dy: usize,
): void {
  const layer = changetype<LinearLayer>(layerAddress);
  const batch = changetype<Batch>(batchAddress);
  const m = layer.channels;
  const k = layer.inputChannels;
  const pitch = batch.pitch;
  const xPitch = layer.inputLength * pitch;
  const yPitch = layer.length * pitch;
  const scratch = batch.getScratch(thread);
  const bytes = getPaddedBytes(batch.rows);
  const first = part * GRADIENT_CHANNELS_PER_PART;
  const last = min(m, first + GRADIENT_CHANNELS_PER_PART);
  for (let channel = first; layer.biasGradient && channel < last; channel++) {
    store<f32>(layer.biasGradient + (channel << 2), sumChannel(dy + channel * yPitch, layer.length, pitch, bytes));
  }
  for (let position: usize = 0; position < layer.length; position++) {
    const output = dy + position * pitch;
    for (let t: usize = 0; t < layer.kernelSize; t++) {
      const inputPosition = position + t - layer.padding;
      if (inputPosition >= layer.inputLength) continue;
      const gradient = layer.weightGradient + ((t * k * m) << 2);
      addOuterProducts(scratch, gradient, m, k, first, last, x + inputPosition * pitch, xPitch, output, yPitch, bytes);
    }
  }
}

/** Sums the first `bytes` bytes of each of the `length` features at address `channel`. */
function sumChannel(channel: usize, length: usize, pitch: usize, bytes: usize): f32 {
  let sum = f32x4.splat(0);
  for (let feature = channel; feature < channel + length * pitch; feature += pitch) {
    for (let address = feature, end = feature + bytes; address < end; address += 32) {
      sum = f32x4.add(sum, f32x4.add(v128.load(address), v128.load(address, 16)));
    }
  }
  return sumLanes(sum);
}

/** Converts the weight gradient in place to the gradient of `direction`, and stores the gradient of `gain`. */
export function backwardWeightNorm(layerAddress: usize): void {
  const layer = changetype<LinearLayer>(layerAddress);
  const gradient = layer.weightGradient;
  const norm = layer.directionNorm;
  const scale = <f64>load<f32>(layer.gain) / norm;
  const projection = computeDot(gradient, layer.direction, layer.weightCount) / norm;
  store<f32>(layer.gainGradient, <f32>projection);
  computeLinearCombination(
    gradient,
    <f32>scale,
    gradient,
    <f32>((-scale * projection) / norm),
    layer.direction,
    layer.weightCount,
  );
}
