// Predictions of a linear model. They run in JavaScript, so that the rows are read in place.
import type { Floats } from "../data/column.js";
import { copyRows, type Matrix } from "../data/matrix.js";
import { checkColumns } from "../data/model-input.js";

type LinearModel = { readonly coefficients: Float64Array; readonly intercept: number };

/** Values per block when copying an array of rows, which stays in the L1 cache. */
const BLOCK_VALUES = 2048;

/** Every layout sums the terms in column order, so the results are bit-identical. */
export function predictMatrix(model: LinearModel, x: Matrix): Float64Array {
  const { coefficients } = model;
  checkColumns({ features: coefficients.length }, x);
  const output = new Float64Array(x.rows);
  if (x.layout === "columns") {
    predictColumns(model, x.columns, output);
  } else if (x.layout === "flat") {
    predictRows(model, x.data, output, 0, x.rows);
  } else {
    const blockRows = Math.ceil(BLOCK_VALUES / (x.cols + 1));
    const block = new Float64Array(Math.min(x.rows, blockRows) * x.cols);
    for (let start = 0; start < x.rows; start += blockRows) {
      const end = Math.min(x.rows, start + blockRows);
      copyRows(x, start, end, block);
      predictRows(model, block, output, start, end);
    }
  }
  return output;
}

/**
 * Predicts `output[start]` to `output[end - 1]` from row-major `values`, four rows at a time for independent dependency
 * chains.
 */
function predictRows(model: LinearModel, values: Floats, output: Float64Array, start: number, end: number): void {
  const { coefficients, intercept } = model;
  const cols = coefficients.length;
  let offset = 0;
  for (; start + 3 < end; start += 4, offset += 3 * cols) {
    let a = intercept;
    let b = a;
    let c = a;
    let d = a;
    for (let j = 0; j < cols; j++, offset++) {
      const coefficient = coefficients[j];
      a += coefficient * values[offset];
      b += coefficient * values[(offset + cols) | 0];
      c += coefficient * values[(offset + cols + cols) | 0];
      d += coefficient * values[(offset + cols + cols + cols) | 0];
    }
    output[start] = a;
    output[start + 1] = b;
    output[start + 2] = c;
    output[start + 3] = d;
  }
  for (; start < end; start++, offset += cols) output[start] = predictOneRow(model, values, offset);
}

/** Adds four columns per pass, to reduce the loads and stores of `output`. */
function predictColumns(
  { coefficients, intercept }: LinearModel,
  columns: readonly Floats[],
  output: Float64Array,
): void {
  output.fill(intercept);
  let j = 0;
  for (; j + 3 < columns.length; j += 4) {
    const [a, b, c, d] = columns.slice(j, j + 4);
    const ka = coefficients[j];
    const kb = coefficients[j + 1];
    const kc = coefficients[j + 2];
    const kd = coefficients[j + 3];
    for (let i = 0; i < output.length; i++) output[i] = output[i] + ka * a[i] + kb * b[i] + kc * c[i] + kd * d[i];
  }
  for (; j < columns.length; j++) {
    const column = columns[j];
    const coefficient = coefficients[j];
    for (let i = 0; i < output.length; i++) output[i] += coefficient * column[i];
  }
}

export function predictOneRow(
  { coefficients, intercept }: LinearModel,
  values: ArrayLike<number>,
  offset: number,
): number {
  let sum = intercept;
  for (let j = 0; j < coefficients.length; j++) sum += coefficients[j] * values[offset + j];
  return sum;
}
