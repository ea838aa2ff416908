import * as v from "valibot";
import { formatIssue, integerSchema, positiveSchema } from "../core/options.js";
import { createCorruptDataError, numberArraySchema, serializeNumbers } from "../core/serialization.js";
import { findForestDefect } from "./validate.js";
import { ALL_FLAGS, type Forest, LINKS } from "./forest.js";
import { createCategoryCodes } from "./text-categories.js";

export type SerializedForest = ReturnType<typeof serializeForest>;

/** Converts a forest to plain JSON, for the body of a serialized model. */
export function serializeForest({ features, names, textCategories, base, link, steepness, trees }: Forest) {
  return {
    features,
    ...(names && { names: [...names] }),
    ...(textCategories && {
      textCategories: Array.from(textCategories, ([feature, codes]) => ({ feature, names: [...codes.keys()] })),
    }),
    base: serializeNumbers(base),
    link,
    ...(steepness !== undefined && { steepness }),
    trees: trees.map((tree) => ({
      feature: Array.from(tree.feature),
      threshold: serializeNumbers(tree.threshold),
      flags: Array.from(tree.flags),
      ...(tree.categories.size > 0 && { categories: structuredClone([...tree.categories]) }),
      left: Array.from(tree.left),
      right: Array.from(tree.right),
      gain: serializeNumbers(tree.gain),
      leafValue: serializeNumbers(tree.leafValue),
      leafCover: serializeNumbers(tree.leafCover),
    })),
  };
}

/** Reads what `serializeForest` wrote, checking every size and index. */
export function deserializeForest(json: unknown): Forest {
  const result = v.safeParse(forestSchema(), json, { abortEarly: true });
  if (!result.success) throw createCorruptDataError("booster", formatIssue(result.issues[0]));
  const defect = findForestDefect(result.output);
  if (defect) throw createCorruptDataError("booster", defect);
  return result.output;
}

function integerArraySchema<A>(Type: new (values: number[]) => A, min = -(2 ** 31), max = 2 ** 31 - 1) {
  const isInRange = (value: number) => Number.isInteger(value) && value >= min && value <= max;
  return v.pipe(
    v.custom<number[]>((list) => Array.isArray(list) && list.every(isInRange), "a list of integers in range"),
    v.transform((list) => new Type(list)),
  );
}

function forestSchema() {
  const tree = v.strictObject({
    feature: integerArraySchema(Int32Array),
    threshold: numberArraySchema(),
    flags: integerArraySchema(Uint8Array, 0, ALL_FLAGS),
    categories: v.pipe(
      v.optional(v.array(v.tuple([integerSchema(0), v.array(v.number())])), []),
      v.transform((entries) => new Map(entries)),
    ),
    left: integerArraySchema(Int32Array),
    right: integerArraySchema(Int32Array),
    gain: numberArraySchema(),
    leafValue: numberArraySchema(),
    leafCover: numberArraySchema(),
  });
  return v.strictObject({
    features: v.number(),
    names: v.optional(v.array(v.string())),
    textCategories: v.optional(
      v.pipe(
        v.array(v.strictObject({ feature: integerSchema(0), names: v.array(v.string()) })),
        v.transform((entries) => new Map(entries.map(({ feature, names }) => [feature, createCategoryCodes(names)]))),
      ),
    ),
    base: numberArraySchema(),
    link: v.picklist(LINKS),
    steepness: v.optional(positiveSchema),
    trees: v.array(tree),
  });
}
