import { QuantwasmError } from "../core/errors.js";
import { ARROW_FLOAT, ARROW_INT, type ArrowVector, getStoredNumbers, isArrowVector, toFloats } from "../data/column.js";
import { isArrowTable, toTable } from "../data/table.js";

/** Type ids of Arrow's Int, Date and Timestamp, whose stored integers the readers use directly. */
const ARROW_INTEGER_TYPES = [2, 8, 10];

/** Converts a value to one that the structured clone algorithm preserves, which Arrow's classes are not. */
export function toCloneable(value: unknown, name: string): unknown {
  if (typeof value === "function") {
    const message = `${name} is a function, which cannot be sent to another thread. Use train instead.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: name });
  }
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
  if (isArrowVector(value)) return toCloneableVector(value, name);
  if (Array.isArray(value)) {
    return typeof value[0] === "object" && !Array.isArray(value[0])
      ? value.map((item) => toCloneable(item, name))
      : value;
  }
  if (!isArrowTable(value) && ![Object.prototype, null].includes(Object.getPrototypeOf(value))) return value;
  const entries = isArrowTable(value) ? [...toTable(value, name)] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, toCloneable(item, `${name}.${key}`)]));
}

/**
 * Copies an Arrow vector so that every reader gets the same values from the copy. Unless a float array is lossless, the
 * copy is an array of the cells that also has the vector's `type` and `data`, so that a timestamp keeps its unit.
 */
function toCloneableVector(vector: ArrowVector, name: string): unknown {
  const { typeId, unit } = vector.type as { typeId: number; unit?: number };
  if (typeId === ARROW_FLOAT) return toFloats(vector, name);
  const values = ARROW_INTEGER_TYPES.includes(typeId) ? getStoredNumbers(vector, name) : [];
  if (typeId === ARROW_INT && values.every(Number.isSafeInteger)) return values;
  // List and struct cells are not cloneable, and no reader accepts them.
  const cells = Array.from(vector, (cell) => (typeof cell === "object" && !(cell instanceof Date) ? cell && {} : cell));
  return Object.assign(cells, { type: { typeId, unit }, data: [{ length: values.length, nullCount: 0, values }] });
}
