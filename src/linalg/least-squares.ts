import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { integerSchema, nonNegativeSchema, parseOptions } from "../core/options.js";
import { createCorruptDataError, deserialize, numberArraySchema } from "../core/serialization.js";
import { serialize, type Serialized, serializeNumbers } from "../core/serialization.js";
import type { Column } from "../data/column.js";
import { checkColumnCount, type MatrixInput, toMatrix, toTargetMatrix } from "../data/matrix.js";
import { checkColumns } from "../data/model-input.js";
import { LinearFit } from "./linear-fit.js";
import { isFactorState, readRegressionRows, type RegressionOptions, regressionSchema } from "./options.js";
import { type RegressionShape, runWithSolver } from "./solver.js";

const FORMAT = { kind: "least-squares" };

/** An incremental regression. Its state is about columns² numbers, for any number of rows. */
export class LeastSquares {
  private readonly options: Required<RegressionOptions>;
  /** Undefined until a row is added. */
  private factor?: { shape: RegressionShape & { names?: string[]; targetNames?: string[] }; state: Float64Array };

  /**
   * @param options The options of `lstsq`, except `weights`, which `add` takes.
   * @throws {QuantwasmError} `INVALID_OPTION` or `UNKNOWN_OPTION`.
   */
  constructor(options?: RegressionOptions) {
    this.options = parseOptions(regressionSchema({}), options, "LeastSquares");
  }

  /**
   * Adds rows. If the call throws, the regression is unchanged.
   * @param X The features. Named columns are matched by name to those of the first call.
   * @param y The target, or a matrix with one column for each target.
   * @param weights One weight for each row, zero or positive. Default: all 1.
   * @returns This regression.
   * @throws {QuantwasmError} `INVALID_VALUE`, `LENGTH_MISMATCH`, `MISSING_COLUMN` or `LIMIT_EXCEEDED`.
   */
  add(X: MatrixInput, y: Column | MatrixInput, weights?: Column): this {
    const { factor } = this;
    const x = toMatrix(X, "X", factor?.shape.names);
    const targets = toTargetMatrix(y, "y", factor?.shape.targetNames);
    const rows = readRegressionRows(x, targets, weights);
    if (x.rows === 0) return this;
    const names = { names: x.names?.slice(), targetNames: targets.names?.slice() };
    const shape = factor?.shape ?? { features: x.cols, targets: targets.cols, ...names };
    checkColumns(shape, x);
    checkColumnCount(targets, shape.targets, "y");
    runWithSolver(this.options, shape, x.rows, (solver) => {
      if (factor) solver.state.set(factor.state);
      solver.addRows(rows);
      this.factor = { shape, state: solver.state.slice() };
    });
    return this;
  }

  /**
   * Returns the fit of the rows added so far. The state is unchanged, so more rows can be added.
   * @param options `ridge` overrides the constructor's for this call.
   * @throws {QuantwasmError} `INVALID_STATE` without rows, or with several targets.
   */
  solve(options?: Pick<RegressionOptions, "ridge">): LinearFit {
    const targets = this.factor?.shape.targets ?? 1;
    if (targets === 1) return this.solveAll(options)[0];
    throw new QuantwasmError("INVALID_STATE", `The regression has ${targets} targets. Call solveAll() instead.`);
  }

  /** As `solve`, but returns one fit for each target. */
  solveAll(options?: Pick<RegressionOptions, "ridge">): LinearFit[] {
    const schema = v.strictObject({ ridge: v.optional(nonNegativeSchema, this.options.ridge) });
    const { ridge } = parseOptions(schema, options, "solve");
    if (!this.factor) throw new QuantwasmError("INVALID_STATE", "No rows have been added to the regression.");
    const { shape, state } = this.factor;
    return runWithSolver({ ...this.options, ridge }, shape, 0, (solver) => {
      solver.state.set(state);
      return solver.solveTargets().map((solution) => new LinearFit(solution, shape.names?.slice()));
    });
  }

  /** Returns the options and state as plain JSON, for `fromJSON`. */
  toJSON(): Serialized {
    const { factor } = this;
    const held = factor && { shape: structuredClone(factor.shape), state: serializeNumbers(factor.state) };
    return serialize(FORMAT, { settings: { ...this.options }, held });
  }

  /**
   * Loads a saved regression.
   * @param saved The result of `toJSON`, parsed or as text.
   * @throws {QuantwasmError} `UNSUPPORTED_FORMAT`, `UNSUPPORTED_VERSION` or `CORRUPT_DATA`.
   */
  static fromJSON(saved: unknown): LeastSquares {
    const list = v.optional(v.array(v.string()));
    const shape = v.strictObject({
      features: integerSchema(0),
      targets: integerSchema(1),
      names: list,
      targetNames: list,
    });
    const factorSchema = v.optional(v.strictObject({ shape, state: numberArraySchema() }));
    const schema = v.strictObject({ settings: regressionSchema({}), held: factorSchema });
    const { settings, held: factor } = deserialize(saved, FORMAT, schema);
    const regression = new LeastSquares(settings);
    if (!factor) return regression;
    const { features, targets, names, targetNames } = factor.shape;
    if ((names?.length ?? features) !== features || (targetNames?.length ?? targets) !== targets) {
      throw createCorruptDataError(FORMAT.kind, "its names do not match its columns");
    }
    // The length is checked first, so that a small file cannot cause a large allocation.
    const isValid =
      factor.state.length >= (features + 1) * (features + targets) &&
      runWithSolver(settings, factor.shape, 0, (solver) => isFactorState(factor.state, solver.state.length));
    if (!isValid) throw createCorruptDataError(FORMAT.kind, "its state does not match its columns");
    regression.factor = factor;
    return regression;
  }
}
