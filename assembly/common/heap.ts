/** Address of the first byte after the module's read-only data. The caller allocates all memory above it. */
export const heapBase: usize = __heap_base;
