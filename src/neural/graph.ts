// Converts layers to nodes: validates shapes, fuses consecutive element-wise layers and assigns parameter offsets.
import { IDENTITY, RELU, SIGMOID, SWISH } from "#wasm/neural";
import { formatCount, formatValue } from "../core/format.js";
import { sum } from "../core/math.js";
import type { Encoder } from "./encoder.js";
import { type Layer, type Loss, MAX_WIDTH } from "./layers.js";

const MAX_PARAMETERS = 2 ** 25;
/** Limit on the total width of all nodes, plus `length * kernelSize` of each linear node. */
const MAX_FEATURES = 2 ** 19;
const ACTIVATION_CODES = { relu: RELU, sigmoid: SIGMOID, swish: SWISH };
/** Consecutive layers are fused into one pointwise node while this rank increases. */
const FUSION_RANKS: Record<string, number> = { batchNorm: 1, relu: 2, sigmoid: 2, swish: 2, dropout: 3, noise: 4 };

/** A node's output has `channels` × `length` features, with the positions of a channel adjacent. */
interface BaseNode {
  channels: number;
  length: number;
  inputs: NetworkNode[];
  /** The shape of `inputs[0]`. */
  inputChannels: number;
  inputLength: number;
  /** The number of nodes and losses that read the output. */
  consumerCount: number;
}

/** A dense layer or a convolution. Offsets are indices into the parameters, and `gainOffset` is for weight norm. */
export interface LinearNode extends BaseNode {
  kind: "linear";
  kernelSize: number;
  padding: number;
  weightOffset: number;
  biasOffset?: number;
  gainOffset?: number;
}

/** Batch norm, activation, dropout and noise, each optional, in that order. */
export interface PointwiseNode extends BaseNode {
  kind: "pointwise";
  /** Offsets of each channel's (gamma, beta) in the parameters, and of its (mean, variance) in the statistics. */
  norm?: { parameterOffset: number; statisticsOffset: number };
  activation: number;
  dropoutRate?: number;
  noiseStd?: number;
}

/** `slot` is the index of the category code in an encoded row. */
type EmbeddingNode = BaseNode & { kind: "embedding"; slot: number; categoryCount: number; tableOffset: number };
type PoolNode = BaseNode & { kind: "pool"; isMax: boolean; size: number; stride: number; padding: number };

/** A concat node with one input only changes its shape. */
export type NetworkNode =
  LinearNode | PointwiseNode | EmbeddingNode | PoolNode | (BaseNode & { kind: "input" | "concat" });

export interface NetworkGraph {
  layers: readonly Layer[];
  /** In execution order, starting with the input. */
  nodes: NetworkNode[];
  /** The last loss applies to `output`, and its type is `loss`. */
  losses: (Extract<Layer, { type: "loss" }> & { node: NetworkNode })[];
  output: NetworkNode;
  loss: Loss;
  parameterCount: number;
  statisticCount: number;
}

export const getWidth = (node: NetworkNode) => node.channels * node.length;
export const countWeights = (node: LinearNode) => node.kernelSize * node.inputChannels * node.channels;

/**
 * Builds the graph of `layers`, which must end in a loss on `outputCount` labels.
 * @param createError Creates the error for an invalid graph, from the layer's path and a clause about it.
 */
export function buildGraph(
  layers: readonly Layer[],
  encoder: Encoder,
  outputCount: number,
  createError: (path: string, reason: string) => Error,
): NetworkGraph {
  const noInput = { length: 1, inputs: [], inputChannels: 0, inputLength: 0, consumerCount: 0 };
  const input: NetworkNode = { ...noInput, kind: "input", channels: encoder.scaledCount };
  const nodes: NetworkNode[] = [input];
  const nodesByName = new Map<string, NetworkNode>([["input", input]]);
  const layerIndices = new Map<NetworkNode, number>();
  const losses: NetworkGraph["losses"] = [];
  let parameterCount = 0;
  let statisticCount = 0;
  let featureCount = 0;
  let layerIndex = 0;
  let previous: NetworkNode = input;
  /** The fusion rank of the previous layer, or Infinity if nothing can be fused into `previous`. */
  let previousRank = Infinity;

  const allocateParameters = (count: number) => (parameterCount += count) - count;

  function assertLayer(condition: unknown, reason: string, index = layerIndex): void {
    if (!condition) throw createError(`graph.${index}`, `(${layers[index].type}) ${reason}`);
  }

  function addNode<N extends NetworkNode>(node: N): N {
    for (const source of node.inputs) source.consumerCount++;
    nodes.push(node);
    featureCount += getWidth(node);
    return node;
  }

  function countWindows(inputLength: number, size: number, stride: number, padding: number): number {
    assertLayer(size <= inputLength + 2 * padding, `has a window of ${size}, longer than its input of ${inputLength}`);
    return Math.floor((inputLength + 2 * padding - size) / stride) + 1;
  }

  function addLayer(layer: Layer, inputs: NetworkNode[]): NetworkNode {
    const [source] = inputs;
    const { channels, length } = source;
    const width = getWidth(source);
    const base = { channels, length, inputs, inputChannels: channels, inputLength: length, consumerCount: 0 };
    switch (layer.type) {
      case "dense":
      case "conv": {
        const { kernel: kernelSize, padding = 0 } = layer.type === "conv" ? layer : { kernel: 1 };
        assertLayer(layer.type === "conv" || length === 1, "needs a flatten layer before it");
        assertLayer(padding < kernelSize, `has a padding of ${padding}, which must be less than its kernel`);
        const units = layer.type === "conv" ? layer.channels : layer.units;
        const shape = { channels: units, length: countWindows(length, kernelSize, 1, padding), kernelSize, padding };
        featureCount += shape.length * kernelSize;
        const weightOffset = allocateParameters(kernelSize * channels * units);
        const biasOffset = layer.bias === false ? undefined : allocateParameters(units);
        const gainOffset = layer.weightNorm ? allocateParameters(1) : undefined;
        return addNode({ ...base, ...shape, kind: "linear", weightOffset, biasOffset, gainOffset });
      }
      case "embedding": {
        const { slot, categoryCount } = encoder.getEmbeddedColumn(layer.column);
        const tableOffset = allocateParameters(categoryCount * layer.size);
        return addNode({ ...noInput, kind: "embedding", channels: layer.size, slot, categoryCount, tableOffset });
      }
      case "concat":
      case "flatten":
        return addNode({ ...base, kind: "concat", channels: sum(inputs.map(getWidth)), length: 1 });
      case "reshape":
        assertLayer(width % layer.channels === 0, `cannot split ${width} values into ${layer.channels} channels`);
        return addNode({ ...base, kind: "concat", channels: layer.channels, length: width / layer.channels });
      case "averagePool":
      case "maxPool": {
        const { size, stride = size, padding = 0 } = layer;
        assertLayer(2 * padding <= size, `has a padding of ${padding}, which must be at most half its size`);
        const window = { isMax: layer.type === "maxPool", size, stride, padding };
        return addNode({ ...base, ...window, kind: "pool", length: countWindows(length, size, stride, padding) });
      }
      case "loss": {
        const isLogistic = layer.loss === "logistic";
        const hasSigmoid = source.kind === "pointwise" && source.activation === SIGMOID;
        const target = layer.target === "input" ? "input" : "y";
        const expected = target === "input" ? encoder.scaledCount : outputCount;
        assertLayer(!isLogistic || !hasSigmoid, "is logistic and applies the sigmoid itself, so remove that layer");
        assertLayer(isLogistic || !layer.labelSmoothing, "is not logistic, so it takes no `labelSmoothing`");
        assertLayer(target === "y" || layer.loss === "squared", 'must be "squared" to have the input as its target');
        assertLayer(width === expected, `receives ${width} values for each row, but ${target} has ${expected}`);
        source.consumerCount++;
        losses.push({ ...layer, node: source });
        return source;
      }
      default: {
        const isFused = source === previous && source.kind === "pointwise" && previousRank < FUSION_RANKS[layer.type];
        const node = isFused ? source : addNode<PointwiseNode>({ ...base, kind: "pointwise", activation: IDENTITY });
        if (layer.type === "dropout") node.dropoutRate = layer.rate;
        else if (layer.type === "noise") node.noiseStd = layer.deviation;
        else if (layer.type !== "batchNorm") node.activation = ACTIVATION_CODES[layer.type];
        else {
          node.norm = { parameterOffset: allocateParameters(2 * channels), statisticsOffset: statisticCount };
          statisticCount += 2 * channels;
        }
        return node;
      }
    }
  }

  for (; layerIndex < layers.length; layerIndex++) {
    const layer = layers[layerIndex];
    const names = "from" in layer && layer.from !== undefined ? [layer.from].flat() : [];
    for (const name of names)
      assertLayer(nodesByName.has(name), `reads ${formatValue(name)}, but no earlier layer has that name`);
    const inputs = names.length ? names.map((name) => nodesByName.get(name)!) : [previous];
    assertLayer(layer.type === "embedding" || inputs.some(getWidth), "has no input columns");
    previous = addLayer(layer, inputs);
    layerIndices.set(previous, layerIndex);
    assertLayer(getWidth(previous) <= MAX_WIDTH, `has more than ${formatCount(MAX_WIDTH)} outputs`);
    assertLayer(
      featureCount <= MAX_FEATURES,
      `raises the total width of the layers above ${formatCount(MAX_FEATURES)}`,
    );
    assertLayer(parameterCount <= MAX_PARAMETERS, `raises the parameter count above ${formatCount(MAX_PARAMETERS)}`);
    previousRank = layer.name === undefined ? (FUSION_RANKS[layer.type] ?? Infinity) : Infinity;
    if (layer.name === undefined) continue;
    assertLayer(!nodesByName.has(layer.name), `has the name ${formatValue(layer.name)}, which is already in use`);
    nodesByName.set(layer.name, previous);
  }

  const last = layers.at(-1);
  if (last?.type !== "loss" || last.target === "input") throw createError("graph", "must end in the prediction of y");
  for (const node of nodes.slice(1))
    assertLayer(node.consumerCount, "is read by no layer or loss", layerIndices.get(node));
  return { layers, nodes, losses, output: previous, loss: last.loss, parameterCount, statisticCount };
}
