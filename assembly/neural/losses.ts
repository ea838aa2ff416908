// Each kernel takes one feature of predictions `p`, labels `y` and row weights `w`, whose padding is zero. It returns
// the loss of the batch and adds `scale` times its gradient to `d`.
import { getPaddedBytes } from "./batch";
import { computeNegativeExp, computeLog, multiplyAdd, computeSigmoid, sumLanes } from "./vector-math";

/** Returns Σ w (p - y)² / rows. */
export function computeSquaredLoss(p: usize, y: usize, w: usize, d: usize, rows: usize, scale: f64): f64 {
  const factor = f32x4.splat(<f32>((2 * scale) / <f64>rows));
  let sum: f64 = 0;
  for (let offset: usize = 0; offset < getPaddedBytes(rows); offset += 16) {
    const error = f32x4.sub(v128.load(p + offset), v128.load(y + offset));
    const weighted = f32x4.mul(error, v128.load(w + offset));
    sum += sumLanes(f32x4.mul(weighted, error));
    v128.store(d + offset, multiplyAdd(weighted, factor, v128.load(d + offset)));
  }
  return sum / <f64>rows;
}

/** Returns Σ w · cross-entropy / rows for logits `p`, with label y replaced by y (1 - smoothing) + smoothing / 2. */
export function computeLogisticLoss(
  p: usize,
  y: usize,
  w: usize,
  d: usize,
  rows: usize,
  scale: f64,
  smoothing: f32,
): f64 {
  const factor = f32x4.splat(<f32>(scale / <f64>rows));
  let sum: f64 = 0;
  for (let offset: usize = 0; offset < getPaddedBytes(rows); offset += 16) {
    const logit = v128.load(p + offset);
    const weight = v128.load(w + offset);
    const label = multiplyAdd(v128.load(y + offset), f32x4.splat(1 - smoothing), f32x4.splat(smoothing / 2));
    const softplus = computeLog(f32x4.add(f32x4.splat(1), computeNegativeExp(f32x4.abs(logit))));
    const hinge = f32x4.sub(f32x4.pmax(logit, f32x4.splat(0)), f32x4.mul(logit, label));
    sum += sumLanes(f32x4.mul(weight, f32x4.add(hinge, softplus)));
    v128.store(
      d + offset,
      multiplyAdd(f32x4.mul(weight, f32x4.sub(computeSigmoid(logit), label)), factor, v128.load(d + offset)),
    );
  }
  return sum / <f64>rows;
}


@inline
function loadValue(column: usize, row: usize): f64 {
  return load<f32>(column + (row << 2));
}


@inline
function addValue(column: usize, row: usize, value: f64): void {
  store<f32>(column + (row << 2), <f32>(loadValue(column, row) + value));
}

/** Sums differences from the first value of nonzero weight, so the mean of a constant column is exact. */
function computeWeightedMean(x: usize, w: usize, rows: usize): f64 {
  let total: f64 = 0,
    sum: f64 = 0,
    pivot: f64 = 0;
  for (let i: usize = 0; i < rows; i++) {
    if (total == 0) pivot = loadValue(x, i);
    total += loadValue(w, i);
    sum += loadValue(w, i) * (loadValue(x, i) - pivot);
  }
  return total > 0 ? pivot + sum / total : 0;
}

/** Returns the negated weighted correlation, or 0 if `p` or `y` is constant. */
export function computeCorrelationLoss(p: usize, y: usize, w: usize, d: usize, rows: usize, scale: f64): f64 {
  const pMean = computeWeightedMean(p, w, rows);
  const yMean = computeWeightedMean(y, w, rows);
  let pp: f64 = 0,
    py: f64 = 0,
    yy: f64 = 0;
  for (let i: usize = 0; i < rows; i++) {
    const a = loadValue(p, i) - pMean;
    const b = loadValue(y, i) - yMean;
    pp += loadValue(w, i) * a * a;
    py += loadValue(w, i) * a * b;
    yy += loadValue(w, i) * b * b;
  }
  const norm = sqrt(pp * yy);
  if (norm == 0) return 0;
  const slope = py / pp;
  const factor = scale / norm;
  for (let i: usize = 0; i < rows; i++)
    addValue(d, i, factor * loadValue(w, i) * (slope * (loadValue(p, i) - pMean) - (loadValue(y, i) - yMean)));
  return -py / norm;
}

/** Returns the square root of the weighted mean of ((p - y) / y)². */
export function computeRmspeLoss(p: usize, y: usize, w: usize, d: usize, rows: usize, scale: f64): f64 {
  let total: f64 = 0,
    sum: f64 = 0;
  for (let i: usize = 0; i < rows; i++) {
    const error = loadValue(p, i) / loadValue(y, i) - 1;
    total += loadValue(w, i);
    sum += loadValue(w, i) * error * error;
  }
  if (sum == 0) return 0;
  const loss = sqrt(sum / total);
  const factor = scale / (total * loss);
  for (let i: usize = 0; i < rows; i++)
    addValue(d, i, (factor * loadValue(w, i) * (loadValue(p, i) / loadValue(y, i) - 1)) / loadValue(y, i));
  return loss;
}
