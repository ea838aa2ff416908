import {
  addScaledRows,
  getAddress,
  axpy,
  clearValues,
  divideValues,
  computeDot,
  getValue,
  computeNorm,
  setValue,
} from "./vector";

/** The number of Householder reflections that are applied together. */
export const PANEL_WIDTH = 4;
/** Scratch for one call of `addScaledRows`. */
const MULTIPLIERS = memory.data(8 * PANEL_WIDTH, 8);


@inline
export function roundUpToPanel(count: i32): i32 {
  return (count + PANEL_WIDTH - 1) & -PANEL_WIDTH;
}

/**
 * An orthogonal transform of the weighted rows [1, x - origin, y - origin] into `height` rows with the same Gram
 * matrix. If `height` equals `columns`, they are [R | Q'y] of the QR factorisation. Row `height` holds the residual
 * norm of each target.
 * The origin and then the rows follow the fields in memory. Everything from `rows` on is f64, and is the saved state.
 */
@unmanaged
export class Factor {
  /** 1 if column 0 is the intercept, else 0. */
  interceptCount: i32;
  /** The number of columns, including the intercept. The targets follow them. */
  columns: i32;
  targets: i32;
  height: i32;
  /** The number of added rows with a positive weight. */
  rows: f64;
  /** The weight of the row that is the origin. */
  maxWeight: f64;


  @inline get width(): i32 {
    return this.columns + this.targets;
  }


  @inline get stride(): i32 {
    return roundUpToPanel(this.width);
  }

  /**
   * Zeros without an intercept. With one, the row of maximum weight, so that a large offset does not cause
   * cancellation.
   */
  @inline get origin(): usize {
    return changetype<usize>(this) + offsetof<Factor>();
  }

  get bytes(): usize {
    return <usize>getFactorBytes(this.columns, this.targets, this.height);
  }


  @inline getRow(i: i32): usize {
    return getAddress(this.origin, (i + 1) * this.stride);
  }

  /** Returns the value that R[0, j] would have if column `j` were not shifted by the origin. */
  getUnshiftedHead(j: i32): f64 {
    const first = this.getRow(0);
    return this.interceptCount ? getValue(first, j) + getValue(first, 0) * getValue(this.origin, j) : 0;
  }

  /** Solves R' x = b in place, and multiplies x by `scale`. */
  forwardSubstitute(x: usize, scale: f64): void {
    const n = this.columns;
    for (let i = 0; i < n; i++) {
      const row = this.getRow(i);
      const value = getValue(x, i) / getValue(row, i);
      axpy(getAddress(x, i + 1), -value, getAddress(row, i + 1), n - i - 1);
      setValue(x, i, value * scale);
    }
  }

  /**
   * Writes the norm of each row of R⁻¹ to `norms`. `inverse` is scratch for columns² values. Norm j is the reciprocal
   * of the residual norm of column j regressed on the other columns.
   */
  computeInverseNorms(norms: usize, inverse: usize): void {
    const n = this.columns;
    for (let i = n - 1; i >= 0; i--) {
      const row = this.getRow(i);
      const out = getAddress(inverse, i * n);
      // Rows are added in groups, from the diagonal of the first, so the zeros before a diagonal are read.
      const start = max(0, i - PANEL_WIDTH);
      clearValues(getAddress(out, start), n - start);
      setValue(out, i, 1);
      for (let k = i + 1; k < n; k += PANEL_WIDTH) {
        const count = min(PANEL_WIDTH, n - k);
        for (let q = 0; q < count; q++)
          setValue(MULTIPLIERS, q, -(i < this.interceptCount ? this.getUnshiftedHead(k + q) : getValue(row, k + q)));
        addScaledRows(getAddress(out, k), MULTIPLIERS, getAddress(inverse, k * n + k), n, count, n - k);
      }
      divideValues(getAddress(out, i), getValue(row, i), n - i);
      setValue(norms, i, computeNorm(getAddress(out, i), n - i));
    }
  }

  /** Solves R x = b in place, from the last row up to row `first`. */
  backSubstitute(x: usize, first: i32): void {
    const n = this.columns;
    for (let i = n - 1; i >= first; i--) {
      const row = this.getRow(i);
      setValue(
        x,
        i,
        (getValue(x, i) - computeDot(getAddress(row, i + 1), getAddress(x, i + 1), n - i - 1)) / getValue(row, i),
      );
    }
  }

  /** Writes the coefficients of `target`, except the intercept, to `x`. */
  solveTriangle(target: i32, x: usize): void {
    for (let i = this.interceptCount; i < this.columns; i++)
      setValue(x, i, getValue(this.getRow(i), this.columns + target));
    this.backSubstitute(x, this.interceptCount);
  }
}

export function getFactorBytes(columns: i32, targets: i32, height: i32): f64 {
  return <f64>offsetof<Factor>() + 8.0 * <f64>roundUpToPanel(columns + targets) * <f64>(1 + roundUpToPanel(height + 1));
}

/** Initialises a factor with no rows at `address`. */
export function initFactor(address: usize, interceptCount: i32, columns: i32, targets: i32, height: i32): void {
  memory.fill(address, 0, <usize>getFactorBytes(columns, targets, height));
  const factor = changetype<Factor>(address);
  factor.interceptCount = interceptCount;
  factor.columns = columns;
  factor.targets = targets;
  factor.height = height;
}
