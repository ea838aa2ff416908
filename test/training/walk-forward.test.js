import * as arrow from "apache-arrow";
import * as fc from "fast-check";
import { walkForward } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertThrows } from "../support/assert.js";

const splitRows = (times, options) => walkForward(times, options).map((fold) => [[...fold.train], [...fold.test]]);
const createRange = (count) => Array.from({ length: count }, (_, i) => i);
const START = Date.UTC(2024, 0, 1);
const DAY = 86_400_000;

/** Functions from milliseconds to each supported representation. */
const ENCODERS = [
  (times) => times,
  (times) => times.map((time) => time / 1000),
  (times) => Float64Array.from(times, (time) => time * 1000),
  (times) => BigInt64Array.from(times, (time) => BigInt(time) * 1_000_000n),
  (times) => arrow.vectorFromArray(times.map((time) => BigInt(time) * 1000n)),
  (times) => times.map((time) => new Date(time)),
  (times) => times.map((time) => new Date(time).toISOString()),
  ...[
    arrow.TimestampSecond,
    arrow.TimestampMillisecond,
    arrow.TimestampMicrosecond,
    arrow.TimestampNanosecond,
    arrow.DateDay,
    arrow.DateMillisecond,
  ].map((Type) => (times) => arrow.vectorFromArray([0, ...times], new Type()).slice(1)),
];

test("a row is purged if its own label reaches the test span, for every combination of time types", () => {
  const times = createRange(12);
  const labelEnds = times.map((time) => (time === 3 ? 9 : time + 2));
  const expected = [
    [
      [0, 1, 2, 4, 5],
      [8, 9, 10, 11],
    ],
  ];
  assert.equal(splitRows(times, { boundaries: [8], labelEnds }), expected);
  const [timeColumns, endColumns, boundaryColumns] = [times, labelEnds, [8]].map((days) =>
    ENCODERS.map((encode) => encode(days.map((day) => START + day * DAY))),
  );
  for (const column of timeColumns) {
    for (const ends of endColumns) {
      for (const boundaries of boundaryColumns)
        assert.equal(splitRows(column, { boundaries, labelEnds: ends }), expected);
    }
  }
});

test("rows that share a time stay on one side, and horizon counts distinct times", () => {
  const times = [1, 1, 1, 2, 2, 3, 3, 3, 3, 4, 5, 5];
  assert.equal(splitRows(times, { boundaries: [3, 4, 5], horizon: 0 }), [
    [createRange(5), [5, 6, 7, 8]],
    [createRange(9), [9]],
    [createRange(10), [10, 11]],
  ]);
  assert.equal(splitRows(times, { boundaries: [4, 5], horizon: 2 }), [
    [createRange(3), [9]],
    [createRange(5), [10, 11]],
  ]);
});

test("nanosecond times stay distinct, also beside another unit", () => {
  const data = BigInt64Array.of(1760000000000000001n, 1760000000000000002n, 1760000000000000101n);
  const vector = arrow.makeVector(arrow.makeData({ type: new arrow.TimestampNanosecond(), data }));
  for (const times of [data, [...data], vector]) {
    assert.equal(splitRows(times, { boundaries: [data[1]], horizon: 0 }), [[[0], [1, 2]]]);
  }
  const times = [1759999999999999998n, 1759999999999999999n, 1760000000000000000n];
  assert.equal(splitRows(times, { boundaries: [1760000000], labelEnds: [times[1], times[2], Infinity] }), [[[0], [2]]]);
});

test("counters are never rescaled, and an unknown unit beside a known one is an error", () => {
  const times = [0, 1e9, 5e9, 2e11];
  assert.equal(splitRows(times, { boundaries: [5e9], horizon: 0 }), [
    [
      [0, 1],
      [2, 3],
    ],
  ]);
  const dates = [0, 1, 2].map((day) => new Date(START + day * DAY));
  assertThrows(() => walkForward(dates, { boundaries: [20240103], horizon: 0 }), "AMBIGUOUS_VALUE", /boundaries/);
  assertThrows(() => walkForward([0, 1, 2], { labelEnds: dates }), "AMBIGUOUS_VALUE", /unit of times/);
});

test("no training label reaches its test span, and no other row is dropped", async () => {
  const property = fc.property(
    fc.array(fc.tuple(fc.nat(2), fc.nat(5)), { minLength: 60 }),
    fc.nat(4),
    (steps, horizon) => {
      let now = 0;
      const times = steps.map(([step]) => (now += step));
      const labelEnds = times.map((time, i) => time + steps[i][1]);
      for (const [train, [testStart]] of splitRows(times, { labelEnds })) {
        assert.equal(
          train,
          createRange(times.length).filter((row) => labelEnds[row] < times[testStart]),
        );
      }
      const distinct = [...new Set(times)];
      const horizonEnds = times.map((time) => distinct[distinct.indexOf(time) + horizon] ?? Infinity);
      assert.equal(splitRows(times, { horizon }), splitRows(times, { labelEnds: horizonEnds }));
    },
  );
  await fc.assert(property, { seed: 1 });
});

test("invalid times, options and empty folds are errors", () => {
  const times = [1, 2, 3];
  assertThrows(() => walkForward(times), "MISSING_OPTION", /labelEnds and horizon/);
  assertThrows(() => walkForward(times, { labelEnds: times, horizon: 0 }), "INVALID_OPTION", /exactly one/);
  assertThrows(() => walkForward([2, 1], { horizon: 0 }), "INVALID_TIME", /times\[1\] is before times\[0\]/);
  assertThrows(() => walkForward([1n, null], { horizon: 0 }), "INVALID_TIME", /times\[1\] is missing/);
  assertThrows(
    () => walkForward(times, { labelEnds: [1, 1, 3] }),
    "INVALID_TIME",
    /labelEnds\[1\] is before times\[1\]/,
  );
  assertThrows(() => walkForward(times, { boundaries: [3], horizon: 2 }), "INSUFFICIENT_DATA", /no rows to train on/);
  for (const boundaries of [[9], [3, 2]]) {
    assertThrows(() => walkForward(times, { boundaries, horizon: 0 }), "INSUFFICIENT_DATA", /no rows to test on/);
  }
  assertThrows(() => walkForward([], { horizon: 0 }), "INSUFFICIENT_DATA", /no rows/);
});

test.run();
