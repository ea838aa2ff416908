import { bucketFeatures, simulateMarket, VolatilityData, VolatilityModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { sum } from "../../dist/core/math.js";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import { mapColumns, simulateStocks, START } from "../support/order-flow.js";
import { BAR_FAULTS, filterBarRows } from "./bar-faults.js";
import { computeNextTargets, SMALL_OPTIONS } from "./support.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const BUCKET = 30 * MINUTE;
const OPTIONS = { folds: 2, models: ["linear"] };
const STOCKS = ["SIM1", "SIM2", "SIM3", "SIM4"];
const bars = simulateMarket({ assets: 4, bars: 12_000, gaps: false, signal: 0 });
const model = VolatilityModel.train({ bars }, OPTIONS);

const sliceBars = (table, start, end) => mapColumns(table, (column) => column.slice(start, end));
const listForecasts = (finished) => finished.flatMap(({ forecasts }) => Object.values(forecasts));
const computeBias = ({ prediction, target }) => sum(prediction) / sum(target);

function getBar(table, row, time = table.time[row]) {
  const stocks = STOCKS.filter((stock) => table[stock][row] > 0);
  return { bars: { time, close: Object.fromEntries(stocks.map((stock) => [stock, table[stock][row]])) } };
}

function createWarmStream(rowCount) {
  const live = model.stream();
  live.add({ bars: sliceBars(bars, 0, rowCount) });
  return live;
}

for (const [name, injectFault] of Object.entries(BAR_FAULTS)) {
  test(`with ${name}, the RMSPE is within 0.01 of clean, and stream and batch agree`, () => {
    const random = new Random(1);
    // The first and last row of a bucket, and a random one.
    for (const offset of [0, 29, 1 + random.nextInteger(28)]) {
      const row = 30 * (20 + random.nextInteger(370)) + offset;
      const dirty = injectFault(bars, STOCKS[random.nextInteger(4)], row);
      const { rmspe } = VolatilityModel.train({ bars: dirty }, OPTIONS).evaluation;
      assertClose(rmspe, model.evaluation.rmspe, { absolute: 0.01, label: `RMSPE with a fault at row ${row}` });

      const recent = sliceBars(dirty, row - offset - 60, row - offset + 150);
      let live = model.stream();
      const finished = Array.from(recent.time).flatMap((_, i) => {
        if (i % 31 === 0) live = model.stream(JSON.stringify(live));
        return live.add(getBar(recent, i), { allowGap: true });
      });
      assertSameBits(listForecasts(finished), model.predict({ bars: recent }).prediction);
    }
  });
}

test("a bad tick or split is named, and barely changes any forecast", () => {
  const { prediction } = model.predict({ bars });
  for (const fault of ["a close × 1,000", "a 4 to 1 split"]) {
    const notes = [];
    const dirty = model.predict({ bars: BAR_FAULTS[fault](bars, "SIM2", 610) }, (note) => notes.push(note));
    assertClose(dirty.prediction, prediction, { tolerance: 0.05 });
    assert.match(notes.join(), /SIM2 at 2024-01-01T10:10:00Z/);
  }
});

test("a mostly empty bucket is no target, and the forecast from it is not low", () => {
  const dirty = BAR_FAULTS["a 58-minute outage"](bars, "", 9002);
  const { predictions, notes } = VolatilityModel.train({ bars: dirty }, OPTIONS).evaluation;
  assert.not.ok(predictions.timeId.includes(START + 299 * BUCKET));
  assert.match(
    notes.join(),
    /4 targets from mostly empty or stale buckets: SIM1 in the bucket at 2024-01-07T06:00:00Z/,
  );
  const [actual, expected] = [dirty, bars].map((table) =>
    model.predict({ bars: table }).prediction.subarray(1200, 1204),
  );
  assertClose(actual, expected, { tolerance: 0.3 });
});

test("a quiet bucket whose price moves in every bar stays in the score", () => {
  const quiet = bars.SIM1.map((close, row) =>
    Math.floor(row / 30) === 300 ? bars.SIM1[9000] * (close / bars.SIM1[9000]) ** 0.05 : close,
  );
  assert.is(VolatilityModel.train({ bars: { ...bars, SIM1: quiet } }, OPTIONS).evaluation.rows, model.evaluation.rows);
});

test("a crash over many bars, or shared by the market, stays in the score", () => {
  const scaleCloses = (stocks, getFactor) =>
    mapColumns(bars, (column, name) =>
      stocks.includes(name) ? column.map((close, row) => close * getFactor(row)) : column,
    );
  const crashes = [
    [scaleCloses(["SIM1"], (row) => 0.8 ** Math.min(10, Math.max(0, row - 9010))), -Math.sqrt(10) * Math.log(0.8)],
    [scaleCloses(STOCKS, (row) => (row > 9010 ? 0.5 : 1)), Math.LN2],
  ];
  for (const [crashed, expected] of crashes) {
    const { timeId, target } = VolatilityModel.train({ bars: crashed }, OPTIONS).evaluation.predictions;
    assertClose(target[timeId.indexOf(START + 299 * BUCKET)], expected, { tolerance: 0.02 });
  }
});

test("a stock whose bars are an hour late is named and excluded", () => {
  const late = { ...bars, SIM3: bars.SIM3.map((_, row) => bars.SIM3[row - 60]) };
  const trained = VolatilityModel.train({ bars: late }, OPTIONS);
  assert.equal(trained.stocks, ["SIM1", "SIM2", "SIM4"]);
  assert.match(trained.evaluation.notes.join(), /SIM3 \(60 bars late\)/);
});

test("bars that are split by time and by stock give the same forecasts", () => {
  const dirty = BAR_FAULTS["a close × 1,000"](sliceBars(bars, 0, 300), "SIM1", 100);
  const data = new VolatilityData({ bucket: "30m" });
  for (const stock of STOCKS) {
    for (const start of [200, 0, 100]) {
      const { time, [stock]: close } = sliceBars(dirty, start, start + 100);
      data.addBars({ [stock]: { time, close } });
    }
  }
  assertSameBits(model.predict(data).prediction, model.predict({ bars: dirty }).prediction);
  assertThrows(() => model.predict(data.addBars(sliceBars(dirty, 50, 70))), "DUPLICATE_BAR", /SIM1 has two bars/);
});

test("a bad tick or split in trades or quotes is repaired, in batch and stream alike", () => {
  const tables = simulateStocks(2, { buckets: 40, rows: 200, timed: true });
  const trained = VolatilityModel.train(tables, OPTIONS);
  const clean = bucketFeatures(tables).features;
  const random = new Random(1);
  for (const [source, column] of [
    ["trades", "price"],
    ["book", "ask_price1"],
  ]) {
    const row = 100 + random.nextInteger(1000);
    for (const getFactor of [(i) => (i === row ? 1000 : 1), (i) => (i < row && source === "trades" ? 4 : 1)].slice(
      0,
      source === "trades" ? 2 : 1,
    )) {
      const prices = tables[source][column].map((price, i) => price * getFactor(i));
      const dirty = { ...tables, [source]: { ...tables[source], [column]: prices } };
      const { features, notes } = bucketFeatures(dirty);
      assertClose(features[`${source}.return.rv.0`], clean[`${source}.return.rv.0`], { tolerance: 0.05 });
      assert.match(notes.join(), /repaired: 0 in the bucket at/);
      const live = trained.stream();
      assertSameBits(listForecasts([...live.add(dirty), ...live.flush()]), trained.predict(dirty).prediction);
    }
  }
});

test("forecasts are unbiased by default, and minimize RMSPE on request or with given targets", () => {
  const ticks = simulateStocks(4, { buckets: 1200, timed: true });
  for (const input of [{ bars }, { trades: ticks.trades }]) {
    const unbiased = VolatilityModel.train(input, OPTIONS);
    const minimizing = VolatilityModel.train(input, { ...OPTIONS, objective: "rmspe" });
    assertClose(computeBias(unbiased.evaluation.predictions), 1, { absolute: 0.05 });
    assert.ok(computeBias(minimizing.evaluation.predictions) < computeBias(unbiased.evaluation.predictions) - 0.02);
    assert.ok(minimizing.evaluation.rmspe < unbiased.evaluation.rmspe);
    assert.ok(minimizing.evaluation.baselines[1].rmspe < unbiased.evaluation.baselines[1].rmspe);
    const saved = VolatilityModel.fromJSON(JSON.stringify(unbiased));
    const { prediction } = minimizing.predict(input);
    assertClose(
      saved.predict(input).prediction,
      prediction.map((value) => value * unbiased.toJSON().calibration),
    );
  }
  const shuffled = simulateStocks(2, { buckets: 30 });
  const labelled = VolatilityModel.train(shuffled, { ...SMALL_OPTIONS, targets: computeNextTargets(shuffled) });
  assert.equal([labelled.settings.objective, labelled.toJSON().calibration], ["rmspe", 1]);
  assert.is(labelled.predict(shuffled).availableAt, undefined);
  assert.match(labelled.evaluation.verdict, /no test of a later one/);
});

test("an unfinished last bucket has no forecast, and `availableAt` is the end of the input bucket", () => {
  const whole = model.predict({ bars: sliceBars(bars, 0, 120) });
  assertSameBits(
    whole.availableAt,
    whole.timeId.map((start) => start + BUCKET),
  );
  assert.is(whole.availableAt.at(-1), bars.time[119] + MINUTE);
  for (let end = 91; end < 120; end++) {
    assertSameBits(model.predict({ bars: sliceBars(bars, 0, end) }).prediction, whole.prediction.subarray(0, 12));
  }
  assert.is(model.predict({ bars: sliceBars(bars, 0, 20) }).prediction.length, 0);
  const { timeId, availableAt } = model.evaluation.predictions;
  assertSameBits(
    availableAt,
    timeId.map((start) => start + BUCKET),
  );
  assert.is(model.stream().add({ bars: sliceBars(bars, 0, 30) })[0].availableAt, START + BUCKET);

  const { book } = simulateStocks(3, { buckets: 30, rows: 100, timed: true });
  const bookModel = VolatilityModel.train({ book }, OPTIONS);
  for (const [fraction, bucketCount] of [
    [0.1, 20],
    [0.5, 20],
    [0.9, 20],
    [1, 21],
  ]) {
    const truncated = filterBarRows(book, (row) => book.timestamp[row] < START + 10 * MINUTE * (20 + fraction));
    assert.is(bookModel.predict({ book: truncated }).prediction.length, 3 * bucketCount);
  }
});

test("`availableAt` follows a last bar that closes after its bucket", () => {
  const time = bars.time.map((_, row) => START + 30 * MINUTE + HOUR * row);
  assert.is(bucketFeatures({ bars: { ...bars, time } }).availableAt[0], START + DAY + 30 * MINUTE);
});

test("in a market that closes, a session's end finishes its bucket, and nights and weekends are no gaps", () => {
  // 13 bars of 30 minutes on each weekday. START is a Monday.
  const getTime = (day, bar) => START + DAY * (7 * Math.floor(day / 5) + (day % 5)) + 14.5 * HOUR + 30 * MINUTE * bar;
  const sessions = sliceBars(
    { ...bars, time: bars.time.map((_, row) => getTime(Math.floor(row / 13), row % 13)) },
    0,
    1300,
  );
  const trained = VolatilityModel.train({ bars: sessions }, { ...OPTIONS, bucket: "1d" });
  for (let end = 130; end <= 195; end++) {
    assert.is(trained.predict({ bars: sliceBars(sessions, 0, end) }).prediction.length, 4 * Math.floor(end / 13));
  }
  const live = VolatilityModel.fromJSON(JSON.stringify(trained)).stream();
  const finished = Array.from({ length: 130 }, (_, row) => live.add(getBar(sessions, row))).flat();
  assertSameBits(
    listForecasts([...finished, ...live.flush()]),
    trained.predict({ bars: sliceBars(sessions, 0, 130) }).prediction,
  );
  assertThrows(() => live.add(getBar(sessions, 195)), "BAR_GAP");
});

test("5-minute bars are rejected by a 1-minute stream, singly or as a table", () => {
  const coarse = filterBarRows(sliceBars(bars, 60, 180), (row) => row % 5 === 0);
  for (const live of [model.stream(), createWarmStream(60)]) {
    assertThrows(() => live.add({ bars: coarse }), "INTERVAL_MISMATCH", /bars of 1m, not 5m/);
    assertThrows(() => live.push({ bars: sliceBars(coarse, 0, 6) }), "INTERVAL_MISMATCH", /bars of 1m, not 5m/);
    assertThrows(() => live.add({ bars: sliceBars(coarse, 0, 2) }), "BAR_GAP");
    live.add(getBar(coarse, 0));
    assertThrows(() => live.add(getBar(coarse, 1)), "BAR_GAP");
  }
});

test("a gap, an off-grid time, a late bar and an invalid price are rejected, even if training had an outage", () => {
  const trained = VolatilityModel.train({ bars: filterBarRows(bars, (row) => row !== 500) }, OPTIONS);
  for (const rowCount of [45, 60]) {
    const live = trained.stream();
    live.add({ bars: sliceBars(bars, 0, rowCount) });
    const state = JSON.stringify(live);
    const addBarAfterGap = (gap, options) => live.add(getBar(bars, rowCount, bars.time[rowCount - 1] + gap), options);
    for (const gap of [2 * MINUTE, 7 * DAY, 365 * DAY])
      assertThrows(() => addBarAfterGap(gap, { allowGap: false }), "BAR_GAP");
    assertThrows(() => addBarAfterGap(MINUTE + 59_999, { allowGap: true }), "INTERVAL_MISMATCH");
    assertThrows(() => addBarAfterGap(59_999), rowCount === 60 ? "LATE_BAR" : "INTERVAL_MISMATCH");
    assertThrows(() => addBarAfterGap(-HOUR + 15 * MINUTE), "LATE_BAR");
    assertThrows(() => addBarAfterGap(MINUTE, { alowGap: true }), "UNKNOWN_OPTION");
    for (const close of [0, -1, Infinity]) {
      assertThrows(() => live.add({ bars: { time: bars.time[rowCount], close: { SIM1: close } } }), "INVALID_PRICE");
    }
    assert.is(JSON.stringify(live), state);
    addBarAfterGap(7 * DAY + MINUTE, { allowGap: true });
    assert.is(Object.keys(live.flush()[0].forecasts).length, 4);
  }
  const live = createWarmStream(60);
  assertThrows(() => live.push({ bars: sliceBars(bars, 90, 120) }), "BAR_GAP");
  assert.ok(live.push({ bars: sliceBars(bars, 90, 120) }, { allowGap: true }).SIM1 > 0);
});

test("a trade a year ahead is rejected", () => {
  const { trades } = simulateStocks(2, { buckets: 30, timed: true });
  const live = VolatilityModel.train({ trades }, OPTIONS).stream();
  live.add({ trades });
  const trade = { ...mapColumns(trades, (column) => column[0]), timestamp: START + 365 * DAY };
  assertThrows(() => live.add({ trades: trade }), "BAR_GAP");
  assert.is(live.add({ trades: trade }, { allowGap: true }).length, 1);
});

test("a delisted stock does not delay the others", () => {
  for (const delistedRow of [60, 61, 80]) {
    const delisted = sliceBars(
      { ...bars, SIM2: bars.SIM2.map((close, row) => (row < delistedRow ? close : NaN)) },
      0,
      600,
    );
    const live = model.stream();
    const finished = Array.from(delisted.time).flatMap((_, row) => {
      // Each stock's bar arrives separately.
      const { time, close } = getBar(delisted, row).bars;
      const results = Object.keys(close).flatMap((symbol) =>
        live.add({ bars: { time, symbol, close: close[symbol] } }),
      );
      assert.is(results.length, Number(row % 30 === 29), `row ${row}`);
      return results;
    });
    assertSameBits(listForecasts(finished), model.predict({ bars: delisted }).prediction);
  }
});

test("bars that open 14.5 s late are put on the grid by training and stream alike", () => {
  const late = { ...bars, time: bars.time.map((time, row) => (row >= 40 && row < 200 ? time + 14_500 : time)) };
  assert.is(JSON.stringify(VolatilityModel.train({ bars: late }, OPTIONS)), JSON.stringify(model));
  const { prediction } = model.predict({ bars: sliceBars(bars, 0, 240) });
  const live = model.stream();
  assertSameBits(
    listForecasts(Array.from({ length: 240 }, (_, row) => live.add(getBar(late, row))).flat()),
    prediction,
  );
  const byBucket = model.stream();
  const pushed = Array.from({ length: 8 }, (_, k) => byBucket.push({ bars: sliceBars(late, 30 * k, 30 * k + 30) }));
  assertSameBits(pushed.flatMap(Object.values), prediction);
});

test("a bucket in which every price is frozen has no forecast, in batch and stream alike", () => {
  const frozen = mapColumns(sliceBars(bars, 0, 240), (column, name) =>
    name === "time" ? column : column.map((close, row) => (row > 60 && row < 150 ? column[60] : close)),
  );
  const live = model.stream();
  const pushed = Array.from({ length: 8 }, (_, k) => live.push({ bars: sliceBars(frozen, 30 * k, 30 * k + 30) }));
  assert.equal(pushed[4], {});
  assertSameBits(pushed.flatMap(Object.values), model.predict({ bars: frozen }).prediction);
});

test.run();
