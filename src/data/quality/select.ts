// Subsets of a panel's rows.
import { mapFields, type Panel } from "../panel.js";

/** Returns the rows for which `isSelected` holds, with all time steps, and the input row of each. */
export function selectRows(panel: Panel, isSelected: (row: number) => boolean) {
  const rowOffsets = new Int32Array(panel.rowOffsets.length);
  const selectedRows = new Int32Array(panel.assetIndices.length);
  let rowCount = 0;
  for (let step = 1, row = 0; step < rowOffsets.length; step++) {
    for (; row < panel.rowOffsets[step]; row++) if (isSelected(row)) selectedRows[rowCount++] = row;
    rowOffsets[step] = rowCount;
  }
  const sourceRows = selectedRows.subarray(0, rowCount);
  const gatherRows = <Values extends Float32Array | Float64Array | Uint16Array>(values: Values) => {
    const result = values.slice(0, rowCount) as Values;
    for (let row = 0; row < rowCount; row++) result[row] = values[sourceRows[row]];
    return result;
  };
  const assetIndices = gatherRows(panel.assetIndices);
  return { panel: { ...panel, rowOffsets, assetIndices, fields: mapFields(panel, gatherRows) }, sourceRows };
}

export function removeEmptySteps(panel: Panel): Panel {
  const { rowOffsets } = panel;
  const times = panel.times.filter((_, step) => rowOffsets[step + 1] > rowOffsets[step]);
  return { ...panel, times, rowOffsets: rowOffsets.filter((offset, step) => offset !== rowOffsets[step - 1]) };
}

/** Returns `panel` without the assets in `names`, and without the time steps at which only they have a bar. */
export function removeAssets(panel: Panel, names: ReadonlySet<string>): Panel {
  if (!names.size) return panel;
  let assetCount = 0;
  const newIndices = panel.assets.map((name) => (names.has(name) ? -1 : assetCount++));
  const selected = removeEmptySteps(selectRows(panel, (row) => newIndices[panel.assetIndices[row]] >= 0).panel);
  return {
    ...selected,
    assets: panel.assets.filter((name) => !names.has(name)),
    assetIndices: selected.assetIndices.map((asset) => newIndices[asset]),
    ...(panel.weights && { weights: panel.weights.filter((_, asset) => newIndices[asset] >= 0) }),
  };
}

/** Inverts a row selection: returns `values` at their `sourceRows` among `rowCount` rows, and NaN in the others. */
export function scatterRows(values: Float64Array, sourceRows: Int32Array | undefined, rowCount: number): Float64Array {
  if (!sourceRows) return values;
  const result = new Float64Array(rowCount).fill(NaN);
  for (let row = 0; row < values.length; row++) result[sourceRows[row]] = values[row];
  return result;
}
