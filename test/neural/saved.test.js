import { readFileSync } from "node:fs";
import { Network } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { serialize } from "../../dist/core/serialization.js";
import { assertThrows, assertSameBits } from "../support/assert.js";
import { fuzzSavedModel } from "../support/fuzz.js";
import {
  createAutoencoder,
  createConvolutionalGraph,
  computeNonlinearLabel,
  computePositiveLabel,
  computeBinaryLabel,
  simulateData,
  BRANCHING_GRAPH,
  addStockColumn,
} from "./cases.js";

const fixture = JSON.parse(readFileSync(new URL("../fixtures/network-v1.json", import.meta.url), "utf8"));
const trainAndSerialize = ({ X, y }, options) => Network.train(X, y, { epochs: 2, ...options }).toJSON();
const stocks = addStockColumn(simulateData(40, 6, computePositiveLabel));
const samples = [
  trainAndSerialize(stocks, { graph: createConvolutionalGraph(), loss: "rmspe" }),
  trainAndSerialize(simulateData(40, 3, computeBinaryLabel), { graph: createAutoencoder(3, 1, [2, 2, 5]) }),
  trainAndSerialize(simulateData(40, 5, computeNonlinearLabel, { outputs: 2 }), { graph: BRANCHING_GRAPH }),
  trainAndSerialize(
    {
      X: Object.fromEntries([
        ["__proto__", [1, 2, 4]],
        ["b", [0, 1, 0]],
      ]),
      y: [1, 2, 3],
    },
    { hidden: [3] },
  ),
];

test("a network saved in version 1 predicts as it did", () =>
  assertSameBits(
    Network.fromJSON(fixture).predict(stocks.X.slice(0, 3)),
    [1.4378866284728846, 3.0709329327415995, 1.6790943197764159],
  ));

test("saving what was loaded gives the same JSON", () => {
  for (const saved of samples) assert.equal(Network.fromJSON(JSON.stringify(saved)).toJSON(), saved);
});

test("corrupt fields are reported by name", () => {
  const { format: _format, kind, version: _version, checksum: _checksum, ...body } = fixture;
  const loadModifiedFixture = (change) => () => Network.fromJSON(serialize({ kind }, { ...body, ...change }));
  assertThrows(() => Network.fromJSON({ ...fixture, normEpsilon: 1 }), "CORRUPT_DATA", /checksum/);
  assertThrows(loadModifiedFixture({ parameters: body.parameters.slice(16) }), "CORRUPT_DATA", /expected/);
  assertThrows(loadModifiedFixture({ parameters: "?" }), "CORRUPT_DATA", /not base64/);
  assertThrows(
    loadModifiedFixture({ parameters: `////////${body.parameters.slice(8)}` }),
    "CORRUPT_DATA",
    /not finite/,
  );
  assertThrows(loadModifiedFixture({ layers: body.layers.slice(0, -1) }), "CORRUPT_DATA", /must end in the prediction/);
  assertThrows(
    loadModifiedFixture({ columns: body.columns.with(4, { categories: [3, 1, 4, 5] }) }),
    "CORRUPT_DATA",
    /out of order/,
  );
});

test("a mutated file is rejected, or predicts identically by row and by batch", () => {
  const checkRowAndBatchPredictions = (network) => {
    const row = Array.from({ length: network.features }, (_, j) => j - 1);
    assertSameBits(network.predict(Array(5).fill(row)).subarray(-network.outputs), network.predict([row]));
    return structuredClone(network.predictRow(row));
  };
  const { accepted, rejected } = fuzzSavedModel(samples, {
    loadModel: (json) => Network.fromJSON(json),
    predict: checkRowAndBatchPredictions,
  });
  assert.ok(accepted > 10 && rejected > 10);
});

test("networks whose total size exceeds the model cache still predict", () => {
  const { X, y } = simulateData(4, 1500, computeNonlinearLabel);
  const saved = trainAndSerialize({ X, y }, { hidden: [1000], epochs: 1, learningRate: 1e-6 });
  const networks = [saved, fixture, saved, saved, saved].map((json) => Network.fromJSON(json));
  const predictWithEachNetwork = () => networks.map((network) => network.predictRow(X[0].slice(0, network.features)));
  const first = predictWithEachNetwork();
  assert.is(first[4], first[0]);
  assertSameBits([...predictWithEachNetwork(), ...predictWithEachNetwork()], [...first, ...first]);
});

test.run();
