// Features and labels against plain loops that follow their definitions.
import * as assert from "uvu/assert";
import { computeBaseline } from "../../dist/pipelines/returns/out-of-fold.js";
import { assertClose } from "../support/assert.js";
import { test } from "../support/uvu.js";
import { buildDataset, market, toCandles } from "./support.js";

const WEIGHTS = { SIM1: 3, SIM2: 1, SIM3: 2, SIM4: 0.5 };
const names = Object.keys(WEIGHTS);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const computeMean = (values) => sum(values) / values.length;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const createRange = (from, to) => Array.from({ length: to - from + 1 }, (_, k) => from + k);
const getPresentAssets = (step) => names.filter((name) => !Number.isNaN(market[name][step]));
const FLOAT32_TOLERANCE = { tolerance: 2e-7, absolute: 1e-9 };

function buildRows(options, bars = market) {
  const rows = buildDataset(bars, { weights: WEIGHTS, ...options });
  return { rows, findRow: (step, name) => rows.groupOffsets[step] + getPresentAssets(step).indexOf(name) };
}

function computePublishedFeatures(name, step) {
  const closes = Array.from(market[name].subarray(0, step + 1)).filter((price) => !Number.isNaN(price));
  if (closes.length < 5) return [1, 1, 0.2, 0.2, 1, 1, 1, 1];
  const now = closes.at(-1);
  const computeDeviation = (n, last = closes.slice(-n), centre = computeMean(last)) =>
    Math.sqrt(computeMean(last.map((x) => (x - centre) ** 2)));
  const computeEma = (n) => closes.slice(-n).reduce((level, x) => level + (2 / (n + 1)) * (x - level));
  return [
    ...[30, 120].map((n) => clamp(now / closes.slice(-n)[0], 0.5, 2)),
    ...[
      [15, 500],
      [200, 2000],
    ].map(([a, b]) => clamp(computeDeviation(a) / computeDeviation(b), 0, 5)),
    ...[
      [21, 5],
      [35, 10],
      [80, 20],
      [250, 30],
    ].map(([n, minCount]) => (closes.length < minCount ? 1 : clamp(computeEma(n) / now, 0.5, 2))),
  ];
}

const computeForwardReturn = (prices, t) => prices[t + 16] / prices[t + 1] - 1;

test("the 17 published features, with an extra asset left out of the means", () => {
  const { rows, findRow } = buildRows({ preset: "published", extraAssets: ["SIM3"] });
  for (const step of [0, 3, 4, 9, 19, 28, 29, 30, 300, 304, 2003, 2007, 2500, 2999]) {
    const inMarket = getPresentAssets(step)
      .filter((name) => name !== "SIM3")
      .map((name) => computePublishedFeatures(name, step));
    const means = inMarket[0].map((_, k) => computeMean(inMarket.map((own) => own[k])));
    for (const name of getPresentAssets(step)) {
      const expected = [names.indexOf(name), ...computePublishedFeatures(name, step), ...means];
      assertClose(
        rows.features.map((column) => column[findRow(step, name)]),
        expected,
        { ...FLOAT32_TOLERANCE, label: `${name} at ${step}` },
      );
    }
  }
});

test("the official target, TargetBeta and TargetZero, and the switch between them", () => {
  const window = 100;
  const { rows, findRow } = buildRows({ preset: "published", betaWindow: window });
  const computeResidual = (prices, name, t) => {
    const computeMarketReturn = (s) =>
      sum(names.map((other) => WEIGHTS[other] * (computeForwardReturn(prices[other], s) || 0))) /
      sum(Object.values(WEIGHTS));
    const past = createRange(t - window + 1, t);
    const beta =
      sum(past.map((s) => computeMarketReturn(s) * computeForwardReturn(prices[name], s))) /
      sum(past.map((s) => computeMarketReturn(s) ** 2));
    return (
      computeForwardReturn(prices[name], t) -
      (t >= window - 1 && Number.isFinite(beta) ? beta : 0) * computeMarketReturn(t)
    );
  };
  const fillForward = (prices, last = NaN) => prices.map((price) => (last = price || last));
  const filled = Object.fromEntries(names.map((name) => [name, fillForward(market[name])]));
  for (const step of [50, 98, 99, 350, 1000, 1984, 1999, 2007, 2104, 2105, 2690, 2990]) {
    for (const name of getPresentAssets(step)) {
      const actual = [rows.target, ...rows.labels].map((column) => column[findRow(step, name)]);
      const expected = [
        computeResidual(market, name, step),
        computeResidual(filled, name, step),
        computeForwardReturn(market[name], step),
      ];
      assertClose(actual, expected, { ...FLOAT32_TOLERANCE, label: `${name} at ${step}` });
    }
  }
  assert.equal(
    [1999, 2007, 2104, 2105].map((step) => rows.family[findRow(step, "SIM4")]),
    [0, 1, 1, 0],
  );
});

test("the default's features, label and baseline", () => {
  const name = "SIM1";
  const t = 1900;
  const candles = toCandles(market);
  const { rows, findRow } = buildRows({ window: 180, betaWindow: 500 }, candles);
  const computeWeightedMean = (value) => {
    const known = names.filter((other) => !Number.isNaN(value(other)));
    return sum(known.map((other) => WEIGHTS[other] * value(other))) / sum(known.map((other) => WEIGHTS[other]));
  };
  const computeReturn = (asset, s) =>
    (2 * (market[asset][s] - market[asset][s - 1])) / (market[asset][s] + market[asset][s - 1]);
  const r = createRange(0, t).map((s) => computeReturn(name, s));
  const m = createRange(0, t).map((s) => computeWeightedMean((other) => computeReturn(other, s)));
  const sumWindow = (n, value) => sum(createRange(t - n + 1, t).map(value));
  const computeBeta = (n) => sumWindow(n, (s) => r[s] * m[s]) / sumWindow(n, (s) => m[s] ** 2);
  const computeResidual = (s) => r[s] - computeBeta(180) * m[s];
  const computeVariance = (n) => sumWindow(n, (s) => computeResidual(s) ** 2) / n;
  const deviation = Math.sqrt((computeVariance(180) + computeVariance(60)) / 2);
  const computeMove = (n) => clamp(sumWindow(n, computeResidual) / deviation / Math.sqrt(n), -3, 3);
  const computeMeanValue = (n) => sumWindow(n, (s) => candles[name][s][4] * candles[name][s][5]) / n;
  const window = candles[name].slice(t - 14, t + 1);
  const low = Math.min(...window.map((candle) => candle[3]));
  const expected = {
    move1: computeMove(1),
    move60: computeMove(60),
    market15: clamp(sumWindow(15, (s) => m[s]) / Math.sqrt((15 * sumWindow(180, (s) => m[s] ** 2)) / 180), -3, 3),
    value15: Math.log(computeMeanValue(15) / computeMeanValue(180) + 0.05),
    position15: (market[name][t] - low) / (Math.max(...window.map((candle) => candle[2])) - low) - 0.5,
  };
  const row = findRow(t, name);
  for (const [feature, value] of Object.entries(expected)) {
    assertClose(rows.features[rows.program.names.indexOf(feature)][row], value, {
      ...FLOAT32_TOLERANCE,
      label: feature,
    });
  }
  assertClose(rows.scale[row], deviation * Math.sqrt(15), FLOAT32_TOLERANCE);
  const marketReturn = computeWeightedMean((other) => computeForwardReturn(market[other], t));
  assertClose(rows.target[row], computeForwardReturn(market[name], t) - computeBeta(500) * marketReturn);
  const computeLogReturn = (asset) => Math.log(market[asset][t] / market[asset][t - 60]);
  assertClose(computeBaseline(rows)[row], computeWeightedMean(computeLogReturn) - computeLogReturn(name));
});

test("a return across an absence does not move the other assets' features", () => {
  const [original, moved] = [1, 1.15].map((factor) => {
    const bars = { ...market, SIM4: market.SIM4.map((close, step) => (step >= 2007 ? close * factor : close)) };
    const { rows, findRow } = buildRows({ window: 180 }, bars);
    return rows.features.map((column) => column[findRow(2007, "SIM1")]);
  });
  assertClose(moved, original, FLOAT32_TOLERANCE);
});

test.run();
