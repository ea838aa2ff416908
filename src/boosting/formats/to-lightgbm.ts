// Writes the text that LightGBM's Booster(model_str=...) and Booster(model_file=...) read.
import { formatValue } from "../../core/format.js";
import { QuantwasmError } from "../../core/errors.js";
import { formatMebibytes } from "../../wasm/workspace.js";
import { toLightGBMName } from "../feature-names.js";
import {
  type Forest,
  MISSING_GOES_LEFT,
  SINGLE_PRECISION,
  sumSubtrees,
  type Tree,
  ZERO_IS_MISSING,
} from "../forest.js";
import { ZERO_BAND } from "../split-condition.js";
import { CATEGORICAL, DEFAULT_LEFT, getDefaultName, MISSING_NAN, MISSING_ZERO } from "./lightgbm.js";
import { insertMissingSplits } from "./missing-categories.js";

const MAX_ADDED_SPLITS = 2_000_000;
/** Limits the total size of the bitsets, which have a bit for every category up to each split's largest. */
const MAX_CATEGORY_WORDS = 2 ** 24;

type Fields = Record<string, string | number | ArrayLike<string | number> | undefined>;

const createExportError = (subject: string) =>
  new QuantwasmError("UNSUPPORTED_FORMAT", `A LightGBM model cannot represent ${subject}.`);

export function toLightGBM(forest: Forest): string {
  const { features, base } = forest;
  const trees = toExportableTrees(forest.trees);
  const header = formatFields({
    version: "v4",
    num_class: base.length,
    num_tree_per_iteration: base.length,
    label_index: 0,
    max_feature_idx: features - 1,
    objective: formatObjective(forest),
    feature_names: getExportNames(forest),
    feature_infos: Array.from({ length: features }, () => "[-inf:inf]"),
  });
  // LightGBM has no base score, so it is added to the leaves of the first round.
  const blocks = trees.length
    ? trees.map((tree, t) => formatFields(getTreeFields(tree, base[t] ?? 0)))
    : Array.from(base, (score) => formatFields({ num_leaves: 1, num_cat: 0, leaf_value: score }));
  const body = blocks.map((block, t) => `Tree=${t}\n${block}\n\n`);
  // LightGBM's Python package converts the `category` columns of a DataFrame to codes by these lists, in column order.
  const categoryLists = [...(forest.textCategories ?? [])]
    .sort(([a], [b]) => a - b)
    .map(([, codes]) => [...codes.keys()]);
  const trailer = categoryLists.length ? `\npandas_categorical:${JSON.stringify(categoryLists)}\n` : "";
  return `tree\n${header}tree_sizes=${body.map(({ length }) => length).join(" ")}\n\n${body.join("")}end of trees\n${trailer}`;
}

function formatObjective({ link, base, steepness = 1 }: Forest): string | undefined {
  const classes = `num_class:${base.length}`;
  if (link === "softmax") return `multiclass ${classes}`;
  if (link === "logistic") return `${base.length > 1 ? `multiclassova ${classes}` : "binary"} sigmoid:${steepness}`;
  if (base.length > 1) {
    if (link === "identity") return undefined;
    throw createExportError(link === "sorted" ? "several quantiles at once" : `the ${link} link on several outputs`);
  }
  if (link === "step" || link === "argmax") throw createExportError(`the ${link} link`);
  const objectives = { exp: "poisson", softplus: "cross_entropy_lambda", square: "regression sqrt" };
  return link === "identity" || link === "sorted" ? "regression" : objectives[link];
}

/** Spaces become underscores, as when LightGBM trains. A name cannot be empty or hold a line break or NUL. */
function getExportNames({ features, names }: Forest): string[] {
  const written = names?.map(toLightGBMName);
  const seen = new Set<string>();
  const invalidIndex =
    written?.findIndex((name) => !/^[^\n\r\0]+$/.test(name) || seen.size === seen.add(name).size) ?? -1;
  if (invalidIndex >= 0) throw createExportError(`the feature name ${formatValue(names![invalidIndex])}`);
  return written ?? Array.from({ length: features }, (_, j) => getDefaultName(j));
}

function toExportableTrees(trees: Tree[]): Tree[] {
  let words = 0;
  let remainingSplits = MAX_ADDED_SPLITS;
  const exported = trees.map((tree) => {
    const { threshold, flags, categories } = tree;
    if ([...categories.keys()].some((split) => flags[split] & SINGLE_PRECISION))
      throw createExportError("XGBoost's categorical splits");
    const tinyThreshold = threshold.find(
      (value, i) => value !== 0 && Math.abs(value) < ZERO_BAND && !categories.has(i),
    );
    if (tinyThreshold)
      throw createExportError(`the threshold ${tinyThreshold}, because it reads values of that magnitude as zero`);
    const rewritten = insertMissingSplits(tree, flags.length + remainingSplits);
    if (!rewritten) throw createExportError("this many splits that send missing values with their categories");
    remainingSplits -= rewritten.flags.length - flags.length;
    for (const list of rewritten.categories.values()) words += getWordCount(list);
    return rewritten;
  });
  if (words > MAX_CATEGORY_WORDS) throw createExportError(`category bitsets of ${formatMebibytes(4 * words)}`);
  return exported;
}

const getWordCount = (categories: number[]) => ((categories.at(-1) ?? 0) >> 5) + 1;

function getTreeFields(tree: Tree, base: number): Fields {
  const threshold = tree.threshold.slice();
  const bounds = [0];
  for (const [split, list] of tree.categories) {
    threshold[split] = bounds.length - 1;
    bounds.push(bounds.at(-1)! + getWordCount(list));
  }
  const words = new Uint32Array(bounds.at(-1)!);
  for (const [split, list] of tree.categories) {
    for (const category of list) words[bounds[threshold[split]] + (category >> 5)] |= 1 << category;
  }
  // LightGBM's covers are integers, and its contributions divide by them.
  const counts = tree.leafCover.map((cover) => Math.max(1, Math.round(cover)));
  return {
    num_leaves: tree.leafValue.length,
    num_cat: tree.categories.size,
    split_feature: tree.feature,
    split_gain: tree.gain,
    threshold,
    decision_type: tree.flags.map((flags, i) => toDecisionType(flags, tree.categories.has(i))),
    left_child: tree.left,
    right_child: tree.right,
    leaf_value: tree.leafValue.map((value) => base + value),
    leaf_weight: tree.leafCover,
    leaf_count: counts,
    internal_count: sumSubtrees(tree, counts),
    ...(tree.categories.size > 0 && { cat_boundaries: bounds, cat_threshold: words }),
    shrinkage: 1,
  };
}

function toDecisionType(flags: number, isCategorical: boolean): number {
  if (isCategorical) return CATEGORICAL | MISSING_NAN;
  return (flags & ZERO_IS_MISSING ? MISSING_ZERO : MISSING_NAN) | (flags & MISSING_GOES_LEFT ? DEFAULT_LEFT : 0);
}

function formatFields(fields: Fields): string {
  const formatToken = (value: string | number) =>
    typeof value === "number" ? String(value).replace("Infinity", "inf") : value;
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(
      ([key, value]) => `${key}=${Array.from(typeof value === "object" ? value : [value!], formatToken).join(" ")}\n`,
    )
    .join("");
}
