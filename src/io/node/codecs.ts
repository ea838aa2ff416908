// "#codecs" in Node. Its DecompressionStream is slower than zlib's stream, and rejects concatenated gzip members.
import { Duplex } from "node:stream";
import { constants, createGunzip, zstdDecompressSync } from "node:zlib";

/** Omits Snappy, since hyparquet-compressors decodes it faster than hyparquet does. */
export const BUILT_IN_CODECS = ["UNCOMPRESSED", "ZSTD"];

export function createGunzipStream() {
  return Duplex.toWeb(createGunzip({ chunkSize: 2 ** 18 }));
}

export function decompressZstd(input: Uint8Array, maxByteLength: number): Uint8Array {
  // The output fits one chunk, which zlib returns without a copy.
  const chunkSize = maxByteLength + constants.Z_MIN_CHUNK;
  return zstdDecompressSync(input, { chunkSize, maxOutputLength: maxByteLength || 1 });
}
