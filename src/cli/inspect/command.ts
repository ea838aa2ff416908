import { type Command, Option } from "commander";
import { addJsonFlag } from "../flags.js";
import { type BarFlags, addBarFlags } from "../input.js";
import { printResult } from "../output.js";

export function addInspect(program: Command): void {
  const table = new Option("--table", "read them as a general table, and describe its columns");
  addJsonFlag(addBarFlags(program.command("inspect")))
    .description("show how files of bars are understood: assets, interval, span, gaps, duplicates, columns and faults")
    .argument("<files...>", "files or directories")
    .addOption(table.conflicts(["interval", "symbolColumn", "closeColumn"]))
    .action(async (paths: string[], flags: BarFlags & { table?: boolean; json?: boolean }) => {
      const { inspectBarFiles, inspectTableFiles } = await import("./run.js");
      const { result, formatLines } = await (flags.table ? inspectTableFiles : inspectBarFiles)(paths, flags);
      printResult(flags.json, result, formatLines);
    });
}
