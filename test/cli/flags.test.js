// Flags do what their help says, or are rejected.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { simulateTrades } from "../actions/support.js";
import { runCli, runCliJson, createTempDirectory } from "../support/cli.js";
import { simulateStocks } from "../support/order-flow.js";
import { toCsv } from "../volatility/support.js";

const cwd = createTempDirectory();
const QUICK = "--models trees --trees 3 --folds 2 --threads 1";
const runLine = (line) => runCliJson(line.split(" "), { cwd });
const writeCsv = (name, table) => (writeFileSync(join(cwd, name), toCsv(table)), name);
const formatIso = (time) => new Date(time).toISOString();
const formatDayFirst = (time) => formatIso(time).replace(/(\d+)-(\d+)-(\d+)T(.*)Z/, "$3/$2/$1 $4");
const toExcelSerial = (time) => time / 86_400_000 + 25_569;

test("--time-unit is applied once to an action table's numeric dates, and never to text dates", () => {
  const { date, ...columns } = simulateTrades().table;
  const times = Array.from(date, (days) => Date.UTC(2024, 0, 1 + days));
  const runTraining = (name, formatTime, flags = "") =>
    runLine(`actions train ${writeCsv("trades.csv", { ...columns, [name]: times.map(formatTime) })} ${QUICK}${flags}`)
      .folds;
  const expected = runTraining("date", formatIso);
  assert.is(expected.at(-1).test[1], times.at(-1));
  assert.equal(runTraining("date", toExcelSerial, " --time-unit excel"), expected);
  assert.equal(runTraining("date", formatIso, " --time-unit us"), expected);
  assert.equal(runTraining("opened", formatDayFirst, " --date-column opened"), expected);
});

test("--time-unit, --time-column and --symbol-column apply to trades as to bars", () => {
  const { timestamp, stock_id, ...columns } = simulateStocks(2, { buckets: 30, timed: true }).trades;
  const runTraining = (keys, flags = "") =>
    runLine(`volatility train --trades ${writeCsv("ticks.csv", { ...keys, ...columns })} ${QUICK}${flags}`).rmspe;
  const expected = runTraining({ timestamp, stock_id });
  assert.is(runTraining({ timestamp: Array.from(timestamp, formatIso), stock_id }, " --time-unit s"), expected);
  const renamed = {
    at: Array.from(timestamp, formatDayFirst),
    product: stock_id,
    name: Array.from(stock_id, () => "X"),
  };
  assert.is(runTraining(renamed, " --time-column at --symbol-column product --date-order dmy"), expected);
});

test("--time-unit joins clusters with Excel serial dates to labels with ISO dates", () => {
  const day = Date.UTC(2024, 0, 2);
  writeCsv("x.csv", {
    cluster: ["A", "B", "C", "C"],
    asset: ["a", "b", "a", "b"],
    date: Array(4).fill(toExcelSerial(day)),
  });
  writeCsv("y.csv", { cluster: ["A", "B"], date: [formatIso(day), formatIso(day)], target: [0.01, 0.03] });
  runLine("clusters fill --returns x.csv --labels y.csv --time-unit excel --out filled.csv");
  assert.match(readFileSync(join(cwd, "filled.csv"), "utf8"), /\nC,2024-01-02T00:00:00.000Z,0.0(2|1999)/);
  const { stderr } = runCli("clusters fill --returns x.csv --labels y.csv --time-unit excel --decimals 2".split(" "), {
    cwd,
  });
  assert.match(stderr, /--decimals applies only to anonymous clusters/);
});

test("--skip-dates counts the dates that the table lacks", () => {
  const { notes } = runLine(
    `actions train ${writeCsv("trades.csv", simulateTrades().table)} ${QUICK} --skip-dates 3,9998,9999`,
  );
  assert.match(notes.join(), /--skip-dates names 2 dates on which there is no trade/);
});

test("a flag that has no effect is rejected", () => {
  runLine(`actions train ${writeCsv("trades.csv", simulateTrades().table)} ${QUICK} --out model.json`);
  for (const [line, pattern] of [
    ["returns train bars --models-per-kind 2", /--models-per-kind has no effect without --preset published/],
    ["returns train bars --folds 2 --boundaries 2024-01-01", /--boundaries.* cannot be used with .*--folds/],
    ["actions train trades.csv --network-folds 1 --preset default", /--network-folds has no effect/],
    ["demo --models linear --trees 5", /--trees has no effect without "trees" in --models/],
    ["actions train trades.csv --models network --skip-dates 3", /--skip-dates has no effect without "trees"/],
    ["actions predict model.json trades.csv --out out.csv --preset published", /trained with the default preset/],
    ["volatility train --trades x.csv --close-column last", /--close-column has no effect without --bars/],
    ["clusters fill --returns x.csv --labels y.csv --time-column day", /--time-column has no effect without --prices/],
    ["inspect --table x.csv --interval 1m", /--table.* cannot be used with .*--interval/],
  ]) {
    const { status, stderr } = runCli(line.split(" "), { cwd });
    assert.is(status, 1, line);
    assert.match(stderr, pattern);
  }
});

test.run();
