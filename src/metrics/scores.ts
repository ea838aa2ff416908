// The public metrics, which validate their arguments.
import { QuantwasmError } from "../core/errors.js";
import { sum } from "../core/math.js";
import { checkLength, type Column, type Floats, parseWeights, toFloats } from "../data/column.js";
import { type MatrixInput, toRowMajor, toTargetMatrix } from "../data/matrix.js";
import * as metrics from "./metrics.js";

/**
 * Weighted Pearson correlation.
 * @param predictions The predicted values.
 * @param labels The true values. A row whose label is NaN is skipped.
 * @param weights Each row's non-negative weight. Default 1.
 * @returns A value from -1 to 1, or 0 if either column is constant.
 * @throws {QuantwasmError} `LENGTH_MISMATCH`, `INVALID_VALUE`, or `INSUFFICIENT_DATA` if every row is skipped.
 */
export function correlation(predictions: Column, labels: Column, weights?: Column): number {
  return computeValidatedScore("correlation", metrics.computeCorrelation, predictions, labels, weights);
}

/**
 * Root mean squared error.
 * @param predictions The predicted values.
 * @param labels The true values. A row whose label is NaN is skipped.
 * @param weights Each row's non-negative weight. Default 1.
 * @returns The error, in the unit of `labels`.
 * @throws {QuantwasmError} `LENGTH_MISMATCH`, `INVALID_VALUE`, or `INSUFFICIENT_DATA` if every row is skipped.
 */
export function rmse(predictions: Column, labels: Column, weights?: Column): number {
  return computeValidatedScore("rmse", metrics.computeRmse, predictions, labels, weights);
}

/**
 * Root mean squared percentage error.
 * @param predictions The predicted values.
 * @param labels The true values. A row whose label is NaN is skipped.
 * @param weights Each row's non-negative weight. Default 1.
 * @returns The error, as a fraction.
 * @throws {QuantwasmError} `LENGTH_MISMATCH`, `INVALID_VALUE`, or `INSUFFICIENT_DATA` if every row is skipped.
 */
export function rmspe(predictions: Column, labels: Column, weights?: Column): number {
  return computeValidatedScore("rmspe", metrics.computeRmspe, predictions, labels, weights);
}

/**
 * The QLIKE loss of volatility forecasts.
 * @param predictions The forecast volatilities.
 * @param labels The realized volatilities. A row whose label is NaN is skipped.
 * @param weights Each row's non-negative weight. Default 1.
 * @returns The mean of v - ln v - 1, where v is the realized variance over the forecast one.
 * @throws {QuantwasmError} `LENGTH_MISMATCH`, `INVALID_VALUE`, or `INSUFFICIENT_DATA` if every row is skipped.
 */
export function qlike(predictions: Column, labels: Column, weights?: Column): number {
  return computeValidatedScore("qlike", metrics.computeQlike, predictions, labels, weights);
}

/**
 * Cross-entropy, for two classes or several.
 * @param predictions Each row's probability of class 1. For several classes, rows × classes probabilities: a matrix,
 * or a row-major column as `Booster.predict` returns it. Each row must then sum to 1.
 * @param labels 0 or 1, or a fraction for a soft label. For several classes, the class index. A row whose label is NaN is skipped.
 * @param weights Each row's non-negative weight. Default 1.
 * @returns The mean loss, in nats.
 * @throws {QuantwasmError} `LENGTH_MISMATCH`, `INVALID_VALUE`, or `INSUFFICIENT_DATA` if every row is skipped.
 */
export function logLoss(predictions: Column | MatrixInput, labels: Column, weights?: Column): number {
  const matrix = toTargetMatrix(predictions, "predictions");
  const p = toRowMajor(matrix).data;
  const y = toFloats(labels, "labels");
  if (matrix.cols > 1) checkLength(y, matrix.rows, "labels");
  if (p.length > y.length && p.length % y.length === 0) {
    validateClassProbabilities(p, y);
    return computeValidatedScore("logLoss", (_, __, w) => metrics.computeMulticlassLogLoss(p, y, w), p, y, weights);
  }
  const score = computeValidatedScore("logLoss", metrics.computeLogLoss, p, y, weights);
  if (!Number.isFinite(score)) {
    validateProbabilities(p, "predictions");
    validateProbabilities(y, "labels");
  }
  // Binary predictions with fractional labels are swapped arguments.
  if (findNonBinary(p) < 0) validateBinaryLabels(y, "logLoss");
  return score;
}

/**
 * The exact area under the ROC curve, in which a tie counts as half.
 * @param predictions Scores that are higher for the positive class.
 * @param labels 0 or 1. A row whose label is NaN is skipped.
 * @param weights Each row's non-negative weight. Default 1.
 * @returns A value from 0 to 1, or NaN if there is only one class.
 * @throws {QuantwasmError} `LENGTH_MISMATCH`, `INVALID_VALUE`, or `INSUFFICIENT_DATA` if every row is skipped.
 */
export function auc(predictions: Column, labels: Column, weights?: Column): number {
  const y = toFloats(labels, "labels");
  validateBinaryLabels(y, "auc");
  return computeValidatedScore(
    "auc",
    metrics.computeAuc,
    predictions,
    y,
    weights && parseWeights(weights, "weights", y.length, y),
  );
}

/** An invalid weight makes a score NaN, or a correlation 0, so the weights are scanned only then. */
function computeValidatedScore(
  callerName: string,
  computeScore: typeof rmse,
  predictions: Column,
  labels: Column,
  weights?: Column,
): number {
  const y = toFloats(labels, "labels");
  const w = weights && toFloats(weights, "weights");
  const score = computeScore(predictions, y, w);
  if (w && (score === 0 || !Number.isFinite(score))) parseWeights(w, "weights", y.length, y);
  if (y.some((label, row) => !Number.isNaN(label) && w?.[row] !== 0)) return score;
  throw new QuantwasmError("INSUFFICIENT_DATA", `${callerName} needs a row with a label and a weight above 0.`);
}

function validateProbabilities(values: Floats, argument: string): void {
  for (let row = 0; row < values.length; row++) {
    if (!(values[row] < 0 || values[row] > 1)) continue;
    const message = `logLoss: ${argument}[${row}] is ${values[row]}, but must be from 0 to 1.`;
    throw new QuantwasmError("INVALID_VALUE", message, { argument, row, actual: values[row] });
  }
}

/** Allows for probabilities that were rounded to three decimals. */
const ROUNDING_ERROR_PER_CLASS = 5e-4;

/** Throws unless each labelled row has a class index, and `probabilities` that sum to 1 or are NaN. */
function validateClassProbabilities(probabilities: Floats, labels: Floats): void {
  const classCount = probabilities.length / labels.length;
  validateProbabilities(probabilities, "predictions");
  labels.forEach((label, row) => {
    if (Number.isNaN(label)) return;
    const total = sum(probabilities.subarray(row * classCount, (row + 1) * classCount));
    if (Math.abs(total - 1) > Math.min(0.01, ROUNDING_ERROR_PER_CLASS * classCount)) {
      const message = `logLoss: predictions has ${classCount} values for each label, so they are class probabilities, but those of row ${row} sum to ${total}, not 1.`;
      throw new QuantwasmError("INVALID_VALUE", message, { argument: "predictions", row, actual: total });
    }
    if (Number.isInteger(label) && label >= 0 && label < classCount) return;
    const message = `logLoss: labels[${row}] is ${label}, but must be a class index from 0 to ${classCount - 1}.`;
    throw new QuantwasmError("INVALID_VALUE", message, { argument: "labels", row, actual: label });
  });
}

/** Returns the index of the first value other than 0, 1 and NaN, or -1. */
function findNonBinary(values: Floats): number {
  for (let row = 0; row < values.length; row++) if (Math.abs(values[row] * (1 - values[row])) > 0) return row;
  return -1;
}

function validateBinaryLabels(labels: Floats, callerName: string): void {
  const row = findNonBinary(labels);
  if (row < 0) return;
  const message = `${callerName}: labels[${row}] is ${labels[row]}, but must be 0 or 1. The arguments are (predictions, labels).`;
  throw new QuantwasmError("INVALID_VALUE", message, { argument: "labels", row, actual: labels[row] });
}
