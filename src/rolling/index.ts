export type { ResultMatrix, SeriesInput, SeriesResult } from "./batch.js";
export * from "./cross.js";
export * from "./exponential.js";
export type { BatchOptions, QuantileOptions, VarianceOptions, WindowOptions } from "./options.js";
export * from "./ranges.js";
export * from "./returns.js";
export type { Time } from "./timestamp-validator.js";
export * from "./windowed.js";
