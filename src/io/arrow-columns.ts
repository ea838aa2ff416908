// Conversion of Arrow's data types to raw columns.
import type { Data } from "apache-arrow/data";
import { Type } from "apache-arrow/enum";
import type { Decimal, Time } from "apache-arrow/type";
import { Vector } from "apache-arrow/vector";
import { getStoredNumbers, toFloats } from "../data/column.js";
import { formatTimeOfDay, readTimes, TIME_UNITS, toMilliseconds } from "../data/time.js";
import { gatherCells, type RawColumn } from "./chunk.js";
import { scaleDecimal } from "./numbers.js";

const FIXED_WIDTH_TYPES = [Type.Int, Type.Float, Type.Timestamp, Type.Date, Type.Time, Type.Duration, Type.Decimal];
const dictionaryCells = new WeakMap<Vector, unknown[]>();

export function toRawColumn(data: Data, name: string): RawColumn {
  const vector = new Vector([data]);
  const { typeId } = data.type;
  if (FIXED_WIDTH_TYPES.includes(typeId) && (data.values as Int32Array).length < data.length * data.stride) {
    throw new Error("a column has the wrong length");
  }
  switch (typeId) {
    case Type.Int:
    case Type.Float:
      return toFloats(vector, name);
    case Type.Duration:
      return getStoredNumbers(vector, name);
    case Type.Timestamp:
    case Type.Date:
      return { times: readTimes(vector, name) };
    case Type.Time: {
      const unit = TIME_UNITS[(data.type as Time).unit];
      return Array.from(getStoredNumbers(vector, name), (count) => formatTimeOfDay(toMilliseconds(count, unit)));
    }
    case Type.Decimal:
      return decodeDecimals(data as Data<Decimal>);
    case Type.Dictionary:
      return decodeDictionary(data, name);
    case Type.Utf8:
    case Type.LargeUtf8:
    case Type.Utf8View:
      return encodeStrings(data);
    default:
      return Array.from(vector);
  }
}

/** Each value is a little-endian two's complement integer of 32, 64, 128 or 256 bits. */
function decodeDecimals(data: Data<Decimal>): Float64Array {
  const { bitWidth, scale } = data.type;
  const wordCount = bitWidth / 32;
  return Float64Array.from({ length: data.length }, (_, row) => {
    if (!data.getValid(row)) return NaN;
    const words = data.values.subarray(row * wordCount, (row + 1) * wordCount);
    const unsigned = words.reduceRight((value, word) => (value << 32n) | BigInt(word), 0n);
    return scaleDecimal(BigInt.asIntN(bitWidth, unsigned), scale);
  });
}

function decodeDictionary(data: Data, name: string): RawColumn {
  const labels = dictionaryCells.getOrInsertComputed(data.dictionary!, ({ data: chunks }) => {
    const cells = chunks.flatMap((chunk) => {
      const column = toRawColumn(chunk, name);
      if ("codes" in column) return gatherCells(column.labels, column.codes);
      return Array.from<unknown>("times" in column ? column.times : column);
    });
    return [...cells, undefined];
  });
  const nullCode = labels.length - 1;
  const indices = getStoredNumbers(new Vector([data]), name);
  const codes = new Int32Array(indices.length);
  for (let row = 0; row < codes.length; row++) {
    if (indices[row] < 0 || indices[row] >= nullCode) throw new Error("a dictionary index is out of range");
    codes[row] = Number.isNaN(indices[row]) ? nullCode : indices[row];
  }
  const { typeId } = data.dictionary!.type;
  if (typeId === Type.Timestamp || typeId === Type.Date) {
    return { times: Float64Array.from(gatherCells(labels, codes), Number) };
  }
  // Batches share their dictionary, so one that is larger than a batch would be parsed too often.
  return labels.length > codes.length ? gatherCells(labels, codes) : { codes, labels };
}

const CACHE_SLOTS = 2 ** 14;
const utf8Decoder = /* @__PURE__ */ new TextDecoder();

/** Dictionary-encodes strings through a direct-mapped cache of their bytes, so that a repeated one is decoded once. */
function encodeStrings(data: Data): RawColumn {
  const { length, values, valueOffsets, variadicBuffers, nullCount } = data;
  const isView = data.type.typeId === Type.Utf8View;
  // A view is four words: the length, then up to 12 bytes inline, or else a prefix, a buffer index and an offset.
  const { buffer, byteOffset, byteLength } = (isView ? values : valueOffsets) as Int32Array;
  const words = new Int32Array(buffer, byteOffset, byteLength >> 2);
  const stride = isView ? 4 : data.type.typeId === Type.LargeUtf8 ? 2 : 1;
  const codes = new Int32Array(length);
  const labels: (string | null)[] = [null];
  const cachedBytes = Array<Uint8Array | undefined>(Math.min(CACHE_SLOTS, 2 ** (32 - Math.clz32(length)))).fill(
    undefined,
  );
  const cachedCodes = new Int32Array(cachedBytes.length);
  for (let row = 0; row < length; row++) {
    if (nullCount && !data.getValid(row)) continue;
    const word = words[stride * row];
    const isExternal = isView && word > 12;
    const bytes: Uint8Array = isExternal ? variadicBuffers[words[4 * row + 2]] : values;
    const start = isExternal ? words[4 * row + 3] : isView ? 16 * row + 4 : word;
    const size = isView ? word : words[stride * (row + 1)] - word;
    if (!(start >= 0 && size >= 0 && start + size <= bytes.length)) throw new Error("a string lies outside its buffer");
    let hash = 0;
    for (let k = 0; k < size; k++) hash = Math.imul(hash ^ bytes[start + k], 0x9e3779b1);
    const slot = (hash >>> 16) & (cachedCodes.length - 1);
    const cached = cachedBytes[slot];
    let matchLength = cached?.length === size ? 0 : -1;
    while (matchLength >= 0 && matchLength < size && cached![matchLength] === bytes[start + matchLength]) matchLength++;
    if (matchLength !== size) {
      cachedBytes[slot] = bytes.subarray(start, start + size);
      cachedCodes[slot] = labels.push(utf8Decoder.decode(cachedBytes[slot])) - 1;
    }
    codes[row] = cachedCodes[slot];
  }
  return { codes, labels };
}
