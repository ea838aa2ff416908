// Inverse link functions, which map scores to predictions. They are kernels because Math.exp differs between
// JavaScript engines.
import { assertInBounds } from "../common/assert";

/** In the order of LINKS in src/boosting/forest.ts. */
const enum Link {
  Identity,
  Logistic,
  Softmax,
  Sorted,
  Exp,
  Softplus,
  Square,
  Step,
  Argmax,
}

/** Transforms `rowCount` × `outputCount` scores in place. Argmax writes one value per row, packed at the start. */
export function applyLink(link: i32, steepness: f64, scores: usize, rowCount: i32, outputCount: i32): void {
  const rowBytes = (<usize>outputCount) << 3;
  assertInBounds(scores, rowBytes * rowCount);
  for (let i = 0, row = scores; i < rowCount; i++, row += rowBytes) {
    const end = row + rowBytes;
    if (link == Link.Softmax) applySoftmax(row, end);
    else if (link == Link.Sorted) sortRow(row, end);
    else if (link == Link.Argmax) store<f64>(scores + (i << 3), <f64>((findMaximum(row, end) - row) >> 3));
    else for (let at = row; at < end; at += 8) store<f64>(at, transformScore(link, steepness, load<f64>(at)));
  }
}

/** Math.exp would add 2 KiB of tables to the binary. */
function exp(x: f64): f64 {
  const magnitude = 1 + Math.expm1(abs(x));
  return x < 0 ? 1 / magnitude : magnitude;
}

function sigmoid(score: f64): f64 {
  return 1 / (1 + exp(-score));
}

function transformScore(link: i32, steepness: f64, score: f64): f64 {
  if (link == Link.Logistic) return sigmoid(steepness * score);
  if (link == Link.Exp) return exp(score);
  if (link == Link.Softplus) return max(score, 0) + Math.log1p(exp(-abs(score)));
  if (link == Link.Square) return score * abs(score);
  if (link == Link.Step) return score > 0 ? 1 : 0;
  return score;
}

function findMaximum(row: usize, end: usize): usize {
  let best = row;
  for (let at = row + 8; at < end; at += 8) if (load<f64>(at) > load<f64>(best)) best = at;
  return best;
}

function applySoftmax(row: usize, end: usize): void {
  const maxScore = load<f64>(findMaximum(row, end));
  let sum: f64 = 0;
  for (let at = row; at < end; at += 8) {
    const weight = exp(load<f64>(at) - maxScore);
    store<f64>(at, weight);
    sum += weight;
  }
  for (let at = row; at < end; at += 8) store<f64>(at, load<f64>(at) / sum);
}

/** Insertion sort, because a row has few quantiles and they seldom cross. */
function sortRow(row: usize, end: usize): void {
  for (let next = row + 8; next < end; next += 8) {
    const value = load<f64>(next);
    let at = next;
    for (; at > row && load<f64>(at - 8) > value; at -= 8) store<f64>(at, load<f64>(at - 8));
    store<f64>(at, value);
  }
}
