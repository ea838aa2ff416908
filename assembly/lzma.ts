// LZMA decompression of the package's own embedded binaries, after the specification in the LZMA SDK. A test checks
// each stream, so none is validated here. The JavaScript decoders on npm are larger than the bytes that they save.

/** The encoder's `lc` and `pb` properties. Its `lp` is 0. */
const LITERAL_CONTEXT_BITS = 3;
const POSITION_BITS = 2;
const FIRST_MATCH_STATE = 7;

// The first index of each probability model.
const IS_MATCH = 0;
const IS_REPEAT = 64;
const IS_EARLIER_REPEAT = 80;
const IS_LONG_REPEAT = 128;
const DISTANCE_SLOTS = 256;
const DISTANCE_BITS = 512;
const ALIGNMENT_BITS = 640;
const MATCH_LENGTHS = 1024;
const REPEAT_LENGTHS = 1536;
const LITERALS = 2048;
const PROBABILITY_COUNT = LITERALS + (0x300 << LITERAL_CONTEXT_BITS);

/** The probabilities take the memory below this address. Each is stored minus one half, so new memory initializes it. */
export const FIRST_FREE_ADDRESS = 32768;

let source: usize = 0;
let range: u32 = 0;
let code: u32 = 0;

function normalizeRange(): void {
  if (range >> 24) return;
  range <<= 8;
  code = (code << 8) | load<u8>(source++);
}

function decodeBit(index: i32): i32 {
  const address = FIRST_FREE_ADDRESS - 2 * PROBABILITY_COUNT + 2 * index;
  let probability = <i32>load<i16>(address) + 1024;
  const bound = (range >> 11) * <u32>probability;
  const bit = i32(code >= bound);
  if (bit) {
    range -= bound;
    code -= bound;
    probability -= probability >> 5;
  } else {
    range = bound;
    probability += (2048 - probability) >> 5;
  }
  store<i16>(address, probability - 1024);
  normalizeRange();
  return bit;
}

/** Decodes `bitCount` bits with the bit tree at `model`, most significant first. */
function decodeTree(model: i32, bitCount: i32): i32 {
  let node = 1;
  while (!(node >> bitCount)) node = 2 * node + decodeBit(model + node);
  return node - (1 << bitCount);
}

/** Decodes `bitCount` bits with the bit tree at `model`, least significant first. */
function decodeReverseTree(model: i32, bitCount: i32): i32 {
  const reversed = decodeTree(model, bitCount);
  let value = 0;
  for (let i = 0; i < bitCount; i++) value = 2 * value + ((reversed >> i) & 1);
  return value;
}

/** Returns a match's length minus 2. */
function decodeLength(model: i32, positionState: i32): i32 {
  if (!decodeBit(model)) return decodeTree(model + 8 + 8 * positionState, 3);
  if (!decodeBit(model + 1)) return 8 + decodeTree(model + 136 + 8 * positionState, 3);
  return 16 + decodeTree(model + 256, 8);
}

/** Returns a match's distance minus 1. `length` is the result of `decodeLength`. */
function decodeDistance(length: i32): i32 {
  const slot = decodeTree(DISTANCE_SLOTS + 64 * min(length, 3), 6);
  if (slot < 4) return slot;
  const bitCount = (slot >> 1) - 1;
  let distance = (2 | (slot & 1)) << bitCount;
  if (slot < 14) return distance + decodeReverseTree(DISTANCE_BITS + distance - slot, bitCount);
  for (let shift = bitCount - 1; shift >= 4; shift--) {
    range >>= 1;
    if (code >= range) {
      code -= range;
      distance += 1 << shift;
    }
    normalizeRange();
  }
  return distance + decodeReverseTree(ALIGNMENT_BITS, 4);
}

/** Decodes one byte. While `isMatched`, the bits of `matchByte` select the model, until a decoded bit differs. */
function decodeLiteral(previousByte: i32, matchByte: i32, isMatched: bool): i32 {
  const model = LITERALS + 0x300 * (previousByte >> (8 - LITERAL_CONTEXT_BITS));
  let node = 1;
  for (let shift = 7; shift >= 0; shift--) {
    const matchBit = (matchByte >> shift) & 1;
    const bit = decodeBit(model + (isMatched ? (1 + matchBit) << 8 : 0) + node);
    if (bit != matchBit) isMatched = false;
    node = 2 * node + bit;
  }
  return node;
}

/**
 * Decompresses the stream at `input`, without its 13-byte header and its first byte, into `outputBytes` at `output`.
 * The memory must be new, and the byte before `output` must be 0.
 */
export function decompressStream(input: usize, output: usize, outputBytes: i32): void {
  source = input + 4;
  range = u32.MAX_VALUE;
  code = bswap(load<u32>(input));
  // The four most recent distances, each minus 1, in 32-bit lanes.
  let distances = i32x4.splat(0);
  let state = 0;
  for (let position = 0; position < outputBytes;) {
    const positionState = position & ((1 << POSITION_BITS) - 1);
    const context = (state << POSITION_BITS) + positionState;
    const followsMatch = state >= FIRST_MATCH_STATE;
    if (!decodeBit(IS_MATCH + context)) {
      const previous = output + position++ - 1;
      const matchByte = load<u8>(previous - i32x4.extract_lane(distances, 0));
      store<u8>(previous, decodeLiteral(load<u8>(previous), matchByte, followsMatch), 1);
      state = max(0, state - (state < 10 ? 3 : 6));
      continue;
    }
    let length = 1;
    if (!decodeBit(IS_REPEAT + state)) {
      length = decodeLength(MATCH_LENGTHS, positionState);
      distances = i32x4.replace_lane(v128.shuffle<i32>(distances, distances, 0, 0, 1, 2), 0, decodeDistance(length));
      length += 2;
      state = followsMatch ? 10 : 7;
    } else {
      let index = 0;
      while (index < 3 && decodeBit(IS_EARLIER_REPEAT + 16 * index + state)) index++;
      if (index == 1) distances = v128.shuffle<i32>(distances, distances, 1, 0, 2, 3);
      if (index == 2) distances = v128.shuffle<i32>(distances, distances, 2, 0, 1, 3);
      if (index == 3) distances = v128.shuffle<i32>(distances, distances, 3, 0, 1, 2);
      if (index || decodeBit(IS_LONG_REPEAT + context)) length = 2 + decodeLength(REPEAT_LENGTHS, positionState);
      state = followsMatch ? 11 : length == 1 ? 9 : 8;
    }
    for (; length--; position++)
      store<u8>(output + position, load<u8>(output + position - 1 - i32x4.extract_lane(distances, 0)));
  }
}
