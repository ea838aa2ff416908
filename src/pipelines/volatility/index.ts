export { VolatilityData, type VolatilityInput } from "./buckets/data.js";
export type { VolatilityTables } from "./buckets/reading.js";
export { bucketFeatures } from "./buckets/bucket-features.js";
export type { VolatilityEvaluation } from "./evaluate.js";
export type { VolatilityForecasts } from "./forecaster.js";
export { type TrainedVolatilityModel, VolatilityModel } from "./model.js";
export { recoverTimeOrder } from "./time-order.js";
export type { VolatilityOptions } from "./settings.js";
export type { BucketForecast, GapOptions, VolatilityRows, VolatilityStream } from "./stream.js";
