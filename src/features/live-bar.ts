// Reads the bars of one time as a live stream receives them.
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import type { Candles } from "../data/bars.js";
import type { NamedValues } from "../data/table.js";

export type FieldValue = number | string | null | undefined;

/**
 * The bars of one time. Each field is a record by asset, or one number for all assets. An asset has a bar if it has a
 * `close` or a candle.
 */
export type LiveBar = NamedValues<NamedValues<FieldValue | Candles[number]> | FieldValue> & {
  /** The bars' open, in milliseconds since 1970 UTC. Default: that of the candles. */
  time?: number;
  /** ccxt's `[time, open, high, low, close, volume]` by asset, in place of those fields. */
  candles?: NamedValues<Candles[number]>;
};

/** A `LiveBar` whose fields can be read by name. */
export interface FeatureBar {
  time?: number;
  candles?: Readonly<Record<string, Candles[number]>>;
  [field: string]: Readonly<Record<string, FieldValue | Candles[number]>> | FieldValue;
}

export const CANDLE_FIELDS = ["time", "open", "high", "low", "close", "volume"];

/** Returns `bar` with its `candles`, if any, converted to a time and fields. */
export function expandCandles(bar: FeatureBar): FeatureBar {
  if (typeof bar !== "object" || bar === null) {
    throw new QuantwasmError("INVALID_ARGUMENT", `A bar must be an object, not ${formatValue(bar)}.`, {
      argument: "bar",
    });
  }
  if (bar.candles === undefined) return bar;
  const candles = Object.entries(bar.candles ?? {});
  const time = bar.time ?? Number(candles[0]?.[1]?.[0]);
  for (const [asset, candle] of candles) {
    if (Array.isArray(candle) && candle.length >= 5 && Number(candle[0]) === time) continue;
    const message = `The candle of ${formatValue(asset)} must be [time, open, high, low, close, volume], with the same time as the others.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "candles", asset });
  }
  const hasVolume = !candles.length || candles.some(([, candle]) => candle.length > 5);
  const fields = CANDLE_FIELDS.slice(0, hasVolume ? 6 : 5).map((field, k) => [
    field,
    Object.fromEntries(candles.map(([asset, candle]) => [asset, candle[k]])),
  ]);
  return { ...bar, ...Object.fromEntries(fields), time };
}

/** Returns the names that have a close. */
export function listAssetNames({ close }: FeatureBar, time: number): string[] {
  if (typeof close !== "object" || close === null || Array.isArray(close)) {
    const message = `A bar's close must be a record of prices by asset, such as { BTC: 97000.5 }, not ${formatValue(close)}.`;
    throw new QuantwasmError(close === undefined ? "MISSING_COLUMN" : "INVALID_ARGUMENT", message, { column: "close" });
  }
  return Object.keys(close).filter((asset) => {
    const price = readValue(close, "close", asset);
    if (!(price <= 0 || price === Infinity)) return !Number.isNaN(price);
    throw new QuantwasmError(
      "INVALID_PRICE",
      `The close of ${formatValue(asset)} must be a positive number, not ${price}.`,
      { asset, time },
    );
  });
}

/** Returns the value of `asset` in a field's `source`. Exchanges send numbers as text, so decimal text is parsed. */
export function readValue(source: FeatureBar[string], field: string, asset: string): number {
  const isRecord = typeof source === "object" && source !== null;
  const value = isRecord ? source[asset] : source;
  if (typeof value === "number") return value;
  if (value === null || value === undefined || (isRecord && !Object.hasOwn(source, asset))) return NaN;
  if (typeof value === "string" && /^[\d.e+-]+$/i.test(value) && !Number.isNaN(Number(value))) return Number(value);
  const message = `The ${field} of ${formatValue(asset)} must be a number or null, not ${formatValue(value)}.`;
  throw new QuantwasmError("INVALID_VALUE", message, { asset, column: field });
}
