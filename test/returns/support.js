import { ReturnsModel, simulateMarket } from "quantwasm";
import { Random } from "../../dist/core/random.js";
import { parsePipelineOptions } from "../../dist/training/options.js";

/** Options that train each preset in a fraction of a second. */
export const QUICK_OPTIONS = {
  default: { window: 120, folds: 2 },
  published: { preset: "published", models: ["trees"], trees: 10, window: 200, betaWindow: 300, folds: 2 },
};

export const market = simulateMarket({ assets: 4, bars: 3000, seed: 5 });
// An outage, so that the published preset switches families in the scored half.
market.SIM4.fill(NaN, 2000, 2007);

/** Returns the features, labels and settings that training would use. */
export const buildDataset = (bars, options) =>
  ReturnsModel.pipeline.buildDataset(bars, parsePipelineOptions(ReturnsModel.pipeline, options));

/** Converts a wide table of closes to ccxt candles by symbol, with simulated ranges and volumes. */
export function toCandles({ time, ...closes }) {
  const random = new Random(1);
  return mapColumns(closes, (column) =>
    Array.from(time, (open, step) => {
      const close = column[step];
      const previous = column[step - 1] || close;
      const high = Math.max(previous, close) * (1 + random.nextUniform() / 2000);
      const low = Math.min(previous, close) * (1 - random.nextUniform() / 2000);
      return [open, previous, high, low, close, 1 + 100 * random.nextUniform()];
    }).filter((candle) => candle[4] > 0),
  );
}

const modelCache = {};
export const getTrainedModel = (preset) => (modelCache[preset] ??= ReturnsModel.train(market, QUICK_OPTIONS[preset]));

export const mapColumns = (table, transform) =>
  Object.fromEntries(Object.entries(table).map(([name, column]) => [name, transform(column, name)]));

export const sliceTable = (table, start, end) => mapColumns(table, (column) => column.slice(start, end));

/** Converts a wide table to stream bars, omitting NaN closes. */
export function toStreamBars({ time, ...closes }) {
  return Array.from(time, (open, step) => ({
    time: open,
    close: Object.fromEntries(
      Object.entries(closes)
        .map(([name, column]) => [name, column[step]])
        .filter(([, price]) => !Number.isNaN(price)),
    ),
  }));
}

/** Pushes `bars` to `stream` and returns all forecasts, in order. */
export const pushAll = (stream, bars) => bars.flatMap((bar) => Object.values(stream.push(bar)));
