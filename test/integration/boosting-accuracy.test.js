import { fileURLToPath } from "node:url";
import { Booster } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { getDataPath } from "../support/environment.js";
import { runPython } from "../support/python.js";

const ORACLE = fileURLToPath(new URL("oracles/boosting_accuracy.py", import.meta.url));

/**
 * The data set, the number of splits, the Booster options and the equivalent LightGBM parameters. The defaults are
 * equal.
 */
const CASES = [
  ["housing", 5, { objective: "squared" }, { objective: "l2", metric: "rmse" }],
  ["housing", 3, { objective: "absolute" }, { objective: "l1" }],
  ["housing", 3, { objective: "quantile", quantiles: [0.9] }, { objective: "quantile", alpha: 0.9 }],
  ["housing", 3, { objective: "huber", huberDelta: 5e4 }, { objective: "huber", alpha: 5e4, metric: "l1" }],
  ["titanic", 40, { objective: "logistic" }, { objective: "binary" }],
  ["binary", 5, { objective: "logistic" }, { objective: "binary" }],
  ["multiclass", 3, { objective: "multiclass" }, { objective: "multiclass", num_class: 5 }],
];

for (const [set, splits, options, parameters] of CASES) {
  test(`${set}, ${options.objective}: held-out loss is within 1% of LightGBM's`, () => {
    const { X, y, categorical, tests, loss } = runPython(ORACLE, {
      directory: getDataPath("tabular"),
      set,
      splits,
      parameters,
    });
    let meanLoss = 0;
    for (const isTest of tests) {
      const [train, validation] = [false, true].map((side) => {
        return { X: X.filter((_, i) => isTest[i] === side), y: y.filter((_, i) => isTest[i] === side) };
      });
      meanLoss +=
        Booster.train(train.X, train.y, { ...options, categorical, validation }).history.values[0].at(-1) / splits;
    }
    console.log(`${set}, ${options.objective}: ${(meanLoss / loss).toFixed(4)} of LightGBM's loss`);
    assert.ok(meanLoss <= 1.01 * loss, `${meanLoss} against ${loss}`);
  });
}

test.run();
