// Binds the least-squares kernels to the shape of one problem. Moving regressions use moving-solver.ts instead.
import binary, { BLOCK_ROWS, FactorOffsets, type Kernels, type Regression, RegressionLayout } from "#wasm/linalg";
import { QuantwasmError } from "../core/errors.js";
import { checkLimit } from "../core/limits.js";
import { roundUp } from "../core/math.js";
import { copyRows, type Matrix } from "../data/matrix.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import type { LinearSolution } from "./linear-fit.js";
import type { RegressionRows, ResolvedRegressionOptions } from "./options.js";

/** `isWide` is set if all rows are given at once and are fewer than `features`. They are then not triangularised. */
export type RegressionShape = { readonly features: number; readonly targets: number; readonly isWide?: boolean };

const MAX_TRIANGLE_SIZE = 5000;
const MAX_COLUMNS = 1_000_000;
/** The smallest problems for which Cholesky QR is tried. */
const MIN_CHOLESKY_ROWS = 1024;
const MIN_CHOLESKY_ROWS_PER_COLUMN = 4;
/** The conditioning is first tested on this fraction of the rows, so that a rejected attempt costs little. */
const SAMPLE_FRACTION = 1 / 32;
const FLOAT32_EPSILON = 1 / 8_388_608;

const pool = /* @__PURE__ */ new InstancePool(() => new Workspace(binary));

/** Calls `callback` with an empty solver that accepts up to `rowCount` rows per call. */
export function runWithSolver<T>(
  options: ResolvedRegressionOptions,
  shape: RegressionShape,
  rowCount: number,
  callback: (solver: Solver) => T,
): T {
  return pool.run((workspace) => callback(new Solver(workspace, options, shape, rowCount)));
}

class Solver {
  private readonly factorBytes: number;
  /** The columns of the factor: the intercept, the features and, for a wide ridge problem, one for each row. */
  private readonly columnCount: number;
  private readonly blockRows: number;
  /** The fields of the Regression struct at `address`. */
  private readonly fields: Regression;
  private readonly address: number;

  constructor(
    private readonly workspace: Workspace<Kernels>,
    private readonly options: ResolvedRegressionOptions,
    private readonly shape: RegressionShape,
    rowCount: number,
  ) {
    const { kernels } = workspace;
    const { features, targets, isWide = false } = shape;
    const { intercept, ridge, tolerance } = options;
    checkLimit(isWide ? rowCount : features, MAX_TRIANGLE_SIZE, "X", isWide ? "rows and columns" : "columns");
    checkLimit(features + targets, MAX_COLUMNS, "The regression", "columns in X and y");
    const columns = (this.columnCount = Number(intercept) + features + (isWide && ridge ? rowCount : 0));
    const height = isWide ? rowCount : columns;
    const blockRows = (this.blockRows = isWide ? rowCount : Math.min(rowCount, BLOCK_ROWS));
    const factorBytes = (this.factorBytes = kernels.getFactorBytes(columns, targets, height));
    const factor = workspace.allocate(factorBytes);
    kernels.initFactor(factor, Number(intercept), columns, targets, height);
    this.fields = {
      features,
      isWide,
      sqrtRidge: Math.sqrt(ridge),
      tolerance,
      factor,
      workFactor: workspace.allocate(isWide ? 0 : factorBytes),
      // One extra row, because the kernel reads rows in pairs.
      x: workspace.allocate(8 * (blockRows + 1) * features),
      y: workspace.allocate(8 * blockRows * targets),
      weights: workspace.allocate(8 * blockRows),
      block: workspace.allocate(isWide ? 0 : kernels.getBlockBytes(columns + targets)),
      fits: workspace.allocate(8 * targets * (columns + 2)),
      inverseNorms: workspace.allocate(8 * columns),
      epsilons: workspace.allocate(8 * features),
      scratch: workspace.allocate(Math.max(kernels.getSolveBytes(factor), isWide ? 0 : 16 * columns * targets)),
    };
    this.address = workspace.allocate(RegressionLayout.size);
    workspace.writeStruct(RegressionLayout, this.address, this.fields);
  }

  /** A writable view of the factor of the added rows. Element 0 is the row count, and all zeros means no rows. */
  get state(): Float64Array {
    const { factor } = this.fields;
    return this.workspace.doubles.subarray((factor + FactorOffsets.rows) / 8, (factor + this.factorBytes) / 8);
  }

  addRows(rows: RegressionRows): void {
    this.forEachBlock(rows, (count, isColumnMajor, start) => {
      if (!this.workspace.kernels.addRows(this.address, count, isColumnMajor))
        throw createNonFiniteError(rows, start, count);
    });
  }

  /** Solves for each target of `input`, which holds all rows. The solver must be empty. */
  solveRows(input: RegressionRows): LinearSolution[] {
    const { kernels } = this.workspace;
    const { address, fields } = this;
    const { features, targets } = this.shape;
    if (this.solveByCholesky(input)) return this.readSolutions(features);
    this.addRows(input);
    const rank = this.solveFactor(input.x);
    if (!this.options.ridge && rank === features && kernels.needsRefinement(address)) {
      this.workspace.doubles.fill(0, fields.scratch / 8, fields.scratch / 8 + 2 * this.columnCount * targets);
      this.forEachBlock(input, (count, isColumnMajor) => kernels.addResiduals(address, count, isColumnMajor));
      kernels.applyRefinement(address);
    }
    return this.readSolutions(rank);
  }

  /** Solves for each target of the added rows. */
  solveTargets(): LinearSolution[] {
    return this.readSolutions(this.solveFactor());
  }

  /** Solves a large, well-conditioned problem of full rank. For any other, returns false and leaves the solver empty. */
  private solveByCholesky(input: RegressionRows): boolean {
    const { workspace, address, columnCount } = this;
    const { kernels } = workspace;
    const { rows } = input.x;
    if (!columnCount || rows < Math.max(MIN_CHOLESKY_ROWS, MIN_CHOLESKY_ROWS_PER_COLUMN * columnCount)) return false;
    const gram = workspace.allocateZeroed(kernels.getGramBytes(this.fields.factor));
    const addGramRows = (count: number, isColumnMajor: boolean) =>
      kernels.addGramRows(address, gram, count, isColumnMajor);
    const sampleRows = roundUp(Math.max(2 * columnCount, rows * SAMPLE_FRACTION), BLOCK_ROWS);
    this.forEachBlock(input, addGramRows, 0, sampleRows);
    if (kernels.factorGram(address, gram, true)) {
      this.forEachBlock(input, addGramRows, sampleRows);
      if (kernels.factorGram(address, gram, false) && this.solveFactor(input.x) === this.shape.features) {
        if (!this.options.ridge && kernels.needsResidualNorms(address, gram)) {
          this.forEachBlock(input, (count, isColumnMajor, start) =>
            kernels.addResidualNorms(address, count, isColumnMajor, start === 0),
          );
        }
        return true;
      }
    }
    this.state.fill(0);
    return false;
  }

  /** Computes the fits and returns the rank. `x` gives the precision of each column, which is otherwise double. */
  private solveFactor(x?: Matrix): number {
    const { kernels, doubles } = this.workspace;
    if (!(this.state[0] >= 1))
      throw new QuantwasmError("INSUFFICIENT_DATA", "A regression needs a row of positive weight.");
    for (let j = 0; j < this.shape.features; j++) doubles[this.fields.epsilons / 8 + j] = x ? getInputEpsilon(x, j) : 0;
    return kernels.solveRegression(this.address);
  }

  private readSolutions(rank: number): LinearSolution[] {
    const { kernels, doubles } = this.workspace;
    const { address, fields, columnCount } = this;
    const { features, targets } = this.shape;
    const { ridge } = this.options;
    const first = Number(this.options.intercept);
    const rows = this.state[0];
    const degreesOfFreedom = rows - first - rank;
    const inverseNorms = fields.inverseNorms / 8;
    return Array.from({ length: targets }, (_, target) => {
      const fit = fields.fits / 8 + target * (columnCount + 2);
      for (let i = fit; i < fit + columnCount + 2; i++) if (!Number.isFinite(doubles[i])) throw createOverflowError();
      const coefficients = doubles.slice(fit + first, fit + first + features);
      const intercept = first ? doubles[fit] : 0;
      const r2 = kernels.computeR2(address, target);
      const residualStd =
        ridge || degreesOfFreedom < 1 ? NaN : doubles[fit + columnCount] / Math.sqrt(degreesOfFreedom);
      const scale = rank === features ? residualStd : NaN;
      const standardErrors = coefficients.map((_, j) => scale * doubles[inverseNorms + first + j]);
      const interceptError = first ? scale * doubles[inverseNorms] : NaN;
      return { coefficients, intercept, rank, rows, r2, residualStd, standardErrors, interceptError };
    });
  }

  /** Stages each block of rows `firstRow` to `endRow - 1` in the layout of `x`, and then calls `processBlock`. */
  private forEachBlock(
    { x, y, weights }: RegressionRows,
    processBlock: (count: number, isColumnMajor: boolean, start: number) => void,
    firstRow = 0,
    endRow = x.rows,
  ): void {
    const { doubles } = this.workspace;
    const xBlock = doubles.subarray(this.fields.x / 8);
    const yBlock = doubles.subarray(this.fields.y / 8);
    const weightBlock = doubles.subarray(this.fields.weights / 8);
    const isColumnMajor = x.layout === "columns";
    for (let start = firstRow; start < endRow; start += this.blockRows) {
      const count = Math.min(this.blockRows, endRow - start);
      copyRows(x, start, start + count, xBlock, isColumnMajor ? 1 : x.cols, isColumnMajor ? count : 1);
      copyRows(y, start, start + count, yBlock, 1, y.cols > 1 ? count : 1);
      if (weights) weightBlock.set(weights.subarray(start, start + count));
      else weightBlock.fill(1, 0, count);
      processBlock(count, isColumnMajor, start);
    }
  }
}

/** Returns the machine epsilon of a single-precision column of `x`, and 0 for any other. */
function getInputEpsilon(x: Matrix, column: number): number {
  const values = x.layout === "columns" ? x.columns[column] : x.layout === "flat" ? x.data : x.list[0];
  return values instanceof Float32Array ? FLOAT32_EPSILON : 0;
}

function createOverflowError(): QuantwasmError {
  return new QuantwasmError("NUMERICAL_FAILURE", "The regression overflows double precision. Rescale its columns.");
}

/** Returns an error that names the first non-finite value in `count` rows from index `start`. */
function createNonFiniteError({ x, y }: RegressionRows, start: number, count: number): QuantwasmError {
  for (let row = start; row < start + count; row++) {
    for (const [argument, matrix] of Object.entries({ X: x, y })) {
      const values = new Float64Array(matrix.cols);
      copyRows(matrix, row, row + 1, values);
      const j = values.findIndex((value) => !Number.isFinite(value));
      if (j < 0) continue;
      const column = matrix.names?.[j] ?? j;
      const location = `row ${row}${matrix === y && y.cols === 1 ? "" : `, column ${JSON.stringify(column)}`}`;
      const message = `${argument} has ${values[j]} in ${location}. Every value must be finite.`;
      return new QuantwasmError("INVALID_VALUE", message, { argument, row, column, actual: values[j] });
    }
  }
  return createOverflowError();
}
