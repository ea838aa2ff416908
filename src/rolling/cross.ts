// Statistics across assets. A matrix has one row per time and one column per asset.
import * as v from "valibot";
import binary, { RANK_SCRATCH_BYTES_PER_VALUE } from "#wasm/cross";
import { parseOptions } from "../core/options.js";
import { deserialize, serialize, type Serialized } from "../core/serialization.js";
import { checkLength, type Column, isColumn, parseWeights, toFloat64 } from "../data/column.js";
import { copyRows, type Matrix, type MatrixInput, toMatrix } from "../data/matrix.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import { areOverlapping, CHUNK_LENGTH } from "./accumulator.js";
import type { ResultMatrix } from "./batch.js";
import { outSchema } from "./options.js";

export interface CrossMeanOptions {
  /** A weight for each asset, in the order of the columns. Default: all equal. */
  weights?: Column;
}

/** The fewest rows in a chunk of a column-major matrix, which amortizes the cost of one copy per column. */
const MIN_CHUNK_ROWS = 2000;

const pool = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));
const weightsSchema = () => v.optional(v.custom<Column>(isColumn, "a column of numbers"));

/** Converts `values` to a matrix, copying any part that overlaps `out`. */
function toUnaliasedMatrix(values: MatrixInput, out: Float64Array | undefined): Matrix {
  const matrix = toMatrix(values, "values");
  if (!out) return matrix;
  const copyPart = <T>(part: T) => (part instanceof Float64Array && areOverlapping(out, part) ? part.slice() : part);
  if (matrix.layout === "columns") return { ...matrix, columns: matrix.columns.map(copyPart) };
  if (matrix.layout === "rows") return { ...matrix, list: matrix.list.map(copyPart) };
  return { ...matrix, data: copyPart(matrix.data) };
}

/** Writes each row's mean with `weights` to `out`, or else each value's rank. */
function reduceRows(matrix: Matrix, out: Float64Array, weights?: Float64Array): Float64Array {
  const { layout, rows, cols } = matrix;
  const resultsPerRow = weights ? 1 : cols;
  checkLength(out, rows * resultsPerRow, "out");
  // The strides follow the input's layout, so that copying a chunk is a block copy.
  const chunkRows = Math.min(
    rows,
    Math.max(layout === "columns" ? MIN_CHUNK_ROWS : 2, Math.floor(CHUNK_LENGTH / cols)),
  );
  const rowStride = layout === "columns" ? 1 : cols;
  const colStride = layout === "columns" ? chunkRows : 1;
  pool.run((workspace) => {
    const chunk = workspace.allocate(8 * (chunkRows + 1) * cols);
    const results = workspace.allocate(8 * (chunkRows * resultsPerRow + 3));
    const extra = weights
      ? workspace.copyIn(weights)
      : workspace.allocate((RANK_SCRATCH_BYTES_PER_VALUE + 8) * (cols + 8));
    for (let start = 0; start < rows; start += chunkRows) {
      const count = Math.min(chunkRows, rows - start);
      copyRows(
        matrix,
        start,
        start + count,
        workspace.createView(Float64Array, chunk, chunkRows * cols),
        rowStride,
        colStride,
      );
      if (weights) workspace.kernels.computeRowMeans(chunk, count, cols, rowStride, colStride, extra, results);
      else workspace.kernels.computeRowRanks(chunk, count, cols, rowStride, colStride, results, extra);
      out.set(workspace.createView(Float64Array, results, count * resultsPerRow), start * resultsPerRow);
    }
  });
  return out;
}

function computeMeans(matrix: Matrix, weights?: Float64Array, out: Float64Array = new Float64Array(matrix.rows)) {
  if (weights && matrix.rows > 0) checkLength(weights, matrix.cols, "weights");
  return reduceRows(matrix, out, weights ?? new Float64Array(matrix.cols).fill(1));
}

/**
 * Computes the mean across assets at each time, excluding NaN.
 * @param values One row per time and one column per asset.
 * @returns One mean per row.
 * @throws {QuantwasmError} `INVALID_VALUE` for a negative weight, `LENGTH_MISMATCH` or `UNKNOWN_OPTION`.
 */
export function crossMean(values: MatrixInput, options?: CrossMeanOptions & { out?: Float64Array }): Float64Array {
  const { weights, out } = parseOptions(
    v.strictObject({ weights: weightsSchema(), out: outSchema() }),
    options,
    "crossMean",
  );
  return computeMeans(
    toUnaliasedMatrix(values, out),
    weights && toFloat64(parseWeights(weights, "weights"), "weights"),
    out,
  );
}

/**
 * Computes each asset's rank at each time, from 1 for the minimum. Ties get their mean rank, and NaN stays NaN.
 * @param values One row per time and one column per asset.
 * @returns The ranks, in the shape of `values`.
 * @throws {QuantwasmError} `INVALID_VALUE`, `LENGTH_MISMATCH` or `UNKNOWN_OPTION`.
 */
export function crossRank(values: MatrixInput, options?: { out?: Float64Array }): ResultMatrix {
  const { out } = parseOptions(v.strictObject({ out: outSchema() }), options, "crossRank");
  const matrix = toUnaliasedMatrix(values, out);
  const { rows, cols } = matrix;
  return { data: reduceRows(matrix, out ?? new Float64Array(rows * cols)), rows, cols };
}

/** A result depends only on its own row, so `preview` and `revise` are the same as `push`. */
export abstract class CrossStream<Result> {
  /** Returns the statistic of one time's values, one for each asset. */
  abstract push(row: Column): Result;

  preview(row: Column): Result {
    return this.push(row);
  }

  revise(row: Column): Result {
    return this.push(row);
  }
}

/** `crossMean` as a stream. */
export class CrossMean extends CrossStream<number> {
  private readonly weights: Float64Array | undefined;

  constructor(options?: CrossMeanOptions) {
    super();
    const { weights } = parseOptions(v.strictObject({ weights: weightsSchema() }), options, "CrossMean");
    this.weights = weights && toFloat64(parseWeights(weights, "weights"), "weights").slice();
  }

  push(row: Column): number {
    return this.pushAll([row])[0];
  }

  pushAll(values: MatrixInput): Float64Array {
    return computeMeans(toMatrix(values, "values"), this.weights);
  }

  toJSON(): Serialized {
    return serialize({ kind: "CrossMean" }, this.weights ? { weights: Array.from(this.weights) } : {});
  }

  static fromJSON(saved: unknown): CrossMean {
    const schema = v.strictObject({ weights: v.optional(v.array(v.number())) });
    return new CrossMean(deserialize(saved, { kind: "CrossMean" }, schema));
  }
}

/** `crossRank` as a stream. */
export class CrossRank extends CrossStream<Float64Array> {
  push(row: Column): Float64Array {
    return crossRank([row]).data;
  }

  pushAll(values: MatrixInput): ResultMatrix {
    return crossRank(values);
  }

  toJSON(): Serialized {
    return serialize({ kind: "CrossRank" }, {});
  }

  static fromJSON(saved: unknown): CrossRank {
    deserialize(saved, { kind: "CrossRank" }, v.strictObject({}));
    return new CrossRank();
  }
}
