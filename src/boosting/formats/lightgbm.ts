// Constants of LightGBM's text model format.
import type { Link } from "../forest.js";

/** The bits of `decision_type`. */
export const CATEGORICAL = 1;
export const DEFAULT_LEFT = 2;
export const MISSING_ZERO = 4;
export const MISSING_NAN = 8;

export const OBJECTIVES: Readonly<Record<string, Link>> = {
  regression: "identity",
  regression_l1: "identity",
  huber: "identity",
  fair: "identity",
  quantile: "identity",
  mape: "identity",
  lambdarank: "identity",
  rank_xendcg: "identity",
  custom: "identity",
  poisson: "exp",
  gamma: "exp",
  tweedie: "exp",
  binary: "logistic",
  cross_entropy: "logistic",
  multiclassova: "logistic",
  cross_entropy_lambda: "softplus",
  multiclass: "softmax",
};

/** LightGBM's name for an unnamed feature. */
export const getDefaultName = (feature: number) => `Column_${feature}`;
