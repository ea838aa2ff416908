import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { simulateMarket } from "quantwasm";
import { writeTable } from "quantwasm/files";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { simulateTrades } from "../actions/support.js";
import { simulateClusters } from "../clusters/simulate.js";
import { runCli, runCliJson, createTempDirectory } from "../support/cli.js";

const cwd = createTempDirectory();
const QUICK = "--models linear --threads 1";
const runLine = (line) => runCli(line.split(" "), { cwd });

/** Runs a command, and returns its --json result and its report. */
function runWithReport(line) {
  const result = runCliJson([...line.split(" "), "--report", "report.html"], { cwd });
  return { result, page: readFileSync(join(cwd, "report.html"), "utf8") };
}

test.before(async () => {
  const tables = {
    bars: simulateMarket({ assets: 3, bars: 2000 }),
    trades: simulateTrades().table,
    ...simulateClusters({ clusters: 12 }),
  };
  for (const name of ["bars", "trades", "returns", "labels"]) await writeTable(join(cwd, `${name}.csv`), tables[name]);
});

test("every pipeline writes its report", () => {
  assert.match(runWithReport(`actions train trades.csv ${QUICK}`).page, "take everything");
  assert.match(runWithReport(`volatility train --bars bars.csv ${QUICK}`).page, "RMSPE by stock");
  assert.match(runWithReport("clusters fill --returns returns.csv --labels labels.csv").page, "Held-out estimates");
  assert.match(runWithReport(`demo ${QUICK} --fee 0.001`).page, /A simulated market.*fee of 0\.1% \(10\sbp\)/);
});

test("the returns report states its fee and names no directory, and --json stays small", () => {
  const { result, page } = runWithReport(`returns train ${join(cwd, "bars.csv")} ${QUICK} --fee 0.02%`);
  assert.match(page, /From bars\.csv\..*fee of 0\.02% \(2\sbp\)/);
  assert.not.match(page, cwd);
  assert.ok(JSON.stringify(result).length < 20_000);
});

test("an ambiguous fee or invalid path is rejected before training", () => {
  for (const [flags, message] of [
    ["--report r.html --fee 5", "5bp, 0.05% or 0.0005"],
    ["--fee 5bp", "without --report"],
    ["--report r.json", "must end in .html"],
    ["--report missing/r.html", "no directory"],
  ]) {
    const { status, stderr } = runLine(`returns train bars.csv --out model.json ${flags}`);
    assert.is(status, 1);
    assert.match(stderr, message);
  }
  assert.not.ok(existsSync(join(cwd, "model.json")));
});

test.run();
