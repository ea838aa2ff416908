// node bench/studies/positions.js [real | random]
// The default model's out-of-fold forecasts after a 5 bp fee, with the default sizing and with a fixed rule.
import { computePositions, ReturnsModel, runBacktest } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { buildReport } from "../../dist/report/build.js";
import { simulateBars } from "../../test/portfolio/support.js";
import { getDataPath } from "../../test/support/environment.js";

/** Each data set's horizon in bars. */
const HORIZONS = {
  "bars/2021-spot": 15,
  "bars/2023-perp": 15,
  "bars/2026-perp": 15,
  "bars/2026-klines": 15,
  "panels/crypto-1m.parquet": 15,
  "panels/crypto-1h.parquet": 24,
  "panels/us-1d.parquet": 5,
  "panels/china-1d.parquet": 5,
};
const RANDOM_WALK_COUNT = 40;

const printRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);
const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

/** Each time's centered forecasts open a tranche of 1 / `horizon` of the equity, which is held for `horizon` bars. */
function computeFixedRule({ assets, times }, { time, asset, prediction }, horizon) {
  const indices = new Map(assets.map((name, index) => [name, index]));
  const tranches = Array.from({ length: horizon }, () => new Float64Array(assets.length));
  const positions = { time: [], asset: [], weight: [] };
  for (let step = times.indexOf(time[0]), end = 0; step < times.length; step++) {
    const start = end;
    while (time[end] === times[step]) end++;
    const forecasts = prediction.slice(start, end);
    const mean = forecasts.reduce((total, value) => total + value, 0) / forecasts.length;
    const size = forecasts.reduce((total, value) => total + Math.abs(value - mean), 0);
    const tranche = tranches[step % horizon].fill(0);
    forecasts.forEach((value, k) => (tranche[indices.get(asset[start + k])] = (value - mean) / size || 0));
    assets.forEach((name, index) => {
      positions.time.push(times[step]);
      positions.asset.push(name);
      positions.weight.push(tranches.reduce((total, weights) => total + weights[index], 0) / horizon);
    });
  }
  return positions;
}

async function scoreRealBars() {
  printRow(
    "Bars",
    "Horizon",
    "Return",
    "Sharpe (95% interval)",
    "Drawdown",
    "Invested",
    "Fixed rule: return",
    "Sharpe",
  );
  printRow("---", ...Array(7).fill("--:"));
  for (const [path, horizon] of Object.entries(HORIZONS)) {
    const { evaluation } = ReturnsModel.train(await readBars(await openFiles(getDataPath(path))), { horizon });
    const { predictions, backtest } = evaluation;
    const sized = runBacktest(backtest.bars, computePositions(backtest.bars, predictions, { horizon }));
    const fixed = runBacktest(backtest.bars, computeFixedRule(backtest.bars, predictions, horizon));
    printRow(
      `\`${/\/([\w-]+)/.exec(path)[1]}\``,
      horizon,
      formatPercent(sized.netReturn),
      `${sized.sharpe.toFixed(2)} (${sized.sharpeInterval.map((end) => end.toFixed(1)).join(" to ")})`,
      formatPercent(sized.maxDrawdown),
      formatPercent(sized.exposure.gross),
      formatPercent(fixed.netReturn),
      fixed.sharpe.toFixed(2),
    );
  }
}

function scoreRandomWalks() {
  const counts = { "made money": 0, "lost money": 0, "too small to trade": 0 };
  for (let seed = 1; seed <= RANDOM_WALK_COUNT; seed++) {
    const { bars } = simulateBars({ assetCount: 10, stepCount: 1500, signal: 0, seed });
    const { verdict } = buildReport(ReturnsModel.train(bars, { horizon: 5 }), 0.0005);
    for (const phrase in counts) counts[phrase] += verdict.includes(phrase);
  }
  console.log(`Verdicts on ${RANDOM_WALK_COUNT} simulated random walks:`, counts);
}

if (process.argv[2] !== "random") await scoreRealBars();
if (process.argv[2] !== "real") scoreRandomWalks();
