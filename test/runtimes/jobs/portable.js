// Calls whose results must be bit-identical in every runtime. Numbers are returned as text, which keeps NaN and -0.
import * as q from "quantwasm";

const formatExactValues = (values) => Array.from(values, (value) => (Object.is(value, -0) ? "-0" : String(value)));

const createMarket = () => q.simulateMarket({ assets: 4, bars: 3000, seed: 7 });

function createTable() {
  const { SIM1: a, SIM2: b, SIM3: c } = q.simulateMarket({ assets: 3, bars: 20_000, gaps: false });
  return { X: { a, b }, y: c, direction: c.map((price, i) => Number(price > c[i - 50])) };
}

function createTrades() {
  const { SIM1, SIM2 } = q.simulateMarket({ assets: 2, bars: 1501, gaps: false });
  const [flow, skew] = [SIM1, SIM2].map((prices) => prices.subarray(1).map((price, i) => price / prices[i] - 1));
  return { date: flow.map((_, i) => Math.floor(i / 50)), flow, skew, resp: flow.map((move, i) => move - skew[i] / 2) };
}

/** The arguments of a `train` call for each kind of model. */
const TRAINING = {
  returns: () => [q.ReturnsModel, [createMarket()], { window: 120, folds: 2 }],
  published: () => [
    q.ReturnsModel,
    [createMarket()],
    {
      preset: "published",
      trees: 10,
      window: 200,
      betaWindow: 300,
      folds: 1,
      modelsPerKind: 1,
      members: { network: { epochs: 1 } },
    },
  ],
  booster: ({ X, direction } = createTable()) => [q.Booster, [X, direction], { objective: "logistic", trees: 20 }],
  network: ({ X, y } = createTable()) => [
    q.Network,
    [X, y],
    { hidden: [16], activation: "swish", dropout: 0.1, epochs: 2 },
  ],
  actions: () => [q.ActionsModel, [createTrades()], { folds: 2, featureColumns: ["flow", "skew"] }],
  volatility: () => [q.VolatilityModel, [{ bars: createMarket() }], { folds: 2 }],
};
export const KINDS = Object.keys(TRAINING);

export function train(kind, options) {
  const [Model, data, settings] = TRAINING[kind]();
  return JSON.stringify(Model.train(...data, { ...settings, ...options }));
}

export async function trainAsync(kind, options) {
  const [Model, data, settings] = TRAINING[kind]();
  return JSON.stringify(await Model.trainAsync(...data, { ...settings, ...options }));
}

/** Returns a saved model's forecasts. A returns model's are computed in a batch, and again by a stream that is saved half-way. */
export function computeForecasts(kind, saved) {
  const [Model, [data]] = TRAINING[kind]();
  const model = Model.fromJSON(saved);
  const batch = model.predict(data);
  if (Model !== q.ReturnsModel) return formatExactValues(batch.prediction ?? batch.probability ?? batch);
  const { time, ...closes } = data;
  let stream = model.stream();
  const live = Array.from(time).flatMap((open, step) => {
    if (step === time.length / 2) stream = model.stream(JSON.stringify(stream));
    const close = Object.fromEntries(Object.entries(closes).map(([name, column]) => [name, column[step]]));
    return Object.values(stream.push({ time: open, close }));
  });
  return formatExactValues([...batch.prediction, ...live]);
}

export function computeStatistics() {
  const { X, y } = createTable();
  const columns = [
    q.ema(y, { halflife: 7.3 }),
    q.rollingStd(y, { window: 60 }),
    q.rollingBeta(y, X.a, { window: 100 }),
    q.rollingQuantile(y, { window: 50, quantile: 0.3 }),
    q.lstsq(X, y, { intercept: true }).coefficients,
  ];
  return [...columns, ...computeFeatureColumns()].flatMap((column) => formatExactValues(column.slice(-2000)));
}

/** Returns features of a batch call, and those of a restored stream's last bar. */
function computeFeatureColumns() {
  const { time, ...closes } = createMarket();
  const features = {
    rsi: "rsi(close, 14)",
    shape: "tanh(skew(log(close), 30)) * exp(returns(close)) ** 1.5",
    relative: "crossZscore(quantile(close, 20, 0.8) / close) + crossRank(timeframe('15m', slope(close, 5)))",
  };
  const stream = new q.FeatureStream(features);
  stream.pushAll({ time, ...closes });
  const bar = { time: time.at(-1) + 60_000, close: Object.fromEntries(Object.keys(closes).map((name) => [name, 100])) };
  const rows = Object.values(q.FeatureStream.fromJSON(JSON.stringify(stream)).push(bar));
  return [...Object.values(q.computeFeatures({ time, ...closes }, features).features), rows.flatMap(Object.values)];
}
