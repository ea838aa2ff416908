import { ActionsModel, auc, Booster, Network, utility } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { deserializeForest } from "../../dist/boosting/serialization.js";
import { PUBLISHED_PRESET } from "../../dist/pipelines/actions/presets/published.js";
import { runFitTasks } from "../../dist/ensemble/fitting.js";
import { planTraining } from "../../dist/training/model.js";
import { buildDataset } from "../support/pipeline.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { simulateTrades } from "./support.js";

function startTraining(table, options) {
  const { dataset: rows, options: resolved } = buildDataset(ActionsModel, table, { preset: "published", ...options });
  const steps = planTraining(ActionsModel, rows, resolved);
  return { rows, steps, tasks: steps.next().value };
}

const competition = simulateTrades({ dates: 500, perDate: 6, features: 130, horizons: 4, missing: 0.05 }).table;

test("utility matches the worked examples", () => {
  const getScores = (profits) => [utility(profits).t, utility(profits).utility];
  assertClose(getScores([1, -0.9, 0.1, 0]), [1.172018, 0.234404], { absolute: 1e-6 });
  assertClose(getScores([1, -0.5, 2]), [9.960238, 15], { absolute: 1e-6 });
  assertSameBits(getScores([0, 0]), [0, 0]);
  assertSameBits([utility([-1, -2]).utility], [0]);
  assertThrows(() => utility([1, NaN]), "INVALID_VALUE", /dailyProfits\[1\] is NaN/);
});

test("the folds and their weights match the published table", () => {
  const folds = PUBLISHED_PRESET.createFolds({ start: 86, end: 500 }, 5, 31);
  assert.equal(
    folds.map(({ train, test: scored }) => [train.start, train.end - 1, scored.start, scored.end - 1]),
    [
      [86, 123, 155, 223],
      [86, 192, 224, 292],
      [86, 261, 293, 361],
      [86, 330, 362, 430],
      [86, 399, 431, 499],
    ],
  );
  const foldFits = [0.5277, 0.5352, 0.5392, 0.5394, 0.5482].map((stoppingAuc) => ({ stoppingAuc }));
  assertClose(PUBLISHED_PRESET.combineFits({}, foldFits, { ensemble: [] }).stoppingAuc, 0.54277, { absolute: 5e-5 });
});

test("the published graph has 966,068 trainable parameters and 5,192 moving statistics", () => {
  const [task] = startTraining(competition, { members: { network: { epochs: 1 } } }).tasks;
  const [{ estimator: member }] = runFitTasks([task], 1);
  assert.is(member.network.parameterCount, 966_068);
  assert.is(atob(member.network.toJSON().statistics).length / 4, 5192);
  assert.equal(
    task.options.graph.flatMap((layer) => layer.rate ?? layer.deviation ?? []),
    [0.035279, 0.038425, 0.424092, 0.104315, 0.492304, 0.320244, 0.271686, 0.437923],
  );
});

test("the fits get the published rows, labels and weights", () => {
  const { rows, tasks } = startTraining(competition, { skipDates: [2, 87] });
  const kept = [...competition.date.keys()].filter((row) => competition.weight[row] > 0);
  const getDate = (i) => competition.date[kept[i]];
  const names = ["resp", "resp_1", "resp_2", "resp_3", "resp_4"];
  const [networks, trees] = ["network", "trees"].map((kind) => tasks.filter((task) => task.kind === kind));

  const getSpanDates = ({ train, validation }) =>
    [train.start, train.end - 1, validation.start, validation.end - 1].map(getDate);
  assert.equal(
    networks.map((task) => task.options.seed),
    [1, 1, 1, 1, 2, 3, 1, 2, 3],
  );
  assert.equal(getSpanDates(networks[0]), [86, 123, 155, 223]);
  assert.equal(getSpanDates(networks[8]), [86, 399, 431, 499]);
  names.forEach((name, k) =>
    assertSameBits(
      networks[0].columns.labels[k],
      kept.map((row) => +(competition[name][row] > 0)),
    ),
  );
  const getMeanMagnitude = (row) => names.reduce((sum, name) => sum + Math.abs(competition[name][row]), 0) / 5;
  assertClose(networks[0].columns.weights, kept.map(getMeanMagnitude));

  const lastDates = [123, 192, 261, 330, 399, 499];
  assert.equal(
    trees.map(({ train }) => [train.start, getDate(train.end - 1)]),
    lastDates.flatMap((end) => Array.from({ length: 3 }, () => [0, end])),
  );
  assert.is(trees[0].columns.weights, undefined);
  const getLabel = (row, i) => ([2, 87].includes(getDate(i)) ? NaN : +(competition.resp_3[row] > 0));
  assertSameBits(trees[0].columns.labels[0], kept.map(getLabel));

  rows.features.forEach((column, j) => {
    let last = 0;
    const filled = kept.map((row, i) => {
      if (getDate(i) > 85 && getDate(i - 1) <= 85) last = 0;
      const value = competition[`feature_${j}`][row];
      return (last = Number.isNaN(value) ? last : value);
    });
    assertSameBits(column, filled);
  });
});

const { table } = simulateTrades({ dates: 48, perDate: 20, horizons: 4 });
const small = {
  preset: "published",
  after: 7,
  gap: 2,
  folds: 3,
  trees: 3,
  members: { network: { hidden: [8], epochs: 3, batchSize: 64 } },
};

test("the model averages the last two folds' networks with three tree models, with a threshold of 0.51", () => {
  const model = ActionsModel.train(table, small);
  const [networks, trees] = model.toJSON().ensemble.map(({ members }) => members.map(({ member }) => member));
  assert.equal([networks.length, trees.length, model.threshold], [6, 3, 0.51]);
  const { probability, action } = model.predict(table);
  const computeMean = (values) => values.reduce((sum, value) => sum + value) / values.length;
  for (let row = 0; row < 5; row++) {
    const x = model.features.map((name) => table[name][row]);
    const net = computeMean(networks.map(({ network }) => computeMean(Network.fromJSON(network).predictRow(x))));
    const tree = computeMean(trees.map(({ forest }) => new Booster(deserializeForest(forest)).predictRow(x)));
    assertClose(probability[row], (net + tree) / 2);
  }
  assertSameBits(
    action,
    probability.map((p, row) => +(p >= 0.51 && table.weight[row] > 0)),
  );
});

test("networks stop on the unweighted, pooled AUC of the scored dates, which is labelled optimistic", () => {
  const { steps, tasks } = startTraining(table, small);
  const fits = runFitTasks(tasks, 1);
  const { evaluation } = steps.next(fits).value;
  const { columns: rows, validation } = tasks[0];
  const scored = Array.from({ length: validation.end - validation.start }, (_, i) => validation.start + i);
  const selectRows = (columns) => scored.map((row) => columns.map((column) => column[row]));
  assertClose(
    evaluation.folds[0].stoppingAuc,
    auc(fits[0].estimator.network.predict(selectRows(rows.features)), selectRows(rows.labels).flat()),
  );
  assert.ok(evaluation.optimistic);
  assert.match(evaluation.verdict, /optimistic/);
  assert.match(evaluation.notes.join(), /too few for its batch norms/);
  assert.not(ActionsModel.train(table, { ...small, models: ["trees"] }).evaluation.optimistic);
});

test("a fold with nothing to train on is rejected", () => {
  assertThrows(() => startTraining(table), "INSUFFICIENT_DATA", /0 dates later than after, and at least 192.*gap/);
  assertThrows(() => startTraining(table, { after: -1, gap: 8 }), "INSUFFICIENT_DATA", /48 dates, and at least 54/);
});

test.run();
