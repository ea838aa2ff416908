import { Random } from "../../dist/core/random.js";

/** An interaction term and an absolute value, so that the signal has no linear part. */
export const computePlantedSignal = (x) => x[0] * x[1] + (Math.abs(x[2]) - 0.8);

/**
 * Simulated trades in the competition's layout, and each one's expected return. A return is a hundredth of `signal`
 * of the features, plus `noise` times as much of a normal draw. `missing` is the fraction of NaNs in features 3 and up.
 */
export function simulateTrades(options = {}) {
  const { dates = 40, perDate = 30, features = 4, horizons = 0, noise = 1, missing = 0, seed = 1 } = options;
  const { signal = computePlantedSignal } = options;
  const random = new Random(seed);
  const createColumn = (value) => Float64Array.from({ length: dates * perDate }, (_, row) => value(row));
  const x = Array.from({ length: features }, () => createColumn(() => random.nextNormal()));
  const expected = createColumn((row) => signal(x.map((values) => values[row])) / 100);
  const resp = createColumn((row) => expected[row] + (noise * random.nextNormal()) / 100);
  const simulateOtherHorizon = () => createColumn((row) => resp[row] + (noise * random.nextNormal()) / 100);
  const addMissingValues = (values, j) =>
    j < 3 ? values : values.map((value) => (random.nextUniform() < missing ? NaN : value));
  const table = {
    date: createColumn((row) => Math.floor(row / perDate)),
    weight: createColumn(() => (random.nextInteger(10) ? 0.5 + random.nextUniform() : 0)),
    ...Object.fromEntries(Array.from({ length: horizons }, (_, k) => [`resp_${k + 1}`, simulateOtherHorizon()])),
    resp,
    ...Object.fromEntries(x.map((values, j) => [`feature_${j}`, addMissingValues(values, j)])),
    ts_id: createColumn((row) => row),
  };
  return { table, expected };
}

export const mapColumns = (table, transform) =>
  Object.fromEntries(Object.entries(table).map(([name, column]) => [name, transform(column, name)]));

export const getRow = (table, row) => mapColumns(table, (column) => column[row]);

/** The expected profit of some actions, over that of taking just the trades whose expected return is positive. */
export function computeProfitRatio({ table, expected }, action) {
  const sumProfit = (isTaken) =>
    expected.reduce((sum, value, row) => sum + (isTaken(row) ? table.weight[row] * value : 0), 0);
  return sumProfit((row) => action[row]) / sumProfit((row) => expected[row] > 0);
}

/** Selects `rows` from each column of `table`. */
export const pickRows = (table, rows) => mapColumns(table, (column) => Array.from(rows, (row) => column[row]));

export const getRowIndices = (table) => Array.from(Object.values(table)[0].keys());

/** Options for a fast training run. */
export const QUICK = { folds: 1, trees: 5, members: { network: { epochs: 2, hidden: [8] } } };

/**
 * Simulated trades that overlap: on each date, each of `assets` random walks is held for `hold` dates. The features are
 * past returns and the price. With `isLongShort`, each asset has a fixed side. `drift` adds a signal in `feature_signal`.
 */
export function simulateOverlappingTrades({ dates, hold, assets, seed, isLongShort = false, drift = 0 }) {
  const random = new Random(seed);
  const lookback = 20;
  const simulateWalk = (level = 0) =>
    Array.from({ length: lookback + dates + hold }, () => (level += random.nextNormal() / 100));
  const market = simulateWalk();
  const prices = Array.from({ length: assets }, () => simulateWalk().map((level, step) => level + market[step]));
  const rows = Array.from({ length: dates }, (_, date) =>
    prices.map((price, asset) => {
      const now = lookback + date;
      const side = isLongShort && asset % 2 ? -1 : 1;
      const signal = random.nextNormal();
      return {
        date,
        resp: side * (price[now + hold] - price[now]) + (drift * Math.sqrt(hold) * signal) / 100,
        feature_short: price[now] - price[now - 5],
        feature_long: price[now] - price[now - lookback],
        feature_price: price[now],
        feature_side: side,
        feature_signal: signal,
      };
    }),
  ).flat();
  return mapColumns(rows[0], (_, name) => Float64Array.from(rows, (row) => row[name]));
}
