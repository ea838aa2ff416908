import { QuantwasmError } from "../core/errors.js";
import { formatCount } from "../core/format.js";
import { INPUT_LIMITS } from "../core/limits.js";

/** A named file with random access. A browser's `File` is one. */
export interface Source {
  /** Its name or path. */
  readonly name: string;
  readonly size: number;
  slice(start: number, end: number): { arrayBuffer(): Promise<ArrayBuffer> };
  /** Set on a file that was found in a directory. Such a file is skipped if it is not data. */
  readonly webkitRelativePath?: string;
}

export type ByteChunks = AsyncIterable<Uint8Array<ArrayBuffer>>;

export const createDataView = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** Reads the bytes from `start` to `end`, clamped to the file, since offsets in a corrupt file may have any value. */
export async function readBytes(source: Source, start: number, end: number) {
  const clampOffset = (offset: number, min: number) => Math.max(min, Math.min(offset || 0, source.size));
  const clampedStart = clampOffset(start, 0);
  return new Uint8Array(await source.slice(clampedStart, clampOffset(end, clampedStart)).arrayBuffer());
}

/** Rejects a decompression bomb. */
export function checkExpansion(file: string, compressedBytes: number, decompressedBytes: number): void {
  const { expansion, expansionFreeBytes } = INPUT_LIMITS;
  if (decompressedBytes <= Math.max(expansionFreeBytes, expansion * compressedBytes)) return;
  const limit = `more than ${formatCount(expansion)} times its size, which is the limit`;
  const message = `${file} decompresses to ${limit}. If it is real data, store it uncompressed.`;
  throw new QuantwasmError("LIMIT_EXCEEDED", message, { location: file, limit: expansion });
}

/** Yields `items`, and converts an error from a format's library to CORRUPT_DATA. */
export async function* wrapDecodeErrors<T>(file: string, format: string, items: AsyncIterable<T>): AsyncGenerator<T> {
  try {
    yield* items;
  } catch (cause) {
    if (cause instanceof QuantwasmError) throw cause;
    const reason = (cause as Error).message || ((cause as Error).cause as Error | undefined)?.message;
    const message = `${file} cannot be read as ${format}: it may be truncated or corrupt (${reason}).`;
    throw new QuantwasmError("CORRUPT_DATA", message, { location: file }, { cause });
  }
}

/** Iterates over `stream`, which Safari before 27 cannot do itself. */
export async function* iterateStream(stream: ReadableStream<Uint8Array<ArrayBuffer>>): ByteChunks {
  const reader = stream.getReader();
  try {
    for (let result = await reader.read(); !result.done; result = await reader.read()) yield result.value;
  } finally {
    await reader.cancel().catch(() => {});
  }
}
