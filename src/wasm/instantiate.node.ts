import { instantiateSync } from "@assemblyscript/loader";

/** Returns a new instance's raw exports, without the loader's wrappers, which add overhead to every call. */
export function instantiateModule(module: WebAssembly.Module, memory: WebAssembly.Memory): WebAssembly.Exports {
  return instantiateSync(module, { env: { memory } }).instance.exports;
}
