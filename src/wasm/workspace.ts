import { QuantwasmError } from "../core/errors.js";
import { formatCount } from "../core/format.js";
import type { Binary } from "./binary.js";
import { instantiateModule } from "#instantiate";
import type { StructLayout } from "./struct-layout.js";

export type TypedArray = ArrayBufferView & ArrayLike<number | bigint> & { slice(): unknown };

interface ArrayType<A> {
  new (buffer: ArrayBuffer, byteOffset: number, length: number): A;
}

const PAGE_BYTES = 65536;
const MAX_PAGES = 65536;
/** A cache line, so that blocks written by different threads never share one. */
const ALIGNMENT = 64;

/** The maximum size of a workspace, in bytes. */
export const MAX_WORKSPACE_BYTES = (MAX_PAGES - 1) * PAGE_BYTES;

/**
 * An instance of a binary, with a stack allocator over its memory. Kernels do not allocate: callers allocate here and
 * pass addresses. At least 64 readable bytes follow every block, so a vector load can overrun a block; a store must
 * not.
 */
export class Workspace<K> {
  readonly kernels: K;
  protected readonly memory: WebAssembly.Memory;
  private buffer: ArrayBuffer;
  private view: DataView;
  /** A view of the whole memory, valid until the next allocation. Reading it is faster than creating a view. */
  doubles: Float64Array;
  /** The address of the next block. Restoring an earlier value releases everything allocated since. */
  top: number;

  constructor(binary: Binary<K>, shared = false) {
    this.memory = new WebAssembly.Memory({ initial: 1, maximum: MAX_PAGES, shared });
    const exports = instantiateModule(binary.compile(shared), this.memory);
    this.kernels = exports as K;
    this.buffer = this.memory.buffer;
    this.view = new DataView(this.buffer);
    this.doubles = new Float64Array(this.buffer);
    this.top = alignOffset(Number(exports.heapBase));
  }

  /** The memory's current size in bytes. It never decreases. */
  get capacity(): number {
    return 8 * this.doubles.length;
  }

  /** Allocates `bytes` uninitialized bytes and returns their address. Invalidates existing views. */
  allocate(bytes: number): number {
    const offset = this.top;
    const end = alignOffset(offset + bytes);
    if (end + ALIGNMENT > this.capacity) this.growMemory(end + ALIGNMENT);
    this.top = end;
    return offset;
  }

  /** Allocates `bytes` zeroed bytes and returns their address. */
  allocateZeroed(bytes: number): number {
    const offset = this.allocate(bytes);
    this.createView(Uint8Array, offset, bytes).fill(0);
    return offset;
  }

  /** Allocates a copy of `values` and returns its address. */
  copyIn(values: TypedArray): number {
    const offset = this.allocate(values.byteLength);
    this.createView(Uint8Array, offset, values.byteLength).set(
      new Uint8Array(values.buffer, values.byteOffset, values.byteLength),
    );
    return offset;
  }

  /** Allocates one struct and returns its address. Fields that are left out of `fields` are zero. */
  copyInStruct<Fields>(layout: StructLayout<Fields>, fields: Partial<NoInfer<Fields>>): number {
    return this.copyInStructs(layout, [fields]);
  }

  /** Allocates an array of structs, `layout.size` bytes apart, and returns its address. */
  copyInStructs<Fields>(layout: StructLayout<Fields>, structs: readonly Partial<NoInfer<Fields>>[]): number {
    const address = this.allocateZeroed(layout.size * structs.length);
    for (let i = 0; i < structs.length; i++) layout.write(this.view, address + i * layout.size, structs[i]);
    return address;
  }

  /** Sets `fields` in the struct at `address`. Its other fields keep their values. */
  writeStruct<Fields>(layout: StructLayout<Fields>, address: number, fields: Partial<NoInfer<Fields>>): void {
    layout.write(this.view, address, fields);
  }

  /** Copies the struct at `address` into a new object, with its generated reader `readFields`. */
  readStruct<Fields>(readFields: (view: DataView, address: number) => Fields, address: number): Fields {
    return readFields(this.view, address);
  }

  /** A view of `length` elements at `offset`, valid until the next allocation. */
  createView<A>(Type: ArrayType<A>, offset: number, length: number): A {
    return new Type(this.buffer, offset, length);
  }

  /** Copies `length` elements at `offset` into a new array. */
  copyOut<A extends TypedArray>(Type: ArrayType<A>, offset: number, length: number): A {
    return this.createView(Type, offset, length).slice() as A;
  }

  /** Runs `job`, then releases everything that it allocated. */
  runInScope<T>(job: () => T): T {
    const top = this.top;
    try {
      return job();
    } finally {
      this.top = top;
    }
  }

  /** Releases resources that garbage collection does not, such as threads. */
  close(): void {}

  private growMemory(bytes: number): void {
    const prefix = `This job needs ${formatMebibytes(bytes)} of WebAssembly memory`;
    const details = { actual: bytes, limit: MAX_WORKSPACE_BYTES };
    if (!(bytes <= MAX_WORKSPACE_BYTES))
      throw new QuantwasmError("OUT_OF_MEMORY", `${prefix}, and the limit is 4,096 MiB.`, details);
    try {
      this.memory.grow(Math.ceil((bytes - this.buffer.byteLength) / PAGE_BYTES));
    } catch (cause) {
      throw new QuantwasmError("OUT_OF_MEMORY", `${prefix}, which the runtime refused.`, details, { cause });
    }
    this.buffer = this.memory.buffer;
    this.view = new DataView(this.buffer);
    this.doubles = new Float64Array(this.buffer);
  }
}

export function formatMebibytes(bytes: number): string {
  return `${formatCount(Math.ceil(bytes / 2 ** 20))} MiB`;
}

function alignOffset(offset: number): number {
  return Math.ceil(offset / ALIGNMENT) * ALIGNMENT;
}
