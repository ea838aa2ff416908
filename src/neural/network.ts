import binary from "#wasm/neural";
import { type Abortable, trainInBackground } from "../background/client.js";
import type { Serialized } from "../core/serialization.js";
import type { Column } from "../data/column.js";
import { type MatrixInput, type RowMajor, toMatrix } from "../data/matrix.js";
import { allocateResult, checkColumns, copyRow, type Row } from "../data/model-input.js";
import type { ArrowTable } from "../data/table.js";
import { CompiledModelCache } from "../wasm/compiled-model-cache.js";
import { ParallelWorkspace } from "../wasm/parallel.js";
import { compileModel } from "./compiler.js";
import { createFitContext } from "./fit-context.js";
import { fitNetwork, type NetworkHistory, type TrainedNetwork } from "./fit.js";
import { type NetworkOptions, parseNetworkOptions } from "./options.js";
import { predictBlock, predictMatrix } from "./predict.js";
import { deserializeNetwork, serializeNetwork } from "./serialization.js";
import type { NetworkModel } from "./weights.js";

const cache = /* @__PURE__ */ new CompiledModelCache(() => new ParallelWorkspace(binary, 1));
const getProgram = /* @__PURE__ */ cache.memoizeCompiler(compileModel);

/**
 * What `predictRow` returns for a network that is trained on `Labels`: a number for a column, an array for a table of
 * several known columns, and either for any other matrix, which may have one column.
 */
export type NetworkOutput<Labels> = Labels extends Column
  ? number
  : Labels extends readonly Column[] | RowMajor | ArrowTable
    ? number | Float64Array
    : Labels extends readonly (infer Item)[]
      ? NamedOutput<Item>
      : NamedOutput<Labels>;

/** A number if `Labels` has one key, an array if it has several, and either if its keys are unknown or optional. */
export type NamedOutput<Labels, Name = keyof Labels> = string extends keyof Labels
  ? number | Float64Array
  : Labels extends Required<Labels>
    ? true extends (Name extends unknown ? ([keyof Labels] extends [Name] ? true : false) : never)
      ? number
      : Float64Array
    : number | Float64Array;

/**
 * A trained neural network. Named columns are matched to the features by name, and other inputs by position. A NaN or
 * infinite input is replaced by the training mean of its column.
 *
 * @typeParam Output What `predictRow` returns: a number for one output, and an array for several. `train` infers it.
 * For a loaded model, state it as in `Network.fromJSON<number>(saved)`.
 */
export class Network<Output extends number | Float64Array = number | Float64Array> {
  /** The number of values in an input row. */
  readonly features: number;
  /** The feature names, if the network was trained on named columns. */
  readonly names: readonly string[] | undefined;
  /** The number of predicted values for each row. */
  readonly outputs: number;
  /** The number of trainable parameters. */
  readonly parameterCount: number;
  /** The training loss and validation metric of each epoch. */
  readonly history: NetworkHistory;
  readonly #model: NetworkModel;
  readonly #rowBuffer: Float64Array;
  readonly #outputBuffer: Float64Array;

  private constructor({ model, history }: TrainedNetwork) {
    this.features = model.encoder.columns.length;
    this.names = model.encoder.names;
    this.outputs = model.labelScales.length;
    this.parameterCount = model.graph.parameterCount;
    this.history = history;
    this.#model = model;
    this.#rowBuffer = new Float64Array(this.features);
    this.#outputBuffer = new Float64Array(this.outputs);
  }

  /**
   * Trains a network.
   * @param X The features, unscaled, with one row for each sample.
   * @param y The labels, unscaled: a column, or a matrix with one column for each output.
   * @param options The architecture, loss, optimiser and validation rows.
   * @returns The network with the weights of its best validation epoch, or else of its last epoch.
   * @throws {QuantwasmError} `INVALID_OPTION`, `UNKNOWN_OPTION`, `LENGTH_MISMATCH`, `INSUFFICIENT_DATA`,
   * `LIMIT_EXCEEDED` or `OUT_OF_MEMORY` before the first step; `INVALID_VALUE` for a label or weight that the loss does
   * not allow; `NUMERICAL_FAILURE` if training diverges.
   */
  static train<Labels extends Column | MatrixInput>(
    X: MatrixInput,
    y: Labels,
    options?: NetworkOptions,
  ): Network<NetworkOutput<Labels>> {
    return new Network(fitNetwork(createFitContext(X, y, parseNetworkOptions(options))));
  }

  /** Runs `train` on another thread, with the same result and errors. `options.signal` aborts it. */
  static async trainAsync<Labels extends Column | MatrixInput>(
    X: MatrixInput,
    y: Labels,
    options?: Abortable<NetworkOptions>,
  ): Promise<Network<NetworkOutput<Labels>>> {
    return Network.fromJSON((await trainInBackground("Network", [X, y], options)).saved);
  }

  /**
   * Loads a saved network.
   * @param saved The result of `toJSON`, parsed or as text.
   * @throws {QuantwasmError} `UNSUPPORTED_FORMAT`, `UNSUPPORTED_VERSION` or `CORRUPT_DATA`.
   */
  static fromJSON<Output extends number | Float64Array = number | Float64Array>(saved: unknown): Network<Output> {
    return new Network(deserializeNetwork(saved));
  }

  /**
   * Predicts each row of `X`.
   * @returns A row-major array of rows × `outputs` values.
   * @throws {QuantwasmError} `MISSING_COLUMN` or `LENGTH_MISMATCH` if `X` does not have the network's features.
   */
  predict(X: MatrixInput): Float64Array {
    const matrix = toMatrix(X, "X", this.names);
    checkColumns(this, matrix);
    const predictions = allocateResult(matrix.rows, this.outputs);
    predictMatrix(getProgram(this.#model), cache.workspace, matrix, predictions);
    return predictions;
  }

  /**
   * Predicts one row, bit-identically to `predict`.
   * @param row The features, as an array or as a record by name.
   * @returns A number, or an array if `outputs` is above 1.
   * @throws {QuantwasmError} `MISSING_COLUMN` or `LENGTH_MISMATCH` if `row` does not have the network's features.
   */
  predictRow(row: Row): Output {
    copyRow(this, row, this.#rowBuffer, 0);
    predictBlock(getProgram(this.#model), cache.workspace, this.#rowBuffer, this.#outputBuffer);
    return (this.outputs === 1 ? this.#outputBuffer[0] : this.#outputBuffer.slice()) as Output;
  }

  /** Returns the whole model as plain JSON, for `fromJSON`. */
  toJSON(): Serialized {
    return serializeNetwork({ model: this.#model, history: this.history });
  }
}
