import type { Forest } from "../forest.js";
import { predictForest } from "../predict.js";
import type { BinnedRows } from "./binned.js";
import { Partition } from "./partition.js";
import { getChunkCount, padRowCount, type TrainingWorkspace } from "./workspace.js";

/** The running scores of binned rows: `rowCount` f64 values for each output, at `address`. */
export class Scores {
  readonly address: number;
  /** The padded row count. */
  readonly rowCount: number;
  readonly partition: Partition;

  /** Initializes the scores to the raw predictions of `forest`. */
  constructor(
    private readonly workspace: TrainingWorkspace,
    private readonly binned: BinnedRows,
    forest: Forest,
    maxLeaves: number,
  ) {
    const outputCount = forest.base.length;
    this.rowCount = padRowCount(binned.matrix.rows);
    this.address = workspace.allocateZeroed(8 * this.rowCount * outputCount);
    this.partition = new Partition(workspace, binned, maxLeaves);
    const initial = forest.trees.length ? predictForest(forest, binned.matrix, "identity") : undefined;
    forest.base.forEach((base, output) => {
      const scores = this.createView(output).fill(base);
      if (initial) for (let i = 0; i < scores.length; i++) scores[i] = initial[i * outputCount + output];
    });
  }

  /** The scores of `output`, valid until the workspace's next allocation. */
  createView(output: number): Float64Array {
    const address = this.address + 8 * this.rowCount * output;
    return this.workspace.createView(Float64Array, address, this.binned.matrix.rows);
  }

  /** Adds to each row's score for `output` the value of its leaf in `partition`. */
  addLeafValues(output: number, leafValues: Float64Array): void {
    const { workspace, rowCount, partition } = this;
    const scores = this.address + 8 * rowCount * output;
    workspace.runInScope(() => {
      const values = workspace.copyIn(leafValues);
      workspace.runParallel("addLeafValues", getChunkCount(rowCount), rowCount, scores, partition.leafOfRow, values);
    });
  }
}
