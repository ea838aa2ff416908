import { tableFromArrays } from "apache-arrow";
import * as fc from "fast-check";
import { bucketFeatures, VolatilityData } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { mapColumns, simulateStock, simulateStocks, START } from "../support/order-flow.js";
import { filterRows } from "./support.js";

const computeSum = (values) => values.reduce((sum, value) => sum + value, 0);
const REFERENCE_STATISTICS = {
  sum: computeSum,
  rv: (values) => Math.sqrt(computeSum(values.map((value) => value * value))),
  mean: (values) => computeSum(values) / values.length,
  sd: (values) =>
    values.length < 2
      ? NaN
      : REFERENCE_STATISTICS.rv(values.map((value) => value - REFERENCE_STATISTICS.mean(values))) /
        Math.sqrt(values.length - 1),
};

/** Computes every windowed measure of one bucket's quotes directly from its definition. */
function computeReferenceMeasures(rows) {
  const computeWap = (q, k) =>
    (q[`bid_price${k}`] * q[`ask_size${k}`] + q[`ask_price${k}`] * q[`bid_size${k}`]) /
    (q[`bid_size${k}`] + q[`ask_size${k}`]);
  const createReturnSeries = (price) => (q, i) => (i ? Math.log(price(q) / price(rows[i - 1])) : NaN);
  const quoted = ["bid_price1", "ask_price1", "bid_price2", "ask_price2"];
  const series = {
    return: createReturnSeries((q) => computeWap(q, 1)),
    wap2_return: createReturnSeries((q) => computeWap(q, 2)),
    ...Object.fromEntries(quoted.map((name) => [`${name}_return`, createReturnSeries((q) => q[name])])),
    wap1: (q) => computeWap(q, 1),
    wap2: (q) => computeWap(q, 2),
    wap_balance: (q) => Math.abs(computeWap(q, 1) - computeWap(q, 2)),
    price_spread: (q) => (q.ask_price1 - q.bid_price1) / ((q.ask_price1 + q.bid_price1) / 2),
    bid_spread: (q) => q.bid_price1 - q.bid_price2,
    ask_spread: (q) => q.ask_price1 - q.ask_price2,
    total_volume: (q) => q.bid_size1 + q.ask_size1 + q.bid_size2 + q.ask_size2,
    volume_imbalance: (q) => Math.abs(q.ask_size1 + q.ask_size2 - q.bid_size1 - q.bid_size2),
  };
  const actual = {};
  for (let w = 0; w < 4; w++) {
    const selectWindow = (values) => values.filter((_, i) => rows[i].seconds_in_bucket >= 150 * w);
    actual[`book.count.${w}`] = selectWindow(rows).length || NaN;
    for (const [name, value] of Object.entries(series)) {
      const known = selectWindow(rows.map(value)).filter((x) => !Number.isNaN(x));
      for (const [statistic, computeStatistic] of Object.entries(REFERENCE_STATISTICS)) {
        if (statistic !== "rv" || name.endsWith("return"))
          actual[`book.${name}.${statistic}.${w}`] = selectWindow(rows).length ? computeStatistic(known) : NaN;
      }
    }
  }
  return actual;
}

test("book measures agree with their definitions, for short and long buckets, large moves and a missing level 2", async () => {
  const assertMatchesReference = (lengths, move, seed) => {
    const random = new Random(seed);
    const createQuote = (time_id, seconds_in_bucket) => {
      const bid = 100 * (1 + move * random.nextUniform());
      const prices = {
        bid_price1: bid,
        ask_price1: bid + 0.1,
        bid_price2: random.nextInteger(9) ? bid - random.nextUniform() : NaN,
        ask_price2: bid + 0.3,
      };
      const sizes = ["bid_size1", "ask_size1", "bid_size2", "ask_size2"].map((name) => [
        name,
        1 + random.nextInteger(99),
      ]);
      return { time_id, seconds_in_bucket, ...prices, ...Object.fromEntries(sizes) };
    };
    const buckets = lengths.map((length, id) =>
      Array.from(new Int32Array(length).map(() => random.nextInteger(600)).sort(), (second) => createQuote(id, second)),
    );
    const book = mapColumns(buckets[0][0], (_, name) => buckets.flat().map((row) => row[name]));
    const { features } = bucketFeatures({ book }, { bucket: 600 });
    buckets.forEach((rows, b) => {
      const expected = Object.entries(computeReferenceMeasures(rows));
      assert.is(expected.length, 4 * 49);
      for (const [label, value] of expected)
        assertClose(features[label][b], value, { tolerance: 2e-7, absolute: 1e-12, label });
    });
  };
  assertMatchesReference([3, 2100, 1000, 1049, 5], 0.001, 0);
  const lengths = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 6 });
  await fc.assert(fc.property(lengths, fc.constantFrom(0.001, 0.03, 5), fc.nat(), assertMatchesReference), {
    seed: 1,
    numRuns: 40,
  });
});

test("a bucket of trades, worked by hand", () => {
  const trades = {
    timestamp: [0, 20, 31, 44].map((second) => START + 1000 * second),
    price: [100, 110, 110, 99],
    size: [1, 2, 3, 4],
  };
  const { timeId, stock, features } = bucketFeatures({ trades }, { bucket: "1m" });
  assert.equal([[...timeId], stock], [[START], ["asset"]]);
  const up = Math.log(1.1);
  const down = -Math.log(0.9);
  const expected = {
    "return.rv.0": Math.hypot(up, down),
    "return.rv.2": down,
    "return.rv.3": NaN,
    "size.sum.1": 9,
    "count.2": 2,
    path: up + down,
    jump: down,
    moves: 2,
    range: down,
  };
  for (const [label, value] of Object.entries(expected))
    assertClose(features[`trades.${label}`][0], value, { tolerance: 1e-7, label });
});

test("the tick of rescaled prices determines the original price", () => {
  const shape = { buckets: 10, rows: 300 };
  const rescaled = mapColumns(simulateStock(3, shape), (table) =>
    mapColumns(table, (column) => new Float32Array(column)),
  );
  const { features } = bucketFeatures(rescaled);
  const real = bucketFeatures(simulateStock(3, { ...shape, timed: true })).features["book.wap1.mean.0"];
  for (const name of ["book.tick", "trades.tick"])
    assertClose(
      features[name].map((tick) => 0.01 / tick),
      real,
      { tolerance: 0.02, label: name },
    );
});

const tables = simulateStocks(3, { buckets: 8, timed: true });
const whole = bucketFeatures(tables);

function assertSameFeatures(actual, expected = whole) {
  assert.equal([actual.stock, actual.timeId], [expected.stock, expected.timeId]);
  for (const [name, values] of Object.entries(expected.features)) assertSameBits(actual.features[name], values, name);
}

test("rows may come in any order, as Arrow, under other spellings, or in chunks split at any row", () => {
  const reorderRows = (permuteRows) =>
    mapColumns(tables, (table) => {
      const rows = permuteRows([...table.stock_id.keys()]);
      return mapColumns(table, (column) => rows.map((row) => column[row]));
    });
  assertSameFeatures(bucketFeatures(reorderRows((rows) => new Random(1).shuffle(rows))));
  assertSameFeatures(bucketFeatures(reorderRows((rows) => rows.reverse())));
  const { stock_id, timestamp, size, ...rest } = tables.trades;
  const trades = {
    Symbol: Array.from(stock_id, String),
    Time: Array.from(timestamp, (time) => new Date(time).toISOString()),
    QTY: size,
    ...rest,
  };
  assertSameFeatures(bucketFeatures({ book: tableFromArrays(tables.book), trades }));

  const data = new VolatilityData().addTrades(tables.trades);
  for (let start = 0; start < tables.book.stock_id.length; start += 77) {
    const chunk = mapColumns(tables.book, (column) => column.slice(start, start + 77));
    data.addBook(chunk);
    for (const column of Object.values(chunk)) column.fill(-1);
  }
  assertSameFeatures(bucketFeatures(data));
});

test("bars are cut into buckets of closes", () => {
  const time = Array.from({ length: 60 }, (_, k) => START + 60_000 * k);
  const { timeId, features } = bucketFeatures({ bars: { time, close: time.map((_, k) => (k % 2 ? 101 : 100)) } });
  assert.equal([...timeId], [START, START + 1_800_000]);
  assertClose(
    features["bars.return.rv.0"],
    [1, 1].map(() => Math.sqrt(29) * Math.log(1.01)),
    { tolerance: 1e-7 },
  );
  assertThrows(
    () => bucketFeatures({ bars: { time, close: time } }, { bucket: 120 }),
    "INVALID_OPTION",
    /fewer than 4 bars of 1m/,
  );
});

test("a row with no price is skipped, a crossed quote is kept, and both are counted", () => {
  const book = {
    timestamp: [1, 2, 3, 4].map((k) => START + k),
    bid: [10, null, 12, 10],
    ask: [10, 11, 11, 11],
    bid_size: [1, 1, 1, 0],
    ask_size: [1, 1, 1, 0],
  };
  const { features, notes } = bucketFeatures({ book });
  assertClose(features["book.return.rv.0"][0], Math.log(1.15), { tolerance: 1e-7 });
  assert.ok(features["book.price_spread.mean.0"][0] < 0);
  assert.match(notes.join(), /Skipped 2 rows.*Kept 1 crossed quote/);
});

test("one outlying time in 1970 adds one bucket", () => {
  const trades = { timestamp: ["1970-01-02T00:00:00Z", "2024-01-01T00:00:00Z"], price: [1, 2] };
  assert.is(bucketFeatures({ trades }).timeId.length, 2);
});

test("a rejected table names the cause and changes nothing", () => {
  const data = new VolatilityData().addBook(tables.book).addTrades(tables.trades);
  const editCell = (name, value) => ({ ...tables.trades, [name]: Array.from(tables.trades[name]).with(4, value) });
  assertThrows(
    () => data.addTrades(editCell("price", 0)),
    "INVALID_PRICE",
    /trades, data row 5: price must be a positive number/,
  );
  assertThrows(
    () => data.addTrades(editCell("size", -1), { name: "a.csv" }),
    "INVALID_VALUE",
    /a.csv, data row 5: size must be zero or/,
  );
  assertThrows(() => data.addTrades(editCell("price", "ten")), "INVALID_VALUE", /price\[4\] must be a number/);
  assertThrows(() => data.addTrades(editCell("timestamp", null)), "INVALID_TIME", /data row 5: NaN is not a time/);
  assertThrows(() => data.addTrades(editCell("stock_id", null)), "INVALID_VALUE", /stock_id must be a name/);
  assertThrows(
    () => data.addTrades(editCell("stock_id", "A\tB")),
    "INVALID_VALUE",
    /stock_id must be a name or a number, not "A\\tB"/,
  );
  assertThrows(
    () => data.addTrades(editCell("stock_id", "-1")),
    "DUPLICATE_ASSET",
    /differ only in case or separators/,
  );
  assertThrows(() => data.addTrades({ timestamp: [START], cost: [1] }), "MISSING_COLUMN", /no column price/);
  assertThrows(() => data.addTrades({ timestamp: [START], price: [1] }), "MISSING_COLUMN", /and earlier tables/);
  assertThrows(() => data.addTrades(simulateStock(9).trades), "INVALID_TIME", /cannot be mixed/);
  assertSameFeatures(bucketFeatures(data));

  data.addBook(filterRows(tables, (bucket) => bucket === 3).book);
  assertThrows(
    () => bucketFeatures(data),
    "DUPLICATE_BAR",
    /overlap: both have 0 in the bucket at 2024-01-01T00:30:00Z/,
  );
  assertThrows(
    () => bucketFeatures(simulateStock(0), { bucket: 300 }),
    "INVALID_VALUE",
    /below the bucket's length of 300 s/,
  );
  assertThrows(() => bucketFeatures({ books: tables.book }), "UNKNOWN_OPTION", /Did you mean "book"/);
  assertThrows(() => bucketFeatures({}), "INSUFFICIENT_DATA", /Give a book, trades or bars/);
});

test.run();
