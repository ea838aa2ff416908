import { deepStrictEqual } from "node:assert";
import { ActionsModel, computeFeatures, lstsq, Network, rollingMean, runBacktest } from "quantwasm";
import { assertSameBits, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";

const toRowObjects = (table) =>
  Array.from(Object.values(table)[0], (_, row) =>
    Object.fromEntries(Object.entries(table).map(([name, column]) => [name, column[row]])),
  );
const createColumn = (getValue, length = 40) => Array.from({ length }, (_, row) => getValue(row));
const table = { a: createColumn(Math.sin), b: createColumn(Math.sqrt) };
const y = createColumn(Math.cos);

test("row objects give the results of their columns, as features and as targets", () => {
  const rows = toRowObjects(table).map(({ a, b }, row) => (row % 2 ? { b, a } : { a, b }));
  deepStrictEqual(lstsq(rows, y).toJSON(), lstsq(table, y).toJSON());
  deepStrictEqual(lstsq({ y }, rows), lstsq({ y }, table));
  const options = { hidden: [3], epochs: 1 };
  assertSameBits(Network.train(rows, rows, options).predict(rows), Network.train(table, table, options).predict(table));
  deepStrictEqual(rollingMean(rows, { window: 3 }), rollingMean(table, { window: 3 }));
});

test("row objects are bars, long or by symbol, and positions", () => {
  const time = createColumn((row) => new Date(Date.UTC(2024, 0, 1, row >> 1)));
  const bars = { time, symbol: createColumn((row) => (row % 2 ? "ETH" : "BTC")), close: y.map((value) => 50 + value) };
  const features = { mean: "mean(close, 2)" };
  const rows = toRowObjects(bars);
  const bySymbol = { BTC: [], ETH: [] };
  for (const { symbol, ...bar } of rows) bySymbol[symbol].push(bar);
  for (const input of [rows, bySymbol])
    deepStrictEqual(computeFeatures(input, features), computeFeatures(bars, features));
  const positions = { time, asset: bars.symbol, weight: table.a };
  assertSameBits(runBacktest(rows, toRowObjects(positions)).equity, runBacktest(bars, positions).equity);
});

test("row objects train a pipeline", () => {
  const date = createColumn((row) => Math.floor(row / 10), 2000);
  const feature = createColumn(Math.sin, 2000);
  const trades = { date, feature_0: feature, resp: feature.map((value, row) => value + Math.cos(row * row)) };
  const options = { models: ["linear"] };
  deepStrictEqual(
    ActionsModel.train(toRowObjects(trades), options).toJSON(),
    ActionsModel.train(trades, options).toJSON(),
  );
});

test("a key that a row lacks is a missing value, and an item that is not an object is an error", () => {
  const { a, b } = rollingMean([{ a: 1 }, { a: 2, b: 3 }, { b: 4 }], { window: 1 });
  assertSameBits([...a, ...b], [1, 2, NaN, NaN, 3, 4]);
  assertThrows(() => lstsq([{ a: 1 }, null], [1, 2]), "INVALID_ARGUMENT", /X\[1\] must be an object/);
  assertThrows(() => lstsq(table, y).predict([{ a: 1 }]), "MISSING_COLUMN", /"b"/);
});

test.run();
