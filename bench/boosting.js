import { Random } from "../dist/core/random.js";
import { formatCount } from "../dist/core/format.js";
import { Booster } from "../dist/index.js";
import { rmse } from "../dist/metrics/index.js";
import { startPythonPeer, measureMedianMs, measureSides } from "./support/measure.js";

export const title = "Boosting";
export const method =
  "Training 100 trees of 31 leaves at rate 0.1, binning included, on simulated normal columns in a row-major " +
  "Float64Array. The label is noise plus a curved function of five columns. The three libraries take turns and keep " +
  "their least time: five turns at 5,000 rows, two at 100,000 and one above. " +
  "The note compares our error on 20,000 held-out rows with the best peer's.";

const HELD_OUT = 20_000;
const TURN_MS = 150;

function simulateRows({ rows, cols, objective, missing }) {
  const random = new Random(1);
  const normals = Float64Array.from({ length: 65536 }, () => random.nextNormal());
  const X = new Float64Array((rows + HELD_OUT) * cols);
  const y = new Float64Array(rows + HELD_OUT);
  for (let i = 0; i < X.length; i++)
    X[i] = (normals[random.nextInteger(65536)] + normals[random.nextInteger(65536)]) * Math.SQRT1_2;
  for (let i = 0, at = 0; i < y.length; i++, at += cols) {
    const label =
      (X[at] + 0.5) * X[at + 1] + Math.sin(2 * X[at + 2]) + X[at + 3] + Math.abs(X[at + 4]) / 2 + random.nextNormal();
    y[i] = objective === "logistic" ? Number(label > 0.4) : label;
  }
  if (missing) for (let i = 0; i < X.length; i++) if (random.nextUniform() < 0.1) X[i] = NaN;
  return { X, y };
}

/** Times one case against the peers, and returns its row of the results table. */
export async function compareTraining([rows, cols, maxBins, objective, missing], threads = 1) {
  const { X, y } = simulateRows({ rows, cols, objective, missing });
  const training = { data: X.subarray(0, rows * cols), rows, cols };
  let booster;
  const trainBooster = () => (booster = Booster.train(training, y.subarray(0, rows), { maxBins, objective, threads }));
  using python = await startPythonPeer("boosting.py", { X, y, rows, cols, maxBins, objective, threads }, threads);
  const peerErrors = [];
  const timePeer = async (peer) => {
    const answer = await python.sendRequest({ peer, budgetMs: TURN_MS });
    peerErrors.push(answer.rmse);
    return answer.ms;
  };
  const times = await measureSides(
    () => measureMedianMs(trainBooster, { budgetMs: TURN_MS, runs: 1 }),
    Object.fromEntries((python?.reply ?? []).map((peer) => [peer, () => timePeer(peer)])),
    rows <= 5000 ? 5 : rows <= 100_000 ? 2 : 1,
  );
  const error = rmse(booster.predict({ data: X.subarray(rows * cols), rows: HELD_OUT, cols }), y.subarray(rows));
  const relative = error / Math.min(...peerErrors);
  if (relative > 1.05) throw new Error(`Our held-out error is ${relative} times the best peer's.`);
  const work = [`${formatCount(rows)} × ${cols}`, `${formatCount(maxBins)} bins`, objective];
  return {
    work: [...work, ...(missing ? ["10% missing"] : []), ...(threads > 1 ? [`${threads} threads`] : [])].join(", "),
    ...times,
    floor: threads > 1 ? 1 : 2,
    goal: 3,
    note: python ? `error ${relative.toFixed(3)}×` : "",
  };
}

/** Rows, columns, bins, objective and missing values. The largest cases are in bench/scale/boosting.js. */
const CASES = [
  [5000, 5, 255, "squared"],
  [5000, 5, 1000, "squared", "missing"],
  [5000, 5, 255, "logistic", "missing"],
  [5000, 5, 1000, "logistic"],
  [100_000, 17, 255, "logistic"],
  [100_000, 17, 1000, "squared"],
  [1_000_000, 17, 255, "squared"],
  [1_000_000, 17, 255, "logistic", "missing"],
  [1_000_000, 17, 1000, "logistic"],
  [200_000, 200, 255, "squared"],
];

export default async function* () {
  for (const settings of CASES) yield compareTraining(settings);
}
