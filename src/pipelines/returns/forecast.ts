// From blocks of features to forecasts. Out-of-fold, batch and live forecasts all take this path, so their bits agree.
import type { IndexRange } from "../../core/range.js";
import { gather } from "../../data/column.js";
import { type Ensemble, predictEnsemble } from "../../ensemble/ensemble.js";
import { sliceColumns } from "../../ensemble/estimator.js";
import { allocateColumns, type FeatureBlock } from "../../features/batch.js";
import type { FeatureProgram } from "../../features/compiler.js";
import { type Dataset, getRowRange } from "../../training/dataset.js";
import type { ReturnsSettings } from "./settings.js";

/** The outputs of a model's program, for consecutive rows. */
export interface FeatureRows {
  features: readonly Float32Array[];
  scale: Float32Array;
  family: Float32Array;
}

/** Rows per prediction batch. A batch skips each ensemble that its `family` column does not select. */
const BATCH_ROWS = 16_384;

export function toFeatureRows(columns: readonly Float32Array[]): FeatureRows {
  return { features: columns.slice(0, -2), scale: columns.at(-2)!, family: columns.at(-1)! };
}

/** Returns the features of at most `maxRows` evenly spaced rows of `steps`, without those that get no forecast. */
export function sampleWarmFeatures(
  dataset: FeatureRows & Pick<Dataset, "groupOffsets">,
  steps: IndexRange,
  maxRows: number,
) {
  const { start, end } = getRowRange(dataset, steps);
  const rows: number[] = [];
  for (let row = end - 1, stride = Math.ceil((end - start) / maxRows) | 1; row >= start; row -= stride) {
    if (dataset.scale[row] > 0) rows.push(row);
  }
  const indices = Int32Array.from(rows);
  return dataset.features.map((column) => gather(column, indices));
}

/** Returns a function that copies a block of `program` into buffers, which its next call reuses. */
export function createBlockReader(
  program: FeatureProgram,
): (block: Pick<FeatureBlock, "start" | "end" | "copyColumns">) => FeatureRows {
  let buffers = allocateColumns(program, "float32", 0);
  return ({ start, end, copyColumns }) => {
    if (buffers[0].length < end - start) buffers = allocateColumns(program, "float32", end - start);
    copyColumns(buffers, 0);
    return toFeatureRows(
      buffers[0].length === end - start ? buffers : sliceColumns(buffers, { start: 0, end: end - start }),
    );
  };
}

/** Sets `values[i]` to NaN where `ages[i]`, an asset's number of bars since a long absence, is below the warm-up. The published preset has default values instead. */
export function maskColdRows(
  { preset, warmup }: ReturnsSettings,
  ages: Float32Array | undefined,
  values: Float32Array | Float64Array,
): void {
  if (!ages || preset === "published") return;
  for (let row = 0; row < values.length; row++) if (ages[row] < warmup) values[row] = NaN;
}

/**
 * Writes the forecasts of `range` to `out`, from its index 0.
 * @param getComponentOutput Returns the column, indexed as `out`, for the forecasts of one ensemble component.
 */
export function forecastRows(
  families: readonly Ensemble[],
  { features, scale, family }: FeatureRows,
  range: IndexRange,
  out: Float64Array,
  getComponentOutput?: (name: string) => Float64Array,
): void {
  for (let start = range.start; start < range.end; start += BATCH_ROWS) {
    const end = Math.min(range.end, start + BATCH_ROWS);
    out.fill(NaN, start - range.start, end - range.start);
    families.forEach((ensemble, familyIndex) => {
      if (!family.subarray(start, end).includes(familyIndex)) return;
      const writeForecasts = (outputs: Float64Array, column: Float64Array) => {
        for (let row = start; row < end; row++)
          if (family[row] === familyIndex) column[row - range.start] = outputs[row - start] * scale[row];
      };
      const onComponent =
        getComponentOutput &&
        ((name: string, outputs: Float64Array) => writeForecasts(outputs, getComponentOutput(name)));
      writeForecasts(
        predictEnsemble(ensemble, features, onComponent, end - start < scale.length ? { start, end } : undefined),
        out,
      );
    });
  }
}
