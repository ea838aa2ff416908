// Orders a graph's nodes into stages, and allocates registers, columns and variables by linear scan.
import { BLOCK_COLUMN, CONSTANT, FrameLayout, OUTPUT_COLUMN, TILE_REGISTER } from "#wasm/features";
import type { Graph, Input, Node } from "./graph.js";
import type { KernelName, Operator } from "./operators.js";

/** An instruction before an engine has laid out the caches. Operands are encoded as in assembly/features. */
export interface Step {
  readonly operator: Operator;
  readonly target: number;
  /** An operand, or the step that appends to the history which a window reads. */
  readonly operands: readonly (number | Step)[];
  /** Indices into an asset's variables: of the timeframe's `Frame`, and of this step's first variable. */
  readonly frameIndex: number;
  readonly variableIndex: number;
  /** For a history, the number of values that it keeps. */
  length: number;
  /** For a history, the node whose values it keeps. */
  readonly source?: Node;
  readonly minPeriods?: number;
  readonly parameter?: number;
}

export interface Schedule {
  /** Even stages run per asset, and odd stages across assets. */
  readonly stages: readonly (readonly Step[])[];
  /** Input k is copied to block column k. */
  readonly inputs: readonly Input[];
  readonly constants: readonly number[];
  readonly registerCount: number;
  readonly columnCount: number;
  readonly variableCount: number;
}

/** The kernels that write an output column, by the kernel that is fused with them. An engine substitutes its dtype. */
const FUSED_STORES = new Map<KernelName | undefined, KernelName>([
  ["multiply", "storeProductFloat64"],
  ["divide", "storeQuotientFloat64"],
]);
const APPEND: Operator = { kernel: "appendHistory", kind: "history" };
/** A revision restarts up to this many values back, since one source bar can complete two longer bars. */
const MAX_REVISED_VALUES = 2;

const encodeOperand = (index: number, storage: number) => 4 * index + storage;

/** One read of a set of nodes: by the node `result`, or else by the output with `outputIndex`. */
interface NodeRead {
  readonly stage: number;
  readonly inputs: readonly Node[];
  readonly result?: Node;
  readonly outputIndex?: number;
  readonly storeKernel?: KernelName;
}

/** Lists the tasks that `outputs` need in topological order, with each output directly after its last input. */
function listTasks(graph: Graph, outputs: readonly Node[]): NodeRead[] {
  const nodes: Node[] = [];
  const readCounts = new Int32Array(graph.size);
  for (const pending = [...outputs]; pending.length;) {
    const node = pending.pop()!;
    if (readCounts[node.id]++ === 0) pending.push(...(nodes[node.id] = node).inputs);
  }
  const outputIndices = Map.groupBy(outputs.keys(), (index) => outputs[index]);
  const stages = new Int32Array(graph.size);
  const findStage = (inputs: readonly Node[], parity: number) => {
    const stage = Math.max(0, ...inputs.map(({ id }) => stages[id]));
    return stage + ((stage + parity) % 2);
  };
  return nodes.flatMap((node) => {
    const stage = (stages[node.id] = findStage(node.inputs, Number(node.operator?.kind === "cross")));
    const indices = outputIndices.get(node) ?? [];
    // A node is fused with its stores only if nothing else reads it.
    const storeKernel = readCounts[node.id] === indices.length ? FUSED_STORES.get(node.operator?.kernel) : undefined;
    const isFused = storeKernel !== undefined;
    const inputs = isFused ? node.inputs : [node];
    const stores = indices.map((outputIndex): NodeRead => ({
      stage: findStage([node], 0),
      inputs,
      outputIndex,
      storeKernel,
    }));
    return isFused || !node.operator ? stores : [{ stage, inputs: node.inputs, result: node }, ...stores];
  });
}

export function scheduleGraph(graph: Graph, outputs: readonly Node[]): Schedule {
  const tasks = listTasks(graph, outputs).sort((a, b) => a.stage - b.stage);
  const lastReaders = new Map(tasks.flatMap((task) => task.inputs.map((input) => [input, task] as const)));
  const inputs = [...lastReaders.keys()].filter(({ input }) => input);
  const constants: number[] = [];
  const stages = Array.from({ length: tasks.at(-1)!.stage + 1 }, (): Step[] => []);
  const operands = new Map(inputs.map((node, k) => [node, encodeOperand(k, BLOCK_COLUMN)]));
  const histories = new Map<string, Step>();
  const variableIndices = new Map<Node, number>();
  // By storage: the operands that can be reused, and the number allocated.
  const freeOperands: number[][] = [[], []];
  const counts = [0, inputs.length];
  let variableCount = FrameLayout.size / 8;

  const getOperand = (node: Node) =>
    operands.getOrInsertComputed(node, () => encodeOperand(constants.push(node.value!) - 1, CONSTANT));
  for (const task of tasks) {
    const { stage, result } = task;
    const base = {
      frameIndex: result?.timeframe ? variableIndices.get(result.timeframe.flags)! : 0,
      variableIndex: variableCount,
      length: 0,
    };
    const getHistory = (input: Node) => {
      const history = histories.getOrInsertComputed(`${input.id} ${base.frameIndex}`, () => {
        const step = { ...base, operator: APPEND, source: input, target: 0, operands: [getOperand(input)] };
        stages[stage].push(step);
        return step;
      });
      history.length = Math.max(history.length, result!.length! + MAX_REVISED_VALUES);
      return history;
    };
    if (result) {
      const { length = 0, minPeriods, parameter } = result;
      const operator = result.operator!;
      const storage = stage % 2 || lastReaders.get(result)!.stage > stage ? BLOCK_COLUMN : TILE_REGISTER;
      const target = freeOperands[storage].pop() ?? encodeOperand(counts[storage]++, storage);
      const stepOperands = task.inputs.map((node, k) =>
        operator.kind === "window" && k < 2 ? getHistory(node) : getOperand(node),
      );
      stages[stage].push({ ...base, operator, target, operands: stepOperands, length, minPeriods, parameter });
      operands.set(result, target);
      variableIndices.set(result, variableCount);
      variableCount += operator.variableCount ?? 0;
    } else {
      stages[stage].push({
        ...base,
        operator: { kernel: task.storeKernel ?? "storeFloat64", kind: "elementwise" },
        target: encodeOperand(task.outputIndex!, OUTPUT_COLUMN),
        operands: task.inputs.map(getOperand),
      });
    }
    for (const input of new Set(task.inputs)) {
      if (lastReaders.get(input) === task && input.value === undefined)
        freeOperands[getOperand(input) % 4].push(getOperand(input));
    }
  }
  return {
    stages,
    inputs: inputs.map(({ input }) => input!),
    constants,
    registerCount: counts[TILE_REGISTER],
    columnCount: counts[BLOCK_COLUMN],
    variableCount,
  };
}
