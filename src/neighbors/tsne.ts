import * as v from "valibot";
import { TILE_POINTS, TsneStateLayout } from "#wasm/neighbors";
import { QuantwasmError } from "../core/errors.js";
import { checkLimit } from "../core/limits.js";
import { clamp, roundUp } from "../core/math.js";
import { integerSchema, numberSchema, parseOptions } from "../core/options.js";
import { Random } from "../core/random.js";
import { checkLength, type Column, type Floats, toFloats } from "../data/column.js";
import { type MatrixInput, toMatrix } from "../data/matrix.js";
import { centerPoints, copyInPoints, createTiles, pool } from "./points.js";

export interface TsneOptions {
  /** The effective number of neighbours of each point. Default 30, and at most a third of the other points. */
  perplexity?: number;
  /** Default 1,000. The first 250 multiply attraction by 12 (early exaggeration). */
  iterations?: number;
  /** An initial coordinate for each point. Default: the first principal component, with a deviation of 1e-4. */
  start?: Column;
}

/** Time and memory are quadratic in the number of points. */
const MAX_POINTS = 16_384;
const EARLY_PHASE = { iterations: 250, exaggeration: 12, momentum: 0.5 };
const LATE_PHASE = { exaggeration: 1, momentum: 0.8 };
const MAX_LEARNING_RATE = 200;
/** The descent diverges above a learning rate of this times the point count, divided by the exaggeration. */
const MAX_RATE_PER_POINT = 2 / 3;
const MAX_START_COORDINATE = 1e6;
const POWER_ITERATIONS = 50;

/**
 * Computes an exact, deterministic t-SNE embedding in one dimension.
 * @param points 2 to 16,384 rows, with coordinates within ±1e60.
 * @param options The perplexity, the number of iterations and the initial coordinates.
 * @returns One coordinate for each row.
 * @throws {QuantwasmError} `INVALID_VALUE` for a coordinate that is NaN or too large, or for a constant `start`;
 * `INSUFFICIENT_DATA`, `LIMIT_EXCEEDED`, `LENGTH_MISMATCH` or `INVALID_OPTION`.
 */
export function tsne1d(points: MatrixInput, options?: TsneOptions): Float64Array {
  const perplexitySchema = numberSchema("at least 1", (value) => value >= 1);
  const schema = v.strictObject({
    perplexity: v.optional(perplexitySchema, 30),
    iterations: v.optional(integerSchema(1, 100_000), 1000),
    start: v.optional(v.custom<Column>(() => true)),
  });
  const { perplexity, iterations, start } = parseOptions(schema, options, "tsne1d");
  const matrix = toMatrix(points, "points");
  const count = matrix.rows;
  checkLimit(count, MAX_POINTS, "tsne1d: points", "rows");
  if (count < 2 || !matrix.cols) {
    const message = `tsne1d: points needs at least 2 rows and 1 column, but is ${count} × ${matrix.cols}.`;
    throw new QuantwasmError("INSUFFICIENT_DATA", message, { argument: "points" });
  }
  const initialPositions = start === undefined ? undefined : parseStart(start, count);
  return pool.run((workspace) => {
    const { kernels } = workspace;
    const input = copyInPoints(workspace, matrix, "points");
    const stride = roundUp(count, TILE_POINTS);
    const positions = workspace.allocateZeroed(4 * stride);
    const state = workspace.copyInStruct(TsneStateLayout, {
      ...input,
      stride,
      positions,
      tiles: createTiles(workspace, input),
      affinities: workspace.allocateZeroed(4 * count * stride),
      distances: workspace.allocate(8 * stride),
      attractions: workspace.allocate(4 * stride),
      repulsions: workspace.allocate(4 * stride),
      motion: workspace.allocate(16 * count),
    });
    for (let i = 0; i < count; i++) kernels.computeAffinities(state, i, clamp((count - 1) / 3, 1, perplexity));
    kernels.symmetrizeAffinities(state);
    if (initialPositions) workspace.createView(Float32Array, positions, count).set(initialPositions);
    else {
      const random = new Random(1);
      const scores = workspace.copyIn(new Float64Array(count).map(() => random.nextNormal()));
      const direction = workspace.allocate(8 * input.dims);
      centerPoints(workspace, [input]);
      for (let step = 0; step < POWER_ITERATIONS; step++) kernels.runPowerIteration(state, scores, direction);
    }
    for (let step = 0; step < iterations; step++) {
      if (step === 0 || step === EARLY_PHASE.iterations) kernels.resetMotion(state);
      const { exaggeration, momentum } = step < EARLY_PHASE.iterations ? EARLY_PHASE : LATE_PHASE;
      const learningRate = Math.min(MAX_LEARNING_RATE, (MAX_RATE_PER_POINT * count) / exaggeration);
      kernels.runDescentStep(state, exaggeration, momentum, learningRate);
    }
    return new Float64Array(workspace.createView(Float32Array, positions, count));
  });
}

function parseStart(start: Column, count: number): Floats {
  const values = toFloats(start, "start");
  checkLength(values, count, "start");
  const row = values.findIndex((value) => !(Math.abs(value) <= MAX_START_COORDINATE));
  if (row < 0 && values.some((value) => value !== values[0])) return values;
  const message =
    row < 0
      ? `\`start\` is ${values[0]} for every point, so the gradient would be zero.`
      : `\`start\`[${row}] is ${values[row]}, but must be within ±${MAX_START_COORDINATE}.`;
  throw new QuantwasmError("INVALID_VALUE", message, { option: "start" });
}
