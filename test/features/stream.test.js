import { readFileSync } from "node:fs";
import { computeFeatures, FeatureStream } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { compileFeatures } from "../../dist/features/compiler.js";
import { LiveFeatureEngine } from "../../dist/features/live-engine.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { fuzzSavedModel } from "../support/fuzz.js";
import { createLiveBar, createPanel, createSeriesPanel, groupByTime, HOUR, simulateBars, START } from "./support.js";

const SUM = { sum: "sum(close, 2)" };
const createBar = (step, close, fields) => ({ time: START + step * HOUR, close, ...fields });

/** Saved after the first 60 time steps of `fixtureSteps`. Its features use every kind of state. */
const fixture = JSON.parse(readFileSync(new URL("../fixtures/feature-stream-v1.json", import.meta.url), "utf8"));
const fixtureSteps = groupByTime(simulateBars(7, 2, 100, 0.02));

test("assets come and go, under any spelling", () => {
  const stream = new FeatureStream(SUM);
  assert.equal(stream.push(createBar(0, { "BTC/USDT": 1, ETH: null })), { "BTC/USDT": { sum: NaN } });
  assert.equal(stream.push(createBar(1, { ETH: 10 })), { ETH: { sum: NaN } });
  assert.equal(stream.push(createBar(5, { eth: "20", btc_usdt: 2 })), { btc_usdt: { sum: 3 }, eth: { sum: 30 } });
  assert.equal(stream.push(createBar(6, {})), {});
  stream.removeAsset("Eth");
  assert.equal(stream.push(createBar(7, { eth: 30, btc_usdt: 3 })), { btc_usdt: { sum: 5 }, eth: { sum: NaN } });
  assert.equal([stream.time, stream.fields, stream.warmup], [START + 7 * HOUR, ["close"], 2]);
});

test("a bar may be candles, and a field one number for all assets or an external series", () => {
  const external = { rate: { time: [START], value: [5] } };
  const stream = new FeatureStream({ x: "high * volume + level + rate" }, { interval: "1h", external });
  assert.equal(stream.push({ candles: { A: [START, 1, 3, 1, 2, 10] }, level: 100 }), { A: { x: 135 } });
  stream.addExternal({ rate: { time: [START + 2 * HOUR, START + 3 * HOUR], value: [6, 7] } });
  const restored = FeatureStream.fromJSON(JSON.stringify(stream));
  assert.equal(restored.push({ candles: { A: [START + HOUR, 1, 3, 1, 2, 10] }, level: 0 }), { A: { x: 36 } });
});

test("candles without a volume are rejected if a feature reads it", () => {
  const bar = { candles: { A: [START, 1, 3, 1, 2] } };
  assertThrows(() => new FeatureStream({ x: "volume" }).push(bar), "MISSING_COLUMN", /"volume"/);
  assert.equal(new FeatureStream({ x: "high" }).push(bar), { A: { x: 3 } });
});

test("addExternal adds no series if it rejects one", () => {
  const stream = new FeatureStream(SUM);
  const saved = JSON.stringify(stream);
  const rate = { time: [START], value: [5] };
  assertThrows(() => stream.addExternal({ rate, level: { time: [START, START], value: [1, 2] } }), "AMBIGUOUS_VALUE");
  assertThrows(() => stream.addExternal(null), "INVALID_ARGUMENT");
  assert.is(JSON.stringify(stream), saved);
});

test("without an interval, a stream takes it from its bars", () => {
  const features = { x: "timeframe('4h', mean(close, 2))" };
  const bars = simulateBars(1, 1, 40);
  const stream = new FeatureStream(features);
  assert.ok(Number.isNaN(stream.warmup));
  const pushed = bars.slice(0, 20).map((bar) => stream.push(createLiveBar([bar])).A000.x);
  const rest = stream.pushAll(createPanel(bars.slice(20))).features.x;
  assertSameBits([...pushed, ...rest], computeFeatures(createPanel(bars), features).features.x);
  assert.is(stream.warmup, 12);
});

test("a rejected bar leaves the stream unchanged", () => {
  const stream = new FeatureStream({ x: "sum(close * volume, 2)" }, { interval: "1h" });
  const volume = { A: 1, B: 1, b: 1 };
  assertThrows(() => stream.revise(createBar(1, { A: 1 }, { volume })), "INVALID_STATE");
  stream.push(createBar(1, { A: 1 }, { volume }));
  const before = JSON.stringify(stream);
  const longerBars = createPanel(
    simulateBars(1, 1, 60).filter((_, row) => row % 4 === 3),
    4 * HOUR,
  );
  for (const [call, code, pattern] of [
    [() => stream.push(createBar(1, { A: 1 }, { volume })), "DUPLICATE_BAR", /Use revise/],
    [() => stream.push(createBar(0, { A: 1 }, { volume })), "LATE_BAR"],
    [() => stream.push(createBar(1.5, { A: 1 }, { volume })), "INTERVAL_MISMATCH"],
    [() => stream.revise(createBar(0, { A: 1 }, { volume })), "LATE_BAR"],
    [() => stream.push({ close: { A: 1 }, volume }), "INVALID_TIME"],
    [() => stream.push(createBar(2, { B: 1, A: 0 }, { volume })), "INVALID_PRICE", /"A" must be a positive number/],
    [() => stream.push(createBar(2, { B: 1 }, { volume: { B: "many" } })), "INVALID_VALUE", /volume of "B"/],
    [() => stream.push(createBar(2, { B: 1 }, { volumes: volume })), "MISSING_COLUMN", /no field "volume"/],
    [() => stream.push(createBar(2, { B: 1, b: 2 }, { volume })), "DUPLICATE_ASSET"],
    [() => stream.push(createBar(2, { A: 1, a: 2 }, { volume })), "DUPLICATE_ASSET"],
    [() => stream.push(createBar(2, 97_000, { volume })), "INVALID_ARGUMENT", /a record of prices by asset/],
    [() => stream.push({ candles: { A: [START + 2 * HOUR, 1, 1, 1, 1], B: [START, 1, 1, 1, 1] } }), "INVALID_ARGUMENT"],
    [() => stream.push(null), "INVALID_ARGUMENT"],
    [() => stream.pushAll(createPanel(simulateBars(1, 1, 20))), "LATE_BAR"],
    [() => stream.pushAll(longerBars), "INTERVAL_MISMATCH"],
  ]) {
    assertThrows(call, code, pattern);
    assert.is(JSON.stringify(stream), before, code);
  }
  assert.equal(stream.push(createBar(2, { A: 2 }, { volume })), { A: { x: 3 } });
});

test("a long stream keeps a state of constant size, and the bits of the batch call", () => {
  // The address of a history's index 0 decreases as it slides, and passes through address 0.
  const features = { sum: "sum(close, 3)", median: "median(close, 3)" };
  const close = Array.from({ length: 60_000 }, (_, row) => 1 + (row % 7));
  const stream = new FeatureStream(features);
  const pushed = close.map((price, step) => stream.push(createBar(step, { A: price })).A.sum);
  assertSameBits(pushed, computeFeatures(createSeriesPanel({ close }), features).features.sum);
  assert.ok(JSON.stringify(stream).length < 600);
});

test("a row may have any number of features", () => {
  const features = Object.fromEntries(Array.from({ length: 300 }, (_, k) => [`f${k}`, `close + ${k}`]));
  const { A } = new FeatureStream(features).push(createBar(0, { A: 1 }));
  assert.equal(A, Object.fromEntries(Object.keys(features).map((name, k) => [name, 1 + k])));
});

test("an overwritten history is what later windows and revisions see", () => {
  const engine = new LiveFeatureEngine(
    compileFeatures({ x: "sum(twice, 3)" }, { definitions: { twice: "2 * close" } }),
    "float64",
  );
  const panel = createSeriesPanel({ close: [1, 1, 1, 1, 5] });
  const row = new Float64Array(1);
  for (let step = 0; step < 4; step++) engine.runStep(panel, step, "push");
  engine.overwriteHistory("A", "twice", [7, 8, 9, 10, 20, 30, 40]);
  for (const [mode, expected] of [
    ["preview", 80],
    ["revise", 60],
  ]) {
    engine.runStep(panel, 4, mode);
    engine.copyRows(row);
    assert.is(row[0], expected, mode);
  }
});

test("a stream saved in format 1 continues as if it had never stopped", () => {
  const expected = computeFeatures(createPanel(fixtureSteps.flat()), Object.fromEntries(fixture.features)).features;
  const stream = FeatureStream.fromJSON(fixture);
  stream.revise(createLiveBar(fixtureSteps[59]));
  const { features } = stream.pushAll(createPanel(fixtureSteps.slice(60).flat()));
  for (const [name, values] of Object.entries(features)) {
    assert.ok(values.some(Number.isFinite), name);
    assertClose(values, expected[name].slice(-values.length), { label: name });
  }
});

test("a mutated saved stream is rejected, or works and can be saved again", () => {
  const predict = (stream) => {
    const time = stream.time ?? START;
    const bar = createLiveBar(fixtureSteps[60]);
    const revised = stream.time === undefined ? {} : stream.revise({ ...bar, time });
    return [revised, ...[1, 2, 3, 4, 5].map((day) => stream.push({ ...bar, time: time + 24 * day * HOUR }))];
  };
  const dataErrorCodes = ["MISSING_COLUMN", "INVALID_TIME", "INVALID_STATE", "LATE_BAR", "INTERVAL_MISMATCH"];
  fuzzSavedModel([fixture], { loadModel: (saved) => FeatureStream.fromJSON(saved), predict, dataErrorCodes });
});

test.run();
