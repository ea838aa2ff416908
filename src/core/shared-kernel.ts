// Shared kernel source is TypeScript that is also compiled as AssemblyScript, so that one implementation gives the
// same bits in JavaScript and in WebAssembly. It can import only other shared source and this file, which the build
// replaces with assembly/common/shared-kernel.ts. Decorators are written as comments (`// @inline`). A literal `0` is
// an integer in AssemblyScript, so a variable that holds a double must be declared as `number`.

/** A 32-bit integer. */
export type Int = number;
export type Doubles = { [index: Int]: number };
export type Ints = { [index: Int]: Int };

/** Whether this is the copy that was compiled to WebAssembly. */
export const IN_KERNEL: boolean = false;

/** Truncates toward zero. */
export const toInt = (value: number): Int => value | 0;

// Arithmetic for a formula that a kernel also runs on two lanes at once, where T is a vector.
export type Lanes = number;
export const splat = <T extends Lanes>(value: number) => value as T;
export const add = <T extends Lanes>(a: T, b: T) => (a + b) as T;
export const sub = <T extends Lanes>(a: T, b: T) => (a - b) as T;
export const mul = <T extends Lanes>(a: T, b: T) => (a * b) as T;
export const div = <T extends Lanes>(a: T, b: T) => (a / b) as T;
export const sqrt = <T extends Lanes>(a: T) => Math.sqrt(a) as T;
export const horner = <T extends Lanes>(constant: number, x: T, rest: T) => (constant + x * rest) as T;
/** The minimum and maximum of two numbers; `a` if they are equal or either is NaN. */
export const min = <T extends Lanes>(a: T, b: T) => (b < a ? b : a);
export const max = <T extends Lanes>(a: T, b: T) => (a < b ? b : a);
export const selectIfLess = <T extends Lanes>(a: T, b: T, ifLess: T, otherwise: T) => (a < b ? ifLess : otherwise);

export function copyWithin(values: Doubles, target: Int, start: Int, end: Int): void {
  (values as Float64Array).copyWithin(target, start, end);
}
