// The training loop: batches, validation, early stopping and divergence detection.
import binary from "#wasm/neural";
import { QuantwasmError } from "../core/errors.js";
import { Random } from "../core/random.js";
import { computeAuc, computeCorrelation, computeLogLoss, computeRmse, computeRmspe } from "../metrics/metrics.js";
import { toSignedScore } from "../metrics/metrics.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { ParallelWorkspace } from "../wasm/parallel.js";
import { compileModel } from "./compiler.js";
import type { NetworkFitContext, LabelledRows } from "./fit-context.js";
import type { NetworkMetricName } from "./options.js";
import { estimateInferenceBytes, predictMatrix } from "./predict.js";
import { LearningRateScheduler } from "./schedule.js";
import { NetworkTrainer } from "./trainer.js";
import { areWeightsFinite, initializeWeights, type NetworkModel } from "./weights.js";
import type { NeuralWorkspace } from "./workspace.js";

/** The learning curves of a fit, as plain JSON. */
export interface NetworkHistory {
  metric: NetworkMetricName;
  /** The mean training loss of each epoch, on the scaled labels. */
  loss: number[];
  /** The validation metric of each epoch. Empty without validation rows. */
  validation: number[];
  /** The epoch whose weights the network has, starting at 1. */
  bestEpoch: number;
}

export type TrainedNetwork = { model: NetworkModel; history: NetworkHistory };

const SCORERS = {
  rmse: computeRmse,
  logLoss: computeLogLoss,
  correlation: computeCorrelation,
  rmspe: computeRmspe,
  auc: computeAuc,
};
/** A finite loss above this multiple of the untrained network's loss counts as divergence. */
const DIVERGENCE_RATIO = 100;

const pool = /* @__PURE__ */ new InstancePool((threads) => new ParallelWorkspace(binary, threads));

export function fitNetwork(context: NetworkFitContext): TrainedNetwork {
  return pool.run((workspace) => runEpochs(workspace, context), context.options.threads);
}

function runEpochs(workspace: NeuralWorkspace, context: NetworkFitContext): TrainedNetwork {
  const { options, conventions, graph, encoder, validation, metric, batchSize } = context;
  const { epochs, onProgress } = options;
  const { rows } = context.training.X;
  const random = new Random(options.seed);
  const trainer = new NetworkTrainer(workspace, context);
  // Fails before the first step if validation would run out of memory.
  if (validation) workspace.runInScope(() => workspace.allocate(estimateInferenceBytes(graph)));
  const labelScales = context.labelScales.map((scale) =>
    graph.loss === "correlation" ? { shift: 0, scale: 1 } : scale,
  );
  const initialWeights = initializeWeights(graph, conventions.initializer, random);
  let bestModel: NetworkModel = {
    ...initialWeights,
    graph,
    encoder,
    labelScales,
    normEpsilon: conventions.normEpsilon,
  };
  const batchCount = Math.ceil(rows / batchSize);
  const scheduler = new LearningRateScheduler(options, epochs * batchCount);
  const history: NetworkHistory = { metric, loss: [], validation: [], bestEpoch: 0 };
  const scoreModel = validation && createScorer(workspace, validation, metric);

  function computeMeanLoss(runBatch: (rowCount: number) => number): number {
    let total = 0;
    for (let i = 1, start = 0, end; i <= batchCount; i++, start = end) {
      end = conventions.hasEqualBatches ? Math.floor((i * rows) / batchCount) : Math.min(i * batchSize, rows);
      trainer.loadBatch(start, end - start, random.nextUint32());
      total += runBatch(end - start) * (end - start);
      if (!Number.isFinite(total))
        throw createDivergenceError(context, history.loss.length + 1, `the loss is ${total}`);
    }
    return total / rows;
  }

  let learningRate = 0;
  let firstBatchLoss = 0;
  trainer.setWeights(initialWeights);
  for (let epoch = 1; epoch <= epochs && !scheduler.shouldStop; epoch++) {
    if (options.shuffle) random.shuffle(trainer.rowOrder);
    const loss = computeMeanLoss((rowCount) => {
      learningRate = scheduler.getLearningRate(trainer.stepCount);
      const batchLoss = trainer.runStep(rowCount, learningRate);
      if (trainer.stepCount === 1) firstBatchLoss = batchLoss;
      return batchLoss;
    });
    const model = { ...bestModel, ...trainer.copyWeights() };
    if (!areWeightsFinite(model)) throw createDivergenceError(context, epoch, "a weight is not finite");
    const score = scoreModel?.(model);
    if (!Number.isFinite(score ?? 0))
      throw createDivergenceError(context, epoch, `the validation ${metric} is ${score}`);
    if (score === undefined || scheduler.recordScore(toSignedScore(metric, score))) {
      bestModel = model;
      history.bestEpoch = epoch;
    }
    history.loss.push(loss + 0);
    if (score !== undefined) history.validation.push(score + 0);
    if (onProgress?.({ epoch, epochs, loss, validation: score, learningRate }) === false) break;
  }

  // The first batch may be unrepresentative, so divergence is confirmed against the untrained loss on all rows.
  const bestLoss = history.loss[history.bestEpoch - 1];
  if (bestLoss > DIVERGENCE_RATIO * Math.abs(firstBatchLoss) && graph.loss !== "correlation") {
    trainer.setWeights(initialWeights);
    const untrainedLoss = computeMeanLoss((rowCount) => trainer.passes.runForward(rowCount));
    const reason = `the loss rose from ${untrainedLoss.toPrecision(3)} to ${bestLoss.toPrecision(3)}`;
    if (bestLoss > DIVERGENCE_RATIO * Math.max(1, untrainedLoss))
      throw createDivergenceError(context, history.bestEpoch, reason);
  }
  return { model: bestModel, history };
}

/** Returns a function that computes `metric` on the validation rows, with the same inference code as `predict`. */
function createScorer(workspace: NeuralWorkspace, { X, y, weights }: LabelledRows, metric: NetworkMetricName) {
  const predictions = new Float64Array(y.data.length);
  const pooledWeights = weights && predictions.map((_, i) => weights[Math.floor(i / y.cols)]);
  if (metric === "auc" && Number.isNaN(computeAuc(predictions, y.data, pooledWeights))) {
    const message = 'validation.y needs both classes for the metric "auc".';
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { argument: "validation.y" });
  }
  return (model: NetworkModel) => {
    workspace.runInScope(() => predictMatrix(compileModel(model, workspace), workspace, X, predictions));
    return SCORERS[metric](predictions, y.data, pooledWeights);
  };
}

function createDivergenceError({ options }: NetworkFitContext, epoch: number, reason: string): QuantwasmError {
  const isScaled = options.scaleInputs !== "none" && options.scaleLabels && options.scaleWeights;
  const advice = `Lower \`learningRate\` from ${options.learningRate}${isScaled ? "" : ", or enable scaling"}`;
  return new QuantwasmError("NUMERICAL_FAILURE", `Training diverged in epoch ${epoch}: ${reason}. ${advice}.`, {
    epoch,
  });
}
