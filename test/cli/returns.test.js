import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ReturnsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { toStreamBars, market } from "../returns/support.js";
import { assertSameBits } from "../support/assert.js";
import { runCli, runCliJson, createTempDirectory } from "../support/cli.js";

const cwd = createTempDirectory();
const readOutput = (name) => readFileSync(join(cwd, name), "utf8");
const readCsvRows = (name) =>
  readOutput(name)
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => line.split(","));
const lines = toStreamBars(market).flatMap(({ time, close }) =>
  Object.entries(close).map((cells) => [time, ...cells].join()),
);
writeFileSync(join(cwd, "bars.csv"), ["time,symbol,close", ...lines].join("\n"));

test("train and predict do what the library does", () => {
  const flags = [
    "--out",
    "model.json",
    "--predictions",
    "scored.csv",
    "--window",
    "120",
    "--boundaries",
    "2024-01-02T01:00:00Z",
  ];
  const summary = runCliJson(["returns", "train", "bars.csv", ...flags], { cwd });
  const model = ReturnsModel.train(market, { window: 120, boundaries: [market.time[1500]] });
  assert.is(readOutput("model.json"), JSON.stringify(model));
  for (const key of ["rows", "assets", "scoredRows", "correlation"])
    assert.is(summary[key], model.evaluation[key], key);
  const [header, first, ...rest] = readCsvRows("scored.csv");
  assert.equal(header, ["time", "asset", "prediction", "target"]);
  assert.match(first[0], /^2024-01-02T01:00:00(\.000)?Z$/);
  assert.is(rest.length + 1, summary.scoredRows);

  runCliJson(["returns", "predict", "model.json", "bars.csv", "--out", "forecasts.csv"], { cwd });
  const forecasts = readCsvRows("forecasts.csv");
  assert.equal(forecasts.shift(), ["time", "asset", "prediction"]);
  assertSameBits(
    forecasts.map((cells) => parseFloat(cells[2])),
    model.predict(market).prediction,
  );
});

test("invalid input exits with a one-line error, and modifies no file", () => {
  writeFileSync(join(cwd, "old.json"), "keep me");
  writeFileSync(join(cwd, "short.csv"), ["time,symbol,close", ...lines.slice(0, 90)].join("\n"));
  const cases = [
    [["train", "short.csv", "--out", "old.json"], /30 bars of history, and at least \d+ are needed/],
    [["train", "nowhere", "--out", "old.json"], /nowhere/],
    [["train", "bars.csv", "--out", "bars.csv"], /bars\.csv/],
    [["train", "bars.csv", "--horizon", "0"], /horizon must be a positive integer/],
    [["train", "bars.csv", "--horizon", "soon"], /must be a number/],
    [["predict", "old.json", "bars.csv", "--out", "never.csv"], /old\.json: .*not JSON/],
  ];
  for (const [args, pattern] of cases) {
    const { status, stdout, stderr } = runCli(["returns", ...args], { cwd });
    assert.is(status, 1);
    assert.is(stdout, "");
    assert.match(stderr, pattern);
    assert.is(stderr.trimEnd().split("\n").length, 1, stderr);
  }
  assert.is(readOutput("old.json"), "keep me");
  assert.is(readCsvRows("bars.csv").length, lines.length + 1);
  assert.not.ok(existsSync(join(cwd, "never.csv")));
});

test("the demo detects its injected signal, and calls the market simulated", () => {
  const { status, stdout } = runCli(["demo"], { cwd });
  assert.is(status, 0);
  assert.match(stdout, /simulated market[^]*better than chance[^]*SIM1 -?\d/);
});

test("running out of memory gives a one-line error", () => {
  writeFileSync(
    join(cwd, "full.cjs"),
    "Float32Array = class extends Float32Array { constructor(n) { if (n > 5000) throw new RangeError('Array buffer allocation failed'); super(...arguments); } };",
  );
  const env = { ...process.env, NODE_OPTIONS: "--require ./full.cjs" };
  const { status, stderr } = runCli(["returns", "train", "bars.csv"], { cwd, env });
  assert.is(status, 1);
  assert.match(stderr, /^error: There is not enough memory[^\n]*\n$/);
});

test.run();
