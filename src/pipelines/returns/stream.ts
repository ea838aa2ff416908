import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { formatCount, formatValue } from "../../core/format.js";
import { INPUT_LIMITS } from "../../core/limits.js";
import { RevisableStream, type StepMode } from "../../core/revisable-stream.js";
import { computeChecksum, deserializeField } from "../../core/serialization.js";
import { type BarsInput, toPanel } from "../../data/bars.js";
import { ExternalStore, type ExternalSeries } from "../../data/external.js";
import { formatInterval } from "../../data/interval.js";
import { getAssetKey, getRowAssets, getRowTimes, type Panel, toAssetName } from "../../data/panel.js";
import {
  createFilterState,
  filterBars,
  type FilterState,
  filterStateSchema,
  type Finding,
  getAssetAge,
  parseAllowGap,
  parseBarTime,
  reindexFilterState,
  serializeFilterState,
  validateStreamTime,
} from "../../data/quality/index.js";
import { formatTime } from "../../data/time.js";
import {
  CANDLE_FIELDS,
  expandCandles,
  type FeatureBar,
  listAssetNames,
  type LiveBar,
  readValue,
} from "../../features/live-bar.js";
import { LiveFeatureEngine } from "../../features/live-engine.js";
import type { NamedValues } from "../../data/table.js";
import { alignAssets, alignTimes } from "./align.js";
import { checkModelFields } from "./expressions.js";
import { createBlockReader } from "./forecast.js";
import { BarHistory } from "./history.js";
import { createStreamMigration, restoreVersion1State } from "./migrations/stream.js";
import { forecastBlocks, type ReturnsForecasts } from "./predict.js";
import type { ReturnsState } from "./saved.js";
import type { ReturnsSettings } from "./settings.js";

/** The bars of one time: each field by asset, or ccxt `candles`. An asset whose close is omitted, null or NaN has no bar. */
export type Bar = LiveBar;

export interface PushOptions {
  /** Accepts a bar after missing ones, for when those cannot be fetched. */
  allowGap?: boolean;
}

interface StreamState {
  /** The sorted names of the model's assets and of every other that has had a bar. */
  readonly assets: readonly string[];
  readonly filter: FilterState;
  readonly findings: readonly Finding[];
}

const KIND = "returns stream";
const FORMAT = { kind: KIND, migrations: [/* @__PURE__ */ createStreamMigration()] };
/** The history has this many warm-ups of bars, so that a retrained model may have longer windows. */
const HISTORY_WARMUPS = 1.5;

/** A model with the mutable state of its features. */
function createRuntime(model: ReturnsState) {
  const engine = new LiveFeatureEngine(model.program, "float32");
  const history = new BarHistory(Math.ceil(HISTORY_WARMUPS * model.settings.warmup));
  return { model, engine, history, readBlock: createBlockReader(model.program) };
}

/**
 * Forecasts bar by bar, in constant time and memory. A rejected bar leaves the stream unchanged.
 *
 * `push`, `preview` and `revise` return a forecast for each of the bar's assets, under the name given. It is NaN until
 * the asset has had `model.warmup` bars since its start or its last long absence, and while its price is frozen. They
 * throw `LATE_BAR`, `DUPLICATE_BAR`, `BAR_GAP`, `INTERVAL_MISMATCH`, `INVALID_TIME`, `INVALID_PRICE`, `INVALID_VALUE`,
 * `MISSING_COLUMN`, `DUPLICATE_ASSET`, `UNKNOWN_ASSET`, or `INSUFFICIENT_DATA` for a bar without any close.
 */
export class ReturnsStream extends RevisableStream<StreamState, Bar, Record<string, number>, PushOptions> {
  private runtime: ReturnType<typeof createRuntime>;
  private readonly external = new ExternalStore();
  /** The result of `getLayout` for the last bar, which the next usually shares. */
  private layout: { inputNames: readonly string[]; names: string[]; panel: Panel } | undefined;

  /** Use `model.stream()`. */
  constructor(model: ReturnsState, saved?: unknown) {
    const { assets } = model.settings;
    super(FORMAT, { assets, filter: createFilterState(assets.length), findings: [] });
    this.runtime = createRuntime(model);
    if (saved !== undefined) this.restoreState(saved);
  }

  /** The open of the last bar pushed, in milliseconds, if there is one. */
  get time(): number | undefined {
    return this.state.filter.time ?? undefined;
  }

  /** The faults that the data-quality step found in the bars of the last `push`, `pushAll` or `revise`. */
  get findings(): readonly Finding[] {
    return this.state.findings;
  }

  /** Assets that have had bars but that the model was not trained on. They are forecast, and are not part of its market. */
  get unknownAssets(): string[] {
    const modelKeys = new Set(this.runtime.model.settings.assets.map(getAssetKey));
    return this.state.assets.filter((name) => !modelKeys.has(getAssetKey(name)));
  }

  /**
   * Advances the stream by many closed bars, all later than the last one pushed. Gaps among them are accepted.
   * @param bars Anything that `model.predict` takes.
   * @param options `allowGap` accepts a gap before the first of them.
   * @returns A forecast for each bar.
   */
  pushAll(bars: BarsInput, options?: PushOptions): ReturnsForecasts {
    const { model, engine, history } = this.runtime;
    const { settings, program } = model;
    const input = this.external.join(alignTimes(toPanel(bars), settings));
    checkModelFields(program, Object.keys(input.fields));
    const fields = Object.fromEntries(this.listFields(input.fields).map((name) => [name, input.fields[name]]));
    const panel = alignAssets({ ...input, fields }, settings, this.state.assets);
    validateStreamTime(
      settings.calendar,
      false,
      this.state.filter.time,
      panel.times[0],
      parseAllowGap(options, "pushAll"),
    );
    const filtered = filterBars(
      panel,
      settings.calendar,
      reindexFilterState(this.state.filter, this.state.assets, panel.assets),
      true,
    );
    const prediction = forecastBlocks(model, panel, filtered, (onBlock) => engine.pushSteps(filtered.panel, onBlock));
    history.appendBars(filtered.panel);
    this.external.discardBefore(history.steps[0].times[0]);
    this.previousState = { assets: panel.assets, filter: filtered.previousState!, findings: [] };
    this.state = { assets: panel.assets, filter: filtered.state, findings: filtered.findings };
    return { time: getRowTimes(panel), asset: getRowAssets(panel), prediction };
  }

  /**
   * Adds observations of the outside series that the model's features read. A bar may carry them as fields instead.
   * @throws {QuantwasmError} `INVALID_VALUE`, or `AMBIGUOUS_VALUE` if an observation contradicts an earlier one.
   */
  addExternal(external: NamedValues<ExternalSeries>): void {
    this.external.add(external);
  }

  /**
   * Continues with another model, whose assets, windows and features may differ. The stream keeps one and a half
   * warm-ups of each asset's bars, and warms the new features from those and from what `addExternal` was given. If it throws, the stream is unchanged.
   * @throws {QuantwasmError} `INSUFFICIENT_DATA` if the model needs more bars than are kept: `details.expected` is their
   * number. `MISSING_COLUMN`, `INTERVAL_MISMATCH` or `UNKNOWN_ASSET` if it does not fit them.
   */
  replaceModel(model: { stream(): ReturnsStream }): void {
    const next = model?.stream?.();
    if (!(next instanceof ReturnsStream)) {
      throw new QuantwasmError("INVALID_ARGUMENT", `replaceModel takes a ReturnsModel, not ${formatValue(model)}.`, {
        argument: "model",
      });
    }
    const { settings, program } = next.runtime.model;
    const { history } = this.runtime;
    const oldSettings = this.runtime.model.settings;
    if (settings.interval !== oldSettings.interval) {
      const message = `The new model takes a bar every ${formatInterval(settings.interval)}, and the stream every ${formatInterval(oldSettings.interval)}.`;
      throw new QuantwasmError("INTERVAL_MISMATCH", message, {
        expected: oldSettings.interval,
        actual: settings.interval,
      });
    }
    if (
      next.computeLayoutHash() === this.computeLayoutHash() &&
      next.computeFeatureHash() === this.computeFeatureHash()
    ) {
      this.runtime = { ...this.runtime, model: next.runtime.model };
      return;
    }
    const { state, previousState } = this;
    if (history.steps.length) {
      this.checkHistoryLength(settings);
      const keptBars = history.toPanel(state.assets, settings.interval);
      const bars = { ...keptBars, fields: { ...this.external.join(keptBars).fields, ...keptBars.fields } };
      checkModelFields(program, Object.keys(bars.fields));
      const panel = alignAssets(bars, settings);
      next.runtime.engine.pushSteps(panel);
      next.runtime.history.appendBars(panel);
      const reindexState = ({ assets, filter, findings }: StreamState) => ({
        assets: panel.assets,
        filter: reindexFilterState(filter, assets, panel.assets),
        findings,
      });
      next.state = reindexState(state);
      // A last step that has none of the new model's assets was not replayed, so it cannot be revised.
      if (previousState && panel.times.at(-1) === state.filter.time) next.previousState = reindexState(previousState);
    }
    this.runtime = next.runtime;
    this.state = next.state;
    this.previousState = next.previousState;
    this.layout = undefined;
  }

  /** Throws `INSUFFICIENT_DATA` if an asset of the last bar is warm, but would not be with the model of `settings`. */
  private checkHistoryLength({ warmup, excludedAssets }: ReturnsSettings): void {
    const { model, engine, history } = this.runtime;
    const { assets, filter } = this.state;
    const excludedKeys = new Set(excludedAssets.map(getAssetKey));
    const lastBar = history.steps.findLast(({ assetIndices }) => assetIndices.length);
    for (const asset of lastBar ? getRowAssets(lastBar) : []) {
      const actual = history.getBarCount(asset);
      const barCount = Math.min(engine.getBarCount(asset), getAssetAge(filter, assets.indexOf(asset)));
      // A recent listing that has had fewer than `warmup` bars cannot be warmed by any history.
      const requiredCount = history.steps.length < warmup ? model.settings.warmup : warmup;
      if (actual >= warmup || barCount < requiredCount || excludedKeys.has(getAssetKey(asset))) continue;
      const message = `The new model needs ${formatCount(warmup)} bars, and the stream has kept ${formatCount(actual)} of ${formatValue(asset)}. Call model.stream(), and pushAll at least the last ${formatCount(warmup)} bars of each asset.`;
      throw new QuantwasmError("INSUFFICIENT_DATA", message, { expected: warmup, actual, asset });
    }
  }

  protected applyInput(
    state: StreamState,
    input: Bar,
    mode: StepMode,
    options?: PushOptions,
  ): [Record<string, number>, StreamState] {
    const { model, engine, history, readBlock } = this.runtime;
    const { calendar, interval } = model.settings;
    const bar = expandCandles(input as FeatureBar);
    const time = parseBarTime(bar.time, interval);
    validateStreamTime(calendar, mode === "revise", this.state.filter.time, time, parseAllowGap(options, mode));
    const inputNames = listAssetNames(bar, time);
    if (!inputNames.length) {
      throw new QuantwasmError("INSUFFICIENT_DATA", `The bar at ${formatTime(time)} has no asset with a close.`, {
        time,
      });
    }
    const { names, panel: layout } = this.getLayout(inputNames);
    const fields = this.listFields(bar).map((field) => [
      field,
      Float64Array.from(names, (name) => readValue(bar[field], field, name)),
    ]);
    const panel = this.external.join({ ...layout, times: Float64Array.of(time), fields: Object.fromEntries(fields) });
    checkModelFields(model.program, Object.keys(panel.fields));
    if (mode === "revise") checkRevisedAssets(history.steps.at(-1), panel);

    const filtered = filterBars(panel, calendar, reindexFilterState(state.filter, state.assets, panel.assets));
    const forecasts = forecastBlocks(
      model,
      panel,
      filtered,
      (onBlock) => {
        engine.runStep(filtered.panel, 0, mode);
        const end = filtered.panel.assetIndices.length;
        if (end) onBlock({ start: 0, end, copyColumns: (columns, offset) => engine.copyColumns(columns, offset) });
      },
      readBlock,
    );
    if (mode !== "preview") history.appendBars(filtered.panel, mode === "revise");
    if (mode === "push") this.external.discardBefore(history.steps[0].times[0]);
    const output = new Map(Object.keys(bar.close!).map((name) => [name, NaN]));
    names.forEach((name, row) => output.set(name, forecasts[row]));
    return [Object.fromEntries(output), { assets: panel.assets, filter: filtered.state, findings: filtered.findings }];
  }

  /** Returns the fields of `source` that the model reads, and those of a candle, which its replacement may read. */
  private listFields(source: Readonly<Record<string, unknown>>): string[] {
    const { fields } = this.runtime.model.program;
    return Object.keys(source).filter(
      (name) => source[name] !== undefined && (fields.has(name) || CANDLE_FIELDS.indexOf(name) > 0),
    );
  }

  /** Returns the rows of a bar with the assets `inputNames`, and the input name of each row. */
  private getLayout(inputNames: readonly string[]) {
    const { layout, state } = this;
    const isCached = layout?.panel.assets === state.assets && layout.inputNames.length === inputNames.length;
    if (isCached && layout.inputNames.every((name, k) => name === inputNames[k])) return layout;
    const { settings } = this.runtime.model;
    const rows = {
      assets: inputNames.map(toAssetName),
      times: new Float64Array(1),
      interval: settings.interval,
      rowOffsets: Int32Array.of(0, inputNames.length),
      assetIndices: Uint16Array.from(inputNames.keys()),
      fields: { inputIndex: Float64Array.from(inputNames.keys()) },
      notes: [],
    };
    const panel = alignAssets(rows, settings, state.assets);
    return (this.layout = {
      inputNames,
      names: Array.from(panel.fields.inputIndex, (index) => inputNames[index]),
      panel,
    });
  }

  protected override computeLayoutHash(): number {
    const { preset, target, window, betaWindow, assets, market, interval } = this.runtime.model.settings;
    return computeChecksum([preset, target, window, betaWindow, assets, market, interval]);
  }

  private computeFeatureHash(): number {
    const { expressions, excludedAssets } = this.runtime.model.settings;
    return computeChecksum([expressions, excludedAssets]);
  }

  /** The engine, the history and the outside series are saved once, with the current state. */
  protected serializeState(state: StreamState): object {
    const { assets, filter } = state;
    const { engine, history } = this.runtime;
    const saved = { assets: [...assets], filter: serializeFilterState(filter) };
    if (state !== this.state) return saved;
    return {
      ...saved,
      runtime: {
        hash: this.computeFeatureHash(),
        engine: engine.serializeState(),
        history: history.serializeState(assets),
        external: this.external.toJSON(),
      },
    };
  }

  protected deserializeState(saved: unknown): StreamState {
    const { model, engine, history } = this.runtime;
    const { settings } = model;
    if (v.is(v.strictObject({ version1: v.unknown(), time: v.nullable(v.number()) }), saved)) {
      const lastBar = restoreVersion1State(engine, settings, saved.version1, saved.time, KIND);
      if (lastBar)
        this.push({
          time: lastBar.times[0],
          close: Object.fromEntries(getRowAssets(lastBar).map((name, row) => [name, lastBar.fields.close[row]])),
        });
      return this.state;
    }
    const isComplete = (assets: string[]) => {
      const keys = new Set(assets.map(getAssetKey));
      return keys.size === assets.length && settings.assets.every((name) => keys.has(getAssetKey(name)));
    };
    const schema = v.strictObject({
      assets: v.pipe(
        v.array(v.string()),
        v.maxLength(INPUT_LIMITS.assets),
        v.check(isComplete, "distinct names that include the model's"),
      ),
      filter: v.unknown(),
      runtime: v.optional(
        v.strictObject({ hash: v.number(), engine: v.unknown(), history: v.unknown(), external: v.unknown() }),
      ),
    });
    const { assets, filter, runtime } = deserializeField(saved, KIND, "state", schema);
    if (runtime) {
      if (runtime.hash !== this.computeFeatureHash()) {
        const message = `Cannot restore the ${KIND}: it was saved by a model with other features. Restore it with that model, and call replaceModel.`;
        throw new QuantwasmError("MODEL_MISMATCH", message, { kind: KIND });
      }
      engine.restoreState(runtime.engine, KIND);
      history.restoreState(runtime.history, assets, settings.interval, KIND);
      this.external.restoreState(runtime.external, KIND);
    }
    return { assets, filter: deserializeField(filter, KIND, "filter", filterStateSchema(assets.length)), findings: [] };
  }
}

function checkRevisedAssets(lastBar: Panel | undefined, revision: Panel): void {
  const revisedAssets = new Set(getRowAssets(revision));
  const asset = lastBar && getRowAssets(lastBar).find((name) => !revisedAssets.has(name));
  if (!asset) return;
  const message = `A revised bar must keep the assets that it had, and ${formatValue(asset)} is missing.`;
  throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "bar", asset, time: revision.times[0] });
}
