// Converts a stream state of format version 1, which held rolling statistics, to the state of the feature engine.
import * as v from "valibot";
import { QuantwasmError } from "../../../core/errors.js";
import { integerSchema, numberSchema } from "../../../core/options.js";
import { computeChecksum, defineMigration, deserializeField, numberArraySchema } from "../../../core/serialization.js";
import { fromDensePanel, type Panel } from "../../../data/panel.js";
import { isTimeInRange } from "../../../data/time.js";
import type { LiveFeatureEngine } from "../../../features/live-engine.js";
import type { ReturnsSettings } from "../settings.js";
import { createVersion1Expressions, VARIANCE_WINDOWS } from "./model.js";

/** The index in an asset's `statistics` of the window with each definition's values, in the default preset. */
const HISTORY_INDICES = { $ownSquared: 0, $product: 1, $marketSquared: 2, $relative: 15, $market: 17 };
const FIRST_ENERGY_INDEX = 18;
/** The same for the closes, in the published preset. */
const CLOSES_INDEX = 5;

/** The conversion needs the model, so this step only moves the fields. `restoreVersion1State` completes it. */
export function createStreamMigration() {
  const schema = v.looseObject({
    layout: v.number(),
    last: v.nullable(numberSchema("a time", isTimeInRange)),
    features: v.unknown(),
  });
  return defineMigration(schema, ({ layout, last, features }) => ({
    layout,
    state: { version1: features, time: last },
    before: null,
  }));
}

/**
 * Brings a new `engine` to the state before the last bar of a version-1 stream.
 * @returns That last bar, which the caller pushes, so that it can be revised. Undefined if the stream was empty.
 */
export function restoreVersion1State(
  engine: LiveFeatureEngine,
  settings: ReturnsSettings,
  saved: unknown,
  time: number | null,
  kind: string,
): Panel | undefined {
  const { assets, interval, preset, warmup, betaWindow } = settings;
  if (computeChecksum(createVersion1Expressions(settings).expressions) !== computeChecksum(settings.expressions)) {
    const message = `Cannot restore the ${kind}: it was saved by a model with other features. Call model.stream() and pushAll the last ${warmup} bars.`;
    throw new QuantwasmError("MODEL_MISMATCH", message, { kind });
  }
  const isPublished = preset === "published";
  const counters = v.object({
    memory: v.pipe(
      numberArraySchema(),
      v.check((values) => values.length === assets.length * (isPublished ? 1 : 3), "values for each asset"),
    ),
    seen: v.pipe(v.array(integerSchema(0)), v.length(assets.length)),
  });
  const statistic = v.object({ state: v.optional(numberArraySchema(), []) });
  const statistics = v.pipe(
    v.array(v.pipe(v.array(statistic), v.length(isPublished ? 14 : 22))),
    v.length(assets.length),
  );
  const {
    now,
    before,
    statistics: windows,
  } = deserializeField(saved, kind, "features", v.object({ now: counters, before: counters, statistics }));
  if (time === null) return undefined;
  const hasLastBar = (asset: number) => now.seen[asset] > before.seen[asset];
  // A window's state is its phase and then its values, oldest first.
  const getValues = (asset: number, index: number) => windows[asset][index].state.subarray(1);
  const getEarlierValues = (asset: number, index: number) =>
    getValues(asset, index).subarray(0, hasLastBar(asset) ? -1 : undefined);

  // The replay gives each asset its number of bars and its last closes. Other histories are overwritten afterwards.
  const stepCount = Math.min(warmup, Math.max(...before.seen));
  const close = new Float64Array(stepCount * assets.length).fill(NaN);
  assets.forEach((_, asset) => {
    const closes = isPublished
      ? getEarlierValues(asset, CLOSES_INDEX).filter((value) => value > 0)
      : [before.memory[3 * asset]];
    for (let age = 1; age <= Math.min(stepCount, before.seen[asset]); age++) {
      close[(stepCount - age) * assets.length + asset] = closes[Math.max(0, closes.length - age)];
    }
  });
  const times = new Float64Array(stepCount).map((_, step) => time - (stepCount - step) * interval);
  engine.pushSteps(fromDensePanel({ assets, times, interval, close, notes: [] }));
  assets.forEach((name, asset) => {
    if (!before.seen[asset]) return;
    // The published preset counted down from `betaWindow - 1` after each absence.
    const barsSinceGap = betaWindow - 1 - before.memory[asset];
    const wasPresent = isPublished ? barsSinceGap > 0 : before.memory[3 * asset + 2] === 1;
    engine.overwriteHistory(name, "$step", [wasPresent ? stepCount : stepCount - 1]);
    if (isPublished) {
      engine.overwriteHistory(
        name,
        "$followsGap",
        new Float64Array(betaWindow).map((_, k) => Number(betaWindow - k === barsSinceGap)),
      );
      return;
    }
    engine.overwriteHistory(name, "$index", [-before.memory[3 * asset + 1]]);
    const energyIndices = VARIANCE_WINDOWS.map((length, k) => [`$energy${length}`, FIRST_ENERGY_INDEX + k] as const);
    for (const [definition, index] of [...Object.entries(HISTORY_INDICES), ...energyIndices]) {
      engine.overwriteHistory(name, definition, getEarlierValues(asset, index));
    }
  });
  const getLastClose = (asset: number) =>
    isPublished ? getValues(asset, CLOSES_INDEX).at(-1)! : now.memory[3 * asset];
  const lastCloses = Float64Array.from(assets, (_, asset) => (hasLastBar(asset) ? getLastClose(asset) : NaN));
  return fromDensePanel({ assets, times: Float64Array.of(time), interval, close: lastCloses, notes: [] });
}
