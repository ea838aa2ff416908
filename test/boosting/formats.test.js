import { readFileSync } from "node:fs";
import { tableFromArrays } from "apache-arrow";
import { Booster } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { serialize } from "../../dist/core/serialization.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { computeReferenceScores, createRandomForest, createRandomRows } from "../support/forests.js";
import { fuzzSavedModel, mutateJson, mutateSavedData, mutateText } from "../support/fuzz.js";

const formatFields = (fields) =>
  Object.entries(fields)
    .map(([key, value]) => `${key}=${value}\n`)
    .join("");

/** One split, with leaves 10 and 20. */
function createLightGBMStump(tree, header, trailer = "") {
  const head = { version: "v4", num_class: 1, max_feature_idx: 0, objective: "regression", feature_names: "Column_0" };
  const split = { num_leaves: 2, split_feature: 0, threshold: 0, left_child: -1, right_child: -2, leaf_value: "10 20" };
  return `tree\n${formatFields({ ...head, ...header })}\nTree=0\n${formatFields({ ...split, ...tree })}\nend of trees\n${trailer}`;
}

function createXGBoostModel(
  trees,
  { objective = "reg:squarederror", classes = 0, base = "0", version = [2, 1, 4] } = {},
) {
  const stump = {
    tree_param: { size_leaf_vector: "1" },
    left_children: [1, -1, -1],
    right_children: [2, -1, -1],
    split_indices: [0, 0, 0],
    split_conditions: [0.3, 10, 20],
    default_left: [0, 0, 0],
    loss_changes: [1, 0, 0],
    sum_hessian: [3, 1, 2],
  };
  const model = {
    gbtree_model_param: { num_trees: String(trees.length) },
    tree_info: trees.map((_, t) => t % (classes || 1)),
    trees: trees.map((tree) => ({ ...stump, ...tree })),
  };
  const learner = {
    gradient_booster: { name: "gbtree", model },
    learner_model_param: { base_score: base, num_class: String(classes), num_feature: "1" },
    objective: { name: objective },
  };
  return { learner, version };
}

const XGBOOST_CATEGORIES = {
  split_type: [1, 0, 0],
  categories: [0, 3],
  categories_nodes: [0],
  categories_segments: [0],
  categories_sizes: [2],
};

/** Checks one-feature predictions as a batch and by row, before and after saving. */
function assertPredicts(booster, values, expected) {
  for (const model of [booster, Booster.fromJSON(JSON.parse(JSON.stringify(booster)))]) {
    assertSameBits(model.predict(values.map((value) => [value])), expected);
    assertSameBits(
      values.map((value) => model.predictRow([value])),
      expected,
    );
  }
}

test("a LightGBM split keeps its missing type", () => {
  for (const [type, expected] of [
    [2, [20, 20, 10, 20]],
    [6, [10, 10, 10, 20]],
    [10, [10, 20, 10, 20]],
  ]) {
    assertPredicts(
      Booster.fromLightGBM(createLightGBMStump({ threshold: -0.5, decision_type: type })),
      [NaN, 0, -0.5, 0.25],
      expected,
    );
  }
});

test("thresholds are compared at the source library's precision", () => {
  assertPredicts(
    Booster.fromXGBoost(createXGBoostModel([{}])),
    [0.29999998, 0.299999999, 0.3, 0.30000002],
    [10, 20, 20, 20],
  );
  assertPredicts(Booster.fromLightGBM(createLightGBMStump({ threshold: 0.3 })), [0.3, 0.300000001], [10, 20]);
});

test("XGBoost's rounding holds on both sides of every kind of threshold, ties included", () => {
  const random = new Random(1);
  const largest = 2 ** 128 - 2 ** 104;
  const limits = [0, -0, 2 ** -149, -(2 ** -149), 1, -1, 0.5, largest, -largest, "Infinity"];
  for (const limit of [...limits, ...Array.from({ length: 50 }, () => Math.fround(random.nextNormal()))]) {
    const near = Math.min(Number(limit), largest);
    const gap = Math.max(2 ** (Math.floor(Math.log2(Math.abs(near))) - 25), 2 ** -151);
    const values = [-4, -2, -1, 0, 1, 2, 4].flatMap((k) => [-1e-7, 0, 1e-7].map((offset) => near + (k + offset) * gap));
    const booster = Booster.fromXGBoost(createXGBoostModel([{ split_conditions: [limit, 10, 20] }]));
    assertPredicts(
      booster,
      values,
      values.map((value) => (Math.fround(value) < Number(limit) ? 10 : 20)),
    );
  }
});

test("infinity survives import, saving and export", () => {
  const booster = Booster.fromLightGBM(
    createLightGBMStump({ threshold: "inf", decision_type: 8 }, { feature_infos: "[-inf:inf]" }),
  );
  for (const model of [booster, Booster.fromLightGBM(booster.toLightGBM())]) {
    assertPredicts(model, [-Infinity, 3, 1e305, Infinity, NaN], [10, 10, 10, 10, 20]);
  }
});

test("categorical splits follow the source library's rules", () => {
  const values = [0, 3, 3.9, 1, -0.5, -1, 2.99999999, 1e10, NaN];
  const text = createLightGBMStump({ decision_type: 11, num_cat: 1, cat_boundaries: "0 1", cat_threshold: 9 });
  assertPredicts(Booster.fromLightGBM(text), values, [10, 10, 10, 20, 10, 20, 20, 20, 20]);
  // Some versions write an unquoted NaN as the condition of a categorical split.
  const json = JSON.stringify(createXGBoostModel([XGBOOST_CATEGORIES])).replace("0.3", "NaN");
  assertPredicts(Booster.fromXGBoost(json), values, [20, 20, 20, 10, 10, 10, 20, 10, 20]);
});

test("XGBoost's quantiles are sorted only if its own version sorts them", () => {
  const crossing = [{}, { split_conditions: [0.3, 5, 25] }];
  const importModel = (version) =>
    Booster.fromXGBoost(createXGBoostModel(crossing, { objective: "reg:quantileerror", classes: 2, version }));
  assertSameBits(importModel([3, 2, 0]).predictRow([0]), [10, 5]);
  assertSameBits(importModel([3, 4, 2]).predictRow([0]), [5, 10]);
});

test("a column with spaces matches the feature that LightGBM renamed it to, in every kind of input", () => {
  const imported = Booster.fromLightGBM(createLightGBMStump({}, { feature_names: "ret_1m_a" }));
  const values = Float64Array.of(-1, 1);
  const reversed = values.toReversed();
  for (const booster of [imported, Booster.fromJSON(JSON.stringify(imported))]) {
    for (const name of ["ret 1m a", "ret_1m a", "ret_1m_a"]) {
      const X = { "other column": reversed, [name]: values };
      assertSameBits(booster.predict(X), [10, 20]);
      assertSameBits(booster.predict(tableFromArrays(X)), [10, 20]);
      assertSameBits(booster.contributions(X), booster.contributions([[-1], [1]]));
      assert.is(booster.predictRow({ other: -1, [name]: 1 }), 20);
      const continued = Booster.train(X, [10, 20], { from: booster, trees: 1, validation: { X, y: [10, 20] } });
      assert.equal([continued.names, continued.history.values], [["ret_1m_a"], [[0]]]);
    }
  }
  assertSameBits(imported.predict({ "ret 1m a": reversed, ret_1m_a: values }), [10, 20], "the exact name is preferred");
  assertThrows(() => imported.predict({ "ret 1m a": values, "ret_1m a": values }), "AMBIGUOUS_COLUMN", /"ret_1m a"/);
  assertThrows(() => imported.predict({ "ret\t1m a": values }), "MISSING_COLUMN", /no column "ret_1m_a"/);
});

test("one column is never read as two features", () => {
  const booster = Booster.train({ "a b": [1, 2], a_b: [2, 1] }, [0, 1]);
  assertThrows(() => booster.predict({ "a b": [1, 2] }), "MISSING_COLUMN", /no column "a_b"/);
  assertThrows(() => booster.toLightGBM(), "UNSUPPORTED_FORMAT", /feature name "a_b"/);
});

test("a model file saved on Windows reads the same", () => {
  const toWindowsText = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
  assertPredicts(Booster.fromLightGBM(toWindowsText(createLightGBMStump())), [-1, 1], [10, 20]);
  assertPredicts(
    Booster.fromXGBoost(toWindowsText(JSON.stringify(createXGBoostModel([{}]), null, 2))),
    [-1, 1],
    [10, 20],
  );
});

test("numeric pandas categories require categoryCodes", () => {
  const createModel = (lists) => createLightGBMStump({}, {}, `pandas_categorical:${JSON.stringify(lists)}\n`);
  assertThrows(
    () => Booster.fromLightGBM(createModel([[0, 2]])),
    "MISSING_OPTION",
    /category 2 by its code, 1.*categoryCodes/,
  );
  assertPredicts(Booster.fromLightGBM(createModel([[0, 2]]), { categoryCodes: true }), [1], [20]);
  assertPredicts(
    Booster.fromLightGBM(
      createModel([
        [0, 1],
        ["x", "y"],
      ]),
    ),
    [1],
    [20],
  );
});

test("unsupported and corrupt imports are rejected with their cause", () => {
  for (const [text, pattern, code = "CORRUPT_DATA"] of [
    [createLightGBMStump({ is_linear: 1 }), /linear_tree/, "UNSUPPORTED_FORMAT"],
    [createLightGBMStump({}, { objective: "constructor" }), /objective "constructor"/, "UNSUPPORTED_FORMAT"],
    [createLightGBMStump({}, { version: "v9" }), /format "v9"/, "UNSUPPORTED_FORMAT"],
    [createLightGBMStump({}, { tree_sizes: "1 1" }), /lists 2 trees and holds 1/],
    [createLightGBMStump({ left_child: 0 }), /not a tree/],
    [createLightGBMStump({ split_feature: 1 }), /unknown feature/],
    [createLightGBMStump({ num_leaves: 2e9 }), /2 values for leaf_value/],
    [createLightGBMStump({ threshold: "1,5" }), /"1,5" in threshold/],
    [createLightGBMStump().slice(0, -20), /truncated/],
    ["model.txt", /text that save_model writes/, "UNSUPPORTED_FORMAT"],
    [new Uint8Array(4), /as a string/, "UNSUPPORTED_FORMAT"],
  ]) {
    assertThrows(() => Booster.fromLightGBM(text), code, pattern);
  }
  for (const [json, pattern, code = "CORRUPT_DATA"] of [
    [createXGBoostModel([{}], { objective: "reg:new" }), /objective "reg:new"/, "UNSUPPORTED_FORMAT"],
    [createXGBoostModel([{ tree_param: { size_leaf_vector: "2" } }]), /multi_output_tree/, "UNSUPPORTED_FORMAT"],
    [createXGBoostModel([{ left_children: [0, -1, -1] }]), /not a tree/],
    [createXGBoostModel([{ split_indices: [2 ** 32, 0, 0] }]), /unknown feature/],
    [createXGBoostModel([{}], { classes: 2 }), /unequal numbers of trees/],
    [JSON.stringify(createXGBoostModel([{}])).slice(0, -9), /truncated/],
    ["{L\0\0\0", /UBJSON/, "UNSUPPORTED_FORMAT"],
    [[{ nodeid: 0 }], /save_model/, "UNSUPPORTED_FORMAT"],
  ]) {
    assertThrows(() => Booster.fromXGBoost(json), code, pattern);
  }
});

/** A random forest that LightGBM can represent. */
function createExportableForest(random, shape) {
  const forest = createRandomForest(random, shape);
  for (const tree of forest.trees) {
    tree.flags = tree.flags.map((flags) => flags & 3);
    tree.threshold = tree.threshold.map((value) => (Math.abs(value) < 1e-30 ? 0.5 : value));
  }
  return forest;
}

test("exporting and importing again keeps every bit of the predictions", () => {
  const random = new Random(2);
  for (const [link, outputs] of [
    ["identity", 1],
    ["identity", 2],
    ["logistic", 1],
    ["logistic", 2],
    ["softmax", 3],
    ["exp", 1],
  ]) {
    for (const [rounds, leaves] of [
      [0, 1],
      [2, 1],
      [5, 30],
    ]) {
      const booster = new Booster({
        ...createExportableForest(random, { features: 3, rounds, leaves, link, outputs }),
        names: ["a b", "é", "c"],
      });
      const imported = Booster.fromLightGBM(booster.toLightGBM());
      const rows = createRandomRows(random, 300, 3);
      assertSameBits(imported.predict(rows), booster.predict(rows));
      assert.equal(imported.names, ["a_b", "é", "c"]);
    }
  }
});

test("models that LightGBM cannot represent are rejected", () => {
  const createExportCall = (change) => () =>
    new Booster({
      ...createExportableForest(new Random(3), { features: 1, leaves: 1, outputs: 3 }),
      ...change,
    }).toLightGBM();
  assertThrows(createExportCall({ link: "sorted" }), "UNSUPPORTED_FORMAT", /several quantiles/);
  assertThrows(createExportCall({ names: ["a\nTree=0"] }), "UNSUPPORTED_FORMAT", /feature name/);
  assertThrows(
    () => Booster.fromXGBoost(createXGBoostModel([XGBOOST_CATEGORIES])).toLightGBM(),
    "UNSUPPORTED_FORMAT",
    /XGBoost's categorical/,
  );
});

test("a version 1 file opens and predicts", () => {
  const booster = Booster.fromJSON(readFileSync(new URL("../fixtures/booster-v1.json", import.meta.url), "utf8"));
  const X = { venue: [1, 2, null, 2], momentum: [0, 0, 3, null] };
  assertSameBits(booster.predict(X, { raw: true }), [-0.5, 1.5, 2.5, 1.5]);
  assertClose(booster.predictRow({ momentum: 3, venue: 0 }), 1 / (1 + Math.exp(-2.5)));
});

test("a saved model that was edited or is not a valid tree is rejected", () => {
  const createSavedModel = () =>
    new Booster(createRandomForest(new Random(4), { features: 2, leaves: 4, numericOnly: true })).toJSON();
  const edited = createSavedModel();
  edited.forest.base[0] += 1;
  assertThrows(() => Booster.fromJSON(edited), "CORRUPT_DATA", /edited after saving/);
  for (const [edit, pattern] of [
    [(tree) => (tree.left[1] = 0), /not a tree/],
    [(tree) => (tree.left[0] = tree.right[0]), /not a tree/],
    [(tree) => (tree.feature[0] = 2), /unknown feature/],
    [(tree) => (tree.feature[0] = 2 ** 32), /integers in range/],
    [(tree) => tree.leafValue.pop(), /unequal length/],
    [(tree) => (tree.leafValue[0] = "NaN"), /not finite/],
    [(tree) => (tree.categories = [[0, [2, 1]]]), /ascending/],
  ]) {
    const { forest } = createSavedModel();
    edit(forest.trees[0]);
    assertThrows(() => Booster.fromJSON(serialize({ kind: "booster" }, { forest })), "CORRUPT_DATA", pattern);
  }
});

/** Predicts with both kernels and computes contributions. A valid model can be too large to test, or not exportable. */
function predictAndExplain(booster) {
  if (booster.features * booster.forest.base.length > 1000) return [];
  const rows = createRandomRows(new Random(5), 12, booster.features);
  const predictions = booster.predict(rows);
  assertSameBits(booster.predict(rows, { raw: true }), computeReferenceScores(booster.forest, rows));
  assertSameBits(booster.predict(rows.slice(-1)), predictions.subarray(-booster.outputs));
  try {
    booster.toLightGBM();
  } catch (error) {
    assert.is(error.code, "UNSUPPORTED_FORMAT");
  }
  return [predictions, booster.contributions(rows.slice(-1))];
}

const createSamples = (createForest) =>
  [1, 2, 3].map((outputs) =>
    createForest(new Random(outputs), { features: 3, leaves: 5, rounds: 1, outputs, link: "logistic" }),
  );

function assertFuzzes(inputs, mutate, loadModel) {
  fuzzSavedModel(inputs, { mutate, loadModel, reloadModel: Booster.fromJSON, predict: predictAndExplain });
}

test("fuzz: saved models", () => {
  assertFuzzes(
    [...createSamples(createRandomForest), ...createSamples(createExportableForest)].map((forest) =>
      new Booster(forest).toJSON(),
    ),
    mutateSavedData,
    Booster.fromJSON,
  );
});

test("fuzz: LightGBM models", () => {
  const texts = createSamples(createExportableForest).map(
    (forest) => `${new Booster(forest).toLightGBM()}pandas_categorical:[[0,1]]\n`,
  );
  assertFuzzes(texts, mutateText, Booster.fromLightGBM);
});

test("fuzz: XGBoost models", () => {
  const deeper = {
    left_children: [1, 3, -1, -1, -1],
    right_children: [2, 4, -1, -1, -1],
    split_indices: [0, 0, 0, 0, 0],
    split_conditions: [2, -1, 1, 2, 3],
    default_left: [1, 0, 0, 0, 0],
    loss_changes: [2, 1, 0, 0, 0],
    sum_hessian: [4, 3, 1, 1, 2],
  };
  const dart = createXGBoostModel([deeper, {}], { objective: "binary:logistic", base: "[2E-1]" });
  const { model } = dart.learner.gradient_booster;
  Object.assign(dart.learner, {
    attributes: { best_iteration: "0", scikit_learn: "{}" },
    feature_names: ["a"],
    gradient_booster: {
      name: "dart",
      gbtree: { model: { ...model, cats: { enc: [{ values: [0, 1] }] } } },
      weight_drop: [1, 0.5],
    },
  });
  const models = [dart, createXGBoostModel([XGBOOST_CATEGORIES, deeper], { objective: "multi:softprob", classes: 2 })];
  const mutateModel = (json, random) =>
    random.nextInteger(4) ? mutateJson(json, random) : mutateText(JSON.stringify(json), random);
  assertFuzzes(models, mutateModel, Booster.fromXGBoost);
});

test.run();
