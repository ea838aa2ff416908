// The layer types of a graph, as plain JSON, and their schema.
import * as v from "valibot";
import { belowOneSchema, integerSchema, nonNegativeSchema, positiveSchema } from "../core/options.js";

export const ACTIVATIONS = ["relu", "sigmoid", "swish"] as const;
export const LOSSES = ["squared", "logistic", "correlation", "rmspe"] as const;
const MAX_LAYERS = 1000;
export const MAX_WIDTH = 65_536;
const MAX_WINDOW = 256;

export type Activation = (typeof ACTIVATIONS)[number];
export type Loss = (typeof LOSSES)[number];

/**
 * One layer of a graph. Its input is the previous layer, or the earlier layer that `from` names. "input" names the
 * scaled columns of X. The last layer is the prediction.
 */
export type Layer = { name?: string } & (
  | { type: "concat"; from: readonly string[] }
  /** A trained vector of `size` values for each distinct value of `column`, which is excluded from "input". */
  | { type: "embedding"; column: string | number; size: number }
  | ({ from?: string } & (
      | { type: "dense"; units: number; bias?: boolean; weightNorm?: boolean }
      | { type: "conv"; channels: number; kernel: number; padding?: number; bias?: boolean; weightNorm?: boolean }
      | { type: "batchNorm" | "flatten" | Activation }
      | { type: "dropout"; rate: number }
      | { type: "noise"; deviation: number }
      | { type: "reshape"; channels: number }
      | { type: "averagePool" | "maxPool"; size: number; stride?: number; padding?: number }
      /** Adds `weight` times a loss on its input to the objective. Its output is its input. */
      | { type: "loss"; loss: Loss; target?: "labels" | "input"; weight?: number; labelSmoothing?: number }
    ))
);

/** `extraCount` is the number of layers that the library may have appended to the user's list. */
export function layersSchema(extraCount = 0): v.GenericSchema<readonly Layer[]> {
  const name = v.optional(v.string());
  const connection = { name, from: name };
  const width = integerSchema(1, MAX_WIDTH);
  const window = integerSchema(1, MAX_WINDOW);
  const padding = v.optional(integerSchema(0, MAX_WINDOW));
  const linear = { ...connection, bias: v.optional(v.boolean()), weightNorm: v.optional(v.boolean()) };
  const listSchema = <S extends v.GenericSchema>(item: S) =>
    v.pipe(
      v.array(item),
      v.check((items) => items.length > 0 && items.length <= MAX_LAYERS + extraCount, "a list of 1 to 1,000 items"),
    );
  return listSchema(
    v.variant("type", [
      v.strictObject({ type: v.literal("concat"), name, from: listSchema(v.string()) }),
      v.strictObject({
        type: v.literal("embedding"),
        name,
        column: v.union([v.string(), integerSchema(0)]),
        size: width,
      }),
      v.strictObject({ type: v.literal("dense"), ...linear, units: width }),
      v.strictObject({ type: v.literal("conv"), ...linear, channels: width, kernel: window, padding }),
      v.strictObject({ type: v.picklist(["batchNorm", "flatten", ...ACTIVATIONS]), ...connection }),
      v.strictObject({ type: v.literal("dropout"), ...connection, rate: belowOneSchema }),
      v.strictObject({ type: v.literal("noise"), ...connection, deviation: nonNegativeSchema }),
      v.strictObject({ type: v.literal("reshape"), ...connection, channels: width }),
      v.strictObject({
        type: v.picklist(["averagePool", "maxPool"]),
        ...connection,
        size: window,
        stride: v.optional(window),
        padding,
      }),
      v.strictObject({
        type: v.literal("loss"),
        ...connection,
        loss: v.picklist(LOSSES),
        target: v.optional(v.picklist(["labels", "input"])),
        weight: v.optional(positiveSchema),
        labelSmoothing: v.optional(belowOneSchema),
      }),
    ]),
  );
}
