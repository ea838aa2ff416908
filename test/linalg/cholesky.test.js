// Problems that are large enough for `lstsq` to try Cholesky QR. `LeastSquares` always uses Householder QR.
import * as fc from "fast-check";
import { LeastSquares, lstsq } from "quantwasm";
import * as assert from "uvu/assert";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";
import { computeDot, createRandomProblem, transposeMatrix } from "./support.js";

const ROWS = 1500;
const fitByHouseholder = (X, y, { weights, ...options }) => new LeastSquares(options).add(X, y, weights).solveAll();

function flattenFit({ coefficients, intercept, standardErrors, interceptError, residualStd, r2, rank, rows }) {
  return [...coefficients, intercept, ...standardErrors, interceptError, residualStd, r2, rank, rows];
}

function assertMatchesHouseholder(X, y, options, tolerance = 1e-12) {
  const actual = [lstsq(X, y, options)].flat().flatMap(flattenFit);
  assertClose(actual, fitByHouseholder(X, y, options).flatMap(flattenFit), { tolerance, absolute: 1e-14 });
}

test("fits match Householder QR at sizes around every tile, group and block", async () => {
  const shapes = fc.tuple(
    fc.constantFrom(1024, 1025, 1281, 1535),
    fc.constantFrom(1, 2, 3, 4, 5, 6, 7, 47, 48, 49, 100),
    fc.constantFrom(1, 2, 3, 8),
  );
  const flags = fc.tuple(fc.boolean(), fc.boolean(), fc.constantFrom(0, 0, 30));
  const property = fc.property(shapes, flags, fc.nat(), ([rows, cols, targets], [intercept, weighted, ridge], seed) => {
    const { X, y, weights } = createRandomProblem(rows, cols, seed);
    const Y = createRandomProblem(rows, targets, seed + 1).X.map((row, i) => row.with(targets - 1, y[i]));
    assertMatchesHouseholder(X, Y, { intercept, ridge, weights: weighted ? weights.with(seed % rows, 0) : undefined });
  });
  await fc.assert(property, { seed: 4, numRuns: 60 });
});

test("small residuals keep their precision", () => {
  const { X, y: noise } = createRandomProblem(ROWS, 4);
  const y = X.map((row, i) => computeDot(row, [1, 2, 3, 4]) + 1e-9 * noise.at(-i));
  const [expected] = fitByHouseholder(X, y, { intercept: true });
  assertClose(lstsq(X, y, { intercept: true }).residualStd, expected.residualStd, { tolerance: 1e-6 });
});

test("a large offset, and leading rows of zero weight, cause no loss of precision", () => {
  const { X, y, weights } = createRandomProblem(ROWS, 3);
  const shifted = X.map(([a, b, c]) => [a + 1.76e12, b - 1e6, c]);
  for (const zeroCount of [0, 255, 300])
    assertMatchesHouseholder(shifted, y, { intercept: true, weights: weights.fill(0, 0, zeroCount) }, 1e-11);
});

test("ill-conditioned, dependent and extreme columns give the bits of Householder QR", () => {
  const { X, y } = createRandomProblem(ROWS, 3);
  for (const transformRow of [
    ([a, b, c]) => [a, b, a + 0.05 * c],
    ([a, b]) => [a, b, a - b],
    ([a, b]) => [a, b, 0.1],
    ([a, b, c]) => [a, 1e-170 * b, c],
    ([a, b, c]) => [a, 1e170 * b, c],
    // Only the rows after the sample are collinear.
    ([a, b, c], i) => (i < 256 ? [a, b, c] : [10 * a, b, 10 * a]),
  ]) {
    const rows = X.map(transformRow);
    const [expected] = fitByHouseholder(rows, y, { intercept: true });
    assertSameBits(flattenFit(lstsq(rows, y, { intercept: true })), flattenFit(expected));
  }
  assert.is(lstsq(X, y, { tolerance: 0.9999 }).rank, fitByHouseholder(X, y, { tolerance: 0.9999 })[0].rank);
});

test("every layout gives the same bits", () => {
  const { X, y } = createRandomProblem(ROWS + 1, 5);
  const expected = flattenFit(lstsq(X, y, { intercept: true }));
  for (const input of [{ data: X.flat(), rows: X.length, cols: 5 }, { ...transposeMatrix(X) }])
    assertSameBits(flattenFit(lstsq(input, y, { intercept: true })), expected);
});

test("invalid rows are rejected as in a small problem", () => {
  const { X, y } = createRandomProblem(ROWS, 2);
  assertThrows(() => lstsq(X.with(1400, [1, NaN]), y), "INVALID_VALUE", "X has NaN in row 1400, column 1.");
  assertThrows(() => lstsq(X, y.with(3, Infinity)), "INVALID_VALUE", "y has Infinity in row 3.");
  assertThrows(() => lstsq(X, y, { weights: y.map(() => 0) }), "INSUFFICIENT_DATA", "positive weight");
});

test.run();
