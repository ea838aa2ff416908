// The returns job on real bars, compared with the published method in pandas and LightGBM.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tableFromIPC } from "apache-arrow";
import { ReturnsModel } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { toFloat64 } from "../../dist/data/column.js";
import { buildDataset } from "../returns/support.js";
import { assertClose, assertSameBits } from "../support/assert.js";
import { runCliJson, createTempDirectory } from "../support/cli.js";
import { getDataPath, PYTHON } from "../support/environment.js";

const DIRECTORIES = ["2018-5m", "2021-spot", "2023-perp", "2026-klines", "2026-perp"];
const PEER = "bench/peers/crypto_returns.py";
const loadBars = async (directory) => readBars(await openFiles(getDataPath("bars", directory)));

function readReferenceDump(directory) {
  const file = join(createTempDirectory(), "dump.feather");
  execFileSync(PYTHON, [PEER, getDataPath("bars", directory), "--dump", file]);
  return tableFromIPC(readFileSync(file));
}

/** A volatility feature by its definition, in two passes about a close inside the window. */
function computeExactVolatility(panel, rows, row, windows) {
  const step = rows.groupOffsets.findLastIndex((first) => first <= row);
  const closes = [];
  for (let t = step; t >= 0 && closes.length < windows[1]; t--) {
    const close = panel.close[t * panel.assets.length + panel.assetIndices[row]];
    if (!Number.isNaN(close)) closes.push(close);
  }
  const computeMean = (values) => values.reduce((sum, x) => sum + x, 0) / values.length;
  const [fast, slow] = windows.map((window) => {
    const offsets = closes.slice(0, window).map((close) => close - closes[0]);
    const centre = computeMean(offsets);
    return Math.sqrt(computeMean(offsets.map((x) => (x - centre) ** 2)));
  });
  return slow > 0 ? Math.min(5, fast / slow) : 0.2;
}

for (const directory of DIRECTORIES) {
  test(`${directory}: features, targets and scored rows match the reference`, async () => {
    const panel = await loadBars(directory);
    const dump = readReferenceDump(directory);
    const options = { preset: "published", models: ["trees"], trees: 1 };
    const rows = buildDataset(panel, options);
    const actual = [...rows.features, rows.labels[1], rows.labels[0], rows.target];
    const columns = actual.map((_, j) => toFloat64(dump.getChildAt(j), "dump").slice());

    // pandas keeps running sums, which leave a rounding error in a constant window. Where the two differ, the
    // reference value and its term in the cross-asset mean are replaced by the two-pass result.
    for (const [j, windows] of [
      [3, [15, 500]],
      [4, [200, 2000]],
    ]) {
      for (let step = 0; step < panel.times.length; step++) {
        const [start, end] = rows.groupOffsets.subarray(step, step + 2);
        for (let row = start; row < end; row++) {
          if (Math.abs(actual[j][row] - columns[j][row]) <= 5e-7) continue;
          const error = columns[j][row] - computeExactVolatility(panel, rows, row, windows);
          columns[j][row] -= error;
          for (let other = start; other < end; other++) columns[j + 8][other] -= error / (end - start);
        }
      }
    }
    actual.forEach((column, j) =>
      assertClose(column, columns[j], { tolerance: 0, absolute: 1e-6, label: dump.schema.fields[j].name }),
    );

    const firstScored = rows.groupOffsets[panel.times.length >> 1];
    const scoredRows = columns.at(-1).subarray(firstScored).filter(Number.isFinite).length;
    assert.is(ReturnsModel.train(panel, options).evaluation.scoredRows, scoredRows);
  });
}

for (const directory of ["2018-5m", "2026-klines"]) {
  test(`${directory}: the default job runs from the command line and scores a plausible figure`, () => {
    const { correlation, interval, folds } = runCliJson(["returns", "train", getDataPath("bars", directory)]);
    assert.is(folds.length, 4);
    assert.ok(interval[0] < correlation && correlation < interval[1]);
    // A higher correlation indicates a leak, except in the 2018 bars, which have bid-ask bounce.
    assert.ok(
      correlation > -0.02 && correlation < (directory === "2018-5m" ? 0.25 : 0.1),
      `correlation ${correlation}`,
    );
  });
}

test("the published preset's counts are the reference's own", () => {
  const bars = getDataPath("bars", "2018-5m");
  const peer = JSON.parse(execFileSync(PYTHON, [PEER, bars], { encoding: "utf8" }));
  const actual = runCliJson(["returns", "train", bars, "--preset", "published", "--models", "trees", "--trees", "100"]);
  for (const key of ["rows", "assets", "scoredRows"]) assert.is(actual[key], peer[key], key);
  assertClose(actual.correlation, peer.correlation, { absolute: 0.03 });
});

test("hourly bars train, and stream to the same bits as the batch", async () => {
  const { assets, times, close } = await loadBars("2023-perp");
  const HOUR = 3_600_000;
  const lastMinutes = [...times.keys()].filter((step) => (times[step] + 60_000) % HOUR === 0);
  const hourly = { time: lastMinutes.map((step) => times[step] + 60_000 - HOUR) };
  assets.forEach((name, k) => (hourly[name] = lastMinutes.map((step) => close[step * assets.length + k])));
  const model = ReturnsModel.train(hourly);
  const stream = model.stream();
  const live = hourly.time.flatMap((time, step) => {
    const traded = assets.filter((name) => !Number.isNaN(hourly[name][step]));
    return Object.values(
      stream.push({ time, close: Object.fromEntries(traded.map((name) => [name, hourly[name][step]])) }),
    );
  });
  assert.ok(model.evaluation.scoredRows > 4000);
  assertSameBits(live, model.predict(hourly).prediction);
});

test.run();
