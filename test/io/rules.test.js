// The rules that hold for bars from any source.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import * as arrow from "apache-arrow";
import * as fc from "fast-check";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { readBars } from "quantwasm/io";
import { defineDenseClose } from "../../dist/data/panel.js";
import { toPanel } from "../../dist/data/bars.js";
import { readTimes } from "../../dist/data/time.js";
import { assertThrows, assertRejects, assertSameBits } from "../support/assert.js";
import {
  assertPanel,
  toCandles,
  formatCsv,
  DAY,
  createFile,
  formatIso,
  MINUTE,
  createSeries,
  START,
} from "./support.js";

const bars = createSeries();
const other = createSeries(15, { base: 40 });
const readCloseRows = (rows, options) => readBars(createFile("A.csv", formatCsv(["time,close", ...rows])), options);

test("every source reads the same in another time zone and locale", () => {
  const env = { ...process.env, TZ: "Pacific/Chatham", LANG: "tr_TR.UTF-8", LC_ALL: "tr_TR.UTF-8" };
  const run = spawnSync(process.execPath, [fileURLToPath(new URL("sources.test.js", import.meta.url))], {
    env,
    encoding: "utf8",
  });
  assert.is(run.status, 0, run.stdout);
  assert.match(run.stdout, /Passed: +[1-9]/);
});

test("every shape in memory gives the same panel", () => {
  const rows = [...bars.map((bar) => [...bar, "BTC"]), ...other.map((bar) => [...bar, "ETH"])];
  const selectColumn = (items, k) => items.map((row) => row[k]);
  const long = { time: selectColumn(rows, 0), close: selectColumn(rows, 1), symbol: selectColumn(rows, 2) };
  const createTable = (items) => ({
    date: selectColumn(items, 0).map((time) => new Date(time)),
    Close: selectColumn(items, 1).map(String),
  });
  const vectors = new arrow.Table({
    time: arrow.vectorFromArray(long.time, new arrow.TimestampNanosecond()),
    symbol: arrow.vectorFromArray(long.symbol),
    close: arrow.vectorFromArray(long.close),
  });
  for (const input of [
    long,
    { ...long, time: BigInt64Array.from(long.time, (time) => BigInt(time) * 1000n) },
    {
      time: selectColumn(bars, 0).map(formatIso),
      BTC: selectColumn(bars, 1),
      ETH: bars.map((_, i) => other[i]?.[1] ?? null),
    },
    { ETH: toCandles(other), BTC: toCandles(bars).map((candle) => candle.map(String)), SOL: [] },
    { BTC: createTable(bars), ETH: createTable(other) },
    vectors.slice(9).concat(vectors.slice(0, 9)),
    toPanel(long),
  ]) {
    assertPanel(toPanel(input), { BTC: bars, ETH: other });
  }
  assertPanel(toPanel(toCandles(bars)), { asset: bars });
  assertPanel(toPanel(toCandles(bars.slice(0, 1))), { asset: bars.slice(0, 1) }, NaN);
});

test("invalid input is rejected", () => {
  assertThrows(() => toPanel("bars.csv"), "INVALID_ARGUMENT", /bars must be a table/);
  assertThrows(() => toPanel([]), "INSUFFICIENT_DATA", /no bars/);
  assertThrows(() => toPanel({ BTC: [[START, 1]] }), "INVALID_ARGUMENT", /bars\.BTC, row 0: a candle must be/);
  assertThrows(() => toPanel({ time: [START], close: ["1,5"] }), "INVALID_PRICE", /row 0: a close must be.*"1,5"/);
  assertThrows(() => toPanel(toCandles(bars), { intervall: 1 }), "UNKNOWN_OPTION", /Did you mean "interval"/);
  const panel = defineDenseClose(toPanel(toCandles(bars)));
  assertThrows(
    () => toPanel({ ...panel, times: panel.times.toReversed() }),
    "INVALID_ARGUMENT",
    /times must be ascending/,
  );
  assertThrows(() => toPanel({ ...panel, close: panel.close.with(3, 0) }), "INVALID_ARGUMENT", /close\[3\] is 0/);
  assertThrows(() => toPanel({ ...panel, close: panel.close.slice(1) }), "LENGTH_MISMATCH", /has 19 values/);
});

test("times: Arrow's units, epochs by size, and ISO 8601", () => {
  const times = [START, null, START + 1000];
  for (const unit of ["SECOND", "MILLISECOND", "MICROSECOND", "NANOSECOND"]) {
    const vector = arrow.vectorFromArray([0, ...times], new arrow.Timestamp(arrow.TimeUnit[unit])).slice(1);
    assertSameBits(readTimes(vector, "t"), [START, NaN, START + 1000], unit);
  }
  const offMinuteTime = START + 123;
  assertSameBits(
    readTimes([offMinuteTime / 1000, offMinuteTime, offMinuteTime * 1000, BigInt(offMinuteTime) * 1_000_000n], "t"),
    [offMinuteTime, offMinuteTime, offMinuteTime, offMinuteTime],
  );
  assertSameBits(readTimes([0, MINUTE, 5e8], "t"), [0, MINUTE, 5e8]);
  assertSameBits(readTimes([20240229], "t"), [Date.UTC(2024, 1, 29)]);
  const texts = ["2025-03-14 09:30", "2025-03-14T09:30:00.000000Z", "2025-03-14T15:15:00+0545", "2025-03-13T23:30-10"];
  assertSameBits(readTimes(texts, "t"), Array(4).fill(START));
  for (const text of ["2025-02-29", "2025-13-01", "2025-03-14T25:00", "2025-03-14 09:30 EST", "soon"]) {
    assertThrows(() => readTimes([text], "t"), "INVALID_TIME", /t\[0\]: .* is not a time/);
  }
});

test("rows may come in any order, split over any files, and an exact duplicate counts once", async () => {
  const rows = [...bars.map((bar) => ["BTC", ...bar]), ...other.map((bar) => ["ETH", ...bar])];
  const shuffled = fc.shuffledSubarray([...rows, ...rows.slice(5, 8)], { minLength: rows.length + 3 });
  const property = fc.property(shuffled, fc.nat(rows.length), async (order, cut) => {
    const files = [order.slice(0, cut), order.slice(cut)].map((part, k) =>
      createFile(`${k}.csv`, formatCsv(["symbol,time,close", ...part])),
    );
    const panel = await readBars(files);
    assertPanel(panel, { BTC: bars, ETH: other });
    assert.is(panel.notes.at(-1), "Merged 3 exact duplicates.");
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("two different closes for one time are both shown", async () => {
  await assertRejects(
    readCloseRows([...bars, [START, 7]]),
    "DUPLICATE_BAR",
    /A has two different closes at 2025-03-14T09:30:00Z: 1200\.25 \(A\.csv, line 2\) and 7 \(A\.csv, line 22\)/,
  );
});

test("names that differ only in case, separators or width collide", () => {
  for (const [a, b] of [
    ["BTC/USDT:USDT", "btc_usdt_usdt"],
    ["BTC", "ＢＴＣ"],
  ]) {
    assertThrows(() => toPanel({ [a]: toCandles(bars), [b]: toCandles(bars) }), "DUPLICATE_ASSET", /collide/);
  }
});

test("an accent is the same whether composed or not", () => {
  assertPanel(toPanel({ Café: toCandles(bars.slice(0, 9)), "Cafe\u0301": toCandles(bars.slice(9)) }), { Café: bars });
});

test("a missing close is an absent bar, and a bad one names its line", async () => {
  for (const cell of ["", " ", "null", "NaN", "#N/A"]) {
    assertPanel(await readCloseRows(bars.with(4, [bars[4][0], cell])), { A: bars.toSpliced(4, 1) });
  }
  for (const cell of ["0", "-3", "inf", "12abc", "0x10", "#DIV/0!", "TRUE", "5%"]) {
    await assertRejects(
      readCloseRows(["", ...bars.with(4, [bars[4][0], cell])]),
      ["0", "-3", "inf"].includes(cell) ? "INVALID_PRICE" : "INVALID_VALUE",
      /A\.csv, line 7: .*(close|number)/,
    );
  }
  await assertRejects(readCloseRows(bars.with(4, ["", 5])), "INVALID_TIME", /line 6: the bar has a close but no time/);
});

test("lines are counted correctly in later chunks, and after quoted line breaks", async () => {
  const rows = createSeries(9000).map((bar, i) => [...bar, i % 3 ? "" : '"two\r\nlines"']);
  assertPanel(await readBars(createFile("A.csv", formatCsv(["time,close,note", ...rows]))), { A: createSeries(9000) });
  rows[8999][1] = -1;
  await assertRejects(
    readBars(createFile("A.csv", formatCsv(["time,close,note", ...rows]))),
    "INVALID_PRICE",
    /line 12001:/,
  );
});

test("a short or long row is an error, and is never merged with the next", async () => {
  const rows = toCandles(createSeries(5000));
  for (const [at, row] of [
    [4000, [START, 1, 1]],
    [4000, [...rows[4000], 9]],
    [4999, rows[4999].slice(0, 5)],
  ]) {
    await assertRejects(
      readBars(createFile("A.csv", formatCsv(rows.with(at, row)))),
      "CORRUPT_DATA",
      new RegExp(`line ${at + 1}: the row has`),
    );
  }
  await assertRejects(readCloseRows(bars.with(2, [START, '"5'])), "CORRUPT_DATA", /line 4: a quotation mark/);
});

test("nights, weekends and clock changes are not absences, and leave the interval as it is", async () => {
  const sessions = [0, 1, 4].flatMap((day) => createSeries(7, { start: START + day * DAY, step: 60 * MINUTE }));
  assertPanel(await readCloseRows(sessions), { A: sessions }, 60 * MINUTE);
  const local = createSeries(40, { step: DAY }).map(([time, close], i) => [i < 20 ? time : time - 60 * MINUTE, close]);
  assertPanel(await readCloseRows(local), { A: local }, DAY);
});

test("mixed intervals are found from the times alone, and interval chooses", () => {
  const hourly = createSeries(20, { step: 60 * MINUTE });
  const input = { A: toCandles(bars), B: toCandles(hourly) };
  assertThrows(() => toPanel(input), "INTERVAL_MISMATCH", /A has 1m bars and B has 1h bars.*interval/);
  assertPanel(toPanel(input, { interval: "1h" }), { B: hourly }, 60 * MINUTE);
  assertThrows(
    () => toPanel(toCandles(bars), { interval: "1h" }),
    "INTERVAL_MISMATCH",
    /1m apart, not 1h.*does not resample/,
  );
  const shifted = createSeries(20, { start: START + 30 * MINUTE, step: 60 * MINUTE });
  assertThrows(
    () => toPanel({ A: toCandles(hourly), B: toCandles(shifted) }),
    "INTERVAL_MISMATCH",
    /open at different times/,
  );
});

test("an outlier time is an error that names its row", async () => {
  await assertRejects(readCloseRows([...bars, [0, 5]]), "INVALID_TIME", /line 22: .*1970/);
  await assertRejects(
    readCloseRows([...bars, ["2052-03-14", 5]].map(([t, c]) => [formatIso(t), c])),
    "INVALID_TIME",
    /line 22: the time 2052.* is far from/,
  );
  assertThrows(
    () => toPanel(toCandles([...bars, [0, 5]])),
    "INVALID_TIME",
    /row 20: the time 1970-01-01T00:00:00Z is far from/,
  );
  await assertRejects(readCloseRows([["9999-01-01", 5]]), "INVALID_TIME", /outside the years 1800 to 2199/);
});

test("an ambiguous file names the line and the option, and the option resolves it", async () => {
  const days = ["01/02/2025,5", "02/02/2025,6"];
  await assertRejects(
    readCloseRows(days),
    "AMBIGUOUS_VALUE",
    /line 2: "01\/02\/2025" may have its day or its month first.*dateOrder/,
  );
  assert.is((await readCloseRows(days, { dateOrder: "dmy" })).times[0], Date.UTC(2025, 1, 1));
  assert.is((await readCloseRows(days, { dateOrder: "mdy" })).times[0], Date.UTC(2025, 0, 2));

  const thousands = createFile("A.csv", `time;close\n${START};1,234\n`);
  await assertRejects(readBars(thousands), "AMBIGUOUS_VALUE", /line 2: "1,234" may be 1234 or 1\.234.*decimal/);
  assert.is((await readBars(thousands, { decimal: "," })).close[0], 1.234);
  assert.is((await readBars(thousands, { decimal: "." })).close[0], 1234);

  await assertRejects(readCloseRows(["45730.3958333333,5"]), "INVALID_TIME", /line 2: .*timeUnit.*excel/);
  assert.is((await readCloseRows(["45730.3958333333,5"], { timeUnit: "excel" })).times[0], START);
  await assertRejects(readCloseRows(["1.74194E+12,5"]), "INVALID_TIME", /line 2: .* a spreadsheet has rounded/);

  const latin = createFile("all.csv", Buffer.from(`time,symbol,close\n${START},Nestlé,5\n`, "latin1"));
  await assertRejects(readBars(latin), "MISSING_OPTION", /line 2: .*not UTF-8.*encoding/);
  assert.equal((await readBars(latin, { encoding: "windows-1252" })).assets, ["Nestlé"]);
  const wide = createFile("all.csv", Buffer.from(`time,Nestlé,Other\n${START},5,6\n`, "latin1"));
  await assertRejects(readBars(wide), "MISSING_OPTION", /all\.csv: the name "Nestl.*not UTF-8.*encoding/);
  assert.equal((await readBars(wide, { encoding: "windows-1252" })).assets, ["Nestlé", "Other"]);
});

test("a late row determines the format of the earlier rows", async () => {
  const long = createSeries(13 * 720, { start: Date.UTC(2025, 1, 1), step: 2 * MINUTE }).map(([time]) => [time, 1.234]);
  long.at(-1)[1] = 1.5;
  const formatRow = ([time, close]) => [
    formatIso(time).replace(/(\d+)-(\d+)-(\d+)T(.{5}).*/, "$2/$3/$1 $4"),
    `${close}`.replace(".", ","),
  ];
  assertPanel(
    await readBars(createFile("A.csv", formatCsv(["time;close", ...long.map(formatRow)], ";"))),
    { A: long },
    2 * MINUTE,
  );
});

test("a file without bars gives an error that names its type", async () => {
  for (const [name, content, code, pattern] of [
    ["a.csv", "", "INSUFFICIENT_DATA", /a\.csv is empty/],
    ["a.csv", "time,close\n", "INSUFFICIENT_DATA", /no bars to read.*no rows/],
    ["a.csv", "<!DOCTYPE html><p>404", "UNSUPPORTED_FORMAT", /web page/],
    ["a.xlsx", "PK", "UNSUPPORTED_FORMAT", /workbook/],
    ["a.bin", "\x01\0\x02", "UNSUPPORTED_FORMAT", /NUL bytes/],
    ["a.json", "[[1741944600000,1,2,3,4,5],[17419", "CORRUPT_DATA", /a\.json is truncated/],
  ]) {
    await assertRejects(readBars(createFile(name, content)), code, pattern);
  }
  await assertRejects(readBars("bars.csv"), "INVALID_ARGUMENT", /openFiles/);
});

test.run();
