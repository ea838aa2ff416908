export { type ClustersOptions, fillClusters } from "./fill.js";
export type { ClusterEstimates, ClusterLinks, ClustersResult, ClusterValidation } from "./result.js";
