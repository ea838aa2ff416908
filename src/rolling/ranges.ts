// Range estimators of volatility per bar.
import { GARMAN_KLASS, PARKINSON } from "#wasm/price-ratios";
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { checkLength, type Column, toFloat64 } from "../data/column.js";
import { requireColumn, type TableInput, toTable } from "../data/table.js";
import { copyIfAliased, pushColumns } from "./accumulator.js";
import { createWindow, ROOT_MEAN } from "./descriptors.js";
import type { BatchOptions, WindowOptions } from "./options.js";
import { computeRatio, computeRatios } from "./price-ratios.js";
import { parsePushAllOptions, parseValue, type PushAllOptions, Stream, type Value } from "./stream.js";
import type { Time } from "./timestamp-validator.js";

/** One bar's prices. Parkinson's estimator reads only `high` and `low`. */
export interface RangeBar {
  open?: Value;
  high: Value;
  low: Value;
  close?: Value;
}

/** Computes each bar's variance estimate, into `out` if that is given. */
function estimateVariances(formula: number, bars: TableInput, out?: Float64Array): Float64Array {
  const table = toTable(bars, "bars");
  const names = formula === PARKINSON ? ["high", "low"] : ["high", "low", "close", "open"];
  const columns = names.map((name) => toFloat64(requireColumn(table, name, "bars") as Column, `bars.${name}`));
  const variances = out ?? new Float64Array(columns[0].length);
  checkLength(variances, columns[0].length, "out");
  const inputs = columns.map((column) => copyIfAliased(column, variances));
  computeRatios(formula, inputs, 0, variances);
  return variances;
}

function computeVolatility(formula: number, bars: TableInput, options: BatchOptions, callerName: string) {
  const window = createWindow(ROOT_MEAN, "batch", options, callerName);
  // `times` is validated later, and an error must leave `out` unchanged.
  const { times, out } = options;
  const variances = estimateVariances(formula, bars, window.isTimed || times !== undefined ? undefined : out);
  return pushColumns(window, ["bars", variances], { times, out: out ?? variances });
}

/**
 * Computes Parkinson's volatility per bar in each trailing window.
 * @param bars A table with the columns `high` and `low`.
 * @returns One result per bar, not annualized.
 * @throws {QuantwasmError} `MISSING_COLUMN`, `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE` or `INVALID_TIME`.
 */
export function parkinsonVolatility(bars: TableInput, options: WindowOptions & BatchOptions): Float64Array {
  return computeVolatility(PARKINSON, bars, options, "parkinsonVolatility");
}

/**
 * Computes Garman and Klass's volatility per bar in each trailing window.
 * @param bars A table with the columns `open`, `high`, `low` and `close`.
 * @returns One result per bar, not annualized.
 * @throws {QuantwasmError} `MISSING_COLUMN`, `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE` or `INVALID_TIME`.
 */
export function garmanKlassVolatility(bars: TableInput, options: WindowOptions & BatchOptions): Float64Array {
  return computeVolatility(GARMAN_KLASS, bars, options, "garmanKlassVolatility");
}

/** A range estimator, a bar at a time. `time` is required if the window is in time. */
export abstract class RangeStream extends Stream {
  protected constructor(
    private readonly formula: number,
    options: WindowOptions,
  ) {
    super(createWindow(ROOT_MEAN, "stream", options, new.target.kind), options);
  }

  /** Adds a bar and returns the volatility. */
  push(bar: RangeBar, time?: Time): number {
    return this.pushPair(this.estimateVariance(bar), 0, time);
  }

  /** Returns what `push` would, without advancing. */
  preview(bar: RangeBar, time?: Time): number {
    return this.previewPair(this.estimateVariance(bar), 0, time);
  }

  /** Replaces the last bar pushed and returns the volatility. */
  revise(bar: RangeBar): number {
    return this.revisePair(this.estimateVariance(bar), 0);
  }

  /** Pushes a table of bars, and returns the same results as `push` would for each. */
  pushAll(bars: TableInput, options?: PushAllOptions): Float64Array {
    const variances = estimateVariances(this.formula, bars);
    const { times, out = variances } = parsePushAllOptions(options);
    return this.pushPairs(["bars", variances], { times, out });
  }

  private estimateVariance(bar: RangeBar): number {
    const { formula } = this;
    if (typeof bar !== "object" || bar === null) {
      const message = `bar must be an object, not ${formatValue(bar)}.`;
      throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "bar" });
    }
    const high = parsePrice(bar.high, "bar.high");
    const low = parsePrice(bar.low, "bar.low");
    if (formula === PARKINSON) return computeRatio(formula, high, low);
    return computeRatio(formula, high, low, parsePrice(bar.close, "bar.close"), parsePrice(bar.open, "bar.open"));
  }
}

function parsePrice(value: Value, column: string): number {
  if (value !== undefined) return parseValue(value, column);
  throw new QuantwasmError("MISSING_COLUMN", `${column} is missing. Use null or NaN for an unknown price.`, { column });
}

/** `parkinsonVolatility` as a stream. */
export class ParkinsonVolatility extends RangeStream {
  static override readonly kind = "ParkinsonVolatility";
  constructor(options: WindowOptions) {
    super(PARKINSON, options);
  }
}

/** `garmanKlassVolatility` as a stream. */
export class GarmanKlassVolatility extends RangeStream {
  static override readonly kind = "GarmanKlassVolatility";
  constructor(options: WindowOptions) {
    super(GARMAN_KLASS, options);
  }
}
