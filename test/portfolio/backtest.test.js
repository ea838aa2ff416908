import { computePositions, runBacktest } from "quantwasm";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { test } from "../support/uvu.js";
import { DAY, simulateBars, START } from "./support.js";

const toTime = (step) => START + step * DAY;

/** `columnsByAsset` has each asset's columns, which start at step 0. */
function createBars(columnsByAsset) {
  const entries = Object.entries(columnsByAsset).map(([name, columns]) => [
    name,
    { time: columns.close.map((_, step) => toTime(step)), ...columns },
  ]);
  return Object.fromEntries(entries);
}

/** Each order is `[step, asset, weight]`. */
const createOrders = (...orders) => ({
  time: orders.map(([step]) => toTime(step)),
  asset: orders.map(([, asset]) => asset),
  weight: orders.map(([, , weight]) => weight),
});

const bars = createBars({ A: { close: [100, 100, 110, 121, 110] } });

test("an order fills `delay` closes later, and its units are then held", () => {
  const orders = createOrders([1, "A", 0.5]);
  assertClose(runBacktest(bars, orders, { fee: 0, delay: 0 }).equity, [1, 1, 1.05, 1.105, 1.05]);
  assertClose(runBacktest(bars, orders, { fee: 0 }).equity, [1, 1, 1, 1.05, 1]);
  assertClose(runBacktest(bars, orders, { fee: 0, delay: 9 }).equity, [1, 1, 1, 1, 1]);
});

test("every fill pays the fee and slippage, and the figures follow from the equity", () => {
  const result = runBacktest(bars, createOrders([0, "A", 1], [2, "A", 0]), { fee: 0.001, slippage: 0.002 });
  assertClose(result.equity, [1, 0.997, 1.097, 1.207 - 0.003 * 1.21, 1.207 - 0.003 * 1.21]);
  assertClose([result.costs.fee, result.costs.slippage, result.costs.funding], [0.00221, 0.00442, 0]);
  assertClose([result.netReturn, result.profitByAsset.A, result.maxDrawdown], [0.20337, 0.20337, 0.003]);
  assertClose(result.turnover, 1 + 1.21 / 1.207);
  const returns = [1, 2, 3, 4].map((step) => result.equity[step] / result.equity[step - 1] - 1);
  const mean = returns.reduce((total, value) => total + value) / 4;
  const deviation = Math.sqrt(returns.reduce((total, value) => total + (value - mean) ** 2, 0) / 3);
  assertClose(
    [result.sharpe, result.volatility],
    [(mean / deviation) * Math.sqrt(365.25), deviation * Math.sqrt(365.25)],
  );
});

test("funding is paid on what is held when it settles, and a short position receives it", () => {
  const funded = createBars({ A: { close: [100, 100, 110, 110], funding: [0.01, 0.01, 0.01, 0.02] } });
  const long = runBacktest(funded, createOrders([0, "A", 1]), { fee: 0 });
  assertClose(long.equity, [1, 1, 1.09, 1.068]);
  assertClose(runBacktest(funded, createOrders([0, "A", -1]), { fee: 0 }).costs.funding, -0.032);
});

test("an order waits through an absent, an empty and a locked bar, and a newer order replaces it", () => {
  const close = [100, null, 100, 110, 120, 132];
  const A = {
    open: close,
    high: [101, null, 101, 110, 121, 133],
    low: [99, null, 99, 110, 119, 131],
    close,
    volume: [1, null, 0, 1, 1, 1],
  };
  const B = {
    open: close.map(() => 5),
    high: close.map(() => 6),
    low: close.map(() => 4),
    close: close.map(() => 5),
    volume: close.map(() => 1),
  };
  const blocked = createBars({ A, B });
  assertClose(runBacktest(blocked, createOrders([0, "A", 1]), { fee: 0 }).equity, [1, 1, 1, 1, 1, 1.1]);
  assertClose(runBacktest(blocked, createOrders([0, "A", 1], [1, "A", -0.5]), { fee: 0 }).netReturn, -0.05);
});

test("a delisted asset is closed at its last price, with the fee", () => {
  const delisted = createBars({ A: { close: [100, 100, 80] }, B: { close: [1, 1, 1, 1, 1] } });
  const result = runBacktest(delisted, createOrders([0, "A", 0.5], [3, "A", 1]), { fee: 0.01 });
  assertClose(result.equity, [1, 0.995, 0.895, 0.891, 0.891]);
  assertClose(result.exposure.gross, (0.5 / 0.995 + 0.4 / 0.895) / 5);
});

test("ruin leaves an equity of 0", () => {
  const result = runBacktest(bars, createOrders([0, "A", -6]), { fee: 0 });
  assertClose(result.equity, [1, 1, 0.4, 0, 0]);
  assert.equal([result.netReturn, result.maxDrawdown, result.ruinTime], [-1, 1, toTime(3)]);
  assert.ok(result.sharpe < 0);
});

test("with no orders every figure is 0", () => {
  const { netReturn, sharpe, maxDrawdown, turnover, breakEvenFee } = runBacktest(bars, createOrders());
  assertSameBits([netReturn, sharpe, maxDrawdown, turnover, breakEvenFee], [0, 0, 0, 0, NaN]);
});

test("random orders on ragged bars, in any row order, agree with a cash ledger", () => {
  for (let seed = 1; seed <= 10; seed++) {
    const random = new Random(seed);
    const { bars: ragged } = simulateBars({ stepCount: 80, seed, isRagged: true });
    const names = [...new Set(ragged.asset)];
    const orders = names.flatMap((name) =>
      Array.from({ length: 80 }, (_, step) => [step, name, 0.2 * random.nextNormal()]).filter(
        () => random.nextUniform() < 0.3,
      ),
    );
    const delay = seed % 3;
    const accounts = new Map(
      names.map((name) => [name, { units: 0, price: 0, lastTime: ragged.time[ragged.asset.lastIndexOf(name)] }]),
    );
    let cash = 1;
    const computeEquity = () => cash + accounts.values().reduce((total, { units, price }) => total + units * price, 0);
    const fillOrder = (account, units) => {
      cash -= (units - account.units) * account.price + 0.001 * Math.abs(units - account.units) * account.price;
      Object.assign(account, { units, target: undefined });
    };
    const expected = Array.from({ length: 80 }, (_, step) => {
      const rows = [...ragged.time.keys()].filter((row) => ragged.time[row] === toTime(step));
      for (const account of accounts.values()) if (account.lastTime < toTime(step)) fillOrder(account, 0);
      for (const row of rows) accounts.get(ragged.asset[row]).price = ragged.close[row];
      for (const [decided, name, weight] of orders) if (decided + delay === step) accounts.get(name).target = weight;
      const equity = computeEquity();
      for (const account of rows.map((row) => accounts.get(ragged.asset[row]))) {
        if (account.target !== undefined) fillOrder(account, (account.target * equity) / account.price);
      }
      return computeEquity();
    });
    const result = runBacktest(ragged, createOrders(...random.shuffle(orders)), { fee: 0.001, delay });
    assertClose(result.equity, expected);
    assertClose(
      Object.values(result.profitByAsset).reduce((total, profit) => total + profit),
      result.netReturn,
      { absolute: 1e-14 },
    );
  }
});

test("at the break-even fee the bars' returns sum to about 0", () => {
  const { bars: simulated, forecasts } = simulateBars({ signal: 0.0005, stepCount: 1000 });
  const positions = computePositions(simulated, forecasts, { horizon: 5, fee: 0 });
  const { breakEvenFee, netReturn } = runBacktest(simulated, positions, { fee: 0 });
  const { equity } = runBacktest(simulated, positions, { fee: breakEvenFee });
  assert.ok(
    Math.abs(equity.reduce((total, value, step) => total + value / (equity[step - 1] ?? 1) - 1, 0)) < 0.01 * netReturn,
  );
});

test("on random walks at most 5 of 100 seeds claim a profit", () => {
  let claimCount = 0;
  for (let seed = 1; seed <= 100; seed++) {
    const { bars: walks } = simulateBars({ signal: 0, seed });
    const positions = computePositions(walks, simulateBars({ seed: 1000 + seed }).forecasts, { horizon: 5, fee: 0 });
    if (runBacktest(walks, positions, { fee: 0 }).sharpeInterval[0] > 0) claimCount++;
  }
  assert.ok(claimCount <= 5, `${claimCount} seeds`);
});

test("an invalid order is an error that names its row", () => {
  assertThrows(() => runBacktest(bars, createOrders([0, "B", 1])), "UNKNOWN_ASSET", /row 0: "B" has no bars/);
  assertThrows(
    () => runBacktest(bars, createOrders([0, "A", 1], [1.5, "A", 1])),
    "INVALID_TIME",
    /row 1: no bar opens/,
  );
  assertThrows(() => runBacktest(bars, createOrders([0, "A", NaN])), "INVALID_VALUE", /weight of "A" must be a finite/);
  assertThrows(() => runBacktest(bars, createOrders([0, "A", 1], [0, "a", 2])), "AMBIGUOUS_VALUE", /two values/);
  assertThrows(() => runBacktest(bars, { time: [], asset: [] }), "MISSING_COLUMN", /no column "weight"/);
  assertThrows(() => runBacktest(bars, createOrders(), { fee: 5 }), "INVALID_OPTION", /0.0005 is 5 bp/);
});

test.run();
