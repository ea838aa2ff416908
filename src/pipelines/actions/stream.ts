import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { numberSchema } from "../../core/options.js";
import { RevisableStream } from "../../core/revisable-stream.js";
import { computeChecksum, deserializeField, numberArraySchema, serializeNumbers } from "../../core/serialization.js";
import { type Column, isColumn, parseWeights, toFloats } from "../../data/column.js";
import { copyRow, type Row } from "../../data/model-input.js";
import { predictEnsembleRow } from "../../ensemble/ensemble.js";
import { type ActionsState, chooseAction, toProbability } from "./policy.js";
import { readDates, validateCells } from "./trade-table.js";

export interface Decision {
  probability: number;
  /** 1 to take the trade, 0 to pass. */
  action: 0 | 1;
}

interface StreamState {
  /** The replacement for each missing feature. Empty unless `fill` is "forward". */
  fills: Float64Array;
  /** The latest date of any row, and the latest sequence number on that date. */
  date: number | null;
  sequence: number | null;
}

const FORMAT = { kind: "actions stream" };

/**
 * Decides row by row, in constant time and memory. A row is a record with the table's column names, or an array of the
 * features. Its weight, date and `ts_id` are optional. An invalid row throws `INVALID_VALUE` or `MISSING_COLUMN`, and
 * one that is out of order throws `LATE_BAR` or `DUPLICATE_BAR`; the stream is then unchanged.
 */
export class ActionsStream extends RevisableStream<StreamState, Row, Decision> {
  /** Use `model.stream()`. */
  constructor(
    private readonly model: ActionsState,
    saved?: unknown,
  ) {
    const { fill, columns } = model.settings;
    const fills = new Float64Array(fill === "forward" ? columns.features.length : 0);
    super(FORMAT, { fills, date: null, sequence: null });
    if (saved !== undefined) this.restoreState(saved);
  }

  protected applyInput(state: StreamState, row: Row): [Decision, StreamState] {
    const { ensemble, threshold, settings } = this.model;
    const { columns } = settings;
    const values = new Float64Array(columns.features.length);
    copyRow({ features: values.length, names: columns.features }, row, values, 0);
    const weight = readCell(row, columns.weight, parseWeights) ?? 1;
    const date = readCell(row, columns.date, readDates) ?? state.date;
    const previous = date === state.date ? state.sequence : null;
    const sequence = readCell(row, columns.sequence, readSequenceNumbers);
    if (state.date !== null && date! < state.date) throw createOrderError(columns.date, date!, state.date);
    if (previous !== null && sequence! <= previous) throw createOrderError(columns.sequence!, sequence!, previous);

    const { fills } = state;
    for (let j = 0; j < fills.length; j++) if (!Number.isFinite(values[j])) values[j] = fills[j];
    const probability = toProbability(predictEnsembleRow(ensemble, values));
    const next = { fills: fills.length && weight > 0 ? values : fills, date, sequence: sequence ?? previous };
    return [{ probability, action: chooseAction(threshold, probability, weight) }, next];
  }

  protected override computeLayoutHash(): number {
    return computeChecksum([this.model.settings.columns.features, this.model.settings.fill]);
  }

  protected serializeState(state: StreamState): object {
    return { ...state, fills: serializeNumbers(state.fills) };
  }

  protected deserializeState(saved: unknown): StreamState {
    const isValid = (fills: Float64Array<ArrayBuffer>) =>
      fills.length === this.state.fills.length && fills.every(Number.isFinite);
    const fills = v.pipe(numberArraySchema(), v.check(isValid, "a finite value for each feature"));
    const schema = v.strictObject({ fills, date: v.nullable(numberSchema()), sequence: v.nullable(numberSchema()) });
    return deserializeField(saved, FORMAT.kind, "state", schema);
  }
}

/** Reads an optional field of `row` as a column of one cell, with the function that reads it from a table. */
function readCell(row: Row, name: string | undefined, readColumn: (column: Column, name: string) => ArrayLike<number>) {
  if (
    name === undefined ||
    isColumn(row) ||
    !Object.hasOwn(row, name) ||
    (row as Record<string, unknown>)[name] === undefined
  )
    return undefined;
  return readColumn([(row as Record<string, unknown>)[name] as number], name)[0];
}

function readSequenceNumbers(column: Column, name: string) {
  return validateCells(toFloats(column, name), name, "finite", Number.isFinite);
}

function createOrderError(column: string, actual: number, previous: number): QuantwasmError {
  const message = `The row is late or repeated: its ${column} is ${actual}, and ${previous} has been pushed. Use revise to correct the last row.`;
  return new QuantwasmError(actual === previous ? "DUPLICATE_BAR" : "LATE_BAR", message, { column, actual, previous });
}
