// Matrix products on tiles of eight accumulators, which with six operands and a product use all vector registers of
// x86-64.
import { gatherLanes, multiplyAdd } from "./vector-math";

/** Packs the m × k matrix with element (i, j) at `source + i * iStep + j * jStep` into zero-padded 4 × k panels. */
export function packPanels(source: usize, iStep: usize, jStep: usize, m: usize, k: usize, panels: usize): void {
  for (let i: usize = 0; i < m; i += 4) {
    const isInRange = i32x4.lt_s(i32x4(0, 1, 2, 3), i32x4.splat(<i32>(m - i)));
    const second = min(1, m - i - 1) * iStep;
    const third = min(2, m - i - 1) * iStep;
    const fourth = min(3, m - i - 1) * iStep;
    for (let j: usize = 0, offset = source + i * iStep; j < k; j++, offset += jStep, panels += 16) {
      v128.store(panels, v128.and(isInRange, gatherLanes(offset, offset + second, offset + third, offset + fourth)));
    }
  }
}

/**
 * Computes y = panels × x + bias for the first `bytes` bytes of each feature, where x has `k` features and y has `m`.
 * If `bias` is 0, the product is added to y. Each sum runs in order of k. `scratch` holds `k * bytes` bytes.
 */
export function multiplyStrip(
  scratch: usize,
  panels: usize,
  bias: usize,
  m: usize,
  k: usize,
  x: usize,
  xPitch: usize,
  y: usize,
  yPitch: usize,
  bytes: usize,
): void {
  for (let j: usize = 0; j < k; j++) {
    const source = x + j * xPitch;
    for (let offset: usize = 0, destination = scratch + (j << 5); offset < bytes; offset += 32, destination += k << 5) {
      v128.store(destination, v128.load(source + offset));
      v128.store(destination, v128.load(source + offset, 16), 16);
    }
  }
  for (let i: usize = 0; i < m; i += 4) {
    multiplyPanel(
      panels + ((i * k) << 2),
      bias ? bias + (i << 2) : 0,
      m - i,
      k,
      scratch,
      y + i * yPitch,
      yPitch,
      bytes,
    );
  }
}

function multiplyPanel(
  panel: usize,
  bias: usize,
  m: usize,
  k: usize,
  x: usize,
  y: usize,
  pitch: usize,
  bytes: usize,
): void {
  const panelEnd = panel + (k << 4);
  for (const end = y + bytes; y < end; y += 32) {
    // Features beyond `m` alias the last one. They are stored first, so its store overwrites them.
    const y1 = m > 1 ? y + pitch : y;
    const y2 = m > 2 ? y1 + pitch : y1;
    const y3 = m > 3 ? y2 + pitch : y2;
    let a0: v128, a1: v128, b0: v128, b1: v128, c0: v128, c1: v128, d0: v128, d1: v128;
    if (bias) {
      a0 = a1 = v128.load32_splat(bias);
      b0 = b1 = v128.load32_splat(bias, 4);
      c0 = c1 = v128.load32_splat(bias, 8);
      d0 = d1 = v128.load32_splat(bias, 12);
    } else {
      a0 = v128.load(y);
      a1 = v128.load(y, 16);
      b0 = v128.load(y1);
      b1 = v128.load(y1, 16);
      c0 = v128.load(y2);
      c1 = v128.load(y2, 16);
      d0 = v128.load(y3);
      d1 = v128.load(y3, 16);
    }
    let w = panel;
    do {
      const x0 = v128.load(x);
      const x1 = v128.load(x, 16);
      const a = v128.load32_splat(w);
      a0 = multiplyAdd(a, x0, a0);
      a1 = multiplyAdd(a, x1, a1);
      const b = v128.load32_splat(w, 4);
      b0 = multiplyAdd(b, x0, b0);
      b1 = multiplyAdd(b, x1, b1);
      const c = v128.load32_splat(w, 8);
      c0 = multiplyAdd(c, x0, c0);
      c1 = multiplyAdd(c, x1, c1);
      const d = v128.load32_splat(w, 12);
      d0 = multiplyAdd(d, x0, d0);
      d1 = multiplyAdd(d, x1, d1);
      x += 32;
      w += 16;
    } while (w != panelEnd);
    v128.store(y3, d0);
    v128.store(y3, d1, 16);
    v128.store(y2, c0);
    v128.store(y2, c1, 16);
    v128.store(y1, b0);
    v128.store(y1, b1, 16);
    v128.store(y, a0);
    v128.store(y, a1, 16);
  }
}

/** `multiplyStrip` for one row, bit-identical, vectorised across y's features. `scratch` holds 4 * m + 64 bytes. */
export function multiplyRow(
  scratch: usize,
  panels: usize,
  bias: usize,
  m: usize,
  k: usize,
  x: usize,
  xPitch: usize,
  y: usize,
  yPitch: usize,
): void {
  if (!bias) {
    for (let i: usize = 0; i < m; i++) store<f32>(scratch + (i << 2), load<f32>(y + i * yPitch));
    bias = scratch;
  }
  for (let i: usize = 0; i < m; i += 16) {
    const second = m - i > 4 ? k << 4 : 0;
    const third = m - i > 8 ? k << 5 : 0;
    const fourth = m - i > 12 ? second + third : 0;
    const offset = i << 2;
    let a = v128.load(bias + offset);
    let b = v128.load(bias + offset, 16);
    let c = v128.load(bias + offset, 32);
    let d = v128.load(bias + offset, 48);
    for (let w = panels + offset * k, end = w + (k << 4), source = x; w != end; w += 16, source += xPitch) {
      const value = v128.load32_splat(source);
      a = multiplyAdd(v128.load(w), value, a);
      b = multiplyAdd(v128.load(w + second), value, b);
      c = multiplyAdd(v128.load(w + third), value, c);
      d = multiplyAdd(v128.load(w + fourth), value, d);
    }
    v128.store(scratch + offset, a);
    v128.store(scratch + offset, b, 16);
    v128.store(scratch + offset, c, 32);
    v128.store(scratch + offset, d, 48);
  }
  for (let i: usize = 0; i < m; i++) store<f32>(y + i * yPitch, load<f32>(scratch + (i << 2)));
}

/** Bytes of each feature that are processed at a time, so that a part's features stay in the L1 cache. */
const CHUNK_BYTES: usize = 2048;

/**
 * Adds x × dyᵀ to columns `first` to `last - 1` of the k × m matrix `gradient`. `first` is a multiple of 4, and `sums`
 * is 128 bytes of scratch.
 */
export function addOuterProducts(
  sums: usize,
  gradient: usize,
  m: usize,
  k: usize,
  first: usize,
  last: usize,
  x: usize,
  xPitch: usize,
  dy: usize,
  yPitch: usize,
  bytes: usize,
): void {
  for (let start: usize = 0; start < bytes; start += CHUNK_BYTES) {
    for (let j: usize = 0; j < k; j += 2) {
      const isPair = j + 1 < k;
      for (let i = first; i < last; i += 4) {
        computeDotTile(
          sums,
          m - i,
          x + j * xPitch + start,
          isPair ? xPitch : 0,
          dy + i * yPitch + start,
          yPitch,
          min(CHUNK_BYTES, bytes - start),
        );
        const destination = gradient + ((j * m + i) << 2);
        addTotals(destination, m - i, sums);
        if (isPair) addTotals(destination + (m << 2), m - i, sums + 16);
      }
    }
  }
}

/**
 * Stores in `sums` eight vectors of partial dot products, of two features of `x` with up to four of `dy`. Reducing them
 * here makes V8 spill two accumulators in the loop, which more than halves the speed.
 */
function computeDotTile(sums: usize, m: usize, x: usize, xPitch: usize, dy: usize, pitch: usize, bytes: usize): void {
  const second = m > 1 ? pitch : 0;
  const third = m > 2 ? pitch * 2 : 0;
  const fourth = m > 3 ? pitch * 3 : 0;
  let a0 = f32x4.splat(0),
    a1 = a0,
    b0 = a0,
    b1 = a0,
    c0 = a0,
    c1 = a0,
    d0 = a0,
    d1 = a0;
  const end = x + bytes;
  do {
    const x0 = v128.load(x);
    const x1 = v128.load(x + xPitch);
    const a = v128.load(dy);
    a0 = multiplyAdd(a, x0, a0);
    a1 = multiplyAdd(a, x1, a1);
    const b = v128.load(dy + second);
    b0 = multiplyAdd(b, x0, b0);
    b1 = multiplyAdd(b, x1, b1);
    const c = v128.load(dy + third);
    c0 = multiplyAdd(c, x0, c0);
    c1 = multiplyAdd(c, x1, c1);
    const d = v128.load(dy + fourth);
    d0 = multiplyAdd(d, x0, d0);
    d1 = multiplyAdd(d, x1, d1);
    x += 16;
    dy += 16;
  } while (x != end);
  v128.store(sums, a0);
  v128.store(sums, a1, 16);
  v128.store(sums, b0, 32);
  v128.store(sums, b1, 48);
  v128.store(sums, c0, 64);
  v128.store(sums, c1, 80);
  v128.store(sums, d0, 96);
  v128.store(sums, d1, 112);
}


@inline
function addPairs(a: v128, b: v128): v128 {
  return f32x4.add(f32x4.shuffle(a, b, 0, 2, 4, 6), f32x4.shuffle(a, b, 1, 3, 5, 7));
}

/** Adds the lane sums of vectors 0, 2, 4 and 6 at `sums` to the first min(count, 4) values at `destination`. */
@inline
function addTotals(destination: usize, count: usize, sums: usize): void {
  const low = addPairs(v128.load(sums), v128.load(sums, 32));
  const sum = f32x4.add(v128.load(destination), addPairs(low, addPairs(v128.load(sums, 64), v128.load(sums, 96))));
  if (count > 3) {
    v128.store(destination, sum);
  } else {
    v128.store32_lane(destination, sum, 0);
    if (count > 1) v128.store32_lane(destination, sum, 1, 4);
    if (count > 2) v128.store32_lane(destination, sum, 2, 8);
  }
}
