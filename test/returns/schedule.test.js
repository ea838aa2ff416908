// Horizons as lengths, the delay, and retraining schedules.
import { ReturnsModel, simulateMarket } from "quantwasm";
import * as assert from "uvu/assert";
import { computeFeatureColumns } from "../../dist/features/batch.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";
import { buildDataset, mapColumns, market } from "./support.js";

const MINUTE = 60_000;
const OPTIONS = { window: 120, models: ["linear"] };

test("a horizon given as a length equals its number of bars", () => {
  const [byLength, byCount] = ["30m", 30].map((horizon) =>
    JSON.stringify(ReturnsModel.train(market, { ...OPTIONS, horizon })),
  );
  assert.is(byLength, byCount);
  assertThrows(() => ReturnsModel.train(market, { horizon: "90s" }), "INVALID_OPTION", /whole bars of 1m/);
  assertThrows(() => ReturnsModel.train(market, { horizon: "soon" }), "INVALID_OPTION", /"4h"/);
});

test("the delay moves the label and the purge", () => {
  for (const delay of [0, 1, 3]) {
    const { evaluation } = ReturnsModel.train(market, { ...OPTIONS, target: "raw", horizon: 5, delay });
    assertClose(evaluation.predictions.target[0], market.SIM1[1505 + delay] / market.SIM1[1500 + delay] - 1);
    for (const { train, test: scored } of evaluation.folds) assert.is(scored[0] - train[1], (6 + delay) * MINUTE);
  }
});

test("refitEvery and trainWindow replay a schedule of purged sliding folds", () => {
  const { folds } = ReturnsModel.train(market, { ...OPTIONS, refitEvery: "4h", trainWindow: "10h" }).evaluation;
  assert.equal(
    folds.map((fold) => fold.test[0]),
    Array.from({ length: 7 }, (_, k) => market.time[1500 + 240 * k]),
  );
  for (const { train, test: scored } of folds) assert.equal(train, [scored[0] - 616 * MINUTE, scored[0] - 17 * MINUTE]);
  assertThrows(() => ReturnsModel.train(market, { refitEvery: "4h", folds: 2 }), "INVALID_OPTION", /refitEvery/);
});

test("with a schedule and recency weights, later bars change no earlier forecast", () => {
  const options = { ...OPTIONS, refitEvery: 500, trainWindow: 1000, recencyHalflife: "5h" };
  const altered = mapColumns(market, (column, name) =>
    column.map((x, step) => (step > 2000 && name !== "time" ? x * (1 + (step % 7) / 1000) : x)),
  );
  const [original, changed] = [market, altered].map((bars) => ReturnsModel.train(bars, options).evaluation.backtest);
  const rowCount = original.bars.rowOffsets[2001] - original.bars.rowOffsets[1500];
  assertSameBits(changed.forecasts.subarray(0, rowCount), original.forecasts.subarray(0, rowCount));
  assert.not.equal(changed.forecasts[rowCount], original.forecasts[rowCount]);
});

test("a half-life far below the history still fits", () => {
  assert.ok(Number.isFinite(ReturnsModel.train(market, { ...OPTIONS, recencyHalflife: "1s" }).evaluation.correlation));
});

test("recency weights favor the latest relation", () => {
  // The feature predicts the next return with a positive sign at first, and with a negative sign in the last third.
  const { time } = market;
  const signal = time.map((_, step) => Math.sin(step * step));
  let price = 100;
  const close = time.map(
    (_, step) =>
      (price *= 1 + (step < 2000 ? 1 : -1) * 0.001 * (signal[step - 1] ?? 0) + 0.0005 * Math.cos(7 * step * step)),
  );
  const options = {
    ...OPTIONS,
    horizon: 1,
    delay: 0,
    defaultFeatures: false,
    features: { x: "signal" },
    external: { signal: { time: time.map((open) => open + MINUTE), value: signal } },
  };
  const [equal, recent] = [undefined, 100].map(
    (recencyHalflife) =>
      ReturnsModel.train({ time, close }, { ...options, recencyHalflife }).evaluation.folds[3].correlation,
  );
  assert.ok(equal < -0.5 && recent > 0.5, `${equal} and ${recent}`);
});

test("a history that is too long to keep all features is scored on every row", () => {
  const wide = simulateMarket({ assets: 100, bars: 3000, gaps: false });
  const { rows, features, program, panel } = buildDataset(wide, OPTIONS);
  assert.ok(rows.length < 300_000);
  const expected = computeFeatureColumns(program, panel, { dtype: "float32" })[0];
  assertSameBits(
    features[0],
    Array.from(rows, (row) => expected[row]),
  );
  assert.is(ReturnsModel.train(wide, { ...OPTIONS, folds: 1 }).evaluation.scoredRows, 100 * (1500 - 16));
});

test.run();
