import { Float16, Float64, Int64, Table, tableFromArrays, vectorFromArray } from "apache-arrow";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { toFloat64 } from "../../dist/data/column.js";
import { copyRows, sliceRows, toMatrix, toRowMajor } from "../../dist/data/matrix.js";
import { assertThrows, assertSameBits } from "../support/assert.js";

test("null is NaN, in arrays and in every slice of an Arrow vector", () => {
  const values = [1, null, 3, 4, null, 6, 8, 10, 12, null, 14, 16];
  const expected = values.map((value) => value ?? NaN);
  assertSameBits(toFloat64(values, "x"), expected);
  for (const type of [new Float64(), new Float16()]) {
    const vector = vectorFromArray(values, type);
    for (let start = 0; start < values.length; start++) {
      for (let end = start; end <= values.length; end++) {
        assertSameBits(toFloat64(vector.slice(start, end), "x"), expected.slice(start, end));
      }
    }
  }
});

test("chunks and 64-bit integers are read", () => {
  const createChunk = (values) => vectorFromArray(values, new Int64());
  assertSameBits(
    toFloat64(
      createChunk([1n, 2n, 3n])
        .slice(1)
        .concat(createChunk([4n])),
      "x",
    ),
    [2, 3, 4],
  );
});

test("text is rejected, not coerced", () => {
  assertThrows(() => toFloat64([1, "2"], "x"), "INVALID_VALUE", /x\[1\] must be a number or null, not "2"/);
  assertThrows(() => toFloat64("12", "x"), "INVALID_ARGUMENT", /x must be an array/);
  assertThrows(() => toRowMajor(toMatrix([[1, ""]], "X")), "INVALID_VALUE", /Row 0, column 1/);
});

test("every form of matrix gives the same rows, in either order", () => {
  const columns = { a: Float64Array.of(1, 3, 5), b: Float32Array.of(2, 4, 6) };
  const forms = [
    [[1, 2], Float64Array.of(3, 4), [5, 6]],
    { data: [1, 2, 3, 4, 5, 6], rows: 3, cols: 2 },
    columns,
    tableFromArrays(columns),
  ];
  for (const form of forms) {
    const matrix = toMatrix(form, "X");
    assertSameBits(toRowMajor(sliceRows(matrix, 1, 3)).data, [3, 4, 5, 6]);
    const out = new Float64Array(4);
    copyRows(matrix, 1, 3, out, 1, 2);
    assertSameBits(out, [3, 5, 4, 6]);
  }
});

test("named columns are matched by name", () => {
  const table = new Table({ note: vectorFromArray(["x"]), b: vectorFromArray([2]), a: vectorFromArray([1]) });
  assert.equal([...toRowMajor(toMatrix(table, "X", ["a", "b"])).data], [1, 2]);
  assertThrows(() => toMatrix(table, "X", ["a", "c"]), "MISSING_COLUMN", /no column "c"/);
});

test("ragged input is rejected", () => {
  assertThrows(() => toMatrix([[1, 2], [3]], "X"), "LENGTH_MISMATCH", /X\[1\] has 1 values, where 2/);
  assertThrows(() => toMatrix({ a: [1, 2], b: [3] }, "X"), "LENGTH_MISMATCH", /X\.b has 1 values/);
  assertThrows(() => toMatrix({ data: [1, 2, 3], rows: 2, cols: 2 }, "X"), "LENGTH_MISMATCH", /X\.data has 3 values/);
});

test("plain rows of any width are copied whole, with a null at any index", () => {
  for (let cols = 1; cols <= 9; cols++) {
    const rows = Array.from({ length: cols + 1 }, (_, i) =>
      Array.from({ length: cols }, (_, j) => (i === j ? null : i + j / 16)),
    );
    assertSameBits(
      toRowMajor(toMatrix(rows, "X")).data,
      Float64Array.from(rows.flat(), (value) => value ?? NaN),
    );
  }
});

test.run();
