import { bucketFeatures } from "quantwasm";
import { mapColumns, START } from "../support/order-flow.js";

export const getBucketIndex = (table, row) =>
  table.time_id?.[row] ?? Math.floor((table.timestamp[row] - START) / 600_000);

/** Returns the rows of each table that satisfy `predicate(bucket, stock)`. */
export function filterRows(tables, predicate) {
  const filterTable = (table) =>
    mapColumns(table, (column) =>
      column.filter((_, row) => predicate(getBucketIndex(table, row), table.stock_id[row])),
    );
  return mapColumns(tables, filterTable);
}

/** Returns a targets table: the book's realized volatility in the bucket with the next id. */
export function computeNextTargets(tables) {
  const { stock, timeId, features } = bucketFeatures(tables);
  const dropFirstBucket = (column) => column.filter((_, row) => timeId[row] > 0);
  return {
    stock_id: dropFirstBucket(stock),
    time_id: dropFirstBucket(timeId).map((id) => id - 1),
    target: dropFirstBucket(features["book.return.rv.0"]),
  };
}

export function toCsv(table) {
  const columns = Object.values(table);
  return [Object.keys(table), ...Array.from(columns[0], (_, row) => columns.map((column) => column[row]))].join("\n");
}

/** Training options that keep a test fast. */
export const SMALL_OPTIONS = { folds: 2, trees: 15, members: { network: { epochs: 2, hidden: [8] } } };
