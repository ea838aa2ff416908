// The supporting types of the root entry's signatures. test/integration/types.test.js checks that none is missing.
export type { Forest, Link, Tree } from "./boosting/forest.js";
export type { ImportanceKind } from "./boosting/importance.js";
export type { SerializedForest } from "./boosting/serialization.js";
export type { CategoryCodes, TextCategories } from "./boosting/text-categories.js";
export type {
  BinOptions,
  FitOptions as BoosterFitOptions,
  MetricName as BoosterMetricName,
  ObjectiveName as BoosterObjectiveName,
} from "./boosting/training/options.js";
export type { RequireOne } from "./core/options.js";
export type { RevisableStream } from "./core/revisable-stream.js";
export type { ColumnOptions } from "./data/bar-columns.js";
export type { BarsOptions, BarsTable, Candles } from "./data/bars.js";
export type { ArrowChunk, ArrowVector, Floats } from "./data/column.js";
export type { RowMajor } from "./data/matrix.js";
export type { Calendar, Closure } from "./data/quality/calendar.js";
export type { Finding, FindingKind } from "./data/quality/findings.js";
export type { ArrowTable, TableColumn } from "./data/table.js";
export type { TimeColumn, TimeUnit } from "./data/time.js";
export type { FeatureImportance } from "./ensemble/ensemble.js";
export type { EstimatorKind } from "./ensemble/estimator.js";
export type { MemberOptions } from "./ensemble/estimator-options.js";
export type { LearningCurve, NamedLearningCurve } from "./ensemble/fit-task.js";
export type { FeatureColumn } from "./features/batch.js";
export type { Dtype } from "./features/engine.js";
export type { FieldValue } from "./features/live-bar.js";
export type { LinearSolution } from "./linalg/linear-fit.js";
export type { RegressionStream, Target as RegressionTarget } from "./linalg/stream.js";
export type { DistanceMetric } from "./neighbors/search.js";
export type { Activation, Loss as NetworkLoss } from "./neural/layers.js";
export type { NamedOutput, NetworkOutput } from "./neural/network.js";
export type { NetworkMetricName, LearningRateSchedule } from "./neural/options.js";
export type { DateValue } from "./pipelines/actions/options.js";
export type { ActionsSettings } from "./pipelines/actions/policy.js";
export type { EstimateRule } from "./pipelines/clusters/estimate.js";
export type { ColumnNames as ClusterColumnNames, Key as ClusterKey } from "./pipelines/clusters/input.js";
export type { LinkingSummary } from "./pipelines/clusters/link.js";
export type { NamedAsset, Naming as ClusterNaming } from "./pipelines/clusters/naming.js";
export type { ModelExpressions, NamedExpressions } from "./pipelines/returns/expressions.js";
export type { BucketKeys } from "./pipelines/volatility/buckets/bucket-features.js";
export type { BucketGrid, Layout as BucketLayout } from "./pipelines/volatility/buckets/grid.js";
export type { TableOptions as VolatilityTableOptions } from "./pipelines/volatility/buckets/reading.js";
export type { Drift as VolatilityDrift } from "./pipelines/volatility/drift.js";
export type { VolatilityScores } from "./pipelines/volatility/evaluate.js";
export type { BucketFold, Folds as VolatilityFolds } from "./pipelines/volatility/folds.js";
export type {
  ModelName as VolatilityMemberName,
  VolatilityObjective,
  VolatilitySettings,
} from "./pipelines/volatility/settings.js";
export type { Cell as VolatilityCell } from "./pipelines/volatility/stream.js";
export type { OrderOptions as TimeOrderOptions } from "./pipelines/volatility/time-order.js";
export type { CostOptions } from "./portfolio/costs.js";
export type { ValuesByAsset } from "./portfolio/position-stream.js";
export type { CrossStream } from "./rolling/cross.js";
export type { WindowFields } from "./rolling/options.js";
export type { RangeStream } from "./rolling/ranges.js";
export type {
  PairStream,
  PushAllOptions,
  SeriesStream,
  Stream as StatisticStream,
  Value as StreamValue,
} from "./rolling/stream.js";
export type { FoldBounds } from "./training/evaluation.js";
export type { TrainedModel } from "./training/model.js";
export type { PresetName } from "./training/options.js";
export type { Candidate, GridEntry } from "./training/search/grid.js";
