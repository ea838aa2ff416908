// Detects buckets whose rows cover too little of them for their volatility to be measured.
import { lowerBound, sum } from "../../../core/math.js";
import { DAY } from "../../../data/time.js";
import { type Buckets, getMainMeasure, listSources } from "./grid.js";

/** A bucket with under this fraction of its stock's typical bar count is mostly empty. */
const MIN_BAR_FRACTION = 0.5;
/** Ticks reach a bucket's end if they stop within this fraction of it, or within this many mean gaps between rows. */
const TICK_TOLERANCE = { fraction: 0.05, meanGaps: 5 };
/** The distances, in days, of the earlier buckets that show where a trading session ends. */
const SESSION_LAGS = [1, 3, 7];

/**
 * Returns a predicate for cells that have too few bars. In a market with closures, a bucket at the edge of a session is
 * short for every stock, so a cell must also have fewer bars than the other stocks.
 */
export function createSparseCellTest({ layout, stocks, calendar, readMeasure }: Buckets) {
  if (listSources(layout)[0] !== "bars") return () => false;
  const counts = readMeasure("bars.count.0");
  return (cell: number, typicalCount: number): boolean => {
    if (!(counts[cell] < MIN_BAR_FRACTION * typicalCount)) return false;
    const start = cell - (cell % stocks.length);
    const row = counts.subarray(start, start + stocks.length);
    return !calendar?.closures.length || row.some((count) => counts[cell] < MIN_BAR_FRACTION * count);
  };
}

/** Whether the last bucket's rows reach its end, or stop where those of an earlier session did. */
export function isLastBucketFinished({ layout, ids, lastSeconds, readMeasure }: Buckets): boolean {
  const { bucket, interval, timed } = layout;
  const isBars = listSources(layout)[0] === "bars";
  const meanGap =
    (bucket * ids.length) / sum(readMeasure(getMainMeasure(layout, "count.0")).map((count) => count || 0));
  const tolerance = isBars ? 0 : Math.max(TICK_TOLERANCE.fraction * bucket, TICK_TOLERANCE.meanGaps * meanGap);
  const lastSecond = lastSeconds.at(-1)!;
  if (lastSecond + (isBars ? interval / 1000 : tolerance) >= bucket) return true;
  return (
    timed &&
    SESSION_LAGS.some((days) => {
      const id = ids.at(-1)! - Math.max(1000 * bucket, days * DAY);
      const index = lowerBound(ids, id);
      const isAtEdge = 1000 * bucket >= DAY || ids[index + 1] !== id + 1000 * bucket;
      return ids[index] === id && isAtEdge && Math.abs(lastSeconds[index] - lastSecond) <= tolerance;
    })
  );
}
