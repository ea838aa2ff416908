import { fileURLToPath } from "node:url";
import { lstsq } from "quantwasm";
import { computePValue } from "../../dist/linalg/inference.js";
import { createRandomProblem } from "../linalg/support.js";
import { assertClose } from "../support/assert.js";
import { runPython } from "../support/python.js";
import { test } from "../support/uvu.js";

const ESTIMATORS = [
  ...["classical", "hc0", "hc1", "hc2", "hc3"].map((covariance) => ({ covariance })),
  ...[0, 1, 15, 24].map((lags) => ({ covariance: "hac", lags })),
];

const cases = [25, 701].flatMap((rowCount) => {
  const { X, y, weights } = createRandomProblem(rowCount, 4, rowCount);
  const noisy = y.map((value, i) => value + 20 * X[i][0] * Math.sin(i / 9));
  return [{ intercept: true }, { intercept: false }, { intercept: true, weights }].flatMap((options) =>
    ESTIMATORS.map((estimator) => ({ X, y: noisy, options: { ...options, ...estimator } })),
  );
});
// 0 degrees of freedom stands for the normal distribution.
const statistics = [0, 1, 2, 7, 100, 1e7].flatMap((df) => [0, 1e-4, 0.5, 1.96, 8, 30].map((t) => [t, df]));
const expected = runPython(fileURLToPath(new URL("oracles/standard_errors.py", import.meta.url)), {
  cases,
  statistics,
});

test("standard errors, t values, p values and residuals match statsmodels", () => {
  cases.forEach(({ X, y, options }, k) => {
    const fit = lstsq(X, y, options);
    const start = options.intercept ? 0 : 1;
    const actual = {
      errors: [fit.interceptError, ...fit.standardErrors].slice(start),
      tValues: [fit.interceptTValue, ...fit.tValues].slice(start),
      pValues: [fit.interceptPValue, ...fit.pValues].slice(start),
      residuals: fit.computeResiduals(X, y),
    };
    for (const [name, values] of Object.entries(actual)) {
      assertClose(values, expected.fits[k][name], { tolerance: 1e-10, label: `case ${k}, ${name}` });
    }
  });
});

test("p values match SciPy's, far into the tails", () => {
  const actual = statistics.map(([t, df]) => computePValue(t, df || Infinity));
  assertClose(actual, expected.pValues, { tolerance: 1e-11 });
});

test.run();
