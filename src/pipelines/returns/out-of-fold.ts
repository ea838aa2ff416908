// Each fold's forecasts of its own test rows, and the unfitted rule that they are compared with.
import type { IndexRange } from "../../core/range.js";
import { computeFeatureColumns, forEachFeatureBlock } from "../../features/batch.js";
import type { ReturnsDataset } from "./dataset.js";
import { compileExpressions } from "./expressions.js";
import { createBlockReader, type FeatureRows, forecastRows, maskColdRows } from "./forecast.js";
import type { ReturnsFit } from "./presets/preset.js";

const REVERSAL_BARS = 60;
export const BASELINE_NAME = `${REVERSAL_BARS}-bar reversal rule`;

/** Returns the forecasts of the blend and of each component, for the panel's rows from `firstRow` on. */
export function predictFolds(dataset: ReturnsDataset, foldFits: readonly ReturnsFit[], threads?: number) {
  const { panel, folds, settings, program, ages } = dataset;
  const { rowOffsets } = panel;
  const firstRow = rowOffsets[folds[0].test.start];
  const createColumn = () => new Float64Array(panel.assetIndices.length - firstRow);
  const blend = createColumn();
  const components = new Map<string, Float64Array>();
  const forecastBlock = (featureRows: FeatureRows, block: IndexRange) =>
    folds.forEach(({ test }, k) => {
      const start = Math.max(block.start, rowOffsets[test.start]);
      const end = Math.min(block.end, rowOffsets[test.end]);
      if (start >= end) return;
      const getComponentOutput = (name: string) =>
        components.getOrInsertComputed(name, createColumn).subarray(start - firstRow);
      forecastRows(
        foldFits[k].families,
        featureRows,
        { start: start - block.start, end: end - block.start },
        blend.subarray(start - firstRow),
        getComponentOutput,
      );
    });
  if (dataset.rows) {
    // Only a sample of the features was kept, so they are computed again.
    const readBlock = createBlockReader(program);
    forEachFeatureBlock(program, panel, { dtype: "float32", threads }, (block) => {
      if (block.end > firstRow) forecastBlock(readBlock(block), block);
    });
  } else {
    forecastBlock(dataset, { start: 0, end: panel.assetIndices.length });
  }
  maskColdRows(settings, ages?.subarray(firstRow), blend);
  return { firstRow, blend, components };
}

/** Returns, for each row of the panel, the market's mean log return over the last bars minus the asset's own. */
export function computeBaseline({ settings, panel }: ReturnsDataset): Float64Array {
  const definitions = [["$move", `log(close / lag(close, ${REVERSAL_BARS}))`]] as const;
  const rule = "fillMissing((crossCount($weight > 0 ? $move : NaN) > 1 ? crossMean($move, $weight) : 0) - $move)";
  return computeFeatureColumns(compileExpressions(settings, definitions, [["rule", rule]]), panel, {
    dtype: "float64",
  })[0];
}
