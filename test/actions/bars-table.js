// A table of trades made from bars: every quarter of an hour, each asset may be bought at the next close.
import { realizedVolatility } from "quantwasm";

const TRADE_INTERVAL = 15;
const LOOKBACKS = [1, 5, 15, 30, 60, 120, 240];
const HORIZONS = { resp: 15, resp_1: 5, resp_2: 10, resp_3: 30, resp_4: 60 };

/** `panel` is what `readBars` returns. Windows and horizons count bars. */
export function createTradesFromBars({ assets, times, close }) {
  const closes = assets.map((_, k) => times.map((_time, step) => close[step * assets.length + k]));
  const volatilities = closes.map((prices) => [30, 240].map((window) => realizedVolatility(prices, { window })));
  const computeReturn = (prices, from, to) => prices[to] / prices[from] - 1;
  const table = {};
  for (let step = LOOKBACKS.at(-1); step < times.length; step += TRADE_INTERVAL) {
    const pastReturns = closes.map((prices) => LOOKBACKS.map((bars) => computeReturn(prices, step - bars, step)));
    const market = LOOKBACKS.map((_, j) => {
      const finite = pastReturns.map((assetReturns) => assetReturns[j]).filter(Number.isFinite);
      return finite.reduce((sum, value) => sum + value, 0) / finite.length;
    });
    closes.forEach((prices, k) => {
      if (Number.isNaN(prices[step])) return;
      const appendCell = (name, value) => (table[name] ??= []).push(value);
      appendCell("date", times[step]);
      for (const [name, bars] of Object.entries(HORIZONS))
        appendCell(name, computeReturn(prices, step + 1, step + 1 + bars));
      LOOKBACKS.forEach((bars, j) => {
        appendCell(`feature_market${bars}`, market[j]);
        appendCell(`feature_relative${bars}`, pastReturns[k][j] - market[j]);
      });
      volatilities[k].forEach((column, j) => appendCell(`feature_volatility${j}`, column[step]));
    });
  }
  return table;
}
