// An exponentially weighted covariance matrix by Welford's update, C = (1 - alpha) C + u uᵀ. A missing value has u = 0,
// so C is a sum of outer products and stays positive semidefinite.
import { assertInBounds } from "../common/assert";
import { Doubles } from "../common/shared-kernel";

/** The number of rows whose rank-one updates are applied in one pass over C. */
export const COVARIANCE_BLOCK_ROWS: i32 = 32;
/** The number of elements in a register tile. `updateCovariance` reads up to as many beyond `rows` and `comoments`. */
export const COVARIANCE_TILE_LENGTH: i32 = 12;

/** The offsets of one asset's values in `Covariance.moments`. */
const COUNT = 0;
const MEAN = 1;
const WEIGHT_SUM = 2;
const SQUARED_WEIGHT_SUM = 3;
export const ASSET_MOMENT_COUNT: i32 = 4;


@unmanaged
export class Covariance {
  assetCount: i32;
  alpha: f64;
  /** The weight of an asset's first value. Each later value has weight `alpha`. */
  firstWeight: f64;
  /** The fraction by which `readCovariance` shrinks the off-diagonal elements toward 0. */
  shrinkage: f64;
  moments: Doubles;
  /** The lower triangle of C, packed by rows, so that a new asset only appends to it. */
  comoments: usize;
}

// @ts-ignore: decorator
@inline
export function getRowAddress(covariance: Covariance, i: i32): usize {
  return covariance.comoments + ((<usize>i * <usize>(i + 1)) << 2);
}

// @ts-ignore: decorator
@inline
export function getObservationCount(covariance: Covariance, i: i32): f64 {
  return covariance.moments[ASSET_MOMENT_COUNT * i + COUNT];
}

/** Returns the factor n such that the unbiased covariance of assets i and j is C[i][j] × n(i) × n(j). */
// @ts-ignore: decorator
@inline
export function computeNormalizer(covariance: Covariance, i: i32): f64 {
  const weightSum = covariance.moments[ASSET_MOMENT_COUNT * i + WEIGHT_SUM];
  const divisor = weightSum - covariance.moments[ASSET_MOMENT_COUNT * i + SQUARED_WEIGHT_SUM] / weightSum;
  return getObservationCount(covariance, i) > 1 && divisor > 0 ? 1 / sqrt(divisor) : NaN;
}

/** Adds `rowCount` rows of `assetCount` values, which it overwrites with the vectors u. The bits do not depend on `rowCount`. */
export function updateCovariance(address: usize, rows: usize, rowCount: i32): void {
  const covariance = changetype<Covariance>(address);
  const assetCount = covariance.assetCount;
  const stride = (<usize>assetCount) << 3;
  assertInBounds(rows, stride * rowCount);
  for (let row = 0; row < rowCount; row++) updateMoments(covariance, changetype<Doubles>(rows + stride * row));

  const decay = f64x2.splat(1 - covariance.alpha);
  const end = rows + stride * rowCount;
  for (let i = 0; i < assetCount; i++) {
    const base = getRowAddress(covariance, i);
    const iOffset = (<usize>i) << 3;
    // Six independent accumulators hide the latency of the multiply and add.
    for (let j: usize = 0; j <= iOffset; j += 8 * COVARIANCE_TILE_LENGTH) {
      const c = base + j;
      let c0 = v128.load(c);
      let c1 = v128.load(c, 16);
      let c2 = v128.load(c, 32);
      let c3 = v128.load(c, 48);
      let c4 = v128.load(c, 64);
      let c5 = v128.load(c, 80);
      for (let u = rows; u < end; u += stride) {
        const ui = v128.load64_splat(u + iOffset);
        const uj = u + j;
        c0 = addProduct(c0, decay, ui, v128.load(uj));
        c1 = addProduct(c1, decay, ui, v128.load(uj, 16));
        c2 = addProduct(c2, decay, ui, v128.load(uj, 32));
        c3 = addProduct(c3, decay, ui, v128.load(uj, 48));
        c4 = addProduct(c4, decay, ui, v128.load(uj, 64));
        c5 = addProduct(c5, decay, ui, v128.load(uj, 80));
      }
      const byteCount = <i32>(iOffset + 8 - j);
      storeClipped(c, c0, 0, byteCount);
      storeClipped(c, c1, 16, byteCount);
      storeClipped(c, c2, 32, byteCount);
      storeClipped(c, c3, 48, byteCount);
      storeClipped(c, c4, 64, byteCount);
      storeClipped(c, c5, 80, byteCount);
    }
  }
}

/** Stores the lanes of `value` at `address + offset` that lie within `byteCount` bytes of `address`. */
// @ts-ignore: decorator
@inline
function storeClipped(address: usize, value: v128, offset: i32, byteCount: i32): void {
  if (offset + 16 <= byteCount) v128.store(address + offset, value);
  else if (offset < byteCount) v128.store64_lane(address + offset, value, 0);
}

// @ts-ignore: decorator
@inline
function addProduct(comoment: v128, decay: v128, ui: v128, uj: v128): v128 {
  return f64x2.add(f64x2.mul(comoment, decay), f64x2.mul(ui, uj));
}

function updateMoments(covariance: Covariance, values: Doubles): void {
  const alpha = covariance.alpha;
  const decay = 1 - alpha;
  const assetCount = covariance.assetCount;
  // Assets with the same history of missing values share a division and a square root.
  let cachedWeightSum: f64 = NaN;
  let cachedWeight: f64 = NaN;
  let fraction: f64 = 0;
  let scale: f64 = 0;
  let address = changetype<usize>(covariance.moments);
  for (let i = 0; i < assetCount; i++, address += 8 * ASSET_MOMENT_COUNT) {
    const moments = changetype<Doubles>(address);
    const oldWeightSum = decay * moments[WEIGHT_SUM];
    const squaredWeightSum = decay * decay * moments[SQUARED_WEIGHT_SUM];
    const value = values[i];
    if (!isFinite(value)) {
      moments[WEIGHT_SUM] = oldWeightSum;
      moments[SQUARED_WEIGHT_SUM] = squaredWeightSum;
      values[i] = 0;
      continue;
    }
    const weight = moments[COUNT] > 0 ? alpha : covariance.firstWeight;
    if (oldWeightSum != cachedWeightSum || weight != cachedWeight) {
      cachedWeightSum = oldWeightSum;
      cachedWeight = weight;
      fraction = weight / (oldWeightSum + weight);
      scale = sqrt(oldWeightSum * fraction);
    }
    const deviation = value - moments[MEAN];
    moments[COUNT] += 1;
    moments[MEAN] += fraction * deviation;
    moments[WEIGHT_SUM] = oldWeightSum + weight;
    moments[SQUARED_WEIGHT_SUM] = squaredWeightSum + weight * weight;
    values[i] = deviation * scale;
  }
}

/** Writes the full matrix to `out` by rows. `scratch` holds `assetCount` values. */
export function readCovariance(address: usize, scratch: usize, out: usize): void {
  const covariance = changetype<Covariance>(address);
  const assetCount = covariance.assetCount;
  const normalizers = changetype<Doubles>(scratch);
  const matrix = changetype<Doubles>(out);
  for (let i = 0; i < assetCount; i++) {
    normalizers[i] = computeNormalizer(covariance, i);
    const comoments = changetype<Doubles>(getRowAddress(covariance, i));
    for (let j = 0; j <= i; j++) {
      const value = comoments[j] * normalizers[i] * normalizers[j] * (j < i ? 1 - covariance.shrinkage : 1);
      matrix[i * assetCount + j] = value;
      matrix[j * assetCount + i] = value;
    }
  }
}

/**
 * Returns the sum of x[i] × x[j] × C[i][j] over i ≠ j. `scratch` holds `assetCount` + 1 values. Each column is summed
 * in row order, so assets with x = 0 do not change the bits.
 */
export function sumCrossProducts(covariance: Covariance, x: Doubles, scratch: usize): f64 {
  memory.fill(scratch, 0, (<usize>covariance.assetCount + 1) << 3);
  for (let i = 1; i < covariance.assetCount; i++) {
    if (x[i] == 0) continue;
    const base = getRowAddress(covariance, i);
    const iOffset = (<usize>i) << 3;
    const xi = f64x2.splat(x[i]);
    for (let j: usize = 0; j < iOffset; j += 16) {
      v128.store(scratch + j, f64x2.add(v128.load(scratch + j), f64x2.mul(xi, v128.load(base + j))));
    }
    // The last vector may have covered the diagonal.
    store<f64>(scratch + iOffset, 0);
  }
  let total: f64 = 0;
  for (let j = 0; j < covariance.assetCount; j++) total += x[j] * changetype<Doubles>(scratch)[j];
  return 2 * total;
}
