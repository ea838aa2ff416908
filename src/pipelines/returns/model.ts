import * as v from "valibot";
import type { Abortable } from "../../background/client.js";
import { parseOptions } from "../../core/options.js";
import { type BarsInput, toPanel } from "../../data/bars.js";
import type { ExternalSeries } from "../../data/external.js";
import { externalSchema } from "../../features/compute.js";
import { loadModel, PipelineModel, type TrainedModel, trainModel, trainModelAsync } from "../../training/model.js";
import type { NamedValues } from "../../data/table.js";
import { describeForecast, type ReturnsEvaluation } from "./evaluate.js";
import type { ReturnsModelOptions } from "./options.js";
import { returnsPipeline } from "./pipeline.js";
import { predictPanel, type ReturnsForecasts } from "./predict.js";
import type { ReturnsState } from "./saved.js";
import { ReturnsStream } from "./stream.js";

export type TrainedReturnsModel = TrainedModel<ReturnsModel>;

export interface ReturnsPredictOptions {
  /** The outside series that the model's features read, as in training. */
  external?: NamedValues<ExternalSeries>;
  /** Receives a sentence for each kind of input that was skipped or adjusted. */
  onNote?: (note: string) => void;
}

/** Forecasts each asset's return over the next bars, from its bars and from your own features. */
export class ReturnsModel extends PipelineModel<ReturnsState, ReturnsEvaluation> {
  /** @internal */
  static override readonly pipeline = returnsPipeline;

  /**
   * Scores the preset on purged walk-forward folds, then fits it on all the bars.
   * @param bars ccxt candles by symbol, a long or wide table, or what `readBars` returns.
   * @throws {QuantwasmError} `INSUFFICIENT_DATA` if the history is too short for the horizon and window.
   */
  static train(bars: BarsInput, options?: ReturnsModelOptions): TrainedReturnsModel {
    return trainModel(ReturnsModel, bars, options);
  }

  /** The same as `train`, on another thread. `options.signal` aborts it. */
  static trainAsync(bars: BarsInput, options?: Abortable<ReturnsModelOptions>): Promise<TrainedReturnsModel> {
    return trainModelAsync(ReturnsModel, bars, options);
  }

  /**
   * Opens what `toJSON` returned, parsed or as text.
   * @throws {QuantwasmError} `CORRUPT_DATA`, `UNSUPPORTED_FORMAT` or `UNSUPPORTED_VERSION`.
   */
  static fromJSON(saved: unknown): ReturnsModel {
    return loadModel(ReturnsModel, saved);
  }

  /** The assets' names, sorted. */
  get assets(): string[] {
    return [...this.settings.assets];
  }

  /** The number of recent bars that a new stream needs to forecast as one that has seen all of history. */
  get warmup(): number {
    return this.settings.warmup;
  }

  /** The fields that its features read, which `predict` and a stream must be given. */
  get fields(): string[] {
    return [...this.state.program.fields.keys()];
  }

  /** A sentence that says what a forecast means. */
  get meaning(): string {
    return describeForecast(this.settings);
  }

  /**
   * Forecasts each bar from that bar and earlier ones, bit-identically to a stream.
   * @param options The options, or only the function `onNote`.
   * @throws {QuantwasmError} `MISSING_COLUMN`, `INTERVAL_MISMATCH`, or `UNKNOWN_ASSET` if no asset is the model's.
   */
  predict(bars: BarsInput, options?: ReturnsPredictOptions | ReturnsPredictOptions["onNote"]): ReturnsForecasts {
    const schema = v.strictObject({ external: externalSchema(), onNote: v.optional(v.function()) });
    const { external = {}, onNote } = parseOptions(
      schema,
      typeof options === "function" ? { onNote: options } : options,
      "predict",
    );
    return predictPanel(this.state, toPanel(bars), external, onNote);
  }

  /** Creates a live stream: empty, or continuing from what `stream.toJSON()` returned. */
  stream(state?: unknown): ReturnsStream {
    return new ReturnsStream(this.state, state);
  }
}
