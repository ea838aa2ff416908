// Reads the JSON that XGBoost's save_model writes to a .json file.
import * as v from "valibot";
import { formatValue } from "../../core/format.js";
import { log } from "../../core/math.js";
import { formatIssue } from "../../core/options.js";
import { parseJson, numberArraySchema } from "../../core/serialization.js";
import { QuantwasmError } from "../../core/errors.js";
import { MAX_OUTPUTS } from "../validate.js";
import { type Forest, type Link, MISSING_GOES_LEFT, SINGLE_PRECISION, type Tree } from "../forest.js";
import { getFloat32Threshold } from "../split-condition.js";
import * as importer from "./import.js";

const LIBRARY = "XGBoost";
/** Single precision cannot distinguish larger category codes. */
const CATEGORY_LIMIT = 2 ** 24;
const createCorruptError = (reason: string) => importer.createCorruptModelError(LIBRARY, reason);
const createUnsupportedError = (feature: string) => importer.createUnsupportedError(LIBRARY, feature);

const OBJECTIVES: Readonly<Record<string, Link>> = {
  "reg:squarederror": "identity",
  "reg:linear": "identity",
  "reg:squaredlogerror": "identity",
  "reg:pseudohubererror": "identity",
  "reg:absoluteerror": "identity",
  "reg:quantileerror": "identity",
  "reg:expectileerror": "identity",
  "binary:logitraw": "identity",
  "rank:ndcg": "identity",
  "rank:map": "identity",
  "rank:pairwise": "identity",
  "reg:logistic": "logistic",
  "binary:logistic": "logistic",
  "binary:hinge": "step",
  "count:poisson": "exp",
  "reg:gamma": "exp",
  "reg:tweedie": "exp",
  "survival:cox": "exp",
  "survival:aft": "exp",
  "multi:softprob": "softmax",
  "multi:softmax": "argmax",
};

/** XGBoost writes its parameters as strings. */
const countSchema = () => v.pipe(v.string(), v.regex(/^\d{1,10}$/, "an integer"), v.transform(Number));
const integerListSchema = () =>
  v.custom<number[]>((list) => Array.isArray(list) && list.every(Number.isInteger), "a list of integers");

function learnerSchema() {
  return v.object({
    attributes: v.optional(
      v.object({ best_iteration: v.optional(countSchema()), scikit_learn: v.optional(v.string()) }),
      {},
    ),
    feature_names: v.optional(v.array(v.string()), []),
    gradient_booster: v.looseObject({ name: v.string(), weight_drop: v.optional(numberArraySchema()) }),
    learner_model_param: v.object({
      base_score: v.string(),
      num_class: countSchema(),
      num_feature: countSchema(),
      num_target: v.optional(countSchema(), "1"),
    }),
    objective: v.object({ name: v.string() }),
  });
}

function modelSchema() {
  const encoding = v.object({ offsets: v.optional(v.unknown()), values: integerListSchema() });
  return v.object({
    cats: v.optional(v.object({ enc: v.array(encoding) }), { enc: [] }),
    gbtree_model_param: v.object({ num_trees: countSchema(), num_parallel_tree: v.optional(countSchema(), "1") }),
    tree_info: integerListSchema(),
    trees: v.array(treeSchema()),
    weight_drop: v.optional(numberArraySchema()),
  });
}

function treeSchema() {
  return v.object({
    tree_param: v.object({ size_leaf_vector: v.optional(countSchema(), "1") }),
    left_children: integerListSchema(),
    right_children: integerListSchema(),
    split_indices: integerListSchema(),
    split_conditions: numberArraySchema(),
    split_type: v.optional(integerListSchema()),
    default_left: v.custom<unknown[]>(
      (list) => Array.isArray(list) && list.every((flag) => flag === 0 || flag === 1 || typeof flag === "boolean"),
      "a list of flags",
    ),
    loss_changes: numberArraySchema(),
    sum_hessian: numberArraySchema(),
    categories: v.optional(integerListSchema(), []),
    categories_nodes: v.optional(integerListSchema(), []),
    categories_segments: v.optional(integerListSchema(), []),
    categories_sizes: v.optional(integerListSchema(), []),
  });
}

type Learner = v.InferOutput<ReturnType<typeof learnerSchema>>;
type Model = v.InferOutput<ReturnType<typeof modelSchema>>;
type Nodes = Model["trees"][number];

function parseSchema<S extends v.GenericSchema>(schema: S, json: unknown): v.InferOutput<S> {
  const result = v.safeParse(schema, json, { abortEarly: true });
  if (result.success) return result.output;
  throw createCorruptError(formatIssue(result.issues[0]));
}

export function parseXGBoost(json: string | object, options?: importer.ImportOptions): Forest {
  const { categoryCodes } = importer.parseImportOptions(options, LIBRARY);
  const { learner, version } = readLearner(json);
  const { gradient_booster: booster, learner_model_param: shape, feature_names: names } = learner;
  if (booster.name !== "gbtree" && booster.name !== "dart")
    throw createUnsupportedError(`the booster ${formatValue(booster.name)}`);
  const model = parseSchema(modelSchema(), booster.model ?? Object(booster.gbtree).model);
  if (!categoryCodes)
    for (const { offsets, values } of model.cats.enc) if (!offsets) importer.validateCategoryCodes(values, LIBRARY);

  const outputs = Math.max(shape.num_class, shape.num_target, 1);
  if (outputs > MAX_OUTPUTS) throw createUnsupportedError(`${outputs} outputs`);
  const link = readLink(learner.objective.name, version, outputs);
  const forest: Forest = {
    features: shape.num_feature,
    ...(names.length > 0 && { names }),
    base: readBase(shape.base_score, outputs, link),
    link,
    trees: readTrees(learner, model, outputs),
  };
  return importer.validateImportedForest(forest, LIBRARY);
}

function readLearner(json: string | object): { learner: Learner; version: number[] } {
  if (typeof json === "string" && json.startsWith("{L"))
    throw createUnsupportedError("UBJSON (save it to a .json file)");
  // XGBoost writes NaN and the infinities unquoted, which is invalid JSON.
  const quoteNonFinite = (text: string) => text.trim().replace(/([[,]\s*)(NaN|-?Infinity)(?=\s*[,\]])/g, '$1"$2"');
  const { learner, version = [] } = Object(
    typeof json === "string" ? parseJson(quoteNonFinite(json), "The XGBoost model") : json,
  );
  if (learner)
    return parseSchema(v.object({ learner: learnerSchema(), version: integerListSchema() }), { learner, version });
  const message = 'fromXGBoost takes what save_model("model.json") writes, as a string or parsed.';
  throw new QuantwasmError("UNSUPPORTED_FORMAT", message, { library: LIBRARY });
}

function readLink(name: string, [major, minor]: number[], outputs: number): Link {
  if (!Object.hasOwn(OBJECTIVES, name)) throw createUnsupportedError(`the objective ${formatValue(name)}`);
  if (name === "reg:expectileerror" && outputs > 1) throw createUnsupportedError("several expectiles at once");
  // Up to 3.2, XGBoost lets quantiles cross.
  const isSorted = name === "reg:quantileerror" && outputs > 1 && (major > 3 || (major === 3 && minor > 2));
  return isSorted ? "sorted" : OBJECTIVES[name];
}

/** The base score is one number or, from version 3.1, a list. It is saved as a prediction, so the link is inverted. */
function readBase(text: string, outputs: number, link: Link): Float64Array {
  const scores = text
    .replace(/^\[(.*)\]$/, "$1")
    .split(",")
    .map((word) => Math.fround(word.trim() ? Number(word) : NaN));
  if (scores.length !== 1 && scores.length !== outputs)
    throw createCorruptError(`it has ${scores.length} base scores for ${outputs} outputs`);
  return Float64Array.from({ length: outputs }, (_, k) => {
    const score = scores[k % scores.length];
    if (link === "logistic") return -log(Math.fround(Math.fround(1 / score) - 1));
    return link === "exp" ? log(score) : score;
  });
}

/** The trees that XGBoost predicts with, interleaved so that tree t belongs to output t % `outputs`. */
function readTrees({ attributes, gradient_booster }: Learner, model: Model, outputs: number): Tree[] {
  const { num_trees: total, num_parallel_tree: parallel } = model.gbtree_model_param;
  const weights = gradient_booster.weight_drop ?? model.weight_drop;
  if ([model.trees, model.tree_info, weights ?? model.trees].some(({ length }) => length !== total)) {
    throw createCorruptError(`it does not hold the ${total} trees that it lists`);
  }
  const byOutput = Array.from({ length: outputs }, (): Tree[] => []);
  model.trees.forEach((nodes, t) => {
    if (!byOutput[model.tree_info[t]]) throw createCorruptError(`tree ${t} adds to an output that it lacks`);
    byOutput[model.tree_info[t]].push(readTree(nodes, Math.fround(weights?.[t] ?? 1), `tree ${t}`));
  });
  if (byOutput.some(({ length }) => length !== total / outputs))
    throw createCorruptError("its outputs have unequal numbers of trees");
  // After early stopping the scikit-learn classes predict with the best round, and a plain Booster with all of them.
  const rounds = attributes.scikit_learn === undefined ? Infinity : (attributes.best_iteration ?? Infinity) + 1;
  const length = Math.min(total, rounds * Math.max(parallel, 1) * outputs);
  return Array.from({ length }, (_, t) => byOutput[t % outputs][Math.floor(t / outputs)]);
}

/** Numbers the splits and leaves in breadth-first order, which also omits pruned nodes. */
function readTree(nodes: Nodes, weight: number, name: string): Tree {
  if (nodes.tree_param.size_leaf_vector > 1) throw createUnsupportedError("vector leaves (multi_output_tree)");
  const { left_children: lefts, right_children: rights, split_conditions: conditions, default_left: defaults } = nodes;
  const { split_indices: features, loss_changes: gains, sum_hessian: covers, split_type: types } = nodes;
  const lists = [rights, conditions, defaults, features, gains, covers, types ?? lefts];
  if (lists.some(({ length }) => length !== lefts.length))
    throw createCorruptError(`${name} has lists of unequal length`);

  const splits: number[] = [];
  const leaves: number[] = [];
  const unvisited = new Set(lefts.keys());
  const visitNode = (node: number) => {
    if (!unvisited.delete(node)) throw createCorruptError(`${name} is not a tree at node ${node}`);
    return lefts[node] === -1 ? ~(leaves.push(node) - 1) : splits.push(node) - 1;
  };
  const sets = readCategories(nodes, name);
  const categories: Tree["categories"] = new Map();
  const children: { left: number; right: number }[] = [];
  visitNode(0);
  for (const [i, node] of splits.entries()) {
    const set = types?.[node] ? sets.get(node) : undefined;
    if (types?.[node] && !set) throw createCorruptError(`node ${node} of ${name} has no categories`);
    if (set) categories.set(i, set);
    // XGBoost sends its categories right, and ours go left.
    children.push({
      left: visitNode(set ? rights[node] : lefts[node]),
      right: visitNode(set ? lefts[node] : rights[node]),
    });
  }
  const getFlags = (node: number) =>
    (!defaults[node] === !types?.[node] ? 0 : MISSING_GOES_LEFT) | (types?.[node] ? SINGLE_PRECISION : 0);
  const gatherFloat32 = (indices: number[], values: Float64Array) =>
    Float64Array.from(indices, (node) => Math.fround(values[node]));
  return {
    feature: Int32Array.from(splits, (node) => Math.max(-1, Math.min(features[node], 2 ** 31 - 1))),
    threshold: Float64Array.from(splits, (node) => (types?.[node] ? 0 : getFloat32Threshold(conditions[node]))),
    flags: Uint8Array.from(splits, getFlags),
    categories,
    left: Int32Array.from(children, ({ left }) => left),
    right: Int32Array.from(children, ({ right }) => right),
    gain: gatherFloat32(splits, gains),
    leafValue: gatherFloat32(leaves, conditions).map((value) => weight * value),
    leafCover: gatherFloat32(leaves, covers),
  };
}

/** Each categorical node's categories. The lists must be contiguous. */
function readCategories(nodes: Nodes, name: string): Map<number, number[]> {
  let end = 0;
  return new Map(
    nodes.categories_nodes.map((node, i) => {
      const start = nodes.categories_segments[i];
      const size = nodes.categories_sizes[i];
      const list = nodes.categories.slice(start, start + size).sort((a, b) => a - b);
      if (start !== end || list.length !== size || list.at(-1)! >= CATEGORY_LIMIT) {
        throw createCorruptError(`the categories of node ${node} of ${name} are out of range`);
      }
      end += size;
      return [node, list];
    }),
  );
}
