// Encodes tables as CSV, JSON or Arrow, one chunk of bytes at a time.
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { DAY } from "../data/time.js";
import { isText, type OutputColumn, type OutputColumns, type OutputTable, validateTable } from "./output.js";
import { TextBuffer } from "./text-buffer.js";

export const TABLE_FORMATS = ["csv", "tsv", "json", "jsonl", "arrow", "feather"] as const;
export type TableFormat = (typeof TABLE_FORMATS)[number];

const CHUNK_BYTES = 2 ** 17;

/**
 * Encodes a table. Times are ISO 8601 in UTC, or Arrow timestamps, and NaN is an empty cell or null. In CSV and TSV,
 * text that a spreadsheet would evaluate as a formula gets a leading apostrophe.
 *
 * @param table Columns of equal length, by name.
 * @param format "json" is an array with an object for each row. "feather" is the same as "arrow".
 * @returns The file's bytes, in chunks.
 * @throws UNSUPPORTED_FORMAT, INVALID_ARGUMENT or LENGTH_MISMATCH.
 */
export async function* encodeTable(table: OutputTable, format: TableFormat): AsyncGenerator<Uint8Array> {
  if (!TABLE_FORMATS.includes(format)) {
    const message = `A table's format must be one of ${TABLE_FORMATS.join(", ")}, not ${formatValue(format)}.`;
    throw new QuantwasmError("UNSUPPORTED_FORMAT", message, { argument: "format" });
  }
  const rowCount = validateTable(table);
  if (format === "arrow" || format === "feather") {
    return yield* (await import("./encode-arrow.js")).encodeArrow(table, rowCount);
  }
  yield* encodeText(table, rowCount, format);
}

function* encodeText(table: OutputColumns, rowCount: number, format: TableFormat): Generator<Uint8Array> {
  const isJson = format === "json" || format === "jsonl";
  const names = Object.keys(table).map((name) => quoteText(name, isJson));
  const float32Columns = Object.values(table).map((column) => (column instanceof Float32Array ? column : undefined));
  const formatters = Object.values(table).map((column) => createCellFormatter(column, isJson));
  const delimiter = format === "tsv" ? "\t" : ",";
  const prefixes = names.map((name, k) => (isJson ? `${k ? "," : "{"}${name}:` : k ? delimiter : ""));
  const lastRowSuffix = isJson ? "}\n" : "\n";
  const rowSuffix = format === "json" ? "},\n" : lastRowSuffix;

  const buffer = new TextBuffer();
  const writeRow = (row: number) => {
    const rowStart = buffer.length;
    for (let k = 0; k < formatters.length; k++) {
      buffer.writeText(prefixes[k]);
      const column = float32Columns[k];
      if (column && Number.isFinite(column[row])) buffer.writeFloat32(column[row]);
      else buffer.writeText(formatters[k](row));
    }
    // Readers skip an empty line, so a single empty cell is quoted.
    if (buffer.length === rowStart) buffer.writeText('""');
    buffer.writeText(row === rowCount - 1 ? lastRowSuffix : rowSuffix);
  };
  buffer.writeText(format === "json" ? "[\n" : isJson ? "" : `${names.join(delimiter)}\n`);
  for (let row = 0; row < rowCount; row++) {
    writeRow(row);
    if (buffer.length >= CHUNK_BYTES) yield buffer.flush();
  }
  if (format === "json") buffer.writeText("]\n");
  yield buffer.flush();
}

function quoteText(text: string, isJson: boolean): string {
  if (isJson) return JSON.stringify(text);
  const escaped = /^\s*[=+\-@]|^[\t\r]/.test(text) ? `'${text}` : text;
  // Semicolons are quoted too, since they delimit cells in a spreadsheet with a European locale.
  return /[",;\t\r\n]/.test(escaped) ? `"${escaped.replaceAll('"', '""')}"` : escaped;
}

function formatNumber(value: number, isJson: boolean): string {
  return Number.isFinite(value) ? `${value}` : isJson ? "null" : Number.isNaN(value) ? "" : `${value}`;
}

function createCellFormatter(column: OutputColumn, isJson: boolean): (row: number) => string {
  if ("codes" in column) {
    const labels = column.labels.map((label) => quoteText(label, isJson));
    return (row) => labels[column.codes[row]];
  }
  if ("times" in column) return createTimeFormatter(column.times, isJson);
  if (isText(column)) return (row) => quoteText(column[row] ?? "", isJson);
  return (row) => formatNumber(column[row] ?? NaN, isJson);
}

/** `toISOString` is slow, so the previous time, its date, and each time of day in whole seconds are cached. */
function createTimeFormatter(times: ArrayLike<number>, isJson: boolean): (row: number) => string {
  const timesOfDay = new Map<number, string>();
  const previous = { time: NaN, text: "", midnight: NaN, date: "" };
  return (row) => {
    const time = Math.floor(times[row]);
    if (time === previous.time) return previous.text;
    if (!Number.isFinite(time)) return formatNumber(NaN, isJson);
    const midnight = Math.floor(time / DAY) * DAY;
    if (midnight !== previous.midnight) previous.date = new Date(midnight).toISOString().split("T")[0];
    const timeOfDay = timesOfDay.get(time - midnight) ?? new Date(time - midnight).toISOString().slice(10);
    if (time % 1000 === 0) timesOfDay.set(time - midnight, timeOfDay);
    previous.time = time;
    previous.midnight = midnight;
    return (previous.text = isJson ? `"${previous.date}${timeOfDay}"` : previous.date + timeOfDay);
  };
}
