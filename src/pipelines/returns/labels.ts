// A label is an expression of past bars, read `delay + horizon` time steps after the bar that it labels. It is computed
// on a grid with a row for each absent bar too, so that its windows count time steps.
import { checkLimit } from "../../core/limits.js";
import type { Panel } from "../../data/panel.js";
import { computeFeatureColumns } from "../../features/batch.js";
import { compileExpressions, type NamedExpressions } from "./expressions.js";
import type { ReturnsSettings } from "./settings.js";

export interface GridOptions {
  /** Each time step's index in the grid. Default: its own. */
  gridSteps?: Int32Array;
  /** Whether every asset has a row at every step, and not only from its first bar to its last. */
  isDense?: boolean;
  /** Whether an absent bar has the previous close instead of NaN. */
  fillsForward?: boolean;
}

const MAX_GRID_ROWS = 250_000_000;

/** The return over the horizon that ends at the bar. */
export function formatHorizonReturn({ horizon, logReturns }: ReturnsSettings): string {
  return logReturns ? `log(close / lag(close, ${horizon}))` : `close / lag(close, ${horizon}) - 1`;
}

/** Returns the value of each of `labels` for each row of `panel`. It is NaN where the grid ends too soon. */
export function computeLabels(
  panel: Panel,
  settings: ReturnsSettings,
  definitions: NamedExpressions,
  labels: NamedExpressions,
  options: GridOptions = {},
): Float64Array[] {
  const { assets, times, rowOffsets, assetIndices } = panel;
  const grid = buildGrid(panel, options);
  const program = compileExpressions(settings, definitions, labels);
  const valuesByAsset = new Float64Array(assets.length);
  return computeFeatureColumns(program, grid, { dtype: "float64" }).map((values) => {
    const shifted = new Float64Array(assetIndices.length).fill(NaN);
    for (let step = 0; step < times.length; step++) {
      const gridStep = (options.gridSteps?.[step] ?? step) + settings.delay + settings.horizon;
      if (gridStep >= grid.times.length) break;
      for (let row = rowOffsets[step]; row < rowOffsets[step + 1]; row++) valuesByAsset[assetIndices[row]] = NaN;
      for (let row = grid.rowOffsets[gridStep]; row < grid.rowOffsets[gridStep + 1]; row++)
        valuesByAsset[grid.assetIndices[row]] = values[row];
      for (let row = rowOffsets[step]; row < rowOffsets[step + 1]; row++)
        shifted[row] = valuesByAsset[assetIndices[row]];
    }
    return shifted;
  });
}

function buildGrid(panel: Panel, { gridSteps, isDense, fillsForward }: GridOptions): Panel {
  const { assets, times, rowOffsets, assetIndices, fields } = panel;
  const stepCount = (gridSteps?.at(-1) ?? times.length - 1) + 1;
  const starts = new Int32Array(assets.length).fill(isDense ? 0 : stepCount);
  const ends = new Int32Array(assets.length).fill(isDense ? stepCount : 0);
  for (let step = 0, row = 0; step < times.length && !isDense; step++) {
    for (; row < rowOffsets[step + 1]; row++) {
      starts[assetIndices[row]] = Math.min(starts[assetIndices[row]], step);
      ends[assetIndices[row]] = step + 1;
    }
  }
  const rowCount = ends.reduce((total, end, asset) => total + Math.max(0, end - starts[asset]), 0);
  if (rowCount === assetIndices.length) return panel;
  checkLimit(rowCount, MAX_GRID_ROWS, "With its gaps filled, the data", "bars");

  // Filling asset by asset keeps each step's rows in the order of the assets.
  const gridOffsets = new Int32Array(stepCount + 1);
  const gridAssets = new Uint16Array(rowCount);
  ends.forEach((end, asset) => {
    for (let step = starts[asset]; step < end; step++) gridOffsets[step + 1]++;
  });
  for (let step = 0; step < stepCount; step++) gridOffsets[step + 1] += gridOffsets[step];
  const nextRows = gridOffsets.slice();
  ends.forEach((end, asset) => {
    for (let step = starts[asset]; step < end; step++) gridAssets[nextRows[step]++] = asset;
  });
  const close = new Float64Array(rowCount);
  const lastCloses = new Float64Array(assets.length).fill(NaN);
  for (let gridStep = 0, step = 0, row = 0; gridStep < stepCount; gridStep++) {
    if ((gridSteps?.[step] ?? step) === gridStep) step++;
    for (let gridRow = gridOffsets[gridStep]; gridRow < gridOffsets[gridStep + 1]; gridRow++) {
      const asset = gridAssets[gridRow];
      const hasBar = row < rowOffsets[step] && assetIndices[row] === asset;
      close[gridRow] = lastCloses[asset] = hasBar ? fields.close[row++] : fillsForward ? lastCloses[asset] : NaN;
    }
  }
  const gridTimes = gridSteps ? new Float64Array(stepCount).map((_, step) => times[0] + step * panel.interval) : times;
  return { ...panel, times: gridTimes, rowOffsets: gridOffsets, assetIndices: gridAssets, fields: { close } };
}
