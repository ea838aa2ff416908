// Returns and range estimators. Even single values come from WebAssembly, since Math.log differs between engines.
import binary, { type Kernels } from "#wasm/price-ratios";
import { sliceView } from "../data/column.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import { CHUNK_LENGTH } from "./accumulator.js";

const pool = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));
let kernel: Kernels["computeRatio"] | undefined;

/** Computes a `formula` of assembly/rolling/price-ratios.ts from two or four prices. */
export function computeRatio(formula: number, a: number, b: number, c = 0, d = 0): number {
  return (kernel ??= pool.run((workspace) => workspace.kernels.computeRatio))(formula, a, b, c, d);
}

/**
 * `computeRatio` over `columns`. With a positive `lag`, it pairs each value of one column with the value `lag` earlier,
 * and leaves the first `lag` results unwritten. It iterates from the end, so `out` may be one of the columns.
 */
export function computeRatios(formula: number, columns: Float64Array[], lag: number, out: Float64Array): void {
  pool.run((workspace) => {
    const chunkLength = Math.min(Math.max(lag, CHUNK_LENGTH), out.length - lag);
    const addresses = columns.map(() => workspace.allocate(8 * (lag + chunkLength + 1)));
    const [a, b, c = a, d = a] = lag > 0 ? [addresses[0] + 8 * lag, addresses[0]] : addresses;
    for (let end = out.length; end > lag; end -= chunkLength) {
      const count = Math.min(chunkLength, end - lag);
      columns.forEach((column, j) =>
        workspace.doubles.set(sliceView(column, end - count - lag, lag + count), addresses[j] / 8),
      );
      workspace.kernels.computeRatios(formula, a, b, c, d, count);
      out.set(workspace.createView(Float64Array, b, count), end - count);
    }
  });
}
