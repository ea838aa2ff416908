import binary, { type Kernels } from "#wasm/forest";
import { CompiledModelCache } from "../../wasm/compiled-model-cache.js";
import { Workspace } from "../../wasm/workspace.js";

export type ForestWorkspace = Workspace<Kernels>;

/** A forest in the memory layout of one of the two prediction kernels. */
export interface CompiledForest {
  address: number;
  /** The maximum row count of one kernel call. */
  blockRows: number;
  /** A call needs `scratchBytes` of scratch space, plus `rowBytes` per row. */
  scratchBytes: number;
  rowBytes: number;
}

export const modelCache: CompiledModelCache<ForestWorkspace> = /* @__PURE__ */ new CompiledModelCache(
  () => new Workspace(binary),
);
