// Runs the steps of a compiled model on one block, a tensor that holds the inputs and every step's output.
import { Batch, VALUES_PER_PART } from "./batch";
import { forwardEmbedding, forwardPool } from "./data-layers";
import { countStrips, forwardLinear, LinearLayer } from "./linear";
import { applyActivation, IDENTITY } from "./pointwise";

/** `operand` is the address of a LinearLayer. */
export const LINEAR_STEP = 0;
/** `operand` is the code of the activation. */
export const ACTIVATION_STEP = 1;
/** `operand` is the address of `width` scales, followed by `width` shifts. */
export const AFFINE_STEP = 2;
/** `operand` is the address of the embedding table. */
export const EMBEDDING_STEP = 3;
/** `operand` is the address of a PoolLayer. */
export const POOL_STEP = 4;
export const COPY_STEP = 5;

/** Reads the block's features from index `input`, and writes `width` features from index `output`. */
@unmanaged
export class InferenceStep {
  kind: i32;
  operand: usize;
  input: usize;
  output: usize;
  width: usize;
}

export function countStepParts(stepAddress: usize, rows: usize): usize {
  const step = changetype<InferenceStep>(stepAddress);
  if (step.kind == LINEAR_STEP) return countStrips(rows, changetype<LinearLayer>(step.operand).inputChannels);
  return step.kind == ACTIVATION_STEP ? (step.width * rows + VALUES_PER_PART - 1) / VALUES_PER_PART : 1;
}

/** Runs one part of a step. The block has no gaps: `batch.pitch` is 4 * `batch.rows`. */
export function runInferenceStep(
  part: usize,
  thread: usize,
  stepAddress: usize,
  batchAddress: usize,
  block: usize,
): void {
  const step = changetype<InferenceStep>(stepAddress);
  const batch = changetype<Batch>(batchAddress);
  const operand = step.operand;
  const width = step.width;
  const pitch = batch.pitch;
  const x = block + step.input * pitch;
  const y = block + step.output * pitch;
  if (step.kind == LINEAR_STEP) {
    forwardLinear(part, thread, operand, batchAddress, x, y);
  } else if (step.kind == ACTIVATION_STEP) {
    const start = (part * VALUES_PER_PART) << 2;
    applyActivation(<i32>operand, x + start, y + start, 0, min(VALUES_PER_PART << 2, width * pitch - start), 0, 1, 0);
  } else if (step.kind == AFFINE_STEP) {
    for (let i: usize = 0; i < width; i++) {
      const scale = load<f32>(operand + (i << 2));
      const shift = load<f32>(operand + ((width + i) << 2));
      applyActivation(IDENTITY, x + i * pitch, y + i * pitch, 0, pitch, 0, scale, shift);
    }
  } else if (step.kind == EMBEDDING_STEP) {
    forwardEmbedding(x, batch.rows, operand, width, y, pitch);
  } else if (step.kind == POOL_STEP) {
    forwardPool(operand, x, y, pitch);
  } else {
    memory.copy(y, x, width * pitch);
  }
}

/** Runs all parts of `stepCount` consecutive steps on the calling thread. */
export function runInferenceSteps(steps: usize, stepCount: usize, batchAddress: usize, block: usize): void {
  for (let i: usize = 0; i < stepCount; i++) {
    const step = steps + i * offsetof<InferenceStep>();
    const partCount = countStepParts(step, changetype<Batch>(batchAddress).rows);
    for (let part: usize = 0; part < partCount; part++) runInferenceStep(part, 0, step, batchAddress, block);
  }
}
