// Per-row series. Columns of f64 are `stride` bytes apart, with one value of padding.

import { computeRelativeDifference, computeSmallLog, isSmall } from "../common/log-ratio";

/**
 * Reads the eight `book` columns (bid and ask price 1, bid and ask price 2, then the sizes in that order). Writes both
 * weighted average prices, their absolute difference, the relative spread, the bid and ask spreads, the total volume
 * and the volume imbalance.
 */
export function computeQuoteSeries(book: usize, rowCount: i32, stride: usize, out: usize): void {
  for (const end = book + ((<usize>rowCount) << 3); book < end; book += 16, out += 16) {
    const bid1 = v128.load(book);
    const ask1 = v128.load(book + stride);
    const bid2 = v128.load(book + 2 * stride);
    const ask2 = v128.load(book + 3 * stride);
    const bidSize1 = v128.load(book + 4 * stride);
    const askSize1 = v128.load(book + 5 * stride);
    const bidSize2 = v128.load(book + 6 * stride);
    const askSize2 = v128.load(book + 7 * stride);
    const wap1 = computeWeightedPrice(bid1, ask1, bidSize1, askSize1);
    const wap2 = computeWeightedPrice(bid2, ask2, bidSize2, askSize2);
    const bidVolume = f64x2.add(bidSize1, bidSize2);
    const askVolume = f64x2.add(askSize1, askSize2);
    v128.store(out, wap1);
    v128.store(out + stride, wap2);
    v128.store(out + 2 * stride, f64x2.abs(f64x2.sub(wap1, wap2)));
    v128.store(out + 3 * stride, f64x2.div(f64x2.sub(ask1, bid1), f64x2.mul(f64x2.add(ask1, bid1), f64x2.splat(0.5))));
    v128.store(out + 4 * stride, f64x2.sub(bid1, bid2));
    v128.store(out + 5 * stride, f64x2.sub(ask1, ask2));
    v128.store(out + 6 * stride, f64x2.add(askVolume, bidVolume));
    v128.store(out + 7 * stride, f64x2.abs(f64x2.sub(askVolume, bidVolume)));
  }
}

/** Computed as an offset from `bid`, so that an unchanged quote gives a return of exactly 0. */
@inline
function computeWeightedPrice(bid: v128, ask: v128, bidSize: v128, askSize: v128): v128 {
  return f64x2.add(bid, f64x2.mul(f64x2.sub(ask, bid), f64x2.div(bidSize, f64x2.add(bidSize, askSize))));
}

/** Writes the log returns within each bucket. A bucket's first row gets NaN. */
export function computeLogReturns(prices: usize, windowOffsets: usize, bucketCount: i32, out: usize): void {
  for (let bucket = 0; bucket < bucketCount; bucket++, windowOffsets += 16) {
    const start = (<usize>load<i32>(windowOffsets)) << 3;
    const end = (<usize>load<i32>(windowOffsets, 16)) << 3;
    store<f64>(out + start, NaN);
    for (let offset = start; offset + 8 < end; offset += 16) {
      const previous = v128.load(prices + offset);
      const current = v128.load(prices + offset, 8);
      const difference = computeRelativeDifference(current, previous);
      v128.store(out + offset, computeSmallLog(difference), 8);
      for (let largeMask = i64x2.bitmask(isSmall(difference)) ^ 3; largeMask; largeMask &= largeMask - 1) {
        const row = offset + (ctz(largeMask) << 3);
        store<f64>(out + row, Math.log(load<f64>(prices + row, 8) / load<f64>(prices + row)), 8);
      }
    }
  }
}
