// Binds the moving regression kernels to the options and column count of one call.
import binary, { FactorOffsets, type Kernels, MovingRegressionLayout, UNSOLVED } from "#wasm/moving";
import { checkLimit } from "../core/limits.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import type { ResolvedRegressionOptions } from "./options.js";

export type MovingOptions = ResolvedRegressionOptions & { readonly minPeriods?: number };

/**
 * Receives the fits after `count` rows from index `firstRow`. The series of the coefficients, the intercept, the rank
 * and R² are `stride` apart in `values`, from index `offset`.
 */
export type FitCallback = (
  firstRow: number,
  count: number,
  values: Float64Array,
  offset: number,
  stride: number,
) => void;

/** The addresses of `count` rows in the workspace, and of their fits. */
export type Segment = { readonly count: number; readonly rows: number; readonly output: number };

export type SuffixKind = "moments" | "factors";

/** Above this, one push by the moments is much slower than by the QR factors. */
const MAX_MOMENT_COLUMNS = 16;
const MAX_COLUMNS = 500;

const pool = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));

/** Calls `callback` with an empty solver. */
export function runWithMovingSolver<T>(
  options: MovingOptions,
  features: number,
  callback: (solver: MovingSolver) => T,
): T {
  checkLimit(features, MAX_COLUMNS, "A moving regression", "columns");
  return pool.run((workspace) => callback(new MovingSolver(workspace, options, features)));
}

/** `rows` is row-major: the features and then the target. A row with a non-finite value is missing. */
export class MovingSolver {
  /** Values per row, per factor state and per suffix factor. */
  readonly width: number;
  readonly stateLength: number;
  readonly factorLength: number;
  /** Values in the moments of some rows, or 0 if there are too many columns to use moments. */
  readonly momentCount: number;
  /** Indices into `workspace.doubles`. */
  private readonly stateIndex: number;
  private readonly momentsIndex: number;
  /** Address of the MovingRegression struct. */
  private readonly address: number;

  constructor(
    readonly workspace: Workspace<Kernels>,
    { intercept, minPeriods, ridge, tolerance }: MovingOptions,
    features: number,
  ) {
    const { kernels } = workspace;
    const columns = Number(intercept) + features;
    const factorBytes = kernels.getFactorBytes(columns, 1, columns);
    const factor = workspace.allocate(factorBytes);
    kernels.initFactor(factor, Number(intercept), columns, 1, columns);
    this.width = features + 1;
    this.factorLength = factorBytes / 8;
    this.stateLength = (factorBytes - FactorOffsets.rows) / 8;
    this.stateIndex = (factor + FactorOffsets.rows) / 8;
    this.momentCount = features <= MAX_MOMENT_COLUMNS ? kernels.countMoments(features) : 0;
    this.momentsIndex = workspace.allocate(8 * (this.momentCount + this.width)) / 8;
    this.address = workspace.allocate(MovingRegressionLayout.size);
    workspace.writeStruct(MovingRegressionLayout, this.address, {
      factor,
      workFactor: workspace.allocate(factorBytes),
      features,
      sqrtRidge: Math.sqrt(ridge),
      tolerance,
      fits: workspace.allocate(8 * (columns + 2)),
      inverseNorms: workspace.allocate(8 * (columns + 4)),
      scratch: workspace.allocate(kernels.getSolveBytes(factor)),
      isWide: false,
      epsilons: 0,
      moments: 8 * this.momentsIndex,
      tile: workspace.allocate(this.momentCount && kernels.getTileBytes(features)),
      minPeriods: minPeriods ?? Math.max(1, columns),
    });
  }

  /** Returns a copy of the factor of the added rows. */
  getState(): Float64Array {
    return this.workspace.doubles.slice(this.stateIndex, this.stateIndex + this.stateLength);
  }

  /** Restores a result of `getState`, or without one the empty state. */
  setState(state?: Float64Array): void {
    if (state) this.workspace.doubles.set(state, this.stateIndex);
    else this.workspace.doubles.fill(0, this.stateIndex, this.stateIndex + this.stateLength);
  }

  /** Copies `rows` into the workspace, and allocates their fits. */
  stageRows(rows: Float64Array): Segment {
    const { workspace, width } = this;
    const count = rows.length / width;
    const output = workspace.allocate(8 * workspace.kernels.getOutputStride(count) * (width + 2));
    return { count, rows: this.copyIn(rows), output };
  }

  emitFits({ count, output }: Segment, firstRow: number, onFits: FitCallback): void {
    onFits(firstRow, count, this.workspace.doubles, output / 8, this.workspace.kernels.getOutputStride(count));
  }

  /** Adds `segment` with exponential `decay`, and returns `completeCount` plus the number of complete rows. */
  updateWithDecay(
    { rows, count, output }: Segment,
    completeCount: number,
    decay: number,
    decaysOverGaps: boolean,
  ): number {
    return this.workspace.kernels.updateWithDecay(
      this.address,
      rows,
      count,
      output,
      completeCount,
      decay,
      decaysOverGaps,
    );
  }

  /** Returns a copy of the moments of the added rows, and their origin. */
  getMoments(): Float64Array {
    return this.workspace.doubles.slice(this.momentsIndex, this.momentsIndex + this.momentCount + this.width);
  }

  /** Restores a result of `getMoments`, or without one starts a block at the first row of `segment`. */
  setMoments(moments: Float64Array | undefined, segment: Segment): void {
    if (moments) this.workspace.doubles.set(moments, this.momentsIndex);
    else this.workspace.kernels.resetMoments(this.address, segment.rows);
  }

  /** Adds `segment` to the moments. Fit i includes entry i of `suffixes`. Returns whether every fit is solved. */
  updateMoments({ rows, count, output }: Segment, suffixes: number): boolean {
    return !this.workspace.kernels.updateMoments(this.address, rows, count, suffixes, output);
  }

  /** Marks every fit of `segment` as unsolved. */
  clearFits({ count, output }: Segment): void {
    const ranks = output / 8 + this.width * this.workspace.kernels.getOutputStride(count);
    this.workspace.doubles.fill(UNSOLVED, ranks, ranks + count);
  }

  /** Adds `rows` to the factor. */
  addRows(rows: Float64Array): void {
    this.workspace.kernels.addCompleteRows(this.address, this.copyIn(rows), rows.length / this.width);
  }

  /** Adds `segment` to the factor, and computes its unsolved fits. Fit i includes factor i of `suffixes`. */
  updateFactor({ rows, count, output }: Segment, suffixes: number): void {
    this.workspace.kernels.updateWithSuffixes(this.address, rows, count, suffixes, output);
  }

  /** Writes the moments or the factor of the rows after each of `rows` to `address`. Factors overwrite the state. */
  writeSuffixes(kind: SuffixKind, rows: Float64Array, address: number): void {
    const { kernels } = this.workspace;
    if (kind === "factors") this.setState();
    const writeAll = kind === "factors" ? kernels.writeSuffixFactors : kernels.writeSuffixMoments;
    writeAll(this.address, this.copyIn(rows), rows.length / this.width, address);
  }

  private copyIn(values: Float64Array): number {
    const address = this.workspace.allocate(values.byteLength);
    this.workspace.doubles.set(values, address / 8);
    return address;
  }
}
