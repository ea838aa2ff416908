// Robust standard errors and p values. They have their own binary, which the pipelines' bundles omit.
import * as v from "valibot";
import binary, { FactorOffsets, SandwichLayout } from "#wasm/inference";
import { QuantwasmError } from "../core/errors.js";
import { integerSchema } from "../core/options.js";
import { copyRows, sliceRows } from "../data/matrix.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import type { LinearSolution } from "./linear-fit.js";
import type { RegressionRows, ResolvedRegressionOptions } from "./options.js";
import { predictMatrix } from "./predict.js";
import { runWithSolver } from "./solver.js";

export const COVARIANCE_TYPES = ["classical", "hc0", "hc1", "hc2", "hc3", "hac"] as const;

/** An estimator of the coefficients' covariance. The names are those of statsmodels' `cov_type`. */
export type CovarianceType = (typeof COVARIANCE_TYPES)[number];

export interface CovarianceOptions {
  /**
   * How the standard errors are estimated. "hc0" to "hc3" allow for heteroskedasticity, and "hac" (Newey-West) also for
   * autocorrelation between rows in time order. Default "classical".
   */
  covariance?: CovarianceType;
  /** Required with "hac": the maximum lag of the Bartlett kernel, in rows. */
  lags?: number;
}

type InferenceOptions = ResolvedRegressionOptions & CovarianceOptions;

/** An even number, because the kernels process rows in pairs. */
const BLOCK_ROWS = 128;

const pool = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));

export function createCovarianceEntries() {
  return { covariance: v.optional(v.picklist(COVARIANCE_TYPES), "classical"), lags: v.optional(integerSchema(0)) };
}

/** Throws if `covariance` or `lags` conflicts with the other options or with `rowCount`. */
export function validateCovarianceOptions({ covariance, lags, ridge }: InferenceOptions, rowCount: number): void {
  if (covariance === "hac" && lags === undefined) {
    const message = 'lstsq: `covariance` "hac" needs `lags`. For labels that overlap by h rows, use at least h.';
    throw new QuantwasmError("MISSING_OPTION", message, { option: "lags" });
  }
  const createError = (option: string, problem: string) =>
    new QuantwasmError("INVALID_OPTION", `lstsq: \`${option}\` ${problem}.`, { option });
  if (covariance !== "hac" && lags !== undefined) throw createError("lags", 'has no effect without `covariance` "hac"');
  if (lags && lags >= rowCount) throw createError("lags", `is ${lags}, but must be below the ${rowCount} rows of X`);
  if (covariance !== "classical" && ridge) throw createError("covariance", "does not apply to a fit with a `ridge`");
}

/** Returns the two-sided p value of `t`. With infinite `degreesOfFreedom`, the distribution is normal. */
export function computePValue(t: number, degreesOfFreedom: number): number {
  return pool.run(({ kernels }) => kernels.computePValue(t, degreesOfFreedom));
}

/** Returns `solutions`, one for each column of `rows.y`, with sandwich standard errors in place of the classical ones. */
export function applyRobustErrors(
  solutions: LinearSolution[],
  rows: RegressionRows,
  options: InferenceOptions,
): LinearSolution[] {
  const { x, y, weights } = rows;
  const { covariance, lags = 0 } = options;
  if (covariance === "classical" || solutions[0].rank < x.cols || Number.isNaN(solutions[0].residualStd))
    return solutions;
  const interceptCount = Number(options.intercept);
  const columnCount = interceptCount + x.cols;
  const state = runWithSolver(options, { features: x.cols, targets: y.cols }, x.rows, (solver) => {
    solver.addRows(rows);
    return solver.state.slice();
  });
  return pool.run((workspace) => {
    const { kernels } = workspace;
    const fields = {
      factor: workspace.allocate(kernels.getFactorBytes(columnCount, y.cols, columnCount)),
      block: workspace.allocate(8 * BLOCK_ROWS * columnCount),
      stride: BLOCK_ROWS,
      weights: workspace.copyIn(new Float64Array(BLOCK_ROWS).fill(1)),
      scales: workspace.allocate(8 * BLOCK_ROWS),
      leveragePower: covariance === "hc3" ? 2 : Number(covariance === "hc2"),
      lags,
    };
    const sandwich = workspace.copyInStruct(SandwichLayout, fields);
    const residuals = workspace.allocate(8 * BLOCK_ROWS * y.cols);
    const accumulators = solutions.map(({ interceptError, standardErrors }) =>
      [interceptError, ...standardErrors].slice(1 - interceptCount).map((classicalError) => {
        const address = workspace.allocateZeroed(kernels.getAccumulatorBytes(lags));
        workspace.doubles[address / 8] = classicalError || 1;
        return address;
      }),
    );
    const { doubles } = workspace;
    kernels.initFactor(fields.factor, interceptCount, columnCount, y.cols, columnCount);
    doubles.set(state, (fields.factor + FactorOffsets.rows) / 8);

    for (let start = 0; start < x.rows; start += BLOCK_ROWS) {
      const end = Math.min(start + BLOCK_ROWS, x.rows);
      const block = sliceRows(x, start, end);
      copyRows(x, start, end, doubles.subarray(fields.block / 8 + interceptCount * BLOCK_ROWS), 1, BLOCK_ROWS);
      copyRows(y, start, end, doubles.subarray(residuals / 8), 1, BLOCK_ROWS);
      if (weights) doubles.set(weights.subarray(start, end), fields.weights / 8);
      kernels.solveBlock(sandwich, block.rows);
      solutions.forEach((solution, target) => {
        const address = residuals + 8 * BLOCK_ROWS * target;
        predictMatrix(solution, block).forEach((prediction, i) => (doubles[address / 8 + i] -= prediction));
        accumulators[target].forEach((sums, j) => kernels.addInfluences(sandwich, sums, j, address, start, block.rows));
      });
    }

    return solutions.map((solution, target) => {
      const correction = covariance === "hc1" ? Math.sqrt(solution.rows / (solution.rows - columnCount)) : 1;
      const errors = accumulators[target].map((sums) => correction * kernels.finishStandardError(sums, lags, x.rows));
      const standardErrors = Float64Array.from(errors.slice(interceptCount));
      return { ...solution, standardErrors, interceptError: interceptCount ? errors[0] : NaN };
    });
  });
}
