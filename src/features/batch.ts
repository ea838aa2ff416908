// Runs a program over a whole panel.
import binary from "#wasm/features";
import { formatValue } from "../core/format.js";
import { allocateArray } from "../core/limits.js";
import { clamp, lowerBound } from "../core/math.js";
import { formatSuggestion } from "../core/options.js";
import type { Floats } from "../data/column.js";
import { getAssetKey, type Panel } from "../data/panel.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { ParallelWorkspace } from "../wasm/parallel.js";
import type { Bars } from "./block-buffers.js";
import type { FeatureProgram } from "./compiler.js";
import { type Dtype, FeatureEngine } from "./engine.js";
import { createExpressionError } from "./parser.js";

export interface FeatureRunOptions<D extends Dtype = Dtype> {
  dtype: D;
  threads?: number;
  /** The panel's rows to return, ascending. Default: all. Bars after the last of them are not computed. */
  rows?: Int32Array;
}

export type FeatureColumn<D extends Dtype> = D extends "float32" ? Float32Array : Float64Array;

/** The rows of consecutive time steps. It is valid only during the callback that receives it. */
export interface FeatureBlock {
  /** The block has the time steps `startStep` to `endStep - 1`. */
  readonly startStep: number;
  readonly endStep: number;
  /** It has the output rows `start` to `end - 1`, which index the option `rows`, or else the panel's rows. */
  readonly start: number;
  readonly end: number;
  /** Copies the block's values of feature k to `columns[k]`, from index `offset` on. */
  copyColumns(columns: readonly Floats[], offset: number): void;
}

/** A block is long enough for this many windows and rows, as far as its columns fit in TARGET_BLOCK_BYTES. */
const WINDOWS_PER_BLOCK = 16;
const MIN_BLOCK_ROWS = 16_384;
const TARGET_BLOCK_BYTES = 96 * 2 ** 20;
/** In a shorter block most windows miss the SIMD path, so only MAX_BLOCK_BYTES forces one. */
const MIN_BLOCK_STEPS = 136;
const MAX_BLOCK_STEPS = 4096;
const MAX_BLOCK_BYTES = 2 ** 29;

const pool = new InstancePool((threads) => new ParallelWorkspace(binary, threads));

/** Throws `MISSING_COLUMN` if `program` reads a field that is not among `names`. `available` gives the suggestions. */
export function checkFields({ fields }: FeatureProgram, names: readonly string[], available = names): void {
  for (const [field, location] of fields) {
    if (names.includes(field)) continue;
    const advice = available.includes(field)
      ? "Add it to the `fields` that are read."
      : formatSuggestion(field, available);
    throw createExpressionError(location, `the bars have no field ${formatValue(field)}. ${advice}`, "MISSING_COLUMN");
  }
}

/** Throws `UNKNOWN_ASSET` if `program` names an asset that is not among `assets`. */
export function checkNamedAssets({ namedAssets }: FeatureProgram, assets: readonly string[]): void {
  for (const [name, location] of namedAssets) {
    if (assets.some((asset) => getAssetKey(asset) === getAssetKey(name))) continue;
    const candidates = assets.filter((asset) => getAssetKey(asset).startsWith(getAssetKey(name)));
    const advice = formatSuggestion(candidates[0] ?? name, candidates.length ? candidates : assets.slice(0, 200));
    throw createExpressionError(location, `the bars have no asset ${formatValue(name)}. ${advice}`, "UNKNOWN_ASSET");
  }
}

/** Returns the most bars of one asset and of one time, and each asset's last row. */
function measurePanel({ assets, times, rowOffsets, assetIndices }: Bars) {
  const lastRows = new Int32Array(assets.length).fill(assetIndices.length - 1);
  if (assetIndices.length === assets.length * times.length)
    return { maxBars: times.length, width: assets.length, lastRows };
  const barCounts = new Int32Array(assets.length);
  for (let row = 0; row < assetIndices.length; row++) {
    barCounts[assetIndices[row]]++;
    lastRows[assetIndices[row]] = row;
  }
  let width = 1;
  for (let step = 0; step < times.length; step++) width = Math.max(width, rowOffsets[step + 1] - rowOffsets[step]);
  return { maxBars: Math.max(...barCounts), width, lastRows };
}

function chooseBlockSteps(program: FeatureProgram, width: number, dtype: Dtype): number {
  const histories = program.stages.flat().filter(({ operator }) => operator.kind === "history");
  const longestWindow = histories.reduce((max, { length }) => Math.max(max, length), 0);
  const rowBytes = 8 * (program.columnCount + histories.length) + (dtype === "float32" ? 4 : 8) * program.names.length;
  const preferredSteps = Math.max(WINDOWS_PER_BLOCK * longestWindow, MIN_BLOCK_ROWS / width);
  const targetSteps = Math.min(preferredSteps, TARGET_BLOCK_BYTES / rowBytes / width);
  const steps = Math.min(clamp(targetSteps, MIN_BLOCK_STEPS, MAX_BLOCK_STEPS), MAX_BLOCK_BYTES / rowBytes / width);
  // An odd multiple of 8, so that the segments of different assets map to different cache sets.
  return 8 * (Math.floor(steps / 8) | 1);
}

/**
 * Computes the features of `panel` block by block, in time order, with memory that does not grow with its length.
 * @throws {QuantwasmError} `MISSING_COLUMN` if the panel lacks a field.
 */
export function forEachFeatureBlock(
  program: FeatureProgram,
  panel: Bars & Pick<Panel, "availableFields">,
  options: FeatureRunOptions,
  onBlock: (block: FeatureBlock) => void,
): void {
  const { dtype, rows, threads = 1 } = options;
  const { assets, times, rowOffsets } = panel;
  checkFields(program, Object.keys(panel.fields), panel.availableFields);
  const { maxBars, width, lastRows } = measurePanel(panel);
  const maxSteps = Math.min(chooseBlockSteps(program, width, dtype), times.length, maxBars + 8);
  const assetsByLastRow = [...assets.keys()].sort((a, b) => lastRows[a] - lastRows[b]);
  const stepCount = rows ? lowerBound(rowOffsets, (rows.at(-1) ?? -1) + 1) : times.length;
  pool.run((workspace) => {
    const engine = new FeatureEngine(workspace, program, dtype, maxSteps, maxBars);
    engine.buffers.reserveCapacity(maxSteps * width, assets.length);
    for (let startStep = 0, endStep = 0, endedCount = 0; startStep < stepCount; startStep = endStep) {
      // A block also ends when many assets have ended in it, which bounds the number of states in use.
      const rowLimit = lastRows[assetsByLastRow[endedCount + width + 16]] ?? Infinity;
      endStep = clamp(lowerBound(rowOffsets, rowLimit), startStep + 1, Math.min(stepCount, startStep + maxSteps));
      engine.runBlock(panel, startStep, endStep);
      const firstRow = rowOffsets[startStep];
      const endRow = rowOffsets[endStep];
      const start = rows ? lowerBound(rows, firstRow) : firstRow;
      const end = rows ? lowerBound(rows, endRow) : endRow;
      const blockRows = rows?.subarray(start, end).map((row) => row - firstRow);
      if (end > start)
        onBlock({
          startStep,
          endStep,
          start,
          end,
          copyColumns: (columns, offset) => engine.copyColumns(columns, offset, blockRows),
        });
      while (lastRows[assetsByLastRow[endedCount]] < endRow) engine.removeAsset(assets[assetsByLastRow[endedCount++]]);
    }
  }, threads);
}

export function allocateColumns<D extends Dtype>(
  { names }: FeatureProgram,
  dtype: D,
  rowCount: number,
): FeatureColumn<D>[] {
  return names.map(
    () => allocateArray<Floats>(dtype === "float32" ? Float32Array : Float64Array, rowCount) as FeatureColumn<D>,
  );
}

/** Computes one column per feature, with one value for each row of `panel` or of the option `rows`. */
export function computeFeatureColumns<D extends Dtype>(
  program: FeatureProgram,
  panel: Bars,
  options: FeatureRunOptions<D>,
): FeatureColumn<D>[] {
  const columns = allocateColumns(program, options.dtype, (options.rows ?? panel.assetIndices).length);
  forEachFeatureBlock(program, panel, options, (block) => block.copyColumns(columns, block.start));
  return columns;
}
