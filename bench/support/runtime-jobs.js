// What bench/runtimes.js times, from inside each runtime.
import { Booster, ema, lstsq, Network, ReturnsModel, rollingStd, simulateMarket } from "quantwasm";

/** Browsers and workerd coarsen their clocks, to as much as a millisecond, so a sample lasts at least this long. */
const SAMPLE_MS = 100;

/** Uniform noise from exact arithmetic, so that every runtime gets the same. */
function createNoise(length) {
  let state = length;
  return new Float64Array(length).map(() => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647);
}

function createRegression(rows, cols) {
  const data = createNoise(rows * cols);
  const y = createNoise(rows).map((error, i) => data[i * cols] * data[i * cols + 1] + data[i * cols + 2] + error);
  return [{ data, rows, cols }, y];
}

function createColumnWorkload(statistic, options) {
  const x = createNoise(1_000_000);
  const out = new Float64Array(x.length);
  return () => statistic(x, { ...options, out }).at(-1);
}

/** Each creates its input, and returns a workload whose result must be equal in every runtime. */
const KERNELS = {
  "EMA of 1M values": () => createColumnWorkload(ema, { span: 21 }),
  "Rolling deviation of 1M values": () => createColumnWorkload(rollingStd, { window: 60 }),
  "Least squares, 100,000 × 20":
    (data = createRegression(100_000, 20)) =>
    () =>
      lstsq(...data).coefficients[0],
  "Boosting, 100,000 × 17, 20 trees":
    (data = createRegression(100_000, 17)) =>
    () =>
      Booster.train(...data, { trees: 20 }).toJSON().checksum,
  "Predicting 100,000 rows with 100 trees"() {
    const [X] = createRegression(100_000, 17);
    const booster = Booster.train(...createRegression(10_000, 17), { trees: 100 });
    return () => booster.predict(X).at(-1);
  },
  "Network epoch, 20,000 × 17, 128-64-32"() {
    const data = createRegression(20_000, 17);
    return () => Network.train(...data, { hidden: [128, 64, 32], epochs: 1 }).predictRow(createNoise(17));
  },
};
export const listKernels = () => Object.keys(KERNELS);

let workload;

export function prepareKernel(name) {
  workload = KERNELS[name]();
  return workload();
}

/** Returns the mean time of the prepared workload over one sample, in milliseconds. */
export function measureSample() {
  const start = performance.now();
  let calls = 0;
  do {
    for (const end = 2 * calls + 1; calls < end; calls++) workload();
  } while (performance.now() - start < SAMPLE_MS);
  return (performance.now() - start) / calls;
}

/** Loads a model and a stream's state, and pushes the first bar. Pushing further bars becomes the workload. */
export function restoreStream(saved, state, first) {
  const start = performance.now();
  const model = ReturnsModel.fromJSON(saved);
  const loaded = performance.now();
  const stream = model.stream(state);
  const restored = performance.now();
  const forecast = stream.push(first);
  const times = { model: loaded - start, state: restored - loaded, bar: performance.now() - restored };

  const { time, ...closes } = simulateMarket({ assets: model.assets.length, bars: 1000, gaps: false });
  const prices = Array.from(time, (_, step) =>
    Object.fromEntries(model.assets.map((name) => [name, closes[name][step]])),
  );
  let step = 0;
  workload = () => stream.push({ time: stream.time + model.settings.interval, close: prices[step++ % prices.length] });
  return { times, forecast };
}
