// The latest filtered bars of a stream, from which another model's features are warmed.
import * as v from "valibot";
import { integerSchema, numberSchema } from "../../core/options.js";
import { deserializeField, numberArraySchema, serializeNumbers } from "../../core/serialization.js";
import { mapFields, type Panel, slicePanel } from "../../data/panel.js";
import { isTimeInRange } from "../../data/time.js";

/** For assets with missing bars, the number of time steps may reach this multiple of `capacity`. */
const MAX_STEP_FACTOR = 3;

export class BarHistory {
  /** One panel for each time step, oldest first. */
  readonly steps: Panel[] = [];
  private readonly barCounts = new Map<string, number>();

  /** @param capacity The number of bars that are kept for each asset. */
  constructor(private readonly capacity: number) {}

  getBarCount(asset: string): number {
    return this.barCounts.get(asset) ?? 0;
  }

  /** Appends copies of the time steps of `panel`. With `isRevision`, its only step replaces the last. */
  appendBars(panel: Panel, isRevision = false): void {
    const { steps, capacity } = this;
    const maxSteps = MAX_STEP_FACTOR * capacity;
    const stepCount = panel.times.length;
    if (isRevision) this.countBars(steps.pop(), -1);
    for (let step = Math.max(0, stepCount - maxSteps); step < stepCount; step++) {
      // A view would keep the whole panel in memory, and would change if the caller reused its arrays.
      const view = slicePanel(panel, step, step + 1);
      steps.push({
        ...view,
        times: view.times.slice(),
        assetIndices: view.assetIndices.slice(),
        fields: mapFields(view, (values) => values.slice()),
        notes: [],
      });
      this.countBars(steps.at(-1), 1);
    }
    const isNeeded = ({ assets, assetIndices }: Panel) =>
      assetIndices.some((index) => this.getBarCount(assets[index]) <= capacity);
    while (steps.length > maxSteps || (steps.length > capacity && !isNeeded(steps[0])))
      this.countBars(steps.shift(), -1);
  }

  private countBars(step: Panel | undefined, sign: 1 | -1): void {
    step?.assetIndices.forEach((index) => {
      const asset = step.assets[index];
      this.barCounts.set(asset, this.getBarCount(asset) + sign);
    });
  }

  /** Returns the history as one panel of `assets`, which include those of every step, with the fields that all steps have. */
  toPanel(assets: readonly string[], interval: number): Panel {
    const { steps } = this;
    const indices = new Map(assets.map((name, index) => [name, index]));
    const rowOffsets = new Int32Array(steps.length + 1);
    steps.forEach(({ assetIndices }, step) => (rowOffsets[step + 1] = rowOffsets[step] + assetIndices.length));
    const assetIndices = new Uint16Array(rowOffsets[steps.length]);
    const names = Object.keys(steps[0]?.fields ?? { close: [] }).filter((name) =>
      steps.every(({ fields }) => Object.hasOwn(fields, name)),
    );
    const fields = Object.fromEntries(names.map((name) => [name, new Float64Array(assetIndices.length)]));
    steps.forEach((panel, step) => {
      assetIndices.set(
        panel.assetIndices.map((index) => indices.get(panel.assets[index])!),
        rowOffsets[step],
      );
      for (const name of names) fields[name].set(panel.fields[name], rowOffsets[step]);
    });
    return {
      assets,
      times: Float64Array.from(steps, ({ times }) => times[0]),
      interval,
      rowOffsets,
      assetIndices,
      fields,
      notes: [],
    };
  }

  serializeState(assets: readonly string[]): object {
    const { times, rowOffsets, assetIndices, fields } = this.toPanel(assets, NaN);
    const savedFields = Object.entries(fields).map(([name, values]) => [name, serializeNumbers(values)]);
    return { times: [...times], rowOffsets: [...rowOffsets], assetIndices: [...assetIndices], fields: savedFields };
  }

  /** Appends what `serializeState` returned for the same `assets`. `kind` names the saved object in errors. */
  restoreState(saved: unknown, assets: readonly string[], interval: number, kind: string): void {
    const schema = v.strictObject({
      times: v.array(numberSchema("a time", isTimeInRange)),
      rowOffsets: v.array(integerSchema(0)),
      assetIndices: v.array(integerSchema(0, assets.length - 1)),
      fields: v.array(v.strictTuple([v.string(), numberArraySchema()])),
    });
    const isConsistent = ({ times, rowOffsets, assetIndices, fields }: v.InferOutput<typeof schema>) =>
      rowOffsets.length === times.length + 1 &&
      rowOffsets[0] === 0 &&
      rowOffsets.at(-1) === assetIndices.length &&
      times.every(
        (_, step) =>
          rowOffsets[step] <= rowOffsets[step + 1] &&
          assetIndices
            .slice(rowOffsets[step], rowOffsets[step + 1])
            .every((index, k, indices) => !(index <= indices[k - 1])),
      ) &&
      fields.some(([name]) => name === "close") &&
      fields.every(([, values]) => values.length === assetIndices.length);
    const { times, rowOffsets, assetIndices, fields } = deserializeField(
      saved,
      kind,
      "history",
      v.pipe(schema, v.check(isConsistent, "bars in time and asset order")),
    );
    this.appendBars({
      assets,
      times: Float64Array.from(times),
      interval,
      rowOffsets: Int32Array.from(rowOffsets),
      assetIndices: Uint16Array.from(assetIndices),
      fields: Object.fromEntries(fields),
      notes: [],
    });
  }
}
