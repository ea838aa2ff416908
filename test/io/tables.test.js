import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { encodeTable, readTable, readTables } from "quantwasm/io";
import { assertRejects, assertSameBits } from "../support/assert.js";
import { fuzzAsync } from "../support/fuzz.js";
import { formatCsv, DAY, createFile, readFixture, createDirectory, formatIso, toPlainTable, START } from "./support.js";

const encodeToBuffer = async (table, format) => Buffer.concat(await Array.fromAsync(encodeTable(table, format)));

test("Arrow and Parquet columns of every usual type", async () => {
  const timestamps = [START, NaN, -1000];
  for (const name of ["kinds.arrow", "kinds-lz4.arrows", "kinds-gzip.parquet"]) {
    for (const source of [createFile(name, readFixture(name)), createFile(`${name}.gz`, gzipSync(readFixture(name)))]) {
      const table = await readTable(source);
      assert.instance(table.single, Float32Array);
      assert.equal(toPlainTable(table), {
        single: [1.5, NaN, -2],
        int64: [-(2 ** 40), NaN, 2 ** 53],
        byte: [1, 2, 255],
        flag: [1, NaN, 0],
        decimal: [1.25, NaN, -0.1],
        text: ["é", "", "b"],
        coded: ["x", "y", "x"],
        day: [Date.UTC(2025, 2, 14), NaN, -DAY],
        s: timestamps,
        ms: timestamps,
        us: timestamps,
        ns: timestamps,
      });
    }
  }
});

test("LZ4 frames with block checksums and with linked blocks", async () => {
  const rows = [...Array(20_000).keys()];
  for (const name of ["blocks-polars.arrow", "blocks-pyarrow.arrow"]) {
    const { periodic, hashed } = await readTable(createFile(name, readFixture(name)));
    assertSameBits(
      periodic,
      rows.map((i) => (i % 251) / 4),
      name,
    );
    assertSameBits(
      hashed,
      rows.map((i) => (i < 2000 ? Math.imul(i, 0x9e3779b1) : 0)),
      name,
    );
  }
});

test("Parquet dictionary pages with nulls, followed by plain pages, in several row groups", async () => {
  const { number, text } = await readTable(createFile("a.parquet", readFixture("dictionary.parquet")));
  const expected = Array.from({ length: 300 }, (_, i) => (i % 7 === 3 ? NaN : i % 150 < 100 ? i % 5 : i));
  assertSameBits(number, expected);
  assert.equal(
    text,
    expected.map((value) => (Number.isNaN(value) ? "" : `s${value}`)),
  );
});

test("a column of an unsupported type fails a file only if it is requested", async () => {
  const source = createFile("a.arrow", readFixture("unsupported.arrow"));
  const notes = [];
  assert.equal(toPlainTable(await readTable(source, { onNote: (note) => notes.push(note) })), {
    wide: [1.25, NaN, -0.1],
    clock: ["09:30:00.000250", "", "23:59:59.000000"],
  });
  assert.match(notes[0], /Skipped column "runs", which has the unsupported type RunEndEncoded/);
  await assertRejects(readTable(source, { columns: ["views"] }), "UNSUPPORTED_FORMAT", /"views" .* type ListView/);
});

test("an image, a PDF document and a web page are named as such", async () => {
  for (const [content, pattern] of [
    ["\x89PNG\r\n\x1a\n\0\0", /is an image/],
    ["\xff\xd8\xff\xe0\0", /is an image/],
    ["RIFF\0\0\0\0WEBP", /is an image/],
    ["%PDF-1.7", /is a PDF/],
    ["\n<html>", /is a web page/],
  ]) {
    await assertRejects(readTable(createFile("a.csv", Buffer.from(content, "latin1"))), "UNSUPPORTED_FORMAT", pattern);
  }
});

test("fullwidth digits are numbers, and superscripts are not", async () => {
  assertSameBits((await readTable(createFile("a.csv", "x\n－１２．５\n3\n"))).x, [-12.5, 3]);
  await assertRejects(readTable(createFile("a.csv", "x\n1\n10²\n")), "INVALID_VALUE", /line 3/);
});

test("concatenated gzip members are one file", async () => {
  assertSameBits((await readTable(createFile("a.csv.gz", [gzipSync("x\n1\n"), gzipSync("2\n")]))).x, [1, 2]);
});

test("a two-digit year is never in the future", async () => {
  const lastYear = new Date().getUTCFullYear() - 1;
  const years = Array.from({ length: 99 }, (_, i) => lastYear - i);
  for (const prefix of ["3/15/", "15-Mar-", "15.03."]) {
    const { date } = await readTable(
      createFile("a.csv", formatCsv(["date", ...years.map((year) => prefix + `${year}`.slice(2))])),
    );
    assertSameBits(
      date,
      years.map((year) => Date.UTC(year, 2, 15)),
      prefix,
    );
  }
});

test("with semicolons and dotted dates, 5,231 has a decimal comma, and 5.231 stays ambiguous", async () => {
  const readRow = (row) => readTable(createFile("a.csv", `date;x\n${row}\n`));
  assertSameBits((await readRow("13.05.2024;5,231")).x, [5.231]);
  await assertRejects(readRow("13.05.2024;5.231"), "AMBIGUOUS_VALUE", /decimal/);
  await assertRejects(readRow("2024-05-13;5,231"), "AMBIGUOUS_VALUE", /decimal/);
});

test("the one table of a JSON reply is found at any depth", async () => {
  const arrays = [
    [1, 2],
    [3, 4],
  ];
  const objects = arrays.map(([a, b]) => ({ a, b }));
  const named = { a: [1, 3], b: [2, 4] };
  const unnamed = { column_1: named.a, column_2: named.b };
  for (const [reply, expected] of [
    [{ retCode: 0, result: { symbol: "A", list: arrays }, retExtInfo: {} }, unnamed],
    [{ error: [], result: { XXBTZUSD: arrays, last: 3 } }, unnamed],
    [{ candles: arrays }, unnamed],
    [{ ticker: "A", results: objects, warnings: [{ text: "delayed" }] }, named],
    [{ x: { y: { z: objects, count: 2 } } }, named],
    [{ code: 0, data: { fields: ["a", "b"], items: arrays } }, named],
    [{ status: "ok", ...named }, named],
    [{ id: 1, result: named }, named],
    [
      { bars: { X: [objects[0]], Y: [objects[1]] }, next: null },
      { symbol: ["X", "Y"], ...named },
    ],
  ]) {
    assert.equal(
      toPlainTable(await readTable(createFile("a.json", JSON.stringify(reply)))),
      expected,
      JSON.stringify(reply),
    );
  }
});

test("a truncated file is rejected", async () => {
  const files = { "a.gz": gzipSync(formatCsv(["x", ...Array(999).keys()])) };
  for (const name of ["kinds.arrow", "kinds-lz4.arrows", "kinds-gzip.parquet"]) files[name] = readFixture(name);
  for (const [name, bytes] of Object.entries(files)) {
    for (const length of [20, bytes.length >> 1, bytes.length - 13]) {
      await assertRejects(readTable(createFile(name, bytes.subarray(0, length))), "CORRUPT_DATA", /truncated/);
    }
  }
});

test("a changed byte in Arrow or Parquet is read or rejected, and never hangs or exhausts memory", async () => {
  const samples = [
    "bars-lz4.feather",
    "bars-zstd.feather",
    "kinds-lz4.arrows",
    "bars-snappy.parquet",
    "dictionary.parquet",
  ].map(readFixture);
  const mutateByte = (bytes, random) => bytes.with(8 + random.nextInteger(bytes.length - 8), random.nextInteger(256));
  const { rejected } = await fuzzAsync(samples, mutateByte, (bytes) => readTable(createFile("a", bytes)), 400);
  assert.ok(rejected > 40);
});

test("files of different formats are joined by column name", async () => {
  const table = await readTable([
    createFile("a.csv", "x,name,y\n1,,2\n"),
    createFile("b.tsv.gz", gzipSync("y\tx\tname\n4\t3\tb\n")),
    createFile("c.jsonl", '{"name":"c","x":5}\n\n{"y":"8","x":7}\n'),
    createFile("d.json", '{"y":[10],"name":["d"],"x":[null]}'),
  ]);
  assert.equal(toPlainTable(table), { x: [1, 3, 5, 7, NaN], name: ["", "b", "c", "", "d"], y: [2, 4, NaN, 8, 10] });
  await assertRejects(
    readTable([createFile("a.csv", "x,y\n1,2\n"), createFile("b.csv", "x\n1\n")]),
    "MISSING_COLUMN",
    /a\.csv has a column "y", but b\.csv/,
  );
  await assertRejects(
    readTable([createFile("a.csv", "x\n1\n"), createFile("b.csv", "x\nq\n")]),
    "INVALID_VALUE",
    /"x" is text in one of/,
  );
});

test("only the requested columns are read", async () => {
  const source = createFile("a.csv", "Stock ID,f_1,f_2,junk,junk,code\n1,2,3,x,4,007\n");
  assert.equal(toPlainTable(await readTable(source, { columns: ["f_2", "stock_id"] })), { f_2: [3], stock_id: [1] });
  assert.equal(toPlainTable(await readTable(source, { columns: (name) => name.startsWith("f_") })), {
    f_1: [2],
    f_2: [3],
  });
  assert.equal(toPlainTable(await readTable(source, { columns: ["code"], text: ["code"] })), { code: ["007"] });
  await assertRejects(readTable(source, { columns: ["f_3"] }), "MISSING_COLUMN", /a\.csv has no column "f_3"/);
  await assertRejects(readTable(source), "AMBIGUOUS_COLUMN", /two columns named "junk"/);
});

test("a word among numbers is an error, and formatted numbers and dates are parsed", async () => {
  await assertRejects(
    readTable(createFile("a.csv", "x\n1\n2\nl3\n4\n")),
    "INVALID_VALUE",
    /line 4: "l3" in column "x" is not a number/,
  );
  const notes = [];
  const text =
    'date,x,__proto__\n-,-,-\n14/03/2025,(1.5),TRUE\ndate,x,__proto__\n15/03/2025,"1,234.5",false\n16/03/2025,1.1%,\n';
  const table = await readTable(createFile("a.csv", text), { onNote: (note) => notes.push(note) });
  assert.equal(Object.keys(table), ["date", "x", "__proto__"]);
  assertSameBits(
    table.date,
    [14, 15, 16].map((day) => Date.UTC(2025, 2, day)),
  );
  assertSameBits(table.x, [-1.5, 1234.5, 0.011]);
  assertSameBits(table["__proto__"], [1, 0, NaN]);
  assert.equal(notes, ["Skipped 1 empty row.", "Skipped 1 repeated header."]);
});

test("key=value directories add their columns, and readTables gives one table for each", async () => {
  const files = createDirectory({
    "venue=X/stock_id=1/part-0.csv": "price\n1\n",
    "venue=X/stock_id=1/part-1.csv": "price\n2\n",
    "venue=X/stock_id=2/part-0.csv": "price\n3\n",
    _SUCCESS: "",
  });
  assert.equal((await Array.fromAsync(readTables(files))).map(toPlainTable), [
    { price: [1, 2], venue: ["X", "X"], stock_id: [1, 1] },
    { price: [3], venue: ["X"], stock_id: [2] },
  ]);
  assert.equal(toPlainTable(await readTable(files, { columns: ["stock_id"] })), { stock_id: [1, 1, 2] });
});

test("a long JSON array is read in chunks, whatever its strings and nesting hold", async () => {
  const rows = Array.from({ length: 9000 }, (_, x) => ({ x, text: 'é"},{NaN\\', list: [{ a: 1 }, { a: 2 }] }));
  const table = await readTable(createFile("a.json", JSON.stringify(rows, null, 1)));
  assertSameBits(table.x, [...rows.keys()]);
  assert.equal([...new Set(table.text)], [rows[0].text]);
  await assertRejects(
    readTable(createFile("a.json", JSON.stringify([...rows, { late: 1 }]))),
    "CORRUPT_DATA",
    /row 9001: "late" is in none/,
  );
});

test("a long JSON array of nested arrays is split only between its rows", async () => {
  const rows = Array.from({ length: 30_000 }, (_, i) => [i, i % 3 ? [[i], [1, 2]] : null]);
  const table = await readTable(createFile("a.json", JSON.stringify(rows)));
  assertSameBits(table.column_1, [...rows.keys()]);
  assert.equal(
    table.column_2,
    rows.map(([, nested]) => (nested ? JSON.stringify(nested) : "")),
  );
});

test("what is written reads back, in every format", async () => {
  const row = fc.tuple(
    fc.double({ noDefaultInfinity: true }),
    fc.string({ unit: fc.constantFrom(...',;"\n\té€ x'.split("")) }),
  );
  const property = fc.property(fc.array(row, { minLength: 1, maxLength: 30 }), async (rows) => {
    const x = Float64Array.from(rows, ([value]) => value + 0);
    const text = rows.map(([, value]) => `q${value}q`);
    const times = rows.map((_, i) => START + i * 30_000_001);
    const labels = ["BTC", "a,b"];
    const table = { time: { times }, asset: { codes: rows.map((_, i) => i % 2), labels }, text, x };
    for (const format of ["csv", "tsv", "json", "jsonl", "arrow"]) {
      const actual = await readTable(createFile(`a.${format}`, await encodeToBuffer(table, format)));
      assert.equal(
        toPlainTable(actual),
        { time: times, asset: rows.map((_, i) => labels[i % 2]), text, x: [...x] },
        format,
      );
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("a float32 column is written with at most nine digits, which convert back to the same bits", async () => {
  const values = await fc.sample(fc.float({ min: -(2 ** 26), max: 2 ** 26, noNaN: true }), { seed: 1, numRuns: 5000 });
  const scaled = Array.from({ length: 20_000 }, (_, i) => Math.sin(i) * 10 ** ((i % 16) - 7));
  const powers = Array.from({ length: 16 }, (_, k) => [1 - 6e-8, 1, 1 + 12e-8].map((factor) => factor * 10 ** (k - 7)));
  const x = Float32Array.from([...values, ...scaled, ...powers.flat(), NaN], (value) => value + 0);
  for (const format of ["csv", "jsonl", "arrow"]) {
    const actual = await readTable(createFile(`a.${format}`, await encodeToBuffer({ x, row: [...x.keys()] }, format)));
    assertSameBits(Float32Array.from(actual.x), x, format);
  }
  const text = String(await encodeToBuffer({ x: Float32Array.of(0.1, -250, 1 / 3, 0.00012, NaN, -Infinity) }, "csv"));
  assert.is(text, 'x\n0.1\n-250\n0.33333334\n0.00012\n""\n-Infinity\n');
});

test("only the bytes of the requested Arrow columns are read", async () => {
  const createColumn = (k) => [`f${k}`, new Float32Array(50_000).fill(k)];
  const bytes = await encodeToBuffer(Object.fromEntries([...Array(20).keys()].map(createColumn)), "arrow");
  const blob = new Blob([bytes]);
  let byteCount = 0;
  const slice = (start, end) => ((byteCount += end - start), blob.slice(start, end));
  const { f7 } = await readTable({ name: "a.arrow", size: bytes.length, slice }, { columns: ["f7"] });
  assert.equal(f7, createColumn(7)[1]);
  assert.ok(byteCount < bytes.length / 15);
});

test("every decimal is rounded as Number rounds it, with either mark", async () => {
  const cells = await fc.sample(fc.stringMatching(/^-?\d{1,12}(\.\d{1,12})?(e-?\d\d?)?$/), { seed: 1, numRuns: 5000 });
  for (const decimal of [".", ","]) {
    const text = formatCsv(["x;y", ...cells.map((cell) => `${cell.replace(".", decimal)};0`)]);
    assertSameBits((await readTable(createFile("a.csv", text), { decimal })).x, cells.map(Number));
  }
});

test("CSV keeps formulas as text, and writes times as ISO 8601", async () => {
  const labels = ["=1+1", "@SUM(A1)", "-2+3", "a;=b"];
  const table = {
    "+x": { codes: [0, 1, 2, 3], labels },
    time: { times: [START, NaN, -1, START + DAY] },
    y: [-1, NaN, 0.1, 3],
  };
  assert.equal(
    String(await encodeToBuffer(table, "csv")),
    formatCsv([
      "'+x,time,y",
      `'=1+1,${formatIso(START)},-1`,
      "'@SUM(A1),,",
      `'-2+3,${formatIso(-1)},0.1`,
      `"a;=b",${formatIso(START + DAY)},3`,
    ]),
  );
  await assertRejects(encodeToBuffer({ x: [1], y: [1, 2] }, "csv"), "LENGTH_MISMATCH", /y has 2 values/);
  await assertRejects(
    encodeToBuffer({ x: { codes: [5], labels } }, "csv"),
    "INVALID_ARGUMENT",
    /x\.codes\[0\] has no label/,
  );
});

test.run();
