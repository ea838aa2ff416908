export type { CovarianceOptions, CovarianceType } from "./inference.js";
export { LeastSquares } from "./least-squares.js";
export { LinearFit } from "./linear-fit.js";
export { lstsq, type LstsqOptions } from "./lstsq.js";
export * from "./moving.js";
export type { RegressionOptions } from "./options.js";
export type { MovingFit, MovingFits } from "./stream.js";
