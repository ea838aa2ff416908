// Slab allocation for the columns of a large input.
import type { Chunk } from "./read-file.js";

/** Columns with fewer rows so far keep their own buffers. */
const MIN_ROWS = 2 ** 20;
/** Over 32 MiB of float32 values, so that the system allocator maps each slab and unmaps it when it is freed. */
const SLAB_LENGTH = 9 * 2 ** 20;

/**
 * Copies each column's small chunks into large buffers. The memory of small buffers is not returned to the operating
 * system when they are freed, so sorting them into a panel would double the resident size.
 */
export class SlabAllocator {
  #slabs = new Map<string, { rowCount: number; free?: Float64Array | Float32Array }>();

  copyChunk(chunk: Chunk): Chunk {
    const columns = new Map(chunk.columns);
    for (const [name, values] of columns) {
      const slab = this.#slabs.getOrInsert(name, { rowCount: 0 });
      if ((slab.rowCount += values.length) < MIN_ROWS || Array.isArray(values) || values.length >= MIN_ROWS) continue;
      if (!(slab.free?.constructor === values.constructor && slab.free.length >= values.length)) {
        slab.free = new (values instanceof Float32Array ? Float32Array : Float64Array)(SLAB_LENGTH);
      }
      slab.free.set(values);
      columns.set(name, slab.free.subarray(0, values.length));
      slab.free = slab.free.subarray(values.length);
    }
    return { ...chunk, columns };
  }
}
