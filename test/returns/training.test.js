import { tableFromArrays } from "apache-arrow";
import { correlation, ReturnsModel, simulateMarket } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { toStreamBars, mapColumns, market, getTrainedModel, pushAll, QUICK_OPTIONS, sliceTable } from "./support.js";

const DAY = 86_400_000;
const LINEAR_OPTIONS = { ...QUICK_OPTIONS.default, models: ["linear"] };
const trainToJson = (bars, options) => JSON.stringify(ReturnsModel.train(bars, options));

test("a wide table, a long Arrow table and ccxt candles give the same model", () => {
  const long = toStreamBars(market).flatMap(({ time, close }) =>
    Object.entries(close).map(([symbol, price]) => [time, symbol, price]),
  );
  const [time, symbol, close] = [0, 1, 2].map((k) => long.map((row) => row[k]));
  const candles = Object.fromEntries(
    [...new Set(symbol)].map((name) => [
      name,
      long.filter((row) => row[1] === name).map(([t, , c]) => [t, c, c, c, c, 1]),
    ]),
  );
  assert.is(trainToJson(tableFromArrays({ time, symbol, close }), LINEAR_OPTIONS), trainToJson(market, LINEAR_OPTIONS));
  assert.is(trainToJson(candles, { ...LINEAR_OPTIONS, fields: [] }), trainToJson(market, LINEAR_OPTIONS));
});

test("the model depends on the seed, and not on the threads or on the unit of prices", () => {
  const expected = JSON.stringify(getTrainedModel("default"));
  assert.is(trainToJson(market, { ...QUICK_OPTIONS.default, threads: 3 }), expected);
  assert.is(
    trainToJson(
      mapColumns(market, (column, name) => column.map((x) => (name === "time" ? x : x * 2 ** -30))),
      QUICK_OPTIONS.default,
    ),
    expected,
  );
  assert.is.not(trainToJson(market, { ...QUICK_OPTIONS.default, seed: 2 }), expected);
});

test("the score is the weighted correlation of the scored rows, which leave out extra assets", () => {
  const weights = { SIM1: 5, SIM2: 1, sim3: 2, SIM4: 1 };
  const model = ReturnsModel.train(market, { ...LINEAR_OPTIONS, weights, extraAssets: ["SIM4"] });
  const { asset, prediction, target } = model.evaluation.predictions;
  assert.equal([...new Set(asset)], ["SIM1", "SIM2", "SIM3"]);
  assertClose(
    model.evaluation.correlation,
    correlation(
      prediction,
      target,
      asset.map((name) => weights[name] ?? 2),
    ),
    { tolerance: 1e-6 },
  );

  const selectMarketForecasts = ({ asset: names, prediction: values }) =>
    values.filter((_, row) => names[row] !== "SIM4");
  assertSameBits(
    selectMarketForecasts(model.predict({ ...market, SIM4: market.SIM1.toReversed() })),
    selectMarketForecasts(model.predict(market)),
  );
});

test("one asset gets its plain return, and the model says so", () => {
  for (const options of [LINEAR_OPTIONS, QUICK_OPTIONS.published]) {
    const { evaluation, settings } = ReturnsModel.train(
      { time: market.time, SIM1: market.SIM1 },
      { ...options, horizon: 5 },
    );
    assert.is(settings.target, "raw");
    assert.match(evaluation.meaning, /plain return over 5 bars.*no market to subtract/);
    assertClose(evaluation.predictions.target[0], market.SIM1[1506] / market.SIM1[1501] - 1);
  }
});

test("target raw and log returns", () => {
  const { evaluation } = ReturnsModel.train(market, { ...LINEAR_OPTIONS, target: "raw", logReturns: true });
  assertClose(evaluation.predictions.target[0], Math.log(market.SIM1[1516] / market.SIM1[1501]));
  assert.match(evaluation.meaning, /expected plain log return/);
  assert.match(getTrainedModel("default").meaning, /expected return .* net of the market/);
});

test("two years of daily bars without weekends work, live too", () => {
  const daily = simulateMarket({ bars: 730, interval: DAY });
  const weekdays = mapColumns(daily, (column) =>
    column.filter((_, i) => new Date(daily.time[i]).getUTCDay() % 6 !== 0),
  );
  const model = ReturnsModel.train(weekdays);
  assert.ok(model.warmup < 100 && model.evaluation.scoredRows > 1500);
  assertSameBits(pushAll(model.stream(), toStreamBars(weekdays)), model.predict(weekdays).prediction);
  const { scoredRows, notes } = ReturnsModel.train(weekdays, {
    ...QUICK_OPTIONS.published,
    betaWindow: undefined,
  }).evaluation;
  assert.ok(scoredRows > 1500);
  assert.match(notes.join(), /Until bar 3,750 .* plain return/);
});

test("with a constant asset and a bad tick, the score and forecasts are those of the clean bars", () => {
  const dirty = { ...market, FLAT: market.time.map(() => 1), SIM1: market.SIM1.with(700, market.SIM1[700] * 1000) };
  const model = ReturnsModel.train(dirty, QUICK_OPTIONS.default);
  const clean = getTrainedModel("default");
  assert.equal(model.assets, clean.assets);
  assertClose(model.evaluation.correlation, clean.evaluation.correlation, { absolute: 1e-6 });
  const expected = clean.predict(market).prediction;
  assertClose(model.predict(dirty).prediction, expected, { absolute: 1e-8 });
});

test("the published ensemble blends standardized networks and trees", () => {
  const options = { ...QUICK_OPTIONS.published, models: undefined, trees: undefined, modelsPerKind: 2, folds: 1 };
  const members = { network: { epochs: 1 }, trees: { trees: 5 } };
  const model = ReturnsModel.train(market, { ...options, members });
  assert.equal(
    model.evaluation.members.map(({ name, share }) => [name, share]),
    [
      ["trees", 0.35],
      ["network", 0.65],
    ],
  );
  assertSameBits(
    pushAll(ReturnsModel.fromJSON(model.toJSON()).stream(), toStreamBars(market)),
    model.predict(market).prediction,
  );
});

test("the published preset takes an Asset_ID as a number", () => {
  const computeScore = (names) => {
    const closes = names.map((name, k) => [name, market[`SIM${k + 1}`]]);
    const options = { ...QUICK_OPTIONS.published, models: ["linear"], trees: undefined, folds: 1 };
    return ReturnsModel.train({ time: market.time, ...Object.fromEntries(closes) }, options).evaluation.correlation;
  };
  assertClose(computeScore([8, 9, 10, 11]), computeScore([0, 1, 2, 3]), { tolerance: 1e-5 });
});

test("boundaries set the folds", () => {
  const { folds } = ReturnsModel.train(market, {
    ...LINEAR_OPTIONS,
    boundaries: [market.time[1000], market.time[2500] - 1],
  }).evaluation;
  assert.equal(
    folds.map((fold) => fold.test),
    [
      [market.time[1000], market.time[2499]],
      [market.time[2500], market.time[2999]],
    ],
  );
});

test("every history from the stated minimum length on can be trained on", () => {
  const fullMarket = simulateMarket({ assets: 3, bars: 400, gaps: false });
  for (const options of [
    {},
    { preset: "published", models: ["trees"], modelsPerKind: 8, members: { trees: { trees: 2 } } },
  ]) {
    let minLength;
    try {
      ReturnsModel.train(sliceTable(fullMarket, 0, 50), options);
    } catch ({ message }) {
      minLength = Number(/There are 50 bars of history, and at least (\d+) are needed/.exec(message)[1]);
    }
    for (const length of [minLength, minLength + 1, minLength + 9])
      assert.ok(ReturnsModel.train(sliceTable(fullMarket, 0, length), options));
  }
});

test("where one asset is alone for long, the folds cover the span that has a market", () => {
  const createPair = (...absent) => ({
    time: market.time,
    A: market.SIM1,
    B: market.SIM4.slice().fill(NaN, ...absent),
  });
  for (const [absent, firstScored] of [
    [[0, 2200], 2600],
    [[1000], 500],
  ]) {
    const { folds } = ReturnsModel.train(createPair(...absent), { models: ["linear"] }).evaluation;
    assert.is(folds[0].test[0], market.time[firstScored]);
    assert.ok(folds.every(({ scoredRows }) => scoredRows > 100));
  }
  assertThrows(
    () => ReturnsModel.train(createPair(0, 2950)),
    "INSUFFICIENT_DATA",
    /50 bars of history in which two assets trade.*"raw"/,
  );
  assertThrows(
    () => ReturnsModel.train({ time: market.time, A: market.time.map(() => 1) }),
    "INSUFFICIENT_DATA",
    /Prices are constant/,
  );
});

test("invalid options and bars are rejected with their cause", () => {
  const createTrainCall = (options) => () => ReturnsModel.train(market, options);
  assertThrows(createTrainCall({ horizn: 3 }), "UNKNOWN_OPTION", /Did you mean "horizon"/);
  assertThrows(createTrainCall({ extraAssets: ["SIM9"] }), "UNKNOWN_ASSET", /extraAssets names "SIM9"/);
  assertThrows(createTrainCall({ weights: { SIM1: 1 } }), "INVALID_OPTION", /no entry for SIM2/);
  assertThrows(createTrainCall({ models: ["forest"] }), "INVALID_OPTION", /models\.0 must be/);
  assertThrows(
    createTrainCall({ boundaries: [market.time[10]] }),
    "INSUFFICIENT_DATA",
    /10 bars before the first boundary/,
  );
  assertThrows(
    createTrainCall({ boundaries: [market.time[2000], market.time[1900]] }),
    "INVALID_OPTION",
    /must ascend/,
  );
  const model = getTrainedModel("default");
  assertThrows(
    () => model.predict(mapColumns(market, (column) => column.filter((_, i) => i % 5 === 0))),
    "INTERVAL_MISMATCH",
    /every 5m/,
  );
  assertThrows(
    () => model.predict({ time: market.time, OTHER: market.SIM1 }),
    "UNKNOWN_ASSET",
    /has none of the assets OTHER/,
  );
});

test("predict reports new assets and the bars that the model was trained on", () => {
  const notes = [];
  const { asset, prediction } = getTrainedModel("default").predict({ ...market, OTHER: market.SIM1 }, (note) =>
    notes.push(note),
  );
  assertSameBits(
    prediction.filter((_, row) => asset[row] !== "OTHER"),
    getTrainedModel("default").predict(market).prediction,
  );
  assert.match(notes.join(" "), /new to the model.*: OTHER.*14,354 bars are not later than the model's training bars/);
});

test("what a progress callback returns does not change the model", () => {
  const model = ReturnsModel.train(market, { ...QUICK_OPTIONS.published, onProgress: () => false });
  assert.is(JSON.stringify(model), JSON.stringify(getTrainedModel("published")));
});

test.run();
