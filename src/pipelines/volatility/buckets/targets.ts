// The target of each bucket and stock.
import { QuantwasmError } from "../../../core/errors.js";
import { formatTruncatedList, pluralize } from "../../../core/format.js";
import { lowerBound } from "../../../core/math.js";
import { DEFAULT_ASSET_NAME } from "../../../data/bars.js";
import type { TableInput } from "../../../data/table.js";
import { rollingMedian } from "../../../rolling/index.js";
import { createSparseCellTest } from "./coverage.js";
import { type Buckets, createStockFinder, formatBucket, getMainMeasure, listCells, mapStockSeries } from "./grid.js";

import { TableReader } from "./table-reader.js";

export interface LabelledBuckets extends Buckets {
  /** For each cell: a positive target, or NaN. */
  target: Float64Array;
}

const MIN_TARGET = 1e-15;
const MAX_TARGET = 1e15;
/** The length, in buckets, of the trailing medians that a bucket is compared with. */
const MEDIAN_WINDOW = 21;
/** A bucket is stale under this fraction of the median volatility, or under both of the other fractions. */
const STALE_FRACTIONS = { volatility: 0.01, volatilityIfFewMoves: 0.3, moves: 0.2 };

/** Labels buckets from a table of `stock_id, time_id, target`, or else each with the next bucket's volatility. */
export function labelBuckets(buckets: Buckets, targets: TableInput | undefined, ordered: boolean): LabelledBuckets {
  if (targets === undefined && !ordered && !buckets.layout.timed) {
    const message = "A time_id does not say which bucket comes next. Give `targets`, or set `ordered`.";
    throw new QuantwasmError("MISSING_OPTION", message, { option: "targets" });
  }
  const notes = [...buckets.notes];
  const target = targets === undefined ? computeNextVolatility(buckets, notes) : readTargets(buckets, targets, notes);
  const zeroCells = listCells(buckets, (cell) => target[cell] === 0);
  const emptyCount = listCells(buckets, (cell) => target[cell] > 0 && !buckets.present[cell]).length;
  for (const cell of zeroCells) target[cell] = NaN;
  if (zeroCells.length)
    notes.push(`Left out ${pluralize(zeroCells.length, "target")} of zero, for which a percentage error is undefined.`);
  if (emptyCount)
    notes.push(
      `Kept ${pluralize(emptyCount, "target")} whose bucket is empty for that stock, to be forecast from other stocks and buckets.`,
    );
  return { ...buckets, notes, target };
}

/** A stock's last bucket may be unfinished, so it is never a target. Nor is a bucket that is mostly empty or stale. */
function computeNextVolatility(buckets: Buckets, notes: string[]): Float64Array {
  const { layout, stocks, ids, present, readMeasure } = buckets;
  const stride = stocks.length;
  const volatility = readMeasure(getMainMeasure(layout));
  const target = new Float64Array(volatility.length).fill(NaN);
  for (let stock = 0; stock < stride; stock++) {
    let first = stock;
    let last = volatility.length - stride + stock;
    while (first < last && !present[first]) first += stride;
    while (last > first && Number.isNaN(volatility[last])) last -= stride;
    for (let cell = first; cell + stride < last; cell += stride) target[cell] = volatility[cell + stride];
  }
  const moves = readMeasure(getMainMeasure(layout, "moves"));
  const [medianVolatility, medianMoves, medianCounts] = [
    volatility,
    moves,
    readMeasure(getMainMeasure(layout, "count.0")),
  ].map((grid) =>
    mapStockSeries(grid, stride, Int32Array.from(ids.keys()), (series) =>
      rollingMedian(series, { window: MEDIAN_WINDOW, minPeriods: 1 }),
    ),
  );
  const isSparse = createSparseCellTest(buckets);
  const invalidCells = listCells(buckets, (cell) => {
    const hasFewMoves = moves[cell + stride] < STALE_FRACTIONS.moves * medianMoves[cell];
    const minFraction = hasFewMoves ? STALE_FRACTIONS.volatilityIfFewMoves : STALE_FRACTIONS.volatility;
    return (
      target[cell] > 0 &&
      (target[cell] < minFraction * medianVolatility[cell] || isSparse(cell + stride, medianCounts[cell]))
    );
  });
  for (const cell of invalidCells) target[cell] = NaN;
  const names = Array.from(
    invalidCells,
    (cell) => `${stocks[cell % stride]} in ${formatBucket(layout, ids[Math.floor(cell / stride) + 1])}`,
  );
  if (names.length)
    notes.push(
      `Left out ${pluralize(names.length, "target")} from mostly empty or stale buckets: ${formatTruncatedList(names, 3)}.`,
    );
  return target;
}

function readTargets({ layout, stocks, ids }: Buckets, input: TableInput, notes: string[]): Float64Array {
  const reader = new TableReader(input, "targets");
  const requirement = `zero, missing or from ${MIN_TARGET} to ${MAX_TARGET.toExponential()}`;
  const values = reader.readNumbers(
    "target",
    requirement,
    (value) => !value || (value >= MIN_TARGET && value <= MAX_TARGET),
  );
  const timeIds = layout.timed ? reader.readTimes(["time_id"]) : reader.readTimeIds();
  if (!values.length) throw new QuantwasmError("INSUFFICIENT_DATA", "`targets` has no rows.", { option: "targets" });
  const findStock = createStockFinder(stocks);
  const groups = reader.groupRowsByStock(stocks.length === 1 ? stocks[0] : DEFAULT_ASSET_NAME);
  if (groups.has(DEFAULT_ASSET_NAME) && findStock(DEFAULT_ASSET_NAME) < 0) reader.requireColumn(["stock_id"]);
  const target = new Float64Array(ids.length * stocks.length).fill(NaN);
  let matchedCount = 0;
  let missingCount = 0;
  for (const [name, rows] of groups) {
    const stock = findStock(name);
    for (const row of rows ?? values.keys()) {
      const bucket = lowerBound(ids, timeIds[row]);
      if (stock < 0 || ids[bucket] !== timeIds[row]) continue;
      const cell = bucket * stocks.length + stock;
      matchedCount++;
      if (Number.isNaN(values[row])) missingCount++;
      else if (Number.isNaN(target[cell]) || target[cell] === values[row]) target[cell] = values[row];
      else {
        const message = `${reader.locateRow(row)}: ${name} has two targets in ${formatBucket(layout, timeIds[row])}, ${target[cell]} and ${values[row]}.`;
        throw new QuantwasmError("INVALID_VALUE", message, { asset: name, location: reader.locateRow(row) });
      }
    }
  }
  if (!matchedCount) {
    const message =
      `No target has the stock_id and time_id of a bucket. The data starts with ${formatBucket(layout, ids[0])}, and its stocks are: ${formatTruncatedList(stocks)}. ` +
      `The targets start with ${formatBucket(layout, timeIds[0])}, and theirs are: ${formatTruncatedList([...groups.keys()])}.`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { option: "targets" });
  }
  const unmatchedCount = values.length - matchedCount;
  if (missingCount) notes.push(`Left out ${pluralize(missingCount, "missing target")}.`);
  if (unmatchedCount)
    notes.push(`Left out ${pluralize(unmatchedCount, "target")} whose stock or bucket is not in the data.`);
  return target;
}
