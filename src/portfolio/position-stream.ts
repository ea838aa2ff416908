import * as v from "valibot";
import { AssetStateLayout, AssetStateOffsets, CalibrationLayout } from "#wasm/portfolio";
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { numberSchema, parseOptions } from "../core/options.js";
import { RevisableStream, type StepMode } from "../core/revisable-stream.js";
import { deserializeField, numberArraySchema, serializeNumbers } from "../core/serialization.js";
import { getAssetKey } from "../data/panel.js";
import { parseBarTime, validateStreamTime } from "../data/quality/index.js";
import type { NamedValues } from "../data/table.js";
import { expandCandles, type FeatureBar, type LiveBar, readValue } from "../features/live-bar.js";
import { createCovarianceEntries, hasAssetCount, serializeCovariance } from "./covariance.js";
import {
  advanceSizer,
  createPositionEntries,
  createSizerState,
  type PositionOptions,
  type SizerOptions,
  type SizerState,
} from "./sizer.js";

export type ValuesByAsset = NamedValues<number | null | undefined>;

/** One time step. In each record, an asset that is omitted, null or NaN has no value. */
export interface PositionBar extends Pick<LiveBar, "candles"> {
  /** The bar's open, in milliseconds. With ccxt `candles`, it and `close` may be omitted. */
  time?: number;
  close?: ValuesByAsset;
  /** Expected returns over the horizon, such as what a `ReturnsStream` returned for this bar. */
  forecasts?: ValuesByAsset;
  /** The weights that are really held, which replace the stream's own targets. An asset that is omitted is flat. */
  positions?: ValuesByAsset;
  /** The standard deviation of one bar's return, which replaces that of the asset's past returns. */
  volatility?: ValuesByAsset;
}

interface StreamState extends SizerState {
  options: SizerOptions;
  names: string[];
  time: number | null;
}

const FORMAT = { kind: "PositionStream" };

const getWeightIndex = (asset: number) => (asset * AssetStateLayout.size + AssetStateOffsets.weight) / 8;

/** `computePositions` one bar at a time, with the same bits. `push` returns the new weight of each asset to trade. */
export class PositionStream extends RevisableStream<StreamState, PositionBar, Record<string, number>> {
  constructor(options: PositionOptions) {
    const parsed = parseOptions(v.strictObject(createPositionEntries()), options, FORMAT.kind);
    super(FORMAT, { ...createSizerState(), options: parsed, names: [], time: null });
  }

  /** Opens what `toJSON` returned, parsed or as text. */
  static fromJSON(saved: unknown): PositionStream {
    return new PositionStream({ horizon: 1 }).restoreState(saved);
  }

  /** The target weight of every asset that has had a bar. */
  get weights(): Record<string, number> {
    return Object.fromEntries(
      this.state.names.map((name, asset) => [name, this.state.assetStates[getWeightIndex(asset)]]),
    );
  }

  protected applyInput(state: StreamState, input: PositionBar, mode: StepMode): [Record<string, number>, StreamState] {
    const bar = expandCandles(input as FeatureBar) as PositionBar;
    const time = parseBarTime(bar.time, NaN);
    validateStreamTime(undefined, mode === "revise", this.state.time, time);
    const closes = readValues(bar, "close", "a positive number", (price) => price > 0 && price < Infinity);
    const forecasts = readValues(bar, "forecasts", "a finite number", Number.isFinite);
    const volatilities = readValues(bar, "volatility", "a positive number", (value) => value > 0 && value < Infinity);
    const positions = readValues(bar, "positions", "a finite number", Number.isFinite);
    const indices = new Map(state.names.map((name, index) => [getAssetKey(name), index]));
    const names = [...state.names];
    for (const [key, { name }] of [...closes].sort(([, a], [, b]) => (a.name < b.name ? -1 : 1))) {
      names[indices.getOrInsert(key, names.length)] = name;
    }
    for (const [key, { name, value }] of [...forecasts, ...positions]) {
      if (indices.has(key) || value === 0) continue;
      throw new QuantwasmError(
        "UNKNOWN_ASSET",
        `${formatValue(name)} has a forecast or a position, but no close so far.`,
        { asset: name, time },
      );
    }
    const assetStates = new Float64Array((names.length * AssetStateLayout.size) / 8);
    assetStates.set(state.assetStates);
    if (bar.positions)
      indices.forEach((asset, key) => (assetStates[getWeightIndex(asset)] = positions.get(key)?.value ?? 0));

    const toColumn = (values: typeof closes) =>
      Float64Array.from(closes.keys(), (key) => values.get(key)?.value ?? NaN);
    const bars = {
      times: Float64Array.of(time),
      rowOffsets: Int32Array.of(0, closes.size),
      assetIndices: Int32Array.from(closes.keys(), (key) => indices.get(key)!),
      closes: toColumn(closes),
      forecasts: toColumn(forecasts),
      volatilities: toColumn(volatilities),
    };
    const entries: [string, number][] = [];
    const next = advanceSizer({ ...state, assetStates }, state.options, bars, names.length, (orders) => {
      for (let k = 0; k < orders.length; k += 3) entries.push([names[orders[k + 1]], orders[k + 2]]);
    });
    return [Object.fromEntries(entries), { ...next, options: state.options, names, time }];
  }

  protected serializeState(state: StreamState): object {
    const { assetStates, calibration } = state;
    return {
      ...state,
      ...serializeCovariance(state),
      assetStates: serializeNumbers(assetStates),
      calibration: serializeNumbers(calibration),
    };
  }

  protected deserializeState(saved: unknown): StreamState {
    const schema = v.strictObject({
      ...createCovarianceEntries(),
      assetStates: numberArraySchema(),
      calibration: numberArraySchema(),
      options: v.strictObject(createPositionEntries()),
      names: v.array(v.string()),
      time: v.nullable(numberSchema()),
    });
    const isValid = (state: v.InferOutput<typeof schema>) =>
      hasAssetCount(state, new Set(state.names.map(getAssetKey)).size) &&
      state.assetStates.byteLength === state.names.length * AssetStateLayout.size &&
      hasAssetCount(state, state.names.length) &&
      state.calibration.byteLength === CalibrationLayout.size &&
      [state.assetStates, state.calibration, state.moments, state.comoments].every((values) =>
        values.every(Number.isFinite),
      );
    return deserializeField(
      saved,
      FORMAT.kind,
      "state",
      v.pipe(schema, v.check(isValid, "finite values for each asset")),
    );
  }
}

/** Returns the values of one of a bar's records, by asset key. */
function readValues(
  bar: PositionBar,
  field: Exclude<keyof PositionBar, "time" | "candles">,
  requirement: string,
  isValid: (value: number) => boolean,
) {
  const record = bar[field] ?? (field === "close" ? undefined : {});
  if (typeof record !== "object") {
    throw new QuantwasmError(
      "INVALID_ARGUMENT",
      `A bar's ${field} must be a record by asset, not ${formatValue(record)}.`,
      { argument: field },
    );
  }
  const values = new Map<string, { name: string; value: number }>();
  for (const name of Object.keys(record)) {
    const value = readValue(record as FeatureBar[string], field, name);
    if (Number.isNaN(value) && field !== "positions") continue;
    const details = { asset: name, time: bar.time };
    if (!isValid(value)) {
      const message = `The ${field} of ${formatValue(name)} must be ${requirement}, not ${formatValue(value)}.`;
      throw new QuantwasmError(field === "close" ? "INVALID_PRICE" : "INVALID_VALUE", message, details);
    }
    const other = values.getOrInsert(getAssetKey(name), { name, value }).name;
    if (other !== name)
      throw new QuantwasmError(
        "DUPLICATE_ASSET",
        `${formatValue(other)} and ${formatValue(name)} are the same asset.`,
        details,
      );
  }
  return values;
}
