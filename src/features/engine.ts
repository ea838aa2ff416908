// Runs a program over blocks of bars, and keeps each asset's state in WebAssembly memory between blocks.
import { BlockLayout, CONSTANT_BYTES, type Instruction, InstructionLayout } from "#wasm/features";
import { type Kernels, WindowLayout } from "#wasm/features";
import type { Floats } from "../data/column.js";
import { SPARE_NODES } from "../rolling/steps/order.js";
import type { ParallelWorkspace } from "../wasm/parallel.js";
import { type Bars, BlockBuffers, TILE_PADDING } from "./block-buffers.js";
import type { FeatureProgram } from "./compiler.js";
import type { Input } from "./graph.js";
import type { KernelName } from "./operators.js";
import type { Step } from "./schedule.js";

export type Dtype = "float64" | "float32";

/** The fewest rows per thread for which a cross-asset stage is split. */
const MIN_PARALLEL_ROWS = 2048;

/**
 * An asset's state starts with three copies of its variables: the current ones, and two that a stream restores from.
 * Its histories and caches follow. Kernels initialize those at the asset's first bar.
 */
export class FeatureEngine {
  readonly buffers: BlockBuffers;
  protected readonly states = new Map<string, number>();
  /** The offset of each step's history or cache in an asset's state. */
  protected readonly cacheOffsets = new Map<Step | number, number>();
  /** The variables of cross-asset operators, laid out as an asset's. */
  protected readonly globalState: number;
  private stateBytes: number;
  private readonly freeStates: number[] = [];
  /** The address of each stage's instructions. */
  private readonly instructions: number[];
  private readonly ArrayType: typeof Float32Array | typeof Float64Array;

  /**
   * @param maxSteps The most time steps in one block.
   * @param maxBars The most bars that any asset will have, which bounds the memory of long windows.
   */
  constructor(
    protected readonly workspace: ParallelWorkspace<Kernels>,
    readonly program: FeatureProgram,
    dtype: Dtype,
    maxSteps: number,
    maxBars = Infinity,
  ) {
    this.ArrayType = dtype === "float32" ? Float32Array : Float64Array;
    this.stateBytes = 3 * 8 * program.variableCount;
    this.globalState = workspace.allocateZeroed(this.stateBytes);
    const typeName = dtype === "float32" ? "Float32" : "Float64";
    const encodeStep = (step: Step): Partial<Instruction> => {
      const { operator, operands, frameIndex, variableIndex, target, length, minPeriods, parameter } = step;
      const { capacity, bytes } = measureCache(step, maxSteps + 1, maxBars);
      const cache = this.stateBytes;
      this.stateBytes += bytes;
      this.cacheOffsets.set(step, cache);
      const [a, b = a, c = a] = operands.map((operand) => this.cacheOffsets.get(operand) ?? (operand as number));
      const kernel = workspace.kernels[operator.kernel.replace("Float64", typeName) as KernelName].value;
      const offsets = { frame: 8 * frameIndex, variables: 8 * variableIndex, cache };
      return { kernel, target, a, b, c, ...offsets, capacity, length, minPeriods, parameter };
    };
    this.instructions = program.stages.map((steps) =>
      workspace.copyInStructs(InstructionLayout, steps.map(encodeStep)),
    );
    const constants = program.constants.flatMap((value) => Array<number>(CONSTANT_BYTES / 8).fill(value));
    this.buffers = new BlockBuffers(workspace, program, this.ArrayType.BYTES_PER_ELEMENT, maxSteps);
    const addresses = { constants: workspace.copyIn(Float64Array.from(constants)), globalState: this.globalState };
    workspace.writeStruct(BlockLayout, this.buffers.address, addresses);
  }

  /** Discards the state of `asset`, whose next bar then counts as its first. */
  removeAsset(asset: string): void {
    const state = this.states.get(asset);
    if (state !== undefined) this.freeStates.push(state);
    this.states.delete(asset);
  }

  /** Returns the address of the state of `asset`, which is created if necessary. */
  protected readonly getState = (asset: string): number => {
    let state = this.states.get(asset);
    if (state !== undefined) return state;
    state = this.freeStates.pop() ?? this.workspace.allocate(this.stateBytes);
    this.workspace.doubles.fill(0, state / 8, state / 8 + 3 * this.program.variableCount);
    this.states.set(asset, state);
    return state;
  };

  /** Computes the features of the time steps `start` to `end - 1`, at most `maxSteps`, and advances the states. */
  runBlock(bars: Bars, start: number, end: number): void {
    const { workspace, buffers } = this;
    buffers.assignPositions(bars, start, end, this.getState);
    if (buffers.rowCount === 0) return;
    this.program.inputs.forEach((input, k) =>
      buffers.writeInput(k, (values) => this.fillInput(input, bars, start, end, values)),
    );
    const isSmall = buffers.rowCount < MIN_PARALLEL_ROWS * workspace.threads;
    this.program.stages.forEach((steps, stage) => {
      const args = [buffers.address, this.instructions[stage], steps.length] as const;
      if (stage % 2 === 0) return workspace.runParallel("runTileStage", buffers.tileCount, ...args, stage === 0);
      const partCount = isSmall || steps.some((step) => step.operator.isCumulative) ? 1 : workspace.threads;
      workspace.runParallel("runCrossStage", partCount, ...args, end - start, partCount);
    });
  }

  /**
   * Copies the last block's values of each feature to `columns`, from index `offset` on.
   * @param rows The rows to copy, counted from the block's first. Default: all.
   */
  copyColumns(columns: readonly Floats[], offset: number, rows?: Int32Array): void {
    const { buffers, workspace, ArrayType } = this;
    const { outputs, outputBytes } = buffers.columns;
    const allPositions = buffers.getPositions();
    const positions = rows?.map((row) => allPositions[row]);
    columns.forEach((column, k) => {
      if (!positions)
        return column.set(workspace.createView<Floats>(ArrayType, buffers.readOutput(k), buffers.rowCount), offset);
      const values = workspace.createView<Floats>(
        ArrayType,
        outputs + k * outputBytes,
        outputBytes / ArrayType.BYTES_PER_ELEMENT,
      );
      for (let i = 0; i < positions.length; i++) column[offset + i] = values[positions[i]];
    });
  }

  /** Copies the last block's features to `out` in row-major order. For one time step it is faster than `copyColumns`. */
  copyRows(out: Floats): void {
    const { outputs, outputBytes } = this.buffers.columns;
    const stride = outputBytes / this.ArrayType.BYTES_PER_ELEMENT;
    const values = this.workspace.createView<Floats>(this.ArrayType, outputs, this.program.names.length * stride);
    let cell = 0;
    for (const position of this.buffers.getPositions()) {
      for (let index = position; index < values.length; index += stride) out[cell++] = values[index];
    }
  }

  /** Writes the `values` of `input` for the time steps `start` to `end - 1`, in row order. */
  private fillInput(input: Input, bars: Bars, start: number, end: number, values: Float64Array): void {
    const { assets, times, rowOffsets, assetIndices } = bars;
    const firstRow = rowOffsets[start];
    if ("field" in input) {
      values.set(bars.fields[input.field].subarray(firstRow, rowOffsets[end]));
    } else if ("computeFromTime" in input) {
      for (let step = start, i = 0; step < end; step++) {
        const value = input.computeFromTime(times[step], bars.interval);
        for (const stop = rowOffsets[step + 1] - firstRow; i < stop; i++) values[i] = value;
      }
    } else {
      const assetValues = new Float64Array(assets.length);
      for (const asset of this.buffers.segmentAssets) assetValues[asset] = input.computeFromAsset(assets[asset]);
      for (let i = 0; i < values.length; i++) values[i] = assetValues[assetIndices[firstRow + i]];
    }
  }
}

/** Returns the size of a step's cache, given the most values that one block appends and that an asset ever has. */
function measureCache({ operator, length }: Step, maxNewCount: number, maxCount: number) {
  const { kind, cellCount } = operator;
  if (kind === "history") {
    // Spare room of half the length amortizes the cost of dropping old values.
    const capacity = Math.min(maxCount, length + Math.max(maxNewCount, length >> 1));
    return { capacity, bytes: 8 * (capacity + TILE_PADDING + 2 * Math.min(length, maxNewCount)) };
  }
  if (cellCount === undefined) return { capacity: 0, bytes: 0 };
  const valueCount = Math.min(maxCount, length + (cellCount ? Math.min(length, maxNewCount) : 1));
  const capacity = cellCount ? valueCount + 4 : 2 * valueCount + SPARE_NODES;
  // A heap node has one cell and two 4-byte links.
  return { capacity, bytes: 8 * (Math.ceil(WindowLayout.size / 8) + capacity * (cellCount || 2)) };
}
