import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tableFromIPC } from "apache-arrow";
import { computeFeatures, getAlpha158Expressions } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertSameBits } from "../support/assert.js";
import { createTempDirectory, runCli, runCliJson } from "../support/cli.js";
import { createPanel, simulateBars } from "./support.js";

const bars = simulateBars(1, 3, 200, 0.02);

/** Creates a directory with bars.csv and features.json, and returns the options that run a command in it. */
function createWorkspace(features) {
  const cwd = createTempDirectory();
  const lines = bars.map((bar) => Object.values(bar).join());
  writeFileSync(join(cwd, "bars.csv"), ["time,symbol,open,high,low,close,volume,signal", ...lines].join("\n"));
  writeFileSync(join(cwd, "features.json"), JSON.stringify(features));
  return { cwd };
}

test("the command writes the table of computeFeatures", () => {
  const options = createWorkspace({});
  const args = ["features", "bars.csv", "--features", "alpha158", "--dtype", "float32", "--out", "out.arrow"];
  const { rows, assets } = runCliJson(args, options);
  assert.equal([rows, assets], [bars.length, ["A000", "A001", "A002"]]);
  const table = tableFromIPC(readFileSync(join(options.cwd, "out.arrow")));
  const { time, asset, features } = computeFeatures(createPanel(bars), getAlpha158Expressions(), { dtype: "float32" });
  assertSameBits([...table.getChild("time")], time);
  assert.equal([...table.getChild("asset")], asset);
  for (const [name, values] of Object.entries(features)) assertSameBits(table.getChild(name).toArray(), values, name);
});

test("the command reads a file of expressions, resamples, and names a feature with no values", () => {
  const options = createWorkspace({ range: "high - low + 0 * signal", never: "mean(close, 999)" });
  const { stdout } = runCli(
    ["features", "bars.csv", "--features", "features.json", "--resample", "1d", "--out", "out.csv"],
    options,
  );
  assert.match(stdout, /Wrote 2 features for \d+ bars to out.csv[^]*missing in every row: never\./);
  const firstDay = bars.filter(({ time, asset }) => asset === "A000" && time < bars[0].time + 86_400_000);
  const range = Math.max(...firstDay.map(({ high }) => high)) - Math.min(...firstDay.map(({ low }) => low));
  const lines = readFileSync(join(options.cwd, "out.csv"), "utf8").split("\n");
  assert.equal(lines.slice(0, 2), ["time,asset,range,never", `2024-01-01T00:00:00.000Z,A000,${range},`]);
});

test("a mistake fails the command and writes nothing", () => {
  for (const [features, out, pattern] of [
    [{ x: "rsi(close)" }, "out.csv", /Feature "x", character 1: rsi cannot take 1 argument/],
    [{ x: "sgnal" }, "out.csv", /Did you mean "signal"/],
    [{ time: "close" }, "out.csv", /cannot be named "time"/],
    [{ x: "close" }, "features.json", /overwrite the input/],
  ]) {
    const options = createWorkspace(features);
    const { status, stderr } = runCli(["features", "bars.csv", "--features", "features.json", "--out", out], options);
    assert.is(status, 1);
    assert.match(stderr, pattern);
    assert.not.ok(existsSync(join(options.cwd, "out.csv")));
  }
});

test.run();
