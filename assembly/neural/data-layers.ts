// Layers without matrix products: batch loading, copies, embeddings and pooling.
import { Batch, fillPadding, getPaddedBytes } from "./batch";
import { gatherLanes } from "./vector-math";

export const GATHER_ROWS_PER_PART: usize = 64;


@unmanaged
export class PoolLayer {
  /** Whether a window gives its maximum or its mean. A mean counts padding as zeros. */
  isMax: bool;
  size: i32;
  stride: i32;
  padding: i32;
  channels: i32;
  length: i32;
  inputLength: i32;
}

/**
 * Transposes the rows of `part` into the tensor `y`. `rowAddresses` includes the padding rows. The last of the
 * `features` is the row weight, which is set to zero in the padding.
 */
export function gatherRows(
  part: usize,
  thread: usize,
  batchAddress: usize,
  rowAddresses: usize,
  features: usize,
  y: usize,
): void {
  const batch = changetype<Batch>(batchAddress);
  const pitch = batch.pitch;
  const start = (part * GATHER_ROWS_PER_PART) << 2;
  const end = min(start + (GATHER_ROWS_PER_PART << 2), getPaddedBytes(batch.rows));
  for (let column: usize = 0; column < features << 2; column += 4, y += pitch) {
    for (let offset = start; offset < end; offset += 16) {
      const row = rowAddresses + offset;
      v128.store(
        y + offset,
        gatherLanes(
          load<usize>(row) + column,
          load<usize>(row, 4) + column,
          load<usize>(row, 8) + column,
          load<usize>(row, 12) + column,
        ),
      );
    }
  }
  if (end == getPaddedBytes(batch.rows)) fillPadding(y - pitch, batch.rows, 0);
}

export function clearBytes(address: usize, bytes: usize): void {
  memory.fill(address, 0, bytes);
}

export function copyBytes(source: usize, destination: usize, bytes: usize): void {
  memory.copy(destination, source, bytes);
}

/** Writes to `y` the `size` values of `table` for each row's code. Codes start at 1, and code 0 gives zeros. */
export function forwardEmbedding(codes: usize, rows: usize, table: usize, size: usize, y: usize, pitch: usize): void {
  for (let offset: usize = 0; offset < rows << 2; offset += 4) {
    const code = <usize>load<f32>(codes + offset);
    for (let i: usize = 0; i < size; i++) {
      store<f32>(y + i * pitch + offset, code ? load<f32>(table + (((code - 1) * size + i) << 2)) : 0);
    }
  }
}

export function backwardEmbedding(
  codes: usize,
  rows: usize,
  gradient: usize,
  size: usize,
  dy: usize,
  pitch: usize,
): void {
  for (let offset: usize = 0; offset < rows << 2; offset += 4) {
    const code = <usize>load<f32>(codes + offset);
    if (!code) continue;
    for (let i: usize = 0, destination = gradient + (((code - 1) * size) << 2); i < size; i++, destination += 4) {
      store<f32>(destination, load<f32>(destination) + load<f32>(dy + i * pitch + offset));
    }
  }
}

/**
 * Pools each window along a channel. Features are written in order, so if `pitch` is less than a vector, each store
 * overwrites the overrun of the previous one.
 */
export function forwardPool(layerAddress: usize, x: usize, y: usize, pitch: usize): void {
  const layer = changetype<PoolLayer>(layerAddress);
  const isMax = layer.isMax;
  const scale = f32x4.splat(isMax ? 1 : 1 / <f32>layer.size);
  for (let feature = 0; feature < layer.channels * layer.length; feature++, y += pitch) {
    const start = (feature % layer.length) * layer.stride - layer.padding;
    const channel = x + <usize>((feature / layer.length) * layer.inputLength) * pitch;
    const first = channel + <usize>max(start, 0) * pitch;
    const last = channel + <usize>min(start + layer.size, layer.inputLength) * pitch;
    for (let offset: usize = 0; offset < pitch; offset += 16) {
      let result = v128.load(first + offset);
      for (let source = first + pitch; source < last; source += pitch) {
        result = isMax ? f32x4.pmax(result, v128.load(source + offset)) : f32x4.add(result, v128.load(source + offset));
      }
      v128.store(y + offset, f32x4.mul(result, scale));
    }
  }
}

/** Adds to `dx`. If several values equal the maximum, the first receives the gradient. */
export function backwardPool(layerAddress: usize, x: usize, y: usize, dx: usize, dy: usize, pitch: usize): void {
  const layer = changetype<PoolLayer>(layerAddress);
  const isMax = layer.isMax;
  const scale = f32x4.splat(isMax ? 1 : 1 / <f32>layer.size);
  for (let feature = 0; feature < layer.channels * layer.length; feature++, y += pitch, dy += pitch) {
    const start = (feature % layer.length) * layer.stride - layer.padding;
    const channel = <usize>((feature / layer.length) * layer.inputLength) * pitch;
    const first = channel + <usize>max(start, 0) * pitch;
    const last = channel + <usize>min(start + layer.size, layer.inputLength) * pitch;
    for (let offset: usize = 0; offset < pitch; offset += 16) {
      let remaining = f32x4.mul(v128.load(dy + offset), scale);
      for (let source = first + offset; source < last; source += pitch) {
        const routed = isMax ? v128.and(remaining, f32x4.eq(v128.load(x + source), v128.load(y + offset))) : remaining;
        v128.store(dx + source, f32x4.add(v128.load(dx + source), routed));
        if (isMax) remaining = f32x4.sub(remaining, routed);
      }
    }
  }
}
