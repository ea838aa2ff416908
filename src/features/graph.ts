// The directed acyclic graph of all features, with common subexpression elimination and look-back analysis.
import type { Operator } from "./operators.js";

/** A column that the engine fills: a field of the bars, or a function of the bar's time or of its asset's name. */
export type Input =
  | { readonly field: string }
  | { readonly computeFromTime: (time: number, interval: number) => number }
  | { readonly computeFromAsset: (asset: string) => number };

/** The longer bars of a `timeframe` call. `flags` marks the source bars that start and complete them. */
export interface Timeframe {
  readonly interval: number;
  readonly flags: Node;
}

/**
 * How a value depends on where the data starts. With a `source`, it is a function of recent bars plus `scale` times
 * the unknown offset of that cumulative node. Without one, the dependence cannot cancel.
 */
interface StartDependence {
  readonly source?: Node;
  readonly scale: number;
}

export interface NodeFields {
  /** A constant has a `value`, an input has `input`, and any other node has an `operator`. */
  readonly value?: number;
  readonly input?: Input;
  readonly operator?: Operator;
  readonly inputs?: readonly Node[];
  readonly length?: number;
  readonly minPeriods?: number;
  readonly parameter?: number;
  /** The bars that the operator steps through. Default: the source bars. */
  readonly timeframe?: Timeframe;
}

export interface Node extends NodeFields {
  /** The index in topological order. */
  readonly id: number;
  readonly inputs: readonly Node[];
  /** The number of earlier bars that the value depends on, apart from `drift`. */
  lookback: number;
  drift?: StartDependence;
}

const NONLINEAR_DRIFT: StartDependence = { scale: NaN };

export class Graph {
  private readonly nodes = new Map<string, Node>();

  get size(): number {
    return this.nodes.size;
  }

  addConstant(value: number): Node {
    return this.addNode(Object.is(value, -0) ? "-0" : String(value), { value });
  }

  /** `key` identifies the input. */
  addInput(key: string, input: Input): Node {
    return this.addNode(`input ${key}`, { input });
  }

  addOperation(operator: Operator, inputs: readonly Node[], fields: NodeFields = {}): Node {
    const { kernel, kind, foldConstants, isCumulative } = operator;
    if (foldConstants && inputs.every((input) => input.value !== undefined)) {
      return this.addConstant(foldConstants(...(inputs.map((input) => input.value) as [number, number])));
    }
    // Only element-wise and cross-asset kernels read a constant in place.
    const readsColumns = kind !== "elementwise" && kind !== "cross";
    const columns = inputs.map((input) =>
      readsColumns && input.value !== undefined ? this.addOperation(COPY, [input]) : input,
    );
    const { length = 0, minPeriods = length, parameter = operator.parameter ?? 0 } = fields;
    const timeframe = kind === "elementwise" ? undefined : fields.timeframe;
    const key = [kernel, isCumulative, length, minPeriods, parameter, timeframe?.interval, columns.map(({ id }) => id)];
    return this.addNode(key.join(), { operator, inputs: columns, length, minPeriods, parameter, timeframe });
  }

  private addNode(key: string, fields: NodeFields): Node {
    const existing = this.nodes.get(key);
    if (existing) return existing;
    const node: Node = { id: this.nodes.size, inputs: [], lookback: 0, ...fields };
    const ownLookback = node.operator?.getLookback?.(node.length!, node.parameter!) ?? 0;
    node.lookback = ownLookback + Math.max(0, ...node.inputs.map((input) => input.lookback));
    node.drift = inferDrift(node);
    this.nodes.set(key, node);
    return node;
  }
}

const COPY: Operator = { kernel: "copy", kind: "elementwise" };

function inferDrift(node: Node): StartDependence | undefined {
  const { operator, inputs } = node;
  const drifts = inputs.map((input) => input.drift).filter((drift) => drift !== undefined);
  if (!operator || !drifts.length) return operator?.isCumulative ? { source: node, scale: 1 } : undefined;
  if (drifts.includes(NONLINEAR_DRIFT)) return NONLINEAR_DRIFT;
  if (operator.shift) return operator.shift === "equivariant" ? drifts[0] : undefined;
  const [a, b] = inputs;
  const { source } = drifts[0];
  let scale = NaN;
  if (operator.kernel === "multiply") scale = drifts[0].scale * (a.value ?? b.value ?? NaN);
  else if (operator.kernel === "divide") scale = drifts[0].scale / (b.value ?? NaN);
  else if (operator.kernel === "add" || operator.kernel === "subtract") {
    if (drifts.at(-1)!.source !== source) return { source: node, scale: 1 };
    scale = (a.drift?.scale ?? 0) + (operator.kernel === "add" ? 1 : -1) * (b.drift?.scale ?? 0);
  }
  return scale === 0 ? undefined : Number.isFinite(scale) ? { source, scale } : NONLINEAR_DRIFT;
}
