// Each bucket's tick size. For prices that were rescaled to start at 1, it determines the original price.

/** The relative rounding error of a single-precision price. */
const FLOAT32_EPSILON: f64 = 1.2e-7;
const MIN_RELATIVE_GAP: f64 = 1e-7;
const MAX_CANDIDATES = 16;
const HASH_SLOT_COUNT = 256;

/**
 * Writes each bucket's tick size, pooling `columnCount` price columns that are `stride` bytes apart. With `isBook` it
 * is the smallest gap between prices. `scratch` holds HASH_SLOT_COUNT values and every price of the largest bucket.
 */
export function estimateTickSizes(
  prices: usize,
  columnCount: i32,
  stride: usize,
  windowOffsets: usize,
  bucketCount: i32,
  isBook: bool,
  scratch: usize,
  out: usize,
): void {
  const values = scratch + 8 * HASH_SLOT_COUNT;
  for (let bucket = 0; bucket < bucketCount; bucket++, windowOffsets += 16, out += 4) {
    memory.fill(scratch, 0, 8 * HASH_SLOT_COUNT);
    let end = values;
    for (let column = 0; column < columnCount; column++) {
      const from = prices + stride * column;
      const to = from + ((<usize>load<i32>(windowOffsets, 16)) << 3);
      // A direct-mapped hash table removes most duplicates. Those left by collisions give gaps of 0, which are dropped.
      for (let address = from + ((<usize>load<i32>(windowOffsets)) << 3); address < to; address += 8) {
        const price = load<u64>(address);
        const slot = scratch + ((<usize>((price * 0x9e3779b97f4a7c15) >> 56)) << 3);
        store<u64>(end, price);
        end += ((<usize>(load<u64>(slot) != price)) & (<usize>(load<f64>(address) > 0))) << 3;
        store<u64>(slot, price);
      }
    }
    shellSort(values, end);
    const minPrice = load<f64>(values);
    let gapsEnd = values;
    for (let address = values; address + 8 < end; address += 8) {
      const gap = load<f64>(address, 8) - load<f64>(address);
      store<f64>(gapsEnd, gap);
      if (gap >= MIN_RELATIVE_GAP * minPrice) gapsEnd += 8;
    }
    shellSort(values, gapsEnd);
    store<f32>(
      out,
      <f32>(
        (gapsEnd == values
          ? NaN
          : isBook
            ? load<f64>(values)
            : estimateCommonDivisor(values, gapsEnd, FLOAT32_EPSILON * minPrice))
      ),
    );
  }
}

/** Trades also occur between ticks, so this returns the gap that best divides the others, weighting multiple m by 1/√m. */
function estimateCommonDivisor(gaps: usize, end: usize, tolerance: f64): f64 {
  let bestTick: f64 = NaN;
  let bestScore: f64 = 0;
  let lastCandidate: f64 = 2 * tolerance;
  for (let address = gaps, remaining = MAX_CANDIDATES; address < end && remaining > 0; address += 8) {
    const tick = load<f64>(address);
    if (tick - lastCandidate <= 2 * tolerance) continue;
    lastCandidate = tick;
    remaining--;
    const inverse = 1 / tick;
    let score: f64 = 0;
    let gapSum: f64 = 0;
    let multipleSum: f64 = 0;
    for (let other = gaps; other < end; other += 8) {
      const gap = load<f64>(other);
      const multiple = nearest(gap * inverse);
      if (multiple == 0 || abs(gap - multiple * tick) > tolerance * (1 + multiple)) continue;
      score += max(0.0, 1 - 2 * tolerance * (1 + multiple) * inverse) / sqrt(multiple);
      gapSum += gap;
      multipleSum += multiple;
    }
    if (score > bestScore) {
      bestScore = score;
      bestTick = gapSum / multipleSum;
    }
  }
  return bestTick;
}

/** Sorts f64 values in place. For a few dozen values it reduces to insertion sort. */
function shellSort(start: usize, end: usize): void {
  let step: usize = 8;
  while (step * 9 < end - start) step = 3 * step + 8;
  for (; step > 0; step = (step - 8) / 3) {
    for (let next = start + step; next < end; next += 8) {
      const value = load<f64>(next);
      let address = next;
      for (; address >= start + step && load<f64>(address - step) > value; address -= step)
        store<f64>(address, load<f64>(address - step));
      store<f64>(address, value);
    }
  }
}
