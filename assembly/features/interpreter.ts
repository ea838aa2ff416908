// Runs one stage of a program over a block. Stages alternate between per-asset and cross-asset instructions.
import { Block, CONSTANT_BYTES, Frame, Instruction, Segment, Tile } from "./instruction";

const TILE_BYTES = 64;

function createTile(block: Block, thread: i32, position: i32): Tile {
  const address = block.threads + <usize>thread * block.threadBytes;
  const tile = changetype<Tile>(address);
  tile.block = block;
  tile.scratch = address + TILE_BYTES;
  const columns = block.columns + ((<usize>position) << 3);
  const outputs = block.outputs + <usize>position * block.bytesPerOutput;
  tile.bases = i32x4(<i32>(address + block.scratchBytes), <i32>columns, <i32>outputs, <i32>block.constants);
  tile.strides = i32x4(<i32>block.registerBytes, <i32>block.columnBytes, <i32>block.outputBytes, CONSTANT_BYTES);
  return tile;
}


@inline function runInstructions(first: usize, count: i32, tile: Tile): void {
  for (let address = first; count-- > 0; address += offsetof<Instruction>()) {
    const instruction = changetype<Instruction>(address);
    call_indirect<void>(instruction.kernel, instruction, tile);
  }
}

/**
 * Runs `count` instructions on the tile with index `part`. The first stage also advances each asset's base `Frame`,
 * which is at offset 0 of its state.
 */
export function runTileStage(
  part: i32,
  thread: i32,
  blockAddress: usize,
  instructions: usize,
  count: i32,
  isFirst: bool,
): void {
  const block = changetype<Block>(blockAddress);
  const firstSegment = block.segments + <usize>block.tileOffsets[part] * offsetof<Segment>();
  const endSegment = block.segments + <usize>block.tileOffsets[part + 1] * offsetof<Segment>();
  const last = changetype<Segment>(endSegment - offsetof<Segment>());
  const tile = createTile(block, thread, changetype<Segment>(firstSegment).position);
  tile.firstSegment = firstSegment;
  tile.endSegment = endSegment;
  tile.start = changetype<Segment>(firstSegment).position;
  // A longer timeframe may complete one more bar than the segment has.
  tile.end = last.position + last.length + 1;
  for (let address = firstSegment; isFirst && address < endSegment; address += offsetof<Segment>()) {
    const frame = changetype<Frame>(changetype<Segment>(address).state);
    frame.start = frame.end;
    frame.end += changetype<Segment>(address).length;
  }
  runInstructions(instructions, count, tile);
}

/** Runs `count` cross-asset instructions on one of `partCount` equal ranges of the block's `stepCount` time steps. */
export function runCrossStage(
  part: i32,
  thread: i32,
  blockAddress: usize,
  instructions: usize,
  count: i32,
  stepCount: i32,
  partCount: i32,
): void {
  const tile = createTile(changetype<Block>(blockAddress), thread, 0);
  tile.start = (part * stepCount) / partCount;
  tile.end = ((part + 1) * stepCount) / partCount;
  runInstructions(instructions, count, tile);
}
