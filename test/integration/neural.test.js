// Twelve training steps from the same weights, against PyTorch.
import { fileURLToPath } from "node:url";
import { Network } from "quantwasm";
import { test } from "../support/uvu.js";
import { Random } from "../../dist/core/random.js";
import { createFitContext } from "../../dist/neural/fit-context.js";
import { parseNetworkOptions } from "../../dist/neural/options.js";
import { initializeWeights } from "../../dist/neural/weights.js";
import { addStockColumn, BRANCHING_GRAPH, computeBinaryLabel, computeNonlinearLabel } from "../neural/cases.js";
import {
  computePositiveLabel,
  createAutoencoder,
  createConvolutionalGraph,
  createNoisyGraph,
} from "../neural/cases.js";
import { EMBEDDING_GRAPH, simulateData } from "../neural/cases.js";
import { assertClose } from "../support/assert.js";
import { runPython } from "../support/python.js";

const BASE_OPTIONS = { epochs: 4, batchSize: 37, learningRate: 0.01, shuffle: false, conventions: "pytorch" };
const UNSCALED = { scaleInputs: "none", scaleLabels: false, scaleWeights: false };
const actions = simulateData(100, 6, computeBinaryLabel, { outputs: 3 });
const stocks = addStockColumn(simulateData(100, 6, computePositiveLabel));
const schedule = { type: "oneCycle", warmup: 0.3, start: 0.01, end: 1e-4 };

const fits = Object.entries({
  "a plain network": [simulateData(100, 17, computeNonlinearLabel), { hidden: [33, 10], batchNorm: true }],
  "the autoencoder, with weights so small that Keras's epsilon matters": [
    { ...actions, weights: actions.weights.map((weight) => weight * 1e-4) },
    { graph: createAutoencoder(6, 3, [5, 4, 19, 7], 0), conventions: "keras" },
  ],
  "the correlation loss": [
    simulateData(100, 4, computeNonlinearLabel),
    { graph: createNoisyGraph(0), loss: "correlation", conventions: "keras", weightDecay: 0.01 },
  ],
  "an embedding, RMSPE, clipping, decay and one cycle": [
    stocks,
    { graph: EMBEDDING_GRAPH, loss: "rmspe", clipNorm: 0.5, weightDecay: 0.01, schedule },
  ],
  "the convolutional network": [
    stocks,
    { graph: createConvolutionalGraph(), loss: "rmspe", clipNorm: 1.5, weightDecay: 0.01 },
  ],
  "layers with several consumers": [
    simulateData(100, 5, computeNonlinearLabel, { outputs: 2 }),
    { graph: BRANCHING_GRAPH },
  ],
}).map(([name, [data, overrides]]) => {
  const options = { ...BASE_OPTIONS, ...UNSCALED, ...overrides };
  const { graph, conventions } = createFitContext(data.X, data.y, parseNetworkOptions(options));
  const { parameters } = initializeWeights(graph, conventions.initializer, new Random(1));
  return { name, ...data, options, layers: graph.layers, parameters };
});

let replies;
test.before(() => void (replies = runPython(fileURLToPath(new URL("oracles/neural.py", import.meta.url)), fits)));

fits.forEach(({ name, X, y, weights, options }, i) =>
  test(name, () => {
    const network = Network.train(X, y, { ...options, weights });
    assertClose(network.history.loss, replies[i].losses, { tolerance: 1e-5, absolute: 1e-9, label: "loss" });
    // Correlation is invariant to an offset, so the last bias is driven by rounding error alone.
    const removeOffset = (values) =>
      options.loss === "correlation" ? values.map((value) => value - values[0]) : values;
    assertClose(removeOffset(network.predict(X)), removeOffset(replies[i].predictions), {
      tolerance: 1e-4,
      absolute: 1e-5,
      label: "prediction",
    });
  }),
);

test.run();
