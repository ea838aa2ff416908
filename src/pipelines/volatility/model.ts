import type { Abortable } from "../../background/client.js";
import { loadModel, PipelineModel, type TrainedModel, trainModel, trainModelAsync } from "../../training/model.js";

import type { VolatilityInput } from "./buckets/data.js";
import { describeForecast, type VolatilityEvaluation } from "./evaluate.js";
import { volatilityPipeline } from "./pipeline.js";
import type { Forecaster, VolatilityForecasts } from "./forecaster.js";
import type { VolatilityOptions } from "./settings.js";
import { VolatilityStream } from "./stream.js";

/** Forecasts each stock's realized volatility over the next bucket of time, from order books, trades or bars. */
export class VolatilityModel extends PipelineModel<Forecaster, VolatilityEvaluation> {
  /** @internal */
  static override readonly pipeline = volatilityPipeline;

  /**
   * Scores the preset on folds of whole buckets, then fits it on all of them.
   * @param input A book, trades or bars, in memory or accumulated in a `VolatilityData`.
   * @returns The model, with its out-of-fold `evaluation`.
   * @throws {QuantwasmError} `INSUFFICIENT_DATA` for fewer than 20 buckets with a target, `MISSING_OPTION` for shuffled
   * buckets without `targets`, or the codes of `VolatilityData`'s methods.
   */
  static train(input: VolatilityInput, options?: VolatilityOptions): TrainedVolatilityModel {
    return trainModel(VolatilityModel, input, options);
  }

  /** The same as `train`, on another thread. `options.signal` aborts it. */
  static trainAsync(input: VolatilityInput, options?: Abortable<VolatilityOptions>): Promise<TrainedVolatilityModel> {
    return trainModelAsync(VolatilityModel, input, options);
  }

  /** Opens what `toJSON` returned, parsed or as text. */
  static fromJSON(saved: unknown): VolatilityModel {
    return loadModel(VolatilityModel, saved);
  }

  /** The stocks' names, sorted. */
  get stocks(): string[] {
    return [...this.state.settings.stocks];
  }

  /** A sentence that says what a forecast means. */
  get meaning(): string {
    return describeForecast(this.state.settings);
  }

  /**
   * Forecasts from each stock and finished bucket. With the default preset, the result is bit-identical to a stream's.
   * @param input The same sources and columns as in training.
   * @param onNote Receives a sentence for each kind of input that was left out or filled in.
   * @returns Realized volatility over one bucket, in log-return units, not annualized.
   * @throws {QuantwasmError} `MODEL_MISMATCH` for other columns, `INTERVAL_MISMATCH` for another bar or bucket length,
   * or `UNKNOWN_ASSET` if the input has none of the model's stocks.
   */
  predict(input: VolatilityInput, onNote?: (note: string) => void): VolatilityForecasts {
    const { forecasts, notes } = this.state.predictBatch(input);
    for (const note of notes) onNote?.(note);
    return forecasts;
  }

  /**
   * Creates a live stream.
   * @param state What `stream.toJSON()` returned, parsed or as text. Without it the stream is empty.
   * @throws {QuantwasmError} `MODEL_MISMATCH` for another model's state, or `INVALID_STATE` for the published preset.
   */
  stream(state?: unknown): VolatilityStream {
    return new VolatilityStream(this.state, state);
  }
}

export type TrainedVolatilityModel = TrainedModel<VolatilityModel>;
