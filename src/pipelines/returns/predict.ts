// Forecasts for a whole panel, which are the same as those of a new stream that is pushed its bars.
import { formatCount, formatTruncatedList, pluralize } from "../../core/format.js";
import { lowerBound } from "../../core/math.js";
import { type ExternalSeries, joinExternal } from "../../data/external.js";
import { getRowAssets, getRowTimes, type Panel } from "../../data/panel.js";
import {
  describeFindings,
  filterBars,
  type FilteredBars,
  isExpectedGap,
  scatterRows,
} from "../../data/quality/index.js";
import { type FeatureBlock, forEachFeatureBlock } from "../../features/batch.js";
import { alignAssets, alignTimes } from "./align.js";
import { checkModelFields } from "./expressions.js";
import { createBlockReader, forecastRows, maskColdRows } from "./forecast.js";
import type { ReturnsState } from "./saved.js";
import type { ReturnsSettings } from "./settings.js";

/** Forecasts as columns, in time order. A time is a bar's open, in milliseconds. */
export interface ReturnsForecasts {
  time: Float64Array;
  asset: string[];
  prediction: Float64Array;
}

export function predictPanel(
  state: ReturnsState,
  bars: Panel,
  external: Readonly<Record<string, ExternalSeries>>,
  onNote?: (note: string) => void,
): ReturnsForecasts {
  const { settings, program } = state;
  const input = joinExternal(alignTimes(bars, settings), external);
  checkModelFields(program, Object.keys(input.fields));
  const panel = alignAssets(input, settings);
  const filtered = filterBars(panel, settings.calendar);
  const prediction = forecastBlocks(state, panel, filtered, (onBlock) =>
    forEachFeatureBlock(program, filtered.panel, { dtype: "float32" }, onBlock),
  );
  if (onNote)
    [
      ...panel.notes,
      ...describeFindings(filtered.findings),
      ...describeInput(settings, input, panel, prediction),
    ].forEach((note) => onNote(note));
  return { time: getRowTimes(panel), asset: getRowAssets(panel), prediction };
}

/** Returns a forecast for each row of `panel`. `computeBlocks` computes the features of the `filtered` bars. */
export function forecastBlocks(
  { settings, families, program }: ReturnsState,
  panel: Panel,
  filtered: FilteredBars,
  computeBlocks: (onBlock: (block: Pick<FeatureBlock, "start" | "end" | "copyColumns">) => void) => void,
  readBlock = createBlockReader(program),
): Float64Array {
  const forecasts = new Float64Array(filtered.panel.assetIndices.length);
  computeBlocks((block) =>
    forecastRows(
      families,
      readBlock(block),
      { start: 0, end: block.end - block.start },
      forecasts.subarray(block.start),
    ),
  );
  maskColdRows(settings, filtered.ages, forecasts);
  return scatterRows(forecasts, filtered.sourceRows, panel.assetIndices.length);
}

function describeInput(settings: ReturnsSettings, input: Panel, panel: Panel, prediction: Float64Array): string[] {
  const { assets, times, rowOffsets, assetIndices } = panel;
  const presentIndices = new Set(assetIndices);
  const modelAssets = new Set(settings.assets);
  const unknownAssets = assets.filter((name) => !modelAssets.has(name));
  const absentAssets = assets.filter((name, index) => modelAssets.has(name) && !presentIndices.has(index));
  const skippedCount = input.assetIndices.length - assetIndices.length;
  const gapCount = times.filter(
    (time, step) => step > 0 && !isExpectedGap(settings.calendar, times[step - 1], time),
  ).length;
  const coldCount = prediction.reduce((count, value) => count + Number(Number.isNaN(value)), 0);
  const inSampleCount = rowOffsets[lowerBound(times, (settings.trainingEnd ?? -Infinity) + 1)];
  return [
    unknownAssets.length &&
      `These assets are new to the model, so they are forecast but are not part of its market: ${formatTruncatedList(unknownAssets)}.`,
    absentAssets.length &&
      `The market was formed without these assets, which have no bars: ${formatTruncatedList(absentAssets)}.`,
    skippedCount &&
      `Skipped ${pluralize(skippedCount, "bar")} of assets that training excluded, or of times without any of the model's assets.`,
    gapCount && `Gaps with no bar at all that are not recurring closures: ${formatCount(gapCount)}.`,
    coldCount &&
      `${formatCount(coldCount)} bars have no forecast. An asset needs ${formatCount(settings.warmup)} bars at its start and after a long absence.`,
    inSampleCount &&
      `${formatCount(inSampleCount)} bars are not later than the model's training bars, so their forecasts are no test of it. Backtest on the out-of-fold predictions of training.`,
  ].filter((note) => typeof note === "string");
}
