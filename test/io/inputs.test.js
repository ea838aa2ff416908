// Each directory of test/fixtures/inputs imitates a published file, and expected.json has its times and closes.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { test } from "../support/uvu.js";
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import * as assert from "uvu/assert";
import { assertClose, assertRejects } from "../support/assert.js";

const directory = fileURLToPath(new URL("../fixtures/inputs/", import.meta.url));
const cases = JSON.parse(readFileSync(`${directory}expected.json`, "utf8"));
const readCase = async (name, options) => readBars(await openFiles([directory + name]), options);

for (const [name, { note, times, closes, error, ambiguous }] of Object.entries(cases)) {
  if (ambiguous) continue;
  test(`${name}: ${note}`, async () => {
    if (error) return assertRejects(readCase(name), "MISSING_COLUMN", /no close column/);
    const panel = await readCase(name);
    assert.equal(panel.assets, Object.keys(closes).sort());
    assert.equal([...panel.times], times.map(Date.parse));
    assertClose(
      panel.close,
      times.flatMap((_, step) => panel.assets.map((asset) => closes[asset][step])),
    );
  });
}

test("a file with several price and symbol columns names the options that read it", async () => {
  await assertRejects(readCase("nse-bhavcopy"), "AMBIGUOUS_COLUMN", /closeColumn.*symbolColumn/);
  const panel = await readCase("nse-bhavcopy", { closeColumn: "ClsPric", symbolColumn: "ISIN" });
  assert.equal([...panel.close], [52, 104, 156, 208, 260, 51, 102, 153, 204, 255]);
});

test.run();
