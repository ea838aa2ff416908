// The training rows. Features are kept only for a sample of the time steps, so memory does not grow with the history.
import { QuantwasmError } from "../../core/errors.js";
import { formatCount } from "../../core/format.js";
import { sum } from "../../core/math.js";
import { Random } from "../../core/random.js";
import { type BarsInput, toPanel } from "../../data/bars.js";
import { gather } from "../../data/column.js";
import { joinExternal } from "../../data/external.js";
import type { Panel } from "../../data/panel.js";
import type { CleanedBars } from "../../data/quality/index.js";
import { checkNamedAssets, computeFeatureColumns } from "../../features/batch.js";
import { getRowRange } from "../../training/dataset.js";
import { compileModel } from "./expressions.js";
import { createFolds } from "./folds.js";
import { maskColdRows, toFeatureRows } from "./forecast.js";
import type { ResolvedReturnsOptions } from "./options.js";
import { PRESETS } from "./presets/index.js";
import { chooseSettings } from "./settings.js";

/** A group is one time step, and has no rows unless it is in the sample. */
export type ReturnsDataset = ReturnType<typeof buildReturnsDataset>;

/** Calibrated labels are clipped at this many standard deviations, so that a few crashes do not dominate a fit. */
const LABEL_CLIP = 4;

export function readTrainingBars(bars: BarsInput, { external }: ResolvedReturnsOptions): Panel {
  return joinExternal(toPanel(bars), external ?? {});
}

export function buildFolds(bars: CleanedBars, options: ResolvedReturnsOptions) {
  const preset = PRESETS[options.preset];
  const { settings, assetWeights, history } = chooseSettings(bars, options, preset);
  return { settings, assetWeights, ...createFolds(bars.panel.times, history, settings, options, preset) };
}

export function buildReturnsDataset(bars: CleanedBars, options: ResolvedReturnsOptions) {
  const { panel, ages } = bars;
  const preset = PRESETS[options.preset];
  const layout = buildFolds(bars, options);
  const { settings, folds, assetWeights } = layout;
  const program = compileModel(settings, settings.expressions);
  checkNamedAssets(program, panel.assets);
  const { rows, groupOffsets } = sampleSteps(
    panel,
    preset.chooseSampleFraction(settings.horizon, panel.assetIndices.length),
    options.seed,
  );
  const selectRows = <Values extends Float32Array | Float64Array>(column: Values) =>
    rows ? gather(column, rows) : column;
  const featureRows = toFeatureRows(
    computeFeatureColumns(program, panel, { dtype: "float32", threads: options.threads, rows }),
  );
  maskColdRows(settings, ages && selectRows(ages), featureRows.scale);

  const { target, labels: panelLabels } = preset.computeTargets(panel, settings);
  const labels = panelLabels.map(selectRows);
  if (preset.isCalibrated) labels[0] = standardizeLabels(labels[0], featureRows.scale);
  const firstRange = getRowRange({ groupOffsets }, folds[0].train);
  if (labels[0].subarray(firstRange.start, firstRange.end).every(Number.isNaN)) {
    const message = `All ${formatCount(firstRange.end - firstRange.start)} training labels of fold 1 are NaN (\`horizon\` ${settings.horizon}, \`window\` ${settings.window}). Prices are constant or too many bars are missing.`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message);
  }
  // A mean weight of 1 makes a penalty independent of the weights' unit.
  const meanWeight = sum(assetWeights) / assetWeights.length;
  const isWeighted = assetWeights.some((weight) => weight !== assetWeights[0]);
  const panelWeights = isWeighted
    ? new Float32Array(panel.assetIndices).map((asset) => assetWeights[asset] / meanWeight)
    : undefined;
  const weights = panelWeights && selectRows(panelWeights);
  return { ...bars, ...layout, ...featureRows, program, rows, groupOffsets, labels, weights, target, panelWeights };
}

/** Picks one random time step from each stratum, since a fixed stride could alias with the time of day. */
function sampleSteps({ times, rowOffsets }: Panel, fraction: number, seed: number) {
  if (fraction >= 1) return { rows: undefined, groupOffsets: rowOffsets };
  const random = new Random(seed);
  const groupOffsets = new Int32Array(rowOffsets.length);
  for (let stratum = 1, start = 0; start < times.length; stratum++) {
    const end = Math.ceil(stratum / fraction);
    const step = start + random.nextInteger(end - start);
    if (step < times.length) groupOffsets[step + 1] = rowOffsets[step + 1] - rowOffsets[step];
    start = end;
  }
  for (let step = 0; step < times.length; step++) groupOffsets[step + 1] += groupOffsets[step];
  const rows = new Int32Array(groupOffsets[times.length]);
  for (let step = 0, row = 0; step < times.length; step++) {
    for (; row < groupOffsets[step + 1]; row++) rows[row] = rowOffsets[step] + row - groupOffsets[step];
  }
  return { rows, groupOffsets };
}

function standardizeLabels(labels: Float64Array, scale: Float32Array): Float64Array {
  return labels.map((label, row) =>
    scale[row] > 0 ? Math.max(-LABEL_CLIP, Math.min(LABEL_CLIP, label / scale[row])) : NaN,
  );
}
