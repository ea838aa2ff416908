#!/usr/bin/env node
// Each command.ts only declares flags, and imports the run.ts beside it when it is used, so start-up stays short.
import module from "node:module";
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { QuantwasmError } from "../core/errors.js";
import { addClusters } from "./clusters/command.js";
import { actionsCommand } from "./actions/command.js";
import { addBacktestCommand } from "./backtest/command.js";
import { addDemoCommand } from "./demo/command.js";
import { addFeaturesCommand } from "./features/command.js";
import { addInspect } from "./inspect/command.js";
import { flagsByOption, formatError } from "./output.js";
import { addPipelineCommands } from "./pipeline-command.js";
import { returnsCommand } from "./returns/command.js";
import { volatilityCommand } from "./volatility/command.js";
import { addWorkerCommand } from "./worker.js";

// Deno has no such cache.
module.enableCompileCache?.();

const program = new Command("quantwasm")
  .description("Market forecasting in SIMD WebAssembly")
  .version(manifest.version)
  .hook("preAction", (_, command) => {
    for (const option of command.options) flagsByOption.set(option.attributeName(), option.long!);
  });
for (const definition of [returnsCommand, actionsCommand, volatilityCommand]) addPipelineCommands(program, definition);
addBacktestCommand(program.commands.find((command) => command.name() === returnsCommand.name)!);
addFeaturesCommand(program);
addDemoCommand(program);
addClusters(program);
addInspect(program);
addWorkerCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  const isOutOfMemory = error instanceof RangeError && /allocation failed/i.test(error.message);
  if (!isOutOfMemory && !(error instanceof QuantwasmError)) throw error;
  console.error(
    `error: ${isOutOfMemory ? "There is not enough memory for this input. Use less of it." : formatError(error as QuantwasmError)}`,
  );
  process.exitCode = 1;
}
