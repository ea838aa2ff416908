// Accumulates UTF-8 output. Writing bytes directly is faster than concatenating a string for each cell.

const MINUS = 45;
const POINT = 46;
const ZERO = 48;
const MAX_FLOAT32_BYTES = 20;
const POWERS_OF_TEN = /* @__PURE__ */ Float64Array.from({ length: 16 }, (_, k) => Number(`1e${k}`));
const encoder = /* @__PURE__ */ new TextEncoder();

export class TextBuffer {
  #bytes = new Uint8Array(2 ** 12);
  #byteCount = 0;
  /** Text that follows `#bytes`. Encoding one long string is faster than encoding its parts. */
  #pendingText = "";

  /** A lower bound on the number of bytes. */
  get length(): number {
    return this.#byteCount + this.#pendingText.length;
  }

  /** Returns a copy of the bytes, and empties the buffer. */
  flush(): Uint8Array {
    const bytes = this.#reserveBytes(0).slice(0, this.#byteCount);
    this.#byteCount = 0;
    return bytes;
  }

  writeText(text: string): void {
    this.#pendingText += text;
  }

  /** Writes a finite float32 `value` with 7 to 9 significant digits, the fewest that convert back to it. */
  writeFloat32(value: number): void {
    const magnitude = Math.abs(value);
    if (!(magnitude >= 1e-6 && magnitude < 1e7)) return this.writeText(`${value}`);
    let scale = magnitude < 1 ? 7 : 0;
    while (magnitude * POWERS_OF_TEN[scale] < 1e6) scale++;
    let digits = Math.floor(magnitude * POWERS_OF_TEN[scale] + 0.5);
    while (Math.fround(digits / POWERS_OF_TEN[scale]) !== magnitude) {
      digits = Math.floor(magnitude * POWERS_OF_TEN[++scale] + 0.5);
    }
    let rest = digits | 0;
    for (; scale && rest % 10 === 0; scale--) rest = (rest / 10) | 0;
    let digitCount = scale + 1;
    while (rest >= POWERS_OF_TEN[digitCount]) digitCount++;

    const bytes = this.#reserveBytes(MAX_FLOAT32_BYTES);
    if (value < 0) bytes[this.#byteCount++] = MINUS;
    let offset = (this.#byteCount += digitCount + (scale ? 1 : 0));
    for (let k = 0; k < digitCount; k++) {
      if (k === scale && k) bytes[--offset] = POINT;
      const quotient = (rest / 10) | 0;
      bytes[--offset] = ZERO + rest - 10 * quotient;
      rest = quotient;
    }
  }

  /** Encodes the pending text, and returns the bytes with room for `byteCount` more. */
  #reserveBytes(byteCount: number): Uint8Array {
    const text = this.#pendingText;
    // A UTF-16 code unit takes at most three bytes.
    const capacity = this.#byteCount + 3 * text.length + byteCount;
    if (capacity > this.#bytes.length) {
      const grown = new Uint8Array(2 * capacity);
      grown.set(this.#bytes);
      this.#bytes = grown;
    }
    if (text.length === 1 && text.charCodeAt(0) < 128) this.#bytes[this.#byteCount++] = text.charCodeAt(0);
    else this.#byteCount += encoder.encodeInto(text, this.#bytes.subarray(this.#byteCount)).written;
    this.#pendingText = "";
    return this.#bytes;
  }
}
