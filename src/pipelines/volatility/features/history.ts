// The state that ordered buckets carry forward: exponential moving averages of each stock's measures.
import { interpolateMean } from "../../../rolling/steps/exponential.js";
import type { BucketGrid } from "../buckets/grid.js";

/** The reciprocal of each average's alpha, in buckets. */
export const AVERAGE_LENGTHS = [1, 3, 10, 40, 150] as const;
export const MAX_AGE = 150;
/** A stock is forecast until it has been absent for this many buckets. */
export const MAX_IDLE = 12;
const MEASURE_COUNT = 2;

export type History = {
  /** Each stock's count of buckets with data, up to MAX_AGE. */
  age: Float64Array;
  /** Each stock's count of buckets since the last with data, up to MAX_IDLE. */
  idle: Float64Array;
  /** Indexed by measure, then length, then stock. */
  averages: Float64Array;
};

export function createHistory(stockCount: number): History {
  return {
    age: new Float64Array(stockCount),
    idle: new Float64Array(stockCount).fill(MAX_IDLE),
    averages: new Float64Array(MEASURE_COUNT * AVERAGE_LENGTHS.length * stockCount),
  };
}

/**
 * Updates the averages, and returns their values before each bucket, by measure and length. An average is the
 * arithmetic mean until `age` reaches its length. Before a stock's first bucket it equals that bucket's value.
 */
export function updateAverages(
  { age, averages }: History,
  measures: readonly BucketGrid[],
  present: Uint8Array,
): BucketGrid[][] {
  const lagged = measures.map((values) => AVERAGE_LENGTHS.map(() => values.slice()));
  for (let cell = 0; cell < present.length; cell++) {
    const stock = cell % age.length;
    for (let m = 0, index = stock; m < MEASURE_COUNT; m++) {
      for (let k = 0; k < AVERAGE_LENGTHS.length; k++, index += age.length) {
        if (age[stock]) lagged[m][k][cell] = averages[index];
        const alpha = 1 / Math.min(age[stock] + 1, AVERAGE_LENGTHS[k]);
        if (present[cell]) averages[index] = interpolateMean(averages[index], measures[m][cell], alpha);
      }
    }
    if (present[cell]) age[stock] = Math.min(age[stock] + 1, MAX_AGE);
  }
  return lagged;
}

/** Updates `idle`, and returns 1 for each cell whose stock has had data within MAX_IDLE buckets. */
export function updateIdleCounts({ idle }: History, present: Uint8Array): Uint8Array {
  return present.map((isPresent, cell) => {
    const stock = cell % idle.length;
    idle[stock] = isPresent ? 0 : Math.min(MAX_IDLE, idle[stock] + 1);
    return Number(idle[stock] < MAX_IDLE);
  });
}
