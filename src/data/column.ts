import { QuantwasmError } from "../core/errors.js";
import { formatCount, formatValue } from "../core/format.js";

/** The subset of an Arrow `Vector` that is used. Arrow itself is not imported, so any version's vectors work. */
export interface ArrowVector {
  readonly length: number;
  readonly type: { readonly typeId: number };
  readonly data: readonly ArrowChunk[];
  [Symbol.iterator](): Iterator<unknown>;
}

export interface ArrowChunk {
  readonly length: number;
  readonly nullCount: number;
  readonly values: unknown;
  /** The validity of row `i` is bit `offset + i`. */
  readonly nullBitmap: Uint8Array;
  readonly offset: number;
}

/** A typed array, an array of numbers or an Arrow vector. Null is NaN. */
export type Column = ArrayLike<number | bigint | boolean | null | undefined> | ArrowVector;

export type Floats = Float64Array | Float32Array;

export const ARROW_INT = 2;
export const ARROW_FLOAT = 3;

export function isArrowVector(value: unknown): value is ArrowVector {
  return typeof value === "object" && value !== null && "type" in value && "data" in value && Array.isArray(value.data);
}

/** Whether an Arrow vector has an integer or floating-point type. */
export function isNumeric({ type }: ArrowVector): boolean {
  return type.typeId === ARROW_INT || type.typeId === ARROW_FLOAT;
}

export function isColumn(value: unknown): value is Column {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value) || isArrowVector(value);
}

/** Converts `column` to float64. The result may share memory with `column`, so it is read-only. `name` is for errors. */
export function toFloat64(column: Column, name: string): Float64Array {
  const values = toFloats(column, name);
  return values instanceof Float64Array ? values : new Float64Array(values);
}

/** The same as `toFloat64`, but float32 values stay float32. */
export function toFloats(column: Column, name: string): Floats {
  if (column instanceof Float64Array || column instanceof Float32Array) return column;
  if (!isColumn(column)) {
    const message = `${name} must be an array, a typed array or an Arrow vector, not ${formatValue(column)}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: name });
  }
  if (isArrowVector(column)) return fromArrow(column, name);
  if (column instanceof BigInt64Array) return fromInt64(column);
  if (ArrayBuffer.isView(column) && typeof column[0] === "number") return new Float64Array(column as ArrayLike<number>);
  const values = new Float64Array(column.length);
  for (let i = 0; i < values.length; i++) {
    const value = column[i];
    values[i] = typeof value === "number" ? value : value === null ? NaN : toNumber(value, `${name}[${i}]`);
  }
  return values;
}

/**
 * Converts `column` to weights, each of which must be finite and not negative. If `labels` is given, the weight of a
 * row whose label is NaN is not checked.
 */
export function parseWeights(column: Column, name: string, length = column.length, labels?: Floats): Floats {
  const weights = toFloats(column, name);
  checkLength(weights, length, name);
  for (let row = 0; row < length; row++) {
    if ((weights[row] >= 0 && weights[row] < Infinity) || Number.isNaN(labels?.[row])) continue;
    const message = `${name}[${row}] is ${weights[row]}, but must be finite and not negative.`;
    throw new QuantwasmError("INVALID_VALUE", message, { argument: name, row, actual: weights[row] });
  }
  return weights;
}

/** Combines the 32-bit words of each integer, which avoids allocating a bigint and rounds as `Number` does. */
function fromInt64({ buffer, byteOffset, length }: BigInt64Array): Float64Array {
  const words = new Int32Array(buffer, byteOffset, 2 * length);
  const values = new Float64Array(length);
  for (let i = 0; i < length; i++) values[i] = words[2 * i + 1] * 2 ** 32 + (words[2 * i] >>> 0);
  return values;
}

function fromArrow(vector: ArrowVector, name: string): Floats {
  // Float16 values are stored as bits, so Arrow's iterator decodes them, as it does non-numeric types.
  const isFloat16 = vector.type.typeId === ARROW_FLOAT && vector.data[0]?.values instanceof Uint16Array;
  return isNumeric(vector) && !isFloat16
    ? getStoredNumbers(vector, name)
    : toFloats(Array.from(vector) as Column, name);
}

/** Returns the physical values of `vector`, ignoring its logical type, with NaN for each null. */
export function getStoredNumbers(vector: ArrowVector, name: string): Floats {
  const chunks = vector.data.map((chunk) => {
    const values = toFloats((chunk.values as Floats).subarray(0, chunk.length), name);
    if (!chunk.nullCount) return values;
    const copy = values.slice();
    const { nullBitmap, offset } = chunk;
    for (let i = 0; i < copy.length; i++)
      if (!((nullBitmap[(offset + i) >> 3] >> ((offset + i) & 7)) & 1)) copy[i] = NaN;
    return copy;
  });
  return chunks.length === 1 ? chunks[0] : concatenate(chunks);
}

/** Converts one cell. Null and undefined become NaN, and a string is an error. */
export function toNumber(value: unknown, name: string): number {
  if (value === null || value === undefined) return NaN;
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") return Number(value);
  throw new QuantwasmError("INVALID_VALUE", `${name} must be a number or null, not ${formatValue(value)}.`, {
    argument: name,
  });
}

export function concatenate(chunks: readonly ArrayLike<number>[]): Float64Array {
  const joined = new Float64Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    joined.set(chunk, offset);
    offset += chunk.length;
  }
  return joined;
}

export function checkLength(column: { length: number }, expected: number, name: string): void {
  if (column.length === expected) return;
  const message = `${name} has ${formatCount(column.length)} values, where ${formatCount(expected)} are needed.`;
  throw new QuantwasmError("LENGTH_MISMATCH", message, { argument: name, expected, actual: column.length });
}

/** Returns `column[rows[i]]` for each i, in an array of the same type. */
export function gather<C extends Floats>(column: C, rows: Int32Array): C {
  const output = (column instanceof Float32Array ? new Float32Array(rows.length) : new Float64Array(rows.length)) as C;
  for (let i = 0; i < rows.length; i++) output[i] = column[rows[i]];
  return output;
}

/** Returns `count` values from index `start`. The whole column is returned as it is, which avoids allocating a view. */
export function sliceView<C extends Floats>(column: C, start: number, count: number): C {
  return count === column.length ? column : (column.subarray(start, start + count) as C);
}
