import type { IndexRange } from "../../../core/range.js";
import type { Panel } from "../../../data/panel.js";
import type { Ensemble } from "../../../ensemble/ensemble.js";
import type { NamedLearningCurve } from "../../../ensemble/fit-task.js";
import type { FitContext } from "../../../training/dataset.js";
import type { Plan } from "../../../training/plan.js";
import type { Fold } from "../../../training/splits.js";
import type { ReturnsDataset } from "../dataset.js";
import type { ExpressionSettings, ModelExpressions, NamedExpressions } from "../expressions.js";
import type { ResolvedReturnsOptions } from "../options.js";
import type { ReturnsSettings } from "../settings.js";

/** `train` is the range of time steps that may be fitted on. */
export interface ReturnsFitContext extends FitContext<ReturnsDataset, ResolvedReturnsOptions, Fold> {
  train: IndexRange;
}

export interface ReturnsFit {
  /** One ensemble for each label. */
  families: Ensemble[];
  curves: NamedLearningCurve[];
  /** In the first fold, an ensemble that was fitted on the start of its training range, and the steps after that. */
  validation?: { ensemble: Ensemble; steps: IndexRange };
}

/** One value for each row of a panel: what forecasts are scored against, and each family's label. */
export interface Targets {
  target: Float64Array;
  labels: Float64Array[];
}

export interface ReturnsPreset {
  models: readonly string[];
  /** The default of the option. Without it, that is `window`. */
  betaWindow?: number;
  /** Whether a net return needs two assets at the same time. */
  needsMarket: boolean;
  /** Whether an asset has no forecast until it is warm. */
  needsWarmup: boolean;
  /** Whether forecasts are expected returns, and labels are in units of the scale. */
  isCalibrated: boolean;
  /** The fraction of a training range that its earliest fit may have. */
  minTrainingFraction: number;
  /** Returns the default of the option `window`, for a history of `stepCount` time steps. */
  chooseWindow(horizon: number, stepCount: number): number;
  /** Returns the fraction of the time steps whose features are kept for training. */
  chooseSampleFraction(horizon: number, rowCount: number): number;
  /** `userFeatures` in the result are the inputs that are made of the user's. */
  createExpressions(
    settings: ExpressionSettings,
    fields: readonly string[],
    userFeatures: NamedExpressions,
  ): ModelExpressions & { userFeatures: NamedExpressions; minWarmup?: number };
  computeTargets(panel: Panel, settings: ReturnsSettings): Targets;
  fit(context: ReturnsFitContext): Plan<ReturnsFit>;
  /** Sets the blend weights of the folds' fits and of any final one after them, each from earlier folds only. */
  calibrate?(dataset: ReturnsDataset, fits: readonly ReturnsFit[], options: ResolvedReturnsOptions): ReturnsFit[];
}
