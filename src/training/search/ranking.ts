import { QuantwasmError } from "../../core/errors.js";
import type { SearchScore } from "../pipeline.js";

/**
 * Sorts `entries` by `scores[entry.index]`, best first. NaN is last, and ties keep the grid's order. `description`
 * names the scored rows, for the error that is thrown if every score is NaN.
 */
export function rankCandidates<Entry extends { index: number }>(
  entries: readonly Entry[],
  scores: readonly SearchScore[],
  lowerIsBetter: boolean | undefined,
  description: string,
): Entry[] {
  const signedScores = scores.map(([value]) => (Number.isNaN(value) ? -Infinity : lowerIsBetter ? -value : value));
  const ranked = entries.toSorted(
    ({ index: a }, { index: b }) => signedScores[b] - signedScores[a] || scores[b][1]! - scores[a][1]! || a - b,
  );
  if (signedScores[ranked[0].index] > -Infinity) return ranked;
  throw new QuantwasmError("INSUFFICIENT_DATA", `No candidate could be scored on ${description}.`);
}
