export { Booster, type BoosterOutput, type NamedContributions, type PredictOptions } from "./booster.js";
export type { BoosterInput, BoosterRow } from "./feature-names.js";
export type { ImportOptions } from "./formats/import.js";
export type {
  BoosterOptions,
  GradientFunction,
  TrainingHistory,
  TrainingProgress,
  ValidationSet,
} from "./training/options.js";
