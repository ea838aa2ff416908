import * as assert from "uvu/assert";
import { QuantwasmError } from "quantwasm";

/** Asserts that numbers or columns agree to a relative `tolerance` plus `absolute`. NaN and infinities must be equal. */
export function assertClose(actual, expected, { tolerance = 1e-12, absolute = 0, label = "value" } = {}) {
  if (typeof expected === "number") return assertClose([actual], [expected], { tolerance, absolute, label });
  assert.is(actual.length, expected.length, `${label}: length`);
  for (let i = 0; i < expected.length; i++) {
    const isClose = Number.isFinite(expected[i])
      ? Math.abs(actual[i] - expected[i]) <= tolerance * Math.abs(expected[i]) + absolute
      : Object.is(actual[i], expected[i]);
    if (!isClose) assert.unreachable(`${label}[${i}] is ${actual[i]}, expected ${expected[i]}`);
  }
}

/** Asserts that two columns are bit-identical. */
export function assertSameBits(actual, expected, label = "value") {
  assert.is(actual.length, expected.length, `${label}: length`);
  for (let i = 0; i < expected.length; i++) {
    if (Object.is(actual[i], expected[i])) continue;
    assert.unreachable(`${label}[${i}] is ${actual[i]}, expected ${expected[i]}`);
  }
}

function assertError(error, code, pattern) {
  assert.instance(error, QuantwasmError, `expected a QuantwasmError with code ${code}, got ${error?.stack}`);
  assert.is(error.code, code, `"${error.message}" has code ${error.code}, expected ${code}`);
  // Backticks only mark an option's name, so patterns omit them.
  const message = error.message.replaceAll("`", "");
  if (pattern) assert.match(message, pattern, `"${message}" does not match ${pattern}`);
  return error;
}

/** Asserts that `call` throws a `QuantwasmError` with `code` and a message that matches `pattern`, and returns it. */
export function assertThrows(call, code, pattern) {
  let error;
  try {
    call();
  } catch (thrown) {
    error = thrown;
  }
  return assertError(error, code, pattern);
}

/** The same as `assertThrows`, for a promise. */
export async function assertRejects(promise, code, pattern) {
  const error = await promise.then(
    () => undefined,
    (reason) => reason,
  );
  return assertError(error, code, pattern);
}
