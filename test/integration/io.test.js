// The readers agree with pandas on real files, bit for bit, and pandas reads what the writers write.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { openFiles, writeTable } from "quantwasm/files";
import { readBars, readTable } from "quantwasm/io";
import { createTempDirectory } from "../support/cli.js";
import { getDataPath } from "../support/environment.js";
import { runPython } from "../support/python.js";

const readWithPandas = (kind, paths) =>
  runPython(fileURLToPath(new URL("oracles/io_tables.py", import.meta.url)), { kind, paths });

/** Returns the count of non-NaN values, and a checksum of their bits and indices. */
function computeChecksum(column) {
  const halves = new Uint32Array(new Float64Array(column).buffer);
  let count = 0;
  let sum = 0;
  for (let i = 0; i < column.length; i++) {
    if (Number.isNaN(column[i])) continue;
    count++;
    sum = (sum + Math.imul(halves[2 * i] ^ halves[2 * i + 1], 2 * i + 1)) | 0;
  }
  return [count, sum >>> 0];
}

test("each directory of bars gives pandas' panel", async () => {
  const directories = readdirSync(getDataPath("bars")).map((name) => getDataPath("bars", name));
  for (const [k, expected] of readWithPandas("panel", directories).entries()) {
    const { assets, times, close } = await readBars(await openFiles(directories[k]));
    assert.equal({ assets, times: computeChecksum(times), close: computeChecksum(close) }, expected, directories[k]);
  }
});

test("the G-Research sample includes its weights", async () => {
  const { assets, times, weights } = await readBars(await openFiles(getDataPath("gresearch")));
  assert.equal([assets.length, times.length], [14, 4]);
  assert.is(weights.reduce((sum, weight) => sum + weight).toFixed(6), "40.879847");
});

test("tables give pandas' numbers", async () => {
  const names =
    "clusters/x_train.csv.gz volatility/trades book/book_test.parquet book/bitstamp_book.csv tabular/train.csv tabular/housing.csv";
  const paths = names.split(" ").map((name) => getDataPath(name));
  for (const [k, expected] of readWithPandas("numbers", paths).entries()) {
    const columns = Object.entries(await readTable(await openFiles(paths[k]))).filter(
      ([, values]) => !Array.isArray(values),
    );
    assert.equal(
      Object.fromEntries(columns.map(([name, values]) => [name, computeChecksum(values)])),
      expected,
      paths[k],
    );
  }
});

test("pandas reads each output back", async () => {
  // More rows than one Arrow batch holds.
  const rows = Array.from({ length: 70_000 }, (_, i) => i);
  const labels = ["BTC/USDT", 'a "b", c', "日本"];
  const expected = {
    time: rows.map((i) => 1_741_944_600_000 + 60_001 * i),
    asset: rows.map((i) => labels[i % 3]),
    note: rows.map((i) => `line\n${i}`),
    count: rows,
    value: rows.map((i) => (i % 7 ? Math.sin(i) * 10 ** ((i % 30) - 20) : NaN)),
  };
  const table = {
    time: { times: expected.time },
    asset: { codes: Uint8Array.from(rows, (i) => i % 3), labels },
    note: expected.note,
    count: Int32Array.from(rows),
    value: Float64Array.from(expected.value),
  };
  const directory = createTempDirectory();
  const paths = ["csv", "tsv", "json", "jsonl", "arrow"].map((extension) => join(directory, `out.${extension}`));
  for (const path of paths) await writeTable(path, table);
  for (const [k, actual] of readWithPandas("cells", paths).entries()) {
    assert.equal(Object.keys(actual), Object.keys(expected));
    for (const [name, cells] of Object.entries(expected)) {
      assert.is(
        cells.findIndex((cell, i) => !Object.is(cell, actual[name][i])),
        -1,
        `${paths[k]}: ${name}`,
      );
    }
  }
});

test.run();
