import * as v from "valibot";
import { CANBERRA, EUCLIDEAN, MANHATTAN, NeighborSearchLayout, TILE_POINTS } from "#wasm/neighbors";
import { QuantwasmError } from "../core/errors.js";
import { checkLimit } from "../core/limits.js";
import { roundUp } from "../core/math.js";
import { integerSchema, parseOptions } from "../core/options.js";
import { checkColumnCount, type Matrix, type MatrixInput, toMatrix } from "../data/matrix.js";
import { centerPoints, copyInPoints, createTiles, type NeighborWorkspace, type Points, pool } from "./points.js";

const METRICS = ["euclidean", "manhattan", "canberra", "mahalanobis"] as const;
export type DistanceMetric = (typeof METRICS)[number];

export interface NeighborOptions {
  /** The number of neighbours for each query. */
  k: number;
  /** Default "euclidean". Mahalanobis uses the sample covariance of the points. */
  metric?: DistanceMetric;
  /** The rows to find neighbours for. By default each point is a query, and is not its own neighbour. */
  queries?: MatrixInput;
  /** Restricts each point's neighbours to the preceding rows. It cannot be used with `queries`. Default false. */
  earlier?: boolean;
}

/** Query q's neighbours are at indices `q * k` to `q * k + k - 1`, by ascending distance and then by row. */
export interface Neighbors {
  k: number;
  /** Row indices of the points, or -1 if there are fewer than `k` candidates. */
  indices: Int32Array;
  /** Infinity where the index is -1. */
  distances: Float64Array;
}

/** Queries per kernel call. They and one tile of points stay in the L1 cache. */
const BLOCK_ROWS = 32;
/** Each variance is multiplied by 1 + this, so that the covariance of collinear columns is invertible. */
const COVARIANCE_RIDGE = 1e-6;
const MAX_WHITENED_COLUMNS = 4096;

/**
 * Finds the exact nearest neighbours in double precision, in time proportional to points × queries × columns.
 * @param points One row for each point, with coordinates within ±1e60.
 * @param options `k`, the metric, and the queries.
 * @returns The indices and distances of each query's `k` nearest points.
 * @throws {QuantwasmError} `INVALID_VALUE` for a coordinate that is NaN or too large; `INSUFFICIENT_DATA`,
 * `LENGTH_MISMATCH`, `MISSING_OPTION`, `INVALID_OPTION`, `LIMIT_EXCEEDED` or `OUT_OF_MEMORY`.
 */
export function nearestNeighbors(points: MatrixInput, options: NeighborOptions): Neighbors {
  const schema = v.strictObject({
    k: integerSchema(1),
    metric: v.optional(v.picklist(METRICS), "euclidean"),
    queries: v.optional(v.custom<MatrixInput>(() => true)),
    earlier: v.optional(v.boolean(), false),
  });
  const { k, metric, queries, earlier } = parseOptions(schema, options, "nearestNeighbors");
  const matrix = toMatrix(points, "points");
  if (!matrix.rows || !matrix.cols) {
    throw new QuantwasmError("INSUFFICIENT_DATA", "points needs at least one row and column.", { argument: "points" });
  }
  if (earlier && (queries !== undefined || metric === "mahalanobis")) {
    const conflict = queries
      ? "`queries`, which have no row order"
      : '"mahalanobis", whose covariance reads later rows';
    throw new QuantwasmError("INVALID_OPTION", `\`earlier\` cannot be used with ${conflict}.`, { option: "earlier" });
  }
  if (queries === undefined) {
    const precedingCounts = new Int32Array(matrix.rows).map((_, row) => row);
    return findNeighbors(matrix, matrix, metric, k, precedingCounts, !earlier);
  }
  const queryMatrix = toMatrix(queries, "queries", matrix.names);
  checkColumnCount(queryMatrix, matrix.cols, "queries");
  return findNeighbors(matrix, queryMatrix, metric, k, new Int32Array(queryMatrix.rows).fill(matrix.rows));
}

/** Query q's candidates are the first `candidateCounts[q]` points. If `isSymmetric`, q is also a candidate of those. */
export function findNeighbors(
  pointMatrix: Matrix,
  queryMatrix: Matrix,
  metric: DistanceMetric,
  k: number,
  candidateCounts: Int32Array,
  isSymmetric = false,
): Neighbors {
  return pool.run((workspace) => {
    const { kernels } = workspace;
    const points = copyInPoints(workspace, pointMatrix, "points");
    const queries = queryMatrix === pointMatrix ? points : copyInPoints(workspace, queryMatrix, "queries");
    const { count, dims } = queries;
    const heaps = workspace.allocate(16 * count * k);
    const indices = workspace.allocate(4 * count * k);
    const distances = workspace.allocate(8 * count * k);
    if (metric === "mahalanobis" && count) whitenPoints(workspace, [...new Set([points, queries])]);
    const search = workspace.copyInStruct(NeighborSearchLayout, {
      dims,
      k,
      isSymmetric,
      heaps,
      indices,
      distances,
      metric: { euclidean: EUCLIDEAN, manhattan: MANHATTAN, canberra: CANBERRA, mahalanobis: EUCLIDEAN }[metric],
      tiles: createTiles(workspace, points),
      queries: queries.rows,
      candidateCounts: workspace.copyIn(candidateCounts),
      bounds: workspace.allocate(8 * roundUp(count, TILE_POINTS)),
      tileDistances: workspace.allocate(8 * TILE_POINTS),
    });
    kernels.clearHeaps(search, count);
    forEachBlock(count, (start, end) => kernels.searchQueries(search, start, end));
    forEachBlock(count, (start, end) => kernels.sortHeaps(search, start, end));
    return {
      k,
      indices: workspace.copyOut(Int32Array, indices, count * k),
      distances: workspace.copyOut(Float64Array, distances, count * k),
    };
  });
}

function forEachBlock(count: number, processBlock: (start: number, end: number) => void): void {
  for (let start = 0; start < count; start += BLOCK_ROWS) processBlock(start, Math.min(count, start + BLOCK_ROWS));
}

/** Whitens every set in place, by the sample covariance of `sets[0]`. */
function whitenPoints(workspace: NeighborWorkspace, sets: readonly Points[]): void {
  const { kernels } = workspace;
  const [{ rows, count, dims }] = sets;
  checkLimit(dims, MAX_WHITENED_COLUMNS, 'With the metric "mahalanobis", points', "columns");
  const factor = workspace.allocateZeroed(8 * dims * dims);
  centerPoints(workspace, sets);
  forEachBlock(count, (start, end) => kernels.addCovariance(rows + 8 * start * dims, end - start, dims, factor));
  kernels.factorCovariance(factor, dims, Math.max(1, count - 1), COVARIANCE_RIDGE);
  for (const set of sets) {
    forEachBlock(set.count, (start, end) => kernels.whitenRows(set.rows + 8 * start * dims, end - start, dims, factor));
  }
}
