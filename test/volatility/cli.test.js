import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { VolatilityModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { runCli, runCliJson, createTempDirectory } from "../support/cli.js";
import { simulateStock, simulateStocks } from "../support/order-flow.js";
import { filterRows, computeNextTargets, toCsv } from "./support.js";

const cwd = createTempDirectory();
const FLAGS = ["--folds", "2", "--trees", "10", "--threads", "1"];
const readLines = (path) => readFileSync(join(cwd, path), "utf8").trimEnd().split("\n");

function writeCsv(path, table) {
  mkdirSync(dirname(join(cwd, path)), { recursive: true });
  writeFileSync(join(cwd, path), toCsv(table));
}

test("trains and predicts on Optiver's layout as the library does", () => {
  const tables = simulateStocks(3, { buckets: 30 });
  const targets = computeNextTargets(tables);
  for (const stock of [0, 1, 2]) {
    const { stock_id: _stock, ...book } = filterRows(tables, (_, other) => other === stock).book;
    writeCsv(`book/stock_id=${stock}/part.csv`, book);
  }
  writeCsv("trades.csv", tables.trades);
  writeCsv("train.csv", targets);
  const data = ["--book", "book", "--trades", "trades.csv"];
  const outputs = ["--out", "model.json", "--predictions", "scored.csv"];
  const result = runCliJson(["volatility", "train", ...data, "--targets", "train.csv", ...outputs, ...FLAGS], {
    cwd,
  });
  const model = VolatilityModel.train(tables, { targets, folds: 2, trees: 10 });
  assert.equal([result.rmspe, result.bucket, result.stockNames], [model.evaluation.rmspe, 600, ["0", "1", "2"]]);
  assert.is(readLines("scored.csv")[0], "stock_id,time_id,prediction,target");

  const { rows, assetNames } = runCliJson(["volatility", "predict", "model.json", ...data, "--out", "out.csv"], {
    cwd,
  });
  assert.equal([rows, assetNames], [90, ["0", "1", "2"]]);
  assert.equal(readLines("out.csv").slice(0, 2), [
    "stock_id,time_id,prediction",
    `0,0,${model.predict(tables).prediction[0]}`,
  ]);
  const { status, stderr } = runCli(["volatility", "predict", "model.json", ...data, "--out", "trades.csv"], {
    cwd,
  });
  assert.ok(status === 1 && /^error: .*trades.csv/.test(stderr), stderr);
});

test("timestamped files are named for their stocks, and times are written as ISO 8601", () => {
  for (const [stock, name] of ["BTC", "ETH"].entries()) {
    const { stock_id: _stock, ...trades } = simulateStock(stock, { timed: true }).trades;
    writeCsv(`ticks/${name}-trades-2024-01-01.csv`, trades);
  }
  const { stdout } = runCli(
    ["volatility", "train", "--trades", "ticks", "--bucket", "20m", "--out", "ticks/model.json", ...FLAGS],
    { cwd },
  );
  assert.match(stdout, /of 2 stocks .* in 30 buckets[^]*HAR[^]*RMSPE: /);
  runCliJson(
    ["volatility", "predict", "ticks/model.json", "--trades", "ticks/ETH-trades-2024-01-01.csv", "--out", "eth.csv"],
    { cwd },
  );
  assert.is(
    runCliJson(["volatility", "predict", "ticks/model.json", "--trades", "ticks", "--out", "all.csv"], { cwd }).rows,
    60,
  );
  assert.is(readLines("eth.csv")[0], "stock_id,time_id,prediction,available_at");
  assert.match(readLines("eth.csv")[2], /^ETH,2024-01-01T00:20:00(.000)?Z,0\.\d+,2024-01-01T00:40:00(.000)?Z$/);
  const flags = ["--preset", "published", "--models", "linear", "--rising-stock", "BTC"];
  const { status, stderr } = runCli(["volatility", "train", "--trades", "ticks", ...flags], { cwd });
  assert.ok(status === 1 && /--rising-stock has no effect/.test(stderr), stderr);
});

test("the published preset says how long its CNN will take before it fits anything", () => {
  writeCsv("slow.csv", simulateStocks(3, { buckets: 18, timed: true }).trades);
  const runTrain = (...flags) =>
    runCli(
      ["volatility", "train", "--trades", "slow.csv", "--preset", "published", "--models-per-kind", "100", ...flags],
      { cwd },
    );
  assert.match(runTrain().stderr, /1D-CNN may take up to about 3 minutes.*\n.*at least 20 are needed/);
  assert.not.match(runTrain("--models", "trees").stderr, /CNN/);
});

test.run();
