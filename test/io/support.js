// Fixtures: small series of valid bars, and their conversion to files.
import { readFileSync } from "node:fs";
import * as assert from "uvu/assert";
import { toDenseField } from "../../dist/data/panel.js";
import { assertSameBits } from "../support/assert.js";

export const MINUTE = 60_000;
export const DAY = 86_400_000;
export const START = Date.UTC(2025, 2, 14, 9, 30);

/** Returns `[time, close]` pairs whose closes are short exact decimals above a thousand. */
export const createSeries = (count = 20, { start = START, step = MINUTE, base = 1200 } = {}) =>
  Array.from({ length: count }, (_, i) => [start + i * step, base + ((7 * i) % 11) + 0.25]);

export const toCandles = (bars) => bars.map(([time, close]) => [time, close - 1, close + 2, close - 2, close, 10]);
export const formatIso = (time) => new Date(time).toISOString();
export const formatCsv = (rows, delimiter = ",") => rows.map((row) => `${[row].flat().join(delimiter)}\n`).join("");

/** Returns a `File`, as from a file input. */
export const createFile = (name, content) => new File([content].flat(), name);

/** Returns a `File` for each path of `contents`, as from a directory input. */
export const createDirectory = (contents) =>
  Object.entries(contents).map(([path, content]) =>
    Object.defineProperty(createFile(path.split("/").at(-1), content), "webkitRelativePath", { value: `data/${path}` }),
  );

/** Asserts that `panel` has exactly the `[time, close]` pairs of `bySymbol`. */
export function assertPanel(panel, bySymbol, interval = MINUTE) {
  const assets = Object.keys(bySymbol).sort();
  const times = [...new Set(Object.values(bySymbol).flatMap((bars) => bars.map(([time]) => time)))].sort(
    (a, b) => a - b,
  );
  const closes = assets.map((asset) => new Map(bySymbol[asset]));
  assert.equal(panel.assets, assets);
  assertSameBits(panel.times, times, "times");
  assertSameBits(
    toDenseField(panel, "close"),
    times.flatMap((time) => closes.map((close) => close.get(time) ?? NaN)),
    "close",
  );
  assertSameBits([panel.interval], [interval], "interval");
}

/** Converts each column of `table` to a plain array. */
export const toPlainTable = (table) =>
  Object.fromEntries(Object.entries(table).map(([name, column]) => [name, [...column]]));

/** Reads a file that test/fixtures/files/write.py wrote with pyarrow. */
export const readFixture = (name) => readFileSync(new URL(`../fixtures/files/${name}`, import.meta.url));
