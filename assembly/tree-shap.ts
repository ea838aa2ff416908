// Path-dependent TreeSHAP.
//
// On the path to a leaf, let z be the fraction of the cover that passes a feature's splits, and o be 1 if the row
// passes them all, else 0. The leaf contributes to feature i its value times (o - z) times the integral over t in
// [0, 1] of the product of z (1 - t) + o t over the path's other features. The integrand is a polynomial, so
// Gauss-Legendre quadrature is exact, and paths share their products: one downward and one upward pass per row.
import { assertInBounds } from "./common/assert";
import { Doubles } from "./common/shared-kernel";
import { searchThresholds } from "./forest/bins";

/** The state of a row at a branch, with respect to the path's splits on the branch's feature. */
const PASSES = 0;
const FAILS_HERE = 1;
const FAILED_ABOVE = 2;
const STATE_COUNT = 3;

/** A row takes the split's second branch if its value exceeds an odd number of the thresholds. */
@unmanaged
class ShapSplit {
  feature: u32;
  thresholds: u32;
  thresholdsEnd: u32;
  /** The branch that NaN takes: 0 or 1. */
  missingSide: u32;
  /** Index of the nearest ancestor branch on the same feature, or -1. */
  previousBranch: i32;
}

/** Branch 2s + k leads from split s to its child k. */
@unmanaged
class ShapBranch {
  /** The child's fraction of the split's cover. */
  coverFraction: f64;
  /** z: the product of `coverFraction` over this branch and its ancestors on the same feature. */
  pathFraction: f64;
  leafValue: f64;
  /** Index of the child split, or negative for a leaf. */
  child: i32;
  /** The current row's state. Written by the kernel. */
  state: i32;
}


@unmanaged
class ShapTree {
  splits: u32;
  branches: u32;
  splitCount: i32;
  /** Quadrature points: at least half the maximum number of distinct features on a path. */
  pointCount: i32;
  /** `getScratchBytes` bytes. */
  scratch: u32;


  @inline getSplit(index: i32): ShapSplit {
    return changetype<ShapSplit>(this.splits + index * offsetof<ShapSplit>());
  }


  @inline getBranch(index: i32): ShapBranch {
    return changetype<ShapBranch>(this.branches + index * offsetof<ShapBranch>());
  }
}

/** Bytes for the quadrature rule, the factor and credit tables, and the products. */
export function getScratchBytes(splitCount: f64, pointCount: f64): f64 {
  return 8 * pointCount * (2 + (4 * STATE_COUNT + 1) * splitCount);
}

/** Adds a tree's contributions for `rowCount` rows to `out`. `x` has `featureCount` values per row and `out` one more. */
export function addContributions(address: u32, x: u32, rowCount: i32, featureCount: u32, out: u32): void {
  const tree = changetype<ShapTree>(address);
  const n = tree.pointCount;
  assertInBounds(tree.scratch, <usize>getScratchBytes(tree.splitCount, n));
  assertInBounds(out, 8 * rowCount * (featureCount + 1));
  const tableBytes = 16 * STATE_COUNT * tree.splitCount * n;
  const roots = changetype<Doubles>(tree.scratch);
  const weights = changetype<Doubles>(tree.scratch + 8 * n);
  const factors = changetype<Doubles>(tree.scratch + 16 * n);
  const credits = changetype<Doubles>(tree.scratch + 16 * n + tableBytes);
  const products = changetype<Doubles>(tree.scratch + 16 * n + 2 * tableBytes);
  computeGaussLegendre(n, roots, weights);
  fillTables(tree, roots, weights, factors, credits);
  for (let i = 0; i < rowCount; i++, x += 8 * featureCount, out += 8 * (featureCount + 1)) {
    propagateProducts(tree, changetype<Doubles>(x), factors, products);
    accumulateCredits(tree, factors, credits, products, changetype<Doubles>(out));
  }
}

/** Writes the roots of the Legendre polynomial of degree `n`, and their quadrature weights for the interval [0, 1]. */
function computeGaussLegendre(n: i32, roots: Doubles, weights: Doubles): void {
  for (let i = 0; i < n; i++) {
    // Roots are more than 1 / n² apart, and Newton's method with deflation decreases monotonically to the next one.
    let x: f64 = 2;
    let slope: f64 = 0;
    for (let next: f64 = i ? roots[i - 1] - 1 / <f64>(n * n) : 1; next < x;) {
      x = next;
      let value: f64 = 1;
      let previous: f64 = 0;
      slope = 0;
      for (let k: f64 = 1; k <= n; k++) {
        slope = k * value + x * slope;
        const higher = ((2 * k - 1) * x * value - (k - 1) * previous) / k;
        previous = value;
        value = higher;
      }
      let deflation: f64 = 0;
      for (let j = 0; j < i; j++) deflation += 1 / (x - roots[j]);
      next = x - value / (slope - value * deflation);
    }
    roots[i] = x;
    weights[i] = 1 / ((1 - x * x) * slope * slope);
  }
}

/**
 * For each branch, state and quadrature point, writes the factor of the path's product, and the feature's credit per
 * unit of the products below. A later split on a feature cancels the terms of the earlier one.
 */
function fillTables(tree: ShapTree, roots: Doubles, weights: Doubles, factors: Doubles, credits: Doubles): void {
  const n = tree.pointCount;
  for (let index = 0; index < 2 * tree.splitCount; index++) {
    const branch = tree.getBranch(index);
    const previousBranch = tree.getSplit(index >> 1).previousBranch;
    const z = branch.pathFraction;
    const previousZ: f64 = previousBranch < 0 ? 1 : tree.getBranch(previousBranch).pathFraction;
    for (let q = 0, at = STATE_COUNT * index * n; q < n; q++, at++) {
      const t = (1 + roots[q]) / 2;
      const term = z * (1 - t) + t;
      const previousTerm = previousZ * (1 - t) + t;
      const previousCredit = (1 - previousZ) / previousTerm;
      factors[at + PASSES * n] = term / previousTerm;
      credits[at + PASSES * n] = weights[q] * ((1 - z) / term - previousCredit);
      factors[at + FAILS_HERE * n] = (z * (1 - t)) / previousTerm;
      credits[at + FAILS_HERE * n] = weights[q] * (-1 / (1 - t) - previousCredit);
      factors[at + FAILED_ABOVE * n] = branch.coverFraction;
      credits[at + FAILED_ABOVE * n] = 0;
    }
  }
}

/** Downward pass: sets each branch's state for `row`, and each split's `products` over the path to it. */
function propagateProducts(tree: ShapTree, row: Doubles, factors: Doubles, products: Doubles): void {
  const n = tree.pointCount;
  for (let q = 0; q < n; q++) products[q] = 1;
  for (let s = 0; s < tree.splitCount; s++) {
    const split = tree.getSplit(s);
    const value = row[split.feature];
    const bin = (searchThresholds(value, split.thresholds, split.thresholdsEnd) - split.thresholds) >> 3;
    const takenSide = <i32>(isNaN(value) ? split.missingSide : bin & 1);
    const hasFailed = split.previousBranch >= 0 && tree.getBranch(split.previousBranch).state != PASSES;
    for (let side = 0; side < 2; side++) {
      const branch = tree.getBranch(2 * s + side);
      branch.state = hasFailed ? FAILED_ABOVE : side ^ takenSide;
      const child = branch.child;
      if (child < 0) continue;
      const at = (STATE_COUNT * (2 * s + side) + branch.state) * n;
      for (let q = 0; q < n; q++) products[child * n + q] = products[s * n + q] * factors[at + q];
    }
  }
}

/** Upward pass: replaces each split's `products` by the sum of value × product over its leaves, and adds to `out`. */
function accumulateCredits(tree: ShapTree, factors: Doubles, credits: Doubles, products: Doubles, out: Doubles): void {
  const n = tree.pointCount;
  for (let s = tree.splitCount - 1; s >= 0; s--) {
    const first = tree.getBranch(2 * s);
    const second = tree.getBranch(2 * s + 1);
    const a = (STATE_COUNT * 2 * s + first.state) * n;
    const b = (STATE_COUNT * (2 * s + 1) + second.state) * n;
    let credit: f64 = 0;
    for (let q = 0; q < n; q++) {
      const product = products[s * n + q];
      const u = first.child < 0 ? product * factors[a + q] * first.leafValue : products[first.child * n + q];
      const w = second.child < 0 ? product * factors[b + q] * second.leafValue : products[second.child * n + q];
      credit += u * credits[a + q] + w * credits[b + q];
      products[s * n + q] = u + w;
    }
    out[tree.getSplit(s).feature] += credit;
  }
}
