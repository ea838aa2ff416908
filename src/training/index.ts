export { crossValidate } from "./cross-validation.js";
export type {
  CrossValidationOptions,
  CrossValidationResult,
  LabelSubset,
  MetricFunction,
  ScoringOptions,
} from "./cross-validation.js";
export { createKFoldSplits, type KFoldOptions } from "./k-fold.js";
export {
  type GridSearchOptions,
  type GridSearchResult,
  type OptionGrid,
  searchGrid,
} from "./search/estimator-search.js";
export type { IndexFold } from "./splits.js";
export type { Evaluation } from "./evaluation.js";
export type { ModelClass, PipelineModel } from "./model.js";
export type { EnsembleOptions, Progress, RunOptions } from "./options.js";
export type { Grid } from "./search/grid.js";
export { type SearchResult, searchSettings } from "./search/search.js";
export { walkForward, type WalkForwardOptions } from "./walk-forward.js";
