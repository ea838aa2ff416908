export { computeRowMeans, computeRowRanks, RANK_SCRATCH_BYTES_PER_VALUE } from "./rolling/cross";
