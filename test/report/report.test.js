import {
  computePositions,
  correlation,
  fillClusters,
  runBacktest,
  ReturnsModel,
  rmspe,
  simulateMarket,
  VolatilityModel,
} from "quantwasm";
import { reportHtml } from "quantwasm/report";
import * as assert from "uvu/assert";
import { toDenseField } from "../../dist/data/panel.js";
import { buildReport } from "../../dist/report/build.js";
import { renderText } from "../../dist/report/text.js";
import { simulateClusters } from "../clusters/simulate.js";
import { simulateBars } from "../portfolio/support.js";
import { simulateStocks } from "../support/order-flow.js";
import { test } from "../support/uvu.js";
import { createMarkupResults } from "./support.js";

const LINEAR = { models: ["linear"], folds: 2 };
const market = simulateMarket({ assets: 4, bars: 3000 });
const model = ReturnsModel.train(market, { ...LINEAR, weights: { SIM1: 1, SIM2: 2, SIM3: 3, SIM4: 4 } });
const results = createMarkupResults();

const getFirstBlock = (report, title) => report.sections.find((section) => section?.title === title).blocks[0];
const getPageBody = (page) => /<main>(.*)<\/main>/s.exec(page)[1];
const computeSum = (values) => values.reduce((sum, value) => sum + value, 0);
const assertNear = (actual, expected) => assert.ok(Math.abs(actual - expected) < 1e-9, `${actual}, not ${expected}`);
const selectRows = (column, rows) => rows.map((row) => column[row]);

/** Returns a model's out-of-fold forecast for every bar, as a table. */
function getFoldForecasts({ evaluation }) {
  const { bars, firstStep, forecasts } = evaluation.backtest;
  const time = [...bars.times.keys()]
    .slice(firstStep)
    .flatMap((step) => Array(bars.rowOffsets[step + 1] - bars.rowOffsets[step]).fill(bars.times[step]));
  const asset = Array.from(bars.assetIndices.subarray(bars.rowOffsets[firstStep]), (index) => bars.assets[index]);
  return { time, asset, prediction: forecasts };
}

test("it opens with the score, its interval and the baseline, in one sentence", () => {
  const { correlation: score, interval, baseline } = model.evaluation;
  const [, headline] = /<h1>(.*?)<\/h1>/.exec(reportHtml(model));
  const expected = [score, ...interval, baseline.value].map((value) => value.toFixed(4).replace("-", "−"));
  assert.equal(headline.match(/−?\d\.\d+/g), expected);
});

test("scores by asset, over time and by decile agree with plain loops", () => {
  const { predictions, weights } = model.evaluation;
  const { time, asset, prediction, target } = predictions;
  const report = buildReport(model, 0);
  const rows = [...time.keys()];
  const computeScore = (selectedRows) =>
    correlation(
      selectRows(prediction, selectedRows),
      selectRows(target, selectedRows),
      selectRows(weights, selectedRows),
    );

  const assets = getFirstBlock(report, "Correlation by asset").rows;
  assert.is(assets.length, 4);
  for (const { label, marks } of assets)
    assertNear(marks[0].to, computeScore(rows.filter((row) => asset[row] === label)));

  const { x, series } = getFirstBlock(report, "Correlation over time");
  assertNear(series[0].values[0], computeScore(rows.filter((row) => time[row] <= x.values[0])));
  assertNear(
    series[0].values[20],
    computeScore(rows.filter((row) => time[row] > x.values[0] && time[row] <= x.values[20])),
  );
  assertNear(series[1].values[0], model.evaluation.correlation);

  const ranked = rows.toSorted((a, b) => prediction[a] - prediction[b]);
  getFirstBlock(report, "Outcome by forecast decile").series[0].values.forEach((mean, k) => {
    const tenth = ranked.slice(Math.floor((k * rows.length) / 10), Math.floor(((k + 1) * rows.length) / 10));
    assertNear(
      mean,
      (100 * computeSum(tenth.map((row) => weights[row] * target[row]))) / computeSum(selectRows(weights, tenth)),
    );
  });
});

test("the information coefficients are shown overall, by fold and by feature, in the text too", () => {
  const { evaluation } = results.returns;
  const report = buildReport(results.returns);
  const formatIc = ({ value }) => value.toFixed(4).replace("-", "−");
  assert.equal(
    getFirstBlock(report, "Information coefficient by fold").rows.map(({ cells }) => cells),
    [...evaluation.folds, evaluation].map(({ ic, rankIc }) => [formatIc(ic), formatIc(rankIc)]),
  );
  const [{ label, cells }] = getFirstBlock(report, "Each feature's own IC").rows;
  assert.equal([label, ...cells], [evaluation.features[0].feature, formatIc(evaluation.features[0].ic)]);
  assert.match(renderText(report).join("\n"), /Fold +IC +Rank IC.*Feature +IC.*Information coefficient: /s);
  assert.not.match(reportHtml(model), "Rank IC", "with 4 assets");
});

test("a stock's score is the RMSPE of its rows", () => {
  const { stock, prediction, target } = results.volatility.evaluation.predictions;
  for (const { label, marks } of getFirstBlock(buildReport(results.volatility, 0), "RMSPE by stock").rows) {
    const rows = [...stock.keys()].filter((row) => stock[row] === label);
    assertNear(marks[0].to, rmspe(selectRows(prediction, rows), selectRows(target, rows)));
  }
});

test("gaps are counted for each asset and feature, and the longest gap is reported", () => {
  for (const { label, cells } of getFirstBlock(buildReport(model, 0), "Gaps in the data").rows) {
    assert.is(cells[0], `${(market[label].filter(Number.isNaN).length / 30).toFixed(2)}%`);
  }
  const paused = { ...market, time: market.time.map((time, step) => time + (step < 100 ? 0 : 3_600_000)) };
  assert.match(reportHtml(ReturnsModel.train(paused, LINEAR)), "longest from 2024-01-01 01:39 to 2024-01-01 02:40");
  const { missing } = results.actions.evaluation;
  assert.equal(
    missing.map(({ share }) => share.toFixed(1)),
    ["0.1", "0.1"],
  );
});

test("the backtest has every forecast, whether or not its outcome is known", () => {
  const { backtest, predictions } = model.evaluation;
  const { bars, firstStep, forecasts } = backtest;
  const close = toDenseField(bars, "close");
  const cells = [...close.keys()].filter((cell) => cell >= 4 * firstStep && !Number.isNaN(close[cell]));
  const getCellKey = (cell) => `${bars.times[cell >> 2]} ${bars.assets[cell & 3]}`;
  const forecastsByKey = new Map(cells.map((cell, row) => [getCellKey(cell), forecasts[row]]));
  assert.is(forecasts.length, cells.length);
  predictions.prediction.forEach((forecast, row) => {
    assert.is(forecastsByKey.get(`${predictions.time[row]} ${predictions.asset[row]}`), Math.fround(forecast));
  });
  assert.ok(forecasts.every(Number.isFinite) && forecasts.length > predictions.time.length);
});

test("the equity, the drawdown and each point of the fee curve are those of runBacktest", () => {
  const forecasts = getFoldForecasts(model);
  const backtestAtFee = (fee) =>
    runBacktest(market, computePositions(market, forecasts, { horizon: 15, fee }), { fee });
  const expected = backtestAtFee(0.00003);
  const report = buildReport(model, 0.00003);
  assert.ok(expected.turnover > 1);
  const equity = getFirstBlock(report, "Equity");
  assert.is(equity.x.values[0], forecasts.time[0]);
  equity.x.values.forEach((time, k) =>
    assertNear(equity.series[0].values[k], 100 * (expected.equity[expected.time.indexOf(time)] - 1)),
  );
  assertNear(Math.min(...getFirstBlock(report, "Drawdown").series[0].values), -100 * expected.maxDrawdown);
  const { x, series } = getFirstBlock(report, "Return against the fee");
  assert.is(x.values.length, 7);
  x.values.forEach((percent, k) => assertNear(series[0].values[k], 100 * backtestAtFee(percent / 100).netReturn));
});

test("the verdict says when the forecasts are too small to trade", () => {
  const { verdict, status } = buildReport(model, 0.01);
  assert.match(verdict, "too small to trade: none of them exceed a 1% fee, and the backtest traded nothing");
  assert.is.not(status, "good");
  assert.not.match(buildReport(model, 0).verdict, "too small");
});

test("on random walks no report claims a profit", () => {
  for (let seed = 1; seed <= 10; seed++) {
    const { bars } = simulateBars({ stepCount: 1500, signal: 0, seed });
    const { verdict, status } = buildReport(ReturnsModel.train(bars, { ...LINEAR, horizon: 5 }), 0.0005);
    assert.not.match(verdict, "made money");
    assert.is.not(status, "good");
  }
});

test("extra assets are not traded, and a lone market asset is", () => {
  const lone = ReturnsModel.train(market, { ...LINEAR, extraAssets: ["SIM2", "SIM3", "SIM4"] });
  const { time, asset, prediction } = getFoldForecasts(lone);
  const forecasts = { time, asset, prediction: prediction.map((value, row) => (asset[row] === "SIM1" ? value : NaN)) };
  const positions = computePositions(market, forecasts, { horizon: 15, fee: 0 });
  assert.equal([...new Set(positions.asset)], ["SIM1"]);
  const { netReturn } = runBacktest(market, positions, { fee: 0 });
  assertNear(getFirstBlock(buildReport(lone, 0), "Equity").series[0].values.at(-1), 100 * netReturn);
});

test("a report gives its date range, and defines bp wherever it uses it", () => {
  assert.match(buildReport(model).facts, /from 2024-01-01 to 2024-01-03 01:59 UTC; .* out of fold, from 2024-01-02/);
  for (const [name, result] of Object.entries(results)) {
    const body = getPageBody(reportHtml(result));
    if (name !== "actions") assert.match(body, /from \d{4}-\d\d-\d\d.* to \d{4}-\d\d-\d\d/, name);
    assert.is(/\sbp\b/.test(body), body.includes("One bp, a basis point, is 0.01%."), name);
  }
  // A returns report is in percent. It gives the fee in bp once, beside the definition.
  assert.is(getPageBody(reportHtml(model)).match(/\sbp\b/g).length, 2);
});

test("names from users' files stay text", () => {
  for (const [name, result] of Object.entries(results)) {
    const body = getPageBody(reportHtml(result, { source: "<script>" }));
    assert.match(body, /&#60;\/script&#62;|&#34;&#62;&#60;img/, name);
    assert.not.match(body, /<script|<\/script|<img|<!--|\u202e|W{800}/, name);
  }
});

test("its size does not grow with the rows or the assets", () => {
  for (const options of [
    { assets: 300, bars: 500 },
    { assets: 2, bars: 60_000 },
  ]) {
    const page = reportHtml(ReturnsModel.train(simulateMarket(options), { ...LINEAR, folds: 1 }));
    assert.ok(page.length < 120_000, `${page.length} characters`);
  }
});

test("sparse results give a report with no NaN or undefined in it", () => {
  const { returns, labels } = simulateClusters({ clusters: 12 });
  const { book } = simulateStocks(1, { buckets: 30 });
  const sparse = [
    ReturnsModel.train(simulateMarket({ assets: 1, bars: 400 }), { models: ["trees"], trees: 2, folds: 1 }),
    ReturnsModel.train(market, { models: ["trees"], trees: 2, preset: "published", target: "raw" }),
    VolatilityModel.train({ book }, { models: ["linear"], ordered: true }),
    fillClusters(returns, labels, { holdout: 0 }),
    fillClusters(returns, labels, { preset: "published" }),
  ];
  for (const result of [...sparse, ...Object.values(results)]) {
    assert.not.match(getPageBody(reportHtml(result)), /NaN|undefined|Infinity|\[object|false</);
  }
});

test("invalid arguments throw errors that name the cause", () => {
  assert.throws(() => reportHtml(ReturnsModel.fromJSON(model.toJSON())), /loaded has no evaluation/);
  assert.throws(() => reportHtml(null), /just trained/);
  assert.throws(() => reportHtml(model, { fee: 5 }), /0\.0005 is 5 bp/);
  assert.throws(() => reportHtml(model, { fees: 0 }), /no option "fees"/);
});

test.run();
