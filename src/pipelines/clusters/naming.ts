// Names linked assets by matching their returns with reference prices. Those prices contain the target hour, so
// no estimate may depend on this module.
import { checkLimit } from "../../core/limits.js";
import { HOUR } from "../../data/interval.js";
import { getAssetKey, type Panel } from "../../data/panel.js";
import { QuantwasmError } from "../../core/errors.js";
import { computeCorrelationFromMoments, computeMoments } from "../../metrics/metrics.js";
import type { ComponentDays, Day } from "./calendar.js";
import { CrossCorrelation } from "./cross-correlation.js";
import type { ClusterReturns } from "./input.js";

export interface NamedAsset {
  /** The linked asset's number. */
  id: number;
  component: number;
  name: string;
  correlation: number;
  /** The next best reference's correlation. */
  runnerUp: number;
}

export interface Naming {
  /** The components in which some asset was named. `start` is when week 0 begins, in milliseconds since 1970 UTC. */
  components: { component: number; start: number; against: string | null }[];
  assets: NamedAsset[];
}

/** Hourly values from hour `first` on; NaN where missing. */
interface HourlySeries {
  readonly first: number;
  readonly values: Float64Array;
}

/** Hourly returns of the reference assets, in their own currency or `against` one of them. */
interface References {
  readonly first: number;
  readonly against: string | null;
  readonly named: readonly (readonly [string, Float64Array])[];
}

const DAY_HOURS = 24;
const MIN_OVERLAP_HOURS = 161;
const PROBE_COUNT = 5;
const MIN_CORRELATION = 0.9;
const MIN_CORRELATION_MARGIN = 0.05;
const MAX_COMPONENTS = 20;
const MAX_SPAN_HOURS = 200_000;
const MAX_REFERENCE_VALUES = 100_000_000;

export function nameAssets(calendar: ComponentDays, returns: ClusterReturns, prices: Panel): Naming {
  if (returns.hours > DAY_HOURS) {
    const message = `Naming needs hourly returns, and returns has ${returns.hours} for each day.`;
    throw new QuantwasmError("INTERVAL_MISMATCH", message, { expected: DAY_HOURS, actual: returns.hours });
  }
  const referenceSets = buildReferences(prices);
  const naming: Naming = { components: [], assets: [] };
  calendar.slice(0, MAX_COMPONENTS).forEach((days, component) => {
    checkLimit(days.length * DAY_HOURS, MAX_SPAN_HOURS, "The calendar", "hours to name assets over");
    const series = buildAssetSeries(days, returns);
    const { references, offset } = referenceSets
      .map((candidate) => findAlignment([...series.values()], days.length * DAY_HOURS, candidate))
      .reduce((best, next) => (next.score > best.score ? next : best));
    const named = matchNames(series, references, offset);
    if (named.length)
      naming.components.push({ component, start: (references.first + offset) * HOUR, against: references.against });
    for (const asset of named) naming.assets.push({ ...asset, component });
  });
  return naming;
}

/** Returns the hourly returns in the quote currency and, if bitcoin is among the references, relative to it. */
function buildReferences({ assets, times, interval, rowOffsets, assetIndices, fields }: Panel): References[] {
  if (HOUR % interval !== 0) {
    const message = `\`prices\` has an interval of ${interval} ms, which must divide one hour.`;
    throw new QuantwasmError("INTERVAL_MISMATCH", message, { option: "prices", actual: interval });
  }
  const first = Math.ceil((times[0] + interval) / HOUR);
  const length = Math.max(0, Math.floor((times.at(-1)! + interval) / HOUR) - first);
  checkLimit(length, MAX_SPAN_HOURS, "prices", "hours from first to last");
  checkLimit(length * assets.length, MAX_REFERENCE_VALUES, "prices", "hours times assets");
  const closes = assets.map(() => new Float64Array(length + 1).fill(NaN));
  times.forEach((time, step) => {
    const hour = (time + interval) / HOUR - first;
    if (!Number.isInteger(hour)) return;
    for (let row = rowOffsets[step]; row < rowOffsets[step + 1]; row++)
      closes[assetIndices[row]][hour] = fields.close[row];
  });
  const growth = closes.map((series) => series.subarray(1).map((price, hour) => price / series[hour]));
  const bitcoin = assets.findIndex((name) => /^(BTC|XBT|BITCOIN)(F?D?USD|EUR|PERP|$)/.test(getAssetKey(name)));
  return [...new Set([-1, bitcoin])].map((base) => ({
    first,
    against: assets[base] ?? null,
    named: assets.map((name, k) => [name, growth[k].map((value, hour) => value / (growth[base]?.[hour] ?? 1) - 1)]),
  }));
}

function buildAssetSeries(days: readonly Day[], { hours, values }: ClusterReturns): Map<number, HourlySeries> {
  const present = new Map<number, number[]>();
  days.forEach(({ rows }, day) => rows.forEach((_, asset) => present.getOrInsertComputed(asset, () => []).push(day)));
  const series = new Map<number, HourlySeries>();
  for (const [asset, assetDays] of present) {
    const joined = new Float64Array((assetDays.at(-1)! - assetDays[0] + 1) * DAY_HOURS).fill(NaN);
    for (const day of assetDays) {
      const row = days[day].rows.get(asset)!;
      joined.set(values.subarray(row * hours, (row + 1) * hours), (day - assetDays[0]) * DAY_HOURS);
    }
    series.set(asset, { first: assetDays[0] * DAY_HOURS, values: joined });
  }
  return series;
}

/** Finds the reference hour at which the calendar starts, by cross-correlation of its longest series. */
function findAlignment(series: readonly HourlySeries[], span: number, references: References) {
  const correlator = new CrossCorrelation(span + references.named[0][1].length);
  const probes = series
    .toSorted((a, b) => b.values.length - a.values.length)
    .slice(0, PROBE_COUNT)
    .map(({ first, values }) => {
      const padded = new Float64Array(span).fill(NaN);
      padded.set(values, first);
      return { spectra: correlator.computeSpectra(padded), best: new Float64Array(correlator.size) };
    });
  for (const [, values] of references.named) {
    const reference = correlator.computeSpectra(values);
    for (const { spectra, best } of probes)
      correlator.updateMaxCorrelations(best, spectra, reference, MIN_OVERLAP_HOURS);
  }
  let offset = 0;
  let score = 0;
  for (let lag = 0; lag < correlator.size; lag++) {
    const total = probes.reduce((sum, { best }) => sum + best[lag], 0);
    if (!(total > score)) continue;
    offset = lag > correlator.size - span ? lag - correlator.size : lag;
    score = total;
  }
  return { references, offset, score };
}

/** Assigns names greedily by descending correlation. Assets that overlap in time never get the same name. */
function matchNames(series: ReadonlyMap<number, HourlySeries>, { named }: References, offset: number) {
  const candidates = [...series].flatMap(([id, { first, values }]) => {
    const start = first + offset;
    const overlapping = values.subarray(Math.max(0, -start), Math.max(0, named[0][1].length - start));
    const present = overlapping.map((value) => Number(!Number.isNaN(value)));
    const [best, next] = named
      .map(([name, reference]) => {
        const sums = computeMoments(overlapping, reference.subarray(Math.max(0, start)), present);
        return { name, correlation: sums[0] >= MIN_OVERLAP_HOURS ? computeCorrelationFromMoments(sums) : 0 };
      })
      .sort((a, b) => b.correlation - a.correlation);
    const runnerUp = next?.correlation ?? 0;
    return best.correlation >= Math.max(MIN_CORRELATION, runnerUp + MIN_CORRELATION_MARGIN)
      ? [{ id, ...best, runnerUp }]
      : [];
  });
  const seriesByName = new Map<string, HourlySeries[]>();
  const hasOverlap = (a: HourlySeries, b: HourlySeries) =>
    a.first < b.first + b.values.length && b.first < a.first + a.values.length;
  return candidates
    .sort((a, b) => b.correlation - a.correlation)
    .filter(({ id, name }) => {
      const others = seriesByName.getOrInsertComputed(name, () => []);
      return !others.some((other) => hasOverlap(other, series.get(id)!)) && others.push(series.get(id)!);
    })
    .sort((a, b) => a.id - b.id);
}
