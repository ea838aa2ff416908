// Each source of bars, in a file of our own making, gives the same panel as the clean values.
import { gzipSync } from "node:zlib";
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { readBars } from "quantwasm/io";
import { assertRejects } from "../support/assert.js";
import {
  assertPanel,
  toCandles,
  formatCsv,
  DAY,
  createFile,
  readFixture,
  createDirectory,
  formatIso,
  MINUTE,
  createSeries,
  START,
} from "./support.js";

const bars = createSeries();
const other = createSeries(15, { start: START + 3 * MINUTE, base: 40 });
const weekdays = createSeries(30, { start: Date.UTC(2025, 2, 3), step: DAY }).filter(
  ([time]) => new Date(time).getUTCDay() % 6,
);

const KLINE_HEADER =
  "open_time,open,high,low,close,volume,close_time,quote_volume,count,taker_buy_volume,taker_buy_quote_volume,ignore";
const toKlines = (rows, scale = 1) =>
  toCandles(rows).map(([time, ...rest]) => [time * scale, ...rest, (time + MINUTE) * scale - 1, 1, 2, 3, 4, 0]);

async function createZip(entries, options) {
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, ...options });
  for (const [name, text] of Object.entries(entries)) await writer.add(name, new Uint8ArrayReader(Buffer.from(text)));
  return writer.close();
}

test("Binance archive: zips, checksums, headers or none, milliseconds and microseconds, many files to an asset", async () => {
  const year = createSeries(20, { start: Date.UTC(2024, 11, 31, 23, 50) });
  const panel = await readBars(
    createDirectory({
      "BTCUSDT-1m-2024-12.csv": formatCsv(toKlines(year.slice(0, 10))),
      "BTCUSDT-1m-2025-01.zip": await createZip({
        "BTCUSDT-1m-2025-01.csv": formatCsv(toKlines(year.slice(10), 1000)),
      }),
      "BTCUSDT-1m-2025-01.zip.CHECKSUM": "0123  BTCUSDT-1m-2025-01.zip\n",
      "BTCUSDT-aggTrades-2025-01.csv": "1,2,3\n",
      "ETHUSDT-1m-2025-01-01.csv": formatCsv([KLINE_HEADER, ...toKlines(year.slice(10))]),
      "SOLUSDT-1m.csv": formatCsv([...toKlines(year.slice(0, 10)), ...toKlines(year.slice(10), 1000)]),
    }),
  );
  assertPanel(panel, { BTCUSDT: year, ETHUSDT: year.slice(10), SOLUSDT: year });
  assert.match(panel.notes.join(" "), /1 file \(not data\).*CHECKSUM.*1 file \(not bars\).*aggTrades/);
});

test("a zip of several files is read as a directory, and a corrupt one is rejected", async () => {
  const entries = {
    "a/BTC.csv": formatCsv(toCandles(bars)),
    "a/ETH.csv": formatCsv(toCandles(other)),
    "__MACOSX/a/._BTC.csv": "\0",
  };
  assertPanel(await readBars(createFile("all.zip", await createZip(entries))), { BTC: bars, ETH: other });
  const stored = Buffer.from(await createZip({ "BTC.csv": formatCsv(toCandles(bars)) }, { level: 0 }));
  await assertRejects(
    readBars(createFile("cut.zip", stored.subarray(0, 200))),
    "CORRUPT_DATA",
    /cut\.zip cannot be read as zip/,
  );
  stored.write("1300.25", stored.indexOf("1200.25"));
  await assertRejects(
    readBars(createFile("changed.zip", stored)),
    "CORRUPT_DATA",
    /changed\.zip cannot be read as zip/,
  );
});

test("ccxt JSON: numbers, strings, indented, by symbol, and with Python's NaN", async () => {
  const strings = toCandles(bars).map((candle) => candle.map(String));
  for (const text of [
    JSON.stringify(toCandles(bars)),
    JSON.stringify(strings),
    JSON.stringify(toCandles(bars), null, 2),
  ]) {
    assertPanel(await readBars(createFile("BTC_USDT-1m.json", text)), { BTC_USDT: bars });
  }
  const bySymbol = JSON.stringify({ "BTC/USDT": toCandles(bars), "ETH/USDT": toCandles(other) });
  assertPanel(await readBars(createFile("all.json", bySymbol)), { "BTC/USDT": bars, "ETH/USDT": other });
  const python = JSON.stringify(toCandles(bars)).replace("1200.25", "NaN");
  assertPanel(await readBars(createFile("BTC.json", python)), { BTC: bars.slice(1) });
});

test("freqtrade: Feather, JSON, gzip and Parquet, among other intervals and files that are not bars", async () => {
  const json = JSON.stringify(toCandles(bars));
  const files = createDirectory({
    "BTC_USDT-1m.feather": readFixture("bars-lz4.feather"),
    "ETH_USDT-1m.json": json,
    "SOL_USDT-1m.json.gz": gzipSync(json),
    "XRP_USDT-1m.parquet": readFixture("bars-snappy.parquet"),
    "futures/BTC_USDT_USDT-1m-futures.feather": readFixture("bars-zstd.feather"),
    "futures/BTC_USDT_USDT-8h-mark.feather": "not read",
    "futures/BTC_USDT_USDT-8h-funding_rate.feather": "not read",
    "futures/leverage_tiers_USDT.json": "{}",
    "ETH_USDT-5m.json": JSON.stringify(toCandles(createSeries(20, { step: 5 * MINUTE }))),
  });
  await assertRejects(readBars(files), "INTERVAL_MISMATCH", /mixed.*1m bars.*ETH_USDT-5m\.json has 5m bars.*interval/);
  const panel = await readBars(files, { interval: "1m" });
  assertPanel(panel, { BTC_USDT: bars, BTC_USDT_USDT: bars, ETH_USDT: bars, SOL_USDT: bars, XRP_USDT: bars });
  assert.match(panel.notes.join(" "), /2 files \(not bars\).*1 file \(another interval\)/);
});

test("G-Research: one long file in Unix seconds, with weights beside it", async () => {
  const toRows = (id, items) => items.map(([time, close]) => [time / 1000, id, 5, 1, 1, 1, close, 9, 1, ""]);
  const train = formatCsv([
    "timestamp,Asset_ID,Count,Open,High,Low,Close,Volume,VWAP,Target",
    ...toRows(2, bars),
    ...toRows(10, other),
  ]);
  const details = "Asset_ID,Weight,Asset_Name\n2,2.5,Bitcoin Cash\n0,4.25,Binance Coin\n10,1.125,Maker\n";
  const panel = await readBars(
    createDirectory({
      "asset_details.csv": details,
      "submission.csv": "group_num,row_id,Target\n0,0,0\n",
      "train.csv": train,
    }),
  );
  assertPanel(panel, { 2: bars, 10: other });
  assert.equal([...panel.weights], [1.125, 2.5]);
  const readWithDetails = (text) => readBars([createFile("train.csv", train), createFile("asset_details.csv", text)]);
  await assertRejects(
    readWithDetails(details.replace("10,", "11,")),
    "UNKNOWN_ASSET",
    /asset_details\.csv has no weight for asset "10"/,
  );
  await assertRejects(readWithDetails(details.replace("2.5", "-1")), "INVALID_VALUE", /line 2: a weight must be/);
});

test("one file for each asset, named less its exchange, interval, date and extension", async () => {
  const text = formatCsv(["time,close", ...bars]);
  for (const [name, asset] of Object.entries({
    "AAPL.csv": "AAPL",
    "AAPL (1).CSV": "AAPL",
    "BTC-USD.csv": "BTC-USD",
    "0700.HK.csv": "0700.HK",
    "2020.csv": "2020",
    "asset_5.csv": "asset_5",
    "sp500-index.csv": "sp500-index",
    "1000PEPE_USDT-1m.csv": "1000PEPE_USDT",
    "Binance_BTCUSDT_2021_minute.csv": "BTCUSDT",
    "BTCUSD_201225-1m-2020-10.csv": "BTCUSD_201225",
    "FX_IDC_EURUSD, 1.csv": "EURUSD",
    "CME_MINI_DL_ES1!, 1_a1b2c.csv": "ES1!",
    "NSE_BAJAJ_AUTO, 1.csv": "BAJAJ_AUTO",
    "C:\\data\\ETH_20250314.txt": "ETH",
  })) {
    assertPanel(await readBars(createFile(name, text)), { [asset]: bars });
  }
});

test("each vendor's interval suffix is recognized", async () => {
  for (const [requested, ...others] of [
    ["BTC-1m-2025-03", "BTC-1mo-2025-03", "BTC-1w-2025-03"],
    ["BTC-1m", "BTC-1Mo", "BTC-1Mo-futures"],
    ["Bitstamp_BTC_2025_minute", "Bitstamp_BTC_d", "Gemini_BTC_day", "Bitstamp_BTC_2025_1h"],
    ["BTC_M1_202503140930", "BTC_Daily_202503140000", "BTC_Weekly_202503140000", "BTC_Monthly_202503140000"],
    ["INDEX_BTC, 1", "INDEX_BTC, 1M", "INDEX_BTC, 1D", "INDEX_BTC, 30S"],
  ]) {
    for (const name of others) {
      const files = [
        createFile(`${requested}.csv`, formatCsv(toCandles(bars))),
        createFile(`${name}.csv`, formatCsv(toCandles(other))),
      ];
      await assertRejects(readBars(files), "INTERVAL_MISMATCH", /intervals are mixed.*interval/);
      assertPanel(await readBars(files, { interval: "1m" }), { BTC: bars });
    }
  }
});

test("a long table, under its usual names in any case and order, or under names given", async () => {
  const rows = [...bars.map(([t, c]) => [c, "BTC", formatIso(t)]), ...other.map(([t, c]) => [c, "ETH", formatIso(t)])];
  for (const header of ["close,symbol,time", "CLOSE,Ticker,DateTime", " Price , pair ,Timestamp"]) {
    assertPanel(await readBars(createFile("all.csv", formatCsv([header, ...rows]))), { BTC: bars, ETH: other });
  }
  const german = createFile("alle.csv", formatCsv(["Schluss,Wert,Zeit", ...rows]));
  assertPanel(await readBars(german), { BTC: bars, ETH: other });
  await assertRejects(
    readBars(createFile("a.csv", "Schluss,Wert\n5,A\n")),
    "MISSING_COLUMN",
    /a\.csv has no time column.*Schluss, Wert.*timeColumn/,
  );
  const names = { timeColumn: "zeit", symbolColumn: "Wert", closeColumn: "Schluss" };
  assertPanel(await readBars(german, names), { BTC: bars, ETH: other });
  await assertRejects(readBars(german, { ...names, closeColumn: "Ende" }), "MISSING_COLUMN", /no column "Ende"/);

  const bare = createFile("all.csv", formatCsv(rows));
  assertPanel(await readBars(bare), { BTC: bars, ETH: other });
  assertPanel(await readBars(bare, { closeColumn: "1", symbolColumn: "2", timeColumn: "3" }), {
    BTC: bars,
    ETH: other,
  });
});

test("a long table as JSON records, JSON Lines, pandas' layouts and Hive partitions", async () => {
  const records = bars.map(([time, close]) => ({ symbol: "BTC", time: formatIso(time), close }));
  const toIndexedColumn = (name) => Object.fromEntries(records.map((record, i) => [i, record[name]]));
  for (const text of [
    JSON.stringify(records),
    records.map((record) => JSON.stringify(record)).join("\r\n"),
    JSON.stringify({ columns: Object.keys(records[0]), data: records.map(Object.values) }),
    JSON.stringify({
      symbol: toIndexedColumn("symbol"),
      time: toIndexedColumn("time"),
      close: toIndexedColumn("close"),
    }),
  ]) {
    assertPanel(await readBars(createFile("all.json", text)), { BTC: bars });
  }
  const parts = createDirectory({ "symbol=BTC%2FUSDT/part-0.parquet": readFixture("bars-zstd.parquet") });
  assertPanel(await readBars(parts), { "BTC/USDT": bars });
});

test("a wide table, whose tickers may be numbers or look like a bar's fields", async () => {
  const late = new Map(other);
  const rows = bars.map(([time, close]) => [formatIso(time), close, late.get(time) ?? ""]);
  for (const [time, a, b] of [
    ["Date", "BTC", "ETH"],
    ["", "C", "LOW"],
    ["", "T", "DAY"],
    ["TS", "A", "B"],
    ["date", "7203", "6758"],
    ["time", "__proto__", "COIN"],
  ]) {
    const panel = await readBars(createFile("closes.csv", formatCsv([[time, a, b], ...rows])));
    assertPanel(
      panel,
      Object.fromEntries([
        [a, bars],
        [b, other],
      ]),
    );
  }
  await assertRejects(
    readBars(createFile("a.csv", formatCsv(["time,high,volume", ...rows]))),
    "MISSING_COLUMN",
    /no close column.*closeColumn/,
  );
});

test("CryptoDataDownload: a web address on top, newest first, seconds and milliseconds in one column", async () => {
  const rows = bars.map(([t, c], i) => [
    i < 5 ? t / 1000 : t,
    formatIso(t).slice(0, 19).replace("T", " "),
    "BTC/USD",
    1,
    1,
    1,
    c,
    3,
  ]);
  const text = formatCsv([
    "https://www.CryptoDataDownload.com",
    "unix,date,symbol,open,high,low,close,Volume BTC",
    ...rows.reverse(),
  ]);
  const panel = await readBars(createFile("Bitstamp_BTCUSD_2025_minute.csv", text));
  assertPanel(panel, { "BTC/USD": bars });
  assert.equal(panel.notes, ["Skipped 1 title line."]);
});

test("Kraken: no header, seconds, absent minutes, and the interval in the name", async () => {
  const traded = bars.filter((_, i) => i % 5 !== 2);
  const formatKraken = (items) => formatCsv(toCandles(items).map(([time, ...rest]) => [time / 1000, ...rest, 3]));
  const files = [
    createFile("XBTUSD_1.csv", formatKraken(traded)),
    createFile("XBTUSD_60.csv", formatKraken(createSeries(9, { step: 60 * MINUTE }))),
  ];
  await assertRejects(readBars(files), "INTERVAL_MISMATCH", /interval/);
  assertPanel(await readBars(files, { interval: "1m" }), { XBTUSD: traded });
});

test("without a header, open, close, high, low is not read in ccxt's order", async () => {
  const rows = createFile("A.json", JSON.stringify(toCandles(bars).map(([t, o, h, l, c, v]) => [t, o, c, h, l, v])));
  await assertRejects(readBars(rows), "AMBIGUOUS_COLUMN", /no header.*closeColumn/);
  assertPanel(await readBars(rows, { closeColumn: "3" }), { A: bars });
});

test("Yahoo: adjusted closes, null cells and no weekends; also with yfinance's header", async () => {
  const rows = weekdays.map(([time, close], i) => [
    formatIso(time).slice(0, 10),
    1,
    1,
    1,
    i < 9 ? 4 * close : close,
    close,
    100,
  ]);
  rows[4].fill("null", 1);
  const panel = await readBars(
    createFile("AAPL.csv", formatCsv(["Date,Open,High,Low,Close,Adj Close,Volume", ...rows])),
  );
  assertPanel(panel, { AAPL: weekdays.toSpliced(4, 1) }, DAY);
  assert.equal(panel.notes, ["Took 1 missing close as absent bars."]);

  const stacked = [
    "Price,Close,Volume",
    "Ticker,AAPL,AAPL",
    "Date,,",
    ...weekdays.map(([t, c]) => [formatIso(t).slice(0, 10), c, 5]),
  ];
  assertPanel(await readBars(createFile("AAPL.csv", formatCsv(stacked))), { AAPL: weekdays }, DAY);
});

test("yfinance: one ticker or several, by field or by ticker, with or without its index", async () => {
  const late = weekdays.slice(5).map(([time, close]) => [time, close / 4]);
  const rows = weekdays.map(([time, close], i) => [formatIso(time).slice(0, 10), close, late[i - 5]?.[1] ?? "", 7, 8]);
  const fields = "Close,Close,Volume,Volume";
  const tickers = "AAPL,7203.T,AAPL,7203.T";
  for (const header of [
    [`Price,${fields}`, `Ticker,${tickers}`, "Date,,,,"],
    [`Ticker,${tickers}`, `Price,${fields}`, "Datetime,,,,"],
    [`Date,${fields}`, `,${tickers}`],
    ["Price,Adj Close,Close,Close,Volume", `Ticker,${tickers}`, "Date,,,,"],
    [`Date,"('Close', 'AAPL')","('Close', '7203.T')","('Volume', 'AAPL')","('Volume', '7203.T')"`],
  ]) {
    assertPanel(
      await readBars(createFile("data.csv", formatCsv([...header, ...rows]))),
      { AAPL: weekdays, "7203.T": late },
      DAY,
    );
  }
  const one = formatCsv(["Date,Close,Open,Low,Volume", ",MSFT,MSFT,MSFT,MSFT", ...rows]);
  assertPanel(await readBars(createFile("data.csv", one)), { MSFT: weekdays }, DAY);
});

test("TradingView: indicator columns, and Unix seconds or an offset", async () => {
  for (const formatCell of [(time) => time / 1000, (time) => `${formatIso(time - 330 * MINUTE).slice(0, 19)}-05:30`]) {
    const text = formatCsv([
      "time,open,high,low,close,Plot,Plot,RSI",
      ...bars.map(([t, c]) => [formatCell(t), 1, 1, 1, c, "NaN", "", 50]),
    ]);
    assertPanel(await readBars(createFile("BINANCE_BTCUSDT, 1_a1b2c.csv", text)), { BTCUSDT: bars });
  }
});

test("MetaTrader: tabs, a date and a time column, UTF-16, and the older form without a header", async () => {
  const rows = bars.map(([t, c]) => [
    formatIso(t).slice(0, 10).replaceAll("-", "."),
    formatIso(t).slice(11, 19),
    1,
    1,
    1,
    c,
    9,
  ]);
  const text = formatCsv([["<DATE>", "<TIME>", "<OPEN>", "<HIGH>", "<LOW>", "<CLOSE>", "<TICKVOL>"], ...rows], "\t");
  for (const content of [text, Buffer.from(`\ufeff${text}`, "utf16le"), formatCsv(rows)]) {
    assertPanel(await readBars(createFile("EURUSD_M1_202503140930_202503140949.csv", content)), { EURUSD: bars });
  }
  const digits = rows.map(([date, clock, ...rest]) => [
    date.replaceAll(".", ""),
    Number(clock.replaceAll(":", "")),
    rest[3],
  ]);
  assertPanel(await readBars(createFile("EURUSD.txt", formatCsv(["<DATE>,<TIME>,<CLOSE>", ...digits]))), {
    EURUSD: bars,
  });
});

test("times of day without seconds or without minutes", async () => {
  const hours = createSeries(30, { start: Date.UTC(2025, 2, 14, 9), step: 60 * MINUTE });
  const formatDigits = (time) => formatIso(time).slice(11, 16).replace(":", "");
  for (const formatCell of [formatDigits, (time) => Number(formatDigits(time))]) {
    const rows = bars.map(([time, close]) => [formatIso(time).slice(0, 10), formatCell(time), close]);
    assertPanel(await readBars(createFile("A.csv", formatCsv(["Date,Time,Close", ...rows]))), { A: bars });
  }
  const formatHour = (h) => `${String(h % 12 || 12).padStart(2, "0")}-${h < 12 ? "AM" : "PM"}`;
  const rows = hours.map(([time, close]) => [
    `${formatIso(time).slice(0, 10)} ${formatHour(new Date(time).getUTCHours())}`,
    close,
  ]);
  assertPanel(await readBars(createFile("A.csv", formatCsv(["Date,Close", ...rows]))), { A: hours }, 60 * MINUTE);
});

test("a spreadsheet's re-save: semicolons, decimal commas, BOM, CRLF, a title, empty rows, day-first dates", async () => {
  const formatDayFirst = (time) => formatIso(time).replace(/(\d+)-(\d+)-(\d+).*/, "$3/$2/$1");
  const rows = weekdays.map(([time, close]) => [formatDayFirst(time), `"${close.toLocaleString("de-DE")}"`, ""]);
  const lines = [
    "sep=;",
    "Prices for March;;",
    ";;",
    "Date;Close;Note",
    ...rows.slice(0, 3),
    ";;",
    "",
    ...rows.slice(3),
    ";;",
  ];
  const panel = await readBars(createFile("DAX.csv", `\ufeff${formatCsv(lines, ";").replaceAll("\n", "\r\n")}`));
  assertPanel(panel, { DAX: weekdays }, DAY);
  assert.equal(panel.notes, ["Skipped 2 title lines.", "Skipped 3 empty rows."]);
});

test("dates and numbers in other formats", async () => {
  const days = createSeries(25, { start: Date.UTC(2025, 2, 1, 21, 5), step: DAY });
  const dates = [
    (d) => `3/${d}/2025 9:05 PM`,
    (d) => `${d}.3.25 21:05`,
    (d) => `${d}-Mar-25 21:05:00`,
    (d) => `"March ${d}, 2025 21:05"`,
    (d) => `2025/3/${d} 21:05:00.000`,
    (d) => `${d}.03.2025 22:05:00.000 GMT+0100`,
    (d) => `202503${String(d).padStart(2, "0")} 210500`,
    (d) => ` 2025-03-${String(d).padStart(2, "0")} 21:05:00 UTC `,
  ];
  const numbers = [
    (c) => `"$${c.toLocaleString("en-US")}"`,
    (c) => `"${c.toLocaleString("fr-FR")} €"`,
    (c) => c.toExponential(),
  ];
  for (const [k, date] of dates.entries()) {
    const text = formatCsv(["Date,Close", ...days.map(([, close], i) => [date(i + 1), numbers[k % 3](close)])]);
    assertPanel(await readBars(createFile("A.csv", text)), { A: days }, DAY);
  }
});

test.run();
