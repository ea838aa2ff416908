import { ReturnsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { toStreamBars, mapColumns, market, getTrainedModel, pushAll, QUICK_OPTIONS } from "./support.js";

const bars = toStreamBars(market);
const MINUTE = 60_000;
const scaleBar = ({ time, close }, factor) => ({ time, close: mapColumns(close, (price) => price * factor) });

function createWarmStream(preset, count) {
  const stream = getTrainedModel(preset).stream();
  pushAll(stream, bars.slice(0, count));
  return stream;
}

for (const preset of ["default", "published"]) {
  test(`${preset}: stream, batch and a reloaded model give the same bits`, () => {
    const model = getTrainedModel(preset);
    const { prediction } = model.predict(market);
    assert.ok(prediction.filter(Number.isFinite).length > 10_000);
    assertSameBits(pushAll(model.stream(), bars), prediction);
    const reloaded = ReturnsModel.fromJSON(JSON.stringify(model));
    assertSameBits(reloaded.predict(market).prediction, prediction);
    assert.is(JSON.stringify(reloaded), JSON.stringify(model));
  });

  test(`${preset}: warmup bars are enough to agree with a stream that saw everything`, () => {
    const { warmup } = getTrainedModel(preset);
    const lateStream = getTrainedModel(preset).stream();
    const isGapFree = (step) =>
      bars.slice(step + 1 - warmup, step + 1).every(({ close }) => Object.keys(close).length === 4);
    const first = bars.findIndex((_, step) => step > 1000 && isGapFree(step));
    pushAll(lateStream, bars.slice(first + 1 - warmup, first));
    const expected = pushAll(createWarmStream(preset, first), bars.slice(first));
    const size = Math.max(...expected.map(Math.abs));
    assertClose(pushAll(lateStream, bars.slice(first)), expected, { absolute: 1e-6 * size });
  });

  test(`${preset}: preview, revise, rejected bars and a restore do not change later forecasts`, () => {
    const expected = pushAll(createWarmStream(preset, 1990), bars.slice(1990, 2330));
    let stream = createWarmStream(preset, 1990);
    const actual = bars.slice(1990, 2330).flatMap((bar, k) => {
      stream.preview(scaleBar(bar, 1.5));
      const previewed = stream.preview(bar);
      assertThrows(
        () => stream.push({ ...bar, close: { ...bar.close, SIM3: -1 } }),
        "INVALID_PRICE",
        /close of "SIM3" must be a positive/,
      );
      stream.push({ time: bar.time, close: k % 2 ? { SIM1: 7 } : scaleBar(bar, 0.9).close });
      if (k % 45 === 0) stream = getTrainedModel(preset).stream(JSON.stringify(stream));
      stream.revise(scaleBar(bar, 1.1));
      const forecasts = stream.revise(bar);
      assert.equal(previewed, forecasts);
      return Object.values(forecasts);
    });
    assertSameBits(actual, expected);
  });
}

test("the default forecasts NaN until an asset has its own warmup bars", () => {
  const model = getTrainedModel("default");
  const { asset, prediction } = model.predict(market);
  for (const name of model.assets) {
    const own = prediction.filter((_, row) => asset[row] === name);
    assert.is(own.findIndex(Number.isFinite), model.warmup - 1);
    assert.ok(own.slice(model.warmup).every(Number.isFinite));
  }
  assert.ok(Number.isFinite(getTrainedModel("published").stream().push(bars[0]).SIM1));
});

test("an out-of-order bar is rejected, and a gap says what to backfill", () => {
  const stream = createWarmStream("default", 10);
  const createBar = (step) => ({ ...bars[10], time: bars[0].time + step * MINUTE });
  assertThrows(() => stream.push(createBar(9)), "DUPLICATE_BAR", /already pushed/);
  assertThrows(() => stream.push(createBar(3)), "LATE_BAR", /is late/);
  assertThrows(() => stream.push(createBar(9.5)), "INTERVAL_MISMATCH", /a bar every 1m/);
  assertThrows(
    () => stream.push(createBar(13)),
    "BAR_GAP",
    /Backfill the bars from 2024-01-01T00:10:00Z to 2024-01-01T00:12:00Z/,
  );
  assertThrows(() => stream.push({ ...createBar(10), time: "now" }), "INVALID_TIME", /time must be/);
  assertThrows(() => stream.revise(createBar(8)), "LATE_BAR", /Only the last bar/);
  assertThrows(() => stream.revise({ ...createBar(9), close: { SIM1: 1 } }), "INVALID_ARGUMENT", /"SIM3" is missing/);
  stream.push(createBar(13), { allowGap: true });
  assert.is(stream.time, createBar(13).time);
});

test("a model with recurring closures accepts them, but not bars of a longer interval", () => {
  const sessionBars = {
    ...market,
    time: market.time.map((time, step) => time + Math.floor(step / 400) * 1040 * MINUTE),
  };
  const model = ReturnsModel.train(sessionBars, { ...QUICK_OPTIONS.default, models: ["linear"] });
  assertSameBits(pushAll(model.stream(), toStreamBars(sessionBars)), model.predict(sessionBars).prediction);
  assertThrows(
    () =>
      pushAll(
        model.stream(),
        bars.filter((_, step) => step % 5 === 0),
      ),
    "BAR_GAP",
    /skips 4 intervals of 1m/,
  );
});

test("names match ignoring case and separators and are returned as given; unknown ones are reported", () => {
  const { time, close } = bars[1000];
  const stream = createWarmStream("default", 1000);
  const expected = stream.preview(bars[1000]);
  const { SIM1, ...others } = close;
  const forecasts = stream.push({ time, close: { "sim/1": SIM1, ...others, NEW: 5 } });
  assert.equal(Object.keys(forecasts), ["sim/1", "SIM2", "SIM3", "SIM4", "NEW"]);
  assertSameBits(Object.values(forecasts), [...Object.values(expected), NaN]);
  assert.equal(stream.unknownAssets, ["NEW"]);
  assertThrows(
    () => stream.push({ time: time + MINUTE, close: { NEW: 5 } }),
    "UNKNOWN_ASSET",
    /has none of the assets NEW/,
  );
  assertThrows(
    () => stream.push({ time: time + MINUTE, close: { SIM1: 5, sim_1: 5 } }),
    "DUPLICATE_ASSET",
    /two spellings/,
  );
});

test("a state carries over to a retrained model, but not to one with other features", () => {
  const state = JSON.stringify(createWarmStream("default", 1000));
  const retrained = ReturnsModel.train(market, { ...QUICK_OPTIONS.default, models: ["linear"] });
  const fresh = retrained.stream();
  pushAll(fresh, bars.slice(0, 1000));
  assert.equal(retrained.stream(state).push(bars[1000]), fresh.push(bars[1000]));
  assertThrows(() => getTrainedModel("published").stream(state), "MODEL_MISMATCH", /other features or settings/);
});

test.run();
