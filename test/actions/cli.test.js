import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ActionsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertSameBits } from "../support/assert.js";
import { runCli, runCliJson, createTempDirectory } from "../support/cli.js";
import { getRowIndices, simulateTrades } from "./support.js";

const { date, weight, resp, feature_0, feature_1, feature_2 } = simulateTrades().table;
const day = Array.from(date, (days) => new Date(Date.UTC(2024, 0, 1 + days)).toISOString().slice(0, 10));
const table = { when: day, size: weight, gain: resp, a: feature_0, b: feature_1, c: feature_2 };
const directory = createTempDirectory();
const [input, model, scored, out] = ["trades.csv", "model.json", "scored.csv", "actions.csv"].map((name) =>
  join(directory, name),
);
const lines = getRowIndices(table).map((row) => Object.values(table).map((column) => column[row]));
writeFileSync(input, [Object.keys(table), ...lines].join("\n"));
const flags =
  "--date-column when --weight-column size --return-columns gain --feature-columns a,b,c --models trees --trees 9 --seed 3 --threads 1".split(
    " ",
  );
const readCsv = (path) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(","));

test("train and predict give the library's results, and skip their own outputs in a directory", () => {
  const summary = runCliJson(["actions", "train", input, ...flags, "--out", model, "--predictions", scored]);
  const options = {
    dateColumn: "when",
    weightColumn: "size",
    returnColumns: ["gain"],
    featureColumns: ["a", "b", "c"],
    models: ["trees"],
    trees: 9,
    seed: 3,
  };
  const expected = ActionsModel.train(table, options);
  assert.is(readFileSync(model, "utf8"), JSON.stringify(expected));
  assert.is(summary.utility, expected.evaluation.utility);
  const [header, first, ...rest] = readCsv(scored);
  assert.equal(
    [header.join(), first[3], rest.length + 1],
    ["row,probability,action,date,weight,return", "2024-01-21T00:00:00.000Z", summary.scoredRows],
  );

  assert.is(runCliJson(["actions", "predict", model, directory, "--out", out]).rows, 1200);
  const [names, ...written] = readCsv(out);
  assert.equal(names, ["row", "probability", "action"]);
  const decisions = expected.predict(table);
  names.forEach((name, k) =>
    assertSameBits(
      written.map((cells) => Number(cells[k])),
      decisions[name],
      name,
    ),
  );
});

test("the text shows the utility beside taking everything", () => {
  const { stdout } = runCli(["actions", "train", input, ...flags]);
  assert.match(stdout, /Utility +Take everything\n +1 +2024-01-21/);
  assert.match(stdout, /Utility: .*95% interval/);
});

test("invalid arguments give an error message, and the input is never overwritten", () => {
  for (const [args, pattern] of [
    [[], /^error: .*--date-column/],
    [flags.slice(0, 6), /^error: .*--feature-columns.*: 'a,b,c'\n/],
    [[...flags, "--predictions", input], /^error: .*overwrite the input/],
  ]) {
    const { status, stderr } = runCli(["actions", "train", input, ...args]);
    assert.is(status, 1);
    assert.match(stderr, pattern);
  }
});

test.run();
