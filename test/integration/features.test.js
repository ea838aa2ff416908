import { fileURLToPath } from "node:url";
import { computeFeatures, getAlpha158Expressions } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { interpretExpression } from "../features/interpreter.js";
import { assertClose } from "../support/assert.js";
import { getDataPath } from "../support/environment.js";
import { startPython } from "../support/python.js";

const FIELDS = ["open", "high", "low", "close", "volume"];
const ASSET_COUNT = Number(process.env.QUANTWASM_ASSETS ?? 3);
const MAX_BARS = Number(process.env.QUANTWASM_BARS ?? 4000);
const expressions = getAlpha158Expressions();

/** Returns the first MAX_BARS bars of asset `index` as columns, and as candles at consecutive hours. */
function selectAsset({ assetIndices, fields }, index) {
  const rows = [];
  for (let row = 0; row < assetIndices.length && rows.length < MAX_BARS; row++)
    if (assetIndices[row] === index) rows.push(row);
  const bars = Object.fromEntries(FIELDS.map((field) => [field, Float64Array.from(rows, (row) => fields[field][row])]));
  return { bars, table: { time: Float64Array.from(rows, (_, row) => 1e12 + 3_600_000 * row), ...bars } };
}

/** Polars updates running sums, which keep rounding errors of values that have left. A rescan of the window decides. */
function assertReferenceIsInexact(bars, name, row, actual) {
  const createBar = (_, k) =>
    Object.fromEntries(FIELDS.map((field) => [field, bars[field][Math.max(0, row - 60) + k]]));
  const window = Array.from({ length: Math.min(61, row + 1) }, createBar);
  const expected = interpretExpression(expressions[name], window).at(-1);
  assertClose(actual, Math.fround(expected), { tolerance: 1.2e-7, absolute: 1e-9, label: `${name}, row ${row}` });
}

function assertSameIndicator(text, actual, expected, { close }) {
  const firstRow = expected.findIndex((value) => !Number.isNaN(value));
  // TA-Lib withholds the MACD until its signal line starts.
  assert.is(
    actual.findIndex((value) => !Number.isNaN(value)),
    firstRow - (text.startsWith("macd(") ? 8 : 0),
    text,
  );
  const isPrice = /^(macd|slope|atr)/.test(text);
  for (let row = firstRow; row < expected.length; row++) {
    assertClose(actual[row], expected[row], {
      tolerance: 1e-9,
      absolute: isPrice ? 1e-12 * close[row] : 1e-9,
      label: `${text}, row ${row}`,
    });
  }
}

for (const name of ["crypto-1m", "crypto-1h", "us-1d", "china-1d"]) {
  test(`${name} gives the Alpha158 of Polars and the indicators of TA-Lib`, async () => {
    using python = startPython(fileURLToPath(new URL("oracles/features.py", import.meta.url)));
    const panel = await readBars(await openFiles(getDataPath("panels", `${name}.parquet`)), { fields: FIELDS });
    for (let index = 0; index < Math.min(ASSET_COUNT, panel.assets.length); index++) {
      const { bars, table } = selectAsset(panel, index);
      const alpha158 = computeFeatures(table, expressions, { dtype: "float32" }).features;
      const { names, differences, indicators } = await python.sendRequest({ bars, alpha158 });
      assert.equal(Object.keys(alpha158), names);
      assert.ok(differences.length < 0.05 * bars.close.length, `${differences.length} cells differ`);
      for (const [feature, row] of differences) assertReferenceIsInexact(bars, feature, row, alpha158[feature][row]);
      for (const [text, expected] of Object.entries(indicators)) {
        assertSameIndicator(text, computeFeatures(table, { text }).features.text, expected, bars);
      }
    }
  });
}

test.run();
