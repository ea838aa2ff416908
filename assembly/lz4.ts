// Decompression of the LZ4 frame format, with independent or linked blocks. Checksums are skipped, not verified.
import { assertInBounds } from "./common/assert";

const MAGIC: u32 = 0x184d2204;
const FLAG_CONTENT_SIZE = 8;
const FLAG_BLOCK_CHECKSUM = 16;
const FLAG_UNCOMPRESSED_BLOCK: u32 = 0x80000000;
const MIN_MATCH_LENGTH: usize = 4;

/**
 * Decompresses the frame at `input` into `output`. Returns whether it is valid and has exactly `outputBytes` bytes of
 * content. Copies are 16 bytes wide, so 16 bytes after `input` must be readable, and 16 after `output` writable.
 */
export function decompressFrame(input: usize, inputBytes: usize, output: usize, outputBytes: usize): bool {
  assertInBounds(input, inputBytes + 16);
  assertInBounds(output, outputBytes + 16);
  if (load<u32>(input) != MAGIC) return false;
  const flags = load<u8>(input, 4);
  const inputEnd = input + inputBytes;
  const outputEnd = output + outputBytes;
  let target = output;
  for (let source = input + (flags & FLAG_CONTENT_SIZE ? 15 : 7); source + 4 <= inputEnd;) {
    const header = load<u32>(source);
    if (!header) return target == outputEnd;
    const blockBytes = <usize>(header & ~FLAG_UNCOMPRESSED_BLOCK);
    source += 4;
    if (blockBytes > inputEnd - source) return false;
    if (header & FLAG_UNCOMPRESSED_BLOCK) {
      if (blockBytes > outputEnd - target) return false;
      memory.copy(target, source, blockBytes);
      target += blockBytes;
    } else {
      target = decompressBlock(source, source + blockBytes, output, target, outputEnd);
      if (!target) return false;
    }
    source += blockBytes + (flags & FLAG_BLOCK_CHECKSUM ? 4 : 0);
  }
  return false;
}

/** Appends one block at `target`. Matches may start as early as `output`. Returns the new end, or 0 if it is invalid. */
function decompressBlock(source: usize, sourceEnd: usize, output: usize, target: usize, outputEnd: usize): usize {
  while (source < sourceEnd) {
    const token = <usize>load<u8>(source++);
    let length = token >> 4;
    if (length == 15) {
      do length += load<u8>(source);
      while (load<u8>(source++) == 255 && source < sourceEnd);
    }
    if (source > sourceEnd || length > sourceEnd - source || length > outputEnd - target) return 0;
    if (length <= 16) v128.store(target, v128.load(source));
    else memory.copy(target, source, length);
    source += length;
    target += length;
    if (source == sourceEnd) return target;

    const offset = <usize>load<u16>(source);
    source += 2;
    length = (token & 15) + MIN_MATCH_LENGTH;
    if ((token & 15) == 15) {
      do length += load<u8>(source);
      while (load<u8>(source++) == 255 && source < sourceEnd);
    }
    if (!offset || offset > target - output || length > outputEnd - target) return 0;
    // A match may overlap its own output, so each copy advances by at most `offset` bytes.
    const step = min<usize>(offset, 8);
    const matchEnd = target + length;
    for (; target < matchEnd; target += step) store<u64>(target, load<u64>(target - offset));
    target = matchEnd;
  }
  return 0;
}
