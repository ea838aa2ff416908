/**
 * Returns `vector` through a store and load at `scratch`. V8 recomputes a splat in every loop iteration, but keeps a
 * loaded value in a register.
 */
// @ts-ignore: decorator
@inline
export function keepInRegister(vector: v128, scratch: usize): v128 {
  v128.store(scratch, vector);
  return v128.load(scratch);
}
