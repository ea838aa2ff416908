// The exponentially weighted covariance matrix of many assets.
import * as v from "valibot";
import {
  ASSET_MOMENT_COUNT,
  COVARIANCE_BLOCK_ROWS,
  COVARIANCE_TILE_LENGTH,
  CovarianceLayout,
  readCovariance,
} from "#wasm/portfolio";
import { QuantwasmError } from "../core/errors.js";
import { checkLimit } from "../core/limits.js";
import { numberSchema, parseOptions, positiveSchema } from "../core/options.js";
import { RevisableStream } from "../core/revisable-stream.js";
import { deserializeField, numberArraySchema, serializeNumbers } from "../core/serialization.js";
import { type Column, isColumn } from "../data/column.js";
import { copyRows, type Matrix, type MatrixInput, toMatrix } from "../data/matrix.js";
import { computeDecayFraction } from "../rolling/steps/exponential.js";
import type { NamedValues } from "../data/table.js";
import { copyInPaddedArray, instancePool, type PortfolioWorkspace } from "./workspace.js";

export interface CovarianceMatrixOptions {
  /** The number of rows over which a weight halves. */
  halflife: number;
  /** The fraction by which covariances are shrunk toward 0, from 0 (the default) to 1. Variances are unchanged. */
  shrinkage?: number;
  /** As for `ewCov`: `"first"` (the default) is pandas' `adjust=False`, and `"normalized"` is `adjust=True`. */
  seed?: "first" | "normalized";
}

/** A symmetric matrix: the covariance of assets i and j is `data[i * cols + j]`. It is NaN until both have two values. */
export interface CovarianceMatrix {
  data: Float64Array;
  rows: number;
  cols: number;
  /** The assets' names, if the returns had any. */
  names?: readonly string[];
}

/** The kernel's arrays. A new asset appends to both. */
export interface CovarianceState {
  moments: Float64Array;
  comoments: Float64Array;
}

interface StreamState extends CovarianceState {
  options: Required<CovarianceMatrixOptions>;
  names?: readonly string[];
}

/** Its matrix takes 200 MB. */
export const MAX_COVARIANCE_ASSETS = 5000;
const FORMAT = { kind: "EwCovarianceMatrix" };

export const createCovarianceState = (): CovarianceState => ({
  moments: new Float64Array(),
  comoments: new Float64Array(),
});

const countComoments = (assetCount: number) => (assetCount * (assetCount + 1)) / 2;

export const countAssets = ({ moments }: CovarianceState) => moments.length / ASSET_MOMENT_COUNT;

function optionsSchema() {
  return v.strictObject({
    halflife: positiveSchema,
    shrinkage: v.optional(
      numberSchema("from 0 to 1", (value) => value >= 0 && value <= 1),
      0,
    ),
    seed: v.optional(v.picklist(["first", "normalized"]), "first"),
  });
}

/**
 * Computes the covariance matrix after the last row. On complete data each element is the last value of `ewCov`. A
 * missing value counts as its asset's mean, which keeps the matrix positive semidefinite.
 * @param returns A row for each time, and a column for each asset.
 * @throws {QuantwasmError} `LIMIT_EXCEEDED` for more than 5,000 assets.
 */
export function computeEwCovarianceMatrix(returns: MatrixInput, options: CovarianceMatrixOptions): CovarianceMatrix {
  const state = {
    ...createCovarianceState(),
    options: parseOptions(optionsSchema(), options, "computeEwCovarianceMatrix"),
  };
  return addRows(state, toMatrix(returns, "returns"))[0];
}

/** `computeEwCovarianceMatrix` one row at a time, with the same bits. A row is an array, or a record by asset. */
export class EwCovarianceMatrix extends RevisableStream<
  StreamState,
  Column | NamedValues<number | null>,
  CovarianceMatrix
> {
  constructor(options: CovarianceMatrixOptions) {
    super(FORMAT, { ...createCovarianceState(), options: parseOptions(optionsSchema(), options, FORMAT.kind) });
  }

  /** Opens what `toJSON` returned, parsed or as text. */
  static fromJSON(saved: unknown): EwCovarianceMatrix {
    return new EwCovarianceMatrix({ halflife: 1 }).restoreState(saved);
  }

  protected applyInput(state: StreamState, row: Column | NamedValues<number | null>): [CovarianceMatrix, StreamState] {
    const assetCount = countAssets(state);
    if (!isColumn(row) && (state.names || !assetCount)) {
      // A record may add assets and omit known ones.
      const names = [...new Set([...(state.names ?? []), ...Object.keys(row ?? {})])];
      const values = names.map((name) =>
        Object.hasOwn(row, name) ? (row as Record<string, number | null>)[name] : null,
      );
      return addRows(state, { ...toMatrix([values], "returns"), names });
    }
    if (isColumn(row) && row.length === (assetCount || row.length)) return addRows(state, toMatrix([row], "returns"));
    const message = `Each row must be an array of ${assetCount} returns, as the earlier rows were.`;
    throw new QuantwasmError("LENGTH_MISMATCH", message, { expected: assetCount });
  }

  protected serializeState(state: StreamState): object {
    return { ...state, ...serializeCovariance(state) };
  }

  protected deserializeState(saved: unknown): StreamState {
    const entries = { ...createCovarianceEntries(), options: optionsSchema(), names: v.optional(v.array(v.string())) };
    const schema = v.strictObject(entries);
    const isValid = (state: v.InferOutput<typeof schema>) =>
      hasAssetCount(state, state.names?.length ?? countAssets(state));
    return deserializeField(
      saved,
      FORMAT.kind,
      "state",
      v.pipe(schema, v.check(isValid, "arrays of matching lengths")),
    );
  }
}

function addRows(state: StreamState, matrix: Matrix): [CovarianceMatrix, StreamState] {
  const { cols, names = state.names } = matrix;
  return instancePool.run((workspace) => {
    const address = copyInCovariance(workspace, state, state.options, cols, cols);
    const block = workspace.allocateZeroed(8 * (COVARIANCE_BLOCK_ROWS * cols + COVARIANCE_TILE_LENGTH));
    const out = workspace.allocate(8 * cols * cols);
    for (let start = 0; start < matrix.rows; start += COVARIANCE_BLOCK_ROWS) {
      const end = Math.min(matrix.rows, start + COVARIANCE_BLOCK_ROWS);
      copyRows(matrix, start, end, workspace.createView(Float64Array, block, (end - start) * cols));
      workspace.kernels.updateCovariance(address, block, end - start);
    }
    workspace.kernels.readCovariance(address, block, out);
    const result = {
      data: workspace.copyOut(Float64Array, out, cols * cols),
      rows: cols,
      cols,
      ...(names && { names: [...names] }),
    };
    return [result, { ...copyOutCovariance(workspace, address), options: state.options, ...(names && { names }) }];
  });
}

/** Returns the address of a `Covariance` struct with `assetCount` assets and room for `capacity`. */
export function copyInCovariance(
  workspace: PortfolioWorkspace,
  { moments, comoments }: CovarianceState,
  { halflife, shrinkage, seed }: Required<CovarianceMatrixOptions>,
  assetCount: number,
  capacity: number,
): number {
  checkLimit(capacity, MAX_COVARIANCE_ASSETS, "The covariance matrix", "assets");
  const alpha = computeDecayFraction(1 / halflife);
  return workspace.copyInStruct(CovarianceLayout, {
    assetCount,
    alpha,
    firstWeight: seed === "first" ? 1 : alpha,
    shrinkage,
    moments: copyInPaddedArray(workspace, moments, ASSET_MOMENT_COUNT * capacity),
    comoments: copyInPaddedArray(workspace, comoments, countComoments(capacity) + COVARIANCE_TILE_LENGTH),
  });
}

export function copyOutCovariance(workspace: PortfolioWorkspace, address: number): CovarianceState {
  const { assetCount, moments, comoments } = workspace.readStruct(readCovariance, address);
  return {
    moments: workspace.copyOut(Float64Array, moments, ASSET_MOMENT_COUNT * assetCount),
    comoments: workspace.copyOut(Float64Array, comoments, countComoments(assetCount)),
  };
}

export function serializeCovariance({ moments, comoments }: CovarianceState) {
  return { moments: serializeNumbers(moments), comoments: serializeNumbers(comoments) };
}

export const createCovarianceEntries = () => ({ moments: numberArraySchema(), comoments: numberArraySchema() });

export function hasAssetCount(state: CovarianceState, assetCount: number): boolean {
  return (
    Number.isInteger(assetCount) &&
    countAssets(state) === assetCount &&
    state.comoments.length === countComoments(assetCount)
  );
}
