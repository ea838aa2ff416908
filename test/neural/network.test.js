import * as fc from "fast-check";
import { correlation, logLoss, Network, rmse } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { addStockColumn, BRANCHING_GRAPH, computeBinaryLabel, computeNonlinearLabel } from "./cases.js";
import {
  computePositiveLabel,
  createAutoencoder,
  createConvolutionalGraph,
  createDense,
  createNoisyGraph,
} from "./cases.js";
import { EMBEDDING_GRAPH, simulateData } from "./cases.js";

const train = simulateData(2000, 5, computeNonlinearLabel);
const heldOut = simulateData(500, 5, computeNonlinearLabel, { seed: 2 });
const small = simulateData(100, 5, computeNonlinearLabel);
const validation = { X: heldOut.X, y: heldOut.y };
const SMALL_FIT = { hidden: [8], epochs: 2 };
const toNamedColumns = (rows) =>
  Object.fromEntries(rows[0].map((_, j) => [`x${j}`, Float64Array.from(rows, (row) => row[j])]));

test("the defaults learn a nonlinear function from unscaled inputs and labels", () => {
  const rescaleInputs = (rows) => rows.map(([a, b, c, d, e]) => [1.7e12 + 1e3 * a, 1e-7 * b, 97000 + c, d, e]);
  const rescaleLabels = (labels) => labels.map((label) => 5 + 1e-6 * label);
  const network = Network.train(rescaleInputs(train.X), rescaleLabels(train.y));
  assert.ok(rmse(network.predict(rescaleInputs(heldOut.X)), rescaleLabels(heldOut.y)) < 0.3e-6);
});

test("batch norm's statistics are correct after only a few steps", () => {
  const options = { hidden: [16], batchNorm: true, epochs: 3, batchSize: 2000, learningRate: 1e-7, scaleLabels: false };
  const network = Network.train(train.X, train.y, options);
  assertClose(rmse(network.predict(train.X), train.y) ** 2, network.history.loss[2], { tolerance: 1e-3 });
});

test("the logistic loss gives probabilities for each label", () => {
  const [trainData, testData] = [1, 2].map((seed) => simulateData(1500, 5, computeBinaryLabel, { outputs: 2, seed }));
  const network = Network.train(trainData.X, trainData.y, {
    hidden: [32, 16],
    loss: "logistic",
    learningRate: 0.01,
    epochs: 8,
  });
  assert.ok(logLoss(network.predict(testData.X), testData.y.flat()) < 0.2);
});

test("the correlation loss raises the correlation", () => {
  const network = Network.train(train.X, train.y, {
    graph: createNoisyGraph(0.05),
    loss: "correlation",
    learningRate: 0.01,
    batchSize: 100,
    scaleInputs: "minMax",
  });
  assert.ok(correlation(network.predict(heldOut.X), heldOut.y) > 0.9);
});

test("a final activation bounds predictions, and the labels are not scaled", () => {
  const y = train.X.map(([x]) => 1 / (1 + Math.exp(-2 * x)));
  const network = Network.train(train.X, y, { graph: [createDense(1), { type: "sigmoid" }], learningRate: 0.02 });
  assertClose(network.predict(train.X), y, { absolute: 0.01 });
});

test("the prediction is the weighted mean of the labels, at any scale of the weights", () => {
  const X = Array.from({ length: 400 }, () => [0]);
  const y = X.map((_, i) => i % 2);
  const options = {
    hidden: [],
    epochs: 300,
    batchSize: 400,
    learningRate: 0.05,
    weights: y.map((label) => (label ? 3e-20 : 1e-20)),
  };
  assertClose(Network.train(X, y, options).predictRow([0]), 0.75, { tolerance: 1e-3 });
});

test("the published trade-actions graph has 966,068 trainable parameters", () => {
  const { X, y } = simulateData(8, 130, computeBinaryLabel, { outputs: 5 });
  const graph = createAutoencoder(130, 5, [96, 96, 896, 448, 448, 256]);
  const network = Network.train(X, y, { graph, epochs: 1, conventions: "keras" });
  assert.is(network.parameterCount, 966_068);
  assert.is(atob(network.toJSON().statistics).length / 4, 5192);
});

const graphs = {
  plain: [simulateData(300, 17, computeNonlinearLabel), { hidden: [70, 33, 5], batchNorm: true, dropout: 0.1 }],
  autoencoder: [
    simulateData(300, 6, computeBinaryLabel, { outputs: 3 }),
    { graph: createAutoencoder(6, 3, [5, 4, 40, 7]), clipNorm: 1 },
  ],
  noisy: [simulateData(300, 4, computeNonlinearLabel), { graph: createNoisyGraph(0.2), loss: "correlation" }],
  embedding: [addStockColumn(simulateData(300, 6, computePositiveLabel)), { graph: EMBEDDING_GRAPH, loss: "rmspe" }],
  convolutional: [
    addStockColumn(simulateData(300, 6, computePositiveLabel)),
    { graph: createConvolutionalGraph(), loss: "rmspe" },
  ],
  branching: [simulateData(300, 5, computeNonlinearLabel, { outputs: 2 }), { graph: BRANCHING_GRAPH }],
};

for (const [name, [{ X, y, weights }, options]] of Object.entries(graphs)) {
  const trainNetwork = (overrides) =>
    Network.train(X, y, { ...options, weights, epochs: 3, batchSize: 290, conventions: "keras", ...overrides });

  test(`${name}: a row has the same bits in any batch, singleThreaded, and after saving`, async () => {
    const network = trainNetwork();
    const all = network.predict(X);
    const { outputs } = network;
    assert.ok(all.every(Number.isFinite) && new Set(all).size > 250);
    assertSameBits(
      X.flatMap((row) => (outputs > 1 ? [...network.predictRow(row)] : network.predictRow(row))),
      all,
    );
    assertSameBits(Network.fromJSON(JSON.stringify(network)).predict(toNamedColumns(X)), all);
    const checkSlice = (start, count) =>
      assertSameBits(
        network.predict(X.slice(start, start + count)),
        all.subarray(start * outputs, (start + count) * outputs),
      );
    await fc.assert(fc.property(fc.nat(40), fc.nat(260), checkSlice), { seed: 1, numRuns: 30 });
  });

  test(`${name}: the model depends on the seed and not on the thread count`, () => {
    const overrides = { validation: { X, y } };
    const saved = JSON.stringify(trainNetwork(overrides));
    assert.is(JSON.stringify(trainNetwork({ ...overrides, threads: 3 })), saved);
    assert.is.not(JSON.stringify(trainNetwork({ ...overrides, seed: 2 })), saved);
  });
}

test("a fit long enough for every thread to start has the same bits too", () => {
  const options = { hidden: [70, 35], batchNorm: true, dropout: 0.1, batchSize: 700, epochs: 40, validation };
  const [singleThreaded, multiThreaded] = [1, 2].map((threads) =>
    Network.train(train.X, train.y, { ...options, threads }).toJSON(),
  );
  assert.equal(multiThreaded, singleThreaded);
});

test("folding batch norms into weights changes no prediction", () => {
  // With one batch, no dropout and a negligible learning rate, the training loss is that of the unfolded network.
  const { X, y } = addStockColumn(simulateData(90, 6, computePositiveLabel));
  const twoLabels = X.map((row) => [row[0], row[1]]);
  for (const [graph, labels] of [
    [createNoisyGraph(0), y],
    [EMBEDDING_GRAPH, y],
    [createConvolutionalGraph(), y],
    [BRANCHING_GRAPH, twoLabels],
  ]) {
    const options = {
      graph,
      epochs: 1,
      batchSize: 90,
      learningRate: 1e-12,
      conventions: "keras",
      batchNormMomentum: 0,
      scaleLabels: false,
    };
    const network = Network.train(X, labels, options);
    assertClose(rmse(network.predict(X), labels.flat()) ** 2, network.history.loss[0], { tolerance: 1e-5 });
  }
});

test("early stopping restores the best epoch", () => {
  const noise = simulateData(100, 5, (row, _, random) => row[0] + random.nextNormal());
  const testData = simulateData(200, 5, (row, _, random) => row[0] + random.nextNormal(), { seed: 2 });
  const network = Network.train(noise.X, noise.y, {
    epochs: 500,
    learningRate: 0.01,
    validation: testData,
    earlyStopping: 4,
  });
  const { metric, loss, validation: scores, bestEpoch } = network.history;
  assert.equal([metric, loss.length, scores.length], ["rmse", bestEpoch + 4, bestEpoch + 4]);
  assert.is(scores[bestEpoch - 1], Math.min(...scores));
  assert.is(rmse(network.predict(testData.X), testData.y, testData.weights), scores[bestEpoch - 1]);
});

test("a plateau lowers the learning rate, and an improvement below minGain does not count", () => {
  const rates = [];
  const schedule = { type: "plateau", patience: 2 };
  const onProgress = ({ learningRate }) => rates.push(learningRate);
  const { history } = Network.train(small.X, small.y, {
    ...SMALL_FIT,
    epochs: 20,
    validation,
    schedule,
    minGain: 10,
    earlyStopping: 5,
    onProgress,
  });
  assert.equal(rates, [1e-3, 1e-3, 1e-3, 5e-4, 5e-4, 2.5e-4]);
  assert.is(history.bestEpoch, 1);
});

test("onProgress can stop a fit, and may itself train and predict", () => {
  const onProgress = ({ epoch }) => (Network.train(heldOut.X, heldOut.y, SMALL_FIT).predict(heldOut.X), epoch < 2);
  assert.equal(
    Network.train(small.X, small.y, { ...SMALL_FIT, epochs: 9, onProgress }).toJSON(),
    Network.train(small.X, small.y, SMALL_FIT).toJSON(),
  );
});

test("a missing input is imputed with its column's mean, and a constant column is ignored", () => {
  const X = [
    [1, 7],
    [NaN, 7],
    [5, null],
    [Infinity, 7],
  ];
  for (const scaleInputs of ["standard", "minMax", "none"]) {
    const network = Network.train(X, [1, 2, 3, 4], { ...SMALL_FIT, scaleInputs });
    const meanPrediction = network.predictRow([3, 7]);
    assertSameBits(
      network.predict([
        [NaN, 7],
        [null, NaN],
        [-Infinity, 7],
      ]),
      [meanPrediction, meanPrediction, meanPrediction],
    );
    assert.ok(Number.isFinite(network.predictRow([1e308, -1e308])));
    if (scaleInputs !== "none") assert.is(network.predictRow([3, 1e9]), meanPrediction);
  }
});

test("an embedding learns each value, and predicts the same for all unknown values", () => {
  const stock = Float32Array.from({ length: 300 }, (_, i) => [126, 3, 20][i % 3]);
  const y = stock.map((id) => (id === 20 ? 1 : 0));
  const graph = [{ type: "embedding", column: "stock", size: 2 }, createDense(1)];
  const network = Network.train({ stock }, y, { graph, learningRate: 0.02 });
  assertClose(network.predict({ stock: [3, 20, 126] }), [0, 1, 0], { absolute: 1e-3 });
  assert.is(network.predictRow({ stock: 4 }), network.predictRow({ stock: null }));
});

test("named columns are matched by name", () => {
  const { x0, ...rest } = toNamedColumns(small.X);
  const network = Network.train({ x0, ...rest }, small.y, SMALL_FIT);
  assertSameBits(network.predict({ extra: x0, ...rest, x0 }), network.predict(small.X));
  assertThrows(() => network.predict(rest), "MISSING_COLUMN", /no column "x0"/);
  assertThrows(() => network.predict([[1, 2]]), "LENGTH_MISMATCH", /takes 5 features, but X has 2/);
  assert.is(network.predict([]).length, 0);
});

test("a diverging fit is an error", () => {
  for (const learningRate of [30, 1e30]) {
    assertThrows(
      () => Network.train(train.X, train.y, { epochs: 1, learningRate }),
      "NUMERICAL_FAILURE",
      /diverged in epoch 1.*Lower learningRate/,
    );
  }
});

test("one outlier label is not reported as divergence", () => {
  const y = small.y.with(99, 1e6);
  assert.ok(Network.train(small.X, y, { ...SMALL_FIT, scaleLabels: false, shuffle: false }).history.loss[1] > 1e9);
});

test("a fit over the memory limit is rejected before training", () => {
  const column = new Float32Array(3_000_000);
  const wide = Object.fromEntries(Array.from({ length: 400 }, (_, j) => [`x${j}`, column]));
  assertThrows(() => Network.train(wide, column), "OUT_OF_MEMORY", /4,612 MiB for 3,000,000 rows of 400 columns/);
  const long = column.subarray(0, 100_000);
  assertThrows(
    () => Network.train({ long }, long, { hidden: [9000], batchSize: 100_000 }),
    "OUT_OF_MEMORY",
    /MiB for the network and one batch/,
  );
});

test("invalid options and data give errors that name the cause", () => {
  const invalidCases = [
    [{ hiden: [3] }, /Did you mean "hidden"/, "UNKNOWN_OPTION"],
    [{ dropout: 1 }, /dropout must be at least 0 and below 1/],
    [{ hidden: [8000, 8000] }, /parameter count above 33,554,432/],
    [{ hidden: [3], graph: [createDense(1)] }, /hidden cannot be given with graph/],
    [{ earlyStopping: 3 }, /earlyStopping needs validation/],
    [{ metric: "rmse" }, /metric needs validation/],
    [{ minGain: 0.1 }, /minGain needs validation/],
    [{ batchNormMomentum: 0.5 }, /batchNormMomentum has no effect without batch norm/],
    [{ schedule: { type: "plateau" } }, /needs validation/],
    [{ loss: "logistic" }, /y has .* in row \d+, but a label must be from 0 to 1/, "INVALID_VALUE"],
    [{ labelSmoothing: 0.1 }, /not logistic/],
    [{ batchNorm: true, batchSize: 1 }, /at least 2 rows/],
    [{ weights: small.weights.with(3, -1) }, /weights\[3\] is -1/, "INVALID_VALUE"],
    [{ weights: small.y.map(() => 0) }, /all zero/, "INSUFFICIENT_DATA"],
    [{ validation: { X: [[1]], y: [1] } }, /validation.X has 1 column, expected 5/, "LENGTH_MISMATCH"],
    [{ validation: { X: [small.X[0]], y: [1] }, metric: "auc" }, /both classes/, "INSUFFICIENT_DATA"],
    [{ graph: [createDense(2)] }, /receives 2 values for each row, but y has 1/],
    [{ graph: [{ type: "dence" }] }, /graph.0.type must be/],
    [{ graph: [createDense(1, { from: "x" })] }, /graph.0 \(dense\) reads "x"/],
    [{ graph: [createDense(4), createDense(1, { from: "input" })] }, /graph.0 \(dense\) is read by no layer/],
    [{ graph: [createDense(1), { type: "sigmoid" }], loss: "logistic" }, /applies the sigmoid itself/],
    [{ graph: [{ type: "reshape", channels: 2 }] }, /cannot split 5 values/],
    [{ graph: [{ type: "reshape", channels: 1 }, createDense(1)] }, /needs a flatten/],
    [{ graph: [{ type: "embedding", column: "id", size: 1 }] }, /no column "id" to embed/, "MISSING_COLUMN"],
  ];
  for (const [options, pattern, code = "INVALID_OPTION"] of invalidCases)
    assertThrows(() => Network.train(small.X, small.y, options), code, pattern);
  assertThrows(() => Network.train(small.X, small.y.with(7, NaN)), "INVALID_VALUE", /y has NaN in row 7/);
  assertThrows(() => Network.train(small.X, small.y.with(7, 0), { loss: "rmspe" }), "INVALID_VALUE", /nonzero/);
  assertThrows(() => Network.train(small.X, [1]), "LENGTH_MISMATCH", /y has 1 value/);
  assertThrows(() => Network.train([], []), "INSUFFICIENT_DATA", /at least one row/);
});

test("a column that varies only by rounding is ignored", () => {
  const X = small.X.map((row, i) => [...row, i % 2 ? 0.1 + 0.2 : 0.3]);
  const network = Network.train(X, small.y, SMALL_FIT);
  assert.is(network.predictRow([...small.X[0], 0.31]), network.predictRow(X[0]));
});

test("an outlier row of weight 0 does not affect the scalers", () => {
  const weights = Array.from(small.y, (_, i) => Math.sign(i));
  const trainNetwork = (X, y) => Network.train(X, y, { ...SMALL_FIT, weights }).predict(small.X);
  assertSameBits(
    trainNetwork(small.X.with(0, Array(5).fill(1e9)), small.y.with(0, 1e9)),
    trainNetwork(small.X, small.y),
  );
});

test("a metric that is incompatible with the loss is rejected", () => {
  const trainNetwork = (options) => () => Network.train(small.X, small.y, { ...SMALL_FIT, validation, ...options });
  assertThrows(trainNetwork({ loss: "correlation", metric: "rmse" }), "INVALID_OPTION", /"rmse" cannot score/);
  assertThrows(trainNetwork({ metric: "logLoss" }), "INVALID_OPTION", /needs probabilities/);
});

test.run();
