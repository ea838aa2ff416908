import * as fc from "fast-check";
import { Booster } from "quantwasm";
import { test } from "../support/uvu.js";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { isRoutedLeft, createRandomForest, createRandomRows } from "../support/forests.js";

const getCover = (tree, node) =>
  node < 0 ? tree.leafCover[~node] : getCover(tree, tree.left[node]) + getCover(tree, tree.right[node]);

/** The tree's expected value, conditional on the features in the bit set `known`. */
function computeExpectation(tree, row, known, node = tree.feature.length ? 0 : ~0) {
  if (node < 0) return tree.leafValue[~node];
  const feature = tree.feature[node];
  const left = tree.left[node];
  const right = tree.right[node];
  if ((known >> feature) & 1)
    return computeExpectation(tree, row, known, isRoutedLeft(tree, node, row[feature]) ? left : right);
  const leftFraction = getCover(tree, node) ? getCover(tree, left) / getCover(tree, node) : 0.5;
  return (
    leftFraction * computeExpectation(tree, row, known, left) +
    (1 - leftFraction) * computeExpectation(tree, row, known, right)
  );
}

const computeFactorial = (n) => (n ? n * computeFactorial(n - 1) : 1);

/** Computes Shapley values from their definition, by enumerating every subset of the features. */
function computeShapleyValues({ features, base, trees }, row, output) {
  const outputTrees = trees.filter((_, t) => t % base.length === output);
  const coalitionValues = Array.from({ length: 2 ** features }, (_, known) =>
    outputTrees.reduce((sum, tree) => sum + computeExpectation(tree, row, known), base[output]),
  );
  const values = Array.from({ length: features }, (_, j) =>
    coalitionValues.reduce((sum, without, known) => {
      if ((known >> j) & 1) return sum;
      const size = known.toString(2).replaceAll("0", "").length;
      const weight = (computeFactorial(size) * computeFactorial(features - size - 1)) / computeFactorial(features);
      return sum + weight * (coalitionValues[known | (1 << j)] - without);
    }, 0),
  );
  return [...values, coalitionValues[0]];
}

test("contributions are the Shapley values, also where leaves have no cover", async () => {
  const shape = fc.record({
    features: fc.integer({ min: 1, max: 7 }),
    leaves: fc.integer({ min: 1, max: 20 }),
    outputs: fc.constantFrom(1, 2),
    chain: fc.boolean(),
  });
  const property = fc.property(fc.nat(), shape, fc.boolean(), (seed, options, hasEmptyLeaves) => {
    const random = new Random(seed);
    const forest = createRandomForest(random, options);
    if (hasEmptyLeaves)
      for (const tree of forest.trees) tree.leafCover = tree.leafCover.map((cover) => cover * random.nextInteger(2));
    const rows = createRandomRows(random, 3, options.features);
    const expected = rows.flatMap((row) =>
      [...forest.base].flatMap((_, output) => computeShapleyValues(forest, row, output)),
    );
    assertClose(new Booster(forest).contributions(rows), expected, { absolute: 1e-12 });
  });
  await fc.assert(property, { seed: 1, numRuns: 80 });
});

test("contributions sum to the raw prediction on deep trees and wide rows", () => {
  const random = new Random(2);
  for (const [features, leaves, chain] of [
    [30, 2000, false],
    [40, 90, true],
    [256, 1500, true],
    [100_000, 9, false],
  ]) {
    const booster = new Booster(createRandomForest(random, { features, leaves, chain, rounds: 2, link: "logistic" }));
    const rows = createRandomRows(random, 12, features);
    const values = booster.contributions(rows);
    const sums = rows.map((_, i) =>
      values.subarray(i * (features + 1), (i + 1) * (features + 1)).reduce((a, b) => a + b),
    );
    assertClose(sums, booster.predict(rows, { raw: true }), { absolute: 1e-10 });
  }
});

test("a path with too many features is rejected", () => {
  const random = new Random(3);
  const booster = new Booster(createRandomForest(random, { features: 5000, leaves: 400, chain: true }));
  assertThrows(
    () => booster.contributions(createRandomRows(random, 1, 5000)),
    "LIMIT_EXCEEDED",
    /256 features on a path/,
  );
});

test("importance sums gains and counts by feature", () => {
  const forest = createRandomForest(new Random(4), { features: 3, leaves: 3, rounds: 2 });
  Object.assign(forest.trees[0], { feature: Int32Array.of(0, 2), gain: Float64Array.of(5, 1) });
  Object.assign(forest.trees[1], { feature: Int32Array.of(2, 2), gain: Float64Array.of(0.5, 2) });
  assertSameBits(new Booster(forest).importance(), [5, 0, 3.5]);
  assertSameBits(new Booster(forest).importance("count"), [1, 0, 3]);
});

test.run();
