import { gzipSync } from "node:zlib";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { INPUT_LIMITS, readBars, readTable } from "quantwasm/io";
import { toPanel } from "../../dist/data/bars.js";
import { toDenseField } from "../../dist/data/panel.js";
import { assertThrows, assertRejects } from "../support/assert.js";
import { fuzzAsync, mutateText } from "../support/fuzz.js";
import { toCandles, formatCsv, createFile, readFixture, formatIso, MINUTE, createSeries, START } from "./support.js";

const createArray = (count, createItem) => Array.from({ length: count }, (_, i) => createItem(i));

test("too many columns, assets or cells are rejected", async () => {
  const names = createArray(INPUT_LIMITS.columns + 1, (i) => `c${i}`);
  await assertRejects(
    readTable(createFile("a.csv", formatCsv([names]))),
    "LIMIT_EXCEEDED",
    /a\.csv has more than 20,000 columns/,
  );
  const createLongTable = (rows, assets) => ({
    time: createArray(rows, (i) => START + i * MINUTE),
    symbol: createArray(rows, (i) => `S${i % assets}`),
    close: createArray(rows, () => 1),
  });
  assertThrows(() => toPanel(createLongTable(10_001, 10_001)), "LIMIT_EXCEEDED", /more than 10,000 assets/);
  assertThrows(
    () => toDenseField(toPanel(createLongTable(30_000, 9000)), "close"),
    "LIMIT_EXCEEDED",
    /30,000 time steps of 9,000 assets are more than the limit/,
  );
});

test("files, rows and cells are read up to their limits, and rejected above them", async () => {
  const files = createArray(3, (k) => createFile(`A${k}.csv`, formatCsv(["time,close", ...createSeries(10)])));
  for (const [limit, count, reader, message] of [
    ["files", 3, readBars, /more than 2 files/],
    ["rows", 30, readBars, /more than 29 bars/],
    ["rows", 30, readTable, /more than 29 rows/],
    ["tableCells", 60, readTable, /more than 59 cells/],
  ]) {
    const defaultLimit = INPUT_LIMITS[limit];
    try {
      INPUT_LIMITS[limit] = count - 1;
      await assertRejects(reader(files), "LIMIT_EXCEEDED", message);
      INPUT_LIMITS[limit] = count;
      assert.ok(await reader(files));
    } finally {
      INPUT_LIMITS[limit] = defaultLimit;
    }
  }
});

test("a file with too many rows or cells is rejected from its first part", async () => {
  const repeatLine = (line) => Buffer.from(line.repeat(2 ** 20 / line.length));
  const createRepeatingSource = (name, header, line, size) => {
    const source = { name, size, read: 0 };
    source.slice = (start, end) => {
      source.read += end - start;
      const bytes = repeatLine(line).subarray(0, end - start);
      if (start === 0) bytes.write(header);
      return new Blob([bytes]);
    };
    return source;
  };
  const bars = createRepeatingSource("BTC.csv", "time,     close\n", "1735689600,1.25\n", 4e9);
  await assertRejects(readBars(bars), "LIMIT_EXCEEDED", /first rows, BTC\.csv has more than 200,000,000 rows/);
  const table = createRepeatingSource("t.csv", "a,b,c,d,e,f,g,h\n", "1,2,3,4,5,6,7,8\n", 3e9);
  await assertRejects(readTable(table), "LIMIT_EXCEEDED", /first rows, t\.csv has more than 1,000,000,000 cells/);
  assert.ok(bars.read + table.read < 2e7);
});

test("many files with too many rows in all are rejected from the first few", async () => {
  const compressed = gzipSync(`x\n${"1\n2\n3\n".repeat(333_333)}`);
  const sources = createArray(300, (k) => createFile(`${k}.csv.gz`, compressed));
  await assertRejects(readTable(sources), "LIMIT_EXCEEDED", /first files, the input has more than 200,000,000 rows/);
  // The estimate is inflated neither by many small files, nor by one large file, after the first.
  const smallFiles = createArray(200, (k) => createFile(`small-${k}.csv`, "x\n1\n"));
  const large = createFile("large.csv", `x\n${"1\n".repeat(2_100_000)}`);
  assert.is((await readTable([large, ...smallFiles])).x.length, 2_100_200);
  const huge = { name: "huge.csv", size: 1e12, slice: () => new Blob(["%PDF-"]) };
  await assertRejects(readTable([large, huge]), "UNSUPPORTED_FORMAT", /huge\.csv is a PDF/);
});

test("an unterminated line is rejected", async () => {
  const filler = "x".repeat(INPUT_LIMITS.lineCharacters + 1);
  await assertRejects(readTable(createFile("a.csv", filler)), "LIMIT_EXCEEDED", /characters in one line/);
  await assertRejects(
    readTable(createFile("a.json", `["${filler}`)),
    "LIMIT_EXCEEDED",
    /row 1, has more than 4,000,000 characters/,
  );
});

test("a value nested too deeply is rejected", async () => {
  const text = `[{"a":${"[".repeat(100_000)}${"]".repeat(100_000)}}]`;
  await assertRejects(readTable(createFile("a.json", text)), "LIMIT_EXCEEDED", /row 1: .* is nested too deeply/);
});

test("decompression bombs are rejected", async () => {
  const member = gzipSync(`1,${"x".repeat(9999)}\n`.repeat(1000));
  await assertRejects(
    readTable(createFile("a.csv.gz", Array(1000).fill(member)), { columns: ["column_1"] }),
    "LIMIT_EXCEEDED",
    /decompresses to more than 200 times/,
  );
  for (const name of ["bomb.feather", "bomb.parquet"]) {
    await assertRejects(
      readTable(createFile(name, readFixture(name))),
      "LIMIT_EXCEEDED",
      /decompresses to more than 200 times/,
    );
  }
  const sparse = [Object.fromEntries(createArray(3000, (i) => [`k${i}`, 1])), ...createArray(100_000, () => ({}))];
  await assertRejects(
    readTable(createFile("a.json", JSON.stringify(sparse))),
    "LIMIT_EXCEEDED",
    /decompresses to more than 200 times/,
  );
});

test("mutated files are read or rejected with a QuantwasmError", async () => {
  const bars = createSeries(6);
  const samples = [
    formatCsv(toCandles(bars)),
    formatCsv([
      "https://example.com",
      "unix,date,symbol,close",
      ...bars.map(([t, c], i) => [t, formatIso(t), `S${i % 2}`, c]),
    ]),
    formatCsv(["Title;;", "Date;A;B", ...bars.map((_, i) => `${11 + i}/03/2025;"1.234,5";${i + 1},25`)]),
    formatCsv(["<DATE>\t<TIME>\t<CLOSE>", ...bars.map(([, close], i) => `2025.03.14\t09:3${i}:00\t${close}`)]),
    formatCsv(["Price,Close,Volume", "Ticker,A,A", "Date,,", '"Mar 14, 2025",$5.5,1', '"Mar 17, 2025",$6,2']),
    formatCsv(["Price,Close,Close,Low,Low", "Ticker,A,B,A,B", "Date,,,,", "2025-03-14,1,2,3,4", "2025-03-17,5,,6,"]),
    formatCsv(["Date,Time,Close", "20250314,0930,5", "20250314,0931,6"]),
    "Asset_ID,Weight,Asset_Name\n2,2.5,A\n0,4.25,B\n",
    JSON.stringify(toCandles(bars)),
    JSON.stringify({ A: toCandles(bars.slice(3)), B: toCandles(bars.slice(4)) }),
    JSON.stringify({ columns: ["time", "close"], data: bars }),
    JSON.stringify({ time: { 0: START, 1: START + MINUTE }, close: { 0: 1, 1: [2] } }),
    bars.map(([time, close]) => JSON.stringify({ time: formatIso(time), symbol: "A", close })).join("\n"),
  ];
  for (const reader of [readBars, readTable]) {
    const readAndCheck = async (text) => {
      const result = await reader(createFile("A.txt", text));
      if (reader === readBars) assert.not.throws(() => toPanel(result));
      else assert.ok(new Set(Object.values(result).map((column) => column.length)).size <= 1);
    };
    const { accepted, rejected } = await fuzzAsync(samples, mutateText, readAndCheck, 400);
    assert.ok(accepted > 40 && rejected > 40);
  }
});

test.run();
