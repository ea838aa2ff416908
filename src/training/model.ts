// Training, saving and loading for every pipeline's model class.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { deserialize, serialize, type Serialized } from "../core/serialization.js";
import { type Abortable, trainInBackground } from "../background/client.js";
import type { Evaluation } from "./evaluation.js";
import { createLocalExecutor } from "./local-executor.js";
import { parsePipelineOptions, type ResolvedOptions } from "./options.js";
import { type FoldedData, type ModelState, type Pipeline, planFits } from "./pipeline.js";
import { type Plan, runPlan } from "./plan.js";

/** The base of `ReturnsModel`, `ActionsModel` and `VolatilityModel`. */
export abstract class PipelineModel<State extends ModelState = ModelState, Result extends Evaluation = Evaluation> {
  /** @internal */
  declare static readonly pipeline: Pipeline;

  /** Use `train` or `fromJSON`. */
  constructor(
    protected readonly state: State,
    /** The out-of-fold scores. They are not saved, so only a model that was just trained has them. */
    readonly evaluation?: Result,
  ) {
    freezeObjectGraph(state.settings);
  }

  /** What the model forecasts, and from which inputs. It is frozen. */
  get settings(): State["settings"] {
    return this.state.settings;
  }

  /** Returns the model as plain JSON, for `fromJSON`. */
  toJSON(): Serialized {
    const pipeline = getPipeline(this.constructor);
    return serialize(pipeline.format, pipeline.serializeState(this.state));
  }
}

/** A model that was just trained, and so has an evaluation. */
export type TrainedModel<Model extends PipelineModel = PipelineModel> = Model & {
  readonly evaluation: NonNullable<Model["evaluation"]>;
};

/** `ReturnsModel`, `ActionsModel` or `VolatilityModel`. */
export interface ModelClass<Input = never, Options = never, Model = TrainedModel> {
  train(this: void, input: Input, options?: Options): Model;
}

type ModelConstructor<Model extends PipelineModel> = new (state: never, evaluation?: never) => Model;

export function getPipeline(modelClass: unknown): Pipeline {
  const { pipeline } = Object(modelClass) as Partial<typeof PipelineModel>;
  if (pipeline) return pipeline;
  const message = "The first argument must be a model class, such as ReturnsModel, ActionsModel or VolatilityModel.";
  throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "kind" });
}

/** Inverts `toJSON`. `saved` is parsed JSON or its text. */
export function loadModel<Model extends PipelineModel>(
  modelClass: ModelConstructor<Model>,
  saved: unknown,
  evaluation?: unknown,
): Model {
  const pipeline = getPipeline(modelClass);
  const state = pipeline.deserializeState(deserialize(saved, pipeline.format, v.unknown()));
  return new modelClass(state as never, evaluation as never);
}

/** Scores the folds of `dataset` and fits the final model. */
export function* planTraining(
  modelClass: unknown,
  dataset: FoldedData,
  options: ResolvedOptions<string>,
): Plan<TrainedModel> {
  const pipeline = getPipeline(modelClass);
  const fits = yield* planFits(pipeline, dataset, options, true);
  const assembled = pipeline.assembleModel(dataset, options, fits.slice(0, -1), fits.at(-1));
  const { state, evaluation } = "state" in assembled ? assembled : yield* assembled;
  // The round trip proves that the model can be reloaded, and drops its references to the training data.
  const saved = serialize(pipeline.format, pipeline.serializeState(state));
  return loadModel(modelClass as ModelConstructor<TrainedModel>, saved, evaluation);
}

export function trainModel<Model extends PipelineModel>(
  modelClass: ModelConstructor<Model>,
  input: unknown,
  inputOptions: unknown,
) {
  const pipeline = getPipeline(modelClass);
  const options = parsePipelineOptions(pipeline, inputOptions);
  const plan = planTraining(modelClass, pipeline.buildDataset(input, options), options);
  return runPlan(plan, createLocalExecutor(options)) as TrainedModel<Model>;
}

/** Runs `trainModel` on another thread, which finds the class in the registry of pipelines. */
export async function trainModelAsync<Model extends PipelineModel>(
  modelClass: ModelConstructor<Model>,
  input: unknown,
  abortableOptions: Abortable<object> | undefined,
) {
  const pipeline = getPipeline(modelClass);
  const { signal: _signal, ...inputOptions } = abortableOptions ?? {};
  const options = parsePipelineOptions(pipeline, inputOptions);
  const cloneableInput = pipeline.normalizeInput?.(input, options) ?? input;
  const { saved, details } = await trainInBackground(pipeline.modelName, [cloneableInput], abortableOptions);
  return loadModel(modelClass, saved, details) as TrainedModel<Model>;
}

function freezeObjectGraph(value: unknown): void {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(freezeObjectGraph);
}
