// Faults in the bars, through the public API: training, `predict`, streams and `inspect`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { correlation, ReturnsModel, simulateMarket } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { createTempDirectory, runCli, runCliJson } from "../support/cli.js";
import { fillForward, RANDOM_FAULTS, scaleCloses, shiftCloses } from "../support/dirty-bars.js";
import { toStreamBars, mapColumns, pushAll, sliceTable } from "./support.js";

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const OPTIONS = { window: 120, folds: 2, models: ["linear"] };
const market = simulateMarket({ assets: 5, bars: 3000, seed: 3, gaps: false });
const trainModel = (bars, options) => ReturnsModel.train(bars, { ...OPTIONS, ...options });
const cleanModel = trainModel(market);
const listFindings = ({ evaluation }) => evaluation.findings.map(({ kind, asset, time }) => [kind, asset, time]);
const selectForecasts = ({ asset, prediction }, name) => prediction.filter((_, row) => asset[row] === name);

test("a late, early or stale asset is named, and the result is that of the other assets", () => {
  const { SIM2, ...others } = market;
  const expected = trainModel(others);
  for (const [closes, note] of [
    [shiftCloses(SIM2, 60), /SIM2 \(60 bars late\)/],
    [shiftCloses(SIM2, -5), /SIM2 \(5 bars early\)/],
    [fillForward(SIM2, (index) => index % 60 === 0), /stale or filled forward: SIM2/],
  ]) {
    const weights = { SIM1: 1, SIM2: 9, SIM3: 1, SIM4: 1, SIM5: 1 };
    const model = trainModel({ ...market, SIM2: closes }, { weights });
    assert.match(model.evaluation.notes.join(" "), note);
    assert.equal(model.settings.excludedAssets, ["SIM2"]);
    assert.is(model.evaluation.correlation, expected.evaluation.correlation);
    assertSameBits(model.predict({ ...market, SIM2: closes }).prediction, expected.predict(others).prediction);
  }
});

test("if every asset is stale, the verdict claims no skill", () => {
  const random = new Random(1);
  const stale = mapColumns(market, (column, name) => (name === "time" ? column : RANDOM_FAULTS.stale(column, random)));
  assert.match(trainModel(stale).evaluation.verdict, /Every asset has stale closes/);
});

test("a bad tick or a split is named, and the score and forecasts are the clean ones", () => {
  for (const [kind, factor, end] of [
    ["bad-tick", 1000, 2001],
    ["bad-tick", 0.01, 2002],
    ["split", 0.001, Infinity],
    ["split", 0.25, Infinity],
  ]) {
    const dirty = { ...market, SIM3: scaleCloses(market.SIM3, factor, 2000, end) };
    const model = trainModel(dirty);
    assert.equal(listFindings(model), [[kind, "SIM3", market.time[2000]]]);
    assert.match(model.evaluation.notes.join(" "), /SIM3 at 2024-01-02T09:20:00Z/);
    assertClose(model.evaluation.correlation, cleanModel.evaluation.correlation, { absolute: 1e-6 });
    assertClose(cleanModel.predict(dirty).prediction, cleanModel.predict(market).prediction, { absolute: 1e-8 });
  }
});

test("a crash that is spread over bars, or shared by the market, stays in the scored outcomes", () => {
  const gradual = market.SIM1.map((close, index) => close * 0.8 ** Math.max(0, Math.min(index - 1999, 20)));
  const shared = mapColumns(market, (column, name) => (name === "time" ? column : scaleCloses(column, 0.5, 2000)));
  for (const bars of [{ ...market, SIM1: gradual }, shared]) {
    const { findings, predictions } = trainModel(bars, { target: "raw" }).evaluation;
    assert.equal(findings, []);
    const expected = bars.SIM1.slice(1500, -16).map(
      (_, index) => bars.SIM1[index + 1516] / bars.SIM1[index + 1501] - 1,
    );
    assertClose(selectForecasts({ ...predictions, prediction: predictions.target }, "SIM1"), expected);
  }
});

test("an asset has no forecast after a long absence until it is warm, nor while it is frozen", () => {
  const { warmup } = cleanModel;
  const absent = { ...market, SIM2: scaleCloses(market.SIM2, 1.3, 2000).fill(NaN, 1000, 2000) };
  const forecasts = selectForecasts(cleanModel.predict(absent), "SIM2").slice(1000);
  assert.is(forecasts.findIndex(Number.isFinite), warmup - 1);
  assert.ok(
    correlation(forecasts.slice(warmup), selectForecasts(cleanModel.predict(market), "SIM2").slice(2000 + warmup)) >
      0.9999,
  );
  assert.equal(listFindings(trainModel(absent)), [["long-absence", "SIM2", market.time[2000]]]);

  const frozen = { ...market, SIM2: fillForward(market.SIM2, (index) => index <= 1000 || index >= 1100) };
  const frozenForecasts = selectForecasts(cleanModel.predict(frozen), "SIM2").slice(1000);
  assert.equal([frozenForecasts.findIndex(Number.isNaN), frozenForecasts.findLastIndex(Number.isNaN)], [21, 100]);
});

test("with random faults, a stream with previews, revisions and restores gives the bits of predict", () => {
  for (let seed = 1; seed <= 4; seed++) {
    const random = new Random(seed);
    const drawIndex = () => 150 + random.nextInteger(200);
    const dirty = sliceTable(market, 0, 1100);
    const frozenStart = drawIndex();
    dirty.SIM1 = RANDOM_FAULTS.spiked(dirty.SIM1, random);
    dirty.SIM2 = scaleCloses(scaleCloses(dirty.SIM2, 0.5, drawIndex()), 0.15, 300 + drawIndex());
    dirty.SIM3 = fillForward(dirty.SIM3, (index) => index < frozenStart || index > frozenStart + 50);
    dirty.SIM4.fill(NaN, drawIndex(), 900);
    let stream = cleanModel.stream();
    const findings = [];
    const actual = toStreamBars(dirty).flatMap((bar, step) => {
      const previewed = stream.preview(bar);
      stream.push({ ...bar, close: mapColumns(bar.close, (close) => close * [1, 1.01, 1000][random.nextInteger(3)]) });
      if (step % 7 === seed) stream = cleanModel.stream(JSON.stringify(stream));
      assert.equal(stream.revise(bar), previewed);
      findings.push(...stream.findings.map(({ kind }) => kind));
      return Object.values(previewed);
    });
    assertSameBits(actual, cleanModel.predict(dirty).prediction);
    for (const kind of ["split", "price-jump", "frozen-price", "long-absence"])
      assert.ok(findings.includes(kind), kind);
  }
});

test("one missing training bar does not make the stream accept other gaps", () => {
  const model = trainModel(mapColumns(market, (column) => column.filter((_, index) => index !== 1234)));
  const bars = toStreamBars(sliceTable(market, 0, 400));
  const stream = model.stream();
  pushAll(stream, bars.slice(0, 200));
  const pushBarAfterGap = (gap, options) => stream.push({ ...bars[200], time: stream.time + gap }, options);
  for (const gap of [2 * MINUTE, 7 * DAY, 365 * DAY]) assertThrows(() => pushBarAfterGap(gap), "BAR_GAP");
  assertThrows(() => pushBarAfterGap(59_999, { allowGap: true }), "INTERVAL_MISMATCH");
  assert.is(assertThrows(() => pushBarAfterGap(-MINUTE), "LATE_BAR").details.time, bars[198].time);
  const { details } = assertThrows(() => stream.push({ ...bars[200], close: { SIM2: 0 } }), "INVALID_PRICE");
  assert.equal(details, { asset: "SIM2", time: bars[200].time });
  assert.ok(
    Object.values(stream.preview({ ...bars[200], time: stream.time + 5 * MINUTE }, { allowGap: true })).every(
      Number.isFinite,
    ),
  );
  assert.ok(Object.values(pushBarAfterGap(7 * DAY, { allowGap: true })).every(Number.isNaN));
});

test("bars that open 14.5 s late are on the grid in training and in a stream", () => {
  const late = {
    ...market,
    time: market.time.map((time, index) => time + (index < 50 || (index > 900 && index < 1300) ? 14_500 : 0)),
  };
  assert.is(JSON.stringify(trainModel(late)), JSON.stringify(cleanModel));
  assertSameBits(pushAll(cleanModel.stream(), toStreamBars(late)), cleanModel.predict(market).prediction);
});

test("random walks with a stale, late or spiked asset seldom claim skill", () => {
  for (const [name, addFault] of Object.entries(RANDOM_FAULTS)) {
    let claimCount = 0;
    for (let seed = 1; seed <= 20; seed++) {
      const walk = simulateMarket({ assets: 4, bars: 1500, signal: 0, gaps: false, seed });
      claimCount += Number(
        trainModel({ ...walk, SIM1: addFault(walk.SIM1, new Random(seed)) }).evaluation.interval[0] > 0,
      );
    }
    assert.ok(claimCount <= 2, `${name}: ${claimCount} of 20`);
  }
});

test("inspect prints the findings, as text and as JSON", () => {
  const dirty = { ...market, SIM1: shiftCloses(market.SIM1, 60), SIM3: scaleCloses(market.SIM3, 1000, 100, 101) };
  const rows = Array.from(market.time, (_, step) => Object.values(dirty).map((column) => column[step] || ""));
  const path = join(createTempDirectory(), "bars.csv");
  writeFileSync(path, [Object.keys(dirty), ...rows].join("\n"));
  assert.equal(
    runCliJson(["inspect", path]).findings.map(({ kind, asset, time }) => [kind, asset, time]),
    [
      ["shifted-asset", "SIM1", "2024-01-01T01:00:00Z"],
      ["bad-tick", "SIM3", "2024-01-01T01:40:00Z"],
    ],
  );
  assert.match(
    runCli(["inspect", path]).stdout,
    /SIM1 \(60 bars late\)[^]*Bad ticks, replaced: SIM3 at 2024-01-01T01:40:00Z/,
  );
});

test.run();
