import { tableFromArrays } from "apache-arrow";
import * as fc from "fast-check";
import { fillClusters } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { correlation } from "../../dist/metrics/index.js";
import { computeDot, solveSystem } from "../linalg/support.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { assertLinked, HOURS, scoreEstimates, simulateClusters, START } from "./simulate.js";

const DAY = 86_400_000;
const { returns, labels, truth } = simulateClusters();
const result = fillClusters(returns, labels);
const mapColumns = (table, transform) =>
  Object.fromEntries(Object.entries(table).map(([name, column]) => [name, transform(column, name)]));
const mapHours = (table, transform) =>
  mapColumns(table, (column, name) => (HOURS.includes(name) ? column.map(transform) : column));
const pickRows = (table, rows) => mapColumns(table, (column) => rows.map((row) => column[row]));

/** One day of baskets named by their members' letters. */
function fillBaskets(targets, options) {
  const cluster = Object.keys(targets);
  const rows = cluster.flatMap((name) => name.split("").map((asset) => [name, asset]));
  const members = {
    cluster: rows.map(([name]) => name),
    asset: rows.map(([, asset]) => asset),
    date: rows.map(() => "2024-01-01"),
  };
  const { estimates } = fillClusters(
    members,
    { cluster, date: cluster.map(() => START), target: Object.values(targets) },
    options,
  );
  return estimates;
}

test("the regression matches a hand-computed example, and reports each rule", () => {
  const { estimate, rule, coverage } = fillBaskets({
    AB: 0.01,
    BC: 0.02,
    CD: 0.06,
    ABC: null,
    AD: null,
    AX: null,
    XY: null,
  });
  assertClose(estimate, [0.065 / 3, 0.05, 0.03, 0.03]);
  assert.equal(rule, ["regression", "regression", "regression", "unseen"]);
  assertSameBits(coverage, [1, 1, 0.5, 0]);
});

test("an extreme result is replaced by the day's mean, not clipped; the default limit scales with the labels", () => {
  const targets = { AB: 0.09, BC: -0.03, AD: 0.06, A: null, D: null };
  const unlimited = fillBaskets(targets);
  const published = fillBaskets(targets, { preset: "published" });
  assert.ok(unlimited.estimate[0] > 0.1 && unlimited.rule[0] === "regression");
  assert.equal(published.rule, ["extreme", "regression"]);
  assertClose(published.estimate, [0.04, unlimited.estimate[1]]);
});

test("a ridge that affects no estimate produces a note", () => {
  assert.match(fillClusters(returns, labels, { ridge: 1 }).notes.join(), /ridge.* affects only the regression/);
  assert.equal(fillClusters(returns, labels, { ridge: 1, preset: "published" }).notes, []);
});

test("one label, equal baskets and a heavy ridge all give the day's mean", () => {
  assertClose(fillBaskets({ AB: 0.02, AC: null }).estimate, [0.02]);
  assertClose(fillBaskets({ AB: 0.02, BA: 0.04, AC: null }).estimate, [0.03]);
  assertClose(fillBaskets({ AB: 0.01, BC: 0.02, CD: 0.06, AD: null }, { ridge: 1e15 }).estimate, [0.03]);
});

test("linking recovers every week and merges no two assets, through missing rows and values", async () => {
  const property = fc.property(
    fc.nat(),
    fc.integer({ min: 3, max: 14 }),
    fc.constantFrom(12, 60),
    (seed, weeks, assets) => {
      const simulated = simulateClusters({ seed, weeks, assets, clusters: 14, members: [2, 5] });
      const random = new Random(seed);
      const rows = [...simulated.returns.day.keys()].filter(() => random.nextInteger(60));
      const sparse = mapHours(pickRows(simulated.returns, rows), (value) => (value > 0.012 ? null : value));
      const firstDays = simulated.truth.week.map((_, cluster) => 21 * cluster);
      const actual = fillClusters(sparse, {
        sample_id: firstDays,
        target: firstDays.map((id) => simulated.truth.target[id]),
      });
      assertLinked(actual, simulated.truth);
      assert.ok(actual.estimates.estimate.every(Number.isFinite));
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 15 });
  assertLinked(result, truth);
  assert.equal([result.linking.components, result.linking.conflicts], [[{ clusters: 60, weeks: 8 }], 0]);
});

/** Clusters of assets, each given as the seeds of its three weeks. Seed 0 is a flat week. */
function linkWeeks(clusters) {
  const rows = clusters.flatMap((assets, cluster) =>
    assets.flatMap((seeds, asset) =>
      Array.from({ length: 21 }, (_, day) => ({ cluster, asset, day, seed: seeds[Math.floor(day / 7)] })),
    ),
  );
  const table = Object.fromEntries(["cluster", "asset", "day"].map((name) => [name, rows.map((row) => row[name])]));
  HOURS.forEach(
    (name, hour) => (table[name] = rows.map(({ seed, day }) => (seed * (hour + 1) * ((day % 7) + 1)) / 1e4)),
  );
  return fillClusters(table, { sample_id: [0], target: [0.01] });
}

test("flat weeks match nothing, and contradictions are skipped and counted", () => {
  const flat = linkWeeks([[[0, 1, 2]], [[0, 3, 4]]]);
  assert.equal([flat.linking.skippedBlocks, flat.linking.assets, flat.rules.unlabelled], [2, 2, 41]);
  assert.match(flat.notes[0], "Cannot estimate 21 samples");
  const shifted = linkWeeks([
    [
      [1, 2, 3],
      [4, 5, 6],
    ],
    [
      [2, 3, 7],
      [6, 8, 9],
    ],
  ]);
  assert.equal([shifted.linking.conflicts, shifted.links.week, shifted.links.id], [1, [0, 0, 1, 1], [0, 1, 0, 2]]);
  const duplicates = linkWeeks([
    [
      [1, 2, 3],
      [1, 2, 3],
    ],
  ]);
  assert.equal([duplicates.linking.conflicts, duplicates.linking.assets], [3, 2]);
});

test("returns that differ in their last digits link once they are rounded", () => {
  const perturbed = mapHours(returns, (value, row) => value + 1e-12 * returns.cluster[row]);
  assertThrows(() => fillClusters(perturbed, labels), "INSUFFICIENT_DATA", /Cannot estimate 378 samples.*decimals/);
  assert.equal(fillClusters(perturbed, labels, { decimals: 8 }).links, result.links);
});

test("unlabelled clusters stored at another precision are an error, not estimates of 0", () => {
  for (const round of [Math.fround, (value) => Number(value.toFixed(6))]) {
    const mixed = mapHours(returns, (value, row) => (returns.cluster[row] < 42 ? value : round(value)));
    assertThrows(() => fillClusters(mixed, labels), "INSUFFICIENT_DATA", /Cannot estimate 378 samples.*decimals/);
    const rmse = scoreEstimates(fillClusters(mixed, labels, { decimals: 3 }), truth.target);
    assertClose(rmse, scoreEstimates(result, truth.target), { tolerance: 0.1 });
  }
});

test("the default beats the published recipe, which beats the day's mean", () => {
  const published = fillClusters(returns, labels, { preset: "published" });
  assert.ok(scoreEstimates(result, truth.target) < 0.8 * scoreEstimates(published, truth.target));
  const { rmse, baselines } = result.validation;
  assert.ok(rmse.low < rmse.value && rmse.value < rmse.high);
  assert.ok(rmse.value < baselines.published.value && baselines.published.value < baselines.dayMean.value);
  assert.equal(published.validation.rmse, baselines.published);
  assert.equal([result.rules.covariance, published.rules.regression], [18 * 21, 18 * 21]);
  assert.is(
    result.quantiles.labels[5],
    labels.target
      .toSorted((a, b) => a - b)
      .slice(440, 442)
      .reduce((a, b) => a + (b - a) / 2),
  );
});

test("the default equals its formula, with the assets' matrix written out", () => {
  const small = simulateClusters({ clusters: 6, weeks: 3, assets: 12, members: [3, 6] });
  const { members, target } = small.truth;
  const assets = [...new Set(members.flat())];
  const computeMean = (values) => values.reduce((a, b) => a + b) / values.length;
  const hours = Array.from({ length: 21 * 24 }, (_, hour) => hour)
    .filter((hour) => hour % 24 < 23)
    .map((hour) => {
      const values = assets.map((asset) => small.truth.series[asset][hour]);
      const squaredDeviations = values.map((value) => (value - computeMean(values)) ** 2);
      return { hour, values, squaredDeviations, dispersion: Math.sqrt(computeMean(squaredDeviations)) };
    });
  const minDispersion = computeMean(hours.map(({ dispersion }) => dispersion)) / 4;
  const computeWeightedMean = (getWeight, getTerm) => {
    const weights = hours.map((entry) => getWeight(entry.hour) / Math.max(minDispersion, entry.dispersion));
    return computeDot(weights, hours.map(getTerm)) / weights.reduce((a, b) => a + b);
  };
  const X = members.map((memberAssets) =>
    assets.map((asset) => (memberAssets.includes(asset) ? 1 / memberAssets.length : 0)),
  );
  const { estimate } = fillClusters(small.returns, small.labels).estimates;

  for (const day of [0, 10, 20]) {
    const getDayDistance = (hour) => Math.abs(Math.floor(hour / 24) - day);
    const getHourDistance = (hour) => Math.abs(hour - 24 * day - 23);
    const getDailyWeight = (hour) => (getDayDistance(hour) <= 7 ? 0.9 ** getDayDistance(hour) : 0);
    const S = assets.map((_, a) =>
      assets.map((_, b) => computeWeightedMean(getDailyWeight, ({ values }) => values[a] * values[b])),
    );
    const computeCommonMoment = (p, q) =>
      computeDot(
        p,
        S.map((row) => computeDot(row, q)),
      );
    const floor = 0.005 * computeMean(X.map((row) => computeCommonMoment(row, row)));
    const getHourlyWeight = (hour) => (getHourDistance(hour) < 24 ? getHourDistance(hour) ** -1.5 : 0);
    const idiosyncratic = assets.map(
      (_, a) => floor + computeWeightedMean(getHourlyWeight, ({ squaredDeviations }) => squaredDeviations[a]),
    );
    const known = X.slice(0, 4);
    const y = [0, 1, 2, 3].map((k) => target[21 * k + day]);
    let diagonal = idiosyncratic;
    let expected = NaN;
    for (let round = 0; round <= 3; round++) {
      const computeTotalMoment = (p, q) =>
        computeCommonMoment(p, q) +
        computeDot(
          p,
          q.map((weight, a) => weight * diagonal[a]),
        );
      const solved = solveSystem(
        known.map((p) => known.map((q) => computeTotalMoment(p, q))),
        y,
      );
      expected = computeDot(
        known.map((p) => computeTotalMoment(p, X[4])),
        solved,
      );
      const residuals = diagonal.map(
        (variance, a) =>
          variance *
          computeDot(
            known.map((p) => p[a]),
            solved,
          ),
      );
      diagonal = idiosyncratic.map((variance, a) => variance + residuals[a] ** 2 / 2 / (computeDot(solved, y) / 4));
    }
    assertClose(estimate[day], expected, { tolerance: 1e-9 });
  }
});

test("held-out clusters' labels do not affect their estimates", () => {
  const { heldOut, clusters } = result.validation;
  assert.equal([clusters, heldOut.label.length], [13, 13 * 21]);
  const target = labels.target.map((value, k) => (heldOut.cluster.includes(Math.floor(k / 21)) ? 5 : value));
  assertSameBits(fillClusters(returns, { ...labels, target }).validation.heldOut.estimate, heldOut.estimate);
  assert.not.equal(fillClusters(returns, labels, { seed: 2 }).validation.heldOut.cluster, heldOut.cluster);
});

test("with every sample labelled there is only validation", () => {
  const all = fillClusters(returns, { sample_id: [...truth.target.keys()], target: truth.target });
  assert.equal([all.estimates.rule, all.validation.clusters], [[], 18]);
  assert.ok(all.quantiles.estimates.every(Number.isFinite));
});

test("row order, Arrow, and other column names change nothing", () => {
  const shuffled = pickRows(returns, new Random(1).shuffle([...returns.day.keys()]));
  const renameColumn = (name) => name.replace("ret_", "Hour ").replace("cluster", "basket");
  const arrow = tableFromArrays(
    Object.fromEntries(
      Object.entries(shuffled)
        .toReversed()
        .map(([name, column]) => [renameColumn(name), new Float64Array(column)]),
    ),
  );
  const byDay = {
    basket: labels.sample_id.map((id) => `${Math.floor(id / 21)}`),
    DAY: labels.sample_id.map((id) => id % 21),
    target: labels.target,
  };
  assert.equal(fillClusters(arrow, byDay, { columns: { cluster: "basket", ret: "hour" } }), result);
});

test("known assets and dates give what linking gives", () => {
  const getDate = (cluster, day) => START + DAY * (7 * truth.week[cluster] + day);
  const asset = returns.cluster.map(
    (cluster, row) => result.links.id[result.links.cluster.indexOf(cluster) + returns.asset[row]],
  );
  const named = {
    ...returns,
    asset: asset.map((id) => `coin ${id}`),
    date: returns.cluster.map((cluster, row) => getDate(cluster, returns.day[row])),
  };
  const cluster = labels.sample_id.map((id) => Math.floor(id / 21));
  const dated = fillClusters(named, {
    cluster,
    date: cluster.map((c, k) => new Date(getDate(c, k % 21))),
    target: labels.target,
  });
  assertClose(dated.estimates.estimate, result.estimates.estimate, { absolute: 1e-12 });
  assert.is(dated.linking, undefined);
});

test("weights set the members' shares", () => {
  const rows = [
    ["a", "A", 1],
    ["b", "B", 1],
    ["__proto__", "A", 30],
    ["__proto__", "B", 10],
  ];
  const [cluster, asset, weight] = [0, 1, 2].map((k) => rows.map((row) => row[k]));
  const known = { cluster: ["a", "b", "c"], date: [START, START, START], target: [0.04, 0, 1] };
  const { estimates, notes } = fillClusters({ cluster, asset, weight, date: rows.map(() => START) }, known);
  assertClose(estimates.estimate, [0.03]);
  assert.match(notes[0], 'Skipped 1 label with no members in returns. The first is for cluster "c" on 2024-01-01');
});

for (const against of [null, "BTC"]) {
  test(`prices ${against ? "in another currency " : ""}name the assets and date the calendar, and change no estimate`, () => {
    // The prices start before the calendar or within it, and the last five assets are not among them.
    const [from, to] = against ? [300, 1344] : [-100, 900];
    const time = Array.from({ length: to - from }, (_, k) => START + 3_600_000 * (from + k));
    const random = new Random(5);
    const simulatePrices = (getReturn, price = 100) =>
      time.map((_, k) => (price *= 1 + (getReturn(from + k) ?? random.nextNormal() / 100)));
    const prices = { time, BTC: simulatePrices(() => random.nextNormal() / 30) };
    truth.series.slice(0, 15).forEach((series, k) => {
      prices[`coin${k}`] = simulatePrices((hour) => series[hour]).map(
        (price, row) => price * (against ? prices.BTC[row] : 1),
      );
    });
    const named = fillClusters(returns, labels, { prices });
    assert.equal(named.naming.components, [{ component: 0, start: START, against }]);
    // Assets of one sector with low idiosyncratic volatility are too correlated to be distinguished.
    const listed = truth.series.slice(0, 15);
    const isDistinct = (entry) => listed.every((other) => other === entry || correlation(entry, other) < 0.93);
    assert.ok(listed.some(isDistinct) && !listed.every(isDistinct));
    listed.forEach((entry, k) => assert.ok(!isDistinct(entry) || named.links.name.includes(`coin${k}`)));
    named.links.name.forEach((name, k) =>
      assert.ok(!name || name === `coin${truth.members[named.links.cluster[k]][named.links.asset[k]]}`),
    );
    assert.equal([named.estimates, named.validation], [result.estimates, result.validation]);
  });
}

test("a bad tick in the prices is reported, and does not prevent naming", () => {
  const time = Array.from(truth.series[0], (_, hour) => START + 3_600_000 * hour);
  const compoundReturns = (series, price = 100) => series.map((value) => (price *= 1 + value));
  const prices = {
    time,
    ...Object.fromEntries(truth.series.slice(0, 3).map((series, k) => [`coin${k}`, compoundReturns(series)])),
  };
  const clean = fillClusters(returns, labels, { prices });
  assert.ok(clean.links.name.includes("coin1"));
  const dirty = fillClusters(returns, labels, {
    prices: { ...prices, coin1: prices.coin1.with(700, 1000 * prices.coin1[700]) },
  });
  assert.equal(dirty.links.name, clean.links.name);
  assert.match(dirty.notes.join(), "coin1");
});

test("unrelated prices name nothing", () => {
  const { series } = simulateClusters({ seed: 9, clusters: 0 }).truth;
  const prices = {
    time: Array.from(series[0], (_, hour) => START + 3_600_000 * hour),
    coin: series[0].map((value) => 1 + value),
  };
  assert.equal(fillClusters(returns, labels, { prices }).naming, { components: [], assets: [] });
});

test("dated tables that are ambiguous are rejected", () => {
  const members = { cluster: ["a", "b"], asset: ["BTC", "BTC"], date: [START, START] };
  const known = { cluster: ["a"], date: [START], target: [0.01] };
  assertThrows(
    () => fillClusters({ ...members, asset: ["BTC", "BTC\tx"] }, known),
    "INVALID_VALUE",
    "a name or a number",
  );
  const fillWithAssets = (asset) => fillClusters({ ...members, asset }, known).estimates;
  assert.equal(fillWithAssets(["\u00e9", "e\u0301"]), fillWithAssets(["\u00e9", "\u00e9"]));
  assertThrows(
    () => fillClusters({ ...members, asset: ["BTC", "btc."] }, known),
    "AMBIGUOUS_VALUE",
    'both "BTC" and "btc."',
  );
  assertThrows(
    () => fillClusters({ ...members, ret_1: [0.01, 0.02] }, known),
    "AMBIGUOUS_VALUE",
    "different returns for one date",
  );
  const serial = { ...members, date: [45292, 45292] };
  assertThrows(() => fillClusters(serial, known), "INVALID_TIME", "in or near 1970");
  assert.equal(fillClusters(serial, known, { timeUnit: "excel" }), fillClusters(members, known));
});

test("invalid input throws an error that names the cause", () => {
  const replaceCell = (name, row, value) => ({ ...returns, [name]: returns[name].with(row, value) });
  const { cluster, day, asset } = returns;
  assertThrows(() => fillClusters(replaceCell("day", 4, 21), labels), "INVALID_VALUE", '21 in data row 5 of "day"');
  assertThrows(() => fillClusters(replaceCell("asset", 4, null), labels), "INVALID_VALUE", 'data row 5 of "asset"');
  assertThrows(() => fillClusters(replaceCell("cluster", 4, "x"), labels), "INVALID_VALUE", "must be a whole number");
  assertThrows(
    () => fillClusters(replaceCell("ret_3", 700, Infinity), labels),
    "INVALID_VALUE",
    'Infinity in data row 701 of "ret_3"',
  );
  assertThrows(
    () => fillClusters(replaceCell("asset", 1, 0), labels),
    "DUPLICATE_ASSET",
    "asset 0 twice for cluster 0 on day 0",
  );
  assertThrows(() => fillClusters({ cluster, day, asset }, labels), "MISSING_COLUMN", "no hourly columns");
  assertThrows(() => fillClusters(returns, { sample_id: [0] }), "MISSING_COLUMN", 'labels has no column "target"');
  assertThrows(
    () => fillClusters(returns, { sample_id: [0, 0], target: [1, 2] }),
    "AMBIGUOUS_VALUE",
    "two targets: 1 and 2",
  );
  assertThrows(() => fillClusters(returns, { sample_id: [1e6], target: [1] }), "INSUFFICIENT_DATA", "No label belongs");
  assertThrows(() => fillClusters(returns, labels, { holdout: 1 }), "INVALID_OPTION", "holdout must be");
  assertThrows(() => fillClusters(returns, labels, { columns: { custer: "a" } }), "INVALID_OPTION", "custer");
});

test.run();
