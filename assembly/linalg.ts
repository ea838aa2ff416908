// Least squares by Householder QR or Cholesky QR.
export { addGramRows, factorGram, needsResidualNorms } from "./linalg/cholesky";
export { getFactorBytes, initFactor } from "./linalg/factor";
export { getGramBytes } from "./linalg/gram";
export { BLOCK_ROWS, getBlockBytes } from "./linalg/householder";
export { addRows } from "./linalg/load-rows";
export { addResidualNorms, addResiduals, applyRefinement, needsRefinement } from "./linalg/refine";
export { computeR2, getSolveBytes, solveRegression } from "./linalg/solve";
