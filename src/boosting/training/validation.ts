import { QuantwasmError } from "../../core/errors.js";
import * as metrics from "../../metrics/metrics.js";
import { type Forest, LINKS } from "../forest.js";
import { binRows } from "./binned.js";
import type { FeatureBins } from "./bins.js";
import type { BoostingTask } from "./fit.js";
import { hasRow, type Labels, readLabels, validateLabels } from "./labels.js";
import type { Objective } from "./objectives.js";
import { createOptionError, type MetricName, type ValidationSet } from "./options.js";
import type { AppliedSplit } from "./partition.js";
import { Scores } from "./scores.js";
import type { TrainingWorkspace } from "./workspace.js";

/** Computes a metric from row-major predictions, rows × outputs, after the link. */
type ValidationMetric = (predictions: Float64Array) => number;

/** Throws if `metric` does not apply to the objective, or is undefined on `labels`. */
function createMetric(metric: MetricName, { link, outputCount, levels }: Objective, labels: Labels): ValidationMetric {
  const { name, y, weights, rowMask, totalWeight } = labels;
  const createMean = (computeLoss: (predictions: Float64Array, row: number) => number) => (p: Float64Array) => {
    let sum = 0;
    for (let i = 0; i < y.length; i++) if (hasRow(rowMask, i)) sum += (weights ? weights[i] : 1) * computeLoss(p, i);
    return sum / totalWeight;
  };
  if (metric === "pinball" && levels) {
    const computePinball = (error: number, level: number) => error * (error > 0 ? level : level - 1);
    return createMean((p, i) => {
      return (
        levels.reduce((sum, level, k) => sum + computePinball(y[i] - p[i * outputCount + k], level), 0) / outputCount
      );
    });
  }
  if (metric === "logLoss" && link === "softmax") return (p) => metrics.computeMulticlassLogLoss(p, y, weights);
  if (metric === "pinball" || outputCount > 1 || (metric === "logLoss" && link !== "logistic")) {
    throw createOptionError("metric", `"${metric}" does not apply to this objective. Omit it to use the default`);
  }
  const hasLabel = (isMatch: (label: number) => boolean) => y.some((label, i) => hasRow(rowMask, i) && isMatch(label));
  if (metric === "rmspe" && hasLabel((label) => label === 0)) {
    validateLabels(labels, (label) => label !== 0, '`metric` "rmspe" divides by the labels');
  }
  if (metric === "auc" && !(hasLabel((label) => label > 0) && hasLabel((label) => label <= 0))) {
    const message = `\`metric\` "auc" needs both classes, but ${name} has only one.`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { argument: name });
  }
  const errorMetrics = { rmse: metrics.computeRmse, rmspe: metrics.computeRmspe, mae: metrics.computeMae };
  const others = { logLoss: metrics.computeLogLoss, auc: metrics.computeAuc, correlation: metrics.computeCorrelation };
  const computeMetric = { ...errorMetrics, ...others }[metric];
  return (predictions) => computeMetric(predictions, y, weights);
}

/** A validation set, binned with the training bins, whose scores are updated with each new tree. */
export class Validator {
  private readonly metric: ValidationMetric;
  private readonly scores: Scores;
  private readonly rowMask: number;
  /** Address of the predictions after the link, or 0 for the identity link. */
  private readonly predictions: number;
  private readonly rowCount: number;

  constructor(
    private readonly workspace: TrainingWorkspace,
    set: ValidationSet,
    name: string,
    private readonly context: BoostingTask & { features: readonly FeatureBins[]; forest: Forest; metric: MetricName },
  ) {
    const { features, forest, objective } = context;
    const matrix = context.readFeatures(set.X, `${name}.X`, forest);
    const labels = readLabels(set, matrix.rows, `${name}.`, context.sharesBins);
    if (matrix.cols !== features.length) {
      const message = `${name}.X has ${matrix.cols} columns, but X has ${features.length}.`;
      throw new QuantwasmError("LENGTH_MISMATCH", message, { expected: features.length, actual: matrix.cols });
    }
    objective.validateLabels?.(labels);
    this.rowCount = matrix.rows;
    this.metric = createMetric(context.metric, objective, labels);
    this.scores = new Scores(workspace, binRows(workspace, matrix, features, "validation"), forest, context.maxLeaves);
    this.rowMask = workspace.copyIn(labels.rowMask);
    this.predictions = forest.link === "identity" ? 0 : workspace.allocate(8 * matrix.rows * objective.outputCount);
  }

  addTree(output: number, splits: readonly AppliedSplit[], leafValues: Float64Array): void {
    this.scores.partition.assignRows(this.rowMask, splits);
    this.scores.addLeafValues(output, leafValues);
  }

  computeMetric(): number {
    if (!this.predictions) return this.metric(this.scores.createView(0));
    const { workspace, rowCount } = this;
    const { link, outputCount } = this.context.objective;
    const predictions = workspace.createView(Float64Array, this.predictions, rowCount * outputCount);
    for (let output = 0; output < outputCount; output++) {
      const scores = this.scores.createView(output);
      for (let i = 0; i < rowCount; i++) predictions[i * outputCount + output] = scores[i];
    }
    workspace.kernels.applyLink(LINKS.indexOf(link), 1, this.predictions, rowCount, outputCount);
    return this.metric(predictions);
  }
}
