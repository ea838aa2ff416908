// The stream protocol of the moving regressions.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { createCorruptDataError, deserialize, numberArraySchema } from "../core/serialization.js";
import { serialize, type Serialized, serializeNumbers } from "../core/serialization.js";
import { checkLength, type Column, isColumn, toFloats, toNumber } from "../data/column.js";
import { copyRows, type MatrixInput, toMatrix } from "../data/matrix.js";
import { checkColumns, copyRow, type Row } from "../data/model-input.js";
import { type FitCallback, type MovingOptions, runWithMovingSolver } from "./moving-solver.js";
import type { RegressionWindow } from "./window-state.js";

/** The fit that includes one row. Every value is NaN below `minPeriods` complete rows. */
export interface MovingFit {
  coefficients: Float64Array;
  intercept: number;
  rank: number;
  r2: number;
}

/** A `MovingFit` for every row, as series. There is one series of coefficients for each column of X. */
export interface MovingFits {
  coefficients: Float64Array[];
  intercept: Float64Array;
  rank: Float64Array;
  r2: Float64Array;
}

/** `row` is the features and then the target. `names` are the feature names of the stream's first row. */
type NamedRow = { row: Float64Array; names?: readonly string[] };
export type Target = number | null | undefined;

/** The number of values that `pushAll` copies at a time. */
const CHUNK_VALUES = 65536;

export abstract class RegressionStream {
  /** The kind of the saved state. A minifier would change the class's own name. */
  declare static readonly kind: string;
  /** The last row, with the window's cursors before and after it. */
  private last?: NamedRow & { before?: object; after: object };

  protected constructor(
    private readonly options: MovingOptions,
    private readonly window: RegressionWindow,
  ) {}

  /**
   * Adds a row, which is missing if any value is not finite. If the call throws, the stream is unchanged.
   * @param row The features, as an array or as a record by name.
   * @param y The target.
   * @returns The fit that includes this row.
   * @throws {QuantwasmError} `LENGTH_MISMATCH` or `MISSING_COLUMN` if the features differ from the first row's.
   */
  push(row: Row, y: Target): MovingFit {
    return this.applyRow(this.last?.after, this.readRow(row, y), true);
  }

  /** Returns what `push` would, without advancing the stream. */
  preview(row: Row, y: Target): MovingFit {
    return this.applyRow(this.last?.after, this.readRow(row, y), false);
  }

  /**
   * Replaces the last row that was pushed, and returns the fit.
   * @throws {QuantwasmError} `INVALID_STATE` if no row has been pushed, or the errors of `push`.
   */
  revise(row: Row, y: Target): MovingFit {
    if (!this.last) throw new QuantwasmError("INVALID_STATE", "There is nothing to revise: no row has been pushed.");
    return this.applyRow(this.last.before, this.readRow(row, y), true);
  }

  /** Pushes each row of `X` with its value of `y`. The results and errors are those of `push`, as series. */
  pushAll(X: MatrixInput, y: Column): MovingFits {
    const { last, window } = this;
    const x = toMatrix(X, "X", last?.names);
    const { rows, cols } = x;
    const targets = toFloats(y, "y");
    checkLength(targets, rows, "y");
    if (last) checkColumns({ features: last.row.length - 1 }, x);
    const series = Array.from({ length: cols + 3 }, () => new Float64Array(rows));
    const [intercept, rank, r2] = series.slice(cols);
    const fits = { coefficients: series.slice(0, cols), intercept, rank, r2 };
    if (!rows) return fits;

    const width = cols + 1;
    const chunkRows = Math.min(rows, Math.ceil(CHUNK_VALUES / width));
    const chunk = new Float64Array(chunkRows * width);
    let start = 0;
    const storeFits: FitCallback = (firstRow, count, values, offset, stride) => {
      for (let j = 0; j < series.length; j++)
        series[j].set(values.subarray(offset + j * stride, offset + j * stride + count), start + firstRow);
    };
    const advanceRows = (cursor: object | undefined, end: number) => {
      copyRows(x, start, end, chunk, width);
      for (let i = start; i < end; i++) chunk[(i - start) * width + cols] = targets[i];
      const values = chunk.subarray(0, (end - start) * width);
      cursor = runWithMovingSolver(this.options, cols, (solver) =>
        window.advanceCursor(solver, cursor, values, storeFits),
      );
      start = end;
      return cursor;
    };
    // The last row is added separately, so that `revise` has the cursor before it.
    let before = last?.after;
    while (start < rows - 1) before = advanceRows(before, Math.min(start + chunkRows, rows - 1));
    const after = advanceRows(before, rows);
    this.last = { row: chunk.slice(0, width), names: (last ?? x).names, before, after };
    return fits;
  }

  /** Returns the options and state as plain JSON, for `fromJSON`. */
  toJSON(): Serialized {
    const { last } = this;
    const { kind } = this.constructor as typeof RegressionStream;
    const before = serializeNumbers(last?.before ? this.window.serializeCursor(last.before) : []);
    const row = serializeNumbers(last?.row ?? []);
    return serialize({ kind }, { options: { ...this.options }, names: last?.names?.slice(), before, row });
  }

  /**
   * Loads a saved stream, which continues with bit-identical results.
   * @param saved The result of `toJSON`, parsed or as text.
   * @throws {QuantwasmError} `UNSUPPORTED_FORMAT`, `UNSUPPORTED_VERSION` or `CORRUPT_DATA`.
   */
  static fromJSON<S extends RegressionStream>(this: { new (options: never): S; kind: string }, saved: unknown): S {
    const { kind } = this;
    const numbers = numberArraySchema();
    const schema = v.strictObject({
      options: v.unknown(),
      names: v.optional(v.array(v.string())),
      before: numbers,
      row: numbers,
    });
    const { options, names, before, row } = deserialize(saved, { kind }, schema);
    const stream = new this(options as never);
    if (!row.length && !before.length && !names) return stream;
    const cols = row.length - 1;
    if (cols < 0 || (names?.length ?? cols) !== cols) throw createCorruptDataError(kind, "row does not match names");
    const cursor = runWithMovingSolver(stream.options, cols, (solver) =>
      stream.window.deserializeCursor(solver, before),
    );
    if (!cursor) throw createCorruptDataError(kind, "its state does not match its options");
    stream.applyRow(cursor, { row, names }, true);
    return stream;
  }

  private readRow(input: Row, y: Target): NamedRow {
    const { last } = this;
    const names = last ? last.names : isColumn(input) ? undefined : Object.keys(input ?? {});
    const features = last ? last.row.length - 1 : (names ?? (input as Column)).length;
    const row = new Float64Array(features + 1);
    copyRow({ features, names }, input, row, 0);
    row[features] = toNumber(y, "y");
    return { row, names };
  }

  private applyRow(before: object | undefined, { row, names }: NamedRow, shouldCommit: boolean): MovingFit {
    const features = row.length - 1;
    let fit!: MovingFit;
    const after = runWithMovingSolver(this.options, features, (solver) =>
      this.window.advanceCursor(solver, before, row, (_firstRow, _count, values, offset, stride) => {
        const coefficients = new Float64Array(features);
        for (let j = 0; j < features; j++) coefficients[j] = values[offset + j * stride];
        const end = offset + features * stride;
        fit = { coefficients, intercept: values[end], rank: values[end + stride], r2: values[end + 2 * stride] };
      }),
    );
    if (shouldCommit) this.last = { row, names, before, after };
    return fit;
  }
}
