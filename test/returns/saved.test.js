import { readFileSync } from "node:fs";
import { ReturnsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { fuzzSavedModel } from "../support/fuzz.js";
import { pushAll } from "./support.js";

// Each holds a small model, the state of its stream, the next bars, and the forecasts that they gave when saved.
const readFixtures = (version) =>
  ["default", "published"].map((preset) =>
    JSON.parse(readFileSync(`test/fixtures/returns-${preset}-v${version}.json`, "utf8")),
  );
const saved = [...readFixtures(1), ...readFixtures(2)];

test("models and stream states of every format version open, and forecast as they did", () => {
  for (const { model, state, bars, forecasts } of saved) {
    const loaded = ReturnsModel.fromJSON(model);
    const actual = pushAll(loaded.stream(state), bars);
    assertClose(actual, forecasts, { tolerance: model.version === 1 ? 1e-6 : 0 });
    assertSameBits(
      pushAll(ReturnsModel.fromJSON(JSON.stringify(loaded)).stream(JSON.stringify(loaded.stream(state))), bars),
      actual,
    );
  }
});

test("the last bar of a migrated state can be revised", () => {
  for (const { model, state, bars } of readFixtures(1)) {
    const stream = ReturnsModel.fromJSON(model).stream(state);
    const { now } = state.features;
    const getLastClose = (asset) =>
      model.settings.preset === "default" ? now.memory[3 * asset] : state.features.statistics[asset][0].recent.at(-1);
    stream.revise({ time: stream.time, close: { SIM1: 11, SIM2: 58 } });
    stream.revise({ time: stream.time, close: { SIM1: getLastClose(0), SIM2: getLastClose(1) } });
    assertSameBits(pushAll(stream, bars), pushAll(ReturnsModel.fromJSON(model).stream(state), bars));
  }
});

test("a file of the wrong kind, or an edited one, is rejected", () => {
  const [{ model, state }] = saved;
  assertThrows(() => ReturnsModel.fromJSON(state), "UNSUPPORTED_FORMAT", /of kind "returns stream"/);
  assertThrows(
    () => ReturnsModel.fromJSON({ ...model, settings: { ...model.settings, horizon: 4 } }),
    "CORRUPT_DATA",
    /edited/,
  );
  assertThrows(() => ReturnsModel.fromJSON(model).stream(model), "UNSUPPORTED_FORMAT", /of kind "returns model"/);
});

test("a mutated model or state is rejected, or forecasts the same after saving again", () => {
  for (const { model, state, bars } of saved) {
    // A mutated expression may validly read another field.
    const addFields = ({ fields }, bar) => ({
      ...Object.fromEntries(fields.map((field) => [field, bar.close])),
      ...bar,
    });
    const predict = (loaded) =>
      pushAll(
        loaded.stream(),
        bars.map((bar) => addFields(loaded, bar)),
      );
    fuzzSavedModel([model], { loadModel: (json) => ReturnsModel.fromJSON(json), predict, count: 50 });
    const original = ReturnsModel.fromJSON(model);
    const loadModel = (json) => original.stream(json);
    fuzzSavedModel([state], { loadModel, predict: (stream) => pushAll(stream, bars), count: 50 });
  }
});

test.run();
