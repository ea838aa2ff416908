export { BITMASK_SCRATCH_BYTES, BLOCK_ROWS, buildColumnIndexes, predictByBitmask } from "./forest/bitmask";
export { MASK_BYTES } from "./forest/conditions";
export { applyLink } from "./forest/links";
export {
  BINNED_NODE_MARKER,
  encodeThresholds,
  MAX_TRAVERSAL_ROWS,
  predictByTraversal,
  TRAVERSAL_SCRATCH_BYTES,
} from "./forest/traversal";
