export { INPUT_LIMITS } from "../core/limits.js";
export type { BarColumns } from "../data/bar-collector.js";
export type { DensePanel, Panel } from "../data/panel.js";
export { encodeTable, type TableFormat } from "./encode.js";
export type { OutputColumn, OutputTable } from "./output.js";
export { type BarFile, inspectBars, readBars, type ReadBarsOptions } from "./read-bars.js";
export type { FormatOptions } from "./read-file.js";
export { type Columns, readTable, type ReadTableOptions, readTables } from "./read-table.js";
export type { Source } from "./source.js";
