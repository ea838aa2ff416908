// Classifies one large price move as a market move or as a change of unit.
import { clamp, log } from "../../core/math.js";

/** A move is examined only if the price is multiplied or divided by at least this factor. */
export const MIN_JUMP_FACTOR = 1.8;
/** Minimum size of a split's log ratio, in multiples of the typical move. */
const MIN_SPLIT_SCORE = 25;
/** The same for a move that is neither near a split factor nor beyond the limits below. */
const MIN_UNCONFIRMED_SCORE = 200;
/** A single bar's ratio beyond these limits is a change of unit, whatever its value and whatever the market did. */
const MIN_MARKET_RATIO = 1 / 80;
const MAX_MARKET_RATIO = 8;
/** A move is shared if the market's log ratio is at least this fraction of the asset's. */
const MIN_SHARED_FRACTION = 0.25;
const SPLIT_FACTORS = [2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50, 100, 200, 500, 1e3, 1e4, 1e5, 1e6, 1e9];

export interface Jump {
  /** The part of the ratio that is not a price move. Later prices are divided by it. */
  factor: number;
  /** False if the move is real unless the price reverts within a few bars. */
  isUnitChange: boolean;
}

export function isBeyondMarketRange(ratio: number): boolean {
  return ratio < MIN_MARKET_RATIO || ratio > MAX_MARKET_RATIO;
}

/**
 * Returns undefined if a price move is real.
 * @param ratio The price divided by the previous price.
 * @param typicalMove The asset's mean absolute return over a period of the same length; 0 if unknown.
 * @param marketRatio The median of the other assets' ratios; 1 if there are none.
 */
export function classifyJump(ratio: number, typicalMove: number, marketRatio = 1): Jump | undefined {
  if (ratio < MIN_JUMP_FACTOR && ratio > 1 / MIN_JUMP_FACTOR) return undefined;
  const logRatio = log(ratio);
  const score = Math.abs(logRatio) / typicalMove;
  if (score < MIN_SPLIT_SCORE) return undefined;
  const isShared = log(marketRatio) / logRatio >= MIN_SHARED_FRACTION;
  if (isShared && ratio >= MIN_MARKET_RATIO && ratio <= 1 / MIN_MARKET_RATIO) return undefined;

  const tolerance = clamp(4 * typicalMove, 0.03, 0.08);
  for (const size of SPLIT_FACTORS) {
    const factor = ratio > 1 ? size : 1 / size;
    const residual = Math.min(Math.abs(ratio / factor - 1), Math.abs(ratio / marketRatio / factor - 1));
    if (residual <= tolerance) return { factor, isUnitChange: true };
  }
  const isUnitChange = isBeyondMarketRange(ratio);
  return isUnitChange || score >= MIN_UNCONFIRMED_SCORE ? { factor: ratio, isUnitChange } : undefined;
}
