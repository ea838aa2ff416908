import { readFileSync } from "node:fs";
import { qlike, rmspe, VolatilityData, VolatilityModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { buildDataset } from "../support/pipeline.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { fuzzSavedModel } from "../support/fuzz.js";
import { mapColumns, simulateStocks, START } from "../support/order-flow.js";
import { getBucketIndex, filterRows, computeNextTargets, SMALL_OPTIONS } from "./support.js";

const timed = simulateStocks(5, { buckets: 120, timed: true });
const shuffled = simulateStocks(5, { buckets: 80 });
const targets = computeNextTargets(shuffled);
const model = VolatilityModel.train(timed, SMALL_OPTIONS);

/** Returns the tables with their prices perturbed from bucket `from` on. */
function perturbPrices(tables, from) {
  const createPerturber = (table) => (column, name) =>
    name.includes("price")
      ? column.map((price, row) => (getBucketIndex(table, row) >= from ? price * (1 + (row % 3) / 50) : price))
      : column;
  return mapColumns(tables, (table) => mapColumns(table, createPerturber(table)));
}

test("minimizing RMSPE it beats the last bucket, and its scores are those of its predictions", () => {
  const { evaluation } = VolatilityModel.train(timed, { objective: "rmspe" });
  const { prediction, target } = evaluation.predictions;
  assertClose(evaluation.rmspe, rmspe(prediction, target));
  assertClose(evaluation.qlike, qlike(prediction, target));
  assert.equal(
    evaluation.baselines.map(({ name }) => name),
    ["last bucket", "HAR"],
  );
  assert.ok(evaluation.rmspe < evaluation.baselines[0].rmspe);
  assert.ok(evaluation.interval[0] < evaluation.rmspe && evaluation.rmspe < evaluation.interval[1]);
  for (const { train, test: scored } of evaluation.folds) assert.is(scored[0] - train[1], 2 * 600_000);
  assert.equal(structuredClone(evaluation), evaluation);
});

test("QLIKE, worked by hand", () => {
  assertClose(qlike([1, 3, 1], [2, 3, NaN]), (3 - Math.log(4)) / 2);
  assert.is(qlike([0], [1]), Infinity);
});

test("altering later buckets leaves earlier forecasts unchanged, from a model and out of fold", () => {
  const selectEarlierForecasts = (forecasts, bucket) =>
    forecasts.prediction.filter((_, row) => forecasts.timeId[row] < START + 600_000 * bucket);
  const [plain, altered] = [timed, perturbPrices(timed, 100)].map((tables) => model.predict(tables));
  assertSameBits(selectEarlierForecasts(altered, 100), selectEarlierForecasts(plain, 100));
  assert.not.equal(selectEarlierForecasts(altered, 101), selectEarlierForecasts(plain, 101));

  // Bucket 90 is the second that the last fold scores, and its volatility is the first one's target.
  const retrained = VolatilityModel.train(perturbPrices(timed, 90), SMALL_OPTIONS).evaluation;
  assert.is(retrained.folds[1].test[0], START + 600_000 * 88);
  assertSameBits(
    selectEarlierForecasts(retrained.predictions, 90),
    selectEarlierForecasts(model.evaluation.predictions, 90),
  );
});

test("with an unknown order, folds hold whole buckets, and a test bucket's forecast is independent of its fold's targets and other buckets", () => {
  const { evaluation } = VolatilityModel.train(shuffled, { ...SMALL_OPTIONS, targets });
  assert.equal(
    [evaluation.order, evaluation.scoredRows, evaluation.baselines.length],
    ["unknown", targets.target.length, 1],
  );
  const { timeId, prediction } = evaluation.predictions;
  const { scoredRows } = evaluation.folds[0];
  const scored = new Set(timeId.subarray(0, scoredRows));
  assert.not.ok(timeId.subarray(scoredRows).some((id) => scored.has(id)));

  const target = targets.target.map((value, row) => (scored.has(targets.time_id[row]) ? 3 * value : value));
  const trades = {
    ...shuffled.trades,
    size: shuffled.trades.size.map((size, row) => {
      const id = shuffled.trades.time_id[row];
      return scored.has(id) && id !== timeId[0] ? 9 * size : size;
    }),
  };
  const again = VolatilityModel.train({ ...shuffled, trades }, { ...SMALL_OPTIONS, targets: { ...targets, target } });
  assertSameBits(again.evaluation.predictions.prediction.subarray(0, 5), prediction.subarray(0, 5));
});

test("a bucket is never its own neighbour under another id, and a reused id changes nothing", () => {
  const shiftIds = (tables, offset) =>
    mapColumns(tables, (table) => ({ ...table, time_id: table.time_id.map((id) => id + offset) }));
  const trained = VolatilityModel.train(
    filterRows(shuffled, (bucket) => bucket < 40),
    { ...SMALL_OPTIONS, targets },
  );
  const { prediction } = trained.predict(shuffled);
  for (const offset of [1000, -40, 1])
    assertSameBits(trained.predict(shiftIds(shuffled, offset)).prediction, prediction);
});

test("with an order that is given, no training row's features read a later bucket's target", () => {
  const order = Array.from({ length: 80 }, (_, k) => (k * 37) % 80);
  const computeFeatures = (target) => {
    const { dataset } = buildDataset(VolatilityModel, shuffled, { targets: { ...targets, target }, order });
    const { features, groupOffsets } = dataset.getFoldRows({ train: dataset.buckets, test: [] }).dataset;
    return features.flatMap((column) => [...column.subarray(0, groupOffsets[61])]);
  };
  // Swapping two targets leaves each stock's mean target unchanged.
  const swapTargets = ([a, b]) => {
    const [first, second] = [a, b].map((index) => targets.time_id.indexOf(order[index]));
    return targets.target.with(first, targets.target[second]).with(second, targets.target[first]);
  };
  assertSameBits(computeFeatures(swapTargets([62, 70])), computeFeatures(targets.target));
  assert.not.equal(computeFeatures(swapTargets([10, 70])), computeFeatures(targets.target));
});

test("predict says which buckets were trained on, and when the data stops within one", () => {
  const collectNotes = (tables) => {
    const notes = [];
    model.predict(tables, (note) => notes.push(note));
    return notes.join(" ");
  };
  const truncateTables = (end) =>
    mapColumns(timed, (table) => mapColumns(table, (column) => column.filter((_, row) => table.timestamp[row] < end)));
  assert.match(collectNotes(timed), /118 buckets up to then are no test of it\.$/);
  assert.match(
    collectNotes(truncateTables(START + 600_000 * 50.5)),
    /no forecast from the bucket at 2024-01-01T08:20:00Z/,
  );
});

test("an order that is given determines the folds, and adversarial validation finds what drifts", () => {
  const size = shuffled.trades.size.map((value, row) => value * (shuffled.trades.time_id[row] < 40 ? 1 : 30));
  const order = Array.from({ length: 80 }, (_, k) => 79 - k);
  const { evaluation } = VolatilityModel.train(
    { trades: { ...shuffled.trades, size } },
    { ...SMALL_OPTIONS, targets, order },
  );
  assert.equal([evaluation.order, evaluation.folds[1].test[1]], ["given", 0]);
  assert.ok(evaluation.drift.auc > 0.9);
  assert.match(evaluation.drift.importance[0].feature, /trades.size/);
  assertThrows(
    () => VolatilityModel.train(shuffled, { targets, order: order.slice(1) }),
    "INVALID_OPTION",
    /but it lacks 79/,
  );
  assertThrows(
    () => VolatilityModel.train(shuffled, { targets, order: [79, ...order] }),
    "INVALID_OPTION",
    /but it repeats 79/,
  );
});

test("empty buckets, zero targets and unknown stocks each have a stated outcome, and no forecast is NaN", () => {
  const gappy = filterRows(shuffled, (bucket, stock) => stock !== 2 || bucket % 10 !== 3);
  const editedTargets = {
    ...targets,
    target: targets.target.with(0, 0).with(1, NaN),
    time_id: targets.time_id.with(2, 999),
  };
  const trained = VolatilityModel.train(gappy, { ...SMALL_OPTIONS, targets: editedTargets });
  assert.match(
    trained.evaluation.notes.join(" "),
    /1 missing target.*1 target whose stock or bucket.*1 target of zero.*8 targets whose bucket is empty/,
  );
  const renamed = mapColumns(gappy, (table) => ({
    ...table,
    stock_id: table.stock_id.map((stock) => (stock === 4 ? 44 : stock)),
  }));
  const notes = [];
  const { prediction } = trained.predict(renamed, (note) => notes.push(note));
  assert.ok(prediction.length === 4 * 80 && prediction.every((value) => value > 0 && value < 1));
  assert.match(notes.join(" "), /does not know: 44.*without these: 4.*8 empty buckets/);
});

test("one stock is enough, ids can be declared ordered, and threads do not change the model", () => {
  const one = filterRows(shuffled, (_, stock) => stock === 0);
  const options = { ...SMALL_OPTIONS, ordered: true, models: ["trees", "network", "linear"] };
  const [single, double] = [1, 2].map((threads) => VolatilityModel.train(one, { ...options, threads }));
  assert.is(JSON.stringify(single), JSON.stringify(double));
  assert.ok(single.evaluation.rmspe < 1);
});

test("training on another thread gives the same model", async () => {
  const data = new VolatilityData().addBook(timed.book).addTrades(timed.trades);
  const trained = await VolatilityModel.trainAsync(data, SMALL_OPTIONS);
  assert.is(JSON.stringify(trained), JSON.stringify(model));
  assert.is(trained.evaluation.rmspe, model.evaluation.rmspe);
});

test("invalid input and options are rejected with their cause", () => {
  const createTrainCall =
    (options, tables = shuffled) =>
    () =>
      VolatilityModel.train(tables, options);
  assertThrows(createTrainCall({}), "MISSING_OPTION", /Give targets/);
  assertThrows(
    createTrainCall({ targets: { ...targets, target: targets.target.with(3, -1) } }),
    "INVALID_VALUE",
    /data row 4: target must be/,
  );
  assertThrows(
    createTrainCall({ targets: { ...targets, time_id: targets.time_id.with(5, 0) } }),
    "INVALID_VALUE",
    /0 has two targets in time_id 0/,
  );
  assertThrows(
    createTrainCall({ targets: { stock_id: [7], time_id: [1], target: [1] } }),
    "INSUFFICIENT_DATA",
    /No target has/,
  );
  assertThrows(
    createTrainCall(
      {},
      filterRows(timed, (bucket) => bucket < 10),
    ),
    "INSUFFICIENT_DATA",
    /8 buckets with a target, and at least 20/,
  );
  assertThrows(
    createTrainCall({ targets, order: "recover", risingStock: "x" }),
    "UNKNOWN_ASSET",
    /risingStock names "x"/,
  );
  assertThrows(
    createTrainCall({ targets, members: { trees: { leafs: 3 } } }),
    "UNKNOWN_OPTION",
    /Did you mean "leaves"/,
  );
  for (const [options, tables] of [
    [{ targets }, shuffled],
    [{ preset: "published" }, timed],
  ]) {
    assertThrows(
      createTrainCall({ ...options, risingStock: "1" }, tables),
      "INVALID_OPTION",
      /risingStock has no effect/,
    );
  }
  assertThrows(createTrainCall({ targets, modelsPerKind: 2 }), "INVALID_OPTION", /modelsPerKind has no effect/);
  assertThrows(() => model.predict(shuffled), "MODEL_MISMATCH", /takes rows with timestamps/);
  assertThrows(
    () => model.predict({ book: timed.book }),
    "MODEL_MISMATCH",
    /takes the columns.*trades\.price.* The data has book\./,
  );
  const short = mapColumns(shuffled, (table) => ({
    ...table,
    seconds_in_bucket: table.seconds_in_bucket.map((second) => second / 2),
  }));
  assertThrows(
    () => VolatilityModel.train(shuffled, { ...SMALL_OPTIONS, targets }).predict(short),
    "INTERVAL_MISMATCH",
    /buckets of 600 s/,
  );
});

const readFixture = (name) =>
  JSON.parse(readFileSync(new URL(`../fixtures/volatility-${name}-v1.json`, import.meta.url), "utf8"));
const small = { trades: simulateStocks(2, { buckets: 24, timed: true }).trades };

test("a saved model gives the same bits, and the first format still opens", () => {
  assertSameBits(
    VolatilityModel.fromJSON(JSON.stringify(model)).predict(timed).prediction,
    model.predict(timed).prediction,
  );
  const opened = VolatilityModel.fromJSON(readFixture("model"));
  const expected = [0.0009766098024719938, 0.0011214728493782772];
  assertSameBits(opened.predict(small).prediction.slice(-2), expected);
  assertSameBits(
    Object.values(opened.stream(readFixture("stream")).push(filterRows(small, (bucket) => bucket === 23))),
    expected,
  );
  assertThrows(() => VolatilityModel.fromJSON(JSON.stringify(model).slice(0, -9)), "CORRUPT_DATA", /truncated/);
  assertThrows(
    () => VolatilityModel.fromJSON(readFixture("stream")),
    "UNSUPPORTED_FORMAT",
    /of kind "volatility stream"/,
  );
});

test("edited models and stream states give a forecast or a QuantwasmError", () => {
  const last = filterRows(small, (bucket) => bucket === 23);
  const loadModel = (json) => VolatilityModel.fromJSON(json);
  fuzzSavedModel([readFixture("model")], { loadModel, predict: (loaded) => loaded.predict(last), count: 300 });
  const opened = loadModel(readFixture("model"));
  const predict = (stream) => {
    const forecasts = stream.push(last);
    assert.ok(Object.values(forecasts).every(Number.isFinite));
    return forecasts;
  };
  fuzzSavedModel([readFixture("stream")], { loadModel: (json) => opened.stream(json), predict, count: 300 });
});

test.run();
