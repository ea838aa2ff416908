// Runs a compiled model. A row's prediction is bit-identical for any batch size.
import { InferenceStepLayout, TILE_ROWS } from "#wasm/neural";
import { roundUp, sum } from "../core/math.js";
import type { Matrix } from "../data/matrix.js";
import type { InferenceProgram } from "./compiler.js";
import { getWidth, type NetworkGraph } from "./graph.js";
import { createBatch, type NeuralWorkspace } from "./workspace.js";

/** Up to this many rows after the last whole tile are faster one at a time than padded to a tile. */
const MAX_UNTILED_ROWS = 3;

/** Returns the rows per block: an odd number of cache lines, and few enough that the block stays in cache. */
const getBlockRows = (featureCount: number) => (featureCount > 16_384 ? 16 : 240);

/** Estimates the bytes that compiling and predicting allocate: the weights before and after packing, and one block. */
export function estimateInferenceBytes({ parameterCount, nodes }: NetworkGraph): number {
  const featureCount = sum(nodes.map(getWidth));
  return 8 * parameterCount + 4 * getBlockRows(featureCount) * featureCount;
}

/** Writes the predictions for `X` to `output`, which is rows × outputs and row-major. */
export function predictMatrix(program: InferenceProgram, workspace: NeuralWorkspace, X: Matrix, output: Float64Array) {
  for (let start = 0, count; start < X.rows; start += count) {
    count = Math.min(getBlockRows(program.featureCount), X.rows - start);
    if (count % TILE_ROWS <= MAX_UNTILED_ROWS) count = count - (count % TILE_ROWS) || 1;
    predictBlock(program, workspace, X, output, start, count);
  }
}

/** Predicts `count` rows from index `start`. `input` is a matrix, or the values of one row. */
export function predictBlock(
  program: InferenceProgram,
  workspace: NeuralWorkspace,
  input: Matrix | Float64Array,
  output: Float64Array,
  start = 0,
  count = 1,
): void {
  const { model, steps, stepCount, featureCount, outputIndex, scratchBytes } = program;
  const { encoder, labelScales } = model;
  const { kernels, threads } = workspace;
  const rows = count === 1 ? 1 : roundUp(count, TILE_ROWS);
  workspace.runInScope(() => {
    const batch = createBatch(workspace, rows, 4 * rows, scratchBytes);
    // 16 extra bytes, because the last feature of a single row is stored as a whole vector.
    const block = workspace.allocate(4 * rows * featureCount + 16);
    const values = workspace.createView(Float32Array, block, rows * featureCount);
    if (count < rows) values.fill(0, 0, rows * encoder.columns.length);
    if (input instanceof Float64Array) encoder.encodeRow(input, values);
    else encoder.encodeRows(input, start, start + count, values, 1, rows);
    if (threads === 1) kernels.runInferenceSteps(steps, stepCount, batch, block);
    for (let i = 0, step = steps; threads > 1 && i < stepCount; i++, step += InferenceStepLayout.size) {
      workspace.runParallel("runInferenceStep", kernels.countStepParts(step, rows), step, batch, block);
    }
    for (let j = 0, width = labelScales.length; j < width; j++) {
      const { scale, shift } = labelScales[j];
      const offset = (outputIndex + j) * rows;
      for (let i = 0; i < count; i++) output[(start + i) * width + j] = values[offset + i] * scale + shift;
    }
  });
}
