import { ActionsModel, fillClusters, ReturnsModel, simulateMarket, VolatilityModel } from "quantwasm";
import { QUICK, simulateTrades } from "../actions/support.js";
import { simulateClusters } from "../clusters/simulate.js";
import { simulateStocks } from "../support/order-flow.js";

export const MARKUP_NAMES = [
  "</script><script>alert(1)</script>",
  '"><img src=x onerror=alert(2)>',
  "<!--&lt;'$&\u202e",
  "__proto__",
  "W".repeat(3000),
];

/** Renames every column of `table` except `keptNames` to one of `MARKUP_NAMES`. */
export function renameColumns(table, keptNames) {
  let next = 0;
  const entries = Object.entries(table).map(([name, column]) => [
    keptNames.includes(name) ? name : MARKUP_NAMES[next++],
    column,
  ]);
  return Object.fromEntries(entries);
}

/** Returns a result of each pipeline, whose assets, features, stocks and clusters are named from `MARKUP_NAMES`. */
export function createMarkupResults() {
  const market = renameColumns(simulateMarket({ assets: MARKUP_NAMES.length, bars: 1500 }), ["time"]);
  const { ts_id: _order, ...trades } = simulateTrades({ features: MARKUP_NAMES.length, missing: 0.1 }).table;
  const { book } = simulateStocks(MARKUP_NAMES.length, { buckets: 40, timed: true });
  return {
    returns: ReturnsModel.train(market, { models: ["trees"], folds: 2 }),
    actions: ActionsModel.train(renameColumns(trades, ["date", "weight", "resp"]), {
      ...QUICK,
      featureColumns: MARKUP_NAMES,
    }),
    volatility: VolatilityModel.train(
      { book: { ...book, stock_id: Array.from(book.stock_id, (id) => MARKUP_NAMES[id]) } },
      { models: ["trees"], trees: 5, folds: 2 },
    ),
    clusters: fillClusters(...createDatedClusters(), { holdout: 0.9 }),
  };
}

function createDatedClusters() {
  const { truth } = simulateClusters({ clusters: MARKUP_NAMES.length, weeks: 3 });
  const returns = { cluster: [], date: [], asset: [] };
  const labels = { cluster: [], date: [], target: [] };
  const appendRow = (table, row) => Object.entries(row).forEach(([name, value]) => table[name].push(value));
  truth.target.forEach((target, id) => {
    const cluster = MARKUP_NAMES[Math.floor(id / 21)];
    const date = Date.UTC(2024, 0, 1 + (id % 21));
    for (const asset of truth.members[Math.floor(id / 21)]) appendRow(returns, { cluster, date, asset });
    appendRow(labels, { cluster, date, target });
  });
  return [returns, labels];
}
