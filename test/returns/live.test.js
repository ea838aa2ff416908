// What a long-running bot needs: candles, warming in one call, new listings and replacing the model.
import { ReturnsModel, simulateMarket } from "quantwasm";
import * as assert from "uvu/assert";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";
import { getTrainedModel, mapColumns, pushAll, toCandles } from "./support.js";

const market = simulateMarket({ assets: 6, bars: 1500, seed: 8, gaps: false });
const candles = toCandles(market);
const OPTIONS = { horizon: 4, window: 40, folds: 1, trees: 10 };
const sliceCandles = (start, end, source = candles) => mapColumns(source, (list) => list.slice(start, end));
const createBars = (start, end, source = candles) =>
  Array.from({ length: end - start }, (_, k) => ({ candles: mapColumns(source, (list) => list[start + k]) }));
const { SIM6: _listedLater, ...oldCandles } = candles;
const model = ReturnsModel.train(sliceCandles(0, 1000, oldCandles), OPTIONS);

function createWarmStream(end, source = candles) {
  const stream = model.stream();
  stream.pushAll(sliceCandles(0, end, source));
  return stream;
}

test("pushAll, candles, fields and predict give the same bits, however the bars are divided or spelled", () => {
  const expected = model.predict(sliceCandles(0, 300)).prediction;
  assert.ok(expected.subarray(-1000).every(Number.isFinite));
  const stream = model.stream();
  const toFields = ({ candles: bar }) => ({
    time: bar.SIM1[0],
    ...Object.fromEntries(
      ["open", "high", "low", "close", "volume"].map((field, k) => [field, mapColumns(bar, (candle) => candle[k + 1])]),
    ),
  });
  const actual = [
    ...stream.pushAll(sliceCandles(0, 1)).prediction,
    ...pushAll(stream, createBars(1, 50)),
    ...stream.pushAll(sliceCandles(50, 250)).prediction,
    ...pushAll(model.stream(JSON.stringify(stream)), createBars(250, 300).map(toFields)),
  ];
  assertSameBits(actual, expected);
  const { SIM1, ...others } = sliceCandles(0, 300);
  assertSameBits(model.predict({ ...others, "sim/1": SIM1 }).prediction, expected);
});

test("the last bar of pushAll can be revised, and the next must follow it", () => {
  const altered = sliceCandles(0, 200);
  altered.SIM1[199] = altered.SIM1[199].map((value, k) => (k ? value * 1.01 : value));
  const stream = model.stream();
  stream.pushAll(altered);
  assertThrows(() => stream.pushAll(sliceCandles(199, 220)), "DUPLICATE_BAR");
  assertThrows(() => stream.pushAll(sliceCandles(205, 220)), "BAR_GAP");
  stream.revise(createBars(199, 200)[0]);
  assertSameBits(pushAll(stream, createBars(200, 220)), pushAll(createWarmStream(200), createBars(200, 220)));
});

test("a model of whole bars names the fields that a bar lacks", () => {
  assert.equal(model.fields.toSorted(), ["close", "high", "low", "open", "volume"]);
  const stream = createWarmStream(100);
  assertThrows(() => stream.push({ time: market.time[100], close: { SIM1: 5 } }), "MISSING_COLUMN", /volume.*fields/);
  assertThrows(() => model.predict(market), "MISSING_COLUMN", /high/);
  assert.is(stream.time, market.time[99]);
});

test("a zero low or a thousandfold high is replaced by the close and named, in batch and stream", () => {
  const replaceValue = (index, computeValue) => {
    const bars = sliceCandles(0, 200);
    bars.SIM2[150] = bars.SIM2[150].with(index, computeValue(bars.SIM2[150][4]));
    return bars;
  };
  for (const [index, factor] of [
    [3, 0],
    [2, 1000],
  ]) {
    const dirty = replaceValue(index, (close) => factor * close);
    const stream = createWarmStream(150);
    const live = Object.values(stream.push(createBars(150, 151, dirty)[0]));
    assert.equal(
      stream.findings.map(({ kind, asset }) => [kind, asset]),
      [["bad-tick", "SIM2"]],
    );
    const expected = model.predict(replaceValue(index, (close) => close)).prediction;
    assertSameBits(model.predict(dirty).prediction, expected);
    assertSameBits(live, expected.subarray(6 * 150, 6 * 151));
  }
});

test("candles without a volume are rejected by a model that reads it", () => {
  const bar = { candles: mapColumns(candles, (list) => list[100].slice(0, 5)) };
  assertThrows(() => createWarmStream(100).push(bar), "MISSING_COLUMN", /volume/);
});

test("a new listing is forecast once it is warm, and changes no other forecast", () => {
  const stream = createWarmStream(100, oldCandles);
  const forecasts = createBars(100, 200).map((bar) => stream.push(bar));
  assert.is(
    forecasts.findIndex(({ SIM6 }) => Number.isFinite(SIM6)),
    model.warmup - 1,
  );
  assert.equal(stream.unknownAssets, ["SIM6"]);
  assertSameBits(
    forecasts.flatMap((row) => Object.values(row).slice(0, 5)),
    pushAll(createWarmStream(100, oldCandles), createBars(100, 200, oldCandles)),
  );
});

test("replaceModel keeps the warm-up when assets, windows and features change, also after a restore", () => {
  const retrained = ReturnsModel.train(sliceCandles(0, 1200), {
    ...OPTIONS,
    window: 55,
    features: { body: "close / open" },
  });
  const stream = model.stream(JSON.stringify(createWarmStream(1200)));
  stream.replaceModel(retrained);
  assert.equal(stream.unknownAssets, []);
  stream.revise(createBars(1199, 1200)[0]);
  const expected = retrained.predict(sliceCandles(0, 1260)).prediction.subarray(6 * 1200);
  const actual = pushAll(retrained.stream(JSON.stringify(stream)), createBars(1200, 1260));
  assertClose(actual, expected, { absolute: 1e-6 * Math.max(...expected) });
});

test("replaceModel with the same features continues bit for bit", () => {
  const retrained = ReturnsModel.train(sliceCandles(0, 1200, oldCandles), OPTIONS);
  const stream = createWarmStream(1200);
  stream.replaceModel(retrained);
  assertSameBits(
    pushAll(stream, createBars(1200, 1220)),
    retrained.predict(sliceCandles(0, 1220)).prediction.subarray(6 * 1200),
  );
});

test("replaceModel says how many bars a longer window needs, and leaves the stream as it was", () => {
  const retrained = ReturnsModel.train(candles, { ...OPTIONS, window: 200 });
  const stream = createWarmStream(1200);
  assertThrows(() => stream.replaceModel(retrained), "INSUFFICIENT_DATA", new RegExp(`needs ${retrained.warmup} bars`));
  assertThrows(() => stream.replaceModel({}), "INVALID_ARGUMENT");
  const hourly = ReturnsModel.train(simulateMarket({ assets: 2, bars: 500, interval: 3_600_000 }), OPTIONS);
  assertThrows(() => stream.replaceModel(hourly), "INTERVAL_MISMATCH");
  assertSameBits(pushAll(stream, createBars(1200, 1220)), pushAll(createWarmStream(1200), createBars(1200, 1220)));
});

test("a model of closes is replaced by one of whole bars if the stream was given them", () => {
  const closesModel = getTrainedModel("default");
  const withCandles = closesModel.stream();
  withCandles.pushAll(sliceCandles(0, 300));
  withCandles.replaceModel(model);
  assert.ok(pushAll(withCandles, createBars(300, 301)).every(Number.isFinite));
  const withCloses = closesModel.stream();
  withCloses.pushAll(market);
  assertThrows(() => withCloses.replaceModel(model), "MISSING_COLUMN");
});

test("replaceModel keeps the warm-up of an asset with missing bars, or names it", () => {
  const retrained = ReturnsModel.train(sliceCandles(0, 1000), { ...OPTIONS, window: 55 });
  const removeBars = (start, end) => ({
    ...sliceCandles(0, 1200),
    SIM2: candles.SIM2.slice(0, 1200).toSpliced(start, end - start),
  });
  const bars = removeBars(1100, 1190);
  const stream = model.stream();
  stream.pushAll(bars);
  const restored = model.stream(JSON.stringify(stream));
  restored.replaceModel(retrained);
  const allBars = mapColumns(bars, (list, name) => [...list, ...candles[name].slice(1200, 1220)]);
  const expected = retrained.predict(allBars).prediction.subarray(-6 * 20);
  assert.ok(expected.every(Number.isFinite));
  assertClose(pushAll(restored, createBars(1200, 1220)), expected, { absolute: 1e-6 * Math.max(...expected) });

  const longGapStream = model.stream();
  longGapStream.pushAll(removeBars(800, 1190));
  assertThrows(() => longGapStream.replaceModel(retrained), "INSUFFICIENT_DATA", /kept 10 of "SIM2"/);
});

test("replaceModel warms an external series that only the new model reads", () => {
  const external = { mood: { time: market.time, value: market.time.map((_, step) => Math.sin(step * step)) } };
  const retrained = ReturnsModel.train(candles, { ...OPTIONS, external, features: { mood: "mean(mood, 30)" } });
  const stream = createWarmStream(200);
  assertThrows(() => stream.replaceModel(retrained), "MISSING_COLUMN", /mood/);
  stream.addExternal(external);
  pushAll(stream, createBars(200, 210));
  stream.replaceModel(retrained);
  const expected = retrained.predict(sliceCandles(0, 220), { external }).prediction.subarray(6 * 210);
  assertClose(pushAll(stream, createBars(210, 220)), expected, { absolute: 1e-6 * Math.max(...expected) });
});

test("pushAll puts one or two late bars on the grid, as push does", () => {
  const lateCandles = mapColumns(candles, (list) => list.map(([time, ...values]) => [time + 14_500, ...values]));
  for (const end of [101, 102]) {
    const { prediction } = createWarmStream(100).pushAll(sliceCandles(100, end, lateCandles));
    assertSameBits(prediction, pushAll(createWarmStream(100), createBars(100, end)));
  }
});

test("input without bars and a rejected addExternal name their cause, and leave the stream unchanged", () => {
  const stream = createWarmStream(100);
  const saved = JSON.stringify(stream);
  const time = market.time[100];
  assertThrows(() => stream.push({ time, close: { SIM1: null } }), "INSUFFICIENT_DATA", /no asset with a close/);
  assertThrows(() => stream.pushAll(sliceCandles(100, 100)), "INSUFFICIENT_DATA", /no bars/);
  assertThrows(() => stream.addExternal(null), "INVALID_ARGUMENT");
  const external = { valid: { time: [time], value: [1] }, invalid: { time: [time, time], value: [1, 2] } };
  assertThrows(() => stream.addExternal(external), "AMBIGUOUS_VALUE");
  assert.is(JSON.stringify(stream), saved);
});

test("a name in `fields` that the bars lack is an error", () => {
  assertThrows(() => ReturnsModel.train(candles, { ...OPTIONS, fields: ["volum"] }), "MISSING_COLUMN", /"volume"/);
});

test.run();
