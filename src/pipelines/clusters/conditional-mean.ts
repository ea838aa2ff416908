// The default estimator: the Gaussian conditional mean q S X' (X S X')⁺ y, where S is the second-moment matrix of the
// assets' returns in the target hour. Returns are heavy-tailed, so the solve is iteratively reweighted: each asset's
// idiosyncratic variance grows with its estimated idiosyncratic return.
import { solveLeastSquares } from "../../linalg/lstsq.js";
import type { SecondMoments } from "./covariance.js";
import type { MembershipSegment, SampleSplit } from "./segment.js";

const REWEIGHTING_COUNT = 3;
/** Fraction of an asset's squared idiosyncratic return, divided by `varianceRatio`, that is added to its variance. */
const JUMP_FRACTION = 0.5;
/** Above QR's default tolerance, because forming X S X' adds rounding error to linearly dependent rows. */
const RANK_TOLERANCE = 1e-11;

/** Returns an estimate for each of `queries`. */
export function predictConditionalMean(
  { baskets }: MembershipSegment,
  { common, idiosyncratic }: SecondMoments,
  { observed, labels, queries }: SampleSplit,
): number[] {
  const n = baskets.length;
  const rows = observed.length;
  /** The nonzero entries of each column of X. */
  const entriesByAsset = Array.from(idiosyncratic, (): { row: number; weight: number }[] => []);
  observed.forEach((k, row) => {
    baskets[k].columns.forEach((column, j) => entriesByAsset[column].push({ row, weight: baskets[k].weights[j] }));
  });
  const y = Float64Array.from(labels);
  const data = new Float64Array(rows * rows);
  const variances = idiosyncratic.slice();
  /** The conditional mean of each asset's idiosyncratic return. */
  const residuals = new Float64Array(variances.length);

  const solveSystem = () => {
    for (let i = 0; i < rows; i++)
      for (let j = 0; j < rows; j++) data[i * rows + j] = common[observed[i] * n + observed[j]];
    entriesByAsset.forEach((entries, column) => {
      for (const a of entries)
        for (const b of entries) data[a.row * rows + b.row] += variances[column] * a.weight * b.weight;
    });
    const [{ coefficients }] = solveLeastSquares(
      { layout: "flat", rows, cols: rows, data },
      { layout: "columns", rows, cols: 1, columns: [y] },
      { tolerance: RANK_TOLERANCE },
    );
    entriesByAsset.forEach((entries, j) => {
      residuals[j] = variances[j] * entries.reduce((total, { row, weight }) => total + weight * coefficients[row], 0);
    });
    return coefficients;
  };

  let solution = solveSystem();
  for (let iteration = 0; iteration < REWEIGHTING_COUNT; iteration++) {
    // Ratio of the target hour's variance to that of the adjacent hours.
    const varianceRatio = solution.reduce((total, value, row) => total + value * y[row], 0) / rows;
    if (!(varianceRatio > 0 && varianceRatio < Infinity)) break;
    residuals.forEach(
      (value, j) => (variances[j] = idiosyncratic[j] + (JUMP_FRACTION * value * value) / varianceRatio),
    );
    solution = solveSystem();
  }
  return queries.map((k) => {
    const { columns, weights } = baskets[k];
    const commonReturn = observed.reduce((total, other, row) => total + common[k * n + other] * solution[row], 0);
    return columns.reduce((total, column, member) => total + weights[member] * residuals[column], commonReturn);
  });
}
