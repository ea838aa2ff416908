// The training objectives. Kernels compute their gradients from a fit's RowArrays.
import type { RowArrays } from "#wasm/boosting";
import { formatValue } from "../../core/format.js";
import { clamp, log } from "../../core/math.js";
import { checkLength, type Column, toFloats } from "../../data/column.js";
import type { Link } from "../forest.js";
import { computeMeanLabel, hasRow, type Labels, validateLabels } from "./labels.js";
import { createOptionError, type GradientFunction, type MetricName, type ResolvedFitOptions } from "./options.js";
import { computeQuantiles } from "./quantiles.js";
import { computeScale, type TrainingWorkspace } from "./workspace.js";

/** A fit's per-row arrays, with the `address` of their struct and the number of parts of a kernel over them. */
export type GradientArrays = RowArrays & { address: number; chunkCount: number };

/** Factors that convert the stored gradients and hessians to those of the loss. Both default to 1. */
export type GradientUnits = { gradient?: number; hessian?: number };

export interface Objective {
  link: Link;
  outputCount: number;
  metric: MetricName;
  /** Without it, the loss depends only on the residual (score - label), which is stored instead of the score. */
  needsLabels?: boolean;
  /** For each output, the constant score that minimizes the loss. */
  computeBaseScore(): ArrayLike<number>;
  /** Writes `arrays.gradients`. Absent for squared error, whose gradients are the residuals. */
  computeGradients?(workspace: TrainingWorkspace, arrays: GradientArrays): GradientUnits | void;
  /** Each output's quantile level. These losses have no curvature, so a leaf's value is a quantile of its residuals. */
  levels?: readonly number[];
  validateLabels?(labels: Labels): void;
}

const MAX_CLASSES = 1000;
/** Huber's threshold for 95% efficiency on normal errors, in median absolute deviations. */
const HUBER_DELTA_PER_MAD = 1.345 * 1.4826;

export function createObjective(labels: Labels, options: ResolvedFitOptions): Objective {
  const { objective, quantiles, huberDelta } = options;
  const from = options.from?.forest;
  if (quantiles && objective !== "quantile") throw createOptionError("quantiles", 'needs `objective` "quantile"');
  if (huberDelta && objective !== "huber") throw createOptionError("huberDelta", 'needs `objective` "huber"');
  if (typeof objective === "function") return createCustomLoss(labels, objective, from?.link ?? "identity");
  if (objective === "logistic") return createLogisticLoss(labels);
  if (objective === "multiclass") return createSoftmaxLoss(labels, from?.link === "softmax" ? from.base.length : 0);
  if (objective === "huber") return createHuberLoss(labels, huberDelta);
  if (objective === "quantile") return createPinballLoss(labels, quantiles ?? [0.5], 1);
  if (objective === "absolute") return { ...createPinballLoss(labels, [0.5], 2), metric: "mae" };
  return { link: "identity", outputCount: 1, metric: "rmse", computeBaseScore: () => [computeMeanLabel(labels)] };
}

function createPinballLoss(labels: Labels, levels: readonly number[], gradientUnit: number): Objective {
  if (!levels.length || levels.some((level, i) => level <= levels[i - 1])) {
    throw createOptionError("quantiles", `must be one or more levels in ascending order, not [${levels.join(", ")}]`);
  }
  return {
    link: levels.length > 1 ? "sorted" : "identity",
    outputCount: levels.length,
    metric: "pinball",
    levels,
    computeBaseScore: () => levels.map((level) => computeQuantiles(labels, level)[0]),
    computeGradients(workspace, { chunkCount, address }) {
      const slope = Number.MAX_VALUE;
      for (const [output, level] of levels.entries()) {
        workspace.runParallel("computeClippedGradients", chunkCount, address, output, slope, -level, 1 - level, false);
      }
      return { gradient: gradientUnit };
    },
  };
}

function createHuberLoss(labels: Labels, huberDelta: number | undefined): Objective {
  const [median] = computeQuantiles(labels, 0.5);
  const delta = huberDelta ?? HUBER_DELTA_PER_MAD * computeMedianDeviation(labels, median);
  return {
    link: "identity",
    outputCount: 1,
    metric: "mae",
    computeBaseScore: () => [median],
    computeGradients(workspace, { chunkCount, address }) {
      workspace.runParallel("computeClippedGradients", chunkCount, address, 0, 1 / delta, -1, 1, true);
      return { gradient: delta };
    },
  };
}

/** The weighted median of the nonzero distances of the labels from `median`, or 1 if there are none. */
function computeMedianDeviation(labels: Labels, median: number): number {
  const distances = Float64Array.from(labels.y, (label) => Math.abs(label - median));
  const rowMask = labels.rowMask.slice();
  let { count } = labels;
  for (let i = 0; i < distances.length; i++) {
    if (distances[i] !== 0 || !hasRow(rowMask, i)) continue;
    rowMask[i >> 5] ^= 1 << i;
    count--;
  }
  return count ? computeQuantiles({ ...labels, y: distances, rowMask, count }, 0.5)[0] : 1;
}

const toLogProbability = (probability: number) => log(clamp(probability, Number.EPSILON, 1));

function createLogisticLoss(labels: Labels): Objective {
  return {
    link: "logistic",
    outputCount: 1,
    metric: "logLoss",
    needsLabels: true,
    validateLabels: (set) => validateLabels(set, (y) => y >= 0 && y <= 1, "logistic labels must be from 0 to 1"),
    computeBaseScore() {
      const mean = computeMeanLabel(labels);
      return [toLogProbability(mean) - toLogProbability(1 - mean)];
    },
    computeGradients: (workspace, { chunkCount, address }) =>
      workspace.runParallel("computeLogisticGradients", chunkCount, address),
  };
}

/** `fixedClassCount` is that of the model being continued, or 0 to infer it from the labels. */
function createSoftmaxLoss({ y, weights, rowMask, totalWeight }: Labels, fixedClassCount: number): Objective {
  let maxLabel = 1;
  for (const label of y) if (label > maxLabel && label < MAX_CLASSES) maxLabel = Math.floor(label);
  const classCount = fixedClassCount || maxLabel + 1;
  const isClass = (label: number) => Number.isInteger(label) && label >= 0 && label < classCount;
  return {
    link: "softmax",
    outputCount: classCount,
    metric: "logLoss",
    needsLabels: true,
    validateLabels(set) {
      const limit = set.y === y && !fixedClassCount ? MAX_CLASSES : classCount;
      validateLabels(set, isClass, `classes must be integers from 0 to ${limit - 1}`);
    },
    computeBaseScore() {
      const classWeights = new Float64Array(classCount);
      for (let i = 0; i < y.length; i++) if (hasRow(rowMask, i)) classWeights[y[i]] += weights ? weights[i] : 1;
      return classWeights.map((weight) => toLogProbability(weight / totalWeight));
    },
    computeGradients: (workspace, { chunkCount, address }) =>
      workspace.runParallel("computeSoftmaxGradients", chunkCount, address),
  };
}

function createCustomLoss({ y, rowMask }: Labels, computeDerivatives: GradientFunction, link: Link): Objective {
  const labels = Float64Array.from(y);
  /** Writes `column` × `weights` to the even indices of `out`, scaled to the f32 range, and returns the unit. */
  const storeColumn = (column: Column, name: string, min: number, out: Float32Array, weights?: Float32Array) => {
    const values = toFloats(column, `The objective's ${name}`);
    checkLength(values, y.length, `The objective's ${name}`);
    let maxMagnitude = 0;
    for (let i = 0; i < y.length; i++) {
      if (!hasRow(rowMask, i)) continue;
      const isValid = Number.isFinite(values[i]) && values[i] >= min;
      if (!isValid) throw createOptionError("objective", `returned a ${name} of ${values[i]} for row ${i}`);
      maxMagnitude = Math.max(maxMagnitude, Math.abs(values[i]));
    }
    const scale = computeScale(maxMagnitude, 32);
    for (let i = 0; i < y.length; i++) out[2 * i] = hasRow(rowMask, i) ? values[i] * scale * (weights?.[i] ?? 1) : 0;
    return 1 / scale;
  };
  return {
    link,
    outputCount: 1,
    metric: "rmse",
    needsLabels: true,
    computeBaseScore: () => [0],
    computeGradients(workspace, arrays) {
      const result = computeDerivatives(workspace.copyOut(Float64Array, arrays.scores, y.length), labels);
      if (!result?.gradient) {
        throw createOptionError("objective", `must return { gradient, hessian }, not ${formatValue(result)}`);
      }
      const pairs = workspace.createView(Float32Array, arrays.gradients, 2 * y.length);
      const weights = arrays.weights ? workspace.createView(Float32Array, arrays.weights, y.length) : undefined;
      const gradient = storeColumn(result.gradient, "gradient", -Infinity, pairs, weights);
      const hessians = result.hessian ?? new Float32Array(y.length).fill(1);
      return { gradient, hessian: storeColumn(hessians, "hessian", 0, pairs.subarray(1), weights) };
    },
  };
}
