// Folds of whole buckets.
import { QuantwasmError } from "../../core/errors.js";
import { formatCount } from "../../core/format.js";
import { Random } from "../../core/random.js";
import { divideRange } from "../../core/range.js";
import { rejectUnusedOption } from "../../training/options.js";
import { createExpandingFolds } from "../../training/splits.js";
import type { LabelledBuckets } from "./buckets/targets.js";
import { PRESETS } from "./presets/index.js";
import type { ResolvedVolatilityOptions } from "./settings.js";
import { readOrder, recoverOrder } from "./time-order.js";

/** Bucket indices, in time order if that is known. */
export interface BucketFold {
  train: Int32Array;
  test: Int32Array;
}

export interface Folds {
  /** The origin of the buckets' time order. */
  order: "known" | "given" | "recovered" | "unknown";
  /** The indices of the labelled buckets: in time order, or else shuffled. */
  buckets: Int32Array;
  folds: BucketFold[];
}

const MIN_BUCKETS = 20;

export function buildFolds(data: LabelledBuckets, options: ResolvedVolatilityOptions): Folds {
  const { layout, stocks, target } = data;
  const preset = PRESETS[options.preset];
  const isLabelled = (bucket: number) => stocks.some((_, stock) => target[bucket * stocks.length + stock] > 0);
  const labelled = Int32Array.from(data.ids.keys()).filter(isLabelled);
  if (labelled.length < MIN_BUCKETS) {
    const remedy = layout.timed ? "Give more history, or decrease `bucket`." : "Give more buckets.";
    const message = `There are ${formatCount(labelled.length)} buckets with a target, and at least ${MIN_BUCKETS} are needed. ${remedy}`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { expected: MIN_BUCKETS, actual: labelled.length });
  }
  const isOrdered = layout.timed || options.ordered;
  if (isOrdered && options.order) {
    const message = "`order` is for shuffled buckets, and these are in time order already.";
    throw new QuantwasmError("INVALID_OPTION", message, { option: "order" });
  }
  const order = isOrdered ? undefined : (options.order ?? preset.defaultOrder);
  rejectUnusedOption(options, "risingStock", order === "recover", "shuffled buckets whose `order` is recovered");
  if (!isOrdered && !order) return buildRandomFolds(new Random(options.seed).shuffle(labelled), options.folds);
  const buckets = order
    ? (order === "recover" ? recoverOrder(data, options) : readOrder(data, order)).filter(isLabelled)
    : labelled;
  // With a known order, a bucket's target is measured in the next bucket, so one bucket is purged.
  const ranges = createExpandingFolds(
    preset.divideTestRange({ start: 0, end: buckets.length }, options.folds),
    Number(isOrdered),
  );
  const folds = ranges.map(({ train, test }) => ({
    train: buckets.subarray(0, train.end),
    test: buckets.subarray(test.start, test.end),
  }));
  return { order: isOrdered ? "known" : order === "recover" ? "recovered" : "given", buckets, folds };
}

/** Divides the shuffled `buckets` from index `start` on into test sets. Each fold trains on all other buckets. */
export function buildRandomFolds(buckets: Int32Array, foldCount: number, start = 0): Folds {
  const edges = divideRange({ start, end: buckets.length }, foldCount);
  const folds = edges.slice(1).map((end, k) => ({
    train: buckets.filter((_, i) => i < edges[k] || i >= end),
    test: buckets.subarray(edges[k], end),
  }));
  return { order: "unknown", buckets, folds };
}
