import { Network, rmse } from "../dist/index.js";
import { Random } from "../dist/core/random.js";
import { importOptionalPeer, measureMedianMs, runPythonPeer, timeProcess } from "./support/measure.js";

export const title = "Networks";
export const method =
  "Simulated rows; batch norm, swish, dropout 0.1, Adam and batches of 1,024. A step is a whole fit, copies included, " +
  "over its number of steps. The error is the RMSE on other rows, where the noise alone gives 0.5. PyTorch runs eagerly " +
  "with its fused Adam, and TensorFlow.js on its WebAssembly back end, for fewer steps.";

const SHAPES = [
  { cols: 17, hidden: [128, 64, 32], rows: 65_536, floor: 1.2, goal: 2 },
  { cols: 130, hidden: [256, 256], rows: 32_768, floor: 0.6, goal: 1 },
];
const TRAINING = { dropout: 0.1, epochs: 6, batchSize: 1024 };
const TEST_ROWS = 8192;
const TENSORFLOW_STEPS = 16;
/** The maximum relative difference between the two RMSEs, which differ because the random numbers do. */
const MAX_RMSE_DIFFERENCE = 0.1;

function simulateRows(rows, cols, seed) {
  const random = new Random(seed);
  const X = Float32Array.from({ length: rows * cols }, () => random.nextNormal());
  const y = Float32Array.from({ length: rows }, (_, i) => {
    const [a, b, c, d] = X.subarray(i * cols, i * cols + 4);
    return (a * b) / 2 + Math.abs(c) - 0.8 + d / 2 + random.nextNormal() / 2;
  });
  return [X, y];
}

async function loadTensorflow() {
  const tf = await importOptionalPeer("@tensorflow/tfjs");
  return tf && (await importOptionalPeer("@tensorflow/tfjs-backend-wasm")) && (await tf.setBackend("wasm"))
    ? tf
    : undefined;
}

async function measureTensorflowStepMs(tf, { X, y, cols, hidden, dropout, batchSize }) {
  const rows = TENSORFLOW_STEPS * batchSize;
  const { layers } = tf;
  const createBlock = (units) => [
    layers.dense({ units }),
    layers.batchNormalization(),
    layers.activation({ activation: "swish" }),
    layers.dropout({ rate: dropout }),
  ];
  const model = tf.sequential({
    layers: [layers.inputLayer({ inputShape: [cols] }), ...hidden.flatMap(createBlock), layers.dense({ units: 1 })],
  });
  model.compile({ optimizer: tf.train.adam(0.001), loss: "meanSquaredError" });
  const data = [tf.tensor2d(X.subarray(0, rows * cols), [rows, cols]), tf.tensor2d(y.subarray(0, rows), [rows, 1])];
  const runEpoch = async () =>
    (await model.fit(...data, { batchSize, verbose: 0, yieldEvery: "never" })).history.loss[0];
  const warmLoss = await runEpoch();
  const start = performance.now();
  if (!((await runEpoch()) < warmLoss)) throw new Error("TensorFlow.js did not learn.");
  return (performance.now() - start) / TENSORFLOW_STEPS;
}

function measureEpochMs(shape, ...flags) {
  const script = `${import.meta.dirname}/support/network-epoch.js`;
  return Number(timeProcess(process.execPath, [...flags, script, JSON.stringify(shape)]).stdout);
}

export default async function* () {
  const jobs = SHAPES.map(({ cols, hidden, rows }) => {
    const [X, y] = simulateRows(rows, cols, 1);
    const [heldX, heldY] = simulateRows(TEST_ROWS, cols, 2);
    return { X, y, heldX, heldY, cols, hidden, ...TRAINING };
  });
  const torch = runPythonPeer("network.py", jobs);
  const tf = await loadTensorflow();

  for (const [i, job] of jobs.entries()) {
    const { cols, hidden, rows, floor, goal } = SHAPES[i];
    const name = [cols, ...hidden, 1].join("-");
    const createMatrix = (data, count) => ({ data: data.subarray(0, count * cols), rows: count, cols });
    const steps = (TRAINING.epochs * rows) / TRAINING.batchSize;
    const trainNetwork = (overrides) =>
      Network.train(createMatrix(job.X, rows), job.y, {
        hidden,
        batchNorm: true,
        conventions: "pytorch",
        ...TRAINING,
        ...overrides,
      });
    let network = trainNetwork({ epochs: 1 });
    const ours = measureMedianMs(() => (network = trainNetwork()), { runs: 1 }) / steps;
    const error = rmse(network.predict(createMatrix(job.heldX, TEST_ROWS)), job.heldY);
    const peer = torch?.results[i];
    if (peer && Math.abs(error / peer.rmse - 1) > MAX_RMSE_DIFFERENCE)
      throw new Error(`Our error is ${error}, and PyTorch's ${peer.rmse}.`);
    const note = `Error ${error.toFixed(3)}${peer ? `; PyTorch ${torch.version}: ${peer.rmse.toFixed(3)}` : ""}`;
    yield { work: `Step, ${name}`, ours, peers: { PyTorch: peer && peer.ms / steps }, floor, goal, note };
    if (tf) {
      const peers = { "TensorFlow.js": await measureTensorflowStepMs(tf, job) };
      yield { work: `Step, ${name}`, ours, peers, floor: 2, note: `TensorFlow.js ${tf.version.tfjs}` };
    }

    yield {
      work: `Epoch, ${name}, with relaxed SIMD`,
      ours: measureEpochMs(SHAPES[i], "--conditions=quantwasm-relaxed"),
      peers: { "our default": measureEpochMs(SHAPES[i]) },
    };

    const row = Array.from(job.heldX.subarray(0, cols));
    yield {
      work: `One row, ${name}`,
      ours: measureMedianMs(() => network.predictRow(row)),
      peers: { PyTorch: peer?.predict[1] },
    };
    const ensemble = Array.from({ length: 8 }, () => Network.fromJSON(network.toJSON()));
    for (const count of [14, 300]) {
      const X = createMatrix(job.heldX, count);
      const each = measureMedianMs(() => ensemble.forEach((member) => member.predict(X))) / ensemble.length;
      yield {
        work: `${count} rows, ${name}`,
        ours: each,
        peers: { PyTorch: peer?.predict[count] },
        note: "Ours with 8 networks in turn",
      };
    }
  }
}
