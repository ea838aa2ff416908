// Applies the shared data-quality step to bars and ticks before their buckets are measured.
import { QuantwasmError } from "../../../core/errors.js";
import { formatTruncatedList } from "../../../core/format.js";
import { log, lowerBound } from "../../../core/math.js";
import type { Floats } from "../../../data/column.js";
import { getAssetKey, fromDensePanel, type Panel } from "../../../data/panel.js";
import { type Calendar, classifyJump, filterBars } from "../../../data/quality/index.js";
import { MIN_JUMP_FACTOR } from "../../../data/quality/jumps.js";
import { formatTime } from "../../../data/time.js";
import { type Events, measureBuckets, type Measures } from "../../../microstructure/measures.js";
import { FIELDS, listMeasureNames, type MarketDataKind } from "../../../microstructure/sources.js";
import { splitPanel } from "./events.js";
import { type Buckets, createBuckets, formatBucket, type Layout, type StockMeasures } from "./grid.js";

/** Measured ticks, and bars that are not yet measured, since the filter reads all stocks together. */
export interface MeasuredInput {
  layout: Layout;
  stocks: string[];
  ticks: (StockMeasures & { repairedIds: number[] })[];
  bars: { stock: string; events: Events }[];
  notes: string[];
}

/** With fewer rows, a bucket has no typical move to compare a jump with. */
const MIN_REPAIR_ROWS = 8;
/** The calendar of a series that is indexed by row. */
const ROW_CALENDAR: Calendar = { interval: 1, closures: [], maxIdleGap: 1 };

/** Measures sorted quotes or trades. Bad ticks and splits are repaired from the rows of their own bucket alone. */
export function measureTicks(
  source: MarketDataKind,
  events: Events,
  bucketSeconds: number,
): Measures & { repairedIds: number[] } {
  const measures = measureBuckets(source, events, bucketSeconds);
  const jumps = measures.values.subarray(listMeasureNames(source).indexOf(`${source}.jump`) * measures.ids.length);
  const minJump = log(MIN_JUMP_FACTOR);
  const suspectIds = Array.from(measures.ids.filter((_, k) => jumps[k] >= minJump));
  if (!suspectIds.length) return { ...measures, repairedIds: [] };
  const fields = events.fields.map((field) => field && new Float64Array(field));
  const priceColumns = fields.filter((field, k) => field && FIELDS[source][k].kind === "price") as Floats[];
  const repairedIds = suspectIds.filter((id) => {
    const start = lowerBound(events.bucket, id);
    const end = lowerBound(events.bucket, id + 1);
    return priceColumns.map((prices) => repairPrices(prices.subarray(start, end))).includes(true);
  });
  return { ...measureBuckets(source, { ...events, fields }, bucketSeconds), repairedIds };
}

/** Filters one bucket's prices in place as a series of bars, and returns whether any changed. */
function repairPrices(prices: Floats): boolean {
  // Repeated prices are normal in ticks, so only changes are filtered.
  const rows = [...prices.keys()].filter((row) => prices[row] > 0 && prices[row] !== prices[row - 1]);
  const close = Float64Array.from(rows, (row) => prices[row]);
  const ratios = close.subarray(1).map((price, k) => price / close[k]);
  const medianMove = ratios.length > 4 ? ratios.map((ratio) => Math.abs(log(ratio))).sort()[ratios.length >> 1] : 0;
  if (prices.length < MIN_REPAIR_ROWS || !ratios.some((ratio) => classifyJump(ratio, medianMove))) return false;
  const panel = fromDensePanel({ assets: [""], times: Float64Array.from(rows.keys()), interval: 1, close, notes: [] });
  const repaired = filterBars(panel, ROW_CALENDAR).panel.fields.close;
  for (let row = 0, k = -1; row < prices.length; row++) {
    if (row === rows[k + 1]) k++;
    if (prices[row] > 0) prices[row] = repaired[k];
  }
  return repaired.some((price, k) => price !== close[k]);
}

function computeRowTimes(events?: Events): Float64Array {
  const times = new Float64Array(events?.bucket ?? []);
  for (let row = 0; row < times.length; row++) times[row] += Math.round(1000 * events!.second[row]);
  return times;
}

/** Merges the bars of `input.stocks` into one panel. The bars of other stocks are dropped. */
export function mergeBars({ layout, stocks, bars }: MeasuredInput): Panel {
  const eventsByKey = new Map(bars.map(({ stock, events }) => [getAssetKey(stock), events]));
  const series = stocks.map((stock) => eventsByKey.get(getAssetKey(stock)));
  const seriesTimes = series.map(computeRowTimes);
  const distinctTimes = new Set<number>();
  seriesTimes.forEach((rowTimes, asset) => {
    // Stocks mostly have the same times, which makes most insertions unnecessary.
    const previousTimes = seriesTimes[asset - 1] ?? new Float64Array();
    for (let row = 0; row < rowTimes.length; row++)
      if (rowTimes[row] !== previousTimes[row]) distinctTimes.add(rowTimes[row]);
  });
  const times = Float64Array.from(distinctTimes).sort();
  const rowOffsets = new Int32Array(times.length + 1);
  const steps = seriesTimes.map((rowTimes, asset) => {
    const rowSteps = new Int32Array(rowTimes.length);
    for (let row = 0, step = -1; row < rowTimes.length; row++) {
      const time = rowTimes[row];
      if (row > 0 && time === rowTimes[row - 1]) {
        const message = `${stocks[asset]} has two bars at ${formatTime(time)}. Give each bar once.`;
        throw new QuantwasmError("DUPLICATE_BAR", message, { asset: stocks[asset], time });
      }
      rowSteps[row] = step = times[step + 1] === time ? step + 1 : lowerBound(times, time);
      rowOffsets[step + 1]++;
    }
    return rowSteps;
  });
  for (let step = 0; step < times.length; step++) rowOffsets[step + 1] += rowOffsets[step];
  const nextRows = rowOffsets.slice();
  const assetIndices = new Uint16Array(rowOffsets[times.length]);
  const close = new Float64Array(assetIndices.length);
  steps.forEach((rowSteps, asset) => {
    const closes = series[asset]?.fields[0];
    for (let row = 0; row < rowSteps.length; row++) {
      const panelRow = nextRows[rowSteps[row]]++;
      assetIndices[panelRow] = asset;
      close[panelRow] = closes![row];
    }
  });
  return { assets: stocks, times, interval: layout.interval, rowOffsets, assetIndices, fields: { close }, notes: [] };
}

/** Measures the filtered bars in `panel`, and aligns them with the ticks. `barNotes` describe the filter's findings. */
export function alignBuckets(
  { layout, stocks, ticks, notes }: MeasuredInput,
  panel: Panel,
  barNotes: readonly string[],
  calendar?: Calendar,
): Buckets {
  const bars = splitPanel(panel, layout.bucket).flatMap(([stock, getEvents]): StockMeasures[] => {
    const events = getEvents();
    return events.bucket.length ? [{ ...measureBuckets("bars", events, layout.bucket), source: "bars", stock }] : [];
  });
  const repairs = ticks.flatMap(({ stock, repairedIds }) =>
    repairedIds.map((id) => `${stock} in ${formatBucket(layout, id)}`),
  );
  const tickNotes = repairs.length ? [`Bad ticks or splits, repaired: ${formatTruncatedList(repairs)}.`] : [];
  return { ...createBuckets(layout, stocks, [...ticks, ...bars], [...notes, ...barNotes, ...tickNotes]), calendar };
}
