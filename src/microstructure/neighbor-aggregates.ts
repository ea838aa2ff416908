import { instancePool } from "./instance-pool.js";

/** `k` row indices for each query, nearest first. -1 terminates a shorter list. */
export interface NeighborLists {
  k: number;
  indices: Int32Array;
}

/** The outputs of `aggregateNeighbors`, in order. */
export const AGGREGATES = ["mean", "min", "max", "sd"] as const;

/**
 * For each list, computes the mean of the first `neighborCount` rows that it indexes in the row-major `values`, and
 * with `includesSpread` all of AGGREGATES. NaN is skipped.
 */
export function aggregateNeighbors(
  values: Float32Array,
  width: number,
  { k, indices }: NeighborLists,
  neighborCount: number,
  includesSpread = false,
): Float32Array[] {
  const queryCount = indices.length / k;
  const stride = 4 * (queryCount * width + 4);
  return instancePool.run((workspace) => {
    const rows = workspace.copyIn(values);
    const lists = workspace.copyIn(indices);
    const out = workspace.allocate(stride * AGGREGATES.length);
    const count = Math.min(k, neighborCount);
    workspace.kernels.aggregateNeighbors(rows, width, lists, k, count, queryCount, includesSpread, out, stride);
    return AGGREGATES.slice(0, includesSpread ? undefined : 1).map((_, j) =>
      workspace.copyOut(Float32Array, out + j * stride, queryCount * width),
    );
  });
}
