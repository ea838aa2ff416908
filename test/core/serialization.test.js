import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import * as v from "valibot";
import { integerSchema, parseOptions } from "../../dist/core/options.js";
import {
  defineMigration,
  deserialize,
  serialize,
  numberArraySchema,
  serializeNumbers,
} from "../../dist/core/serialization.js";
import { assertThrows, assertSameBits } from "../support/assert.js";

const schema = v.strictObject({ name: v.string(), values: numberArraySchema() });
const values = [0.1, -0, NaN, Infinity, -Infinity, 5e-324];
const saved = serialize({ kind: "thing" }, { name: "a", values: serializeNumbers(values) });
const loadSavedData = (json) => deserialize(json, { kind: "thing" }, schema);

test("every number survives JSON, whatever the order of keys", () => {
  assertSameBits(loadSavedData(JSON.stringify(saved)).values, values);
  assertSameBits(loadSavedData(Object.fromEntries(Object.entries(saved).reverse())).values, values);
});

test("each kind of damage is named", () => {
  assertThrows(() => loadSavedData(JSON.stringify(saved).slice(0, -5)), "CORRUPT_DATA", /truncated/);
  assertThrows(() => loadSavedData(null), "UNSUPPORTED_FORMAT", /not a thing saved by quantwasm/);
  assertThrows(() => loadSavedData({ ...saved, kind: "other" }), "UNSUPPORTED_FORMAT", /of kind "other"/);
  assertThrows(() => loadSavedData({ ...saved, version: 2 }), "UNSUPPORTED_VERSION", /version 2.*Upgrade/);
  assertThrows(() => loadSavedData({ ...saved, name: "b" }), "CORRUPT_DATA", /edited/);
  assertThrows(() => loadSavedData({ ...saved, values: [null] }), "CORRUPT_DATA", /values must be a list of numbers/);
});

test("each older version is migrated step by step, after its own schema and checksum are verified", () => {
  const migrations = [
    defineMigration(schema, ({ name, values }) => ({ title: name, count: values.length })),
    defineMigration(v.strictObject({ title: v.string(), count: v.number() }), (body) => ({ ...body, unit: "bars" })),
  ];
  const currentSchema = v.strictObject({ title: v.string(), count: v.number(), unit: v.string() });
  const loadCurrentVersion = (json) => deserialize(json, { kind: "thing", migrations }, currentSchema);
  const expected = { title: "a", count: 6, unit: "bars" };
  const version2 = serialize({ kind: "thing", migrations: migrations.slice(0, 1) }, { title: "a", count: 6 });
  const version3 = serialize({ kind: "thing", migrations }, expected);
  assert.equal([saved.version, version2.version, version3.version], [1, 2, 3]);
  for (const json of [saved, version2, version3]) assert.equal(loadCurrentVersion(json), expected);
  assertThrows(() => loadCurrentVersion({ ...saved, name: "b" }), "CORRUPT_DATA", /edited/);
  assertThrows(() => loadCurrentVersion({ ...saved, values: 3 }), "CORRUPT_DATA", /values must be/);
  assertThrows(() => loadCurrentVersion({ ...saved, version: 0 }), "CORRUPT_DATA", /version is 0/);
});

test("options get defaults, ranges and spelling help", () => {
  const options = v.strictObject({ window: integerSchema(1), minPeriods: v.optional(integerSchema(0, 9), 2) });
  assert.equal(parseOptions(options, { window: 3 }, "f"), { window: 3, minPeriods: 2 });
  assertThrows(
    () => parseOptions(options, { widnow: 3 }, "f"),
    "UNKNOWN_OPTION",
    /no option "widnow"\. Did you mean "window"\?/,
  );
  assertThrows(
    () => parseOptions(options, { window: 0.5 }, "f"),
    "INVALID_OPTION",
    /window must be an integer of at least 1, not 0.5/,
  );
  assertThrows(() => parseOptions(options, undefined, "f"), "MISSING_OPTION", /window is missing/);
  assertThrows(() => parseOptions(options, 3, "f"), "INVALID_ARGUMENT", /options as an object/);
});

test.run();
