import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "../../support/uvu.js";
import * as assert from "uvu/assert";
import { ReturnsModel, searchSettings } from "quantwasm";
import { simulateTrades } from "../../actions/support.js";
import { market } from "../../returns/support.js";
import { runCli, runCliJson, createTempDirectory } from "../../support/cli.js";
import { simulateStocks } from "../../support/order-flow.js";
import { toCsv } from "../../volatility/support.js";

const cwd = createTempDirectory();
const writeInput = (name, text) => writeFileSync(join(cwd, name), text);
const grid = { trees: [2, 5] };
const SEARCH = ["--search", "grid.json", "--models", "trees", "--folds", "2", "--threads", "1"];
writeInput("grid.json", `\uFEFF${JSON.stringify(grid)}\r\n`);
writeInput("bars.csv", toCsv(market).replaceAll("NaN", ""));

test("returns train --search saves the winner and lists the ranking", () => {
  const { search, correlation } = runCliJson(["returns", "train", "bars.csv", ...SEARCH, "--out", "model.json"], {
    cwd,
  });
  const { model, ...expected } = searchSettings(ReturnsModel, market, grid, { models: ["trees"], folds: 2 });
  assert.equal(search, expected);
  assert.is(correlation, model.evaluation.correlation);
  assert.is(readFileSync(join(cwd, "model.json"), "utf8"), JSON.stringify(model));
});

test("the other train commands print the ranking before the winner's scores", () => {
  writeInput("trades.csv", toCsv(simulateTrades({ dates: 60 }).table));
  writeInput("book.csv", toCsv(simulateStocks(2, { rows: 10 }).book));
  for (const command of ["actions train trades.csv", "volatility train --book book.csv --ordered"]) {
    const { stdout, stderr } = runCli([...command.split(" "), ...SEARCH], { cwd });
    assert.match(stdout, /Candidate +Inner \w+\n +trees=\d +[\d.]+\n +trees=\d.*A search of 2 candidates/s, stderr);
  }
});

test("an error names an invalid grid file, and no output may replace the grid", () => {
  writeInput("broken.json", "{trees: [1]}");
  const getErrorOutput = (...flags) => runCli(["returns", "train", "bars.csv", ...flags], { cwd }).stderr;
  assert.match(getErrorOutput("--search", "broken.json"), /broken.json is truncated or is not JSON/);
  assert.match(getErrorOutput(...SEARCH, "--out", "grid.json"), /would overwrite the input/);
});

test.run();
