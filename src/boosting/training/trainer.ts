// The state of one fit: the training rows' scores, and the growth of each round's trees from their gradients.
import { RowArraysLayout } from "#wasm/boosting";
import { QuantwasmError } from "../../core/errors.js";
import { clamp } from "../../core/math.js";
import { Random } from "../../core/random.js";
import type { Forest } from "../forest.js";
import type { BinnedRows } from "./binned.js";
import { resolveMonotoneConstraints } from "./columns.js";
import type { BoostingTask } from "./fit.js";
import { computeLeafValue, enforceMonotonicity, type GrownTree, growTree, toTree } from "./grow.js";
import { getHessianBits, getHistogramSize, Histograms, type Regularization } from "./histograms.js";
import { computeMedianWeightRatio, hasRow } from "./labels.js";
import type { GradientArrays, GradientUnits } from "./objectives.js";
import { computeQuantiles } from "./quantiles.js";
import { RowReorderer, shouldReorderRows } from "./reorder.js";
import { Scores } from "./scores.js";
import { computeScale, getChunkCount, type TrainingWorkspace } from "./workspace.js";

/** The absolute quantized gradients sum to at most 2^50. A histogram bin holds twice that, which allows for drift. */
const GRADIENT_BITS = 50;
/** A reused root histogram is rebuilt from the rows once the gradients have shrunk by this factor. */
const MAX_SHRINKAGE = 16;
/** The cost of adding one leaf bin to the next root, relative to adding one row to a bin. */
const ROOT_UPDATE_COST = 1.5;
const DEFAULT_MIN_HESSIAN = 1e-3;
/** Bounds a classifier's Newton step, which diverges where predictions are confident and wrong (hessian near 0). */
const MAX_LOG_ODDS_STEP = 30;

export class BoostingTrainer {
  private readonly scores: Scores;
  private readonly histograms: Histograms;
  private readonly arrays: GradientArrays;
  /** Addresses of the bit masks of all training rows, and of those inside and outside this round's sample. */
  private readonly masks: { all: number; sampled: number; unsampled: number };
  private readonly reorderer: RowReorderer | undefined;
  private readonly random: Random;
  /** The factor by which `arrays.weights` is scaled. */
  private readonly weightScale: number;
  /** Scales the default hessian minimums, so that a few heavy rows do not prevent every split of the others. */
  private readonly medianWeightRatio: number;
  private readonly isClassifier: boolean;
  /** Whether each root histogram can be computed from the previous tree's leaves instead of from the rows. */
  private readonly reusesHistograms: boolean;
  /** The factors that quantize gradients and hessians. */
  private gradientScale = 0;
  private hessianScale = 0;
  /** The L1 norm of the quantized gradients when last computed, and an upper bound on its change since. */
  private gradientNorm = 0;
  private drift = Infinity;
  private minLeafHessian: number | undefined;

  constructor(
    private readonly workspace: TrainingWorkspace,
    private readonly binned: BinnedRows,
    private readonly task: BoostingTask,
    initialForest: Forest,
  ) {
    const { labels, objective, options, maxLeaves } = task;
    const { rows, cols } = binned.matrix;
    const { outputCount } = objective;
    const isSampled = options.rowSample < 1 || options.columnSample < 1;
    const updateCost = ROOT_UPDATE_COST * maxLeaves * getHistogramSize(binned.features);
    this.reusesHistograms = !objective.computeGradients && !isSampled && updateCost < labels.count * cols;
    this.scores = new Scores(workspace, binned, initialForest, maxLeaves);
    const { rowCount, address: scores, partition } = this.scores;
    const constraints = resolveMonotoneConstraints(binned, options);
    this.histograms = new Histograms(workspace, binned, partition, constraints, this.reusesHistograms);
    this.histograms.selectFeatures([...binned.features.keys()]);
    const gradients = objective.computeGradients ? workspace.allocateZeroed(8 * rowCount * outputCount) : scores;
    const weights = labels.weights ? workspace.allocateZeroed(4 * rowCount) : 0;
    const labelArray = objective.needsLabels ? workspace.allocateZeroed(4 * rowCount) : 0;
    const arrays = { rowCount, outputCount, scores, gradients, weights, labels: labelArray };
    const address = workspace.copyInStruct(RowArraysLayout, arrays);
    this.arrays = { ...arrays, address, chunkCount: getChunkCount(rowCount) };
    const [all, sampled, unsampled] = [0, 1, 2].map(() => workspace.copyIn(labels.rowMask));
    this.masks = { all, sampled, unsampled };
    this.random = new Random(options.seed);
    this.weightScale = labels.weights ? computeScale(labels.totalWeight, getHessianBits(rows) - 2) : 1;
    this.minLeafHessian = options.minLeafHessian;
    this.medianWeightRatio = computeMedianWeightRatio(labels);
    this.isClassifier = objective.link === "logistic" || objective.link === "softmax";
    // Rows can be reordered only if nothing else refers to them by index.
    const usesRowIndices = objective.levels || typeof options.objective === "function" || options.rowSample < 1;
    const canReorder = !task.sharesBins && !usesRowIndices && labels.count === rows;
    if (canReorder && shouldReorderRows(workspace, binned))
      this.reorderer = new RowReorderer(workspace, binned, arrays);
    this.copyLabels();
  }

  /** Grows one tree for each output. `round` counts from 1. */
  runRound(round: number) {
    const { workspace, arrays } = this;
    const { rowSample, trees } = this.task.options;
    this.reorderer?.sortIfDue(round - 1, trees);
    const units = this.task.objective.computeGradients?.(workspace, arrays) ?? {};
    if (rowSample < 1) {
      const { all, sampled, unsampled } = this.masks;
      const seed = this.random.nextUint32();
      workspace.runParallel("sampleRows", arrays.chunkCount, arrays.rowCount, all, sampled, unsampled, rowSample, seed);
    }
    return Array.from({ length: arrays.outputCount }, (_, k) => workspace.runInScope(() => this.fitTree(k, units)));
  }

  private copyLabels(): void {
    const { workspace, arrays, weightScale } = this;
    const { y, weights, rowMask } = this.task.labels;
    if (weights) {
      // Integer weights, so that quantization gives a row's gradient and hessian exactly the same weight.
      const scaled = workspace.createView(Float32Array, arrays.weights, y.length);
      for (let i = 0; i < y.length; i++) if (hasRow(rowMask, i)) scaled[i] = Math.ceil(weights[i] * weightScale);
    }
    if (arrays.labels) {
      const labels = workspace.createView(Float32Array, arrays.labels, y.length);
      for (let i = 0; i < y.length; i++) if (hasRow(rowMask, i)) labels[i] = y[i];
      return;
    }
    for (let output = 0; output < arrays.outputCount; output++) {
      const scores = this.scores.createView(output);
      for (let i = 0; i < y.length; i++) scores[i] = hasRow(rowMask, i) ? scores[i] - y[i] : 0;
    }
  }

  private fitTree(output: number, { gradient = 1, hessian = 1 }: GradientUnits) {
    const { histograms, scores, weightScale, arrays } = this;
    const { options, objective } = this.task;
    const isRootBuilt = this.updateScales(output);
    const { gradientScale, hessianScale } = this;
    // The value of one quantized unit, in the units of the loss.
    const gradientUnit = gradient / gradientScale / weightScale;
    const hessianUnit = hessian / hessianScale / weightScale;
    const fraction = DEFAULT_MIN_HESSIAN * this.medianWeightRatio;
    this.minLeafHessian ??= (fraction * this.sumGradients(output)[1] * hessian) / weightScale / scores.rowCount;
    const regularization = this.createRegularization(this.minLeafHessian, gradientUnit, hessianUnit);
    if (options.columnSample < 1) histograms.selectFeatures(this.sampleColumns());
    scores.partition.assignRows(this.masks.sampled);
    const gradients = arrays.gradients + 8 * arrays.rowCount * output;
    const isResidual = !objective.computeGradients;
    const source = { gradients, isResidual, weights: arrays.weights, gradientScale, hessianScale };
    const root = histograms.searchRoot(source, regularization, isRootBuilt);
    const grown = growTree(root, histograms, regularization, options);

    const valueUnit = gradientUnit / hessianUnit;
    const values = objective.levels
      ? this.computeLeafQuantiles(grown, output, objective.levels[output])
      : this.computeNewtonSteps(grown, regularization, valueUnit);
    if (!values.every(Number.isFinite)) throw createOverflowError();
    if (options.rowSample < 1) scores.partition.assignRows(this.masks.unsampled, grown.splits);
    scores.addLeafValues(output, values);
    this.reorderer?.recordTree(grown.splits);
    return { tree: toTree(grown, this.binned.features, values, valueUnit * gradientUnit), splits: grown.splits };
  }

  private createRegularization(minLeafHessian: number, gradientUnit: number, hessianUnit: number): Regularization {
    const { options, labels } = this.task;
    const minRows = Math.min(options.minLeafRows, labels.count);
    // Confidently classified rows carry little information, so by default they count less toward a leaf's size.
    const weighsByHessian = this.isClassifier && options.minLeafHessian === undefined;
    const minMeanHessians = weighsByHessian ? (minRows - 0.5) * this.medianWeightRatio : 0;
    const minHessian = Math.max(1, Math.ceil(minLeafHessian / hessianUnit));
    return { l1: options.l1 / gradientUnit, l2: options.l2 / hessianUnit, minHessian, minMeanHessians, minRows };
  }

  /** Updates the quantization scales. Returns true if they are unchanged and the reused root histogram is valid. */
  private updateScales(output: number): boolean {
    const { reusesHistograms, gradientScale } = this;
    if (reusesHistograms && this.drift <= this.gradientNorm / 2) return true;
    const [norm, totalHessian] = this.sumGradients(output);
    if (!Number.isFinite(norm)) throw createOverflowError();
    const scale = computeScale(norm, GRADIENT_BITS);
    const isUnchanged = reusesHistograms && gradientScale <= scale && scale < gradientScale * MAX_SHRINKAGE;
    if (!isUnchanged) {
      // Half the scale leaves headroom, so that a small growth of the gradients does not force a rebuild.
      this.gradientScale = reusesHistograms ? scale / 2 : scale;
      this.hessianScale = computeScale(totalHessian, getHessianBits(this.binned.matrix.rows) - 1);
    }
    this.gradientNorm = norm * this.gradientScale;
    this.drift = 0;
    return isUnchanged;
  }

  /** The sums of absolute gradients and of hessians, added in chunk order so that the thread count has no effect. */
  private sumGradients(output: number): number[] {
    const { workspace } = this;
    const { chunkCount, address } = this.arrays;
    const chunkSums = workspace.allocate(16 * chunkCount);
    workspace.runParallel("sumGradients", chunkCount, address, output, chunkSums);
    const totals = [0, 0];
    workspace.createView(Float64Array, chunkSums, 2 * chunkCount).forEach((sum, i) => (totals[i % 2] += sum));
    return totals;
  }

  private sampleColumns(): number[] {
    const columns = this.random.shuffle([...this.binned.features.keys()]);
    const count = Math.max(1, Math.round(columns.length * this.task.options.columnSample));
    return columns.slice(0, count).sort((a, b) => a - b);
  }

  private computeNewtonSteps({ leaves }: GrownTree, regularization: Regularization, valueUnit: number): Float64Array {
    const { workspace, hessianScale, reusesHistograms } = this;
    const address = workspace.allocate(8 * leaves.length);
    const steps = workspace.createView(Float64Array, address, leaves.length);
    const maxStep = this.isClassifier ? MAX_LOG_ODDS_STEP / valueUnit : Infinity;
    leaves.forEach((leaf, i) => {
      const step = this.task.options.learningRate * clamp(computeLeafValue(leaf, regularization), -maxStep, maxStep);
      // Without weights, a step of whole quantized units keeps the reused root exactly equal to the sum of its rows.
      steps[i] = reusesHistograms && !this.arrays.weights ? Math.round(step * hessianScale) / hessianScale : step;
      this.drift += Math.abs(step) * leaf.hessian;
    });
    if (this.drift > 2 ** GRADIENT_BITS) this.gradientScale = 0;
    else if (reusesHistograms) this.histograms.updateRoot(leaves.length, address);
    return steps.map((step) => step * valueUnit);
  }

  private computeLeafQuantiles(grown: GrownTree, output: number, level: number): Float64Array {
    const { workspace, scores, task } = this;
    const rowMask = workspace.createView(Int32Array, this.masks.sampled, scores.rowCount / 32);
    const leafOfRow = workspace.createView(Uint16Array, scores.partition.leafOfRow, scores.rowCount);
    const leafSizes = grown.leaves.map((leaf) => leaf.rowCount);
    // A residual is score - label, so the step is minus the residuals' quantile at 1 - level.
    const residuals = { ...task.labels, y: scores.createView(output), rowMask };
    const quantiles = computeQuantiles(residuals, 1 - level, leafSizes, leafOfRow);
    const values = quantiles.map((quantile) => 0 - task.options.learningRate * quantile);
    const constraints = this.histograms.monotoneConstraints;
    return constraints.some(Boolean) ? enforceMonotonicity(values, grown, constraints) : values;
  }
}

function createOverflowError(): QuantwasmError {
  const message = "Training overflowed. The labels, the weights or `learningRate` are too large.";
  return new QuantwasmError("NUMERICAL_FAILURE", message);
}
