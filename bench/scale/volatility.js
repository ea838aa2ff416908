import { formatCount } from "../../dist/core/format.js";
import { simulateMarket, VolatilityData, VolatilityModel } from "../../dist/index.js";
import { mapColumns, simulateStock, START } from "../../test/support/order-flow.js";
import { computeNextTargets } from "../../test/volatility/support.js";
import { measureOnce } from "../support/measure.js";

export const title = "Realized volatility at the original's size";
export const method =
  "A simulated book and its trades, made and added a stock at a time, on one thread. Simulating is not timed. " +
  "Memory is the process's peak so far.";

const SHAPE = { stocks: 112, buckets: 3830, rows: 400 };
const LIVE = { assets: 10, bars: 240, buckets: 4200 };

const formatPeakMemory = () => `peak ${formatCount(Math.round(process.resourceUsage().maxRSS / 1024))} MiB`;

export default async function* () {
  yield measureLongStream();
  const data = new VolatilityData();
  let ms = 0;
  let quotes = 0;
  for (let stock = 0; stock < SHAPE.stocks; stock++) {
    const { book, trades } = simulateStock(stock, SHAPE);
    quotes += book.stock_id.length;
    ms += measureOnce(() => data.addBook(book).addTrades(trades)).ms;
  }
  yield { work: `Measure ${formatCount(quotes)} quotes and their trades`, ours: ms, note: formatPeakMemory() };

  const targets = computeNextTargets(data);
  const trained = measureOnce(() => VolatilityModel.train(data, { targets }));
  const { rows, rmspe } = trained.result.evaluation;
  yield {
    work: `Train on ${formatCount(rows)} rows: four folds and the final model`,
    ours: trained.ms,
    note: `RMSPE ${rmspe.toFixed(4)}; ${formatPeakMemory()}`,
  };
  yield {
    work: "Predict them all",
    ours: measureOnce(() => trained.result.predict(data)).ms,
    note: formatPeakMemory(),
  };
}

/** Ten million bars through one stream, a bucket at a time. */
function measureLongStream() {
  const { time: times, ...closes } = simulateMarket({ assets: LIVE.assets, bars: 200 * LIVE.bars, gaps: false });
  const sliceBars = (start, end) => ({
    time: Float64Array.from({ length: end - start }, (_, k) => START + 60_000 * (start + k)),
    ...mapColumns(closes, (close) => close.subarray(start % times.length, (start % times.length) + end - start)),
  });
  const live = VolatilityModel.train({ bars: sliceBars(0, times.length) }, { bucket: 60 * LIVE.bars }).stream();
  const residentMiB = [];
  const { ms } = measureOnce(() => {
    for (let k = 0; k < LIVE.buckets; k++) {
      live.push({ bars: sliceBars(k * LIVE.bars, (k + 1) * LIVE.bars) });
      if ((k + 1) % (LIVE.buckets / 5) === 0) residentMiB.push(Math.round(process.memoryUsage.rss() / 2 ** 20));
    }
  });
  return {
    work: `A live bucket of ${LIVE.bars} bars of ${LIVE.assets} assets`,
    ours: ms / LIVE.buckets,
    note: `resident MiB after each fifth of ${formatCount(LIVE.assets * LIVE.bars * LIVE.buckets)} bars: ${residentMiB.join(", ")}`,
  };
}
