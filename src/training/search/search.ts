// Ranks candidates on data that ends before every scored row, then trains and scores the best candidate.
import { addErrorContext } from "../../core/errors.js";
import { pluralize } from "../../core/format.js";
import { formatSuggestion } from "../../core/options.js";
import { createLocalExecutor } from "../local-executor.js";
import { getPipeline, type ModelClass, planTraining } from "../model.js";
import { parsePipelineOptions, type ResolvedOptions } from "../options.js";
import { type FoldedData, type Pipeline, planFits, type SearchScore } from "../pipeline.js";
import { createBatchPlan, mapBatches, type Plan, runConcurrently, runPlan } from "../plan.js";
import { fitDistinctTasks } from "./deduplicate.js";
import { type Candidate, createGridError, formatCandidate, type Grid, parseCandidates } from "./grid.js";
import { rankCandidates } from "./ranking.js";

export interface SearchResult<Model> {
  /** The winner, trained on all the data. Its `evaluation` is from rows that took no part in the ranking. */
  model: Model;
  /** The name of the metric that ranks the candidates. Higher is better, except for RMSPE. */
  metric: string;
  /** Every candidate, best first. The best of many scores is biased upward, so quote the model's evaluation instead. */
  ranking: { options: Candidate; score: number }[];
}

const ENSEMBLE_OPTIONS = ["models", "members", "trees", "modelsPerKind", "seed"];
/** Enough tasks for a hundred workers, while memory stays independent of the grid's size. */
const MAX_CONCURRENT_CANDIDATES = 32;

/**
 * Ranks every combination of options in a grid on inner folds, and trains the best.
 * @param kind `ReturnsModel`, `ActionsModel` or `VolatilityModel`.
 * @param input The data, as `kind.train` takes it.
 * @param grid Options of `kind.train`, each with a list of values.
 * @param options The options that each candidate overrides.
 * @throws {QuantwasmError} `INVALID_ARGUMENT` if the grid varies what is scored, and any error of `kind.train`.
 */
export function searchSettings<Input, Options, Model>(
  kind: ModelClass<Input, Options, Model>,
  input: NoInfer<Input>,
  grid: Grid,
  options?: NoInfer<Options>,
): SearchResult<Model> {
  const executor = createLocalExecutor(parsePipelineOptions(getPipeline(kind), options));
  return runPlan(planSearch(kind, input, grid, options), executor);
}

/** Expands a grid, and validates each candidate as far as is possible without data. */
export function parseGrid(pipeline: Pipeline, grid: Grid, options: unknown) {
  const searchable = [...ENSEMBLE_OPTIONS, ...pipeline.searchable.datasetOptions, ...pipeline.searchable.fitOptions];
  const rejectFixedOption = (candidate: Candidate) => {
    const fixedOption = Object.keys(candidate).find((name) => !searchable.includes(name));
    if (fixedOption === undefined) return;
    throw createGridError(
      `A grid cannot vary "${fixedOption}": it may vary how forecasts are made, but not what is scored. ${formatSuggestion(fixedOption, searchable)}`,
    );
  };
  return parseCandidates(grid, options, (merged) => parsePipelineOptions(pipeline, merged), rejectFixedOption);
}

export function* planSearch<Model>(
  kind: ModelClass<never, never, Model>,
  input: unknown,
  grid: Grid,
  options: unknown,
): Plan<SearchResult<Model>> {
  const pipeline = getPipeline(kind);
  const { metric, searchable } = pipeline;
  const entries = parseGrid(pipeline, grid, options);
  const split = pipeline.splitForSearch(input, parsePipelineOptions(pipeline, options));
  const scores: SearchScore[] = [];
  const groups = Map.groupBy(entries, ({ candidate }) =>
    JSON.stringify(searchable.datasetOptions.map((name) => candidate[name])),
  );
  try {
    for (const group of groups.values()) {
      const dataset = split.buildRankingDataset(group[0].options);
      for (let start = 0; start < group.length; start += MAX_CONCURRENT_CANDIDATES) {
        const batch = group.slice(start, start + MAX_CONCURRENT_CANDIDATES);
        const plans = batch.map((entry) => planCandidate(pipeline, dataset, entry.options, entry.index));
        (yield* mapBatches(runConcurrently(plans), fitDistinctTasks)).forEach(
          (score, k) => (scores[batch[k].index] = score),
        );
      }
    }
  } catch (error) {
    throw addErrorContext(`A search ranks its candidates on ${split.description}.`, error);
  }

  const ranked = rankCandidates(entries, scores, metric.lowerIsBetter, split.description);
  const [winner] = ranked;
  const dataset = split.buildFinalDataset?.(winner.options) ?? pipeline.buildDataset(input, winner.options);
  const model = yield* planTraining(kind, dataset, winner.options);
  model.evaluation.notes.push(
    `A search of ${pluralize(entries.length, "candidate")} chose ${formatCandidate(winner.candidate)}, from ${split.description}.`,
  );
  const ranking = ranked.map(({ candidate, index }) => ({ options: candidate, score: scores[index][0] }));
  return { model: model as Model, metric: metric.name, ranking };
}

function* planCandidate(
  pipeline: Pipeline,
  dataset: FoldedData,
  options: ResolvedOptions<string>,
  index: number,
): Plan<SearchScore> {
  const foldFits = yield* mapBatches(planFits(pipeline, dataset, options, false), (tasks) =>
    createBatchPlan(tasks.map((task) => ({ ...task, title: `candidate ${index + 1}, ${task.title}` }))),
  );
  return pipeline.scoreCandidate(dataset, options, foldFits);
}
