import type { Abortable } from "../../background/client.js";
import type { TableInput } from "../../data/table.js";
import { loadModel, PipelineModel, type TrainedModel, trainModel, trainModelAsync } from "../../training/model.js";
import type { ActionsEvaluation } from "./evaluate.js";
import type { ActionsModelOptions } from "./options.js";
import { actionsPipeline } from "./pipeline.js";
import { type ActionsDecisions, type ActionsState, predictTable } from "./policy.js";
import { ActionsStream } from "./stream.js";

export type TrainedActionsModel = TrainedModel<ActionsModel>;

/** Decides whether to take or pass each candidate trade, from its features. */
export class ActionsModel extends PipelineModel<ActionsState, ActionsEvaluation> {
  /** @internal */
  static override readonly pipeline = actionsPipeline;

  /**
   * Scores the preset on purged folds of dates, then fits the final model.
   * @param table A record of columns or an Arrow table, with a row for each trade: a date, features and returns.
   * @param options The columns' roles, the folds and the ensemble.
   * @returns The model, with its out-of-fold scores in `evaluation`.
   * @throws {QuantwasmError} `MISSING_OPTION` if no features are named; `MISSING_COLUMN`, `AMBIGUOUS_COLUMN` or
   * `INVALID_VALUE` for a malformed table; `INSUFFICIENT_DATA` for too few dates or rows; `INVALID_OPTION`.
   */
  static train(table: TableInput, options?: ActionsModelOptions): TrainedActionsModel {
    return trainModel(ActionsModel, table, options);
  }

  /** The same as `train`, on another thread. `options.signal` aborts it. */
  static trainAsync(table: TableInput, options?: Abortable<ActionsModelOptions>): Promise<TrainedActionsModel> {
    return trainModelAsync(ActionsModel, table, options);
  }

  /**
   * Opens a saved model.
   * @param saved What `toJSON` returned, parsed or as text.
   * @throws {QuantwasmError} `CORRUPT_DATA` or `UNSUPPORTED_VERSION`.
   */
  static fromJSON(saved: unknown): ActionsModel {
    return loadModel(ActionsModel, saved);
  }

  /** The features' names, in the order that a row given as an array must have. */
  get features(): string[] {
    return [...this.settings.columns.features];
  }

  /** The probability from which a trade is taken. */
  get threshold(): number {
    return this.state.threshold;
  }

  /**
   * Decides on each row, in the table's order, bit-identically to a new stream that is given the rows in date order.
   * @param table The features, and optionally the date and weight. A row with a weight of 0 is passed.
   * @returns The columns `row`, `probability` and `action`.
   * @throws {QuantwasmError} `MISSING_COLUMN` or `INVALID_VALUE`.
   */
  predict(table: TableInput): ActionsDecisions {
    return predictTable(this.state, table);
  }

  /**
   * Creates a live stream.
   * @param state What `stream.toJSON()` returned, to continue from. Default: an empty stream.
   * @throws {QuantwasmError} `MODEL_MISMATCH` if `state` has other features or another `fill`; `CORRUPT_DATA`.
   */
  stream(state?: unknown): ActionsStream {
    return new ActionsStream(this.state, state);
  }
}
