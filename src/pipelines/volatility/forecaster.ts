import { QuantwasmError } from "../../core/errors.js";
import { formatTruncatedList, pluralize } from "../../core/format.js";
import type { IndexRange } from "../../core/range.js";
import { gather } from "../../data/column.js";
import { formatInterval } from "../../data/interval.js";

import { type Calendar, describeFindings, filterBars, type FilterState } from "../../data/quality/index.js";
import { type Ensemble, predictEnsemble } from "../../ensemble/ensemble.js";
import type { FeatureColumns } from "../../ensemble/estimator.js";
import { type BucketKeys, getBucketKeys } from "./buckets/bucket-features.js";
import { alignBuckets, type MeasuredInput, mergeBars } from "./buckets/cleaning.js";
import { isLastBucketFinished } from "./buckets/coverage.js";
import { measureInput, type VolatilityInput } from "./buckets/data.js";
import {
  type Buckets,
  createStockFinder,
  formatBucket,
  getMainMeasure,
  type Layout,
  listCells,
} from "./buckets/grid.js";
import type { ParsedTable } from "./buckets/reading.js";
import { type Featurizer, gatherColumns, type Reference } from "./features/feature-set.js";
import { createHistory, updateIdleCounts } from "./features/history.js";
import { PRESETS } from "./presets/index.js";
import type { VolatilitySettings } from "./settings.js";

export interface VolatilityForecasts extends BucketKeys {
  prediction: Float64Array;
}

/** From this many buckets on, no row in the last quarter of any means that they are shorter than the model's. */
const MIN_BUCKETS_FOR_LENGTH_CHECK = 10;

/** Returns the blend's forecast for each of `rows`, and stores each component's forecast in `components`. */
export function predictRows(
  { settings, ensemble, calibration }: Pick<Forecaster, "settings" | "ensemble" | "calibration">,
  features: FeatureColumns,
  scale: Float32Array,
  rows: IndexRange,
  components?: Map<string, Float64Array>,
): Float64Array {
  const { minOutput } = PRESETS[settings.preset];
  const applyScale = (outputs: Float64Array) =>
    outputs.map((output, i) => Math.max(minOutput, output) * scale[rows.start + i] * calibration);
  const storeComponent = (name: string, outputs: Float64Array) => components?.set(name, applyScale(outputs));
  return applyScale(predictEnsemble(ensemble, features, storeComponent, rows));
}

/** A model's state. Batch prediction and the stream both call `forecastBuckets`, so their results are bit-identical. */
export class Forecaster {
  readonly findStock: (name: string) => number;
  private readonly featurize: Featurizer;

  constructor(
    readonly settings: VolatilitySettings,
    readonly reference: Reference,
    readonly ensemble: Ensemble,
    /** The factor that makes forecasts unbiased, or 1. */
    readonly calibration: number,
    readonly calendar?: Calendar,
  ) {
    this.findStock = createStockFinder(settings.stocks);
    this.featurize = PRESETS[settings.preset].featureSet.createFeaturizer(settings, reference);
  }

  /** Measures the input's buckets for the model's stocks, and lists the input's other stocks. */
  readBuckets(input: VolatilityInput, filterState?: FilterState) {
    const { layout, stocks } = this.settings;
    const actual = measureInput(input, layout.bucket, layout.interval);
    const { notes } = actual;
    validateLayout(actual.layout, layout);
    const findInputStock = createStockFinder(actual.stocks);
    const unknownStocks = actual.stocks.filter((name) => this.findStock(name) < 0);
    const absentStocks = stocks.filter((name) => findInputStock(name) < 0);
    if (absentStocks.length === stocks.length) {
      const message = `The data has ${formatTruncatedList(actual.stocks)}, and none of the model's stocks: ${formatTruncatedList(stocks)}.`;
      throw new QuantwasmError("UNKNOWN_ASSET", message, { expected: stocks, actual: actual.stocks });
    }
    if (unknownStocks.length)
      notes.push(`Left out stocks that the model does not know: ${formatTruncatedList(unknownStocks)}.`);
    if (absentStocks.length)
      notes.push(
        `Forecasts use all of the model's stocks, and are less accurate without these: ${formatTruncatedList(absentStocks)}.`,
      );
    const buckets = this.buildBuckets(actual, filterState);
    const lastQuarterCounts = buckets.readMeasure(getMainMeasure(layout, "count.3"));
    if (buckets.ids.length >= MIN_BUCKETS_FOR_LENGTH_CHECK && lastQuarterCounts.every(Number.isNaN)) {
      const message = `The model takes buckets of ${layout.bucket} s, but no row of the data is in the last quarter of one.`;
      throw new QuantwasmError("INTERVAL_MISMATCH", message, { expected: layout.bucket });
    }
    return { ...buckets, unknownStocks };
  }

  /** Filters the input's bars from `filterState` on, and aligns its measures with the model's stocks. */
  buildBuckets({ ticks, bars, notes }: Omit<MeasuredInput, "layout" | "stocks">, filterState?: FilterState) {
    const input = { ...this.settings, ticks, bars, notes };
    const panel = mergeBars(input);
    const filtered = this.calendar && filterBars(panel, this.calendar, filterState);
    const buckets = alignBuckets(
      input,
      filtered?.panel ?? panel,
      describeFindings(filtered?.findings ?? []),
      this.calendar,
    );
    return { ...buckets, barTimes: panel.times, filterState: filtered?.state };
  }

  /** Forecasts the first `bucketCount` buckets, and advances `history` past all buckets. */
  forecastBuckets(buckets: Buckets, bucketCount: number, history = createHistory(buckets.stocks.length)) {
    const { stocks, present } = buckets;
    const hasData = new Uint8Array(stocks.length);
    present.forEach((isPresent, cell) => (hasData[cell % stocks.length] |= isPresent));
    const active = this.settings.ordered ? updateIdleCounts(history, present) : undefined;
    const { features, scale } = this.featurize(buckets, history);
    const cells = listCells(
      buckets,
      (cell) => (active?.[cell] ?? hasData[cell % stocks.length]) && scale[cell] > 0,
      buckets.ids.keys().take(bucketCount),
    );
    const columns = [...gatherColumns(features, cells, stocks.length).values()];
    const prediction = predictRows(this, columns, gather(scale, cells), { start: 0, end: cells.length });
    const forecasts: VolatilityForecasts = { ...getBucketKeys(buckets, cells), prediction };

    const notes = [...buckets.notes];

    const emptyCount = cells.filter((cell) => !present[cell]).length;
    const untrained = stocks.filter((_, stock) => hasData[stock] && !(scale[stock] > 0));
    if (emptyCount) notes.push(`Forecast ${pluralize(emptyCount, "empty bucket")} from other stocks and buckets.`);
    if (untrained.length)
      notes.push(`Left out stocks that had no targets in training: ${formatTruncatedList(untrained)}.`);
    return { forecasts, notes };
  }

  /** Forecasts the input's finished buckets. The notes include the forecasts that a live stream could not have made. */
  predictBatch(input: VolatilityInput) {
    const { preset, ordered, layout } = this.settings;
    const buckets = this.readBuckets(input);
    const { ids } = buckets;
    const isFinished = !ordered || isLastBucketFinished(buckets);
    const { forecasts, notes } = this.forecastBuckets(buckets, ids.length - Number(!isFinished));
    if (!isFinished)
      notes.push(`Made no forecast from ${formatBucket(layout, ids.at(-1)!)}, since the data stops within it.`);
    if (PRESETS[preset].looksAhead) notes.push("These forecasts look ahead: they average over later buckets.");
    const lastTrainedId = this.reference.ids.at(-1)!;
    const inSampleCount = ids.filter((id) => id <= lastTrainedId).length;
    const inSampleNote = `The model was fitted up to ${formatBucket(layout, lastTrainedId)}, so its forecasts of ${pluralize(inSampleCount, "bucket")} up to then are no test of it.`;
    if (ordered && inSampleCount) notes.push(inSampleNote);
    return { forecasts, notes };
  }
}

/** Throws unless an input has the time columns, fields and bar interval of the `expected` layout. */
export function validateLayout({ timed, fields, interval }: ParsedTable["layout"], expected: Layout): void {
  if (timed !== expected.timed) {
    const message = `The model takes rows with ${expected.timed ? "timestamps, not a time_id" : "a time_id and seconds_in_bucket, not timestamps"}.`;
    throw new QuantwasmError("MODEL_MISMATCH", message, { column: expected.timed ? "timestamp" : "time_id" });
  }
  if (fields.toSorted().join() !== expected.fields.join()) {
    const message = `The model takes the columns that it was trained on: ${expected.fields.join(", ")}. The data has ${fields.join(", ")}.`;
    throw new QuantwasmError("MODEL_MISMATCH", message, { expected: expected.fields, actual: fields });
  }
  if (interval && interval !== expected.interval) {
    const message = `The model takes bars of ${formatInterval(expected.interval)}, not ${formatInterval(interval)}.`;
    throw new QuantwasmError("INTERVAL_MISMATCH", message, { expected: expected.interval, actual: interval });
  }
}
