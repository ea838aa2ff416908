// Allocations that training and prediction share.
import { type Kernels, type LinearLayer, LinearLayerLayout, STRIP_BYTES } from "#wasm/neural";
import type { ParallelWorkspace } from "../wasm/parallel.js";
import type { NetworkGraph, LinearNode } from "./graph.js";

export type NeuralWorkspace = ParallelWorkspace<Kernels>;

/** The f32 values in a cache line. */
export const CACHE_LINE_VALUES = 16;

/** Returns the scratch bytes that each thread needs for the matrix products of a graph. */
export function computeScratchBytes({ nodes }: NetworkGraph): number {
  return Math.max(STRIP_BYTES, ...nodes.map(({ channels }) => 4 * CACHE_LINE_VALUES * (channels + 1)));
}

/** Allocates a Batch struct with `scratchBytes` for each thread, and returns its address. */
export function createBatch(workspace: NeuralWorkspace, rows: number, pitch: number, scratchBytes: number): number {
  const batch = workspace.allocate(4 * CACHE_LINE_VALUES + scratchBytes * workspace.threads);
  // A kernel call is faster than `writeStruct`, which matters for one-row predictions.
  workspace.kernels.initBatch(batch, rows, pitch, scratchBytes);
  return batch;
}

/** Allocates the kernel struct and the packed weights of `node`, and returns the struct's address. */
export function createLinearLayer(workspace: NeuralWorkspace, node: LinearNode, fields: Partial<LinearLayer>): number {
  const panels = workspace.allocate(
    node.kernelSize * workspace.kernels.getPackedBytes(node.channels, node.inputChannels),
  );
  return workspace.copyInStruct(LinearLayerLayout, { ...node, panels, ...fields });
}
