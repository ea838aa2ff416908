// Rolling and exponentially weighted least squares.
export { getFactorBytes, initFactor } from "./linalg/factor";
export { addCompleteRows, getOutputStride, UNSOLVED, updateWithDecay } from "./linalg/moving";
export { updateWithSuffixes, writeSuffixFactors } from "./linalg/moving";
export { getSolveBytes } from "./linalg/solve";
export { countMoments, getTileBytes, resetMoments, updateMoments, writeSuffixMoments } from "./linalg/window-moments";
