// The WebAssembly memory of one fit, and its optimisation step.
import { AdamOptimizerLayout, BatchLayout, GATHER_ROWS_PER_PART, TILE_ROWS, VALUES_PER_PART } from "#wasm/neural";
import { sum } from "../core/math.js";
import type { NetworkFitContext } from "./fit-context.js";
import { type TrainingBuffers, TrainingPasses } from "./passes.js";
import type { NetworkWeights } from "./weights.js";
import { CACHE_LINE_VALUES, computeScratchBytes, createBatch, type NeuralWorkspace } from "./workspace.js";

export class NetworkTrainer {
  readonly passes: TrainingPasses;
  readonly buffers: TrainingBuffers;
  /** The number of optimisation steps so far. */
  stepCount = 0;
  /** Values per stored row: the encoded columns, the labels and the weight. */
  private readonly rowWidth: number;
  private readonly orderAddress: number;
  private readonly optimizer: number;

  constructor(
    private readonly workspace: NeuralWorkspace,
    private readonly context: NetworkFitContext,
  ) {
    const { graph, training, batchSize, options, conventions } = context;
    const count = graph.parameterCount;
    // An odd number of cache lines, so that features map to different cache sets.
    const pitch = 4 * CACHE_LINE_VALUES * (Math.ceil(batchSize / CACHE_LINE_VALUES) | 1);
    this.rowWidth = training.X.cols + training.y.cols + 1;
    const batch = createBatch(workspace, batchSize, pitch, computeScratchBytes(graph));
    const inputs = workspace.allocateZeroed(this.rowWidth * pitch);
    const labels = inputs + training.X.cols * pitch;
    const rowWeights = labels + training.y.cols * pitch;
    const parameters = workspace.allocateZeroed(4 * count);
    const gradients = workspace.allocateZeroed(4 * count);
    const statistics = workspace.allocateZeroed(4 * graph.statisticCount);
    this.buffers = { parameters, gradients, statistics, batch, inputs, labels, rowWeights, pitch };
    this.optimizer = workspace.copyInStruct(AdamOptimizerLayout, {
      ...conventions.adam,
      beta1Power: 1,
      beta2Power: 1,
      count,
      parameters,
      gradients,
      firstMoments: workspace.allocateZeroed(4 * count),
      secondMoments: workspace.allocateZeroed(4 * count),
      weightDecay: options.weightDecay,
      clipNorm: options.clipNorm,
    });
    this.passes = new TrainingPasses(workspace, graph, this.buffers, conventions);
    this.orderAddress = this.storeRows();
  }

  /** A view of the row addresses, in the order that batches read them. The caller shuffles it in place. */
  get rowOrder(): Uint32Array {
    return this.workspace.createView(Uint32Array, this.orderAddress, this.context.training.X.rows);
  }

  copyWeights(): NetworkWeights {
    const { workspace, buffers, context } = this;
    return {
      parameters: workspace.copyOut(Float32Array, buffers.parameters, context.graph.parameterCount),
      statistics: workspace.copyOut(Float32Array, buffers.statistics, context.graph.statisticCount),
    };
  }

  setWeights({ parameters, statistics }: NetworkWeights): void {
    this.workspace.createView(Float32Array, this.buffers.parameters, parameters.length).set(parameters);
    this.workspace.createView(Float32Array, this.buffers.statistics, statistics.length).set(statistics);
  }

  /** Loads `rows` rows from index `start` of `rowOrder`. `seed` determines the batch's dropout and noise. */
  loadBatch(start: number, rows: number, seed: number): void {
    const { batch, inputs } = this.buffers;
    const { momentum, averagesFirstBatches } = this.context.conventions;
    const movingAlpha = Math.max(1 - momentum, averagesFirstBatches ? 1 / (this.stepCount + 1) : 0);
    const partCount = Math.ceil(rows / GATHER_ROWS_PER_PART);
    this.workspace.writeStruct(BatchLayout, batch, { rows, seed, movingAlpha });
    this.workspace.runParallel("gatherRows", partCount, batch, this.orderAddress + 4 * start, this.rowWidth, inputs);
  }

  /** Runs one Adam step on the loaded batch of `rowCount` rows, and returns the loss before the step. */
  runStep(rowCount: number, learningRate: number): number {
    const { workspace, optimizer } = this;
    const loss = this.passes.runForward(rowCount);
    this.passes.runBackward(rowCount);
    workspace.kernels.beginAdamStep(optimizer, learningRate);
    workspace.runParallel("applyAdamStep", Math.ceil(this.context.graph.parameterCount / VALUES_PER_PART), optimizer);
    this.stepCount++;
    return loss;
  }

  /** Stores the rows row-major, so that a shuffled batch reads few cache lines. Returns the address of `rowOrder`. */
  private storeRows(): number {
    const { workspace, rowWidth } = this;
    const { training, encoder, labelScales, options } = this.context;
    const { X, y, weights } = training;
    const rowsAddress = workspace.allocate(4 * X.rows * rowWidth);
    const orderAddress = workspace.allocate(4 * (X.rows + TILE_ROWS));
    const values = workspace.createView(Float32Array, rowsAddress, X.rows * rowWidth);
    // The padding of the last batch reads entries past `X.rows`, which point to row 0.
    const order = workspace.createView(Uint32Array, orderAddress, X.rows + TILE_ROWS).fill(rowsAddress, X.rows);
    const weightScale = weights && options.scaleWeights ? sum(weights) / X.rows : 1;
    encoder.encodeRows(X, 0, X.rows, values, rowWidth, 1);
    for (let i = 0; i < X.rows; i++) {
      order[i] = rowsAddress + 4 * i * rowWidth;
      values[(i + 1) * rowWidth - 1] = weights ? weights[i] / weightScale : 1;
      for (let j = 0; j < y.cols; j++) {
        const { shift, scale } = labelScales[j];
        values[i * rowWidth + X.cols + j] = (y.data[i * y.cols + j] - shift) / (scale || 1);
      }
    }
    return orderAddress;
  }
}
