export { slideMax, slideMin, slideNorm, slideRootMean } from "./rolling/windows";
