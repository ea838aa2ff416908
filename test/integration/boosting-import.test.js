// Compares imported models with their source libraries, and exported models with LightGBM, on simulated rows.
import { fileURLToPath } from "node:url";
import { Booster } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { runPython } from "../support/python.js";

const COLS = 5;
const random = new Random(1);
const chooseWithProbability = (probability, value, otherwise) =>
  random.nextUniform() < probability ? value : otherwise;

/** Columns: categorical, continuous, with missing values, with zeros, and on a coarse grid. */
const simulateRow = () => [
  chooseWithProbability(0.1, NaN, random.nextInteger(45)),
  random.nextNormal(),
  chooseWithProbability(0.2, NaN, random.nextNormal()),
  chooseWithProbability(0.3, 0, random.nextNormal()),
  random.nextInteger(30) / 10 - 1,
];
const rows = Array.from({ length: 1500 }, simulateRow);
const signal = Float64Array.from(
  rows,
  ([a, b, c, d, e]) => Math.sin(a || 2) + b * e + (c || 1) + (d ? d : -2) + random.nextNormal() / 4,
);

const ZERO = Math.fround(1e-35);
const EDGE_VALUES = [
  NaN,
  0,
  -0,
  ZERO,
  -ZERO,
  1e-40,
  -1e-40,
  -0.5,
  -1,
  2.5,
  2.99999999,
  46,
  1e9,
  3e9,
  -1e30,
  0.3,
  0.299999999,
];
const probe = Array.from({ length: 300 }, () =>
  simulateRow().map((value) => chooseWithProbability(0.25, EDGE_VALUES[random.nextInteger(EDGE_VALUES.length)], value)),
);

const createCases = (labels, objectives, more) => objectives.map((objective) => ({ labels, objective, ...more }));

const LIGHTGBM = [
  ...createCases("real", ["regression", "regression_l1", "huber", "fair", "quantile", "mape", "own"]),
  ...createCases("positive", ["poisson", "gamma", "tweedie"]),
  ...createCases("binary", ["binary", "cross_entropy", "cross_entropy_lambda"]),
  ...createCases("classes", ["lambdarank", "rank_xendcg"]),
  ...createCases("classes", ["multiclass", "multiclassova"], { num_class: 3, sigmoid: 0.7, categorical: true }),
  { labels: "binary", objective: "binary", sigmoid: 2.5 },
  { labels: "constant" },
  { reg_sqrt: true },
  { categorical: true },
  { categorical: true, use_missing: false },
  { categorical: true, zero_as_missing: true },
  { num_leaves: 400, min_data_in_leaf: 1, max_bin: 1000 },
  { boosting: "dart", drop_rate: 0.5 },
  { boosting: "rf", labels: "binary", objective: "binary", bagging_fraction: 0.6, bagging_freq: 1 },
];

const XGBOOST = [
  ...createCases("real", ["reg:squarederror", "reg:pseudohubererror", "reg:absoluteerror"]),
  ...createCases("positive", [
    "reg:squaredlogerror",
    "count:poisson",
    "reg:gamma",
    "reg:tweedie",
    "survival:cox",
    "survival:aft",
  ]),
  ...createCases("binary", ["reg:logistic", "binary:logistic", "binary:logitraw", "binary:hinge", "rank:map"]),
  ...createCases("classes", ["rank:ndcg", "rank:pairwise"]),
  ...createCases("classes", ["multi:softprob", "multi:softmax"], {
    num_class: 3,
    num_parallel_tree: 2,
    subsample: 0.7,
  }),
  { objective: "reg:quantileerror", quantile_alpha: [0.45, 0.5, 0.55] },
  { objective: "reg:expectileerror", expectile_alpha: 0.3 },
  { labels: "binary", objective: "binary:logistic", base_score: 0.9 },
  { labels: "pair" },
  { labels: "constant" },
  { categorical: true },
  { categorical: true, max_cat_to_onehot: 100 },
  { tree_method: "exact", gamma: 8, max_depth: 9 },
  { grow_policy: "lossguide", max_depth: 0, max_leaves: 300 },
  { booster: "dart", rate_drop: 0.5 },
  { stop: "sklearn" },
  { stop: "booster" },
];

const REJECTED = {
  lightgbm: [
    [{ linear_tree: true }, /linear_tree/],
    [{ pandas: true }, /category 10 by its code, 0/],
  ],
  xgboost: [
    [{ rejected: true, booster: "gblinear" }, /gblinear/],
    [{ rejected: true, labels: "pair", multi_strategy: "multi_output_tree" }, /multi_output_tree/],
    [{ rejected: true, objective: "reg:expectileerror", expectile_alpha: [0.3, 0.6] }, /several expectiles/],
    [{ pandas: true }, /category 10 by its code, 0/],
  ],
};

function runOracle(cases) {
  const script = fileURLToPath(new URL("oracles/boosting_import.py", import.meta.url));
  return runPython(script, {
    cols: COLS,
    X: Float64Array.from(rows.flat()),
    probe: Float64Array.from(probe.flat()),
    signal,
    cases,
  });
}

let peerModels;
test.before(() => {
  peerModels = runOracle({
    lightgbm: [...LIGHTGBM, ...REJECTED.lightgbm.map(([params]) => params)],
    xgboost: [...XGBOOST, ...REJECTED.xgboost.map(([params]) => params)],
  });
});

/** `divisor` is for LightGBM's random forests, whose raw scores it leaves as sums. */
function assertAgrees(booster, { predictions, raw, contributions }, tolerance, divisor = 1) {
  const assertCloseIfGiven = (actual, reference, label) =>
    reference && assertClose(actual, reference, { tolerance, absolute: tolerance, label });
  const divideValues = (values) => values?.map((value) => value / divisor);
  assertCloseIfGiven(booster.predict(probe), predictions, "prediction");
  assertCloseIfGiven(booster.predict(probe, { raw: true }), divideValues(raw), "raw score");
  assertCloseIfGiven(booster.contributions(probe), divideValues(contributions), "contribution");
}

LIGHTGBM.forEach((params, i) => {
  test(`LightGBM ${JSON.stringify(params)}`, () => {
    const expected = peerModels.lightgbm[i];
    const booster = Booster.fromJSON(JSON.stringify(Booster.fromLightGBM(expected.model)));
    assertAgrees(booster, expected, 1e-12, params.boosting === "rf" ? 8 : 1);
    assertClose(booster.importance("gain"), expected.gain, { tolerance: 1e-5 });
    assertSameBits(booster.importance("count"), expected.count);
  });
});

XGBOOST.forEach((params, i) => {
  test(`XGBoost ${JSON.stringify(params)}`, () => {
    const expected = peerModels.xgboost[i];
    assertAgrees(Booster.fromJSON(JSON.stringify(Booster.fromXGBoost(expected.model))), expected, 1e-5);
  });
});

test("unsupported models are rejected with their cause", () => {
  for (const [library, read, skipped] of [
    ["lightgbm", Booster.fromLightGBM, LIGHTGBM],
    ["xgboost", Booster.fromXGBoost, XGBOOST],
  ]) {
    REJECTED[library].forEach(([params, pattern], i) =>
      assertThrows(
        () => read(peerModels[library][skipped.length + i].model),
        params.pandas ? "MISSING_OPTION" : "UNSUPPORTED_FORMAT",
        pattern,
      ),
    );
  }
});

test("LightGBM loads our models and predicts as we do", () => {
  const trainBooster = (y, options) => Booster.train(rows, y, { trees: 8, ...options });
  const classes = signal.map((value) => Number(value > -1) + Number(value > 1));
  const withCategories = trainBooster(signal, { categorical: [0] });
  const boosters = [
    trainBooster(signal),
    trainBooster(signal.map(() => 2.5)),
    trainBooster(signal, { objective: "quantile", quantiles: [0.8] }),
    trainBooster(classes.map(Math.sign), { objective: "logistic" }),
    trainBooster(classes, { objective: "multiclass" }),
    withCategories,
    ...LIGHTGBM.map((_, i) => Booster.fromLightGBM(peerModels.lightgbm[i].model)),
  ];
  runOracle({ load: boosters.map((booster) => ({ text: booster.toLightGBM() })) }).load.forEach((expected, i) => {
    // Exporting a categorical split that sends NaN left adds splits, which changes LightGBM's contributions.
    assertAgrees(
      boosters[i],
      boosters[i] === withCategories ? { ...expected, contributions: undefined } : expected,
      1e-12,
    );
    assertAgrees(Booster.fromLightGBM(expected.model), expected, 1e-12);
  });
});

test("feature names are renamed as LightGBM renames them, on import and on export", () => {
  const names = ["ret 1m", " two  spaces ", "tab\tname", "no\u00a0break", "größe=1"];
  const toColumns = (list) => Object.fromEntries(names.map((name, j) => [name, list.map((row) => row[j])]).reverse());
  const booster = Booster.train(toColumns(rows), signal, { trees: 3 });
  const { lightgbm, load } = runOracle({ lightgbm: [{ names }], load: [{ text: booster.toLightGBM() }] });
  const imported = Booster.fromLightGBM(lightgbm[0].model);
  assert.equal(imported.names, lightgbm[0].names);
  assertClose(imported.predict(toColumns(probe)), lightgbm[0].predictions, { absolute: 1e-12 });
  assert.equal(load[0].names, lightgbm[0].names.toReversed());
});

test.run();
