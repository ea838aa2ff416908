import binary, { type Kernels } from "#wasm/portfolio";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";

export type PortfolioWorkspace = Workspace<Kernels>;

export const instancePool: InstancePool<PortfolioWorkspace> = /* @__PURE__ */ new InstancePool(
  () => new Workspace(binary),
);

/** Allocates `length` doubles that start with `values` and are zero after them. */
export function copyInPaddedArray(workspace: PortfolioWorkspace, values: Float64Array, length: number): number {
  const address = workspace.allocateZeroed(8 * length);
  workspace.doubles.set(values, address / 8);
  return address;
}
