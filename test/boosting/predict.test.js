import { tableFromArrays } from "apache-arrow";
import * as fc from "fast-check";
import { Booster } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { modelCache } from "../../dist/boosting/serving/model-cache.js";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { computeReferenceScores, createRandomForest, createRandomRows } from "../support/forests.js";

const predictEachRow = (booster, rows) =>
  rows.flatMap((row) => (booster.outputs > 1 ? [...booster.predictRow(row)] : booster.predictRow(row)));

function assertMatchesReference(forest, rows) {
  const booster = new Booster(forest);
  const expected = computeReferenceScores(forest, rows);
  assertSameBits(booster.predict(rows), expected, "batch");
  assertSameBits(predictEachRow(booster, rows), expected, "row");
}

test("batches of any size and single rows are bit-identical to the reference traversal", async () => {
  const shape = fc.record({
    features: fc.integer({ min: 1, max: 9 }),
    leaves: fc.constantFrom(1, 2, 3, 8, 31, 32, 33, 255, 256, 257, 600),
    rounds: fc.constantFrom(0, 1, 3, 15, 16, 17),
    outputs: fc.constantFrom(1, 1, 2, 3),
    numericOnly: fc.boolean(),
    chain: fc.boolean(),
  });
  const sizes = fc.constantFrom(0, 1, 3, 7, 8, 9, 31, 33, 100, 255, 256, 257, 515);
  const property = fc.property(fc.nat(), shape, sizes, (seed, options, rows) => {
    const random = new Random(seed);
    assertMatchesReference(createRandomForest(random, options), createRandomRows(random, rows, options.features));
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test("very large trees, very many trees, very many thresholds and very wide rows", () => {
  const random = new Random(2);
  for (const shape of [
    { features: 4, leaves: 70_000, rounds: 1 },
    { features: 3, leaves: 3, rounds: 1100 },
    { features: 1, leaves: 60, rounds: 1200 },
    { features: 3000, leaves: 8, rounds: 20 },
  ]) {
    assertMatchesReference(
      createRandomForest(random, { ...shape, numericOnly: true }),
      createRandomRows(random, 60, shape.features),
    );
  }
});

test("adjacent thresholds are distinguished at any scale", () => {
  const random = new Random(3);
  for (const [centre, step] of [
    [0, 5e-324],
    [1, 2 ** -52],
    [1.76e12, 1],
    [-1e308, 1e292],
    [0, 4e306],
  ]) {
    const drawValue = () => centre + step * (random.nextInteger(80) - 40);
    // A few thresholds are compared one by one, and many are looked up in a table.
    for (const rounds of [3, 20]) {
      const forest = createRandomForest(random, { features: 1, leaves: 8, rounds, numericOnly: true });
      for (const tree of forest.trees) tree.threshold = tree.threshold.map(drawValue);
      assertMatchesReference(
        forest,
        Array.from({ length: 300 }, () => [drawValue()]),
      );
    }
  }
});

test("keyed thresholds route values that are equal, adjacent or far outside their range", () => {
  const random = new Random(8);
  const thresholds = [-Infinity, -3, -0.25, 0, 1, 2, 7.5, Infinity];
  const far = Array.from({ length: 200 }, (_, i) => (-1.6) ** i);
  const values = [NaN, -0, 1e308, -1e308, ...far, ...thresholds.flatMap((t) => [t, t - 1e-9, t + 1e-9])];
  for (const leaves of [2, 3, 5, 30]) {
    const forest = createRandomForest(random, { features: 1, leaves, rounds: 2, numericOnly: true });
    for (const tree of forest.trees) tree.threshold = tree.threshold.map(() => thresholds[random.nextInteger(8)]);
    assertMatchesReference(
      forest,
      values.map((value) => [value]),
    );
  }
});

test("every form of matrix and of row gives the same predictions", () => {
  const random = new Random(4);
  const names = ["a", "__proto__", "c"];
  const forest = { ...createRandomForest(random, { features: 3, leaves: 20 }), names };
  const booster = new Booster(forest);
  for (const count of [5, 300, 4400]) {
    const rows = createRandomRows(random, count, 3).map((row) => row.map(Math.fround));
    const expected = computeReferenceScores(forest, rows);
    const toColumns = (Type) => Object.fromEntries([2, 0, 1].map((j) => [names[j], Type.from(rows, (row) => row[j])]));
    const nulls = rows.map((row) => row.map((value) => (Number.isNaN(value) ? null : value)));
    const float32Rows = rows.map((row) => Float32Array.from(row));
    const records = nulls.map((row) => Object.fromEntries(names.map((name, j) => [name, row[j]])));
    for (const X of [
      nulls,
      float32Rows,
      { data: Float64Array.from(rows.flat()), rows: count, cols: 3 },
      { data: Float32Array.from(rows.flat()), rows: count, cols: 3 },
      { ...toColumns(Array), note: rows.map(() => "unused") },
      toColumns(Float32Array),
    ]) {
      assertSameBits(booster.predict(X), expected);
    }
    for (const list of [nulls, float32Rows, records]) assertSameBits(predictEachRow(booster, list), expected);
  }
});

test("named columns are matched by name", () => {
  const forest = createRandomForest(new Random(5), { features: 1, leaves: 2, rounds: 1, numericOnly: true });
  Object.assign(forest, { features: 2, names: ["momentum", "spread"], base: Float64Array.of(0) });
  const [tree] = forest.trees;
  tree.threshold[0] = 2.5;
  tree.leafValue[~tree.left[0]] = -1;
  tree.leafValue[~tree.right[0]] = 1;
  const booster = new Booster(forest);
  const columns = { spread: Float64Array.of(9, 1), momentum: Float64Array.of(1, 4) };
  assertSameBits(booster.predict(columns), [-1, 1]);
  assertSameBits(booster.predict(tableFromArrays(columns)), [-1, 1]);
  assert.is(booster.predictRow({ spread: 9, momentum: 1 }), -1);
  assertThrows(() => booster.predict({ spread: [9, 1] }), "MISSING_COLUMN", /"momentum"/);
  assertThrows(() => booster.contributions({ spread: [9, 1] }), "MISSING_COLUMN", /"momentum"/);
  assertThrows(() => booster.predictRow({ spread: 9 }), "MISSING_COLUMN", /"momentum"/);
});

test("links match their definitions, and raw omits them", () => {
  const definitions = {
    logistic: (scores) => scores.map((s) => 1 / (1 + Math.exp(-s))),
    softmax: (scores) => scores.map((s) => Math.exp(s) / scores.reduce((sum, t) => sum + Math.exp(t), 0)),
    sorted: (scores) => scores.toSorted((a, b) => a - b),
    exp: (scores) => scores.map(Math.exp),
    softplus: (scores) => scores.map((s) => Math.log1p(Math.exp(s))),
    square: (scores) => scores.map((s) => Math.sign(s) * s * s),
    step: (scores) => scores.map((s) => Number(s > 0)),
    argmax: (scores) => [scores.indexOf(Math.max(...scores))],
  };
  const random = new Random(6);
  const rows = createRandomRows(random, 300, 4);
  for (const [link, applyLink] of Object.entries(definitions)) {
    const forest = createRandomForest(random, { features: 4, leaves: 6, outputs: 3, link });
    const booster = new Booster(forest);
    const predictions = booster.predict(rows);
    assertClose(
      predictions,
      rows.flatMap((row) => applyLink(computeReferenceScores(forest, [row]))),
      { label: link },
    );
    assertSameBits(predictEachRow(booster, rows), predictions);
    assertSameBits(booster.predict(rows, { raw: true }), computeReferenceScores(forest, rows));
    assertSameBits(booster.predictRow(rows[0], { raw: true }), computeReferenceScores(forest, [rows[0]]));
  }
});

test("invalid input is rejected, and the model remains usable", () => {
  const forest = createRandomForest(new Random(7), { features: 2, leaves: 5 });
  const booster = new Booster(forest);
  assertThrows(() => booster.predict([[1, 2, 3]]), "LENGTH_MISMATCH", /takes 2 features, but X has 3/);
  assertThrows(() => booster.predict([[1, "2"]]), "INVALID_VALUE", /must be a number or null, not "2"/);
  assertThrows(() => booster.predict([[1, 2]], { rew: true }), "UNKNOWN_OPTION", /Did you mean "raw"/);
  assertThrows(() => booster.predictRow([1]), "LENGTH_MISMATCH", /takes 2 features, but the row has 1/);
  assertThrows(() => booster.predictRow([1, "2"]), "INVALID_VALUE", /row\[1\] must be a number/);
  assertThrows(() => booster.predictRow({ a: 1, b: 2 }), "INVALID_ARGUMENT", /no names/);
  assertThrows(() => booster.predictRow(3), "INVALID_ARGUMENT", /array of numbers or a record/);
  assertThrows(() => booster.importance("split"), "INVALID_ARGUMENT", /"gain" or "count"/);
  assertMatchesReference(forest, [[1, 2]]);
});

test("the model cache is bounded for forests used once, and grows to hold a reused ensemble", () => {
  const random = new Random(8);
  const forest = createRandomForest(random, { features: 5, leaves: 500, rounds: 40, numericOnly: true });
  const [row] = createRandomRows(random, 1, 5);
  const ensemble = Array.from({ length: 30 }, (_, i) => ({ ...forest, base: Float64Array.of(i) }));
  const collectWorkspaces = () => {
    const workspaces = new Set();
    for (const member of ensemble) {
      assertSameBits([new Booster(member).predictRow(row)], computeReferenceScores(member, [row]));
      workspaces.add(modelCache.workspace);
    }
    return workspaces;
  };
  assert.ok(collectWorkspaces().size > 1);
  assert.ok(modelCache.workspace.capacity < 20 * 2 ** 20);
  collectWorkspaces();
  collectWorkspaces();
  const top = modelCache.workspace.top;
  assert.is(collectWorkspaces().size, 1);
  assert.is(modelCache.workspace.top, top);
});

test.run();
