// Updates a triangular factor with a block of rows by Householder reflections. Reflection j is I - tau v v', where v is
// (head, column j of the block), so it changes only row j of the triangle and the block.
import { Factor, PANEL_WIDTH } from "./factor";
import {
  addProduct,
  getAddress,
  clearValues,
  divideValues,
  getValue,
  hypot,
  computeNorm,
  setValue,
  sumLanes,
} from "./vector";

export const BLOCK_ROWS = 256;
/** Byte stride between a block's columns. The extra cache line maps them to different cache sets. */
export const PITCH: usize = BLOCK_ROWS * 8 + 64;

/**
 * A vector whose squared norm is outside this range is rescaled, so that its dot products do not underflow or overflow.
 */
const MIN_SQUARED_NORM = 1e-30;
const MAX_SQUARED_NORM = 1e30;

// A block starts with one f64 record for each reflection of a panel: its dot products with the panel's vectors, its
// head and its tau. The columns follow.
const HEAD: usize = <usize>PANEL_WIDTH * 8;
const TAU: usize = HEAD + 8;
const REFLECTION_CELLS = 8;
const REFLECTION: usize = <usize>REFLECTION_CELLS * 8;
const COLUMNS: usize = <usize>PANEL_WIDTH * REFLECTION;

/** Includes the columns that pad `width` to whole panels, or to whole tiles of the Gram matrix. */
export function getBlockBytes(width: i32): f64 {
  return <f64>COLUMNS + <f64>PITCH * <f64>(width + PANEL_WIDTH - 1);
}


@inline
export function getBlockColumn(block: usize, j: i32): usize {
  return block + COLUMNS + <usize>j * PITCH;
}

/** Adds the first `count` rows of `block` to `factor`, and overwrites them. */
export function updateWithBlock(factor: Factor, block: usize, count: i32): void {
  const width = factor.width;
  const rows = (count + 1) & ~1;
  if (count < rows) for (let j = 0; j < width; j++) setValue(getBlockColumn(block, j), count, 0);
  for (let j = width; j < factor.stride; j++) clearValues(getBlockColumn(block, j), rows);

  for (let j = 0; j < factor.columns; j += PANEL_WIDTH) {
    const vectors = getBlockColumn(block, j);
    computePanelProducts(block, vectors, vectors, rows);
    if (createReflection(factor, block, j, 0, rows)) reflectPanel(0, block, vectors, rows);
    if (createReflection(factor, block, j, 1, rows)) reflectPanel(1, block, vectors, rows);
    if (createReflection(factor, block, j, 2, rows)) reflectPanel(2, block, vectors, rows);
    createReflection(factor, block, j, 3, rows);
    for (let c = j + PANEL_WIDTH; c < width; c += 2) {
      reflectPair(
        block,
        vectors,
        getBlockColumn(block, c),
        getAddress(factor.getRow(j), c),
        getAddress(0, factor.stride),
        getAddress(0, rows),
      );
    }
  }
  const residuals = factor.getRow(factor.height);
  for (let j = factor.columns; j < width; j++) {
    setValue(residuals, j, hypot(getValue(residuals, j), computeNorm(getBlockColumn(block, j), rows)));
  }
}

/**
 * Creates reflection `q` of the panel that starts at column `first`, from its vector's dot products with the panel, and
 * applies it to the triangle. Each later column's dot product is replaced by the multiple of the vector to add to it.
 * Returns false if column `first + q` does not exist.
 */
function createReflection(factor: Factor, block: usize, first: i32, q: i32, rows: i32): bool {
  const reflection = block + <usize>q * REFLECTION;
  if (first + q >= factor.columns) {
    clearValues(reflection, REFLECTION_CELLS);
    return false;
  }
  const vector = getBlockColumn(block, first + q);
  const top = getAddress(factor.getRow(first + q), first);
  let diagonal = getValue(top, q);
  let scale: f64 = 1;
  const squares = diagonal * diagonal + getValue(reflection, q);
  if (
    !(squares > MIN_SQUARED_NORM && squares < MAX_SQUARED_NORM) &&
    (scale = hypot(diagonal, computeNorm(vector, rows))) != 0
  ) {
    diagonal /= scale;
    divideValues(vector, scale, rows);
    computePanelProducts(reflection, vector, getBlockColumn(block, first), rows);
  }
  if (getValue(reflection, q) == 0) {
    clearValues(reflection, REFLECTION_CELLS);
    return true;
  }

  const beta = -copysign(sqrt(diagonal * diagonal + getValue(reflection, q)), diagonal);
  const head = diagonal - beta;
  const tau = -1 / (beta * head);
  store<f64>(reflection, head, HEAD);
  store<f64>(reflection, tau, TAU);
  setValue(top, q, beta * scale);
  for (let c = q + 1; c < PANEL_WIDTH; c++) {
    const w = -tau * (head * getValue(top, c) + getValue(reflection, c));
    setValue(top, c, getValue(top, c) + head * w);
    setValue(reflection, c, w);
  }
  return true;
}

/**
 * Applies reflection `q` to the panel's later columns, and computes the dot products of reflection q + 1 in the same
 * pass.
 */
@inline
function reflectPanel(q: usize, reflections: usize, panel: usize, rows: i32): void {
  const reflection = reflections + q * REFLECTION;
  const w1 = v128.load64_splat(reflection, 8),
    w2 = v128.load64_splat(reflection, 16),
    w3 = v128.load64_splat(reflection, 24);
  let s0 = f64x2.splat(0),
    s1 = s0,
    s2 = s0,
    s3 = s0;
  const end = getAddress(panel, rows);
  do {
    const c0 = v128.load(panel);
    let c1 = v128.load(panel, PITCH),
      c2 = v128.load(panel, 2 * PITCH),
      c3 = v128.load(panel, 3 * PITCH);
    const vector = q == 0 ? c0 : q == 1 ? c1 : c2;
    if (q < 1) v128.store(panel, (c1 = addProduct(c1, w1, vector)), PITCH);
    if (q < 2) v128.store(panel, (c2 = addProduct(c2, w2, vector)), 2 * PITCH);
    v128.store(panel, (c3 = addProduct(c3, w3, vector)), 3 * PITCH);
    const next = q == 0 ? c1 : q == 1 ? c2 : c3;
    s0 = addProduct(s0, next, c0);
    s1 = addProduct(s1, next, c1);
    s2 = addProduct(s2, next, c2);
    s3 = addProduct(s3, next, c3);
  } while ((panel += 16) < end);
  v128.store(reflection + REFLECTION, sumLanes(s0, s1));
  v128.store(reflection + REFLECTION, sumLanes(s2, s3), 16);
}

/** Writes the dot products of `column` with the four columns of `panel` to `out`. */
function computePanelProducts(out: usize, column: usize, panel: usize, rows: i32): void {
  let s0 = f64x2.splat(0),
    s1 = s0,
    s2 = s0,
    s3 = s0;
  for (const end = getAddress(column, rows); column < end; column += 16, panel += 16) {
    const x = v128.load(column);
    s0 = addProduct(s0, x, v128.load(panel));
    s1 = addProduct(s1, x, v128.load(panel, PITCH));
    s2 = addProduct(s2, x, v128.load(panel, 2 * PITCH));
    s3 = addProduct(s3, x, v128.load(panel, 3 * PITCH));
  }
  v128.store(out, sumLanes(s0, s1));
  v128.store(out, sumLanes(s2, s3), 16);
}

/**
 * Applies a reflection to the triangle's two entries at `top`, given their columns' dot `products` with its vector.
 * Returns the multiples of the vector to add to those columns.
 */
@inline
function reflectTop(reflection: usize, top: usize, products: v128): v128 {
  const head = v128.load64_splat(reflection, HEAD);
  const old = v128.load(top);
  const w = f64x2.neg(f64x2.mul(v128.load64_splat(reflection, TAU), addProduct(products, head, old)));
  v128.store(top, addProduct(old, head, w));
  return w;
}

/** Updates the dot `products` with vector `q` for the addition of `w` times vector `l`. */
@inline
function correctProducts(products: v128, reflections: usize, q: usize, l: usize, w: v128): v128 {
  return addProduct(products, v128.load64_splat(reflections + q * REFLECTION + l * 8), w);
}

/** Applies a panel's four reflections to two columns. Each loop fills the sixteen vector registers of x86-64. */
function reflectPair(reflections: usize, vectors: usize, pair: usize, top: usize, topStep: usize, bytes: usize): void {
  const end = pair + bytes;
  let a0 = f64x2.splat(0),
    a1 = a0,
    a2 = a0,
    a3 = a0,
    b0 = a0,
    b1 = a0,
    b2 = a0,
    b3 = a0;
  let v = vectors;
  let x = pair;
  do {
    const a = v128.load(x),
      b = v128.load(x, PITCH);
    const v0 = v128.load(v),
      v1 = v128.load(v, PITCH),
      v2 = v128.load(v, 2 * PITCH),
      v3 = v128.load(v, 3 * PITCH);
    a0 = addProduct(a0, v0, a);
    b0 = addProduct(b0, v0, b);
    a1 = addProduct(a1, v1, a);
    b1 = addProduct(b1, v1, b);
    a2 = addProduct(a2, v2, a);
    b2 = addProduct(b2, v2, b);
    a3 = addProduct(a3, v3, a);
    b3 = addProduct(b3, v3, b);
    v += 16;
    x += 16;
  } while (x < end);

  const w0 = reflectTop(reflections, top, sumLanes(a0, b0));
  const p1 = correctProducts(sumLanes(a1, b1), reflections, 1, 0, w0);
  const w1 = reflectTop(reflections + REFLECTION, top + topStep, p1);
  const p2 = correctProducts(correctProducts(sumLanes(a2, b2), reflections, 2, 0, w0), reflections, 2, 1, w1);
  const w2 = reflectTop(reflections + 2 * REFLECTION, top + 2 * topStep, p2);
  const p3 = correctProducts(
    correctProducts(correctProducts(sumLanes(a3, b3), reflections, 3, 0, w0), reflections, 3, 1, w1),
    reflections,
    3,
    2,
    w2,
  );
  const w3 = reflectTop(reflections + 3 * REFLECTION, top + 3 * topStep, p3);

  a0 = f64x2.shuffle(w0, w0, 0, 0);
  b0 = f64x2.shuffle(w0, w0, 1, 1);
  a1 = f64x2.shuffle(w1, w1, 0, 0);
  b1 = f64x2.shuffle(w1, w1, 1, 1);
  a2 = f64x2.shuffle(w2, w2, 0, 0);
  b2 = f64x2.shuffle(w2, w2, 1, 1);
  a3 = f64x2.shuffle(w3, w3, 0, 0);
  b3 = f64x2.shuffle(w3, w3, 1, 1);
  v = vectors;
  x = pair;
  do {
    const v0 = v128.load(v),
      v1 = v128.load(v, PITCH),
      v2 = v128.load(v, 2 * PITCH),
      v3 = v128.load(v, 3 * PITCH);
    v128.store(x, addProduct(addProduct(addProduct(addProduct(v128.load(x), v0, a0), v1, a1), v2, a2), v3, a3));
    const b = v128.load(x, PITCH);
    v128.store(x, addProduct(addProduct(addProduct(addProduct(b, v0, b0), v1, b1), v2, b2), v3, b3), PITCH);
    v += 16;
    x += 16;
  } while (x < end);
}
