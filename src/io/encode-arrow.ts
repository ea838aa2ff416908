// Columns are created with makeData, since Arrow's builders call `new Function`, which a content security policy forbids.
import * as arrow from "apache-arrow";
import { type Column, toFloat64 } from "../data/column.js";
import { isText, type OutputColumn, type OutputColumns } from "./output.js";

const ROWS_PER_BATCH = 2 ** 16;

export async function* encodeArrow(table: OutputColumns, rowCount: number): AsyncGenerator<Uint8Array> {
  const slicers = Object.entries(table).map(([name, column]) => createSlicer(column, name));
  const fields = Object.keys(table).map((name, k) => new arrow.Field(name, slicers[k](0, 0).type, true));
  const schema = new arrow.Schema(fields, new Map([["writer", "quantwasm"]]));
  const writer = new arrow.RecordBatchFileWriter().reset(undefined, schema);
  for (let start = 0; start < rowCount; start += ROWS_PER_BATCH) {
    const length = Math.min(ROWS_PER_BATCH, rowCount - start);
    const children = slicers.map((sliceColumn) => sliceColumn(start, length));
    writer.write(new arrow.RecordBatch(schema, arrow.makeData({ type: new arrow.Struct(fields), length, children })));
  }
  writer.finish();
  yield* writer;
}

/** Returns a function that gives a range of `column` as Arrow data. For a typed array it is a view, not a copy. */
function createSlicer(column: OutputColumn, name: string): (start: number, length: number) => arrow.Data {
  if ("codes" in column) {
    // pandas rejects a dictionary with duplicate values.
    const codesByLabel = new Map([...new Set(column.labels)].map((label, code) => [label, code]));
    const distinctCodes = column.labels.map((label) => codesByLabel.get(label)!);
    const dictionary = new arrow.Vector([encodeUtf8([...codesByLabel.keys()])]);
    const type = new arrow.Dictionary(new arrow.Utf8(), new arrow.Int32());
    return (start, length) => {
      const data = new Int32Array(length).map((_, row) => distinctCodes[column.codes[start + row]]);
      return arrow.makeData({ type, length, data, dictionary });
    };
  }
  if ("times" in column) return (start, length) => encodeTimestamps(column.times, start, length);
  if (isText(column)) return (start, length) => encodeUtf8(column.slice(start, start + length));
  const values = ArrayBuffer.isView(column) ? (column as Float64Array) : toFloat64(column as Column, name);
  return (start, length) => arrow.makeVector(values.subarray(start, start + length)).data[0];
}

function encodeTimestamps(times: ArrayLike<number>, start: number, length: number): arrow.Data {
  const data = new BigInt64Array(length);
  const nullBitmap = new Uint8Array(Math.ceil(length / 8));
  for (let row = 0; row < length; row++) {
    if (!Number.isFinite(times[start + row])) continue;
    data[row] = BigInt(Math.floor(times[start + row]));
    nullBitmap[row >> 3] |= 1 << (row & 7);
  }
  return arrow.makeData({ type: new arrow.TimestampMillisecond("UTC"), length, data, nullBitmap });
}

function encodeUtf8(texts: readonly string[]): arrow.Data<arrow.Utf8> {
  const encoder = new TextEncoder();
  // A UTF-16 code unit takes at most three bytes in UTF-8.
  const bytes = new Uint8Array(3 * texts.reduce((sum, text) => sum + (text?.length ?? 0), 0));
  const valueOffsets = new Int32Array(texts.length + 1);
  for (const [row, text] of texts.entries()) {
    valueOffsets[row + 1] =
      valueOffsets[row] + encoder.encodeInto(text ?? "", bytes.subarray(valueOffsets[row])).written;
  }
  const data = bytes.slice(0, valueOffsets[texts.length]);
  return arrow.makeData({ type: new arrow.Utf8(), length: texts.length, valueOffsets, data });
}
