import { Booster } from "../dist/index.js";
import { Random } from "../dist/core/random.js";
import { assertClose } from "../test/support/assert.js";
import { startPythonPeer, measureMedianMs, measureSides } from "./support/measure.js";

export const title = "Boosted prediction";
export const method =
  "Simulated rows, a third of the columns heavy-tailed; 100 trees of 31 leaves and 255 bins unless stated. LightGBM and " +
  "XGBoost each train a model of that size. We import the one that predicts faster, check our answers against its " +
  "library's, and time the same rows. That library and ours take three turns and keep their least time. Small batches " +
  "and single rows are different rows on each call. Past a million rows there is one turn, without LightGBM, the slower.";

/** Small batches cycle through this many rows. */
const STREAM_ROWS = 1000;
const TURN_MS = 60;
const DEFAULTS = {
  cols: 17,
  trees: 100,
  leaves: 31,
  maxBins: 255,
  objective: "squared",
  missing: 0,
  categorical: 0,
  trainRows: 20_000,
  batches: [50_000, 1],
};
const CASES = {
  "17 columns": { batches: [5_000_000, 200_000, 300, 30, 10, 1], formRows: 200_000, ensemble: 20 },
  "5 columns": { cols: 5, trainRows: 5000, batches: [5000, 1] },
  "200 columns": { cols: 200, trainRows: 5000, batches: [200_000, 20_000, 30, 1], formRows: 20_000 },
  "1,000 bins, 10% missing, logistic": { maxBins: 1000, missing: 0.1, objective: "logistic" },
  "5 of 17 columns categorical": { categorical: 5 },
  "255 leaves": { leaves: 255, trees: 50 },
  "20 trees of 4,000 leaves": { leaves: 4000, trees: 20, trainRows: 50_000 },
};

function simulateRows({ batches: [rows], cols, trainRows, missing, categorical, objective }) {
  const random = new Random(1);
  const X = new Float64Array(rows * cols);
  const y = new Float64Array(trainRows);
  for (let i = 0; i < rows; i++) {
    for (let j = 0; j < cols; j++) {
      const z = 2 * (random.nextUniform() + random.nextUniform() + random.nextUniform()) - 3;
      const value = j < categorical ? random.nextInteger(40) : j % 3 === 2 ? Math.exp(2 * z) : z;
      if (i < trainRows)
        y[i] += Math.sin(j < categorical ? value * (j + 1) : z * (1 + (j % 3)) + y[i] / 4) / Math.sqrt(1 + j / 4);
      X[i * cols + j] = random.nextUniform() < missing ? NaN : value;
    }
    if (i < trainRows) y[i] += random.nextNormal();
  }
  return { X, y: y.map((value) => (objective === "logistic" ? Number(value > 0) : value)) };
}

function createOtherLayouts({ data, rows, cols }) {
  const getColumn = (j) => Float64Array.from({ length: rows }, (_, i) => data[i * cols + j]);
  return {
    "as Float32Array": { data: Float32Array.from(data), rows, cols },
    "as columns": Object.fromEntries(Array.from({ length: cols }, (_, j) => [`x${j}`, getColumn(j)])),
    "as arrays of rows": Array.from({ length: rows }, (_, i) => Array.from(data.subarray(i * cols, (i + 1) * cols))),
  };
}

export default async function* () {
  for (const [name, changes] of Object.entries(CASES)) {
    const job = { ...DEFAULTS, ...changes };
    const { cols, trees, leaves, maxBins, objective } = job;
    const { X, y } = simulateRows(job);
    const sliceRows = (start, rows) => ({ data: X.subarray(start * cols, (start + rows) * cols), rows, cols });
    using python = await startPythonPeer("prediction.py", { ...job, X, y });
    const reply = python?.reply;
    const categorical = [...Array(job.categorical).keys()];
    const trained =
      !reply &&
      Booster.train(sliceRows(0, y.length), y, { trees, leaves, maxBins, objective, categorical, minLeafRows: 5 });

    for (const [k, rows] of job.batches.entries()) {
      const count = Math.max(1, Math.floor(STREAM_ROWS / rows));
      const batches = Array.from({ length: count }, (_, i) => sliceRows(i * rows, rows));
      const isLarge = rows > 1_000_000;
      const timePeer = (peer) => python.sendRequest({ peer, rows, count, budgetMs: TURN_MS });
      const firstTimes = {};
      if (reply && !isLarge) for (const peer of ["LightGBM", "XGBoost"]) firstTimes[peer] = await timePeer(peer);
      const library = firstTimes.LightGBM < firstTimes.XGBoost ? "LightGBM" : "XGBoost";
      const loadBooster = () =>
        trained ? Booster.fromJSON(trained.toJSON()) : Booster[`from${library}`](reply[library].model);
      const booster = loadBooster();
      if (reply) assertClose(booster.predict(sliceRows(0, STREAM_ROWS)), reply[library].sample, { absolute: 1e-4 });

      const comparePrediction = async (detail, predict, note) => {
        const { ours, peers } = await measureSides(
          () => measureMedianMs(() => batches.forEach(predict), { budgetMs: TURN_MS, runs: 1 }) / count,
          reply ? { [library]: () => timePeer(library) } : {},
          isLarge ? 1 : 3,
        );
        const work = `${name}: ${rows === 1 ? "one row" : `${rows.toLocaleString("en-US")} rows`}${detail}`;
        const [floor, goal] = rows === 1 ? [10, 30] : [3, 8];
        return { work, ours, peers: { ...firstTimes, ...peers }, floor, goal, note };
      };
      const predict = (batch) => (rows === 1 ? booster.predictRow(batch.data) : booster.predict(batch));
      yield comparePrediction("", predict, k ? "" : reply?.versions);

      if (rows === job.formRows) {
        for (const [form, matrix] of Object.entries(createOtherLayouts(batches[0]))) {
          yield comparePrediction(` ${form}`, () => booster.predict(matrix), "Peers take a float64 NumPy array");
        }
      } else if (job.ensemble && rows === 1) {
        const ensemble = Array.from({ length: job.ensemble }, loadBooster);
        const predictRoundRobin = (batch, i) => ensemble[i % ensemble.length].predictRow(batch.data);
        yield comparePrediction(`, ${job.ensemble} models in turn`, predictRoundRobin, "Peers keep to one model");
      }
    }
  }
}
