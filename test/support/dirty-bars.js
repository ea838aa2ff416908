// Faults that are injected into a column of closes. Each function returns a new column.

/** Stamps `closes` late by `lag` bars, or early if `lag` is negative. */
export const shiftCloses = (closes, lag) => closes.map((_, index) => closes[index - lag] ?? NaN);

/** Keeps each close for which `isFresh(index)` holds, and fills the others forward. */
export function fillForward(closes, isFresh) {
  let lastClose = closes[0];
  return closes.map((close, index) => (isFresh(index) ? (lastClose = close) : lastClose));
}

/** Multiplies the closes from `start` to `end - 1` by `factor`. */
export const scaleCloses = (closes, factor, start, end = Infinity) =>
  closes.map((close, index) => (index >= start && index < end ? close * factor : close));

/** By name, functions that add a fault at indices drawn from `random`. */
export const RANDOM_FAULTS = {
  stale: (closes, random) => fillForward(closes, () => random.nextUniform() < 0.1),
  late: (closes, random) => shiftCloses(closes, 1 + random.nextInteger(60)),
  spiked(closes, random) {
    const result = closes.slice();
    for (const factor of [1000, 0.01, 10, 1.3]) result[random.nextInteger(closes.length)] *= factor;
    return result;
  },
};
