import { readFileSync } from "node:fs";
import * as q from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { serialize } from "../../dist/core/serialization.js";
import { assertThrows, assertSameBits } from "../support/assert.js";
import { simulateSeries, statistics, typicalOptions } from "./statistics.js";

const data = simulateSeries(8, 60, 0.02);
const fixtures = JSON.parse(readFileSync(new URL("../fixtures/streams-v1.json", import.meta.url), "utf8"));

/** Returns `saved` with the fields of `change`, and a valid checksum. */
function replaceBody(saved, change) {
  const { format: _format, checksum: _checksum, kind, version: _version, ...body } = saved;
  return serialize({ kind }, { ...body, ...change });
}

test("streams saved in format 1, after 20 values, continue with the bits of the batch call", () => {
  for (const statistic of statistics) {
    const saved = fixtures[statistic.Stream.kind];
    const times = statistic.getTimes(data, saved.options)?.subarray(20);
    const results = statistic.Stream.fromJSON(saved).pushAll(...statistic.getRows(data, 20), { times });
    assertSameBits(results, statistic.computeBatch(data, saved.options).slice(20), statistic.name);
  }
  assert.is(q.CrossMean.fromJSON(fixtures.CrossMean).push([1, 5]), 4);
  assertSameBits(q.CrossRank.fromJSON(fixtures.CrossRank).push([5, 1]), [2, 1]);
});

test("a saved state does not grow with the values seen", () => {
  for (const statistic of statistics) {
    const stream = new statistic.Stream(typicalOptions[statistic.family]);
    for (let i = 0; i < 3000; i++) stream.push(...statistic.getRow(data, i % 60));
    assert.ok(stream.toJSON().state.length < 20, statistic.name);
  }
});

test("a state of another kind, or a truncated or edited one, is rejected", () => {
  const saved = fixtures.RollingSum;
  assertThrows(() => q.RollingMean.fromJSON(saved), "UNSUPPORTED_FORMAT", /Expected a saved RollingMean/);
  assertThrows(() => q.RollingSum.fromJSON(JSON.stringify(saved).slice(0, -9)), "CORRUPT_DATA", /truncated/);
  assertThrows(() => q.RollingSum.fromJSON({ ...saved, state: [0, 1] }), "CORRUPT_DATA", /edited after saving/);
  assertThrows(
    () => q.RollingSum.fromJSON(replaceBody(saved, { options: { window: -1 } })),
    "INVALID_OPTION",
    /window must be/,
  );
  for (const state of [[], [5, 1], [0.5, 1], [-2, 1], [0, 1, 2, 3, 4, 5, 6]]) {
    assertThrows(
      () => q.RollingSum.fromJSON(replaceBody(saved, { state })),
      "CORRUPT_DATA",
      /damaged: its state does not fit/,
    );
  }
});

test("a mutated state with a valid checksum is rejected, or is usable", () => {
  const random = new Random(1);
  const cells = [-1, 0, 1, 2, 3, 0.5, 1e9, -1e300, 1e300, "NaN", "Infinity", "-Infinity"];
  const pickRandomCell = () => cells[random.nextInteger(cells.length)];
  for (const statistic of statistics) {
    const saved = fixtures[statistic.Stream.kind];
    for (let trial = 0; trial < 100; trial++) {
      const state = saved.state.toSpliced(
        random.nextInteger(saved.state.length),
        random.nextInteger(4) ? 1 : 2,
        pickRandomCell(),
      );
      const latest = random.nextInteger(4) ? {} : { latest: 0 };
      try {
        const stream = statistic.Stream.fromJSON(replaceBody(saved, { state, ...latest }));
        if (trial % 2) stream.revise(...statistic.getRow(data, 0));
        const times = statistic.getTimes(data, saved.options)?.subarray(20);
        assert.is(stream.pushAll(...statistic.getRows(data, 20), { times }).length, 40);
      } catch (error) {
        if (!(error instanceof q.QuantwasmError)) throw error;
      }
    }
  }
});

test.run();
