// Compiles a trained graph for inference: removes unused branches, dropout and noise, and folds batch norms into weights.
import { ACTIVATION_STEP, AFFINE_STEP, COPY_STEP, EMBEDDING_STEP, LINEAR_STEP, POOL_STEP } from "#wasm/neural";
import { type InferenceStep, InferenceStepLayout, LinearLayerLayout, PoolLayerLayout, SIGMOID } from "#wasm/neural";
import { getWidth, type NetworkGraph, type LinearNode, type NetworkNode, type PointwiseNode } from "./graph.js";
import { computeWeightNorm, type NetworkModel } from "./weights.js";
import { computeScratchBytes, createLinearLayer, type NeuralWorkspace } from "./workspace.js";

/** The steps run on a block of `featureCount` features: the encoded columns, then the output of each step. */
export interface InferenceProgram {
  model: NetworkModel;
  /** Address of `stepCount` InferenceStep structs. */
  steps: number;
  stepCount: number;
  featureCount: number;
  /** Index of the first feature of the prediction. */
  outputIndex: number;
  scratchBytes: number;
}

/** The transform value * scale + shift, for each feature. */
interface Affine {
  scale: number[];
  shift: number[];
}

/** The features from `index` on. `pending` is a batch norm that has not been applied to them yet. */
interface Tensor {
  index: number;
  pending?: Affine;
}

/** Allocates the steps and folded weights of `model` in `workspace`. */
export function compileModel(model: NetworkModel, workspace: NeuralWorkspace): InferenceProgram {
  const { graph, parameters } = model;
  const consumers = findOutputDependencies(graph);
  const tensors = new Map<NetworkNode, Tensor>();
  const steps: InferenceStep[] = [];
  let featureCount = model.encoder.columns.length;

  /** Outputs have ascending indices, so a vector store that overruns a single row overwrites only unused features. */
  function addStep(kind: number, operand: number, input: number, width: number): Tensor {
    steps.push({ kind, operand, input, output: featureCount, width });
    featureCount += width;
    return { index: featureCount - width };
  }

  /** Applies `pending`, for a consumer that cannot fold it, and returns the index of the result. */
  function applyPendingAffine({ index, pending }: Tensor): number {
    if (!pending) return index;
    const table = workspace.copyIn(new Float32Array([...pending.scale, ...pending.shift]));
    return addStep(AFFINE_STEP, table, index, pending.scale.length).index;
  }

  function addActivation(input: Tensor, width: number, activation: number): Tensor {
    return activation ? addStep(ACTIVATION_STEP, activation, applyPendingAffine(input), width) : input;
  }

  /** Returns the batch norm that is folded into the weights of `node`, if it is the only consumer. */
  function findFoldedNorm(node: NetworkNode): PointwiseNode | undefined {
    const [next, ...others] = consumers.get(node)!;
    return node.kind === "linear" && next?.kind === "pointwise" && next.norm && !others.length ? next : undefined;
  }

  function addLinear(node: LinearNode, input: Tensor): Tensor {
    // A convolution pads with zeros after the shift, so only a dense layer can fold its input's batch norm.
    const isDense = node.inputLength === 1 && node.kernelSize === 1;
    const inputIndex = isDense ? input.index : applyPendingAffine(input);
    const norm = findFoldedNorm(node);
    const before = (isDense && input.pending) || createIdentity(node.inputChannels);
    const after = norm ? composeBatchNorm(model, norm, 1) : createIdentity(node.channels);
    const { weights, bias } = foldAffines(node, parameters, before, after);
    const layer = createLinearLayer(workspace, node, { bias: workspace.copyIn(bias) });
    workspace.runInScope(() => {
      workspace.writeStruct(LinearLayerLayout, layer, { weights: workspace.copyIn(weights) });
      workspace.kernels.packWeights(layer, false);
    });
    return addStep(LINEAR_STEP, layer, inputIndex, getWidth(node));
  }

  function addNode(node: NetworkNode): Tensor {
    const inputs = node.inputs.map((source) => tensors.get(source)!);
    const [input = { index: 0 }] = inputs;
    const width = getWidth(node);
    if (node.kind === "linear") return addLinear(node, input);
    if (node.kind === "pool")
      return addStep(POOL_STEP, workspace.copyInStruct(PoolLayerLayout, node), applyPendingAffine(input), width);
    if (node.kind === "embedding") {
      const table = parameters.subarray(node.tableOffset, node.tableOffset + node.categoryCount * width);
      return addStep(EMBEDDING_STEP, workspace.copyIn(table), node.slot, width);
    }
    if (node.kind === "pointwise") {
      const hasUnfoldedNorm = node.norm && !findFoldedNorm(node.inputs[0]);
      const pending = hasUnfoldedNorm ? composeBatchNorm(model, node, node.length, input.pending) : input.pending;
      return addActivation({ index: input.index, pending }, width, node.activation);
    }
    if (inputs.length <= 1) return input;
    const widths = node.inputs.map(getWidth);
    const [{ index }] = inputs.map((source, i) => addStep(COPY_STEP, 0, source.index, widths[i]));
    if (!inputs.some(({ pending }) => pending)) return { index };
    const affines = inputs.map(({ pending }, i) => pending ?? createIdentity(widths[i]));
    return { index, pending: { scale: affines.flatMap((a) => a.scale), shift: affines.flatMap((a) => a.shift) } };
  }

  for (const node of graph.nodes) if (consumers.has(node)) tensors.set(node, addNode(node));
  const activation = graph.loss === "logistic" ? SIGMOID : 0;
  const outputIndex = applyPendingAffine(addActivation(tensors.get(graph.output)!, getWidth(graph.output), activation));
  const sizes = { stepCount: steps.length, featureCount, scratchBytes: computeScratchBytes(graph) };
  return { model, steps: workspace.copyInStructs(InferenceStepLayout, steps), outputIndex, ...sizes };
}

/** Returns the batch norm of `node` composed after `before`, for channels of `length` features. */
function composeBatchNorm(model: NetworkModel, node: PointwiseNode, length: number, before?: Affine): Affine {
  const parameters = model.parameters.subarray(node.norm!.parameterOffset);
  const statistics = model.statistics.subarray(node.norm!.statisticsOffset);
  const { scale, shift } = structuredClone(before) ?? createIdentity(node.channels * length);
  for (let i = 0; i < scale.length; i++) {
    const pair = 2 * Math.floor(i / length);
    const factor = parameters[pair] / Math.sqrt(statistics[pair + 1] + model.normEpsilon);
    scale[i] *= factor;
    shift[i] = (shift[i] - statistics[pair]) * factor + parameters[pair + 1];
  }
  return { scale, shift };
}

function createIdentity(width: number): Affine {
  return { scale: Array<number>(width).fill(1), shift: Array<number>(width).fill(0) };
}

/** Maps each node that the output depends on to its consumers among those nodes. */
function findOutputDependencies({ nodes, output }: NetworkGraph): Map<NetworkNode, NetworkNode[]> {
  const consumers = new Map<NetworkNode, NetworkNode[]>([[output, []]]);
  for (const node of nodes.toReversed()) {
    if (consumers.has(node))
      for (const input of node.inputs) consumers.set(input, [...(consumers.get(input) ?? []), node]);
  }
  return consumers;
}

/** Returns the weights and bias of `after` ∘ `node` ∘ `before`, with weight norm applied. */
function foldAffines(node: LinearNode, parameters: Float32Array, before: Affine, after: Affine) {
  const { channels: m, inputChannels: k, weightOffset, biasOffset, gainOffset } = node;
  const gain = gainOffset === undefined ? 1 : parameters[gainOffset] / computeWeightNorm(node, parameters);
  const weights = new Float32Array(node.kernelSize * k * m);
  const bias = new Float64Array(m);
  if (biasOffset !== undefined) bias.set(parameters.subarray(biasOffset, biasOffset + m));
  for (let j = 0; j < node.kernelSize * k; j++) {
    const scale = before.scale[j % k];
    const shift = before.shift[j % k];
    for (let i = 0; i < m; i++) {
      const weight = parameters[weightOffset + j * m + i] * gain;
      weights[j * m + i] = weight * scale * after.scale[i];
      bias[i] += weight * shift;
    }
  }
  return { weights, bias: Float32Array.from(bias, (value, i) => value * after.scale[i] + after.shift[i]) };
}
