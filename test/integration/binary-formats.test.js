// The Arrow and Parquet readers agree with pyarrow, bit for bit, on what Polars, pandas, DuckDB and pyarrow write.
import { rmSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { openFiles } from "quantwasm/files";
import { readTable } from "quantwasm/io";
import { createTempDirectory } from "../support/cli.js";
import { runPython } from "../support/python.js";

const ORACLE = fileURLToPath(new URL("oracles/binary_formats.py", import.meta.url));

/** The CRC-32 of a column, as `compute_digest` in the oracle. */
function computeDigest(column) {
  if (Array.isArray(column)) return crc32(column.join("\n"));
  return crc32(new Float64Array(column).map((value) => (Number.isNaN(value) ? 0.5 : value)));
}

test("every writer, codec and column type, with compressible and random values", async () => {
  const files = Object.entries(runPython(ORACLE, { directory: createTempDirectory() }));
  assert.is(files.length, 74);
  const mismatches = [];
  for (const [path, expected] of files) {
    const table = await readTable(await openFiles(path), { columns: Object.keys(expected) });
    for (const [name, [digest, isFloat32]] of Object.entries(expected)) {
      const isEqual = computeDigest(table[name]) === digest && table[name] instanceof Float32Array === isFloat32;
      if (!isEqual) mismatches.push(`${basename(path)}: ${name}`);
    }
    rmSync(path);
  }
  assert.equal(mismatches, []);
});

test.run();
