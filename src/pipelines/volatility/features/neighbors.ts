// The default features from the nearest stocks and the nearest training buckets.
import { lowerBound } from "../../../core/math.js";
import { aggregateNeighbors, type NeighborLists } from "../../../microstructure/neighbor-aggregates.js";
import { findNeighbors } from "../../../neighbors/search.js";
import { type BucketGrid, selectBucketRows, toRowMatrix, transposeGrid } from "../buckets/grid.js";
import type { VolatilitySettings } from "../settings.js";
import { aggregateStocks, appendMarketMean, fillGaps, subtractGrids } from "./cross-section.js";
import type { Feature, Reference, TimeIndexer } from "./feature-set.js";

const PEER_COUNTS = [3, 10];
const NEIGHBOR_COUNTS = { volatility: [5, 40], activity: [5, 40], price: [1, 3, 10, 30] };
/** Cycles per doubling of the price. Integers make the encoding invariant to a tick that is off by a factor of 2. */
const PRICE_FREQUENCIES = [2, 5, 13];

/** A grid on which the distance between buckets is measured. */
export type Basis = keyof typeof NEIGHBOR_COUNTS;

/** "price" finds buckets that are close in time, which a model for later buckets does not have among its candidates. */
export const listBases = ({ ordered, walkForward }: VolatilitySettings): Basis[] =>
  ordered || walkForward ? ["volatility", "activity"] : ["volatility", "activity", "price"];

/** With ordered ids or `getTimeIndex`, a bucket's neighbors are earlier buckets. `level` is the log of the initial estimate. */
export function createNeighborFeaturizer(
  settings: VolatilitySettings,
  reference: Reference,
  getTimeIndex?: TimeIndexer,
) {
  if (settings.ordered) getTimeIndex = (id) => id;
  const stockCount = settings.stocks.length;
  const { ids: candidateIds, grids } = getTimeIndex ? sortByTime(reference, stockCount, getTimeIndex) : reference;
  const stockSeries = toRowMatrix(transposeGrid(grids.volatility, stockCount), candidateIds.length);
  const peers = findNeighbors(
    stockSeries,
    stockSeries,
    "manhattan",
    Math.max(...PEER_COUNTS),
    Int32Array.from(settings.stocks.keys()),
    true,
  );
  const candidates = new Map(listBases(settings).map((name) => [name, toCoordinates(name, grids[name], stockCount)]));

  return function* (ids: Float64Array, bases: ReadonlyMap<Basis, BucketGrid>, level: BucketGrid): Generator<Feature> {
    const volatility = bases.get("volatility")!;
    for (const count of PEER_COUNTS.filter((size) => size < stockCount - 1)) {
      yield [`peers.${count}.volatility`, subtractGrids(aggregateStocks(volatility, peers, count)[0], level)];
    }
    const limits = Int32Array.from(ids, (id) =>
      getTimeIndex ? lowerBound(candidateIds, getTimeIndex(id)) : candidateIds.length,
    );
    // Values are compared because other data may reuse an id, and the same data may have a new one.
    const isSameBucket = (query: number, candidate: number) => {
      const isEqual = (name: Basis, stock: number) =>
        Object.is(bases.get(name)![query * stockCount + stock], grids[name][candidate * stockCount + stock]);
      if (ids[query] === candidateIds[candidate]) return settings.stocks.some((_, k) => isEqual("volatility", k));
      return bases.keys().every((name) => settings.stocks.every((_, k) => isEqual(name, k)));
    };
    for (const [basis, values] of bases) {
      const counts = NEIGHBOR_COUNTS[basis];
      const queries = toCoordinates(basis, values, stockCount);
      const lists = findNeighbors(candidates.get(basis)!, queries, "manhattan", Math.max(...counts) + 1, limits);
      if (!getTimeIndex) removeNeighbors(lists, isSameBucket);
      for (const count of counts) {
        const computeMean = (name: string) => aggregateNeighbors(grids[name], stockCount, lists, count)[0];
        const prefix = `${basis}.${count}`;
        yield* appendMarketMean(
          `${prefix}.volatility`,
          fillGaps(subtractGrids(computeMean("volatility"), level)),
          stockCount,
        );
        yield* appendMarketMean(`${prefix}.surprise`, fillGaps(computeMean("surprise")), stockCount);
        yield [`${prefix}.activity`, fillGaps(subtractGrids(computeMean("activity"), bases.get("activity")!))];
      }
    }
  };
}

/** A triangle wave with period 1 and range 0 to 1. */
export const computeTriangleWave = (phase: number) => 2 * Math.abs(phase - Math.round(phase));

/** Log prices are encoded as triangle waves, so that one stock's wrong price adds a bounded amount to a distance. */
function toCoordinates(basis: Basis, values: BucketGrid, stockCount: number) {
  if (basis !== "price") return toRowMatrix(values, stockCount);
  const width = 2 * PRICE_FREQUENCIES.length;
  const waves = new Float32Array(values.length * width);
  for (let i = 0; i < waves.length; i++) {
    const phase = (PRICE_FREQUENCIES[(i % width) >> 1] * values[Math.floor(i / width)]) / Math.LN2;
    waves[i] = Number.isNaN(phase) ? 0.5 : computeTriangleWave(phase + (i % 2) / 4);
  }
  return toRowMatrix(waves, stockCount * width);
}

/** Sorts the reference's buckets by time index, which replaces their ids. */
function sortByTime({ ids, grids }: Reference, stockCount: number, getTimeIndex: TimeIndexer) {
  const times = ids.map(getTimeIndex);
  const order = Int32Array.from(ids.keys()).sort((a, b) => times[a] - times[b]);
  const sorted = Object.entries(grids).map(([name, grid]): Feature => [
    name,
    selectBucketRows(grid, stockCount, order),
  ]);
  return { ids: times.sort(), grids: Object.fromEntries(sorted) };
}

/** Removes the neighbors that satisfy `predicate` from each list, and pads it with -1. */
function removeNeighbors({ k, indices }: NeighborLists, predicate: (query: number, neighbor: number) => boolean): void {
  for (let query = 0; query * k < indices.length; query++) {
    const list = indices.subarray(query * k, (query + 1) * k);
    const remaining = list.filter((neighbor) => neighbor >= 0 && !predicate(query, neighbor));
    list.fill(-1).set(remaining);
  }
}
