// Neural network kernels. neural/batch.ts describes the tensor layout.
export { applyAdamStep, beginAdamStep } from "./neural/adam";
export { initBatch, TILE_ROWS, VALUES_PER_PART } from "./neural/batch";
export { backwardEmbedding, backwardPool, forwardEmbedding, forwardPool } from "./neural/data-layers";
export { clearBytes, copyBytes, GATHER_ROWS_PER_PART, gatherRows } from "./neural/data-layers";
export { ACTIVATION_STEP, AFFINE_STEP, COPY_STEP, EMBEDDING_STEP, LINEAR_STEP, POOL_STEP } from "./neural/inference";
export { countStepParts, runInferenceStep, runInferenceSteps } from "./neural/inference";
export { backwardLinearInput, backwardLinearWeights, backwardWeightNorm, forwardLinear } from "./neural/linear";
export { countStrips, getPackedBytes, GRADIENT_CHANNELS_PER_PART, packWeights, STRIP_BYTES } from "./neural/linear";
export { computeCorrelationLoss, computeLogisticLoss, computeRmspeLoss, computeSquaredLoss } from "./neural/losses";
export { backwardPointwise, forwardPointwise, IDENTITY, RELU, SIGMOID, SWISH } from "./neural/pointwise";
export { computeLinearCombination } from "./neural/vector-math";
