// A model's feature expressions. Names that start with $ are the model's own, so that none hides a field of the bars.
import { QuantwasmError } from "../../core/errors.js";
import { formatTruncatedList } from "../../core/format.js";
import { sum } from "../../core/math.js";
import { getAssetKey } from "../../data/panel.js";
import { compileFeatures, type FeatureProgram } from "../../features/compiler.js";
import type { ReturnsSettings } from "./settings.js";

/** Names with their expression text. It is a list because a JSON store may reorder the keys of a record. */
export type NamedExpressions = readonly (readonly [name: string, text: string])[];

export interface ModelExpressions {
  /** Subexpressions, each of which may use earlier ones, `$weight` (the asset's in the market) and `$assetId`. */
  definitions: NamedExpressions;
  /** The estimators' inputs, in order. */
  features: NamedExpressions;
  /** The factor from the ensemble's output to a return. It is NaN for a bar that gets no forecast. */
  scale: string;
  /** The index of the ensemble that forecasts a bar. */
  family: string;
}

/** What a preset's expressions depend on. */
export type ExpressionSettings = Omit<ReturnsSettings, "expressions" | "warmup">;

/** With fewer assets in the market, nothing is standardized or correlated across assets. */
export const MIN_CROSS_SECTION = 5;
/** Equal to the log return up to third order, and bounded, so that one extreme bar cannot dominate a window. */
export const RETURN = "2 * diff(close) / (close + lag(close))";

export const countMarketAssets = ({ market }: Pick<ReturnsSettings, "market">) =>
  market.filter((weight) => weight > 0).length;

/** Compiles `outputs` with the definitions and the asset fields of a model. An unknown asset has a `$weight` of 0 and the mean `$assetId`. */
export function compileExpressions(
  { assets, market, interval }: ExpressionSettings,
  definitions: NamedExpressions,
  outputs: NamedExpressions,
): FeatureProgram {
  const indices = new Map(assets.map((name, index) => [getAssetKey(name), index]));
  const findIndex = (asset: string) => indices.get(getAssetKey(asset)) ?? NaN;
  // Names are sorted as text, which would put the competition's Asset_ID 10 before 2.
  const isNumbered = assets.every((name) => /^\d{1,7}$/.test(name));
  const ids = assets.map((name, index) => (isNumbered ? Number(name) : index));
  const meanId = sum(ids) / ids.length;
  const assetFields = {
    $weight: (asset: string) => market[findIndex(asset)] ?? 0,
    $assetId: (asset: string) => ids[findIndex(asset)] ?? meanId,
  };
  return compileFeatures(Object.fromEntries(outputs), {
    interval,
    definitions: Object.fromEntries(definitions),
    assetFields,
  });
}

/** The program's outputs are the features, the scale and the family. */
export function compileModel(settings: ExpressionSettings, { definitions, features, scale, family }: ModelExpressions) {
  return compileExpressions(settings, definitions, [...features, ["$scale", scale], ["$family", family]]);
}

/** Throws `MISSING_COLUMN` unless `names` has every field that a trained model's `program` reads. */
export function checkModelFields({ fields }: FeatureProgram, names: readonly string[]): void {
  const missingFields = [...fields.keys()].filter((field) => !names.includes(field));
  if (!missingFields.length) return;
  const message = `The model's features read ${formatTruncatedList(missingFields)}, which the bars do not have. Supply them, or train with only the \`fields\` that you can supply.`;
  throw new QuantwasmError("MISSING_COLUMN", message, { column: missingFields[0], expected: [...fields.keys()] });
}

/** The expression `text`, or NaN until the asset has had `barCount` bars. */
export const requireBars = (text: string, barCount: number) =>
  `count(close, ${barCount}) < ${barCount} ? NaN : ${text}`;

/** Returns the function that maps windows geometrically so that `fullWindow` becomes `window`, which keeps short ones distinct. */
export function createWindowScaler(fullWindow: number, window: number, minWindow: number): (length: number) => number {
  // Only integers leave this function, and a saved model holds them.
  const power = Math.log(window) / Math.log(fullWindow);
  return (length) => Math.max(minWindow, Math.round(length ** power));
}
