// Applies a statistic to one column, or to each column of a table or matrix.
import { QuantwasmError } from "../core/errors.js";
import { checkLength, type Column } from "../data/column.js";
import {
  copyRows,
  isSingleTarget,
  type Matrix,
  type MatrixInput,
  type RowMajor,
  toMatrix,
  toRowMajor,
} from "../data/matrix.js";
import type { ArrowTable } from "../data/table.js";
import { type Accumulator, type NamedInputs, pushColumns } from "./accumulator.js";
import type { BatchOptions } from "./options.js";

/** One column, or a table or matrix with a column for each asset. */
export type SeriesInput = Column | MatrixInput;

/** A matrix of results in row-major order. */
export interface ResultMatrix {
  data: Float64Array;
  rows: number;
  cols: number;
}

/** A column gives a column, a matrix gives a matrix, and a table gives a record of columns. */
export type SeriesResult<Input> = Input extends Column
  ? Float64Array
  : Input extends readonly Column[] | RowMajor
    ? ResultMatrix
    : Record<
        Input extends ArrowTable ? string : Input extends readonly (infer Row)[] ? keyof Row : keyof Input,
        Float64Array
      >;

function isMatrixInput(input: SeriesInput | undefined): input is MatrixInput {
  return !isSingleTarget(input!);
}

function splitColumns(matrix: Matrix): readonly Column[] {
  if (matrix.layout === "columns") return matrix.columns;
  const { rows, cols } = matrix;
  const values = new Float64Array(rows * cols);
  copyRows(matrix, 0, rows, values, 1, rows);
  return Array.from({ length: cols }, (_, j) => values.subarray(j * rows, (j + 1) * rows));
}

/** Pushes each column of the first input into a new accumulator. A second input has one column, or the same ones. */
export function computeBatch<Input>(
  createAccumulator: () => Accumulator,
  inputs: NamedInputs<SeriesInput>,
  options: BatchOptions,
) {
  const [name, input, otherName, other] = inputs;
  // Creating an accumulator validates the options.
  const accumulator = createAccumulator();
  if (!isMatrixInput(input)) return pushColumns(accumulator, inputs as NamedInputs, options) as SeriesResult<Input>;
  if (options.out)
    throw new QuantwasmError("INVALID_OPTION", "`out` applies only to a single column.", { option: "out" });
  const matrix = toMatrix(input, name);
  const { rows, cols, names } = matrix;
  const others = isMatrixInput(other) ? splitColumns(toMatrix(other, otherName!, names)) : undefined;
  if (others) checkLength(others, cols, `A row of ${otherName}`);
  const columns = splitColumns(matrix).map((column, j) =>
    pushColumns(
      j ? createAccumulator() : accumulator,
      [name, column, otherName, others?.[j] ?? (other as Column)],
      options,
    ),
  );
  const result = names
    ? Object.fromEntries(names.map((key, j) => [key, columns[j]]))
    : toRowMajor({ layout: "columns", rows, cols, columns });
  return result as SeriesResult<Input>;
}
