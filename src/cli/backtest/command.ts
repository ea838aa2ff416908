import type { Command } from "commander";
import type { PositionOptions } from "../../portfolio/sizer.js";
import { addJsonFlag, createChoiceOption, parseNumber } from "../flags.js";
import { addBarFlags, type BarFlags } from "../input.js";
import { addReportFlag, parseCost } from "../report.js";
import { parseDuration } from "../returns/command.js";

export interface BacktestFlags extends BarFlags, Omit<PositionOptions, "horizon"> {
  horizon: number | string;
  delay?: number;
  out?: string;
  report?: string;
  json?: boolean;
}

export function addBacktestCommand(parent: Command): void {
  const command = parent
    .command("backtest")
    .description("size positions from forecasts, and simulate them after costs")
    .argument("<forecasts>", "a table of time,asset,prediction, such as the --predictions of train")
    .argument("<bars...>", "files or directories of bars")
    .requiredOption("--horizon <length>", "the length of the forecast return, in bars or as 4h", parseDuration)
    .option("--fee <rate>", "the fee on each purchase and sale: 5bp (default), 0.05% or 0.0005", parseCost)
    .option("--slippage <rate>", "the loss to the spread on each purchase and sale (default: 0)", parseCost)
    .option("--delay <bars>", "closes from a forecast to its fill (default: 1)", parseNumber)
    .addOption(
      createChoiceOption("--mode <name>", "the constraint on signs (default: neutral; directional for one asset)", [
        "neutral",
        "longOnly",
        "directional",
      ]),
    )
    .option("--volatility-target <fraction>", "the annual volatility to aim for (default: 0.1)", parseNumber)
    .option("--max-leverage <fraction>", "the limit on the sum of the absolute weights (default: 1)", parseNumber)
    .option("--max-weight <fraction>", "the limit on each absolute weight (default: 0.25)", parseNumber)
    .option("--risk-halflife <bars>", "the memory of the risk (default: 20 horizons, at least 100)", parseNumber)
    .option("--out <file>", "where to write the orders: time,asset,weight")
    .addHelpText("after", "\nExample:\n  quantwasm returns backtest forecasts.csv data/ --horizon 24 --fee 2bp");
  addBarFlags(addJsonFlag(addReportFlag(command))).action(
    async (forecastsPath: string, barPaths: string[], flags: BacktestFlags) => {
      await (await import("./run.js")).backtestFiles(forecastsPath, barPaths, flags);
    },
  );
}
