// Element-wise kernels. Each is a class with one formula. A missing value is any NaN, so OR with a mask makes one.
import { compoundDecay16, computeSixteenthDecay } from "../../src/rolling/steps/exponential";
import { MIN_NORMAL } from "../../src/core/logarithm";
import { computeNormalLog } from "../common/logarithm";
import { keepInRegister } from "../common/register";
import { CONSTANT_BYTES, Instruction, isConstant, registerKernel, Tile } from "./instruction";


@inline function getStride(operand: u32): usize {
  return isConstant(operand) ? 0 : CONSTANT_BYTES;
}


@inline function applyFormula<Formula>(a: usize, b: usize, c: usize, offset: usize): v128 {
  const formula = changetype<Formula>(0);
  if (isDefined(formula.applyUnaryOperator)) return formula.applyUnaryOperator(v128.load(a + offset));
  else if (isDefined(formula.applyBinaryOperator))
    return formula.applyBinaryOperator(v128.load(a + offset), v128.load(b + offset));
  else return formula.applyTernaryOperator(v128.load(a + offset), v128.load(b + offset), v128.load(c + offset));
}

/** Applies `Formula` to a tile, four values at a time. `outputBytes` is 0 for an intermediate value. */
@inline function mapTile<Formula>(instruction: Instruction, tile: Tile, outputBytes: i32): void {
  let a = tile.getAddress(instruction.a);
  let b = tile.getAddress(instruction.b);
  let c = tile.getAddress(instruction.c);
  const aStride = getStride(instruction.a);
  const bStride = getStride(instruction.b);
  const cStride = getStride(instruction.c);
  let target = tile.getAddress(instruction.target);
  const end = target + ((<usize>(tile.end - tile.start)) << (outputBytes == 4 ? 2 : 3));
  // The sign and payload of a computed NaN depend on the processor, so an output gets the canonical one.
  let nan = outputBytes == 4 ? f32x4.splat(NaN) : f64x2.splat(NaN);
  if (outputBytes) nan = keepInRegister(nan, tile.scratch);
  do {
    const first = applyFormula<Formula>(a, b, c, 0);
    const second = applyFormula<Formula>(a, b, c, 16);
    if (outputBytes == 4) {
      const values = v128.shuffle<i64>(f32x4.demote_f64x2_zero(first), f32x4.demote_f64x2_zero(second), 0, 2);
      v128.store(target, v128.bitselect(values, nan, f32x4.eq(values, values)));
    } else {
      v128.store(target, outputBytes ? v128.bitselect(nan, first, isMissing(first)) : first);
      v128.store(target, outputBytes ? v128.bitselect(nan, second, isMissing(second)) : second, 16);
    }
    a += aStride;
    b += bStride;
    c += cStride;
  } while ((target += outputBytes == 4 ? 16 : 32) < end);
}

function registerFormula<Formula>(): u32 {
  return registerKernel((instruction, tile) => mapTile<Formula>(instruction, tile, 0));
}


@inline function isMissing(a: v128): v128 {
  return f64x2.ne(a, a);
}


@inline function isZero(a: v128): v128 {
  return f64x2.eq(a, f64x2.splat(0));
}

/** Converts `mask` to 1 or 0, or to NaN where `a` or `b` is missing. */
@inline function toBoolean(mask: v128, a: v128, b: v128): v128 {
  return v128.or(v128.and(mask, f64x2.splat(1)), v128.or(isMissing(a), isMissing(b)));
}

/** Returns 1 - 2^-halflives for `halflives` from 0 to 1. */
@inline function computeDecay(halflives: v128): v128 {
  return compoundDecay16<v128>(computeSixteenthDecay<v128>(halflives));
}

/** Returns 2^exponent for an integer from -1022 to 1023. Adding 2^52 moves the biased exponent to the low bits. */
@inline function computePowerOfTwo(exponent: v128): v128 {
  return i64x2.shl(f64x2.add(exponent, f64x2.splat(4503599627370496.0 + 1023)), 52);
}

/** Returns the logarithm of a subnormal number or of Infinity, and NaN for a number that is not positive. */
function computeSpecialLog(a: v128): v128 {
  const scaledLog = f64x2.sub(
    computeNormalLog(f64x2.mul(a, f64x2.splat(18446744073709551616.0))),
    f64x2.splat(64 * Math.LN2),
  );
  return v128.or(v128.bitselect(scaledLog, a, f64x2.lt(a, f64x2.splat(1))), f64x2.le(a, f64x2.splat(0)));
}

/** Returns a^b as e^(b ln |a|) with a sign. It is NaN for a negative `a` and a fractional `b`, and for 0 and a negative `b`. */
function computePower(a: v128, b: v128): v128 {
  const zero = f64x2.splat(0);
  const logarithm = v128.bitselect(
    f64x2.splat(-Infinity),
    changetype<Logarithm>(0).applyUnaryOperator(f64x2.abs(a)),
    isZero(a),
  );
  const magnitude = changetype<Exponential>(0).applyUnaryOperator(v128.andnot(f64x2.mul(b, logarithm), isZero(b)));
  const half = f64x2.mul(b, f64x2.splat(0.5));
  const sign = v128.and(v128.and(a, f64x2.splat(-0.0)), f64x2.ne(half, f64x2.floor(half)));
  const isComplex = v128.and(f64x2.lt(a, zero), f64x2.ne(b, f64x2.floor(b)));
  const isUndefined = v128.or(v128.or(isComplex, isMissing(a)), v128.and(isZero(a), f64x2.lt(b, zero)));
  return v128.or(v128.or(magnitude, sign), isUndefined);
}

class Copy {

  @inline applyUnaryOperator(a: v128): v128 {
    return a;
  }
}
export const copy = registerFormula<Copy>();

class Add {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return f64x2.add(a, b);
  }
}
export const add = registerFormula<Add>();

class Subtract {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return f64x2.sub(a, b);
  }
}
export const subtract = registerFormula<Subtract>();

class Multiply {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return f64x2.mul(a, b);
  }
}
export const multiply = registerFormula<Multiply>();

class Divide {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return v128.or(f64x2.div(a, b), isZero(b));
  }
}
export const divide = registerFormula<Divide>();

class DivideOrZero {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return v128.andnot(f64x2.div(a, b), v128.and(isZero(b), f64x2.eq(a, a)));
  }
}
export const divideOrZero = registerFormula<DivideOrZero>();

class Power {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return computePower(a, b);
  }
}
export const power = registerFormula<Power>();

class Less {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return toBoolean(f64x2.lt(a, b), a, b);
  }
}
export const less = registerFormula<Less>();

class LessOrEqual {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return toBoolean(f64x2.le(a, b), a, b);
  }
}
export const lessOrEqual = registerFormula<LessOrEqual>();

class Equal {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return toBoolean(f64x2.eq(a, b), a, b);
  }
}
export const equal = registerFormula<Equal>();

class Greatest {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return v128.or(f64x2.pmax(a, b), isMissing(b));
  }
}
export const greatest = registerFormula<Greatest>();

class Least {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return v128.or(f64x2.pmin(a, b), isMissing(b));
  }
}
export const least = registerFormula<Least>();

class Clip {

  @inline applyTernaryOperator(a: v128, b: v128, c: v128): v128 {
    return v128.or(f64x2.pmin(f64x2.pmax(a, b), c), v128.or(isMissing(b), isMissing(c)));
  }
}
export const clip = registerFormula<Clip>();

class FillMissing {

  @inline applyBinaryOperator(a: v128, b: v128): v128 {
    return v128.bitselect(b, a, isMissing(a));
  }
}
export const fillMissing = registerFormula<FillMissing>();

class Choose {

  @inline applyTernaryOperator(a: v128, b: v128, c: v128): v128 {
    return v128.or(v128.bitselect(c, b, isZero(a)), isMissing(a));
  }
}
export const choose = registerFormula<Choose>();

class Absolute {

  @inline applyUnaryOperator(a: v128): v128 {
    return f64x2.abs(a);
  }
}
export const absolute = registerFormula<Absolute>();

class Sign {

  @inline applyUnaryOperator(a: v128): v128 {
    const magnitude = v128.andnot(v128.bitselect(a, f64x2.splat(1), f64x2.splat(-0.0)), isZero(a));
    return v128.or(magnitude, isMissing(a));
  }
}
export const sign = registerFormula<Sign>();

class RoundDown {

  @inline applyUnaryOperator(a: v128): v128 {
    return f64x2.floor(a);
  }
}
export const roundDown = registerFormula<RoundDown>();

class SquareRoot {

  @inline applyUnaryOperator(a: v128): v128 {
    return f64x2.sqrt(a);
  }
}
export const squareRoot = registerFormula<SquareRoot>();

class Logarithm {

  @inline applyUnaryOperator(a: v128): v128 {
    const isNormal = v128.and(f64x2.ge(a, f64x2.splat(MIN_NORMAL)), f64x2.lt(a, f64x2.splat(Infinity)));
    const normalLog = computeNormalLog(a);
    return i64x2.all_true(isNormal) ? normalLog : v128.bitselect(normalLog, computeSpecialLog(a), isNormal);
  }
}
export const logarithm = registerFormula<Logarithm>();

class Exponential {

  @inline applyUnaryOperator(a: v128): v128 {
    const exponent = f64x2.mul(f64x2.pmax(f64x2.pmin(a, f64x2.splat(800)), f64x2.splat(-800)), f64x2.splat(Math.LOG2E));
    const integer = f64x2.ceil(exponent);
    const half = f64x2.floor(f64x2.mul(integer, f64x2.splat(0.5)));
    const mantissa = f64x2.sub(f64x2.splat(1), computeDecay(f64x2.sub(integer, exponent)));
    // Two factors, since 2^integer itself may be out of range.
    return f64x2.mul(f64x2.mul(mantissa, computePowerOfTwo(half)), computePowerOfTwo(f64x2.sub(integer, half)));
  }
}
export const exponential = registerFormula<Exponential>();

class Tanh {

  @inline applyUnaryOperator(a: v128): v128 {
    const halflives = f64x2.mul(f64x2.pmin(f64x2.abs(a), f64x2.splat(20)), f64x2.splat(2 * Math.LOG2E));
    const integer = f64x2.floor(halflives);
    const remaining = computePowerOfTwo(f64x2.neg(integer));
    // 1 - e^(-2|a|), without cancellation near 0.
    const decay = f64x2.add(
      f64x2.sub(f64x2.splat(1), remaining),
      f64x2.mul(remaining, computeDecay(f64x2.sub(halflives, integer))),
    );
    return v128.bitselect(a, f64x2.div(decay, f64x2.sub(f64x2.splat(2), decay)), f64x2.splat(-0.0));
  }
}
export const tanh = registerFormula<Tanh>();

export const storeFloat32 = registerKernel((instruction, tile) => mapTile<Copy>(instruction, tile, 4));
export const storeFloat64 = registerKernel((instruction, tile) => mapTile<Copy>(instruction, tile, 8));
// Most features end in a division or a multiplication, which is fused with the store.
export const storeProductFloat32 = registerKernel((instruction, tile) => mapTile<Multiply>(instruction, tile, 4));
export const storeProductFloat64 = registerKernel((instruction, tile) => mapTile<Multiply>(instruction, tile, 8));
export const storeQuotientFloat64 = registerKernel((instruction, tile) => mapTile<Divide>(instruction, tile, 8));
export const storeQuotientFloat32 = registerKernel((instruction, tile) => mapTile<Divide>(instruction, tile, 4));
