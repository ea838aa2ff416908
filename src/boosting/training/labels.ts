import { QuantwasmError } from "../../core/errors.js";
import { checkLength, type Column, type Floats, parseWeights, toFloats } from "../../data/column.js";

/** Validated labels and weights. */
export interface Labels {
  /** The name of `y` in error messages. */
  name: string;
  y: Floats;
  weights?: Floats;
  /** A bit per row, set if the row has a label and a positive weight. `count` bits are set. */
  rowMask: Int32Array;
  count: number;
  totalWeight: number;
}

export function hasRow(rowMask: Int32Array, row: number): boolean {
  return ((rowMask[row >> 5] >> row) & 1) === 1;
}

function createValueError(argument: string, values: Floats, index: number, requirement: string): QuantwasmError {
  const message = `${argument}[${index}] is ${values[index]}, but ${requirement}.`;
  return new QuantwasmError("INVALID_VALUE", message, { argument, index, actual: values[index] });
}

/** `prefix` precedes "y" and "weights" in error messages. A NaN label is an error unless `skipsNaN`. */
export function readLabels(input: { y: Column; weights?: Column }, rows: number, prefix: string, skipsNaN: boolean) {
  const name = `${prefix}y`;
  const y = toFloats(input.y, name);
  checkLength(y, rows, name);
  const weights = input.weights && parseWeights(input.weights, `${prefix}weights`, rows, y);
  const rowMask = new Int32Array(2 * Math.ceil(rows / 64));
  let count = 0;
  let totalWeight = 0;
  for (let i = 0; i < rows; i++) {
    if (skipsNaN && Number.isNaN(y[i])) continue;
    if (!Number.isFinite(y[i])) throw createValueError(name, y, i, "every label must be a finite number");
    const weight = weights ? weights[i] : 1;
    if (weight === 0) continue;
    rowMask[i >> 5] |= 1 << i;
    count++;
    totalWeight += weight;
  }
  if (count > 0) return { name, y, weights, rowMask, count, totalWeight };
  const message = `${name} has no row with a label and a weight above 0.`;
  throw new QuantwasmError("INSUFFICIENT_DATA", message, { argument: name });
}

/** Throws for the first label that is not NaN and fails `isValid`. `requirement` completes the message. */
export function validateLabels({ name, y }: Labels, isValid: (label: number) => boolean, requirement: string): void {
  for (let i = 0; i < y.length; i++) {
    if (!isValid(y[i]) && !Number.isNaN(y[i])) throw createValueError(name, y, i, requirement);
  }
}

const WEIGHT_SAMPLE_SIZE = 1000;

/** The ratio of the median weight to the mean weight, capped at 1. It is small if a few rows hold most of the weight. */
export function computeMedianWeightRatio({ weights, rowMask, count, totalWeight }: Labels): number {
  if (!weights) return 1;
  const stride = Math.ceil(count / WEIGHT_SAMPLE_SIZE);
  const sample = [];
  for (let i = 0, rank = 0; i < weights.length; i++)
    if (hasRow(rowMask, i) && rank++ % stride === 0) sample.push(weights[i]);
  return Math.min(1, Float64Array.from(sample).sort()[sample.length >> 1] / (totalWeight / count));
}

/** The weighted mean of `y`, shifted by the first label so that the mean of a constant is exact. */
export function computeMeanLabel({ y, weights, rowMask, totalWeight }: Labels): number {
  const pivot = y.find((_, i) => hasRow(rowMask, i))!;
  let sum = 0;
  for (let i = 0; i < y.length; i++) if (hasRow(rowMask, i)) sum += (weights ? weights[i] : 1) * (y[i] - pivot);
  return pivot + sum / totalWeight;
}
