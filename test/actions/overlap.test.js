import { ActionsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertThrows } from "../support/assert.js";
import { simulateOverlappingTrades } from "./support.js";

const OPTIONS = { models: ["trees"], trees: 10 };
const evaluateSeeds = (seedCount, scenario, options) =>
  Array.from(
    { length: seedCount },
    (_, seed) =>
      ActionsModel.train(simulateOverlappingTrades({ ...scenario, seed: seed + 1 }), { ...OPTIONS, ...options })
        .evaluation,
  );
const countProfitClaims = (evaluations) =>
  evaluations.filter(({ verdict }) => verdict.includes("made a profit")).length;

test("overlapping trades on random walks claim a profit for at most 5% of seeds", () => {
  for (const scenario of [
    { dates: 60, hold: 20, assets: 20 },
    { dates: 100, hold: 5, assets: 6, isLongShort: true },
  ]) {
    for (const horizon of [undefined, scenario.hold]) {
      const count = countProfitClaims(evaluateSeeds(40, scenario, { horizon }));
      assert.ok(count <= 2, `${count} of 40 for hold ${scenario.hold} and horizon ${horizon}`);
    }
  }
});

test("a planted signal is still found", () => {
  assert.is(countProfitClaims(evaluateSeeds(5, { dates: 300, hold: 5, assets: 10, drift: 2 })), 5);
});

test("the measured horizon is near the holding period, also where long and short trades cancel", () => {
  for (const isLongShort of [false, true]) {
    for (const hold of [1, 4, 45]) {
      const evaluations = evaluateSeeds(
        5,
        { dates: 1600, hold, assets: 2, isLongShort },
        { models: ["linear"], trees: undefined },
      );
      const [horizon, gap] = ["horizon", "gap"].map(
        (key) => evaluations.map((entry) => entry[key]).sort((a, b) => a - b)[2],
      );
      assert.ok(
        hold === 1 ? horizon === 0 : horizon >= 0.75 * hold && horizon <= 1.75 * hold,
        `${horizon} for ${hold}`,
      );
      assert.ok(hold === 45 ? gap > 31 : gap === 31, `gap ${gap} for ${hold}`);
    }
  }
});

test("horizon sets the gap, and too few independent periods give no interval", () => {
  const table = simulateOverlappingTrades({ dates: 60, hold: 20, assets: 20, seed: 1 });
  const { gap, horizon, folds, profitInterval, verdict } = ActionsModel.train(table, {
    ...OPTIONS,
    horizon: 20,
  }).evaluation;
  assert.equal([gap, horizon, folds[0].train, folds[0].test], [20, 20, [0, 9], [30, 39]]);
  assert.ok(profitInterval.every(Number.isNaN));
  assert.match(verdict, /overlap/);
  assertThrows(() => ActionsModel.train(table, { horizon: 20, gap: 3 }), "INVALID_OPTION", /gap is 3.*horizon/);
  assertThrows(() => ActionsModel.train(table, { horizon: 40 }), "INSUFFICIENT_DATA", /60 dates, and at least 88/);
});

test.run();
