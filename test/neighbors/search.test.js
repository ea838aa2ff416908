import * as fc from "fast-check";
import { nearestNeighbors } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";

const sumTerms = (a, computeTerm) => a.reduce((sum, x, j) => sum + computeTerm(x, j), 0);
const DISTANCES = {
  euclidean: (a, b) => Math.sqrt(sumTerms(a, (x, j) => (x - b[j]) ** 2)),
  manhattan: (a, b) => sumTerms(a, (x, j) => Math.abs(x - b[j])),
  canberra: (a, b) => sumTerms(a, (x, j) => Math.abs(x - b[j]) / (Math.abs(x) + Math.abs(b[j])) || 0),
};

const createMatrix = (rows, cols, drawValue) =>
  Array.from({ length: rows }, () => Array.from({ length: cols }, drawValue));

function searchByBruteForce(points, { k, metric, queries, earlier }) {
  const neighbors = (queries ?? points).flatMap((query, q) => {
    const candidates = points
      .map((point, index) => ({ index, distance: DISTANCES[metric](query, point) }))
      .filter(({ index }) => queries || (earlier ? index < q : index !== q))
      .sort((a, b) => a.distance - b.distance);
    return Array.from({ length: k }, (_, i) => candidates[i] ?? { index: -1, distance: Infinity });
  });
  return { indices: neighbors.map(({ index }) => index), distances: neighbors.map(({ distance }) => distance) };
}

test("agrees with a brute-force search around the tile and block widths, ties included", async () => {
  const shape = fc.record({
    rows: fc.integer({ min: 1, max: 70 }),
    cols: fc.integer({ min: 1, max: 13 }),
    k: fc.integer({ min: 1, max: 20 }),
    metric: fc.constantFrom(...Object.keys(DISTANCES)),
    mode: fc.constantFrom("others", "earlier", "queries"),
    coarse: fc.boolean(),
    seed: fc.nat(),
  });
  const checkAgainstReference = ({ rows, cols, k, metric, mode, coarse: hasTies, seed }) => {
    const random = new Random(seed);
    const drawValue = () => (hasTies ? random.nextInteger(3) - 1 : random.nextNormal());
    const points = createMatrix(rows, cols, drawValue);
    const queries = mode === "queries" ? createMatrix(random.nextInteger(40), cols, drawValue) : undefined;
    const options = { k, metric, queries, earlier: mode === "earlier" };
    const actual = nearestNeighbors(points, options);
    const expected = searchByBruteForce(points, options);
    assertClose(actual.distances, expected.distances);
    // Every Canberra term of opposite signs is 1, so rounding error decides the order of many ties.
    if (metric !== "canberra") assertSameBits(actual.indices, expected.indices);
  };
  await fc.assert(fc.property(shape, checkAgainstReference), { seed: 1, numRuns: 300 });
});

test("Canberra counts 0/0 as 0, at any scale", () => {
  for (const scale of [1e-40, 1, 1e50]) {
    const points = [
      [0, 1, 0],
      [0, 3, 0],
      [2, 1, 0],
    ].map((row) => row.map((value) => value * scale));
    const { indices, distances } = nearestNeighbors(points, { k: 2, metric: "canberra" });
    assert.equal([...indices], [1, 2, 0, 2, 0, 1]);
    assertClose(distances, [0.5, 1, 0.5, 1.5, 1, 1.5]);
  }
});

test("Mahalanobis is in standard deviations, and is invariant to affine transforms of the columns", () => {
  assertClose(nearestNeighbors([[0], [2], [4]], { k: 1, metric: "mahalanobis" }).distances, [1, 1, 1], {
    tolerance: 1e-6,
  });
  const random = new Random(2);
  const points = createMatrix(60, 3, () => random.nextNormal());
  const mixed = points.map(([a, b, c]) => [1e6 * (a + b) + 1.7e12, 1e-6 * (b - c), 2 * a + c, 7]);
  const [original, transformed] = [points, mixed].map((rows) =>
    nearestNeighbors(rows, { k: 5, metric: "mahalanobis", queries: rows.slice(0, 20) }),
  );
  assertSameBits(transformed.indices, original.indices);
  assertClose(transformed.distances, original.distances, { tolerance: 1e-4 });
});

test("named queries are matched by name", () => {
  const { indices } = nearestNeighbors({ a: [0, 10], b: [10, 0] }, { k: 1, queries: { b: [1], a: [9] } });
  assert.equal([...indices], [1]);
});

test("invalid input gives an error that names the cause, and later calls work", () => {
  assertThrows(() => nearestNeighbors([[1], [NaN]], { k: 1 }), "INVALID_VALUE", /Row 1, column 0 of points is NaN/);
  assertThrows(() => nearestNeighbors([[1]], { k: 1, queries: [[1, 2]] }), "LENGTH_MISMATCH", /queries has 2 columns/);
  assertThrows(() => nearestNeighbors([[1]], { k: 0 }), "INVALID_OPTION", /k must be an integer/);
  assertThrows(() => nearestNeighbors([[1]], { k: 1e9 }), "OUT_OF_MEMORY", /MiB of WebAssembly memory/);
  assertThrows(() => nearestNeighbors([], { k: 1 }), "INSUFFICIENT_DATA", /at least one row/);
  assertThrows(
    () => nearestNeighbors([[1]], { k: 1, metric: "mahalanobis", earlier: true }),
    "INVALID_OPTION",
    /later rows/,
  );
  assert.equal([...nearestNeighbors([[1], [2]], { k: 1 }).indices], [1, 0]);
});

test.run();
