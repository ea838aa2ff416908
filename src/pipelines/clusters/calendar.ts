// The samples of each day with their members, built from recovered links or from given dates.
import { formatValue, pluralize } from "../../core/format.js";
import { sum } from "../../core/math.js";
import { QuantwasmError } from "../../core/errors.js";
import {
  CLUSTER_DAYS,
  formatSample,
  type ClusterLabels,
  createDuplicateRowError,
  type ClusterReturns,
} from "./input.js";
import { type Links, WEEK_DAYS } from "./link.js";

/** A cluster's members and their weights, which sum to 1. A cluster's consecutive equal baskets are one object. */
export interface Basket {
  readonly assets: readonly number[];
  readonly weights: readonly number[];
}

/** One cluster on one day. */
export interface ClusterDay {
  readonly cluster: number;
  readonly time: number;
  readonly basket: Basket;
  /** NaN if the sample is unlabelled. */
  label: number;
  /** Whether either input table has a row for it. A linked cluster has a sample for all 21 days regardless. */
  isListed: boolean;
}

export interface Day {
  /** Sorted by cluster. */
  readonly samples: ClusterDay[];
  /** Maps an asset to its row in the returns table. */
  readonly rows: Map<number, number>;
}

/** Consecutive days, for each component. */
export type ComponentDays = readonly (readonly Day[])[];

const createDay = (): Day => ({ samples: [], rows: new Map() });

function createBasket(assets: number[], weights = assets.map(() => 1)): Basket {
  const total = sum(weights);
  return { assets, weights: weights.map((weight) => weight / total) };
}

/** A cluster keeps all its members, even on a day for which some have no row. */
export function buildLinkedCalendar(links: Links): ComponentDays {
  const calendar = links.summary.components.map(({ weeks }) => Array.from({ length: weeks * WEEK_DAYS }, createDay));
  Map.groupBy(links.chunks.keys(), (chunk) => links.chunks[chunk].cluster).forEach((chunks, code) => {
    const assets = chunks.map((chunk) => links.asset[chunk]);
    const rowsByMember = chunks.map((chunk) => links.chunks[chunk].rows);
    const basket = createBasket(assets);
    for (let time = 0; time < CLUSTER_DAYS; time++) {
      const day = calendar[links.component[code]][WEEK_DAYS * links.week[code] + time];
      let isListed = false;
      rowsByMember.forEach((rows, k) => {
        if (rows[time] >= 0 && !day.rows.has(assets[k])) day.rows.set(assets[k], rows[time]);
        isListed ||= rows[time] >= 0;
      });
      day.samples.push({ cluster: code, time, basket, label: NaN, isListed });
    }
  });
  return calendar;
}

/** Each distinct date is a day, so weekends and holidays leave no gap. Members may change from day to day. */
export function buildDatedCalendar(returns: ClusterReturns): ComponentDays {
  const { cluster, asset, time, weight } = returns;
  const latestBaskets = new Map<number, Basket>();
  const days = groupRows(time.keys(), time).map(([date, dateRows]) => {
    const day = createDay();
    for (const [code, rows] of groupRows(dateRows, cluster.codes)) {
      rows.sort((a, b) => asset.codes[a] - asset.codes[b]);
      const assets = rows.map((row) => asset.codes[row]);
      rows.forEach((row, k) => {
        if (assets[k] === assets[k - 1]) throw createDuplicateRowError(returns, row);
        validateEqualReturns(returns, day.rows.getOrInsert(assets[k], row), row);
      });
      const basket = createBasket(assets, weight && rows.map((row) => weight[row]));
      if (!isSameBasket(basket, latestBaskets.get(code))) latestBaskets.set(code, basket);
      day.samples.push({ cluster: code, time: date, basket: latestBaskets.get(code)!, label: NaN, isListed: true });
    }
    return day;
  });
  return [days];
}

/** Maximum difference between two copies of one return. */
const RETURN_TOLERANCE = 1e-4;

/** Throws if two rows of one asset and date differ, as they do when assets are numbered within each cluster. */
function validateEqualReturns({ values, hours, asset }: ClusterReturns, first: number, row: number): void {
  for (let hour = 0; hour < hours; hour++) {
    if (!(Math.abs(values[first * hours + hour] - values[row * hours + hour]) > RETURN_TOLERANCE)) continue;
    const message =
      `returns gives asset ${formatValue(asset.keys[asset.codes[row]])} different returns for one date, in data rows ` +
      `${first + 1} and ${row + 1}. With dates, an asset must have the same name in every cluster.`;
    throw new QuantwasmError("AMBIGUOUS_VALUE", message, { asset: asset.keys[asset.codes[row]], row });
  }
}

/** Groups `rows` by their value in `keys`, in ascending order of that value. */
const groupRows = (rows: Iterable<number>, keys: ArrayLike<number>) =>
  [...Map.groupBy(rows, (row) => keys[row])].sort(([a], [b]) => a - b);

function isSameBasket({ assets, weights }: Basket, other?: Basket): boolean {
  if (assets.length !== other?.assets.length) return false;
  return assets.every((asset, k) => asset === other.assets[k] && weights[k] === other.weights[k]);
}

/** Sets each sample's `label`. Returns a note if some labels match no sample. */
export function attachLabels(
  calendar: ComponentDays,
  { dated, cluster }: ClusterReturns,
  labels: ClusterLabels,
): string[] {
  const samples = new Map(cluster.keys.map((key) => [key, new Map<number, ClusterDay>()]));
  for (const day of calendar.flat()) {
    for (const sample of day.samples) samples.get(cluster.keys[sample.cluster])!.set(sample.time, sample);
  }
  const formatLabelRow = (row: number) => formatSample(dated, labels.cluster[row], labels.time[row]);
  const unmatchedRows: number[] = [];
  let matchedCount = 0;
  labels.target.forEach((target, row) => {
    const sample = samples.get(labels.cluster[row])?.get(labels.time[row]);
    if (!sample) return void unmatchedRows.push(row);
    sample.isListed = true;
    if (Number.isNaN(target)) return;
    if (!Number.isNaN(sample.label) && sample.label !== target) {
      const message = `labels gives ${formatLabelRow(row)} two targets: ${sample.label} and ${target}.`;
      throw new QuantwasmError("AMBIGUOUS_VALUE", message, { argument: "labels", row });
    }
    sample.label = target;
    matchedCount++;
  });
  const [row] = unmatchedRows;
  const detail = row === undefined ? "Every target is empty." : `The first is for ${formatLabelRow(row)}.`;
  if (!matchedCount) {
    const message = `No label belongs to a cluster and day in returns. ${detail}`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { argument: "labels" });
  }
  if (row === undefined) return [];
  return [`Skipped ${pluralize(unmatchedRows.length, "label")} with no members in returns. ${detail}`];
}
