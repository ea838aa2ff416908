// The examples that run in Node. The others are in browser.test.js and edge.test.js.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { computePositions, ReturnsModel, runBacktest } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { SimulatedExchange } from "../../examples/bot/exchange.js";
import { assertClose, assertSameBits } from "../support/assert.js";
import { getRepositoryPath } from "../support/project.js";
import { runPython } from "../support/python.js";

test("the bot's live positions are the backtest's, through two retrains and a new listing", async () => {
  const HOUR = 3_600_000;
  const output = execFileSync(process.execPath, [getRepositoryPath("examples/bot/bot.js")], {
    encoding: "utf8",
    stdio: "pipe",
  });
  const liveOrders = output
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))
    .flatMap(({ time, orders }) =>
      Object.entries(orders).map(([asset, weight]) => ({ time: Date.parse(time), asset, weight })),
    );

  const exchange = new SimulatedExchange({ historyBars: 2000, futureBars: 400 });
  const start = exchange.milliseconds() - 2000.5 * HOUR;
  await exchange.sleep(400 * HOUR);
  const candlesBySymbol = [];
  for (const symbol of Object.keys(await exchange.loadMarkets())) {
    const pages = await Promise.all(
      [0, 1000, 2000].map((step) => exchange.fetchOHLCV(symbol, "1h", start + step * HOUR)),
    );
    candlesBySymbol.push([symbol, [...new Map(pages.flat().map((candle) => [candle[0], candle])).values()]]);
  }
  const isInSteps = (time, startStep, endStep) => time >= start + startStep * HOUR && time < start + endStep * HOUR;
  const sliceCandles = (startStep, endStep) =>
    Object.fromEntries(
      candlesBySymbol
        .map(([symbol, candles]) => [symbol, candles.filter(([time]) => isInSteps(time, startStep, endStep))])
        .filter(([, candles]) => candles.length),
    );
  const bars = sliceCandles(0, 2400);
  const forecasts = { time: [], asset: [], prediction: [] };
  let stream;
  for (const endStep of [2000, 2168, 2336]) {
    const history = sliceCandles(endStep - 2000, endStep);
    const model = ReturnsModel.train(history, { horizon: 12, window: 120 });
    if (stream) stream.replaceModel(model);
    else (stream = model.stream()).pushAll(history);
    const table = stream.pushAll(sliceCandles(endStep, Math.min(2400, endStep + 168)));
    for (const name in forecasts) forecasts[name].push(...table[name]);
    // A model with another asset warms its features again. Their rounding can then tip a tree's threshold.
    const expected = model.predict(sliceCandles(0, Math.min(2400, endStep + 168))).prediction.slice(-table.time.length);
    const differentRows = expected.filter((value, row) => Math.abs(value - table.prediction[row]) > 1e-8);
    assert.ok(
      differentRows.length <= (endStep === 2000 ? 0 : 0.05 * expected.length),
      `${differentRows.length} rows differ`,
    );
  }
  const positions = computePositions(bars, forecasts, { horizon: 12, fee: 0.0002 });
  const getLiveColumn = (name) => liveOrders.map((order) => order[name]);
  assertSameBits(getLiveColumn("time"), positions.time);
  assert.equal(getLiveColumn("asset"), positions.asset);
  assertSameBits(getLiveColumn("weight"), positions.weight);
  assert.ok(positions.asset.includes("NEW/USDT") && runBacktest(bars, positions).turnover > 1);
});

test("the LightGBM server predicts as LightGBM does, and rejects invalid rows", async () => {
  const path = getRepositoryPath("examples/lightgbm/model.txt");
  const rows = [
    [0.4, null, 0.1],
    [-1.2, 0.3, -0.8],
    [2, 5, 0.9],
  ];
  const expected = runPython(getRepositoryPath("test/integration/oracles/example_model.py"), { path, rows });
  const server = spawn(process.execPath, [getRepositoryPath("examples/lightgbm/server.js"), path, "0"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    const url = String(await once(server.stdout, "data", { signal: AbortSignal.timeout(30_000) })).trim();
    const postBody = (body) => fetch(url, { method: "POST", body });
    for (const body of ["{", "null", '{"momentum": 1}', '{"momentum": "up", "spread": 1, "imbalance": 1}']) {
      assert.is((await postBody(body)).status, 400, body);
    }
    assert.is((await postBody(" ".repeat(100_001))).status, 413);
    for (const [k, [momentum, spread, imbalance]] of rows.entries()) {
      const response = await postBody(JSON.stringify({ imbalance, momentum, spread }));
      assertClose((await response.json()).prediction, expected[k]);
    }
  } finally {
    server.kill();
  }
});

test.run();
