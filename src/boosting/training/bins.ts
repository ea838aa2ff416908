// Chooses each feature's bin edges from a fixed sample of rows, so that they depend only on the matrix.
import { SORT_COUNTER_BYTES } from "#wasm/boosting";
import { toNumber } from "../../data/column.js";
import type { Matrix } from "../../data/matrix.js";
import { Random } from "../../core/random.js";
import { findColumnIndex } from "./columns.js";
import type { TrainingWorkspace } from "./workspace.js";

/** Bin 0 is for missing values. Bin b + 1 holds the values above `edges[b - 1]` and at most `edges[b]`. */
export interface FeatureBins {
  edges: Float64Array;
  /** For a categorical feature, the categories of bins 1, 2, ... The last bin takes every other category. */
  categories?: number[];
}

const SAMPLE_ROWS = 60_000;
/** Columns per sampling batch, so that a row-major matrix is read in whole cache lines. */
const BATCH_COLUMNS = 32;

export function getBinCount({ edges }: FeatureBins): number {
  return edges.length + 2;
}

export function hasWideBins(features: readonly FeatureBins[]): boolean {
  return features.some((feature) => getBinCount(feature) > 256);
}

export function chooseBins(
  workspace: TrainingWorkspace,
  matrix: Matrix,
  maxBins: number,
  categorical: (number | string)[],
) {
  const categoricalIndices = new Set(categorical.map((column) => findColumnIndex(matrix, column, "categorical")));
  const rows = sampleRows(matrix.rows);
  const { kernels } = workspace;
  return workspace.runInScope(() => {
    const samples = workspace.allocate(8 * rows.length * Math.min(BATCH_COLUMNS, matrix.cols));
    const scratch = workspace.allocate(8 * Math.max(rows.length, maxBins) + SORT_COUNTER_BYTES);
    return Array.from({ length: matrix.cols }, (_, j): FeatureBins => {
      if (j % BATCH_COLUMNS === 0) {
        const width = Math.min(BATCH_COLUMNS, matrix.cols - j);
        copySample(matrix, rows, j, width, workspace.createView(Float64Array, samples, rows.length * width));
      }
      const sample = samples + 8 * rows.length * (j % BATCH_COLUMNS);
      const count = kernels.sortSample(sample, rows.length, scratch);
      if (categoricalIndices.has(j)) return binCategories(workspace.createView(Float64Array, sample, count), maxBins);
      return { edges: workspace.copyOut(Float64Array, scratch, kernels.chooseEdges(sample, count, maxBins, scratch)) };
    });
  });
}

/** Stratified sample: a random row from each of SAMPLE_ROWS equal ranges, which avoids aliasing with periodic data. */
function sampleRows(rows: number): Int32Array {
  const sample = new Int32Array(Math.min(rows, SAMPLE_ROWS));
  const random = new Random(0);
  for (let i = 0, start = 0; i < sample.length; i++) {
    const end = Math.floor(((i + 1) * rows) / sample.length);
    sample[i] = start + random.nextInteger(end - start);
    start = end;
  }
  return sample;
}

/** Copies `width` columns of `rows`, starting at column `first`, to `out` in column-major order. */
function copySample(matrix: Matrix, rows: Int32Array, first: number, width: number, out: Float64Array): void {
  const count = rows.length;
  if (matrix.layout === "columns") {
    for (let j = 0; j < width; j++) {
      const column = matrix.columns[first + j];
      for (let i = 0; i < count; i++) out[j * count + i] = column[rows[i]];
    }
  } else if (matrix.layout === "flat") {
    const { data, cols } = matrix;
    for (let i = 0; i < count; i++) {
      for (let j = 0, offset = rows[i] * cols + first; j < width; j++) out[j * count + i] = data[offset + j];
    }
  } else {
    for (let i = 0; i < count; i++) {
      const row = matrix.list[rows[i]];
      for (let j = 0; j < width; j++) {
        const value = row[first + j];
        out[j * count + i] = typeof value === "number" ? value : toNumber(value, `Row ${rows[i]}, column ${first + j}`);
      }
    }
  }
}

/** Gives each of the `maxBins - 1` most frequent categories a bin. Codes are replaced by their rank before binning. */
function binCategories(sorted: Float64Array, maxBins: number): FeatureBins {
  const counts = new Map<number, number>();
  for (const value of sorted) counts.set(value, (counts.get(value) ?? 0) + 1);
  const frequent = [...counts].sort((a, b) => b[1] - a[1]).slice(0, maxBins - 1);
  const categories = frequent.map(([category]) => category);
  return { categories, edges: Float64Array.from(categories.keys()) };
}
