export type { Abortable } from "./data/background.js";
export type { BarsInput } from "./data/bars.js";
export type { Column } from "./data/column.js";
export type { Row } from "./data/features.js";
export type { MatrixInput } from "./data/matrix.js";
export type { Saved } from "./data/saved.js";
export type { TableInput } from "./data/table.js";
export { QuantwasmError } from "./errors.js";

export * from "./rolling/index.js";
export * from "./linalg/index.js";
export * from "./boosting/index.js";
export * from "./neural/index.js";
export * from "./neighbors/index.js";
export * from "./validation/index.js";
export * from "./pipelines/returns/index.js";
export * from "./pipelines/actions/index.js";
export * from "./pipelines/volatility/index.js";
export * from "./pipelines/clusters/index.js";
