import { existsSync } from "node:fs";
import { computeEwCovarianceMatrix, computePositions, runBacktest } from "quantwasm";
import { Random } from "../dist/core/random.js";
import { simulateBars } from "../test/portfolio/support.js";
import { createRandomOrders, PANEL_NAMES, readPanel } from "../test/portfolio/vectorbt.js";
import { getDataPath, VECTORBT_PYTHON } from "../test/support/environment.js";
import { measureMedianMs, measureSides, runPythonPeer } from "./support/measure.js";

export const title = "Positions and backtests";
export const method = `One thread. A backtest runs random orders on real bars at a 5 bp fee. Ours includes matching the \
orders' times and names to the bars, and every statistic; vectorbt's is \`from_orders\` and \`value()\` after compilation, \
on matrices that are already aligned, delayed and filled forward. The covariance's peer is a plain JavaScript loop over \
the lower triangle, on simulated returns.`;

const HALFLIFE = 200;

/** The biased exponentially weighted covariance of complete rows, as a packed lower triangle. */
function computePlainCovariance({ data, rows, cols }) {
  const alpha = 1 - 0.5 ** (1 / HALFLIFE);
  const means = data.slice(0, cols);
  const deviations = new Float64Array(cols);
  const covariances = new Float64Array((cols * (cols + 1)) / 2);
  for (let row = 1; row < rows; row++) {
    for (let i = 0, index = 0; i < cols; i++) {
      deviations[i] = data[row * cols + i] - means[i];
      const step = alpha * deviations[i];
      means[i] += step;
      for (let j = 0; j <= i; j++, index++)
        covariances[index] = (1 - alpha) * (covariances[index] + step * deviations[j]);
    }
  }
  return covariances;
}

async function* timeCovariance() {
  const random = new Random(1);
  for (const cols of [16, 50, 200, 1000]) {
    const rows = 400_000 / cols;
    const returns = { data: Float64Array.from({ length: rows * cols }, () => 0.01 * random.nextNormal()), rows, cols };
    const timeLibrary = () => measureMedianMs(() => computeEwCovarianceMatrix(returns, { halflife: HALFLIFE }));
    const timeLoop = () => measureMedianMs(() => computePlainCovariance(returns));
    const work = `Covariance matrix, ${rows.toLocaleString("en")} rows of ${cols} assets`;
    yield { work, ...(await measureSides(timeLibrary, { "Plain loop": timeLoop }, 3)), floor: 3 };
  }
}

async function* timeBacktests() {
  const costs = { fee: 0.0005, delay: 1 };
  for (const name of existsSync(getDataPath("panels")) ? PANEL_NAMES : []) {
    const panel = await readPanel(name);
    for (const density of [1, 0.1]) {
      const { positions, request } = createRandomOrders(panel, density);
      const peer = runPythonPeer("backtest.py", { ...request, ...costs, isTimed: true }, 1, VECTORBT_PYTHON);
      const ours = measureMedianMs(() => runBacktest(panel, positions, costs));
      const work = `Backtest, ${name}: ${positions.time.length.toLocaleString("en")} orders`;
      yield { work, ours, peers: peer ? { vectorbt: peer.ms } : {}, floor: 5, goal: 20 };
    }
  }
}

export default async function* () {
  yield* timeCovariance();
  yield* timeBacktests();
  const { bars, forecasts } = simulateBars({ assetCount: 200, stepCount: 2500 });
  const ours = measureMedianMs(() => computePositions(bars, forecasts, { horizon: 5 }));
  yield { work: "Positions, 2,500 simulated bars of 200 assets", ours, peers: {} };
}
