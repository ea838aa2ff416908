// Simulated books and trades, in Optiver's layout or with timestamps.
import { concatenate } from "../../dist/data/column.js";
import { Random } from "../../dist/core/random.js";

export const START = Date.UTC(2024, 0, 1);
const TICK = 0.01;
const BOOK = [
  "bid_price1",
  "ask_price1",
  "bid_price2",
  "ask_price2",
  "bid_size1",
  "ask_size1",
  "bid_size2",
  "ask_size2",
];

/** Simulates an AR(1) series with standard deviation `deviation`. */
function simulateAutoregression(random, count, deviation) {
  let level = 0;
  return Array.from({ length: count }, () => deviation * (level = 0.95 * level + 0.31 * random.nextNormal()));
}

/** A positive approximation of exp(x) that is bit-identical in every runtime. */
const approximateExp = (x) => x + Math.sqrt(1 + x * x);

/**
 * One stock's book and trades on a grid of cents, with about `rows` quotes in each bucket of 600 s. Log volatility is
 * autoregressive, with a market factor. Unless `timed`, each bucket's prices are divided by its first.
 */
export function simulateStock(stock, { buckets = 60, rows = 30, timed = false } = {}) {
  const random = new Random(stock + 1);
  const market = simulateAutoregression(new Random(0), buckets, 0.5);
  const idiosyncratic = simulateAutoregression(random, buckets, 0.3);
  const keys = ["stock_id", ...(timed ? ["timestamp"] : ["time_id", "seconds_in_bucket"])];
  const createColumns = (names) =>
    Object.fromEntries([...keys, ...names].map((name) => [name, new Float64Array(buckets * (2 * rows + 20))]));
  const book = createColumns(BOOK);
  const trades = createColumns(["price", "size", "order_count"]);
  const writeKeys = (table, row, bucket, second) => {
    table.stock_id[row] = stock;
    if (timed) table.timestamp[row] = START + 1000 * (600 * bucket + second);
    else {
      table.time_id[row] = bucket;
      table.seconds_in_bucket[row] = second;
    }
  };
  let price = 50 + 10 * (stock % 20);
  let quoteCount = 0;
  let tradeCount = 0;
  for (let bucket = 0; bucket < buckets; bucket++) {
    const step = (0.003 * approximateExp(market[bucket] + idiosyncratic[bucket])) / Math.sqrt(rows / 12);
    const unit = TICK / (timed ? 1 : price);
    for (let second = 0; second < 600; second += 1 + random.nextInteger(Math.round(1200 / rows) - 1)) {
      price *= 1 + step * (random.nextUniform() - 0.5);
      const bid = Math.floor(price / TICK);
      const ask = bid + 1 + random.nextInteger(2);
      writeKeys(book, quoteCount, bucket, second);
      book.bid_price1[quoteCount] = bid * unit;
      book.ask_price1[quoteCount] = ask * unit;
      book.bid_price2[quoteCount] = (bid - 1) * unit;
      book.ask_price2[quoteCount] = (ask + 1) * unit;
      for (let k = 4; k < BOOK.length; k++) book[BOOK[k]][quoteCount] = 1 + random.nextInteger(300);
      quoteCount++;
      if (random.nextInteger(4)) continue;
      writeKeys(trades, tradeCount, bucket, second);
      trades.price[tradeCount] = (random.nextInteger(2) ? bid : ask) * unit;
      trades.size[tradeCount] = 1 + random.nextInteger(500);
      trades.order_count[tradeCount++] = 1 + random.nextInteger(5);
    }
  }
  const truncateTable = (table, count) => mapColumns(table, (column) => column.subarray(0, count));
  return { book: truncateTable(book, quoteCount), trades: truncateTable(trades, tradeCount) };
}

export function mapColumns(table, transform) {
  return Object.fromEntries(Object.entries(table).map(([name, column]) => [name, transform(column, name)]));
}

const joinTables = (tables) => mapColumns(tables[0], (_, name) => concatenate(tables.map((table) => table[name])));

/** Several stocks, in one book and one table of trades. */
export function simulateStocks(stocks, options) {
  const parts = Array.from({ length: stocks }, (_, stock) => simulateStock(stock, options));
  return { book: joinTables(parts.map(({ book }) => book)), trades: joinTables(parts.map(({ trades }) => trades)) };
}
