import { computeEwCovarianceMatrix, ewCov, EwCovarianceMatrix } from "quantwasm";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { fuzz, mutateSavedData } from "../support/fuzz.js";
import { test } from "../support/uvu.js";

function simulateReturns(rowCount, assetCount, missingFraction = 0) {
  const random = new Random(assetCount);
  return Array.from({ length: rowCount }, () => {
    const market = random.nextNormal();
    return Array.from({ length: assetCount }, () =>
      random.nextUniform() < missingFraction ? NaN : 0.01 * (1 + market + random.nextNormal()),
    );
  });
}

test("each element is the pair's ewCov, for sizes around the tile and the block", () => {
  for (const assetCount of [1, 2, 11, 12, 13, 25]) {
    for (const options of [{ halflife: 20 }, { halflife: 7.5, seed: "normalized" }]) {
      const rows = simulateReturns(31 + assetCount, assetCount);
      const columns = rows[0].map((_, j) => rows.map((row) => row[j]));
      const expected = columns.flatMap((y) => columns.map((x) => ewCov(y, x, options).at(-1)));
      assertClose(computeEwCovarianceMatrix(rows, options).data, expected, { tolerance: 1e-10 });
    }
  }
});

test("shrinkage scales only the covariances", () => {
  const rows = simulateReturns(50, 3);
  const expected = computeEwCovarianceMatrix(rows, { halflife: 9 }).data.map((value, cell) =>
    cell % 4 ? 0.75 * value : value,
  );
  assertClose(computeEwCovarianceMatrix(rows, { halflife: 9, shrinkage: 0.25 }).data, expected);
});

test("with missing values the matrix is positive semidefinite, and the variances are unbiased", () => {
  const { data } = computeEwCovarianceMatrix(simulateReturns(4000, 6, 0.4), { halflife: 2000, seed: "normalized" });
  for (let i = 0; i < 6; i++) assertClose(data[7 * i], 2e-4, { tolerance: 0.1 });
  const sparse = computeEwCovarianceMatrix(simulateReturns(12, 6, 0.4), { halflife: 5 }).data;
  for (const x of simulateReturns(200, 6)) {
    assert.ok(sparse.reduce((total, value, cell) => total + value * x[cell % 6] * x[Math.floor(cell / 6)], 0) >= 0);
  }
  assertSameBits(computeEwCovarianceMatrix({ a: [1, 1, 1], b: [null, null, 2] }, { halflife: 5 }).data, [
    0,
    NaN,
    NaN,
    NaN,
  ]);
});

test("the stream gives the batch's bits, through previews, revisions, restores and new assets", () => {
  const rows = simulateReturns(70, 14, 0.1).map((row, step) => row.fill(NaN, step < 20 ? 13 : 14));
  let stream = new EwCovarianceMatrix({ halflife: 10 });
  rows.forEach((row, step) => {
    const record = Object.fromEntries(row.slice(0, step < 20 ? 13 : 14).map((value, j) => [`A${j}`, value]));
    stream.preview({ A0: 5 });
    stream.push({ ...record, A0: 9 });
    stream = EwCovarianceMatrix.fromJSON(JSON.stringify(stream));
    const { data } = stream.revise(record);
    if (step >= 20) assertSameBits(data, computeEwCovarianceMatrix(rows.slice(0, step + 1), { halflife: 10 }).data);
  });
  assertThrows(() => stream.push([1, 2]), "LENGTH_MISMATCH", /14 returns/);
  fuzz(
    [stream.toJSON()],
    mutateSavedData,
    (saved) => assert.ok(EwCovarianceMatrix.fromJSON(saved).push({ A0: 1 }).cols >= 14),
    100,
  );
});

test.run();
