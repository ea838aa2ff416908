// Once the bins exceed the cache, loading a leaf's scattered rows costs as much as summing them. Sorting the rows by
// the most used split features makes each leaf's rows contiguous. Sums are exact, so the trees do not change.
import { KEY_BITS, KeyBitLayout, type RowArrays, RowOrderLayout } from "#wasm/boosting";
import { sum } from "../../core/math.js";
import { MAX_WORKSPACE_BYTES } from "../../wasm/workspace.js";
import type { BinnedRows } from "./binned.js";
import { getBinCount } from "./bins.js";
import type { AppliedSplit } from "./partition.js";
import type { TrainingWorkspace } from "./workspace.js";

const MIN_DATA_BYTES = 2 ** 22;
const MAX_SCRATCH_BYTES = 2 ** 29;
/** A sort costs about as much as a tree, so sorts follow rounds 3, 9, 27, ..., if MIN_REMAINING_TREES remain. */
const SORT_INTERVAL_FACTOR = 3;
const MIN_REMAINING_TREES = 12;
/** Unbalanced trees, whose splits move less than this fraction of the rows, do not repay a sort. */
const MIN_MOVED_FRACTION = 0.5;
const MAX_BITS_PER_FEATURE = 7;
/** A sort is skipped if fewer bits of its key than this differ from the previous key. */
const MIN_NEW_KEY_BITS = 4;

/** The sort window and the scratch space per thread. Rows narrower than a cache line gain from a larger window. */
function getWindowSize({ rowBytes }: BinnedRows) {
  const windowRows = rowBytes < 64 ? 2 ** 18 : 2 ** 16;
  return { windowRows, scratchBytes: windowRows * (Math.max(rowBytes, 8) + 8) };
}

export function shouldReorderRows({ top, threads }: TrainingWorkspace, binned: BinnedRows): boolean {
  const { rows } = binned.matrix;
  const freeBytes = Math.min(MAX_SCRATCH_BYTES, (MAX_WORKSPACE_BYTES - top) / 2 - 2 * rows);
  return rows * (binned.rowBytes + 8) >= MIN_DATA_BYTES && threads * getWindowSize(binned).scratchBytes <= freeBytes;
}

export class RowReorderer {
  /** For each feature, the rows that its splits have moved since the last sort. */
  private readonly movedRows: Float64Array;
  private keyBitIds = new Set<string>();
  private treeCount = 0;
  private nextSortRound = SORT_INTERVAL_FACTOR;

  constructor(
    private readonly workspace: TrainingWorkspace,
    private readonly binned: BinnedRows,
    private readonly arrays: RowArrays,
  ) {
    this.movedRows = new Float64Array(binned.matrix.cols);
  }

  recordTree(splits: readonly AppliedSplit[]): void {
    for (const { feature, movedRows } of splits) this.movedRows[feature] += movedRows;
    this.treeCount++;
  }

  /** Sorts the rows if `completedRounds` of `roundCount` is a scheduled round and a sort is worthwhile. */
  sortIfDue(completedRounds: number, roundCount: number): void {
    if (completedRounds !== this.nextSortRound) return;
    const movedFraction = sum(this.movedRows) / this.treeCount / this.binned.matrix.rows;
    const remainingTrees = (roundCount - completedRounds) * this.arrays.outputCount;
    if (movedFraction >= MIN_MOVED_FRACTION && remainingTrees >= MIN_REMAINING_TREES) {
      this.workspace.runInScope(() => this.sortRows());
    }
    this.nextSortRound *= SORT_INTERVAL_FACTOR;
    this.movedRows.fill(0);
    this.treeCount = 0;
  }

  private sortRows(): void {
    const { workspace, arrays } = this;
    const { matrix, isWide, byRow, rowBytes, byColumn, columnBytes } = this.binned;
    const keyBits = this.chooseKeyBits();
    const keyBitIds = new Set(keyBits.map(({ column, multiplier }) => `${column} ${multiplier}`));
    if (keyBitIds.difference(this.keyBitIds).size < MIN_NEW_KEY_BITS) return;
    this.keyBitIds = keyBitIds;
    const window = getWindowSize(this.binned);
    const order = workspace.allocate(4 * arrays.rowCount);
    const scratch = workspace.allocate(workspace.threads * window.scratchBytes);
    const rowOrder = workspace.copyInStruct(RowOrderLayout, { ...window, rowCount: matrix.rows, order, scratch });
    const windowCount = Math.ceil(matrix.rows / window.windowRows);
    const permuteRows = (array: number, itemBytes: number) =>
      workspace.runParallel("permuteRows", windowCount, rowOrder, array, itemBytes);
    workspace.runParallel("computeRowOrder", windowCount, rowOrder, workspace.copyInStructs(KeyBitLayout, keyBits));
    permuteRows(byRow, rowBytes);
    for (let j = 0; j < matrix.cols; j++) permuteRows(byColumn + j * columnBytes, isWide ? 2 : 1);
    for (let k = 0; k < arrays.outputCount; k++) permuteRows(arrays.scores + 8 * arrays.rowCount * k, 8);
    for (const array of [arrays.labels, arrays.weights]) if (array) permuteRows(array, 4);
  }

  /** Each key bit bisects the bins of one feature. Its priority is movedRows², halved for each earlier bit. */
  private chooseKeyBits() {
    const { features, byColumn, columnBytes, isWide } = this.binned;
    const candidates = [...this.movedRows].flatMap((rows, j) =>
      Array.from({ length: MAX_BITS_PER_FEATURE }, (_, bit) => ({ j, bit, priority: (rows * rows) / (1 << bit) })),
    );
    candidates.sort((a, b) => b.priority - a.priority);
    return Array.from({ length: KEY_BITS }, (_, i) => {
      const { j, bit } = candidates[i % candidates.length];
      const multiplier = Math.floor(65536 / getBinCount(features[j])) << bit;
      return { column: byColumn + j * columnBytes, multiplier, isWide };
    });
  }
}
