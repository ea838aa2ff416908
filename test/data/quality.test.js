// Seeded property tests of the data-quality step, on simulated markets.
import { simulateMarket } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { toPanel } from "../../dist/data/bars.js";
import { toDenseField } from "../../dist/data/panel.js";
import { cleanBars } from "../../dist/data/quality/index.js";
import { assertClose, assertSameBits } from "../support/assert.js";
import { fillForward, scaleCloses, shiftCloses } from "../support/dirty-bars.js";

const BAR_COUNT = 2000;
const INTERVALS = [60_000, 3_600_000, 86_400_000];

/** Calls `check` with markets of 2, 3 and 7 assets at each interval. */
function forEachMarket(check) {
  for (let seed = 1; seed <= 18; seed++) {
    const assets = [2, 3, 7][Math.floor(seed / 3) % 3];
    const market = simulateMarket({
      assets,
      bars: BAR_COUNT,
      interval: INTERVALS[seed % 3],
      signal: 0,
      gaps: false,
      seed,
    });
    const random = new Random(seed);
    check(market, 50 + random.nextInteger(BAR_COUNT - 100), random, assets);
  }
}

/** Cleans `market` with some columns replaced. Returns its findings as text, and the cleaned closes of SIM1. */
function cleanMarket(market, columns) {
  const { panel, findings } = cleanBars(toPanel({ ...market, ...columns }));
  return {
    findings: findings.map(({ kind, asset, lag }) => [kind, asset, lag ?? []].flat().join(" ")).sort(),
    closes: toDenseField(panel, "close").filter((_, cell) => cell % panel.assets.length === 0),
  };
}

test("clean bars are returned without a copy, and absent bars or a coarse tick size are no fault", () => {
  forEachMarket((market, _, random) => {
    const panel = toPanel(market);
    assert.is(cleanBars(panel).panel.fields, panel.fields);
    const thin = market.SIM1.map((close) => (random.nextUniform() < 0.7 ? NaN : close));
    const tickSize = market.SIM1[0] / 1000;
    const coarse = market.SIM1.map((close) => Math.round(close / tickSize) * tickSize);
    for (const SIM1 of [thin, coarse]) assert.equal(cleanMarket(market, { SIM1 }).findings, []);
  });
});

test("a shifted asset is found with its lag, alone, in a group, or for half of its history", () => {
  forEachMarket((market, _, random, assetCount) => {
    const lag = 2 + random.nextInteger(9);
    const late = shiftCloses(market.SIM1, lag);
    assert.equal(cleanMarket(market, { SIM1: late }).findings, [`shifted-asset SIM1 ${lag}`]);
    assert.equal(cleanMarket(market, { SIM1: shiftCloses(market.SIM1, -lag) }).findings, [
      assetCount === 2 ? `shifted-asset SIM2 ${lag}` : `shifted-asset SIM1 ${-lag}`,
    ]);
    if (assetCount < 7) return;
    const partlyLate = market.SIM1.map((close, index) => (index < BAR_COUNT / 2 ? close : late[index]));
    assert.equal(cleanMarket(market, { SIM1: partlyLate }).findings, [`shifted-asset SIM1 ${lag}`]);
    const columns = {
      SIM1: late,
      SIM2: shiftCloses(market.SIM2, lag),
      SIM3: fillForward(market.SIM3, (index) => index % 30 === 0),
    };
    assert.equal(cleanMarket(market, columns).findings, [
      `shifted-asset SIM1 ${lag}`,
      `shifted-asset SIM2 ${lag}`,
      "stale-asset SIM3",
    ]);
  });
});

test("a stale asset is excluded, but one filled outage or a filled delisting removes only its bars", () => {
  forEachMarket((market, start, random) => {
    const period = 6 + random.nextInteger(100);
    for (const isFresh of [(index) => index % period === 0, () => random.nextUniform() < 0.1]) {
      assert.equal(cleanMarket(market, { SIM1: fillForward(market.SIM1, isFresh) }).findings, ["stale-asset SIM1"]);
    }
    for (const end of [start + 300, BAR_COUNT]) {
      const SIM1 = fillForward(market.SIM1, (index) => index <= start || index >= end);
      const { findings, closes } = cleanMarket(market, { SIM1 });
      assert.equal(
        findings.filter((finding) => !finding.startsWith("long-absence")),
        ["frozen-price SIM1"],
      );
      assertSameBits(closes, SIM1.fill(NaN, start + 21, end + 1));
    }
  });
});

test("round bad ticks and splits are undone, and other bad ticks leave no trace in later bars", () => {
  forEachMarket((market, start) => {
    for (const factor of [1000, 10, 0.01, 0.5]) {
      for (const length of [1, 2, Infinity]) {
        const { findings, closes } = cleanMarket(market, {
          SIM1: scaleCloses(market.SIM1, factor, start, start + length),
        });
        assert.equal(findings, [length === Infinity ? "split SIM1" : "bad-tick SIM1"]);
        assertClose(closes, market.SIM1);
      }
    }
    const SIM1 = scaleCloses(scaleCloses(market.SIM1, 2.4, start, start + 1), 1 / 137, start + 1, start + 2);
    const { findings, closes } = cleanMarket(market, { SIM1 });
    assert.equal(findings, ["bad-tick SIM1", "bad-tick SIM1"]);
    assertClose(closes, market.SIM1.slice().fill(market.SIM1[start - 1], start, start + 2));
  });
});

test("a real loss is kept in full", () => {
  forEachMarket((market, start) => {
    const createCrash = (ratio) =>
      market.SIM1.map((close, index) => close * ratio ** Math.max(0, Math.min(index - start + 1, 8)));
    for (const SIM1 of [
      scaleCloses(market.SIM1, 0.6, start, start + 1),
      scaleCloses(market.SIM1, 0.6, start),
      createCrash(0.7),
    ]) {
      const { findings, closes } = cleanMarket(market, { SIM1 });
      assert.equal(findings, []);
      assertSameBits(closes, SIM1);
    }
    for (const [SIM1, delay] of [
      [createCrash(0.5), 1],
      [scaleCloses(market.SIM1, 0.29, start), 3],
    ]) {
      const { findings, closes } = cleanMarket(market, { SIM1 });
      assert.equal(findings, ["price-jump SIM1"]);
      assertSameBits(closes.slice(start + delay), SIM1.slice(start + delay));
    }
  });
});

test("open, high, low and volume follow the close through a split, and stay as they are beside a bad close", () => {
  const panel = toPanel(simulateMarket({ assets: 1, bars: 200 }));
  const { close } = panel.fields;
  const clean = {
    close,
    open: close.map((x) => x * 1.001),
    high: close.map((x) => x * 1.002),
    low: close.map((x) => x * 0.998),
    volume: close.map((_, row) => 10 + row),
  };
  const split = Object.fromEntries(
    Object.entries(clean).map(([name, prices]) => [name, scaleCloses(prices, name === "volume" ? 4 : 0.25, 100)]),
  );
  for (const fields of [split, { ...clean, close: scaleCloses(close, 1000, 100, 101) }]) {
    const actual = cleanBars({ ...panel, fields }).panel.fields;
    for (const name of Object.keys(clean)) assertClose(actual[name], clean[name], { label: name });
  }
});

test.run();
