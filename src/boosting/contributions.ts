// Shapley values by path-dependent TreeSHAP. assembly/tree-shap.ts describes the algorithm.
import binary, { type Kernels, ShapBranchLayout, ShapSplitLayout, ShapTreeLayout } from "#wasm/tree-shap";
import { QuantwasmError } from "../core/errors.js";
import { copyRows, type Matrix } from "../data/matrix.js";
import { allocateResult, checkColumns } from "../data/model-input.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import { type Forest, sumSubtrees, type Tree } from "./forest.js";
import { getSplitConditions } from "./split-condition.js";

const MAX_PATH_FEATURES = 256;
const BLOCK_VALUES = 2 ** 20;

const pool = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));

/** Row-major rows × outputs × (features + 1): each feature's contribution to the raw score, then the mean score. */
export function computeContributions(forest: Forest, matrix: Matrix): Float64Array {
  checkColumns(forest, matrix);
  const { features, base, trees } = forest;
  const width = features + 1;
  const result = allocateResult(matrix.rows, base.length * width);
  const blockRows = Math.min(matrix.rows, Math.ceil(BLOCK_VALUES / width));
  pool.run((workspace) => {
    const x = workspace.allocate(8 * blockRows * features);
    const out = workspace.allocate(8 * blockRows * width);
    for (let start = 0; start < matrix.rows; start += blockRows) {
      const rowCount = Math.min(blockRows, matrix.rows - start);
      copyRows(matrix, start, start + rowCount, workspace.createView(Float64Array, x, rowCount * features));
      base.forEach((meanScore, output) => {
        workspace.createView(Float64Array, out, rowCount * width).fill(0);
        for (let t = output; t < trees.length; t += base.length) {
          workspace.runInScope(() => {
            const { address, meanValue } = compileTree(workspace, trees[t]);
            workspace.kernels.addContributions(address, x, rowCount, features, out);
            meanScore += meanValue;
          });
        }
        for (let i = 0; i < rowCount; i++) {
          const values = workspace.createView(Float64Array, out + 8 * i * width, width).fill(meanScore, features);
          result.set(values, ((start + i) * base.length + output) * width);
        }
      });
    }
  });
  return result;
}

/** Writes `tree` as a ShapTree struct. Also returns the cover-weighted mean of its leaf values. */
function compileTree(workspace: Workspace<Kernels>, tree: Tree) {
  const covers = sumSubtrees(tree, tree.leafCover);
  const branches: { coverFraction: number; pathFraction: number; leafValue: number; child: number }[] = [];
  // For each pending split: the probability of reaching it, and the nearest ancestor branch on each feature.
  const paths = new Map([[0, { probability: 1, branchByFeature: new Map<number, number>() }]]);
  let maxPathFeatures = 0;
  let meanValue = covers.length ? 0 : tree.leafValue[0];
  const splits = getSplitConditions(tree).map(({ feature, thresholds, children, missingSide }, split) => {
    const { probability, branchByFeature } = paths.get(split)!;
    paths.delete(split);
    const previousBranch = branchByFeature.get(feature) ?? -1;
    maxPathFeatures = Math.max(maxPathFeatures, branchByFeature.size + Number(previousBranch < 0));
    if (maxPathFeatures > MAX_PATH_FEATURES) {
      const message = `contributions supports at most ${MAX_PATH_FEATURES} features on a path, and a tree has more.`;
      throw new QuantwasmError("LIMIT_EXCEEDED", message, { limit: MAX_PATH_FEATURES });
    }
    for (const child of children) {
      const coverFraction = covers[split] ? (child < 0 ? tree.leafCover[~child] : covers[child]) / covers[split] : 0.5;
      const pathFraction = coverFraction * (branches[previousBranch]?.pathFraction ?? 1);
      const leafValue = child < 0 ? tree.leafValue[~child] : 0;
      const ancestors = child < 0 ? undefined : new Map(branchByFeature).set(feature, branches.length);
      if (ancestors) paths.set(child, { probability: probability * coverFraction, branchByFeature: ancestors });
      else meanValue += probability * coverFraction * leafValue;
      branches.push({ coverFraction, pathFraction, leafValue, child });
    }
    const start = workspace.copyIn(new Float64Array(thresholds));
    return { feature, thresholds: start, thresholdsEnd: start + 8 * thresholds.length, missingSide, previousBranch };
  });
  const pointCount = Math.ceil(maxPathFeatures / 2);
  const address = workspace.copyInStruct(ShapTreeLayout, {
    splits: workspace.copyInStructs(ShapSplitLayout, splits),
    branches: workspace.copyInStructs(ShapBranchLayout, branches),
    splitCount: splits.length,
    pointCount,
    scratch: workspace.allocate(workspace.kernels.getScratchBytes(splits.length, pointCount)),
  });
  return { address, meanValue };
}
