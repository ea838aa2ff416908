import { MAX_BINS, PartitionLayout, type PartitionSplit, PartitionSplitLayout } from "#wasm/boosting";
import type { BinnedRows } from "./binned.js";
import { padRowCount, type TrainingWorkspace } from "./workspace.js";

/** A split of the tree that is being grown. `movedRows` rows of `leaf` move to `newLeaf`. */
export interface AppliedSplit extends Omit<PartitionSplit, "table"> {
  gain: number;
  movedRows: number;
  /** For a categorical feature, the bins that go left. */
  leftCategories?: Uint16Array;
}

const MIN_STRIPE_ROWS = 4096;

/** Divides the rows into at most one stripe per thread. `listBytes` is the size of all stripes' row lists. */
export function planStripes({ threads, kernels }: TrainingWorkspace, rowCount: number, leafCount: number) {
  const wordCount = padRowCount(rowCount) / 64;
  const stripeCount = Math.max(1, Math.min(threads, Math.floor(rowCount / MIN_STRIPE_ROWS)));
  const listBytes = stripeCount * kernels.getStripeBytes(wordCount, stripeCount, leafCount);
  return { wordCount, stripeCount, leafCount, listBytes };
}

/** The assignment of binned rows to a tree's leaves. */
export class Partition {
  readonly address: number;
  readonly stripeCount: number;
  /** Address of each row's u16 leaf index. */
  readonly leafOfRow: number;
  private readonly split: number;
  private readonly table: number;

  constructor(
    private readonly workspace: TrainingWorkspace,
    binned: BinnedRows,
    readonly maxLeaves: number,
  ) {
    const stripes = planStripes(workspace, binned.matrix.rows, maxLeaves);
    const lists = workspace.allocate(stripes.listBytes);
    this.stripeCount = stripes.stripeCount;
    this.leafOfRow = workspace.allocateZeroed(2 * padRowCount(binned.matrix.rows));
    this.address = workspace.copyInStruct(PartitionLayout, { ...binned, ...stripes, lists, leafOfRow: this.leafOfRow });
    this.split = workspace.allocate(PartitionSplitLayout.size);
    this.table = workspace.allocate(MAX_BINS);
  }

  /** Assigns the rows of the bit mask at address `rowMask` to leaf 0, then applies `splits` in order. */
  assignRows(rowMask: number, splits: readonly AppliedSplit[] = []): void {
    this.workspace.writeStruct(PartitionLayout, this.address, { rowMask });
    this.workspace.runParallel("initRootPartition", this.stripeCount, this.address);
    for (const split of splits) this.applySplit(split);
  }

  applySplit(split: AppliedSplit): void {
    this.workspace.runParallel("applySplit", this.stripeCount, this.address, this.writeSplit(split));
  }

  /** Writes `split` as a PartitionSplit struct, and returns its address. */
  writeSplit(split: AppliedSplit): number {
    const { workspace, table } = this;
    if (split.leftCategories) {
      const goesLeft = workspace.createView(Uint8Array, table, MAX_BINS).fill(0);
      for (const bin of split.leftCategories) goesLeft[bin] = 1;
    }
    workspace.writeStruct(PartitionSplitLayout, this.split, split);
    workspace.writeStruct(PartitionSplitLayout, this.split, { table: split.leftCategories ? table : 0 });
    return this.split;
  }
}
