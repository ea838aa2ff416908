// Precondition checks for kernel entry points. They run in the debug build (`npm run test:debug`) and compile to
// nothing in a release. For any other condition, use the built-in `assert(condition, message)`.

/** Asserts that the `bytes` bytes at `address` are inside the memory and above the module's static data. */
// @ts-ignore: decorator
@inline
export function assertInBounds(address: usize, bytes: usize): void {
  if (ASC_NO_ASSERT) return;
  assert(address >= __heap_base, "address is null or inside the static data");
  assert(<u64>address + <u64>bytes <= (<u64>memory.size()) << 16, "address + bytes is past the end of the memory");
}

/** Asserts that `value`, an address or a count, is a multiple of `alignment`. */
// @ts-ignore: decorator
@inline
export function assertAligned(value: usize, alignment: usize): void {
  if (!ASC_NO_ASSERT) assert(value % alignment == 0, "value is not a multiple of alignment");
}
