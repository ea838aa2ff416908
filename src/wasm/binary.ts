/** A compiled AssemblyScript entry, as imported from "#wasm/NAME". `K` lists its kernels. */
export interface Binary<K> {
  compile(shared: boolean): WebAssembly.Module;
  /** Carries the type only. */
  readonly kernels?: K;
}

const SHARED_MEMORY_FLAG = 2;

/**
 * A binary embedded as base64 and compiled on first use. Kernels hold no atomics, since threads synchronize in JavaScript, so the
 * threaded module is the same bytes with one flag set on the memory import.
 */
export function createEmbeddedBinary<K>(
  base64: string,
  memoryFlagsOffset: number,
  decompress = (bytes: Uint8Array<ArrayBuffer>) => bytes,
): Binary<K> {
  const modules: WebAssembly.Module[] = [];
  const compile = (shared: boolean) => {
    const bytes = decompress(Uint8Array.fromBase64(base64));
    if (shared) bytes[memoryFlagsOffset] |= SHARED_MEMORY_FLAG;
    return new WebAssembly.Module(bytes);
  };
  return { compile: (shared) => (modules[Number(shared)] ??= compile(shared)) };
}
