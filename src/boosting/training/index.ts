import { QuantwasmError } from "../../core/errors.js";
import type { Column } from "../../data/column.js";
import { type Matrix, type MatrixInput, toMatrix } from "../../data/matrix.js";
import { type BoosterInput, toFeatureMatrix, toTrainingMatrix } from "../feature-names.js";
import { binRows } from "./binned.js";
import { chooseBins } from "./bins.js";
import { type BoostingTask, fitBinnedRows, type TrainedForest } from "./fit.js";
import { readLabels } from "./labels.js";
import { validateMemorySize } from "./memory-size.js";
import { createObjective } from "./objectives.js";
import { type BinOptions, type BoosterOptions, type FitOptions, parseBoosterOptions } from "./options.js";
import { createWorkspacePool } from "./workspace.js";

export type * from "./options.js";

/** Fits on rows that are already binned. A NaN label, in `y` or in a validation set, excludes its row. */
export type FitFunction = (y: Column, options?: FitOptions) => TrainedForest;

const pool = /* @__PURE__ */ createWorkspacePool();

export function trainForest(X: BoosterInput, y: Column, options?: BoosterOptions): TrainedForest {
  const resolved = parseBoosterOptions(options);
  const from = resolved.from?.forest;
  const matrix = toTrainingMatrix(X, resolved.categorical, from);
  validateShape(matrix);
  const task = { ...createTask(matrix, y, resolved, false), readFeatures: toFeatureMatrix };
  // Columns that `from` splits by category stay categorical.
  const trees = from?.features === matrix.cols ? from.trees : [];
  const inherited = trees.flatMap((tree) => Array.from(tree.categories.keys(), (split) => tree.feature[split]));
  return pool.run((workspace) => {
    const categorical = [...resolved.categorical, ...inherited, ...(matrix.textCategories?.keys() ?? [])];
    const features = chooseBins(workspace, matrix, resolved.maxBins, categorical);
    validateMemorySize(workspace, matrix, features, task);
    return fitBinnedRows(workspace, binRows(workspace, matrix, features, "training"), task);
  }, resolved.threads);
}

/** Bins `matrix` once for any number of fits, each equal to a separate training. `fit` is valid only during `job`. */
export function runWithBinnedRows<T>(matrix: Matrix, options: BinOptions, job: (fit: FitFunction) => T): T {
  const { maxBins, categorical, threads } = parseBoosterOptions(options);
  return pool.run((workspace) => {
    const features = chooseBins(workspace, validateShape(matrix), maxBins, categorical);
    validateMemorySize(workspace, matrix, features);
    const binned = binRows(workspace, matrix, features, "training");
    return job((y, fitOptions) => {
      const task = createTask(matrix, y, parseBoosterOptions(fitOptions), true);
      validateMemorySize(workspace, matrix, features, task);
      return workspace.runInScope(() => fitBinnedRows(workspace, binned, task));
    });
  }, threads);
}

function validateShape(matrix: Matrix): Matrix {
  if (matrix.rows && matrix.cols) return matrix;
  const message = `X has ${matrix.rows} rows and ${matrix.cols} columns. Training needs at least one of each.`;
  throw new QuantwasmError("INSUFFICIENT_DATA", message, { argument: "X" });
}

function createTask(matrix: Matrix, y: Column, options: BoostingTask["options"], sharesBins: boolean): BoostingTask {
  const labels = readLabels({ y, weights: options.weights }, matrix.rows, "", sharesBins);
  const objective = createObjective(labels, options);
  objective.validateLabels?.(labels);
  const limits = [options.leaves, Math.floor(labels.count / options.minLeafRows), 1 << Math.min(options.maxDepth, 30)];
  const readFeatures = (X: BoosterInput, name: string) => toMatrix(X as MatrixInput, name, matrix.names);
  return { labels, objective, options, maxLeaves: Math.max(1, Math.min(...limits)), sharesBins, readFeatures };
}
