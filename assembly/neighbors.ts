// Nearest neighbours and t-SNE.
export { CANBERRA, EUCLIDEAN, MANHATTAN, packTiles, TILE_POINTS } from "./neighbors/distance";
export { clearHeaps, searchQueries, sortHeaps } from "./neighbors/search";
export {
  computeAffinities,
  resetMotion,
  runDescentStep,
  runPowerIteration,
  symmetrizeAffinities,
} from "./neighbors/tsne";
export { addCovariance, computeColumnMeans, factorCovariance, subtractMeans, whitenRows } from "./neighbors/whiten";
