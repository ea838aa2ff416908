export { nearestNeighbors, type NeighborOptions, type Neighbors } from "./search.js";
export { tsne1d, type TsneOptions } from "./tsne.js";
