// The data structures of the feature interpreter.
//
// A block holds the bars of consecutive times. Its columns are asset-major: each asset's bars form one segment, and a
// bar's index in a column is its position. A tile is a run of segments whose intermediate values fit in the cache.
import { Doubles, Ints } from "../common/shared-kernel";

// An operand is `4 * index + storage`, where storage is one of these four.
export const TILE_REGISTER = 0;
export const BLOCK_COLUMN = 1;
export const OUTPUT_COLUMN = 2;
export const CONSTANT = 3;
/** A constant is stored as two vectors, which one iteration of an element-wise loop reads. */
export const CONSTANT_BYTES = 32;

export type Kernel = (instruction: Instruction, tile: Tile) => void;


@unmanaged
export class Instruction {
  /** The function table index of a `Kernel`. */
  kernel: u32;
  target: u32;
  /** The inputs: operands, or for a window kernel the offsets of histories in an asset's state. */
  a: u32;
  b: u32;
  c: u32;
  /** Offsets in an asset's state: of the timeframe's `Frame`, of this instruction's variables, and of its cache. */
  frame: usize;
  variables: usize;
  cache: usize;
  /** The number of slots or values in the cache. */
  capacity: i32;
  length: i32;
  minPeriods: f64;
  parameter: f64;
}

/** The indices, among all of an asset's bars of one timeframe, of those in the current block. */
@unmanaged
export class Frame {
  start: f64;
  end: f64;
}


@unmanaged
export class Segment {
  /** The address of the asset's state. */
  state: usize;
  position: i32;
  length: i32;
}

/** Bars of one asset at consecutive time steps, from `step` on. */
@unmanaged
export class Span {
  position: i32;
  step: i32;
  length: i32;
}


@unmanaged
export class Block {
  constants: usize;
  columns: usize;
  columnBytes: usize;
  outputs: usize;
  outputBytes: usize;
  bytesPerOutput: usize;
  /** Each thread has `threadBytes` from `threads` on: a `Tile`, `scratchBytes` of scratch, and its registers. */
  threads: usize;
  threadBytes: usize;
  scratchBytes: usize;
  registerBytes: usize;
  segments: usize;
  /** Tile k has the segments `tileOffsets[k]` to `tileOffsets[k + 1] - 1`. */
  tileOffsets: Ints;
  /** Time step t has the rows `rowOffsets[t]` to `rowOffsets[t + 1] - 1`. */
  rowOffsets: Ints;
  /** The position of each row, and the same permutation as the two lists of permutation.ts. */
  positions: Ints;
  quads: usize;
  quadsEnd: usize;
  pairs: usize;
  pairsEnd: usize;
  /** The `Span`s of all segments, in position order. */
  spans: usize;
  spansEnd: usize;
  /** The address of the state that belongs to no asset. */
  globalState: usize;
}

/** One thread's view of a tile. In a cross-asset stage, `start` and `end` are time steps instead of positions. */
@unmanaged
export class Tile {
  /** By storage: the address of position `start` in the first column, and the bytes between columns. */
  bases: v128;
  strides: v128;
  block: Block;
  start: i32;
  end: i32;
  firstSegment: usize;
  endSegment: usize;
  scratch: usize;


  @inline getAddress(operand: u32): usize {
    const entry = changetype<usize>(this) + ((operand & 3) << 2);
    return load<u32>(entry) + (operand >> 2) * load<u32>(entry, 16);
  }

  /** Returns the values of `segment` in the float64 column at `address`. */
  @inline getValues(address: usize, segment: Segment): Doubles {
    return changetype<Doubles>(address + ((<usize>(segment.position - this.start)) << 3));
  }
}


@inline export function isConstant(operand: u32): bool {
  return (operand & 3) == CONSTANT;
}

/** Returns the handle by which an instruction refers to `kernel`. */
@inline export function registerKernel(kernel: Kernel): u32 {
  return kernel.index;
}


@inline export function getFrame(instruction: Instruction, segment: Segment): Frame {
  return changetype<Frame>(segment.state + instruction.frame);
}


@inline export function getVariables(instruction: Instruction, segment: Segment): Doubles {
  return changetype<Doubles>(segment.state + instruction.variables);
}

/** Converts a double that holds a 32-bit integer. Adding 1.5 * 2^52 is faster than a saturating conversion. */
@inline export function toIndex(value: f64): i32 {
  return <i32>reinterpret<i64>(value + 6755399441055744.0);
}

/** Copies `count` doubles toward lower or disjoint addresses. For a few values it is faster than `memory.copy`. */
@inline export function copyDoubles(target: usize, source: usize, count: i32): void {
  if (count > 64) return memory.copy(target, source, (<usize>count) << 3);
  for (let offset: usize = 0; offset < (<usize>count) << 3; offset += 8)
    store<u64>(target + offset, load<u64>(source + offset));
}
