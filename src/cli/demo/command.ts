import type { Command } from "commander";
import { addEnsembleFlags } from "../flags.js";
import { addFeeFlag } from "../report.js";

export function addDemoCommand(program: Command): void {
  const demo = program.command("demo").description("run the returns job on a simulated market with a planted signal");
  addFeeFlag(addEnsembleFlags(demo)).action(async () => (await import("./run.js")).runDemo(demo.opts()));
}
