// Prediction by tree traversal. Many traversals advance in lockstep without data-dependent branches, so that the
// processor overlaps their loads.
import { assertInBounds } from "../common/assert";
import { searchThresholds } from "./bins";

/** Traversals per batch. They are grouped by tree, so a large tree is read once for all rows. */
const BATCH_SIZE: u32 = 512;
/** A traversal is a node address and a record address. At this offset from it is the address that receives its leaf. */
const RESULT_OFFSET: u32 = 8 * BATCH_SIZE + 64;
const LATER_STEPS = 3;
export const MAX_TRAVERSAL_ROWS: u32 = 256;
export const TRAVERSAL_SCRATCH_BYTES: u32 = 2 * RESULT_OFFSET;

/**
 * Each row has a record: a key per value with NaN lowest, the same with NaN highest, the minimum key, the leaf reached
 * in each tree, and the bins of the lookups. Keys are integers with the same order as the values, because integer
 * comparisons have lower latency.
 */
@unmanaged
class TraversalModel {
  featureCount: u32;
  /** Byte offsets in a record of the keys with NaN highest, and of the leaves. */
  highKeys: u32;
  leaves: u32;
  recordBytes: u32;
  lookups: u32;
  lookupsEnd: u32;
  roots: u32;
  treeCount: u32;
  outputCount: u32;
  base: u32;
  steps: u32;
}

/** A feature whose splits need its bin. `value` and `bin` are offsets in a record. */
@unmanaged
class BinLookup {
  value: u32;
  thresholds: u32;
  thresholdsEnd: u32;
  bin: u32;
}

/**
 * A traversal moves to `firstChild`, or to the next node after it if the key at offset `input` of the record exceeds
 * `threshold`, which is stored as a key. A leaf holds its value in `threshold`, reads the minimum key, and is its own
 * first child.
 */
@unmanaged
class Node {
  threshold: f64;
  input: u32;
  firstChild: u32;
}

/** Overlays a Node whose split has several thresholds. `input` is the offset of a bin in the record. */
@unmanaged
class BinnedNode {
  /** Address of a bit per bin, set for the second child. */
  sideBits: u32;
  /** BINNED_NODE_MARKER, which as the high word of a key exceeds that of any number. */
  marker: i32;
  input: u32;
}

export const BINNED_NODE_MARKER: i32 = i32.MAX_VALUE;

/** Converts the thresholds of the splits among `count` nodes to keys, by inverting a negative number's magnitude. */
export function encodeThresholds(nodes: u32, count: u32): void {
  for (let at = nodes; at < nodes + count * offsetof<Node>(); at += offsetof<Node>()) {
    const node = changetype<Node>(at);
    if (node.firstChild != at && node.threshold < 0) store<i64>(at, load<i64>(at) ^ i64.MAX_VALUE);
  }
}

/**
 * Writes the row-major `scores` of up to MAX_TRAVERSAL_ROWS rows of row-major `x`. `scratch` needs
 * TRAVERSAL_SCRATCH_BYTES plus a record per row.
 */
export function predictByTraversal(address: u32, x: u32, rowCount: u32, scores: u32, scratch: u32): void {
  const model = changetype<TraversalModel>(address);
  const recordBytes = model.recordBytes;
  const records = scratch + TRAVERSAL_SCRATCH_BYTES;
  const recordsEnd = records + rowCount * recordBytes;
  assert(rowCount >= 1 && rowCount <= MAX_TRAVERSAL_ROWS, "rowCount must be from 1 to MAX_TRAVERSAL_ROWS");
  assertInBounds(scratch, recordsEnd - scratch);
  assertInBounds(scores, rowCount * (model.outputCount << 3));
  for (let record = records; record < recordsEnd; record += recordBytes, x += model.featureCount << 3) {
    fillRecord(model, x, record);
  }
  const rootsEnd = model.roots + (model.treeCount << 2);
  for (let root = model.roots; root < rootsEnd;) {
    const groupEnd = min(root + ((BATCH_SIZE / rowCount) << 2), rootsEnd);
    let end = scratch;
    for (let record = records; record < recordsEnd; record += recordBytes) {
      const results = record + model.leaves - model.roots;
      for (let at = root; at < groupEnd; at += 4, end += 8) {
        store<u32>(end, results + at, RESULT_OFFSET);
        store<u32>(end, load<u32>(at));
        store<u32>(end, record, 4);
      }
    }
    if (model.lookups == model.lookupsEnd) advanceToLeaves<Plain>(scratch, end, model.steps);
    else advanceToLeaves<Binned>(scratch, end, model.steps);
    root = groupEnd;
  }
  const stride = model.outputCount << 2;
  for (let record = records; record < recordsEnd; record += recordBytes) {
    const leaves = record + model.leaves;
    const end = leaves + (model.treeCount << 2);
    for (let output: u32 = 0; output < stride; output += 4, scores += 8) {
      let score = load<f64>(model.base + (output << 1));
      for (let at = leaves + output; at < end; at += stride) score += changetype<Node>(load<u32>(at)).threshold;
      store<f64>(scores, score);
    }
  }
}

function fillRecord(model: TraversalModel, x: u32, record: u32): void {
  const highKeys = record + model.highKeys;
  for (let at: u32 = 0, end = model.featureCount << 3; at < end; at += 16) {
    // Adding zero makes -0 equal to 0.
    const pair = f64x2.add(v128.load(x + at), f64x2.splat(0));
    const key = v128.xor(pair, i64x2.shr_u(i64x2.shr_s(pair, 63), 1));
    const missing = f64x2.ne(pair, pair);
    const low = v128.or(v128.andnot(key, missing), i64x2.shl(missing, 63));
    v128.store(record + at, low);
    v128.store(highKeys + at, v128.xor(low, missing));
  }
  store<i64>(record + model.leaves - 8, i64.MIN_VALUE);
  for (let at = model.lookups; at < model.lookupsEnd; at += offsetof<BinLookup>()) {
    const lookup = changetype<BinLookup>(at);
    const value = load<f64>(x + lookup.value);
    const position = isNaN(value)
      ? lookup.thresholdsEnd + 8
      : searchThresholds(value, lookup.thresholds, lookup.thresholdsEnd);
    store<u64>(record + lookup.bin, (position - lookup.thresholds) >> 3);
  }
}

/** Whether any node is a BinnedNode. A type parameter, so that each case is compiled separately. */
type Plain = u8;
type Binned = u16;

/**
 * Advances every traversal to its leaf. Removing finished traversals costs more than a step, so it is done after the
 * first `steps` steps and then every LATER_STEPS.
 */
function advanceToLeaves<Kind>(traversals: u32, end: u32, steps: u32): void {
  for (; end > traversals; steps = LATER_STEPS) {
    // The loop is unrolled by 4, so the batch is padded with copies of the first traversal.
    const first = v128.load64_splat(traversals);
    v128.store(end, first);
    v128.store(end, first, 16);
    for (; steps > 0; steps--) {
      for (let at = traversals; at < end; at += 32) {
        store<u32>(at, getNextNode<Kind>(load<u32>(at, 0), load<u32>(at, 4)), 0);
        store<u32>(at, getNextNode<Kind>(load<u32>(at, 8), load<u32>(at, 12)), 8);
        store<u32>(at, getNextNode<Kind>(load<u32>(at, 16), load<u32>(at, 20)), 16);
        store<u32>(at, getNextNode<Kind>(load<u32>(at, 24), load<u32>(at, 28)), 24);
      }
    }
    let kept = traversals;
    for (let at = traversals; at < end; at += 8) {
      const node = load<u32>(at);
      const record = load<u32>(at, 4);
      const result = load<u32>(at, RESULT_OFFSET);
      store<u32>(result, node);
      store<u32>(kept, node);
      store<u32>(kept, record, 4);
      store<u32>(kept, result, RESULT_OFFSET);
      kept += (<u32>(changetype<Node>(node).firstChild != node)) << 3;
    }
    end = kept;
  }
}

// @ts-ignore: decorator
@inline
function getNextNode<Kind>(node: u32, record: u32): u32 {
  const input = record + changetype<Node>(node).input;
  let side = <u32>(load<i64>(input) > load<i64>(node, offsetof<Node>("threshold")));
  if (sizeof<Kind>() == sizeof<Binned>()) {
    const binned = <u32>(changetype<BinnedNode>(node).marker == BINNED_NODE_MARKER);
    const bin = load<u32>(input);
    side |= (load<u32>((changetype<BinnedNode>(node).sideBits + ((bin >> 5) << 2)) & -binned) >> bin) & binned;
  }
  const first = changetype<Node>(node).firstChild;
  return select<u32>(first + offsetof<Node>(), first, side);
}
