// Reads the columns of a table of trades, and their order of arrival. Training, `predict` and the stream all use it.
import { QuantwasmError } from "../../core/errors.js";
import { type Column, type Floats, parseWeights, toFloats } from "../../data/column.js";
import { getRowCount, type Table } from "../../data/table.js";
import { readTimes, type TimeColumn, type TimeUnit } from "../../data/time.js";

/** The largest time that a `Date` holds, in milliseconds. */
const MAX_TIME = 8.64e15;

export function readNumbers(table: Table, name: string): Floats {
  return toFloats(table.get(name) as Column, name);
}

/** Returns `values`, or throws for the first one that fails `isValid`. `requirement` completes "must be …". */
export function validateCells<Values extends Floats>(
  values: Values,
  name: string,
  requirement: string,
  isValid: (value: number) => boolean,
): Values {
  const row = values.findIndex((value) => !isValid(value));
  if (row < 0) return values;
  const message = `${name}[${row}] is ${values[row]}, but must be ${requirement}.`;
  throw new QuantwasmError("INVALID_VALUE", message, { column: name, row, actual: values[row] });
}

/** Returns the column `name`, or 1 for every row without one. */
export function readTradeWeights(table: Table, name: string | undefined): Floats {
  if (name === undefined) return new Float64Array(getRowCount(table)).fill(1);
  return parseWeights(table.get(name) as Column, name);
}

/** Returns day numbers unchanged, and any other date in milliseconds. */
export function readDates(column: unknown, name: string, unit?: TimeUnit): Float64Array {
  const times = readTimes(column as TimeColumn, name, { unit });
  return validateCells(times, name, "a date", (time) => Math.abs(time) <= MAX_TIME);
}

/** Sorts the row indices by time, then by the column `sequence`, then by position (reversed in a descending table). */
export function sortByArrival(table: Table, times: Float64Array, sequence: string | undefined): Int32Array {
  const order = new Int32Array(times.length).map((_, row) => row);
  const numbers = sequence === undefined ? undefined : readNumbers(table, sequence);
  const keys = numbers?.every(Number.isFinite) ? numbers : undefined;
  const compareRows = (a: number, b: number) => times[a] - times[b] || (keys ? keys[a] - keys[b] : 0);
  if (order.every((row) => row === 0 || compareRows(row - 1, row) <= 0)) return order;
  const direction = order.every((row) => row === 0 || times[row - 1] >= times[row]) ? -1 : 1;
  return order.sort((a, b) => compareRows(a, b) || direction * (a - b));
}

/**
 * Replaces each non-finite value with the previous finite one in `order` that has a positive weight, or else with 0.
 * The fill is reset at `order[resetIndex]`. A column without missing values is not copied.
 */
export function fillForward(column: Floats, order: Int32Array, weights: Floats, resetIndex = 0): Floats {
  if (column.every(Number.isFinite)) return column;
  const filled = column.slice();
  for (let i = 0, last = 0; i < order.length; i++) {
    const row = order[i];
    if (i === resetIndex) last = 0;
    if (!Number.isFinite(filled[row])) filled[row] = last;
    else if (weights[row] > 0) last = filled[row];
  }
  return filled;
}
