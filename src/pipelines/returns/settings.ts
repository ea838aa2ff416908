// Everything that a model holds besides its estimators, and how training chooses it.
import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { checkLimit, INPUT_LIMITS } from "../../core/limits.js";
import { clamp } from "../../core/math.js";
import { formatSuggestion, integerSchema, nonNegativeSchema, positiveSchema } from "../../core/options.js";
import type { IndexRange } from "../../core/range.js";
import { getAssetKey, type Panel } from "../../data/panel.js";
import { type Calendar, calendarSchema, type CleanedBars } from "../../data/quality/index.js";
import type { PresetName } from "../../training/options.js";
import { compileModel, countMarketAssets, type ModelExpressions, requireBars } from "./expressions.js";
import { MAX_DELAY, MAX_HORIZON, MAX_WINDOW, MIN_WINDOW, type ResolvedReturnsOptions, toBarCount } from "./options.js";
import type { ReturnsPreset } from "./presets/preset.js";

export interface ReturnsSettings {
  preset: PresetName;
  target: "net" | "raw";
  /** In bars, as are `delay`, `window`, `betaWindow` and `warmup`. */
  horizon: number;
  delay: number;
  window: number;
  betaWindow: number;
  warmup: number;
  logReturns: boolean;
  assets: readonly string[];
  /** Each asset's weight in the market. An extra asset has 0. */
  market: readonly number[];
  /** The bar length in milliseconds. */
  interval: number;
  /** The market's recurring closures, which a stream accepts as gaps. */
  calendar: Calendar;
  /** The stale and shifted assets of the training bars. They are not in `assets`, and get no forecasts. */
  excludedAssets: readonly string[];
  /** The open time of the last training bar, in milliseconds. Null for a model of format version 1. */
  trainingEnd: number | null;
  expressions: ModelExpressions;
}

/** A stream keeps several windows for each asset. */
const MAX_WINDOW_VALUES = 20_000_000;
/** If two assets trade at less than this fraction of the times, the history starts and ends with the times when they do. */
const MIN_MARKET_FRACTION = 0.85;

export function settingsSchema() {
  const expressions = v.array(v.strictTuple([v.string(), v.string()]));
  const schema = v.strictObject({
    preset: v.picklist(["default", "published"]),
    target: v.picklist(["net", "raw"]),
    horizon: integerSchema(1, MAX_HORIZON),
    delay: integerSchema(0, MAX_DELAY),
    window: integerSchema(MIN_WINDOW, MAX_WINDOW),
    betaWindow: integerSchema(2, MAX_WINDOW),
    warmup: integerSchema(1),
    logReturns: v.boolean(),
    assets: v.pipe(v.array(v.string()), v.maxLength(INPUT_LIMITS.assets)),
    market: v.array(nonNegativeSchema),
    interval: positiveSchema,
    calendar: calendarSchema(),
    excludedAssets: v.array(v.string()),
    trainingEnd: v.nullable(v.number()),
    expressions: v.strictObject({
      definitions: expressions,
      features: expressions,
      scale: v.string(),
      family: v.string(),
    }),
  });
  const isConsistent = ({ assets, market, warmup, expressions: { features } }: v.InferOutput<typeof schema>) =>
    market.length === assets.length &&
    market.some(Boolean) &&
    assets.length * warmup <= MAX_WINDOW_VALUES &&
    new Set(assets.map(getAssetKey)).size === assets.length &&
    new Set([...features.map(([name]) => name), "$scale", "$family"]).size === features.length + 2;
  return v.pipe(schema, v.check(isConsistent, "distinct assets with a weight each, and distinct features"));
}

/** Returns the settings, each asset's training weight, and the time steps that are fitted on and divided into folds. */
export function chooseSettings(bars: CleanedBars, options: ResolvedReturnsOptions, preset: ReturnsPreset) {
  const { panel, calendar, excludedAssets } = bars;
  const { assets, interval } = panel;
  const { delay, logReturns } = options;
  const assetWeights = resolveAssetWeights(bars, options);
  const extraAssets = new Set(options.extraAssets.map((name) => findAsset(bars, name, "extraAssets")));
  const market = Array.from(assetWeights, (weight, asset) => (extraAssets.has(asset) ? 0 : weight));
  if (!market.some(Boolean)) {
    const message = "`extraAssets` lists every usable asset, which leaves none to score.";
    throw new QuantwasmError("INVALID_OPTION", message, { option: "extraAssets" });
  }
  const target = countMarketAssets({ market }) === 1 ? "raw" : options.target;
  const horizon = toBarCount(options.horizon, interval, "horizon");
  const history =
    target === "net" && preset.needsMarket ? findMarketRange(panel, market) : { start: 0, end: panel.times.length };
  const window =
    options.window ?? clamp(preset.chooseWindow(horizon, history.end - history.start), MIN_WINDOW, MAX_WINDOW);
  const betaWindow = options.betaWindow ?? preset.betaWindow ?? window;
  const base = {
    preset: options.preset,
    target,
    horizon,
    delay,
    window,
    betaWindow,
    logReturns,
    assets,
    market,
    interval,
    calendar,
    excludedAssets,
    trainingEnd: panel.times.at(-1)!,
  };

  const unknownField = options.fields?.find((field) => !Object.hasOwn(panel.fields, field));
  if (unknownField !== undefined) {
    const message = `\`fields\` names "${unknownField}", which the bars do not have. ${formatSuggestion(unknownField, Object.keys(panel.fields))}`;
    throw new QuantwasmError("MISSING_COLUMN", message, { option: "fields", column: unknownField });
  }
  const fields = Object.keys(panel.fields).filter(
    (field) => field === "close" || (options.fields?.includes(field) ?? true),
  );
  const presetExpressions = preset.createExpressions(base, fields, Object.entries(options.features ?? {}));
  const defaultFeatures = options.defaultFeatures ? presetExpressions.features : [];
  // A user's feature replaces a default one of the same name. The record also fixes the order of names that are integers.
  const features = Object.entries(Object.fromEntries([...defaultFeatures, ...presetExpressions.userFeatures]));
  const { definitions, scale, family } = presetExpressions;
  const { warmups } = compileModel(base, { definitions, features, scale, family });
  const warmup = Math.max(presetExpressions.minWarmup ?? 1, ...warmups.slice(0, -1));
  checkLimit(assets.length * warmup, MAX_WINDOW_VALUES, "The model", "assets × warm-up bars");
  const expressions = { definitions, features, scale: preset.needsWarmup ? requireBars(scale, warmup) : scale, family };
  return { settings: { ...base, warmup, expressions } satisfies ReturnsSettings, assetWeights, history };
}

function resolveAssetWeights(bars: CleanedBars, { weights }: ResolvedReturnsOptions): Float64Array {
  const { assets } = bars.panel;
  if (!weights) return bars.panel.weights ?? new Float64Array(assets.length).fill(1);
  const assetWeights = new Float64Array(assets.length);
  for (const [name, weight] of Object.entries(weights)) {
    const index = findAsset(bars, name, "weights");
    if (index < assets.length) assetWeights[index] = weight;
  }
  const asset = assets[assetWeights.indexOf(0)];
  if (asset === undefined) return assetWeights;
  throw new QuantwasmError("INVALID_OPTION", `\`weights\` has no entry for ${asset}.`, { option: "weights", asset });
}

/** A net return needs two assets, so a long start or end with only one is left out. */
function findMarketRange({ times, rowOffsets, assetIndices }: Panel, market: readonly number[]): IndexRange {
  const hasMarket = (_: number, step: number) =>
    assetIndices.subarray(rowOffsets[step], rowOffsets[step + 1]).filter((asset) => market[asset] > 0).length > 1;
  const range = { start: Math.max(0, times.findIndex(hasMarket)), end: times.findLastIndex(hasMarket) + 1 };
  return range.end - range.start < MIN_MARKET_FRACTION * times.length ? range : { start: 0, end: times.length };
}

/** Returns the index of `name` in the panel's assets followed by the excluded ones. */
function findAsset({ panel, excludedAssets }: CleanedBars, name: string, option: string): number {
  const assets = [...panel.assets, ...excludedAssets];
  const index = assets.findIndex((asset) => getAssetKey(asset) === getAssetKey(name));
  if (index >= 0) return index;
  const message = `\`${option}\` names "${name}", which has no bars. ${formatSuggestion(name, assets)}`;
  throw new QuantwasmError("UNKNOWN_ASSET", message, { option, asset: name });
}
