// Real hourly returns laid out as anonymous clusters. links.csv and y_test.csv are read only to score the results.
import { fillClusters } from "quantwasm";
import { readBars, readTable } from "quantwasm/io";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { openFiles } from "../../dist/io/node/index.js";
import { assertLinked, scoreEstimates } from "../clusters/simulate.js";
import { getDataPath } from "../support/environment.js";

const readDataTable = async (...names) =>
  readTable(await openFiles(names.map((name) => getDataPath("clusters", name))));
const returns = await readDataTable("x_train.csv.gz", "x_test.csv.gz");
const labels = await readDataTable("y_train.csv");
const testLabels = await readDataTable("y_test.csv");
const links = await readDataTable("links.csv");

const truth = { target: [], week: [], members: [] };
testLabels.sample_id.forEach((id, row) => (truth.target[id] = testLabels.target[row]));
links.cluster.forEach((cluster, row) => {
  truth.week[cluster] = links.week[row];
  (truth.members[cluster] ??= [])[links.asset[row]] = links.name[row];
});

/** The RMSE of bench/peers/cluster_returns.py, given the true links. */
const PUBLISHED_RMSE = 0.001567;

function computeTestRmse(preset) {
  const result = fillClusters(returns, labels, { preset });
  assert.is(result.estimates.rule.length, testLabels.target.length);
  const rmse = scoreEstimates(result, truth.target);
  console.log(`${preset}: test RMSE ${rmse.toFixed(6)}, held-out RMSE ${result.validation.rmse.value.toFixed(6)}`);
  return rmse;
}

test("every week is recovered, and no two assets are merged", () => {
  const result = fillClusters(returns, labels);
  assert.equal(result.linking.components, [{ clusters: 350, weeks: 52 }]);
  assertLinked(result, truth);
});

test("the published preset scores as scikit-learn does", () => {
  assert.ok(Math.abs(computeTestRmse("published") / PUBLISHED_RMSE - 1) < 0.02);
});

test("the default's error is at least a quarter lower", () => {
  assert.ok(computeTestRmse("default") <= 0.75 * PUBLISHED_RMSE);
});

test("two months of minute bars name their coins correctly", async () => {
  const prices = await readBars(await openFiles(getDataPath("bars", "2026-perp")));
  const { links: actual } = fillClusters(returns, labels, { prices });
  actual.name.forEach((name, k) => {
    if (name) assert.is(name.split("_")[0], truth.members[actual.cluster[k]][actual.asset[k]]);
  });
  assert.is(new Set(actual.name.filter(Boolean)).size, prices.assets.length);
});

test.run();
