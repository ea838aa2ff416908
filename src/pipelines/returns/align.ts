// Converts bars to a model's own asset names and row order, so that the bits of a forecast do not depend on spelling.
import { QuantwasmError } from "../../core/errors.js";
import { formatTruncatedList, formatValue } from "../../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../../core/limits.js";
import { gather } from "../../data/column.js";
import { formatInterval, measureSpacing, snapToGrid } from "../../data/interval.js";
import { getAssetKey, mapFields, type Panel } from "../../data/panel.js";
import {
  isExpectedGap,
  isSingleInterval,
  removeAssets,
  removeEmptySteps,
  selectRows,
} from "../../data/quality/index.js";
import type { ReturnsSettings } from "./settings.js";

/**
 * Returns `input` without excluded assets, and without the time steps at which none of the model's assets has a bar.
 * Its `assets` are the sorted union of `knownAssets` and the input's other names.
 * @throws {QuantwasmError} `UNKNOWN_ASSET` if the input has none of the model's assets, or `DUPLICATE_ASSET`.
 */
export function alignAssets(input: Panel, settings: ReturnsSettings, knownAssets = settings.assets): Panel {
  const excludedKeys = new Set(settings.excludedAssets.map(getAssetKey));
  let panel = removeAssets(input, new Set(input.assets.filter((name) => excludedKeys.has(getAssetKey(name)))));
  const namesByKey = new Map(knownAssets.map((name) => [getAssetKey(name), name]));
  const names = panel.assets.map((name) => namesByKey.getOrInsert(getAssetKey(name), name));
  const asset = names.find((name, index) => names.indexOf(name) !== index);
  if (asset)
    throw new QuantwasmError("DUPLICATE_ASSET", `The bars have two spellings of ${formatValue(asset)}.`, { asset });
  const modelKeys = new Set(settings.assets.map(getAssetKey));
  const isModelAsset = names.map((name) => modelKeys.has(getAssetKey(name)));
  if (!isModelAsset.includes(true)) {
    const message = `The model has none of the assets ${formatTruncatedList(input.assets)}. Its assets are ${formatTruncatedList(settings.assets)}.`;
    throw new QuantwasmError("UNKNOWN_ASSET", message, { expected: settings.assets, actual: input.assets });
  }
  if (isModelAsset.includes(false)) {
    const { times, rowOffsets, assetIndices } = panel;
    const isKept = new Uint8Array(assetIndices.length);
    for (let step = 0; step < times.length; step++) {
      const hasModelAsset = assetIndices
        .subarray(rowOffsets[step], rowOffsets[step + 1])
        .some((index) => isModelAsset[index]);
      isKept.fill(Number(hasModelAsset), rowOffsets[step], rowOffsets[step + 1]);
    }
    if (isKept.includes(0)) panel = removeEmptySteps(selectRows(panel, (row) => isKept[row] === 1).panel);
  }
  checkLimit(namesByKey.size, INPUT_LIMITS.assets, "The model with these bars", "assets");
  return renameAssets(
    panel,
    names,
    namesByKey.size === knownAssets.length ? knownAssets : [...namesByKey.values()].sort(),
  );
}

/** Returns `panel` with `names` for its own assets, indexed into `assets`, and each step's rows in that order. */
function renameAssets(panel: Panel, names: readonly string[], assets: readonly string[]): Panel {
  const indices = new Map(assets.map((name, index) => [name, index]));
  const newIndices = names.map((name) => indices.get(name)!);
  const isIdentity = newIndices.every((index, k) => index === k);
  const assetIndices = isIdentity ? panel.assetIndices : panel.assetIndices.map((index) => newIndices[index]);
  if (newIndices.every((index, k) => !(index < newIndices[k - 1]))) return { ...panel, assets, assetIndices };
  const rows = new Int32Array(assetIndices.length).map((_, row) => row);
  for (let step = 0; step < panel.times.length; step++) {
    rows.subarray(panel.rowOffsets[step], panel.rowOffsets[step + 1]).sort((a, b) => assetIndices[a] - assetIndices[b]);
  }
  const fields = mapFields(panel, (values) => gather(values, rows));
  return { ...panel, assets, assetIndices: assetIndices.map((_, row) => assetIndices[rows[row]]), fields };
}

/**
 * Returns `panel` with the model's interval, and with its times on that grid as `push` puts them. `toPanel` cannot do
 * that for a few bars, since they do not determine the interval.
 * @throws {QuantwasmError} `INTERVAL_MISMATCH` unless the bars have the model's length.
 */
export function alignTimes(panel: Panel, { interval: expected, calendar }: ReturnsSettings): Panel {
  const snappedTimes = panel.times.map((time) => snapToGrid(time, expected));
  const isSnapped =
    snappedTimes.some((time, step) => time !== panel.times[step]) &&
    snappedTimes.every((time, step) => !(time <= snappedTimes[step - 1]));
  const times = isSnapped ? snappedTimes : panel.times;
  const actual = isSnapped ? measureSpacing(times).interval : panel.interval;
  const isClosure = times.length === 2 && isExpectedGap(calendar, times[0], times[1]);
  if (times.length < 2 || isSingleInterval(actual, expected) || isClosure)
    return { ...panel, times, interval: expected };
  const message = `The model takes a bar every ${formatInterval(expected)}, but these come every ${formatInterval(actual)}.`;
  throw new QuantwasmError("INTERVAL_MISMATCH", message, { expected, actual });
}
