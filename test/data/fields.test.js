// Whole bars: the sparse panel, its fields, external series and resampling.
import * as fc from "fast-check";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { resampleBars } from "quantwasm";
import { readBars } from "quantwasm/io";
import { toPanel } from "../../dist/data/bars.js";
import { AsOfSeries, joinExternal } from "../../dist/data/external.js";
import { SlabAllocator } from "../../dist/io/slabs.js";
import { assertClose, assertSameBits, assertThrows } from "../support/assert.js";
import {
  assertFields,
  createCsvFile,
  DAY,
  HOUR,
  MINUTE,
  ROLES,
  selectColumn,
  simulateBars,
  START,
  toColumns,
  toRows,
} from "./support.js";

const KEYS = ["time", ...ROLES];
const bars = simulateBars(48, { interval: HOUR });

test("assets with separate spans cost one row per bar, and the panel survives structuredClone", async () => {
  const rows = Array.from({ length: 30_000 }, (_, row) => [START + row * MINUTE, `S${Math.floor(row / 10)}`, 1 + row]);
  const panel = structuredClone(await readBars(createCsvFile("all.csv", [["time", "symbol", "close"], ...rows])));
  assert.is(panel.assets.length, 3000);
  assert.not.ok("close" in panel);
  assertSameBits(toPanel(panel).fields.close, selectColumn(rows, 2));
  assert.equal(
    Array.from(panel.assetIndices, (asset) => panel.assets[asset]),
    selectColumn(rows, 1),
  );
});

test("chunks that are copied to slabs keep their values and precision, across slab boundaries", () => {
  const slabs = new SlabAllocator();
  const inputs = Array.from({ length: 24 }, (_, index) =>
    new (index === 4 ? Float64Array : Float32Array)(700_000).fill(index / 7),
  );
  const outputs = inputs.map((values) => slabs.copyChunk({ columns: new Map([["x", values]]) }).columns.get("x"));
  assert.is(outputs[1].buffer, outputs[2].buffer);
  assert.is.not(outputs[5].buffer, outputs[23].buffer);
  for (const [index, values] of outputs.entries()) {
    assert.equal([values.length, values[0], values.at(-1)], [700_000, inputs[index][0], inputs[index][0]]);
  }
});

test("an edit of the dense close takes effect, and reading it keeps the other fields", async () => {
  const panel = await readBars(createCsvFile("AAA.csv", toRows(bars, KEYS)));
  assertSameBits(panel.close, selectColumn(bars, "close"));
  assertFields(toPanel(panel), bars);
  panel.close[3] = NaN;
  assertSameBits(toPanel(panel).fields.close, selectColumn(bars.toSpliced(3, 1), "close"));
  assertThrows(
    () => toPanel({ ...panel, assetIndices: panel.assetIndices.with(2, 1) }),
    "INVALID_ARGUMENT",
    /assetIndices/,
  );
});

test("Binance's kline columns have the same names with any header or none", async () => {
  const klines = bars.map((bar, index) => ({
    ...bar,
    end: bar.time + HOUR - 1,
    quote_volume: bar.quote,
    trades: 5 + index,
    taker_buy_volume: bar.volume / 2,
    taker_buy_quote_volume: bar.quote / 2,
    ignore: 0,
  }));
  const extras = ["quote_volume", "trades", "taker_buy_volume", "taker_buy_quote_volume"];
  for (const header of [
    [],
    [
      [
        "open_time,open,high,low,close,volume,close_time,quote_volume,count,taker_buy_volume,taker_buy_quote_volume,ignore",
      ],
    ],
    [
      [
        "Open time,Open,High,Low,Close,Volume,Close time,Quote asset volume,Number of trades,Taker buy base asset volume,Taker buy quote asset volume,Ignore",
      ],
    ],
  ]) {
    const file = createCsvFile("AAA.csv", [...header, ...toRows(klines, [...KEYS, "end", ...extras, "ignore"])]);
    const panel = await readBars(file);
    assertFields(panel, klines, [...ROLES, ...extras]);
    assert.equal(Object.keys(panel.fields).sort(), [...ROLES, ...extras].sort());
    const narrow = await readBars(file, { fields: ["trades", "unknown"] });
    assert.equal(Object.keys(narrow.fields), ["close", "trades"]);
    assert.equal(narrow.availableFields.toSorted(), panel.availableFields.toSorted());
  }
});

test("other numeric columns keep their names and precision, and are NaN for assets that lack them", () => {
  const score = Float32Array.from(bars, (_, index) => index / 3);
  const { fields } = toPanel({
    A: { ...toColumns(bars), "My score": score, note: bars.map(() => "text") },
    B: toRows(bars, KEYS),
  });
  assert.equal(Object.keys(fields).sort(), ["My score", ...ROLES].sort());
  assert.instance(fields["My score"], Float32Array);
  assertSameBits(
    fields["My score"],
    [...score].flatMap((value) => [value, NaN]),
  );
});

test("two snapshots of a bar with one close merge to the later, in either order", () => {
  const early = { ...bars[5], high: bars[5].close, low: bars[5].close, volume: 1 };
  for (const rows of [
    [early, ...bars],
    [...bars, early],
  ])
    assertFields(toPanel(toRows(rows, KEYS)), bars);
});

test("freqtrade's funding rates become a field, visible from the bar that closes when they settle", async () => {
  const rates = [8, 16].map((hour) => [START + hour * HOUR, hour / -1e5, 0, 0, 0, 0]);
  const files = [
    ["A_USDT_USDT-1h-futures.json", toRows(bars, KEYS)],
    ["A_USDT_USDT-8h-funding_rate.json", rates],
  ];
  const panel = await readBars(files.map(([name, rows]) => new File([JSON.stringify(rows)], name)));
  assertFields(panel, bars);
  assertSameBits(
    panel.fields.funding,
    bars.map((_, hour) => (hour < 7 || hour > 39 ? NaN : hour < 15 ? -8e-5 : -16e-5)),
  );
});

test("a bar sees the last external value known by its close, in batch and in a restored stream", async () => {
  const panel = toPanel({ "A/USD": toRows(bars, KEYS), B: toRows(bars.slice(9), KEYS) });
  const observationsArbitrary = fc.uniqueArray(
    fc.tuple(fc.integer({ min: -9, max: 200 }), fc.constantFrom("a_usd", "B")),
    { selector: String },
  );
  const property = fc.property(observationsArbitrary, fc.constantFrom(undefined, 3 * HOUR), (pairs, maxAge) => {
    const observations = pairs.map(([quarter, asset], value) => ({
      time: START + quarter * 15 * MINUTE,
      asset,
      value,
    }));
    const toSeries = (list) => ({ ...toColumns(list, ["time", "asset", "value"]), maxAge });
    const { x } = joinExternal(panel, { x: toSeries(observations) }).fields;
    let stream = new AsOfSeries("x");
    for (const [step, time] of panel.times.entries()) {
      const closeTime = time + HOUR;
      stream.add(toSeries(observations.filter((item) => item.time <= closeTime && (!step || item.time > time))));
      for (let row = panel.rowOffsets[step]; row < panel.rowOffsets[step + 1]; row++) {
        const asset = panel.assetIndices[row];
        const known = observations.filter(
          (item) =>
            item.asset === ["a_usd", "B"][asset] &&
            item.time <= closeTime &&
            closeTime - item.time <= (maxAge ?? Infinity),
        );
        const expected = known.sort((a, b) => a.time - b.time).at(-1)?.value ?? NaN;
        assertSameBits([x[row], stream.getValue(panel.assets[asset], closeTime)], [expected, expected]);
      }
      stream.discardBefore(closeTime);
      stream = new AsOfSeries("x", JSON.parse(JSON.stringify(stream)));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
  assertThrows(
    () => joinExternal(panel, { x: { time: [START, START], value: [1, 2] } }),
    "AMBIGUOUS_VALUE",
    /external\.x has two different values/,
  );
  assertThrows(() => joinExternal(panel, { x: { time: [null], value: [1] } }), "INVALID_VALUE", /row 0/);
});

test("resampling agrees with a plain loop on bars with gaps, and omits an incomplete last bar", async () => {
  const property = fc.property(fc.subarray(bars, { minLength: 40 }), fc.constantFrom(2, 4, 24), (source, hours) => {
    const groups = Map.groupBy(source, ({ time }) => time - (time % (hours * HOUR)));
    const expected = [...groups]
      .filter(([time]) => time + hours * HOUR <= source.at(-1).time + HOUR)
      .map(([time, group]) => ({
        time,
        open: group[0].open,
        high: Math.max(...selectColumn(group, "high")),
        low: Math.min(...selectColumn(group, "low")),
        close: group.at(-1).close,
        volume: selectColumn(group, "volume").reduce((a, b) => a + b),
      }));
    const panel = resampleBars(toRows(source, KEYS), `${hours}h`);
    assertFields(panel, expected);
    assertClose(toPanel(panel).interval, hours * HOUR);
  });
  await fc.assert(property, { seed: 2, numRuns: 40 });
});

test("weeks start on Monday, months follow the calendar, and no bucket holds a later price", () => {
  const daily = simulateBars(70, { interval: DAY });
  assert.equal([...resampleBars(toColumns(daily), "1w").times].slice(0, 2), [START, START + 7 * DAY]);
  const monthly = resampleBars(toColumns(daily), "1mo");
  assert.equal([...monthly.times], [Date.UTC(2025, 2), Date.UTC(2025, 3)]);
  assert.equal([...monthly.close], [daily[28].close, daily[58].close]);
  const halfPast = bars.map((bar) => ({ ...bar, time: bar.time + 30 * MINUTE }));
  assert.is(resampleBars(toColumns(halfPast), "4h").close[0], bars[2].close);
  assertThrows(() => resampleBars(toColumns(bars), "90m"), "INTERVAL_MISMATCH", /not a multiple/);
  assertThrows(() => resampleBars(toColumns(bars), "1w"), "INSUFFICIENT_DATA", /one 1w bar/);
});

test.run();
