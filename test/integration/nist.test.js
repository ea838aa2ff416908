// NIST's certified linear regressions. This file also prints the table in docs/least-squares.md.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { LeastSquares, lstsq } from "quantwasm";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { getDataPath } from "../support/environment.js";
import { runPython } from "../support/python.js";

const NAMES = [
  "Norris",
  "Pontius",
  "NoInt1",
  "NoInt2",
  "Filip",
  "Longley",
  ...[1, 2, 3, 4, 5].map((n) => `Wampler${n}`),
];
const CERTIFIED_DIGITS = 15;

function readDataset(name) {
  const text = readFileSync(getDataPath("nist", `${name}.dat`), "utf8");
  const parameters = [...text.matchAll(/^\s+B(\d+)\s+(\S+)\s+(\S+)\s*$/gm)].map((match) => match.slice(1).map(Number));
  const [first, last] = /Data\s+\(lines (\d+) to (\d+)/.exec(text).slice(1).map(Number);
  const rows = text
    .split("\n")
    .slice(first - 1, last)
    .map((line) => line.trim().split(/\s+/).map(Number));
  const powers = parameters.map(([power]) => power).filter(Boolean);
  return {
    name,
    X: rows.map(([, ...x]) => (x.length > 1 ? x : powers.map((power) => x[0] ** power))),
    y: rows.map(([y]) => y),
    intercept: parameters[0][0] === 0,
    estimates: parameters.map(([, estimate]) => estimate),
    errors: parameters.map(([, , error]) => error),
    residualStd: Number(/Standard Deviation +([\d.E+-]+)/.exec(text)[1]),
    r2: Number(/R-Squared +(\S+)/.exec(text)[1]),
  };
}

/** NIST's log relative error, for the worst of the values. Against a certified zero the error is absolute. */
function countCorrectDigits(actual, certified) {
  const errors = certified.map((value, i) => Math.abs(actual[i] - value) / (Math.abs(value) || 1));
  return Math.min(CERTIFIED_DIGITS, -Math.log10(Math.max(...errors)));
}

const datasets = NAMES.map(readDataset);
const problems = datasets.map(({ X, y, intercept, estimates }) => ({
  data: new Float64Array(X.flatMap((row) => (intercept ? [1, ...row] : row))),
  rows: X.length,
  cols: estimates.length,
  y: new Float64Array(y),
}));
const lapack = runPython(fileURLToPath(new URL("../../bench/peers/lstsq.py", import.meta.url)), { problems });
const table = {};

datasets.forEach(({ name, X, y, intercept, ...certified }, index) => {
  const prependIntercept = (first, rest) => (intercept ? [first, ...rest] : rest);
  const countCoefficientDigits = (fit) =>
    countCorrectDigits(prependIntercept(fit.intercept, fit.coefficients), certified.estimates);

  test(`${name} is solved at full rank, within a digit of the best LAPACK driver`, () => {
    const drivers = Object.values(lapack.results[index].drivers);
    const best = Math.max(...drivers.map(({ coefficients }) => countCorrectDigits(coefficients, certified.estimates)));
    const fit = lstsq(X, y, { intercept });
    const errors = countCorrectDigits(prependIntercept(fit.interceptError, fit.standardErrors), certified.errors);
    const r2 = countCorrectDigits([fit.r2], [certified.r2]);
    const row = { coefficients: countCoefficientDigits(fit), LAPACK: best, errors, r2 };
    table[name] = Object.fromEntries(Object.entries(row).map(([key, value]) => [key, Number(value.toFixed(1))]));
    assert.is(fit.rank, X[0].length);
    assert.ok(countCoefficientDigits(fit) >= best - 1, `${countCoefficientDigits(fit)} digits against ${best}`);
    assert.ok(Math.min(errors, r2, countCorrectDigits([fit.residualStd], [certified.residualStd])) >= 7);
  });

  test(`${name} keeps its rank and five digits when added a row at a time`, () => {
    const regression = new LeastSquares({ intercept });
    X.forEach((row, i) => regression.add([row], [y[i]]));
    assert.is(regression.solve().rank, X[0].length);
    assert.ok(countCoefficientDigits(regression.solve()) >= 5);
  });
});

test.after(() => {
  console.log(`\nCorrect digits (${lapack.version})`);
  console.table(table);
});
test.run();
