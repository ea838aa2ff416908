import type { Command } from "commander";
import { addJsonFlag, addThreadsFlag, createChoiceOption } from "../flags.js";
import { addBarFlags, type BarFlags } from "../input.js";

export interface FeaturesFlags extends BarFlags {
  features: string;
  out: string;
  dtype: "float64" | "float32";
  threads: number;
  json?: boolean;
}

export function addFeaturesCommand(program: Command): void {
  const command = program
    .command("features")
    .description("compute features for every bar, and write them as a table")
    .argument("<files...>", "files or directories of bars")
    .requiredOption("--features <file.json>", 'a JSON object of expressions by name, or "alpha158"')
    .requiredOption("--out <file>", "the table to write: .arrow, .feather, .csv, .tsv, .json or .jsonl")
    .addOption(
      createChoiceOption("--dtype <type>", "the type of the feature columns", ["float64", "float32"]).default(
        "float64",
      ),
    );
  addJsonFlag(addThreadsFlag(addBarFlags(command))).action(async (paths: string[], flags: FeaturesFlags) => {
    await (await import("./run.js")).writeFeatures(paths, flags);
  });
}
