// What a forecasting method defines. Training, saving, search, threads, the queue and the report use only this.
import type * as v from "valibot";
import type { SerialFormat } from "../core/serialization.js";
import type { FitContext } from "./dataset.js";
import type { Evaluation, Metric } from "./evaluation.js";
import type { PresetName, ResolvedOptions } from "./options.js";
import { type Plan, runConcurrently, runSequentially } from "./plan.js";

/** The data of one training run, with the folds that are scored. */
export interface FoldedData<Fold = unknown> {
  folds: readonly Fold[];
  /** Fits one fold at a time, for folds that each compute large features of their own. */
  sequential?: boolean;
}

/** Everything that a model saves. `settings` is the part that users can read. */
export interface ModelState {
  settings: { preset: PresetName };
}

/** The metric, and a value that breaks ties in favour of the higher. */
export type SearchScore = [value: number, tieBreaker?: number];

/** The number of folds on which a search scores its candidates. */
export const SEARCH_FOLD_COUNT = 2;

/** One input, divided into rows that rank a search's candidates and rows that score its winner. */
export interface SearchSplit<Options, Data> {
  /** Names the ranking rows, as in "the 2,000 bars before the first scored span". */
  description: string;
  /** Builds the ranking rows with `SEARCH_FOLD_COUNT` folds, once for each set of `datasetOptions`. */
  buildRankingDataset(options: Options): Data;
  /** Builds the winner's data, whose folds score no ranking row. Default: the pipeline's `buildDataset`. */
  buildFinalDataset?(options: Options): Data;
}

export interface Pipeline<
  Input = unknown,
  Options extends ResolvedOptions<string> = ResolvedOptions<string>,
  Data extends FoldedData = FoldedData,
  Fit = unknown,
  State extends ModelState = ModelState,
  Result extends Evaluation = Evaluation,
> {
  /** The key in the registry, and the name of its command: "returns". */
  name: string;
  /** The name of its model class, for error messages. */
  modelName: string;
  metric: Metric;
  /** The data that `options.preset` selects. `models` is the default of that option. */
  presets: Readonly<Record<PresetName, { models: readonly string[] }>>;
  /** The schemas of the options that it has besides the shared ones, or that replace those. */
  createOptionEntries(): v.ObjectEntries;
  /** Throws for a combination of options that is invalid or has no effect. */
  validateOptions?(options: Options): void;
  /** Converts an input to plain data that can be copied to another thread. */
  normalizeInput?(input: Input, options: Options): Input;
  buildDataset(input: Input, options: Options): Data;
  /** Fits one fold's ensemble on its training rows only, or without a fold the final one. */
  fit(context: FitContext<Data, Options, Data["folds"][number]>): Plan<Fit>;
  /** Assembles the model's state and its out-of-fold evaluation. */
  assembleModel(
    dataset: Data,
    options: Options,
    foldFits: Fit[],
    finalFit: Fit,
  ): Plan<Trained<State, Result>> | Trained<State, Result>;
  /** The options, besides the ensemble's, that a grid may vary: those that change the features, and the others. */
  searchable: { datasetOptions: readonly string[]; fitOptions: readonly string[] };
  splitForSearch(input: Input, options: Options): SearchSplit<Options, Data>;
  /** Scores a candidate's fold fits on the ranking dataset. */
  scoreCandidate(dataset: Data, options: Options, foldFits: Fit[]): SearchScore;
  format: SerialFormat;
  serializeState(state: State): object;
  /** Validates and inverts `serializeState`. `body` has been migrated to the current format version. */
  deserializeState(body: unknown): State;
}

export interface Trained<State, Result> {
  state: State;
  evaluation: Result;
}

/** Fits every fold of `dataset` and then, if `includesFinal`, the final model. */
export function planFits(
  pipeline: Pipeline,
  dataset: FoldedData,
  options: ResolvedOptions<string>,
  includesFinal: boolean,
) {
  const contexts: FitContext<FoldedData, typeof options, unknown>[] = dataset.folds.map((fold, k) => ({
    title: `fold ${k + 1}`,
    dataset,
    options,
    fold,
  }));
  if (includesFinal) contexts.push({ title: "final model", dataset, options });
  return (dataset.sequential ? runSequentially : runConcurrently)(contexts.map((context) => pipeline.fit(context)));
}
