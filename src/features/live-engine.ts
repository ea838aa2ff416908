// The engine of a live stream: single time steps that can be previewed or revised, and a state that can be saved.
import * as v from "valibot";
import binary, { WindowLayout } from "#wasm/features";
import { QuantwasmError } from "../core/errors.js";
import { INPUT_LIMITS } from "../core/limits.js";
import type { StepMode } from "../core/revisable-stream.js";
import { computeChecksum, createCorruptDataError, deserializeField } from "../core/serialization.js";
import { numberArraySchema, serializeNumbers } from "../core/serialization.js";
import { ParallelWorkspace } from "../wasm/parallel.js";
import type { FeatureBlock } from "./batch.js";
import type { Bars } from "./block-buffers.js";
import type { FeatureProgram } from "./compiler.js";
import { type Dtype, FeatureEngine } from "./engine.js";

// The copies of an asset's variables.
const CURRENT = 0;
const BEFORE_PUSH = 1;
const BEFORE_PREVIEW = 2;

const MAX_STEPS = 72;
/** Kernels index an asset's bars with 32-bit integers. The margin exceeds the rows of a panel. */
const MAX_BAR_COUNT = 1_900_000_000;

const savedStateSchema = () =>
  v.strictObject({
    layout: v.number(),
    global: numberArraySchema(),
    assets: v.pipe(
      v.array(
        v.strictObject({ name: v.string(), variables: numberArraySchema(), histories: v.array(numberArraySchema()) }),
      ),
      v.maxLength(INPUT_LIMITS.assets),
    ),
    lastAssets: v.nullable(v.array(v.string())),
  });

/** It validates neither times nor values. Assets are identified by their exact names, and must be sorted as in a panel. */
export class LiveFeatureEngine extends FeatureEngine {
  /** The assets of the last step pushed, or null if there is none. */
  private lastAssets: string[] | null = null;
  private readonly histories = this.program.stages
    .flat()
    .flatMap((step) => (step.operator.kind === "history" ? { ...step, offset: this.cacheOffsets.get(step)! } : []));

  constructor(program: FeatureProgram, dtype: Dtype) {
    super(new ParallelWorkspace(binary, 1), program, dtype, MAX_STEPS);
  }

  /** The assets that have a state. */
  get assets(): string[] {
    return [...this.states.keys()];
  }

  /** Returns the number of bars that `asset` has had since it was added or removed. */
  getBarCount(asset: string): number {
    const state = this.states.get(asset);
    return state === undefined ? 0 : this.workspace.doubles[state / 8 + 1];
  }

  /**
   * Computes the features of time step `step` of `bars`. Read them with `copyRows` or `copyColumns`.
   * A revision may have other assets than the step that it replaces, and must follow a push.
   */
  runStep(bars: Bars, step: number, mode: StepMode): void {
    const assets: string[] = [];
    for (let row = bars.rowOffsets[step]; row < bars.rowOffsets[step + 1]; row++)
      assets.push(bars.assets[bars.assetIndices[row]]);
    // Everything that can fail comes before the first change of state.
    this.buffers.reserveCapacity(assets.length, assets.length);
    const newAssets = assets.filter((asset) => !this.states.has(asset));
    const states = [this.globalState, ...assets.map((asset) => this.getState(asset))];
    if (assets.some((asset) => this.getBarCount(asset) > MAX_BAR_COUNT)) {
      const message = "An asset has had 1.9 billion bars, which is the limit. Remove it and replay its recent bars.";
      throw new QuantwasmError("LIMIT_EXCEEDED", message, { limit: MAX_BAR_COUNT });
    }
    if (mode === "revise") {
      const lastStates = (this.lastAssets ?? []).flatMap((asset) => this.states.get(asset) ?? []);
      this.copyVariables([this.globalState, ...lastStates], BEFORE_PUSH, CURRENT);
    }
    this.copyVariables(states, CURRENT, mode === "preview" ? BEFORE_PREVIEW : BEFORE_PUSH);
    this.runBlock(bars, step, step + 1);
    if (mode !== "preview") return void (this.lastAssets = assets);
    this.copyVariables(states, BEFORE_PREVIEW, CURRENT);
    for (const asset of newAssets) this.removeAsset(asset);
  }

  /** Pushes the time steps of `bars` from `firstStep` on, in blocks. The last can be revised afterwards. */
  pushSteps(bars: Bars, onBlock?: (block: FeatureBlock) => void, firstStep = 0): void {
    const lastStep = bars.times.length - 1;
    const copyColumns: FeatureBlock["copyColumns"] = (columns, offset) => this.copyColumns(columns, offset);
    for (let startStep = firstStep, endStep = 0; startStep <= lastStep; startStep = endStep) {
      endStep = startStep === lastStep ? lastStep + 1 : Math.min(lastStep, startStep + MAX_STEPS);
      if (startStep === lastStep) this.runStep(bars, lastStep, "push");
      else this.runBlock(bars, startStep, endStep);
      onBlock?.({ startStep, endStep, start: bars.rowOffsets[startStep], end: bars.rowOffsets[endStep], copyColumns });
    }
  }

  /**
   * Replaces the newest values that the windows over `definition` keep for `asset`, as if its last bars had had
   * `values`. Values older than the history are ignored, and so is a definition that no window reads.
   */
  overwriteHistory(asset: string, definition: string, values: ArrayLike<number>): void {
    const state = this.getState(asset);
    const { doubles } = this.workspace;
    const barCount = this.getBarCount(asset);
    const node = this.program.definitionNodes.get(definition);
    for (const { offset, length, source, frameIndex } of this.histories) {
      if (source !== node || frameIndex > 0) continue;
      const history = (state + offset) / 8;
      const end = history + 1 + barCount - doubles[history];
      for (let age = 1; age <= Math.min(barCount, length, values.length); age++)
        doubles[end - age] = values[values.length - age];
    }
    for (const step of this.program.stages.flat().filter(({ operator }) => operator.cellCount !== undefined)) {
      this.workspace.writeStruct(WindowLayout, state + this.cacheOffsets.get(step)!, { cacheEnd: -1 });
    }
  }

  private copyVariables(states: readonly number[], source: number, target: number): void {
    const { doubles } = this.workspace;
    const count = this.program.variableCount;
    for (const state of states)
      doubles.copyWithin(state / 8 + target * count, state / 8 + source * count, state / 8 + (source + 1) * count);
  }

  /** A hash of the operators that have state, and of their order. */
  private computeLayoutHash(): number {
    const steps = this.program.stages
      .flat()
      .filter(({ operator }) => operator.variableCount || operator.kind === "history");
    return computeChecksum(
      steps.map(({ operator, length, frameIndex, variableIndex }) => [
        operator.kernel,
        length,
        frameIndex,
        variableIndex,
      ]),
    );
  }

  /** Returns the state as plain JSON, without an envelope. Caches are left out, since kernels rebuild them. */
  serializeState() {
    const { doubles } = this.workspace;
    const serializeVariables = (state: number) =>
      serializeNumbers(doubles.subarray(state / 8, state / 8 + 2 * this.program.variableCount));
    const serializeHistories = (state: number) =>
      this.histories.map(({ offset, length, frameIndex }) => {
        const history = (state + offset) / 8;
        const barCount = doubles[state / 8 + frameIndex + 1];
        const end = history + 1 + barCount - doubles[history];
        return barCount ? serializeNumbers(doubles.subarray(end - Math.min(barCount, length), end)) : [];
      });
    const assets = Array.from(this.states, ([name, state]) => ({
      name,
      variables: serializeVariables(state),
      histories: serializeHistories(state),
    }));
    return {
      layout: this.computeLayoutHash(),
      global: serializeVariables(this.globalState),
      assets,
      lastAssets: this.lastAssets,
    };
  }

  /**
   * Loads what `serializeState` returned into a new engine. `kind` names the saved object in errors.
   * @throws {QuantwasmError} `MODEL_MISMATCH` if other features saved it, or `CORRUPT_DATA`.
   */
  restoreState(saved: unknown, kind: string): void {
    const { layout, global, assets, lastAssets } = deserializeField(saved, kind, "state", savedStateSchema());
    if (layout !== this.computeLayoutHash()) {
      const message = `Cannot restore the ${kind}: it was saved with other features. Create a new one and replay recent bars.`;
      throw new QuantwasmError("MODEL_MISMATCH", message, { kind });
    }
    const count = this.program.variableCount;
    const frameIndices = [...new Set([0, ...this.program.stages.flat().map(({ frameIndex }) => frameIndex)])];
    const assertValid = (isValid: boolean) => {
      if (!isValid) throw createCorruptDataError(kind, "its state does not fit its features");
    };
    assertValid(global.length === 2 * count);
    this.workspace.doubles.set(global, this.globalState / 8);
    const revisableAssets = new Set(lastAssets);
    for (const { name, variables, histories } of assets) {
      assertValid(
        variables.length === 2 * count && histories.length === this.histories.length && !this.states.has(name),
      );
      for (const index of frameIndices) {
        const barCount = variables[index + 1];
        const revisedCount = barCount - variables[count + index + 1];
        assertValid(Number.isInteger(barCount) && barCount >= 0 && barCount <= MAX_BAR_COUNT);
        assertValid(!revisableAssets.has(name) || ([0, 1, 2].includes(revisedCount) && revisedCount <= barCount));
      }
      // The memory is new, so the zeros in it mark every cache as invalid.
      const state = this.getState(name) / 8;
      const { doubles } = this.workspace;
      doubles.set(variables, state);
      this.histories.forEach(({ offset, length, frameIndex }, k) => {
        const barCount = variables[frameIndex + 1];
        assertValid(histories[k].length === Math.min(barCount, length));
        doubles[state + offset / 8] = barCount - histories[k].length;
        doubles.set(histories[k], state + offset / 8 + 1);
      });
    }
    this.lastAssets = lastAssets;
  }
}
