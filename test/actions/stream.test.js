import { readFileSync } from "node:fs";
import { ActionsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertThrows, assertSameBits } from "../support/assert.js";
import { fuzz, fuzzSavedModel, mutateText } from "../support/fuzz.js";
import { QUICK, getRowIndices, getRow, simulateTrades } from "./support.js";

const { table } = simulateTrades({ horizons: 1, missing: 0.3 });
const options = { ...QUICK, models: ["network", "trees", "linear"] };
const forwardFillModel = ActionsModel.train(table, { ...options, fill: "forward" });
const defaultModel = ActionsModel.train(table, options);
const later = simulateTrades({ dates: 10, missing: 0.5, seed: 2 }).table;
later.feature_0[40] = Infinity;
const rows = getRowIndices(later).map((row) => getRow(later, row));
const readFixture = (kind) => JSON.parse(readFileSync(new URL(`../fixtures/${kind}-v1.json`, import.meta.url), "utf8"));

test("a stream gives the batch's bits, through previews, revisions and restarts", () => {
  for (const model of [forwardFillModel, defaultModel]) {
    const loaded = ActionsModel.fromJSON(JSON.stringify(model));
    let live = loaded.stream();
    const decisions = rows.map((row, i) => {
      const replaced = { ...row, weight: 1, feature_3: 99 };
      live.preview(replaced);
      const previewed = live.preview(row);
      if (i % 3 === 0) live.push(replaced);
      if (i % 7 === 0) live = loaded.stream(JSON.stringify(live));
      const decision = i % 3 === 0 ? live.revise(row) : live.push(row);
      assert.equal(decision, previewed);
      return decision;
    });
    const batch = model.predict(later);
    for (const key of ["probability", "action"])
      assertSameBits(
        decisions.map((each) => each[key]),
        batch[key],
        key,
      );
    assert.ok(batch.probability.every(Number.isFinite));
  }
});

test("missing values are filled from the last row with a weight, or with 0, and a row with no weight is passed", () => {
  const createRow = (feature_3, weight = 1) => ({ feature_0: 2, feature_1: 2, feature_2: 2, feature_3, weight });
  const decideSingleRow = (value) => forwardFillModel.stream().push([2, 2, 2, value]);
  const live = forwardFillModel.stream();
  assert.equal(live.push(createRow(null)), decideSingleRow(0));
  live.push(createRow(1));
  assert.equal([live.push(createRow(2, 0)).action, decideSingleRow(2).action], [0, 1]);
  assert.equal(live.push(createRow(NaN)), decideSingleRow(1));
  assert.not.equal(decideSingleRow(1), decideSingleRow(0));
});

test("an invalid, late or repeated row is rejected, and changes nothing", () => {
  const live = forwardFillModel.stream();
  assertThrows(() => live.revise(rows[0]), "INVALID_STATE", /nothing to revise/);
  for (const row of rows.slice(0, 35)) live.push(row);
  const state = JSON.stringify(live);
  const { feature_2: _lost, ...short } = rows[35];
  for (const [row, code, pattern] of [
    [null, "INVALID_ARGUMENT", /row must be/],
    [[1, 2], "LENGTH_MISMATCH", /takes 4 features/],
    [short, "MISSING_COLUMN", /no "feature_2"/],
    [{ ...rows[35], feature_3: "1" }, "INVALID_VALUE", /row.feature_3 must be a number/],
    [{ ...rows[35], weight: -1 }, "INVALID_VALUE", /weight.* is -1/],
    [{ ...rows[35], weight: null }, "INVALID_VALUE", /weight.* is NaN/],
    [{ ...rows[35], ts_id: NaN }, "INVALID_VALUE", /ts_id.* is NaN/],
    [{ ...rows[35], date: "soon" }, "INVALID_TIME", /"soon" is not a time/],
    [{ ...rows[35], date: 0 }, "LATE_BAR", /date is 0, and 1 has been pushed/],
    [rows[32], "LATE_BAR", /ts_id is 32/],
  ]) {
    for (const method of ["push", "preview", "revise"]) assertThrows(() => live[method](row), code, pattern);
  }
  assertThrows(() => live.push(rows[34]), "DUPLICATE_BAR", /repeated/);
  assert.is(JSON.stringify(live), state);
});

test("predict needs only the features, in any order", () => {
  const { feature_3, feature_2, feature_1, feature_0 } = later;
  assertSameBits(
    defaultModel.predict({ feature_3, feature_2, feature_1, feature_0 }).probability,
    defaultModel.predict(later).probability,
  );
  assertThrows(
    () => defaultModel.predict({ feature_0, feature_1, feature_3 }),
    "MISSING_COLUMN",
    /no column "feature_2"/,
  );
  assert.is(defaultModel.predict({ feature_0: [], feature_1: [], feature_2: [], feature_3: [] }).action.length, 0);
});

test("version 1 of the model and of the stream still open, and decide as they did", () => {
  const live = ActionsModel.fromJSON(readFixture("actions-model")).stream(readFixture("actions-stream"));
  assert.equal(live.push([1, 1, 0.5, null]), { probability: 0.509921461515153, action: 1 });
});

test("a truncated, edited, foreign or newer file is rejected", () => {
  const saved = forwardFillModel.toJSON();
  assertThrows(() => ActionsModel.fromJSON(JSON.stringify(saved).slice(0, -9)), "CORRUPT_DATA", /truncated/);
  assertThrows(() => ActionsModel.fromJSON({ ...saved, threshold: 0.1 }), "CORRUPT_DATA", /checksum/);
  assertThrows(() => ActionsModel.fromJSON({ ...saved, version: 2 }), "UNSUPPORTED_VERSION", /Upgrade/);
  assertThrows(
    () => ActionsModel.fromJSON(forwardFillModel.stream().toJSON()),
    "UNSUPPORTED_FORMAT",
    /of kind "actions stream"/,
  );
  assertThrows(
    () => defaultModel.stream(forwardFillModel.stream().toJSON()),
    "MODEL_MISMATCH",
    /other features or settings/,
  );
});

test("a mutated model or state is rejected, or predicts the same after saving again", () => {
  const saved = readFixture("actions-model");
  const { table } = simulateTrades({ dates: 1, missing: 0.5 });
  const loadModel = (json) => ActionsModel.fromJSON(json);
  const predictRows = (loaded) => [loaded.stream().push(loaded.features.map(() => 1)), loaded.predict(table)];
  fuzzSavedModel([saved], { loadModel, predict: predictRows, count: 300 });
  const model = loadModel(saved);
  const reviseLastRow = (stream) => stream.revise(rows.at(-1));
  fuzzSavedModel([readFixture("actions-stream")], {
    loadModel: (json) => model.stream(json),
    predict: reviseLastRow,
    dataErrorCodes: ["LATE_BAR"],
    count: 300,
  });
  assert.ok(fuzz([JSON.stringify(saved)], mutateText, loadModel, 100).rejected > 0);
});

test.run();
