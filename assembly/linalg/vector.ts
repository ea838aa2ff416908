// Operations on f64 arrays. Lengths and strides are in elements.

/** A sum of squares in this range has not underflowed or overflowed. */
export const MIN_SAFE_SQUARES = 1e-200;
export const MAX_SAFE_SQUARES = 1e200;


@inline
export function getAddress(x: usize, i: i32): usize {
  return x + ((<usize>i) << 3);
}


@inline
export function getValue(x: usize, i: i32): f64 {
  return load<f64>(getAddress(x, i));
}


@inline
export function setValue(x: usize, i: i32, value: f64): void {
  store<f64>(getAddress(x, i), value);
}

// These are loops because `memory.copy` and `memory.fill` call into the runtime, which is slower for short arrays.
export function copyValues(to: usize, from: usize, n: i32): void {
  for (const end = getAddress(to, n & ~1); to < end; to += 16, from += 16) v128.store(to, v128.load(from));
  if (n & 1) setValue(to, 0, getValue(from, 0));
}

export function clearValues(x: usize, n: i32): void {
  for (const end = getAddress(x, n & ~1); x < end; x += 16) v128.store(x, f64x2.splat(0));
  if (n & 1) setValue(x, 0, 0);
}

/** sum + a * b */
@inline
export function addProduct(sum: v128, a: v128, b: v128): v128 {
  return f64x2.add(sum, f64x2.mul(a, b));
}

/** Returns [sum of a's lanes, sum of b's lanes]. */
@inline
export function sumLanes(a: v128, b: v128): v128 {
  return f64x2.add(f64x2.shuffle(a, b, 0, 2), f64x2.shuffle(a, b, 1, 3));
}

/** Returns the rounding error of a + b (Knuth's TwoSum). */
@inline
export function computeSumError(a: v128, b: v128): v128 {
  const sum = f64x2.add(a, b);
  const fromB = f64x2.sub(sum, a);
  return f64x2.add(f64x2.sub(a, f64x2.sub(sum, fromB)), f64x2.sub(b, fromB));
}

/** y += a * x */
export function axpy(y: usize, a: f64, x: usize, n: i32): void {
  const factor = f64x2.splat(a);
  for (const end = getAddress(y, n & ~3); y < end; y += 32, x += 32) {
    v128.store(y, addProduct(v128.load(y), factor, v128.load(x)));
    v128.store(y, addProduct(v128.load(y, 16), factor, v128.load(x, 16)), 16);
  }
  for (let i = 0; i < (n & 3); i++) setValue(y, i, getValue(y, i) + a * getValue(x, i));
}

/** Adds `multipliers[k]` times row k of `x` to `y`, for `rowCount` rows, with the same bits as an `axpy` for each. */
export function addScaledRows(y: usize, multipliers: usize, x: usize, stride: i32, rowCount: i32, n: i32): void {
  const step = getAddress(0, stride);
  const bytes = getAddress(0, n & ~1);
  let k = 0;
  for (; k + 4 <= rowCount; k += 4, x += 4 * step) {
    const address = getAddress(multipliers, k);
    const a0 = v128.load64_splat(address),
      a1 = v128.load64_splat(address, 8),
      a2 = v128.load64_splat(address, 16),
      a3 = v128.load64_splat(address, 24);
    const x1 = x + step,
      x2 = x1 + step,
      x3 = x2 + step;
    for (let i: usize = 0; i < bytes; i += 16) {
      const sum = addProduct(addProduct(v128.load(y + i), a0, v128.load(x + i)), a1, v128.load(x1 + i));
      v128.store(y + i, addProduct(addProduct(sum, a2, v128.load(x2 + i)), a3, v128.load(x3 + i)));
    }
    if (n & 1) {
      let sum = getValue(y, n - 1);
      for (let q = 0; q < 4; q++) sum += getValue(address, q) * getValue(x, q * stride + n - 1);
      setValue(y, n - 1, sum);
    }
  }
  for (; k < rowCount; k++, x += step) axpy(y, getValue(multipliers, k), x, n);
}

export function computeDot(x: usize, y: usize, n: i32): f64 {
  let even = f64x2.splat(0);
  let odd = even;
  for (const end = getAddress(x, n & ~3); x < end; x += 32, y += 32) {
    even = addProduct(even, v128.load(x), v128.load(y));
    odd = addProduct(odd, v128.load(x, 16), v128.load(y, 16));
  }
  const lanes = f64x2.add(even, odd);
  let sum = f64x2.extract_lane(lanes, 0) + f64x2.extract_lane(lanes, 1);
  for (let i = 0; i < (n & 3); i++) sum += getValue(x, i) * getValue(y, i);
  return sum;
}

export function divideValues(x: usize, divisor: f64, n: i32): void {
  for (let i = 0; i < n; i++) setValue(x, i, getValue(x, i) / divisor);
}

export function areFinite(x: usize, n: i32): bool {
  for (let i = 0; i < n; i++) if (!isFinite(getValue(x, i))) return false;
  return true;
}

/** Returns the Euclidean norm, rescaling to avoid underflow and overflow. */
export function computeNorm(x: usize, n: i32, stride: i32 = 1): f64 {
  let sum: f64 = 0;
  if (stride == 1) sum = computeDot(x, x, n);
  else for (let i = 0; i < n; i++) sum += getValue(x, i * stride) * getValue(x, i * stride);
  if (sum > MIN_SAFE_SQUARES && sum < MAX_SAFE_SQUARES) return sqrt(sum);

  let largest: f64 = 0;
  for (let i = 0; i < n; i++) largest = max(largest, abs(getValue(x, i * stride)));
  if (largest == 0) return 0;
  sum = 0;
  for (let i = 0; i < n; i++) {
    const ratio = getValue(x, i * stride) / largest;
    sum += ratio * ratio;
  }
  return largest * sqrt(sum);
}

/** Returns √(a² + b²), rescaling to avoid underflow and overflow. */
export function hypot(a: f64, b: f64): f64 {
  const sum = a * a + b * b;
  if (sum > MIN_SAFE_SQUARES && sum < MAX_SAFE_SQUARES) return sqrt(sum);
  const largest = max(abs(a), abs(b));
  if (largest == 0) return 0;
  const ratio = min(abs(a), abs(b)) / largest;
  return largest * sqrt(1 + ratio * ratio);
}
