// The trained state of a network, and its initial values.
import { sum } from "../core/math.js";
import type { Random } from "../core/random.js";
import type { Encoder } from "./encoder.js";
import { countWeights, type NetworkGraph, type LinearNode } from "./graph.js";

/** The graph's nodes hold offsets into both arrays. `statistics` has batch norm's moving means and variances. */
export type NetworkWeights = { parameters: Float32Array; statistics: Float32Array };

/** The network is trained on (label - shift) / scale. */
export type LabelScale = { shift: number; scale: number };

/** All the state that inference needs. */
export type NetworkModel = NetworkWeights & {
  graph: NetworkGraph;
  encoder: Encoder;
  labelScales: LabelScale[];
  normEpsilon: number;
};

export function areWeightsFinite({ parameters, statistics }: NetworkWeights): boolean {
  return Number.isFinite(sum(parameters) + sum(statistics));
}

/** Returns the Euclidean norm of the weights of `node`. */
export function computeWeightNorm(node: LinearNode, parameters: Float32Array): number {
  const weights = parameters.subarray(node.weightOffset, node.weightOffset + countWeights(node));
  return Math.sqrt(weights.reduce((squares, weight) => squares + weight * weight, 0));
}

/** `initializer` is "glorot" for Glorot uniform weights and zero biases, or "pytorch" for PyTorch's defaults. */
export function initializeWeights(
  graph: NetworkGraph,
  initializer: "glorot" | "pytorch",
  random: Random,
): NetworkWeights {
  const parameters = new Float32Array(graph.parameterCount);
  const statistics = new Float32Array(graph.statisticCount);
  const isPytorch = initializer === "pytorch";
  /** Draws values from the uniform distribution on ±`bound`, or without a bound from the standard normal. */
  const fillRandom = (start: number, count: number, bound?: number) => {
    for (let i = start; i < start + count; i++)
      parameters[i] = bound ? (2 * random.nextUniform() - 1) * bound : random.nextNormal();
  };
  for (const node of graph.nodes) {
    if (node.kind === "linear") {
      const fanIn = node.kernelSize * node.inputChannels;
      const bound = Math.sqrt(isPytorch ? 1 / fanIn : 6 / (fanIn + node.kernelSize * node.channels));
      fillRandom(node.weightOffset, countWeights(node), bound);
      if (isPytorch && node.biasOffset !== undefined) fillRandom(node.biasOffset, node.channels, bound);
      if (node.gainOffset !== undefined) parameters[node.gainOffset] = computeWeightNorm(node, parameters);
    } else if (node.kind === "embedding") {
      fillRandom(node.tableOffset, node.categoryCount * node.channels, isPytorch ? undefined : 0.05);
    } else if (node.kind === "pointwise" && node.norm) {
      for (let pair = 0; pair < 2 * node.channels; pair += 2) {
        parameters[node.norm.parameterOffset + pair] = 1;
        statistics[node.norm.statisticsOffset + pair + 1] = 1;
      }
    }
  }
  return { parameters, statistics };
}
