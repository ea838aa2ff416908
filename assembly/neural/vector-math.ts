// Math on f32x4 vectors. Without relaxed SIMD every operation is correctly rounded, so results are bit-identical in
// every runtime.

@inline
export function sumLanes(x: v128): f32 {
  const pairs = f32x4.add(x, f32x4.shuffle(x, x, 2, 3, 0, 1));
  return f32x4.extract_lane(pairs, 0) + f32x4.extract_lane(pairs, 1);
}

/** Returns a * b + c. With relaxed SIMD the processor may fuse the two operations. */
@inline
export function multiplyAdd(a: v128, b: v128, c: v128): v128 {
  if (ASC_FEATURE_RELAXED_SIMD) return f32x4.relaxed_madd(a, b, c);
  return f32x4.add(f32x4.mul(a, b), c);
}


@inline
export function applyHornerStep(sum: v128, x: v128, coefficient: f32): v128 {
  return multiplyAdd(sum, x, f32x4.splat(coefficient));
}

/** Bound on |x|, above which products of e^x become subnormal, which is slow on many processors. */
const EXP_LIMIT: f32 = 40;
/** Adding 1.5 * 2^23 rounds to an integer in the low mantissa bits. 127 is the exponent bias. */
const ROUNDING_BIAS: f32 = 12582912 + 127;

/** In memory, because V8 needs three instructions per loop iteration to build a constant vector and one to load it. */
const EXP_CONSTANTS = memory.data<f32>([-EXP_LIMIT, EXP_LIMIT, -Mathf.LOG2E, ROUNDING_BIAS]);
/** Minimax polynomial for 2^f on [-1/2, 1/2], highest degree first. */
const EXP_COEFFICIENTS = memory.data<f32>([0.0013264727, 0.009671513, 0.055507336, 0.24022242, 0.693147, 1]);

/** Returns e^-x, with x clamped to ±EXP_LIMIT. */
@inline
export function computeNegativeExp(x: v128): v128 {
  const clamped = f32x4.pmin(f32x4.pmax(x, v128.load32_splat(EXP_CONSTANTS)), v128.load32_splat(EXP_CONSTANTS, 4));
  const power = f32x4.mul(clamped, v128.load32_splat(EXP_CONSTANTS, 8));
  const bias = v128.load32_splat(EXP_CONSTANTS, 12);
  const rounded = f32x4.add(power, bias);
  const f = f32x4.sub(power, f32x4.sub(rounded, bias));
  const square = f32x4.mul(f, f);
  const high = multiplyAdd(
    evaluateLinearPolynomial(EXP_COEFFICIENTS, f),
    square,
    evaluateLinearPolynomial(EXP_COEFFICIENTS + 8, f),
  );
  return f32x4.mul(
    multiplyAdd(high, square, evaluateLinearPolynomial(EXP_COEFFICIENTS + 16, f)),
    i32x4.shl(rounded, 23),
  );
}

/** Returns coefficients[0] * x + coefficients[1]. */
@inline
function evaluateLinearPolynomial(coefficients: usize, x: v128): v128 {
  return multiplyAdd(v128.load32_splat(coefficients), x, v128.load32_splat(coefficients, 4));
}


@inline
export function computeSigmoid(x: v128): v128 {
  const one = f32x4.splat(1);
  return f32x4.div(one, f32x4.add(one, computeNegativeExp(x)));
}

const SQRT_HALF_BITS: i32 = 0x3f3504f3;

/** Returns ln x for positive normal x = 2^e * m, with m near 1, as e ln 2 + 2 atanh((m - 1) / (m + 1)). */
@inline
export function computeLog(x: v128): v128 {
  const e = i32x4.shr_s(i32x4.sub(x, i32x4.splat(SQRT_HALF_BITS)), 23);
  const m = i32x4.sub(x, i32x4.shl(e, 23));
  const s = f32x4.div(f32x4.sub(m, f32x4.splat(1)), f32x4.add(m, f32x4.splat(1)));
  const square = f32x4.mul(s, s);
  const series = applyHornerStep(
    applyHornerStep(applyHornerStep(f32x4.splat(2.0 / 7), square, 2.0 / 5), square, 2.0 / 3),
    square,
    2,
  );
  return multiplyAdd(f32x4.convert_i32x4_s(e), f32x4.splat(Mathf.LN2), f32x4.mul(s, series));
}


@inline
export function gatherLanes(a: usize, b: usize, c: usize, d: usize): v128 {
  return v128.load32_lane(d, v128.load32_lane(c, v128.load32_lane(b, v128.load32_zero(a), 1), 2), 3);
}

/** Returns the dot product of `count` f32 values, accumulated in f64. */
export function computeDot(a: usize, b: usize, count: usize): f64 {
  let sum: f64 = 0;
  for (let offset: usize = 0; offset < count << 2; offset += 4)
    sum += <f64>load<f32>(a + offset) * <f64>load<f32>(b + offset);
  return sum;
}

/** Computes out = alpha * a + beta * b for `count` f32 values. */
export function computeLinearCombination(out: usize, alpha: f32, a: usize, beta: f32, b: usize, count: usize): void {
  for (let offset: usize = 0; offset < count << 2; offset += 4)
    store<f32>(out + offset, alpha * load<f32>(a + offset) + beta * load<f32>(b + offset));
}
