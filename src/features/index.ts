export { getAlpha158Expressions } from "./alpha158.js";
export type { Features } from "./compiler.js";
export { computeFeatures, type ComputeFeaturesOptions, type FeatureTable } from "./compute.js";
export type { LiveBar } from "./live-bar.js";
export { FeatureStream, type FeatureStreamOptions } from "./stream.js";
