// The windows of the moving regressions. A cursor is a window's state after some row. It remains valid while the next
// two cursors are derived from it, which is sufficient for `preview` and `revise`.
import { checkLimit } from "../core/limits.js";
import { sliceView } from "../data/column.js";
import type { FitCallback, MovingSolver, Segment, SuffixKind } from "./moving-solver.js";
import { isFactorState } from "./options.js";

export interface RegressionWindow<Cursor = object> {
  /** Returns the cursor after adding the row-major `rows` to `cursor`, which is undefined for an empty window. */
  advanceCursor(solver: MovingSolver, cursor: Cursor | undefined, rows: Float64Array, onFits: FitCallback): Cursor;
  serializeCursor(cursor: Cursor): number[];
  /** Inverts `serializeCursor`. Returns undefined if `saved` is invalid. */
  deserializeCursor(solver: MovingSolver, saved: Float64Array): Cursor | undefined;
}

const MAX_WINDOW_BYTES = 2 ** 30;

/** `count` is the number of complete rows so far. */
type DecayCursor = { state?: Float64Array; count: number };

/** Weights are multiplied by `decay` at each complete row, or at every row if `decaysOverGaps`. */
export function createExponentialWindow(decay: number, decaysOverGaps: boolean): RegressionWindow<DecayCursor> {
  return {
    advanceCursor(solver, cursor, rows, onFits) {
      solver.setState(cursor?.state);
      const segment = solver.stageRows(rows);
      const count = solver.updateWithDecay(segment, cursor?.count ?? 0, decay, decaysOverGaps);
      solver.emitFits(segment, 0, onFits);
      return { count, state: solver.getState() };
    },
    serializeCursor: ({ state, count }) => (state ? [count, ...state] : []),
    deserializeCursor(solver, saved) {
      const count = saved[0] ?? 0;
      const state = saved.length ? saved.slice(1) : undefined;
      const isValid = Number.isInteger(count) && count >= 0 && (!state || isFactorState(state, solver.stateLength));
      return isValid ? { count, state } : undefined;
    },
  };
}

/** `window` consecutive rows, and the cached suffixes of the rows of the block before them. */
type Block = { readonly rows: Float64Array; readonly previousRows?: Float64Array } & {
  [K in SuffixKind]?: Float64Array;
};

/**
 * The first `length` values of `block.rows` have been added. `moments` includes all of them, and `factor` the first
 * `factor.length`, since it is updated only when a window is too ill-conditioned for the moments.
 */
type WindowCursor = {
  readonly block?: Block;
  readonly length: number;
  readonly moments?: Float64Array;
  readonly factor?: { state: Float64Array; length: number };
};

/**
 * The last `window` rows. Rows are divided into blocks of that size, and a window is a suffix of one block merged with
 * a prefix of the next. No row is subtracted, so a row outside the window contributes no rounding error.
 */
export function createRollingWindow(window: number): RegressionWindow<WindowCursor> {
  return {
    advanceCursor(solver, cursor, rows, onFits) {
      const { width } = solver;
      checkLimit(
        window,
        Math.floor(MAX_WINDOW_BYTES / (8 * solver.stateLength)),
        "`window`",
        "rows at this column count",
      );
      cursor ??= { length: 0 };
      for (let start = 0, count; start < rows.length; start += count) {
        if (!cursor.block || cursor.length === window * width)
          cursor = { block: { rows: new Float64Array(window * width), previousRows: cursor.block?.rows }, length: 0 };
        count = Math.min(rows.length - start, window * width - cursor.length);
        const values = sliceView(rows, start, count);
        const before: WindowCursor = cursor;
        cursor = solver.workspace.runInScope(() => {
          const segment = solver.stageRows(values);
          const after = solveSegment(solver, before, segment);
          solver.emitFits(segment, start / width, onFits);
          return after;
        });
        cursor.block!.rows.set(values, before.length);
      }
      return cursor;
    },
    serializeCursor: ({ block, length }) => [
      ...(block?.previousRows ?? []),
      ...(block?.rows.subarray(0, length) ?? []),
    ],
    deserializeCursor(solver, saved) {
      return saved.length % solver.width ? undefined : this.advanceCursor(solver, undefined, saved, () => {});
    },
  };
}

/** Computes the fits of `segment`, which continues the block of `cursor`, and returns the cursor after it. */
function solveSegment(solver: MovingSolver, cursor: WindowCursor, segment: Segment): WindowCursor {
  const block = cursor.block!;
  const length = cursor.length + segment.count * solver.width;
  const isFull = length === block.rows.length;
  let moments;
  if (solver.momentCount) {
    solver.setMoments(cursor.moments, segment);
    const isSolved = solver.updateMoments(segment, loadSuffixes(solver, "moments", cursor, segment));
    moments = isFull ? undefined : solver.getMoments();
    if (isSolved) return { block, length, moments, factor: cursor.factor };
  } else solver.clearFits(segment);
  const suffixes = loadSuffixes(solver, "factors", cursor, segment);
  solver.setState(cursor.factor?.state);
  const factorLength = cursor.factor?.length ?? 0;
  if (factorLength < cursor.length) solver.addRows(block.rows.subarray(factorLength, cursor.length));
  solver.updateFactor(segment, suffixes);
  return { block, length, moments, factor: isFull ? undefined : { state: solver.getState(), length } };
}

/** Returns the address of the previous block's suffix for each row of `segment`. One unused suffix follows them. */
function loadSuffixes(solver: MovingSolver, kind: SuffixKind, cursor: WindowCursor, { count }: Segment): number {
  const { workspace, width } = solver;
  const block = cursor.block!;
  const size = kind === "moments" ? solver.momentCount : solver.factorLength;
  const first = cursor.length / width;
  const window = block.rows.length / width;
  // Zeros are the moments, and the factor, of no rows.
  if (!block.previousRows) return workspace.allocateZeroed(8 * (count + 1) * size);
  const cached = block[kind];
  const address = workspace.allocate(8 * ((cached ? count : window) + 1) * size);
  if (cached) {
    workspace.doubles.set(cached.subarray(first * size, (first + count) * size), address / 8);
    return address;
  }
  solver.writeSuffixes(kind, block.previousRows, address);
  if (count < window) block[kind] = workspace.copyOut(Float64Array, address, window * size);
  return address + 8 * first * size;
}
