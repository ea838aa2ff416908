import { instantiateModule } from "#instantiate";
import binary, { FIRST_FREE_ADDRESS, type Kernels } from "#wasm/lzma";

const PAGE_BYTES = 65536;

/** Decompresses an embedded binary's LZMA `stream`, whose content has `byteCount` bytes. See assembly/lzma.ts. */
export function decompressLzma(stream: Uint8Array, byteCount: number): Uint8Array<ArrayBuffer> {
  const output = FIRST_FREE_ADDRESS + stream.length + 1;
  const memory = new WebAssembly.Memory({ initial: Math.ceil((output + byteCount) / PAGE_BYTES), maximum: 65536 });
  new Uint8Array(memory.buffer).set(stream, FIRST_FREE_ADDRESS);
  (instantiateModule(binary.compile(false), memory) as Kernels).decompressStream(FIRST_FREE_ADDRESS, output, byteCount);
  return new Uint8Array(memory.buffer, output, byteCount);
}
