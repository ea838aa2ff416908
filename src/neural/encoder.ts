// Converts rows of X to network inputs: scales in double precision, imputes missing values and codes categories.
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { checkLimit } from "../core/limits.js";
import { clamp, lowerBound } from "../core/math.js";
import type { Floats } from "../data/column.js";
import type { Matrix } from "../data/matrix.js";
import { computeColumnStatistics, forEachBlock } from "./column-statistics.js";
import type { Layer } from "./layers.js";
import type { NetworkOptions } from "./options.js";

/** Scaled values are clamped to this magnitude, so that their squares fit in single precision. */
const MAX_SCALED_VALUE = 1e15;
const MAX_CATEGORIES = 100_000;
/** A column whose `unit` is below this fraction of its `shift` is constant up to rounding error. */
const MIN_RELATIVE_UNIT = 1e-15;

/** A value becomes (value - shift) * scale, or `fill` if it is not finite. `categories` is sorted ascending. */
type ColumnEncoding = { shift: number; scale: number; fill: number } | { categories: number[] };

export class Encoder {
  /** The number of columns that are not embedded. */
  readonly scaledCount: number;
  /** Each column's index in an encoded row, where the scaled columns precede the category codes. */
  private readonly slots: number[];

  constructor(
    readonly columns: readonly ColumnEncoding[],
    readonly names?: readonly string[],
  ) {
    this.scaledCount = columns.filter((column) => "scale" in column).length;
    let scaledSlot = 0;
    let codeSlot = this.scaledCount;
    this.slots = columns.map((column) => ("scale" in column ? scaledSlot++ : codeSlot++));
  }

  /** Fits each column's scale, or collects its categories if `layers` embed it, on the training rows `X`. */
  static fit(X: Matrix, layers: readonly Layer[], scaling: NetworkOptions["scaleInputs"], weights?: Floats): Encoder {
    const embedded = new Set(layers.map((layer) => layer.type === "embedding" && findColumnIndex(layer.column, X)));
    const columns = computeColumnStatistics(X, "X", weights).map(({ mean, std, min, max }, j): ColumnEncoding => {
      if (embedded.has(j)) return { categories: collectCategories(X, j) };
      const shift = { standard: mean, minMax: min, none: 0 }[scaling!];
      const unit = { standard: std, minMax: max - min, none: 1 }[scaling!];
      // The weights of a constant column are never trained, so a scale of 0 masks its later values.
      if (!(unit > MIN_RELATIVE_UNIT * Math.abs(shift) && 1 / unit < Infinity)) return { shift: 0, scale: 0, fill: 0 };
      const fill = clamp((mean - shift) / unit, -MAX_SCALED_VALUE, MAX_SCALED_VALUE);
      return { shift: shift + 0, scale: 1 / unit, fill: fill + 0 };
    });
    return new Encoder(columns, X.names);
  }

  /** Returns the slot and category count of a column, given by name or index. */
  getEmbeddedColumn(column: string | number): { slot: number; categoryCount: number } {
    const j = findColumnIndex(column, { cols: this.columns.length, names: this.names });
    const encoding = this.columns[j];
    if ("categories" in encoding) return { slot: this.slots[j], categoryCount: encoding.categories.length };
    throw new QuantwasmError("CORRUPT_DATA", `The embedded column ${formatValue(column)} has no categories.`, {
      column,
    });
  }

  /** Encodes rows `start` to `end - 1`. Slot s of row i is written to `output[(i - start) * rowStep + s * slotStep]`. */
  encodeRows(X: Matrix, start: number, end: number, output: Float32Array, rowStep: number, slotStep: number): void {
    forEachBlock(X, start, end, (values, firstRow, rowCount) => {
      for (let j = 0; j < X.cols; j++) {
        const offset = (firstRow - start) * rowStep + this.slots[j] * slotStep;
        encodeColumn(this.columns[j], values, j * rowCount, rowCount, output, offset, rowStep);
      }
    });
  }

  encodeRow(row: Float64Array, output: Float32Array): void {
    for (let j = 0; j < this.columns.length; j++) encodeColumn(this.columns[j], row, j, 1, output, this.slots[j], 1);
  }
}

/** Encodes `count` of `values` from index `start`, into every `step`-th element of `output` from index `offset`. */
function encodeColumn(
  encoding: ColumnEncoding,
  values: Float64Array,
  start: number,
  count: number,
  output: Float32Array,
  offset: number,
  step: number,
): void {
  const end = start + count;
  if ("scale" in encoding) {
    const { shift, scale, fill } = encoding;
    for (let i = start; i < end; i++, offset += step) {
      const value = values[i];
      const scaled = (value - shift) * scale;
      if (Math.abs(scaled) <= MAX_SCALED_VALUE) output[offset] = scaled;
      else output[offset] = Number.isFinite(value) ? clamp(scaled, -MAX_SCALED_VALUE, MAX_SCALED_VALUE) : fill;
    }
  } else {
    for (let i = start; i < end; i++, offset += step) {
      const index = lowerBound(encoding.categories, values[i]);
      output[offset] = encoding.categories[index] === values[i] ? index + 1 : 0;
    }
  }
}

function findColumnIndex(column: string | number, { cols, names }: Pick<Matrix, "cols" | "names">): number {
  const index = typeof column === "number" ? column : (names?.indexOf(column) ?? -1);
  if (index >= 0 && index < cols) return index;
  throw new QuantwasmError("MISSING_COLUMN", `X has no column ${formatValue(column)} to embed.`, { column });
}

function collectCategories(X: Matrix, column: number): number[] {
  const categories = new Set<number>();
  forEachBlock(X, 0, X.rows, (values, _, rowCount) => {
    const block = values.subarray(column * rowCount, (column + 1) * rowCount);
    for (const value of block) if (Number.isFinite(value)) categories.add(value);
    checkLimit(categories.size, MAX_CATEGORIES, `Embedded column ${column} of X`, "distinct values");
  });
  return [...categories].sort((a, b) => a - b);
}
