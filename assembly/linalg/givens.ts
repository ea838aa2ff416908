// Updates a single-target factor by Givens rotations, which are faster than reflections for one row at a time. With its
// residual row, the factor is a triangle of `width` rows. `work` is scratch for one row. Rows are written in pairs at
// even columns, because a load that spans two recent stores defeats store forwarding.
import { Factor } from "./factor";
import { moveOrigin } from "./load-rows";
import { addProduct, getAddress, clearValues, copyValues, getValue, hypot, setValue } from "./vector";

/** Adds a row of weight 1. `values` holds its features and then its target. */
export function addRow(factor: Factor, values: usize, work: usize): void {
  const interceptCount = factor.interceptCount;
  const width = factor.width;
  if (interceptCount && factor.maxWeight < 1)
    for (let j = 1; j < width; j++) moveOrigin(factor, j, getValue(values, j - 1));
  factor.rows += 1;
  factor.maxWeight = 1;
  for (let j = 0; j < width; j += 2) {
    const pair = f64x2(
      j < interceptCount ? 1 : getValue(values, j - interceptCount),
      j + 1 < width ? getValue(values, j + 1 - interceptCount) : 0,
    );
    v128.store(getAddress(work, j), f64x2.sub(pair, v128.load(getAddress(factor.origin, j))));
  }
  applyGivensRotations(factor, work, 0);
}

/** Merges `other`, which has the same shape, into `factor`, whose origin is kept. */
export function addFactor(factor: Factor, other: Factor, work: usize): void {
  const width = factor.width;
  const first = other.getRow(0);
  factor.rows += other.rows;
  for (let j = 0; j < width; j += 2) {
    const shift = f64x2.sub(v128.load(getAddress(other.origin, j)), v128.load(getAddress(factor.origin, j)));
    v128.store(getAddress(work, j), addProduct(v128.load(getAddress(first, j)), v128.load64_splat(first), shift));
  }
  applyGivensRotations(factor, work, 0);
  for (let i = 1; i < width; i++) {
    copyValues(work, other.getRow(i), (width + 1) & ~1);
    applyGivensRotations(factor, work, i);
  }
}

/** Adds the ridge penalty on every coefficient but the intercept, as the rows of `root` times the identity. */
export function addPenalty(factor: Factor, root: f64, work: usize): void {
  for (let j = factor.interceptCount; j < factor.columns; j++) {
    clearValues(work, factor.stride);
    setValue(work, j, root);
    applyGivensRotations(factor, work, j);
  }
}

/** Rotates `row`, which is zero before column `first`, into the triangle, and overwrites it. */
@inline
function applyGivensRotations(factor: Factor, row: usize, first: i32): void {
  const last = factor.columns;
  const step = getAddress(0, factor.stride);
  const end = getAddress(0, last);
  let top = factor.getRow(first);
  for (let j = first; j < last; j++, top += step) {
    const below = getValue(row, j);
    if (below == 0) continue;
    const diagonal = getValue(top, j);
    const length = hypot(diagonal, below);
    const both = f64x2.div(f64x2(diagonal, below), f64x2.splat(length));
    const cos = f64x2.shuffle(both, both, 0, 0);
    const sin = f64x2.shuffle(both, both, 1, 1);
    for (let c = getAddress(0, (j + 1) & ~1); c <= end; c += 16) {
      const upper = v128.load(top + c);
      const lower = v128.load(row + c);
      v128.store(top + c, addProduct(f64x2.mul(cos, upper), sin, lower));
      v128.store(row + c, f64x2.sub(f64x2.mul(cos, lower), f64x2.mul(sin, upper)));
    }
    setValue(top, j, length);
  }
  setValue(top, last, hypot(getValue(top, last), getValue(row, last)));
}
