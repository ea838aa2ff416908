// The options that every pipeline takes.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { functionSchema, integerSchema, parseOptions, seedSchema, threadCountSchema } from "../core/options.js";
import { ESTIMATOR_KINDS, type EstimatorKind } from "../ensemble/estimator.js";
import { type MemberOptions, validateEstimatorOptions } from "../ensemble/estimator-options.js";
import type { Pipeline } from "./pipeline.js";

export type PresetName = "default" | "published";

export interface Progress {
  /** A short description of the current step. */
  stage: string;
  /** The completed fraction of the current batch of fits, from 0 to 1. */
  fraction: number;
}

export interface RunOptions {
  /** Threads for each fit. The result does not depend on it. Default 1. */
  threads?: number;
  onProgress?: (progress: Progress) => void;
}

export interface EnsembleOptions extends RunOptions {
  /** Our best settings (the default), or the method as it was published. */
  preset?: PresetName;
  /** The ensemble's members. */
  models?: readonly EstimatorKind[];
  /** Fixes the number of boosting rounds, and disables early stopping. */
  trees?: number;
  /** Seeds every random choice. Default 1. */
  seed?: number;
  /** Options of `Booster.train`, `Network.train` and `lstsq` that override the preset's, for each kind of member. */
  members?: MemberOptions;
}

/** The shared options with their defaults applied. `models` has no duplicates. */
export interface ResolvedOptions<ModelName extends string = EstimatorKind> extends RunOptions {
  preset: PresetName;
  models: ModelName[];
  trees?: number;
  seed: number;
  members: { readonly [Kind in EstimatorKind]?: Readonly<Record<string, unknown>> };
}

/** The resolved options of a pipeline whose own schemas `createEntries` returns. */
export type PipelineOptions<
  CreateEntries extends () => v.ObjectEntries,
  ModelName extends string = EstimatorKind,
> = ResolvedOptions<ModelName> &
  Omit<v.InferOutput<v.StrictObjectSchema<ReturnType<CreateEntries>, undefined>>, "models">;

export function presetSchema() {
  return v.optional(v.picklist(["default", "published"]), "default");
}

export function modelsSchema<const Names extends readonly string[]>(names: Names) {
  return v.optional(v.pipe(v.array(v.picklist(names)), v.nonEmpty("at least one kind of member")));
}

function createEnsembleOptionEntries() {
  const overrides = v.optional(v.record(v.string(), v.unknown()));
  return {
    preset: presetSchema(),
    models: modelsSchema(ESTIMATOR_KINDS),
    trees: v.optional(integerSchema(1, 100_000)),
    seed: v.optional(seedSchema, 1),
    members: v.optional(v.strictObject({ trees: overrides, network: overrides, linear: overrides }), {}),
    threads: v.optional(threadCountSchema, 1),
    onProgress: v.optional(functionSchema<(progress: Progress) => void>()),
  };
}

/** Validates a pipeline's options as far as is possible without data, and applies their defaults. */
export function parsePipelineOptions(pipeline: Pipeline, inputOptions: unknown): ResolvedOptions<string> {
  const schema = v.strictObject({ ...createEnsembleOptionEntries(), ...pipeline.createOptionEntries() });
  const parsed = parseOptions(schema, inputOptions, `${pipeline.modelName}.train`);
  const options = { ...parsed, models: [...new Set(parsed.models ?? pipeline.presets[parsed.preset].models)] };
  rejectUnusedOption(options, "trees", options.models.includes("trees"), '"trees" in `models`');
  for (const kind of ESTIMATOR_KINDS) validateEstimatorOptions(kind, options.members[kind]);
  pipeline.validateOptions?.(options);
  return options;
}

/** Throws if `option` is set and `isUsed` is false. `requirement` completes the message "has no effect without …". */
export function rejectUnusedOption<Options>(
  options: Options,
  option: keyof Options & string,
  isUsed: boolean,
  requirement: string,
): void {
  if (isUsed || options[option] === undefined) return;
  throw new QuantwasmError("INVALID_OPTION", `\`${option}\` has no effect without ${requirement}.`, { option });
}
