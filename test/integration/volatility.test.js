import { join } from "node:path";
import { bucketFeatures, correlation, recoverTimeOrder, rmspe, VolatilityData, VolatilityModel } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readBars, readTable, readTables } from "quantwasm/io";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { getPeerPath } from "../../bench/support/measure.js";
import { sum } from "../../dist/core/math.js";
import { Random } from "../../dist/core/random.js";
import { assertClose } from "../support/assert.js";
import { getDataPath } from "../support/environment.js";
import { runPython } from "../support/python.js";
import { BAR_FAULTS } from "../volatility/bar-faults.js";

const MINUTE_BARS = ["2021-spot", "2023-perp", "2026-perp", "2026-klines"];
const readData = async (...path) => readTable(await openFiles(getDataPath(join(...path))));
const readBarDirectory = async (name) => readBars(await openFiles(getDataPath("bars", name)));

test("features of Bitstamp's book and of Optiver's samples match pandas", async () => {
  for (const files of [
    ["bitstamp_book.csv", "bitstamp_trades.csv"],
    ["book_test.parquet", "trade_test.parquet"],
  ]) {
    const input = { book: await readData("book", files[0]), trades: await readData("book", files[1]) };
    const { features } = bucketFeatures(input, { bucket: 600 });
    const expected = Object.entries(runPython(getPeerPath("bucket_features.py"), { ...input, bucket: 600 }).features);
    assert.ok(expected.length >= 4 * (49 + 3) + 1);
    for (const [label, values] of expected)
      assertClose(features[label], values, { tolerance: 1e-6, absolute: 1e-12, label });
  }
});

test("trained on Optiver's trades, RMSPE on the held-out buckets is at most 0.219", async () => {
  const data = new VolatilityData();
  for await (const table of readTables(await openFiles(getDataPath("volatility", "trades")))) data.addTrades(table);
  const model = VolatilityModel.train(data, { targets: await readData("volatility", "train.csv"), folds: 2 });
  const { stock, timeId, prediction } = VolatilityModel.fromJSON(JSON.stringify(model)).predict(data);
  const forecasts = new Map(stock.map((name, row) => [`${name}-${timeId[row]}`, prediction[row]]));
  const { stock_id, time_id, target } = await readData("volatility", "test.csv");
  const score = rmspe(
    Array.from(target, (_, row) => forecasts.get(`${stock_id[row]}-${time_id[row]}`)),
    target,
  );
  console.log(`RMSPE ${score.toFixed(4)}`);
  assert.ok(score <= 0.219);
});

test("on 1-minute bars the default beats both baselines out of fold, is unbiased within 5% and excludes no stock", async () => {
  for (const name of MINUTE_BARS) {
    const bars = await readBarDirectory(name);
    const { evaluation } = VolatilityModel.train({ bars });
    const { prediction, target } = evaluation.predictions;
    assertClose(sum(prediction) / sum(target), 1, { absolute: 0.05, label: name });
    assert.is(evaluation.stocks, bars.assets.length);
    assert.is(evaluation.baselines.length, 2);
    for (const baseline of evaluation.baselines)
      assert.ok(evaluation.rmspe < baseline.rmspe, `${name}: ${baseline.name}`);
  }
});

test("with one fault in real bars, the RMSPE is within 0.01 of clean", async () => {
  const { assets, times, close } = await readBarDirectory("2026-klines");
  const columns = assets.map((name, asset) => [name, times.map((_, step) => close[step * assets.length + asset])]);
  const clean = { time: times, ...Object.fromEntries(columns) };
  const computeScore = (bars) => VolatilityModel.train({ bars }, { folds: 2, models: ["linear"] }).evaluation.rmspe;
  const expected = computeScore(clean);
  const random = new Random(1);
  for (const [label, injectFault] of Object.entries(BAR_FAULTS)) {
    const row = (times.length >> 1) + random.nextInteger(times.length >> 2);
    const dirty = injectFault(clean, assets[random.nextInteger(assets.length)], row);
    assertClose(computeScore(dirty), expected, { absolute: 0.01, label });
  }
});

/** Shuffles buckets of 30 bars, and returns the absolute rank correlation of the recovered order with the true one. */
async function scoreRecovery(name, preset) {
  const { assets, times, close } = await readBarDirectory(name);
  const ids = new Random(1).shuffle(Array.from({ length: Math.floor(times.length / 30) }, (_, id) => id));
  const createColumn = (getValue) =>
    close
      .slice(0, 30 * ids.length * assets.length)
      .map((_, index) => getValue(Math.floor(index / assets.length), index));
  const trades = {
    stock_id: createColumn((_, index) => index % assets.length),
    time_id: createColumn((step) => ids[Math.floor(step / 30)]),
    seconds_in_bucket: createColumn((step) => 60 * (step % 30)),
    price: createColumn((_, index) => close[index]),
  };
  const positions = new Map(ids.map((id, position) => [id, position]));
  const recovered = recoverTimeOrder({ trades }, { preset }).map((id) => positions.get(id));
  // Coins mostly fell over these weeks, so there may be no rising stock to give the direction.
  const score = Math.abs(correlation(recovered, [...recovered.keys()]));
  console.log(`${name}, ${preset}: rank correlation ${score.toFixed(3)}`);
  return score;
}

test("shuffled buckets of real prices are put back in order", async () => {
  for (const name of MINUTE_BARS) assert.ok((await scoreRecovery(name, "default")) > 0.9, name);
  assert.ok((await scoreRecovery("2026-perp", "published")) > 0.9);
});

test.run();
