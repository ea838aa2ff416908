import { tableFromArrays } from "apache-arrow";
import { ema, realizedVolatility, returns, rollingBeta, rollingMedian, rollingStd } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertSameBits, assertThrows } from "../support/assert.js";
import { simulateSeries } from "./statistics.js";

const { x, y, high, times } = simulateSeries(1, 300, 0.02);
const record = { x, y, high };
const rows = Array.from(x, (_, i) => [x[i], y[i], high[i]]);

test("each column of a record, a table or a matrix gives the bits of a call of its own", () => {
  for (const compute of [
    (input) => rollingStd(input, { window: 9 }),
    (input) => rollingMedian(input, { duration: 20, times }),
    (input) => ema(input, { span: 5 }),
    (input) => returns(input),
    (input) => realizedVolatility(input, { window: 4 }),
    (input) => rollingBeta(input, y, { window: 9 }),
  ]) {
    const expected = Object.values(record).map(compute);
    for (const table of [record, tableFromArrays(record)]) {
      const results = compute(table);
      assert.equal(Object.keys(results), ["x", "y", "high"]);
      Object.values(results).forEach((column, j) => assertSameBits(column, expected[j]));
    }
    for (const matrix of [rows, { data: Float64Array.from(rows.flat()), rows: 300, cols: 3 }]) {
      const { data, ...shape } = compute(matrix);
      assert.equal(shape, { rows: 300, cols: 3 });
      assertSameBits(
        data,
        rows.flatMap((_, i) => expected.map((column) => column[i])),
      );
    }
  }
});

test("the columns of two records are paired by name", () => {
  const { a, b } = rollingBeta({ a: x, b: y }, { b: x, a: high }, { window: 5 });
  assertSameBits(a, rollingBeta(x, high, { window: 5 }));
  assertSameBits(b, rollingBeta(y, x, { window: 5 }));
});

test("inputs of different shapes, and out with several columns, are rejected", () => {
  assertThrows(() => rollingBeta(record, { x }, { window: 5 }), "MISSING_COLUMN", /"y"/);
  assertThrows(
    () =>
      rollingBeta(
        rows,
        rows.map((row) => row.slice(1)),
        { window: 5 },
      ),
    "LENGTH_MISMATCH",
  );
  assertThrows(() => rollingBeta(x, record, { window: 5 }), "INVALID_ARGUMENT");
  assertThrows(() => ema(record, { span: 2, out: new Float64Array(300) }), "INVALID_OPTION", /single column/);
});

test.run();
