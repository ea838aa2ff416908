import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { formatCount, formatTruncatedList } from "../../core/format.js";
import { numberSchema } from "../../core/options.js";
import { RevisableStream, type StepMode } from "../../core/revisable-stream.js";
import {
  computeChecksum,
  createCorruptDataError,
  defineMigration,
  deserializeField,
  encodeFloat32Base64,
  numberArraySchema,
  type SerialFormat,
  serializeNumbers,
} from "../../core/serialization.js";
import { DEFAULT_ASSET_NAME } from "../../data/bars.js";
import {
  type FilterState,
  filterStateSchema,
  serializeFilterState,
  validateBarTime,
  parseAllowGap,
} from "../../data/quality/index.js";
import { DAY, isTimeInRange } from "../../data/time.js";
import type { NamedValues } from "../../data/table.js";
import { getAvailableTime } from "./buckets/bucket-features.js";
import type { VolatilityInput } from "./buckets/data.js";
import { assignBuckets } from "./buckets/events.js";
import { formatBucket, listSources } from "./buckets/grid.js";
import { MIN_TIMES_FOR_INTERVAL, type VolatilityTables } from "./buckets/reading.js";
import { createHistory, type History, MAX_AGE, MAX_IDLE } from "./features/history.js";
import { MAX_RATIO } from "./features/measures.js";
import type { Forecaster } from "./forecaster.js";
import { OpenBucket, openBucketSchema, readTicks } from "./open-bucket.js";
import { PRESETS } from "./presets/index.js";

export type Cell = number | bigint | string | Date | null | undefined;

/** For each source: a table, or one row as a record. A bar of many stocks may be `{ time, close: { BTC: 97000.5 } }`. */
export type VolatilityRows = {
  [Source in keyof VolatilityTables]?: VolatilityTables[Source] | NamedValues<Cell | NamedValues<Cell>>;
};

/** The forecasts from one finished bucket, by stock. */
export interface BucketForecast {
  timeId: number;
  /** With timestamps: the time at which the bucket is complete, in milliseconds. */
  availableAt?: number;
  forecasts: Record<string, number>;
}

export interface GapOptions {
  /** Accepts input after missing bars, or after a long gap in ticks, that cannot be backfilled. */
  allowGap?: boolean;
}

interface StreamState extends History {
  /** The id of the last finished bucket. */
  last: number | null;
  /** The data-quality filter's state after the finished buckets, for a model of bars. */
  filter?: FilterState;
  /** `add` appends to it in place, once the rows are validated. */
  open?: OpenBucket;
}

const KIND = "volatility stream";
const MAX_UNKNOWN_STOCKS = 1000;
/** Ticks have no calendar, so only a gap beyond any holiday, and beyond this many buckets, is rejected. */
const MAX_TICK_GAP = { time: 14 * DAY, buckets: 4 };

function createFormat(): SerialFormat {
  const history = v.looseObject({});
  const version1 = v.strictObject({
    model: v.number(),
    last: v.unknown(),
    history,
    before: history,
    open: v.optional(v.unknown()),
  });
  const migration = defineMigration(version1, ({ model, last, history, before, open }) => ({
    layout: model,
    state: { ...history, last, open },
    before: last === null ? null : { ...before, last: null },
  }));
  return { kind: KIND, migrations: [migration] };
}

/**
 * Forecasts bucket by bucket. `add` takes bars and ticks as they arrive, and `push` one whole bucket for all stocks. At
 * most one bucket's rows are buffered. Rejected rows leave the stream unchanged.
 */
export class VolatilityStream extends RevisableStream<
  StreamState,
  VolatilityInput,
  Record<string, number>,
  GapOptions
> {
  private readonly unknownNames = new Set<string>();

  /** Use `model.stream()`. */
  constructor(
    private readonly forecaster: Forecaster,
    saved?: unknown,
  ) {
    super(createFormat(), { ...createHistory(forecaster.settings.stocks.length), last: null });
    if (PRESETS[forecaster.settings.preset].looksAhead) {
      const message = "A model of the published preset averages over later buckets, so it cannot run live.";
      throw new QuantwasmError("INVALID_STATE", message, { option: "preset" });
    }
    if (saved !== undefined) this.restoreState(saved);
  }

  /** The last finished bucket's `time_id`, or its start in milliseconds. */
  get timeId(): number | undefined {
    return this.state.last ?? undefined;
  }

  /** The stocks in the input that the model was not trained on. They get no forecasts. */
  get unknownStocks(): string[] {
    return [...this.unknownNames];
  }

  /**
   * Adds any number of bars, quotes or trades. A bucket is finished by a row of a later bucket, or for a model of bars
   * alone, by every active stock's last bar.
   * @returns The forecasts of the buckets that the rows finish.
   * @throws {QuantwasmError} `LATE_BAR` for a row of a finished bucket, `BAR_GAP` after missing bars,
   * `INTERVAL_MISMATCH` for bars off the model's grid, or `MODEL_MISMATCH` for other columns.
   */
  add(rows: VolatilityRows, options?: GapOptions): BucketForecast[] {
    const { settings } = this.forecaster;
    if (!settings.ordered) {
      const message = "A shuffled time_id does not say when a bucket has ended. Use push for each whole bucket.";
      throw new QuantwasmError("INVALID_STATE", message);
    }
    const { buckets, barTimes, unknownStocks } = readTicks(rows, this.forecaster);
    const firstId = buckets[0]?.[0];
    if (firstId <= this.timeId! || firstId < (this.state.open?.id ?? -Infinity)) throw this.createLateError(firstId);
    if (unknownStocks.includes(DEFAULT_ASSET_NAME)) {
      const message = `These rows have no symbol or stock_id, and the model's stocks are: ${formatTruncatedList(settings.stocks)}.`;
      throw new QuantwasmError("MISSING_COLUMN", message, { column: "symbol" });
    }
    this.validateTimes(this.state, firstId, barTimes, options);
    this.recordUnknownStocks(unknownStocks);
    const finished: BucketForecast[] = [];
    for (const [id, ticks] of buckets) {
      if (id !== this.state.open?.id) finished.push(...this.flush());
      (this.state.open ??= new OpenBucket(id, settings)).addTicks(ticks);
    }
    // History may be added one stock after another, so a table waits for every stock that was recently present.
    const { open, last, idle } = this.state;
    const isAwaited = (stock: number, hasBars: boolean) =>
      barTimes.length > 1 && (hasBars || last === null || idle[stock] === 0);
    return open?.isComplete(isAwaited) ? [...finished, ...this.flush()] : finished;
  }

  /** Finishes the bucket that `add` has opened, if any. Call it once the bucket's end time has passed. */
  flush(): BucketForecast[] {
    const { open, ...state } = this.state;
    if (!open) return [];
    const bucket = this.forecaster.buildBuckets(open.measureRows(), state.filter);
    const [forecasts, next] = this.forecastBucket(state, open.id, bucket);
    this.previousState = state;
    this.state = next;
    const availableAt = getAvailableTime(bucket.layout, open.id, bucket.lastSeconds[0] ?? 0);
    return [{ timeId: open.id, ...(bucket.layout.timed && { availableAt }), forecasts }];
  }

  /** Returns what `push` would for `bucket`, or without one what `flush` would. The stream does not advance. */
  override preview(bucket?: VolatilityInput, options?: GapOptions): Record<string, number> {
    if (bucket !== undefined) return super.preview(bucket, options);
    const { open, filter } = this.state;
    return open
      ? this.forecastBucket(this.state, open.id, this.forecaster.buildBuckets(open.measureRows(), filter))[0]
      : {};
  }

  protected applyInput(
    state: StreamState,
    input: VolatilityInput,
    mode: StepMode,
    options?: GapOptions,
  ): [Record<string, number>, StreamState] {
    const { layout, ordered } = this.forecaster.settings;
    const { last, open } = this.state;
    const buckets = this.forecaster.readBuckets(input, state.filter);
    const { ids, barTimes } = buckets;
    // The filter removes every row of a bucket in which all prices are frozen.
    const time = ids[0] ?? assignBuckets(barTimes, layout.bucket).bucket[0];
    const name = formatBucket(layout, time);
    if (ids.length > 1) {
      const message = `A stream takes one bucket at a time, and these rows are in ${formatCount(ids.length)}, from ${name} to ${formatBucket(layout, ids.at(-1)!)}.`;
      throw new QuantwasmError("INVALID_ARGUMENT", message, { expected: 1, actual: ids.length });
    }
    const isRevision = mode === "revise";
    if (isRevision && time !== last) {
      const message = `Only the last bucket pushed can be revised, and ${name} is not it.`;
      throw new QuantwasmError("INVALID_TIME", message, { time });
    }
    if (!isRevision && time === last) {
      const message = `The stream already has ${name}. Use revise to correct it.`;
      throw new QuantwasmError("DUPLICATE_BAR", message, { time });
    }
    if (ordered && time < this.timeId!) throw this.createLateError(time);
    if (!isRevision && open) {
      const message = `The stream has buffered rows of ${formatBucket(layout, open.id)}. Give the rest to add, or call flush first.`;
      throw new QuantwasmError("INVALID_STATE", message);
    }
    this.validateTimes(state, time, barTimes, isRevision ? { allowGap: true } : options);
    this.recordUnknownStocks(buckets.unknownStocks);
    return this.forecastBucket({ ...state, open }, time, buckets);
  }

  /** The averages are multiples of the model's stock means, so they are valid for no other model. */
  protected override computeLayoutHash(): number {
    const { settings, reference } = this.forecaster;
    return computeChecksum([settings, Object.values(reference.typical).map(encodeFloat32Base64)]);
  }

  protected serializeState({ age, idle, averages, last, filter, open }: StreamState): object {
    const history = { age: serializeNumbers(age), idle: serializeNumbers(idle), averages: serializeNumbers(averages) };
    return {
      ...history,
      last,
      ...(filter && { filter: serializeFilterState(filter) }),
      ...(open && { open: open.toJSON() }),
    };
  }

  protected deserializeState(saved: unknown): StreamState {
    const { settings } = this.forecaster;
    const id = numberSchema("a bucket", settings.layout.timed ? isTimeInRange : Number.isSafeInteger);
    const boundedArraySchema = (name: keyof History, max: number) => {
      const { length } = this.state[name];
      const isValid = (values: Float64Array) => values.length === length && values.every((x) => x >= 0 && x <= max);
      return v.pipe(
        numberArraySchema(),
        v.check<Float64Array<ArrayBuffer>, string>(isValid, `${length} numbers from 0 to ${max}`),
      );
    };
    const schema = v.strictObject({
      age: boundedArraySchema("age", MAX_AGE),
      idle: boundedArraySchema("idle", MAX_IDLE),
      averages: boundedArraySchema("averages", 2 * MAX_RATIO),
      last: v.nullable(id),
      filter: v.optional(filterStateSchema(settings.stocks.length)),
      open: v.optional(openBucketSchema(settings, id)),
    });
    const state = deserializeField(saved, KIND, "state", schema);
    if (state.open && state.open.id <= (state.last ?? -Infinity))
      throw createCorruptDataError(KIND, "its open bucket is not after its last");
    return state;
  }

  /** Validates the bucket `id` and the ascending `barTimes` of an input that follows `state`. */
  private validateTimes(state: StreamState, id: number, barTimes: Float64Array, options?: GapOptions): void {
    const { calendar, settings } = this.forecaster;
    const { layout } = settings;
    const allowGap = parseAllowGap(options, "VolatilityStream");
    const hasTicks = listSources(layout)[0] !== "bars";
    const previousId = state.open?.id ?? state.last ?? id;
    const maxGap = Math.max(MAX_TICK_GAP.time, 1000 * layout.bucket * MAX_TICK_GAP.buckets);
    if (hasTicks && layout.timed && !allowGap && id - previousId > maxGap) {
      const message = `These rows are in ${formatBucket(layout, id)}, long after ${formatBucket(layout, previousId)}. If their time is right, pass \`allowGap\`.`;
      throw new QuantwasmError("BAR_GAP", message, { time: id, previousTime: previousId });
    }
    let previousTime = state.open?.lastBarTime ?? state.filter?.time ?? barTimes[0];
    barTimes.forEach((time, k) => {
      // Gaps within a table of history are accepted, as in a batch. Its interval has been validated.
      const isInHistory = k > 0 && barTimes.length >= MIN_TIMES_FOR_INTERVAL;
      if (time > previousTime) validateBarTime(calendar!, previousTime, time, allowGap || hasTicks || isInHistory);
      // An earlier bar of the open bucket is another stock's or a correction, and only needs to be on the grid.
      if (time < previousTime) validateBarTime(calendar!, time, previousTime, true);
      previousTime = Math.max(previousTime, time);
    });
  }

  private forecastBucket(
    { age, idle, averages, open }: StreamState,
    id: number,
    bucket: ReturnType<Forecaster["buildBuckets"]>,
  ): [Record<string, number>, StreamState] {
    const history = { age: age.slice(), idle: idle.slice(), averages: averages.slice() };
    const next = { ...history, last: id, filter: bucket.filterState, open };
    if (!bucket.ids.length) return [{}, next];
    const { stock, prediction } = this.forecaster.forecastBuckets(bucket, 1, history).forecasts;
    return [Object.fromEntries(stock.map((name, row) => [name, prediction[row]])), next];
  }

  private createLateError(time: number): QuantwasmError {
    const { layout } = this.forecaster.settings;
    const { last, open } = this.state;
    const position = open ? `is at ${formatBucket(layout, open.id)}` : `has finished ${formatBucket(layout, last!)}`;
    const message = `These rows are late: they are in ${formatBucket(layout, time)}, and the stream ${position}.`;
    return new QuantwasmError("LATE_BAR", message, { time });
  }

  private recordUnknownStocks(names: readonly string[]): void {
    for (const name of names) if (this.unknownNames.size < MAX_UNKNOWN_STOCKS) this.unknownNames.add(name);
  }
}
