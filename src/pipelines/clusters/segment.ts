// Consecutive days with identical baskets share one membership matrix, and therefore its factorization.
import { checkLimit } from "../../core/limits.js";
import type { Day } from "./calendar.js";

/** Days `start` to `end - 1` of a component, over which no basket changes. */
export interface MembershipSegment {
  readonly start: number;
  readonly end: number;
  /** The asset of each column of the membership matrix. */
  readonly assets: readonly number[];
  /** The sparse rows of the membership matrix, one for each sample of a day. */
  readonly baskets: readonly { readonly columns: readonly number[]; readonly weights: readonly number[] }[];
}

/** Indices into one day's samples: those whose `labels` may be used, and those to estimate. */
export interface SampleSplit {
  readonly observed: readonly number[];
  readonly labels: readonly number[];
  readonly queries: readonly number[];
}

const MAX_CLUSTERS_PER_DAY = 1000;
const MAX_ASSETS_PER_DAY = 20_000;

export function* iterateSegments(days: readonly Day[]): Generator<MembershipSegment> {
  for (let start = 0, end = 0; start < days.length; start = end) {
    const { samples } = days[start];
    const hasSameBaskets = (day: Day) =>
      day.samples.length === samples.length && day.samples.every(({ basket }, k) => basket === samples[k].basket);
    while (end < days.length && hasSameBaskets(days[end])) end++;
    const assets = [...new Set(samples.flatMap(({ basket }) => basket.assets))];
    checkLimit(samples.length, MAX_CLUSTERS_PER_DAY, "returns", "clusters on one day");
    checkLimit(assets.length, MAX_ASSETS_PER_DAY, "returns", "assets on one day");
    const columnByAsset = new Map(assets.map((asset, column) => [asset, column]));
    const baskets = samples.map(({ basket }) => ({
      columns: basket.assets.map((asset) => columnByAsset.get(asset)!),
      weights: basket.weights,
    }));
    yield { start, end, assets, baskets };
  }
}

/** Returns, for each query sample, the fraction of its members that are in some observed sample. */
export function computeCoverage({ assets, baskets }: MembershipSegment, { observed, queries }: SampleSplit): number[] {
  const isCovered = new Uint8Array(assets.length);
  for (const k of observed) for (const column of baskets[k].columns) isCovered[column] = 1;
  return queries.map(
    (k) => baskets[k].columns.reduce((count, column) => count + isCovered[column], 0) / baskets[k].columns.length,
  );
}
