import { tableFromArrays } from "apache-arrow";
import { CrossMean, crossMean, CrossRank, crossRank } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { computeRank, simulateSeries } from "./statistics.js";

const SHAPES = [
  [1, 1],
  [3, 2],
  [2001, 3],
  [601, 14],
  [21, 200],
  [21, 301],
  [2, 4100],
];

function createLayouts(rows, cols) {
  const data = simulateSeries(cols, rows * cols, 0.05).x;
  const list = Array.from({ length: rows }, (_, i) => [...data.subarray(i * cols, (i + 1) * cols)]);
  const record = Object.fromEntries(list[0].map((_, j) => [`asset${j}`, Float64Array.from(list, (row) => row[j])]));
  return { list, layouts: [list, { data, rows, cols }, record, ...(cols < 20 ? [tableFromArrays(record)] : [])] };
}

test("means leave out NaN and take weights, in every layout and as a stream", () => {
  for (const [rows, cols] of SHAPES) {
    const { list, layouts } = createLayouts(rows, cols);
    for (const weights of [undefined, list[0].map((_, j) => (j + 1) % 4)]) {
      const sumWeighted = (row, term) =>
        row.reduce((sum, x, j) => (Number.isNaN(x) ? sum : sum + (weights?.[j] ?? 1) * term(x)), 0);
      const expected = list.map((row) => sumWeighted(row, (x) => x) / sumWeighted(row, () => 1));
      for (const values of layouts) assertClose(crossMean(values, { weights }), expected);
      const stream = CrossMean.fromJSON(JSON.stringify(new CrossMean({ weights })));
      assertSameBits(
        list.map((row) => stream.push(row)),
        crossMean(list, { weights }),
      );
    }
  }
});

test("ranks average ties and keep NaN, in every layout and as a stream", () => {
  for (const [rows, cols] of SHAPES) {
    const { list, layouts } = createLayouts(rows, cols);
    const expected = list.flatMap((row) => row.map((x) => computeRank(row, x)));
    for (const values of layouts) assertSameBits(crossRank(values).data, expected);
    assertSameBits(
      list.flatMap((row) => [...new CrossRank().preview(row)]),
      expected,
    );
  }
  assertSameBits(crossRank([[Infinity, -Infinity, null, 0, -0]]).data, [4, 1, NaN, 2.5, 2.5]);
});

test("ranks of many assets are exact for skewed, infinite, subnormal and mostly tied values", () => {
  const { x } = simulateSeries(1, 500);
  for (const row of [
    x.map((value) => Math.exp(8 * (value - 100))),
    x.map((_, j) => 2 ** (((j * 37) % 500) * 4 - 1000)),
    x.map((value, j) => [Infinity, -Infinity][j % 90] ?? value),
    x.map((_, j) => 5e-324 * (j % 7)),
    x.map((value, j) => (j % 50 ? 0 : value - 100)),
  ]) {
    assertSameBits(
      crossRank([row]).data,
      row.map((value) => computeRank(row, value)),
    );
  }
});

test("results may overwrite the values, at any shift and in every layout", () => {
  const rows = 4500;
  const cols = 2;
  const { list } = createLayouts(rows, cols);
  const layouts = [
    (memory) => (memory.set(list.flat()), { data: memory, rows, cols }),
    (memory) => list.map((row, i) => (memory.set(row, i * cols), memory.subarray(i * cols, (i + 1) * cols))),
    (memory) => {
      memory.set([0, 1].flatMap((j) => list.map((row) => row[j])));
      return { a: memory.subarray(0, rows), b: memory.subarray(rows) };
    },
  ];
  for (const statistic of [crossMean, (values, options) => crossRank(values, options).data]) {
    const expected = statistic(list);
    for (const createLayout of layouts) {
      for (const shift of [0, 1, rows]) {
        const memory = new Float64Array(2 * rows * cols);
        const out = memory.subarray(shift, shift + expected.length);
        assert.is(statistic(createLayout(memory.subarray(0, rows * cols)), { out }), out);
        assertSameBits(out, expected);
      }
    }
  }
});

test("no times or no assets give empty results", () => {
  assert.is(crossMean([]).length, 0);
  assertSameBits(crossMean([[], []]), [NaN, NaN]);
  assert.equal(crossRank([[], []]), { data: new Float64Array(), rows: 2, cols: 0 });
});

test("invalid weights are rejected", () => {
  assertThrows(() => crossMean([[1, 2]], { weights: [1] }), "LENGTH_MISMATCH", /weights has 1 values, where 2/);
  assertThrows(
    () => crossMean([[1, 2]], { weights: [1, -1] }),
    "INVALID_VALUE",
    /weights\[1\] is .*finite and not negative/,
  );
});

test.run();
