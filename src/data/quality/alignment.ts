// Finds assets whose closes lag or lead the other assets'. Their future returns are visible in other assets' past
// returns, or the reverse, which a model would report as skill.
import { clamp } from "../../core/math.js";
import type { IndexRange } from "../../core/range.js";
import { MINUTE } from "../interval.js";
import type { Panel } from "../panel.js";
import { DAY } from "../time.js";
import { MIN_FROZEN_BARS } from "./filter.js";
import type { Finding } from "./findings.js";
import { type AssetReturns, standardizeReturns } from "./standardized-returns.js";

/** An asset is stale from a fraction `staleRepeats` of repeated closes, or from `laggingRepeats` if it also lags. */
const HISTORY_LIMITS = { staleRepeats: 0.8, laggingRepeats: 0.25, minChanges: 0 };
/** A quiet period of a coarsely quoted asset has many repeats, and one outage is not staleness, so a range needs more. */
const RANGE_LIMITS = { staleRepeats: 0.9, laggingRepeats: 0.75, minChanges: 10 };
/** The correlation at a lag must be at least this multiple of that at lag 0. */
const MIN_LAG_RATIO = 0.3;
const MIN_LAG_CORRELATION = 0.08;
/** The best of many lags needs more evidence than lag 1 of an asset with many repeats. */
const MIN_SHIFT_T_STATISTIC = 5.5;
const MIN_STALE_T_STATISTIC = 4;
/** The number of multiplications that the lag search may use on a small panel, in addition to 2 for each bar. */
const LAG_SEARCH_BUDGET = 3_000_000;
/** Lags are searched up to 25 hours, within these limits in bars. */
const MAX_LAG_TIME = DAY + 60 * MINUTE;
const MIN_LAG_LIMIT = 10;
const MAX_LAG_LIMIT = 1500;
/** The range of least correlation is a whole number of blocks, and is tested only from a minimum number of steps. */
const MIN_RANGE_LENGTH = 200;
const BLOCK_LENGTH = 32;
/** A lag search takes at most this many rounds of removing shifted assets from the market. */
const MAX_ROUNDS = 8;

const NO_CORRELATION = { correlation: 0, tStatistic: 0 };

interface LagSearch {
  /** 0 if there is no other asset to compare with. */
  maxLag: number;
  /** One asset's part of `LAG_SEARCH_BUDGET`. */
  budget: number;
}

interface Fault {
  asset: AssetReturns;
  step: number;
  /** 0 for a stale asset. */
  lag: number;
  /** Higher for the asset that is more likely the cause, since a shifted asset also makes the others look shifted. */
  priority: number;
}

/** Returns a "stale-asset" or "shifted-asset" finding for each such asset. It reads the whole history. */
export function findMisalignedAssets(panel: Panel): Finding[] {
  const stepCount = panel.times.length;
  const maxLag = Math.ceil(clamp(MAX_LAG_TIME / panel.interval, MIN_LAG_LIMIT, MAX_LAG_LIMIT));
  const findings: Finding[] = [];
  const marketSum = new Float32Array(stepCount);
  const otherSum = new Float32Array(stepCount);
  let assets = standardizeReturns(panel, marketSum);

  for (let round = 0; round < MAX_ROUNDS; round++) {
    const search = { maxLag: assets.length > 1 ? maxLag : 0, budget: LAG_SEARCH_BUDGET / assets.length };
    const faults = assets.flatMap((asset) => findFault(asset, marketSum, otherSum, search) ?? []);
    if (!faults.length) break;
    const removed = new Set<AssetReturns>();
    for (const { asset, step, lag } of selectCauses(faults, assets.length)) {
      const location = { asset: asset.name, time: panel.times[asset.firstStep + step] };
      findings.push(lag ? { kind: "shifted-asset", ...location, lag } : { kind: "stale-asset", ...location });
      for (let i = 0; i < asset.values.length; i++) marketSum[asset.firstStep + i] -= asset.values[i];
      removed.add(asset);
    }
    assets = assets.filter((asset) => !removed.has(asset));
  }
  return findings;
}

/** Returns the fault of highest priority and those like it, or their counterparts if they are most of the assets. */
function selectCauses(faults: readonly Fault[], assetCount: number): Fault[] {
  const worst = faults.reduce((a, b) => (b.priority > a.priority ? b : a));
  const sameLag = faults.filter(({ lag }) => lag === worst.lag);
  const oppositeLag = faults.filter(({ lag }) => lag !== 0 && lag === -worst.lag);
  if (2 * sameLag.length > assetCount && oppositeLag.length) return oppositeLag;
  return sameLag.filter(({ priority }) => priority >= worst.priority / 2);
}

/** Sums over consecutive steps of one asset. */
interface RangeSums extends IndexRange {
  repeatCount: number;
  changeCount: number;
  /** The sum of its return times the other assets' returns. */
  productSum: number;
}

/** Tests an asset's whole history, and then the range in which it is least correlated with the other assets. */
function findFault(
  asset: AssetReturns,
  marketSum: Float32Array,
  buffer: Float32Array,
  search: LagSearch,
): Fault | undefined {
  const { values, changes, firstStep } = asset;
  const market = buffer.subarray(0, values.length);
  const blocks: RangeSums[] = [];
  for (let start = 0; start < values.length; start += BLOCK_LENGTH) {
    const end = Math.min(values.length, start + BLOCK_LENGTH);
    let repeatCount = 0;
    let changeCount = 0;
    let productSum = 0;
    for (let i = start; i < end; i++) {
      productSum += values[i] * (market[i] = marketSum[firstStep + i] - values[i]);
      repeatCount += changes[i] & 1;
      changeCount += changes[i] >> 1;
    }
    blocks.push({ start, end, repeatCount, changeCount, productSum });
  }
  const history = blocks.reduce(mergeRanges);
  const fault = testRange(asset, market, history, search);
  const range = findDecorrelatedRange(blocks, history);
  const rangeFault =
    range && range.end - range.start >= MIN_RANGE_LENGTH ? testRange(asset, market, range, search) : undefined;
  return !fault || (rangeFault && rangeFault.priority > 2 * fault.priority) ? rangeFault : fault;
}

function mergeRanges(first: RangeSums, second: RangeSums): RangeSums {
  return {
    start: first.start,
    end: second.end,
    repeatCount: first.repeatCount + second.repeatCount,
    changeCount: first.changeCount + second.changeCount,
    productSum: first.productSum + second.productSum,
  };
}

function testRange(
  asset: AssetReturns,
  market: Float32Array,
  range: RangeSums,
  { maxLag, budget }: LagSearch,
): Fault | undefined {
  const { values } = asset;
  const { start, end, repeatCount, changeCount } = range;
  if (repeatCount + changeCount < MIN_FROZEN_BARS) return undefined;
  const repeatFraction = repeatCount / (repeatCount + changeCount);
  const staleFault = { asset, step: start, lag: 0, priority: Infinity };
  const limits = end - start === values.length ? HISTORY_LIMITS : RANGE_LIMITS;
  if (repeatFraction >= limits.staleRepeats && changeCount >= limits.minChanges) return staleFault;
  if (!maxLag) return undefined;

  const correlateAtLag = (lag: number) => computeLaggedCorrelation(values, market, start, end, lag);
  const lag = findPeakLag(values, market, range, { maxLag: Math.min(maxLag, values.length >> 2), budget });
  const peak = lag ? correlateAtLag(lag) : NO_CORRELATION;
  const lagged = repeatFraction >= limits.laggingRepeats ? correlateAtLag(1) : NO_CORRELATION;
  const hasPeak = peak.tStatistic >= MIN_SHIFT_T_STATISTIC && peak.correlation >= MIN_LAG_CORRELATION;
  if (!hasPeak && lagged.tStatistic < MIN_STALE_T_STATISTIC) return undefined;

  const aligned = Math.max(correlateAtLag(0).correlation, MIN_LAG_CORRELATION);
  const peakRatio = peak.correlation / aligned;
  const laggedRatio = lagged.correlation / aligned;
  // A correctly aligned but illiquid asset is correlated at lag 1 too, and a trending market equally at opposite lags.
  const isShifted =
    hasPeak &&
    (Math.abs(lag) === 1 ? peakRatio >= 1.25 && peak.correlation >= 0.2 : peakRatio >= MIN_LAG_RATIO) &&
    peak.correlation > 2 * correlateAtLag(-lag).correlation;
  const isLagging = lagged.tStatistic >= MIN_STALE_T_STATISTIC && laggedRatio >= MIN_LAG_RATIO;
  if (isLagging && !(isShifted && peakRatio > 2)) return { ...staleFault, priority: 4 * laggedRatio };
  // Of two assets, each is shifted against the other, and the late one is reported.
  return isShifted ? { asset, step: start, lag, priority: peakRatio * (lag > 0 ? 1.5 : 1) } : undefined;
}

/** Correlates `values[i]` for i from `start` to `end - 1` with `market[i - lag]`. The t-statistic is self-normalized. */
function computeLaggedCorrelation(values: Float32Array, market: Float32Array, start: number, end: number, lag: number) {
  let productSum = 0;
  let productSquares = 0;
  let valueSquares = 0;
  let marketSquares = 0;
  for (let i = Math.max(start, lag), limit = Math.min(end, market.length + lag); i < limit; i++) {
    const x = values[i];
    const y = market[i - lag];
    productSum += x * y;
    productSquares += x * y * x * y;
    valueSquares += x * x;
    marketSquares += y * y;
  }
  return {
    correlation: productSum / Math.sqrt(valueSquares * marketSquares) || 0,
    tStatistic: productSum / Math.sqrt(productSquares) || 0,
  };
}

/**
 * Returns the nonzero lag with the highest cross-covariance, or 0 if that is far below the covariance at lag 0. To keep
 * the cost linear, it is estimated from a few hundred samples, each the largest of `market` in a block.
 */
function findPeakLag(
  values: Float32Array,
  market: Float32Array,
  { start, end }: IndexRange,
  { maxLag, budget }: LagSearch,
): number {
  const covariances = new Float32Array(2 * maxLag + 1);
  const sampleCount = clamp((2 * (end - start) + budget) / covariances.length, 64, budget / 100 + 128);
  const blockLength = Math.ceil((end - start) / Math.min(sampleCount, 2048));
  for (let blockStart = start; blockStart < end; blockStart += blockLength) {
    let peakIndex = blockStart;
    let peakSize = 0;
    for (let i = blockStart, limit = Math.min(end, blockStart + Math.min(blockLength, BLOCK_LENGTH)); i < limit; i++) {
      if (Math.abs(market[i]) > peakSize) peakSize = Math.abs(market[(peakIndex = i)]);
    }
    const marketReturn = market[peakIndex];
    const first = peakIndex - maxLag;
    for (let i = Math.max(0, first), last = Math.min(values.length - 1, peakIndex + maxLag); i <= last; i++) {
      covariances[i - first] += marketReturn * values[i];
    }
  }
  covariances[maxLag] *= MIN_LAG_RATIO;
  return covariances.indexOf(Math.max(...covariances)) - maxLag;
}

/** Returns the blocks over which the covariance falls furthest below half of its mean (Kadane's algorithm). */
function findDecorrelatedRange(blocks: readonly RangeSums[], history: RangeSums): RangeSums | undefined {
  const threshold = history.productSum / (history.repeatCount + history.changeCount) / 2;
  const computeDeficit = (range: RangeSums | undefined) =>
    range ? threshold * (range.repeatCount + range.changeCount) - range.productSum : 0;
  let current: RangeSums | undefined;
  let best: RangeSums | undefined;
  for (const block of blocks) {
    current = current && computeDeficit(current) > 0 ? mergeRanges(current, block) : block;
    if (computeDeficit(current) > computeDeficit(best)) best = current;
  }
  return best;
}
