import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { checkLimit } from "../core/limits.js";
import { integerSchema, parseOptions, seedSchema } from "../core/options.js";
import { Random } from "../core/random.js";
import { rejectUnusedOption } from "./options.js";
import { createIndexFold, type IndexFold } from "./splits.js";

export interface KFoldOptions {
  /** The number of folds. Default 5. */
  folds?: number;
  /** The number of rows on each side of a test block that are excluded from its training rows. Default 0. */
  gap?: number;
  /** Whether to assign rows to folds at random. It leaks between rows that overlap in time. Default false. */
  shuffle?: boolean;
  /** Seeds `shuffle`. Default 1. */
  seed?: number;
}

/** The limit on rows × folds, which is 1 GiB of indices. */
const MAX_INDICES = 2 ** 28;

/**
 * Creates k-fold splits. Without `shuffle` or `gap`, they are those of scikit-learn's `KFold`. A fold also trains on
 * rows after its test block, so use `walkForward` to estimate how a model would have forecast.
 * @param rowCount The number of rows.
 * @param options The number of folds, and either `gap` or `shuffle`.
 * @returns Each fold's training and test rows, as ascending indices. Every row is tested once.
 * @throws {QuantwasmError} `INVALID_ARGUMENT`, `INVALID_OPTION`, `UNKNOWN_OPTION`, `LIMIT_EXCEEDED`, or
 * `INSUFFICIENT_DATA` for an empty fold.
 */
export function createKFoldSplits(rowCount: number, options?: KFoldOptions): IndexFold[] {
  if (!v.is(integerSchema(0), rowCount)) {
    const message = `createKFoldSplits: rowCount must be a whole number, not ${formatValue(rowCount)}.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "rowCount" });
  }
  const schema = v.strictObject({
    folds: v.optional(integerSchema(2, 100_000), 5),
    gap: v.optional(integerSchema(0)),
    shuffle: v.optional(v.boolean(), false),
    seed: v.optional(seedSchema),
  });
  const resolved = parseOptions(schema, options, "createKFoldSplits");
  const { folds, gap = 0, shuffle, seed = 1 } = resolved;
  rejectUnusedOption(resolved, "seed", shuffle, "`shuffle`");
  rejectUnusedOption(resolved, "gap", !shuffle, "consecutive test rows, which `shuffle` prevents");
  checkLimit(rowCount * folds, MAX_INDICES, "The list of folds", "row indices");
  const rows = new Int32Array(rowCount).map((_, row) => row);
  const positions = shuffle ? new Random(seed).shuffle(rows.slice()) : rows;
  // As in scikit-learn, the first folds take the remainder.
  const getStart = (fold: number) => fold * Math.floor(rowCount / folds) + Math.min(fold, rowCount % folds);
  return Array.from({ length: folds }, (_, k) => {
    const start = getStart(k);
    const end = getStart(k + 1);
    const train = rows.filter((row) => positions[row] < start - gap || positions[row] >= end + gap);
    return createIndexFold(
      train,
      rows.filter((row) => positions[row] >= start && positions[row] < end),
      k,
    );
  });
}
