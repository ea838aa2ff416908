import { gather } from "../../../data/column.js";
import type { Buckets, BucketGrid } from "../buckets/grid.js";
import type { LabelledBuckets } from "../buckets/targets.js";
import type { VolatilitySettings } from "../settings.js";
import type { History } from "./history.js";

/** The statistics of the training buckets that features depend on. It is saved with the model. */
export interface Reference {
  /** The ids of the candidate neighbors, ascending. */
  ids: Float64Array;
  /** Grids over those buckets. `surprise` is the log residual: the log of the target over the initial estimate. */
  grids: Record<string, BucketGrid>;
  /** Each stock's training mean of a measure. */
  typical: Record<string, Float32Array>;
}

export type Feature = [name: string, values: BucketGrid];

/**
 * Computes the features of `buckets` lazily, and advances `history` past them. `scale` multiplies the ensemble's output
 * in each cell.
 */
export type Featurizer = (buckets: Buckets, history?: History) => { features: Iterable<Feature>; scale: BucketGrid };

/** Maps a bucket's id to a number that increases with time. */
export type TimeIndexer = (id: number) => number;

export interface FeatureSet {
  listReferenceNames(settings: VolatilitySettings): { grids: string[]; typical: string[] };
  /** `train` holds the indices of the training buckets. */
  fitReference(data: LabelledBuckets, settings: VolatilitySettings, train: Int32Array): Reference;
  /** `getTimeIndex` orders shuffled buckets, which is possible only in training. */
  createFeaturizer(settings: VolatilitySettings, reference: Reference, getTimeIndex?: TimeIndexer): Featurizer;
}

/** Returns the features of `cells` as columns, followed by the stock index. One grid is in memory at a time. */
export function gatherColumns(
  features: Iterable<Feature>,
  cells: Int32Array,
  stockCount: number,
): Map<string, Float32Array> {
  const columns = new Map<string, Float32Array>();
  for (const [name, grid] of features) columns.set(name, gather(grid, cells));
  return columns.set(
    "stock",
    Float32Array.from(cells, (cell) => cell % stockCount),
  );
}
