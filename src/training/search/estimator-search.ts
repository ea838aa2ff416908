// Grid search over one estimator, on the caller's folds.
import * as v from "valibot";
import { Booster, type BoosterOutput } from "../../boosting/booster.js";
import type { BoosterInput } from "../../boosting/feature-names.js";
import {
  type BoosterOptions,
  type GradientFunction,
  type ObjectiveName,
  parseBoosterOptions,
} from "../../boosting/training/options.js";
import { addErrorContext, QuantwasmError } from "../../core/errors.js";
import { parseOptions } from "../../core/options.js";
import type { Column } from "../../data/column.js";
import type { MatrixInput } from "../../data/matrix.js";
import { auc, correlation, logLoss, qlike, rmse, rmspe } from "../../metrics/scores.js";
import { Network, type NetworkOutput } from "../../neural/network.js";
import { type NetworkOptions, parseNetworkOptions } from "../../neural/options.js";
import { createScoringEntries, CrossValidator, type MetricFunction, type ScoringOptions } from "../cross-validation.js";
import { type Candidate, formatCandidate, type Grid, parseCandidates } from "./grid.js";
import { rankCandidates } from "./ranking.js";

/** Options of `train`, each with a list of values to try. */
export type OptionGrid<Options> = { readonly [Name in keyof Options]?: readonly Options[Name][] };

export interface GridSearchOptions<Options> extends ScoringOptions {
  /** Every combination is a candidate. A list of grids gives the candidates of each. */
  grid: OptionGrid<Options> | readonly OptionGrid<Options>[];
  /** The options of `train` that each candidate overrides. */
  options?: Options;
  /** The direction of `metric`. Required unless it is one of this package's metrics. */
  lowerIsBetter?: boolean;
}

export interface GridSearchResult<Model, Options> {
  /** The best candidate, trained on all labelled rows. */
  model: Model;
  /** Every candidate, best first, with its scores as in `crossValidate`. The best of many scores is optimistic. */
  ranking: { options: Options; score: number; foldScores: number[] }[];
}

/**
 * Cross-validates every combination of options in a grid, and trains the best on all rows.
 * @param kind `Booster` or `Network`.
 * @param X The features, as `kind.train` takes them.
 * @param y The labels. A row with a NaN label is not fitted.
 * @param search The grid, the folds, the metric, and any fixed options and weights.
 * @returns The trained winner, and the ranking.
 * @throws {QuantwasmError} `INVALID_ARGUMENT` for a malformed grid; `MISSING_OPTION`; `LIMIT_EXCEEDED` above 10,000
 * candidates; and the errors of `crossValidate` and `kind.train`. Each option's range is checked before the first fit.
 */
export function searchGrid<
  Objective extends ObjectiveName | GradientFunction = "squared",
  const Levels extends BoosterOptions["quantiles"] = [0.5],
>(
  kind: typeof Booster,
  X: BoosterInput,
  y: Column,
  search: GridSearchOptions<Omit<BoosterOptions, "weights">> & {
    options?: { objective?: Objective | GradientFunction; quantiles?: Levels };
    grid:
      | { objective?: readonly (Objective | GradientFunction)[]; quantiles?: readonly Levels[] }
      | readonly { objective?: readonly (Objective | GradientFunction)[]; quantiles?: readonly Levels[] }[];
  },
): GridSearchResult<Booster<BoosterOutput<Objective, Levels>>, BoosterOptions>;
export function searchGrid<Labels extends Column | MatrixInput>(
  kind: typeof Network,
  X: MatrixInput,
  y: Labels,
  search: GridSearchOptions<Omit<NetworkOptions, "weights">>,
): GridSearchResult<Network<NetworkOutput<Labels>>, NetworkOptions>;
export function searchGrid(
  kind: typeof Booster | typeof Network,
  X: BoosterInput,
  y: Column | MatrixInput,
  search: unknown,
): GridSearchResult<Booster | Network, object> {
  if (kind !== Booster && kind !== Network) {
    const message = "searchGrid takes Booster or Network as its first argument. For a pipeline, use searchSettings.";
    throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "kind" });
  }
  const schema = v.strictObject({
    ...createScoringEntries(),
    grid: v.custom<Grid>(() => true),
    options: v.optional(v.looseObject({})),
    lowerIsBetter: v.optional(v.boolean()),
  });
  const { grid, options, lowerIsBetter, ...scoring } = parseOptions(schema, search, "searchGrid");
  const isLowerBetter = lowerIsBetter ?? isLossMetric(scoring.metric);
  const entries = parseCandidates(grid, options, (merged) => {
    if (merged.weights !== undefined) {
      const message = "Pass `weights` beside `folds`, so that each fold gets those of its rows.";
      throw new QuantwasmError("INVALID_OPTION", message, { option: "weights" });
    }
    (kind === Booster ? parseBoosterOptions : parseNetworkOptions)(merged);
    return merged;
  });

  const validator = new CrossValidator<unknown, unknown>(X, y, scoring as ScoringOptions);
  const trainCandidate = (merged: Candidate, rows: { X: unknown; y: unknown; weights?: Column }) =>
    (kind as typeof Booster).train(rows.X as MatrixInput, rows.y as Column, { ...merged, weights: rows.weights });
  const scores = entries.map(({ candidate, options: merged }) => {
    try {
      const { score, foldScores } = validator.evaluateFit((X, y, { weights }) =>
        trainCandidate(merged, { X, y, weights }),
      );
      return { score, foldScores };
    } catch (error) {
      throw addErrorContext(`With ${formatCandidate(candidate)}.`, error);
    }
  });
  const ranked = rankCandidates(
    entries,
    scores.map(({ score }) => [score]),
    isLowerBetter,
    "the folds",
  );
  return {
    model: trainCandidate(ranked[0].options, validator.selectTrainingRows()),
    ranking: ranked.map(({ candidate, index }) => ({ options: candidate, ...scores[index] })),
  };
}

/** Whether lower is better for one of the public metrics. Throws for any other function. */
function isLossMetric(metric: MetricFunction): boolean {
  if (metric === auc || metric === correlation) return false;
  if (metric === rmse || metric === rmspe || metric === qlike || metric === logLoss) return true;
  const message = "searchGrid needs `lowerIsBetter`, because `metric` is not one of the built-in metrics.";
  throw new QuantwasmError("MISSING_OPTION", message, { option: "lowerIsBetter" });
}
