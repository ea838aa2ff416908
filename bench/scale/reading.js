// Files of the size of the original competitions' data, simulated, read by a whole process.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { appendFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Random } from "../../dist/core/random.js";
import { CLI, createTempDirectory } from "../../test/support/cli.js";
import { PYTHON } from "../../test/support/environment.js";
import { getPeerPath, timeProcess } from "../support/measure.js";

export const title = "Reading large files";
export const method =
  "Simulated files, each also at a tenth of its length, read by a whole process. Bars are in G-Research's layout: " +
  "`quantwasm inspect` reads them into a panel, and pandas reads the three columns needed and pivots them. " +
  "The table is read whole, in double precision. Needs 3 GB of disk and 7 GB of memory.";

const ASSET_COUNT = 14;
const POOL_SIZE = 9973;
const random = new Random(1);
const drawNumber = (scale) => (scale * random.nextInteger(2 ** 30)) / 2 ** 30 + 1;

/** Rows cycle through `POOL_SIZE` preformatted strings, since formatting every number would take longer than reading it. */
const createPool = (formatCells) => Array.from({ length: POOL_SIZE }, formatCells);
const prices = createPool(() =>
  [
    random.nextInteger(3000),
    ...Array.from({ length: 7 }, (_, k) => drawNumber(900).toPrecision(k % 2 ? 16 : 12)),
  ].join(),
);
const features = createPool(() => Array.from({ length: 139 }, () => (drawNumber(6) - 4).toPrecision(5)).join());

const FILES = {
  bars: {
    rows: 24_236_800,
    header: "timestamp,Asset_ID,Count,Open,High,Low,Close,Volume,VWAP,Target",
    formatRow: (i) => `${1514764860 + 60 * Math.floor(i / ASSET_COUNT)},${i % ASSET_COUNT},${prices[i % POOL_SIZE]}\n`,
    getArguments: (path) => [CLI, "inspect", "--json", path],
    parseRowCount: (stdout) => JSON.parse(stdout).rows,
  },
  table: {
    rows: 2_400_000,
    header: ["date", ...Array.from({ length: 139 }, (_, k) => `feature_${k}`)].join(),
    formatRow: (i) => `${Math.floor(i / 4800)},${features[i % POOL_SIZE]}\n`,
    getArguments: (path) => ["--input-type=module", "-e", READ_TABLE, path],
    parseRowCount: Number,
  },
};

const READ_TABLE = `
  import { openFiles } from "${new URL("../../dist/io/node/index.js", import.meta.url)}";
  import { readTable } from "${new URL("../../dist/io/index.js", import.meta.url)}";
  console.log((await readTable(await openFiles(process.argv[1]))).date.length);`;

function writeRows(path, { header, formatRow }, rows) {
  writeFileSync(path, `${header}\n`);
  for (let start = 0; start < rows; start += POOL_SIZE) {
    appendFileSync(
      path,
      Array.from({ length: Math.min(POOL_SIZE, rows - start) }, (_, i) => formatRow(start + i)).join(""),
    );
  }
}

export default async function* () {
  const version = spawnSync(PYTHON, ["-c", "import pandas; print(pandas.__version__)"], {
    encoding: "utf8",
  }).stdout?.trim();
  const path = join(createTempDirectory(), "train.csv");
  for (const [job, file] of Object.entries(FILES)) {
    for (const rows of [file.rows / 10, file.rows]) {
      writeRows(path, file, rows);
      const ours = timeProcess(process.execPath, file.getArguments(path));
      const peer = version ? timeProcess(PYTHON, [getPeerPath("reading_large.py"), job, path]) : undefined;
      assert.deepEqual([file.parseRowCount(ours.stdout), Number(peer?.stdout ?? rows)], [rows, rows]);
      yield {
        work: `CSV ${job}, ${rows.toLocaleString("en-US")} rows, ${(statSync(path).size / 1e9).toFixed(1)} GB`,
        ours: ours.ms,
        peers: { [`pandas ${version}`]: peer?.ms },
        goal: 1,
        note: ours.peakMiB && `peak ${ours.peakMiB} MiB${peer ? `; pandas ${peer.peakMiB} MiB` : ""}`,
      };
      rmSync(path);
    }
  }
}
