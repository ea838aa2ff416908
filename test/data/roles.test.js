// Column roles are inferred from, and validated against, the values.
import * as fc from "fast-check";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { readBars } from "quantwasm/io";
import { Random } from "../../dist/core/random.js";
import { toPanel } from "../../dist/data/bars.js";
import { assertClose, assertRejects, assertSameBits, assertThrows } from "../support/assert.js";
import {
  assertFields,
  createCsvFile,
  DAY,
  HOUR,
  MINUTE,
  ROLES,
  selectColumn,
  simulateBars,
  START,
  toColumns,
  toRows,
} from "./support.js";

const KEYS = ["time", ...ROLES];
const HEADERS = [
  ["Date", "Open", "High", "Low", "Close", "Volume"],
  ["t", "o", "h", "l", "c", "v"],
  ["T", "O", "H", "L", "C", "V"],
  ["Datum", "Eröffnung", "Hoch", "Tief", "Schluss", "Umsatz"],
  ["Fecha", "Apertura", "Máximo", "Mínimo", "Cierre", "Volumen"],
  ["Séance", "Ouverture", "Plus haut", "Plus bas", "Clôture", "Titres"],
  ["Дата", "Откр.", "Макс.", "Мин.", "Закр.", "Объём"],
  ["日期", "开盘", "最高", "最低", "收盘", "成交量"],
  ["日付", "始値", "高値", "安値", "Close", "出来高"],
];
const bars = simulateBars(120);
const formatTime = (time) => new Date(time).toISOString();
const barsArbitrary = fc
  .record({
    seed: fc.nat(),
    count: fc.integer({ min: 60, max: 300 }),
    gap: fc.constantFrom(0, 0.05, 0.3),
    price: fc.constantFrom(0.004, 35, 64_000),
  })
  .map(({ count, ...options }) => simulateBars(count, options));

test("any column order, row order and header language gives the same bars, from a file and from memory", async () => {
  const orderArbitrary = fc.shuffledSubarray([0, 1, 2, 3, 4, 5], { minLength: 6 });
  const property = fc.property(
    barsArbitrary,
    orderArbitrary,
    fc.constantFrom(...HEADERS),
    fc.boolean(),
    async (expected, order, header, isNewestFirst) => {
      const rows = (isNewestFirst ? expected.toReversed() : expected).map((bar) => ({
        ...bar,
        time: formatTime(bar.time),
      }));
      const keys = order.map((index) => KEYS[index]);
      const table = Object.fromEntries(order.map((index) => [header[index], selectColumn(rows, KEYS[index])]));
      const panel = await readBars(createCsvFile("AAA.csv", [Object.keys(table), ...toRows(rows, keys)]));
      assert.equal(panel.assets, ["AAA"]);
      assertFields(panel, expected);
      assertFields(toPanel(table), expected);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 120 });
});

test("any order of a candle's values gives the same bars, from a file and from memory", async () => {
  const property = fc.property(barsArbitrary, fc.shuffledSubarray(ROLES, { minLength: 5 }), async (expected, roles) => {
    const rows = toRows(expected, ["time", ...roles]);
    assertFields(toPanel(rows), expected);
    assertFields(await readBars(createCsvFile("AAA.csv", rows.toReversed())), expected);
  });
  await fc.assert(property, { seed: 2, numRuns: 80 });
});

test("each exchange's candles give the same bars", async () => {
  const rows = bars.map((bar, index) => ({
    ...bar,
    seconds: bar.time / 1000,
    vwap: (bar.open + bar.close) / 2,
    count: 3 + ((index * 7) % 31),
    flag: 1,
    closed: "true",
  }));
  for (const layout of [
    "time open close high low volume", // Bitfinex
    "seconds open close high low volume quote", // KuCoin
    "seconds quote close high low open volume closed", // Gate
    "seconds low high open close volume", // Coinbase
    "time open high low close volume volume quote flag", // OKX
    "seconds open high low close vwap volume count", // Kraken's API
    "time open high low close volume quote", // Bybit
  ]) {
    const candles = toRows(rows.toReversed(), layout.split(" ")).map((row) => row.map(String));
    assertFields(await readBars(new File([JSON.stringify(candles)], "AAA.json")), bars);
    assertFields(toPanel(candles), bars);
  }
  const htx = rows.map(({ seconds, open, close, low, high, volume, quote, count }) => ({
    id: seconds,
    open,
    close,
    low,
    high,
    amount: volume,
    vol: quote,
    count,
  }));
  assertFields(await readBars(new File([JSON.stringify(htx)], "AAA.json")), bars, ROLES.slice(0, 4));
});

test("a bar that is marked as forming is left out and counted", async () => {
  const rows = bars.map((bar, index) => ({ ...bar, confirm: Number(index < bars.length - 1) }));
  const okx = toRows(rows.toReversed(), [...KEYS, "volume", "quote", "confirm"]);
  const oanda = { ...toColumns(bars), complete: rows.map(({ confirm }) => confirm === 1) };
  for (const panel of [
    toPanel(okx),
    toPanel(oanda),
    await readBars(createCsvFile("AAA.csv", okx), { fields: ROLES }),
  ]) {
    assertFields(panel, bars.slice(0, -1));
    assert.equal(panel.notes, ["Left out 1 bar marked as still forming."]);
  }
});

test("names that contradict the values are an error, unless closeColumn is given", () => {
  for (const [a, b] of [
    ["close", "low"],
    ["close", "high"],
    ["close", "open"],
    ["high", "low"],
  ]) {
    const table = { ...toColumns(bars), [a]: selectColumn(bars, b), [b]: selectColumn(bars, a) };
    assertThrows(() => toPanel(table), "AMBIGUOUS_COLUMN", /names contradict the values.*closeColumn/);
    assertFields(toPanel(table, { closeColumn: a === "close" ? b : "close" }), bars, ["close"]);
  }
  assertThrows(
    () => toPanel({ ...toColumns(bars), close: selectColumn(bars, "volume") }),
    "MISSING_COLUMN",
    /"close" are not prices/,
  );
});

test("a close and a low that are swapped are an error even in three bars with gaps", () => {
  const table = toColumns(
    simulateBars(40, { gap: 1 })
      .filter(({ open, close }) => close > open)
      .slice(0, 3),
  );
  assertThrows(() => toPanel({ ...table, close: table.low, low: table.close }), "AMBIGUOUS_COLUMN", /contradict/);
});

test("prices without a close, or whose open and close cannot be told apart, are an error", async () => {
  const { time, open, high, low, close } = toColumns(bars);
  assertThrows(
    () => toPanel({ time, Erster: open, Hoch: high, Tief: low }),
    "MISSING_COLUMN",
    /three of one asset's four prices/,
  );
  await assertRejects(
    readBars(createCsvFile("AAA.csv", toRows(bars, ["time", "open", "high", "low", "volume"]))),
    "AMBIGUOUS_COLUMN",
    /closeColumn/,
  );
  const [a, b] = [0, 1].map((parity) => time.map((_, row) => (row % 4 < 2 === Boolean(parity) ? open : close)[row]));
  assertThrows(
    () => toPanel({ time, a, b, c: high, d: low }),
    "AMBIGUOUS_COLUMN",
    /which of . and .|which of ., . is the close/,
  );
  assertThrows(() => toPanel({ time, Hoch: high, Tief: low }), "MISSING_COLUMN", /highs and lows/);
  const second = toColumns(simulateBars(120, { seed: 2, price: 7 }));
  const both = {
    time,
    a1: open,
    a2: high,
    a3: low,
    a4: close,
    b1: second.open,
    b2: second.high,
    b3: second.low,
    b4: second.close,
  };
  assertThrows(() => toPanel(both), "AMBIGUOUS_COLUMN", /.4, .4 is the close/);
  assertFields(toPanel({ time, Schluss: close, Erster: open }), bars, ["open", "close"]);
});

test("rare bad rows and mostly flat bars do not change the roles", () => {
  const dirty = bars.map((bar, index) => (index % 40 === 7 ? { ...bar, high: bar.low, low: bar.high, open: 0 } : bar));
  const flat = simulateBars(600).map((bar, index) =>
    index % 10 < 3 ? bar : { ...bar, open: bar.close, high: bar.close, low: bar.close },
  );
  for (const expected of [dirty, flat]) {
    assertFields(toPanel(toColumns(expected)), expected);
    assertFields(toPanel(toRows(expected, KEYS)), expected);
    assertFields(toPanel(toRows(expected, ["time", "open", "close", "high", "low", "volume"])), expected);
  }
});

test("a word among the prices is reported, and never makes a row into a header", async () => {
  const rows = toRows(bars, KEYS);
  const insertWord = (row) => rows.with(row, rows[row].with(1, "#DIV/0!"));
  await assertRejects(readBars(createCsvFile("AAA.csv", insertWord(0))), "INVALID_VALUE", /first row has the time/);
  const panel = await readBars(createCsvFile("AAA.csv", [KEYS, ...insertWord(5)]));
  assertFields(panel, bars.with(5, { ...bars[5], open: NaN }));
  assert.match(panel.notes[0], /Took each invalid open as missing.*line 7: "#DIV\/0!"/);
  const duplicates = [["time", "A", "A"], ...toRows(bars, ["time", "close", "quote"])];
  await assertRejects(readBars(createCsvFile("all.csv", duplicates)), "AMBIGUOUS_COLUMN", /two columns named "A"/);
});

test("adjusted closes scale the other prices, or exclude them if there is no unadjusted close", () => {
  for (const factor of [0.25, 0.97, 0.995]) {
    const factors = bars.map((_, index) => (index < 90 ? factor : 1));
    const adjustPrices = (key) => bars.map((bar, index) => bar[key] * factors[index]);
    const { fields } = toPanel({ ...toColumns(bars), "Adj Close": adjustPrices("close") });
    for (const key of ROLES.slice(0, 4)) assertClose(fields[key], adjustPrices(key));
    assertSameBits(fields.unadjusted_close, selectColumn(bars, "close"));
    const panel = toPanel({ ...toColumns(bars), close: adjustPrices("close") });
    assertSameBits(panel.fields.close, adjustPrices("close"));
    assert.equal(Object.keys(panel.fields), ["close", "volume"]);
    assert.match(panel.notes[0], /Left out 3 columns.*open, high, low/);
  }
});

test("a long table in another language is split by its text column", async () => {
  const other = simulateBars(120, { seed: 2, price: 7 });
  const rows = bars.flatMap((bar, index) => [
    { ...bar, name: "AAA" },
    { ...other[index], name: "BBB" },
  ]);
  const panel = await readBars(
    createCsvFile("alle.csv", [["Wert", ...HEADERS[3]], ...toRows(rows, ["name", ...KEYS])]),
  );
  assert.equal(panel.assets, ["AAA", "BBB"]);
  for (const role of ROLES) assertSameBits(panel.fields[role], selectColumn(rows, role), role);
});

test("only the columns of a wide table that move like prices are assets", async () => {
  const property = fc.property(
    fc.nat(),
    fc.constantFrom(HOUR, DAY),
    fc.integer({ min: 100, max: 900 }),
    (seed, interval, count) => {
      const random = new Random(seed);
      const { time, close, volume } = toColumns(simulateBars(count, { seed, interval }));
      const dates = time.map((value) => new Date(value));
      const computeAverage = (_, row) => (row < 19 ? NaN : close.slice(row - 19, row + 1).reduce((a, b) => a + b) / 20);
      const assets = {
        AAA: close,
        MA: selectColumn(simulateBars(count, { seed: seed + 1, volatility: 0.06 }), "close"),
        CRASH: close.map((value, row) => value * 0.7 ** Math.max(0, Math.min(row - 50, 8))),
        PEG: time.map(() => 1 + 0.0002 * random.nextNormal()),
        YEN: selectColumn(simulateBars(count, { seed: seed + 2, price: 800 }), "close").map(Math.round),
      };
      const others = {
        Jahr: dates.map((date) => date.getUTCFullYear()),
        Monat: dates.map((date) => date.getUTCMonth() + 1),
        Tag: dates.map((date) => date.getUTCDate()),
        Stunde: dates.map((date) => date.getUTCHours()),
        Zeile: time.map((_, row) => row + 1),
        Ende: time.map((value) => value + interval - 1),
        Volume: volume,
        Anzahl: volume.map(Math.ceil),
        Rendite: close.map((value, row) => value / close[row - 1] - 1),
        Mittel: close.map(computeAverage),
        Oszillator: time.map(() => 40 + 20 * random.nextUniform()),
        Schalter: time.map(() => random.nextInteger(2)),
        AAA_rsi_14: close.map((value) => value / 3),
      };
      const panel = toPanel({ time, ...others, ...assets });
      assert.equal(panel.assets, Object.keys(assets).sort());
      assert.match(panel.notes[0], /Left out 13 columns, since the values do not move like prices: Jahr, Monat/);
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 40 });
});

test("correlated assets that start at one price stay separate assets", async () => {
  const property = fc.property(
    fc.nat(),
    fc.integer({ min: 2, max: 30 }),
    fc.integer({ min: 30, max: 200 }),
    (seed, assetCount, count) => {
      const market = simulateBars(count, { seed, price: 1 });
      const createAsset = (_, asset) => [
        assetCount > 6 && !asset ? "HIGH" : `S${asset}`,
        simulateBars(count, { seed: seed + 1 + asset, price: 100, volatility: 0.004 }).map(
          ({ close }, row) => close * market[row].close,
        ),
      ];
      const table = {
        time: selectColumn(market, "time"),
        ...Object.fromEntries(Array.from({ length: assetCount }, createAsset)),
      };
      assert.is(toPanel(table).assets.length, assetCount);
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 100 });
});

test("trades and quotes need resample, which aggregates them", async () => {
  const random = new Random(5);
  const ticks = bars.flatMap(({ time, open, high, low, close }) => {
    const offset = 1 + random.nextInteger(50_000);
    return [
      [time, open],
      [time + offset, high],
      [time + offset, low],
      [time + offset + 1 + random.nextInteger(900), close],
    ];
  });
  const expected = bars.slice(0, -1).map((bar) => ({ ...bar, volume: 2 }));
  const trades = ticks.map(([time, price], index) => [
    1_101_000_001 + index,
    price,
    0.5,
    index,
    index,
    time,
    "True",
    "True",
  ]);
  for (const file of [
    createCsvFile("AAA-aggTrades-2025-03.csv", trades),
    createCsvFile(
      "AAA.csv",
      ticks.map(([time, price]) => [time / 1000, price, 0.5]),
    ),
    createCsvFile("AAA.csv", [["timestamp", "price", "volume"], ...ticks.map((tick) => [...tick, 0.5])]),
  ]) {
    await assertRejects(readBars(file), "MISSING_OPTION", /trades or quotes.*resample/);
    assertFields(await readBars(file, { resample: "1m" }), expected);
  }
  const quotes = createCsvFile(
    "AAA.csv",
    ticks.map(([time, price]) => ["AAA/USD", formatTime(time), price - 0.01, price + 0.01]),
  );
  assertClose((await readBars(quotes, { resample: "1m" })).close, selectColumn(expected, "close"));
});

test("an id or the time of a bar's last trade is not taken for its time", async () => {
  const formatRows = (getRow) => bars.map((bar, index) => getRow(bar, index));
  for (const rows of [
    formatRows(({ time, close, volume }, index) => [3_301_000_001 + index, close, volume, 1000 * time, "True"]),
    [
      ["agg_trade_id", "price", "transact_time"],
      ...formatRows(({ time, close }, index) => [1_101_000_001 + index, close, time]),
    ],
    [
      ["timestamp", "candle_time_utc", "close"],
      ...formatRows(({ time, close }, index) => [time + 58_001 + index, formatTime(time), close]),
    ],
  ]) {
    assertFields(await readBars(createCsvFile("AAA.csv", rows)), bars, ["close"]);
  }
});

test("bars that open a few seconds late, or are stamped at their close, are moved to the grid", () => {
  const late = bars.map((bar, index) => ({ ...bar, time: bar.time + (index > 30 && index < 70 ? 14_500 : 0) }));
  const panel = toPanel({ A: toColumns(late) });
  assertFields(panel, bars);
  assert.match(panel.notes[0], /Moved 39 bars that opened under 30 seconds late/);
  assertFields(toPanel(toColumns(bars.map((bar) => ({ ...bar, time: bar.time + MINUTE - 1 })))), bars);
  const seconds = simulateBars(120, { interval: 5000 });
  assertFields(toPanel(toColumns(seconds)), seconds);
});

test("daily bars at local midnights align by date, across a change of daylight saving time", () => {
  const daily = simulateBars(60, { interval: DAY });
  const shiftTimes = (getOffset) =>
    toColumns(daily.map((bar, index) => ({ ...bar, time: bar.time - getOffset(index) * HOUR })));
  const panel = toPanel({
    NY: shiftTimes((index) => (index < 7 ? -5 : -4)),
    LON: shiftTimes((index) => Number(index > 27)),
    BOM: shiftTimes(() => 5.5),
    TYO: shiftTimes(() => 9),
  });
  assertSameBits(panel.times, selectColumn(daily, "time"));
  assert.is(panel.fields.close.length, 4 * daily.length);
});

test("months are an interval, and a last row off the grid is left out", () => {
  const monthly = simulateBars(30).map((bar, index) => ({ ...bar, time: Date.UTC(2022, index) }));
  const hourly = simulateBars(30, { interval: HOUR });
  for (const [expected, interval, delay] of [
    [monthly, "1mo", 11 * DAY],
    [hourly, "1h", 17 * MINUTE],
  ]) {
    const panel = toPanel(toColumns(expected.concat({ ...bars[0], time: expected.at(-1).time + delay })), { interval });
    assertFields(panel, expected);
    assert.match(panel.notes[0], /Left out 1 last row off the time grid/);
  }
  // A session's first bar is off the previous session's grid, and is a bar.
  const sessions = hourly.map((bar, index) => ({
    ...bar,
    time: START + index * HOUR + (Math.floor((index + 1) / 10) % 2) * 30 * MINUTE,
  }));
  assertFields(toPanel(toColumns(sessions)), sessions);
});

test.run();
