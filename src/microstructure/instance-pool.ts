import binary, { type Kernels } from "#wasm/microstructure";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";

export const instancePool: InstancePool<Workspace<Kernels>> = /* @__PURE__ */ new InstancePool(
  () => new Workspace(binary),
);
