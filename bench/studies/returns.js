// The figures in docs/returns.md. Usage: node bench/studies/returns.js panels|directories|schedules|size|memory|walks [panel]
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { resampleBars, ReturnsModel, simulateMarket } from "quantwasm";
import { openFiles, writeTable } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { toPanel } from "../../dist/data/bars.js";
import { slicePanel } from "../../dist/data/panel.js";
import { createTempDirectory } from "../../test/support/cli.js";
import { getDataPath, PYTHON } from "../../test/support/environment.js";

const PANEL_HORIZONS = { "crypto-1m": 15, "crypto-1h": 24, "us-1d": 5, "china-1d": 5 };
const DIRECTORIES = ["2021-spot", "2023-perp", "2026-perp", "2026-klines"];
const selectedPanels = Object.entries(PANEL_HORIZONS).filter(([name]) => name.includes(process.argv[3] ?? ""));
const loadBars = async (...path) => readBars(await openFiles(getDataPath(...path)));
const computeDotProduct = (a, b) => a.reduce((total, value, row) => total + value * b[row], 0);
const computeSlope = ({ prediction, target }) =>
  computeDotProduct(prediction, target) / computeDotProduct(prediction, prediction);

const STUDIES = {
  /** Out-of-fold forecasts, scored by the reference script against its own labels. */
  async panels() {
    for (const [name, horizon] of selectedPanels) {
      const { predictions } = ReturnsModel.train(await loadBars("panels", `${name}.parquet`), { horizon }).evaluation;
      const file = join(createTempDirectory(), "forecasts.feather");
      await writeTable(file, { ...predictions, time: { times: predictions.time } });
      const scorer = getDataPath("..", "reference", "score_forecasts.py");
      const scores = execFileSync(PYTHON, [scorer, getDataPath("panels", `${name}.parquet`), file, String(horizon)], {
        encoding: "utf8",
      });
      console.log(name, { ...JSON.parse(scores), slope: computeSlope(predictions) });
    }
  },

  async directories() {
    for (const name of DIRECTORIES) {
      const { correlation, baseline, predictions } = ReturnsModel.train(await loadBars("bars", name)).evaluation;
      console.log(name, { correlation, baseline: baseline.value, slope: computeSlope(predictions) });
    }
  },

  /** The IC with 8 refits instead of 4, with a sliding window, and with recency weights. Lengths are fractions of the history. */
  async schedules() {
    for (const [name, horizon] of selectedPanels) {
      const bars = await loadBars("panels", `${name}.parquet`);
      for (const [option, fraction] of Object.entries({
        refitEvery: 1 / 16,
        trainWindow: 1 / 3,
        recencyHalflife: 1 / 4,
      })) {
        const { ic } = ReturnsModel.train(bars, {
          horizon,
          [option]: Math.ceil(fraction * bars.times.length),
        }).evaluation;
        console.log(name, option, ic.value);
      }
    }
  },

  /** The largest daily change in the root mean square of the forecasts of hourly bars, with a new model every day. */
  async size() {
    const bars = resampleBars(await loadBars("bars", "2026-klines"), "1h");
    const sizes = { sameBars: [], nextDay: [] };
    const computeSize = (forecasts) => Math.sqrt(computeDotProduct(forecasts, forecasts) / forecasts.length);
    for (let end = 14 * 24; end + 24 <= bars.times.length; end += 24) {
      const { prediction } = ReturnsModel.train(slicePanel(bars, 0, end)).predict(bars);
      sizes.sameBars.push(computeSize(prediction.filter(Number.isFinite)));
      sizes.nextDay.push(computeSize(prediction.subarray(bars.rowOffsets[end], bars.rowOffsets[end + 24])));
    }
    for (const [name, list] of Object.entries(sizes)) {
      console.log(name, Math.max(...list.slice(1).map((size, k) => Math.max(size / list[k], list[k] / size))));
    }
  },

  /** The peak memory of training on 24 million simulated bars of five fields. */
  memory() {
    const bars = toPanel(simulateMarket({ assets: 14, bars: 1_720_000, gaps: false, signal: 0.2 }));
    const { close } = bars.fields;
    const open = close.map((price, row) => close[row - 14] ?? price);
    const high = close.map((price, row) => 1.0002 * Math.max(price, open[row]));
    const low = close.map((price, row) => 0.9998 * Math.min(price, open[row]));
    const fields = { open, high, low, close, volume: close.map((_, row) => 1 + ((row * 7919) % 101)) };
    const { rows } = ReturnsModel.train({ ...bars, fields }, { threads: 2 }).evaluation;
    console.log({ rows, peakMiB: Math.round(process.resourceUsage().maxRSS / 1024) });
  },

  walks() {
    let claimCount = 0;
    for (let seed = 1; seed <= 100; seed++) {
      claimCount += Number(
        ReturnsModel.train(simulateMarket({ assets: 6, bars: 1500, signal: 0, seed })).evaluation.interval[0] > 0,
      );
    }
    console.log(`${claimCount} of 100 simulated random walks claim skill.`);
  },
};

await STUDIES[process.argv[2]]();
