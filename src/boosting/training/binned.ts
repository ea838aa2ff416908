// Bins a matrix one block of rows at a time, so that the workspace never holds all of the raw values.
import { BinnerLayout, BinningBlockLayout } from "#wasm/boosting";
import { QuantwasmError } from "../../core/errors.js";
import type { Floats } from "../../data/column.js";
import { copyRows, type Matrix } from "../../data/matrix.js";
import { MAX_CATEGORY } from "../validate.js";
import { type FeatureBins, hasWideBins } from "./bins.js";
import { formatColumn } from "./columns.js";
import { padRowCount, type TrainingWorkspace } from "./workspace.js";

/** The addresses of a matrix's bins: by column for partitioning rows, and by row for building histograms. */
export interface BinnedRows {
  matrix: Matrix;
  features: readonly FeatureBins[];
  /** Whether a bin takes two bytes instead of one. */
  isWide: boolean;
  byColumn: number;
  columnBytes: number;
  byRow: number;
  rowBytes: number;
}

const BLOCK_BYTES = 2 ** 18;
const MIN_BLOCK_ROWS = 512;
const GRID_CELLS_PER_BIN = 8;

/** Bins `matrix` into the workspace. For "validation", the row-major copy is omitted and `rowBytes` is 0. */
export function binRows(
  workspace: TrainingWorkspace,
  matrix: Matrix,
  features: readonly FeatureBins[],
  purpose: "training" | "validation",
): BinnedRows {
  const isWide = hasWideBins(features);
  const binBytes = isWide ? 2 : 1;
  const columnBytes = padRowCount(matrix.rows) * binBytes;
  const rowBytes = purpose === "training" ? matrix.cols * binBytes : 0;
  const byColumn = workspace.allocate(columnBytes * matrix.cols);
  const byRow = workspace.allocate(Math.max(padRowCount(matrix.rows) * rowBytes, matrix.cols * binBytes));
  const binned = { matrix, features, isWide, byColumn, columnBytes, byRow, rowBytes };
  workspace.runInScope(() => writeBins(workspace, binned));
  return binned;
}

function writeBins(workspace: TrainingWorkspace, binned: BinnedRows): void {
  const { matrix, features, isWide, byColumn, byRow, rowBytes } = binned;
  const { rows, cols } = matrix;
  const { threads } = workspace;
  const sources = matrix.layout === "rows" ? [undefined] : matrix.layout === "flat" ? [matrix.data] : matrix.columns;
  const isFloat32 = sources.every((source) => source instanceof Float32Array);
  const valueBytes = isFloat32 ? 4 : 8;
  const blockRows = padRowCount(Math.min(Math.max(BLOCK_BYTES / (cols * valueBytes), MIN_BLOCK_ROWS) * threads, rows));
  const rowStep = matrix.layout === "columns" ? 1 : cols;
  const colStep = matrix.layout === "columns" ? blockRows : 1;
  const binners = createBinners(workspace, features);
  const values = workspace.allocate(blockRows * cols * valueBytes);
  const strides = { rowStride: rowStep * valueBytes, featureStride: colStep * valueBytes };
  const fields = { ...binned, ...strides, binners, featureCount: cols, values, isFloat32 };
  const block = workspace.copyInStruct(BinningBlockLayout, fields);
  const view = workspace.createView<Floats>(isFloat32 ? Float32Array : Float64Array, values, blockRows * cols);
  const indexMaps = features.map(({ categories }) => categories && new Map(categories.map((code, i) => [code, i])));
  for (let start = 0; start < rows; start += blockRows) {
    const count = Math.min(blockRows, rows - start);
    copyRows(matrix, start, start + count, view, rowStep, colStep);
    for (const [j, indices] of indexMaps.entries()) {
      if (indices) encodeCategories(view.subarray(j * colStep), rowStep, count, indices, formatColumn(matrix, j));
    }
    const targets = { byColumn: byColumn + start * (isWide ? 2 : 1), byRow: byRow + start * rowBytes };
    workspace.writeStruct(BinningBlockLayout, block, { ...targets, rowCount: padRowCount(count) });
    workspace.runParallel("binBlock", threads, threads, block);
  }
}

function createBinners(workspace: TrainingWorkspace, features: readonly FeatureBins[]): number {
  const binners = workspace.allocate(features.length * BinnerLayout.size);
  features.forEach(({ edges }, j) => {
    const paddedEdges = new Float64Array(2 * edges.length + 2).fill(Infinity);
    paddedEdges.set(edges);
    const cellCount = GRID_CELLS_PER_BIN * (edges.length + 1);
    const binner = binners + j * BinnerLayout.size;
    const grid = workspace.allocate(2 * cellCount);
    workspace.kernels.initBinner(binner, workspace.copyIn(paddedEdges), edges.length, grid, cellCount);
  });
  return binners;
}

/** Replaces each category code in `values` by its entry in `indices`, or by `indices.size` if it has none. */
function encodeCategories(values: Floats, step: number, count: number, indices: Map<number, number>, column: string) {
  for (let i = 0; i < count * step; i += step) {
    const code = values[i];
    if (Number.isNaN(code)) continue;
    if (!Number.isInteger(code) || code < 0 || code > MAX_CATEGORY) {
      const message = `Categorical ${column} holds ${code}. A code must be an integer from 0 to 2^31 - 1, or missing.`;
      throw new QuantwasmError("INVALID_VALUE", message, { location: column, actual: code });
    }
    values[i] = indices.get(code) ?? indices.size;
  }
}
