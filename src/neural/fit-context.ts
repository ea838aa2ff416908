// Validates the data of a fit against its options, and fits the scalers.
import { QuantwasmError } from "../core/errors.js";
import { formatCount } from "../core/format.js";
import { checkLimit } from "../core/limits.js";
import { clamp, sum } from "../core/math.js";
import { checkLength, type Column, type Floats, parseWeights } from "../data/column.js";
import {
  checkColumnCount,
  type Matrix,
  type MatrixInput,
  toMatrix,
  toRowMajor,
  toTargetMatrix,
} from "../data/matrix.js";
import { MAX_WORKSPACE_BYTES } from "../wasm/workspace.js";
import { computeColumnStatistics } from "./column-statistics.js";
import { Encoder } from "./encoder.js";
import { buildGraph, getWidth } from "./graph.js";
import { type Loss, MAX_WIDTH } from "./layers.js";
import { createLayers, createOptionError, getConventions, type ResolvedNetworkOptions } from "./options.js";
import type { LabelScale } from "./weights.js";

export interface LabelledRows {
  X: Matrix;
  y: Matrix & { data: Floats };
  weights: Floats | undefined;
}

/** The inputs of a fit that do not change between its steps. */
export type NetworkFitContext = ReturnType<typeof createFitContext>;

const DEFAULT_METRICS = { squared: "rmse", logistic: "logLoss", correlation: "correlation", rmspe: "rmspe" } as const;

export function createFitContext(X: MatrixInput, y: Column | MatrixInput, options: ResolvedNetworkOptions) {
  const training = readRows({ X, y, weights: options.weights });
  checkMemory(training);
  const validation = options.validation && readRows(options.validation, training);
  const layers = createLayers(options, training.y.cols);
  const encoder = Encoder.fit(training.X, layers, options.scaleInputs, training.weights);
  const graph = buildGraph(layers, encoder, training.y.cols, createOptionError);
  const labelLosses = graph.losses.filter(({ target }) => target !== "input");
  const losses = labelLosses.map(({ loss }) => loss);
  // A final activation bounds the output, which then might not reach centred labels, so they are not scaled.
  const isBounded = labelLosses.some(({ node }) => node.kind === "pointwise" && node.activation);
  const metric = options.metric ?? DEFAULT_METRICS[graph.loss];
  if (graph.loss === "correlation" && metric !== "correlation" && metric !== "auc") {
    throw createOptionError("metric", `"${metric}" cannot score the unitless outputs of the correlation loss`);
  }
  if (metric === "logLoss" && graph.loss !== "logistic" && !isBounded) {
    throw createOptionError("metric", '"logLoss" needs probabilities. Use the logistic loss');
  }
  checkLabels(training.y, losses, "y");
  if (validation) checkLabels(validation.y, metric === "rmspe" ? [...losses, "rmspe"] : losses, "validation.y");
  const labelScales = fitLabelScales(training, losses, options.scaleLabels && !isBounded);
  const { rows } = training.X;
  const batchSize = Math.min(rows, options.batchSize ?? clamp(Math.round(rows / 100), 16, 1024));
  if (batchSize < 2 && (graph.statisticCount || losses.includes("correlation"))) {
    throw createOptionError("batchSize", "must be at least 2 rows for batch norm and for the correlation loss");
  }
  // A lower bound: five f32 copies of the parameters, and two tensors for each node but the input.
  checkMemory(training, 20 * graph.parameterCount + 8 * batchSize * sum(graph.nodes.slice(1).map(getWidth)));
  const conventions = getConventions(options);
  return { options, conventions, training, validation, encoder, labelScales, graph, metric, batchSize };
}

/** Reads the training rows or, if `training` is given, validation rows with the same columns. */
function readRows(input: NonNullable<ResolvedNetworkOptions["validation"]>, training?: LabelledRows): LabelledRows {
  const prefix = training ? "validation." : "";
  const X = toMatrix(input.X, `${prefix}X`, training?.X.names);
  const y = toTargetMatrix(input.y, `${prefix}y`, training?.y.names);
  checkLimit(X.cols, MAX_WIDTH, `${prefix}X`, "columns");
  if (X.rows) checkLength({ length: y.rows }, X.rows, `${prefix}y`);
  if (training) checkColumnCount(X, training.X.cols, "validation.X");
  if (training) checkColumnCount(y, training.y.cols, "validation.y");
  if (!X.rows || !X.cols || !y.cols) {
    const message = `${prefix}X and ${prefix}y must each have at least one row and one column.`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { argument: prefix + (X.rows && X.cols ? "y" : "X") });
  }
  const weights = input.weights && parseWeights(input.weights, `${prefix}weights`, X.rows);
  if (weights?.every((weight) => weight === 0)) {
    throw new QuantwasmError("INSUFFICIENT_DATA", `${prefix}weights are all zero.`, { argument: `${prefix}weights` });
  }
  return { X, y: { ...toRowMajor(y), layout: "flat", names: y.names }, weights };
}

function checkLabels({ data, cols }: LabelledRows["y"], losses: readonly Loss[], name: string): void {
  const checkValues = (requirement: string, isValid: (label: number) => boolean) => {
    for (let i = 0; i < data.length; i++) {
      if (isValid(data[i])) continue;
      const details = { argument: name, row: Math.floor(i / cols), actual: data[i] };
      const message = `${name} has ${data[i]} in row ${details.row}, but a label must be ${requirement}.`;
      throw new QuantwasmError("INVALID_VALUE", message, details);
    }
  };
  checkValues("finite", Number.isFinite);
  if (losses.includes("logistic")) checkValues("from 0 to 1 for the logistic loss", (y) => y >= 0 && y <= 1);
  if (losses.includes("rmspe")) checkValues("nonzero for RMSPE", (y) => y !== 0);
}

/** Standardises each output as far as `losses` allow: RMSPE permits no shift, and the logistic loss no scaling. */
function fitLabelScales({ y, weights }: LabelledRows, losses: readonly Loss[], isEnabled: boolean): LabelScale[] {
  return computeColumnStatistics(y, "y", weights).map(({ mean, std }) => {
    if (!isEnabled || losses.includes("logistic")) return { shift: 0, scale: 1 };
    if (losses.includes("rmspe")) return { shift: 0, scale: Math.abs(mean) > std / 100 ? mean : std };
    // A constant label has a scale of 0, so it is predicted exactly.
    return { shift: mean + 0, scale: std };
  });
}

/** Throws if the stored rows (f32 columns, labels, weight and address) and `networkBytes` exceed the memory limit. */
function checkMemory({ X, y }: LabelledRows, networkBytes = 0): void {
  const rowBytes = 4 * X.rows * (X.cols + y.cols + 2);
  if (rowBytes + networkBytes <= MAX_WORKSPACE_BYTES) return;
  const formatBytes = (bytes: number) => `${formatCount(Math.ceil(bytes / 2 ** 20))} MiB`;
  const message =
    `Training needs ${formatBytes(rowBytes)} for ${formatCount(X.rows)} rows of ${formatCount(X.cols)} columns` +
    `${networkBytes ? ` and ${formatBytes(networkBytes)} for the network and one batch` : ""}, and the limit is ` +
    `4,096 MiB. Use fewer rows or columns${networkBytes ? ", or a smaller `batchSize`" : ""}.`;
  throw new QuantwasmError("OUT_OF_MEMORY", message, { actual: rowBytes + networkBytes, limit: MAX_WORKSPACE_BYTES });
}
