export * from "./features/cross";
export * from "./features/elementwise";
export * from "./features/recurrences";
export * from "./features/timeframes";
export * from "./features/windows";
export { gatherRows, runCrossStage, runTileStage } from "./features/interpreter";
export { BLOCK_COLUMN, CONSTANT, CONSTANT_BYTES, OUTPUT_COLUMN, TILE_REGISTER } from "./features/instruction";
export { RANK_SCRATCH_BYTES_PER_VALUE } from "./rolling/cross";
export { QUANTILE_SCRATCH_BYTES } from "./rolling/order";
