// Per-bucket statistics. `windowOffsets` holds the first row of each of a bucket's four windows, and ends with the row
// count. Every window ends with its bucket. Outputs are f32 columns, `stride` bytes apart.

const WINDOW_COUNT = 4;
const COUNT = 1;
const SUM = 2;
const ROOT_SUM_SQUARES = 4;
const MEAN = 8;
const STANDARD_DEVIATION = 16;


@inline
function sumLanes(v: v128): f64 {
  return f64x2.extract_lane(v, 0) + f64x2.extract_lane(v, 1);
}

/**
 * Writes one column per window for each statistic in `statisticMask`. NaN is skipped, and an empty window gives NaN.
 * Values are shifted by the bucket's last one to avoid cancellation, unless ROOT_SUM_SQUARES is requested.
 */
export function computeWindowStatistics(
  series: usize,
  windowOffsets: usize,
  bucketCount: i32,
  statisticMask: i32,
  out: usize,
  stride: usize,
): void {
  for (let bucket = 0; bucket < bucketCount; bucket++, windowOffsets += 16, out += 4) {
    const bucketEnd = series + ((<usize>load<i32>(windowOffsets, 16)) << 3);
    const pivot: f64 =
      statisticMask & ROOT_SUM_SQUARES
        ? 0
        : findLastValid(series + ((<usize>load<i32>(windowOffsets)) << 3), bucketEnd);
    const pivots = f64x2.splat(pivot);
    let sums = f64x2.splat(0);
    let squares = sums;
    let counts = sums;
    let end = bucketEnd;
    for (let window = WINDOW_COUNT - 1; window >= 0; window--) {
      const start = series + ((<usize>load<i32>(windowOffsets + (window << 2))) << 3);
      for (let address = start; address < end; address += 16) {
        let shifted = f64x2.sub(v128.load(address), pivots);
        if (address + 8 == end) shifted = f64x2.replace_lane(shifted, 1, NaN);
        const isValid = f64x2.eq(shifted, shifted);
        shifted = v128.and(shifted, isValid);
        sums = f64x2.add(sums, shifted);
        squares = f64x2.add(squares, f64x2.mul(shifted, shifted));
        counts = i64x2.sub(counts, isValid);
      }
      end = start;
      const nanIfEmpty: f64 = start == bucketEnd ? NaN : 0;
      const count = <f64>(i64x2.extract_lane(counts, 0) + i64x2.extract_lane(counts, 1));
      const sum = sumLanes(sums);
      const squaredDeviations = max(0.0, sumLanes(squares) - (sum * sum) / count);
      let destination = out + stride * window;
      if (statisticMask & COUNT)
        destination = storeStatistic(destination, stride, nanIfEmpty + <f64>((bucketEnd - start) >> 3));
      if (statisticMask & SUM) destination = storeStatistic(destination, stride, nanIfEmpty + sum + count * pivot);
      if (statisticMask & ROOT_SUM_SQUARES)
        destination = storeStatistic(destination, stride, nanIfEmpty + sqrt(sumLanes(squares)));
      if (statisticMask & MEAN) destination = storeStatistic(destination, stride, pivot + sum / count);
      if (statisticMask & STANDARD_DEVIATION)
        storeStatistic(destination, stride, count > 1 ? sqrt(squaredDeviations / (count - 1)) : NaN);
    }
  }
}


@inline
function storeStatistic(destination: usize, stride: usize, value: f64): usize {
  store<f32>(destination, <f32>value);
  return destination + stride * WINDOW_COUNT;
}

function findLastValid(start: usize, end: usize): f64 {
  for (; end > start; end -= 8) if (!isNaN(load<f64>(end - 8))) return load<f64>(end - 8);
  return 0;
}

/** The lag, in rows, of the subsampled returns, which reduces the bias from bid-ask bounce. */
const SUBSAMPLING_LAG = 4;

/**
 * Writes five statistics of each bucket's returns: the sum and the maximum of their absolute values, the count of
 * nonzero returns, the range of the log price, and the subsampled realized volatility.
 */
export function computePathStatistics(
  returns: usize,
  windowOffsets: usize,
  bucketCount: i32,
  out: usize,
  stride: usize,
): void {
  for (let bucket = 0; bucket < bucketCount; bucket++, windowOffsets += 16, out += 4) {
    const start = returns + ((<usize>load<i32>(windowOffsets) + 1) << 3);
    const end = returns + ((<usize>load<i32>(windowOffsets, 16)) << 3);
    let absoluteSum: f64 = 0;
    let maxAbsolute: f64 = 0;
    let nonzeroCount = 0;
    let logPrice: f64 = 0;
    let high: f64 = 0;
    let low: f64 = 0;
    let laggedLogPrice: f64 = 0;
    let subsampledSquares: f64 = 0;
    for (let address = start; address < end; address += 8) {
      const logReturn = load<f64>(address);
      absoluteSum += abs(logReturn);
      nonzeroCount += i32(logReturn != 0);
      logPrice += logReturn;
      if (abs(logReturn) > maxAbsolute) maxAbsolute = abs(logReturn);
      if (logPrice > high) high = logPrice;
      if (logPrice < low) low = logPrice;
      if (address >= start + 8 * SUBSAMPLING_LAG) laggedLogPrice += load<f64>(address - 8 * SUBSAMPLING_LAG);
      subsampledSquares += (logPrice - laggedLogPrice) * (logPrice - laggedLogPrice);
    }
    store<f32>(out, <f32>absoluteSum);
    store<f32>(out + stride, <f32>maxAbsolute);
    store<f32>(out + 2 * stride, <f32>nonzeroCount);
    store<f32>(out + 3 * stride, <f32>(high - low));
    store<f32>(out + 4 * stride, <f32>sqrt(subsampledSquares / SUBSAMPLING_LAG));
  }
}
