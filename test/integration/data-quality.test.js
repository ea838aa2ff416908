// The data-quality step on real bars, and the false-positive rate on random walks with faults.
import { correlation, ReturnsModel, simulateMarket } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readBars } from "quantwasm/io";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { cleanBars } from "../../dist/data/quality/index.js";
import { assertClose } from "../support/assert.js";
import { fillForward, RANDOM_FAULTS, scaleCloses, shiftCloses } from "../support/dirty-bars.js";
import { getDataPath } from "../support/environment.js";

const loadBars = async (path) => readBars(await openFiles(getDataPath(path)));
const OPTIONS = { models: ["linear"] };

test("real bars keep every asset, bar and price, crashes included", async () => {
  const directories = ["2018-5m", "2021-spot", "2023-perp", "2026-klines", "2026-perp"].map((name) => `bars/${name}`);
  const files = ["china-1d", "crypto-1h", "crypto-1m", "us-1d"].map((name) => `panels/${name}.parquet`);
  for (const path of [...directories, ...files]) {
    const bars = await loadBars(path);
    const { panel, findings } = cleanBars(bars);
    assert.ok(panel.fields === bars.fields, path);
    // Seven Shanghai stocks were suspended for a year or more.
    assert.equal(
      findings.map(({ kind }) => kind),
      Array(path.includes("china") ? 7 : 0).fill("long-absence"),
      path,
    );
  }
});

test("real klines with one faulty asset keep their score and verdict", async () => {
  const { assets, times, close } = await loadBars("bars/2026-klines");
  const columns = assets.map((name, asset) => [name, times.map((_, step) => close[step * assets.length + asset])]);
  const bars = { time: times, ...Object.fromEntries(columns) };
  const { DOTUSDT, ...others } = bars;
  const clean = ReturnsModel.train(bars, OPTIONS);
  const withoutAsset = ReturnsModel.train(others, OPTIONS);
  const spiked = scaleCloses(DOTUSDT, 1000, 30_000, 30_001);
  for (const [closes, kind, expected] of [
    [shiftCloses(DOTUSDT, 60), "shifted-asset", withoutAsset],
    [fillForward(DOTUSDT, (index) => index % 60 === 0), "stale-asset", withoutAsset],
    [spiked, "bad-tick", clean],
    [scaleCloses(DOTUSDT, 0.001, 30_000), "split", clean],
  ]) {
    const { evaluation } = ReturnsModel.train({ ...bars, DOTUSDT: closes }, OPTIONS);
    assert.equal(
      evaluation.findings.map((finding) => [finding.kind, finding.asset]),
      [[kind, "DOTUSDT"]],
    );
    assertClose(evaluation.correlation, expected.evaluation.correlation, { absolute: 1e-4 });
    assert.is(evaluation.verdict, expected.evaluation.verdict);
  }
  const predictHour = (input) =>
    clean.predict(input).prediction.subarray(30_000 * assets.length, 30_060 * assets.length);
  assert.ok(correlation(predictHour({ ...bars, DOTUSDT: spiked }), predictHour(bars)) > 0.999);
});

for (const [name, addFault] of Object.entries(RANDOM_FAULTS)) {
  test(`random walks with a ${name} asset claim skill in at most 5 of 100 seeds`, () => {
    let claimCount = 0;
    for (let seed = 1; seed <= 100; seed++) {
      const walk = simulateMarket({ assets: 4, bars: 1500, signal: 0, seed });
      const { verdict } = ReturnsModel.train(
        { ...walk, SIM1: addFault(walk.SIM1, new Random(seed)) },
        OPTIONS,
      ).evaluation;
      claimCount += Number(verdict.includes("better than chance"));
    }
    assert.ok(claimCount <= 5, `${claimCount} of 100`);
  });
}

test.run();
