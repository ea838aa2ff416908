// The saved form of a volatility model.
import * as v from "valibot";
import { INPUT_LIMITS } from "../../core/limits.js";
import { integerSchema, nonNegativeSchema, numberSchema, positiveSchema } from "../../core/options.js";
import {
  createCorruptDataError,
  decodeFloat32Base64,
  defineMigration,
  deserializeField,
  encodeFloat32Base64,
} from "../../core/serialization.js";
import { getAssetKey } from "../../data/panel.js";
import { type Calendar, calendarSchema } from "../../data/quality/index.js";
import { DAY } from "../../data/time.js";
import { ensembleSchema, serializeEnsemble } from "../../ensemble/ensemble.js";
import { FIELDS, SOURCES } from "../../microstructure/sources.js";

import { createBuckets, listSources, MAX_CELLS } from "./buckets/grid.js";
import { MAX_BUCKET_SECONDS } from "./buckets/reading.js";
import { MAX_PUBLISHED_BUCKETS } from "./dataset.js";
import type { Reference } from "./features/feature-set.js";
import { Forecaster } from "./forecaster.js";
import { PRESETS } from "./presets/index.js";
import { OBJECTIVES, type VolatilitySettings } from "./settings.js";

const KIND = "volatility model";
const MIN_CONTINUOUS_FRACTION = 0.9;
const MAX_ASSUMED_CLOSURE = 14 * DAY;
/** Version 2 adds `calibration`, `calendar` and `settings.objective`. */
export const FORMAT = /* @__PURE__ */ (() => ({
  kind: KIND,
  migrations: [defineMigration(v.looseObject({}), (body) => ({ ...body, calibration: 1 }))],
}))();

export function serializeForecaster({ settings, reference, ensemble, calibration, calendar }: Forecaster): object {
  const { ids, grids, typical } = reference;
  // NaN is canonicalized, because its bits differ between processors.
  const encodeArray = (values: Float32Array) =>
    encodeFloat32Base64(values.map((value) => (Number.isNaN(value) ? NaN : value)));
  return {
    settings: structuredClone(settings),
    reference: { ids: Array.from(ids), grids: mapArrays(grids, encodeArray), typical: mapArrays(typical, encodeArray) },
    ensemble: serializeEnsemble(ensemble),
    calibration,
    ...(calendar && { calendar: structuredClone(calendar) }),
  };
}

function mapArrays<Result>(arrays: Record<string, Float32Array>, transform: (values: Float32Array) => Result) {
  return Object.fromEntries(Object.entries(arrays).map(([name, values]) => [name, transform(values)]));
}

export function deserializeForecaster(saved: unknown): Forecaster {
  const body = deserializeField(saved, KIND, undefined, bodySchema());
  const { settings, reference: encoded } = body;
  const stockCount = settings.stocks.length;
  const cellCount = stockCount * encoded.ids.length;
  if (cellCount > MAX_CELLS) throw createCorruptDataError(KIND, "it has too many buckets and stocks");
  const names = PRESETS[settings.preset].featureSet.listReferenceNames(settings);
  const decodeArrays = (group: "grids" | "typical", length: number) => {
    const entries = names[group].map((name) => {
      const values = decodeFloat32Base64(encoded[group][name] ?? "", length, KIND, name);
      const isOutOfRange = (value: number) => Math.abs(value) === Infinity || (group === "typical" && value < 0);
      if (values.some(isOutOfRange)) throw createCorruptDataError(KIND, `${name} is out of range`);
      return [name, values] as const;
    });
    return Object.fromEntries(entries);
  };
  const ids = Float64Array.from(encoded.ids);
  const reference = { ids, grids: decodeArrays("grids", cellCount), typical: decodeArrays("typical", stockCount) };
  const featureCount = countFeatures(settings, reference);
  const ensemble = deserializeField(body.ensemble, KIND, "members", ensembleSchema(KIND, featureCount));
  if (!ensemble.length || ensemble.some(({ members }) => !members.length))
    throw createCorruptDataError(KIND, "it lacks members");
  const calendar = settings.layout.interval ? (body.calendar ?? estimateCalendar(settings, reference)) : undefined;
  if ((calendar?.interval ?? 0) !== settings.layout.interval)
    throw createCorruptDataError(KIND, "its calendar has another interval");
  return new Forecaster(settings, reference, ensemble, body.calibration, calendar);
}

/** Version 1 has no calendar. Unless its training buckets were nearly full and contiguous, any gap may be a closure. */
function estimateCalendar({ layout: { bucket, interval } }: VolatilitySettings, { ids, typical }: Reference): Calendar {
  const barCount = ids.length * Math.max(0, ...(typical["bars.count.0"] ?? []).filter(Number.isFinite));
  const isContinuous = barCount * interval >= MIN_CONTINUOUS_FRACTION * (ids.at(-1)! - ids[0] + 1000 * bucket);
  return { interval, closures: [], maxIdleGap: interval + (isContinuous ? 0 : MAX_ASSUMED_CLOSURE) };
}

/** Counts the features by computing them for one empty bucket, with one candidate neighbor. */
function countFeatures(settings: VolatilitySettings, { grids, typical }: Reference): number {
  const { layout, stocks, preset } = settings;
  const ids = Float64Array.of(0);
  const reference = { ids, grids: mapArrays(grids, (grid) => grid.subarray(0, stocks.length)), typical };
  const buckets = createBuckets(layout, stocks, [
    { source: listSources(layout)[0], stock: stocks[0], ids, lastSeconds: ids, values: new Float32Array() },
  ]);
  // The stock index is the last feature.
  return [...PRESETS[preset].featureSet.createFeaturizer(settings, reference)(buckets).features].length + 1;
}

function bodySchema() {
  const fieldNames = SOURCES.flatMap((source) => FIELDS[source].map(({ names }) => `${source}.${names[0]}`));
  const hasPrices = (fields: string[]) =>
    fields.length > 0 &&
    listSources({ fields }).every((source) => fields.includes(`${source}.${FIELDS[source][0].names[0]}`));
  const isDistinct = (names: string[]) =>
    names.length > 0 && names.length <= INPUT_LIMITS.assets && new Set(names.map(getAssetKey)).size === names.length;
  const isAscending = (ids: number[]) =>
    ids.length > 0 && ids.length <= MAX_PUBLISHED_BUCKETS && ids.every((id, k) => !(id <= ids[k - 1]));
  const settings = v.strictObject({
    preset: v.picklist(["default", "published"]),
    layout: v.strictObject({
      bucket: integerSchema(1, MAX_BUCKET_SECONDS),
      timed: v.boolean(),
      fields: v.pipe(v.array(v.picklist(fieldNames)), v.check(hasPrices, "a list that has each source's price")),
      interval: nonNegativeSchema,
    }),
    stocks: v.pipe(v.array(v.string()), v.check(isDistinct, "a list of distinct names")),
    ordered: v.boolean(),
    rescaled: v.boolean(),
    walkForward: v.optional(v.boolean()),
    objective: v.optional(v.picklist(OBJECTIVES)),
  });
  const ids = v.pipe(v.array(numberSchema()), v.check(isAscending, "a list of buckets in ascending order"));
  const arrays = v.record(v.string(), v.string());
  const reference = v.strictObject({ ids, grids: arrays, typical: arrays });
  return v.strictObject({
    settings,
    reference,
    ensemble: v.unknown(),
    calibration: positiveSchema,
    calendar: v.optional(calendarSchema()),
  });
}
