// Scores of predictions against labels. A row whose label is NaN or whose weight is 0 is skipped; a NaN prediction
// on any other row makes the score NaN. Only the lengths are validated here: scores.ts has the public functions.
import binary from "#wasm/metrics";
import { lowerBound } from "../core/math.js";
import { toFloats, checkLength, type Column, type Floats, sliceView } from "../data/column.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import { ABSOLUTE, CROSS_ENTROPY, QLIKE, SQUARED, SQUARED_RELATIVE } from "./losses.js";

/** Returns `value` of the metric named `metric`, negated if lower is better. */
export function toSignedScore(metric: string, value: number): number {
  return metric === "auc" || metric === "correlation" ? value : -value;
}

type ScoredColumns = [predictions: Floats, labels: Floats, weights: Floats | undefined];

function readScoredColumns(predictions: Column, labels: Column, weights?: Column): ScoredColumns {
  const p = toFloats(predictions, "predictions");
  const y = toFloats(labels, "labels");
  const w = weights && toFloats(weights, "weights");
  checkLength(y, p.length, "labels");
  if (w) checkLength(w, p.length, "weights");
  return [p, y, w];
}

/** Weighted sums of 1, p, y, p², y² and py. They are additive over blocks of rows with equal shifts `p0` and `y0`. */
export type Moments = [number, number, number, number, number, number];

/** The moments of rows `start` to `end - 1`, with `p0` and `y0` subtracted first to avoid cancellation. */
export function computeMoments(
  p: Floats,
  y: Floats,
  w: Floats | undefined,
  p0 = 0,
  y0 = 0,
  start = 0,
  end = p.length,
): Moments {
  return sumRows("sumMoments", [p, y, w], start, end, p0, y0);
}

const pool = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));
/** Rows in one kernel call: an even number, small enough for the L1 cache. */
const CHUNK_ROWS = 1024;

function sumRows(
  kernel: "sumMoments" | "sumLoss",
  columns: ScoredColumns,
  start: number,
  end: number,
  a: number,
  b = 0,
) {
  return pool.run((workspace) => {
    const size = Math.min(CHUNK_ROWS, end - start + 1);
    const offset = workspace.allocate(8 * (3 * size + 12)) / 8;
    const sums = offset + 3 * size;
    const memory = workspace.doubles.fill(0, sums, sums + 12);
    if (!columns[2]) memory.fill(1, sums - size, sums);
    for (; start < end; start += CHUNK_ROWS) {
      const count = Math.min(CHUNK_ROWS, end - start);
      for (let j = 0; j < 3; j++) if (columns[j]) memory.set(sliceView(columns[j]!, start, count), offset + j * size);
      if (count % 2) memory[offset + size + count] = NaN;
      workspace.kernels[kernel](8 * offset, 8 * size, 8 * (count + (count % 2)), 8 * sums, a, b);
    }
    const totals: Moments = [NaN, 0, 0, 0, 0, 0];
    for (let k = 0; k < 6; k++) totals[k] = memory[sums + 2 * k] + memory[sums + 2 * k + 1];
    return totals;
  });
}

/** The weighted means of the scored rows. A constant column's mean is exactly that constant. */
export function computeMeans(p: Floats, y: Floats, w?: Floats): [number, number] {
  const first = y.findIndex((label, i) => !Number.isNaN(label) && w?.[i] !== 0);
  if (first < 0) return [0, 0];
  const [sw, sp, sy] = computeMoments(p, y, w, p[first], y[first]);
  return [p[first] + sp / sw, y[first] + sy / sw];
}

export function computeCorrelationFromMoments([sw, sp, sy, spp, syy, spy]: readonly number[]): number {
  const varianceP = spp - (sp * sp) / sw;
  const varianceY = syy - (sy * sy) / sw;
  if (sw === 0 || varianceP <= 0 || varianceY <= 0) return 0;
  return Math.max(-1, Math.min(1, (spy - (sp * sy) / sw) / (Math.sqrt(varianceP) * Math.sqrt(varianceY))));
}

/** Whether a sum of squares is free of overflow and underflow. */
const isInRange = (sumOfSquares: number) => sumOfSquares > 1e-250 && sumOfSquares < 1e250;

/** Divides a column by its largest finite magnitude on the scored rows. */
function normalizeColumn(column: Floats, y: Floats, w?: Floats) {
  let scale = Number.MIN_VALUE;
  column.forEach((value, i) => {
    if (Number.isFinite(value) && !Number.isNaN(y[i]) && w?.[i] !== 0) scale = Math.max(scale, Math.abs(value));
  });
  return { values: Float64Array.from(column, (value) => value / scale), scale };
}

/** Weighted Pearson correlation. It is 0 if either column is constant. */
export function computeCorrelation(predictions: Column, labels: Column, weights?: Column): number {
  const [p, y, w] = readScoredColumns(predictions, labels, weights);
  const moments = computeMoments(p, y, w, ...computeMeans(p, y, w));
  if (isInRange(moments[3]) && isInRange(moments[4])) return computeCorrelationFromMoments(moments);
  const scaledP = normalizeColumn(p, y, w).values;
  const scaledY = normalizeColumn(y, y, w).values;
  return computeCorrelationFromMoments(computeMoments(scaledP, scaledY, w, ...computeMeans(scaledP, scaledY, w)));
}

/**
 * Correlates each of `columns` with `labels` within each group, which is the rows `offsets[g]` to `offsets[g + 1] - 1`.
 * Rows with a NaN are skipped. A group gets NaN if fewer than `minRows` remain, or if either side is constant.
 */
export function computeGroupCorrelations(
  columns: readonly Floats[],
  labels: Floats,
  offsets: Int32Array,
  minRows: number,
): Float64Array[] {
  return pool.run((workspace) => {
    const groupCount = offsets.length - 1;
    const [x, y, out] = [labels.length, labels.length, groupCount].map((length) => workspace.allocate(8 * length));
    const offsetsAddress = workspace.copyIn(offsets);
    workspace.doubles.set(labels, y / 8);
    return columns.map((column) => {
      workspace.doubles.set(column, x / 8);
      workspace.kernels.correlateGroups(x, y, offsetsAddress, groupCount, minRows, out);
      return workspace.copyOut(Float64Array, out, groupCount);
    });
  });
}

/** The weighted mean of `loss`, a constant of losses.ts, over the scored rows. */
function computeMeanLoss(loss: number, predictions: Column, labels: Column, weights?: Column): number {
  const columns = readScoredColumns(predictions, labels, weights);
  const [total, sum] = sumRows("sumLoss", columns, 0, columns[0].length, loss);
  return sum / total;
}

/** Mean absolute error. */
export function computeMae(predictions: Column, labels: Column, weights?: Column): number {
  return computeMeanLoss(ABSOLUTE, predictions, labels, weights);
}

/** Root mean squared error. */
export function computeRmse(predictions: Column, labels: Column, weights?: Column): number {
  const [p, y, w] = readScoredColumns(predictions, labels, weights);
  const meanSquare = computeMeanLoss(SQUARED, p, y, w);
  if (isInRange(meanSquare)) return Math.sqrt(meanSquare);
  const errors = Float64Array.from(p, (value, i) => value - y[i]);
  const { values, scale } = normalizeColumn(errors, y, w);
  const zeros = y.map((label) => (Number.isNaN(label) ? NaN : 0));
  return scale * Math.sqrt(computeMeanLoss(SQUARED, values, zeros, w));
}

/** Root mean squared percentage error, as a fraction. */
export function computeRmspe(predictions: Column, labels: Column, weights?: Column): number {
  return Math.sqrt(computeMeanLoss(SQUARED_RELATIVE, predictions, labels, weights));
}

/** The QLIKE loss of volatility forecasts: v - ln v - 1, where v is the true variance over the forecast one. */
export function computeQlike(predictions: Column, labels: Column, weights?: Column): number {
  return computeMeanLoss(QLIKE, predictions, labels, weights);
}

/** Binary cross-entropy of probabilities against labels from 0 to 1. */
export function computeLogLoss(predictions: Column, labels: Column, weights?: Column): number {
  return computeMeanLoss(CROSS_ENTROPY, predictions, labels, weights);
}

/** Cross-entropy of row-major `probabilities`, rows × classes, against class indices. */
export function computeMulticlassLogLoss(probabilities: Floats, labels: Floats, weights?: Column): number {
  const classCount = probabilities.length / labels.length;
  const likelihoods = new Float64Array(labels.length).map(
    (_, row) => probabilities[row * classCount + (labels[row] || 0)],
  );
  return computeLogLoss(
    likelihoods,
    labels.map((label) => (Number.isNaN(label) ? NaN : 1)),
    weights,
  );
}

/** The exact area under the ROC curve; a tie counts as half. A label above 0 is positive. NaN with only one class. */
export function computeAuc(predictions: Column, labels: Column, weights?: Column): number {
  const [p, y, w] = readScoredColumns(predictions, labels, weights);
  // Only the positives are sorted. `tieWeights` holds the weight of each run of ties at its first index.
  const positives = new Float64Array(p.length + 1);
  let count = 0;
  for (let i = 0; i < p.length; i++) {
    if (Number.isNaN(p[i]) && !Number.isNaN(y[i]) && w?.[i] !== 0) return NaN;
    positives[count] = p[i];
    count += Number(y[i] > 0 && w?.[i] !== 0);
  }
  const sorted = positives.subarray(0, count).sort();
  const tieWeights = new Float64Array(count + 1);
  for (let i = 0, first = 0; i < (w ? p.length : count); i++) {
    if (!w) tieWeights[(first = sorted[first] === sorted[i] ? first : i)]++;
    else if (y[i] > 0) tieWeights[lowerBound(sorted, p[i])] += w[i];
  }
  const suffixWeights = tieWeights.slice();
  for (let k = count; k-- > 0;) suffixWeights[k] += suffixWeights[k + 1];
  let area = 0;
  let negativeWeight = 0;
  for (let i = 0; i < p.length; i++) {
    const weight = w ? w[i] : 1;
    if (!(y[i] <= 0) || weight === 0) continue;
    const k = lowerBound(sorted, p[i]);
    area += weight * (positives[k] === p[i] ? suffixWeights[k] - tieWeights[k] / 2 : suffixWeights[k]);
    negativeWeight += weight;
  }
  return area / (suffixWeights[0] * negativeWeight);
}
