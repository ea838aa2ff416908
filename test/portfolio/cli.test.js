import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { computePositions, runBacktest } from "quantwasm";
import { openFiles, writeTable } from "quantwasm/files";
import { readTable } from "quantwasm/io";
import * as assert from "uvu/assert";
import { assertSameBits } from "../support/assert.js";
import { createTempDirectory, runCli, runCliJson } from "../support/cli.js";
import { test } from "../support/uvu.js";
import { simulateBars } from "./support.js";

const cwd = createTempDirectory();
const { bars, forecasts } = simulateBars();
const toArguments = (line) => `returns backtest ${line}`.split(" ");
const runLine = (line) => runCli(toArguments(line), { cwd });
const runJson = (line) => runCliJson(toArguments(line), { cwd });
const writeCsv = (name, table) => writeTable(join(cwd, name), { ...table, time: { times: table.time } });

test.before(async () => {
  await writeCsv("bars.csv", bars);
  await writeCsv("forecasts.csv", forecasts);
});

test("it gives the library's orders and figures, and a report", async () => {
  const costs = { fee: 0.0002, slippage: 0.0001 };
  const sizing = {
    horizon: 5,
    mode: "longOnly",
    volatilityTarget: 0.2,
    maxLeverage: 2,
    maxWeight: 0.5,
    riskHalflife: 50,
  };
  const positions = computePositions(bars, forecasts, { ...sizing, ...costs });
  const expected = runBacktest(bars, positions, { ...costs, delay: 2 });
  const actual = runJson(
    "forecasts.csv bars.csv --horizon 5d --fee 2bp --slippage 0.01% --delay 2 --mode longOnly --volatility-target 0.2 " +
      "--max-leverage 2 --max-weight 0.5 --risk-halflife 50 --out positions.arrow --report report.html",
  );
  for (const key of ["netReturn", "sharpe", "maxDrawdown", "turnover"]) assert.is(actual[key], expected[key], key);
  const orders = await readTable(await openFiles(join(cwd, "positions.arrow")));
  assertSameBits(orders.time, positions.time);
  assertSameBits(orders.weight, positions.weight);
  assert.equal(orders.asset, positions.asset);
  assert.match(readFileSync(join(cwd, "report.html"), "utf8"), /Equity.*Drawdown.*against the fee.*Profit by asset/);
});

test("a split is no profit", async () => {
  const isSplit = (row) => bars.asset[row] === "A03" && row > bars.time.length / 2;
  await writeCsv("split.csv", { ...bars, close: bars.close.map((close, row) => (isSplit(row) ? close / 10 : close)) });
  const clean = runJson("forecasts.csv bars.csv --horizon 5");
  const split = runJson("forecasts.csv split.csv --horizon 5");
  assert.is(split.findings[0].kind, "split");
  assert.ok(Math.abs(split.netReturn - clean.netReturn) < 1e-9, `${split.netReturn}, not ${clean.netReturn}`);
});

test("the forecasts of a stale asset are ignored", async () => {
  const close = [...bars.close];
  for (let row = 8; row < close.length; row += 8) if (row % 80) close[row] = close[row - 8];
  await writeCsv("stale.csv", { ...bars, close });
  const { profitByAsset, notes } = runJson("forecasts.csv stale.csv --horizon 5");
  assert.is(Object.keys(profitByAsset).length, 7);
  assert.match(notes.join(" "), /Excluded.*A08/);
});

test("the text says when the forecasts are too small to trade, and --out then has only a header", async () => {
  await writeCsv("small.csv", { ...forecasts, prediction: forecasts.prediction.map((value) => value / 1000) });
  const { stdout } = runLine("small.csv bars.csv --horizon 5 --out none.csv");
  assert.match(stdout, /from 2024-01-01 to 2024-10-26 UTC.*too small to trade.*traded nothing/s);
  assert.is(readFileSync(join(cwd, "none.csv"), "utf8").trim(), "time,asset,weight");
});

test("invalid input is an error that names the cause, and writes nothing", () => {
  writeFileSync(join(cwd, "unknown.csv"), "time,asset,prediction\n2024-02-01,B01,0.01\n");
  writeFileSync(join(cwd, "late.csv"), "time,asset,prediction\n2030-02-01,A01,0.01\n");
  writeFileSync(join(cwd, "empty.csv"), "time,asset,prediction\n2024-02-01,A01,\n");
  for (const [line, pattern] of [
    ["forecasts.csv bars.csv", /--horizon/],
    ["forecasts.csv bars.csv --horizon 0", /--horizon/],
    ["forecasts.csv bars.csv --horizon 5 --fee 5", /5bp, 0.05% or 0.0005/],
    ["bars.csv forecasts.csv --horizon 5", /no column "prediction"/],
    ["unknown.csv bars.csv --horizon 5", /unknown.csv.*"B01" has no bars/],
    ["late.csv bars.csv --horizon 5", /no bar opens at 2030-02-01/],
    ["empty.csv bars.csv --horizon 5", /empty.csv: No row has both/],
  ]) {
    const { status, stderr } = runLine(`${line} --out failed.csv`);
    assert.is(status, 1, line);
    assert.match(stderr, pattern);
  }
  assert.not.ok(existsSync(join(cwd, "failed.csv")));
  assert.is(runLine("forecasts.csv bars.csv --horizon 5 --out forecasts.csv").status, 1);
});

test.run();
