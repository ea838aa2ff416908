// Robust standard errors and p values of a least-squares fit.
export { getFactorBytes, initFactor } from "./linalg/factor";
export { computePValue } from "./inference/p-value";
export { addInfluences, finishStandardError, getAccumulatorBytes, solveBlock } from "./inference/sandwich";
