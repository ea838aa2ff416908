// Flags that several commands share. Ranges are checked by the library; only the syntax of numbers is checked here.
import { availableParallelism } from "node:os";
import { type Command, InvalidArgumentError, Option } from "commander";
import { QuantwasmError } from "../core/errors.js";
import type { BarFlags } from "./input.js";

export interface CommonFlags {
  json?: boolean;
  threads: number;
  seed?: number;
  preset?: "default" | "published";
}

export interface ReportFlags {
  report?: string;
  fee?: number;
}

export interface TrainFlags extends CommonFlags, BarFlags, ReportFlags {
  out?: string;
  predictions?: string;
  search?: string;
  queue?: string;
}

export interface PredictFlags extends CommonFlags, BarFlags {
  out: string;
}

export function parseNumber(text: string): number {
  if (!text.trim() || !Number.isFinite(Number(text))) throw new InvalidArgumentError("It must be a number.");
  return Number(text);
}

export function parseList(text: string): string[] {
  return text.split(",").map((item) => item.trim());
}

export function addThreadsFlag(command: Command): Command {
  return command.option("--threads <n>", "threads to use", parseNumber, availableParallelism());
}

export function addJsonFlag(command: Command): Command {
  return command.option("--json", "print one JSON object instead of text");
}

export function addCommonFlags(command: Command): Command {
  return addThreadsFlag(addJsonFlag(command))
    .option("--seed <n>", "seed for every random choice (default: 1)", parseNumber)
    .addOption(
      createChoiceOption("--preset <name>", "the recommended settings, or the method as published", [
        "default",
        "published",
      ]),
    );
}

/** Adds the flags of a command that fits an ensemble, including the common flags. */
export function addEnsembleFlags(command: Command, members = "trees,network,linear"): Command {
  return addCommonFlags(command)
    .option("--out <model.json>", "where to save the model")
    .option("--models <list>", `the ensemble's members, from ${members}`, parseList)
    .option("--trees <n>", "fix the boosting rounds, and turn early stopping off", parseNumber);
}

/** Omits `flags` from the help. The command accepts them so that scripts can pass the same flags to every command. */
export function hideFlags(command: Command, flags: readonly string[]): Command {
  for (const option of command.options) if (flags.includes(option.long!)) option.hideHelp();
  return command;
}

export function createChoiceOption(flags: string, description: string, choices: string[]): Option {
  return new Option(flags, description).choices(choices);
}

/** Rejects each of `flags` unless `requiredFlag` is set. Only for flags that are not options of a library call. */
export function rejectFlagsWithout(command: Command, requiredFlag: string, flags: readonly string[]): Command {
  const isSet = (flag: string) => command.getOptionValue(new Option(flag).attributeName()) !== undefined;
  return command.hook("preAction", () => {
    const unusedFlag = flags.find(isSet);
    if (!unusedFlag || isSet(requiredFlag)) return;
    throw new QuantwasmError("INVALID_OPTION", `${unusedFlag} has no effect without ${requiredFlag}.`);
  });
}
