// The public stream: validation of live bars, asset names, times and serialization.
import * as v from "valibot";
import { assignFields } from "#assets/assign-fields";
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../core/limits.js";
import { numberSchema, parseOptions, positiveSchema } from "../core/options.js";
import type { StepMode } from "../core/revisable-stream.js";
import { deserialize, serialize, type Serialized } from "../core/serialization.js";
import { type BarsInput, toPanel } from "../data/bars.js";
import { type ExternalSeries, ExternalStore } from "../data/external.js";
import { createIntervalSchema, formatInterval, getCloseTime, snapToGrid } from "../data/interval.js";
import { getAssetKey, toAssetName } from "../data/panel.js";
import { isSingleInterval, parseBarTime, validateStreamTime } from "../data/quality/calendar.js";
import { formatTime, isTimeInRange } from "../data/time.js";
import type { NamedValues } from "../data/table.js";
import { allocateColumns, checkFields, type FeatureColumn } from "./batch.js";
import type { Bars } from "./block-buffers.js";
import { checkTimeframes, compileFeatures, type FeatureProgram, type Features } from "./compiler.js";
import { createFeatureTable, dtypeSchema, externalSchema, type FeatureTable } from "./compute.js";
import type { Dtype } from "./engine.js";
import { expandCandles, type FeatureBar, type LiveBar, listAssetNames, readValue } from "./live-bar.js";
import { LiveFeatureEngine } from "./live-engine.js";

export interface FeatureStreamOptions<D extends Dtype = Dtype> {
  /** The bar length, in milliseconds or as "1h". Default: that of the bars given to `pushAll`, or else the shortest gap so far. */
  interval?: number | string;
  /** With "float32", results are rounded as `computeFeatures` rounds them. Default: "float64". */
  dtype?: D;
  /** Series that are not part of the bars, by field name. `addExternal` extends them. */
  external?: NamedValues<ExternalSeries>;
}

interface StepLayout {
  /** The asset names as given, and in the order of the rows of `bars`. */
  readonly inputNames: readonly string[];
  readonly names: readonly string[];
  readonly bars: Omit<Bars, "interval"> & { interval: number };
  readonly values: Float64Array;
}

const FORMAT = { kind: "FeatureStream" };
/** The fewest time steps from which the interval of a panel is trusted. */
const MIN_INTERVAL_STEPS = 10;

const savedStreamSchema = () =>
  v.strictObject({
    features: v.array(v.strictTuple([v.string(), v.string()])),
    dtype: dtypeSchema(),
    interval: v.optional(positiveSchema),
    minGap: v.optional(positiveSchema),
    time: v.optional(numberSchema("a time", isTimeInRange)),
    external: v.array(v.strictTuple([v.string(), v.unknown()])),
    state: v.unknown(),
  });

/**
 * Computes features bar by bar, with the bits that `computeFeatures` gives for the same bars. Assets may appear and
 * disappear at any time. A rejected bar leaves the stream unchanged.
 */
export class FeatureStream<Name extends string = string, D extends Dtype = "float64"> {
  private readonly features: Features;
  private readonly dtype: Dtype;
  private readonly engine: LiveFeatureEngine;
  private readonly external = new ExternalStore();
  /** The engine's name for each asset, which is its first spelling: by `getAssetKey`, and by each spelling seen. */
  private readonly assetsByKey = new Map<string, string>();
  private readonly assetsBySpelling = new Map<string, string>();
  private readonly emptyRow: Record<string, number | null>;
  private program: FeatureProgram;
  private interval: number | undefined;
  private minGap: number | undefined;
  private lastTime: number | undefined;
  private layout: StepLayout | undefined;

  /**
   * @param features Expression text by name, such as `{ rsi: "rsi(close, 14)" }`.
   * @throws {QuantwasmError} `INVALID_EXPRESSION` or `LIMIT_EXCEEDED`, with the `feature` and the `position` in its text.
   */
  constructor(features: Readonly<Record<Name, string>>, options?: FeatureStreamOptions<D>) {
    const schema = v.strictObject({
      interval: v.optional(createIntervalSchema()),
      dtype: dtypeSchema(),
      external: externalSchema(),
    });
    const { interval, dtype, external = {} } = parseOptions(schema, options, "FeatureStream");
    this.program = compileFeatures(features, { interval });
    this.features = { ...features };
    this.interval = interval;
    this.dtype = dtype;
    this.engine = new LiveFeatureEngine(this.program, dtype);
    this.emptyRow = Object.fromEntries(this.program.names.map((name) => [name, null]));
    this.addExternal(external);
  }

  /** The open of the last bar pushed, in milliseconds, if there is one. */
  get time(): number | undefined {
    return this.lastTime;
  }

  /** The fields that the features read. */
  get fields(): string[] {
    return [...this.program.fields.keys()];
  }

  /**
   * The number of an asset's bars after which earlier ones no longer affect any feature. It is Infinity if one depends
   * on the whole history, and NaN if it depends on an `interval` that is not yet known.
   */
  get warmup(): number {
    return this.program.warmup;
  }

  /**
   * Adds the closed bars of one time.
   * @returns The features of each asset that has a bar, under the names given.
   * @throws {QuantwasmError} `LATE_BAR`, `DUPLICATE_BAR`, `INTERVAL_MISMATCH`, `INVALID_TIME`, `INVALID_PRICE`,
   * `INVALID_VALUE`, `MISSING_COLUMN` or `DUPLICATE_ASSET`.
   */
  push(bar: LiveBar): Record<string, Record<Name, number>> {
    return this.computeStep(bar, "push");
  }

  /** Returns what `push` would for bars that are still open, without advancing. */
  preview(bar: LiveBar): Record<string, Record<Name, number>> {
    return this.computeStep(bar, "preview");
  }

  /**
   * Replaces all bars of the last time pushed, and returns their features.
   * @throws {QuantwasmError} `LATE_BAR` or `INVALID_STATE` if the time is not that of the last push.
   */
  revise(bar: LiveBar): Record<string, Record<Name, number>> {
    return this.computeStep(bar, "revise");
  }

  /**
   * Adds many bars, all later than the last one pushed.
   * @param bars Anything that `computeFeatures` takes.
   * @returns Their features, as `computeFeatures` returns them.
   */
  pushAll(bars: BarsInput): FeatureTable<Name, D> {
    const input = toPanel(bars, { fields: this.fields.filter((field) => !this.external.series.has(field)) });
    const isMeasured = input.times.length >= MIN_INTERVAL_STEPS;
    const interval = this.interval ?? (isMeasured ? input.interval : undefined);
    const times = interval ? input.times.map((time) => snapToGrid(time, interval)) : input.times;
    const gaps = times.map((time, step) => measureGap(time, times[step - 1] ?? this.lastTime, interval));
    if (
      isMeasured &&
      input.interval !== interval &&
      !gaps.subarray(1).some((gap) => isSingleInterval(gap, interval!))
    ) {
      throw createIntervalError(input.interval, interval!, times[0]);
    }
    const minGap = gaps.reduce((min, gap) => Math.min(min, gap), this.minGap ?? Infinity);
    const panel = this.external.join({ ...input, times, interval: interval ?? (minGap < Infinity ? minGap : NaN) });
    checkFields(this.program, Object.keys(panel.fields), panel.availableFields);
    checkTimeframes(this.program, interval);
    const assets = panel.assets.map((name) => this.findAsset(name));
    this.addAssets(assets);
    this.layout = undefined;
    const columns = allocateColumns(this.program, this.dtype as D, panel.assetIndices.length);
    this.engine.pushSteps({ ...panel, assets }, (block) => block.copyColumns(columns, block.start));
    if (interval !== this.interval) this.program = compileFeatures(this.features, { interval });
    this.interval = interval;
    this.advanceTime(times.at(-1)!, minGap);
    return createFeatureTable(this.program, panel, columns as FeatureColumn<D>[]);
  }

  /**
   * Adds observations to external series, or new series. If it throws, nothing is added.
   * @throws {QuantwasmError} `INVALID_VALUE`, or `AMBIGUOUS_VALUE` if an observation contradicts an earlier one.
   */
  addExternal(external: NamedValues<ExternalSeries>): void {
    this.external.add(external);
  }

  /** Frees the memory of an asset. If it returns, its windows start empty. */
  removeAsset(name: string): void {
    this.engine.removeAsset(this.findAsset(name));
    this.assetsByKey.delete(getAssetKey(name));
    this.assetsBySpelling.clear();
    this.layout = undefined;
  }

  /** Returns the features, options and state as plain JSON. */
  toJSON(): Serialized {
    const { dtype, interval, minGap, lastTime: time } = this;
    return serialize(FORMAT, {
      features: Object.entries(this.features),
      dtype,
      interval,
      minGap,
      time,
      external: this.external.toJSON(),
      state: this.engine.serializeState(),
    });
  }

  /**
   * Restores a stream, which continues with the same bits as the saved one.
   * @param saved The result of `toJSON`, parsed or as text.
   * @throws {QuantwasmError} `CORRUPT_DATA`, `UNSUPPORTED_FORMAT` or `UNSUPPORTED_VERSION`.
   */
  static fromJSON(saved: unknown): FeatureStream<string, Dtype> {
    const { features, dtype, interval, minGap, time, external, state } = deserialize(
      saved,
      FORMAT,
      savedStreamSchema(),
    );
    const options = { dtype, interval, external: Object.fromEntries(external) as Record<string, ExternalSeries> };
    const stream = new FeatureStream(Object.fromEntries(features), options);
    stream.engine.restoreState(state, FORMAT.kind);
    stream.addAssets(stream.engine.assets);
    stream.minGap = minGap;
    stream.lastTime = time;
    return stream;
  }

  /** Returns the engine's name for the asset that is spelled `name`. */
  private findAsset(name: string): string {
    const known = this.assetsBySpelling.get(name);
    if (known !== undefined) return known;
    const normalized = toAssetName(name);
    if (!normalized)
      throw new QuantwasmError("INVALID_VALUE", `${formatValue(name)} is not an asset name.`, { asset: name });
    const asset = this.assetsByKey.get(getAssetKey(normalized));
    if (asset !== undefined && this.assetsBySpelling.size < 2 * INPUT_LIMITS.assets)
      this.assetsBySpelling.set(name, asset);
    return asset ?? normalized;
  }

  /** Validates the assets of a step, and records the new ones unless `isPreview`. */
  private addAssets(assets: readonly string[], isPreview = false): void {
    const newAssets = new Map<string, string>();
    for (const [index, asset] of assets.entries()) {
      const key = this.assetsBySpelling.has(asset) ? undefined : getAssetKey(asset);
      const other = asset === assets[index - 1] ? asset : key && newAssets.get(key);
      if (other)
        throw new QuantwasmError("DUPLICATE_ASSET", `The bar has two spellings of the asset ${formatValue(other)}.`, {
          asset,
        });
      if (key && !this.assetsByKey.has(key)) newAssets.set(key, asset);
    }
    checkLimit(this.assetsByKey.size + newAssets.size, INPUT_LIMITS.assets, "The stream", "assets");
    for (const [key, asset] of isPreview ? [] : newAssets) {
      this.assetsByKey.set(key, asset);
      this.assetsBySpelling.set(asset, asset);
    }
  }

  private advanceTime(time: number, minGap: number): void {
    this.lastTime = time;
    if (minGap < Infinity) this.minGap = minGap;
    this.external.discardBefore(time);
  }

  private computeStep(input: LiveBar, mode: StepMode): Record<string, Record<Name, number>> {
    const { engine, program, lastTime } = this;
    const bar = expandCandles(input as FeatureBar);
    const time = parseBarTime(bar.time, this.interval ?? NaN);
    if (mode === "revise") validateStreamTime(undefined, true, lastTime ?? null, time);
    const gap = mode === "revise" ? Infinity : measureGap(time, lastTime, this.interval);
    const minGap = Math.min(this.minGap ?? Infinity, gap);
    const interval = this.interval ?? (minGap < Infinity ? minGap : NaN);

    const { names, bars } = this.getLayout(listAssetNames(bar, time));
    for (const field of program.fields.keys()) {
      const series = this.external.series.get(field);
      const source = Object.hasOwn(bar, field) ? bar[field] : undefined;
      if (!series && source === undefined)
        checkFields(program, [
          ...Object.keys(bar).filter((key) => bar[key] !== undefined),
          ...this.external.series.keys(),
        ]);
      const values = bars.fields[field];
      for (let row = 0; row < names.length; row++) {
        values[row] = series
          ? series.getValue(names[row], getCloseTime(time, interval || 0))
          : readValue(source, field, names[row]);
      }
    }
    this.addAssets(bars.assets, mode === "preview");
    bars.times[0] = time;
    bars.interval = interval;
    engine.runStep(bars, 0, mode);
    if (mode === "push") this.advanceTime(time, minGap);

    const { values } = this.layout!;
    engine.copyRows(values);
    const entries = names.map((name, row) => {
      const result = { ...this.emptyRow };
      assignFields(result, program.names, values, row * program.names.length);
      return [name, result];
    });
    return Object.fromEntries(entries);
  }

  /** Returns the arrays for a step with the assets `inputNames`. Consecutive steps usually share them. */
  private getLayout(inputNames: readonly string[]): StepLayout {
    const previous = this.layout?.inputNames;
    if (previous?.length === inputNames.length && previous.every((name, k) => name === inputNames[k]))
      return this.layout!;
    const rows = inputNames
      .map((name) => ({ name, asset: this.findAsset(name) }))
      .sort((a, b) => (a.asset < b.asset ? -1 : 1));
    const bars = {
      assets: rows.map(({ asset }) => asset),
      times: new Float64Array(1),
      interval: NaN,
      rowOffsets: Int32Array.of(0, rows.length),
      assetIndices: Uint16Array.from(rows.keys()),
      fields: Object.fromEntries(this.fields.map((field) => [field, new Float64Array(rows.length)])),
    };
    const values = new Float64Array(rows.length * this.program.names.length);
    return (this.layout = { inputNames, names: rows.map(({ name }) => name), bars, values });
  }
}

/** Validates that a bar at `time` can follow one at `previous`, and returns the gap, or Infinity for a first bar. */
function measureGap(time: number, previous: number | undefined, interval: number | undefined): number {
  validateStreamTime(undefined, false, previous ?? null, time);
  const gap = time - (previous ?? -Infinity);
  if (interval && gap < interval && !isSingleInterval(gap, interval)) throw createIntervalError(gap, interval, time);
  return gap;
}

function createIntervalError(actual: number, expected: number, time: number): QuantwasmError {
  const message = `The bars at ${formatTime(time)} are ${formatInterval(actual)} apart, but the stream's \`interval\` is ${formatInterval(expected)}.`;
  return new QuantwasmError("INTERVAL_MISMATCH", message, { time, expected, actual });
}
