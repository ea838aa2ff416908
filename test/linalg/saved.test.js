import { readFileSync } from "node:fs";
import { EwLstsq, LeastSquares, LinearFit, lstsq, RollingLstsq } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose, assertThrows } from "../support/assert.js";
import { fuzzSavedModel } from "../support/fuzz.js";

const readFixture = (kind) => JSON.parse(readFileSync(new URL(`../fixtures/${kind}-v1.json`, import.meta.url), "utf8"));

// Each file was saved after the first five of these rows.
const a = [1, 2, 4, 7, 11, 12];
const b = [3, 1, 4, 1, 5, 9];
const y = [3, 4, 9, 15, 24, 25];
const KINDS = [
  ["linear-fit", LinearFit, (fit) => fit, [1, 1, 1, 1, 1, 0]],
  ["least-squares", LeastSquares, (sums) => sums.add({ b: [9], a: [12] }, [25]).solve(), [1, 1, 1, 1, 1, 1]],
  ["RollingLstsq", RollingLstsq, (stream) => stream.push([12, 9], 25), [0, 0, 1, 1, 1, 1]],
  ["EwLstsq", EwLstsq, (stream) => stream.push([12, 9], 25), [1, 2, 4, 8, 16, 32]],
];

for (const [kind, Class, computeFit, weights] of KINDS) {
  test(`a ${kind} of version 1 opens and fits as it did`, () => {
    const actual = computeFit(Class.fromJSON(readFixture(kind)));
    const expected = lstsq({ a, b }, y, { intercept: true, weights });
    assertClose([...actual.coefficients, actual.intercept], [...expected.coefficients, expected.intercept], {
      tolerance: 1e-10,
    });
    const serializeBody = (saved) =>
      JSON.stringify({ ...saved, version: undefined, checksum: undefined, covariance: undefined });
    assert.is(serializeBody(Class.fromJSON(readFixture(kind)).toJSON()), serializeBody(readFixture(kind)));
  });

  test(`a corrupt ${kind} is rejected or works, and never traps`, () => {
    assertThrows(() => Class.fromJSON({ ...readFixture(kind), checksum: 1 }), "CORRUPT_DATA", "edited");
    const serializeFit = (loaded) => JSON.stringify(computeFit(loaded));
    fuzzSavedModel([readFixture(kind)], {
      loadModel: (json) => Class.fromJSON(json),
      predict: serializeFit,
      dataErrorCodes: ["MISSING_COLUMN", "NUMERICAL_FAILURE"],
    });
  });
}

test.run();
