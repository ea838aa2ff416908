import { QuantwasmError } from "../core/errors.js";
import { formatCount, pluralize } from "../core/format.js";
import { allocateArray, INPUT_LIMITS } from "../core/limits.js";
import type { Floats } from "./column.js";

/** Bars of several assets in compressed sparse row (CSR) layout: one row per bar, ordered by time and then by asset. */
export interface Panel {
  /** Asset names, sorted. */
  readonly assets: readonly string[];
  /** The distinct open times at which some asset has a bar, ascending, in milliseconds since 1970 UTC. */
  readonly times: Float64Array;
  /** The bar length in milliseconds, or NaN if it cannot be measured because `times` has one element. */
  readonly interval: number;
  /** The rows of `times[step]` are `rowOffsets[step]` to `rowOffsets[step + 1] - 1`. */
  readonly rowOffsets: Int32Array;
  /** Each row's index into `assets`, ascending within a time step. */
  readonly assetIndices: Uint16Array;
  /** One value per row for each field. `close` is always present, positive and finite; other fields may be NaN. */
  readonly fields: Readonly<Record<string, Floats>>;
  /** The source's fields, including any that the `fields` option excluded. */
  readonly availableFields?: readonly string[];
  /** One weight per asset, if the source has weights. */
  readonly weights?: Float64Array;
  /** One sentence for each kind of input that was skipped, merged or adjusted. */
  readonly notes: readonly string[];
}

/** A panel's closes as a matrix of time steps by assets. */
export interface DensePanel extends Omit<Panel, "rowOffsets" | "assetIndices" | "fields" | "availableFields"> {
  /** `close[step * assets.length + asset]`: positive and finite, or NaN where the asset has no bar. */
  readonly close: Float64Array;
}

/** Returns a new matrix with field `name` at `[step * assets.length + asset]`, and NaN where the asset has no bar. */
export function toDenseField({ assets, times, rowOffsets, assetIndices, fields }: Panel, name: string): Float64Array {
  const cellCount = times.length * assets.length;
  if (cellCount > INPUT_LIMITS.panelCells) {
    throw new QuantwasmError(
      "LIMIT_EXCEEDED",
      `${pluralize(times.length, "time step")} of ${pluralize(assets.length, "asset")} are more than the limit of ` +
        `${formatCount(INPUT_LIMITS.panelCells)} cells. Use fewer assets, a shorter span or longer bars.`,
      { limit: INPUT_LIMITS.panelCells, actual: cellCount },
    );
  }
  const values = fields[name];
  const dense = allocateArray(Float64Array, cellCount).fill(NaN);
  for (let step = 0, row = 0; step < times.length; step++) {
    for (; row < rowOffsets[step + 1]; row++) dense[step * assets.length + assetIndices[row]] = values[row];
  }
  return dense;
}

/** Returns a panel with one row for each element of `close` that is not NaN. */
export function fromDensePanel({ assets, times, interval, close, weights, notes }: DensePanel): Panel {
  const rowOffsets = new Int32Array(times.length + 1);
  const values = close.filter((value) => !Number.isNaN(value));
  const assetIndices = new Uint16Array(values.length);
  for (let step = 0, cell = 0, row = 0; step < times.length; step++) {
    for (let asset = 0; asset < assets.length; asset++) if (!Number.isNaN(close[cell++])) assetIndices[row++] = asset;
    rowOffsets[step + 1] = row;
  }
  return {
    assets,
    times,
    interval,
    rowOffsets,
    assetIndices,
    fields: { close: values },
    ...(weights && { weights }),
    notes,
  };
}

/**
 * Adds the dense `close`, computed on first access. The property is not enumerable, so that spreading or cloning the
 * panel does not allocate the matrix.
 */
export function defineDenseClose(panel: Panel): Panel & DensePanel {
  const computeClose = (): Float64Array =>
    Object.defineProperty(result, "close", { value: toDenseField(panel, "close") }).close;
  const result = Object.defineProperty({ ...panel }, "close", { get: computeClose, configurable: true }) as Panel &
    DensePanel;
  return result;
}

/** Returns the time steps `start` to `end - 1`. The result shares its rows with `panel`. */
export function slicePanel(panel: Panel, start: number, end: number): Panel {
  const firstRow = panel.rowOffsets[start];
  const endRow = panel.rowOffsets[end];
  return {
    ...panel,
    times: panel.times.subarray(start, end),
    rowOffsets: panel.rowOffsets.subarray(start, end + 1).map((row) => row - firstRow),
    assetIndices: panel.assetIndices.subarray(firstRow, endRow),
    fields: mapFields(panel, (values) => values.subarray(firstRow, endRow)),
  };
}

/** Returns the open time of each row. */
export function getRowTimes({ times, rowOffsets, assetIndices }: Panel): Float64Array {
  const rowTimes = new Float64Array(assetIndices.length);
  for (let step = 0, row = 0; step < times.length; step++)
    while (row < rowOffsets[step + 1]) rowTimes[row++] = times[step];
  return rowTimes;
}

/** Returns the asset name of each row. */
export function getRowAssets({ assets, assetIndices }: Panel): string[] {
  const names: string[] = [];
  names.length = assetIndices.length;
  for (let row = 0; row < names.length; row++) names[row] = assets[assetIndices[row]];
  return names;
}

export function mapFields({ fields }: Panel, transform: (values: Floats, name: string) => Floats): Panel["fields"] {
  return Object.fromEntries(Object.entries(fields).map(([name, values]) => [name, transform(values, name)]));
}

/** Returns `cell` as a normalized asset name, or "" if it is not a valid name. */
export function toAssetName(cell: unknown): string {
  const isScalar = typeof cell === "string" || typeof cell === "bigint" || Number.isFinite(cell);
  const name = isScalar ? String(cell).trim().normalize() : "";
  return /\p{Cc}/u.test(name) ? "" : name;
}

/** Returns the key that assets are matched by. It ignores case and separators, so `BTC/USDT:USDT` matches `btc_usdt_usdt`. */
export function getAssetKey(name: string): string {
  return (
    name
      .normalize("NFKC")
      .replace(/[^\p{L}\p{N}]/gu, "")
      .toUpperCase() || name
  );
}
