import * as fc from "fast-check";
import { EwLstsq, ewLstsq, LeastSquares, lstsq, RollingLstsq, rollingLstsq } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { createRandomProblem } from "./support.js";

const flattenFit = (fit) => [...fit.coefficients, fit.intercept, fit.rank, fit.r2];
const getFit = (fits, i) => [...fits.coefficients, fits.intercept, fits.rank, fits.r2].map((series) => series[i]);
const assertNear = (actual, expected, label) =>
  assertClose(actual, expected, { tolerance: 1e-8, absolute: 1e-9, label });
const reloadStream = (stream) => stream.constructor.fromJSON(JSON.stringify(stream));

/** Rows with a missing feature, a missing target and an infinity among them. */
function createProblemWithGaps(cols, seed) {
  const { X, y } = createRandomProblem(45, cols, seed);
  [X[seed % 45][0], y[20], X[21][cols - 1]] = [NaN, null, Infinity];
  const complete = y.map((_, i) => i).filter((i) => [...X[i], y[i]].every(Number.isFinite));
  const fitRows = (rows, options) =>
    flattenFit(
      lstsq(
        rows.map((i) => X[i]),
        rows.map((i) => y[i]),
        options,
      ),
    );
  return { X, y, complete, fitOf: fitRows, missing: Array(cols + 3).fill(NaN) };
}

const problems = fc.tuple(fc.integer({ min: 1, max: 6 }), fc.nat());
const settings = fc.record({ intercept: fc.boolean(), ridge: fc.constantFrom(0, 0.5) });

test("a rolling fit is lstsq of the window's complete rows", async () => {
  const windows = fc.tuple(fc.constantFrom(1, 2, 7, 16, 60), fc.integer({ min: 1, max: 16 }));
  const property = fc.property(problems, settings, windows, ([cols, seed], options, [window, requestedMinPeriods]) => {
    const { X, y, complete, fitOf: fitRows, missing } = createProblemWithGaps(cols, seed);
    const minPeriods = Math.min(requestedMinPeriods, window);
    const fits = rollingLstsq(X, y, { ...options, window, minPeriods });
    y.forEach((_, i) => {
      const rows = complete.filter((k) => k <= i && k > i - window);
      assertNear(getFit(fits, i), rows.length < minPeriods ? missing : fitRows(rows, options), `row ${i}`);
    });
  });
  await fc.assert(property, { seed: 4, numRuns: 80 });
});

test("an exponentially weighted fit is lstsq with those weights, under both rules for gaps", async () => {
  const property = fc.property(problems, settings, fc.constantFrom("skip", "decay"), ([cols, seed], options, gaps) => {
    const { X, y, complete, fitOf: fitRows, missing } = createProblemWithGaps(cols, seed);
    const fits = ewLstsq(X, y, { ...options, halflife: 5, gaps });
    y.forEach((_, i) => {
      const rows = complete.filter((k) => k <= i);
      const weights = rows.map((k, n) => 0.5 ** ((gaps === "decay" ? i - k : rows.length - 1 - n) / 5));
      assertNear(
        getFit(fits, i),
        rows.length < cols + options.intercept ? missing : fitRows(rows, { ...options, weights }),
      );
    });
  });
  await fc.assert(property, { seed: 4, numRuns: 40 });
});

/** Rows whose windows alternate between the moments and the QR factors, within blocks and across them. */
function createMixedProblem(cols, seed) {
  const { X, y } = createRandomProblem(260, cols, seed);
  for (let i = 70; i < 150; i++) X[i][0] = X[i][1] + 1e-3 * X[i][0];
  for (let i = 200; i < 260; i++) X[i][0] += 1e3;
  y[40 + (seed % 3)] = NaN;
  return { X, y };
}

test("every window is within rounding of lstsq, whichever method solves it", async () => {
  const shapes = fc.tuple(fc.constantFrom(2, 3, 4, 16, 17), fc.constantFrom(31, 32, 33, 40, 65), fc.nat());
  const property = fc.property(shapes, settings, ([cols, window, seed], options) => {
    const { X, y } = createMixedProblem(cols, seed);
    const fits = rollingLstsq(X, y, { ...options, window, minPeriods: window - 1 });
    for (let end = window; end <= y.length; end += 3) {
      const weights = y.slice(end - window, end).map((value) => Number(!Number.isNaN(value)));
      const targets = y.slice(end - window, end).map((value) => value || 0);
      const expected = flattenFit(lstsq(X.slice(end - window, end), targets, { ...options, weights }));
      const tolerance = end <= 70 ? 1e-13 : 1e-10;
      assertClose(getFit(fits, end - 1), expected, { absolute: tolerance * Math.hypot(...expected) });
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 30 });
});

test("a stream is bit-identical to the batch call when the method changes between windows", () => {
  for (const cols of [3, 17]) {
    const { X, y } = createMixedProblem(cols, cols);
    const options = { window: 40, minPeriods: 30, intercept: true };
    const batch = rollingLstsq(X, y, options);
    let stream = new RollingLstsq(options);
    X.forEach((row, i) => {
      stream.push(i % 2 ? Array(cols).fill(1e9) : X[0], 5);
      stream.preview(row, 3);
      if (i % 23 === 0) stream = reloadStream(stream);
      assertSameBits(flattenFit(stream.revise(row, y[i])), getFit(batch, i));
    });
  }
});

test("an exact fit has an R² of 1, and extreme units change only the coefficients' units", () => {
  const { X, y } = createRandomProblem(100, 2);
  const options = { window: 30, intercept: true };
  const exactTargets = X.map(([a, b]) => 2 * a - b + 1);
  assertSameBits(rollingLstsq(X, exactTargets, options).r2.subarray(29), Array(71).fill(1));
  const expected = rollingLstsq(X, y, options).coefficients[0];
  for (const unit of [1e-200, 1e-160, 1e-45, 1e45, 1e160]) {
    const scaled = X.map(([a, b]) => [a * unit, b]);
    const slopes = rollingLstsq(scaled, y, options).coefficients[0];
    assertClose(
      slopes.map((slope) => slope * unit),
      expected,
      { absolute: 1e-13 },
    );
  }
});

test("a value that is not a number in a late chunk leaves the stream unchanged", () => {
  const { X, y } = createRandomProblem(23_000, 2);
  const options = { window: 50, intercept: true };
  const stream = new RollingLstsq(options);
  stream.pushAll(X.slice(0, 70), y.slice(0, 70));
  assertThrows(() => stream.pushAll(X.with(22_999, [1, "2"]), y), "INVALID_VALUE", "Row 22999, column 1");
  stream.revise(X[69], y[69]);
  assertSameBits(stream.pushAll(X.slice(70), y.slice(70)).r2, rollingLstsq(X, y, options).r2.subarray(70));
});

test("windows longer than a kernel's tile are correct, and bit-identical for any split of the rows", () => {
  const { X, y } = createRandomProblem(1100, 3);
  for (const window of [255, 256, 257, 520]) {
    const options = { window, intercept: true };
    const batch = rollingLstsq(X, y, options);
    for (let end = window; end <= 1100; end += 37) {
      assertNear(
        getFit(batch, end - 1),
        flattenFit(lstsq(X.slice(end - window, end), y.slice(end - window, end), { intercept: true })),
      );
    }
    for (const splitRow of [1, window, window + 1, window + 2, 2 * window + 30]) {
      const stream = new RollingLstsq(options);
      stream.pushAll(X.slice(0, splitRow), y.slice(0, splitRow));
      assertSameBits(stream.pushAll(X.slice(splitRow), y.slice(splitRow)).r2, batch.r2.subarray(splitRow));
    }
  }
});

test("an outlier does not affect later windows, and a constant column has a slope of 0", () => {
  const { X, y } = createRandomProblem(60, 2);
  for (let i = 40; i < 60; i++) X[i][1] = 100.1;
  const clean = rollingLstsq(X, y, { window: 8, intercept: true });
  for (let spikeRow = 8; spikeRow < 24; spikeRow++) {
    const spiked = rollingLstsq(X.with(spikeRow, [7e12, -7e12]), y.with(spikeRow, 1e15), {
      window: 8,
      intercept: true,
    });
    for (let i = spikeRow + 8; i < 60; i++) assertSameBits(getFit(spiked, i), getFit(clean, i));
  }
  for (let i = 47; i < 60; i++) assert.ok(clean.coefficients[1][i] === 0 && clean.rank[i] === 1);
});

test("a regression on timestamps stays exact as they drift", () => {
  const time = Array.from({ length: 20000 }, (_, i) => 1760000000000 + 1000 * i);
  const y = time.map((_, i) => 250 + i / 4);
  for (const fits of [
    rollingLstsq({ time }, y, { window: 5, intercept: true }),
    ewLstsq({ time }, y, { span: 5, intercept: true }),
  ]) {
    assertClose(fits.coefficients[0].subarray(4), Array(19996).fill(1 / 4000));
  }
});

test("a gap that decays all weights to zero gives NaN, and later rows start a new fit", () => {
  const x = [1, 2, ...Array(3000).fill(NaN), 1, 3];
  const fits = ewLstsq(
    { x },
    x.map((value, i) => value * (i < 2 ? 2 : 5)),
    { alpha: 0.5, gaps: "decay", intercept: true },
  );
  assertClose(
    [500, 3001, 3003].map((i) => fits.coefficients[0][i]),
    [2, NaN, 5],
  );
});

for (const [Stream, options] of [
  [RollingLstsq, { window: 6, minPeriods: 4, intercept: true }],
  [EwLstsq, { span: 9, intercept: true, gaps: "decay" }],
]) {
  const { X, y } = createProblemWithGaps(2, 7);
  const batch = new Stream(options).pushAll(X, y);

  test(`${Stream.name} is bit-identical to the batch call after previews, revisions and saving`, () => {
    for (const transformStream of [(stream) => stream, reloadStream]) {
      let stream = transformStream(new Stream(options));
      X.forEach((row, i) => {
        assertSameBits(flattenFit(stream.preview(row, y[i])), getFit(batch, i));
        stream.push([1e9, i], 5);
        stream.preview([3, 4], 5);
        stream = transformStream(stream);
        assertSameBits(flattenFit(stream.revise(row, y[i])), getFit(batch, i));
      });
    }
  });

  test(`${Stream.name} is bit-identical for any split of the rows`, () => {
    for (let splitRow = 0; splitRow < 44; splitRow++) {
      const stream = new Stream(options);
      stream.pushAll(X.slice(0, splitRow), y.slice(0, splitRow));
      if (splitRow)
        assertSameBits(flattenFit(stream.revise(X[splitRow - 1], y[splitRow - 1])), getFit(batch, splitRow - 1));
      const rest = stream.pushAll(X.slice(splitRow), y.slice(splitRow));
      for (let i = splitRow; i < 45; i++) assertSameBits(getFit(rest, i - splitRow), getFit(batch, i));
    }
  });

  test(`${Stream.name} is unchanged by rows that it rejects`, () => {
    const stream = new Stream(options);
    assertThrows(() => stream.revise([1, 2], 3), "INVALID_STATE", "nothing to revise");
    X.forEach((row, i) => {
      assertSameBits(flattenFit(stream.push(row, y[i])), getFit(batch, i));
      assertThrows(() => stream.push([1], 2), "LENGTH_MISMATCH", "takes 2 features, but the row has 1");
      assertThrows(() => stream.pushAll([...X, [1, "2"]], [...y, 3]), "INVALID_VALUE", "Row 45, column 1");
    });
  });
}

test("later rows are matched to the first by name", () => {
  const stream = new RollingLstsq({ window: 2 });
  stream.push({ a: 1, b: 0 }, 2);
  assertClose(reloadStream(stream).push({ b: 1, a: 0 }, 3).coefficients, [2, 3]);
  assertThrows(() => stream.push({ b: 1 }, 3), "MISSING_COLUMN", 'no "a"');
});

test("options are validated", () => {
  assertThrows(() => new RollingLstsq({}), "MISSING_OPTION", "window is missing");
  assertThrows(() => new RollingLstsq({ window: 3, minPeriods: 4 }), "INVALID_OPTION", "at most window");
  assertThrows(() => rollingLstsq([[1]], [1], { window: 1e12 }), "LIMIT_EXCEEDED", "window has more than");
  assertThrows(() => new EwLstsq({ span: 3, alpha: 0.5 }), "INVALID_OPTION", "exactly one");
});

test("rows added in chunks give the fit of all rows, and a rejected chunk changes nothing", () => {
  const { X, y, weights } = createRandomProblem(700, 5);
  let regression = new LeastSquares({ intercept: true });
  assertThrows(() => regression.solve(), "INVALID_STATE", "No rows");
  for (const [start, end] of [
    [0, 0],
    [0, 1],
    [1, 4],
    [4, 300],
    [300, 700],
  ]) {
    regression = reloadStream(regression.add(X.slice(start, end), y.slice(start, end), weights.slice(start, end)));
    assertThrows(() => regression.add(X, y.with(600, NaN)), "INVALID_VALUE", "row 600");
  }
  assertThrows(() => regression.add([[1]], [1]), "LENGTH_MISMATCH", "takes 5 features, but X has 1");
  for (const ridge of [3, 0]) {
    const incremental = regression.solve({ ridge });
    const whole = lstsq(X, y, { intercept: true, weights, ridge });
    assertClose(
      [...flattenFit(incremental), ...incremental.standardErrors],
      [...flattenFit(whole), ...whole.standardErrors],
      {
        tolerance: 1e-11,
      },
    );
  }
});

test("later chunks are matched to the first by name", () => {
  const regression = new LeastSquares().add({ a: [1], b: [0] }, { up: [2], down: [-2] });
  regression.add({ b: [1], a: [0] }, { down: [-3], up: [3] });
  assertClose(
    regression.solveAll().flatMap((fit) => [...fit.coefficients]),
    [2, 3, -2, -3],
  );
  assertThrows(() => regression.solve(), "INVALID_STATE", "solveAll");
});

test.run();
