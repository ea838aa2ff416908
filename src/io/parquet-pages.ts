// The pages of a flat Parquet column. hyparquet expands dictionary indices through untyped arrays, which takes most of
// its time, so those pages are decoded here. It decodes all other encodings.
import { parquetHeader, readPage } from "hyparquet/src/column.js";
import { convert } from "hyparquet/src/convert.js";
import { decompressPage } from "hyparquet/src/datapage.js";
import { readVarInt } from "hyparquet/src/thrift.js";
import type { ColumnDecoder, DataReader, DecodedArray, PageHeader } from "hyparquet/src/types.js";
import { createDataView } from "./source.js";

/** A page's values, or else each row's index into the dictionary, where -1 is null. `indices` is reused by the next page. */
export type Page = { readonly values: DecodedArray; readonly isDictionary: boolean } | { readonly indices: Int32Array };

/** Yields the pages of a column chunk that has `rowCount` rows. */
export function* readPages(bytes: Uint8Array, decoder: ColumnDecoder, rowCount: number): Generator<Page> {
  const reader = { view: createDataView(bytes), offset: 0 };
  let scratch = new Int32Array(0);
  for (let remaining = rowCount; remaining > 0;) {
    const header = parquetHeader(reader);
    const { num_values: count = 0, encoding = "" } = header.data_page_header ?? header.data_page_header_v2 ?? {};
    if (!(count >= 0 && count <= remaining && header.compressed_page_size >= 0)) throw new Error("a page is invalid");
    remaining -= count;
    if (encoding.endsWith("_DICTIONARY")) {
      if (scratch.length < 2 * count) scratch = new Int32Array(2 * count);
      const page = bytes.subarray(reader.offset, (reader.offset += header.compressed_page_size));
      yield { indices: decodeIndices(page, header, decoder, scratch.subarray(0, count), scratch.subarray(count)) };
      continue;
    }
    const values = readPage(reader, header, decoder, undefined, 0).data!;
    const isDictionary = header.type === "DICTIONARY_PAGE";
    if (!isDictionary && values.length !== count) throw new Error("a page has the wrong length");
    yield { values: isDictionary ? convert(values, decoder) : values, isDictionary };
  }
}

function decodeIndices(
  page: Uint8Array,
  header: PageHeader,
  { element, codec, compressors }: ColumnDecoder,
  indices: Int32Array,
  levels: Int32Array,
): Int32Array {
  // A version 2 page stores its definition levels uncompressed, and a version 1 page prefixes them with their length.
  const v2 = header.data_page_header_v2;
  const levelBytes = v2?.definition_levels_byte_length ?? 0;
  const byteLength = header.uncompressed_page_size - levelBytes;
  const isStored = v2?.is_compressed === false || !byteLength;
  const body = decompressPage(page.subarray(levelBytes), byteLength, isStored ? "UNCOMPRESSED" : codec, compressors);
  const reader = { view: createDataView(body), offset: 0 };
  let validCount = indices.length;
  if (element.repetition_type !== "REQUIRED") {
    decodeHybrid(v2 ? { view: createDataView(page), offset: 0 } : { ...reader, offset: 4 }, 1, levels, indices.length);
    if (!v2) reader.offset = 4 + reader.view.getUint32(0, true);
    for (let row = 0; row < indices.length; row++) validCount -= 1 - levels[row];
  }
  if (validCount) decodeHybrid(reader, body[reader.offset++], indices, validCount);
  for (let row = indices.length - 1; row >= validCount; row--) indices[row] = levels[row] ? indices[--validCount] : -1;
  return indices;
}

/** Decodes `count` values of `bitWidth` bits in Parquet's hybrid of run-length encoding and bit packing. */
function decodeHybrid(reader: DataReader, bitWidth: number, output: Int32Array, count: number): void {
  const { view } = reader;
  const mask = 2 ** bitWidth - 1;
  /** Reads 32 bits, padded with zeros at the end of the page. */
  const readWord = (offset: number) => {
    let word = 0;
    for (let k = Math.min(3, view.byteLength - 1 - offset); k >= 0; k--) word = (word << 8) | view.getUint8(offset + k);
    return word;
  };
  // An index and its offset within a byte fit in 32 bits for a dictionary of up to 33 million values.
  if (!(bitWidth <= 25)) throw new Error("a dictionary is too large");
  for (let index = 0; index < count;) {
    const header = readVarInt(reader) >>> 0;
    const start = reader.offset;
    const isPacked = header & 1;
    const end = Math.min(count, index + (header >>> 1) * (isPacked ? 8 : 1));
    reader.offset += isPacked ? (header >>> 1) * bitWidth : (bitWidth + 7) >> 3;
    if (!isPacked) output.fill(readWord(start) & mask, index, (index = end));
    const lastWordOffset = view.byteLength - 4;
    for (let bit = 0; index < end; bit += bitWidth) {
      const offset = start + (bit >>> 3);
      output[index++] =
        ((offset <= lastWordOffset ? view.getInt32(offset, true) : readWord(offset)) >>> (bit & 7)) & mask;
    }
  }
}
