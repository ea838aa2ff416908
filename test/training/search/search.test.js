import { test } from "../../support/uvu.js";
import * as assert from "uvu/assert";
import { ActionsModel, ReturnsModel, searchSettings, VolatilityModel } from "quantwasm";
import { Random } from "../../../dist/core/random.js";
import { QUICK as QUICK_ACTIONS, simulateTrades } from "../../actions/support.js";
import { mapColumns, market, QUICK_OPTIONS, sliceTable } from "../../returns/support.js";
import { assertClose, assertThrows } from "../../support/assert.js";
import { simulateStocks } from "../../support/order-flow.js";
import { getBucketIndex, computeNextTargets } from "../../volatility/support.js";

const LEAVES = { members: { trees: { leaves: [2, 6, 20] } } };
const RETURNS = { ...QUICK_OPTIONS.default, models: ["trees"], trees: 5 };
const getScores = ({ ranking }) => ranking.map(({ score }) => score);
const perturbValue = (value, seed) => value * (1 + new Random(seed).nextUniform() / 40);

/** Asserts that the changed rows affect the reported `metric`, and not the ranking. */
function assertRankingUnchanged(before, after, metric) {
  assert.equal(after.ranking, before.ranking);
  assert.is(new Set(getScores(before)).size > 1, true, "the candidates differ");
  assert.is.not(after.model.evaluation[metric], before.model.evaluation[metric]);
}

for (const [name, options] of Object.entries({
  default: RETURNS,
  published: QUICK_OPTIONS.published,
  "given boundaries": { ...RETURNS, boundaries: [market.time[1200], market.time[2500]] },
})) {
  test(`returns, ${name}: changing the scored bars cannot change the ranking`, () => {
    const grid = { window: [60, 120], ...LEAVES };
    const before = searchSettings(ReturnsModel, market, grid, options);
    const first = market.time.indexOf(before.model.evaluation.folds[0].test[0]);
    const perturbRows = (from) =>
      mapColumns(market, (column, key) =>
        column.map((x, row) => (key !== "time" && row >= from ? perturbValue(x, 10 * row + Number(key.at(-1))) : x)),
      );
    assertRankingUnchanged(before, searchSettings(ReturnsModel, perturbRows(first), grid, options), "correlation");
    assert.not.equal(getScores(searchSettings(ReturnsModel, perturbRows(first - 2), grid, options)), getScores(before));
  });
}

test("returns: a candidate's score is that of a plain run on the early bars, and the winner is a plain run", () => {
  const options = { ...QUICK_OPTIONS.default, members: { network: { epochs: 1 }, trees: { maxBins: 15 } } };
  const { model, ranking, metric } = searchSettings(
    ReturnsModel,
    market,
    { members: { trees: { leaves: [2, 6] } } },
    options,
  );
  const trainCandidate = (bars, { members }) =>
    ReturnsModel.train(bars, { ...options, members: { ...options.members, trees: { maxBins: 15, ...members.trees } } });
  const early = sliceTable(market, 0, market.time.indexOf(model.evaluation.folds[0].test[0]));
  for (const entry of ranking) assertClose(entry.score, trainCandidate(early, entry.options).evaluation.correlation);
  assert.is(metric, "correlation");
  assert.ok(ranking[0].score > ranking[1].score);
  const winner = trainCandidate(market, ranking[0].options);
  assert.is(JSON.stringify(model), JSON.stringify(winner));
  assert.is(model.evaluation.correlation, winner.evaluation.correlation);
  assert.match(model.evaluation.notes.at(-1), /search of 2 candidates chose members.trees.leaves=\d/);
});

test("a fit that several candidates share runs once", () => {
  const stages = new Set();
  const options = { ...RETURNS, models: ["trees", "linear"], onProgress: ({ stage }) => stages.add(stage) };
  searchSettings(ReturnsModel, market, LEAVES, options);
  const countFits = (kind) => [...stages].filter((stage) => stage.includes("candidate") && stage.includes(kind)).length;
  assert.is(countFits("trees"), 3 * countFits("linear"));
});

test("a grid larger than one batch of candidates is ranked whole, and ties go to the earlier", () => {
  const ridge = Array.from({ length: 40 }, (_, k) => 10 ** (k / 5));
  const small = sliceTable(market, 0, 1000);
  const options = { window: 40, folds: 1, models: ["linear"] };
  const { ranking } = searchSettings(ReturnsModel, small, { members: { linear: { ridge } } }, options);
  const last = { members: { linear: { ridge: ridge[39] } } };
  const [singleResult] = searchSettings(ReturnsModel, small, last, options).ranking;
  assert.is(ranking.length, 40);
  assert.equal(
    ranking.find((entry) => entry.options.members.linear.ridge === ridge[39]),
    singleResult,
  );
  const tied = searchSettings(ReturnsModel, small, [{ seed: [9, 3] }, {}], options).ranking;
  assert.equal(
    tied.map((entry) => entry.options),
    [{ seed: 9 }, { seed: 3 }, {}],
  );
});

const { table } = simulateTrades({ dates: 80, perDate: 40, noise: 0.3 });

for (const [name, options] of Object.entries({
  default: { ...QUICK_ACTIONS, folds: 2 },
  published: {
    preset: "published",
    models: ["trees"],
    trees: 5,
    folds: 2,
    gap: 1,
    after: 0,
    modelsPerKind: 1,
    members: { trees: { l1: 0 } },
  },
})) {
  test(`actions, ${name}: changing the scored dates, or the gap before them, cannot change the ranking`, () => {
    const grid = { threshold: [0.5, 0.52], featureColumns: [["feature_3"], ["feature_0", "feature_1", "feature_2"]] };
    const before = searchSettings(ActionsModel, table, grid, options);
    const last = before.model.evaluation.folds[0].train[1];
    const changed = mapColumns(table, (column, key) =>
      /^(resp|feature)/.test(key) ? column.map((x, row) => (table.date[row] > last ? -x : x)) : column,
    );
    assertRankingUnchanged(before, searchSettings(ActionsModel, changed, grid, options), "profit");
    assert.equal(before.model.features, ["feature_0", "feature_1", "feature_2"]);
    assert.is(
      JSON.stringify(before.model),
      JSON.stringify(ActionsModel.train(table, { ...options, ...before.ranking[0].options })),
    );
  });
}

const flow = simulateStocks(3, { buckets: 64, rows: 12 });
const targets = computeNextTargets(flow);
const order = Array.from({ length: 64 }, (_, k) => (k * 5) % 64);

for (const [name, caseOptions] of Object.entries({
  ordered: { ordered: true },
  shuffled: { targets },
  "given order": { targets, order },
  published: { ordered: true, preset: "published" },
})) {
  test(`volatility, ${name}: changing the scored buckets cannot change the ranking`, () => {
    const options = { ...caseOptions, folds: 2, models: ["trees"], members: { trees: { minLeafRows: 2, l1: 0 } } };
    const grid = { trees: [1, 6] };
    const before = searchSettings(VolatilityModel, flow, grid, options);
    const scored = new Set(before.model.evaluation.predictions.timeId);
    const perturbRows = (part, names) =>
      mapColumns(part, (column, key) =>
        names.test(key)
          ? column.map((x, row) => (scored.has(getBucketIndex(part, row)) ? perturbValue(x, row) : x))
          : column,
      );
    const changed = mapColumns(flow, (part) => perturbRows(part, /price/));
    const outcomes = caseOptions.targets && { targets: perturbRows(targets, /target/) };
    assertRankingUnchanged(
      before,
      searchSettings(VolatilityModel, changed, grid, { ...options, ...outcomes }),
      "rmspe",
    );
    assert.ok(before.ranking[0].score < before.ranking[1].score, "a lower RMSPE wins");
    assert.ok(scored.size <= 32);
  });
}

test("a grid may not vary what is scored", () => {
  const assertNotSearchable = (kind, input, names) =>
    names.forEach((name) =>
      assertThrows(
        () => searchSettings(kind, input, { [name]: [1] }),
        "INVALID_ARGUMENT",
        RegExp(`cannot vary "${name}"`),
      ),
    );
  assertNotSearchable(ReturnsModel, market, [
    "horizon",
    "target",
    "folds",
    "boundaries",
    "preset",
    "betaWindow",
    "logReturns",
    "weights",
    "extraAssets",
  ]);
  assertNotSearchable(ActionsModel, table, ["returnColumns", "weightColumn", "gap", "after", "folds"]);
  assertNotSearchable(VolatilityModel, flow, ["bucket", "targets", "order", "folds"]);
});

test("an invalid grid is rejected with its cause", () => {
  const assertGridFails = (grid, pattern, code = "INVALID_ARGUMENT") =>
    assertThrows(() => searchSettings(ReturnsModel, market, grid, RETURNS), code, pattern);
  const many = Array.from({ length: 101 }, (_, k) => k + 1);
  assertGridFails({ windw: [60] }, /Did you mean "window"/);
  assertGridFails(JSON.parse('{"__proto__": [1]}'), /cannot vary "__proto__"/);
  assertGridFails({ models: ["trees", "linear"] }, /models="trees", taking one item from each list/, "INVALID_OPTION");
  assertGridFails({ members: { trees: { leaves: [] } } }, /no values for members.trees.leaves/);
  assertGridFails({ members: { trees: { leafs: [3] } } }, /Did you mean "leaves"/, "UNKNOWN_OPTION");
  assertGridFails({ trees: many, seed: many }, /more than 10,000 candidates/, "LIMIT_EXCEEDED");
  assertGridFails(
    many.reduce((inner) => ({ members: inner }), {}),
    /more than 8 levels/,
    "LIMIT_EXCEEDED",
  );
  assertGridFails([], /empty list/);
  assertGridFails([5], /object of lists/);
  assertGridFails(
    { window: [1000] },
    /ranks its candidates on the 1,\d+ bars before the first scored span.*are needed/,
    "INSUFFICIENT_DATA",
  );
  assertThrows(
    () => searchSettings(Array, market, {}),
    "INVALID_ARGUMENT",
    /ReturnsModel, ActionsModel or VolatilityModel/,
  );
});

test.run();
