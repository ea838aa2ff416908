import { tableFromArrays } from "apache-arrow";
import * as fc from "fast-check";
import { LeastSquares, lstsq } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { computeDot, computeReferenceFit, createRandomProblem, solveSystem, transposeMatrix } from "./support.js";

const assertRelativelyClose = (actual, expected, label) => assertClose(actual, expected, { tolerance: 1e-9, label });
const assertNear = (actual, expected, label) =>
  assertClose(actual, expected, { tolerance: 1e-8, absolute: 1e-8, label });
const checkProperty = (property, numRuns = 100) => fc.assert(property, { seed: 4, numRuns });
const fitIncrementally = (X, y, { weights, ...options } = {}) => new LeastSquares(options).add(X, y, weights).solve();

for (const [name, fitRegression] of Object.entries({ lstsq, LeastSquares: fitIncrementally })) {
  test(`${name}: collinear columns get equal slopes and a reduced rank`, () => {
    const X = [1, 2, 4, 7, 11].map((x) => [x, x + 5]);
    const fit = fitRegression(X, [3, 4, 9, 15, 24], { intercept: true });
    assert.is(fit.rank, 1);
    assertRelativelyClose(fit.predict(X), [27 / 11, 101 / 22, 195 / 22, 168 / 11, 262 / 11]);
    assertRelativelyClose([...fit.coefficients, fit.intercept], [47 / 44, 47 / 44, -221 / 44]);
    assertSameBits(fit.standardErrors, [NaN, NaN]);
  });

  test(`${name}: a timestamp-sized offset does not affect the slope`, () => {
    const time = [0, 1000, 2000, 3000, 4000].map((ms) => 1760000000000 + ms);
    const fit = fitRegression({ time }, [250, 250.5, 250.25, 251, 251.5], { intercept: true });
    assert.is(fit.rank, 1);
    assertRelativelyClose([fit.coefficients[0], fit.intercept], [7 / 20000, -615999750.05]);
    assertClose(fit.predictRow([1760000005000]), 251.7, { absolute: 1e-6 });
  });

  test(`${name}: more columns than rows gives the minimum-norm exact solution`, () => {
    const X = [
      [1, 2, 0, 1],
      [0, 1, 3, 2],
    ];
    assertRelativelyClose(fitRegression(X, [4, 7]).coefficients, [7 / 17, 41 / 34, 39 / 34, 20 / 17]);
    const fit = fitRegression(X, [4, 7], { intercept: true });
    assertRelativelyClose([...fit.coefficients, fit.intercept], [-1 / 4, -1 / 4, 3 / 4, 1 / 4, 9 / 2]);
    assertRelativelyClose(fit.predict(X), [4, 7]);
    assert.is(fit.rank, 1);
  });

  test(`${name}: weights drop and repeat rows`, () => {
    const fit = fitRegression({ x: [1, 2, 3, 4, 5] }, [2, 3, 1e9, 7, 8], { intercept: true, weights: [1, 3, 0, 2, 1] });
    assertRelativelyClose([fit.coefficients[0], fit.intercept], [76 / 45, -1 / 9]);
    assert.is(fit.rows, 4);
  });

  test(`${name}: agrees with the normal equations at sizes around every lane, panel and block`, async () => {
    const sizes = fc.tuple(fc.constantFrom(1, 2, 3, 5, 8, 31, 255, 256, 257, 514), fc.integer({ min: 1, max: 19 }));
    const flags = fc.tuple(fc.boolean(), fc.boolean(), fc.constantFrom(0, 0, 0.01, 30));
    await checkProperty(
      fc.property(sizes, flags, fc.nat(), ([rows, cols], [intercept, weighted, ridge], seed) => {
        const { X, y, weights } = createRandomProblem(rows, cols, seed);
        const options = { intercept, ridge, weights: weighted ? weights : undefined };
        const fit = fitRegression(X, y, options);
        const reference = computeReferenceFit(X, y, options);
        assertNear([...fit.coefficients, fit.intercept], [...reference.coefficients, reference.intercept]);
        if (rows > 1) assertNear(fit.r2, reference.r2, "r2");
        assert.is(fit.rank, ridge ? cols : Math.min(cols, rows - intercept));
      }),
      250,
    );
  });

  test(`${name}: rank and fitted values do not depend on units`, async () => {
    const exponents = fc.array(fc.integer({ min: -12, max: 12 }), { minLength: 7, maxLength: 7 });
    await checkProperty(
      fc.property(exponents, fc.boolean(), fc.constantFrom(6, 40, 600), fc.nat(), (powers, intercept, rows, seed) => {
        const { X, y } = createRandomProblem(rows, 4, seed);
        const scaled = X.map((row) => [...row, row[0], -row[0], row[2]].map((value, j) => value * 10 ** powers[j]));
        const fit = fitRegression(scaled, y, { intercept });
        assert.is(fit.rank, 4);
        assertNear(fit.predict(scaled), lstsq(X, y, { intercept }).predict(X));
        // The minimum-norm solution divides a slope among scaled copies in proportion to their scales.
        const perUnit = [0, 4, 5].map((j) => fit.coefficients[j] / 10 ** powers[j]);
        assertRelativelyClose(perUnit, [perUnit[0], perUnit[0], -perUnit[0]]);
      }),
    );
  });

  test(`${name}: values whose squares overflow or underflow are fitted like any others`, () => {
    const { X, y } = createRandomProblem(300, 6);
    const units = [1e-200, 1e200, 1, 1e-170, 1e160, 1e-30];
    const fit = fitRegression(
      X.map((row) => row.map((value, j) => value * units[j])),
      y,
      { intercept: true },
    );
    const reference = lstsq(X, y, { intercept: true });
    assertRelativelyClose(
      fit.coefficients.map((value, j) => value * units[j]),
      reference.coefficients,
    );
    assertRelativelyClose(
      fit.standardErrors.map((value, j) => value * units[j]),
      reference.standardErrors,
    );
    for (const unit of [1e-200, 1e200])
      assertRelativelyClose(
        fitRegression(
          X,
          y.map((value) => value * unit),
          { intercept: true },
        ).r2,
        reference.r2,
      );
  });

  test(`${name}: a value that is not finite is rejected with its row and column`, async () => {
    const cell = fc.tuple(fc.constantFrom(3, 9, 600), fc.nat(), fc.nat(6), fc.constantFrom(NaN, Infinity, -Infinity));
    await checkProperty(
      fc.property(cell, fc.boolean(), fc.constantFrom(0, 1), ([rows, index, j, value], intercept, weight) => {
        const { X, y, weights } = createRandomProblem(rows, 6);
        const i = index % rows;
        weights[i] = weight;
        if (j < 6) X[i][j] = value;
        else y[i] = value;
        const message = j < 6 ? `X has ${value} in row ${i}, column ${j}.` : `y has ${value} in row ${i}.`;
        assertThrows(() => fitRegression(X, y, { intercept, weights }), "INVALID_VALUE", message);
      }),
    );
    assertThrows(() => fitRegression({ a: [1, 2], b: [3, null] }, [1, 2]), "INVALID_VALUE", 'row 1, column "b"');
  });
}

test("dependence is detected despite rounding at large offsets, and among dummy variables", async () => {
  await checkProperty(
    fc.property(fc.constantFrom(10, 3000), fc.constantFrom(0, 1e5, 1e9), fc.nat(), (rows, offset, seed) => {
      const { X, y, weights } = createRandomProblem(rows, 2, seed);
      const dependent = X.map(([a, b], i) => [a + offset, b, 1.1 * (a + offset) - 0.3 * b, 0.1, i === 0, i > 0]);
      const fit = lstsq(dependent, y, { intercept: true, weights });
      assert.is(fit.rank, 3);
      assert.is(fit.coefficients[3], 0);
      assert.ok(fit.coefficients.every((value) => Math.abs(value) < 10));
    }),
    40,
  );
});

test("an outlier row of zero or tiny weight causes no loss of precision, at any index", () => {
  const { X, y } = createRandomProblem(600, 3);
  const expected = lstsq(X, y, { intercept: true });
  for (const index of [0, 256, 600]) {
    for (const weight of [0, 1e-60]) {
      const weights = y.map(() => 1).toSpliced(index, 0, weight);
      const fit = lstsq(X.toSpliced(index, 0, [1e15, -1e15, 3]), y.toSpliced(index, 0, 1e18), {
        intercept: true,
        weights,
      });
      assertRelativelyClose([...fit.coefficients, fit.intercept], [...expected.coefficients, expected.intercept]);
    }
  }
});

test("tolerance makes nearly identical columns dependent", () => {
  const { X, y } = createRandomProblem(200, 1);
  const rounded = X.map(([x]) => [x, Math.fround(x)]);
  assert.is(lstsq(rounded, y).rank, 2);
  const fit = lstsq(rounded, y, { tolerance: 1e-6 });
  assert.is(fit.rank, 1);
  assertClose(fit.coefficients, Array(2).fill(lstsq(X, y).coefficients[0] / 2), { tolerance: 1e-6 });
});

test("columns that are collinear but for single-precision rounding are dependent", async () => {
  const property = fc.property(fc.constantFrom(20, 3000), fc.constantFrom(0, 1000), fc.nat(), (rows, offset, seed) => {
    const { X, y } = createRandomProblem(rows, 2, seed);
    const list = X.map(([a, b]) => Float32Array.of(a + offset, b, a + offset - b));
    const [a, b, difference] = transposeMatrix(list.map((row) => [...row])).map((column) => Float32Array.from(column));
    const rowMajor = { data: Float32Array.from(list.flatMap((row) => [...row])), rows, cols: 3 };
    for (const input of [list, rowMajor, { a, b, difference }]) {
      const fit = lstsq(input, y, { intercept: true });
      assert.is(fit.rank, 2);
      assertClose(fit.predict(input), lstsq(X, y, { intercept: true }).predict(X), { absolute: 1e-3 });
      assert.ok(fit.coefficients.every((value) => Math.abs(value) < 10));
    }
    // A double-precision column keeps its own threshold beside single-precision ones.
    assert.is(lstsq({ a, b, time: y.map((_, i) => 1.76e12 + i) }, y, { intercept: true }).rank, 3);
  });
  await checkProperty(property, 30);
});

test("standard errors follow the textbook formula", () => {
  const { X, y, weights } = createRandomProblem(50, 5);
  const fit = lstsq(X, y, { intercept: true, weights });
  const variance = computeReferenceFit(X, y, { intercept: true, weights }).squares / 44;
  const columns = transposeMatrix(X.map((row, i) => [1, ...row].map((value) => value * Math.sqrt(weights[i]))));
  const gram = columns.map((a) => columns.map((b) => computeDot(a, b)));
  const errors = gram.map((_, j) =>
    Math.sqrt(
      variance *
        solveSystem(
          gram,
          gram.map((_, k) => +(j === k)),
        )[j],
    ),
  );
  assertRelativelyClose([fit.interceptError, ...fit.standardErrors], errors);
  assertRelativelyClose(fit.residualStd, Math.sqrt(variance));
  assertSameBits(lstsq(X, y, { ridge: 1 }).standardErrors, Array(5).fill(NaN));
});

test("more columns than a block has rows, tall and wide, with and without a ridge", () => {
  for (const [rows, cols, ridge] of [
    [300, 261, 2],
    [20, 300, 0],
    [20, 300, 2],
  ]) {
    const { X, y } = createRandomProblem(rows, cols);
    const fit = lstsq(X, y, { intercept: true, ridge });
    const residuals = fit.predict(X).map((value, i) => y[i] - value);
    const expected = ridge
      ? transposeMatrix(X).map((column) => computeDot(column, residuals) / ridge)
      : computeReferenceFit(X, y, { intercept: true }).coefficients;
    assertNear(fit.coefficients, expected);
  }
});

test("a wide problem is solved identically whether its rows are independent, nearly dependent or repeated", () => {
  for (const intercept of [false, true]) {
    for (const scale of [1e-170, 1, 1e170]) {
      for (const gap of [1, 1e-4, 1e-8, 0]) {
        const { X, y } = createRandomProblem(7, 19);
        const kept = gap ? 7 : 6;
        const expected = computeReferenceFit(X.slice(0, kept), y.slice(0, kept), { intercept });
        // Interpolating row 6 toward row 0 leaves the solution unchanged until `gap` is 0, where they are equal.
        X[6] = X[6].map((value, j) => X[0][j] + gap * (value - X[0][j]));
        y[6] = y[0] + gap * (y[6] - y[0]);
        const scaleValues = (values) => values.map((value) => value * scale);
        const fit = lstsq(X.map(scaleValues), scaleValues(y), { intercept });
        assert.is(fit.rank, kept - intercept);
        assertClose(fit.coefficients, expected.coefficients, { absolute: 1e-13 / (gap || 1) });
        assertClose(fit.predict(X.map(scaleValues)), scaleValues(y), { absolute: 1e-13 * scale });
      }
    }
  }
});

test("several targets are fitted as each would be alone", () => {
  for (const [rows, cols, count] of [
    [300, 3, 1],
    [300, 5, 9],
    [4, 9, 3],
  ]) {
    const { X, weights } = createRandomProblem(rows, cols);
    const Y = createRandomProblem(rows, count, 2).X;
    const fits = lstsq(X, Y, { intercept: true, weights });
    assert.is(fits.length, count);
    transposeMatrix(Y).forEach((y, t) => {
      const summarizeFit = (fit) => [...fit.coefficients, ...fit.standardErrors, fit.intercept, fit.r2];
      assertRelativelyClose(summarizeFit(fits[t]), summarizeFit(lstsq(X, y, { intercept: true, weights })));
    });
  }
});

test("every layout gives the same bits, and named columns are matched by name", () => {
  const { X: exact, y } = createRandomProblem(301, 3);
  const X = exact.map((row) => row.map(Math.fround));
  const [a, b, c] = transposeMatrix(X).map((column) => new Float32Array(column));
  const expected = lstsq(X, y, { intercept: true });
  for (const input of [{ data: X.flat(), rows: 301, cols: 3 }, { a, b, c }, tableFromArrays({ a, b, c })]) {
    const fit = lstsq(input, y, { intercept: true });
    assertSameBits(fit.coefficients, expected.coefficients);
    assertSameBits(fit.predict(input), expected.predict(X));
  }
  const named = lstsq({ a, b, c }, y, { intercept: true });
  assertSameBits(named.predict({ c, extra: y, b, a }), expected.predict(X));
  assertThrows(() => named.predict({ a, c }), "MISSING_COLUMN", 'no column "b"');
  assertThrows(() => named.predict([[1, 2]]), "LENGTH_MISMATCH", "takes 3 features, but X has 2");
  assert.is(named.predictRow({ c: c[0], b: b[0], a: a[0] }), expected.predictRow(X[0]));
});

test("no columns, a constant target and zero columns have defined answers", () => {
  assertRelativelyClose(lstsq([[], []], [1, 5], { intercept: true }).intercept, 3);
  const flat = lstsq({ x: [1, 2, 4] }, [0.1, 0.1, 0.1], { intercept: true });
  assert.ok(flat.coefficients[0] === 0 && flat.intercept === 0.1 && Number.isNaN(flat.r2));
  const empty = lstsq({ x: [0, 0, 0] }, [1, 2, 3]);
  assert.equal([empty.rank, empty.coefficients[0], empty.r2], [0, 0, 0]);
});

test("invalid input gives an error that names the cause, and later calls work", () => {
  const X = [[1], [2]];
  assertThrows(() => lstsq(X, [1]), "LENGTH_MISMATCH", "y has 1 value");
  assertThrows(() => lstsq([], []), "INSUFFICIENT_DATA", "no rows");
  assertThrows(() => lstsq(X), "INVALID_ARGUMENT", "y must be an array");
  assertThrows(() => lstsq(X, [1, 2], { weights: [1, -1] }), "INVALID_VALUE", "weights[1] is -1");
  assertThrows(() => lstsq(X, [1, 2], { weights: [0, 0] }), "INSUFFICIENT_DATA", "positive weight");
  assertThrows(() => lstsq(X, [1, 2], { ridge: -1 }), "INVALID_OPTION", "ridge must be zero or a positive number");
  assertThrows(() => lstsq(X, [1, 2], { intercpt: true }), "UNKNOWN_OPTION", 'Did you mean "intercept"');
  assertThrows(() => lstsq([[1e-300], [2e-300]], [1e300, 2e300]), "NUMERICAL_FAILURE", "overflow");
  assertThrows(() => new LeastSquares().add([Array(5001).fill(1)], [1]), "LIMIT_EXCEEDED", "more than 5,000 columns");
  assertRelativelyClose(lstsq(X, [2, 4]).coefficients, [2]);
});

test.run();
