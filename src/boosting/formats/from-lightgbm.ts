// Reads the text that LightGBM's save_model and model_to_string write.
import * as v from "valibot";
import { formatValue } from "../../core/format.js";
import { parseJson } from "../../core/serialization.js";
import { QuantwasmError } from "../../core/errors.js";
import { MAX_OUTPUTS } from "../validate.js";
import { type Forest, type Link, MISSING_GOES_LEFT, type Tree, ZERO_IS_MISSING } from "../forest.js";
import { getNextDown, ZERO_BAND } from "../split-condition.js";
import * as importer from "./import.js";
import { CATEGORICAL, DEFAULT_LEFT, getDefaultName, MISSING_NAN, MISSING_ZERO, OBJECTIVES } from "./lightgbm.js";

const LIBRARY = "LightGBM";
const VERSIONS = ["v2", "v3", "v4"];
const createCorruptError = (reason: string) => importer.createCorruptModelError(LIBRARY, reason);
const createUnsupportedError = (feature: string) => importer.createUnsupportedError(LIBRARY, feature);

/** The `key=value` lines of the header or of one tree. */
class KeyValueSection {
  readonly fields = new Map<string, string>();

  constructor(readonly name: string) {}

  addLine(line: string): void {
    const [key] = line.split("=", 1);
    if (this.fields.has(key)) throw createCorruptError(`${this.name} has ${formatValue(key)} twice`);
    this.fields.set(key, line.slice(key.length + 1));
  }

  getTokens(key: string): string[] {
    return this.fields.get(key)?.split(" ").filter(Boolean) ?? [];
  }

  /** Reads exactly `count` numbers. If the field is absent and `fallback` is given, returns `count` copies of it. */
  readNumbers(key: string, count: number, fallback?: number): Float64Array {
    const words = this.getTokens(key);
    if (!words.length && fallback !== undefined) return new Float64Array(count).fill(fallback);
    if (words.length !== count)
      throw createCorruptError(`${this.name} has ${words.length} values for ${key}, not ${count}`);
    return Float64Array.from(words, (word) => {
      const value = /^[+-]?inf$/i.test(word) ? Number(word.replace(/inf/i, "Infinity")) : Number.parseFloat(word);
      if (Math.abs(value) === Infinity || value === Number(word) || /^-?nan$/i.test(word)) return value;
      throw createCorruptError(`${this.name} has ${formatValue(word)} in ${key}`);
    });
  }

  readIntegers(key: string, count: number, min: number, max = 2 ** 31 - 1, fallback?: number): Int32Array {
    const values = this.readNumbers(key, count, fallback);
    const invalid = values.find((value) => !Number.isInteger(value) || value < min || value > max);
    if (invalid !== undefined)
      throw createCorruptError(`${this.name} has ${invalid} in ${key}, which takes ${min} to ${max}`);
    return new Int32Array(values);
  }
}

export function parseLightGBM(text: string, options?: importer.ImportOptions): Forest {
  const { categoryCodes } = importer.parseImportOptions(options, LIBRARY);
  const { header, sections, trailer } = splitSections(text);
  const version = header.fields.get("version");
  if (version !== undefined && !VERSIONS.includes(version))
    throw createUnsupportedError(`format ${formatValue(version)}`);
  const listedCount = header.getTokens("tree_sizes").length;
  if (listedCount && listedCount !== sections.length)
    throw createCorruptError(`it lists ${listedCount} trees and holds ${sections.length}`);
  if (!categoryCodes) for (const list of readPandasCategories(trailer)) importer.validateCategoryCodes(list, LIBRARY);

  const [classes] = header.readIntegers("num_class", 1, 1, MAX_OUTPUTS);
  const [outputs] = header.readIntegers("num_tree_per_iteration", 1, classes, classes, classes);
  const features = header.readIntegers("max_feature_idx", 1, 0)[0] + 1;
  const names = header.getTokens("feature_names");
  if (names.length !== features) throw createCorruptError(`it has ${names.length} names for ${features} features`);
  // A random forest averages its rounds.
  const divisor = header.fields.has("average_output") ? sections.length / outputs : 1;
  const forest: Forest = {
    features,
    ...(names.some((name, j) => name !== getDefaultName(j)) && { names }),
    base: new Float64Array(outputs),
    ...readObjective(header.getTokens("objective")),
    trees: sections.map((section) => readTree(section, divisor)),
  };
  return importer.validateImportedForest(forest, LIBRARY);
}

function splitSections(text: string) {
  const lines = typeof text === "string" ? text.trim().split(/\r\n?|\n/) : [];
  if (lines[0] !== "tree") {
    const message = 'fromLightGBM takes the text that save_model writes, as a string whose first line is "tree".';
    throw new QuantwasmError("UNSUPPORTED_FORMAT", message, { library: LIBRARY });
  }
  const end = lines.indexOf("end of trees");
  if (end < 0) throw createCorruptError('it is truncated, with no "end of trees" line');
  const header = new KeyValueSection("the header");
  const sections: KeyValueSection[] = [];
  for (const line of lines.slice(1, end)) {
    if (line.startsWith("Tree=")) sections.push(new KeyValueSection(`tree ${sections.length}`));
    else if (line) (sections.at(-1) ?? header).addLine(line);
  }
  return { header, sections, trailer: lines.slice(end) };
}

function readPandasCategories(trailer: string[]): unknown[][] {
  const prefix = "pandas_categorical:";
  const json = trailer.findLast((line) => line.startsWith(prefix))?.slice(prefix.length) ?? "null";
  const lists = parseJson(json, "The LightGBM model's pandas_categorical") ?? [];
  if (v.is(v.array(v.array(v.union([v.string(), v.number(), v.boolean()]))), lists)) return lists;
  throw createCorruptError("pandas_categorical is not a list of lists of categories");
}

/** A model that was trained with a custom objective has no objective line, and predicts raw scores. */
function readObjective([name = "custom", ...settings]: string[]): { link: Link; steepness?: number } {
  if (!Object.hasOwn(OBJECTIVES, name)) throw createUnsupportedError(`the objective ${formatValue(name)}`);
  const link = OBJECTIVES[name];
  if (link === "identity" && settings.includes("sqrt")) return { link: "square" };
  if (name !== "binary" && name !== "multiclassova") return { link };
  const steepness = Number(settings.find((setting) => setting.startsWith("sigmoid:"))?.slice("sigmoid:".length));
  if (!(steepness > 0 && steepness < Infinity)) throw createCorruptError("its objective has no positive sigmoid");
  return steepness === 1 ? { link } : { link, steepness };
}

function readTree(section: KeyValueSection, divisor: number): Tree {
  if (section.readIntegers("is_linear", 1, 0, 1, 0)[0]) throw createUnsupportedError("linear trees (linear_tree)");
  const [leaves] = section.readIntegers("num_leaves", 1, 1);
  const splits = leaves - 1;
  // Read first because it is required, so the text's length bounds `leaves` and the size of every other list.
  const leafValue = section.readNumbers("leaf_value", leaves).map((value) => value / divisor);
  const decisions = section.readIntegers("decision_type", splits, 0, MISSING_NAN | DEFAULT_LEFT | CATEGORICAL, 0);
  const thresholds = section.readNumbers("threshold", splits);
  const categories = readCategories(section, decisions, thresholds);
  return {
    feature: section.readIntegers("split_feature", splits, 0),
    threshold: thresholds.map((threshold, i) => (categories.has(i) ? 0 : snapToZeroBand(threshold))),
    flags: Uint8Array.from(decisions, (decision, i) => toSplitFlags(decision, snapToZeroBand(thresholds[i]))),
    categories,
    left: section.readIntegers("left_child", splits, -leaves),
    right: section.readIntegers("right_child", splits, -leaves),
    gain: section.readNumbers("split_gain", splits, 0),
    leafValue,
    leafCover: section.readNumbers("leaf_count", leaves, 0),
  };
}

/** LightGBM reads every value in the zero band as 0, so a threshold inside the band acts as one of its ends. */
function snapToZeroBand(threshold: number): number {
  if (!(Math.abs(threshold) <= ZERO_BAND)) return threshold;
  return threshold < 0 ? getNextDown(-ZERO_BAND) : ZERO_BAND;
}

function toSplitFlags(decision: number, threshold: number): number {
  // NaN is in no category, whatever the missing type.
  if (decision & CATEGORICAL) return 0;
  // With no missing type, NaN is read as 0.
  const missingLeft = decision & (MISSING_ZERO | MISSING_NAN) ? decision & DEFAULT_LEFT : threshold >= 0;
  return (missingLeft ? MISSING_GOES_LEFT : 0) | (decision & MISSING_ZERO ? ZERO_IS_MISSING : 0);
}

/** Reads each categorical split's bitset, whose index is stored as the split's threshold. */
function readCategories(section: KeyValueSection, decisions: Int32Array, thresholds: Float64Array): Tree["categories"] {
  const categories: Tree["categories"] = new Map();
  if (!decisions.some((decision) => decision & CATEGORICAL)) return categories;
  const [count] = section.readIntegers("num_cat", 1, 1);
  const bounds = section.readIntegers("cat_boundaries", count + 1, 0);
  if (bounds.some((bound, i) => bound < bounds[i - 1]))
    throw createCorruptError(`${section.name} has cat_boundaries in descending order`);
  const words = section.readIntegers("cat_threshold", bounds[count], 0, 2 ** 32 - 1);
  const unused = new Set(bounds.subarray(1).keys());
  decisions.forEach((decision, split) => {
    if (!(decision & CATEGORICAL)) return;
    const set = thresholds[split];
    if (!unused.delete(set)) throw createCorruptError(`split ${split} of ${section.name} has no categories of its own`);
    const list: number[] = [];
    words.subarray(bounds[set], bounds[set + 1]).forEach((word, w) => {
      for (let bit = 0; word; bit++, word >>>= 1) if (word & 1) list.push(32 * w + bit);
    });
    categories.set(split, list);
  });
  return categories;
}
