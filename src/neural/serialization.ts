// The saved format of a network: layers and scalers as JSON, and weights as base64 of little-endian f32.
import * as v from "valibot";
import { integerSchema, positiveSchema, numberSchema } from "../core/options.js";
import { createCorruptDataError, decodeFloat32Base64, encodeFloat32Base64 } from "../core/serialization.js";
import { deserialize, serialize, type Serialized } from "../core/serialization.js";
import { Encoder } from "./encoder.js";
import type { TrainedNetwork } from "./fit.js";
import { buildGraph } from "./graph.js";
import { layersSchema, MAX_WIDTH } from "./layers.js";
import { METRICS } from "./options.js";
import { areWeightsFinite } from "./weights.js";

const KIND = "network";
const FORMAT = { kind: KIND };

function bodySchema() {
  const finite = numberSchema();
  const scaled = { shift: finite, scale: finite };
  return v.object({
    layers: layersSchema(1),
    names: v.optional(v.array(v.string())),
    columns: v.pipe(
      v.array(v.union([v.strictObject({ ...scaled, fill: finite }), v.strictObject({ categories: v.array(finite) })])),
      v.maxLength(MAX_WIDTH),
    ),
    labels: v.array(v.object(scaled)),
    normEpsilon: positiveSchema,
    parameters: v.string(),
    statistics: v.string(),
    history: v.object({
      metric: v.picklist(METRICS),
      loss: v.array(finite),
      validation: v.array(finite),
      bestEpoch: integerSchema(1),
    }),
  });
}

export function serializeNetwork({ model, history }: TrainedNetwork): Serialized {
  const { graph, encoder, labelScales: labels, normEpsilon } = model;
  const fields = { layers: graph.layers, names: encoder.names, columns: encoder.columns, labels, normEpsilon, history };
  const copy = JSON.parse(JSON.stringify(fields)) as object;
  return serialize(FORMAT, {
    ...copy,
    parameters: encodeFloat32Base64(model.parameters),
    statistics: encodeFloat32Base64(model.statistics),
  });
}

export function deserializeNetwork(saved: unknown): TrainedNetwork {
  const body = deserialize(saved, FORMAT, bodySchema());
  const { names, columns, labels: labelScales, normEpsilon, history } = body;
  if (names && (names.length !== columns.length || new Set(names).size < names.length)) {
    throw createCorruptDataError(KIND, "its names do not match its columns");
  }
  if (
    columns.some((column) => "categories" in column && column.categories.some((value, i, all) => value <= all[i - 1]))
  ) {
    throw createCorruptDataError(KIND, "a column's categories are out of order");
  }
  const encoder = new Encoder(columns, names);
  const createGraphError = (path: string, reason: string) => createCorruptDataError(KIND, `${path} ${reason}`);
  const graph = buildGraph(body.layers, encoder, labelScales.length, createGraphError);
  const parameters = decodeFloat32Base64(body.parameters, graph.parameterCount, KIND, "parameters");
  const statistics = decodeFloat32Base64(body.statistics, graph.statisticCount, KIND, "statistics");
  const model = { graph, encoder, labelScales, normEpsilon, parameters, statistics };
  if (!areWeightsFinite(model)) throw createCorruptDataError(KIND, "a weight is not finite");
  if (statistics.some((value, i) => i % 2 && value < 0)) throw createCorruptDataError(KIND, "a variance is negative");
  return { model, history };
}
