// The forward and backward passes of a graph over one batch, as lists of kernel calls.
import { GRADIENT_CHANNELS_PER_PART, PointwiseLayerLayout, PoolLayerLayout, VALUES_PER_PART } from "#wasm/neural";
import { roundUp } from "../core/math.js";
import {
  countWeights,
  getWidth,
  type NetworkGraph,
  type LinearNode,
  type NetworkNode,
  type PointwiseNode,
} from "./graph.js";
import type { Conventions } from "./options.js";
import { CACHE_LINE_VALUES, createLinearLayer, type NeuralWorkspace } from "./workspace.js";

/** Addresses that the passes share with the trainer. `pitch` is the byte stride between the features of a tensor. */
export interface TrainingBuffers {
  parameters: number;
  gradients: number;
  statistics: number;
  /** The Batch struct. */
  batch: number;
  /** Three adjacent tensors: the encoded columns, the labels and the row weights. */
  inputs: number;
  labels: number;
  rowWeights: number;
  pitch: number;
}

/** Addresses of a node's input `x` and output `y`, and of their gradients, which are 0 if they are not needed. */
type Tensors = Record<"x" | "y" | "dx" | "dy", number>;

const LOSS_KERNELS = {
  squared: "computeSquaredLoss",
  logistic: "computeLogisticLoss",
  correlation: "computeCorrelationLoss",
  rmspe: "computeRmspeLoss",
} as const;

export class TrainingPasses {
  private readonly forwardSteps: ((rowCount: number) => void)[] = [];
  private readonly backwardSteps: ((rowCount: number) => void)[] = [];
  private readonly outputs = new Map<NetworkNode, number>();
  /** Only nodes that depend on a parameter have a gradient tensor. */
  private readonly gradients = new Map<NetworkNode, number>();
  /** The nodes whose consumers add to their gradient, which must be zeroed for each batch. */
  private readonly accumulatedNodes = new Set<NetworkNode>();

  constructor(
    private readonly workspace: NeuralWorkspace,
    private readonly graph: NetworkGraph,
    private readonly buffers: TrainingBuffers,
    private readonly conventions: Conventions,
  ) {
    for (const node of graph.nodes) this.addNode(node);
    for (const { node } of graph.losses) {
      if (!this.gradients.has(node)) this.gradients.set(node, this.allocateTensor(node));
      this.accumulatedNodes.add(node);
    }
  }

  /** Runs the graph on the loaded batch of `rowCount` rows, and returns the weighted sum of its losses. */
  runForward(rowCount: number): number {
    const { kernels } = this.workspace;
    const { inputs, labels, rowWeights, pitch } = this.buffers;
    for (const runStep of this.forwardSteps) runStep(rowCount);
    for (const node of this.accumulatedNodes) kernels.clearBytes(this.gradients.get(node)!, getWidth(node) * pitch);
    let total = 0;
    for (const { node, loss, target, weight = 1, labelSmoothing = 0 } of this.graph.losses) {
      const computeLoss = kernels[LOSS_KERNELS[loss]];
      const { y: p, dy: d } = this.getTensors(node);
      const y = target === "input" ? inputs : labels;
      const scale = weight / getWidth(node);
      for (let offset = 0; offset < getWidth(node) * pitch; offset += pitch) {
        total += scale * computeLoss(p + offset, y + offset, rowWeights, d + offset, rowCount, scale, labelSmoothing);
      }
    }
    return total;
  }

  /** Computes the parameter gradients of the last forward pass. They must be zero before the call. */
  runBackward(rowCount: number): void {
    for (let i = this.backwardSteps.length - 1; i >= 0; i--) this.backwardSteps[i](rowCount);
  }

  private allocateTensor(node: NetworkNode): number {
    return this.workspace.allocateZeroed(getWidth(node) * this.buffers.pitch);
  }

  private getTensors(node: NetworkNode, source = node.inputs[0]): Tensors {
    const { outputs, gradients } = this;
    return {
      x: outputs.get(source)!,
      y: outputs.get(node)!,
      dx: gradients.get(source) ?? 0,
      dy: gradients.get(node) ?? 0,
    };
  }

  private addNode(node: NetworkNode): void {
    const { workspace, gradients, buffers, forwardSteps, backwardSteps } = this;
    const { kernels } = workspace;
    const { pitch } = buffers;
    const [source] = node.inputs;
    this.outputs.set(node, node.kind === "input" ? buffers.inputs : this.allocateTensor(node));
    const hasParameters = node.kind === "pointwise" ? node.norm : node.kind === "linear" || node.kind === "embedding";
    if (hasParameters || node.inputs.some((input) => gradients.has(input))) {
      // A pointwise node converts its output gradient to its input gradient in place, so they can share a tensor.
      const shared = node.kind === "pointwise" && source.consumerCount === 1 ? gradients.get(source) : undefined;
      gradients.set(node, shared ?? this.allocateTensor(node));
    }
    const tensors = this.getTensors(node);
    const { x, y, dx, dy } = tensors;
    if (node.kind === "linear") this.addLinear(node, tensors);
    else if (node.kind === "pointwise") this.addPointwise(node, tensors);
    else if (node.kind === "embedding") {
      const codes = buffers.inputs + node.slot * pitch;
      const table = buffers.parameters + 4 * node.tableOffset;
      const tableGradient = buffers.gradients + 4 * node.tableOffset;
      forwardSteps.push((rows) => kernels.forwardEmbedding(codes, rows, table, node.channels, y, pitch));
      backwardSteps.push((rows) => kernels.backwardEmbedding(codes, rows, tableGradient, node.channels, dy, pitch));
    } else if (node.kind === "pool") {
      const layer = workspace.copyInStruct(PoolLayerLayout, node);
      forwardSteps.push(() => kernels.forwardPool(layer, x, y, pitch));
      if (!dx) return;
      this.accumulatedNodes.add(source);
      backwardSteps.push(() => kernels.backwardPool(layer, x, y, dx, dy, pitch));
    } else this.addConcat(node);
  }

  /** Adds a backward step that accumulates the tensor at address `gradient` into the gradient of `source`. */
  private addGradientAccumulation(gradient: number, source: NetworkNode): void {
    const target = this.gradients.get(source);
    if (!target || target === gradient) return;
    const count = (getWidth(source) * this.buffers.pitch) / 4;
    this.accumulatedNodes.add(source);
    this.backwardSteps.push(() =>
      this.workspace.kernels.computeLinearCombination(target, 1, target, 1, gradient, count),
    );
  }

  private addLinear(node: LinearNode, { x, y, dx, dy }: Tensors): void {
    const { workspace } = this;
    const { kernels } = workspace;
    const { parameters, gradients, batch } = this.buffers;
    const { channels, inputChannels, weightOffset, biasOffset, gainOffset } = node;
    const [source] = node.inputs;
    const zeros = workspace.allocateZeroed(4 * Math.max(channels, inputChannels));
    const overwritesGradient = source.consumerCount === 1 && node.kernelSize === 1;
    if (dx && !overwritesGradient) this.accumulatedNodes.add(source);
    // Batch norm subtracts the mean, so the gradient of a bias directly before it is exactly zero.
    const isNormConsumer = (next: NetworkNode) => next.kind === "pointwise" && next.norm && next.inputs[0] === node;
    const isBiasCancelled = node.consumerCount === 1 && this.graph.nodes.some(isNormConsumer);
    const layer = createLinearLayer(workspace, node, {
      weights: gainOffset === undefined ? parameters + 4 * weightOffset : workspace.allocate(4 * countWeights(node)),
      weightGradient: gradients + 4 * weightOffset,
      bias: biasOffset === undefined ? zeros : parameters + 4 * biasOffset,
      biasGradient: biasOffset === undefined || isBiasCancelled ? 0 : gradients + 4 * biasOffset,
      inputGradientBias: overwritesGradient ? zeros : 0,
      direction: parameters + 4 * weightOffset,
      ...(gainOffset !== undefined && { gain: parameters + 4 * gainOffset, gainGradient: gradients + 4 * gainOffset }),
    });
    this.forwardSteps.push((rows) => {
      kernels.packWeights(layer, false);
      workspace.runParallel("forwardLinear", kernels.countStrips(rows, inputChannels), layer, batch, x, y);
    });
    const partCount = Math.ceil(channels / GRADIENT_CHANNELS_PER_PART);
    this.backwardSteps.push((rows) => {
      workspace.runParallel("backwardLinearWeights", partCount, layer, batch, x, dy);
      if (gainOffset !== undefined) kernels.backwardWeightNorm(layer);
      if (!dx) return;
      kernels.packWeights(layer, true);
      workspace.runParallel("backwardLinearInput", kernels.countStrips(rows, channels), layer, batch, dx, dy);
    });
  }

  private addPointwise(node: PointwiseNode, { x, y, dy }: Tensors): void {
    const { workspace } = this;
    const { parameters, gradients, statistics, batch, pitch } = this.buffers;
    const { channels, length, norm } = node;
    // Whole cache lines of (gamma, beta) pairs, to avoid false sharing between threads.
    const channelsPerPart = roundUp((4 * VALUES_PER_PART) / (length * pitch), CACHE_LINE_VALUES / 2);
    const partCount = Math.ceil(channels / channelsPerPart);
    const layer = workspace.copyInStruct(PointwiseLayerLayout, {
      ...node,
      ...this.conventions,
      channelsPerPart,
      salt: Math.imul(this.graph.nodes.indexOf(node), 0x632be5ab),
      derivatives: this.allocateTensor(node),
      batchMoments: workspace.allocate(8 * channels),
      normParameters: norm && parameters + 4 * norm.parameterOffset,
      normGradient: norm && gradients + 4 * norm.parameterOffset,
      movingMoments: norm && statistics + 4 * norm.statisticsOffset,
    });
    this.forwardSteps.push(() => workspace.runParallel("forwardPointwise", partCount, layer, batch, x, y));
    if (!dy) return;
    this.addGradientAccumulation(dy, node.inputs[0]);
    this.backwardSteps.push(() => workspace.runParallel("backwardPointwise", partCount, layer, batch, x, dy));
  }

  private addConcat(node: NetworkNode): void {
    let offset = 0;
    for (const source of node.inputs) {
      const { x, y, dy } = this.getTensors(node, source);
      const destination = y + offset;
      const bytes = getWidth(source) * this.buffers.pitch;
      this.forwardSteps.push(() => this.workspace.kernels.copyBytes(x, destination, bytes));
      this.addGradientAccumulation(dy + offset, source);
      offset += bytes;
    }
  }
}
