import { VALUES_PER_PART } from "./batch";
import { computeDot, multiplyAdd } from "./vector-math";

const BETA1: f64 = 0.9;
const BETA2: f64 = 0.999;


@unmanaged
export class AdamOptimizer {
  count: usize;
  parameters: usize;
  gradients: usize;
  firstMoments: usize;
  secondMoments: usize;
  weightDecay: f32;
  /** Maximum norm of the whole gradient, or 0 for no limit. */
  clipNorm: f64;
  epsilon: f64;
  /** Keras adds `epsilon` before the bias correction, and PyTorch after it. */
  addsEpsilonBeforeCorrection: bool;
  /** BETA1 and BETA2 to the power of the step count. Both start at 1. */
  beta1Power: f64;
  beta2Power: f64;
  // Set by `beginAdamStep`.
  clipFactor: f32;
  stepSize: f32;
  stepEpsilon: f32;
}

/** Zeroes values below `threshold`. An inactive unit's moments and weights would decay to subnormals, which are slow. */
@inline
function flushToZero(x: v128, threshold: f32): v128 {
  return v128.andnot(x, f32x4.lt(f32x4.abs(x), f32x4.splat(threshold)));
}

/** Computes the clipping factor and the bias corrections that the parts of `applyAdamStep` share. */
export function beginAdamStep(optimizerAddress: usize, learningRate: f64): void {
  const adam = changetype<AdamOptimizer>(optimizerAddress);
  const norm = adam.clipNorm ? sqrt(computeDot(adam.gradients, adam.gradients, adam.count)) : 0;
  adam.clipFactor = adam.clipNorm ? <f32>min<f64>(1, adam.clipNorm / norm) : 1;
  adam.beta1Power *= BETA1;
  adam.beta2Power *= BETA2;
  const correction = sqrt(1 - adam.beta2Power);
  adam.stepEpsilon = <f32>(adam.addsEpsilonBeforeCorrection ? adam.epsilon : adam.epsilon * correction);
  adam.stepSize = <f32>((learningRate * correction) / (1 - adam.beta1Power));
}

/** Updates the parameters of `part` with the gradient `clipFactor * g + weightDecay * p`, and sets g to zero. */
export function applyAdamStep(part: usize, thread: usize, optimizerAddress: usize): void {
  const adam = changetype<AdamOptimizer>(optimizerAddress);
  const p = adam.parameters;
  const g = adam.gradients;
  const m = adam.firstMoments;
  const v = adam.secondMoments;
  const clip = adam.clipFactor;
  const decay = adam.weightDecay;
  const rate = adam.stepSize;
  const epsilon = adam.stepEpsilon;
  const alpha1 = f32x4.splat(<f32>(1 - BETA1));
  const alpha2 = f32x4.splat(<f32>(1 - BETA2));
  const end = min(adam.count, (part + 1) * VALUES_PER_PART) << 2;
  for (let offset = (part * VALUES_PER_PART) << 2; offset < end; offset += 16) {
    const weight = v128.load(p + offset);
    const gradient = multiplyAdd(v128.load(g + offset), f32x4.splat(clip), f32x4.mul(weight, f32x4.splat(decay)));
    const mean = multiplyAdd(f32x4.sub(gradient, v128.load(m + offset)), alpha1, v128.load(m + offset));
    const square = multiplyAdd(
      f32x4.sub(f32x4.mul(gradient, gradient), v128.load(v + offset)),
      alpha2,
      v128.load(v + offset),
    );
    const step = f32x4.div(f32x4.mul(mean, f32x4.splat(rate)), f32x4.add(f32x4.sqrt(square), f32x4.splat(epsilon)));
    v128.store(p + offset, flushToZero(f32x4.sub(weight, step), 1e-20));
    v128.store(m + offset, flushToZero(mean, 1e-30));
    v128.store(v + offset, flushToZero(square, 1e-34));
    v128.store(g + offset, f32x4.splat(0));
  }
}
