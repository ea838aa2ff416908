// The buffers of one block of bars, and the assignment of its rows to segments and tiles.
// assembly/features/instruction.ts defines these terms.
import {
  BlockLayout,
  type Kernels,
  QUANTILE_SCRATCH_BYTES,
  RANK_SCRATCH_BYTES_PER_VALUE,
  SegmentLayout,
  SpanLayout,
} from "#wasm/features";
import type { Panel } from "../data/panel.js";
import type { ParallelWorkspace } from "../wasm/parallel.js";
import type { FeatureProgram } from "./compiler.js";

/** The parts of a panel that an engine reads. `interval` may be NaN. */
export type Bars = Pick<Panel, "assets" | "times" | "interval" | "rowOffsets" | "assetIndices" | "fields">;

/** A tile ends after this many values, so that its registers stay in the cache. */
const TILE_LENGTH = 1024;
/** Or after this many assets, so that the pages of their states stay in the TLB. */
const TILE_ASSETS = 32;
/** Kernels may write a few values past the end of a tile. */
export const TILE_PADDING = 8;

/** Rounds `bytes` up to an odd number of cache lines, so that equal offsets in adjacent columns use different sets. */
const padBytes = (bytes: number) => 64 * (Math.ceil(bytes / 64) | 1);

export class BlockBuffers {
  /** The address of the `Block` struct. */
  readonly address: number;
  /** The addresses of the first block column and the first output column, and the bytes between columns. */
  columns = { columns: 0, columnBytes: 0, outputs: 0, outputBytes: 0 };
  private tables = { positions: 0, segments: 0, tileOffsets: 0, rowOffsets: 0, rowColumn: 0 };
  private rowCapacity = 0;
  private segmentCapacity = 0;
  /** The number of rows of each asset in the block. */
  private rowCounts = new Int32Array(0);
  /** The shape of the last block if every asset had every step, in which case the next can reuse its positions. */
  private denseShape = "";
  /** The asset index of each segment. */
  segmentAssets: number[] = [];
  rowCount = 0;
  tileCount = 0;

  constructor(
    private readonly workspace: ParallelWorkspace<Kernels>,
    private readonly program: FeatureProgram,
    private readonly bytesPerOutput: number,
    private readonly maxSteps: number,
  ) {
    this.address = workspace.copyInStruct(BlockLayout, { bytesPerOutput });
  }

  /** Allocates buffers for at least `rowCount` rows and `segmentCount` assets. Capacities grow geometrically. */
  reserveCapacity(rowCount: number, segmentCount: number): void {
    if (rowCount <= this.rowCapacity && segmentCount <= this.segmentCapacity) return;
    const { workspace, program, maxSteps } = this;
    const growCapacity = (needed: number, capacity: number) =>
      needed > capacity ? Math.max(needed, 2 * capacity) : capacity;
    const rowCapacity = growCapacity(rowCount, this.rowCapacity);
    const segmentCapacity = growCapacity(segmentCount, this.segmentCapacity);
    const positionCount = rowCapacity + (1 + TILE_PADDING) * segmentCapacity;
    const columnBytes = padBytes(8 * positionCount);
    const outputBytes = padBytes(this.bytesPerOutput * positionCount);
    const registerBytes = padBytes(8 * Math.min(positionCount, TILE_LENGTH + maxSteps + TILE_PADDING));
    // A thread's `Tile`, and then scratch for a quantile, for `slideWholeRuns`, or for a cross-asset rank.
    const rankBytes = (RANK_SCRATCH_BYTES_PER_VALUE + 16) * (segmentCapacity + 8);
    const scratchBytes = 64 + padBytes(Math.max(QUANTILE_SCRATCH_BYTES, 128 * (maxSteps + 1), rankBytes));
    const threadBytes = scratchBytes + program.registerCount * registerBytes;
    const threads = workspace.allocate(threadBytes * workspace.threads);
    const outputs = workspace.allocate(outputBytes * program.names.length);
    const columns = {
      columns: workspace.allocate(columnBytes * program.columnCount),
      columnBytes,
      outputs,
      outputBytes,
    };
    const tables = {
      rowColumn: workspace.allocate(columnBytes),
      spans: workspace.allocate(program.stages.length > 1 ? SpanLayout.size * rowCapacity : 0),
      quads: workspace.allocate(2 * rowCapacity),
      pairs: workspace.allocate(8 * (rowCapacity + 1)),
      positions: workspace.allocate(4 * rowCapacity),
      segments: workspace.allocate(SegmentLayout.size * segmentCapacity),
      tileOffsets: workspace.allocate(4 * (segmentCapacity + 1)),
      rowOffsets: workspace.allocate(4 * (maxSteps + 1)),
    };
    workspace.writeStruct(BlockLayout, this.address, {
      ...columns,
      ...tables,
      threads,
      threadBytes,
      scratchBytes,
      registerBytes,
    });
    Object.assign(this, { columns, tables, rowCapacity, segmentCapacity, denseShape: "" });
  }

  /** Groups the rows of the time steps `start` to `end - 1` by asset, with a counting sort. */
  assignPositions(bars: Bars, start: number, end: number, getState: (asset: string) => number): void {
    const { assets, rowOffsets } = bars;
    const { workspace } = this;
    const assetIndices = bars.assetIndices.subarray(rowOffsets[start], rowOffsets[end]);
    const rowCount = (this.rowCount = assetIndices.length);
    const isDense = rowCount === (end - start) * assets.length;
    if (this.rowCounts.length < assets.length) this.rowCounts = new Int32Array(2 * assets.length);
    const rowCounts = this.rowCounts.fill(isDense ? end - start : 0, 0, assets.length);
    if (!isDense) for (let row = 0; row < rowCount; row++) rowCounts[assetIndices[row]]++;
    const segmentAssets: number[] = (this.segmentAssets = []);
    for (let asset = 0; asset < assets.length; asset++) if (rowCounts[asset]) segmentAssets.push(asset);
    const states = segmentAssets.map((asset) => getState(assets[asset]));
    this.reserveCapacity(rowCount, states.length);

    const { tables } = this;
    const denseShape = isDense ? `${end - start} ${assets.length}` : "";
    if (isDense && denseShape === this.denseShape) {
      states.forEach((state, k) =>
        workspace.writeStruct(SegmentLayout, tables.segments + k * SegmentLayout.size, { state }),
      );
      return;
    }
    this.denseShape = denseShape;
    workspace.runInScope(() => {
      const cursors = workspace.allocate(4 * assets.length);
      const assetIndicesAddress = workspace.copyIn(assetIndices);
      const integers = workspace.createView(Int32Array, 0, workspace.capacity / 4);
      const spareLength = Math.min(1, this.program.timeframes.size);
      this.tileCount = 0;
      for (let k = 0, position = 0, tileStart = -Infinity; k < states.length; k++) {
        if (position - tileStart >= TILE_LENGTH || k % TILE_ASSETS === 0) {
          integers[tables.tileOffsets / 4 + this.tileCount++] = k;
          tileStart = position = k && (position + TILE_PADDING) & -4;
        }
        const segment = { state: states[k], position, length: rowCounts[segmentAssets[k]] };
        workspace.writeStruct(SegmentLayout, tables.segments + k * SegmentLayout.size, segment);
        integers[cursors / 4 + segmentAssets[k]] = position;
        position += segment.length + spareLength;
      }
      integers[tables.tileOffsets / 4 + this.tileCount] = states.length;
      for (let step = start; step <= end; step++)
        integers[tables.rowOffsets / 4 + step - start] = rowOffsets[step] - rowOffsets[start];
      workspace.kernels.buildPermutation(this.address, assetIndicesAddress, end - start, cursors);
      if (this.program.stages.length > 1)
        workspace.kernels.buildSpans(this.address, states.length, end - start, tables.rowColumn);
    });
  }

  /** Calls `fill` with an array for the values of input `index` in row order, and moves them to its block column. */
  writeInput(index: number, fill: (values: Float64Array) => void): void {
    const { workspace } = this;
    const column = this.columns.columns + index * this.columns.columnBytes;
    // With one segment, positions are rows.
    const source = this.segmentAssets.length > 1 ? this.tables.rowColumn : column;
    fill(workspace.createView(Float64Array, source, this.rowCount));
    if (source !== column) workspace.kernels.permuteColumn(this.address, source, column, false, false);
  }

  /** Returns the address of output `index` in row order. It is valid until the next call. */
  readOutput(index: number): number {
    const column = this.columns.outputs + index * this.columns.outputBytes;
    if (this.segmentAssets.length <= 1) return column;
    this.workspace.kernels.permuteColumn(this.address, column, this.tables.rowColumn, true, this.bytesPerOutput === 4);
    return this.tables.rowColumn;
  }

  /** Returns a view of each row's position. */
  getPositions(): Int32Array {
    return this.workspace.createView(Int32Array, this.tables.positions, this.rowCount);
  }
}
