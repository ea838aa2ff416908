import { sum } from "../../core/math.js";
import { hasRow, type Labels } from "./labels.js";
import { createWorkspacePool } from "./workspace.js";

/** Separate from the training workspace, whose memory limit this scratch space must not reduce. */
const pool = /* @__PURE__ */ createWorkspacePool();

/**
 * The weighted `level` quantile of `y` in each group of rows. `groupSizes` counts the rows of `rowMask` in each group
 * of `groupOfRow`. By default all rows are in one group.
 */
export function computeQuantiles(labels: Labels, level: number, groupSizes = [labels.count], groupOfRow?: Uint16Array) {
  const { y, weights, rowMask } = labels;
  return pool.run((workspace) => {
    const pairs = workspace.allocate(16 * sum(groupSizes));
    const { doubles, kernels } = workspace;
    // For each group, the index in `doubles` of its next pair of value and weight.
    const ends = new Int32Array(groupSizes.length).fill(pairs / 8);
    const totalWeights = new Float64Array(groupSizes.length);
    for (let group = 1; group < ends.length; group++) ends[group] = ends[group - 1] + 2 * groupSizes[group - 1];
    for (let i = 0; i < y.length; i++) {
      if (!hasRow(rowMask, i)) continue;
      const group = groupOfRow ? groupOfRow[i] : 0;
      doubles[ends[group]++] = y[i];
      totalWeights[group] += doubles[ends[group]++] = weights ? weights[i] : 1;
    }
    return totalWeights.map((totalWeight, k) =>
      kernels.selectWeightedQuantile(8 * ends[k] - 16 * groupSizes[k], groupSizes[k], level * totalWeight),
    );
  });
}
