import type { Forest } from "./forest.js";

export type ImportanceKind = "gain" | "count";

/** For each feature, the summed gain of the splits on it, or their number. */
export function computeImportance(forest: Forest, kind: ImportanceKind): Float64Array {
  const totals = new Float64Array(forest.features);
  for (const { feature, gain } of forest.trees) {
    for (let i = 0; i < feature.length; i++) totals[feature[i]] += kind === "gain" ? gain[i] : 1;
  }
  return totals;
}
