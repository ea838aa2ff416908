// Random forests with every kind of split, and the reference traversal that the kernels are compared with.
import { MISSING_GOES_LEFT, SINGLE_PRECISION, ZERO_IS_MISSING } from "../../dist/boosting/forest.js";

const ZERO = Math.fround(1e-35);
const EDGE_VALUES = [
  0,
  -0,
  ZERO,
  -ZERO,
  1e-40,
  -5e-324,
  1e305,
  -1e305,
  Infinity,
  -Infinity,
  -0.5,
  -1,
  2.99999999,
  2 ** 31,
];

/** Draws from a mixture with many repeated values, so that rows often equal a threshold exactly. */
export function createRandomValue(random) {
  const kind = random.nextInteger(10);
  if (kind === 0) return EDGE_VALUES[random.nextInteger(EDGE_VALUES.length)];
  if (kind < 4) return random.nextInteger(40);
  return kind < 7 ? random.nextInteger(400) / 10 - 20 : random.nextNormal() * 10 ** (random.nextInteger(7) - 3);
}

export function createRandomRows(random, rows, cols) {
  const createCell = () => (random.nextInteger(10) ? createRandomValue(random) : NaN);
  return Array.from({ length: rows }, () => Array.from({ length: cols }, createCell));
}

/** `numericOnly` omits categorical and zero-as-missing splits. `chain` always splits the newest leaf. */
export function createRandomTree(random, { features, leaves, numericOnly = false, chain = false }) {
  const splits = leaves - 1;
  const tree = {
    feature: Int32Array.from({ length: splits }, () => random.nextInteger(features)),
    threshold: Float64Array.from({ length: splits }, () => createRandomValue(random)),
    flags: Uint8Array.from({ length: splits }, () => random.nextInteger(numericOnly ? 2 : 8)),
    categories: new Map(),
    left: new Int32Array(splits),
    right: new Int32Array(splits),
    gain: Float64Array.from({ length: splits }, () => random.nextUniform()),
    leafValue: Float64Array.from({ length: leaves }, () => random.nextNormal()),
    leafCover: Float64Array.from({ length: leaves }, () => 1 + random.nextInteger(50)),
  };
  const parents = [];
  for (let split = 0; split < splits; split++) {
    const leaf = chain ? split : random.nextInteger(split + 1);
    if (parents[leaf]) parents[leaf].side[parents[leaf].split] = split;
    const [kept, added] = random.shuffle([tree.left, tree.right]);
    kept[split] = ~leaf;
    added[split] = ~(split + 1);
    parents[leaf] = { side: kept, split };
    parents[split + 1] = { side: added, split };
    if (numericOnly || random.nextInteger(3)) continue;
    tree.categories.set(split, [...Array(40).keys()].filter(() => random.nextInteger(2)).slice(random.nextInteger(25)));
  }
  return tree;
}

export function createRandomForest(random, { rounds = 3, outputs = 1, link = "identity", ...shape }) {
  return {
    features: shape.features,
    base: Float64Array.from({ length: outputs }, () => random.nextNormal()),
    link,
    trees: Array.from({ length: rounds * outputs }, () => createRandomTree(random, shape)),
  };
}

export function isRoutedLeft(tree, split, value) {
  const flags = tree.flags[split];
  const categories = tree.categories.get(split);
  if (Number.isNaN(value) || (!categories && flags & ZERO_IS_MISSING && Math.abs(value) <= ZERO)) {
    return Boolean(flags & MISSING_GOES_LEFT);
  }
  if (!categories) return value <= tree.threshold[split];
  if (!(flags & SINGLE_PRECISION)) return categories.includes(Math.trunc(value));
  return Math.fround(value) >= 0 && categories.includes(Math.trunc(Math.fround(value)));
}

/** Raw scores, row-major. */
export function computeReferenceScores({ base, trees }, rows) {
  return rows.flatMap((row) => {
    const scores = [...base];
    trees.forEach((tree, t) => {
      let node = tree.feature.length ? 0 : ~0;
      while (node >= 0) node = isRoutedLeft(tree, node, row[tree.feature[node]]) ? tree.left[node] : tree.right[node];
      scores[t % base.length] += tree.leafValue[~node];
    });
    return scores;
  });
}
