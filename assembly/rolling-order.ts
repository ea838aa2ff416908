export { QUANTILE_SCRATCH_BYTES, slideQuantile, slideRank } from "./rolling/order";
