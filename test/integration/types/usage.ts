// Compiled against the published declarations by types.test.js, and never run.
import type { Table } from "apache-arrow";
import * as q from "quantwasm";
import { writeTable } from "quantwasm/files";
import { readTable, readTables } from "quantwasm/io";

type IsEqual<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
/** `expectType<Expected>()(value)` compiles only if `value` has exactly that type. */
declare function expectType<Expected>(): <Actual>(
  value: Actual,
  ...mismatch: IsEqual<Actual, Expected> extends true ? [] : [never]
) => void;

interface FeatureRow {
  momentum: number;
  spread: number | null;
  sector?: string;
}
interface FeatureTable {
  momentum: Float64Array;
  spread: number[];
}
interface Prices {
  BTC: number;
  ETH: number;
}
interface LiveBar {
  time: number;
  close: Prices;
  volume: Prices;
}
interface BarRow {
  time: Date;
  symbol: string;
  close: number;
}
interface BarTable {
  time: Date[];
  symbol: string[];
  close: number[];
}
interface BarsBySymbol {
  BTC: BarRow[];
  ETH: number[][];
}
interface Expressions {
  trend: string;
}
interface External {
  funding: { time: number[]; value: number[] };
}
interface SearchGrid {
  trees: number[];
}

declare const row: FeatureRow;
declare const rows: FeatureRow[];
declare const table: FeatureTable;
declare const arrowTable: Table;
declare const matrix: number[][];
declare const y: number[];
declare const prices: Prices;
declare const bar: LiveBar;
declare const barRow: BarRow;
declare const barTable: BarTable;
declare const allBars: [BarRow[], BarTable, BarsBySymbol];
declare const expressions: Expressions;
declare const external: External;
declare const grid: SearchGrid;
declare const file: File;

export async function acceptInterfaces() {
  for (const X of [rows, table, arrowTable]) {
    q.lstsq(X, y).predictRow(row);
    q.Booster.train(X, y, { validation: { X, y }, monotone: prices }).predictRow(row);
    q.Network.train(X, y).predictRow(row);
    q.ActionsModel.train(X).stream().push(row);
    q.fillClusters(X, X);
    q.crossRank(X);
    new q.RollingLstsq({ window: 5 }).push(row, 1);
  }
  q.Booster.train([[1, "tech"]], y).predictRow([1, "tech"]);
  expectType<q.LinearFit[]>()(q.lstsq(matrix, rows));
  expectType<Record<keyof FeatureTable, Float64Array>>()(q.rollingMean(table, { window: 5 }));
  expectType<Record<keyof Prices, Float64Array>>()(q.rollingMean([prices], { window: 5 }));
  for (const bars of allBars) {
    expectType<Float64Array>()(q.computeFeatures(bars, expressions, { external }).features.trend);
    q.searchSettings(q.ReturnsModel, bars, grid);
    q.VolatilityModel.train({ bars }).stream().add({ bars: barRow });
    q.runBacktest(bars, [{ time: 0, asset: "BTC", weight: 1 }]);
  }
  const model = q.ReturnsModel.train(barTable, { features: expressions, external, weights: prices });
  model.predict(barTable, { external });
  model.stream().push(bar);
  model.stream().push({ time: 0, close: prices });
  model.stream().pushAll([barRow]);
  model.stream().addExternal(external);
  new q.FeatureStream(expressions).push(bar);
  new q.FeatureStream(expressions).push({ time: 0, close: prices });
  new q.PositionStream({ horizon: 1 }).push({ time: 0, close: prices, forecasts: prices });
  new q.EwCovarianceMatrix({ halflife: 5 }).push(prices);
  await writeTable("features.csv", table);
}

export function rejectNonTables() {
  // @ts-expect-error A promise is not a table.
  q.lstsq(readTable(file), y);
  // @ts-expect-error A column is not a matrix.
  q.lstsq(y, y);
  // @ts-expect-error A map is not a record.
  q.lstsq(new Map([["a", y]]), y);
  // @ts-expect-error A number is not a column.
  q.lstsq({ a: 1 }, y);
}

export async function readColumnsWithoutCasts() {
  const { close, volume, symbol } = await readTable(file, { text: ["symbol"] });
  expectType<string[]>()(symbol);
  expectType<number>()(close[0]);
  expectType<Float64Array>()(q.rollingStd(close, { window: 5 }));
  expectType<q.LinearFit>()(q.lstsq({ volume }, close));
  const whole = await readTable(file);
  q.Booster.train(whole, whole.close);
  q.ReturnsModel.train(whole);
  await writeTable("copy.csv", await readTable(file, { text: ["symbol"] }));
  expectType<q.Floats | string[]>()((await readTable<string>(file)).close);
  for await (const part of readTables(file)) q.ema(part.close, { span: 5 });
}

export function requireOptions() {
  q.rollingStd(y, { duration: 5, times: y, ddof: 0 });
  // @ts-expect-error `window` or `duration` is required.
  q.rollingStd(y, {});
  // @ts-expect-error They exclude each other.
  q.rollingStd(y, { window: 5, duration: 5 });
  // @ts-expect-error A stream needs one too.
  new q.RollingMean({ minPeriods: 1 });
  // @ts-expect-error A decay is required.
  q.ema(y, {});
  // @ts-expect-error A decay is required.
  q.ewLstsq(matrix, y, { intercept: true });

  q.ReturnsModel.train(barTable, { members: { trees: { leaves: 7 }, network: { hidden: [8] }, linear: { ridge: 1 } } });
  // @ts-expect-error The kind is misspelt.
  q.ReturnsModel.train(barTable, { members: { tree: { leaves: 7 } } });
  // @ts-expect-error The option is misspelt.
  q.ReturnsModel.train(barTable, { members: { trees: { leafs: 7 } } });
  // @ts-expect-error The option is misspelt.
  q.ActionsModel.train(table, { members: { network: { epoch: 7 } } });
  // @ts-expect-error The pipeline supplies the weights.
  q.VolatilityModel.train({ bars: barTable }, { members: { trees: { weights: y } } });
  // @ts-expect-error The option is misspelt.
  q.Booster.train(matrix, y, { objective: "multiclass", leafs: 7 });
}

export async function inferPredictionTypes(options: q.BoosterOptions, quantiles: number[]) {
  const expectNumber = expectType<number>();
  const expectArray = expectType<Float64Array>();
  const expectEither = expectType<number | Float64Array>();
  expectNumber(q.Booster.train(rows, y).predictRow(row));
  expectNumber(q.Booster.train(rows, y, { objective: "logistic" }).predictRow(row));
  expectNumber(q.Booster.train(rows, y, { objective: "quantile" }).predictRow(row));
  expectNumber(q.Booster.train(rows, y, { objective: (scores) => ({ gradient: scores }) }).predictRow(row));
  expectArray(q.Booster.train(rows, y, { objective: "multiclass" }).predictRow(row));
  expectArray(q.Booster.train(rows, y, { objective: "quantile", quantiles: [0.1, 0.9] }).predictRow(row));
  expectArray((await q.Booster.trainAsync(rows, y, { objective: "multiclass" })).predictRow(row));
  expectEither(q.Booster.train(rows, y, { objective: "quantile", quantiles }).predictRow(row));
  expectEither(q.Booster.train(rows, y, options).predictRow(row));
  expectEither(q.Booster.fromJSON("").predictRow(row));
  expectNumber(q.Booster.fromLightGBM<number>("").predictRow(row));
  expectNumber(q.Network.train(rows, y).predictRow(row));
  expectNumber(q.Network.train(rows, { y }).predictRow(row));
  expectArray(q.Network.train(rows, table).predictRow(row));
  expectEither(q.Network.train(rows, [prices] as Partial<Prices>[]).predictRow(row));
  expectEither(q.Network.train(rows, matrix).predictRow(row));
  expectEither(q.Network.fromJSON("").predictRow(row));
}

export function crossValidateAnyInput() {
  const folds = q.createKFoldSplits(y.length);
  for (const X of [rows, table, matrix, arrowTable]) {
    q.crossValidate(X, y, { folds, fit: (X, y) => q.Booster.train(X, y), metric: q.logLoss });
    q.crossValidate(X, y, { folds, fit: (X, y, { weights }) => q.lstsq(X, y, { weights }), metric: q.rmse });
    q.crossValidate(X, matrix, { folds, fit: (X, y) => q.Network.train(X, y), metric: q.rmse });
  }
  q.crossValidate(table, y, { folds, fit: () => ({ predict: (X) => X.momentum }), metric: q.correlation });
  const search = { folds, metric: q.rmse };
  expectType<number>()(q.searchGrid(q.Booster, rows, y, { ...search, grid: { leaves: [7] } }).model.predictRow(row));
  expectType<number>()(q.searchGrid(q.Network, rows, y, { ...search, grid: { hidden: [[8]] } }).model.predictRow(row));
  const options = { objective: "multiclass" } as const;
  expectType<Float64Array>()(q.searchGrid(q.Booster, rows, y, { ...search, grid, options }).model.predictRow(row));
  // @ts-expect-error The option is misspelt.
  q.searchGrid(q.Booster, rows, y, { ...search, grid: { leafs: [7] } });
}
