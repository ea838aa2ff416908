// Copies points into the layouts of the distance kernels.
import binary, { type Kernels, TILE_POINTS } from "#wasm/neighbors";
import { QuantwasmError } from "../core/errors.js";
import { roundUp } from "../core/math.js";
import { copyRows, type Matrix } from "../data/matrix.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";

export type NeighborWorkspace = Workspace<Kernels>;

export const pool: InstancePool<NeighborWorkspace> = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));

/** `rows` is the address of `count` rows of f64, zero-padded to `dims` columns. */
export type Points = { rows: number; count: number; dims: number };

/** Canberra multiplies four denominators, and their product must not overflow. */
const MAX_COORDINATE = 1e60;

/** Validates and copies `matrix`, which error messages call `name`. */
export function copyInPoints(workspace: NeighborWorkspace, matrix: Matrix, name: string): Points {
  const dims = roundUp(matrix.cols, 4);
  const rows = workspace.allocateZeroed(8 * matrix.rows * dims);
  const values = workspace.createView(Float64Array, rows, matrix.rows * dims);
  copyRows(matrix, 0, matrix.rows, values, dims);
  for (let i = 0; i < values.length; i++) {
    if (Math.abs(values[i]) <= MAX_COORDINATE) continue;
    const details = { argument: name, row: Math.floor(i / dims), column: i % dims, actual: values[i] };
    const message = `Row ${details.row}, column ${details.column} of ${name} is ${values[i]}, but must be within ±${MAX_COORDINATE}.`;
    throw new QuantwasmError("INVALID_VALUE", message, details);
  }
  return { rows, count: matrix.rows, dims };
}

/** Copies the points into tiles, and returns their address. */
export function createTiles(workspace: NeighborWorkspace, { rows, count, dims }: Points): number {
  const tiles = workspace.allocateZeroed(8 * roundUp(count, TILE_POINTS) * dims);
  workspace.kernels.packTiles(rows, count, dims, tiles);
  return tiles;
}

/** Subtracts the column means of `sets[0]` from every set. A constant column becomes exactly 0. */
export function centerPoints(workspace: NeighborWorkspace, sets: readonly Points[]): void {
  const means = workspace.allocateZeroed(8 * sets[0].dims);
  workspace.kernels.computeColumnMeans(sets[0].rows, sets[0].count, sets[0].dims, means);
  for (const { rows, count, dims } of sets) workspace.kernels.subtractMeans(rows, count, dims, means);
}
