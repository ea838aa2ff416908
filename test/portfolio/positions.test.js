import { computePositions, PositionStream, runBacktest } from "quantwasm";
import * as assert from "uvu/assert";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { fuzz, mutateSavedData } from "../support/fuzz.js";
import { test } from "../support/uvu.js";
import { DAY, iterateBooks, iterateSteps, simulateBars, START } from "./support.js";

const HORIZON = { horizon: 5 };
const market = simulateBars({ stepCount: 1500 });
const sumValues = (values) => values.reduce((total, value) => total + value, 0);
const listOrders = ({ time, asset, weight }) => asset.map((name, row) => [time[row], name, weight[row]]);
const mapForecasts = ({ forecasts }, convert) => ({ ...forecasts, prediction: forecasts.prediction.map(convert) });

function createWarmStream(options) {
  const stream = new PositionStream({ ...HORIZON, ...options });
  const steps = [...iterateSteps(market).take(101)];
  for (const step of steps.slice(0, -1)) stream.push(step);
  return { stream, bar: steps.at(-1) };
}

test("a forecast that is smaller than its cost is not traded", () => {
  const forecasts = mapForecasts(market, (value) => 0.00099 * Math.sign(value));
  assert.is(computePositions(market.bars, forecasts, { ...HORIZON, fee: 0.0005, slippage: 0.0005 }).time.length, 0);
  assert.ok(computePositions(market.bars, forecasts, { ...HORIZON, fee: 0.0005 }).time.length > 0);
});

test("the band earns more after a large fee than trading every forecast does", () => {
  const [banded, unbanded] = [0.004, 0].map((fee) =>
    runBacktest(market.bars, computePositions(market.bars, market.forecasts, { ...HORIZON, fee }), { fee: 0.004 }),
  );
  assert.ok(banded.turnover < unbanded.turnover / 2 && banded.sharpe > Math.max(0, unbanded.sharpe));
});

test("without costs or limits the portfolio has the target volatility", () => {
  for (const mode of ["neutral", "longOnly", "directional"]) {
    const options = { ...HORIZON, mode, fee: 0, volatilityTarget: 0.2, maxLeverage: 100, maxWeight: 100 };
    assertClose(runBacktest(market.bars, computePositions(market.bars, market.forecasts, options)).volatility, 0.2, {
      tolerance: 0.15,
      label: mode,
    });
  }
});

test("every book keeps its limits, and is neutral or long only, on ragged bars", () => {
  for (let seed = 1; seed <= 6; seed++) {
    const { bars, forecasts } = simulateBars({ seed, isRagged: true, assetCount: 2 + 2 * seed });
    const options = { ...HORIZON, volatilityTarget: 0.1 * seed, maxLeverage: 0.8, maxWeight: 0.2 };
    for (const mode of ["neutral", "longOnly"]) {
      const books = [...iterateBooks(computePositions(bars, forecasts, { ...options, mode }))];
      assert.ok(books.length > 100);
      for (const book of books) {
        assert.ok(book.every((weight) => Math.abs(weight) <= 0.2) && sumValues(book.map(Math.abs)) <= 0.8 + 1e-12);
        assert.ok(mode === "neutral" ? Math.abs(sumValues(book)) < 1e-12 : book.every((weight) => weight >= 0));
      }
    }
  }
});

test("a lone asset is traded by its own forecast", () => {
  const { bars, forecasts } = simulateBars({ assetCount: 1, signal: 0.005, stepCount: 1000 });
  assert.ok(runBacktest(bars, computePositions(bars, forecasts, HORIZON)).sharpeInterval[0] > 0);
});

test("the only asset with forecasts is traded by them, whatever other assets have bars", () => {
  const { bars, forecasts } = simulateBars();
  const prediction = forecasts.prediction.map((value, row) => (forecasts.asset[row] === "A01" ? value : NaN));
  const { asset, weight } = computePositions(bars, { ...forecasts, prediction }, { horizon: 5 });
  assert.equal([...new Set(asset)], ["A01"]);
  assert.ok(Math.min(...weight) < -0.01 && Math.max(...weight) > 0.01);
});

test("a position is closed when its forecast expires", () => {
  const forecasts = mapForecasts(market, (value, row) => (row < 8 * 100 ? value : NaN));
  const positions = computePositions(market.bars, forecasts, HORIZON);
  assert.is(positions.time.at(-1), START + 104 * DAY);
  assert.ok([...iterateBooks(positions)].at(-1).every((weight) => weight === 0));
});

test("changing later bars and forecasts changes no earlier order", () => {
  const input = simulateBars({ isRagged: true });
  const cutTime = START + 120 * DAY;
  const perturbLaterValues = (column) =>
    column.map((value, row) => (input.bars.time[row] > cutTime ? value * (1 + (row % 7) / 10) : value));
  const changed = computePositions(
    { ...input.bars, close: perturbLaterValues(input.bars.close) },
    { ...input.forecasts, prediction: perturbLaterValues(input.forecasts.prediction) },
    HORIZON,
  );
  const [actual, expected] = [changed, computePositions(input.bars, input.forecasts, HORIZON)].map((positions) =>
    listOrders(positions).filter(([time]) => time <= cutTime),
  );
  assert.ok(expected.length > 100);
  assert.equal(actual, expected);
});

test("a stream gives the batch's bits, through previews, revisions and restores", () => {
  for (const mode of [undefined, "longOnly"]) {
    const input = simulateBars({ isRagged: true, assetCount: 15, stepCount: 150 });
    let stream = new PositionStream({ ...HORIZON, mode });
    const orders = [];
    for (const bar of iterateSteps(input)) {
      const preview = stream.preview(bar);
      stream.push({ time: bar.time, close: { NEW: 1 } });
      stream = PositionStream.fromJSON(JSON.stringify(stream));
      assert.equal(stream.revise(bar), preview);
      orders.push(...Object.entries(preview).map((order) => [bar.time, ...order]));
    }
    assert.equal(orders, listOrders(computePositions(input.bars, input.forecasts, { ...HORIZON, mode })));
  }
});

test("a stream trades from the positions that are really held, by 2 / (horizon + 1) of the distance to the band", () => {
  const { stream, bar } = createWarmStream({ mode: "directional", maxWeight: 10, maxLeverage: 100 });
  const forecastBar = { ...bar, forecasts: { ...bar.forecasts, A01: 0.01 } };
  const [fromFlat, fromShort] = [{}, { A01: -0.03 }].map(
    (positions) => stream.preview({ ...forecastBar, positions }).A01,
  );
  assertClose(fromFlat - fromShort, 0.02);
  assert.equal(stream.preview({ ...bar, positions: stream.weights }), stream.preview(bar));
});

test("a volatility forecast changes the risk from the time when it is available", () => {
  const { bars, forecasts } = market;
  const availableAt = START + 201 * DAY;
  const volatility = {
    stock: ["A01"],
    timeId: Float64Array.of(availableAt - 4 * DAY),
    availableAt: Float64Array.of(availableAt),
    prediction: Float64Array.of(0.2),
  };
  const [actual, plain] = [{ volatility }, {}].map((options) =>
    listOrders(computePositions(bars, forecasts, { ...HORIZON, ...options })),
  );
  assert.is(actual.find((order, row) => order[2] !== plain[row][2])[0], availableAt - DAY);
  const stream = new PositionStream(HORIZON);
  const streamed = [...iterateSteps(market).take(205)].flatMap((bar) =>
    Object.values(stream.push({ ...bar, volatility: bar.time + DAY >= availableAt ? { A01: 0.1 } : {} })),
  );
  assertSameBits(
    streamed,
    actual.slice(0, streamed.length).map(([, , weight]) => weight),
  );
});

test("invalid input is an error, and leaves a stream unchanged", () => {
  const { stream, bar } = createWarmStream();
  const saved = stream.toJSON();
  assertThrows(() => stream.push({ ...bar, time: bar.time - DAY }), "DUPLICATE_BAR");
  assertThrows(() => stream.push({ ...bar, time: START }), "LATE_BAR");
  assertThrows(() => stream.revise(bar), "INVALID_STATE", /Only the last bar/);
  assertThrows(() => stream.push({ ...bar, close: { A01: -1 } }), "INVALID_PRICE", /"A01"/);
  assertThrows(() => stream.push({ ...bar, forecasts: { A01: Infinity } }), "INVALID_VALUE");
  assertThrows(() => stream.push({ ...bar, positions: { A01: NaN } }), "INVALID_VALUE");
  assertThrows(() => stream.push({ ...bar, positions: { B: 0.1 } }), "UNKNOWN_ASSET");
  assert.equal(stream.toJSON(), saved);
  assertThrows(() => computePositions(market.bars, market.forecasts, {}), "MISSING_OPTION", /horizon/);
  fuzz(
    [saved],
    mutateSavedData,
    (state) => assert.ok(Object.values(PositionStream.fromJSON(state).push(bar)).every(Number.isFinite)),
    300,
  );
});

test.run();
