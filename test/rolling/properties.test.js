import * as fc from "fast-check";
import { rollingBeta, rollingCorr } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { assertClose, assertSameBits } from "../support/assert.js";
import { simulateSeries, statistics, typicalOptions } from "./statistics.js";

const createOptionalArbitrary = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const mergeRecords = (...parts) => fc.tuple(...parts).map((all) => Object.assign({}, ...all));
const ddof = fc.record({ ddof: createOptionalArbitrary(fc.constantFrom(0, 1)) });
const window = fc.oneof(
  fc.constantFrom(1, 2, 3, 4, 7, 16, 33, 70).chain((length) =>
    fc.record({
      window: fc.constant(length),
      minPeriods: createOptionalArbitrary(fc.integer({ min: 1, max: length })),
    }),
  ),
  fc.record({ duration: fc.constantFrom(1, 2.5, 10, 150), minPeriods: createOptionalArbitrary(fc.constant(3)) }),
);
const seed = createOptionalArbitrary(fc.constant("normalized"));
const gaps = createOptionalArbitrary(fc.constant("decay"));
const decay = mergeRecords(
  fc.oneof(
    fc.record({ span: fc.constantFrom(4, 21), seed: fc.constantFrom("first", "mean", "normalized"), gaps }),
    fc.record({ alpha: fc.constantFrom(0.001, 0.2), seed, gaps }),
    fc.record({ halflife: fc.constantFrom(3.5, 40), seed, gaps }),
    fc.record({ halflifeDuration: fc.constantFrom(20, 700), seed }),
  ),
  fc.record({ minPeriods: createOptionalArbitrary(fc.constant(6)) }),
);
const optionsByFamily = {
  window,
  variance: mergeRecords(window, ddof),
  quantile: mergeRecords(window, fc.record({ quantile: fc.constantFrom(0, 0.1, 0.5, 0.75, 1) })),
  decay,
  decayVariance: mergeRecords(decay, ddof),
  lag: fc.record({ periods: fc.constantFrom(1, 2, 5, 50), log: fc.boolean() }),
};

function assertProperty(statistic, numRuns, check) {
  const inputs = [optionsByFamily[statistic.family], fc.nat(), fc.constantFrom(0, 0.02, 0.3)];
  return fc.assert(fc.property(...inputs, check), { numRuns, seed: 1, endOnFailure: true });
}

/** Pushes `data` by a random mix of every stream method, and returns the results. */
function applyRandomOperations(statistic, options, data, random) {
  const { length } = data.x;
  const times = statistic.getTimes(data, options);
  const pickRandomRow = () => statistic.getRow(data, random.nextInteger(length));
  const results = [];
  let stream = new statistic.Stream(options);
  while (results.length < length) {
    const i = results.length;
    const row = statistic.getRow(data, i);
    // In every other span of 100 rows, most actions are plain pushes.
    const action = random.nextInteger(i % 200 < 100 ? 40 : 400);
    if (action === 0) {
      stream = statistic.Stream.fromJSON(JSON.stringify(stream));
    } else if (action === 1) {
      const end = Math.min(length, i + random.nextInteger(random.nextInteger(2) ? 20 : 200));
      results.push(...stream.pushAll(...statistic.getRows(data, i, end), { times: times?.subarray(i, end) }));
    } else if (action < 8) {
      stream.preview(...pickRandomRow(), data.times[i] + random.nextInteger(50));
    } else if (action < 14 && i > 0) {
      stream.revise(...pickRandomRow());
      assertSameBits([stream.revise(...statistic.getRow(data, i - 1))], [results[i - 1]], `revising ${i - 1}`);
    } else if (action < 20) {
      stream.push(...pickRandomRow(), data.times[i]);
      results.push(stream.revise(...row));
    } else {
      const previewed = action < 25 ? [stream.preview(...row, data.times[i])] : [];
      results.push(stream.push(...row, data.times[i]));
      if (previewed.length) assertSameBits(previewed, [results[i]], `previewing ${i}`);
    }
  }
  return results;
}

for (const statistic of statistics) {
  const { name, family } = statistic;

  test(`${name} follows its definition`, async () => {
    await assertProperty(statistic, family.startsWith("decay") ? 25 : 20, (options, seed, faultRate) => {
      const data = simulateSeries(seed, 150 + (seed % 90), faultRate);
      assertClose(statistic.computeBatch(data, options), statistic.computeReference(data, options), {
        tolerance: 1e-10,
        absolute: 1e-11,
      });
    });
  });

  test(`${name} streams the bits of its batch call, however it is chunked, previewed, revised and saved`, async () => {
    await assertProperty(statistic, 30, (options, seed, faultRate) => {
      const data = simulateSeries(seed, 600, faultRate, [NaN, NaN, NaN, Infinity, -Infinity, 7e12, 0, -0]);
      assertSameBits(
        applyRandomOperations(statistic, options, data, new Random(seed)),
        statistic.computeBatch(data, options),
      );
    });
  });

  test(`${name} carries its state across the chunks of a long input`, () => {
    const data = simulateSeries(3, 17_001, 0.002);
    const typical = typicalOptions[family];
    const others = typical.window
      ? [
          { window: 300, minPeriods: 1 },
          { window: 2500, minPeriods: 1 },
          { window: undefined, duration: 900 },
        ]
      : [typical.span ? { span: undefined, halflifeDuration: 50 } : { periods: 5000 }];
    for (const options of [typical, ...others.map((other) => ({ ...typical, ...other }))]) {
      const stream = new statistic.Stream(options);
      const pushed = data.times.map((time, i) => stream.push(...statistic.getRow(data, i), time));
      assertSameBits(statistic.computeBatch(data, options), pushed, JSON.stringify(options));
    }
  });

  test(`${name} may overwrite its input, or a shifted view of it`, () => {
    const options = typicalOptions[family];
    const data = simulateSeries(4, 17_001, 0.01);
    const expected = statistic.computeBatch(data, options);
    for (const shift of [0, 1, 2]) {
      const memory = new Float64Array(17_003);
      memory.set(data.x, 1);
      const [x, out] = [1, shift].map((start) => memory.subarray(start, start + 17_001));
      assert.is(statistic.computeBatch({ ...data, x, close: x }, { ...options, out }), out);
      assertSameBits(out, expected);
    }
  });

  test(`${name} takes inputs that are empty or shorter than its window`, () => {
    for (const length of [0, 1, 2]) {
      const data = simulateSeries(5, length);
      assertClose(
        statistic.computeBatch(data, typicalOptions[family]),
        statistic.computeReference(data, typicalOptions[family]),
        {
          tolerance: 1e-9,
        },
      );
    }
  });

  if (!typicalOptions[family].window) continue;

  test(`${name} is unaffected by a spike, an infinity or a NaN that has left the window`, () => {
    const options = { ...typicalOptions[family], window: 9 };
    const expected = statistic.computeBatch(simulateSeries(6, 120), options);
    for (const outlier of [7e12, 1e300, Infinity, -Infinity, NaN]) {
      for (let index = 30; index < 48; index++) {
        const data = simulateSeries(6, 120);
        data.x[index] = data.high[index] = outlier;
        const after = index + (name === "realizedVolatility" ? 10 : 9);
        assertClose(statistic.computeBatch(data, options).slice(after), expected.slice(after), { absolute: 1e-14 });
      }
    }
  });
}

test("a correlation or beta is exact under any scaling of its two series by powers of 2", () => {
  const { x, y } = simulateSeries(7, 100);
  const window = { window: 9 };
  const scaleValues = (values, scale) => values.map((value) => value * scale);
  for (const scale of [2 ** -400, 2 ** -40, 2 ** 400]) {
    const pair = [scaleValues(y, scale), scaleValues(x, 1 / scale)];
    assertSameBits(rollingCorr(...pair, window), rollingCorr(y, x, window));
    assertSameBits(rollingBeta(...pair, window), scaleValues(rollingBeta(y, x, window), scale * scale));
  }
});

test("an exponentially weighted statistic recovers from a spike of any size", () => {
  for (const statistic of statistics.filter(({ family }) => family.startsWith("decay"))) {
    const data = simulateSeries(9, 1200);
    const expected = statistic.computeBatch(data, { alpha: 0.75 }).slice(-5);
    for (const spike of [7e12, 9e152, -1e200, Number.MAX_VALUE, Infinity]) {
      data.x[5] = data.y[5] = spike;
      assertClose(statistic.computeBatch(data, { alpha: 0.75 }).slice(-5), expected);
    }
  }
});

test("a duration may be a bigint, as times may, in a call and in a saved stream", () => {
  const data = simulateSeries(10, 40);
  for (const statistic of statistics.filter(({ family }) => family !== "lag")) {
    const { quantile, span } = typicalOptions[statistic.family];
    const createOptions = (length) => ({
      ...(quantile && { quantile }),
      [span ? "halflifeDuration" : "duration"]: length,
    });
    assertSameBits(statistic.computeBatch(data, createOptions(9n)), statistic.computeBatch(data, createOptions(9)));
    assert.is(
      JSON.stringify(new statistic.Stream(createOptions(9n))),
      JSON.stringify(new statistic.Stream(createOptions(9))),
    );
  }
});

test("a single NaN is detected at any index of a batch", () => {
  const options = { window: 4, minPeriods: 2 };
  const statistic = statistics.find(({ name }) => name === "rollingMean");
  for (let index = 0; index < 45; index++) {
    const data = simulateSeries(11, 45);
    data.x[index] = NaN;
    assertClose(statistic.computeBatch(data, options), statistic.computeReference(data, options));
  }
});

test.run();
