import { readFileSync } from "node:fs";
import { ActionsModel, correlation, ReturnsModel, searchSettings, VolatilityModel } from "quantwasm";
import { searchOnThreads } from "quantwasm/queue";
import { reportHtml } from "quantwasm/report";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { predictEstimator } from "../../dist/ensemble/estimator.js";
import { attachPredictions } from "../../dist/ensemble/fit-task.js";
import { loadModel, trainModel } from "../../dist/training/model.js";
import { assertSameBits, assertThrows } from "../support/assert.js";
import { ToyModel } from "./toy-pipeline.js";

const random = new Random(1);
const createColumn = () => Array.from({ length: 1200 }, () => random.nextNormal());
const table = { a: createColumn(), b: createColumn() };
table.y = createColumn().map((noise, row) => table.a[row] + Math.abs(table.b[row]) + noise);
const model = trainModel(ToyModel, table);

test("a pipeline of under 150 lines trains, saves and reloads", () => {
  assert.ok(readFileSync(new URL("toy-pipeline.js", import.meta.url), "utf8").split("\n").length < 150);
  assert.ok(model.evaluation.interval[0] > 0.6 && model.evaluation.baselines[0].gain.low > 0.4);
  assert.ok(correlation(model.predict(table), table.y) > model.evaluation.correlation);
  assertSameBits(loadModel(ToyModel, JSON.stringify(model)).predict(table), model.predict(table));
});

test("it is searched, and gives the same bits on threads", async () => {
  const grid = { models: [["linear"], ["trees", "linear"]] };
  const search = searchSettings(ToyModel, table, grid);
  assert.equal(search.ranking[0].options, { models: ["trees", "linear"] });
  const threaded = await searchOnThreads(ToyModel, table, grid, { threads: 2 });
  assert.equal(threaded.ranking, search.ranking);
  for (const other of [search.model, threaded.model, trainModel(ToyModel, table, { threads: 2 })]) {
    assert.equal(other.toJSON(), model.toJSON());
  }
});

test("it has a report", () => {
  const page = reportHtml(model);
  for (const text of [
    model.evaluation.correlation.toFixed(4),
    "the previous value",
    "Correlation by fold",
    "Feature importance",
  ]) {
    assert.match(page, text);
  }
  assert.not.match(/<main>(.*)<\/main>/s.exec(page)[1], /NaN|undefined/);
});

test("settings are frozen at every depth", () => {
  assert.throws(() => (model.settings.preset = "published"), /read only/);
  assert.throws(() => model.settings.features.push("c"), /not extensible/);
});

test("every pipeline rejects unusable member options before it reads the data", () => {
  const cases = [
    [{ members: { trees: { objective: "quantile", quantiles: [0.1, 0.9] } } }, "INVALID_OPTION", /one level/],
    [{ members: { trees: { objective: "multiclass" } } }, "INVALID_OPTION", /one forecast/],
    [{ members: { network: { validation: {} } } }, "INVALID_OPTION", /pipeline supplies it/],
    [{ models: ["linear"], trees: 5 }, "INVALID_OPTION", /trees has no effect/],
    [{ models: ["linear"], members: { trees: { leafs: 3 } } }, "UNKNOWN_OPTION", /members.trees.*"leaves"/],
    [{ models: ["linear"], members: { network: { epoch: 3 } } }, "UNKNOWN_OPTION", /members.network.*"epochs"/],
    [{ models: ["trees"], members: { linear: { rigde: 3 } } }, "UNKNOWN_OPTION", /members.linear.*"ridge"/],
  ];
  for (const modelClass of [ReturnsModel, ActionsModel, VolatilityModel]) {
    for (const [options, code, pattern] of cases) assertThrows(() => modelClass.train(null, options), code, pattern);
  }
});

test("an executor's predictions are used only for the rows and columns that they were made for", () => {
  const features = [Float32Array.of(1, 2, 3, 4), Float32Array.of(10, 20, 30, 40)];
  const result = { estimator: { kind: "linear", coefficients: Float64Array.of(1, 1), intercept: 0 } };
  const task = { columns: { features }, predict: { start: 1, end: 3 } };
  const { estimator } = attachPredictions(result, task, Float64Array.of(-1, -2));
  const predictRange = (start, end, columns = features) => [...predictEstimator(estimator, columns, { start, end })];
  assert.equal([predictRange(1, 3), predictRange(2, 3)], [[-1, -2], [-2]]);
  assert.equal([predictRange(2, 4), predictRange(0, 2), predictRange(1, 2, [...features])], [[33, 44], [11, 22], [22]]);
});

test.run();
