/** Seeded random numbers (mulberry32). Only exact arithmetic is used, so every runtime gives the same bits. */
export class Random {
  private state: number;

  constructor(seed: number) {
    this.state = seed | 0;
  }

  /** A uniform integer from 0 to 2^32 - 1. */
  nextUint32(): number {
    this.state = (this.state + 0x6d2b79f5) | 0;
    let t = Math.imul(this.state ^ (this.state >>> 15), this.state | 1);
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61);
    return (t ^ (t >>> 14)) >>> 0;
  }

  /** Uniform in [0, 1). */
  nextUniform(): number {
    return this.nextUint32() / 2 ** 32;
  }

  /** A uniform integer from 0 to `count - 1`. */
  nextInteger(count: number): number {
    return Math.floor(this.nextUniform() * count);
  }

  /** Approximately standard normal (Irwin-Hall): the centred sum of 12 uniforms, which needs no logarithm or cosine. */
  nextNormal(): number {
    let sum = -6;
    for (let i = 0; i < 12; i++) sum += this.nextUniform();
    return sum;
  }

  /** Shuffles `items` in place. */
  shuffle<A extends { length: number; [index: number]: unknown }>(items: A): A {
    for (let i = items.length - 1; i > 0; i--) {
      const j = this.nextInteger(i + 1);
      const item = items[i];
      items[i] = items[j];
      items[j] = item;
    }
    return items;
  }
}
