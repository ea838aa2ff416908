// Compares each parameter's gradient with a finite difference of the loss. One seed fixes dropout and noise.
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import binary from "../../dist/binaries/neural.js";
import { Random } from "../../dist/core/random.js";
import { createFitContext } from "../../dist/neural/fit-context.js";
import { parseNetworkOptions } from "../../dist/neural/options.js";
import { NetworkTrainer } from "../../dist/neural/trainer.js";
import { initializeWeights } from "../../dist/neural/weights.js";
import { ParallelWorkspace } from "../../dist/wasm/parallel.js";
import { assertClose } from "../support/assert.js";
import { addStockColumn, BRANCHING_GRAPH, computeBinaryLabel, computeNonlinearLabel } from "./cases.js";
import {
  computePositiveLabel,
  createAutoencoder,
  createConvolutionalGraph,
  createDense,
  createNoisyGraph,
} from "./cases.js";
import { EMBEDDING_GRAPH, simulateData } from "./cases.js";

/** Loads all rows as one batch, and returns functions that run the passes on it. */
function loadTrainer({ X, y, weights }, options) {
  const context = createFitContext(X, y, parseNetworkOptions({ weights, batchSize: X.length, ...options }));
  const workspace = new ParallelWorkspace(binary, 1);
  const trainer = new NetworkTrainer(workspace, context);
  trainer.setWeights(initializeWeights(context.graph, "pytorch", new Random(3)));
  trainer.loadBatch(0, X.length, 12345);
  const createView = (address) => workspace.createView(Float32Array, address, context.graph.parameterCount);
  return {
    runForward: () => trainer.passes.runForward(X.length),
    runBackward: () => trainer.passes.runBackward(X.length),
    parameters: createView(trainer.buffers.parameters),
    gradients: createView(trainer.buffers.gradients),
  };
}

function checkGradients(data, options) {
  const { runForward, runBackward, parameters, gradients } = loadTrainer(data, options);
  // The second pass detects state that the first one does not reset.
  for (let pass = 0; pass < 2; pass++) {
    gradients.fill(0);
    runForward();
    runBackward();
  }
  const rmsGradient = Math.hypot(...gradients) / Math.sqrt(gradients.length);
  assert.ok(rmsGradient > 1e-3, "the gradient is large enough to measure");
  parameters.forEach((value, i) => {
    const computeLoss = (perturbed) => ((parameters[i] = perturbed), runForward());
    // A large step may cross a ReLU's kink and a small one is dominated by rounding, so any of three may match.
    const slopes = [1e-2, 2e-3, 3e-4].map((h) => (computeLoss(value + h) - computeLoss(value - h)) / (2 * h));
    parameters[i] = value;
    const error = Math.min(...slopes.map((slope) => Math.abs(slope - gradients[i])));
    assert.ok(
      error < 0.01 * (rmsGradient + Math.abs(gradients[i])),
      `parameter ${i}: ${gradients[i]}, not one of ${slopes}`,
    );
  });
}

for (const activation of ["relu", "sigmoid", "swish"]) {
  test(`createDense layers with ${activation}`, () =>
    checkGradients(simulateData(13, 5, computeNonlinearLabel), { hidden: [9, 4], activation }));
}
for (const rows of [3, 8, 9, 130, 523]) {
  test(`batch norm and dropout on ${rows} rows`, () =>
    checkGradients(simulateData(rows, 3, computeNonlinearLabel), { hidden: [17, 2], batchNorm: true, dropout: 0.2 }));
}
test("branches, reconstruction and smoothed cross-entropy", () =>
  checkGradients(simulateData(21, 6, computeBinaryLabel, { outputs: 3 }), {
    graph: createAutoencoder(6, 3, [5, 4, 9, 7]),
  }));
test("noise and the correlation loss", () =>
  checkGradients(simulateData(30, 4, computeNonlinearLabel), { graph: createNoisyGraph(0.3), loss: "correlation" }));
test("an embedding and RMSPE", () =>
  checkGradients(addStockColumn(simulateData(14, 6, computePositiveLabel)), { graph: EMBEDDING_GRAPH, loss: "rmspe" }));
test("convolution, pooling and weight norm", () =>
  checkGradients(addStockColumn(simulateData(11, 6, computePositiveLabel)), {
    graph: createConvolutionalGraph({ type: "swish" }),
    loss: "rmspe",
  }));
test("layers with several consumers", () =>
  checkGradients(simulateData(19, 5, computeNonlinearLabel, { outputs: 2 }), { graph: BRANCHING_GRAPH }));

/** Returns the mean squared error against `label` of `layers` applied to a constant column of `value`. */
function computeMeanSquaredError(layers, value, label) {
  const data = { X: Array.from({ length: 200_000 }, () => [value]), y: Array(200_000).fill(label) };
  const { runForward } = loadTrainer(data, { graph: layers, scaleInputs: "none", scaleLabels: false });
  return runForward();
}

test("dropout keeps the mean, and has the variance of its rate", () =>
  assertClose(computeMeanSquaredError([{ type: "dropout", rate: 0.3 }], 1, 1), 0.3 / 0.7, { tolerance: 0.01 }));

test("noise has the stated deviation, and is independent between layers", () => {
  const noise = { type: "noise", deviation: 0.5 };
  assertClose(computeMeanSquaredError([noise], 1, 1), 0.25, { tolerance: 0.01 });
  assertClose(computeMeanSquaredError([noise, noise], 1, 1), 0.5, { tolerance: 0.01 });
  // The normal's tail: E max(z - 2, 0)² = 5 Q(2) - 2 φ(2).
  assertClose(computeMeanSquaredError([noise, { type: "relu" }], -1, 0), 0.25 * 0.0057687, { tolerance: 0.08 });
});

test("a batch with constant labels has no correlation and no gradient", () => {
  const data = simulateData(9, 3, () => 0.1);
  const { runForward, runBackward, gradients } = loadTrainer(data, {
    graph: [createDense(1)],
    loss: "correlation",
    scaleLabels: false,
  });
  assert.is(runForward(), 0);
  runBackward();
  assert.ok(gradients.every((gradient) => gradient === 0));
});

test.run();
