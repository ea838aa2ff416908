export { computePathStatistics, computeWindowStatistics } from "./microstructure/bucket-statistics";
export { aggregateNeighbors } from "./microstructure/neighbor-aggregates";
export { computeLogReturns, computeQuoteSeries } from "./microstructure/row-series";
export { estimateTickSizes } from "./microstructure/tick-size";
