export type { ActionsColumns } from "./columns.js";
export type { ActionsEvaluation, ActionsScore } from "./evaluate.js";
export { ActionsModel, type TrainedActionsModel } from "./model.js";
export type { ActionsModelOptions } from "./options.js";
export type { ActionsDecisions } from "./policy.js";
export type { ActionsStream, Decision } from "./stream.js";
export { utility, type UtilityScore } from "./utility.js";
