import { recoverTimeOrder, correlation, VolatilityModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { toBuckets } from "../../dist/pipelines/volatility/buckets/data.js";
import { aggregateNeighbors } from "../../dist/microstructure/neighbor-aggregates.js";
import { publishedFeatureSet } from "../../dist/pipelines/volatility/features/published.js";
import { assertClose, assertThrows, assertSameBits } from "../support/assert.js";
import { mapColumns, simulateStocks } from "../support/order-flow.js";
import { filterRows, computeNextTargets } from "./support.js";

const STOCKS = 5;
const tables = simulateStocks(STOCKS, { buckets: 45 });

test("neighbour aggregates skip NaN and stop at the end of a list", () => {
  const values = Float32Array.of(1, 5, 3, NaN, 8, 7);
  const actual = aggregateNeighbors(
    values,
    2,
    { k: 3, indices: Int32Array.of(1, 0, 2, 1, -1, -1, -1, -1, -1) },
    2,
    true,
  );
  const expected = [
    [2, 5, 3],
    [1, 5, 3],
    [3, 5, 3],
    [1, 0, 0],
  ];
  expected.forEach((start, k) => assertSameBits(actual[k], [...start, NaN, NaN, NaN]));
});

test("a book and trades give the 581 published features and 8 flags", () => {
  const buckets = toBuckets(tables);
  const settings = { layout: buckets.layout, stocks: buckets.stocks, rescaled: true };
  const reference = publishedFeatureSet.fitReference(buckets, settings);
  const features = new Map(publishedFeatureSet.createFeaturizer(settings, reference)(buckets).features);
  // The stock index is appended to these.
  assert.is(features.size + 1, 581 + 8);

  const getRow = (name, bucket) => [...features.get(name).subarray(bucket * STOCKS, (bucket + 1) * STOCKS)];
  const volatility = buckets.ids.reduce((rows, _, bucket) => [...rows, getRow("book.return.rv.0", bucket)], []);
  const ranges = volatility[0].map(
    (_, s) => Math.max(...volatility.map((v) => v[s])) - Math.min(...volatility.map((v) => v[s])),
  );
  const computeDistance = (other) =>
    other.reduce((sum, value, s) => sum + Math.abs(value - volatility[7][s]) / ranges[s], 0);
  const nearest = volatility.toSorted((a, b) => computeDistance(a) - computeDistance(b)).slice(0, 3);
  const means = ranges.map((_, s) => (nearest[0][s] + nearest[1][s] + nearest[2][s]) / 3);
  assertClose(getRow("buckets.volatility.manhattan.3.volatility.mean", 7), means, { tolerance: 1e-6 });
  const others = ranges.map((_, s) => Math.max(...volatility[7].toSpliced(s, 1)));
  assertClose(getRow("stocks.price.10.volatility.max", 7), others);
  assert.equal(getRow("book.total_volume.sum.0", 7).sort(), [1, 2, 3, 4, 5]);
});

test("the published preset blends its three members, and says that it looks ahead", () => {
  const members = { network: { epochs: 1 } };
  const model = VolatilityModel.train(tables, {
    targets: computeNextTargets(tables),
    preset: "published",
    folds: 2,
    trees: 10,
    modelsPerKind: 1,
    members,
  });
  const { evaluation } = model;
  assert.equal(
    evaluation.members.map(({ name, share }) => [name, Math.round(9 * share)]),
    [
      ["trees", 4],
      ["cnn", 4],
      ["network", 1],
    ],
  );
  assert.ok(evaluation.lookAhead && evaluation.order === "recovered" && Number.isFinite(evaluation.rmspe));
  assert.match(evaluation.verdict, /looks ahead/);
  assertThrows(() => model.stream(), "INVALID_STATE", /cannot run live/);

  const some = filterRows(tables, (bucket) => bucket < 3);
  const notes = [];
  const { prediction } = VolatilityModel.fromJSON(JSON.stringify(model)).predict(some, (note) => notes.push(note));
  assertClose(prediction, model.predict(tables).prediction.subarray(0, 3 * STOCKS), {
    tolerance: 1e-3,
    absolute: 1e-6,
  });
  assert.match(notes.join(), /look ahead/);
});

test("the order of shuffled buckets is recovered from their ticks, in the direction of a rising stock", () => {
  const many = simulateStocks(25, { buckets: 100, rows: 12 });
  const ids = new Random(1).shuffle(Array.from({ length: 100 }, (_, id) => id));
  const book = mapColumns(many.book, (column, name) =>
    name === "time_id" ? column.map((bucket) => ids[bucket]) : column,
  );
  const timed = simulateStocks(25, { buckets: 100, rows: 12, timed: true }).book;
  const computePriceRatio = (stock) =>
    timed.bid_price1[timed.stock_id.lastIndexOf(stock)] / timed.bid_price1[timed.stock_id.indexOf(stock)];
  const [rising] = ids.filter((id) => id < 25).sort((a, b) => computePriceRatio(b) - computePriceRatio(a));
  const order = recoverTimeOrder({ book }, { risingStock: String(rising) });
  assert.ok(
    correlation(
      order.map((id) => ids.indexOf(id)),
      [...order.keys()],
    ) > 0.95,
  );
});

test.run();
