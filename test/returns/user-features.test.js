// The user's own columns, features and outside series, and what the evaluation says about them.
import { correlation, ReturnsModel, simulateMarket } from "quantwasm";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";
import { market, pushAll, QUICK_OPTIONS, toStreamBars } from "./support.js";

const MINUTE = 60_000;
const computeMean = (values) => values.reduce((total, value) => total + value, 0) / values.length;

/** A long table of simulated random walks, whose column `sentiment` predicts the return two bars later. */
function simulateSentiment(assetCount = 6, stepCount = 2000) {
  const random = new Random(3);
  const table = { time: [], symbol: [], close: [], sentiment: [] };
  for (let asset = 0; asset < assetCount; asset++) {
    const sentiment = Array.from({ length: stepCount }, () => random.nextNormal());
    for (let step = 0, close = 100; step < stepCount; step++) {
      close *= 1 + 0.001 * (random.nextNormal() + 0.3 * (sentiment[step - 2] ?? 0));
      const row = [market.time[step], `SIM${asset}`, close, sentiment[step]];
      Object.values(table).forEach((column, k) => column.push(row[k]));
    }
  }
  return table;
}

const table = simulateSentiment();
const OPTIONS = { horizon: 1, window: 50, folds: 2, trees: 20 };
const model = ReturnsModel.train(table, { ...OPTIONS, features: { mood: "sentiment" } });

test("a signal in a user's column is found, and leads the importance and the features' own ICs", () => {
  const { interval, importance, features, members } = model.evaluation;
  assert.ok(interval[0] > 0.2, `interval ${interval}`);
  assert.match(importance[0].feature, /^mood/);
  assert.match(features[0].feature, /^mood/);
  assert.ok(features[0].ic.low > 0.2);
  assertClose(computeMean(members.map(({ share }) => share)) * members.length, 1);
  assertSameBits(
    ReturnsModel.fromJSON(JSON.stringify(model)).predict(table).prediction,
    model.predict(table).prediction,
  );
});

test("a column that no feature reads is named", () => {
  const { notes, interval } = ReturnsModel.train(table, OPTIONS).evaluation;
  assert.match(notes.join(" "), /No feature reads these columns: sentiment/);
  assert.ok(interval[0] < 0.02);
  assert.not.match(model.evaluation.notes.join(" "), /sentiment/);
});

test("IC and rank IC are the means of each time's correlation, overall and by fold", () => {
  const { ic, rankIc, folds, predictions } = model.evaluation;
  const { time, prediction, target } = predictions;
  const groups = [...Map.groupBy(time.keys(), (row) => time[row]).values()];
  const toRanks = (values) => values.map((value) => values.filter((other) => other < value).length);
  const computeMeanIc = (list, transform) =>
    computeMean(
      list.map((rows) =>
        correlation(...[prediction, target].map((column) => transform(rows.map((row) => column[row])))),
      ),
    );
  assertClose(ic.value, computeMeanIc(groups, Array.from));
  assertClose(rankIc.value, computeMeanIc(groups, toRanks));
  assertClose(
    folds[1].ic.value,
    computeMeanIc(
      groups.filter(([row]) => time[row] >= folds[1].test[0]),
      Array.from,
    ),
  );
  assert.ok(ic.low < ic.value && ic.value < ic.high);
});

test("an external series is seen from the close at which it was known, in training, predict and a stream", () => {
  const { sentiment, ...bars } = table;
  const createExternal = (delay) => ({
    news: { time: table.time.map((time) => time + delay), asset: table.symbol, value: sentiment },
  });
  const options = { ...OPTIONS, features: { mood: "news" }, defaultFeatures: false };
  const external = createExternal(MINUTE);
  const trained = ReturnsModel.train(bars, { ...options, external });
  assert.ok(trained.evaluation.features.every(({ feature }) => feature.startsWith("mood")));
  assert.ok(trained.evaluation.interval[0] > 0.2);
  assert.ok(
    ReturnsModel.train(bars, { ...options, external: createExternal(MINUTE + 1) }).evaluation.interval[0] < 0.02,
  );

  assertThrows(() => trained.predict(bars), "MISSING_COLUMN", /news/);
  const wide = { time: table.time.slice(0, 200) };
  for (let asset = 0; asset < 6; asset++) wide[`SIM${asset}`] = table.close.slice(2000 * asset, 2000 * asset + 200);
  const misnamed = { news: { ...external.news, asset: Array.from(table.symbol, (name) => `${name}USDT`) } };
  assertThrows(() => trained.predict(wide, { external: misnamed }), "UNKNOWN_ASSET", /external.news has none/);
  const stream = trained.stream();
  stream.addExternal(external);
  const streamBars = toStreamBars(wide);
  const actual = [
    ...pushAll(stream, streamBars.slice(0, 100)),
    ...pushAll(trained.stream(JSON.stringify(stream)), streamBars.slice(100)),
  ];
  assertSameBits(actual, trained.predict(wide, { external }).prediction);
});

test("the published preset takes a user's features too", () => {
  const { evaluation } = ReturnsModel.train(table, {
    ...QUICK_OPTIONS.published,
    horizon: 1,
    features: { mood: "sentiment" },
  });
  assert.is(evaluation.importance[0].feature, "mood");
});

test("invalid features are rejected before training", () => {
  const createTrainCall = (options) => () => ReturnsModel.train(market, options);
  assertThrows(createTrainCall({ features: { future: "lag(close, -1)" } }), "INVALID_EXPRESSION", /future/);
  assertThrows(createTrainCall({ features: { total: "cumulativeSum(close)" } }), "INVALID_EXPRESSION", /differ live/);
  assertThrows(createTrainCall({ features: { flow: "volume" } }), "MISSING_COLUMN", /volume/);
  assertThrows(createTrainCall({ defaultFeatures: false }), "MISSING_OPTION");
});

test("momentum and reversal of the same strength are found equally well", () => {
  const walk = simulateMarket({ assets: 6, signal: 0, bars: 6000, gaps: false });
  const [momentum, reversal] = [1, -1].map((sign) => {
    const bars = { ...walk };
    for (const name of Object.keys(walk).slice(1)) {
      let price = 100;
      let recentShock = 0;
      bars[name] = walk[name].map((close, step) => {
        const shock = step ? close / walk[name][step - 1] - 1 : 0;
        price *= 1 + shock + sign * 0.4 * recentShock;
        recentShock += 0.1 * (shock - recentShock);
        return price;
      });
    }
    return ReturnsModel.train(bars, { horizon: 5, folds: 2 }).evaluation;
  });
  assert.ok(momentum.interval[0] > 0.05 && reversal.interval[0] > 0.05);
  assertClose(momentum.correlation, reversal.correlation, { absolute: 0.04 });
});

test.run();
