// "#codecs" outside Node. io/node/codecs.ts has the same exports.
import { Decompress } from "fzstd";

/** The Parquet codecs that are decoded without hyparquet-compressors, which compiles WebAssembly as workerd forbids. */
export const BUILT_IN_CODECS = ["UNCOMPRESSED", "ZSTD", "SNAPPY"];

export function createGunzipStream(): ReadableWritablePair<Uint8Array<ArrayBuffer>, Uint8Array<ArrayBuffer>> {
  return new DecompressionStream("gzip");
}

/** Decompresses Zstandard frames. Throws as soon as the output exceeds `maxByteLength`. */
export function decompressZstd(input: Uint8Array, maxByteLength: number): Uint8Array {
  const output = new Uint8Array(maxByteLength);
  let byteLength = 0;
  new Decompress((chunk) => {
    output.set(chunk, byteLength);
    byteLength += chunk.length;
  }).push(input, true);
  return output.subarray(0, byteLength);
}
