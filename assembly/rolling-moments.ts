export { slideMean, slideStd, slideSum, slideVariance, slideZScore } from "./rolling/windows";
