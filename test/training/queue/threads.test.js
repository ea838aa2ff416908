import { test } from "../../support/uvu.js";
import * as assert from "uvu/assert";
import { ActionsModel, ReturnsModel, searchSettings } from "quantwasm";
import { searchOnThreads } from "quantwasm/queue";
import { QUICK as QUICK_ACTIONS, simulateTrades } from "../../actions/support.js";
import { market, QUICK_OPTIONS } from "../../returns/support.js";
import { assertRejects } from "../../support/assert.js";

test("a search on threads gives the ranking and the model of a sequential one", async () => {
  const grid = { members: { trees: { leaves: [3, 7] } } };
  for (const { kind, input, options } of [
    { kind: ReturnsModel, input: market, options: { ...QUICK_OPTIONS.default, members: { network: { epochs: 1 } } } },
    { kind: ActionsModel, input: simulateTrades({ dates: 60 }).table, options: QUICK_ACTIONS },
  ]) {
    const stages = [];
    const onProgress = ({ stage }) => stages.push(stage);
    const { model, ranking } = await searchOnThreads(kind, input, grid, { ...options, threads: 2, onProgress });
    const expected = searchSettings(kind, input, grid, options);
    assert.equal(ranking, expected.ranking);
    assert.is(JSON.stringify(model), JSON.stringify(expected.model));
    assert.match(stages[0], /^1 of \d+ fits done/);
  }
});

test("a fit that fails on a thread fails the search with its cause", async () => {
  const grid = { members: { trees: { leaves: [3, 7], objective: "logistic" } } };
  await assertRejects(
    searchOnThreads(ReturnsModel, market, grid, { ...QUICK_OPTIONS.published, threads: 2 }),
    "INVALID_VALUE",
    /0 (to|and|or) 1/,
  );
});

test.run();
