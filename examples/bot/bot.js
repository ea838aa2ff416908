// A bot's loop: from candles to forecasts to target positions, with a weekly retrain. It prints orders, and sends none.
// To go live, use `new ccxt.binance()`, filter its markets, loop for ever, and pass the real `positions` to `sizer.push`.
import { PositionStream, ReturnsModel } from "quantwasm";
import { SimulatedExchange } from "./exchange.js";

const TIMEFRAME = "1h";
const INTERVAL = 3_600_000;
const WEEK = 7 * 24 * INTERVAL;
const HISTORY_BARS = 2000;
const LIVE_BARS = 400;
/** How long the exchange is given to settle a candle after it closes. */
const SETTLE_MS = 2000;
const MODEL_OPTIONS = { horizon: 12, window: 120 };
const FEE = 0.0002;

const exchange = new SimulatedExchange({ historyBars: HISTORY_BARS, futureBars: LIVE_BARS });

/** Returns the open time of the candle that is still forming. */
const getFormingTime = () => Math.floor(exchange.milliseconds() / INTERVAL) * INTERVAL;

/** Returns the closed candles from `since` on, by symbol. All share one end, so that a slow fetch cannot split a bar. */
async function fetchClosedCandles(since) {
  const end = getFormingTime();
  const candlesBySymbol = {};
  // Reloading the markets finds newly listed coins. Each is forecast and traded once it has `model.warmup` bars.
  for (const symbol of Object.keys(await exchange.loadMarkets(true))) {
    const candles = [];
    for (let next = since; next < end;) {
      const page = await exchange.fetchOHLCV(symbol, TIMEFRAME, next);
      candles.push(...page.filter(([time]) => time < end));
      next = page.length ? page.at(-1)[0] + INTERVAL : end;
    }
    if (candles.length) candlesBySymbol[symbol] = candles;
  }
  return candlesBySymbol;
}

const fetchHistory = () => fetchClosedCandles(getFormingTime() - HISTORY_BARS * INTERVAL);

/** Regroups candles by symbol into one `{ time, candles }` for each time, oldest first. */
function groupByTime(candlesBySymbol) {
  const entries = Object.entries(candlesBySymbol).flatMap(([symbol, candles]) =>
    candles.map((candle) => [symbol, candle]),
  );
  const groups = Map.groupBy(entries, ([, [time]]) => time);
  return Array.from(groups, ([time, group]) => ({ time, candles: Object.fromEntries(group) })).sort(
    (a, b) => a.time - b.time,
  );
}

const history = await fetchHistory();
let model = await ReturnsModel.trainAsync(history, MODEL_OPTIONS);
console.error(`${model.meaning}\n${model.evaluation.verdict}`);

const forecaster = model.stream();
forecaster.pushAll(history);
// The sizer learns the risk from the history's prices. It gets none of these forecasts, which are in sample.
const sizer = new PositionStream({ horizon: model.settings.horizon, fee: FEE });
for (const bar of groupByTime(history)) sizer.push(bar);

for (let round = 0; round < LIVE_BARS; round++) {
  await exchange.sleep(getFormingTime() + INTERVAL + SETTLE_MS - exchange.milliseconds());
  // Fetching from the last bar on backfills whatever the bot missed. A gap that remains is the exchange's own.
  for (const bar of groupByTime(await fetchClosedCandles(forecaster.time + INTERVAL))) {
    const forecasts = forecaster.push(bar, { allowGap: true });
    const orders = sizer.push({ ...bar, forecasts });
    if (Object.keys(orders).length) console.log(JSON.stringify({ time: new Date(bar.time), orders }));
  }
  if (forecaster.time - model.settings.trainingEnd >= WEEK) {
    model = await ReturnsModel.trainAsync(await fetchHistory(), MODEL_OPTIONS);
    forecaster.replaceModel(model);
    console.error(`Retrained on ${model.assets.length} assets. ${model.evaluation.verdict}`);
  }
}
