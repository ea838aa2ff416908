// Statistical tests that identify price columns from a sample of their values.

/** Rows of a table, sorted by asset and then by time. */
export interface Sample {
  readonly columns: ReadonlyMap<string, Float64Array>;
  /** The numeric columns that have no values, and are not in `columns`. */
  readonly emptyNames: readonly string[];
  /** The rows whose preceding row is an earlier bar of the same asset. */
  readonly laterRows: readonly number[];
}

/** Columns that satisfy low <= open, close <= high. */
export interface PriceSet {
  readonly high: string;
  readonly low: string;
  /** Undefined if only one column lies between `low` and `high`. */
  readonly open?: string;
  readonly close: string;
  /** The sign test's z-score for `close` and `open` being in this order, or 0 if the test is inconclusive. */
  readonly zScore: number;
}

/** A column is not a price if its median relative change per bar exceeds this. */
const MAX_PRICE_CHANGE = 0.25;
/** The mean-reversion test applies above this median relative change, so that pegged prices pass. */
const MIN_OSCILLATOR_CHANGE = 0.02;
const MIN_TEST_ROWS = 30;
/** Allows for rounding to float32. */
const PRICE_TOLERANCE = 1e-6;
/** The fraction of prices outside their range that is allowed in inferred roles. */
const MAX_VIOLATION_FRACTION = 0.05;
/** The same for named roles. Published bars of currencies and futures have many closes outside their range. */
const MAX_DIRTY_FRACTION = 0.2;
/** The position of a close within its bar's range changes by about 0.4 per bar, and that of a separate asset by far less. */
const MIN_POSITION_CHANGE = 0.2;
const MIN_VOTE_FRACTION = 0.7;
/** With a coarse tick, only about 60% of the votes agree, but many rows make that conclusive. */
const CONCLUSIVE_Z_SCORE = 6;
const MAX_RANGE_IN_CHANGES = 20;
/** The search for a price set is cubic in the number of columns. */
const MAX_CANDIDATES = 24;

/** Returns the fraction of `rows` that satisfy `predicate`, or NaN if there are none. */
function computeFraction<T>(rows: readonly T[], predicate: (row: T) => boolean): number {
  return rows.filter(predicate).length / rows.length;
}

function computeMean<T>(items: readonly T[], getValue: (item: T, index: number) => number): number {
  return items.reduce((total: number, item, index) => total + getValue(item, index), 0) / items.length;
}

const getRelativeDifference = (a: number, b: number) => Math.abs(a - b) / Math.min(a, b);

/**
 * Classifies a column. A "counter" is an integer calendar part, row number, flag or timestamp. A "smooth" column is
 * constant or a moving average. "noise" is signed, mean-reverting or too volatile, as returns, oscillators and volumes are.
 */
export function classifyColumn({ columns, laterRows }: Sample, name: string): "price" | "counter" | "smooth" | "noise" {
  const values = columns.get(name)!;
  let negativeCount = 0;
  for (const value of values) if (value < 0) negativeCount++;
  const rows = laterRows.filter((row) => values[row] > 0 && values[row - 1] > 0);
  if (negativeCount > Math.max(1, MAX_VIOLATION_FRACTION * rows.length) || (!rows.length && values.includes(0)))
    return "noise";
  if (rows.length < 2) return "price";

  const differences = rows.map((row) => values[row] - values[row - 1]);
  if (rows.every((row) => Number.isInteger(values[row]))) {
    const steps = differences.filter(Boolean);
    const modalCount = Math.max(
      0,
      ...Map.groupBy(steps, Number)
        .values()
        .map(({ length }) => length),
    );
    const isSequence = (values[rows[0]] > 1e9 || steps.length >= MIN_TEST_ROWS) && steps.every((step) => step > 0);
    if (isSequence || modalCount >= MIN_VOTE_FRACTION * steps.length) return "counter";
  }
  const getChange = (row: number, earlierRow = row - 1) => getRelativeDifference(values[row], values[earlierRow]);
  if (computeFraction(rows, (row) => getChange(row) > MAX_PRICE_CHANGE) > 0.5) return "noise";
  if (differences.every((difference) => difference === 0)) return "smooth";
  if (rows.length < MIN_TEST_ROWS) return "price";

  // Variance ratio test: over `lag` bars, a random walk moves sqrt(lag) times as far as over one bar.
  if (computeFraction(rows, (row) => getChange(row) > MIN_OSCILLATOR_CHANGE) > 0.5) {
    const lag = Math.min(250, rows.length >> 3);
    const longChange = computeMean(rows.slice(lag), (row, index) => Math.min(1, getChange(row, rows[index])));
    if (longChange < Math.max(1.2, 0.3 * Math.sqrt(lag)) * computeMean(rows, (row) => Math.min(1, getChange(row))))
      return "noise";
  }
  // Second differences are sqrt(2) times first differences in a random walk, and sqrt(4 / n) times in a mean of n bars.
  const secondDifference = computeMean(differences.slice(1), (difference, index) =>
    Math.abs(difference - differences[index]),
  );
  // The sign test keeps a crash over several bars, which dominates both means, from making a price smooth.
  const sameSignFraction = computeMean(differences.slice(1), (difference, index) =>
    Number(difference * differences[index] > 0),
  );
  return secondDifference < 0.8 * computeMean(differences, Math.abs) && sameSignFraction > MIN_VOTE_FRACTION
    ? "smooth"
    : "price";
}

/** Returns the fraction of rows where `inner` is outside `low` to `high`. Rows where all three are equal are not counted. */
export function computeViolationFraction(sample: Sample, low: string, inner: string, high: string): number {
  const [lows, values, highs] = [low, inner, high].map((name) => sample.columns.get(name)!);
  let count = 0;
  let violationCount = 0;
  for (let row = 0; row < values.length; row++) {
    if (
      !(lows[row] > 0 && values[row] > 0 && highs[row] > 0) ||
      (lows[row] === values[row] && values[row] === highs[row])
    )
      continue;
    count++;
    if (values[row] < lows[row] * (1 - PRICE_TOLERANCE) || values[row] > highs[row] * (1 + PRICE_TOLERANCE))
      violationCount++;
  }
  return violationCount / (count || 1);
}

export function isInRange(sample: Sample, low: string, inner: string, high: string): boolean {
  return computeViolationFraction(sample, low, inner, high) <= MAX_DIRTY_FRACTION;
}

/** Returns the mean change per bar of the position of `inner` between `low` (0) and `high` (1), weighted by the range. */
function computePositionChange({ columns, laterRows }: Sample, low: string, inner: string, high: string): number {
  const [lows, values, highs] = [low, inner, high].map((name) => columns.get(name)!);
  const getPosition = (row: number) => (values[row] - lows[row]) / (highs[row] - lows[row]);
  let total = 0;
  let totalWeight = 0;
  for (const row of laterRows) {
    const change = Math.abs(getPosition(row) - getPosition(row - 1));
    const weight = 1 - lows[row] / highs[row];
    if (!(change <= 1)) continue;
    total += weight * change;
    totalWeight += weight;
  }
  return total / totalWeight;
}

/**
 * Sign test of whether each bar's `pair[0]` is nearer the next bar's `pair[1]` than `rival[0]` is to the next
 * `rival[1]`. An exact match counts twice. Returns the z-score, or 0 if it is inconclusive and under 70% of the
 * votes agree.
 */
export function testContinuity(
  { columns, laterRows }: Sample,
  pair: readonly string[],
  rival: readonly string[],
): number {
  const [from, to, rivalFrom, rivalTo] = [...pair, ...rival].map((name) => columns.get(name)!);
  let wins = 0;
  let losses = 0;
  for (const row of laterRows) {
    const distance = Math.abs(from[row - 1] - to[row]);
    const rivalDistance = Math.abs(rivalFrom[row - 1] - rivalTo[row]);
    if (distance < rivalDistance) wins += distance ? 1 : 2;
    if (rivalDistance < distance) losses += rivalDistance ? 1 : 2;
  }
  const zScore = (wins - losses) / Math.sqrt(wins + losses);
  return zScore >= CONCLUSIVE_Z_SCORE || (wins > 0 && wins >= MIN_VOTE_FRACTION * (wins + losses)) ? zScore : 0;
}

/** Returns the mean relative distance from each bar's `from` to the next bar's `to`. Each term is capped at 1. */
export function computeDistance({ columns, laterRows }: Sample, from: string, to: string): number {
  const [a, b] = [from, to].map((name) => columns.get(name)!);
  const rows = laterRows.filter((row) => a[row - 1] > 0 && b[row] > 0);
  return computeMean(rows, (row) => Math.min(1, getRelativeDifference(a[row - 1], b[row])));
}

/** Finds the columns among `names` that form one asset's bars. Prefers the smallest close-to-open gap, then the narrowest range. */
export function findPriceSet(sample: Sample, names: readonly string[]): PriceSet | undefined {
  const candidates = names.slice(0, MAX_CANDIDATES);
  let best: (PriceSet & { distance: number; range: number }) | undefined;
  for (const high of candidates) {
    const maxRange = Math.min(1, MAX_RANGE_IN_CHANGES * computeDistance(sample, high, high));
    for (const low of candidates) {
      const range = computeDistance(sample, low, high);
      if (
        low === high ||
        !(range < maxRange) ||
        computeViolationFraction(sample, low, low, high) > MAX_VIOLATION_FRACTION
      )
        continue;
      const inner = candidates.filter(
        (name) =>
          name !== high &&
          name !== low &&
          computePositionChange(sample, low, name, high) >= MIN_POSITION_CHANGE &&
          computeViolationFraction(sample, low, name, high) <= MAX_VIOLATION_FRACTION,
      );
      if (inner.length === 1) best ??= { high, low, close: inner[0], zScore: 0, distance: Infinity, range };
      for (const close of inner) {
        for (const open of inner.filter((name) => name !== close)) {
          const distance = computeDistance(sample, close, open);
          if (best && (distance - best.distance || range - best.range) >= 0) continue;
          // The comparisons with `high` and `low` reject a set in which an adjusted close poses as the low.
          const isNearest = [high, low].every((bound) => distance < 0.9 * computeDistance(sample, bound, open));
          best = {
            high,
            low,
            open,
            close,
            distance,
            range,
            zScore: isNearest ? testContinuity(sample, [close, open], [open, close]) : 0,
          };
        }
      }
    }
  }
  return best;
}

/** Returns whether two columns never cross although their gap changes by a third per bar, which two assets would. */
export function isHighLowPair({ columns, laterRows }: Sample, names: readonly string[]): boolean {
  const [a, b] = names.map((name) => columns.get(name)!);
  const getGap = (row: number) => a[row] / b[row] - 1;
  const rows = laterRows.filter((row) => Number.isFinite(getGap(row) + getGap(row - 1)));
  const meanGap = computeMean(rows, getGap);
  const meanChange = computeMean(rows, (row) => Math.abs(getGap(row) - getGap(row - 1)));
  return (
    rows.length >= MIN_TEST_ROWS && meanChange > Math.abs(meanGap) / 3 && rows.every((row) => getGap(row) * meanGap > 0)
  );
}
