// Simulated data, and graphs that cover every layer and loss, at widths on both sides of the tile sizes.
import { Random } from "../../dist/core/random.js";

/** Standard normal columns, and `outputs` labels that `computeLabel(row, output, random)` makes of each row. */
export function simulateData(rows, cols, computeLabel, { outputs = 1, seed = 1 } = {}) {
  const random = new Random(seed);
  const X = Array.from({ length: rows }, () => Array.from({ length: cols }, () => random.nextNormal()));
  const labels = X.map((row) => Array.from({ length: outputs }, (_, output) => computeLabel(row, output, random)));
  return { X, y: outputs === 1 ? labels.flat() : labels, weights: X.map(() => 0.25 + random.nextUniform()) };
}

export const computeNonlinearLabel = (row, output = 0) => row[0] * row[1] + Math.abs(row[2 + output]);
export const computeBinaryLabel = (row, output) => Number(computeNonlinearLabel(row, output) > 0.7);
export const computePositiveLabel = (row) => 2 + Math.abs(computeNonlinearLabel(row));

export const createDense = (units, overrides) => ({ type: "dense", units, ...overrides });
const batchNorm = { type: "batchNorm" };
const swish = { type: "swish" };
const relu = { type: "relu" };

/** The supervised autoencoder of the trade-actions method. `noiseScale` scales its noise and dropout. */
export function createAutoencoder(features, labels, [encoded, auxiliary, ...hidden], noiseScale = 1) {
  const createDropout = (rate, overrides) => ({ type: "dropout", rate: rate * noiseScale, ...overrides });
  const rates = [0.492304, 0.320244, 0.271686, 0.437923];
  return [
    { ...batchNorm, name: "x0" },
    { type: "noise", deviation: 0.035279 * noiseScale },
    [createDense(encoded), batchNorm, { ...swish, name: "encoded" }],
    [createDropout(0.038425), createDense(features), { type: "loss", loss: "squared", target: "input", weight: 0.5 }],
    [
      createDense(auxiliary),
      batchNorm,
      swish,
      createDropout(0.424092),
      createDense(labels),
      { type: "loss", loss: "logistic" },
    ],
    [{ type: "concat", from: ["x0", "encoded"] }, batchNorm, createDropout(0.104315)],
    hidden.flatMap((units, i) => [createDense(units), batchNorm, swish, createDropout(rates[i])]),
    [createDense(labels), { type: "loss", loss: "logistic", labelSmoothing: 0.1, weight: 2 }],
  ].flat();
}

export const createNoisyGraph = (deviation) =>
  [
    [batchNorm, { type: "noise", deviation }],
    [18, 5].flatMap((units) => [createDense(units), swish, batchNorm, { type: "noise", deviation }]),
    createDense(1),
  ].flat();

const EMBEDDING_LAYERS = [
  { type: "embedding", name: "stock", column: 4, size: 3 },
  { type: "concat", from: ["input", "stock"] },
];

/** The 1D-CNN of the volatility method. */
export function createConvolutionalGraph(activation = relu) {
  const weightNorm = true;
  return [
    [...EMBEDDING_LAYERS, batchNorm, createDense(24, { weightNorm }), activation, { type: "reshape", channels: 3 }],
    [batchNorm, { type: "conv", channels: 5, kernel: 5, padding: 2, bias: false, weightNorm }, activation],
    [{ type: "averagePool", size: 2 }, batchNorm],
    [{ type: "conv", channels: 6, kernel: 3, padding: 1, weightNorm }, activation],
    [
      { type: "maxPool", size: 4, stride: 2, padding: 1 },
      { type: "flatten" },
      batchNorm,
      createDense(1, { weightNorm }),
    ],
  ].flat();
}

export const EMBEDDING_GRAPH = [
  ...EMBEDDING_LAYERS,
  createDense(17),
  batchNorm,
  relu,
  createDense(7),
  batchNorm,
  relu,
  createDense(1),
];

/** Has a layer with three consumers, a convolution directly before batch norm, and batch norm as the prediction. */
export const BRANCHING_GRAPH = [
  createDense(12, { name: "trunk" }),
  { type: "sigmoid", name: "gate" },
  { type: "reshape", from: "trunk", channels: 2 },
  [{ type: "conv", channels: 3, kernel: 2 }, batchNorm, { type: "conv", channels: 2, kernel: 1 }],
  { type: "averagePool", size: 3, stride: 2, padding: 1, name: "pooled" },
  createDense(3, { from: "trunk", bias: false, name: "side" }),
  { type: "concat", from: ["gate", "pooled", "side", "side", "input"] },
  [createDense(2), swish, batchNorm],
].flat();

/** Replaces column 4 with one of four stock ids. */
export function addStockColumn(data) {
  data.X.forEach((row, i) => (row[4] = [3, 7, 20, 126][i % 4]));
  return data;
}
