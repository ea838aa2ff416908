// A grid of options, and its Cartesian product.
import { addErrorContext, QuantwasmError } from "../../core/errors.js";
import { formatValue } from "../../core/format.js";
import { checkLimit } from "../../core/limits.js";
import type { NamedValues } from "../../data/table.js";

/** Options of `train`, each with a list of values to try. Every combination is a candidate. */
export interface GridEntry {
  readonly [option: string]: readonly unknown[] | GridEntry | string | number | boolean;
}

/** One set of combinations, or several. `{}` stands for the caller's options unchanged. */
export type Grid = NamedValues<GridEntry[string]> | readonly NamedValues<GridEntry[string]>[];

/** One combination: options that override the caller's. */
export type Candidate = Record<string, unknown>;

const MAX_CANDIDATES = 10_000;
const MAX_DEPTH = 8;

const isRecord = (value: unknown): value is Candidate =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const createGridError = (message: string) =>
  new QuantwasmError("INVALID_ARGUMENT", message, { argument: "grid" });

/** Returns the candidates, with the last option changing fastest. */
export function expandGrid(grid: Grid): Candidate[] {
  const entries: readonly unknown[] = [grid].flat();
  if (!entries.length) throw createGridError("The grid is an empty list.");
  const candidates: Candidate[] = [];
  for (const entry of entries) {
    if (!isRecord(entry)) {
      throw createGridError(
        `A grid is an object of lists, such as {"trees": [50, 100]}, or a list of those, not ${formatValue(entry)}.`,
      );
    }
    candidates.push(...expandEntry(entry, []));
    checkLimit(candidates.length, MAX_CANDIDATES, "The grid", "candidates");
  }
  return candidates;
}

/** Expands `grid`, and validates each candidate by applying `parseMerged` to it merged over `options`. */
export function parseCandidates<Options>(
  grid: Grid,
  options: unknown,
  parseMerged: (merged: Candidate) => Options,
  validateCandidate?: (candidate: Candidate) => void,
) {
  return expandGrid(grid).map((candidate, index) => {
    validateCandidate?.(candidate);
    try {
      return { candidate, index, options: parseMerged(mergeOptions(options as Candidate, candidate)) };
    } catch (error) {
      throw addErrorContext(`The grid gives ${formatCandidate(candidate)}, taking one item from each list.`, error);
    }
  });
}

function expandEntry(entry: Candidate, path: string[]): Candidate[] {
  checkLimit(path.length, MAX_DEPTH, "The grid", "levels");
  let candidates: Candidate[] = [{}];
  for (const [name, field] of Object.entries(entry)) {
    const values: unknown[] = isRecord(field) ? expandEntry(field, [...path, name]) : [field].flat();
    if (!values.length) throw createGridError(`The grid has no values for ${[...path, name].join(".")}.`);
    checkLimit(candidates.length * values.length, MAX_CANDIDATES, "The grid", "candidates");
    candidates = candidates.flatMap((candidate) => values.map((value) => ({ ...candidate, [name]: value })));
  }
  return candidates;
}

/** Overrides `options` with a candidate's. The options of each kind in `members` are merged one by one. */
export function mergeOptions(options: Candidate | undefined, candidate: Candidate): Candidate {
  const merged = { ...options, ...candidate };
  const { members } = options ?? {};
  if (isRecord(members) && isRecord(candidate.members)) {
    const overrides = Object.entries(candidate.members).map(([kind, override]) => [
      kind,
      isRecord(override) ? { ...(members[kind] as object), ...override } : override,
    ]);
    merged.members = { ...members, ...Object.fromEntries(overrides) };
  }
  // A grid over `models` may include ensembles without trees, to which `trees` does not apply.
  if (Array.isArray(candidate.models) && !candidate.models.includes("trees")) delete merged.trees;
  return merged;
}

/** Formats a candidate as `window=240 members.trees.leaves=31`. */
export function formatCandidate(candidate: Candidate): string {
  const formatFields = (value: unknown, path: string): string[] =>
    isRecord(value)
      ? Object.entries(value).flatMap(([name, field]) => formatFields(field, path ? `${path}.${name}` : name))
      : [`${path}=${JSON.stringify(value)}`];
  return formatFields(candidate, "").join(" ") || "the options as given";
}
