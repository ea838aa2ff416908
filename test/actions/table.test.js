import { tableFromArrays, TimestampMillisecond, Table, vectorFromArray } from "apache-arrow";
import { ActionsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { parsePipelineOptions } from "../../dist/training/options.js";
import { readTrades } from "../../dist/pipelines/actions/dataset.js";
import { DEFAULT_PRESET } from "../../dist/pipelines/actions/presets/default.js";
import { assertThrows, assertSameBits } from "../support/assert.js";
import { pickRows, QUICK, getRowIndices, simulateTrades } from "./support.js";

const DAY = 86_400_000;
const { table } = simulateTrades({ horizons: 1, missing: 0.3 });
const readRows = (input, options) =>
  readTrades(input, parsePipelineOptions(ActionsModel.pipeline, options), DEFAULT_PRESET);
const createTable = (names) => Object.fromEntries(names.split(",").map((name) => [name, [1, 2]]));
const getColumns = (names, options) => readRows(createTable(names), options).settings.columns;

test("with feature_ columns, nothing else is a feature", () => {
  assert.equal(getColumns("date,weight,resp_1,resp_2,resp,feature_0,feature_1,other,ts_id"), {
    date: "date",
    weight: "weight",
    sequence: "ts_id",
    returns: ["resp", "resp_1", "resp_2"],
    features: ["feature_0", "feature_1"],
  });
});

test("without them, the error lists the candidates: no outcome, id, time or text", () => {
  const getCandidates = (input, options) => {
    const error = assertThrows(() => readRows(input, options), "MISSING_OPTION", /featureColumns/);
    assert.ok(error.message.endsWith(JSON.stringify(error.details.expected)));
    return error.details.expected;
  };
  const names = "Unnamed: 0,Date,timestamp,tradeId,rsi,return,return_5,ret10m,fwd_move,PnL,trade_duration,label,spread";
  const input = { ...createTable(names), symbol: ["A", "B"] };
  const featureColumns = getCandidates(input);
  assert.equal(featureColumns, ["rsi", "spread"]);
  const {
    settings: { columns },
    summary: { notes },
  } = readRows(input, { featureColumns });
  assert.equal([columns.date, columns.returns, columns.features], ["Date", ["return"], featureColumns]);
  assert.match(notes.join(), /Not used: .*return_5.*symbol.*featureColumns/);
  assert.equal(getCandidates(createTable("date,edge_5m,edge_1h,edge,x1"), { returnColumns: ["edge_5m"] }), ["x1"]);
  assert.equal(getColumns("date,return,return_5", { featureColumns: ["return_5"] }).features, ["return_5"]);
});

test("missing columns and columns with two roles are rejected", () => {
  assertThrows(() => getColumns("when,resp,x"), "MISSING_COLUMN", /no single date column.*dateColumn/);
  assertThrows(() => getColumns("date,ret_1,ret_5,x"), "MISSING_COLUMN", /no single return column.*returnColumns/);
  assertThrows(() => getColumns("date,resp,id"), "MISSING_COLUMN", /no features.*featureColumns/);
  assertThrows(
    () => getColumns("date,resp,resp_1,x", { featureColumns: ["x", "resp_1"] }),
    "AMBIGUOUS_COLUMN",
    /"resp_1" is given twice/,
  );
  assertThrows(() => getColumns("date,resp,x", { weightColumn: "size" }), "MISSING_COLUMN", /no column "size"/);
});

test("an invalid cell is reported with its column and row", () => {
  const readWithCell = (name, cell) => readRows({ ...createTable("date,weight,resp,feature_0"), [name]: [1, cell] });
  assertThrows(() => readWithCell("weight", -1), "INVALID_VALUE", /weight\[1\] is -1/);
  assertThrows(() => readWithCell("weight", null), "INVALID_VALUE", /weight\[1\] is NaN/);
  assertThrows(() => readWithCell("date", null), "INVALID_VALUE", /date\[1\] is NaN/);
  assertThrows(() => readWithCell("date", "soon"), "INVALID_TIME", /"soon" is not a time/);
  assertThrows(() => readWithCell("resp", Infinity), "INVALID_VALUE", /resp\[1\] is Infinity/);
  assertThrows(() => readWithCell("feature_0", "high"), "INVALID_VALUE", /feature_0\[1\] must be a number/);
  assertThrows(
    () => readRows({ date: [], resp: [], feature_0: [] }),
    "INSUFFICIENT_DATA",
    /no row with a weight above 0 and a known return/,
  );
});

test("day numbers, calendar dates and timestamps group the rows alike", () => {
  const times = Array.from(table.date, (day, row) => Date.UTC(2024, 1, 1 + day) + (row % 30) * 2_700_000);
  const iso = times.map((time) => new Date(time).toISOString());
  const representations = [
    times,
    times.map((time) => time / 1000),
    times.map((time) => BigInt(time) * 1_000_000n),
    times.map((time) => new Date(time)),
    times.map((time) => time / DAY + 25_569),
    iso,
    iso.map((text) => text.slice(0, 10)),
    iso.map((text) => Number(text.slice(0, 10).replaceAll("-", ""))),
  ];
  const { groupOffsets } = readRows(table);
  for (const date of representations)
    assert.equal(readRows({ ...table, date }).groupOffsets, groupOffsets, String(date[0]));
  const { date: _days, ...rest } = table;
  const arrow = tableFromArrays(rest).assign(new Table({ date: vectorFromArray(times, new TimestampMillisecond()) }));
  const { summary, dates, history } = readRows(arrow, { after: "2024-02-03" });
  assert.equal([summary.calendar, dates[1], dates.length, history.start], [true, Date.UTC(2024, 1, 2), 40, 3]);
  assertThrows(() => readRows(arrow, { after: 85 }), "INVALID_OPTION", /after.*needs a calendar date/);
});

test("rows out of date order give the same model, and keep their indices in the results", () => {
  const options = { ...QUICK, fill: "forward" };
  const { ts_id: _ids, ...anonymous } = table;
  for (const [input, order] of [
    [table, new Random(1).shuffle(getRowIndices(table))],
    [anonymous, getRowIndices(table).reverse()],
  ]) {
    const [sorted, mixed] = [input, pickRows(input, order)].map((rows) => ActionsModel.train(rows, options));
    assert.is(JSON.stringify(mixed), JSON.stringify(sorted));
    assert.match(mixed.evaluation.notes.join(), /were sorted/);
    assertSameBits(
      mixed.evaluation.predictions.row.map((row) => order[row]),
      sorted.evaluation.predictions.row,
    );
    const { probability } = sorted.predict(input);
    assertSameBits(
      sorted.predict(pickRows(input, order)).probability,
      order.map((row) => probability[row]),
    );
  }
});

test("a missing value is never filled from a later row, even where rows share a time", () => {
  const { ts_id, ...rest } = table;
  const paired = { ...rest, time_id: ts_id.map((id) => Math.floor(id / 2)) };
  const model = ActionsModel.train(paired, { ...QUICK, fill: "forward" });
  const byAsset = getRowIndices(paired).sort((a, b) => (a % 2) - (b % 2));
  const { probability } = model.predict(paired);
  assertSameBits(
    model.predict(pickRows(paired, byAsset)).probability,
    byAsset.map((row) => probability[row]),
  );
});

test("a row without a return fills later missing values but is not trained on, and the table is not changed", () => {
  const x = Float64Array.of(NaN, 1, 2, 3, Infinity);
  const input = {
    date: [1, 1, 1, 2, 2],
    weight: [1, 1, 1, 0, 1],
    resp: [1, -1, null, 1, 2],
    resp_1: [1, 1, 1, 1, null],
    feature_0: x,
  };
  const { features, returns, sourceRows } = readRows(input, { fill: "forward" });
  assert.equal(
    [sourceRows, features[0], returns[1]].map((column) => Array.from(column)),
    [
      [0, 1, 4],
      [0, 1, 2],
      [1, 1, 2],
    ],
  );
  assertSameBits(x, [NaN, 1, 2, 3, Infinity]);
});

test.run();
