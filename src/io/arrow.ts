// Arrow IPC, one record batch at a time. apache-arrow's own reader would decompress every column, whatever its declared
// size, with codecs from a global registry, and fails on a type that it lacks. Its components are used instead.
import { decompressZstd } from "#codecs";
import type { Data } from "apache-arrow/data";
import { CompressionType } from "apache-arrow/fb/compression-type";
import type { Field as StoredField } from "apache-arrow/fb/field";
import { Type } from "apache-arrow/fb/type";
import { Union } from "apache-arrow/fb/union";
import type { BufferRegion } from "apache-arrow/ipc/metadata/message";
import { Field } from "apache-arrow/schema";
import type { DataType } from "apache-arrow/type";
import { Vector } from "apache-arrow/vector";
import { VectorLoader } from "apache-arrow/visitor/vectorloader";
import { createRowLocator } from "../core/format.js";
import { toRawColumn } from "./arrow-columns.js";
import { type ArrowBatch, openArrow } from "./arrow-messages.js";
import { type ColumnSelector, type RawChunk, TIME_OF_DAY_SAMPLE, TIMESTAMP_SAMPLE } from "./chunk.js";
import { decompressLz4Frame } from "./lz4.js";
import { checkExpansion, createDataView, type Source } from "./source.js";

/** A field or one of its descendants, each of which has one field node in a batch. */
interface NodeLayout {
  readonly type: Type;
  readonly bufferCount: number;
}

/** Indices into a batch's lists of field nodes, buffers and variadic buffer counts. */
interface BatchPosition {
  node: number;
  buffer: number;
  variadic: number;
}

const UNCOMPRESSED_LENGTH = -1;
const UNSUPPORTED_TYPES = [Type.RunEndEncoded, Type.ListView, Type.LargeListView, Type.Interval];
/** The types with 0, 1 and 3 buffers, by index. All others have 2. */
const TYPES_BY_BUFFER_COUNT = [
  [Type.Null, Type.RunEndEncoded],
  [Type.Struct_, Type.FixedSizeList],
  [],
  [Type.Binary, Type.Utf8, Type.LargeBinary, Type.LargeUtf8, Type.ListView, Type.LargeListView],
];
const SAMPLES: Partial<Record<Type, string>> = {
  [Type.Timestamp]: TIMESTAMP_SAMPLE,
  [Type.Date]: TIMESTAMP_SAMPLE,
  [Type.Time]: TIME_OF_DAY_SAMPLE,
};

export async function* readArrow(source: Source, file: string, select: ColumnSelector): AsyncGenerator<RawChunk> {
  const { schema, batches, batchCount = 1 } = await openArrow(source);
  const fields = Array.from({ length: schema.fieldsLength() }, (_, k) => schema.fields(k)!);
  const layouts = fields.map(listNodeLayouts);
  const selected = select({
    names: fields.map((field) => field.name() ?? ""),
    hasNames: true,
    firstRow: fields.map((field) => SAMPLES[field.typeType()]),
    unsupportedTypes: layouts.map((nodes) => {
      const node = nodes.find(({ type }) => UNSUPPORTED_TYPES.includes(type));
      return node && Type[node.type];
    }),
  });
  if (!selected) return;

  const dictionaryTypes = new Map<number, DataType>();
  const selectedFields = selected.map((k) => Field.decode(fields[k], dictionaryTypes));
  const dictionaries = new Map<number, Vector>();
  let decompressedBytes = 0;

  /** Reads and decompresses the buffers from `start` to `end`, which hold one column. */
  const loadColumn = async (
    { metadata, readBody }: ArrowBatch,
    type: DataType,
    start: BatchPosition,
    end: BatchPosition,
  ) => {
    const regions = metadata.buffers.slice(start.buffer, end.buffer);
    const buffers = new Map<BufferRegion, Uint8Array>();
    for (const region of regions) {
      let bytes = region.length ? await readBody(region.offset, region.offset + region.length) : new Uint8Array(0);
      if (metadata.compression && bytes.length) {
        const byteLength = Number(createDataView(bytes).getBigInt64(0, true));
        checkExpansion(file, source.size, (decompressedBytes += Math.max(0, byteLength)));
        bytes = decompressBuffer(bytes.subarray(8), byteLength, metadata.compression.type);
      }
      buffers.set(region, bytes);
    }
    const nodes = metadata.nodes.slice(start.node, end.node);
    const variadicCounts = metadata.variadicBufferCounts.slice(start.variadic, end.variadic);
    const loader = new ColumnLoader(new Uint8Array(0), nodes, regions, dictionaries, undefined, variadicCounts);
    const data = loader.loadData(type, buffers);
    if (data.length !== metadata.length) throw new Error("a column has the wrong length");
    return data;
  };

  let firstRowNumber = 1;
  for await (const batch of batches) {
    const rowCount = batch.metadata.length;
    if (batch.dictionary) {
      const { id, isDelta } = batch.dictionary;
      if (!dictionaryTypes.has(id)) continue;
      checkExpansion(file, source.size, rowCount * Float64Array.BYTES_PER_ELEMENT);
      const end = { node: Infinity, buffer: Infinity, variadic: Infinity };
      const values = new Vector([await loadColumn(batch, dictionaryTypes.get(id)!, FIRST_POSITION, end)]);
      dictionaries.set(id, isDelta ? dictionaries.get(id)!.concat(values) : values);
      continue;
    }
    checkExpansion(file, source.size, rowCount * selected.length * Float64Array.BYTES_PER_ELEMENT);
    const positions = computeFieldPositions(layouts, batch.metadata.variadicBufferCounts);
    const columns = [];
    for (const [k, { type, name }] of selectedFields.entries()) {
      const data = await loadColumn(batch, type, positions[selected[k]], positions[selected[k] + 1]);
      const column = toRawColumn(data, `${file}, column ${name}`);
      const cells = "codes" in column ? column.codes : "times" in column ? column.times : column;
      if (cells.length !== rowCount) throw new Error("a column has the wrong length");
      columns.push(column);
    }
    const locateRow = createRowLocator(`${file}, row`, firstRowNumber);
    yield { rowCount, columns, locateRow, capacityHint: batchCount * rowCount };
    firstRowNumber += rowCount;
  }
}

/** Builds a column from buffers that are already decompressed. */
class ColumnLoader extends VectorLoader {
  #buffers!: Map<BufferRegion, Uint8Array>;

  loadData(type: DataType, buffers: Map<BufferRegion, Uint8Array>): Data {
    this.#buffers = buffers;
    return this.visit(type);
  }

  protected override readData(_: DataType, region = this.nextBufferRange()): Uint8Array {
    return this.#buffers.get(region)!;
  }
}

/** Returns the layouts of `field` and its descendants, in pre-order. A dictionary-encoded field stores only indices. */
function listNodeLayouts(field: StoredField): NodeLayout[] {
  if (field.dictionary()) return [{ type: Type.Int, bufferCount: 2 }];
  const type = field.typeType();
  const listedCount = TYPES_BY_BUFFER_COUNT.findIndex((types) => types.includes(type));
  // A sparse union (mode 0) has type ids, and a dense union (mode 1) also offsets.
  const bufferCount = type === Type.Union ? 1 + field.type(new Union()).mode() : listedCount < 0 ? 2 : listedCount;
  const children = Array.from({ length: field.childrenLength() }, (_, k) => field.children(k)!);
  return [{ type, bufferCount }, ...children.flatMap(listNodeLayouts)];
}

const FIRST_POSITION: BatchPosition = { node: 0, buffer: 0, variadic: 0 };

/** Returns the position at which each top-level field starts, followed by the end of the last. */
function computeFieldPositions(layouts: readonly NodeLayout[][], variadicCounts: readonly number[]): BatchPosition[] {
  const position = { ...FIRST_POSITION };
  const ends = layouts.map((nodes) => {
    for (const { type, bufferCount } of nodes) {
      position.node++;
      position.buffer += bufferCount;
      if (type === Type.Utf8View || type === Type.BinaryView) position.buffer += variadicCounts[position.variadic++];
    }
    return { ...position };
  });
  return [FIRST_POSITION, ...ends];
}

function decompressBuffer(input: Uint8Array, byteLength: number, codec: CompressionType): Uint8Array {
  if (byteLength === UNCOMPRESSED_LENGTH) return input;
  if (byteLength < 0) throw new Error("a buffer has a negative size");
  const output = (codec === CompressionType.ZSTD ? decompressZstd : decompressLz4Frame)(input, byteLength);
  if (output.length !== byteLength) throw new Error("a buffer decompresses to the wrong size");
  return output;
}
