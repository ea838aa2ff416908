// Faults that are injected into bars in wide form: a `time` column, and a column of closes for each stock.
import { mapColumns } from "../support/order-flow.js";

/** Returns the bars at the row indices that satisfy `predicate`. */
export const filterBarRows = (bars, predicate) =>
  mapColumns(bars, (column) => column.filter((_, row) => predicate(row)));

const mapCloses = (bars, stock, transform) => ({ ...bars, [stock]: bars[stock].map(transform) });

/** Each function returns the bars with one fault in `stock` at `row`. A bucket has 30 rows. */
export const BAR_FAULTS = {
  "a close × 1,000": (bars, stock, row) => mapCloses(bars, stock, (close, i) => (i === row ? 1000 * close : close)),
  "a close ÷ 37": (bars, stock, row) => mapCloses(bars, stock, (close, i) => (i === row ? close / 37 : close)),
  "a 4 to 1 split": (bars, stock, row) => mapCloses(bars, stock, (close, i) => (i >= row ? close / 4 : close)),
  "a bucket that moves by 1e-7": (bars, stock, row) => {
    const start = row - (row % 30);
    return mapCloses(bars, stock, (close, i) =>
      i >= start && i < start + 30 ? bars[stock][start] * (i > start + (row % 29) ? 1 + 1e-7 : 1) : close,
    );
  },
  "a 58-minute outage": (bars, _stock, row) => filterBarRows(bars, (i) => i < row || i >= row + 58),
  "a 58-minute outage of one stock": (bars, stock, row) =>
    mapCloses(bars, stock, (close, i) => (i >= row && i < row + 58 ? NaN : close)),
  "a 58-minute outage that is filled forward": (bars, stock, row) =>
    mapCloses(bars, stock, (close, i) => (i >= row && i < row + 58 ? bars[stock][row] : close)),
};
