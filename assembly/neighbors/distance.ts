// Distances from one query to a tile of 8 points. A tile is column-major: the points' first coordinates, then their
// second, and so on. `dims` is a multiple of 4, padded with zeros.

export const TILE_POINTS = 8;
export const EUCLIDEAN = 0;
export const MANHATTAN = 1;
export const CANBERRA = 2;

/**
 * Added to each denominator, so that 0/0 is 0. Its fourth power is a normal number, and it is below the rounding error
 * of any value above 1e-59.
 */
const CANBERRA_EPSILON: f64 = 1e-75;

/** Clears the sign bit. It is loaded once and stays in a register, whereas `abs` reloads its mask at each use. */
const ABS_MASK = memory.data<i64>([i64.MAX_VALUE, i64.MAX_VALUE], 16);

/** Copies `count` rows into zeroed tiles. */
export function packTiles(rows: usize, count: i32, dims: i32, tiles: usize): void {
  for (let i = 0; i < count; i++) {
    let destination = getPointAddress(tiles, i & -TILE_POINTS, dims) + ((i & (TILE_POINTS - 1)) << 3);
    for (let j = 0; j < dims; j++, rows += 8, destination += 64) store<f64>(destination, load<f64>(rows));
  }
}

/** Returns the address of the tile, or of the row, that starts with point `first`. */
@inline
export function getPointAddress(tiles: usize, first: i32, dims: i32): usize {
  return tiles + ((<usize>first * <usize>dims) << 3);
}

/** Writes the 8 distances to `out`. Euclidean distances are squared. */
export function computeDistances(metric: i32, query: usize, tile: usize, dims: i32, out: usize): void {
  const end = query + ((<usize>dims) << 3);
  if (metric == EUCLIDEAN) sumTerms(true, query, end, tile, out);
  else if (metric == MANHATTAN) sumTerms(false, query, end, tile, out);
  else sumCanberraTerms(query, end, tile, out);
}


@inline
function computeTerm(isSquared: bool, mask: v128, q: v128, point: usize): v128 {
  const difference = f64x2.sub(q, v128.load(point));
  return isSquared ? f64x2.mul(difference, difference) : v128.and(difference, mask);
}


@inline
function addTwoTerms(sum: v128, isSquared: bool, mask: v128, q0: v128, q1: v128, point: usize): v128 {
  return f64x2.add(
    sum,
    f64x2.add(computeTerm(isSquared, mask, q0, point), computeTerm(isSquared, mask, q1, point + 64)),
  );
}


@inline
function sumTerms(isSquared: bool, query: usize, end: usize, tile: usize, out: usize): void {
  const mask = v128.load(ABS_MASK);
  let a = f64x2.splat(0);
  let b = a;
  let c = a;
  let d = a;
  for (; query < end; query += 16, tile += 128) {
    const q0 = v128.load64_splat(query);
    const q1 = v128.load64_splat(query, 8);
    a = addTwoTerms(a, isSquared, mask, q0, q1, tile);
    b = addTwoTerms(b, isSquared, mask, q0, q1, tile + 16);
    c = addTwoTerms(c, isSquared, mask, q0, q1, tile + 32);
    d = addTwoTerms(d, isSquared, mask, q0, q1, tile + 48);
  }
  v128.store(out, a);
  v128.store(out, b, 16);
  v128.store(out, c, 32);
  v128.store(out, d, 48);
}

/** Division is the bottleneck, so four terms share a common denominator. */
@inline
function sumCanberraTerms(query: usize, end: usize, tile: usize, out: usize): void {
  const epsilon = f64x2.splat(CANBERRA_EPSILON);
  const mask = v128.load(ABS_MASK);
  for (let lane: usize = 0; lane < 64; lane += 16) v128.store(out + lane, f64x2.splat(0));
  for (; query < end; query += 32, tile += 256) {
    const q0 = v128.load64_splat(query);
    const q1 = v128.load64_splat(query, 8);
    const q2 = v128.load64_splat(query, 16);
    const q3 = v128.load64_splat(query, 24);
    const s0 = f64x2.add(v128.and(q0, mask), epsilon);
    const s1 = f64x2.add(v128.and(q1, mask), epsilon);
    const s2 = f64x2.add(v128.and(q2, mask), epsilon);
    const s3 = f64x2.add(v128.and(q3, mask), epsilon);
    addFourTerms(out, tile, 0, mask, q0, q1, q2, q3, s0, s1, s2, s3);
    addFourTerms(out, tile, 16, mask, q0, q1, q2, q3, s0, s1, s2, s3);
    addFourTerms(out, tile, 32, mask, q0, q1, q2, q3, s0, s1, s2, s3);
    addFourTerms(out, tile, 48, mask, q0, q1, q2, q3, s0, s1, s2, s3);
  }
}

/** `q0` to `q3` are four coordinates of the query, and `s0` to `s3` their magnitudes plus CANBERRA_EPSILON. */
@inline
function addFourTerms(
  out: usize,
  tile: usize,
  lane: usize,
  mask: v128,
  q0: v128,
  q1: v128,
  q2: v128,
  q3: v128,
  s0: v128,
  s1: v128,
  s2: v128,
  s3: v128,
): void {
  const p0 = v128.load(tile + lane);
  const p1 = v128.load(tile + lane, 64);
  const d0 = f64x2.add(s0, v128.and(p0, mask));
  const d1 = f64x2.add(s1, v128.and(p1, mask));
  const n01 = computeSumNumerator(v128.and(f64x2.sub(q0, p0), mask), d0, v128.and(f64x2.sub(q1, p1), mask), d1);
  const d01 = f64x2.mul(d0, d1);
  const p2 = v128.load(tile + lane, 128);
  const p3 = v128.load(tile + lane, 192);
  const d2 = f64x2.add(s2, v128.and(p2, mask));
  const d3 = f64x2.add(s3, v128.and(p3, mask));
  const n23 = computeSumNumerator(v128.and(f64x2.sub(q2, p2), mask), d2, v128.and(f64x2.sub(q3, p3), mask), d3);
  const d23 = f64x2.mul(d2, d3);
  const terms = f64x2.div(computeSumNumerator(n01, d01, n23, d23), f64x2.mul(d01, d23));
  v128.store(out + lane, f64x2.add(v128.load(out + lane), terms));
}

/** Returns the numerator of a/b + c/d. */
@inline
function computeSumNumerator(a: v128, b: v128, c: v128, d: v128): v128 {
  return f64x2.add(f64x2.mul(a, d), f64x2.mul(c, b));
}
