import { readFileSync } from "node:fs";
import { LinearFit, lstsq } from "quantwasm";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";
import { computeDot, createRandomProblem, solveSystem, transposeMatrix } from "./support.js";

const HAC = { intercept: true, covariance: "hac", lags: 7 };
const listErrors = (fit) => [fit.interceptError, ...fit.standardErrors];

/** The textbook sandwich with an intercept, as a double sum over rows. */
function computeReferenceErrors(X, y, { covariance, lags = 0, weights }) {
  const rows = X.map((row) => [1, ...row]);
  const columns = transposeMatrix(rows);
  const applyWeights = (column) => column.map((value, i) => value * weights[i]);
  const gram = columns.map((a) => columns.map((b) => computeDot(applyWeights(a), b)));
  const coefficients = solveSystem(
    gram,
    columns.map((column) => computeDot(applyWeights(column), y)),
  );
  const influences = rows.map((row, i) => {
    const solved = solveSystem(gram, row);
    const divisor = (1 - weights[i] * computeDot(row, solved)) ** ({ hc2: 0.5, hc3: 1 }[covariance] ?? 0);
    return solved.map((value) => (value * weights[i] * (y[i] - computeDot(row, coefficients))) / divisor);
  });
  const rowCount = weights.filter(Boolean).length;
  return transposeMatrix(influences).map((column) => {
    let variance = 0;
    column.forEach((a, s) =>
      column.forEach((b, t) => (variance += Math.max(0, 1 - Math.abs(s - t) / (lags + 1)) * a * b)),
    );
    return Math.sqrt(covariance === "hc1" ? (variance * rowCount) / (rowCount - columns.length) : variance);
  });
}

test("robust errors equal the textbook sandwich, across blocks and with weights of 0", () => {
  for (const [rowCount, columnCount] of [
    [12, 1],
    [128, 2],
    [301, 5],
  ]) {
    const { X, y, weights } = createRandomProblem(rowCount, columnCount, rowCount);
    weights[0] = weights[5] = 0;
    const estimators = [
      ...["hc0", "hc1", "hc2", "hc3"].map((covariance) => ({ covariance })),
      ...[0, 3, rowCount - 1].map((lags) => ({ covariance: "hac", lags })),
    ];
    for (const estimator of estimators) {
      const options = { ...estimator, intercept: true, weights };
      const label = `${rowCount} rows, ${JSON.stringify(estimator)}`;
      assertClose(listErrors(lstsq(X, y, options)), computeReferenceErrors(X, y, options), { tolerance: 1e-10, label });
    }
  }
});

test("on simulated noise with overlapping labels, only Newey-West errors reject near the nominal 5%", () => {
  const random = new Random(3);
  const drawMovingSums = () => {
    const steps = Array.from({ length: 1515 }, () => random.nextNormal());
    return steps.slice(15).map((_, t) => steps.slice(t, t + 15).reduce((a, b) => a + b));
  };
  const rejections = { classical: 0, hac: 0 };
  for (let trial = 0; trial < 200; trial++) {
    const X = { momentum: drawMovingSums() };
    const y = drawMovingSums();
    rejections.classical += lstsq(X, y, { intercept: true }).pValues[0] < 0.05;
    rejections.hac += lstsq(X, y, { ...HAC, lags: 30 }).pValues[0] < 0.05;
  }
  assert.ok(rejections.classical > 80 && rejections.hac > 2 && rejections.hac < 25, JSON.stringify(rejections));
});

test("robust errors do not depend on the layout, the other targets, or a column's offset and scale", () => {
  const { X, y } = createRandomProblem(300, 2);
  const fit = lstsq(X, y, HAC);
  assertSameBits(fit.coefficients, lstsq(X, y, { intercept: true }).coefficients);
  const [a, b] = transposeMatrix(X);
  const [, second] = lstsq({ a, b }, { other: y.toReversed(), y }, HAC);
  assertClose(listErrors(second), listErrors(fit));
  assertClose(lstsq({ a: a.map((value) => value + 1e8), b }, y, HAC).tValues, fit.tValues, { tolerance: 1e-6 });
  assertClose(lstsq({ a: a.map((value) => value * 1e-170), b }, y, HAC).tValues, fit.tValues, { tolerance: 1e-10 });
});

test("classical p values equal the closed forms for 1 and 2 degrees of freedom", () => {
  const X = [[1], [2], [4]];
  const y = [1, 3, 4];
  const cauchy = lstsq(X, y, { intercept: true });
  assertClose(cauchy.pValues[0], 1 - (2 / Math.PI) * Math.atan(cauchy.tValues[0]));
  assertClose(cauchy.computeResiduals(X, y), [-3 / 7, 9 / 14, -3 / 14]);
  const { tValues, pValues, interceptPValue } = lstsq(X, y);
  assertClose(pValues[0], 1 - tValues[0] / Math.sqrt(2 + tValues[0] ** 2));
  assertClose(interceptPValue, NaN);
});

test("errors and p values are NaN below full rank", () => {
  const { X, y } = createRandomProblem(30, 1);
  const fit = lstsq(
    X.map(([x]) => [x, 2 * x]),
    y,
    HAC,
  );
  assertClose([...listErrors(fit), ...fit.pValues], Array(5).fill(NaN));
});

test("HC2 and HC3 are NaN if a row has a leverage of 1", () => {
  const { X, y } = createRandomProblem(30, 1);
  const rows = X.map(([x], row) => [x, Number(row === 4)]);
  for (const covariance of ["hc2", "hc3"]) assertClose(lstsq(rows, y, { covariance }).standardErrors, [NaN, NaN]);
});

test("robust errors are near the classical ones for a large sample of independent errors", () => {
  const { X, y } = createRandomProblem(20_000, 20);
  assertClose(listErrors(lstsq(X, y, HAC)), listErrors(lstsq(X, y, { intercept: true })), { tolerance: 0.06 });
});

test("a saved fit keeps its estimator, and version 1 is classical", () => {
  const { X, y } = createRandomProblem(20, 2);
  const fit = lstsq(X, y, HAC);
  const readFixture = (version) =>
    readFileSync(new URL(`../fixtures/linear-fit-v${version}.json`, import.meta.url), "utf8");
  assertSameBits(LinearFit.fromJSON(JSON.stringify(fit)).pValues, fit.pValues);
  assertClose(LinearFit.fromJSON(readFixture(2)).pValues, fit.pValues, { tolerance: 1e-9 });
  assert.is(LinearFit.fromJSON(readFixture(1)).covariance, "classical");
});

test("conflicting options are errors", () => {
  const { X, y } = createRandomProblem(10, 1);
  assertThrows(() => lstsq(X, y, { covariance: "hac" }), "MISSING_OPTION", /needs lags/);
  assertThrows(() => lstsq(X, y, { covariance: "hc1", lags: 2 }), "INVALID_OPTION", /lags has no effect/);
  assertThrows(() => lstsq(X, y, { covariance: "hac", lags: 10 }), "INVALID_OPTION", /below the 10 rows/);
  assertThrows(() => lstsq(X, y, { covariance: "hc1", ridge: 1 }), "INVALID_OPTION", /ridge/);
  assertThrows(() => lstsq(X, y).computeResiduals(X, [1]), "LENGTH_MISMATCH");
});

test.run();
