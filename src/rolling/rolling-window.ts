// The accumulator of every window statistic. It keeps the window's values in JavaScript, and runs the shared steps
// here for a few values or in WebAssembly for many.
import { QUANTILE_SCRATCH_BYTES, WindowLayout, readWindow } from "#wasm/rolling-order";
import { sliceView } from "../data/column.js";
import type { InstancePool } from "../wasm/instance-pool.js";
import type { Workspace } from "../wasm/workspace.js";
import { type Accumulator, CHUNK_LENGTH, EMPTY_COLUMN, MIN_KERNEL_LENGTH } from "./accumulator.js";
import { removeValue, slideOrder, SPARE_NODES } from "./steps/order.js";
import { CELL_COUNT_MASK, PAIRED, QUANTILE } from "./steps/statistics.js";
import { canStep, slideSums, stepSums } from "./steps/sums.js";
import { findStart, Window } from "./steps/window.js";

type KernelWorkspace = Workspace<
  Record<string, (window: number, from: number, to: number, out: number, scratch: number) => void>
>;

export interface WindowKernel {
  /** The bit field of steps/statistics.ts. */
  readonly statistic: number;
  /** The name of the kernel in the binary of `pool`. */
  readonly kernel: string;
  readonly pool: InstancePool<KernelWorkspace>;
}

/** A kernel call copies the window in and out. Copying this many values costs as much as one push. */
const COPIES_PER_PUSH = 16;
/** Each kernel call computes its first and last few windows without SIMD, so its chunks are longer than others. */
const MIN_CHUNK_LENGTH = 4 * CHUNK_LENGTH;
const SPARE_CAPACITY = 256;

const EMPTY_LINKS = /* @__PURE__ */ new Int32Array(0);
const result = /* @__PURE__ */ new Float64Array(1);

export abstract class RollingWindow extends Window implements Accumulator {
  override x = EMPTY_COLUMN;
  override y = EMPTY_COLUMN;
  override times = EMPTY_COLUMN;
  override cells = EMPTY_COLUMN;
  override links = EMPTY_LINKS;
  readonly isTimed: boolean;
  private readonly descriptor: WindowKernel;
  protected readonly statistic: number;
  private readonly isPaired: boolean;
  /** The index after the newest value. */
  protected end = 0;

  constructor(descriptor: WindowKernel, length: number, duration: number, minPeriods: number, parameter: number) {
    super();
    this.descriptor = descriptor;
    // An engine may have boxed it as a double, which would make every comparison with it slow.
    this.statistic = descriptor.statistic | 0;
    this.length = length;
    this.duration = duration;
    this.minPeriods = minPeriods;
    this.parameter = parameter;
    this.isTimed = length === 0;
    this.isPaired = (this.statistic & PAIRED) !== 0;
  }

  get isEmpty(): boolean {
    return this.end === 0;
  }

  push(x: number, y: number, time: number): number {
    if (this.end === this.x.length) this.compactColumns();
    if (this.isTimed) this.times[this.end] = time;
    return this.setValue(this.end++, x, y);
  }

  preview(x: number, y: number, time: number): number {
    if (this.end === this.x.length) this.compactColumns();
    const { start, pivot } = this;
    const value = this.push(x, y, time);
    this.evictValue(--this.end);
    if (this.pivot !== pivot) this.cacheEnd = -1;
    this.start = start;
    this.pivot = pivot;
    return value;
  }

  revise(x: number, y: number): number {
    this.evictValue(this.end - 1);
    return this.setValue(this.end - 1, x, y);
  }

  pushAll(x: Float64Array, y: Float64Array, times: Float64Array, out: Float64Array, isFinal: boolean): void {
    const { length } = x;
    if (!isFinal && length < MIN_KERNEL_LENGTH + (this.end - this.start) / COPIES_PER_PUSH) {
      for (let i = 0; i < length; i++) out[i] = this.push(x[i], this.isPaired ? y[i] : 0, this.isTimed ? times[i] : 0);
      return;
    }
    for (let start = 0, count = 0; start < length; start += count) {
      // A kernel call first rebuilds the cache from the window, so a chunk is many windows long.
      const windowLength = Math.max(this.end - this.start, this.length);
      count = Math.min(
        length - start,
        Math.max(MIN_CHUNK_LENGTH, Math.min(32 * windowLength, 2 ** 20), 4 * windowLength),
      );
      const chunks = [x, this.isPaired && y, this.isTimed && times].map(
        (column) => column && sliceView(column, start, count),
      );
      const keepsState = !isFinal || start + count < length;
      this.descriptor.pool.run((workspace) =>
        this.runKernel(workspace, chunks, sliceView(out, start, count), keepsState),
      );
    }
  }

  /** Returns the pivot, then the window's part of each column in use. */
  serializeState(): number[] {
    const columns = [this.x, this.y, this.times].flatMap((column) => Array.from(column.subarray(this.start, this.end)));
    return [Math.max(-1, this.pivot - this.start)].concat(columns);
  }

  restoreState(state: Float64Array, latest: number): boolean {
    const [pivot] = state;
    const count = (state.length - 1) / (1 + Number(this.isPaired) + Number(this.isTimed));
    if (!Number.isInteger(count) || !Number.isInteger(pivot) || pivot < -1 || pivot >= count) return false;
    const columns = [1, 1 + count, state.length - count].map((start) => state.subarray(start, start + count));
    const times = columns[2];
    const isInWindow = (time: number, i: number) => latest - time < this.duration && time <= (times[i + 1] ?? latest);
    if (this.isTimed ? !times.every(isInWindow) : count > this.length) return false;
    this.storeWindow(columns, 0, count, pivot);
    return true;
  }

  /** Appends `chunks` (of x, y and times, or false if unused) to a copy of the window, and computes their results. */
  private runKernel(
    workspace: KernelWorkspace,
    chunks: (Float64Array | false)[],
    out: Float64Array,
    keepsState: boolean,
  ): void {
    const from = this.end - this.start;
    const to = from + out.length;
    const slotCount = this.countSlots(to);
    const cellBytes = 8 * this.countCells(slotCount);
    const columns = [this.x, this.y, this.times];
    const addresses = chunks.map((chunk, k) => {
      const address = workspace.allocate(chunk ? 8 * to : 0);
      if (chunk && from > 0) workspace.doubles.set(columns[k].subarray(this.start, this.end), address / 8);
      if (chunk) workspace.doubles.set(chunk, address / 8 + from);
      return address;
    });
    const window = workspace.allocate(WindowLayout.size);
    workspace.writeStruct(WindowLayout, window, {
      x: addresses[0],
      y: addresses[this.isPaired ? 1 : 0],
      times: addresses[2],
      length: this.length,
      duration: this.duration,
      minPeriods: this.minPeriods,
      parameter: this.parameter,
      start: 0,
      pivot: Math.max(-1, this.pivot - this.start),
      cells: workspace.allocate(cellBytes),
      slotCount,
      cacheEnd: -1,
      links: workspace.allocate(8 * slotCount),
      indexMask: -1,
    });
    const results = workspace.allocate(8 * (out.length + 3));
    const scratch = workspace.allocate(this.statistic === QUANTILE ? QUANTILE_SCRATCH_BYTES : 2 * cellBytes);
    workspace.kernels[this.descriptor.kernel](window, from, to, results, scratch);
    out.set(workspace.createView(Float64Array, results, out.length));
    if (!keepsState) return;
    const { start, pivot } = workspace.readStruct<Pick<Window, "start" | "pivot">>(readWindow, window);
    this.storeWindow(
      addresses.map((address) => workspace.doubles.subarray(address / 8)),
      start,
      to,
      pivot,
    );
  }

  private setValue(i: number, x: number, y: number): number {
    if (this.slotCount === 0) {
      this.slotCount = this.countSlots(this.x.length);
      this.cells = new Float64Array(this.countCells(this.slotCount));
      if (this.statistic === QUANTILE) this.links = new Int32Array(this.slotCount + this.x.length);
    }
    this.x[i] = x;
    if (this.isPaired) this.y[i] = y;
    return this.computeStep(i);
  }

  /** Removes the newest value, at index `i`, from the cache. */
  protected evictValue(i: number): void {
    if (this.cacheEnd >= 0) this.cacheEnd = i;
  }

  protected compactColumns(): void {
    this.storeWindow([this.x, this.y, this.times], this.start, this.end, this.pivot);
  }

  /** Copies indices `start` to `end - 1` of the columns to the front of this window's, resizing them if necessary. */
  private storeWindow([x, y, times]: Float64Array[], start: number, end: number, pivot: number): void {
    const capacity = 2 * (end - start) + SPARE_CAPACITY;
    const isReusable = this.x.length >= 0.75 * capacity && this.x.length <= 4 * capacity;
    const copyColumn = (source: Float64Array, current: Float64Array) => {
      const target = isReusable ? current : new Float64Array(capacity);
      target.set(source.subarray(start, end));
      return target;
    };
    this.x = copyColumn(x, this.x);
    if (this.isPaired) this.y = copyColumn(y, this.y);
    if (this.isTimed) this.times = copyColumn(times, this.times);
    if (!isReusable) this.slotCount = 0;
    this.start = 0;
    this.end = end - start;
    this.pivot = Math.max(-1, pivot - start);
    this.cacheEnd = -1;
  }

  /** Adds the value at index `i` to the cache, and returns the statistic. */
  protected abstract computeStep(i: number): number;
  /** Returns the number of cache slots needed for columns of `capacity` values. */
  protected abstract countSlots(capacity: number): number;

  private countCells(slotCount: number): number {
    return slotCount * (this.statistic & CELL_COUNT_MASK || 1);
  }
}

/** A window that caches partial sums. */
export class SumWindow extends RollingWindow {
  protected computeStep(i: number): number {
    const start = findStart(this, this.start, i);
    if (canStep(this.statistic, this, start, i)) return stepSums(this.statistic, this, start, i);
    slideSums(this.statistic, this, i, i + 1, result);
    return result[0];
  }

  protected countSlots(capacity: number): number {
    return (this.isTimed ? capacity : Math.min(capacity, 2 * this.length)) + 4;
  }
}

/**
 * A `SumWindow` of the mean, with a push that is short enough for an engine to inline. It serves the run of full
 * windows that share a pivot. During a run, the cache is invalid and `cells` holds only the suffix sums.
 */
export class MeanWindow extends SumWindow {
  /** The index after the run, or 0 once any other operation has ended it. */
  private runEnd = 0;
  private prefixSum = -0;

  /** The same as `push`, for a window that counts values. */
  pushValue(value: number): number {
    // The unary plus stops an engine from boxing the result of the other branch.
    if (value !== value || (this.end >= this.runEnd && !this.startRun())) return +this.push(value, value, 0);
    this.x[this.end++] = value;
    this.prefixSum += value - this.centerX;
    return this.centerX + (this.cells[this.pivot - ++this.start] + this.prefixSum) / this.length;
  }

  override pushAll(...columns: Parameters<SumWindow["pushAll"]>): void {
    this.runEnd = 0;
    super.pushAll(...columns);
  }

  protected override computeStep(i: number): number {
    this.runEnd = 0;
    return super.computeStep(i);
  }

  /** Starts a run, if the pivot expires at the next value and the other values of that window are finite. */
  private startRun(): boolean {
    const count = this.length - 1;
    if (this.pivot > this.start || this.end - this.start <= count || count === 0) return false;
    this.runEnd = 0;
    if (this.end + count > this.x.length) this.compactColumns();
    if (this.slotCount === 0) return false;
    const { x, cells } = this;
    const pivot = this.end - 1;
    const center = x[pivot];
    let sum = 0;
    for (let lag = 0; lag < count; lag++) cells[lag] = sum += x[pivot - lag] - center;
    this.cacheEnd = -1;
    if (sum - sum !== 0) return false;
    this.pivot = pivot;
    this.centerX = center;
    this.prefixSum = 0;
    this.runEnd = Math.min(this.end + count, x.length);
    return true;
  }
}

/** A window that caches the order of its values. */
export class OrderWindow extends RollingWindow {
  protected computeStep(i: number): number {
    slideOrder(this.statistic, this, i, i + 1, result);
    return result[0];
  }

  protected override evictValue(i: number): void {
    super.evictValue(i);
    // A preview may have advanced the cache past index i.
    if (this.cacheStart > i) this.cacheEnd = -1;
    if (this.cacheEnd >= 0) removeValue(this.statistic, this, i);
  }

  protected countSlots(capacity: number): number {
    return 2 * capacity + SPARE_NODES;
  }
}
