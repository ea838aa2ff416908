// The public interface of every rolling stream: argument validation, times and serialization.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { parseOptions } from "../core/options.js";
import { createCorruptDataError, deserialize, numberArraySchema, serialize } from "../core/serialization.js";
import { type Serialized, serializeNumbers } from "../core/serialization.js";
import { type Column, isColumn, toNumber } from "../data/column.js";
import { type Accumulator, type NamedInputs, pushColumns } from "./accumulator.js";
import { type BatchOptions, createOptionSchemas } from "./options.js";
import { type Time, TimestampValidator } from "./timestamp-validator.js";

/** A number. Null and undefined are missing values, like NaN. */
export type Value = number | null | undefined;

/** The array that receives the results of `pushAll`, or that and the values' times. */
export type PushAllOptions = Float64Array | BatchOptions;

export const parseValue = (value: Value, name: string) => (typeof value === "number" ? value : toNumber(value, name));

const pushAllSchemas = /* @__PURE__ */ createOptionSchemas({});

export function parsePushAllOptions(options: PushAllOptions | undefined): BatchOptions {
  if (options === undefined || options instanceof Float64Array) return { out: options };
  return parseOptions(pushAllSchemas.batch, isColumn(options) ? { out: options } : options, "pushAll");
}

const savedStreamSchema = () =>
  v.strictObject({
    options: v.record(v.string(), v.union([v.number(), v.string(), v.boolean()])),
    state: numberArraySchema(),
    latest: v.optional(v.pipe(v.number(), v.finite())),
    origin: v.optional(v.pipe(v.string(), v.regex(/^-?\d{1,40}$/, "an integer"))),
  });

export abstract class Stream {
  /** The name in messages and saved states. A class's own name would not survive minification. */
  declare static readonly kind: string;
  protected readonly accumulator: Accumulator;
  private readonly validator = new TimestampValidator();
  private readonly options: object;

  protected constructor(accumulator: Accumulator, options: object | undefined) {
    this.accumulator = accumulator;
    this.options = { ...options };
  }

  /** Returns the options and state as plain JSON. */
  toJSON(): Serialized {
    const { latest, origin } = this.validator;
    const options = Object.entries(this.options)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [key, typeof value === "bigint" ? Number(value) : value]);
    const body = {
      options: Object.fromEntries(options),
      state: serializeNumbers(this.accumulator.serializeState()),
      ...(latest > -Infinity && { latest }),
      ...(origin !== undefined && { origin: String(origin) }),
    };
    return serialize({ kind: (this.constructor as typeof Stream).kind }, body);
  }

  /**
   * Restores a stream, which continues with the same bits as the saved one.
   * @param saved The result of `toJSON`, parsed or as text.
   * @throws {QuantwasmError} `CORRUPT_DATA`, `UNSUPPORTED_FORMAT` or `UNSUPPORTED_VERSION`.
   */
  static fromJSON<S extends Stream>(this: { new (options: never): S; kind: string }, saved: unknown): S {
    const { options, state, latest = -Infinity, origin } = deserialize(saved, { kind: this.kind }, savedStreamSchema());
    const stream = new this(options as never);
    if (!stream.accumulator.restoreState(state, latest)) {
      throw createCorruptDataError(this.kind, "its state does not fit its options");
    }
    stream.validator.latest = latest;
    stream.validator.origin = origin === undefined ? undefined : BigInt(origin);
    return stream;
  }

  protected pushPair(x: number, y: number, time: Time | undefined): number {
    const { accumulator } = this;
    return accumulator.push(x, y, accumulator.isTimed ? this.validator.advanceTime(time) : 0);
  }

  protected previewPair(x: number, y: number, time: Time | undefined): number {
    const { accumulator } = this;
    return accumulator.preview(x, y, accumulator.isTimed ? this.validator.checkTime(time) : 0);
  }

  protected revisePair(x: number, y: number): number {
    if (!this.accumulator.isEmpty) return this.accumulator.revise(x, y);
    throw new QuantwasmError("INVALID_STATE", "There is nothing to revise: no value has been pushed yet.");
  }

  protected pushPairs(columns: NamedInputs, options: PushAllOptions | undefined): Float64Array {
    return pushColumns(this.accumulator, columns, parsePushAllOptions(options), this.validator);
  }
}

/** A statistic of one series, a value at a time. `time` is required if the window or half-life is in time. */
export abstract class SeriesStream extends Stream {
  /**
   * Adds a value and returns the statistic.
   * @throws {QuantwasmError} `INVALID_VALUE`, or `INVALID_TIME` if `time` is missing or earlier than the last.
   */
  push(value: Value, time?: Time): number {
    const x = parseValue(value, "value");
    return this.pushPair(x, x, time);
  }

  /** Returns what `push` would, without advancing. */
  preview(value: Value, time?: Time): number {
    const x = parseValue(value, "value");
    return this.previewPair(x, x, time);
  }

  /**
   * Replaces the last value pushed and returns the statistic.
   * @throws {QuantwasmError} `INVALID_STATE` if nothing has been pushed.
   */
  revise(value: Value): number {
    const x = parseValue(value, "value");
    return this.revisePair(x, x);
  }

  /** Pushes many values, and returns the same results as `push` would for each. */
  pushAll(values: Column, options?: PushAllOptions): Float64Array {
    return this.pushPairs(["values", values], options);
  }
}

/** A statistic of two series, a pair at a time. A pair is missing if either of its values is. */
export abstract class PairStream extends Stream {
  /**
   * Adds a pair and returns the statistic.
   * @throws {QuantwasmError} `INVALID_VALUE`, or `INVALID_TIME` if `time` is missing or earlier than the last.
   */
  push(y: Value, x: Value, time?: Time): number {
    return this.pushPair(parseValue(y, "y"), parseValue(x, "x"), time);
  }

  /** Returns what `push` would, without advancing. */
  preview(y: Value, x: Value, time?: Time): number {
    return this.previewPair(parseValue(y, "y"), parseValue(x, "x"), time);
  }

  /**
   * Replaces the last pair pushed and returns the statistic.
   * @throws {QuantwasmError} `INVALID_STATE` if nothing has been pushed.
   */
  revise(y: Value, x: Value): number {
    return this.revisePair(parseValue(y, "y"), parseValue(x, "x"));
  }

  /** Pushes many pairs, and returns the same results as `push` would for each. */
  pushAll(y: Column, x: Column, options?: PushAllOptions): Float64Array {
    return this.pushPairs(["y", y, "x", x], options);
  }
}
