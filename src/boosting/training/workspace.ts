import binary, { CHUNK_ROWS, type Kernels } from "#wasm/boosting";
import { InstancePool } from "../../wasm/instance-pool.js";
import { ParallelWorkspace } from "../../wasm/parallel.js";

export type TrainingWorkspace = ParallelWorkspace<Kernels>;

export function createWorkspacePool(): InstancePool<TrainingWorkspace> {
  return new InstancePool((threads) => new ParallelWorkspace(binary, threads));
}

/** The length of a per-row array: kernels process rows in groups of 64. */
export function padRowCount(rowCount: number): number {
  return Math.ceil(rowCount / 64) * 64;
}

/** The number of parts of a kernel that visits every row. */
export function getChunkCount(rowCount: number): number {
  return Math.ceil(rowCount / CHUNK_ROWS);
}

const bits = /* @__PURE__ */ new DataView(/* @__PURE__ */ new ArrayBuffer(8));
const MAX_SCALE = 2 ** 960;

/** The largest power of two that scales `magnitude` to at most 2^`exponent`. Multiplying by it is exact. */
export function computeScale(magnitude: number, exponent: number): number {
  if (magnitude === 0) return 1;
  bits.setFloat64(0, Math.min(2 ** exponent / magnitude, MAX_SCALE));
  bits.setBigUint64(0, bits.getBigUint64(0) & (0x7ffn << 52n));
  return bits.getFloat64(0);
}
