/** Returns a new instance's exports. It omits the loader, which only a debug build's assertion messages need. */
export function instantiateModule(module: WebAssembly.Module, memory: WebAssembly.Memory): WebAssembly.Exports {
  return new WebAssembly.Instance(module, { env: { memory } }).exports;
}
