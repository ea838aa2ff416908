// Pearson correlation of two series with gaps, at every lag at once.
import FFT from "fft.js";

/** A variance below this fraction of the sum of squares is treated as FFT rounding error. */
const RELATIVE_VARIANCE_TOLERANCE = 1e-9;

/** The transforms of a series' validity mask, values and squares. */
export type Spectra = readonly [Float64Array, Float64Array, Float64Array];

export class CrossCorrelation {
  /** The number of lags. Negative ones wrap around to the end. */
  readonly size: number;
  private readonly fft: FFT;

  /** `length` is the sum of the two series' lengths. */
  constructor(length: number) {
    this.size = 2 ** (32 - Math.clz32(length));
    this.fft = new FFT(this.size);
  }

  computeSpectra(series: Float64Array): Spectra {
    const validValues = series.filter((value) => !Number.isNaN(value));
    const scale =
      Math.sqrt(validValues.reduce((squares, value) => squares + value * value, 0) / validValues.length) || 1;
    const computeSpectrum = (mapValue: (value: number) => number) => {
      const terms = new Float64Array(this.size);
      const out = new Float64Array(2 * this.size);
      series.forEach((value, i) => (terms[i] = Number.isNaN(value) ? 0 : mapValue(value / scale)));
      this.fft.realTransform(out, terms);
      this.fft.completeSpectrum(out);
      return out;
    };
    return [computeSpectrum(() => 1), computeSpectrum((value) => value), computeSpectrum((value) => value * value)];
  }

  /** Raises `best[lag]` to the correlation of x[i] with y[i + lag], at each lag with at least `minOverlap` pairs. */
  updateMaxCorrelations(
    maxima: Float64Array,
    [hasX, x, xx]: Spectra,
    [hasY, y, yy]: Spectra,
    minOverlap: number,
  ): void {
    const countsAndProducts = this.computeLagSums(hasX, hasY, x, y);
    const sums = this.computeLagSums(x, hasY, hasX, y);
    const squares = this.computeLagSums(xx, hasY, hasX, yy);
    const minVariance = RELATIVE_VARIANCE_TOLERANCE * Math.max(xx[0], yy[0]);
    for (let lag = 0; lag < this.size; lag++) {
      const count = Math.round(countsAndProducts[2 * lag]);
      const sumX = sums[2 * lag];
      const sumY = sums[2 * lag + 1];
      const varianceX = squares[2 * lag] - (sumX * sumX) / count;
      const varianceY = squares[2 * lag + 1] - (sumY * sumY) / count;
      if (count < minOverlap || !(Math.min(varianceX, varianceY) > minVariance)) continue;
      const covariance = countsAndProducts[2 * lag + 1] - (sumX * sumY) / count;
      maxima[lag] = Math.max(maxima[lag], covariance / Math.sqrt(varianceX * varianceY));
    }
  }

  /** The sums of a[i] b[i + lag] and of c[i] d[i + lag], interleaved: both are real, so one inverse FFT gives both. */
  private computeLagSums(a: Float64Array, b: Float64Array, c: Float64Array, d: Float64Array): Float64Array {
    const product = new Float64Array(a.length);
    const out = new Float64Array(a.length);
    for (let re = 0, im = 1; im < a.length; re += 2, im += 2) {
      product[re] = a[re] * b[re] + a[im] * b[im] - (c[re] * d[im] - c[im] * d[re]);
      product[im] = a[re] * b[im] - a[im] * b[re] + (c[re] * d[re] + c[im] * d[im]);
    }
    this.fft.inverseTransform(out, product);
    return out;
  }
}
