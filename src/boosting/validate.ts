// Validates every forest that is loaded or imported, because the kernels do not check indices.
import { formatCount, formatValue } from "../core/format.js";
import type { Forest, Tree } from "./forest.js";

export const MAX_OUTPUTS = 10_000;
const MAX_FEATURES = 1_000_000;
export const MAX_CATEGORY = 2 ** 31 - 1;

/** Returns the first defect of a forest as a clause for an error message, or undefined if it is valid. */
export function findForestDefect({ features, names, textCategories, base, trees }: Forest): string | undefined {
  if (!(Number.isInteger(features) && features >= 0 && features <= MAX_FEATURES)) {
    return `it has ${features} features, and the limit is ${formatCount(MAX_FEATURES)}`;
  }
  if (names && names.length !== features) return `it has ${names.length} names for ${features} features`;
  const seen = new Set<string>();
  const repeated = names?.find((name) => seen.size === seen.add(name).size);
  if (repeated !== undefined) return `two features are named ${formatValue(repeated)}`;
  if (textCategories?.keys().some((feature) => feature >= features))
    return "it lists categories for an unknown feature";
  if (!base.length || !base.every(Number.isFinite)) return "it needs a finite base score for each output";
  if (base.length > MAX_OUTPUTS) return `it has ${base.length} outputs, and the limit is ${formatCount(MAX_OUTPUTS)}`;
  if (trees.length % base.length) return `its ${trees.length} trees are not a multiple of its ${base.length} outputs`;
  for (const [t, tree] of trees.entries()) {
    const defect = findValueDefect(tree, features) ?? findStructureDefect(tree);
    if (defect) return `tree ${t} ${defect}`;
  }
  return undefined;
}

function findValueDefect(tree: Tree, features: number): string | undefined {
  const splits = tree.feature.length;
  const splitLists = [tree.threshold, tree.flags, tree.left, tree.right, tree.gain];
  const lengths = [...splitLists.map(({ length }) => length), tree.leafValue.length - 1, tree.leafCover.length - 1];
  if (lengths.some((length) => length !== splits)) return "has lists of unequal length";
  if (tree.feature.some((feature) => feature < 0 || feature >= features)) return "splits on an unknown feature";
  if (tree.threshold.some((value, i) => Number.isNaN(value) && !tree.categories.has(i))) return "has a NaN threshold";
  if (!tree.leafValue.every(Number.isFinite)) return "has a leaf value that is not finite";
  if (!tree.leafCover.every((cover) => cover >= 0 && cover < Infinity)) return "has a negative or infinite leaf cover";
  for (const [split, list] of tree.categories) {
    if (split >= splits) return "lists categories for a split that it lacks";
    if (!list.every((value, i) => Number.isInteger(value) && value > (i ? list[i - 1] : -1) && value <= MAX_CATEGORY)) {
      return "has categories that are not ascending integers";
    }
  }
  return undefined;
}

/** Checks that each child follows its parent and has only one parent, so that every traversal ends at a leaf. */
function findStructureDefect({ left, right }: Tree): string | undefined {
  const splits = left.length;
  const reached = new Uint8Array(2 * splits + 1);
  for (const children of [left, right]) {
    for (let i = 0; i < splits; i++) {
      const child = children[i];
      const inRange = child < 0 ? ~child <= splits : child > i && child < splits;
      if (!inRange || reached[child + splits + 1]++) return `is not a tree: split ${i} has the child ${child}`;
    }
  }
  return undefined;
}
