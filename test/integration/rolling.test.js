import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as q from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { assertClose } from "../support/assert.js";
import { getDataPath } from "../support/environment.js";
import { runPython } from "../support/python.js";

test("real bars with holes give the answers of pandas and TA-Lib", () => {
  const bars = JSON.parse(readFileSync(getDataPath("bars/2021-spot/ADA_USDT-1m.json"), "utf8"))
    .filter((_, i) => i % 7 !== 3 && i % 500 < 440)
    .slice(0, 6000);
  const [times, open, , , close] = bars[0].map((_, j) => Float64Array.from(bars, (bar) => bar[j]));
  const x = close.map((price, i) => (i % 41 === 0 || i % 900 > 850 ? NaN : price));
  const y = open.map((price, i) => (i % 53 === 0 ? NaN : price));
  const window = { window: 30, minPeriods: 10 };
  const ticks = { duration: 45 * 60_000, times };
  const ours = {
    sum: q.rollingSum(x, window),
    mean: q.rollingMean(x, window),
    var: q.rollingVar(x, window),
    std: q.rollingStd(x, window),
    min: q.rollingMin(x, window),
    max: q.rollingMax(x, window),
    median: q.rollingMedian(x, window),
    rank: q.rollingRank(x, window),
    quantile: q.rollingQuantile(x, { ...window, quantile: 0.9 }),
    cov: q.rollingCov(x, y, window),
    corr: q.rollingCorr(x, y, window),
    "timed mean": q.rollingMean(x, ticks),
    "timed median": q.rollingMedian(x, ticks),
    "timed ema": q.ema(x, { halflifeDuration: 20 * 60_000, times, seed: "normalized" }),
    "TA-Lib ema": q.ema(close, { span: 21, seed: "mean" }),
    returns: q.returns(close, { periods: 5 }),
    realized: q.realizedVolatility(close, { window: 30 }),
    crossMean: q.crossMean({ x, y }),
    crossRank: q.crossRank({ x, y }).data,
  };
  for (const seed of ["first", "normalized"]) {
    for (const gaps of ["skip", "decay"]) {
      const options = { halflife: 9, seed, gaps, minPeriods: 3 };
      ours[`ema ${seed} ${gaps}`] = q.ema(x, options);
      ours[`ewVar ${seed} ${gaps}`] = q.ewVar(x, options);
      ours[`ewStd ${seed} ${gaps}`] = q.ewStd(x, { ...options, ddof: 0 });
      ours[`ewCov ${seed} ${gaps}`] = q.ewCov(x, y, options);
    }
  }
  const theirs = runPython(fileURLToPath(new URL("oracles/rolling.py", import.meta.url)), { x, y, close, times });
  assert.equal(Object.keys(ours).sort(), Object.keys(theirs).sort());
  for (const [label, expected] of Object.entries(theirs)) {
    // pandas updates running moments, and its covariance subtracts products of means.
    const tolerance = ["var", "std", "cov", "corr"].includes(label) ? 1e-6 : 1e-11;
    assertClose(ours[label], expected, { tolerance, absolute: 1e-14, label });
  }
});

// The last two sets have no exact doubles: reading their decimals costs the digits that are missing.
const DIGITS = { Lew: 14, Lottery: 14, Mavro: 13, Michelso: 13, NumAcc1: 15, NumAcc2: 13, NumAcc3: 9, NumAcc4: 8 };

for (const [name, digits] of Object.entries(DIGITS)) {
  test(`NIST's ${name} has its certified mean and deviation, wherever it falls after a spike`, () => {
    const text = readFileSync(getDataPath("nist", `${name}.dat`), "utf8");
    const [mean, deviation] = [/^Sample Mean.*:\s+(\S+)/m, /^Sample Standard.*:\s+(\S+)/m].map((pattern) =>
      Number(pattern.exec(text)[1]),
    );
    const values = text
      .split(/Data: Y\s+-+\s/)[1]
      .trim()
      .split(/\s+/)
      .map(Number);
    for (const lead of [0, 1, 2, 17, 400]) {
      const x = [...Array(lead).fill(7e12), ...values];
      assertClose(q.rollingMean(x, { window: values.length }).at(-1), mean, { tolerance: 1e-14 });
      assertClose(q.rollingStd(x, { window: values.length }).at(-1), deviation, { tolerance: 10 ** -digits });
    }
  });
}

test.run();
