import { ReturnsModel, simulateMarket } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertSameBits } from "../support/assert.js";
import { mapColumns, market, getTrainedModel, QUICK_OPTIONS } from "./support.js";

const replacementMarket = simulateMarket({ assets: 4, bars: 3000, seed: 6, gaps: false });

/** Returns `market` with the closes after `step` taken from `replacementMarket`. */
const replaceLaterCloses = (step) =>
  mapColumns(market, (column, name) => column.map((x, i) => (i > step ? replacementMarket[name][i] : x)));
const selectEarlierForecasts = ({ time, prediction }, step) =>
  prediction.filter((_, row) => time[row] <= market.time[step]);

for (const preset of ["default", "published"]) {
  test(`${preset}: changing bars after t leaves the forecasts up to t as they were`, () => {
    const model = getTrainedModel(preset);
    const original = model.predict(market);
    for (const step of [400, 1999, 2003, 2750]) {
      const altered = model.predict(replaceLaterCloses(step));
      assertSameBits(selectEarlierForecasts(altered, step), selectEarlierForecasts(original, step));
      assert.not.equal(selectEarlierForecasts(altered, step + 1), selectEarlierForecasts(original, step + 1));
    }
  });

  test(`${preset}: no fold is fitted, scaled, stopped or blended on its own bars`, () => {
    const indexForecasts = ({ time, asset, prediction }) =>
      new Map(asset.map((name, row) => [`${time[row]} ${name}`, prediction[row]]));
    const original = indexForecasts(getTrainedModel(preset).evaluation.predictions);
    // The first step of each fold: every later price changes, and its own must be the only one of the fold that is used.
    for (const step of [1500, 2250]) {
      const { predictions } = ReturnsModel.train(replaceLaterCloses(step), QUICK_OPTIONS[preset]).evaluation;
      const shared = [...indexForecasts(predictions)].filter(
        ([key]) => parseInt(key) <= market.time[step] && original.has(key),
      );
      assert.ok(shared.some(([key]) => parseInt(key) === market.time[step]));
      assertSameBits(
        shared.map(([, value]) => value),
        shared.map(([key]) => original.get(key)),
      );
    }
  });
}

test("the last training label ends before its fold's first bar", () => {
  for (const { train, test: scored } of getTrainedModel("default").evaluation.folds) {
    assert.is(train[1] + 17 * 60_000, scored[0]);
  }
});

test("a random walk scores nothing, and the verdict says so", () => {
  const scores = [1, 2, 3, 4].map(
    (seed) => ReturnsModel.train(simulateMarket({ signal: 0, bars: 6000, seed }), { folds: 2 }).evaluation,
  );
  assert.ok(Math.abs(scores.reduce((sum, { correlation }) => sum + correlation, 0) / 4) < 0.025);
  assert.ok(scores.filter(({ verdict }) => /cannot be told from zero/.test(verdict)).length >= 3);
});

test("two years of a random walk's daily bars seldom give a significant score", () => {
  let claimCount = 0;
  for (let seed = 1; seed <= 80; seed++) {
    const walk = simulateMarket({ assets: 1, bars: 500, signal: 0, seed });
    claimCount += Number(ReturnsModel.train(walk, { models: ["linear"] }).evaluation.interval[0] > 0);
  }
  assert.ok(claimCount <= 4, `${claimCount} of 80`);
});

test("random walks that share one factor count as one asset in the interval of plain returns", () => {
  const { time, SIM1 } = simulateMarket({ assets: 1, bars: 500, signal: 0, seed: 3, gaps: false });
  const { time: _, ...noise } = simulateMarket({ assets: 10, bars: 500, signal: 0, seed: 4, gaps: false });
  const closes = mapColumns(noise, (column) => column.map((close, step) => SIM1[step] * close ** 0.05));
  const options = { models: ["linear"], target: "raw", horizon: 15 };
  const { correlation, interval, predictions } = ReturnsModel.train({ time, ...closes }, options).evaluation;
  const oneAssetMargin = 1.96 / Math.sqrt(new Set(predictions.time).size / options.horizon);
  assert.ok(correlation - interval[0] > 0.9 * oneAssetMargin, `${correlation - interval[0]} of ${oneAssetMargin}`);
});

test("a planted signal is found, and the forecasts are to scale", () => {
  const { interval, verdict, predictions } = ReturnsModel.train(simulateMarket({ signal: 0.8, bars: 12_000 }), {
    folds: 2,
  }).evaluation;
  assert.ok(interval[0] > 0.15, `interval ${interval}`);
  assert.match(verdict, /better than chance/);
  const computeDotProduct = (a, b) => a.reduce((sum, x, i) => sum + x * b[i], 0);
  const slope =
    computeDotProduct(predictions.prediction, predictions.target) /
    computeDotProduct(predictions.prediction, predictions.prediction);
  assert.ok(slope > 0.7 && slope < 1.4, `slope ${slope}`);
});

test("momentum is learned, where the reversal rule loses", () => {
  const walk = simulateMarket({ signal: 0, bars: 12_000, gaps: false });
  const trending = mapColumns(walk, (column, name) => {
    let price = 100;
    let drift = 0;
    if (name === "time") return column;
    return column.map((x, i) => {
      const shock = i ? x / column[i - 1] - 1 : 0;
      price *= 1 + shock + drift;
      drift = 0.97 * drift + 0.02 * shock;
      return price;
    });
  });
  const { interval, baseline } = ReturnsModel.train(trending, { folds: 2 }).evaluation;
  assert.ok(interval[0] > 0.1 && baseline.high < 0, `interval ${interval}, rule ${baseline.value}`);
});

test.run();
