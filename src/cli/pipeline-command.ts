// The `train` and `predict` commands of every pipeline, built from a declaration of its flags and an adapter.
import type { Command } from "commander";
import type { OutputTable } from "../io/output.js";
import type { Reportable } from "../report/build.js";
import type { ModelClass, PipelineModel, TrainedModel } from "../training/model.js";
import { addCommonFlags, addEnsembleFlags, hideFlags, type PredictFlags, type TrainFlags } from "./flags.js";
import type { BarFlags } from "./input.js";

interface SubcommandDefinition {
  description: string;
  /** The columns of the table that it writes, for the help. */
  columns: string;
  addFlags?(command: Command): void;
}

/** A pipeline's command line. It is loaded at start-up, so it must not import the library. */
export interface PipelineCommand {
  name: string;
  description: string;
  /** Adds the variadic argument of input paths, if any, and the flags for reading them, to both subcommands. */
  addInputFlags(command: Command): void;
  /** `models` lists the values of --models, if the pipeline has its own. */
  train: SubcommandDefinition & { models?: string };
  predict: SubcommandDefinition;
  loadAdapter(): Promise<{ adapter: PipelineAdapter }>;
}

/** What `train` writes and prints besides the report. */
export interface TrainOutput {
  /** The scored rows, for --predictions. */
  predictions: OutputTable;
  /** The object that --json prints. */
  summary: object;
  /** Text lines that precede the report, and lines that follow it. */
  header?: string[];
  footer?: string[];
  /** A sentence that follows "Saved model.json." */
  savedNote?: string;
}

/** What `predict` writes and prints. */
export interface PredictOutput {
  table: OutputTable;
  /** The object that --json prints. The text lists `assetNames` too. */
  summary: { rows: number; assetNames?: readonly string[]; notes: string[]; [field: string]: unknown };
  /** A sentence that follows the row count. */
  description: string;
}

/** Converts between a pipeline's files and flags and its model class. `Flags` are the pipeline's own. */
export interface PipelineAdapter<Model extends PipelineModel = PipelineModel, Input = unknown, Flags = unknown> {
  modelClass: { train(input: Input): TrainedModel<Model> & Reportable; fromJSON(saved: unknown): Model } & ModelClass;
  /** The input paths that flags name, besides those of the variadic argument. */
  listInputPaths?(flags: Flags): string[];
  /** The files that `readOptions` reads, which no output may overwrite. */
  listOptionPaths?(flags: Flags): (string | undefined)[];
  /** Overrides the options that are not simply the flag of the same name. An undefined value removes one. */
  readOptions?(flags: Flags & TrainFlags): object | Promise<object>;
  /** Reads the input of `train`, or with `model` the input of `predict`. */
  readInput(paths: string[], flags: Flags & BarFlags, model?: Model): Promise<Input>;
  /** Estimates a slow training's time on one core of a recent server. `subject` and `advice` frame the warning. */
  estimateTime?(input: Input, flags: Flags): { subject: string; seconds: number; advice: string } | undefined;
  getTrainOutput(model: TrainedModel<Model>): TrainOutput;
  predict(model: Model, input: Input, flags: Flags & PredictFlags): PredictOutput | Promise<PredictOutput>;
}

export function addPipelineCommands(program: Command, definition: PipelineCommand): void {
  const parent = program.command(definition.name).description(definition.description);
  const addSubcommand = (name: "train" | "predict") => {
    const command = parent.command(name).description(definition[name].description);
    if (name === "predict") command.argument("<model>", "a saved model");
    definition[name].addFlags?.(command);
    return command;
  };

  const train = addEnsembleFlags(addSubcommand("train"), definition.train.models)
    .option("--predictions <file>", `where to write every scored row: ${definition.train.columns}`)
    .option("--search <grid.json>", 'try each combination of settings, such as {"trees": [50, 100]}, and keep the best')
    .option("--queue <url>", "fit on the workers of a Valkey or Redis server, such as redis://host:6379")
    .action(async () => {
      const [{ runTrain }, { adapter }] = await Promise.all([import("./train.js"), definition.loadAdapter()]);
      await runTrain(adapter, train.args, train.opts());
    });

  const predict = addSubcommand("predict")
    .requiredOption("--out <file>", `where to write ${definition.predict.columns}`)
    .action(async () => {
      const [{ runPredict }, { adapter }] = await Promise.all([import("./predict.js"), definition.loadAdapter()]);
      await runPredict(adapter, predict.args[0], predict.args.slice(1), predict.opts());
    });
  hideFlags(addCommonFlags(predict), ["--threads", "--seed", "--preset"]);
  for (const command of [train, predict]) definition.addInputFlags(command);
}
