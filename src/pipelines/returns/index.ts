export type { ReturnsEvaluation } from "./evaluate.js";
export type { InformationCoefficients } from "./information-coefficient.js";
export { type ReturnsPredictOptions, ReturnsModel, type TrainedReturnsModel } from "./model.js";
export type { Duration, ReturnsModelOptions } from "./options.js";
export type { ReturnsForecasts } from "./predict.js";
export type { ReturnsSettings } from "./settings.js";
export { type MarketOptions, simulateMarket } from "./simulate.js";
export type { Bar, PushOptions, ReturnsStream } from "./stream.js";
