// Prediction uses tree traversal for a few rows and bitmasks for many. Both kernels sum leaf values in tree order, so
// a row's prediction is bit-identical for any batch size. A forest must not be modified after its first prediction.
import { copyRows, type Matrix } from "../data/matrix.js";
import { allocateResult, checkColumns, copyRow, type Row } from "../data/model-input.js";
import { type Forest, type Link, LINKS } from "./forest.js";
import { compileBitmaskModel, computeBreakEvenRows } from "./serving/bitmask.js";
import { modelCache } from "./serving/model-cache.js";
import { compileTraversalModel } from "./serving/traversal.js";

/** Columns are staged several blocks at a time, because each copy from a column costs a call and a cache miss. */
const MAX_STAGE_BLOCKS = 16;
const STAGE_BYTES = 2 ** 21;

const getTraversalModel = /* @__PURE__ */ modelCache.memoizeCompiler(compileTraversalModel);
const getBitmaskModel = /* @__PURE__ */ modelCache.memoizeCompiler(compileBitmaskModel);
const breakEvenRows = /* @__PURE__ */ new WeakMap<Forest, number>();

/** Row-major predictions, rows × outputs. Pass "identity" as `link` for raw scores. */
export function predictForest(forest: Forest, matrix: Matrix, link = forest.link): Float64Array {
  checkColumns(forest, matrix);
  const { rows, cols } = matrix;
  const width = getPredictionWidth(forest, link);
  const predictions = allocateResult(rows, width);
  if (!breakEvenRows.has(forest)) breakEvenRows.set(forest, computeBreakEvenRows(forest));
  const usesBitmask = rows >= breakEvenRows.get(forest)!;
  const { address, blockRows, scratchBytes, rowBytes } = (usesBitmask ? getBitmaskModel : getTraversalModel)(forest);
  const { workspace } = modelCache;
  workspace.runInScope(() => {
    const byColumn = usesBitmask && matrix.layout === "columns";
    const stageBlocks = byColumn ? Math.min(Math.ceil(STAGE_BYTES / (8 * blockRows * cols)), MAX_STAGE_BLOCKS) : 1;
    const stageRows = stageBlocks * blockRows;
    const paddedRows = 8 * Math.ceil(Math.min(rows, stageRows) / 8);
    const rowStep = byColumn ? 1 : cols;
    const colStep = byColumn ? paddedRows : 1;
    const stage = workspace.allocate(8 * paddedRows * cols);
    const scores = workspace.allocate(8 * paddedRows * forest.base.length);
    const scratch = workspace.allocate(scratchBytes + paddedRows * rowBytes);
    const staged = workspace.createView(Float64Array, stage, paddedRows * cols);
    for (let start = 0; start < rows; start += blockRows) {
      const count = Math.min(blockRows, rows - start);
      const x = stage + 8 * rowStep * (start % stageRows);
      if (start % stageRows === 0) copyRows(matrix, start, Math.min(start + stageRows, rows), staged, rowStep, colStep);
      if (usesBitmask) workspace.kernels.predictByBitmask(address, x, count, scores, scratch, 8 * rowStep, 8 * colStep);
      else workspace.kernels.predictByTraversal(address, x, count, scores, scratch);
      applyLink(forest, link, scores, count);
      predictions.set(workspace.createView(Float64Array, scores, count * width), start * width);
    }
  });
  return predictions;
}

/** One row's prediction: a number, or an array if the forest has several outputs. `names` are a record's keys. */
export function predictForestRow(forest: Forest, row: Row, link = forest.link, names = forest.names) {
  const { address, scratchBytes, rowBytes } = getTraversalModel(forest);
  const { workspace } = modelCache;
  // Released immediately, which is safe because nothing else allocates before this function returns.
  const scores = workspace.allocate(8 * (forest.base.length + forest.features) + scratchBytes + rowBytes);
  const input = scores + 8 * forest.base.length;
  workspace.top = scores;
  const { doubles } = workspace;
  copyRow(names === forest.names ? forest : { features: forest.features, names }, row, doubles, input / 8);
  workspace.kernels.predictByTraversal(address, input, 1, scores, input + 8 * forest.features);
  applyLink(forest, link, scores, 1);
  const width = getPredictionWidth(forest, link);
  return width === 1 ? doubles[scores / 8] : doubles.slice(scores / 8, scores / 8 + width);
}

export function getPredictionWidth(forest: Forest, link = forest.link): number {
  return link === "argmax" ? 1 : forest.base.length;
}

function applyLink({ base, steepness = 1 }: Forest, link: Link, scores: number, rowCount: number): void {
  if (link === "identity") return;
  modelCache.workspace.kernels.applyLink(LINKS.indexOf(link), steepness, scores, rowCount, base.length);
}
