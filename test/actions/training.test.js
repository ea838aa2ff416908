import { ActionsModel, auc, utility } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { deserializeForest } from "../../dist/boosting/serialization.js";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { mapColumns, QUICK, computeProfitRatio, simulateTrades } from "./support.js";

const { table } = simulateTrades({ horizons: 2, missing: 0.1 });

test("it earns at least 80% of the best possible profit on later dates of a planted non-linear signal", () => {
  const market = { dates: 60, perDate: 80, features: 10, horizons: 4, noise: 1.5, missing: 0.05 };
  const model = ActionsModel.train(simulateTrades(market).table, { folds: 1 });
  const later = simulateTrades({ ...market, seed: 2 });
  const ratio = computeProfitRatio(later, model.predict(later.table).action);
  assert.ok(ratio >= 0.8, `${ratio}`);
  assert.match(model.evaluation.verdict, /more than taking every trade/);
  const leading = model.evaluation.importance.slice(0, 3).map(({ feature }) => feature);
  assert.equal(leading.sort(), ["feature_0", "feature_1", "feature_2"]);
});

test("it earns nothing on noise, although the other horizons are correlated with the return", () => {
  for (const seed of [1, 2, 3]) {
    const noise = simulateTrades({ dates: 60, perDate: 40, horizons: 2, signal: () => 0, seed }).table;
    const { evaluation } = ActionsModel.train(noise);
    const { profitInterval, interval, verdict } = evaluation;
    assert.ok(profitInterval[0] < 0 && interval[0] === 0, `${profitInterval}`);
    assertClose(evaluation.auc, 0.5, { absolute: 0.05 });
    assert.match(verdict, /cannot be told from zero|lost money/);
  }
});

test("it follows the expected return, and not the chance of a win", () => {
  const random = new Random(1);
  const { date, feature_0 } = simulateTrades({ perDate: 100 }).table;
  // Where the feature is positive, four trades in five lose 1 and the fifth wins 9. Elsewhere it is the reverse.
  const resp = feature_0.map((x) => Math.sign(x) * (random.nextInteger(5) ? -1 : 9));
  const model = ActionsModel.train({ date, feature_0, resp }, { folds: 1 });
  assertSameBits(model.predict({ feature_0: [-1, 1] }).action, [0, 1]);
});

test("the threshold rises when the held-out dates show that marginal trades lose", () => {
  const { date, feature_0, resp } = simulateTrades({ perDate: 200, noise: 3, signal: (x) => x[0] }).table;
  const trainWithWeights = (weight) =>
    ActionsModel.train({ date, weight, feature_0, resp }, { folds: 1, models: ["linear"] });
  assert.is(trainWithWeights(resp.map(() => 1)).threshold, 0.5);
  assert.ok(trainWithWeights(resp.map((value) => (value < 0 ? 2 : 1))).threshold > 0.5);
});

test("nothing from a fold's gap, its own returns or later dates reaches its decisions", () => {
  const options = { folds: 2, members: { network: { epochs: 3, hidden: [8] }, trees: { trees: 20 } } };
  for (const fill of ["none", "forward"]) {
    const { folds, predictions, gap } = ActionsModel.train(table, { ...options, fill }).evaluation;
    const [{ train, test: scored, scoredRows }] = folds;
    assert.is(scored[0] - train[1] - 1, gap);
    const changed = mapColumns(table, (column, name) => {
      const from = name.startsWith("resp") ? train[1] : name.startsWith("feature") ? scored[1] : Infinity;
      return column.map((value, row) => (table.date[row] > from ? 0.01 - 3 * value : value));
    });
    const other = ActionsModel.train(changed, { ...options, fill }).evaluation.predictions;
    for (const key of ["probability", "action"]) {
      assertSameBits(other[key].subarray(0, scoredRows), predictions[key].subarray(0, scoredRows), key);
    }
    assert.is.not(other.probability[scoredRows], predictions.probability[scoredRows]);
  }
});

test("the evaluation is plain data, and follows from its own predictions", () => {
  const { evaluation } = ActionsModel.train(table, { ...QUICK, folds: 3, models: ["network", "trees", "linear"] });
  assert.equal(structuredClone(evaluation), evaluation);
  const { row, action, probability, date } = evaluation.predictions;
  const taken = new Float64Array(20);
  const all = new Float64Array(20);
  row.forEach((source, i) => {
    assert.is(date[i], table.date[source]);
    all[date[i] - 20] += table.weight[source] * table.resp[source];
    taken[date[i] - 20] += table.weight[source] * table.resp[source] * action[i];
  });
  assertClose(evaluation.daily.profit, taken);
  assertClose([evaluation.utility, evaluation.takeEverything.profit], [utility(taken).utility, utility(all).profit]);
  assertClose(
    evaluation.auc,
    auc(
      probability,
      Array.from(row, (source) => table.resp[source] > 0),
    ),
  );
  assertClose(
    evaluation.folds.reduce((sum, { profit }) => sum + profit, 0),
    evaluation.profit,
  );
  assertClose(
    evaluation.members.reduce((sum, { share }) => sum + share, 0),
    1,
  );
  assert.ok(probability.every((p) => p >= 0 && p <= 1));
});

test("options reach the members", () => {
  const members = { trees: { leaves: 2 }, network: { hidden: [5, 3], epochs: 1 } };
  const { ensemble, threshold } = ActionsModel.train(table, {
    ...QUICK,
    members,
    threshold: 0.7,
    modelsPerKind: 2,
  }).toJSON();
  const units = ensemble[0].members[0].member.network.layers.flatMap((layer) => layer.units ?? []);
  assert.equal([threshold, units.slice(-3), ensemble[1].members.length], [0.7, [5, 3, 3], 2]);
  assert.equal(deserializeForest(ensemble[1].members[0].member.forest).trees.length, 5);
  assertThrows(
    () => ActionsModel.train(table, { members: { network: { hidden: 5 } } }),
    "INVALID_OPTION",
    /members.network: .*hidden/,
  );
  assertThrows(() => ActionsModel.train(table, { treshold: 0.5 }), "UNKNOWN_OPTION", /Did you mean "threshold"/);
});

test("the seed determines the model, and threads do not", async () => {
  const text = JSON.stringify(ActionsModel.train(table, QUICK));
  const background = await ActionsModel.trainAsync(table, { ...QUICK, threads: 2 });
  assert.is(JSON.stringify(background), text);
  assert.is(background.evaluation.rows, 1200);
  assert.is.not(JSON.stringify(ActionsModel.train(table, { ...QUICK, seed: 2 })), text);
});

test("too few dates are rejected, and the stated minimum is enough", () => {
  const createTrades = (dates) => simulateTrades({ dates }).table;
  assertThrows(
    () => ActionsModel.train(createTrades(9), QUICK),
    "INSUFFICIENT_DATA",
    /9 dates, and at least 10 are needed/,
  );
  assert.is(ActionsModel.train(createTrades(10), QUICK).evaluation.scoredDates, 5);
  assertThrows(
    () => ActionsModel.train({ ...table, resp: table.resp.map(() => 0) }),
    "INSUFFICIENT_DATA",
    /0 rows with a return other than 0/,
  );
});

test("returns of one sign, and features that are constant or empty, still give a model", () => {
  const degenerate = { ...table, feature_1: table.date.map(() => 7), feature_2: table.date.map(() => NaN) };
  for (const sign of [1, -1]) {
    const resp = table.resp.map((value) => sign * Math.abs(value));
    assert.is(
      ActionsModel.train({ ...degenerate, resp }, { folds: 1, models: ["trees", "linear"] }).evaluation.taken,
      +(sign > 0),
    );
  }
});

test.run();
