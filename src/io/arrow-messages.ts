// The messages of an Arrow IPC file or stream.
import { DictionaryBatch } from "apache-arrow/fb/dictionary-batch";
import { Footer } from "apache-arrow/fb/footer";
import { Message } from "apache-arrow/fb/message";
import { MessageHeader } from "apache-arrow/fb/message-header";
import { RecordBatch } from "apache-arrow/fb/record-batch";
import { Schema } from "apache-arrow/fb/schema";
import { RecordBatch as BatchMetadata } from "apache-arrow/ipc/metadata/message";
import { ByteBuffer } from "flatbuffers";
import { createDataView, readBytes, type Source } from "./source.js";

export interface ArrowBatch {
  readonly metadata: BatchMetadata;
  /** Set for a dictionary batch. */
  readonly dictionary?: { readonly id: number; readonly isDelta: boolean };
  /** Reads a byte range of the message's body. */
  readonly readBody: (start: number, end: number) => Promise<Uint8Array> | Uint8Array;
}

const MAGIC = "ARROW1";
const CONTINUATION_MARKER = -1;
const MAX_ITEMS_PER_BYTE = 8;
/** A body up to this size is read in one call, and a larger one by column. */
const MAX_PREFETCH_BYTES = 2 ** 20;

/** Bounds the total length of the lists in the metadata, where one corrupt byte would otherwise exhaust the memory. */
class BoundedByteBuffer extends ByteBuffer {
  #itemCount = 0;

  override __vector_len(offset: number): number {
    const length = super.__vector_len(offset);
    this.#itemCount += length >>> 0;
    if (this.#itemCount > MAX_ITEMS_PER_BYTE * this.capacity()) throw new Error("its metadata is inconsistent");
    return length;
  }
}

function readExactRange(source: Source, start: number, end: number) {
  if (start >= 0 && start <= end && end <= source.size) return readBytes(source, start, end);
  throw new Error("a byte range lies outside the file");
}

/** Returns the schema and the batches: those that a file's footer lists, or the consecutive messages of a stream. */
export async function openArrow(
  source: Source,
): Promise<{ schema: Schema; batches: AsyncIterable<ArrowBatch>; batchCount?: number }> {
  const hasMagic = async (offset: number) =>
    String.fromCharCode(...(await readExactRange(source, offset, offset + MAGIC.length))) === MAGIC;
  if (!(await hasMagic(0))) {
    const { message, end } = (await readMessage(source, 0))!;
    return { schema: message.header(new Schema()), batches: readStreamBatches(source, end) };
  }
  if (!(await hasMagic(source.size - MAGIC.length))) throw new Error("its footer is missing");
  const end = source.size - MAGIC.length - 4;
  const length = createDataView(await readExactRange(source, end, end + 4)).getInt32(0, true);
  const footer = Footer.getRootAsFooter(new BoundedByteBuffer(await readExactRange(source, end - length, end)));
  const offsets = [
    ...Array.from({ length: footer.dictionariesLength() }, (_, k) => footer.dictionaries(k)!.offset()),
    ...Array.from({ length: footer.recordBatchesLength() }, (_, k) => footer.recordBatches(k)!.offset()),
  ];
  if (new Set(offsets).size < offsets.length) throw new Error("its footer lists a batch twice");
  return {
    schema: footer.schema()!,
    batches: readFileBatches(source, offsets),
    batchCount: footer.recordBatchesLength(),
  };
}

async function* readFileBatches(source: Source, offsets: readonly bigint[]) {
  for (const offset of offsets) yield toBatch((await readMessage(source, Number(offset)))!);
}

async function* readStreamBatches(source: Source, offset: number) {
  for (let next; offset < source.size && (next = await readMessage(source, offset)); offset = next.end) {
    yield toBatch(next);
  }
}

/** Returns undefined at the end-of-stream marker. */
async function readMessage(source: Source, offset: number) {
  const prefix = createDataView(await readExactRange(source, offset, offset + 8));
  const prefixBytes = prefix.getInt32(0, true) === CONTINUATION_MARKER ? 8 : 4;
  const metadataBytes = prefix.getInt32(prefixBytes - 4, true);
  if (!metadataBytes) return undefined;
  const bodyStart = offset + prefixBytes + metadataBytes;
  const metadata = await readExactRange(source, offset + prefixBytes, bodyStart);
  const message = Message.getRootAsMessage(new BoundedByteBuffer(metadata));
  const end = bodyStart + Number(message.bodyLength());
  const isPrefetched = end - bodyStart <= MAX_PREFETCH_BYTES || end > source.size;
  const body = isPrefetched ? await readExactRange(source, bodyStart, end) : undefined;
  const readBody = (from: number, to: number) =>
    body?.subarray(from, to) ?? readExactRange(source, bodyStart + from, bodyStart + to);
  return { message, readBody, end };
}

function toBatch({ message, readBody }: { message: Message } & Pick<ArrowBatch, "readBody">): ArrowBatch {
  if (message.headerType() === MessageHeader.DictionaryBatch) {
    const header: DictionaryBatch = message.header(new DictionaryBatch());
    const dictionary = { id: Number(header.id()), isDelta: header.isDelta() };
    return { metadata: BatchMetadata.decode(header.data()!, message.version()), dictionary, readBody };
  }
  if (message.headerType() !== MessageHeader.RecordBatch) throw new Error("a message is not a batch");
  return { metadata: BatchMetadata.decode(message.header(new RecordBatch()), message.version()), readBody };
}
