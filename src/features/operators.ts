// The types and constructors of primitive operators, each of which is one kernel.
import type { Kernels } from "#wasm/features";
import { log } from "../core/math.js";
import { STATE_LENGTH } from "../rolling/steps/exponential-state.js";
import { CELL_COUNT_MASK } from "../rolling/steps/statistics.js";

export type KernelName = {
  [Name in keyof Kernels]: Kernels[Name] extends { value: number } ? Name : never;
}[keyof Kernels];

export interface Operator {
  readonly kernel: KernelName;
  /** A "window" reads the histories of its first `historyCount` inputs. A "recurrence" has only variables. */
  readonly kind: "elementwise" | "history" | "window" | "recurrence" | "cross";
  /** Whether adding a constant to an input leaves the result unchanged, or adds the same constant to it. */
  readonly shift?: "invariant" | "equivariant";
  /** The number of doubles of state that a saved stream keeps. */
  readonly variableCount?: number;
  /** The cells per slot of a `Window`'s cache, or 0 for an order statistic. Undefined if there is no `Window`. */
  readonly cellCount?: number;
  /** The fewest values that give a result, apart from `ddof`. */
  readonly minCount?: number;
  /** The instruction's `parameter`, unless an argument sets it. */
  readonly parameter?: number;
  /** Whether the result depends on every earlier bar, by an additive constant. */
  readonly isCumulative?: boolean;
  /** Returns the number of earlier bars that the result depends on. Default 0. */
  readonly getLookback?: (length: number, parameter: number) => number;
  /** Computes the result for constant inputs. It must be exact in every JavaScript engine. */
  readonly foldConstants?: (a: number, b: number) => number;
}

export function defineElementwise(kernel: KernelName, foldConstants?: Operator["foldConstants"]): Operator {
  return { kernel, kind: "elementwise", foldConstants };
}

/** Defines an operator that runs the rolling kernel of `statistic`. Its variable is the window's pivot. */
export function defineWindow(
  kernel: KernelName,
  statistic: number,
  shift?: Operator["shift"],
  extra?: Partial<Operator>,
): Operator {
  const cellCount = statistic & CELL_COUNT_MASK;
  return { kernel, kind: "window", shift, variableCount: 1, cellCount, getLookback: (length) => length - 1, ...extra };
}

export function defineLag(parameter: number): Operator {
  return { kernel: "lag", kind: "window", shift: "equivariant", parameter, getLookback: (length) => length };
}

/** The weight below which the start of an exponential average counts as forgotten. */
const NEGLIGIBLE_WEIGHT = 1e-6;

export function defineExponential(kernel: KernelName, shift: Operator["shift"]): Operator {
  const getLookback = (seedLength: number, alpha: number) =>
    seedLength - 1 + Math.ceil(log(NEGLIGIBLE_WEIGHT) / log(1 - alpha));
  return { kernel, kind: "recurrence", shift, variableCount: STATE_LENGTH, getLookback };
}
