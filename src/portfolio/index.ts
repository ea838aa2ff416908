export { type BacktestOptions, type BacktestResult, runBacktest } from "./backtest.js";
export {
  computeEwCovarianceMatrix,
  type CovarianceMatrix,
  type CovarianceMatrixOptions,
  EwCovarianceMatrix,
} from "./covariance.js";
export type { ForecastTable, Positions, PositionTable } from "./long-table.js";
export { type PositionBar, PositionStream } from "./position-stream.js";
export { type BatchPositionOptions, computePositions } from "./positions.js";
export type { PositionOptions } from "./sizer.js";
