export { binBlock, chooseEdges, initBinner, SORT_COUNTER_BYTES, sortSample } from "./boosting/binning";
export {
  addLeafValues,
  computeClippedGradients,
  computeLogisticGradients,
  computeSoftmaxGradients,
  sumGradients,
} from "./boosting/gradients";
export {
  buildRootHistogram,
  getHistogramScratchBytes,
  MAX_PASS_WIDTH,
  splitAndBuildHistogram,
} from "./boosting/histogram";
export { BIN_BYTES, updateRootHistogram } from "./boosting/histogram-bin";
export { applySplit, getStripeBytes, initRootPartition, sampleRows } from "./boosting/partition";
export { selectWeightedQuantile } from "./boosting/quantile";
export { computeRowOrder, KEY_BITS, permuteRows } from "./boosting/reorder";
export { CATEGORICAL, resetBestSplits, SEARCH_SCRATCH_BYTES } from "./boosting/search";
export { CHUNK_ROWS, MAX_BINS } from "./boosting/sizes";
export { searchSplits } from "./boosting/split";
export { applyLink } from "./forest/links";
