// Vectorised random numbers for dropout and noise.
import { applyHornerStep, computeLog } from "./vector-math";

const GOLDEN_RATIO: u32 = 0x9e3779b9;

/** Starts a counter-based generator: each random value depends only on `key`, `stream` and its index. */
@inline
export function createCounters(key: u32, stream: u32): v128 {
  const start = hashCounters(i32x4.splat(key + stream * GOLDEN_RATIO));
  return i32x4.add(start, i32x4.mul(i32x4(0, 1, 2, 3), i32x4.splat(GOLDEN_RATIO)));
}


@inline
export function advanceCounters(counter: v128): v128 {
  return i32x4.add(counter, i32x4.splat(GOLDEN_RATIO << 2));
}


@inline
export function hashCounters(counter: v128): v128 {
  const mixed = i32x4.mul(v128.xor(counter, i32x4.shr_u(counter, 16)), i32x4.splat(0x21f0aaad));
  return i32x4.mul(v128.xor(mixed, i32x4.shr_u(mixed, 15)), i32x4.splat(0x735a2d97));
}

// The Box-Muller transform makes two standard normal values from 32 bits: 20 for the radius, 11 for the angle and 1 for
// the sign.

@inline
export function computeNormalRadius(bits: v128): v128 {
  const uniform = applyHornerStep(
    f32x4.convert_i32x4_s(i32x4.shr_u(bits, 12)),
    f32x4.splat(1.0 / 1048576),
    0.5 / 1048576,
  );
  return f32x4.sqrt(f32x4.mul(computeLog(uniform), f32x4.splat(-2)));
}

/** Returns an angle in (-1, 1), in units of π / 2. */
@inline
export function computeNormalAngle(bits: v128): v128 {
  return applyHornerStep(
    f32x4.convert_i32x4_s(v128.and(bits, i32x4.splat(4094))),
    f32x4.splat(1.0 / 2048),
    -2047.0 / 2048,
  );
}

/** Minimax polynomial for sin(πt / 2) on [-1, 1]. */
@inline
export function computeQuarterSine(t: v128): v128 {
  const square = f32x4.mul(t, t);
  return f32x4.mul(t, applyHornerStep(applyHornerStep(f32x4.splat(0.0718609), square, -0.6421132), square, 1.57032));
}
