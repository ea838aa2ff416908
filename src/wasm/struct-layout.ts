/**
 * The memory layout of an `@unmanaged` AssemblyScript class. For a class `X` of assembly/NAME.ts, the build exports
 * `XLayout`, the reader `readX`, the byte offsets `XOffsets` and the field types `X` from "#wasm/NAME". Use the first
 * two through the struct methods of `Workspace`.
 */
export interface StructLayout<Fields> {
  /** Bytes per struct, and the stride of an array of them: `offsetof<X>()` in a kernel. */
  readonly size: number;
  write(view: DataView, address: number, fields: Partial<Fields>): void;
}
