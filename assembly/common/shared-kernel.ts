// The AssemblyScript implementation of src/core/shared-kernel.ts. An array is the address of its first element.

export type Int = i32;


@unmanaged
export class Doubles {
  [key: i32]: f64;


  @inline @operator("[]") get(index: i32): f64 {
    return load<f64>(changetype<usize>(this) + ((<usize>index) << 3));
  }


  @inline @operator("[]=") set(index: i32, value: f64): void {
    store<f64>(changetype<usize>(this) + ((<usize>index) << 3), value);
  }
}


@unmanaged
export class Ints {
  [key: i32]: i32;


  @inline @operator("[]") get(index: i32): i32 {
    return load<i32>(changetype<usize>(this) + ((<usize>index) << 2));
  }


  @inline @operator("[]=") set(index: i32, value: i32): void {
    store<i32>(changetype<usize>(this) + ((<usize>index) << 2), value);
  }
}


@inline export function toInt(value: f64): i32 {
  return <i32>value;
}

export type Lanes = v128;


@inline export function splat<T>(value: f64): T {
  if (isVector<T>()) return f64x2.splat(value);
  else return value;
}


@inline export function add<T>(a: T, b: T): T {
  if (isVector<T>()) return f64x2.add(a, b);
  else return a + b;
}


@inline export function sub<T>(a: T, b: T): T {
  if (isVector<T>()) return f64x2.sub(a, b);
  else return a - b;
}


@inline export function mul<T>(a: T, b: T): T {
  if (isVector<T>()) return f64x2.mul(a, b);
  else return a * b;
}


@inline export function div<T>(a: T, b: T): T {
  if (isVector<T>()) return f64x2.div(a, b);
  else return a / b;
}


@inline export function sqrt<T>(a: T): T {
  if (isVector<T>()) return f64x2.sqrt(a);
  else return Math.sqrt(a);
}


@inline export function horner<T>(constant: f64, x: T, rest: T): T {
  return add<T>(splat<T>(constant), mul<T>(x, rest));
}

// Scalars use the vector forms too, which are single instructions where a comparison would be a branch.
@inline export function min<T>(a: T, b: T): T {
  if (isVector<T>()) return f64x2.pmin(a, b);
  else return f64x2.extract_lane(f64x2.pmin(f64x2.splat(a), f64x2.splat(b)), 0);
}


@inline export function max<T>(a: T, b: T): T {
  if (isVector<T>()) return f64x2.pmax(a, b);
  else return f64x2.extract_lane(f64x2.pmax(f64x2.splat(a), f64x2.splat(b)), 0);
}


@inline export function copyWithin(values: Doubles, target: i32, start: i32, end: i32): void {
  const base = changetype<usize>(values);
  memory.copy(base + ((<usize>target) << 3), base + ((<usize>start) << 3), (<usize>(end - start)) << 3);
}

export const IN_KERNEL = true;


@inline export function selectIfLess<T>(a: T, b: T, ifLess: T, otherwise: T): T {
  if (isVector<T>()) return v128.bitselect(ifLess, otherwise, f64x2.lt(a, b));
  else return a < b ? ifLess : otherwise;
}
