// The accumulator of every exponentially weighted statistic.
import binary from "#wasm/ema";
import { sliceView } from "../data/column.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import { type Accumulator, CHUNK_LENGTH, MIN_KERNEL_LENGTH } from "./accumulator.js";
import { BLOCK_INDEX, BLOCK_LENGTH, COUNT, HALFLIFE, STATE_LENGTH } from "./steps/exponential-state.js";
import { stepAverage, stepCovariance } from "./steps/exponential.js";

export type ExponentialStatistic = "mean" | "variance" | "std" | "covariance";

const pool = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));

/** Recording a value is cheaper than copying the state, so `pushValue` copies it only once in this many pushes. */
const MAX_JOURNAL_LENGTH = 32;

// One-element columns for `stepCovariance`. The fraction makes an engine store them as unboxed doubles.
const xs = [0.5];
const ys = [0.5];
const times = [0.5];
const result = [0.5];

export class ExponentialWindow implements Accumulator {
  readonly isTimed: boolean;
  isEmpty = true;
  private readonly statistic: ExponentialStatistic;
  /** The parameters and state, indexed as in steps/exponential-state.ts. */
  private readonly state: number[];
  /** `state` before the last value, once `replayJournal` has run. */
  private readonly previousState: number[];
  /** The values that `pushValue` has added since `previousState`. */
  private readonly journal = [-0];
  private journalLength = 0;
  /** The time of the last value. */
  private time = 0;

  /** `parameters` are the cells of the state before COUNT. */
  constructor(statistic: ExponentialStatistic, parameters: number[]) {
    this.statistic = statistic;
    // A -0 makes an engine store every state as doubles, which keeps the steps monomorphic.
    this.state = [...parameters, 0, 0, 0, 0, 0, 0, 0, -0];
    this.previousState = this.state.slice();
    this.isTimed = parameters[HALFLIFE] > 0;
  }

  push(x: number, y: number, time: number): number {
    this.saveState();
    this.time = time;
    return this.computeStep(this.state, x, y, time);
  }

  /** The same as `push`, for an average that counts values. */
  pushValue(value: number): number {
    if (this.journalLength === 0 || this.journalLength === MAX_JOURNAL_LENGTH) this.saveState();
    this.journal[this.journalLength++] = value;
    return stepAverage(this.state, value, 0);
  }

  preview(x: number, y: number, time: number): number {
    return this.computeStep(this.state.slice(), x, y, time);
  }

  revise(x: number, y: number): number {
    this.replayJournal();
    copyState(this.previousState, this.state);
    return this.computeStep(this.state, x, y, this.time);
  }

  pushAll(x: Float64Array, y: Float64Array, times: Float64Array, out: Float64Array, isFinal: boolean): void {
    const second = this.statistic === "covariance" ? y : x;
    // A stream's last value goes through `push`, so that it can be revised.
    const kernelLength = x.length < MIN_KERNEL_LENGTH ? 0 : isFinal ? x.length : x.length - 1;
    if (kernelLength > 0) this.runKernel(x, second, times, out, kernelLength);
    for (let i = kernelLength; i < x.length; i++) out[i] = this.push(x[i], second[i], this.isTimed ? times[i] : 0);
  }

  /** Returns the state before and after the last value, or nothing if there is no value. */
  serializeState(): number[] {
    this.replayJournal();
    return this.isEmpty ? [] : [...this.previousState.slice(COUNT), ...this.state.slice(COUNT)];
  }

  restoreState(saved: Float64Array, latest: number): boolean {
    const length = STATE_LENGTH - COUNT;
    if (saved.length !== 2 * length) return saved.length === 0;
    this.isEmpty = false;
    this.time = this.isTimed ? latest : 0;
    return [this.previousState, this.state].every((state, i) => {
      state.splice(COUNT, length, ...saved.subarray(i * length, (i + 1) * length));
      const counters = [state[COUNT], state[BLOCK_INDEX]];
      return counters.every((value) => Number.isInteger(value) && value >= 0) && state[BLOCK_INDEX] < BLOCK_LENGTH;
    });
  }

  private saveState(): void {
    copyState(this.state, this.previousState);
    this.isEmpty = false;
    this.journalLength = 0;
  }

  private replayJournal(): void {
    for (let i = 0; i < this.journalLength - 1; i++) stepAverage(this.previousState, this.journal[i], 0);
    this.journalLength = 0;
  }

  private computeStep(state: number[], x: number, y: number, time: number): number {
    if (this.statistic === "mean") return stepAverage(state, x, time);
    xs[0] = x;
    ys[0] = y;
    times[0] = time;
    stepCovariance(state, xs, ys, times, 1, this.statistic === "std", result);
    return result[0];
  }

  private runKernel(x: Float64Array, y: Float64Array, times: Float64Array, out: Float64Array, length: number): void {
    const { state, statistic } = this;
    pool.run((workspace) => {
      const chunkLength = Math.min(length, CHUNK_LENGTH);
      // The results overwrite x.
      const xAddress = workspace.allocate(8 * chunkLength);
      const yAddress = y === x ? xAddress : workspace.allocate(8 * chunkLength);
      const timesAddress = workspace.allocate(8 * chunkLength);
      const stateAddress = workspace.allocate(8 * STATE_LENGTH);
      const { doubles, kernels } = workspace;
      for (let i = 0; i < STATE_LENGTH; i++) doubles[stateAddress / 8 + i] = state[i];
      for (let start = 0; start < length; start += chunkLength) {
        const count = Math.min(chunkLength, length - start);
        doubles.set(sliceView(x, start, count), xAddress / 8);
        if (y !== x) doubles.set(sliceView(y, start, count), yAddress / 8);
        if (this.isTimed) doubles.set(sliceView(times, start, count), timesAddress / 8);
        const isAverage = statistic === "mean";
        kernels.updateExponential(
          stateAddress,
          xAddress,
          yAddress,
          timesAddress,
          count,
          isAverage,
          statistic === "std",
        );
        out.set(workspace.createView(Float64Array, xAddress, count), start);
      }
      for (let i = COUNT; i < STATE_LENGTH; i++) state[i] = doubles[stateAddress / 8 + i];
    });
  }
}

function copyState(source: number[], target: number[]): void {
  for (let i = COUNT; i < STATE_LENGTH; i++) target[i] = source[i];
}
