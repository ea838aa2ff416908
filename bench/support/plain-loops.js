// Reference loops in plain JavaScript, which allocate nothing for each row. A column is a
// Float64Array or an array, and a matrix has either row-major `data` or a `list` of rows. Each kind of input gets its
// own copy of this module, so that every loop stays monomorphic.
import { deserializeNetwork } from "../../dist/neural/serialization.js";
import { solveSystem } from "../../test/linalg/support.js";

export const WINDOW = { window: 60, minPeriods: 5 };
export const SPAN = 21;
const { window, minPeriods } = WINDOW;

/** Rescans each window for its sums about its first values, and passes them to `finish`. NaN pairs are skipped. */
export function computeMoments(x, y, finish) {
  const out = new Float64Array(x.length);
  for (let i = 0; i < x.length; i++) {
    let from = Math.max(0, i - window + 1);
    while (from < i && Number.isNaN(x[from] + y[from])) from++;
    let n = 0,
      a = 0,
      b = 0,
      aa = 0,
      bb = 0,
      ab = 0;
    for (let j = from; j <= i; j++) {
      const dx = x[j] - x[from];
      const dy = y[j] - y[from];
      if (Number.isNaN(dx + dy)) continue;
      n++;
      a += dx;
      aa += dx * dx;
      if (x === y) continue;
      b += dy;
      bb += dy * dy;
      ab += dx * dy;
    }
    out[i] =
      n < minPeriods ? NaN : finish(n, aa - (a * a) / n, bb - (b * b) / n, ab - (a * b) / n, x[i] - x[from] - a / n);
  }
  return out;
}

export function computeSums(x, finish) {
  const out = new Float64Array(x.length);
  for (let i = 0; i < x.length; i++) {
    let n = 0,
      sum = 0;
    for (let j = Math.max(0, i - window + 1); j <= i; j++) {
      if (Number.isNaN(x[j])) continue;
      n++;
      sum += x[j];
    }
    out[i] = n < minPeriods ? NaN : finish(sum, n);
  }
  return out;
}

/** Returns the maximum of each window, or with a `sign` of -1 the minimum. */
export function computeExtrema(x, sign) {
  const out = new Float64Array(x.length);
  for (let i = 0; i < x.length; i++) {
    let n = 0,
      maximum = -Infinity;
    for (let j = Math.max(0, i - window + 1); j <= i; j++) {
      if (!Number.isNaN(x[j])) n++;
      if (sign * x[j] > maximum) maximum = sign * x[j];
    }
    out[i] = n < minPeriods ? NaN : sign * maximum;
  }
  return out;
}

export function computeQuantiles(x, level) {
  const scratch = new Float64Array(window);
  return fillColumn(x.length, (i) => {
    let n = 0;
    for (let j = Math.max(0, i - window + 1); j <= i; j++) if (!Number.isNaN(x[j])) scratch[n++] = x[j];
    if (n < minPeriods) return NaN;
    scratch.subarray(0, n).sort();
    const offset = level * (n - 1);
    return scratch[Math.floor(offset)] + (offset % 1) * (scratch[Math.ceil(offset)] - scratch[Math.floor(offset)]);
  });
}

/** Returns the average rank of `value` among `x[from]` to `x[to - 1]`, if at least `minCount` are not NaN. */
export function computeRank(x, from, to, value, minCount) {
  let n = 0,
    below = 0;
  for (let j = from; j < to; j++) {
    n += Number(!Number.isNaN(x[j]));
    below += Number(x[j] < value) + Number(x[j] <= value);
  }
  return n < minCount || Number.isNaN(value) ? NaN : (below + 1) / 2;
}

export function computeRanks(x) {
  const out = new Float64Array(x.length);
  for (let i = 0; i < x.length; i++) out[i] = computeRank(x, Math.max(0, i + 1 - window), i + 1, x[i], minPeriods);
  return out;
}

export function fillColumn(length, computeValue) {
  const out = new Float64Array(length);
  for (let i = 0; i < length; i++) out[i] = computeValue(i);
  return out;
}

export function computeEma(x) {
  const out = new Float64Array(x.length);
  for (let i = 0, mean = NaN; i < x.length; i++) {
    if (!Number.isNaN(x[i])) mean = Number.isNaN(mean) ? x[i] : mean + (2 / (SPAN + 1)) * (x[i] - mean);
    out[i] = mean;
  }
  return out;
}

export function computeEwCovariance(x, y, root) {
  const out = new Float64Array(x.length);
  const alpha = 2 / (SPAN + 1),
    decay = 1 - 2 / (SPAN + 1);
  for (let i = 0, a = NaN, b = NaN, cov = 0, squares = 1; i < x.length; i++) {
    if (Number.isNaN(x[i] + y[i])) {
      out[i] = out[i - 1];
      continue;
    }
    if (Number.isNaN(a)) {
      a = x[i];
      b = y[i];
    } else squares = decay * decay * squares + alpha * alpha;
    cov = decay * (cov + alpha * (x[i] - a) * (y[i] - b));
    a += alpha * (x[i] - a);
    b += alpha * (y[i] - b);
    out[i] = root ? Math.sqrt(cov / (1 - squares)) : cov / (1 - squares);
  }
  return out;
}

export function computeReturns(x) {
  const out = new Float64Array(x.length);
  for (let i = 0; i < x.length; i++) out[i] = i ? x[i] / x[i - 1] - 1 : NaN;
  return out;
}

// A loop for each metric, since one that took the loss as a function would be slower than a specialized one.
export function computeRootMeanSquare(p, y, relative) {
  let n = 0,
    sum = 0;
  for (let i = 0; i < p.length; i++) {
    if (Number.isNaN(y[i])) continue;
    n++;
    sum += (relative ? p[i] / y[i] - 1 : p[i] - y[i]) ** 2;
  }
  return Math.sqrt(sum / n);
}

export function computeQlike(p, y) {
  let n = 0,
    sum = 0;
  for (let i = 0; i < p.length; i++) {
    if (Number.isNaN(y[i])) continue;
    n++;
    sum += (y[i] / p[i]) ** 2 - 2 * Math.log(y[i] / p[i]) - 1;
  }
  return sum / n;
}

export function computeLogLoss(p, y) {
  let n = 0,
    sum = 0;
  for (let i = 0; i < p.length; i++) {
    if (Number.isNaN(y[i])) continue;
    n++;
    sum -= Math.log(y[i] ? p[i] : 1 - p[i]);
  }
  return sum / n;
}

export function computeCorrelation(p, y) {
  let n = 0,
    meanP = 0,
    meanY = 0,
    pp = 0,
    yy = 0,
    py = 0;
  for (let i = 0; i < p.length; i++) {
    if (Number.isNaN(y[i])) continue;
    n++;
    meanP += p[i];
    meanY += y[i];
  }
  meanP /= n;
  meanY /= n;
  for (let i = 0; i < p.length; i++) {
    if (Number.isNaN(y[i])) continue;
    pp += (p[i] - meanP) ** 2;
    yy += (y[i] - meanY) ** 2;
    py += (p[i] - meanP) * (y[i] - meanY);
  }
  return py / Math.sqrt(pp * yy) || 0;
}

export function computeAuc(p, y) {
  const [negatives, positives] = [0, 1].map((label) => Float64Array.from(p.filter((_, i) => y[i] === label)).sort());
  let pairs = 0,
    below = 0,
    upTo = 0;
  for (let i = 0; i < positives.length; i++) {
    while (below < negatives.length && negatives[below] < positives[i]) below++;
    while (upTo < negatives.length && negatives[upTo] <= positives[i]) upTo++;
    pairs += (below + upTo) / 2;
  }
  return pairs / (positives.length * negatives.length);
}

export function computeUtility(profits) {
  let total = 0,
    squares = 0;
  for (let i = 0; i < profits.length; i++) {
    total += profits[i];
    squares += profits[i] ** 2;
  }
  return total * Math.min(6, Math.max(0, total * Math.sqrt(250 / profits.length / squares)));
}

export function computeRowMeans({ data, list, rows, cols }) {
  const out = new Float64Array(rows);
  for (let i = 0; i < rows; i++) {
    const row = list ? list[i] : data,
      offset = list ? 0 : i * cols;
    let n = 0,
      sum = 0;
    for (let j = offset; j < offset + cols; j++) {
      if (Number.isNaN(row[j])) continue;
      n++;
      sum += row[j];
    }
    out[i] = sum / n;
  }
  return out;
}

export function computeRowRanks({ data, list, rows, cols }) {
  const out = new Float64Array(rows * cols);
  for (let i = 0; i < rows; i++) {
    const row = list ? list[i] : data,
      offset = list ? 0 : i * cols;
    for (let j = 0; j < cols; j++) out[i * cols + j] = computeRank(row, offset, offset + cols, row[offset + j], 1);
  }
  return out;
}

export function computeProducts({ data, list, rows, cols }, coefficients) {
  const out = new Float64Array(rows);
  for (let i = 0; i < rows; i++) {
    const row = list ? list[i] : data,
      offset = list ? 0 : i * cols;
    let sum = 0;
    for (let j = 0; j < cols; j++) sum += row[offset + j] * coefficients[j];
    out[i] = sum;
  }
  return out;
}

/** Faster than QR, with half as many correct digits. */
export function solveNormalEquations({ data, list, rows, cols }, y) {
  const gram = new Float64Array(cols * cols),
    right = new Float64Array(cols);
  for (let i = 0; i < rows; i++) {
    const row = list ? list[i] : data,
      offset = list ? 0 : i * cols;
    for (let j = 0; j < cols; j++) {
      const value = row[offset + j];
      right[j] += value * y[i];
      for (let k = 0; k <= j; k++) gram[j * cols + k] += value * row[offset + k];
    }
  }
  const indices = Array.from(right.keys());
  return solveSystem(
    indices.map((j) => indices.map((k) => gram[Math.max(j, k) * cols + Math.min(j, k)])),
    right,
  );
}

/** Returns the Euclidean distance from each query to its nearest point. */
export function computeNearestDistances({ data, list, rows, cols }, queries) {
  return fillColumn(queries.rows, (q) => {
    let minimum = Infinity;
    for (let i = 0; i < rows; i++) {
      const row = list ? list[i] : data,
        offset = list ? 0 : i * cols;
      let sum = 0;
      for (let j = 0; j < cols; j++) sum += (row[offset + j] - queries.data[q * cols + j]) ** 2;
      if (sum < minimum) minimum = sum;
    }
    return Math.sqrt(minimum);
  });
}

/** Returns a function that traverses a booster's trees, which are read from its LightGBM text. */
export function createTreePredictor(booster) {
  const DEFAULT_LEFT = 2;
  const trees = booster
    .toLightGBM()
    .split("\nTree=")
    .slice(1)
    .map((text) => {
      const parseField = (name, Type) =>
        Type.from(new RegExp(`^${name}=(.*)`, "m").exec(text)?.[1].match(/\S+/g) ?? [], (word) =>
          Number(word.replace("inf", "Infinity")),
        );
      const [feature, kind, left, right] = ["split_feature", "decision_type", "left_child", "right_child"].map((name) =>
        parseField(name, Int32Array),
      );
      return {
        feature,
        kind,
        left,
        right,
        threshold: parseField("threshold", Float64Array),
        leaf: parseField("leaf_value", Float64Array),
      };
    });
  return ({ data, list, rows, cols }) => {
    const out = new Float64Array(rows);
    for (const { feature, kind, left, right, threshold, leaf } of trees) {
      for (let i = 0; i < rows; i++) {
        const row = list ? list[i] : data,
          offset = list ? 0 : i * cols;
        let node = feature.length ? 0 : ~0;
        while (node >= 0) {
          const value = row[offset + feature[node]];
          node = (Number.isNaN(value) ? kind[node] & DEFAULT_LEFT : value <= threshold[node])
            ? left[node]
            : right[node];
        }
        out[i] += leaf[~node];
      }
    }
    return out;
  };
}

/** Returns a function that runs a network with one hidden layer of `units` ReLUs. */
export function createNetworkPredictor(network, units) {
  const { parameters, encoder, labelScales } = deserializeNetwork(network.toJSON()).model;
  const hidden = new Float64Array(units);
  return ({ data, list, rows, cols }) =>
    fillColumn(rows, (i) => {
      const row = list ? list[i] : data,
        offset = list ? 0 : i * cols;
      for (let u = 0; u < units; u++) hidden[u] = parameters[cols * units + u];
      for (let j = 0; j < cols; j++) {
        const code = encoder.columns[j];
        const value = Number.isNaN(row[offset + j]) ? code.fill : (row[offset + j] - code.shift) * code.scale;
        for (let u = 0; u < units; u++) hidden[u] += value * parameters[j * units + u];
      }
      let sum = parameters[(cols + 2) * units];
      for (let u = 0; u < units; u++) sum += Math.max(0, hidden[u]) * parameters[(cols + 1) * units + u];
      return sum * labelScales[0].scale + labelScales[0].shift;
    });
}
