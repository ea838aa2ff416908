// Returns and realized volatility.
import * as v from "valibot";
import { LOG_RETURN, SIMPLE_RETURN } from "#wasm/price-ratios";
import { integerSchema, parseOptions } from "../core/options.js";
import { type Accumulator, MIN_KERNEL_LENGTH } from "./accumulator.js";
import { computeBatch, type SeriesInput, type SeriesResult } from "./batch.js";
import { createWindow, NORM } from "./descriptors.js";
import { type BatchOptions, createOptionSchemas, MAX_WINDOW, type OptionSchemas } from "./options.js";
import type { WindowOptions } from "./options.js";
import { computeRatio, computeRatios } from "./price-ratios.js";
import { SeriesStream } from "./stream.js";

export interface ReturnsOptions {
  /** The lag of the old price, in values. Default 1. */
  periods?: number;
  /** Whether to compute ln(new / old) instead of new / old - 1. Default false. */
  log?: boolean;
}

const returnsSchemas = /* @__PURE__ */ (() =>
  createOptionSchemas({ periods: v.optional(integerSchema(1, MAX_WINDOW)), log: v.optional(v.boolean()) }))();

/** Computes each price's return on the price `periods` earlier. */
class ReturnsAccumulator implements Accumulator {
  readonly isTimed = false;
  /** A ring buffer of the last `periods + 1` prices. */
  private prices: number[] = [];
  private newestIndex = -1;

  constructor(
    private readonly formula: number,
    private readonly periods: number,
  ) {}

  get isEmpty(): boolean {
    return this.prices.length === 0;
  }

  push(price: number): number {
    this.newestIndex = this.newestIndex === this.periods ? 0 : this.newestIndex + 1;
    return this.revise(price);
  }

  preview(price: number): number {
    return computeRatio(this.formula, price, this.getPrice(this.periods - 1));
  }

  revise(price: number): number {
    this.prices[this.newestIndex] = price;
    return computeRatio(this.formula, price, this.getPrice(this.periods));
  }

  pushAll(prices: Float64Array, _y: Float64Array, _times: Float64Array, out: Float64Array, isFinal: boolean): void {
    const { periods } = this;
    const usesKernel = prices.length >= periods + MIN_KERNEL_LENGTH;
    const nextState = usesKernel && !isFinal && prices.slice(-1 - periods);
    if (usesKernel) computeRatios(this.formula, [prices], periods, out);
    for (let i = 0; i < (usesKernel ? periods : prices.length); i++) out[i] = this.push(prices[i]);
    if (nextState) this.restoreState(nextState);
  }

  serializeState(): number[] {
    return this.prices.map((_, i) => this.getPrice(this.prices.length - 1 - i));
  }

  restoreState(state: Float64Array): boolean {
    this.prices = Array.from(state);
    this.newestIndex = state.length - 1;
    return this.newestIndex <= this.periods;
  }

  private getPrice(lag: number): number {
    if (lag >= this.prices.length) return NaN;
    return this.prices[this.newestIndex - lag + (lag > this.newestIndex ? this.periods + 1 : 0)];
  }
}

/** Converts prices to log returns, and passes those to `window`. */
class LogReturnsAdapter implements Accumulator {
  readonly isTimed: boolean;
  private readonly returns = new ReturnsAccumulator(LOG_RETURN, 1);

  constructor(private readonly window: Accumulator) {
    this.isTimed = window.isTimed;
  }

  get isEmpty(): boolean {
    return this.window.isEmpty;
  }

  push(price: number, _y: number, time: number): number {
    return this.window.push(this.returns.push(price), 0, time);
  }

  preview(price: number, _y: number, time: number): number {
    return this.window.preview(this.returns.preview(price), 0, time);
  }

  revise(price: number): number {
    return this.window.revise(this.returns.revise(price), 0);
  }

  pushAll(prices: Float64Array, y: Float64Array, times: Float64Array, out: Float64Array, isFinal: boolean): void {
    // `out` may be `times`, which the window still reads.
    const logReturns = this.isTimed ? new Float64Array(out.length) : out;
    this.returns.pushAll(prices, y, times, logReturns, isFinal);
    this.window.pushAll(logReturns, y, times, out, isFinal);
  }

  /** Returns the last two prices and the window's state, or nothing if there is no price. */
  serializeState(): number[] {
    return this.isEmpty ? [] : [NaN, ...this.returns.serializeState()].slice(-2).concat(this.window.serializeState());
  }

  restoreState(state: Float64Array, latest: number): boolean {
    if (state.length === 0) return true;
    return this.returns.restoreState(state.subarray(0, 2)) && this.window.restoreState(state.subarray(2), latest);
  }
}

function createReturnsAccumulator(form: keyof OptionSchemas, options: unknown, callerName: string): Accumulator {
  const { periods = 1, log }: ReturnsOptions = parseOptions(returnsSchemas[form], options, callerName);
  return new ReturnsAccumulator(log ? LOG_RETURN : SIMPLE_RETURN, periods);
}

/**
 * Computes each price's return on the price `periods` earlier.
 * @returns One result per price. The first `periods` are NaN.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE` or `LENGTH_MISMATCH`.
 */
export function returns<X extends SeriesInput>(
  prices: X,
  options?: ReturnsOptions & Pick<BatchOptions, "out">,
): SeriesResult<X> {
  return computeBatch<X>(
    () => createReturnsAccumulator("batch", options, "returns"),
    ["prices", prices],
    options ?? {},
  );
}

/**
 * Computes the square root of the sum of squared log returns in each trailing window. The window counts returns.
 * @returns One result per price, not annualized.
 * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `INVALID_VALUE`, `INVALID_TIME` or `LENGTH_MISMATCH`.
 */
export function realizedVolatility<X extends SeriesInput>(
  prices: X,
  options: WindowOptions & BatchOptions,
): SeriesResult<X> {
  const createAccumulator = () => new LogReturnsAdapter(createWindow(NORM, "batch", options, "realizedVolatility"));
  return computeBatch<X>(createAccumulator, ["prices", prices], options);
}

/** `returns` as a stream of prices. */
export class Returns extends SeriesStream {
  static override readonly kind = "Returns";
  constructor(options?: ReturnsOptions) {
    super(createReturnsAccumulator("stream", options, new.target.kind), options);
  }
}

/** `realizedVolatility` as a stream of prices. */
export class RealizedVolatility extends SeriesStream {
  static override readonly kind = "RealizedVolatility";
  constructor(options: WindowOptions) {
    super(new LogReturnsAdapter(createWindow(NORM, "stream", options, new.target.kind)), options);
  }
}
