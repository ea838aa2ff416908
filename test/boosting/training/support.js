import { Random } from "../../../dist/core/random.js";

/** Simulated rows of normal features, labelled by `label(row, random)`. */
export function simulateRows(rows, cols, label, { seed = 1, missing = 0 } = {}) {
  const random = new Random(seed);
  const X = Array.from({ length: rows }, () => Array.from({ length: cols }, () => random.nextNormal()));
  const y = X.map((row) => label(row, random));
  for (const row of X) for (let j = 0; j < cols; j++) if (random.nextUniform() < missing) row[j] = NaN;
  return { X, y };
}

export const computeNonlinearLabel = ([a, b, c], random) => a * b + Math.abs(c) + 0.3 * random.nextNormal();

export const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

export const computeRmse = (predictions, y) =>
  Math.sqrt(computeMean(y.map((label, i) => (predictions[i] - label) ** 2)));

export const toJsonText = (booster) => JSON.stringify(booster);

/** Each leaf's depth. */
export function getLeafDepths({ left, right }, node = left.length ? 0 : -1, depth = 0) {
  return node < 0
    ? [depth]
    : [left[node], right[node]].flatMap((child) => getLeafDepths({ left, right }, child, depth + 1));
}

/**
 * Reference trainer: exhaustive split search in doubles, equivalent to the real one when every value has its own bin.
 * Returns the training rows' scores.
 */
export function trainReference(X, y, derivatives, options) {
  const { trees, leaves, learningRate, minLeafRows, l1, l2, baseScore, weights = y.map(() => 1) } = options;
  const scores = y.map(() => baseScore);
  const softThreshold = (g) => Math.sign(g) * Math.max(Math.abs(g) - l1, 0);
  const computeLeafScore = ([g, h]) => softThreshold(g) ** 2 / (h + l2);
  for (let round = 0; round < trees; round++) {
    const pairs = y.map((label, i) => derivatives(scores[i], label).map((value) => value * weights[i]));
    const sumGradients = (rows) => rows.reduce(([g, h], i) => [g + pairs[i][0], h + pairs[i][1]], [0, 0]);
    const findBestSplit = (rows) => {
      const [g, h] = sumGradients(rows);
      let best = { rows, gain: 0 };
      for (let j = 0; j < X[0].length; j++) {
        const missing = rows.filter((i) => Number.isNaN(X[i][j]));
        const present = rows.filter((i) => !Number.isNaN(X[i][j])).sort((a, b) => X[a][j] - X[b][j]);
        for (const order of [present.concat(missing), missing.concat(present)]) {
          const left = [0, 0];
          for (let k = 1; k <= order.length - minLeafRows; k++) {
            for (const side of [0, 1]) left[side] += pairs[order[k - 1]][side];
            if (k < minLeafRows || Object.is(X[order[k - 1]][j], X[order[k]][j])) continue;
            const gain =
              computeLeafScore(left) + computeLeafScore([g - left[0], h - left[1]]) - computeLeafScore([g, h]);
            if (gain > best.gain + 1e-12) best = { rows, gain, order, k };
          }
        }
      }
      return best;
    };
    const nodes = [findBestSplit([...y.keys()])];
    while (nodes.length < leaves && nodes.sort((a, b) => b.gain - a.gain)[0].order) {
      const { order, k } = nodes.shift();
      nodes.push(findBestSplit(order.slice(0, k)), findBestSplit(order.slice(k)));
    }
    for (const { rows } of nodes) {
      const [g, h] = sumGradients(rows);
      for (const i of rows) scores[i] -= (learningRate * softThreshold(g)) / (h + l2);
    }
  }
  return scores;
}
