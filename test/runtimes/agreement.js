import * as assert from "uvu/assert";
import { assertSameBits } from "../support/assert.js";
import * as jobs from "./jobs/portable.js";

const modelCache = {};

/** Returns the saved model that Node trains, on one thread. */
export const getNodeModel = (kind) => (modelCache[kind] ??= jobs.train(kind));

/** A failure names the kind; a diff of two serialized models would be too long to read. */
export const assertSameModel = (saved, kind) =>
  assert.ok(saved === getNodeModel(kind), `the ${kind} model is not Node's`);

/** Asserts that `host` matches Node bit for bit, in statistics and the forecasts of models that Node saved. */
export async function assertSameNumbers(host) {
  assertSameBits(await host.call("computeStatistics"), jobs.computeStatistics(), "statistics");
  for (const kind of jobs.KINDS) {
    const expected = jobs.computeForecasts(kind, getNodeModel(kind));
    assert.ok(new Set(expected).size > 100, `the ${kind} forecasts have too few distinct values`);
    assertSameBits(await host.call("computeForecasts", kind, getNodeModel(kind)), expected, kind);
  }
}
