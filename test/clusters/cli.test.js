import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fillClusters } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { runCli, runCliJson, createTempDirectory } from "../support/cli.js";
import { simulateClusters, toCsv } from "./simulate.js";

const cwd = createTempDirectory();
const readLines = (name) => readFileSync(join(cwd, name), "utf8").trimEnd().split("\n");
const { returns, labels } = simulateClusters({ clusters: 16, weeks: 5 });
const [header, ...lines] = toCsv(returns).split("\n");
const files = {
  "x1.csv": [header, ...lines.slice(0, 900)].join("\n"),
  "x2.csv": [header, ...lines.slice(900)].join("\n"),
  "y.csv": toCsv(labels),
  "members.csv": "index,date,asset\nA,2024-01-02,a\nB,2024-01-02,b\n=AB,2024-01-02,a\n=AB,2024-01-02,b\n",
  "known.csv": "index,date,target\nA,2024-01-02,0.5\nB,2024-01-02,0.25\n",
};
for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
const FILL_ARGUMENTS = ["clusters", "fill", "--returns", "x1.csv", "x2.csv", "--labels", "y.csv"];

test("the command writes and reports what the library gives", () => {
  const summary = runCliJson(
    [...FILL_ARGUMENTS, "--out", "filled.csv", "--links", "links.csv", "--preset", "published"],
    {
      cwd,
    },
  );
  const { estimates, validation, linking } = fillClusters(returns, labels, { preset: "published" });
  assert.equal([summary.estimated, summary.validation.rmse, summary.linking], [105, validation.rmse, linking]);
  const [names, ...rows] = readLines("filled.csv");
  assert.is(names, "sample_id,target,cluster,day,rule,coverage");
  assert.equal(
    rows.map((row) => row.split(",", 2).map(Number)),
    Array.from(estimates.estimate, (value, k) => [231 + k, value]),
  );
  assert.is(readLines("links.csv").length, linking.chunks + 1);
});

test("dated baskets come out by cluster and date", () => {
  const inputs = ["--returns", "members.csv", "--labels", "known.csv", "--columns", "cluster=index"];
  const { stdout } = runCli(["clusters", "fill", ...inputs, "--out", "dated.csv"], { cwd });
  assert.match(stdout, "1 sample estimated from 2 labels");
  assert.equal(
    readLines("dated.csv").map((line) => line.replace(/0\.\d+(?=,r)/, (value) => Number(value).toFixed(3))),
    ["cluster,date,target,rule,coverage", "'=AB,2024-01-02T00:00:00.000Z,0.375,regression,1"],
  );
});

test("an input is never overwritten", () => {
  const { status, stderr } = runCli([...FILL_ARGUMENTS, "--out", "y.csv"], { cwd });
  assert.is(status, 1);
  assert.match(stderr, /^error: .*overwrite the input/);
});

test.run();
