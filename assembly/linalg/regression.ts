import { Factor } from "./factor";

/** The buffers and options of one least-squares problem. */
@unmanaged
export class Regression {
  /** The factor that rows are added to. */
  factor: Factor;
  /** A factor of the same shape, for adding the ridge penalty or merging without modifying `factor`. */
  workFactor: Factor;
  features: i32;
  sqrtRidge: f64;
  tolerance: f64;
  /** The outputs of `solveFactor`, and `getSolveBytes` of scratch. */
  fits: usize;
  inverseNorms: usize;
  scratch: usize;
  /** Whether all rows are staged at once, and are fewer than `features`. */
  isWide: bool;
  /** The staged rows. `y` is column-major. `weights` are finite and not negative, and are overwritten. */
  x: usize;
  y: usize;
  weights: usize;
  /** `getBlockBytes` of scratch. */
  block: usize;
  /** 0, or the address of each feature's input epsilon, which is 0 for f64. It is not read with a ridge. */
  epsilons: usize;
}
