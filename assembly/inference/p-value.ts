/** The quadrature's nodes are `NODE_RATIO` apart, from `MIN_NODE` to its reciprocal. Its relative error is near 1e-16. */
const NODE_RATIO = 1.125;
const LOG_NODE_RATIO = 0.11778303565638346;
const MIN_NODE = 1e-19;

/**
 * Returns the two-sided p value of `t` under Student's distribution, or under the normal one if `degreesOfFreedom` (ν)
 * is infinite. It integrates Craig's formula, 2/π ∫ (1 + t² (1 + u²) / ν)^(-ν/2) / (1 + u²) du over u > 0, by the
 * trapezoidal rule in ln u. Every term is positive, so a small p value keeps its relative precision.
 */
export function computePValue(t: f64, degreesOfFreedom: f64): f64 {
  let sum: f64 = 0;
  for (let u = MIN_NODE; u * MIN_NODE < 1; u *= NODE_RATIO) {
    const square = t * t * (1 + u * u);
    const exponent = isFinite(degreesOfFreedom) ? degreesOfFreedom * Math.log1p(square / degreesOfFreedom) : square;
    sum += (Math.exp(-0.5 * exponent) * u) / (1 + u * u);
  }
  return min(1, (sum * LOG_NODE_RATIO * 2) / Math.PI);
}
