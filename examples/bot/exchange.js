// A stub of a ccxt exchange: simulated hourly candles, and a clock that advances instead of waiting.
import { simulateMarket } from "quantwasm";

const HOUR = 3_600_000;
/** The most candles that one call returns. */
const PAGE_SIZE = 1000;
const SYMBOLS = ["AAA/USDT", "BBB/USDT", "CCC/USDT", "DDD/USDT", "EEE/USDT", "NEW/USDT"];
/** The number of bars from the start of the clock to the listing of the last symbol. */
const LISTING_DELAY = 24;

export class SimulatedExchange {
  #candlesBySymbol;
  #now;

  /** It starts with `historyBars` closed candles, and has `futureBars` more. */
  constructor({ historyBars, futureBars }) {
    const market = simulateMarket({
      assets: SYMBOLS.length,
      bars: historyBars + futureBars + 1,
      interval: HOUR,
      gaps: false,
    });
    const { time, ...columns } = market;
    const entries = Object.values(columns).map((closes, index) => {
      const candles = Array.from(closes, (close, step) => {
        const open = closes[step - 1] ?? close;
        return [time[step], open, Math.max(open, close), Math.min(open, close), close, 1];
      });
      return [SYMBOLS[index], candles.slice(index === SYMBOLS.length - 1 ? historyBars + LISTING_DELAY : 0)];
    });
    this.#candlesBySymbol = new Map(entries);
    this.#now = time[historyBars] + HOUR / 2;
  }

  milliseconds() {
    return this.#now;
  }

  async sleep(ms) {
    this.#now += ms;
  }

  /** Returns the markets that are listed by now, by symbol. */
  async loadMarkets(_reload) {
    const symbols = SYMBOLS.filter((symbol) => this.#candlesBySymbol.get(symbol)[0][0] <= this.#now);
    return Object.fromEntries(symbols.map((symbol) => [symbol, { symbol }]));
  }

  /** Returns `[time, open, high, low, close, volume]` rows. As on a real exchange, the newest is still forming. */
  async fetchOHLCV(symbol, _timeframe, since) {
    return this.#candlesBySymbol
      .get(symbol)
      .filter(([time]) => time >= since && time <= this.#now)
      .slice(0, PAGE_SIZE)
      .map(([time, open, ...rest]) =>
        time + HOUR <= this.#now ? [time, open, ...rest] : [time, open, open, open, open, 0],
      );
  }
}
