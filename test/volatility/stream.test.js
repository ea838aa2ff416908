import { readFileSync } from "node:fs";
import { simulateMarket, VolatilityModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertThrows, assertSameBits } from "../support/assert.js";
import { fuzz, mutateSavedData } from "../support/fuzz.js";
import { mapColumns, simulateStocks, START } from "../support/order-flow.js";
import { filterRows, computeNextTargets, SMALL_OPTIONS } from "./support.js";

const BUCKETS = 60;
const addGaps = (tables) =>
  filterRows(tables, (bucket, stock) => (stock !== 1 || bucket < 20 || bucket > 40) && (stock !== 3 || bucket > 4));
const timed = addGaps(simulateStocks(5, { buckets: BUCKETS, timed: true }));
const options = { ...SMALL_OPTIONS, models: ["trees", "network", "linear"] };
const model = VolatilityModel.train(
  filterRows(timed, (bucket) => bucket < 50),
  options,
);
const selectBucket = (expected, tables = timed) => filterRows(tables, (bucket) => bucket === expected);

function runStream(trained, getBucket, count = BUCKETS) {
  let live = trained.stream();
  return Array.from({ length: count }, (_, k) => {
    if (k % 7 === 3) live = trained.stream(JSON.stringify(live));
    return Object.values(live.push(getBucket(k)));
  }).flat();
}

test("a stream, saved and restored along the way, gives the bits of a batch", () => {
  assertSameBits(runStream(model, selectBucket), model.predict(timed).prediction);
});

test("so does a stream of shuffled buckets, and one of bars", () => {
  const shuffled = simulateStocks(3, { buckets: 30 });
  const unordered = VolatilityModel.train(shuffled, { ...options, targets: computeNextTargets(shuffled) });
  assertSameBits(
    runStream(unordered, (k) => selectBucket(k, shuffled), 30),
    unordered.predict(shuffled).prediction,
  );

  const close = timed.book.bid_price1.slice(0, 900);
  const bars = { time: close.map((_, k) => START + 60_000 * k), A: close, B: close.toReversed() };
  const barModel = VolatilityModel.train({ bars }, options);
  const sliceBars = (start, end) => ({ bars: mapColumns(bars, (column) => column.slice(start, end)) });
  assertSameBits(
    runStream(barModel, (k) => sliceBars(30 * k, 30 * k + 30), 30),
    barModel.predict({ bars }).prediction,
  );
  assert.ok(barModel.stream().preview(sliceBars(0, 1)).A > 0);
  assertThrows(
    () => barModel.predict({ bars: mapColumns(bars, (column) => column.filter((_, k) => k % 5 === 0)) }),
    "INTERVAL_MISMATCH",
    /bars of 1m, not 5m/,
  );
});

/** Returns every row of the tables as `{ source: row }`, in time order. */
function listRows(tables) {
  const listTableRows = ([source, table]) =>
    Array.from(table.timestamp, (_, row) => ({ [source]: mapColumns(table, (column) => column[row]) }));
  const getTime = (row) => Object.values(row)[0].timestamp;
  return Object.entries(tables)
    .flatMap(listTableRows)
    .sort((a, b) => getTime(a) - getTime(b));
}
const listForecasts = (finished) => finished.flatMap(({ forecasts }) => Object.values(forecasts));

test("single ticks, saved and restored in the middle of a bucket, give the bits of a batch", () => {
  let live = model.stream();
  const finished = live.add(filterRows(timed, (bucket) => bucket < BUCKETS - 2));
  listRows(filterRows(timed, (bucket) => bucket >= BUCKETS - 2)).forEach((row, k) => {
    if (k % 200 === 50) live = model.stream(JSON.stringify(live));
    finished.push(...live.add(row));
  });
  assert.is(finished.at(-1).timeId, START + 600_000 * (BUCKETS - 2));
  assert.equal(live.preview(), model.stream(live.toJSON()).flush()[0].forecasts);
  assertSameBits(listForecasts([...finished, ...live.flush()]), model.predict(timed).prediction);
  assert.equal([live.flush(), live.preview()], [[], {}]);
});

test("single bars give a forecast with the bucket's last bar, and a bar sent again replaces itself", () => {
  const close = timed.book.bid_price1.slice(0, 900);
  const bars = { time: close.map((_, k) => START + 60_000 * k), A: close, B: close.toReversed() };
  const barModel = VolatilityModel.train({ bars }, { folds: 2, models: ["linear"] });
  const live = barModel.stream();
  const finished = Array.from(bars.time).flatMap((time, k) => {
    assert.equal(live.add({ bars: { time, symbol: "A", close: 7 } }), []);
    const now = live.add({ bars: { time, close: { A: bars.A[k], B: bars.B[k], C: 1 } } });
    assert.is(now.length, Number(k % 30 === 29));
    return now;
  });
  assertSameBits(listForecasts(finished), barModel.predict({ bars }).prediction);
  assert.equal(live.unknownStocks, ["C"]);
  assertThrows(() => live.add({ bars: { time: bars.time.at(-1), close: { A: 1 } } }), "LATE_BAR", /late.*has finished/);
});

test("ticks that are late, unnamed or of other columns are rejected, and so are edited ones in a saved state", () => {
  const live = model.stream();
  const [row] = listRows({ trades: selectBucket(6).trades });
  live.add(row);
  const state = JSON.stringify(live);
  const { stock_id: _stock, ...unnamed } = row.trades;
  const { size: _size, ...sizeless } = row.trades;
  assertThrows(() => live.add(filterRows(timed, (bucket) => bucket > 4)), "LATE_BAR", /late/);
  assertThrows(() => live.add({ trades: unnamed }), "MISSING_COLUMN", /no symbol or stock_id/);
  assertThrows(() => live.add({ trades: sizeless }), "MODEL_MISMATCH", /takes the columns/);
  assertThrows(() => live.add({ trades: { ...row.trades, price: -1 } }), "INVALID_PRICE", /price must be/);
  assertThrows(
    () => live.add({ bars: { time: row.trades.timestamp, close: { 0: 1 } } }),
    "MODEL_MISMATCH",
    /takes the columns/,
  );
  assertThrows(() => live.push(selectBucket(7)), "INVALID_STATE", /call flush first/);
  assert.is(JSON.stringify(live), state);
  const assertFiniteForecasts = (saved) => assert.ok(listForecasts(model.stream(saved).flush()).every(Number.isFinite));
  assert.ok(fuzz([JSON.parse(state)], mutateSavedData, assertFiniteForecasts, 200).rejected > 0);
});

test("preview does not advance, and revise replaces the last bucket, also after a restore", () => {
  const live = model.stream();
  const plain = model.stream();
  for (const stream of [live, plain]) for (let k = 0; k < 6; k++) stream.push(selectBucket(k));
  const partial = mapColumns(selectBucket(6), (table) => mapColumns(table, (column) => column.slice(0, 5)));
  assert.equal(live.preview(partial), live.push(partial));
  const restored = model.stream(live.toJSON());
  assert.equal(restored.revise(selectBucket(6)), plain.push(selectBucket(6)));
  assert.equal(restored.toJSON(), plain.toJSON());
});

test("a late, repeated or invalid bucket is rejected, and the state is unchanged", () => {
  const live = model.stream();
  assertThrows(() => live.revise(selectBucket(0)), "INVALID_STATE", /nothing to revise/);
  live.push(selectBucket(5));
  const state = JSON.stringify(live);
  const next = selectBucket(6);
  assertThrows(() => live.push(selectBucket(5)), "DUPLICATE_BAR", /already has the bucket at 2024-01-01T00:50:00Z/);
  assertThrows(() => live.push(selectBucket(4)), "LATE_BAR", /late/);
  assertThrows(() => live.preview(selectBucket(4)), "LATE_BAR", /late/);
  assertThrows(() => live.revise(next), "INVALID_TIME", /Only the last bucket/);
  assertThrows(() => live.push(timed), "INVALID_ARGUMENT", /one bucket at a time/);
  assertThrows(
    () => live.push({ ...next, book: { ...next.book, ask_price1: next.book.ask_price1.with(0, -1) } }),
    "INVALID_PRICE",
    /ask_price1 must be/,
  );
  assertThrows(() => live.push(null), "INSUFFICIENT_DATA", /Give a book/);
  assert.is(JSON.stringify(live), state);
  assert.is(live.timeId, START + 5 * 600_000);
  assert.is(Object.keys(live.push({ ...next, trades: selectBucket(-1).trades })).length, 5);
});

test("the state does not grow, and opens only with its own model", () => {
  const live = model.stream();
  const countValues = () => JSON.stringify(live).split(",").length;
  live.push(selectBucket(0));
  const initialCount = countValues();
  for (let k = 1; k < BUCKETS; k++) live.push(selectBucket(k));
  assert.is(countValues(), initialCount);
  assertThrows(
    () => VolatilityModel.train(timed, SMALL_OPTIONS).stream(live.toJSON()),
    "MODEL_MISMATCH",
    /saved by a model with other/,
  );
});

test("saved models of bars, and their streams with an open bucket, forecast as they did in every format version", () => {
  const bars = simulateMarket({ assets: 2, bars: 1200, gaps: false });
  const createBarsInput = (start) => ({ bars: mapColumns(bars, (column) => column.slice(start)) });
  for (const version of [1, 2]) {
    const fixture = JSON.parse(
      readFileSync(new URL(`../fixtures/volatility-bars-v${version}.json`, import.meta.url), "utf8"),
    );
    const opened = VolatilityModel.fromJSON(fixture.model);
    assertSameBits(opened.predict(createBarsInput(25)).prediction.slice(-2), fixture.forecasts);
    const live = opened.stream(fixture.stream);
    assertThrows(() => live.add(createBarsInput(1180)), "BAR_GAP");
    assertSameBits(listForecasts(live.add(createBarsInput(1175))), fixture.forecasts);
  }
});

test.run();
