import { readFileSync } from "node:fs";
import { tableFromArrays } from "apache-arrow";
import { Booster, logLoss } from "quantwasm";
import * as assert from "uvu/assert";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { fuzzSavedModel } from "../support/fuzz.js";
import { test } from "../support/uvu.js";

const SECTORS = ["tech", "banks", "énergie", "__proto__", null];
const SORTED_SECTORS = ["__proto__", "banks", "tech", "énergie"];
const sector = Array.from({ length: 400 }, (_, i) => SECTORS[i % 5]);
const size = sector.map((_, i) => i % 7);
const y = sector.map((_, i) => [3, -1, 2, 0, 7][i % 5] + size[i] / 10);
const rows = sector.map((_, i) => ({ size: size[i], sector: sector[i] }));
const OPTIONS = { trees: 8, learningRate: 0.5, leaves: 6 };

const codes = sector.map((name) => (name ? SORTED_SECTORS.indexOf(name) : NaN));
const coded = Booster.train({ size, sector: codes }, y, { ...OPTIONS, categorical: ["sector"] });
const expected = coded.predict({ size, sector: codes });
const booster = Booster.train({ size, sector }, y, OPTIONS);

test("text gives the model that its codes give, in every layout", async () => {
  const emptyText = { size, sector: sector.map((name) => name ?? "") };
  for (const X of [{ size, sector }, emptyText, rows, rows.map(Object.values), tableFromArrays({ size, sector })]) {
    assertSameBits(Booster.train(X, y, OPTIONS).predict(X), expected);
    assertSameBits(booster.predict(X), expected);
  }
  assertSameBits(
    rows.map((row) => booster.predictRow(row)),
    expected,
  );
  assertSameBits(
    rows.map((row) => booster.predictRow(Object.values(row))),
    expected,
  );
  assertSameBits((await Booster.trainAsync(tableFromArrays({ size, sector }), y, OPTIONS)).predict(rows), expected);
  assert.equal(booster.categories, { sector: SORTED_SECTORS });
});

test("an unseen category is an unlisted one, in prediction and in validation", () => {
  const X = { size: [1, 2], sector: ["mining", "tech"] };
  assertSameBits(booster.predict(X), coded.predict({ ...X, sector: [99, 2] }));
  const { history } = Booster.train(rows, y, { ...OPTIONS, validation: { X, y: [0, 0] } });
  assertClose(history.values[0].at(-1), Math.hypot(...booster.predict(X)) / Math.SQRT2);
});

test("categories are saved, and continued training keeps their codes", () => {
  const saved = readFileSync(new URL("../fixtures/booster-v2.json", import.meta.url), "utf8");
  for (const text of [JSON.stringify(booster), saved]) assertClose(Booster.fromJSON(text).predict(rows), expected);
  const later = rows.map((row) => ({ ...row, sector: row.sector === "banks" ? "autos" : row.sector }));
  const continued = Booster.train(later, y, { from: booster, trees: 0 });
  assert.equal(continued.categories.sector, [...SORTED_SECTORS, "autos"]);
  assertSameBits(continued.predict(rows), expected);
  assert.equal(booster.categories.sector, SORTED_SECTORS);
  assert.ok(booster.toLightGBM().endsWith(`pandas_categorical:${JSON.stringify([SORTED_SECTORS])}\n`));
});

test("a corrupt model with text categories is rejected or works", () => {
  fuzzSavedModel([Booster.train(rows, y, { trees: 1, leaves: 2 }).toJSON()], {
    loadModel: (saved) => Booster.fromJSON(saved),
    predict: (model) => model.predict([Array(model.features).fill(null)]),
    count: 300,
  });
});

test("ambiguous values are errors", () => {
  assertThrows(() => booster.predictRow({ size: 1, sector: 2 }), "INVALID_VALUE", /"sector" has text categories/);
  assertThrows(() => booster.predictRow({ size: 1 }), "MISSING_COLUMN", /"sector"/);
  assertThrows(() => booster.predict({ size, sector: codes }), "INVALID_VALUE", /text or null, not 2/);
  assertThrows(() => booster.predict({ data: [1, 2], rows: 1, cols: 2 }), "INVALID_ARGUMENT", /text categories/);
  assertThrows(() => coded.predict(rows), "INVALID_VALUE", /must be a number/);
  assertThrows(() => Booster.train({ sector: sector.with(9, 4) }, y), "INVALID_VALUE", /not 4/);
  for (const text of [size.map(String), size.map((day) => (day ? `2024-01-0${day}` : "N/A"))]) {
    assertThrows(() => Booster.train({ text }, y), "INVALID_VALUE", /"text" of X has numbers or dates as text/);
    assert.is(Booster.train({ text }, y, { trees: 1, categorical: ["text"] }).categories.text.length, 7);
  }
});

test("importance and contributions by name are those by position", () => {
  const [sizeGain, sectorGain] = booster.importance();
  assert.equal(Object.entries(booster.getImportanceByName()), [
    ["sector", sectorGain],
    ["size", sizeGain],
  ]);
  assert.is(booster.getImportanceByName("count").size, booster.importance("count")[0]);
  assert.equal(Object.keys(Booster.train(rows.map(Object.values), y, OPTIONS).getImportanceByName()), ["0", "1"]);

  const classifier = Booster.train(
    rows,
    y.map((_, i) => (i % 5) % 3),
    { objective: "multiclass", trees: 3 },
  );
  for (const model of [booster, classifier]) {
    const { features, base } = model.getContributionsByName(rows);
    assertSameBits(
      features.sector,
      model.contributions(rows).filter((_, i) => i % 3 === 1),
    );
    const sums = base.map((value, i) => value + features.size[i] + features.sector[i]);
    assertClose(sums, model.predict(rows, { raw: true }), { absolute: 1e-12 });
  }
});

test("logLoss scores a multiclass model as its validation metric does", () => {
  const labels = size.map((value) => value % 3);
  const model = Booster.train(rows, labels, { objective: "multiclass", trees: 3, validation: { X: rows, y: labels } });
  assertClose(logLoss(model.predict(rows), labels), model.history.values[0].at(-1));
});

test.run();
