// The streams that a program would write by hand, without validation, revision or protection against rounding drift.

export class RingBufferMean {
  constructor(window) {
    this.values = new Float64Array(window);
    this.index = 0;
    this.count = 0;
    this.sum = 0;
  }

  push(value) {
    const { values } = this;
    this.sum += value - values[this.index];
    values[this.index] = value;
    if (++this.index === values.length) this.index = 0;
    if (this.count < values.length) this.count++;
    return this.sum / this.count;
  }
}

export class ScalarEma {
  constructor(span) {
    this.alpha = 2 / (span + 1);
    this.mean = NaN;
  }

  push(value) {
    return (this.mean = Number.isNaN(this.mean) ? value : this.mean + this.alpha * (value - this.mean));
  }
}
