// Joins external series to bars as of the time when each value became known.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { formatTruncatedList, formatValue } from "../core/format.js";
import { lowerBound } from "../core/math.js";
import { parseOptions } from "../core/options.js";
import { deserializeField } from "../core/serialization.js";
import { checkLength, type Column, isColumn, toFloat64 } from "./column.js";
import { createIntervalSchema, getCloseTime } from "./interval.js";
import { getAssetKey, toAssetName, type Panel } from "./panel.js";
import type { TableColumn } from "./table.js";
import { formatTime, isTimeInRange, readTimes, type TimeColumn } from "./time.js";

/** Observations of a variable that is not part of the bars, in any order. */
export interface ExternalSeries {
  /** When each value became known, which may be later than the period that it describes. */
  readonly time: TimeColumn;
  /** A missing value is not an observation. */
  readonly value: Column;
  /** The asset of each value. Without it, every asset sees every value. */
  readonly asset?: TableColumn;
  /** The longest time from a value's `time` to the close of a bar that sees it, in milliseconds or as "8h". Default: no limit. */
  readonly maxAge?: number | string;
}

interface Observations {
  readonly times: number[];
  readonly values: number[];
}

/** The key of observations that apply to all assets. */
const ALL_ASSETS = "";

/** The as-of join of one external series. Batch and streaming features both use it. */
export class AsOfSeries {
  #observations = new Map<string, Observations>();
  #observationsByName = new Map<string, Observations | undefined>();
  #maxAge?: number;

  constructor(
    readonly name: string,
    series?: ExternalSeries,
  ) {
    if (series) this.add(series);
  }

  /** Adds observations. If it throws, nothing is added. */
  add(series: ExternalSeries): void {
    this.prepareAddition(series)();
  }

  /** Validates `series`, and returns the function that adds it, which does not throw. */
  prepareAddition(series: ExternalSeries): () => void {
    const argument = `external.${this.name}`;
    const columnSchema = v.custom<Column>(isColumn, "a column");
    const schema = v.strictObject({
      time: columnSchema,
      value: columnSchema,
      asset: v.optional(columnSchema),
      maxAge: v.optional(createIntervalSchema()),
    });
    const { time, value, asset, maxAge } = parseOptions(schema, series, argument);
    const times = readTimes(time, `${argument}.time`);
    const values = toFloat64(value, `${argument}.value`);
    const names = asset && Array.from(asset as Iterable<unknown>, toAssetName);
    checkLength(values, times.length, `${argument}.value`);
    if (names) checkLength(names, times.length, `${argument}.asset`);
    const rows = [...values.keys()].filter((row) => !Number.isNaN(values[row]));
    const invalidRow = rows.find((row) => !isTimeInRange(times[row]) || names?.[row] === "");
    if (invalidRow !== undefined) {
      throw new QuantwasmError(
        "INVALID_VALUE",
        `${argument}, row ${invalidRow}: the value has no valid time or asset.`,
        { argument },
      );
    }
    const keysByName = new Map<string, string>();
    const groups = Map.groupBy(
      rows.sort((a, b) => times[a] - times[b]),
      (row) => (names ? keysByName.getOrInsertComputed(names[row], getAssetKey) : ALL_ASSETS),
    );
    if (this.#observations.size && groups.size && this.#observations.has(ALL_ASSETS) !== !names) {
      throw new QuantwasmError(
        "INVALID_ARGUMENT",
        `${argument}.asset must be given for all observations or for none.`,
        { argument },
      );
    }
    for (const [key, group] of groups) {
      const existing = this.#observations.get(key);
      for (const [position, row] of group.entries()) {
        const index = existing ? lowerBound(existing.times, times[row]) : -1;
        const previousRow = group[position - 1];
        const other =
          times[previousRow] === times[row]
            ? values[previousRow]
            : existing?.times[index] === times[row]
              ? existing.values[index]
              : values[row];
        if (other === values[row]) continue;
        const message = `${argument} has two different values${names ? ` for ${formatValue(names[row])}` : ""} at ${formatTime(times[row])}: ${other} and ${values[row]}.`;
        throw new QuantwasmError("AMBIGUOUS_VALUE", message, { argument, asset: names?.[row], time: times[row] });
      }
    }
    return () => {
      for (const [key, group] of groups) {
        const observations = this.#observations.getOrInsert(key, { times: [], values: [] });
        for (const row of group) {
          const index = lowerBound(observations.times, times[row]);
          if (observations.times[index] === times[row]) continue;
          observations.times.splice(index, 0, times[row]);
          observations.values.splice(index, 0, values[row]);
        }
      }
      this.#observationsByName.clear();
      this.#maxAge = maxAge ?? this.#maxAge;
    };
  }

  /** Returns the last value for `asset` that was known at `closeTime`, or NaN if there is none within `maxAge`. */
  getValue(asset: string, closeTime: number): number {
    const observations = this.#observationsByName.getOrInsertComputed(asset, this.#findObservations);
    if (!observations) return NaN;
    const index = findLastKnown(observations.times, closeTime);
    return index >= 0 && closeTime - observations.times[index] <= (this.#maxAge ?? Infinity)
      ? observations.values[index]
      : NaN;
  }

  /** Throws `UNKNOWN_ASSET` if there are observations, but none for any of `assets`. */
  checkAssets(assets: readonly string[]): void {
    if (!this.#observations.size || assets.some(this.#findObservations)) return;
    const argument = `external.${this.name}`;
    const actual = [...this.#observations.keys()];
    const message = `${argument} has none of the assets ${formatTruncatedList(assets)}. Its assets are ${formatTruncatedList(actual)}.`;
    throw new QuantwasmError("UNKNOWN_ASSET", message, { argument, expected: assets, actual });
  }

  #findObservations = (asset: string) =>
    this.#observations.get(getAssetKey(asset)) ?? this.#observations.get(ALL_ASSETS);

  /** Removes the observations that no bar closing at or after `closeTime` can see. */
  discardBefore(closeTime: number): void {
    for (const { times, values } of this.#observations.values()) {
      const count = Math.max(0, findLastKnown(times, closeTime));
      times.splice(0, count);
      values.splice(0, count);
    }
  }

  toJSON(): { time: number[]; value: number[]; asset?: string[]; maxAge?: number } {
    const entries = [...this.#observations];
    return {
      time: entries.flatMap(([, { times }]) => times),
      value: entries.flatMap(([, { values }]) => values),
      ...(!this.#observations.has(ALL_ASSETS) && {
        asset: entries.flatMap(([key, { times }]) => times.map(() => key)),
      }),
      ...(this.#maxAge && { maxAge: this.#maxAge }),
    };
  }
}

/** Returns the index of the last element of `times` that is at most `closeTime`, or -1. */
function findLastKnown(times: readonly number[], closeTime: number): number {
  const index = lowerBound(times, closeTime);
  return times[index] === closeTime ? index : index - 1;
}

/** The external series of a stream, by field name. */
export class ExternalStore {
  readonly series = new Map<string, AsOfSeries>();

  /** Adds observations to the series, or new series. If it throws, nothing is added. */
  add(external: Readonly<Record<string, ExternalSeries>>): this {
    if (typeof external !== "object" || external === null) {
      const message = `\`external\` must be a record of series by name, not ${formatValue(external)}.`;
      throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "external" });
    }
    if (Object.hasOwn(external, "close")) {
      throw new QuantwasmError("INVALID_OPTION", 'An `external` series cannot be named "close".', {
        option: "external",
      });
    }
    const additions = Object.entries<ExternalSeries>(external).map(([name, observations]) => {
      const series = this.series.get(name) ?? new AsOfSeries(name);
      return { series, commit: series.prepareAddition(observations) };
    });
    for (const { series, commit } of additions) {
      commit();
      this.series.set(series.name, series);
    }
    return this;
  }

  /** Returns `panel` with one more field for each series. A series replaces a field of the same name. */
  join(panel: Panel): Panel {
    if (!this.series.size) return panel;
    const { assets, times, interval, rowOffsets, assetIndices } = panel;
    const joined = Array.from(this.series, ([name, series]) => {
      const values = new Float64Array(assetIndices.length);
      for (let step = 0, row = 0; step < times.length; step++) {
        const closeTime = getCloseTime(times[step], interval || 0);
        for (; row < rowOffsets[step + 1]; row++) values[row] = series.getValue(assets[assetIndices[row]], closeTime);
      }
      return [name, values] as const;
    });
    const availableFields = [
      ...new Set([...(panel.availableFields ?? Object.keys(panel.fields)), ...this.series.keys()]),
    ];
    return { ...panel, fields: { ...panel.fields, ...Object.fromEntries(joined) }, availableFields };
  }

  /** Removes the observations that no bar closing at or after `closeTime` can see. */
  discardBefore(closeTime: number): void {
    for (const series of this.series.values()) series.discardBefore(closeTime);
  }

  toJSON(): [name: string, series: ExternalSeries][] {
    return Array.from(this.series, ([name, series]) => [name, series.toJSON()]);
  }

  /** Adds what `toJSON` returned. `kind` names the saved object in errors. */
  restoreState(saved: unknown, kind: string): void {
    const entries = deserializeField(saved, kind, "external series", v.array(v.strictTuple([v.string(), v.any()])));
    this.add(Object.fromEntries(entries));
  }
}

/** Returns `panel` with one more field for each series in `external`. */
export function joinExternal(panel: Panel, external: Readonly<Record<string, ExternalSeries>>): Panel {
  const store = new ExternalStore().add(external);
  for (const series of store.series.values()) series.checkAssets(panel.assets);
  return store.join(panel);
}
