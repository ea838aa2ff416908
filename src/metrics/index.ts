export type { Estimate } from "./interval.js";
export { auc, correlation, logLoss, qlike, rmse, rmspe } from "./scores.js";
