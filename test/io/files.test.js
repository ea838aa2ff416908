import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { checkOutputs, openFiles, readText, writeFiles, writeTable, writeText } from "quantwasm/files";
import { INPUT_LIMITS, readBars, readTable } from "quantwasm/io";
import { serialize } from "../../dist/core/serialization.js";
import { assertThrows, assertRejects } from "../support/assert.js";
import { runCli, runCliJson, createTempDirectory } from "../support/cli.js";
import { assertPanel, toCandles, formatCsv, createSeries, START } from "./support.js";

const bars = createSeries();

/** Creates a temporary directory with `contents`, and returns a function that resolves paths in it. */
function createFiles(contents = {}) {
  const root = createTempDirectory();
  for (const [name, text] of Object.entries(contents)) {
    fs.mkdirSync(join(root, name, ".."), { recursive: true });
    fs.writeFileSync(join(root, name), text);
  }
  return (...parts) => join(root, ...parts);
}

test("a directory is read to any depth, in natural order, each file once", async () => {
  const getPath = createFiles({
    "part-10.csv": "x\n10\n",
    "part-2.csv": "x\n2\n",
    "sub/a.csv": "x\n11\n",
    ".hidden/a.csv": "?",
    "plot.png": "?",
  });
  fs.symlinkSync(getPath(), getPath("sub", "loop"));
  assert.equal([...(await readTable(await openFiles([getPath(), getPath("part-2.csv")]))).x], [2, 10, 11]);
  await assertRejects(openFiles([getPath("absent")]), "FILE_ACCESS", /Cannot read .*absent: no such file or directory/);
});

test("models and forecasts written into the data directory do not disturb the next run", async () => {
  const getPath = createFiles({ "BTC.csv": formatCsv(toCandles(bars)) });
  const tables = ["csv", "tsv", "json", "jsonl", "arrow"].map((extension) => getPath(`predictions.${extension}`));
  const repeatValue = (value) => Array(500).fill(value);
  const forecasts = { time: { times: repeatValue(START) }, asset: repeatValue("BTC"), prediction: repeatValue(0.5) };
  for (let run = 0; run < 2; run++) {
    for (const inputs of [[getPath()], await openFiles(getPath())])
      checkOutputs([getPath("model.json"), getPath("report.html"), ...tables], inputs);
    const panel = await readBars(await openFiles(getPath()));
    assertPanel(panel, { BTC: bars });
    assert.is(/6 files \(written by quantwasm\)/.test(panel.notes.join()), run === 1);
    await writeText(getPath("model.json"), JSON.stringify(serialize({ kind: "model" }, {})));
    await writeText(getPath("report.html"), "<!doctype html>");
    for (const path of tables) await writeTable(path, forecasts);
  }
});

test("an output may not be an input or another output, under any name", () => {
  const getPath = createFiles({
    "data/BTC.csv": "time,close\n",
    "data/model.json": JSON.stringify(serialize({ kind: "model" }, {})),
  });
  fs.symlinkSync(getPath("data/BTC.csv"), getPath("soft.csv"));
  fs.linkSync(getPath("data/BTC.csv"), getPath("hard.csv"));
  fs.symlinkSync(getPath("data"), getPath("alias"));
  for (const output of [getPath("data/BTC.csv"), getPath("soft.csv"), getPath("hard.csv"), getPath("alias/BTC.csv")]) {
    assertThrows(
      () => checkOutputs([output], [getPath("data")]),
      "FILE_ACCESS",
      /would overwrite the input .*BTC\.csv/,
    );
  }
  assertThrows(
    () => checkOutputs([getPath("data/model.json")], [getPath("data"), getPath("data/model.json")]),
    "FILE_ACCESS",
    /overwrite the input/,
  );
  assertThrows(
    () => checkOutputs([getPath("data/new.json"), getPath("alias/new.json")], []),
    "FILE_ACCESS",
    /same output file/,
  );
  assertThrows(() => checkOutputs([getPath("absent/a.csv")], []), "FILE_ACCESS", /there is no directory/);
  assertThrows(() => checkOutputs([getPath("data")], []), "FILE_ACCESS", /is a directory/);
  assertThrows(() => checkOutputs([getPath("a.xlsx")], []), "UNSUPPORTED_FORMAT", /extension must be/);
  assertThrows(() => checkOutputs([{ table: getPath("a.html") }], []), "UNSUPPORTED_FORMAT", /extension must be \.csv/);
});

test("a write that fails midway leaves the old file unchanged, and no temporary file", async () => {
  const getPath = createFiles({ "a.csv": "old" });
  const x = Object.defineProperty(Array(50_000).fill(1), 49_999, { get: () => assert.unreachable("failed") });
  await writeTable(getPath("a.csv"), { x: { times: x } }).then(assert.unreachable, (error) =>
    assert.is(error.message, "failed"),
  );
  assert.equal(fs.readdirSync(getPath()), ["a.csv"]);
  assert.is(await readText(getPath("a.csv")), "old");
});

test("files that are written together all change, or none does", async () => {
  const getPath = createFiles({ "model.json": "old" });
  const writeOutputs = (table) =>
    writeFiles([
      [getPath("model.json"), "new"],
      [getPath("new.html"), "new"],
      [undefined, ""],
      [getPath("a.csv"), table],
    ]);
  await assertRejects(writeOutputs({}), "INVALID_ARGUMENT", /at least one column/);
  assert.equal(fs.readdirSync(getPath()), ["model.json"]);

  // A directory takes the last output's path during the write, so that only its rename fails.
  const times = Object.defineProperty([0], 0, { get: () => (fs.mkdirSync(getPath("a.csv"), { recursive: true }), 0) });
  await assertRejects(writeOutputs({ time: { times } }), "FILE_ACCESS", /Cannot write .*a\.csv/);
  assert.equal(fs.readdirSync(getPath()), ["a.csv", "model.json"]);
  assert.is(await readText(getPath("model.json")), "old");

  fs.rmdirSync(getPath("a.csv"));
  await writeOutputs({ x: [1] });
  assert.equal(fs.readdirSync(getPath()), ["a.csv", "model.json", "new.html"]);
  assert.is(await readText(getPath("model.json")), "new");
  assert.is(process.listenerCount("SIGINT"), 0);
});

test("a signal during a write ends the process, changes no file and leaves no temporary file", () => {
  for (const signal of ["SIGINT", "SIGTERM"]) {
    const getPath = createFiles({ "model.json": "old" });
    const script = `
      import { writeFiles } from "${import.meta.resolve("quantwasm/files")}";
      const times = Object.defineProperty(Array(1e5).fill(0), 0, { get: () => process.kill(process.pid, "${signal}") });
      await writeFiles([["model.json", "new"], ["a.csv", { time: { times } }]]);`;
    const child = spawnSync(process.execPath, ["--input-type=module", "-e", script], { cwd: getPath() });
    assert.is(child.signal, signal, String(child.stderr));
    assert.equal(fs.readdirSync(getPath()), ["model.json"]);
    assert.is(fs.readFileSync(getPath("model.json"), "utf8"), "old");
  }
});

test("an output that cannot be written fails before the data is read", () => {
  const getPath = createFiles({ "model.json": "old", "BTC.csv": "not bars" });
  const outputs = ["--out", getPath("model.json"), "--predictions", getPath(`${"x".repeat(300)}.csv`)];
  const { status, stderr } = runCli(["returns", "train", getPath("BTC.csv"), ...outputs]);
  assert.is(status, 1);
  assert.match(stderr, /Cannot write .*x\.csv: name too long/);
  assert.equal(fs.readdirSync(getPath()), ["BTC.csv", "model.json"]);
  assert.is(fs.readFileSync(getPath("model.json"), "utf8"), "old");
});

test("replacing a file keeps its permissions and links to it", async () => {
  const getPath = createFiles({ "a.json": "old" });
  fs.chmodSync(getPath("a.json"), 0o600);
  fs.symlinkSync(getPath("a.json"), getPath("link.json"));
  await writeText(getPath("link.json"), "new");
  assert.is(await readText(getPath("a.json")), "new");
  assert.is(fs.statSync(getPath("a.json")).mode & 0o777, 0o600);
});

test("readText accepts byte-order marks, and rejects a file over the model limit", async () => {
  const getPath = createFiles({ "a.json": "\ufeff{}", "b.json": Buffer.from("\ufeff{}", "utf16le") });
  assert.equal([await readText(getPath("a.json")), await readText(getPath("b.json"))], ["{}", "{}"]);
  fs.truncateSync(getPath("a.json"), INPUT_LIMITS.modelBytes + 1);
  await assertRejects(readText(getPath("a.json")), "LIMIT_EXCEEDED", /more than 256,000,000 bytes/);
});

test("inspect shows what was understood", () => {
  const getPath = createFiles({
    "BTC.csv": formatCsv(["Zeit,close", ...bars.toSpliced(15, 2), bars[0]]),
    "ETH.csv": formatCsv(["Zeit,close", ...bars.slice(1, 12).toSpliced(3, 2)]),
  });
  const { rows, interval, closures, duplicates, assets, files } = runCliJson([
    "inspect",
    getPath(),
    "--time-column",
    "Zeit",
  ]);
  assert.equal({ rows, interval, closures, duplicates }, { rows: 27, interval: "1m", closures: 1, duplicates: 1 });
  assert.equal([assets[1].start, assets[1].gaps, assets[1].absent], ["2025-03-14T09:31:00Z", 1, 2]);
  assert.equal(files[0].columns, { time: "Zeit", closes: ["close"], wide: false, fields: { close: "close" } });
  assert.match(runCli(["inspect", getPath(), "--table"]).stdout, /28 rows, 2 columns[^]*close +number +0 +1200\.25/);

  const { status, stderr } = runCli(["inspect", createFiles({ "BTC.csv": "close\n5\n" })()]);
  assert.is(status, 1);
  assert.match(stderr, /^error: .*BTC\.csv has no time column.*--time-column.*\n$/);
});

test.run();
