import * as arrow from "apache-arrow";
import { ActionsModel } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertRejects } from "../support/assert.js";
import { simulateTrades } from "./support.js";

const DAY = 86_400_000;
const { date, ...columns } = simulateTrades({ dates: 60, perDate: 10 }).table;
const times = Array.from(date, (day) => Date.UTC(2024, 0, 1 + day));
const options = { folds: 1, models: ["trees"], trees: 3, timeUnit: "us" };
const createTable = (vectors) => arrow.tableFromArrays(columns).assign(new arrow.Table(vectors));

test("trainAsync equals train for every Arrow time type, whatever timeUnit says", async () => {
  const unusedColumns = {
    list: arrow.vectorFromArray(times.map((time) => [time])),
    struct: arrow.vectorFromArray(times.map((time) => ({ time }))),
  };
  const timeTypes = [
    arrow.TimestampSecond,
    arrow.TimestampMicrosecond,
    arrow.TimestampNanosecond,
    arrow.DateDay,
    arrow.DateMillisecond,
  ];
  const dateVectors = [
    ...timeTypes.map((Type) => arrow.vectorFromArray(times, new Type())),
    arrow.vectorFromArray(times.map((time) => BigInt(time) * 1000n)),
    arrow.vectorFromArray(times.map((time) => new Date(time).toISOString())),
  ];
  for (const vector of dateVectors) {
    const table = createTable({ date: vector, ...unusedColumns }).slice(10);
    const actual = await ActionsModel.trainAsync(table, options);
    const expected = ActionsModel.train(table, options);
    assert.is(actual.evaluation.dates, 59, String(vector.type));
    assert.is(actual.evaluation.daily.date.at(-1), times[0] + 59 * DAY);
    assert.is(JSON.stringify([actual, actual.evaluation]), JSON.stringify([expected, expected.evaluation]));
  }
});

test("trainAsync reports a null timestamp", async () => {
  const table = createTable({ date: arrow.vectorFromArray(times.with(7, null), new arrow.TimestampMicrosecond()) });
  await assertRejects(ActionsModel.trainAsync(table, options), "INVALID_VALUE", /date\[7\]/);
});

test.run();
