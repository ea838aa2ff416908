// Simulates target weights on bars. docs/positions.md states the rules.
import { Doubles, Ints } from "../common/shared-kernel";


@unmanaged
export class Holding {
  units: f64;
  price: f64;
  /** The target weight of an order that waits for a tradable bar. */
  pendingWeight: f64;
  /** The gain less every cost, in units of the initial equity. */
  profit: f64;
  hasPendingOrder: i32;
  /** The step after the asset's last bar. */
  endStep: i32;
}

/** The arrays from `closes` to `funding` have one value per bar, and those after `closes` may be null. */
@unmanaged
export class Simulation {
  stepCount: i32;
  assetCount: i32;
  delay: i32;
  /** The fee plus slippage, as a fraction of the traded value. */
  cost: f64;
  rowOffsets: Ints;
  /** An array of u16, as is `orderAssets`. */
  assetIndices: usize;
  /** Whether the arrays of bars are f32 instead of f64. */
  isSinglePrecision: i32;
  closes: usize;
  highs: usize;
  lows: usize;
  volumes: usize;
  funding: usize;
  /** The orders of step t are `orderOffsets[t]` to `orderOffsets[t + 1] - 1`. */
  orderOffsets: Ints;
  orderAssets: usize;
  orderWeights: Doubles;
  /** Zero-initialized, one for each asset. */
  holdings: usize;
  /** Outputs in units of the initial equity, with one value for each step. */
  equity: Doubles;
  tradedValue: Doubles;
  fundingPaid: Doubles;
  grossValue: Doubles;
  netValue: Doubles;
}

// @ts-ignore: decorator
@inline
function getHolding(holdings: usize, assetIndices: usize, row: i32): Holding {
  return changetype<Holding>(holdings + offsetof<Holding>() * load<u16>(assetIndices + 2 * row));
}

// @ts-ignore: decorator
@inline
function loadField<T>(field: usize, row: i32): f64 {
  return <f64>load<T>(field + <usize>row * sizeof<T>());
}

/** Returns the step at which the equity reached 0, or -1. The outputs of that step and later ones are not written. */
export function simulateOrders(address: usize): i32 {
  const simulation = changetype<Simulation>(address);
  return simulation.isSinglePrecision ? simulateSteps<f32>(simulation) : simulateSteps<f64>(simulation);
}

function simulateSteps<T>(simulation: Simulation): i32 {
  const rowOffsets = simulation.rowOffsets;
  const assetIndices = simulation.assetIndices;
  const cost = simulation.cost;
  const holdings = simulation.holdings;
  const closes = simulation.closes;
  const fundingRates = simulation.funding;
  for (let step = simulation.stepCount, unseenCount = simulation.assetCount; step > 0 && unseenCount > 0; step--) {
    for (let row = rowOffsets[step - 1]; row < rowOffsets[step]; row++) {
      const holding = getHolding(holdings, assetIndices, row);
      if (holding.endStep) continue;
      holding.endStep = step;
      unseenCount--;
    }
  }
  let hasDelisting = false;
  let equity: f64 = 1;
  let grossValue: f64 = 0;
  let netValue: f64 = 0;
  for (let step = 0; step < simulation.stepCount; step++) {
    const firstRow = rowOffsets[step];
    const endRow = rowOffsets[step + 1];
    let tradedValue: f64 = 0;
    let fundingPaid: f64 = 0;
    // An asset whose last bar was the previous step's is delisted, and is closed at that bar's price.
    for (let row = hasDelisting ? rowOffsets[step - 1] : firstRow; row < firstRow; row++) {
      const holding = getHolding(holdings, assetIndices, row);
      if (holding.endStep > step) continue;
      const value = holding.units * holding.price;
      holding.units = 0;
      holding.profit -= cost * abs(value);
      equity -= cost * abs(value);
      tradedValue += abs(value);
      grossValue -= abs(value);
      netValue -= value;
    }
    hasDelisting = false;
    for (let row = firstRow; row < endRow; row++) {
      const holding = getHolding(holdings, assetIndices, row);
      if (holding.endStep == step + 1) hasDelisting = true;
      const close = loadField<T>(closes, row);
      const rate = fundingRates ? loadField<T>(fundingRates, row) : 0;
      // Funding settles when the bar opens, on the position's value at the previous close.
      const funding = isFinite(rate) ? rate * holding.units * holding.price : 0;
      const gain = holding.units * (close - holding.price);
      grossValue += abs(holding.units) * (close - holding.price);
      netValue += gain;
      equity += gain - funding;
      fundingPaid += funding;
      holding.profit += gain - funding;
      holding.price = close;
    }
    if (step >= simulation.delay) {
      const decisionStep = step - simulation.delay;
      const endOrder = simulation.orderOffsets[decisionStep + 1];
      for (let order = simulation.orderOffsets[decisionStep]; order < endOrder; order++) {
        const holding = getHolding(holdings, simulation.orderAssets, order);
        holding.pendingWeight = simulation.orderWeights[order];
        holding.hasPendingOrder = 1;
      }
    }
    // Every order of a step is sized on the equity before any of them pays its cost.
    let filledValue: f64 = 0;
    for (let row = firstRow; row < endRow && equity > 0; row++) {
      const holding = getHolding(holdings, assetIndices, row);
      if (!holding.hasPendingOrder || !isTradable<T>(simulation, row)) continue;
      const oldValue = holding.units * holding.price;
      const value = holding.pendingWeight * equity;
      holding.units = value / holding.price;
      holding.hasPendingOrder = 0;
      holding.profit -= cost * abs(value - oldValue);
      filledValue += abs(value - oldValue);
      grossValue += abs(value) - abs(oldValue);
      netValue += value - oldValue;
    }
    equity -= cost * filledValue;
    if (!(equity > 0)) return step;
    simulation.equity[step] = equity;
    simulation.tradedValue[step] = tradedValue + filledValue;
    simulation.fundingPaid[step] = fundingPaid;
    simulation.grossValue[step] = grossValue;
    simulation.netValue[step] = netValue;
  }
  return -1;
}

// @ts-ignore: decorator
@inline
function isTradable<T>(simulation: Simulation, row: i32): bool {
  if (simulation.volumes && loadField<T>(simulation.volumes, row) == 0) return false;
  return (
    !simulation.highs || !simulation.lows || loadField<T>(simulation.highs, row) != loadField<T>(simulation.lows, row)
  );
}
