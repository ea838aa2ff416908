// The published estimator: minimum-norm least squares of each day's labels on the membership matrix, with an intercept.
import type { Matrix } from "../../data/matrix.js";
import { solveLeastSquares } from "../../linalg/lstsq.js";
import type { MembershipSegment, SampleSplit } from "./segment.js";

/** Returns an estimate for each query of each split. Splits with equal `observed` share one factorization. */
export function predictByRegression(
  { assets, baskets }: MembershipSegment,
  splits: readonly SampleSplit[],
  ridge: number,
): number[][] {
  const estimates = splits.map((): number[] => []);
  for (const group of Map.groupBy(splits.keys(), (index) => splits[index].observed.join()).values()) {
    const { observed } = splits[group[0]];
    const rows = observed.length;
    const cols = assets.length;
    if (!rows) continue;
    const data = new Float64Array(rows * cols);
    observed.forEach((k, i) =>
      baskets[k].columns.forEach((j, member) => (data[i * cols + j] = baskets[k].weights[member])),
    );
    const columns = group.map((index) => Float64Array.from(splits[index].labels));
    const y: Matrix = { layout: "columns", rows, cols: group.length, columns };
    solveLeastSquares({ layout: "flat", rows, cols, data }, y, { intercept: true, ridge }).forEach((fit, target) => {
      estimates[group[target]] = splits[group[target]].queries.map((k) => {
        const { columns, weights } = baskets[k];
        return columns.reduce((sum, j, member) => sum + weights[member] * fit.coefficients[j], fit.intercept);
      });
    });
  }
  return estimates;
}
